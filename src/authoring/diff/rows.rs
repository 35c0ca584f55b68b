//! A diff as people read it: the command line prints these rows, and the console draws them.

use serde::{Deserialize, Serialize};

use super::{Change, ConfigDiff, Diff, Entry, LimitChange, Witness};
use crate::policy::Decision;

/// One tool, policy, grant or setting, and how it has changed.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "DiffRow"))]
#[non_exhaustive]
pub struct Row {
    /// A tool's name, or the kind and the name of anything else.
    pub name: String,
    /// Its verdict.
    pub change: Change,
    /// Calls that the two sides decide differently.
    pub examples: Vec<Example>,
    /// The changes of its limits, and whatever else there is to say.
    pub notes: Vec<String>,
    /// Those of a policy, where several are compared.
    pub rows: Vec<Row>,
}

/// A [`Witness`] in words.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "DiffExample"))]
#[non_exhaustive]
pub struct Example {
    /// The message, and who sends it when.
    pub call: String,
    /// The decision before, and its rule.
    pub old: (Decision, String),
    /// The decision after, and its rule.
    pub new: (Decision, String),
}

impl ConfigDiff {
    /// Every row. With `only_changes`, those that have nothing to say are left out.
    pub fn rows(&self, only_changes: bool) -> Vec<Row> {
        let is_shown =
            |row: &Row| !only_changes || row.change != Change::Same || !row.notes.is_empty();
        let shown = |diff| Vec::from_iter(policy_rows(diff).filter(is_shown));
        let policies = self.policies.iter().map(|(name, diff)| Row {
            name: format!("policy {name}"),
            change: diff.change,
            examples: Vec::new(),
            notes: Vec::new(),
            rows: if diff.change == Change::Same { Vec::new() } else { shown(diff) },
        });
        let mut rows = shown(&self.whole);
        rows.extend(policies.filter(is_shown).chain(self.config.iter().map(|it| row("", it))));
        rows
    }
}

fn policy_rows(diff: &Diff) -> impl Iterator<Item = Row> {
    let sections = [
        ("", &diff.tools),
        ("resource ", &diff.resources),
        ("prompt ", &diff.prompts),
        ("method ", &diff.methods),
        ("setting ", &diff.settings),
    ];
    sections.into_iter().flat_map(|(kind, all)| all.iter().map(move |entry| row(kind, entry)))
}

fn row(kind: &str, Entry { name, change, witnesses, limits, notes, .. }: &Entry) -> Row {
    Row {
        name: format!("{kind}{name}"),
        change: *change,
        examples: witnesses.iter().map(example).collect(),
        notes: limits.iter().map(limit).chain(notes.iter().cloned()).collect(),
        rows: Vec::new(),
    }
}

fn example(witness: &Witness) -> Example {
    let Witness { message, old, new, old_rule, new_rule, caller, claims, time, notes } = witness;
    let by = |rule: &Option<String>| rule.as_deref().unwrap_or("shadow mode").to_owned();
    let mut call = message.get().to_owned();
    call.extend(caller.iter().map(|caller| format!(" from {caller}")));
    call.extend(claims.iter().map(|claims| format!(" with the claims {claims}")));
    call.extend(time.iter().map(|time| format!(" at {time}")));
    call.extend(notes.iter().map(|notes| match notes.as_slice() {
        [] => " with nothing remembered".into(),
        all => format!(" while {}", all.join(" and ")),
    }));
    Example { call, old: (*old, by(old_rule)), new: (*new, by(new_rule)) }
}

fn limit(LimitChange { old, new, restarts, .. }: &LimitChange) -> String {
    let [old, new] = [old, new].map(|limit| limit.as_deref().unwrap_or("none"));
    let restart = if *restarts { " (its counter starts again from zero)" } else { "" };
    format!("limit: {old} → {new}{restart}")
}
