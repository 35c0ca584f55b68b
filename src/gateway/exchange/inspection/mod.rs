//! The life of a request whose head was accepted: from its body, through its decision, to its end.

mod live;
mod oauth;
mod reading;
mod standing;

use std::sync::Arc;

use self::live::HeldBody;
pub(crate) use self::oauth::OAuthState;
use super::request::{Expects, MessageMeta, Method};
use super::response::{ResponseContext, ResponseHead, ResponseState};
use super::{AcceptedRequest, Permit, Relay, ResponsePlan, Step, replies};
use crate::Timestamp;
use crate::gateway::admission::{Admission, Admitted, Next};
use crate::gateway::runtime::{Inquiry, Reservation};
use crate::gateway::{Caller, Gateway, HeaderEdits, Record, Reply, Target};
use crate::ledger::{Answer, Request};
use crate::mcp::elicitation::Question;
use crate::mcp::{Cause, Refusal};
use crate::policy::{Decision, Mode, Ruling, Tracer, Verdict};

pub(super) struct Inspection {
    gateway: Arc<Gateway>,
    request: AcceptedRequest,
    message: MessageMeta,
    phase: Phase,
    /// Apart from `phase`, since a server that has the head may answer before the decision.
    response: ResponseState,
    /// The bytes that the request, and then the response, holds.
    reservation: Reservation,
    record: Record,
    explanation: Explanation,
    /// What the client's user is asked, once that is the request's outcome.
    question: Option<Box<Question>>,
    /// Set while a held call may have to be judged again, under a newer live version.
    held_body: Option<Box<HeldBody>>,
}

enum Phase {
    /// The host is collecting the body.
    Receiving,
    /// The policy has spoken, and the gateway's check-in or fetch is with the ledger.
    CheckingIn(Inquiry, Judged),
    /// The ledger is being asked for the server's token.
    AwaitingToken(Judged),
    /// A held call gives back what it has taken, before it is judged again.
    Undoing(Vec<Request>),
    /// A request of the admission's is with the ledger, or the call is held.
    Admitting(Box<Admission>),
    /// The request has gone to the server. Its admission is kept in case the host has no route.
    Forwarded(Option<Box<Admission>>),
    /// The gateway has answered the request itself, and these refunds are still to be sent.
    Replied(Vec<Request>),
}

/// What the policy has said of a request that is not decided yet.
enum Judged {
    /// The ledger has no say.
    Final(Box<Verdict>),
    NeedsLedger(Box<Admission>),
}

/// How a request was decided. Only a simulator turns this on.
#[derive(Default)]
pub(crate) struct Explanation {
    pub(crate) tracer: Tracer,
    pub(crate) verdict: Option<Box<Verdict>>,
    /// The tool, or for any other message its method.
    pub(crate) subject: Option<String>,
    pub(crate) approval: Option<String>,
}

impl Inspection {
    pub(super) fn new(gateway: Arc<Gateway>, request: AcceptedRequest, record: Record) -> Self {
        let capacity = gateway.settings().max_buffered_bytes;
        Self {
            reservation: gateway.runtime.reserve(&request.caller, capacity),
            message: MessageMeta::unread(request.meta.method),
            gateway,
            request,
            phase: Phase::Receiving,
            response: ResponseState::default(),
            record,
            explanation: Explanation::default(),
            question: None,
            held_body: None,
        }
    }

    /// For a request that has no HTTP head.
    pub(super) fn headless(
        gateway: Arc<Gateway>,
        request: AcceptedRequest,
        version: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let mut record = Record::new(now, gateway.runtime.next_request_id());
        if gateway.exporter.is_some() {
            record.start_trace(None, version.map(str::as_bytes));
        }
        record.set_upstream(&request.upstream);
        record.set_caller(&request.caller);
        Self::new(gateway, request, record)
    }

    pub(super) fn traced(mut self) -> Self {
        self.explanation.tracer = Tracer::on();
        self
    }

    pub(super) fn explain(&mut self) -> Explanation {
        Explanation {
            subject: self.record.subject().map(String::from),
            approval: self.record.approval().map(String::from),
            ..std::mem::take(&mut self.explanation)
        }
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.request.caller
    }

    pub(super) fn is_checking_in(&self) -> bool {
        matches!(self.phase, Phase::CheckingIn(..) | Phase::AwaitingToken(_))
    }

    pub(super) fn set_cause(&mut self, cause: &'static str) {
        self.record.set_cause(cause);
    }

    pub(super) fn take_question(&mut self) -> Option<Question> {
        self.question.take().map(|question| *question)
    }

    /// The target, for a host that takes it before the decision.
    pub(super) fn early_target(&self) -> Option<&Target> {
        self.request.target.as_ref().filter(|_| !self.gateway.config.host.holds_head)
    }

    /// Gives whether the head was the whole request.
    pub(super) fn head_released(&mut self) -> bool {
        let is_whole =
            self.request.meta.method != Method::Post && matches!(self.phase, Phase::Receiving);
        if is_whole {
            self.record.set_verdict(&Ruling::allow(None).into(), None);
        }
        is_whole
    }

    pub(super) fn buffer(&mut self, bytes: usize) -> Result<(), Reply> {
        let refusal = match self.gateway.config.check_body_size(bytes) {
            Ok(()) if bytes > 0 && self.request.meta.method != Method::Post => {
                Refusal::unexpected_body()
            }
            Ok(()) if self.reservation.resize(bytes) => return Ok(()),
            Ok(()) => Refusal::overloaded(),
            Err(too_large) => too_large,
        };
        Err(self.refuse(refusal))
    }

    pub(super) fn body_timed_out(&mut self) -> Option<Reply> {
        let millis = self.gateway.settings().body_timeout.as_millis();
        let message = format!("The body did not arrive within body_timeout_ms ({millis}).");
        let is_receiving = matches!(self.phase, Phase::Receiving);
        is_receiving.then(|| self.refuse(Refusal::new(Cause::BodyTimeout, message)))
    }

    pub(super) fn judge(&mut self, body: &[u8], now: Timestamp) -> Step {
        if !matches!(self.phase, Phase::Receiving) {
            return Step::Reply(self.refuse(Refusal::out_of_turn()));
        }
        match self.follow_version(now).and_then(|_| self.read(body, now, now)) {
            Ok(judged) => self.check_in_if_due(judged, now),
            Err(refusal) => Step::Reply(self.refuse(refusal)),
        }
    }

    pub(super) fn resume(&mut self, answer: Option<Answer>, now: Timestamp) -> Step {
        match self.take_phase() {
            Phase::CheckingIn(inquiry, judged) => {
                let store = self.gateway.runtime.store();
                let next = store.and_then(|mut store| store.finish_inquiry(inquiry, answer, now));
                self.await_inquiry(next, judged, now)
            }
            Phase::AwaitingToken(judged) => self.on_token(judged, answer, now),
            Phase::Undoing(requests) => self.undo_and_judge_again(requests, now),
            Phase::Admitting(mut admission) => {
                let is_answered = answer.is_some();
                let (outcome, tracer) = (answer.map(|it| it.0), &mut self.explanation.tracer);
                let is_made = admission.on_ledger_answer(outcome, tracer, now);
                if is_answered {
                    self.record.confirm_entry(is_made);
                }
                // Once a call has been charged or has used its approval, its verdict stands.
                self.held_body.take_if(|_| is_made);
                self.record.set_approval(admission.approval_id());
                self.check_in_if_due(Judged::NeedsLedger(admission), now)
            }
            other => {
                self.phase = other;
                Step::Reply(self.refuse(Refusal::out_of_turn()))
            }
        }
    }

    pub(super) fn reads_response_headers(&self) -> bool {
        self.response.reads_headers(&ResponseContext {
            config: &self.gateway.config,
            request: &self.request,
            message: &self.message,
        })
    }

    pub(super) fn respond(&mut self, head: &ResponseHead<'_>) -> ResponsePlan {
        if let reply @ Some(_) = (head.status == 401).then(|| self.token_rejected()).flatten() {
            return ResponsePlan { reply, ..ResponsePlan::default() };
        }
        // The server has the request, so its charges stand.
        if let Phase::Forwarded(admission) = &mut self.phase {
            *admission = None;
        }
        let is_stream = self.message.expects == Some(Expects::Stream);
        self.response.set_stream_checked_at(is_stream.then(|| self.record.time()));
        let (config, request, message) = (&self.gateway.config, &self.request, &self.message);
        self.response.on_head(head, &ResponseContext { config, request, message }, &mut self.record)
    }

    pub(super) fn relay(&mut self, chunk: &[u8], is_last: bool) -> Relay {
        let caller = &self.request.caller;
        self.response.on_chunk(chunk, is_last, caller, &mut self.reservation, &mut self.record)
    }

    pub(super) fn upstream_failed(&mut self) -> Reply {
        let origin = self.request.meta.origin.as_deref();
        let reply = replies::upstream_unreachable(self.message.id.as_ref(), origin);
        self.record.set_cause("upstream_unreachable");
        self.record.set_status(reply.status);
        reply
    }

    pub(super) fn withdraw(&mut self, refusal: Refusal) -> Reply {
        self.phase = match self.take_phase() {
            Phase::Forwarded(Some(admission)) => Phase::Admitting(admission),
            other => other,
        };
        self.refuse(Refusal { id: self.message.id.clone().or(refusal.id), ..refusal })
    }

    pub(super) fn not_routed(&mut self, path: &[u8], status: u16) {
        self.withdraw(Refusal::new(Cause::UnknownServer, ""));
        self.record.set_path(path.split(|byte| *byte == b'?').next().unwrap_or_default());
        self.record.set_status(status);
    }

    /// Gives the record, and what is still to be refunded.
    pub(super) fn finish(mut self: Box<Self>) -> (Record, Vec<Request>) {
        let mut requests = self.phase.into_refunds();
        requests.extend(self.response.take_unsent());
        self.record.set_findings(self.response.into_findings());
        (self.record, requests)
    }

    fn take_step(&mut self, judged: Judged, now: Timestamp) -> Step {
        match judged {
            Judged::Final(verdict) => self.decide(*verdict, None, None),
            Judged::NeedsLedger(admission) => self.advance(admission, now),
        }
    }

    fn advance(&mut self, mut admission: Box<Admission>, now: Timestamp) -> Step {
        let step = match admission.next(now) {
            Next::Wait(duration) => Step::Wait(duration),
            Next::Ledger { mut request, is_last_write } => {
                if is_last_write
                    && self.gateway.runtime.store().is_some_and(|store| store.keeps_log())
                {
                    request.operation.record = Some(self.record.entry_if_allowed(admission.rule()));
                }
                Step::Ledger(request)
            }
            Next::RefreshFreezes => return self.check_in(Judged::NeedsLedger(admission), now),
            Next::IdInUse => {
                let message = "An earlier request of this session has this id, and has not been \
                               answered. Send this one with a new id.";
                let id = self.message.id.clone();
                return Step::Reply(
                    self.refuse(Refusal { id, ..Refusal::new(Cause::Ambiguous, message) }),
                );
            }
            Next::Done => {
                let meta = &self.request.meta;
                let Admitted { verdict, cause, post_response, question } =
                    admission.finish(meta.is_modern, meta.gets_own_answer());
                self.response.set_post_response(post_response);
                self.question = question.map(Box::new);
                let verdict = self.apply_mode(verdict);
                let cause = cause.filter(|_| !verdict.ruling.allows());
                return self.decide(verdict, cause, Some(admission));
            }
        };
        self.phase = Phase::Admitting(admission);
        step
    }

    /// Under a policy in shadow mode, an objection is recorded and the request is allowed.
    fn apply_mode(&self, mut verdict: Verdict) -> Verdict {
        if self.caller().is_shadow() && !verdict.ruling.allows() {
            let objection = std::mem::replace(&mut verdict.ruling, Ruling::allow(None));
            verdict.object(objection, Mode::Shadow);
        }
        verdict
    }

    fn decide(
        &mut self,
        verdict: Verdict,
        cause: Option<&'static str>,
        mut admission: Option<Box<Admission>>,
    ) -> Step {
        if !verdict.ruling.allows() {
            self.phase = Phase::Replied(admission.map(|mut it| it.abandon()).unwrap_or_default());
            // A denial is an ordinary answer, as an HTTP error would end some clients' sessions.
            return self.deny(verdict, cause, 200);
        }
        let body = admission.as_mut().and_then(|admission| admission.take_body());
        let body = body.or_else(|| self.request.oauth.as_mut()?.take_body());
        self.phase = Phase::Forwarded(admission);
        self.conclude(verdict, None);
        let mut headers = HeaderEdits::default();
        if self.gateway.config.host.holds_head {
            self.request.upstream.add_credentials(&mut headers);
            self.request.oauth.as_ref().map(|oauth| oauth.authorize(&mut headers));
        }
        Step::Forward(Permit { headers, target: self.request.target.clone(), body })
    }

    fn deny(&mut self, verdict: Verdict, cause: Option<&'static str>, status: u16) -> Step {
        let (ruling, notice) = (&verdict.ruling, self.request.meta.notice());
        let body = match &self.question {
            Some(question) => replies::question(question, ruling, &self.message),
            None => replies::denial(ruling, &self.message, self.record.approval(), notice),
        };
        self.conclude(verdict, cause);
        self.record.set_status(status);
        Step::Reply(Reply::json(status, body, self.request.meta.origin.as_deref()))
    }

    fn refuse(&mut self, refusal: Refusal) -> Reply {
        let AcceptedRequest { upstream, meta, .. } = &self.request;
        let mut reply = replies::refusal(&refusal, meta.origin.as_deref());
        if refusal.cause == Cause::Unauthenticated {
            let challenge = self.gateway.config.challenge(upstream, true, meta.names_server);
            reply.headers.push(("www-authenticate", challenge));
        }
        self.phase = Phase::Replied(self.take_phase().into_refunds());
        self.reservation.release();
        self.record.set_refusal(&refusal);
        self.record.set_status(reply.status);
        self.explanation.keep(Ruling::new(Decision::Refuse, None, refusal.message).into());
        reply
    }

    fn conclude(&mut self, verdict: Verdict, cause: Option<&'static str>) {
        self.held_body = None;
        self.response.release(&mut self.reservation);
        self.record.set_verdict(&verdict, cause);
        self.explanation.keep(verdict);
    }

    /// Leaves the phase in which nothing can be forwarded, for the caller to replace.
    fn take_phase(&mut self) -> Phase {
        std::mem::replace(&mut self.phase, Phase::Replied(Vec::new()))
    }
}

impl Phase {
    /// What to refund if the exchange ends in this phase.
    fn into_refunds(self) -> Vec<Request> {
        match self {
            Self::Receiving | Self::Forwarded(_) => Vec::new(),
            Self::CheckingIn(_, judged) | Self::AwaitingToken(judged) => judged.into_refunds(),
            Self::Admitting(mut admission) => admission.abandon(),
            Self::Undoing(refunds) | Self::Replied(refunds) => refunds,
        }
    }
}

impl Judged {
    fn is_denied(&self) -> bool {
        match self {
            Self::Final(verdict) => !verdict.ruling.allows(),
            Self::NeedsLedger(admission) => admission.is_denied(),
        }
    }

    fn into_refunds(self) -> Vec<Request> {
        match self {
            Self::Final(_) => Vec::new(),
            Self::NeedsLedger(mut admission) => admission.abandon(),
        }
    }
}

impl Explanation {
    fn keep(&mut self, verdict: Verdict) {
        if self.tracer.is_on() {
            self.verdict = Some(verdict.into());
        }
    }
}
