//! What a change of treatment takes out of a tool's entry, kept so that a change back restores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Draft, EditError};
use crate::document::{Node, Source};

/// The `rate_limit` and the reasons that were written for one tool's earlier treatments. Whoever
/// edits a policy keeps one for each tool, from one [`Draft::treat_with`] to the next.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Shelf(BTreeMap<String, String>);

impl Shelf {
    /// Moves a key of the entry from the text to the shelf.
    pub(super) fn take(
        &mut self,
        draft: &mut Draft,
        entry: &[&str],
        key: &str,
    ) -> Result<(), EditError> {
        let rules = draft.at(entry)?;
        if let Some(node) = rules.get(key) {
            let is_whole = |text: &&str| {
                !text.contains('\n')
                    && parse(text).is_some_and(|it| it.canonical() == node.canonical())
            };
            let written = draft.text().get(node.span.clone()).filter(is_whole);
            self.0.insert(
                place(rules, key),
                written.map_or_else(|| draft.inline(&node.value), String::from),
            );
        }
        draft.unset(entry, key)
    }

    /// Moves a key back, if one is kept for the entry's present action and the entry has none.
    pub(super) fn put_back(
        &mut self,
        draft: &mut Draft,
        entry: &[&str],
        key: &str,
    ) -> Result<(), EditError> {
        let rules = draft.at(entry)?;
        let kept = self.0.remove(&place(rules, key)).filter(|_| rules.get(key).is_none());
        match kept.as_deref().and_then(|written| Some((written, parse(written)?))) {
            Some((written, node)) => draft.insert_as(entry, key, written, node.value),
            None => Ok(()),
        }
    }
}

/// A `reason` is written for one action, and would mislead the agent about another.
fn place(rules: &Node, key: &str) -> String {
    let action = rules.get("action").and_then(Node::as_str).unwrap_or("allow");
    match key {
        "reason" => format!("reason to {}", action.to_ascii_lowercase()),
        _ => key.into(),
    }
}

fn parse(written: &str) -> Option<Node> {
    Source::new("shelf.yaml", written).parse().ok()
}
