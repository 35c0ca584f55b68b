//! `toolweir diff`

use serde_json::{Value, json};
use toolweir::authoring::diff::{Diff, Entry, Witness};
use toolweir::policy::Policy;
use wasm_bindgen::prelude::*;

use crate::source;

/// How `new` differs from `old`.
#[wasm_bindgen]
pub fn compare(old: &str, new: &str) -> Result<String, JsError> {
    let diff = Diff::with_samples(&Policy::load(&source(old))?.0, &Policy::load(&source(new))?.0);
    let entries = |entries: &[Entry]| Value::from_iter(entries.iter().map(entry));
    Ok(crate::json(&json!({
        "change": diff.change,
        "may_be_looser": diff.may_be_looser,
        "tools": entries(&diff.tools),
        "resources": entries(&diff.resources),
        "prompts": entries(&diff.prompts),
        "methods": entries(&diff.methods),
        "settings": entries(&diff.settings),
    })))
}

fn entry(entry: &Entry) -> Value {
    json!({
        "name": entry.name,
        "change": entry.change,
        "may_be_looser": entry.may_be_looser,
        "witnesses": Value::from_iter(entry.witnesses.iter().map(witness)),
        "limits": entry.limits,
        "notes": entry.notes,
        "samples": entry.samples.clone().unwrap_or_default(),
    })
}

/// A witness often stands on a boundary, where one rounded digit would change the decision.
fn witness(witness: &Witness) -> Value {
    let mut shown = json!({
        "message": witness.message.get(),
        "old": witness.old,
        "new": witness.new,
        "old_rule": witness.old_rule,
        "new_rule": witness.new_rule,
        "caller": witness.caller,
        "claims": witness.claims.as_ref().map(|claims| claims.get()),
    });
    if let Some(shown) = shown.as_object_mut() {
        shown.extend(witness.time.clone().map(|time| ("time".into(), time.into())));
        shown.extend(witness.notes.clone().map(|notes| ("notes".into(), notes.into())));
    }
    shown
}
