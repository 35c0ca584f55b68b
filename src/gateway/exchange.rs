//! One HTTP exchange, from its body to its decision. The host drives it; it does no I/O.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::admission::{Admission, Aftercare, Identity, MAX_SHOWN_BYTES, Next};
use super::charges::Payer;
use super::record::Storage;
use super::relay::Watch;
use super::{Caller, Gateway, Record, Reply, Target, Upstream};
use crate::Timestamp;
use crate::document::Pointer;
use crate::ledger::{Answer, Approval, ApprovalState, Request, names};
use crate::mcp::json::{Json, Node};
use crate::mcp::{Cause, Message, MessageKind, Refusal, RequestId, mirror, reply};
use crate::policy::{Decision, HiddenToolReply, Increment, Mode, Ruling, Tracer, Verdict, Who};
use crate::text::{clip, hex, json_string, printable, sha256};

/// What the host does next with a request.
#[derive(Debug)]
pub enum Step {
    /// Send the request to the server, with the very bytes that were judged.
    Forward(Permit),
    /// Answer with this. Nothing goes to the server.
    Reply(Reply),
    /// Send this to the ledger, once, and call [`Exchange::resume`] with what comes of it.
    Ledger(Request),
    /// Hold the request this long, and call [`Exchange::resume`] with no answer.
    Wait(Duration),
}

/// Proof that a request was judged and allowed. Only a decision makes one.
#[derive(Debug)]
pub struct Permit(());

/// What is left to do when an exchange is over.
#[non_exhaustive]
pub struct Ending {
    /// To write and to count. A preflight and a bypassed path have none.
    pub record: Option<Record>,
    /// To send to the ledger, without waiting for the answers.
    pub requests: Vec<Request>,
    /// How many records the queue to the audit log had no room for.
    pub lost_records: u64,
}

/// One request and its response.
pub struct Exchange {
    pub(super) gateway: Arc<Gateway>,
    pub(super) wire: Wire,
    pub(super) target: Option<Target>,
    pub(super) record: Record,
    pub(super) is_recorded: bool,
    pub(super) watch: Watch,
    pub(super) tracer: Tracer,
    /// The final rulings, kept only for a simulator.
    pub(super) verdict: Option<Box<Verdict>>,
    /// The id that an answer must carry.
    pub(super) id: Option<RequestId>,
    tool: Option<String>,
    admission: Option<Box<Admission>>,
    is_decided: bool,
    /// This exchange's share of the gateway's buffered bytes.
    held: usize,
}

/// What is kept of a request's head.
#[derive(Default)]
pub(super) struct Wire {
    /// Only an allowed one.
    pub(super) origin: Option<String>,
    pub(super) is_post: bool,
    pub(super) is_get: bool,
    pub(super) is_modern: bool,
    /// A fingerprint of its id.
    pub(super) session: Option<String>,
    pub(super) mcp_method: Option<Vec<u8>>,
    pub(super) mcp_name: Option<Vec<u8>>,
}

impl Wire {
    /// That transport starts with a GET, and can be told only by the first event that answers it.
    pub(super) fn may_be_old_transport(&self) -> bool {
        self.is_get && self.session.is_none()
    }

    /// The parameters of a method that its era does not have are not what is wrong with it.
    fn explain(&self, refusal: Refusal) -> Refusal {
        let is_removed =
            self.is_modern && self.mcp_method.as_deref() == Some(b"resources/subscribe");
        if !is_removed || refusal.cause != Cause::InvalidParams {
            return refusal;
        }
        let message =
            "This version of MCP has subscriptions/listen in place of resources/subscribe.";
        Refusal { id: refusal.id, ..Refusal::new(Cause::RemovedMethod, message) }
    }
}

impl Exchange {
    /// Where to send the request, on a host that routes by path.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// Says that the head has gone to the server ahead of the decision. That is all of a GET or a
    /// DELETE, so one is recorded as allowed, however it ends, unless it turns out to have a body.
    pub fn head_released(&mut self) {
        if !self.wire.is_post && !self.is_decided {
            (self.record.decision, self.record.cause) = (Decision::Allow, None);
        }
    }

    /// Says how many bytes of the body the host holds by now. A reply refuses the request.
    pub fn buffer(&mut self, bytes: usize) -> Result<(), Reply> {
        let busy = || {
            Refusal::new(
                Cause::Overloaded,
                "The gateway holds too many requests (max_buffered_bytes): retry shortly.",
            )
        };
        let held =
            self.check_size(bytes).and_then(|()| self.hold(bytes).then_some(()).ok_or_else(busy));
        held.map_err(|refusal| self.refuse(refusal))
    }

    /// Decides on a request, given all of its body. A GET or a DELETE is judged with an empty one.
    pub fn judge(&mut self, body: &[u8], now: Timestamp) -> Step {
        self.read(body, now).unwrap_or_else(|refusal| Step::Reply(self.refuse(refusal)))
    }

    /// Goes on after [`Step::Ledger`] or [`Step::Wait`]. `None` is an answer that did not come in time.
    pub fn resume(&mut self, answer: Option<Answer>, now: Timestamp) -> Step {
        if let Some(admission) = &mut self.admission {
            let is_answered = answer.is_some();
            let is_made = admission.absorb(answer.map(|answer| answer.0), &mut self.tracer, now);
            if self.record.storage == Storage::Unknown && is_answered {
                self.record.storage = if is_made { Storage::Stored } else { Storage::NotStored };
            }
        }
        self.advance()
    }

    /// Ends the exchange, however far it came.
    pub fn finish(mut self, now: Timestamp) -> Ending {
        let requests =
            self.admission.take().map(|mut admission| admission.abandon()).unwrap_or_default();
        let mut record = std::mem::replace(&mut self.record, Record::new(now, String::new()));
        record.findings = self.watch.take_findings();
        record.latency_ms = Some(now.as_millis().saturating_sub(record.time.as_millis()));
        let record = self.is_recorded.then_some(record);
        let lost_records = record.as_ref().map_or(0, |record| self.gateway.enqueue(record));
        Ending { record, requests, lost_records }
    }

    pub(super) fn new(gateway: Arc<Gateway>, now: Timestamp) -> Self {
        Self {
            record: Record::new(now, gateway.next_request_id()),
            gateway,
            wire: Wire::default(),
            target: None,
            is_recorded: true,
            watch: Watch::default(),
            tracer: Tracer::default(),
            verdict: None,
            id: None,
            tool: None,
            admission: None,
            is_decided: false,
            held: 0,
        }
    }

    pub(super) fn check_size(&self, bytes: usize) -> Result<(), Refusal> {
        let most = self.gateway.settings.max_body_bytes;
        if bytes > most {
            return Err(Refusal::new(
                Cause::TooLarge,
                format!("The body is larger than max_body_bytes ({most})."),
            ));
        }
        Ok(())
    }

    /// Changes what this exchange holds to `bytes`, unless the gateway has no room for that.
    pub(super) fn hold(&mut self, bytes: usize) -> bool {
        let (held, most) = (self.held, self.gateway.settings.max_buffered_bytes);
        let changed = |total: usize| {
            total.saturating_sub(held).checked_add(bytes).filter(|total| *total <= most)
        };
        let fits = held == bytes
            || self
                .gateway
                .buffered
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, changed)
                .is_ok();
        if fits {
            self.held = bytes;
        }
        fits
    }

    pub(super) fn refuse(&mut self, Refusal { cause, message, id }: Refusal) -> Reply {
        self.is_decided = true;
        self.hold(0);
        self.record.note_id(id.as_ref());
        (self.record.decision, self.record.cause) = (Decision::Refuse, Some(cause.name()));
        let mut reply =
            self.reply(cause.status(), reply::error(id.as_ref(), cause.code(), &message, None));
        reply.headers.extend(match cause {
            Cause::HttpMethod => Some(("allow", "GET, POST, DELETE".into())),
            Cause::Overloaded => Some(("retry-after", "1".into())),
            _ => None,
        });
        if self.tracer.is_on() {
            self.verdict = Some(Box::new(Ruling::new(Decision::Refuse, None, message).into()));
        }
        reply
    }

    pub(super) fn reply(&mut self, status: u16, body: String) -> Reply {
        self.record.status = Some(status);
        Reply::json(status, body, self.wire.origin.as_deref())
    }

    fn read(&mut self, body: &[u8], now: Timestamp) -> Result<Step, Refusal> {
        let parties = self.record.caller.clone().zip(self.record.upstream.clone());
        let Some((caller, upstream)) =
            parties.filter(|_| !self.is_decided && self.admission.is_none())
        else {
            return Err(Refusal::out_of_turn());
        };
        self.check_size(body.len())?;
        if !self.wire.is_post {
            return match body {
                [] => Ok(self.conclude(Ruling::allow(None).into(), None)),
                _ => Err(Refusal::unexpected_body()),
            };
        }
        let json = Message::index(body)?;
        let message = Message::read(&json).map_err(|refusal| self.wire.explain(refusal))?;
        self.record.note_message(&message, &self.gateway.settings.audit_values);
        mirror::check(&message, self.wire.mcp_method.as_deref(), self.wire.mcp_name.as_deref())?;
        self.id = message.request_id().cloned();
        self.watch.expect(&message);
        if let MessageKind::Tool { name, .. } = &message.kind {
            self.tool = Some(name.to_string());
        }
        if let Some((ruling, cause)) = self.overrule(&message.kind) {
            return Ok(self.deny(ruling, cause));
        }

        let claims = caller.claims.as_deref().map(Json::strict).transpose();
        let claims = claims.map_err(|_| {
            Refusal::new(Cause::Unauthenticated, "The token's claims are ambiguous.")
        })?;
        let who = Who { id: caller.id(), claims: claims.as_ref().map(Json::root) };
        let verdict = caller.grant.policy.policy.judge(&message, who, &mut self.tracer);
        let MessageKind::Tool { name, arguments } = &message.kind else {
            return Ok(self.conclude(verdict, None));
        };
        if verdict.is_final() {
            return Ok(self.conclude(verdict, None));
        }

        let identity =
            self.identify_call(&verdict, &message, name, *arguments, (&caller, &upstream));
        let session = self.wire.session.as_deref();
        let payer =
            Payer { caller: &caller, server_account: &upstream.account, session, tool: name };
        self.admission = Some(Box::new(Admission::new(verdict, &payer, identity, now)));
        Ok(self.advance())
    }

    /// What is denied whatever the policy says, and in whichever mode.
    fn overrule(&self, ask: &MessageKind<'_>) -> Option<(Ruling, Option<&'static str>)> {
        match ask {
            MessageKind::Protocol => None,
            MessageKind::TaskList if self.gateway.has_grants() => {
                let reason = "tasks cannot be listed, as the server cannot tell whose they are";
                Some((Ruling::forbid(Some(Pointer::to("grants")), reason), None))
            }
            _ => self.freeze().map(|ruling| (ruling, Some("frozen"))),
        }
    }

    fn freeze(&self) -> Option<Ruling> {
        let noun =
            self.gateway.frozen(&self.record.caller.as_ref()?.grant.name, self.record.server()?)?;
        let reason = format!("an admin has frozen this {noun}");
        Some(Ruling::deny(
            Some(Pointer::to("freeze")),
            &reason,
            "Do not retry until a person says so.",
        ))
    }

    /// Only a call that may need an approval or have further rounds is worth a digest.
    fn identify_call(
        &self,
        verdict: &Verdict,
        message: &Message<'_>,
        tool: &str,
        arguments: Option<Node<'_>>,
        (caller, upstream): (&Caller, &Upstream),
    ) -> Option<Identity> {
        let may_ask = verdict.ruling.decision == Decision::Approve
            || verdict.checks.iter().any(|check| check.asks);
        let spends =
            || verdict.limits.iter().any(|due| matches!(due.limit.increment, Increment::From(_)));
        if !(may_ask || self.wire.is_modern && spends()) {
            return None;
        }
        let arguments = arguments.map_or("{}".into(), Node::canonical);
        let digest =
            hex(&sha256(format!("{} {} {arguments}", upstream.name, json_string(tool)).as_bytes()));
        let round = message.round().filter(|_| self.wire.is_modern);
        let is_shown = may_ask && tool.len() + arguments.len() <= MAX_SHOWN_BYTES;
        let draft = is_shown.then(|| Approval {
            id: self.record.request_id.clone(),
            server: upstream.name.clone(),
            grant: caller.grant.name.clone(),
            caller: caller.id().into(),
            tool: tool.into(),
            arguments,
            rule: String::new(),
            reason: String::new(),
            approvers: None,
            void_after: Vec::new(),
            asked_at: Timestamp::default(),
            expires_at: Timestamp::default(),
            state: ApprovalState::Pending,
            decided_by: None,
            note: None,
        });
        Some(Identity {
            round: round.map(|state| names::continuation(&digest, state.as_deref())),
            digest,
            draft,
        })
    }

    fn advance(&mut self) -> Step {
        let Some(mut admission) = self.admission.take().filter(|_| !self.is_decided) else {
            return Step::Reply(self.refuse(Refusal::out_of_turn()));
        };
        // A call that is held must not outlast a freeze.
        if let Some(ruling) = self.freeze() {
            admission.stop(ruling.clone());
            self.admission = Some(admission);
            return self.deny(ruling, Some("frozen"));
        }
        let next = admission.next();
        self.record.approval.clone_from(&admission.approval);
        let step = match next {
            Next::Wait(duration) => Step::Wait(duration),
            Next::Ledger { mut request, commits } => {
                if commits && self.gateway.fleet.is_some() {
                    request.operation.record = Some(self.foretell(&admission));
                }
                Step::Ledger(request)
            }
            Next::Done => return self.admit(admission),
        };
        self.admission = Some(admission);
        step
    }

    /// The record of a call as it stands if its last step in the ledger succeeds.
    fn foretell(&mut self, admission: &Admission) -> String {
        let undecided = (self.record.decision, self.record.rule.take(), self.record.cause.take());
        (self.record.decision, self.record.rule) = (Decision::Allow, admission.ruling().rule);
        let stored = self.record.stored();
        (self.record.decision, self.record.rule, self.record.cause) = undecided;
        self.record.storage = Storage::Unknown;
        stored
    }

    fn admit(&mut self, mut admission: Box<Admission>) -> Step {
        let verdict =
            Verdict { shadow: admission.verdict.shadow.take(), ..admission.ruling().into() };
        let fault = admission.fault;
        if verdict.ruling.allows() {
            self.watch.aftercare = admission.aftercare(self.wire.is_modern);
        } else {
            self.watch.aftercare = Aftercare::default();
            self.admission = Some(admission);
        }
        self.conclude(verdict, fault)
    }

    /// Applies the policy's own mode to what its rules said.
    fn conclude(&mut self, mut verdict: Verdict, mut cause: Option<&'static str>) -> Step {
        let is_shadow =
            self.record.caller.as_ref().is_some_and(|c| c.grant.policy.policy.mode == Mode::Shadow);
        if is_shadow && !verdict.ruling.allows() {
            let ruling = std::mem::replace(&mut verdict.ruling, Ruling::allow(None));
            verdict.object(ruling, Mode::Shadow);
            cause = None;
        }
        self.decide(verdict, cause)
    }

    fn deny(&mut self, ruling: Ruling, cause: Option<&'static str>) -> Step {
        self.decide(ruling.into(), cause)
    }

    fn decide(&mut self, verdict: Verdict, cause: Option<&'static str>) -> Step {
        self.is_decided = true;
        self.hold(0);
        let Verdict { ruling, shadow, .. } = &verdict;
        (self.record.decision, self.record.rule, self.record.cause) =
            (ruling.decision, ruling.rule.clone(), cause);
        self.record.shadow = shadow.as_ref().map(|shadow| (shadow.decision, shadow.rule.clone()));
        let step = match ruling.allows() {
            true => Step::Forward(Permit(())),
            false => Step::Reply(self.reply(200, self.denial(ruling))),
        };
        if self.tracer.is_on() {
            self.verdict = Some(verdict.into());
        }
        step
    }

    /// An ordinary answer to the request, as an HTTP error would end some clients' sessions.
    fn denial(&self, ruling: &Ruling) -> String {
        let (id, tool) = (self.id.as_ref(), self.tool.as_deref());
        match (ruling.hidden_reply, tool) {
            (Some(HiddenToolReply::Unnamed), Some(tool)) => {
                return self.denial(&Ruling::unnamed("tool", tool));
            }
            (Some(HiddenToolReply::Unknown), Some(tool)) => {
                let text = format!("Unknown tool: {}", printable(&clip(tool, 256)));
                return reply::error(id, reply::INVALID_PARAMS, &text, None);
            }
            _ => {}
        }
        let meta = reply::Meta {
            decision: ruling.decision.as_str(),
            rule: ruling.rule.as_ref().map(Pointer::as_str),
            retry_after: ruling.retry_after(),
            approval: self.record.approval.as_deref(),
        };
        match tool {
            Some(_) => reply::tool_error(id, &ruling.message(), &meta),
            None => reply::error(id, reply::DENIED, &ruling.message(), Some(&meta)),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.hold(0);
    }
}
