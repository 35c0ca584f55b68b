//! The part of an admission that probes, charges and refunds its accounts.

use super::charges::CounterCharge;
use super::{Admission, LedgerFault, Task};
use crate::ledger::quota::{Charge, ChargeStatus};
use crate::ledger::{Change, Request};
use crate::policy::{Decision, Mode, Tracer};

impl Admission {
    pub(super) fn charge_request(
        &self,
        index: usize,
        change: fn(Vec<Charge>) -> Change,
    ) -> Request {
        let account = self.accounts.get(index);
        let charges = account.into_iter().flat_map(|account| &account.counters).map(|counter| {
            Charge { advisory: self.is_advisory(counter), ..counter.charge.clone() }
        });
        Request::new(account.map_or("", |account| &account.name), change(charges.collect()))
    }

    /// Takes the answer to a probe or a charge, and gives whether a charge was made.
    pub(super) fn on_charge_statuses(
        &mut self,
        task: &Task,
        statuses: Vec<ChargeStatus>,
        tracer: &mut Tracer,
    ) -> bool {
        let (Task::Probe(index) | Task::Charge(index)) = *task else { return false };
        let account = self.accounts.get(index).filter(|it| it.counters.len() == statuses.len());
        let Some(account) = account else {
            self.fail(task, LedgerFault::Unreadable);
            return false;
        };
        let counters = || account.counters.iter().zip(statuses.iter().copied());
        let blocking = || counters().filter(|(it, status)| !self.is_advisory(it) && !status.fits());
        let passes = blocking().next().is_none();
        let waits = blocking().filter(|(it, _)| !it.asks()).map(|(_, status)| status.wait_ms());
        let longest_wait = waits.reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b))).flatten();

        for (counter, status) in counters() {
            counter.trace(status, tracer);
            let denied_for = |fault: LedgerFault| (fault.ruling(counter.rule()), Some(fault));
            let (ruling, fault) = match status {
                ChargeStatus::Fits { .. } => continue,
                ChargeStatus::Over { used, wait_ms } => {
                    (counter.objection(used, wait_ms.and(longest_wait.or(wait_ms))), None)
                }
                ChargeStatus::AccountFull => denied_for(LedgerFault::TooManyCounters),
                ChargeStatus::ShareFull => denied_for(LedgerFault::ShareFull),
                ChargeStatus::Unreadable => denied_for(LedgerFault::Unreadable),
            };
            let mode = if counter.charge.advisory { Mode::Shadow } else { Mode::Enforce };
            if mode == Mode::Enforce && !self.verdict.is_denied() {
                self.fault = fault;
            }
            self.verdict.object(ruling, mode);
        }

        let is_charged = passes && matches!(task, Task::Charge(_));
        if let Some(account) = self.accounts.get_mut(index).filter(|_| is_charged) {
            account.charged = statuses;
        } else if self.verdict.is_denied() {
            self.roll_back();
        } else if !passes {
            // All that stood in the way was a history rule that asks a person.
            self.tasks.clear();
            self.plan();
        }
        is_charged
    }

    pub(super) fn take_refunds(&mut self) -> impl Iterator<Item = Request> {
        self.accounts.iter_mut().filter_map(|account| {
            let refund = account.refund();
            account.charged.clear();
            refund
        })
    }

    /// A history rule that asks a person has no more to say once one is being asked.
    fn is_advisory(&self, counter: &CounterCharge) -> bool {
        let involves_person =
            self.verdict.ruling.decision == Decision::Approve || self.approval.is_given();
        counter.charge.advisory || counter.asks() && involves_person
    }
}
