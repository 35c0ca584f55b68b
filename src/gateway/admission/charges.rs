//! What a call asks of each account, and what the ledger's answers mean for the rules.

use std::sync::Arc;

use crate::Number;
use crate::clock::Window;
use crate::document::Pointer;
use crate::gateway::{Caller, Upstream};
use crate::ledger::quota::{Bound, Charge, ChargeStatus, Receipt};
use crate::ledger::{Change, Request, names};
use crate::policy::{
    AppliedLimit, CounterReading, Effect, Expr, History, HistoryKind, Increment, Limit, Mode,
    Ruling, Scope, Tracer, Verdict,
};
use crate::text::{fold, quote};

/// Whose counters a call meets.
pub(crate) struct ChargeContext {
    pub(crate) caller: Arc<Caller>,
    pub(crate) upstream: Arc<Upstream>,
    /// A fingerprint of the session's id.
    pub(crate) session: Option<String>,
}

/// A call's charges on one account.
pub(super) struct AccountCharges {
    pub(super) name: String,
    pub(super) counters: Vec<CounterCharge>,
    /// The status of each of `counters`, while the account is charged. Empty before and after.
    pub(super) charged: Vec<ChargeStatus>,
}

/// A call's charge on one counter, and the rules that it is for.
pub(super) struct CounterCharge {
    pub(super) charge: Charge,
    purpose: Purpose,
}

enum Purpose {
    /// The limits that share a counter, its name, and with `per` its key.
    Limits(Vec<Arc<Limit>>, String, Option<String>),
    /// A history rule's look at earlier calls.
    Check(Arc<History>),
    /// A call that a history rule must remember.
    Mark(Arc<History>),
}

impl ChargeContext {
    /// The caller's account comes first, so that one caller's flood does not reach shared ones.
    pub(super) fn accounts(&self, verdict: &Verdict, tool: &str) -> Vec<AccountCharges> {
        let mut own: Vec<_> = verdict.checks.iter().map(|history| self.check(history)).collect();
        let (mut server, mut global) = (Vec::new(), Vec::new());
        for applied in &verdict.limits {
            let counters = match applied.limit.scope {
                Scope::Grant | Scope::Session => &mut own,
                Scope::Server => &mut server,
                Scope::Policy | Scope::Global => &mut global,
            };
            self.add(applied, tool, counters);
        }
        // not_after marks go with the checks, so that two calls at once cannot miss each other.
        own.extend(self.marks(verdict, HistoryKind::NotAfter));

        let names = [&self.caller.account, &self.upstream.account, names::GLOBAL];
        let accounts = names.into_iter().zip([own, server, global]);
        accounts
            .filter(|(_, counters)| !counters.is_empty())
            .map(|(name, counters)| AccountCharges {
                name: name.into(),
                counters,
                charged: Vec::new(),
            })
            .collect()
    }

    pub(super) fn only_after_marks(&self, verdict: &Verdict) -> Option<AccountCharges> {
        let counters: Vec<_> = self.marks(verdict, HistoryKind::OnlyAfter).collect();
        let name = (!counters.is_empty()).then(|| self.caller.account.clone())?;
        Some(AccountCharges { name, counters, charged: Vec::new() })
    }

    fn marks(&self, verdict: &Verdict, kind: HistoryKind) -> impl Iterator<Item = CounterCharge> {
        let histories = verdict.marks.iter().filter(move |history| history.kind == kind);
        histories.map(|history| CounterCharge {
            charge: self.history(history, Number::ONE, Bound::Unbounded),
            purpose: Purpose::Mark(history.clone()),
        })
    }

    fn check(&self, history: &Arc<History>) -> CounterCharge {
        let bound = match history.kind {
            HistoryKind::NotAfter => Bound::AtMost(Number::ZERO),
            HistoryKind::OnlyAfter => Bound::NotEmpty,
        };
        CounterCharge {
            charge: self.history(history, Number::ZERO, bound),
            purpose: Purpose::Check(history.clone()),
        }
    }

    fn history(&self, history: &History, amount: Number, bound: Bound) -> Charge {
        let window = Window::Rolling(history.within);
        let advisory = history.mode == Mode::Shadow;
        let shadow = advisory || self.caller.is_shadow();
        let key = names::history(shadow, &history.event, window);
        Charge { advisory, shadow, ..Charge::new(key, window, amount, bound) }
    }

    /// Limits that name one counter charge it once, with the largest amount, against the least maximum.
    fn add(&self, applied: &AppliedLimit, tool: &str, counters: &mut Vec<CounterCharge>) {
        let limit = &applied.limit;
        let (new, name) = self.limit_charge(applied, tool);
        match counters.iter_mut().find(|counter| counter.charge.key == new.key) {
            Some(CounterCharge { charge, purpose: Purpose::Limits(limits, ..) }) => {
                limits.push(limit.clone());
                let least = limits.iter().fold(limit.max, |least, limit| least.min(limit.max));
                charge.amount = charge.amount.max(new.amount);
                charge.bound = Bound::AtMost(least);
                charge.advisory &= new.advisory;
            }
            _ => {
                let purpose = Purpose::Limits(vec![limit.clone()], name, applied.key.clone());
                counters.push(CounterCharge { charge: new, purpose });
            }
        }
    }

    /// One limit's charge, and the name of its counter.
    fn limit_charge(&self, applied: &AppliedLimit, tool: &str) -> (Charge, String) {
        let AppliedLimit { limit, amount, key } = applied;
        let per = limit.per.as_ref().zip(key.as_deref()).map(|(per, key)| [&*per.identity, key]);
        let advisory = limit.mode == Mode::Shadow;
        let shadow = advisory || self.caller.is_shadow();
        let (scope, whose) = match (limit.scope, self.session.as_deref()) {
            (Scope::Session, Some(session)) => (Scope::Session, session),
            (Scope::Session, None) => (Scope::Grant, ""),
            (Scope::Policy, _) => (Scope::Policy, &*self.caller.grant.policy.name),
            (scope, _) => (scope, ""),
        };
        let key = |counter: &str| {
            names::CounterName { shadow, scope: scope.name(), whose, counter, per }
                .key(limit.window)
        };
        let (name, alias) = match &limit.counter {
            Some(counter) => (counter.clone(), None),
            None => self.counter_of_tool(tool),
        };
        // A caller can invent keys, and the names of tools that the policy does not name.
        let is_shared = !matches!(scope, Scope::Grant | Scope::Session);
        let takes_share = is_shared
            && (per.is_some() || limit.counter.is_none() && !self.caller.policy().names_tool(tool));
        let charge = Charge {
            advisory,
            shadow,
            alias: alias.as_deref().map(key),
            share: takes_share.then(|| names::share_of(shadow, &self.caller.account)),
            ..Charge::new(key(&name), limit.window, *amount, Bound::AtMost(limit.max))
        };
        (charge, name)
    }

    /// The name under which a `rate_limit` counts a tool, and another under which that count may
    /// have been stored. Spellings that a server may take for one tool share a counter. A tool that
    /// the policy names keeps its own spelling, since every other spelling of it is denied.
    fn counter_of_tool(&self, tool: &str) -> (String, Option<String>) {
        let (policy, folded) = (self.caller.policy(), fold(tool));
        if folded == tool {
            (tool.into(), None)
        } else if policy.names_tool(tool) {
            (tool.into(), (!policy.names_tool(&folded)).then(|| folded.into()))
        } else {
            (folded.into(), Some(tool.into()))
        }
    }
}

impl AccountCharges {
    /// The counters to which something was charged.
    pub(super) fn receipts(&self) -> impl Iterator<Item = (&CounterCharge, Receipt)> {
        let charged = self.counters.iter().zip(&self.charged);
        charged.filter_map(|(counter, status)| Some((counter, counter.receipt(*status)?)))
    }

    /// The request that takes back all that was charged, if anything was.
    pub(super) fn refund(&self) -> Option<Request> {
        let receipts = Vec::from_iter(self.receipts().map(|(_, receipt)| receipt));
        (!receipts.is_empty()).then(|| Request::new(&self.name, Change::Refund(receipts)))
    }
}

impl CounterCharge {
    pub(super) fn rule(&self) -> Pointer {
        match &self.purpose {
            Purpose::Limits(limits, ..) => {
                limits.first().map(|limit| limit.rule.clone()).unwrap_or_default()
            }
            Purpose::Check(history) | Purpose::Mark(history) => history.rule.clone(),
        }
    }

    /// Whether it is a history rule that asks a person.
    pub(super) fn asks(&self) -> bool {
        matches!(&self.purpose, Purpose::Check(history) if history.asks)
    }

    /// Whether its amount comes from the call's arguments.
    pub(super) fn is_spend(&self) -> bool {
        self.limits().iter().any(|limit| matches!(limit.increment, Increment::From(_)))
    }

    /// Whether a further round of the call is not charged to it again.
    pub(super) fn is_paid_once(&self) -> bool {
        !self.limits().is_empty() && self.limits().iter().all(|limit| limit.is_paid_once())
    }

    pub(super) fn is_refunded_on_error(&self) -> bool {
        !self.limits().is_empty() && self.limits().iter().all(|limit| limit.refund_on_error)
    }

    fn receipt(&self, status: ChargeStatus) -> Option<Receipt> {
        let Charge { key, amount, .. } = &self.charge;
        let ChargeStatus::Fits { slot, .. } = status else { return None };
        (*amount > Number::ZERO).then(|| Receipt { key: key.clone(), amount: *amount, slot })
    }

    /// What the rule says if the charge does not fit. `wait_ms` is until the whole call would.
    pub(super) fn objection(&self, used: Number, wait_ms: Option<u64>) -> Ruling {
        let (limits, name) = match &self.purpose {
            Purpose::Limits(limits, name, _) => (limits, name),
            Purpose::Check(history) | Purpose::Mark(history) => return history.objection(wait_ms),
        };
        let amount = self.charge.amount;
        let Some(limit) = limits.iter().find(|limit| used.add_rounding_up(amount) > limit.max)
        else {
            return Ruling::forbid(Some(self.rule()), "a limit is reached");
        };
        let Limit { rule, window, max, on_deny, .. } = &**limit;
        let explain = |amount_in_words: &str, key: &str| {
            let counter = quote(name) + key;
            on_deny.clone().unwrap_or_else(|| match amount == Number::ONE && !self.is_spend() {
                true => format!("the limit of {max} per {window} on {counter} is reached"),
                false => format!("this call would add {amount_in_words} to {counter}, which has used {used} of its {max} per {window}"),
            })
        };
        let reason = explain(&amount.to_string(), &self.describe_key());
        let mut ruling = match wait_ms {
            Some(wait_ms) => Ruling::postpone(rule.clone(), &reason, wait_ms),
            None => Ruling::reject(rule.clone(), &reason),
        };
        let (name, window) = (name.clone(), window.to_string());
        ruling.counter = Some(CounterReading { name, used, max: *max, window }.into());
        let key = limit.per.as_ref().map(|per| format!(" for this {per}")).unwrap_or_default();
        ruling.or_without_values(&explain("too much", &key))
    }

    /// Completes the traces of its rules.
    pub(super) fn trace(&self, status: ChargeStatus, tracer: &mut Tracer) {
        let (ChargeStatus::Fits { used, .. } | ChargeStatus::Over { used, .. }) = status else {
            return;
        };
        let amount = self.charge.amount;
        for limit in self.limits() {
            // A limit with several keys has one trace, which shows a key that does not fit if any.
            tracer.amend(limit.rule.as_str(), |trace| {
                let fits = used.add_rounding_up(amount) <= limit.max;
                if fits && trace.effect == Effect::Deny && limit.per.is_some() {
                    return;
                }
                trace.effect = if fits { Effect::Pass } else { Effect::Deny };
                let (max, window, key) = (limit.max, limit.window, self.describe_key());
                trace.note = Some(format!(
                    "{used} of {max} per {window} used{key}, and this call adds {amount}"
                ));
            });
        }
        if let Purpose::Check(history) = &self.purpose {
            tracer.amend(history.rule.as_str(), |trace| {
                trace.effect = match status {
                    ChargeStatus::Fits { .. } => Effect::Pass,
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

    /// What follows the name of a counter that has a key.
    fn describe_key(&self) -> String {
        let per = self.limits().first().and_then(|limit| limit.per.as_ref());
        match (&self.purpose, per) {
            (_, Some(per)) if per.is_whole_call() => " for these arguments".into(),
            // A note may hold text that was masked in its result.
            (_, Some(per)) if per.parts.iter().any(Expr::reads_note) => format!(" for this {per}"),
            (Purpose::Limits(.., Some(key)), _) => format!(" for {}", quote(key)),
            _ => String::new(),
        }
    }

    pub(super) fn limits(&self) -> &[Arc<Limit>] {
        if let Purpose::Limits(limits, ..) = &self.purpose { limits } else { &[] }
    }
}
