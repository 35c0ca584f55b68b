//! Rules that tie a call to the caller's other calls: history, and the terms of an approval.

use std::sync::Arc;

use super::condition::{self, Quantifier};
use super::names::{Glob, Names};
use super::{Call, Condition, Mode, Path, Rules, Ruling, Truth};
use crate::clock::describe_period;
use crate::document::Pointer;

/// One item of `not_after` or `only_after`.
#[derive(Debug)]
pub(crate) struct History {
    pub(crate) rule: Pointer,
    pub(crate) kind: HistoryKind,
    /// A fingerprint of which calls are remembered. Rules that agree on it share their memory.
    pub(crate) event: String,
    pub(crate) tools: Vec<String>,
    /// In seconds.
    pub(crate) within: u32,
    /// `where`: the conditions on the earlier call.
    pub(crate) earlier_call: Vec<Condition>,
    pub(crate) when: Vec<Condition>,
    /// `action: require_approval`: the rule asks a person, in place of denying.
    pub(crate) asks: bool,
    pub(crate) on_deny: Option<String>,
    /// `Shadow` if its file only watches.
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum HistoryKind {
    NotAfter,
    OnlyAfter,
}

impl HistoryKind {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::NotAfter => "not_after",
            Self::OnlyAfter => "only_after",
        }
    }
}

impl History {
    /// What the rule says of a call that it stops. `wait_ms` is how long it will go on doing so.
    pub(crate) fn objection(&self, wait_ms: Option<u64>) -> Ruling {
        let (tools, period) = (self.tools.join(" or "), describe_period(self.within.into()));
        let reason = self.on_deny.clone().unwrap_or_else(|| match self.kind {
            HistoryKind::NotAfter => format!("you have called {tools} within the last {period}"),
            HistoryKind::OnlyAfter => {
                format!("you have made no qualifying call of {tools} within the last {period}")
            }
        });
        match wait_ms {
            _ if self.asks => Ruling::approve(self.rule.clone(), &reason),
            Some(wait_ms) => Ruling::postpone(self.rule.clone(), &reason, wait_ms),
            None => Ruling::deny(Some(self.rule.clone()), &reason, format!("Call {tools} first.")),
        }
    }
}

/// An `approval` block, or the strictest of those that apply to a call. Times are in seconds.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct ApprovalTerms {
    pub(crate) expires: Option<u32>,
    pub(crate) wait: Option<u32>,
    /// Sorted. `None` is any approver.
    pub(crate) approvers: Option<Vec<String>>,
    /// Sorted.
    pub(crate) void_after: Vec<String>,
    /// Whether the client's own user may give it.
    pub(crate) by_user: bool,
}

impl ApprovalTerms {
    pub(crate) const DEFAULT_EXPIRES: u32 = 3_600;

    pub(crate) fn of(entries: &[&Rules]) -> Self {
        let mut all = Self::default();
        for rules in entries {
            let Some(terms) = &rules.approval else { continue };
            all.expires = all.expires.into_iter().chain(terms.expires).min();
            all.wait = all.wait.into_iter().chain(terms.wait).min();
            match (&mut all.approvers, &terms.approvers) {
                (Some(names), Some(also)) => names.retain(|name| also.contains(name)),
                (names @ None, also) => names.clone_from(also),
                (Some(_), None) => {}
            }
            all.void_after.extend_from_slice(&terms.void_after);
            all.by_user |= terms.by_user && rules.mode == Mode::Enforce;
        }
        all.void_after.sort_unstable();
        all.void_after.dedup();
        // Named approvers win over the user. So does a history rule that may ask for an approver,
        // since whether it will is not known before the ledger is asked.
        let may_ask_approver = |rules: &&Rules| {
            !rules.is_approved_by_user() && rules.history.iter().any(|history| history.asks)
        };
        all.by_user =
            all.by_user && all.approvers.is_none() && !entries.iter().any(may_ask_approver);
        all
    }

    /// Whether the entries each name approvers, and nobody is in every list.
    pub(crate) fn has_no_approver(&self) -> bool {
        self.approvers.as_ref().is_some_and(Vec::is_empty)
    }
}

/// Finds, by a tool's name, the rules of other tools that its call bears on.
#[derive(Debug, Default)]
pub(crate) struct HistoryIndex {
    history: Vec<Arc<History>>,
    history_tools: Names,
    voiding: Vec<String>,
    voiding_tools: Names,
}

impl HistoryIndex {
    pub(super) fn new<'p>(entries: impl Iterator<Item = &'p Rules>) -> Self {
        let mut history_index = Self::default();
        for rules in entries {
            for history in &rules.history {
                for pattern in &history.tools {
                    history_index
                        .history_tools
                        .insert(history_index.history.len(), Glob::new(pattern));
                }
                history_index.history.push(history.clone());
            }
            for pattern in rules.approval.iter().flat_map(|terms| &terms.void_after) {
                history_index.voiding_tools.insert(history_index.voiding.len(), Glob::new(pattern));
                history_index.voiding.push(pattern.clone());
            }
        }
        history_index
    }

    /// The history rules that must count this call, one for each counter. A call that may match
    /// counts for `not_after`, and only one that certainly does counts for `only_after`.
    pub(super) fn remembering(&self, tool: &str, call: Call<'_>) -> Vec<Arc<History>> {
        let mut remembering = Vec::<Arc<History>>::new();
        for found in self.history_tools.matches(tool) {
            let Some(history) = self.history.get(found.owner) else { continue };
            let truth = |quantifier| condition::all(&history.earlier_call, call, quantifier);
            let counts = match history.kind {
                HistoryKind::NotAfter => truth(Quantifier::Some) != Truth::False,
                HistoryKind::OnlyAfter => found.is_exact && truth(Quantifier::Every) == Truth::True,
            };
            let is_same = |other: &Arc<History>| {
                (&other.event, other.within, other.mode)
                    == (&history.event, history.within, history.mode)
            };
            if counts && !remembering.iter().any(is_same) {
                remembering.push(history.clone());
            }
        }
        remembering
    }

    /// The paths that are read to tell whether history rules count a call of this tool.
    pub(crate) fn paths(&self, tool: &str) -> Vec<&Path> {
        let matches = self.history_tools.matches(tool).into_iter();
        let rules = matches.filter_map(|found| self.history.get(found.owner));
        rules.flat_map(|history| &history.earlier_call).flat_map(Condition::paths).collect()
    }

    /// The items of `void_after` that this tool matches.
    pub(super) fn voiding(&self, tool: &str) -> Vec<String> {
        let matches = self.voiding_tools.matches(tool);
        matches.iter().filter_map(|found| self.voiding.get(found.owner)).cloned().collect()
    }
}
