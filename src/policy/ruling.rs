//! What a policy says of one message.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{History, Limit, Mode, Terms};
use crate::Number;
use crate::document::Pointer;
use crate::text::quote;

/// What becomes of a message.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It goes to the server.
    Allow,
    /// It needs a person's approval first.
    Approve,
    /// The policy forbids it.
    Deny,
    /// It was not judged: it is malformed or ambiguous, or its caller is unknown.
    Refuse,
}

impl Decision {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Approve => "approve",
            Self::Deny => "deny",
            Self::Refuse => "refuse",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A decision, with the rule that made it and the reason.
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    pub(crate) decision: Decision,
    pub(crate) rule: Option<Pointer>,
    /// For the model. It may quote arguments, so it is never logged. Empty when allowed.
    pub(crate) message: String,
    /// In seconds.
    pub(crate) retry_after: Option<u64>,
    pub(crate) disguise: Option<Disguise>,
}

/// What the caller of a hidden tool is told, so that it cannot learn that the tool exists.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Disguise {
    /// What `default: deny` says of any name.
    Unnamed,
    /// What a server says of a tool that it does not have.
    Unknown,
}

impl Ruling {
    pub(crate) fn allow(rule: Option<Pointer>) -> Self {
        Self::new(Decision::Allow, rule, String::new())
    }

    pub(crate) fn new(decision: Decision, rule: Option<Pointer>, message: String) -> Self {
        Self { decision, rule, message, retry_after: None, disguise: None }
    }

    pub(crate) fn allows(&self) -> bool {
        self.decision == Decision::Allow
    }

    /// A denial that no retry will change.
    pub(crate) fn forbid(rule: Option<Pointer>, reason: &str) -> Self {
        Self::deny(rule, reason, "Do not retry.")
    }

    /// A denial of these arguments, though others may pass.
    pub(crate) fn reject(rule: Pointer, reason: &str) -> Self {
        Self::deny(Some(rule), reason, "Do not retry with the same arguments.")
    }

    pub(crate) fn deny(rule: Option<Pointer>, reason: &str, advice: &str) -> Self {
        Self::new(Decision::Deny, rule, format!("Denied by policy: {} {advice}", sentence(reason)))
    }

    /// A denial that ends by itself.
    pub(crate) fn postpone(rule: Pointer, reason: &str, wait_ms: u64) -> Self {
        let seconds = wait_ms.div_ceil(1000).max(1);
        let unit = if seconds == 1 { "second" } else { "seconds" };
        let ruling = Self::deny(Some(rule), reason, &format!("Retry in {seconds} {unit}."));
        Self { retry_after: Some(seconds), ..ruling }
    }

    pub(crate) fn approve(rule: Pointer, reason: &str) -> Self {
        let message = format!("This call needs a person's approval: {}", sentence(reason));
        Self::new(Decision::Approve, Some(rule), message)
    }

    /// Why a person is asked.
    pub(crate) fn reason(&self) -> &str {
        self.message.split_once(": ").map_or("", |(_, reason)| reason)
    }

    /// `default: deny`, for a tool, resource, prompt or method.
    pub(crate) fn unnamed(noun: &str, name: &str) -> Self {
        Self::not_allowed(Pointer::to("default"), noun, name)
    }

    pub(crate) fn not_allowed(rule: Pointer, noun: &str, name: &str) -> Self {
        Self::forbid(Some(rule), &format!("the {noun} {} is not allowed", quote(name)))
    }
}

/// Ends a reason with a full stop, unless its author ended it.
pub(crate) fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?', '。']) { text.into() } else { format!("{text}.") }
}

/// All that a policy can say without the ledger.
#[derive(Debug)]
pub(crate) struct Verdict {
    /// It stands if every limit in `dues` has room.
    pub(crate) ruling: Ruling,
    /// The strictest thing that a rule in shadow mode would have done.
    pub(crate) shadow: Option<Ruling>,
    /// In the order of the rules. Empty after a denial.
    pub(crate) dues: Vec<Due>,
    /// The history rules that apply to this call.
    pub(crate) checks: Vec<Arc<History>>,
    /// The history rules that must remember this call, if it goes through.
    pub(crate) marks: Vec<Arc<History>>,
    /// The items of `void_after` that this call's tool matches.
    pub(crate) voids: Vec<String>,
    /// For an approval of this call.
    pub(crate) terms: Terms,
}

/// A limit that applies to a call, and what the call would add to it.
#[derive(Debug)]
pub(crate) struct Due {
    pub(crate) limit: Arc<Limit>,
    pub(crate) amount: Number,
}

impl Verdict {
    /// Takes a rule's objection, unless an earlier one was at least as strict.
    pub(crate) fn object(&mut self, ruling: Ruling, mode: Mode) {
        let is_stricter = |earlier: &Ruling| ruling.decision > earlier.decision;
        match mode {
            Mode::Enforce if is_stricter(&self.ruling) => self.ruling = ruling,
            Mode::Shadow if self.shadow.as_ref().is_none_or(is_stricter) => {
                self.shadow = Some(ruling)
            }
            _ => {}
        }
    }

    /// Whether the ledger has no say in this message, and nothing to learn from it.
    pub(crate) fn is_final(&self) -> bool {
        let is_alone = self.dues.is_empty() && self.checks.is_empty() && self.marks.is_empty();
        self.is_denied() || self.ruling.allows() && is_alone && self.voids.is_empty()
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.ruling.decision == Decision::Deny
    }
}

impl From<Ruling> for Verdict {
    fn from(ruling: Ruling) -> Self {
        Self {
            ruling,
            shadow: None,
            dues: Vec::new(),
            checks: Vec::new(),
            marks: Vec::new(),
            voids: Vec::new(),
            terms: Terms::default(),
        }
    }
}
