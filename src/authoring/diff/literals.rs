//! Leaves most literal names out of the search for classes of names, whose cost grows with each.
//!
//! A literal is a class by itself. The search needs it only for its other spellings, and those of
//! two literals are treated alike if the two stand in the same places and match the same globs.

use std::collections::{BTreeMap, BTreeSet};

use crate::policy::{Glob, Pattern};
use crate::text::fold;

/// The folded names whose other spellings are like those of a name that is not among them.
///
/// `groups` has the patterns that stand in the same places.
pub(super) fn redundant<'p>(groups: impl Iterator<Item = &'p [&'p Pattern]>) -> BTreeSet<String> {
    let (mut places, mut globs) = (BTreeMap::<String, BTreeSet<usize>>::new(), Vec::new());
    for (index, pattern) in
        groups.enumerate().flat_map(|(index, all)| all.iter().map(move |it| (index, it)))
    {
        match pattern.glob.literal() {
            Some(name) => drop(places.entry(fold(name).into()).or_default().insert(index)),
            None => globs.push(&pattern.folded),
        }
    }
    // A spelling with white space at an end can match such a glob, which its literal does not.
    if globs.iter().any(|glob| glob.parts().concat().contains(char::is_whitespace)) {
        return BTreeSet::new();
    }
    let mut seen = BTreeSet::new();
    let is_redundant = |(name, places): &(String, BTreeSet<usize>)| {
        let matching = globs.iter().enumerate().filter(|(_, glob)| glob.matches(name));
        let (indexes, matching): (Vec<_>, Vec<&Glob>) = matching.unzip();
        name.is_ascii() && share_an_end(&matching) && !seen.insert((places.clone(), indexes))
    };
    places.into_iter().filter(is_redundant).map(|(name, _)| name).collect()
}

/// Whether all only fix how a name starts, or all only how it ends. Which of them a spelling can
/// match then does not depend on the rest of the name.
fn share_an_end(globs: &[&Glob]) -> bool {
    globs.iter().all(|glob| matches!(glob.parts(), [_, end] if end.is_empty()))
        || globs.iter().all(|glob| matches!(glob.parts(), [start, _] if start.is_empty()))
}
