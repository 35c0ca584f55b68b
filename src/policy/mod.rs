//! Policies: their checked, compiled form, and what they say of a message.

mod access;
mod condition;
mod decide;
mod load;
mod location;
mod names;
mod operator;
mod path;
mod pins;
mod redact;
mod results;
mod ruling;
mod sequence;
mod trace;

use std::sync::Arc;

pub(crate) use access::Access;
pub(crate) use condition::Condition;
pub(crate) use load::{read_version, tool_list};
pub(crate) use names::{Glob, Names};
pub(crate) use path::{Call, Product, Who};
pub(crate) use pins::Pins;
#[cfg(feature = "authoring")]
pub(crate) use pins::pin_of;
pub(crate) use redact::{Detector, Redaction};
pub use ruling::Decision;
pub(crate) use ruling::{Advice, AppliedLimit, HiddenToolReply, Ruling, Verdict, sentence};
use sequence::HistoryIndex;
pub(crate) use sequence::{ApprovalTerms, History, HistoryKind};
pub(crate) use trace::Tracer;
pub use trace::{ConditionTrace, Effect, RuleTrace, Truth};
// What `diff` and the lints reason about.
#[cfg(feature = "authoring")]
pub(crate) use {
    access::single_slashes,
    condition::{Against, Quantifier, Subject, judge_json},
    load::ACTIONS,
    location::FilePath,
    names::{Match, Pattern},
    operator::{Op, Scalar, Test, TestKind},
    path::{Factor, Path, PathStep, Root},
};

use crate::Number;
use crate::clock::Window;
use crate::document::{Diagnostic, Diagnostics, Pointer, Reader, Source};
use crate::mcp::{ListKind, ResultFilter};

/// A policy that has been checked and compiled. The default one denies everything.
#[derive(Debug, Default)]
pub struct Policy {
    pub(crate) hash: String,
    pub(crate) allows_by_default: bool,
    pub(crate) mode: Mode,
    /// Each pattern's `owner` is the index of its item in `hide`.
    pub(crate) hide: Names,
    pub(crate) hide_denied: bool,
    pub(crate) all_tools: Option<Rules>,
    pub(crate) except: Names,
    /// In the byte order of their keys.
    pub(crate) tools: Vec<Rules>,
    /// Each pattern's `owner` is the index of its entry in `tools`.
    pub(crate) tool_names: Names,
    pub(crate) resources: Access,
    pub(crate) prompts: Access,
    pub(crate) methods: Access,
    pub(crate) pins: Option<Pins>,
    pub(crate) redact: Vec<Redaction>,
    /// An index of the history and `void_after` rules in `all_tools` and `tools`.
    pub(crate) history_index: HistoryIndex,
}

impl Policy {
    /// Loads a policy from JSON or YAML, and gives the warnings about it too.
    pub fn load(source: &Source) -> Result<(Self, Vec<Diagnostic>), Diagnostics> {
        let root = source.parse()?;
        let mut reader = Reader::new(source);
        let policy = Self::read(&mut reader, &root);
        reader.finish(policy)
    }

    /// Names this policy in audit records. Layout, comments, key order and format do not change it.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether the policy names this tool itself, not by a glob. A caller cannot invent such names,
    /// so they are safe as labels of metrics.
    pub(crate) fn names_tool(&self, name: &str) -> bool {
        self.tool_names.has_literal(name) || self.hide.has_literal(name)
    }

    /// Whether some result could be changed, or in shadow mode be recorded as one that would be.
    pub(crate) fn reads_results(&self) -> bool {
        let kinds = [ListKind::Tools, ListKind::Resources, ListKind::Prompts];
        self.redacts() || kinds.into_iter().any(|kind| self.filters(kind))
    }

    /// Whether the answer to some call could matter: for a refund, or for its next round.
    pub(crate) fn watches_answers(&self) -> bool {
        let mut limits = self.all_rules().flat_map(|rules| &rules.limits);
        limits.any(|limit| limit.refund_on_error || matches!(limit.increment, Increment::From(_)))
            || self.approval_rule().is_some()
    }

    /// The first rule that could really make a call wait for a person.
    pub(crate) fn approval_rule(&self) -> Option<Pointer> {
        self.all_rules().filter(|_| self.mode == Mode::Enforce).find_map(Rules::approval_rule)
    }

    pub(crate) fn all_rules(&self) -> impl Iterator<Item = &Rules> {
        self.all_tools.iter().chain(&self.tools)
    }
}

/// One entry of `tools`, or `all_tools`.
#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) rule: Pointer,
    /// `None` if it was left out, which permits a literal name but not a glob.
    pub(crate) action: Option<Action>,
    pub(crate) reason: Option<String>,
    pub(crate) allowed_args: Option<Vec<String>>,
    pub(crate) require: Vec<Predicate>,
    pub(crate) deny_if: Vec<Predicate>,
    pub(crate) approve_if: Vec<Predicate>,
    /// `limits`, then `rate_limit`.
    pub(crate) limits: Vec<Arc<Limit>>,
    /// `not_after`, then `only_after`.
    pub(crate) history: Vec<Arc<History>>,
    pub(crate) approval: Option<ApprovalTerms>,
}

impl Rules {
    /// The first enforced rule of this entry that can ask a person.
    pub(crate) fn approval_rule(&self) -> Option<Pointer> {
        if self.action == Some(Action::RequireApproval) {
            return Some(self.rule.join("action"));
        }
        let predicates = self.approve_if.iter().filter(|it| it.mode == Mode::Enforce);
        let history = self.history.iter().filter(|it| it.asks);
        predicates.map(|it| &it.rule).chain(history.map(|it| &it.rule)).next().cloned()
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    Allow,
    Deny,
    RequireApproval,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Enforce,
    /// Record what would happen, and change nothing.
    Shadow,
}

#[derive(Debug)]
pub(crate) struct Predicate {
    pub(crate) rule: Pointer,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) on_deny: Option<String>,
    pub(crate) mode: Mode,
}

#[derive(Debug)]
pub(crate) struct Limit {
    pub(crate) rule: Pointer,
    /// `None` for a `rate_limit`, which counts under the name of the tool that is called.
    pub(crate) counter: Option<String>,
    pub(crate) window: Window,
    pub(crate) max: Number,
    pub(crate) scope: Scope,
    pub(crate) when: Vec<Condition>,
    pub(crate) increment: Increment,
    pub(crate) refund_on_error: bool,
    pub(crate) on_deny: Option<String>,
    pub(crate) mode: Mode,
}

#[derive(Debug)]
pub(crate) enum Increment {
    Fixed(Number),
    From(Product),
}

/// Who shares a counter.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Scope {
    #[default]
    Grant,
    Session,
    Policy,
    Server,
    Global,
}

impl Scope {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grant => "grant",
            Self::Session => "session",
            Self::Policy => "policy",
            Self::Server => "server",
            Self::Global => "global",
        }
    }
}

#[cfg(test)]
mod tests;
