//! The account of a decision, rule by rule, for whoever writes the policy.

use std::fmt;

use serde::Serialize;

use super::Mode;
use crate::document::Pointer;

/// What one rule made of a message.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct RuleTrace {
    /// The rule, as a JSON Pointer into the policy.
    pub rule: String,
    /// What it did, or would have done in shadow mode.
    pub effect: Effect,
    /// Whether the rule only watches.
    pub shadow: bool,
    /// What there is to say beyond the conditions, such as how much of a limit is used.
    pub note: Option<String>,
    /// Its conditions, or a limit's `when`.
    pub conditions: Vec<ConditionTrace>,
}

impl RuleTrace {
    pub(super) fn new(rule: &Pointer, effect: Effect, mode: Mode) -> Self {
        let (rule, shadow) = (rule.as_str().into(), mode == Mode::Shadow);
        Self { rule, effect, shadow, note: None, conditions: Vec::new() }
    }

    pub(super) fn note(self, note: &str) -> Self {
        Self { note: Some(note.into()), ..self }
    }
}

/// What a rule did.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// It let the message go on.
    Pass,
    /// It did not apply.
    Skip,
    /// It denied the message.
    Deny,
    /// It asked for a person.
    Approve,
}

/// What one condition found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct ConditionTrace {
    /// The condition in words.
    pub condition: String,
    /// Whether it holds.
    pub truth: Truth,
    /// The value that settled it, in words.
    pub actual: String,
    /// If the truth is unknown, the kind of value that was needed.
    pub expected: Option<&'static str>,
}

/// The three values of a condition. Unknown never lets a call through.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// It depends on how the server reads the value.
    Unknown,
}

impl Truth {
    pub(crate) fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        let mut result = Self::False;
        for truth in truths {
            match truth {
                Self::True => return Self::True,
                Self::Unknown => result = Self::Unknown,
                Self::False => {}
            }
        }
        result
    }
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl From<Option<bool>> for Truth {
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Unknown, Self::from)
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
        }
    }
}

impl ConditionTrace {
    /// As it is displayed, but without the value that was found.
    pub(super) fn without_value(&self) -> String {
        match self.expected {
            Some(expected) => format!("{} (expected {expected})", self.condition),
            None => self.condition.clone(),
        }
    }
}

impl fmt::Display for ConditionTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.expected {
            Some(expected) => {
                write!(f, "{} (expected {expected}, got {})", self.condition, self.actual)
            }
            None => write!(f, "{} (got {})", self.condition, self.actual),
        }
    }
}

/// Collects a trace if one is wanted. Traffic wants none, and then no text is built.
#[derive(Debug, Default)]
pub(crate) struct Tracer(Option<Vec<RuleTrace>>);

impl Tracer {
    pub(crate) fn on() -> Self {
        Self(Some(Vec::new()))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn record(&mut self, trace: impl FnOnce() -> RuleTrace) {
        if let Some(traces) = &mut self.0 {
            traces.push(trace());
        }
    }

    /// Completes the trace of a limit, once the ledger has answered.
    pub(crate) fn amend(&mut self, rule: &str, change: impl FnOnce(&mut RuleTrace)) {
        if let Some(trace) = self.0.iter_mut().flatten().find(|trace| trace.rule == rule) {
            change(trace);
        }
    }

    /// Drops the traces so far, because the message is judged again.
    pub(crate) fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    pub(crate) fn finish(self) -> Vec<RuleTrace> {
        self.0.unwrap_or_default()
    }
}
