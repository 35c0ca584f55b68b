//! What a call asks of each account, and what the ledger's answers mean for the rules.

use std::sync::Arc;

use super::Caller;
use crate::Number;
use crate::clock::Window;
use crate::document::Pointer;
use crate::ledger::names;
use crate::ledger::quota::{Bound, Charge, Receipt, Standing};
use crate::policy::{
    AppliedLimit, Effect, History, HistoryKind, Increment, Limit, Mode, Ruling, Scope, Tracer,
    Verdict,
};
use crate::text::quote;

/// Whose counters a call meets.
pub(super) struct Payer<'a> {
    pub(super) caller: &'a Caller,
    pub(super) server_account: &'a str,
    /// A fingerprint of its id.
    pub(super) session: Option<&'a str>,
    pub(super) tool: &'a str,
}

/// The charges on one account.
pub(super) struct Bill {
    pub(super) account: String,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Line {
    pub(super) charge: Charge,
    pub(super) reason: Reason,
}

pub(super) enum Reason {
    /// The limits that share a counter, and its name.
    Limits(Vec<Arc<Limit>>, String),
    /// A history rule's look at earlier calls.
    Check(Arc<History>),
    /// A call that a history rule must remember.
    Mark(Arc<History>),
}

impl Payer<'_> {
    /// The caller's account comes first, so that one caller's flood does not reach shared ones.
    pub(super) fn bills(&self, verdict: &Verdict) -> Vec<Bill> {
        let mut own: Vec<_> = verdict.checks.iter().map(|history| self.check(history)).collect();
        let (mut server, mut global) = (Vec::new(), Vec::new());
        for due in &verdict.limits {
            let lines = match due.limit.scope {
                Scope::Grant | Scope::Session => &mut own,
                Scope::Server => &mut server,
                Scope::Policy | Scope::Global => &mut global,
            };
            self.add(due, lines);
        }
        // Marked at once with the checks, so that two calls at the same moment cannot miss each other.
        own.extend(self.marks(verdict, HistoryKind::NotAfter));

        let accounts =
            [(&*self.caller.account, own), (self.server_account, server), (names::GLOBAL, global)];
        let accounts = accounts.into_iter().filter(|(_, lines)| !lines.is_empty());
        accounts.map(|(account, lines)| Bill { account: account.into(), lines }).collect()
    }

    pub(super) fn marks(&self, verdict: &Verdict, kind: HistoryKind) -> impl Iterator<Item = Line> {
        verdict.marks.iter().filter(move |history| history.kind == kind).map(|history| Line {
            charge: self.history(history, Number::ONE, Bound::Unbounded),
            reason: Reason::Mark(history.clone()),
        })
    }

    fn check(&self, history: &Arc<History>) -> Line {
        let bound = match history.kind {
            HistoryKind::NotAfter => Bound::AtMost(Number::ZERO),
            HistoryKind::OnlyAfter => Bound::NotEmpty,
        };
        Line {
            charge: self.history(history, Number::ZERO, bound),
            reason: Reason::Check(history.clone()),
        }
    }

    fn history(&self, history: &History, amount: Number, bound: Bound) -> Charge {
        let (window, shadow) = (Window::Rolling(history.within), self.is_shadow_policy());
        Charge {
            key: names::history(shadow, &history.event, window),
            window,
            amount,
            bound,
            advisory: false,
            shadow,
        }
    }

    /// Limits that name one counter charge it once, with the largest amount, against the least maximum.
    fn add(&self, AppliedLimit { limit, amount }: &AppliedLimit, lines: &mut Vec<Line>) {
        let advisory = limit.mode == Mode::Shadow;
        let shadow = advisory || self.is_shadow_policy();
        let (scope, whose) = match (limit.scope, self.session) {
            (Scope::Session, Some(session)) => (Scope::Session, session),
            (Scope::Session, None) => (Scope::Grant, ""),
            (Scope::Policy, _) => (Scope::Policy, &*self.caller.grant.policy.name),
            (scope, _) => (scope, ""),
        };
        let counter = limit.counter.as_deref().unwrap_or(self.tool);
        let key =
            names::CounterName { shadow, scope: scope.name(), whose, counter }.key(limit.window);
        match lines.iter_mut().find(|line| line.charge.key == key) {
            Some(Line { charge, reason: Reason::Limits(limits, _) }) => {
                limits.push(limit.clone());
                charge.amount = charge.amount.max(*amount);
                charge.bound = Bound::AtMost(
                    limits.iter().fold(limit.max, |least, limit| least.min(limit.max)),
                );
                charge.advisory &= advisory;
            }
            _ => {
                let bound = Bound::AtMost(limit.max);
                let charge =
                    Charge { key, window: limit.window, amount: *amount, bound, advisory, shadow };
                lines.push(Line {
                    charge,
                    reason: Reason::Limits(vec![limit.clone()], counter.into()),
                });
            }
        }
    }

    fn is_shadow_policy(&self) -> bool {
        self.caller.grant.policy.policy.mode == Mode::Shadow
    }
}

impl Line {
    pub(super) fn rule(&self) -> Pointer {
        match &self.reason {
            Reason::Limits(limits, _) => {
                limits.first().map(|limit| limit.rule.clone()).unwrap_or_default()
            }
            Reason::Check(history) | Reason::Mark(history) => history.rule.clone(),
        }
    }

    /// Whether it is a history rule that asks a person.
    pub(super) fn asks(&self) -> bool {
        matches!(&self.reason, Reason::Check(history) if history.asks)
    }

    /// Whether its amount comes from the call's arguments.
    pub(super) fn is_spend(&self) -> bool {
        self.limits().iter().any(|limit| matches!(limit.increment, Increment::From(_)))
    }

    /// Whether it is only an amount, with no count of calls on the same counter.
    pub(super) fn is_only_spend(&self) -> bool {
        self.is_spend()
            && self.limits().iter().all(|limit| matches!(limit.increment, Increment::From(_)))
    }

    pub(super) fn is_refunded_on_error(&self) -> bool {
        !self.limits().is_empty() && self.limits().iter().all(|limit| limit.refund_on_error)
    }

    pub(super) fn receipt(&self, standing: Standing) -> Option<Receipt> {
        let Charge { key, amount, .. } = &self.charge;
        let Standing::Fits { slot, .. } = standing else { return None };
        (*amount > Number::ZERO).then(|| Receipt { key: key.clone(), amount: *amount, slot })
    }

    /// What the rule says if the charge does not fit. `wait_ms` is until the whole call would.
    pub(super) fn objection(&self, used: Number, wait_ms: Option<u64>) -> Ruling {
        let (limits, counter) = match &self.reason {
            Reason::Limits(limits, counter) => (limits, quote(counter)),
            Reason::Check(history) | Reason::Mark(history) => return history.objection(wait_ms),
        };
        let amount = self.charge.amount;
        let Some(limit) = limits.iter().find(|limit| used.add_rounding_up(amount) > limit.max)
        else {
            return Ruling::forbid(Some(self.rule()), "a limit is reached");
        };
        let Limit { rule, window, max, on_deny, .. } = &**limit;
        let reason = on_deny.clone().unwrap_or_else(|| match amount == Number::ONE && !self.is_spend() {
            true => format!("the limit of {max} per {window} on {counter} is reached"),
            false => format!("this call would add {amount} to {counter}, which has used {used} of its {max} per {window}"),
        });
        match wait_ms {
            Some(wait_ms) => Ruling::postpone(rule.clone(), &reason, wait_ms),
            None => Ruling::reject(rule.clone(), &reason),
        }
    }

    /// Completes the traces of its rules.
    pub(super) fn trace(&self, standing: Standing, tracer: &mut Tracer) {
        let (Standing::Fits { used, .. } | Standing::Over { used, .. }) = standing else { return };
        let amount = self.charge.amount;
        for limit in self.limits() {
            tracer.amend(limit.rule.as_str(), |trace| {
                trace.effect = if used.add_rounding_up(amount) > limit.max {
                    Effect::Deny
                } else {
                    Effect::Pass
                };
                trace.note = Some(format!(
                    "{used} of {} per {} used, and this call adds {amount}",
                    limit.max, limit.window
                ));
            });
        }
        if let Reason::Check(history) = &self.reason {
            tracer.amend(history.rule.as_str(), |trace| {
                trace.effect = match standing {
                    Standing::Fits { .. } => Effect::Pass,
                    _ if history.asks => Effect::Approve,
                    _ => Effect::Deny,
                };
                trace.note = Some(format!(
                    "earlier calls of {} that count: {used}",
                    history.tools.join(" or ")
                ));
            });
        }
    }

    fn limits(&self) -> &[Arc<Limit>] {
        if let Reason::Limits(limits, _) = &self.reason { limits } else { &[] }
    }
}
