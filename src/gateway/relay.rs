//! The response's half of an exchange. A body is read only where the policy needs that.

use super::admission::Aftercare;
use super::http::{self, Value};
use super::{Exchange, HeaderEdits, Reply};
use crate::ledger::Request;
use crate::mcp::{
    CallOutcome, Editing, Findings, Framing, ListKind, Message, MessageKind, Reading,
    ResponseReader, ResultFilter, reply,
};
use crate::policy::Mode;

/// What a host does with a response's head.
#[non_exhaustive]
pub struct ResponsePlan {
    /// To make before the head goes to the client.
    pub edits: HeaderEdits,
    /// Whether the body must go through [`Exchange::relay`]. If not, it streams through untouched.
    pub reads_body: bool,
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

/// What the response is watched for.
#[derive(Default)]
pub(super) struct Watch {
    /// `None` until the request has been read.
    expects: Option<Expects>,
    pub(super) aftercare: Aftercare,
    reader: Option<Box<ResponseReader>>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Expects {
    List(ListKind),
    /// Notifications, for as long as the client stays.
    Stream,
    Answer,
    Nothing,
}

impl Watch {
    pub(super) fn take_findings(&mut self) -> Findings {
        self.reader.take().map(|reader| reader.findings).unwrap_or_default()
    }

    pub(super) fn expect(&mut self, message: &Message<'_>) {
        self.expects = Some(match message.method.as_deref().and_then(ListKind::of_method) {
            Some(kind) => Expects::List(kind),
            None if matches!(message.kind, MessageKind::Listen(_)) => Expects::Stream,
            None if message.request_id().is_some() => Expects::Answer,
            None => Expects::Nothing,
        });
    }
}

#[derive(Default)]
struct ResponseHead<'a> {
    content_encoding: Value<'a>,
    content_type: Value<'a>,
    session: Value<'a>,
    vary: Value<'a>,
    has_length: bool,
    has_challenge: bool,
    has_cookie: bool,
}

impl Exchange {
    /// If not, [`Self::respond`] needs only the status, which spares a host copying the headers.
    pub fn reads_response_headers(&self) -> bool {
        self.gateway.has_grants()
            || self.wire.origin.is_some()
            || self.wire.may_be_old_transport()
            || !self.watch.aftercare.is_empty()
            || self.may_edit()
    }

    /// Takes the head of the server's response.
    pub fn respond<'a>(
        &mut self,
        status: u16,
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> ResponsePlan {
        (self.record.status, self.record.upstream_status) = (Some(status), Some(status));
        let head = ResponseHead::new(headers);
        let mut edits = HeaderEdits::default();
        self.keep_private(&head, &mut edits);
        if let Some(origin) = &self.wire.origin {
            http::cors(Some(origin)).for_each(|(name, value)| edits.set(name, value.to_owned()));
            let earlier = head.vary.as_deref().and_then(|vary| str::from_utf8(vary).ok());
            edits.set(
                "vary",
                earlier.map_or("origin".into(), |earlier| format!("{earlier}, origin")),
            );
        }
        // After a 5xx nobody knows whether the call ran.
        if status >= 500 {
            self.watch.aftercare = Aftercare::default();
        }
        self.watch.reader = self.reader(status, &head, &mut edits).map(Box::new);
        if self.watch.reader.is_some() && head.has_length {
            edits.remove("content-length");
        }
        ResponsePlan { edits, reads_body: self.watch.reader.is_some() }
    }

    /// Takes the next chunk of a body that is read. The last call has `is_last`, with or without bytes.
    pub fn relay(&mut self, chunk: &[u8], is_last: bool) -> Relay {
        let (Some(mut reader), Some(caller)) = (self.watch.reader.take(), &self.record.caller)
        else {
            return Relay { bytes: chunk.into(), requests: Vec::new() };
        };
        let mut bytes = reader.feed(chunk, is_last, &caller.grant.policy.policy);
        if !self.hold(reader.buffered()) {
            reader.give_up("the gateway holds too many responses (max_buffered_bytes)", &mut bytes);
            self.hold(0);
        }
        if reader.met_unreadable() {
            self.record.cause = Some("unreadable_response");
        }
        let requests = match reader
            .take_outcome()
            .map(|outcome| (outcome, std::mem::take(&mut self.watch.aftercare)))
        {
            Some((CallOutcome::Failed, aftercare)) => aftercare.refunds,
            Some((CallOutcome::NeedsInput(state), aftercare)) => {
                aftercare.keep(state.as_deref()).into_iter().collect()
            }
            Some((CallOutcome::Succeeded, _)) | None => Vec::new(),
        };
        self.watch.reader = Some(reader);
        Relay { bytes, requests }
    }

    /// The answer for a request that was forwarded, and got no response.
    pub fn upstream_failed(&mut self) -> Reply {
        self.record.cause = Some("upstream_unreachable");
        let text = "The server did not answer. The request may or may not have reached it.";
        self.reply(502, reply::error(self.id.as_ref(), reply::INTERNAL_ERROR, text, None))
    }

    /// With grants, the server's credentials and sessions are the gateway's, and not the caller's.
    fn keep_private(&self, head: &ResponseHead<'_>, edits: &mut HeaderEdits) {
        let Some((sealer, caller)) = self.gateway.sealer.as_ref().zip(self.record.caller.as_ref())
        else {
            return;
        };
        if head.has_cookie {
            edits.remove("set-cookie");
        }
        if head.has_challenge
            && !self.record.upstream.as_ref().is_some_and(|it| it.passes_authorization)
        {
            edits.remove("www-authenticate");
        }
        if let Some(id) = head.session.as_deref() {
            edits.set("mcp-session-id", sealer.seal(caller, &String::from_utf8_lossy(id)));
        }
    }

    fn expects(&self) -> Option<Expects> {
        if self.wire.is_get { Some(Expects::Stream) } else { self.watch.expects }
    }

    fn may_edit(&self) -> bool {
        let Some(caller) = &self.record.caller else { return false };
        let policy = &caller.grant.policy.policy;
        // In a legacy session, a list can come out on any stream.
        match self.expects() {
            Some(Expects::List(kind)) if self.wire.is_modern => {
                policy.filters(kind) || policy.redacts()
            }
            Some(_) if self.wire.is_modern => policy.redacts(),
            _ => policy.reads_results(),
        }
    }

    fn reader(
        &mut self,
        status: u16,
        head: &ResponseHead<'_>,
        edits: &mut HeaderEdits,
    ) -> Option<ResponseReader> {
        let policy = &self.record.caller.as_ref()?.grant.policy.policy;
        let (expects, may_edit) = (self.expects(), self.may_edit());
        let editing = match policy.mode {
            _ if !may_edit => Editing::Needless,
            Mode::Shadow => Editing::Shadow,
            Mode::Enforce => Editing::On,
        };
        let refuse_endpoint = self.wire.may_be_old_transport();
        if !may_edit && !refuse_endpoint && self.watch.aftercare.is_empty() {
            return None;
        }

        // No client takes a result from any other response, and the server's own errors must pass.
        let bears_results =
            (200..300).contains(&status) && status != 202 && expects != Some(Expects::Nothing);
        let fail_closed =
            editing == Editing::On && bears_results && (self.wire.is_post || self.wire.is_get);
        let content_type = head.content_type.as_deref().unwrap_or_default();
        let is_events = http::has_type(content_type, "text/event-stream");
        let framing = match expects {
            _ if is_events => Framing::Events,
            Some(Expects::Stream) if bears_results => Framing::Unlabelled,
            _ => Framing::Whole,
        };
        let (id, max_bytes) = (self.id.clone(), self.gateway.settings.max_response_bytes);
        let reading = Reading { framing, id, max_bytes, editing, fail_closed, refuse_endpoint };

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
    fn new(headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let mut head = Self::default();
        for (name, value) in headers {
            match &*http::lower_case(name) {
                b"content-encoding" => http::join(&mut head.content_encoding, value),
                b"content-length" => head.has_length = true,
                b"content-type" => http::join(&mut head.content_type, value),
                b"set-cookie" => head.has_cookie = true,
                b"vary" => http::join(&mut head.vary, value),
                b"www-authenticate" => head.has_challenge = true,
                b"mcp-session-id" => http::join(&mut head.session, value),
                _ => {}
            }
        }
        head
    }
}
