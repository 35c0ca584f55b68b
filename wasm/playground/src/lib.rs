//! The core, as the npm package in `package/` calls it. Neither holds a rule.
//!
//! Only text crosses over. Messages and arguments stay text inside the JSON that is returned, so
//! that JavaScript never rounds a number before it is judged.

mod check;
mod compare;
mod export;
mod learn;
mod problems;
mod scan;
mod simulator;

pub use check::{lint, policy_schema};
pub use compare::compare;
pub use export::{bundle, export_envoy, export_worker};
pub use learn::learn;
pub use scan::{leaks, scan};
use toolweir::document::Source;

fn source(policy: &str) -> Source {
    Source::new("policy", policy)
}

/// Node's `readFile` leaves a file's byte order mark at the start of its text.
fn without_mark(text: &str) -> String {
    source(text).text().into()
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
