//! The commands that call the admin API, and how they read its answers.

pub(crate) mod add;
pub(crate) mod approvals;
pub(crate) mod audit;
mod client;
pub(crate) mod freeze;
mod gaps;
pub(crate) mod live;
pub(crate) mod login;
mod search;
mod sheet;
pub(crate) mod tokens;
pub(crate) mod usage;

use anyhow::{Context, Result};
pub(crate) use client::Declined;
use client::{Client, Gateway};
use serde_json::Value;
use toolweir::printable;

fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(text).context("TOOLWEIR_URL did not answer as the admin API")
}

/// The items of a list in an answer.
fn items<'a>(answer: &'a Value, key: &str) -> &'a [Value] {
    answer.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// A member as plain text, which is empty if it is null.
fn text(object: &Value, key: &str) -> String {
    match object.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// A member as text that is safe to print on a terminal.
fn cell(object: &Value, key: &str) -> String {
    printable(&text(object, key)).into()
}

/// Those of these members that have a value, with spaces between.
fn cells(object: &Value, keys: &[&str]) -> String {
    Vec::from_iter(keys.iter().map(|key| cell(object, key)).filter(|it| !it.is_empty())).join(" ")
}
