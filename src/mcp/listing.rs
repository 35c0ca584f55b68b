//! Removes entries from list results, and leaves every other byte as the server wrote it.
//!
//! A list is known by its shape, not by the request that it answers: a legacy server may send it
//! on any stream of the session.

use std::ops::Range;

use super::json::{Kind, Lookalike, Node};
use crate::number::Number;

/// How long a client may keep a filtered list, so that a change of policy soon shows.
const MAX_TTL_MS: u64 = 60_000;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ListKind {
    Tools,
    Resources,
    Prompts,
}

impl ListKind {
    pub(crate) fn of_method(method: &str) -> Option<Self> {
        match method {
            "tools/list" => Some(Self::Tools),
            "resources/list" | "resources/templates/list" => Some(Self::Resources),
            "prompts/list" => Some(Self::Prompts),
            _ => None,
        }
    }
}

/// The key of each list in a result, its kind, and the key that names an entry.
const LISTS: [(&str, ListKind, &str); 4] = [
    ("tools", ListKind::Tools, "name"),
    ("resources", ListKind::Resources, "uri"),
    ("resourceTemplates", ListKind::Resources, "uriTemplate"),
    ("prompts", ListKind::Prompts, "name"),
];

/// Says which entries a caller may see.
pub(crate) trait ListFilter {
    /// Whether any entry of such a list could be left out.
    fn filters(&self, kind: ListKind) -> bool;

    fn shows(&self, kind: ListKind, name: &str) -> bool;
}

/// Changes to a text, none of which overlap.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

/// Notes the edits that filter `result`, or says why it cannot be done safely.
pub(super) fn filter(
    result: Node<'_>,
    filter: &dyn ListFilter,
    edits: &mut Edits,
) -> Result<(), String> {
    let mut is_filtered = false;
    for (key, kind, name_key) in LISTS.into_iter().filter(|(_, kind, _)| filter.filters(*kind)) {
        let Some(list) = result.get(key).map_err(ambiguous)? else { continue };
        match list.kind() {
            Kind::List => is_filtered = true,
            Kind::Null => continue,
            _ => return Err(format!("its \"{key}\" is not a list")),
        }
        // An entry without one clear name cannot be judged, so it is not shown.
        edits.retain(list, |entry| {
            let name = entry.get(name_key).ok().flatten().and_then(Node::as_str);
            name.is_some_and(|name| filter.shows(kind, &name))
        });
    }
    if is_filtered {
        let [scope, ttl] = result.get_each(["cacheScope", "ttlMs"]).map_err(ambiguous)?;
        let is_short =
            |ttl: &Node| Number::parse(ttl.raw()).is_some_and(|n| n <= MAX_TTL_MS.into());
        if let Some(scope) = scope {
            edits.0.push((scope.range(), "\"private\"".into()));
        }
        if let Some(ttl) = ttl.filter(|ttl| !is_short(ttl)) {
            edits.0.push((ttl.range(), MAX_TTL_MS.to_string()));
        }
    }
    Ok(())
}

pub(super) fn ambiguous(Lookalike(key): Lookalike) -> String {
    format!("its key {key} is repeated, or a variant of another")
}

impl Edits {
    /// Cuts the items of `list` that `keep` rejects, each with one of the commas beside it.
    fn retain(&mut self, list: Node<'_>, mut keep: impl FnMut(Node<'_>) -> bool) {
        let mut items = list.items().peekable();
        let mut end_of_previous = None;
        while let Some(item) = items.next() {
            let Range { start, end } = item.range();
            if keep(item) {
                end_of_previous = Some(end);
            } else if let Some(previous) = &mut end_of_previous {
                self.0.push((std::mem::replace(previous, end)..end, String::new()));
            } else {
                let next = items.peek().map_or(end, |next| next.range().start);
                self.0.push((start..next, String::new()));
            }
        }
    }

    /// The edited text, or `None` if there is nothing to change.
    pub(super) fn apply(mut self, text: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        self.0.sort_by_key(|(range, _)| range.start);
        let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in self.0 {
            edited.push_str(text.get(copied..range.start).unwrap_or_default());
            edited.push_str(&replacement);
            copied = range.end;
        }
        edited.push_str(text.get(copied..).unwrap_or_default());
        Some(edited)
    }
}
