//! The parts of the policy language that a drafted policy uses, as they are written to its file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rules {
    pub(super) description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) allowed_args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) require: Vec<Predicate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) approve_if: Vec<Predicate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rate_limit: Option<RateLimit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) limits: Vec<Limit>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Deny,
    RequireApproval,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Predicate {
    conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_deny: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Condition {
    pub(super) path: String,
    pub(super) op: String,
    pub(super) value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) default: Option<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct RateLimit {
    max: u32,
    window: String,
    scope: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Limit {
    pub(super) counter: String,
    pub(super) window: String,
    pub(super) max: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) when: Vec<Condition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) increment_from: Vec<String>,
}

impl Predicate {
    pub(super) fn new(conditions: Vec<Condition>) -> Self {
        Self { conditions, on_deny: None }
    }

    pub(super) fn saying(self, on_deny: impl Into<String>) -> Self {
        Self { on_deny: Some(on_deny.into()), ..self }
    }
}

impl Condition {
    pub(super) fn new(path: &str, op: &str, value: impl Into<Value>) -> Self {
        Self { path: path.to_owned(), op: op.to_owned(), value: value.into(), default: None }
    }
}

impl RateLimit {
    pub(super) fn a_minute(max: u32) -> Self {
        Self { max, window: "minute".to_owned(), scope: "grant".to_owned() }
    }
}
