//! The part of an admission that carries an earlier round of the call over to this one.

use super::Admission;
use crate::ledger::continuation::Continuation;
use crate::ledger::quota::Charge;
use crate::ledger::{Change, Request};

impl Admission {
    /// A further round keeps its approval, and does not pay the same amounts again.
    pub(super) fn on_continuation(&mut self, key: String, continuation: Continuation) {
        self.approval.carry_over(&continuation);
        self.user.leave_round_intact();
        self.continuation = Some(continuation);
        self.continuation_key = Some(key);
        self.skip_paid_counters();
        self.recall_or_plan();
    }

    /// Leaves of each amount only what it has grown by since the earlier rounds.
    pub(super) fn skip_paid_counters(&mut self) {
        let Some(Continuation { paid, amounts, .. }) = &self.continuation else { return };
        for account in &mut self.accounts {
            account.counters.retain_mut(|counter| {
                if !counter.is_paid_once() || !paid.contains(&counter.charge.key) {
                    return true;
                }
                let Charge { key, amount, .. } = &mut counter.charge;
                let Some(earlier) = amounts.get(key).filter(|it| **it < *amount) else {
                    return false;
                };
                *amount = amount.add_rounding_up(earlier.negated());
                true
            });
        }
        self.accounts.retain(|account| !account.counters.is_empty());
    }

    pub(super) fn return_continuation(&mut self) -> Option<Request> {
        let (key, continuation) = self.continuation_key.take().zip(self.continuation.clone())?;
        let change = Change::PutContinuation { key, continuation };
        Some(Request::new(&self.context.caller.account, change))
    }
}
