//! Cuts all possible names into classes, within each of which both policies treat every name alike.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use regex_syntax::escape;

use super::{Pair, literals};
use crate::authoring::solve::automata::{Language, View, representatives};
use crate::mcp::protocol_methods;
use crate::policy::{Access, Glob, Match, Names, Pattern, Policy, single_slashes};
use crate::text::{fold, fold_case};

/// Stands for the names that match an entry only when folded, which are always denied.
pub(super) const MISSPELT: &str = "(other spellings)";
pub(super) const OTHERS: &str = "*";

const AUTOMATON_STEPS: usize = 60_000_000;

/// The URIs that `resources` denies as ambiguous, once they are decoded.
const AMBIGUOUS_URI: &str = r"\p{Cc}|\\|%[0-9a-fA-F]{2}|(^|[/?#]|^[^:]*:)\s*\.\.?\s*($|[/?#])";

pub(super) struct Classes {
    pub(super) all: Vec<Class>,
    /// False if there were too many globs to find every class.
    pub(super) is_complete: bool,
}

pub(super) struct Class {
    pub(super) label: String,
    /// One of its names.
    pub(super) name: String,
    pub(super) is_single: bool,
}

/// A list of patterns, and how it is used.
struct List<'p> {
    names: &'p Names,
    /// Whether it matters which of its entries match, or only that one does.
    by_entry: bool,
    /// How else than exactly it is matched.
    views: &'static [View],
}

/// Patterns, and how else than exactly they are matched.
type Group<'p> = (Vec<&'p Pattern>, &'static [View]);

impl List<'_> {
    fn matches(&self, name: &str) -> Vec<Match> {
        spellings(self.views, name).iter().flat_map(|name| self.names.matches(name)).collect()
    }
}

/// What is looked up in a list with these views, if case is set aside.
fn spellings(views: &[View], name: &str) -> Vec<String> {
    if !views.contains(&View::Uri) {
        return vec![name.into()];
    }
    let whole = single_slashes(name);
    vec![whole.split(['?', '#']).next().unwrap_or_default().into(), whole]
}

pub(super) fn of_tools(policies: Pair<&Policy>) -> Classes {
    let mut lists = Vec::new();
    for policy in policies.both().into_iter().flat_map(Policy::files) {
        lists.extend([
            List { names: &policy.tool_names, by_entry: true, views: &[View::Folded] },
            List { names: &policy.hide, by_entry: false, views: &[View::Folded] },
            List { names: &policy.except, by_entry: false, views: &[] },
        ]);
    }
    let mut classes = classes(&lists, None);
    // A `rate_limit` under a glob shares its counter with a limit that is named after the tool.
    let limits = || policies.both().into_iter().flat_map(Policy::all_rules).flat_map(|r| &r.limits);
    if limits().any(|limit| limit.counter.is_none()) {
        let groups = groups(&lists);
        for name in BTreeSet::from_iter(limits().filter_map(|limit| limit.counter.clone())) {
            if !classes.all.iter().any(|class| class.is_single && class.name == name) {
                classes.all.push(Class {
                    label: label(&lists, &groups, &name),
                    name,
                    is_single: true,
                });
            }
        }
    }
    classes
}

pub(super) fn of_prompts(access: &[&Access]) -> Classes {
    classes(&access_lists(access, &[View::Folded]), None)
}

pub(super) fn of_methods(access: &[&Access]) -> Classes {
    classes(&access_lists(access, &[View::Folded]), Some((&protocol_methods(), View::Folded)))
}

/// URIs, as they are once decoded.
pub(super) fn of_uris(access: &[&Access]) -> Classes {
    let lists = access_lists(access, &[View::Uri, View::UriPath]);
    let is_examined = lists.iter().any(|list| !list.names.is_empty());
    classes(&lists, is_examined.then_some((AMBIGUOUS_URI, View::Exact)))
}

fn access_lists<'p>(access: &[&'p Access], views: &'static [View]) -> Vec<List<'p>> {
    let lists = |Access { allow, deny }: &'p Access| {
        [
            List { names: allow, by_entry: false, views: &[] },
            List { names: deny, by_entry: false, views },
        ]
    };
    access.iter().copied().flat_map(lists).collect()
}

/// `apart` is a pattern for names that are treated in some way of their own.
fn classes(lists: &[List<'_>], apart: Option<(&str, View)>) -> Classes {
    let patterns = || lists.iter().flat_map(|list| list.names.patterns());
    let literals = BTreeSet::from_iter(patterns().filter_map(|pattern| pattern.glob.literal()));
    let single = |&name: &&str| Class { label: name.into(), name: name.into(), is_single: true };
    let mut all: Vec<_> = literals.iter().map(single).collect();

    let groups = groups(lists);
    let is_plain = apart.is_none() && lists.iter().all(|list| !list.views.contains(&View::Uri));
    let mut left_out = match is_plain {
        true => literals::redundant(groups.iter().map(|(patterns, _)| &**patterns)),
        false => BTreeSet::new(),
    };
    let names = loop {
        let names = search(&groups, apart, &left_out);
        // A name that was found must not be a spelling of one that the search did not know of.
        if names.iter().flatten().filter(|name| left_out.remove(&*fold(name))).count() == 0 {
            break names;
        }
    };
    let is_complete = names.is_some();

    let apart = apart.and_then(|(pattern, _)| Regex::new(pattern).ok());
    let is_apart =
        |name: &str| apart.as_ref().is_some_and(|apart| apart.is_match(&fold_case(name)));
    let mut others = Vec::new();
    for name in names.into_iter().flatten().filter(|name| !literals.contains(name.as_str())) {
        let label = if is_apart(&name) { MISSPELT.into() } else { label(lists, &groups, &name) };
        // The shortest name of a class is seldom a likely one.
        let likely = [format!("{name}example"), format!("example{name}")].into_iter();
        let is_alike = |other: &String| {
            let found = |name: &str| Vec::from_iter(lists.iter().map(|list| list.matches(name)));
            !literals.contains(other.as_str())
                && is_apart(other) == is_apart(&name)
                && found(other) == found(&name)
        };
        let likely = likely.map(|other| other.replace("xexample", "example")).find(is_alike);
        others.push(Class { label, name: likely.unwrap_or(name), is_single: false });
    }
    others.sort_by_cached_key(|c| (c.label == MISSPELT, c.label == OTHERS, c.label.clone()));
    all.extend(others);
    Classes { all, is_complete }
}

/// A name for each class, as if there were no literals that fold to one of `left_out`.
fn search(
    groups: &[Group<'_>],
    apart: Option<(&str, View)>,
    left_out: &BTreeSet<String>,
) -> Option<Vec<String>> {
    let is_known =
        |it: &&&Pattern| it.glob.literal().is_none_or(|name| !left_out.contains(&*fold(name)));
    let all = groups.iter().flat_map(|(patterns, _)| patterns).filter(is_known);
    let literals = BTreeSet::from_iter(all.filter_map(|pattern| pattern.glob.literal()));
    let mut languages = vec![Language::new(&any_of(literals.into_iter().map(escape)), View::Exact)];
    languages.extend(apart.map(|(pattern, view)| Language::new(pattern, view)));
    for (patterns, views) in groups {
        let known = || patterns.iter().filter(is_known);
        languages
            .push(Language::new(&any_of(known().map(|it| regex(it.glob.parts()))), View::Exact));
        let trimmed = any_of(known().map(|it| format!(r"\s*{}\s*", trimmed(&it.folded))));
        languages.extend(views.iter().map(|view| Language::new(&trimmed, *view)));
    }
    representatives(&languages.into_iter().collect::<Option<Vec<_>>>()?, AUTOMATON_STEPS)
}

/// Patterns that stand in just the same places can be one automaton, which keeps the classes few.
fn groups<'p>(lists: &[List<'p>]) -> Vec<Group<'p>> {
    let mut places = BTreeMap::<_, (_, BTreeSet<_>, &'static [View])>::new();
    for (i, list) in lists.iter().enumerate() {
        let globs = list.names.patterns().filter(|pattern| pattern.glob.literal().is_none());
        let with_globs = BTreeSet::from_iter(globs.map(|pattern| pattern.owner));
        for pattern in list.names.patterns() {
            // Of a name that is no literal, all entries of literals alone say the same: "misspelt".
            let entry = Some(pattern.owner).filter(|o| list.by_entry && with_globs.contains(o));
            let (_, stands_in, views) =
                places.entry(pattern.glob.parts()).or_insert((pattern, BTreeSet::new(), &[]));
            stands_in.insert((i, entry));
            *views = if views.is_empty() { list.views } else { views };
        }
    }
    let mut groups = BTreeMap::new();
    for (pattern, stands_in, views) in places.into_values() {
        groups.entry(stands_in).or_insert((Vec::new(), views)).0.push(pattern);
    }
    groups.into_values().collect()
}

/// The globs that a name matches, which is how a person would describe its class.
fn label(lists: &[List<'_>], groups: &[Group<'_>], name: &str) -> String {
    let is_misspelt = |list: &List<'_>| {
        let matches = list.matches(name);
        let mut entries = matches.chunk_by(|a, b| a.owner == b.owner);
        !list.views.is_empty() && entries.any(|entry| entry.iter().all(|found| !found.is_exact))
    };
    if lists.iter().any(is_misspelt) {
        return MISSPELT.into();
    }
    let shown = |(patterns, views): &Group<'_>| {
        let spellings = spellings(views, name);
        let is_spelt = |glob: &Glob| spellings.iter().any(|name| glob.matches(name));
        let globs = patterns.iter().map(|pattern| &pattern.glob);
        let globs = Vec::from_iter(globs.filter(|glob| glob.literal().is_none() || is_spelt(glob)));
        let texts = || Vec::from_iter(globs.iter().map(ToString::to_string)).join(", ");
        globs.iter().any(|glob| is_spelt(glob)).then(texts)
    };
    let globs = BTreeSet::from_iter(groups.iter().filter_map(shown));
    match Vec::from_iter(globs.into_iter().filter(|globs| globs != OTHERS)) {
        globs if globs.is_empty() => OTHERS.into(),
        globs => globs.join(" & "),
    }
}

fn any_of(patterns: impl Iterator<Item = String>) -> String {
    format!("(?s)^(?:{})$", Vec::from_iter(patterns.chain(["[a&&b]".into()])).join("|"))
}

fn regex(parts: &[String]) -> String {
    Vec::from_iter(parts.iter().map(|part| escape(part))).join(".*")
}

/// The glob as it matches a name that has no white space at either end.
fn trimmed(glob: &Glob) -> String {
    if let Some(name) = glob.literal() {
        return escape(name.trim());
    }
    let (parts, text) = (glob.parts(), glob.parts().concat());
    let edge = |part: Option<&String>, is_space: bool| match part {
        _ if !is_space => "",
        Some(part) if part.is_empty() => r"\S",
        _ => "[a&&b]",
    };
    let start = edge(parts.first(), text.starts_with(char::is_whitespace));
    let end = edge(parts.last(), text.ends_with(char::is_whitespace));
    format!("{start}{}{end}", regex(parts))
}
