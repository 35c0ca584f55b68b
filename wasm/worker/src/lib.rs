//! The core, as the Worker in `host/` calls it. Neither holds a rule.
//!
//! Requests and responses stay in JavaScript, and only text and bytes cross over. No step of a
//! call waits in here, so a request that is cancelled leaves no future behind in wasm's memory.

mod account;
mod admin;
mod exchange;
mod gateway;

pub use admin::{append, log_schema, max_admin_body_bytes};
use toolweir::Timestamp;

/// From `Date.now()`.
fn time(millis: f64) -> Timestamp {
    Timestamp::from_millis(millis as u64)
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Calls a JavaScript `(name: string) => string | undefined`.
fn variable(lookup: &js_sys::Function, name: &str) -> Option<String> {
    lookup.call1(&wasm_bindgen::JsValue::UNDEFINED, &name.into()).ok()?.as_string()
}
