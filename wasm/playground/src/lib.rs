//! The core, as the npm package in `package/` calls it. Neither holds a rule.
//!
//! Only text crosses over. Messages and arguments stay text inside the JSON that is returned, so
//! that JavaScript never rounds a number before it is judged.

mod check;
mod compare;
mod export;
mod learn;
mod scan;
mod simulator;

pub use check::{is_json, lint, policy_schema};
pub use compare::compare;
pub use export::{bundle, export_envoy, export_worker};
pub use learn::learn;
pub use scan::{leaks, list_json, scan};
use toolweir::document::Source;
use wasm_bindgen::prelude::*;

/// A file's bytes as text, as the command line reads them.
#[wasm_bindgen]
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, JsError> {
    Ok(Source::from_bytes(name, bytes)?.text().into())
}

/// Under this name, text that starts with `{` may be either JSON or YAML.
fn source(policy: &str) -> Source {
    Source::new("policy.yaml", policy)
}

/// Node's `readFile` leaves a file's byte order mark at the start of its text.
fn without_mark(text: &str) -> String {
    source(text).text().into()
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
