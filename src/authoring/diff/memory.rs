//! Compares what two policies remember.
//!
//! Elsewhere each note is an input, like an argument. A note can permit or forbid, in this policy
//! or in that of another server, so a change to how one is made may go either way.

use std::collections::BTreeSet;

use super::calls::Tool;
use super::{Direction, Evidence, Pair, Side};
use crate::policy::{Condition, ConditionKind, ForgetRule, NoteRule, Rules};
use crate::text::quote;

pub(super) fn compare(sides: Pair<Side<'_>>, tool: &mut Tool<'_, '_>) {
    let Pair { old, new } = sides.map(|side| side.policy.entries(&tool.class.name));
    // A tool that one policy denies by its name makes no notes there, and has a witness to say so.
    if sides.both().iter().any(|side| side.policy.permit(&tool.class.name).is_err()) {
        return;
    }
    let names = old.iter().chain(&new).flat_map(|rules| {
        rules.remember.iter().map(|it| &it.name).chain(rules.forget.iter().map(|it| &it.name))
    });
    for name in BTreeSet::from_iter(names) {
        if writes(&old, name) != writes(&new, name) {
            let note =
                format!("the notes called {} are made or forgotten in another way", quote(name));
            for direction in Direction::BOTH {
                tool.row.note(direction, Evidence::Undecided, note.clone());
            }
        }
    }
}

/// The `failed_if` predicates that reach an entry, each as text that is equal only for equal ones.
pub(super) fn failures(rules: &Rules, entries: &[&Rules]) -> BTreeSet<String> {
    rules.failed_if_among(entries).map(|predicate| identity(&predicate.conditions)).collect()
}

/// All that the entries do to the notes of one name, in order, as text that is equal only if that is.
fn writes(entries: &[&Rules], wanted: &str) -> Vec<String> {
    let mut writes = Vec::new();
    for rules in entries {
        // Every field is named, so that a new key cannot be overlooked here.
        for ForgetRule { rule: _, name, key } in &rules.forget {
            writes.extend((name == wanted).then(|| format!("forget {key:?}")));
        }
        for NoteRule { rule: _, name, seconds, key, each, value, when, awaits_success } in
            &rules.remember
        {
            let failures = awaits_success.then(|| failures(rules, entries));
            let text =
                || format!("{seconds} {key:?} {each:?} {value:?} {} {failures:?}", identity(when));
            writes.extend((name == wanted).then(text));
        }
    }
    writes
}

fn identity(conditions: &[Condition]) -> String {
    let each = conditions.iter().map(|condition| match &condition.kind {
        ConditionKind::Any(members) => format!("any {}", identity(members)),
        ConditionKind::All(members) => format!("all {}", identity(members)),
        leaf => format!("{leaf:?}"),
    });
    format!("{:?}", BTreeSet::from_iter(each))
}
