//! Admission takes a call through the ledger: its counters, its history and its approval.
//!
//! Accounts are charged in order, and what was charged is refunded if a later step denies the call.
//! A lost answer denies the call and leaves its charge standing, so a fault may admit too little,
//! and never too much.

mod approval;
mod charges;
mod kept_call;
mod post_response;

use std::collections::VecDeque;
use std::time::Duration;

use approval::{ApprovalFlow, Progress};
pub(super) use approval::{CallIdentity, Hold};
pub(super) use charges::ChargeContext;
use charges::{AccountCharges, CounterCharge};
pub(super) use kept_call::KeptCall;
pub(super) use post_response::PostResponse;

use crate::Timestamp;
use crate::document::Pointer;
use crate::ledger::approval::ApprovalLookup;
use crate::ledger::continuation::Continuation;
use crate::ledger::quota::{Charge, ChargeStatus, MAX_SHARE};
use crate::ledger::{Change, Outcome, Request};
use crate::policy::{Call, Decision, Mode, Ruling, Tracer, Verdict};
use crate::text::quote;

/// How often a held call asks whether a person has decided, where the ledger does not wait for it.
const POLL: Duration = Duration::from_millis(500);

pub(super) struct Admission {
    context: ChargeContext,
    verdict: Verdict,
    /// Set if the verdict may be another by the time that a person has approved the call.
    kept: Option<KeptCall>,
    /// The fault of the ledger's that the call is denied for.
    fault: Option<LedgerFault>,
    accounts: Vec<AccountCharges>,
    /// What `only_after` rules are to remember of the call, once it is certain to be forwarded.
    only_after_marks: Option<AccountCharges>,
    approval: ApprovalFlow,
    /// What an earlier round of this call was granted.
    continuation: Option<Continuation>,
    /// The key that it was taken from, until it has been put back.
    continuation_key: Option<String>,
    tasks: VecDeque<Task>,
    /// The task whose request is with the ledger.
    running: Option<Task>,
}

/// One step of an admission. An index is into `accounts`.
enum Task {
    TakeContinuation(String),
    /// Finds whether an account's charges would fit, without making them.
    Probe(usize),
    RequestApproval,
    Pause,
    WatchApproval,
    RefreshFreezes,
    Charge(usize),
    EndApprovals,
    MarkOnlyAfter,
    /// A request whose answer is ignored, such as a refund.
    Notify(Request),
}

/// What an admission needs next.
pub(super) enum Next {
    /// `is_last_write` is true if the call is forwarded once this request succeeds.
    Ledger {
        request: Request,
        is_last_write: bool,
    },
    Wait(Duration),
    /// The approval that the call waited for is gone, which may be because of a new freeze.
    RefreshFreezes,
    Done,
}

/// How an admission came out.
pub(super) struct Admitted {
    pub(super) verdict: Verdict,
    /// The `cause` for the audit record.
    pub(super) cause: Option<&'static str>,
    pub(super) post_response: PostResponse,
}

#[derive(Clone, Copy)]
enum LedgerFault {
    Unavailable,
    Unreadable,
    TooManyCounters,
    ShareFull,
    TooManyApprovals,
}

impl Admission {
    pub(super) fn new(
        verdict: Verdict,
        context: ChargeContext,
        tool: &str,
        call: Option<CallIdentity>,
        hold: Option<Hold>,
        kept: Option<KeptCall>,
    ) -> Self {
        let round = call.as_ref().and_then(CallIdentity::continuation_key);
        let mut admission = Self {
            accounts: context.accounts(&verdict, tool),
            only_after_marks: context.only_after_marks(&verdict),
            context,
            verdict,
            kept,
            fault: None,
            approval: ApprovalFlow::new(call, hold),
            continuation: None,
            continuation_key: None,
            tasks: VecDeque::new(),
            running: None,
        };
        match round {
            Some(key) => admission.tasks.push_back(Task::TakeContinuation(key)),
            None => admission.plan(),
        }
        admission
    }

    pub(super) fn next(&mut self, now: Timestamp) -> Next {
        let Some(task) = self.tasks.pop_front() else { return Next::Done };
        let ChargeContext { caller, upstream, .. } = &self.context;
        let request = match &task {
            Task::Pause => return Next::Wait(POLL),
            Task::RefreshFreezes => return Next::RefreshFreezes,
            Task::TakeContinuation(key) => {
                Request::new(&caller.account, Change::TakeContinuation { key: key.clone() })
            }
            Task::Probe(index) => self.charge_request(*index, Change::Probe),
            Task::Charge(index) => self.charge_request(*index, Change::Charge),
            Task::RequestApproval | Task::WatchApproval => {
                let watch = matches!(task, Task::WatchApproval).then(|| self.approval.watch(now));
                match self.approval.request(caller, &self.verdict, watch.flatten()) {
                    Ok(change) => Request::new(&upstream.account, change),
                    Err(denial) => {
                        self.deny(denial);
                        return self.next(now);
                    }
                }
            }
            Task::EndApprovals => {
                Request::new(&upstream.account, self.approval.end(caller, &self.verdict))
            }
            Task::MarkOnlyAfter => {
                let marks = self.only_after_marks.iter().flat_map(|marks| &marks.counters);
                let marks = marks.map(|mark| mark.charge.clone()).collect();
                Request::new(&caller.account, Change::Charge(marks))
            }
            Task::Notify(request) => request.clone(),
        };
        let is_last_write = matches!(task, Task::Charge(_) | Task::EndApprovals)
            && self.tasks.iter().all(|later| matches!(later, Task::MarkOnlyAfter));
        self.running = Some(task);
        Next::Ledger { request, is_last_write }
    }

    /// Takes the answer to the last request, or `None` if it was lost. Gives whether the ledger
    /// made the change, and so stored the audit record that went with it.
    pub(super) fn on_ledger_answer(
        &mut self,
        answer: Option<Outcome>,
        tracer: &mut Tracer,
        now: Timestamp,
    ) -> bool {
        match (self.running.take(), answer) {
            // The marks join the charges, so that they too are refunded if the call does not run.
            (Some(Task::MarkOnlyAfter), Some(Outcome::Counted(charged))) => {
                let marks =
                    self.only_after_marks.take().filter(|_| charged.iter().all(|it| it.fits()));
                self.accounts.extend(marks.map(|marks| AccountCharges { charged, ..marks }));
            }
            (None | Some(Task::Notify(_) | Task::MarkOnlyAfter), _) => {}
            (Some(Task::TakeContinuation(key)), Some(Outcome::Taken(continuation))) => {
                self.on_continuation(key, continuation);
            }
            (Some(Task::TakeContinuation(_)), Some(Outcome::Absent)) => self.plan(),
            (Some(task @ (Task::Probe(_) | Task::Charge(_))), Some(Outcome::Counted(statuses))) => {
                return self.on_charge_statuses(&task, statuses, tracer);
            }
            (
                Some(Task::RequestApproval | Task::WatchApproval),
                Some(Outcome::Approval(status)),
            ) => self.on_approval_lookup(status, tracer, now),
            (Some(Task::EndApprovals), Some(Outcome::Done)) => return true,
            // The approval was voided, or a racing retry used it, so the call starts again without
            // one. It keeps its continuation, for the amounts that an earlier round has paid.
            (Some(Task::EndApprovals), Some(Outcome::Absent)) => {
                self.approval.forget();
                self.tasks = self.take_refunds().map(Task::Notify).collect();
                self.plan();
            }
            (Some(task), Some(_)) => self.fail(&task, LedgerFault::Unreadable),
            (Some(task), None) => self.fail(&task, LedgerFault::Unavailable),
        }
        false
    }

    /// The id of the approval that the call waits for, has, or was refused.
    pub(super) fn approval_id(&self) -> Option<&str> {
        self.approval.id()
    }

    /// The rule that allows the call, or that asked for its approval.
    pub(super) fn rule(&self) -> Option<&Pointer> {
        self.verdict.ruling.rule.as_ref()
    }

    /// Gives the outcome of an admission that is [done](Next::Done). All that is left to do with
    /// it then is to [abandon](Self::abandon) it.
    pub(super) fn finish(&mut self, is_modern: bool) -> Admitted {
        let mut verdict = std::mem::replace(&mut self.verdict, Ruling::allow(None).into());
        if verdict.ruling.decision == Decision::Approve && self.approval.is_given() {
            verdict.ruling = Ruling::allow(verdict.ruling.rule.take());
        }
        let post_response = verdict.ruling.allows().then(|| self.post_response(is_modern));
        Admitted {
            verdict,
            cause: self.fault.map(LedgerFault::cause),
            post_response: post_response.unwrap_or_default(),
        }
    }

    /// For a call that is not forwarded after all: the requests that give back what it has taken.
    pub(super) fn abandon(&mut self) -> Vec<Request> {
        let unsent = self.tasks.drain(..).filter_map(|task| match task {
            Task::Notify(request) => Some(request),
            _ => None,
        });
        let mut requests: Vec<_> = unsent.collect();
        requests.extend(self.return_continuation());
        requests.extend(self.take_refunds());
        requests
    }

    /// Nobody is asked about a call that a limit would deny, and a call that waits is charged nothing.
    fn plan(&mut self) {
        let (accounts, is_shadow) = (0..self.accounts.len(), self.context.caller.is_shadow());
        if self.verdict.ruling.decision == Decision::Approve && !self.approval.is_given() {
            self.tasks.extend(accounts.map(Task::Probe));
            self.tasks.extend((!is_shadow).then_some(Task::RequestApproval));
            return;
        }
        self.tasks.extend(accounts.map(Task::Charge));
        if self.approval.must_be_confirmed() || !self.verdict.voids.is_empty() && !is_shadow {
            self.tasks.push_back(Task::EndApprovals);
        }
        self.tasks.extend(self.only_after_marks.is_some().then_some(Task::MarkOnlyAfter));
    }

    fn charge_request(&self, index: usize, change: fn(Vec<Charge>) -> Change) -> Request {
        let account = self.accounts.get(index);
        let charges = account.into_iter().flat_map(|account| &account.counters).map(|counter| {
            Charge { advisory: self.is_advisory(counter), ..counter.charge.clone() }
        });
        Request::new(account.map_or("", |account| &account.name), change(charges.collect()))
    }

    /// A further round keeps its approval, and does not pay the same amounts again.
    fn on_continuation(&mut self, key: String, continuation: Continuation) {
        self.approval.carry_over(&continuation);
        self.continuation = Some(continuation);
        self.continuation_key = Some(key);
        self.skip_paid_counters();
        self.plan();
    }

    fn skip_paid_counters(&mut self) {
        let Some(Continuation { paid, .. }) = &self.continuation else { return };
        for account in &mut self.accounts {
            account.counters.retain(|it| !it.is_paid_once() || !paid.contains(&it.charge.key));
        }
        self.accounts.retain(|account| !account.counters.is_empty());
    }

    /// An approval does not stop the clock, so the policy judges the call as of now. Nothing is
    /// charged at this point. If the call is denied, its approval is not used up.
    fn judge_again(&mut self, tracer: &mut Tracer, now: Timestamp) {
        if let Some(kept) = &self.kept {
            let caller = &self.context.caller;
            tracer.clear();
            let judge = |call: Call<'_>| caller.policy().judge_call(&kept.tool, call, tracer);
            let unreadable = || Ruling::forbid(None, "the call cannot be read again").into();
            self.verdict = kept.examine(caller, now, judge).unwrap_or_else(unreadable);
            self.accounts = self.context.accounts(&self.verdict, &kept.tool);
            self.only_after_marks = self.context.only_after_marks(&self.verdict);
            self.skip_paid_counters();
        }
        if self.verdict.is_denied() { self.roll_back() } else { self.plan() }
    }

    /// Takes the answer to a probe or a charge, and gives whether a charge was made.
    fn on_charge_statuses(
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

    fn on_approval_lookup(&mut self, status: ApprovalLookup, tracer: &mut Tracer, now: Timestamp) {
        let rule = self.rule().cloned().unwrap_or_default();
        match self.approval.on_lookup(status, &rule, now) {
            Progress::Approved => self.judge_again(tracer, now),
            Progress::Held { pause_first } => {
                self.tasks.extend(pause_first.then_some(Task::Pause));
                self.tasks.push_back(Task::WatchApproval);
            }
            Progress::Gone => self.tasks.extend([Task::RefreshFreezes, Task::RequestApproval]),
            Progress::Pending(advice) => {
                self.verdict.ruling.advice = advice;
                self.roll_back();
            }
            Progress::Denied(ruling) => self.deny(ruling),
            Progress::NoRoom => {
                self.fault = Some(LedgerFault::TooManyApprovals);
                self.deny(LedgerFault::TooManyApprovals.ruling(rule));
            }
        }
    }

    /// Denies the call for a fault, unless only rules in shadow mode needed the ledger.
    fn fail(&mut self, task: &Task, fault: LedgerFault) {
        if self.context.caller.is_shadow() {
            return self.tasks.clear();
        }
        let rule = match task {
            Task::Probe(index) | Task::Charge(index) => {
                let mut counters =
                    self.accounts.get(*index).into_iter().flat_map(|it| &it.counters);
                counters.find(|counter| !counter.charge.advisory).map(CounterCharge::rule)
            }
            _ => Some(self.rule().cloned().unwrap_or_default()),
        };
        let Some(rule) = rule else { return };
        self.fault = Some(fault);
        self.verdict.object(fault.ruling(rule), Mode::Enforce);
        // The client does not wait for a ledger that is down: refunds are sent after the reply.
        self.tasks.clear();
    }

    fn deny(&mut self, ruling: Ruling) {
        self.verdict.object(ruling, Mode::Enforce);
        self.roll_back();
    }

    /// Replaces the plan with one that gives back what the call has taken, before it is answered.
    fn roll_back(&mut self) {
        self.tasks = self.abandon().into_iter().map(Task::Notify).collect();
    }

    fn take_refunds(&mut self) -> impl Iterator<Item = Request> {
        self.accounts.iter_mut().filter_map(|account| {
            let refund = account.refund(|_| true);
            account.charged.clear();
            refund
        })
    }

    fn return_continuation(&mut self) -> Option<Request> {
        let (key, continuation) = self.continuation_key.take().zip(self.continuation.clone())?;
        let change = Change::PutContinuation { key, continuation };
        Some(Request::new(&self.context.caller.account, change))
    }

    fn post_response(&self, is_modern: bool) -> PostResponse {
        let mut post_response = PostResponse::refunding(&self.accounts, is_modern);
        if let Some(digest) = self.approval.digest().filter(|_| is_modern) {
            let earlier = self.continuation.clone().unwrap_or_default();
            let next = self.approval.next_round(earlier, &self.accounts);
            post_response.expect_round(&self.context.caller, digest, next);
        }
        post_response
    }

    /// A history rule that asks a person has no more to say once one is being asked.
    fn is_advisory(&self, counter: &CounterCharge) -> bool {
        let involves_person =
            self.verdict.ruling.decision == Decision::Approve || self.approval.is_given();
        counter.charge.advisory || counter.asks() && involves_person
    }
}

impl LedgerFault {
    fn cause(self) -> &'static str {
        match self {
            Self::Unavailable => "ledger_unavailable",
            Self::Unreadable => "ledger_unreadable",
            Self::TooManyCounters | Self::ShareFull | Self::TooManyApprovals => "ledger_full",
        }
    }

    fn ruling(self, rule: Pointer) -> Ruling {
        let why = match self {
            Self::Unavailable => "could not be reached in time".into(),
            Self::Unreadable => "holds data that cannot be read".into(),
            Self::TooManyCounters => "holds too many counters in this account".into(),
            Self::ShareFull => format!("already counts {MAX_SHARE} tools or keys for this caller"),
            Self::TooManyApprovals => "holds too many approvals for this server".into(),
        };
        let name = quote(rule.as_str());
        let reason =
            format!("the rule {name} needs the ledger, which {why}, so the call has not run");
        Ruling::deny(Some(rule), &reason, "Retry later.")
    }
}
