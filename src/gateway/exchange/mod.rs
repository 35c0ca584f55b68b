//! One HTTP exchange, as a host sees it. The host drives it, and it does no I/O.
//!
//! `opening` makes the decisions that need only the head. If it accepts one, an `Inspection` takes
//! the request through its phases, and a `ResponseState` reads the server's answer.

mod inspection;
mod opening;
mod replies;
mod request;
mod response;

use std::sync::Arc;
use std::time::Duration;

use inspection::Inspection;
pub use opening::Opening;
use opening::{Opened, Opener};
pub(super) use request::{AcceptedRequest, RequestMeta, StdioMeta};
pub use response::{Relay, ResponsePlan};

pub(super) use self::inspection::{Explanation, OAuthState};
use super::caller::CallerKey;
use super::otlp::{Exporter, Flush};
use super::{Gateway, HeaderEdits, Record, Reply, RequestHead, Target};
use crate::Timestamp;
use crate::ledger::{Answer, Request};
use crate::mcp::elicitation::Question;
use crate::mcp::{Cause, Refusal};

/// How much more than `max_body_bytes` of a refused body is worth reading and dropping.
const DRAIN_BYTES: usize = 16 << 20;

/// What the host does next with a request.
#[derive(Debug)]
pub enum Step {
    /// Send the request to the server, with the very bytes that were judged, or [`Permit::body`].
    Forward(Permit),
    /// Answer with this. Nothing goes to the server.
    Reply(Reply),
    /// Send this to the ledger, once, and call [`Exchange::resume`] with what comes of it.
    Ledger(Request),
    /// Hold the request this long, and call [`Exchange::resume`] with no answer.
    Wait(Duration),
}

/// Proof that a request was judged and allowed. Only a decision makes one.
pub struct Permit {
    headers: HeaderEdits,
    target: Option<Target>,
    body: Option<Vec<u8>>,
}

/// What a host does when one of an exchange's deadlines has passed.
#[derive(Debug)]
pub enum Interrupt {
    /// Stop reading the request, and answer with this.
    Reply(Reply),
    /// End the event stream, on both sides. Its caller has expired, or is frozen.
    EndStream,
}

/// What is left to do when an exchange is over.
#[derive(Default)]
#[non_exhaustive]
pub struct Ending {
    /// To write and to count. A preflight and a bypassed path have none.
    pub record: Option<Record>,
    /// To send to the ledger. Their answers do not matter.
    pub requests: Vec<Request>,
    /// How many records the queue to the audit log had no room for.
    pub lost_records: u64,
    /// To be scheduled, if traces are exported.
    #[doc(hidden)]
    pub flush: Option<Flush>,
}

/// One request and its response.
pub struct Exchange {
    handling: Handling,
    /// `None` once the whole body has come, or its time is up.
    awaited_body: Option<AwaitedBody>,
    /// `None` for an exchange that leaves no record.
    ticket: Option<AuditTicket>,
    exporter: Option<Arc<Exporter>>,
}

enum Handling {
    /// A preflight, OAuth metadata, or a path in `bypass`, which has a target.
    Unrecorded(Option<Target>),
    /// The head alone was enough to turn the request away.
    Refused(Box<Record>),
    Inspected(Box<Inspection>),
}

#[derive(Clone, Copy)]
struct AwaitedBody {
    deadline: Timestamp,
    drain_limit: usize,
}

/// Counts an exchange as open, which keeps the gateway's lease alive until its record is queued.
struct AuditTicket {
    gateway: Arc<Gateway>,
    /// Whose share of the audit queue the record takes.
    share: Option<CallerKey>,
}

impl Permit {
    /// For a host that [holds the head](super::Host::holds_head): the server's credentials, to set
    /// after the edits of [`Opening::Inspect`]. For any other host they were among those edits.
    pub fn headers(&self) -> &HeaderEdits {
        &self.headers
    }

    /// Where to send the request, on a host that routes by path.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// For a host that [asks users](super::Host::asks_users): the body to send, if the request's own
    /// has the user's answer to the gateway. It has spaces in place of that, and so the same length.
    pub fn body(&self) -> Option<&[u8]> {
        self.body.as_deref()
    }
}

impl Exchange {
    /// Where to send the request, on a host that routes by path. If the host
    /// [holds the head](super::Host::holds_head), only a bypassed path has a target here, and the
    /// others come with their [`Permit`].
    pub fn target(&self) -> Option<&Target> {
        match &self.handling {
            Handling::Unrecorded(target) => target.as_ref(),
            Handling::Refused(_) => None,
            Handling::Inspected(inspection) => inspection.early_target(),
        }
    }

    /// The name of the caller's account in the ledger, which no other caller has.
    pub fn caller_account(&self) -> Option<&str> {
        match &self.handling {
            Handling::Inspected(inspection) => Some(&inspection.caller().account),
            _ => None,
        }
    }

    /// Says that the head has gone to the server ahead of the decision. That is all of a GET or a
    /// DELETE, so one is recorded as allowed, however it ends, unless it turns out to have a body.
    pub fn head_released(&mut self) {
        if self.inspection().is_some_and(Inspection::head_released) {
            self.awaited_body = None;
        }
    }

    /// Says how many bytes of the body the host holds by now. A reply refuses the request.
    pub fn buffer(&mut self, bytes: usize) -> Result<(), Reply> {
        self.inspection().ok_or_else(out_of_turn)?.buffer(bytes)
    }

    /// How much of the request's body the host should read and drop before it sends a reply that
    /// came early, at most until [`Self::poll_timeout`]. An HTTP/1.1 client that is still sending
    /// may otherwise see its connection reset, and never read the reply.
    pub fn drain_limit(&self) -> usize {
        self.awaited_body.map_or(0, |body| body.drain_limit)
    }

    /// Decides on a request, given all of its body. A GET or a DELETE is judged with an empty one.
    pub fn judge(&mut self, body: &[u8], now: Timestamp) -> Step {
        self.awaited_body = None;
        self.inspection().map_or_else(|| Step::Reply(out_of_turn()), |it| it.judge(body, now))
    }

    /// Goes on after [`Step::Ledger`] or [`Step::Wait`]. `None` is an answer that did not come in time.
    pub fn resume(&mut self, answer: Option<Answer>, now: Timestamp) -> Step {
        self.inspection().map_or_else(|| Step::Reply(out_of_turn()), |it| it.resume(answer, now))
    }

    /// When to call [`Self::handle_timeout`]. An exchange has a deadline while its body is awaited,
    /// and from [`Self::respond`] on if it is an event stream that may never end.
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        let stream_deadline = || match &self.handling {
            Handling::Inspected(inspection) => inspection.stream_deadline(),
            _ => None,
        };
        self.awaited_body.map(|body| body.deadline).or_else(stream_deadline)
    }

    /// Says what time it is. If it gives nothing, the host asks [`Self::poll_timeout`] again.
    pub fn handle_timeout(&mut self, now: Timestamp) -> Option<Interrupt> {
        if self.awaited_body.take_if(|body| body.deadline <= now).is_some() {
            return self.inspection()?.body_timed_out().map(Interrupt::Reply);
        }
        self.inspection()?.must_end_stream(now).then_some(Interrupt::EndStream)
    }

    /// If not, [`Self::respond`] needs the headers only when the status is a 3xx, which spares a
    /// host copying them.
    pub fn reads_response_headers(&self) -> bool {
        matches!(&self.handling, Handling::Inspected(it) if it.reads_response_headers())
    }

    /// Takes the head of the server's response.
    pub fn respond<'a>(
        &mut self,
        status: u16,
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> ResponsePlan {
        let head = response::ResponseHead::new(status, headers);
        self.inspection().map(|inspection| inspection.respond(&head)).unwrap_or_default()
    }

    /// Takes the next chunk of a body that is read. The last call has `is_last`, with or without bytes.
    pub fn relay(&mut self, chunk: &[u8], is_last: bool) -> Relay {
        self.inspection().map_or_else(|| Relay::untouched(chunk), |it| it.relay(chunk, is_last))
    }

    /// The answer for a request that was forwarded, and got no response.
    pub fn upstream_failed(&mut self) -> Reply {
        let unrecorded = || replies::upstream_unreachable(None, None);
        self.inspection().map_or_else(unrecorded, Inspection::upstream_failed)
    }

    /// Says that the host has no route for this `path`, and has answered the request itself. The
    /// request is recorded as refused, and [`Self::finish`] refunds what it was charged.
    pub fn not_routed(&mut self, path: &[u8], status: u16) {
        if let Some(inspection) = self.inspection() {
            inspection.not_routed(path, status);
        }
    }

    /// Says that the host has no means to send an allowed request, such as room for its server's
    /// process. The request is recorded as refused, and [`Self::finish`] refunds what it was charged.
    pub fn not_sent(&mut self, why: &str) -> Reply {
        self.withdraw(Refusal::new(Cause::ServerUnavailable, why))
    }

    /// Ends the exchange, however far it came.
    pub fn finish(self, now: Timestamp) -> Ending {
        let (mut record, mut requests) = match self.handling {
            Handling::Unrecorded(_) => return Ending::default(),
            Handling::Refused(record) => (*record, Vec::new()),
            Handling::Inspected(inspection) => inspection.finish(),
        };
        record.set_end(now);
        let lost_records = self.ticket.map_or(0, |it| it.enqueue(&record, &mut requests, now));
        let flush = self.exporter.and_then(|exporter| record.export(&exporter, now));
        Ending { record: Some(record), requests, lost_records, flush }
    }

    pub(super) fn begin(
        gateway: Arc<Gateway>,
        head: &RequestHead<'_>,
        now: Timestamp,
    ) -> (Self, Opening) {
        let (opened, opening) = Opener::new(&gateway, head, now).open();
        let settings = gateway.settings();
        let most = settings.max_body_bytes.saturating_add(DRAIN_BYTES);
        let awaited_body = Some(AwaitedBody {
            deadline: now.after(settings.body_timeout),
            drain_limit: if head.declared_length().unwrap_or(0) > most { 0 } else { most },
        });
        // Whoever is not known shares one caller's part of the audit queue.
        let strangers = gateway.config.has_grants().then(CallerKey::default);
        let (handling, share) = match opened {
            Opened::Unrecorded(target) => {
                let handling = Handling::Unrecorded(target);
                return (
                    Self { handling, awaited_body: None, ticket: None, exporter: None },
                    opening,
                );
            }
            Opened::Refused(record, caller) => (Handling::Refused(record), caller.or(strangers)),
            Opened::Accepted(inspection) => {
                let share = inspection.caller().key;
                (Handling::Inspected(inspection), share)
            }
        };
        let exporter = gateway.exporter.clone();
        (
            Self { handling, awaited_body, ticket: AuditTicket::new(gateway, share), exporter },
            opening,
        )
    }

    /// For a simulator: an exchange whose head is taken as read, and that traces its rules.
    pub(super) fn traced(gateway: Arc<Gateway>, request: AcceptedRequest, now: Timestamp) -> Self {
        let inspection = Inspection::headless(gateway, request, None, now).traced();
        Self {
            handling: Handling::Inspected(inspection.into()),
            awaited_body: None,
            ticket: None,
            exporter: None,
        }
    }

    /// An exchange for one line of a stdio connection.
    pub(super) fn of_line(
        gateway: Arc<Gateway>,
        request: AcceptedRequest,
        version: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let inspection = Inspection::headless(gateway.clone(), request, version, now);
        let (exporter, ticket) = (gateway.exporter.clone(), AuditTicket::new(gateway, None));
        Self {
            handling: Handling::Inspected(inspection.into()),
            awaited_body: None,
            ticket,
            exporter,
        }
    }

    /// Refuses a request that has not gone to the server, however far its decision has come.
    /// [`Self::finish`] refunds what it was charged.
    pub(super) fn withdraw(&mut self, refusal: Refusal) -> Reply {
        self.inspection().map_or_else(out_of_turn, |inspection| inspection.withdraw(refusal))
    }

    /// Says why a request that was forwarded will get no answer.
    pub(super) fn set_cause(&mut self, cause: &'static str) {
        self.inspection().into_iter().for_each(|inspection| inspection.set_cause(cause));
    }

    /// Whether its last [`Step::Ledger`] is the gateway's check-in or token, and not a part of its decision.
    pub(super) fn is_checking_in(&self) -> bool {
        matches!(&self.handling, Handling::Inspected(it) if it.is_checking_in())
    }

    /// What its [`Step::Reply`] asks the client's user.
    pub(super) fn take_question(&mut self) -> Option<Question> {
        self.inspection()?.take_question()
    }

    /// For a simulator: how a traced exchange was decided.
    pub(super) fn explain(&mut self) -> Explanation {
        self.inspection().map(Inspection::explain).unwrap_or_default()
    }

    fn inspection(&mut self) -> Option<&mut Inspection> {
        if let Handling::Inspected(inspection) = &mut self.handling {
            Some(inspection)
        } else {
            None
        }
    }
}

impl AuditTicket {
    /// Gives nothing on a host that keeps no log.
    fn new(gateway: Arc<Gateway>, share: Option<CallerKey>) -> Option<Self> {
        gateway.runtime.store().filter(|store| store.keeps_log())?.exchange_began();
        Some(Self { gateway, share })
    }

    /// Queues a record, and gives how many were dropped. An exchange that ended before its
    /// decision has not checked in, so the lease that covers its record may be one of `requests`.
    fn enqueue(self, record: &Record, requests: &mut Vec<Request>, now: Timestamp) -> u64 {
        let Some(mut store) = self.gateway.runtime.store() else { return 0 };
        requests.extend(store.missing_lease(now));
        store.enqueue(record, self.share, now)
    }
}

impl Drop for AuditTicket {
    fn drop(&mut self) {
        if let Some(mut store) = self.gateway.runtime.store() {
            store.exchange_ended();
        }
    }
}

/// Shows nothing of a permit, as it holds credentials.
impl std::fmt::Debug for Permit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Permit").finish_non_exhaustive()
    }
}

fn out_of_turn() -> Reply {
    replies::refusal(&Refusal::out_of_turn(), None)
}
