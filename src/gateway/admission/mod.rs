//! Admission takes a call through the ledger: its notes, its counters, its history and its approval.
//!
//! Accounts are charged in order, and what was charged is refunded if a later step denies the call.
//! A lost answer denies the call and leaves its charge standing, so a fault may admit too little,
//! and never too much.

mod approval;
mod charges;
mod charging;
mod continuation;
mod fault;
mod kept_call;
mod memory;
mod post_response;
mod user;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use approval::{ApprovalFlow, Progress};
pub(super) use approval::{CallIdentity, Hold};
pub(super) use charges::ChargeContext;
use charges::{AccountCharges, CounterCharge};
use fault::LedgerFault;
pub(super) use kept_call::KeptCall;
use memory::MemoryFlow;
pub(super) use memory::open_request;
pub(super) use post_response::PostResponse;
pub(super) use user::UserConsent;
use user::UserFlow;

use crate::Timestamp;
use crate::document::Pointer;
use crate::ledger::approval::{ApprovalLookup, ApproverDecision};
use crate::ledger::continuation::Continuation;
use crate::ledger::open_requests::OpenRequest;
use crate::ledger::{Change, Outcome, Request};
use crate::mcp::elicitation::Question;
use crate::note::{NoteId, NoteValue, Notes};
use crate::policy::{Call, Decision, Mode, Ruling, Tracer, Verdict};

/// How often a held call asks whether a person has decided, where the ledger does not wait for it.
const POLL: Duration = Duration::from_millis(500);

pub(super) struct Admission {
    context: ChargeContext,
    verdict: Verdict,
    /// Set if the call may be judged again, because it is held or has to do with notes.
    kept: Option<KeptCall>,
    /// The fault of the ledger's that the call is denied for.
    fault: Option<LedgerFault>,
    accounts: Vec<AccountCharges>,
    /// What `only_after` rules are to remember of the call, once it is certain to be forwarded.
    only_after_marks: Option<AccountCharges>,
    approval: ApprovalFlow,
    user: UserFlow,
    memory: MemoryFlow,
    is_id_in_use: bool,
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
    /// Takes the id of a request in a session, so that no other's answer can pass for its own.
    OpenRequest(OpenRequest),
    TakeContinuation(String),
    /// Reads the notes that the call is judged by.
    Recall,
    /// Finds whether an account's charges would fit, without making them.
    Probe(usize),
    RequestApproval,
    StoreUserApproval(ApproverDecision),
    Pause,
    WatchApproval,
    RefreshFreezes,
    Charge(usize),
    EndApprovals,
    /// Changes the notes, unless those that the call was judged by have changed.
    Remember,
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
    /// Another request of the session has the same id, and has not been answered.
    IdInUse,
    Done,
}

/// How an admission came out.
pub(super) struct Admitted {
    pub(super) verdict: Verdict,
    /// The `cause` for the audit record.
    pub(super) cause: Option<&'static str>,
    pub(super) post_response: PostResponse,
    /// Set if the call waits for the client's user.
    pub(super) question: Option<Question>,
}

impl Admission {
    pub(super) fn new(
        verdict: Verdict,
        context: ChargeContext,
        tool: &str,
        call: Option<CallIdentity>,
        hold: Option<Hold>,
        kept: Option<KeptCall>,
        request: Option<OpenRequest>,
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
            user: UserFlow::default(),
            memory: MemoryFlow::default(),
            is_id_in_use: false,
            continuation: None,
            continuation_key: None,
            tasks: VecDeque::new(),
            running: None,
        };
        match round {
            Some(key) => admission.tasks.push_back(Task::TakeContinuation(key)),
            None => admission.recall_or_plan(),
        }
        if let Some(request) = request {
            admission.tasks.push_front(Task::OpenRequest(request));
        }
        admission
    }

    pub(super) fn next(&mut self, now: Timestamp) -> Next {
        if self.is_id_in_use {
            return Next::IdInUse;
        }
        // Under a policy in shadow mode a call runs whatever was planned, and so makes its notes.
        let makes_notes = || self.context.caller.is_shadow() && self.memory.is_due(&self.verdict);
        let Some(task) = self.tasks.pop_front().or_else(|| makes_notes().then_some(Task::Remember))
        else {
            return Next::Done;
        };
        let ChargeContext { caller, upstream, .. } = &self.context;
        let request = match &task {
            Task::Pause => return Next::Wait(POLL),
            Task::RefreshFreezes => return Next::RefreshFreezes,
            Task::TakeContinuation(key) => {
                Request::new(&caller.account, Change::TakeContinuation { key: key.clone() })
            }
            Task::OpenRequest(request) => {
                Request::new(&caller.account, Change::OpenRequest(request.clone()))
            }
            Task::Recall => {
                Request::new(&caller.account, Change::Recall(self.memory.query().clone()))
            }
            Task::Remember => {
                let replaces =
                    self.continuation.iter().flat_map(|it| &it.tickets).cloned().collect();
                let change = self.memory.remember(&self.verdict, self.kept.as_ref(), replaces);
                Request::new(&caller.account, change)
            }
            Task::Probe(index) => self.charge_request(*index, Change::Probe),
            Task::Charge(index) => self.charge_request(*index, Change::Charge),
            Task::RequestApproval | Task::WatchApproval => {
                let watch = matches!(task, Task::WatchApproval).then(|| self.approval.watch(now));
                let request =
                    self.approval.request(caller, &self.verdict, watch.flatten(), self.asks_user());
                match self.nobody_to_ask().map_or(request, Err) {
                    Ok(change) => Request::new(&upstream.account, change),
                    Err(denial) => {
                        self.deny(denial);
                        return self.next(now);
                    }
                }
            }
            Task::StoreUserApproval(yes) => {
                Request::new(&upstream.account, Change::Decide(yes.clone()))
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
        let is_last_write = matches!(task, Task::Charge(_) | Task::EndApprovals | Task::Remember)
            && !self.verdict.is_denied()
            && !self.needs_person()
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
            (Some(Task::TakeContinuation(_)), Some(Outcome::Absent)) => self.recall_or_plan(),
            (Some(Task::OpenRequest(request)), Some(Outcome::Done)) => {
                self.memory.open_request = Some(request);
            }
            (Some(Task::OpenRequest(_)), Some(Outcome::InUse)) => self.is_id_in_use = true,
            (Some(task @ Task::OpenRequest(_)), Some(Outcome::AccountFull)) => {
                self.fail(&task, LedgerFault::TooManyOpenRequests);
            }
            (Some(Task::Recall | Task::Remember), Some(Outcome::Notes(found))) => {
                self.on_notes(found, tracer, now);
            }
            // The call passes with every note unknown, so only rules in shadow mode need them.
            (Some(Task::Recall), None) if self.passes_without_notes() => self.plan(),
            (Some(Task::Remember), Some(Outcome::Remembered(tickets))) => {
                self.memory.tickets = tickets;
                return true;
            }
            (Some(Task::Remember), Some(Outcome::AccountFull)) => {
                self.fail(&Task::Remember, LedgerFault::TooManyNotes);
            }
            (Some(task @ (Task::Probe(_) | Task::Charge(_))), Some(Outcome::Counted(statuses))) => {
                return self.on_charge_statuses(&task, statuses, tracer);
            }
            (
                Some(Task::RequestApproval | Task::WatchApproval),
                Some(Outcome::Approval(status)),
            ) => self.on_approval_lookup(status, tracer, now),
            (Some(Task::StoreUserApproval(_)), Some(Outcome::Decided(result))) => {
                match user::lookup_after(result) {
                    Some(status) => self.on_approval_lookup(status, tracer, now),
                    None => self.tasks.push_back(Task::RequestApproval),
                }
            }
            (Some(Task::EndApprovals), Some(Outcome::Done)) => {
                self.approval.on_used();
                return true;
            }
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

    /// Whether it is denied as things stand. Notes that are still to be read may change that.
    pub(super) fn is_denied(&self) -> bool {
        self.verdict.is_denied()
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
    pub(super) fn finish(&mut self, is_modern: bool, gets_own_answer: bool) -> Admitted {
        let mut verdict = std::mem::replace(&mut self.verdict, Ruling::allow(None).into());
        if verdict.ruling.decision == Decision::Approve && self.approval.is_given() {
            verdict.ruling = Ruling::allow(verdict.ruling.rule.take());
        }
        let is_forwarded = verdict.ruling.allows() || self.context.caller.is_shadow();
        let post_response =
            is_forwarded.then(|| self.post_response(&verdict, is_modern, gets_own_answer));
        Admitted {
            verdict,
            cause: self.fault.map(LedgerFault::cause).or(self.user.cause()),
            question: self.user.question.take(),
            post_response: post_response.unwrap_or_default(),
        }
    }

    /// For a call that is not forwarded after all: the requests that give back what it has taken.
    pub(super) fn abandon(&mut self) -> Vec<Request> {
        let mut requests = self.take_back();
        let account = &self.context.caller.account;
        requests.extend(self.memory.abandon().map(|change| Request::new(account, change)));
        requests
    }

    /// The requests that give back the call's charges and its continuation.
    fn take_back(&mut self) -> Vec<Request> {
        let unsent = self.tasks.drain(..).filter_map(|task| match task {
            Task::Notify(request) => Some(request),
            _ => None,
        });
        let mut requests: Vec<_> = unsent.collect();
        requests.extend(self.return_continuation());
        requests.extend(self.take_refunds());
        requests
    }

    fn recall_or_plan(&mut self) {
        if self.memory.widen(&self.verdict) {
            self.tasks.push_back(Task::Recall);
        } else if self.verdict.is_denied() {
            self.roll_back();
        } else {
            self.plan();
        }
    }

    fn passes_without_notes(&self) -> bool {
        let has_none = self.kept.as_ref().is_some_and(|kept| kept.notes.is_none());
        has_none && self.verdict.ruling.allows() && !self.memory.is_due(&self.verdict)
    }

    fn needs_person(&self) -> bool {
        self.verdict.ruling.decision == Decision::Approve && !self.approval.is_given()
    }

    /// Takes the notes that the call reads: when it has asked for them, or when they have changed
    /// since it was judged. In that case it has been charged, and is refunded first.
    fn on_notes(
        &mut self,
        found: BTreeMap<NoteId, NoteValue>,
        tracer: &mut Tracer,
        now: Timestamp,
    ) {
        if let Some(kept) = &mut self.kept {
            kept.notes = Some(Notes { query: Some(self.memory.query().clone()), found });
        }
        if !self.memory.may_judge_again() {
            return self.fail(&Task::Recall, LedgerFault::NotesKeepChanging);
        }
        self.memory.is_sent = false;
        self.tasks = self.take_refunds().map(Task::Notify).collect();
        self.judge_again(tracer, now);
    }

    /// Nobody is asked about a call that a limit would deny, and a call that waits is charged nothing.
    fn plan(&mut self) {
        let (accounts, is_shadow) = (0..self.accounts.len(), self.context.caller.is_shadow());
        if self.needs_person() {
            self.tasks.extend(accounts.map(Task::Probe));
            self.tasks.extend((!is_shadow).then_some(Task::RequestApproval));
            return;
        }
        self.tasks.extend(accounts.map(Task::Charge));
        if self.approval.must_be_confirmed() || !self.verdict.voids.is_empty() && !is_shadow {
            self.tasks.push_back(Task::EndApprovals);
        }
        self.tasks.extend(self.memory.is_due(&self.verdict).then_some(Task::Remember));
        self.tasks.extend(self.only_after_marks.is_some().then_some(Task::MarkOnlyAfter));
    }

    /// Has the policy judge the call as of now, by the notes that were last read. Nothing is charged
    /// at this point.
    fn judge_again(&mut self, tracer: &mut Tracer, now: Timestamp) {
        if let Some(kept) = &mut self.kept {
            kept.judged_at = now;
            let caller = &self.context.caller;
            tracer.clear();
            let judge = |call: Call<'_>| caller.policy().judge_call(&kept.tool, call, tracer);
            let unreadable = || Ruling::forbid(None, "the call cannot be read again").into();
            self.verdict = kept.examine(caller, judge).unwrap_or_else(unreadable);
            self.accounts = self.context.accounts(&self.verdict, &kept.tool);
            self.only_after_marks = self.context.only_after_marks(&self.verdict);
            self.skip_paid_counters();
        }
        self.recall_or_plan();
    }

    fn on_approval_lookup(&mut self, status: ApprovalLookup, tracer: &mut Tracer, now: Timestamp) {
        if self.on_pending_for_user(&status) {
            return;
        }
        let rule = self.rule().cloned().unwrap_or_default();
        match self.approval.on_lookup(status, &rule, now) {
            // An approval stops neither the clock nor the notes, so the call is judged again. If it
            // is denied then, the approval is not used up.
            Progress::Approved if self.memory.query().is_empty() => self.judge_again(tracer, now),
            Progress::Approved => self.tasks.push_back(Task::Recall),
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
            Task::OpenRequest(_) => self.context.caller.policy().result_rule.clone(),
            _ => Some(self.rule().cloned().unwrap_or_default()),
        };
        let Some(rule) = rule else { return };
        self.fault = Some(fault);
        // A verdict for which the notes could not be read may be a denial already, for want of them.
        self.verdict.ruling = fault.ruling(rule);
        // The client does not wait for a ledger that is down: refunds are sent after the reply.
        self.tasks.clear();
    }

    fn deny(&mut self, ruling: Ruling) {
        self.verdict.object(ruling, Mode::Enforce);
        self.roll_back();
    }

    /// Replaces the plan with one that gives back what the call has taken, before it is answered.
    fn roll_back(&mut self) {
        // Under a policy in shadow mode the call still runs, and keeps its id.
        let is_shadow = self.context.caller.is_shadow();
        let requests = if is_shadow { self.take_back() } else { self.abandon() };
        self.tasks = requests.into_iter().map(Task::Notify).collect();
    }

    fn post_response(
        &mut self,
        verdict: &Verdict,
        is_modern: bool,
        gets_own_answer: bool,
    ) -> PostResponse {
        // A policy with `failed_if` keeps the ids of a session's requests apart.
        let can_fail = verdict.memory.as_ref().is_some_and(|memory| memory.can_fail);
        let is_own_answer = |limit: &Pointer| {
            gets_own_answer
                || verdict.memory.iter().any(|it| it.limits_with_failed_if.contains(limit))
        };
        let mut post_response = PostResponse::refunding(&self.accounts, is_own_answer);
        post_response.tickets.clone_from(&self.memory.tickets);
        post_response.open_request.clone_from(&self.memory.open_request);
        let reads_result = can_fail || !self.memory.tickets.is_empty();
        post_response.call = self.kept.take().filter(|_| reads_result).map(Box::new);
        if let Some(digest) = self.approval.digest().filter(|_| is_modern) {
            let earlier = self.continuation.clone().unwrap_or_default();
            post_response.expect_round(digest, self.approval.next_round(earlier, &self.accounts));
        }
        post_response
    }
}
