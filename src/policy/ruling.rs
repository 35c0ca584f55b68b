//! What a policy says of one message.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ApprovalTerms, History, Limit, MemoryUse, Mode};
use crate::Number;
use crate::document::Pointer;
use crate::text::quote;

/// What becomes of a message.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
    /// Why the message is not allowed. If it quotes a value, [`Self::or_without_values`] must follow.
    pub(crate) reason: String,
    /// The same for the audit record, where `reason` quotes a value.
    without_values: Option<String>,
    /// The counter that has no room, if a limit objects.
    pub(crate) counter: Option<Box<CounterReading>>,
    pub(crate) advice: Advice,
    pub(crate) hidden_reply: Option<HiddenToolReply>,
}

/// A limit's counter, as it stood before the call that did not fit.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CounterReading {
    pub(crate) name: String,
    pub(crate) used: Number,
    pub(crate) max: Number,
    /// As it follows "per".
    pub(crate) window: String,
}

/// What the agent should do about a ruling.
#[derive(Clone, Debug)]
pub(crate) enum Advice {
    None,
    /// The same call will pass the rule after so many seconds.
    RetryAfter(u64),
    /// Whole sentences.
    Text(Cow<'static, str>),
}

/// What the caller of a hidden tool is told, so that it cannot learn that the tool exists.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum HiddenToolReply {
    /// What `default: deny` says of any name.
    Unnamed,
    /// What a server says of a tool that it does not have.
    Unknown,
}

impl Ruling {
    pub(crate) fn allow(rule: Option<Pointer>) -> Self {
        Self::new(Decision::Allow, rule, String::new())
    }

    pub(crate) fn new(decision: Decision, rule: Option<Pointer>, reason: String) -> Self {
        Self {
            decision,
            rule,
            reason,
            without_values: None,
            counter: None,
            advice: Advice::None,
            hidden_reply: None,
        }
    }

    /// Gives the reason again, with no value of an argument, a claim or a note in it.
    pub(crate) fn or_without_values(self, reason: &str) -> Self {
        Self { without_values: Some(sentence(reason)), ..self }
    }

    /// The reason as an audit record may hold it.
    pub(crate) fn recorded_reason(&self, with_values: bool) -> &str {
        self.without_values.as_ref().filter(|_| !with_values).unwrap_or(&self.reason)
    }

    /// A denial that no retry will change.
    pub(crate) fn forbid(rule: Option<Pointer>, reason: &str) -> Self {
        Self::deny(rule, reason, "Do not retry.")
    }

    /// A denial of these arguments, though others may pass.
    pub(crate) fn reject(rule: Pointer, reason: &str) -> Self {
        Self::deny(Some(rule), reason, "Do not retry with the same arguments.")
    }

    pub(crate) fn deny(
        rule: Option<Pointer>,
        reason: &str,
        advice: impl Into<Cow<'static, str>>,
    ) -> Self {
        let advice = Advice::Text(advice.into());
        Self { advice, ..Self::new(Decision::Deny, rule, sentence(reason)) }
    }

    /// A denial that ends by itself, after `wait_ms`.
    pub(crate) fn postpone(rule: Pointer, reason: &str, wait_ms: u64) -> Self {
        let advice = Advice::RetryAfter(wait_ms.div_ceil(1000).max(1));
        Self { advice, ..Self::new(Decision::Deny, Some(rule), sentence(reason)) }
    }

    pub(crate) fn approve(rule: Pointer, reason: &str) -> Self {
        Self::new(Decision::Approve, Some(rule), sentence(reason))
    }

    /// `default: deny`, for a tool, resource, prompt or method.
    pub(crate) fn unnamed(noun: &str, name: &str) -> Self {
        Self::not_allowed(Pointer::to("default"), noun, name)
    }

    pub(crate) fn not_allowed(rule: Pointer, noun: &str, name: &str) -> Self {
        Self::forbid(Some(rule), &format!("the {noun} {} is not allowed", quote(name)))
    }

    pub(crate) fn allows(&self) -> bool {
        self.decision == Decision::Allow
    }

    /// In how many seconds the same call would pass the rule, if waiting is enough.
    pub(crate) fn retry_after(&self) -> Option<u64> {
        if let Advice::RetryAfter(seconds) = self.advice { Some(seconds) } else { None }
    }

    /// The text for the model: the decision, the reason and the advice. Empty when allowed.
    pub(crate) fn message(&self) -> String {
        let lead = match self.decision {
            Decision::Allow | Decision::Refuse => "",
            Decision::Approve => "This call needs a person's approval: ",
            Decision::Deny => "Denied by policy: ",
        };
        let reason = &self.reason;
        match &self.advice {
            Advice::None => format!("{lead}{reason}"),
            Advice::RetryAfter(1) => format!("{lead}{reason} Retry in 1 second."),
            Advice::RetryAfter(seconds) => format!("{lead}{reason} Retry in {seconds} seconds."),
            Advice::Text(advice) => format!("{lead}{reason} {advice}"),
        }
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
    /// It stands if every limit in `limits` has room.
    pub(crate) ruling: Ruling,
    /// The strictest thing that a rule in shadow mode would have done.
    pub(crate) shadow: Option<Ruling>,
    /// In the order of the rules. Empty after a denial.
    pub(crate) limits: Vec<AppliedLimit>,
    /// The history rules that apply to this call.
    pub(crate) checks: Vec<Arc<History>>,
    /// The history rules that must remember this call, if it goes through.
    pub(crate) marks: Vec<Arc<History>>,
    /// The items of `void_after` that this call's tool matches.
    pub(crate) voids: Vec<String>,
    /// For an approval of this call.
    pub(crate) terms: ApprovalTerms,
    /// Set if the call reads or writes notes. A note that has not been read counts as unknown, so
    /// the call must be judged again once the ledger has given all of [`MemoryUse::reads`].
    pub(crate) memory: Option<Box<MemoryUse>>,
}

/// A limit that applies to a call, and what the call would add to it.
#[derive(Debug)]
pub(crate) struct AppliedLimit {
    pub(crate) limit: Arc<Limit>,
    pub(crate) amount: Number,
    /// Which counter of a limit with `per`. A call with several keys has one of these for each.
    pub(crate) key: Option<String>,
}

impl Verdict {
    /// Takes a rule's objection, unless an earlier one was at least as strict. A request for an
    /// approval that nobody could give is a denial.
    pub(crate) fn object(&mut self, mut ruling: Ruling, mode: Mode) {
        if ruling.decision == Decision::Approve && self.terms.has_no_approver() {
            let reason = "this call needs an approval that nobody can give, as the rules that \
                          match its tool have no approver in common";
            ruling = Ruling::deny(ruling.rule, reason, "Do not retry until the policy changes.");
        }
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
        let is_alone = self.limits.is_empty() && self.checks.is_empty() && self.marks.is_empty();
        self.memory.is_none()
            && (self.is_denied() || self.ruling.allows() && is_alone && self.voids.is_empty())
    }

    /// Whether the call needs a person, or will if a history rule objects or its notes say so.
    pub(crate) fn may_ask(&self) -> bool {
        self.ruling.decision == Decision::Approve
            || self.checks.iter().any(|check| check.asks)
            || self.memory.as_ref().is_some_and(|memory| memory.may_ask)
    }

    /// Whether a further round of the call would be spared some charge.
    pub(crate) fn pays_once(&self) -> bool {
        self.limits.iter().any(|applied| applied.limit.is_paid_once())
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
            limits: Vec::new(),
            checks: Vec::new(),
            marks: Vec::new(),
            voids: Vec::new(),
            terms: ApprovalTerms::default(),
            memory: None,
        }
    }
}
