//! Sets of names and globs, matched both exactly and folded.

use std::collections::HashMap;

use crate::text::{fold, fold_case};

/// A set of names and globs. Names are in a hash map, so only globs add to the cost of a match.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// By their folded form.
    literals: HashMap<String, Vec<Pattern>>,
    globs: Vec<Pattern>,
}

#[derive(Debug)]
pub(crate) struct Pattern {
    /// The list item or the entry that the pattern stands in.
    pub(crate) owner: usize,
    pub(crate) glob: Glob,
    pub(crate) folded: Glob,
}

/// A pattern that matches a name, at least when both are folded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Match {
    pub(crate) owner: usize,
    pub(crate) is_exact: bool,
    pub(crate) is_literal: bool,
}

impl Names {
    pub(crate) fn all() -> Self {
        let mut names = Self::default();
        names.insert(0, Glob::new("*"));
        names
    }

    pub(crate) fn insert(&mut self, owner: usize, glob: Glob) {
        let pattern = Pattern { owner, folded: glob.map(|part| fold_case(part).into()), glob };
        match pattern.folded.literal() {
            Some(name) => self.literals.entry(name.trim().into()).or_default().push(pattern),
            None => self.globs.push(pattern),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.literals.is_empty() && self.globs.is_empty()
    }

    /// Every match, in the order of their owners.
    pub(crate) fn matches(&self, name: &str) -> Vec<Match> {
        if self.is_empty() {
            return Vec::new();
        }
        let folded = fold(name);
        let literals = self.literals.get(&*folded).into_iter().flatten();
        let literals = literals.map(|pattern| (pattern, pattern.glob.matches(name)));
        let globs = self.globs.iter().filter_map(|pattern| {
            let is_exact = pattern.glob.matches(name);
            (is_exact || pattern.folded.matches(&folded)).then_some((pattern, is_exact))
        });
        let found = literals.chain(globs).map(|(pattern, is_exact)| Match {
            owner: pattern.owner,
            is_exact,
            is_literal: pattern.glob.literal().is_some(),
        });
        let mut found: Vec<_> = found.collect();
        found.sort_unstable_by_key(|found| found.owner);
        found
    }

    /// The first owner that matches exactly: for lists that permit.
    pub(crate) fn first_exact(&self, name: &str) -> Option<usize> {
        self.matches(name).iter().find(|found| found.is_exact).map(|found| found.owner)
    }

    /// The first owner that matches at all: for lists that forbid.
    pub(crate) fn first_folded(&self, name: &str) -> Option<usize> {
        self.matches(name).first().map(|found| found.owner)
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.literals.values().flatten().chain(&self.globs)
    }

    pub(crate) fn has_literal(&self, name: &str) -> bool {
        let candidates = self.literals.get(&*fold(name));
        candidates.into_iter().flatten().any(|pattern| pattern.glob.matches(name))
    }
}

/// A pattern in which `*` is any run of characters, and nothing else is special.
#[derive(Debug)]
pub(crate) struct Glob {
    /// The text around and between the stars.
    parts: Vec<String>,
}

impl Glob {
    pub(crate) fn new(pattern: &str) -> Self {
        Self { parts: pattern.split('*').map(String::from).collect() }
    }

    /// Changes the text between the stars. A star that `change` produces is a literal one.
    pub(crate) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self { parts: self.parts.iter().map(|part| change(part)).collect() }
    }

    #[cfg(feature = "authoring")]
    pub(crate) fn parts(&self) -> &[String] {
        &self.parts
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [name] => Some(name),
            _ => None,
        }
    }

    /// A name that both globs match, if there is one.
    pub(crate) fn overlap(&self, other: &Self) -> Option<String> {
        let name = match (self.parts.as_slice(), other.parts.as_slice()) {
            ([name], _) | (_, [name]) => name.clone(),
            ([a, ours @ .., y], [b, theirs @ .., z]) => {
                let start = if a.len() > b.len() { a } else { b };
                let end = if y.len() > z.len() { y } else { z };
                format!("{start}{}{}x{end}", ours.concat(), theirs.concat())
            }
            _ => return None,
        };
        (self.matches(&name) && other.matches(&name)).then_some(name)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        let [first, middle @ .., last] = self.parts.as_slice() else {
            return self.literal() == Some(name);
        };
        let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        let after =
            |rest| middle.iter().try_fold(rest, |rest: &str, part| Some(rest.split_once(part)?.1));
        between.and_then(after).is_some()
    }
}

/// As the policy spells it.
impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.parts.join("*"))
    }
}
