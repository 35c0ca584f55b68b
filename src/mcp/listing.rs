//! Removes entries from list results, and leaves every other byte as the server wrote it.
//!
//! A list is known by its shape, not by the request that it answers: a legacy server may send it
//! on any stream of the session.

use super::edits::{Edits, Findings, ResultFilter};
use super::json::{Kind, Lookalike, Node};
use crate::number::Number;
use crate::text::clip;

/// How long a client may keep a filtered list, so that a change of policy soon shows.
const MAX_TTL_MS: u64 = 60_000;

const MAX_UNPINNED_NAMES: usize = 32;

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

/// Notes the edits that filter `result`, or says why it cannot be done safely.
pub(super) fn filter(
    result: Node<'_>,
    filter: &dyn ResultFilter,
    edits: &mut Edits,
    findings: &mut Findings,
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
            let Some(name) = name.filter(|name| filter.shows(kind, name)) else { return false };
            let is_as_pinned = kind != ListKind::Tools || filter.is_as_pinned(&name, entry.raw());
            if !is_as_pinned && findings.unpinned.len() < MAX_UNPINNED_NAMES {
                findings.unpinned.push(clip(&name, 128).into());
            }
            is_as_pinned
        });
    }
    if is_filtered {
        let [scope, ttl] = result.get_each(["cacheScope", "ttlMs"]).map_err(ambiguous)?;
        let is_short =
            |ttl: &Node| Number::parse(ttl.raw()).is_some_and(|n| n <= MAX_TTL_MS.into());
        if let Some(scope) = scope {
            edits.replace(scope.range(), "\"private\"");
        }
        if let Some(ttl) = ttl.filter(|ttl| !is_short(ttl)) {
            edits.replace(ttl.range(), MAX_TTL_MS.to_string());
        }
    }
    Ok(())
}

pub(super) fn ambiguous(Lookalike(key): Lookalike) -> String {
    format!("its key {key} is repeated, or a variant of another")
}
