//! Takes a call through the ledger: its counters, its history and its approval.
//!
//! Accounts are charged in order, and what was charged is given back if a later step refuses. An
//! answer that is lost denies the call and leaves its charge standing, so a fault may admit too
//! little, and never too much.

use std::collections::VecDeque;
use std::time::Duration;

use super::charges::{Bill, Line, Payer};
use crate::Timestamp;
use crate::document::Pointer;
use crate::ledger::approval::{Asked, MAX_WAITING, Question, Settlement};
use crate::ledger::continuation::{Continuation, MAX_ROUNDS};
use crate::ledger::quota::{Charge, Standing};
use crate::ledger::{Approval, ApprovalState, Change, Outcome, Request, names};
use crate::policy::{ApprovalTerms, Decision, HistoryKind, Mode, Ruling, Tracer, Verdict};
use crate::text::quote;

/// How often a call that is held asks whether a person has decided.
const POLL: Duration = Duration::from_millis(500);

/// The most that an approver is asked to read. A longer call is denied, never shown in part.
pub(super) const MAX_SHOWN_BYTES: usize = 16 << 10;

/// A call, as far as approvals and further rounds must tell it from others.
pub(super) struct Identity {
    /// Of the server, the tool and the canonical arguments.
    pub(super) digest: String,
    /// As a person would be shown it. `None` if it is too large for that.
    pub(super) draft: Option<Approval>,
    /// The key of its continuation, if it presents itself as a further round.
    pub(super) round: Option<String>,
}

pub(super) struct Admission {
    pub(super) verdict: Verdict,
    /// The id of the approval that the call waits for, or has.
    pub(super) approval: Option<String>,
    /// What went wrong, if that is why the call is denied.
    pub(super) fault: Option<&'static str>,
    caller_account: String,
    server_account: String,
    is_shadow: bool,
    identity: Option<Identity>,
    bills: Vec<Bill>,
    /// For `only_after`, which must not see a call until it is certain to go through.
    remember: Vec<Charge>,
    wait_until: Timestamp,

    tasks: VecDeque<Task>,
    running: Option<Task>,
    release: Release,
    resumed: Option<Continuation>,
    /// What gives back the charges so far.
    undo: Vec<Request>,
    /// The same for those that `refund_on_error` covers, and whether each is an amount.
    refunds: Vec<(Request, bool)>,
}

enum Task {
    Resume(String),
    Probe(usize),
    Ask,
    Pause,
    Charge(usize),
    Settle,
    /// Its answer changes nothing.
    Tell(Request),
}

/// Whether a person has let the call through.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Release {
    No,
    /// The approval is still to be used up.
    Approved,
    /// An earlier round used it up.
    Carried,
}

pub(super) enum Next {
    /// `commits` if the call is forwarded once this succeeds.
    Ledger {
        request: Request,
        commits: bool,
    },
    Wait(Duration),
    Done,
}

/// What to tell the ledger once the server has answered.
#[derive(Default)]
pub(super) struct Aftercare {
    pub(super) refunds: Vec<Request>,
    /// The caller's account, the call's digest, and what to keep if the server asks for input.
    pub(super) continuation: Option<(String, String, Continuation)>,
}

impl Admission {
    pub(super) fn new(
        verdict: Verdict,
        payer: &Payer<'_>,
        identity: Option<Identity>,
        now: Timestamp,
    ) -> Self {
        let mut admission = Self {
            bills: payer.bills(&verdict),
            remember: payer
                .marks(&verdict, HistoryKind::OnlyAfter)
                .map(|line| line.charge)
                .collect(),
            wait_until: now.after(Duration::from_secs(verdict.terms.wait.unwrap_or(0).into())),
            verdict,
            approval: None,
            fault: None,
            caller_account: payer.caller.account.clone(),
            server_account: payer.server_account.into(),
            is_shadow: payer.caller.grant.policy.policy.mode == Mode::Shadow,
            identity,
            tasks: VecDeque::new(),
            running: None,
            release: Release::No,
            resumed: None,
            undo: Vec::new(),
            refunds: Vec::new(),
        };
        match admission.identity.as_ref().and_then(|identity| identity.round.clone()) {
            Some(key) => admission.tasks.push_back(Task::Resume(key)),
            None => admission.plan(),
        }
        admission
    }

    pub(super) fn next(&mut self) -> Next {
        let Some(task) = self.tasks.pop_front() else { return Next::Done };
        let charges = |index: usize| {
            let Bill { account, lines } = self.bills.get(index)?;
            let charge =
                |line: &Line| Charge { advisory: self.is_advisory(line), ..line.charge.clone() };
            Some((account, lines.iter().map(charge).collect()))
        };
        let request = match &task {
            Task::Pause => return Next::Wait(POLL),
            Task::Resume(key) => {
                Some(Request::new(&self.caller_account, Change::Take { key: key.clone() }))
            }
            Task::Probe(index) => {
                charges(*index).map(|(account, all)| Request::new(account, Change::Probe(all)))
            }
            Task::Charge(index) => {
                charges(*index).map(|(account, all)| Request::new(account, Change::Charge(all)))
            }
            Task::Ask => self
                .question()
                .map(|question| Request::new(&self.server_account, Change::Ask(question.into()))),
            Task::Settle => {
                Some(Request::new(&self.server_account, Change::Settle(self.settlement())))
            }
            Task::Tell(request) => Some(request.clone()),
        };
        let Some(request) = request else {
            let reason = format!(
                "the arguments are too large to show to an approver (over {MAX_SHOWN_BYTES} bytes)"
            );
            self.stop(Ruling::reject(self.rule(), &reason));
            return self.next();
        };
        let is_last = self.tasks.iter().all(|later| matches!(later, Task::Tell(_)));
        let commits = is_last && matches!(task, Task::Charge(_) | Task::Settle);
        self.running = Some(task);
        Next::Ledger { request, commits }
    }

    /// Takes the answer to the last request, or `None` if it was lost. Gives whether it went through.
    pub(super) fn absorb(
        &mut self,
        answer: Option<Outcome>,
        tracer: &mut Tracer,
        now: Timestamp,
    ) -> bool {
        match (self.running.take(), answer) {
            (None | Some(Task::Tell(_)), _) => {}
            (Some(Task::Resume(key)), Some(Outcome::Taken(continuation))) => {
                self.resume(key, continuation)
            }
            (Some(Task::Resume(_)), Some(Outcome::Absent)) => self.plan(),
            (Some(Task::Probe(index)), Some(Outcome::Counted(standings))) => {
                self.count(index, &standings, false, tracer);
            }
            (Some(Task::Charge(index)), Some(Outcome::Counted(standings))) => {
                return self.count(index, &standings, true, tracer);
            }
            (Some(Task::Ask), Some(Outcome::Asked(asked))) => self.hear(asked, now),
            (Some(Task::Settle), Some(Outcome::Done)) => return true,
            // Another retry has used the approval, so this one is a new request.
            (Some(Task::Settle), Some(Outcome::Absent)) => {
                (self.release, self.approval) = (Release::No, None);
                // It may yet go through on its continuation, which no other round may have too.
                let is_kept = |it: &mut Request| matches!(it.operation.change, Change::Keep { .. });
                let kept = self.undo.extract_if(.., is_kept).collect();
                self.give_back();
                self.undo = kept;
                self.tasks.push_back(Task::Ask);
            }
            (Some(task), answer) => self.fail(&task, answer.is_none()),
        }
        false
    }

    /// Denies the call, and gives back what it was charged.
    pub(super) fn stop(&mut self, ruling: Ruling) {
        self.verdict.object(ruling, Mode::Enforce);
        self.give_back();
    }

    /// The ruling as it stands if the steps that are left succeed.
    pub(super) fn ruling(&self) -> Ruling {
        match (self.verdict.ruling.decision, self.release) {
            (Decision::Approve, Release::Approved | Release::Carried) => {
                Ruling::allow(self.verdict.ruling.rule.clone())
            }
            _ => self.verdict.ruling.clone(),
        }
    }

    /// For a call that is not forwarded after all: what is still to be given back.
    pub(super) fn abandon(&mut self) -> Vec<Request> {
        let is_giving_back = !self.ruling().allows();
        let untold = self.tasks.drain(..).filter_map(|task| match task {
            Task::Tell(request) if is_giving_back => Some(request),
            _ => None,
        });
        untold.chain(self.undo.drain(..)).collect()
    }

    /// In a legacy session, answers can swap streams: an error there may be that of a smaller call.
    pub(super) fn aftercare(self, is_modern: bool) -> Aftercare {
        let refunds = self.refunds.into_iter().filter(|(_, is_spend)| is_modern || !is_spend);
        let Continuation { round, mut paid, .. } =
            self.resumed.unwrap_or(Continuation { round: 0, approval: None, paid: Vec::new() });
        let lines = self.bills.into_iter().flat_map(|bill| bill.lines);
        paid.extend(lines.filter(Line::is_only_spend).map(|line| line.charge.key));
        let approval = self.approval.filter(|_| self.release != Release::No);
        let is_owed = is_modern && round < MAX_ROUNDS && (approval.is_some() || !paid.is_empty());
        let continuation = Continuation { round: round + 1, approval, paid };
        Aftercare {
            refunds: refunds.map(|(request, _)| request).collect(),
            continuation: self
                .identity
                .filter(|_| is_owed)
                .map(|call| (self.caller_account, call.digest, continuation)),
        }
    }

    /// Nobody is asked about a call that a limit would deny, and a call that waits is charged nothing.
    fn plan(&mut self) {
        let bills = 0..self.bills.len();
        if self.needs_person() {
            self.tasks.extend(bills.map(Task::Probe));
            self.tasks.extend((!self.is_shadow).then_some(Task::Ask));
            return;
        }
        self.tasks.extend(bills.map(Task::Charge));
        if self.release == Release::Approved || !self.verdict.voids.is_empty() && !self.is_shadow {
            self.tasks.push_back(Task::Settle);
        }
        if !self.remember.is_empty() {
            let request = Request::new(&self.caller_account, Change::Charge(self.remember.clone()));
            self.tasks.push_back(Task::Tell(request));
        }
    }

    fn resume(&mut self, key: String, continuation: Continuation) {
        if continuation.approval.is_some() {
            (self.release, self.approval) = (Release::Carried, continuation.approval.clone());
        }
        for bill in &mut self.bills {
            bill.lines.retain(|line| {
                !line.is_only_spend() || !continuation.paid.contains(&line.charge.key)
            });
        }
        self.bills.retain(|bill| !bill.lines.is_empty());
        self.resumed = Some(continuation.clone());
        self.undo.push(Request::new(&self.caller_account, Change::Keep { key, continuation }));
        self.plan();
    }

    /// Gives whether every line passed.
    fn count(
        &mut self,
        index: usize,
        standings: &[Standing],
        is_charged: bool,
        tracer: &mut Tracer,
    ) -> bool {
        let Some(bill) = self.bills.get(index).filter(|bill| bill.lines.len() == standings.len())
        else {
            self.fail(&Task::Charge(index), false);
            return false;
        };
        let lines = || bill.lines.iter().zip(standings.iter().copied());
        let blocks =
            |(line, standing): &(&Line, Standing)| !self.is_advisory(line) && !standing.fits();
        let passes = !lines().any(|line| blocks(&line));
        let waits = lines()
            .filter(blocks)
            .filter(|(line, _)| !line.asks())
            .map(|(_, standing)| standing.wait_ms());
        let longest_wait = waits.reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b))).flatten();

        for (line, standing) in lines() {
            line.trace(standing, tracer);
            let mode = if line.charge.advisory { Mode::Shadow } else { Mode::Enforce };
            let (ruling, fault) = match standing {
                Standing::Fits { .. } => continue,
                Standing::Over { used, wait_ms } => {
                    (line.objection(used, wait_ms.and(longest_wait.or(wait_ms))), None)
                }
                Standing::AccountFull => (
                    unable(line.rule(), "holds too many counters for this caller"),
                    Some("ledger_full"),
                ),
                Standing::Unreadable => (
                    unable(line.rule(), "holds data that cannot be read"),
                    Some("ledger_unreadable"),
                ),
            };
            if mode == Mode::Enforce && !self.verdict.is_denied() {
                self.fault = fault;
            }
            self.verdict.object(ruling, mode);
        }

        if passes && is_charged {
            let refund = |only: &dyn Fn(&Line) -> bool| {
                let receipts = lines()
                    .filter(|(line, _)| only(line))
                    .filter_map(|(line, standing)| line.receipt(standing));
                let receipts: Vec<_> = receipts.collect();
                (!receipts.is_empty())
                    .then(|| Request::new(&bill.account, Change::Refund(receipts)))
            };
            if self.tasks.iter().any(|later| !matches!(later, Task::Tell(_))) {
                self.undo.extend(refund(&|_| true));
            }
            for is_spend in [false, true] {
                let request =
                    refund(&|line| line.is_refunded_on_error() && line.is_spend() == is_spend);
                self.refunds.extend(request.map(|request| (request, is_spend)));
            }
        } else if self.verdict.is_denied() {
            self.give_back();
        } else if !passes {
            // Only a history rule that asks a person stood in the way.
            self.tasks.clear();
            self.plan();
        }
        passes
    }

    fn hear(&mut self, asked: Asked, now: Timestamp) {
        let approval = match asked {
            Asked::New(approval) | Asked::Known(approval) => approval,
            Asked::TooManyWaiting => {
                let reason =
                    format!("{MAX_WAITING} of your calls are waiting for approval already");
                return self.stop(Ruling::deny(
                    Some(self.rule()),
                    &reason,
                    "Retry when some are decided.",
                ));
            }
            Asked::AccountFull => {
                self.fault = Some("ledger_full");
                return self.stop(unable(self.rule(), "holds too many approvals for this server"));
            }
        };
        let Approval { id, state, note, expires_at, .. } = *approval;
        // If it asks again while the store's clock stands still, the new approval needs a new id.
        if let Some(draft) = self.identity.as_mut().and_then(|call| call.draft.as_mut()) {
            draft.id.push('+');
        }
        let is_same = self.approval.replace(id.clone()).is_none_or(|waited_for| waited_for == id);
        match state {
            ApprovalState::Approved => {
                self.release = Release::Approved;
                self.plan();
            }
            ApprovalState::Refused => {
                let said = note
                    .map(|note| format!(", and said: {}", crate::policy::sentence(&note)))
                    .unwrap_or_default();
                self.stop(Ruling::forbid(
                    Some(self.rule()),
                    &format!("a person refused this call (approval {id}){said}"),
                ));
            }
            ApprovalState::Pending if is_same && now < self.wait_until => {
                self.tasks.extend([Task::Pause, Task::Ask])
            }
            ApprovalState::Pending => {
                self.verdict.ruling.advice = crate::policy::Advice::Text(format!(
                    "It has not run. Its approval id is {id}. Once a person has approved it, and before \
                     {expires_at}, send the same call again with identical arguments."
                ).into());
                self.give_back();
            }
        }
    }

    /// A rule in shadow mode denies nothing, not even when the ledger is down.
    fn fail(&mut self, task: &Task, is_lost: bool) {
        let lines = match task {
            Task::Probe(index) | Task::Charge(index) => {
                self.bills.get(*index).map(|bill| &bill.lines)
            }
            _ => None,
        };
        let enforced =
            lines.map(|lines| lines.iter().find(|line| !line.charge.advisory).map(Line::rule));
        if self.is_shadow {
            return self.tasks.clear();
        }
        let Some(rule) = enforced.unwrap_or(Some(self.rule())) else { return };
        let (fault, why) = match is_lost {
            true => ("ledger_unavailable", "could not be reached in time"),
            false => ("ledger_unreadable", "holds data that cannot be read"),
        };
        self.fault = Some(fault);
        self.verdict.object(unable(rule, why), Mode::Enforce);
        // The client is not kept waiting for a ledger that is down: `abandon` gives back the rest.
        self.tasks.clear();
    }

    fn give_back(&mut self) {
        self.refunds.clear();
        self.tasks.clear();
        self.tasks.extend(self.undo.drain(..).map(Task::Tell));
    }

    fn needs_person(&self) -> bool {
        self.verdict.ruling.decision == Decision::Approve && self.release == Release::No
    }

    /// A history rule that asks a person has no more to say once one is being asked.
    fn is_advisory(&self, line: &Line) -> bool {
        line.charge.advisory
            || line.asks()
                && (self.verdict.ruling.decision == Decision::Approve
                    || self.release != Release::No)
    }

    fn rule(&self) -> Pointer {
        self.verdict.ruling.rule.clone().unwrap_or_default()
    }

    fn question(&self) -> Option<Question> {
        let Identity { digest, draft, .. } = self.identity.as_ref()?;
        let ApprovalTerms { expires, approvers, void_after, .. } = self.verdict.terms.clone();
        let (rule, reason) = (self.rule().as_str().into(), self.verdict.ruling.reason.clone());
        Some(Question {
            caller: self.caller_account.clone(),
            digest: digest.clone(),
            draft: Approval { rule, reason, approvers, void_after, ..draft.clone()? },
            lasts_seconds: expires.unwrap_or(ApprovalTerms::DEFAULT_EXPIRES),
        })
    }

    fn settlement(&self) -> Settlement {
        Settlement {
            caller: self.caller_account.clone(),
            uses: self.approval.clone().filter(|_| self.release == Release::Approved),
            voids: self.verdict.voids.clone(),
        }
    }
}

impl Aftercare {
    pub(super) fn is_empty(&self) -> bool {
        self.refunds.is_empty() && self.continuation.is_none()
    }

    /// The server has asked for input, with this `requestState`.
    pub(super) fn keep(self, request_state: Option<&str>) -> Option<Request> {
        let (account, digest, continuation) = self.continuation?;
        Some(Request::new(
            account,
            Change::Keep { key: names::continuation(&digest, request_state), continuation },
        ))
    }
}

fn unable(rule: Pointer, why: &str) -> Ruling {
    let reason = format!(
        "the rule {} needs the ledger, which {why}, so the call has not run",
        quote(rule.as_str())
    );
    Ruling::deny(Some(rule), &reason, "Retry later.")
}
