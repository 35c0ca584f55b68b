//! The response's half of an exchange. A body is read only where the policy needs that.

use super::request::{Expects, MessageMeta, Method};
use super::{AcceptedRequest, replies};
use crate::Timestamp;
use crate::gateway::admission::PostResponse;
use crate::gateway::http::{self, Value};
use crate::gateway::record::without_secrets;
use crate::gateway::runtime::Reservation;
use crate::gateway::{Caller, CompiledConfig, HeaderEdits, Record, Reply};
use crate::ledger::Request;
use crate::mcp::{Editing, Findings, Framing, Reading, ResponseReader, ResultFilter};
use crate::policy::Mode;

/// What a host does with a response's head.
#[derive(Default)]
#[non_exhaustive]
pub struct ResponsePlan {
    /// To make before the head goes to the client.
    pub edits: HeaderEdits,
    /// Whether the body must go through [`Exchange::relay`](super::Exchange::relay). If not, it
    /// streams through untouched.
    pub reads_body: bool,
    /// To send in place of the server's whole response, which is a redirect.
    pub reply: Option<Reply>,
}

/// What comes of a chunk of a response.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Relay {
    /// What the client gets in the chunk's place. It may be nothing yet.
    pub bytes: Vec<u8>,
    /// To send to the ledger first, as the client may act on the bytes at once. The host waits
    /// until each is answered or has failed; the answers do not matter.
    pub requests: Vec<Request>,
}

#[derive(Default)]
pub(super) struct ResponseState {
    post_response: PostResponse,
    /// A request to the ledger that the head gave rise to. It is sent when the exchange ends.
    unsent: Option<Request>,
    /// `None` until the head has come, and for a body that is not read.
    reader: Option<Box<ResponseReader>>,
    /// For an event stream that is open: when its caller was last found to be in good standing.
    stream_checked_at: Option<Timestamp>,
}

/// What a response is the answer to.
pub(super) struct ResponseContext<'a> {
    pub(super) config: &'a CompiledConfig,
    pub(super) request: &'a AcceptedRequest,
    pub(super) message: &'a MessageMeta,
}

#[derive(Default)]
pub(super) struct ResponseHead<'a> {
    pub(super) status: u16,
    content_encoding: Value<'a>,
    content_type: Value<'a>,
    location: Value<'a>,
    session: Value<'a>,
    vary: Value<'a>,
    has_length: bool,
    has_challenge: bool,
    has_cookie: bool,
}

impl Relay {
    pub(super) fn untouched(chunk: &[u8]) -> Self {
        Self { bytes: chunk.into(), requests: Vec::new() }
    }
}

impl ResponseState {
    pub(super) fn set_post_response(&mut self, post_response: PostResponse) {
        self.post_response = post_response;
    }

    /// Gives back the bytes that are reserved, but for the copy of the call that its result needs.
    pub(super) fn release(&self, reservation: &mut Reservation) {
        if !reservation.resize(self.post_response.size()) {
            reservation.release();
        }
    }

    pub(super) fn take_unsent(&mut self) -> Option<Request> {
        self.unsent.take()
    }

    pub(super) fn stream_checked_at(&self) -> Option<Timestamp> {
        self.stream_checked_at
    }

    pub(super) fn set_stream_checked_at(&mut self, time: Option<Timestamp>) {
        self.stream_checked_at = time;
    }

    pub(super) fn reads_headers(&self, context: &ResponseContext<'_>) -> bool {
        context.config.has_grants()
            || context.request.oauth.is_some()
            || context.request.meta.origin.is_some()
            || self.needs_body(context)
    }

    pub(super) fn on_head(
        &mut self,
        head: &ResponseHead<'_>,
        context: &ResponseContext<'_>,
        record: &mut Record,
    ) -> ResponsePlan {
        record.set_upstream_status(head.status);
        let mut edits = context.header_edits(head);
        let reply = head.is_redirect().then(|| context.refuse_redirect(head, record));
        // After a 5xx nobody knows whether the call ran, so nothing is refunded.
        if head.status >= 500 {
            self.post_response = PostResponse::default();
        } else if head.status >= 400 {
            self.unsent = self.post_response.close_request(&context.request.caller);
        }
        if self.needs_body(context) {
            self.reader =
                context.reader(head, self.post_response.reads_result(), &mut edits).map(Box::new);
        }
        if self.reader.is_some() && head.has_length {
            edits.remove("content-length");
        }
        ResponsePlan { edits, reads_body: self.reader.is_some(), reply }
    }

    pub(super) fn on_chunk(
        &mut self,
        chunk: &[u8],
        is_last: bool,
        caller: &Caller,
        reservation: &mut Reservation,
        record: &mut Record,
    ) -> Relay {
        let Some(reader) = &mut self.reader else { return Relay::untouched(chunk) };
        let mut bytes = reader.feed(chunk, is_last, caller.policy());
        if !reservation.resize(reader.buffered() + self.post_response.size()) {
            reader.give_up("the gateway holds too many responses (max_buffered_bytes)", &mut bytes);
            reservation.release();
        }
        if reader.met_unreadable() {
            record.set_cause("unreadable_response");
        }
        let outcome = reader.take_outcome();
        let requests =
            outcome.map(|it| std::mem::take(&mut self.post_response).requests(it, caller));
        Relay { bytes, requests: requests.unwrap_or_default() }
    }

    pub(super) fn into_findings(self) -> Findings {
        self.reader.map(|reader| reader.findings).unwrap_or_default()
    }

    fn needs_body(&self, context: &ResponseContext<'_>) -> bool {
        context.request.meta.may_be_old_transport()
            || !self.post_response.is_empty()
            || context.may_edit()
    }
}

impl ResponseContext<'_> {
    fn header_edits(&self, head: &ResponseHead<'_>) -> HeaderEdits {
        let AcceptedRequest { caller, upstream, meta, .. } = self.request;
        let mut edits = HeaderEdits::default();
        if head.is_redirect() {
            edits.remove("location");
        }
        // With grants, the server's credentials and sessions are the gateway's, not the caller's.
        if let Some(signer) = &self.config.session_signer {
            if head.has_cookie {
                edits.remove("set-cookie");
            }
            if head.has_challenge && !upstream.passes_authorization {
                edits.remove("www-authenticate");
            }
            if let Some(id) = head.session.as_deref() {
                edits.set("mcp-session-id", signer.sign(caller, &String::from_utf8_lossy(id)));
            }
        }
        if head.has_challenge && upstream.oauth.is_some() {
            edits.remove("www-authenticate");
        }
        if let Some(origin) = &meta.origin {
            http::cors(Some(origin)).for_each(|(name, value)| edits.set(name, value.to_owned()));
            let earlier = head.vary.as_deref().and_then(|vary| str::from_utf8(vary).ok());
            edits.set("vary", earlier.map_or("origin".into(), |vary| format!("{vary}, origin")));
        }
        edits
    }

    fn refuse_redirect(&self, head: &ResponseHead<'_>, record: &mut Record) -> Reply {
        let AcceptedRequest { upstream, meta, .. } = self.request;
        let location = String::from_utf8_lossy(head.location.as_deref().unwrap_or_default());
        let location = without_secrets(&location);
        let reply =
            replies::redirected(&location, self.message.id.as_ref(), meta.origin.as_deref());
        record.set_cause("upstream_redirect");
        record.set_status(reply.status);
        // A server whose URL has a secret may repeat it.
        if !upstream.has_secret_url {
            record.set_redirect(&location);
        }
        reply
    }

    /// Whether the policy could change something that may come in this response.
    fn may_edit(&self) -> bool {
        let (policy, is_modern) = (self.request.caller.policy(), self.request.meta.is_modern);
        match self.message.expects {
            Some(Expects::List(kind)) if is_modern => policy.filters(kind) || policy.redacts(),
            Some(_) if is_modern => policy.redacts(),
            // In a legacy session, a list can come out on any stream.
            _ => policy.reads_results(),
        }
    }

    /// Gives nothing for a body that cannot be read, and that may safely pass as it is.
    fn reader(
        &self,
        head: &ResponseHead<'_>,
        keeps_result: bool,
        edits: &mut HeaderEdits,
    ) -> Option<ResponseReader> {
        let (meta, expects) = (&self.request.meta, self.message.expects);
        let editing = match self.request.caller.policy().mode {
            _ if !self.may_edit() => Editing::Needless,
            Mode::Shadow => Editing::Shadow,
            Mode::Enforce => Editing::On,
        };
        // No client takes a result from any other response, and the server's own errors must pass.
        let bears_results = (200..300).contains(&head.status)
            && head.status != 202
            && expects != Some(Expects::Nothing);
        let fail_closed = editing == Editing::On && bears_results && meta.method != Method::Delete;
        let content_type = head.content_type.as_deref().unwrap_or_default();
        let is_events = http::has_type(content_type, "text/event-stream");
        let framing = match expects {
            _ if is_events => Framing::Events,
            Some(Expects::Stream) if bears_results => Framing::Unlabelled,
            _ => Framing::Whole,
        };
        let reading = Reading {
            framing,
            id: self.message.id.clone(),
            max_bytes: self.config.settings.max_response_bytes,
            editing,
            fail_closed,
            refuse_endpoint: meta.may_be_old_transport(),
            keeps_result,
        };

        let flaw = if http::is_encoded(&head.content_encoding) {
            "it has a content encoding, though none was asked for"
        } else if fail_closed
            && framing == Framing::Whole
            && !http::has_type(content_type, "application/json")
        {
            "it is labelled neither as JSON nor as an event stream"
        } else {
            return Some(ResponseReader::new(reading));
        };
        fail_closed.then(|| {
            edits.remove("content-encoding");
            if !is_events {
                edits.set("content-type", "application/json");
            }
            ResponseReader::failing(reading, flaw.into())
        })
    }
}

impl<'a> ResponseHead<'a> {
    pub(super) fn new(
        status: u16,
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        let mut head = Self { status, ..Self::default() };
        for (name, value) in headers {
            match &*http::lower_case(name) {
                b"content-encoding" => http::join(&mut head.content_encoding, value),
                b"content-length" => head.has_length = true,
                b"content-type" => http::join(&mut head.content_type, value),
                b"location" => http::join(&mut head.location, value),
                b"set-cookie" => head.has_cookie = true,
                b"vary" => http::join(&mut head.vary, value),
                b"www-authenticate" => head.has_challenge = true,
                b"mcp-session-id" => http::join(&mut head.session, value),
                _ => {}
            }
        }
        head
    }

    fn is_redirect(&self) -> bool {
        matches!(self.status, 300..=303 | 307 | 308)
    }
}
