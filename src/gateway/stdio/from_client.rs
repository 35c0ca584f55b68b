//! The client's lines: each is judged, and then sent on or answered.

use super::envelope::{Envelope, Id};
use super::{
    Action, Call, CallKind, Connection, Line, MAX_OPEN_CALLS, PROTOCOL_TIMEOUT, STALL_TIME, State,
    Ticket, cancellation, cancelled, outline,
};
use crate::Timestamp;
use crate::gateway::exchange::{AcceptedRequest, OAuthState, RequestMeta, StdioMeta};
use crate::gateway::tokens::TokenNeed;
use crate::gateway::{Exchange, Reply, RequestHead, Step};
use crate::ledger::Answer;
use crate::mcp::elicitation::{self, UserAnswer};
use crate::mcp::json::Json;
use crate::mcp::{Cause, Message, Refusal, reply};
use crate::text::{clip, json_string};

/// Past this many questions to the user at once, a call waits for an ordinary approval.
const MAX_OPEN_QUESTIONS: usize = 20;

/// A message that is being decided.
struct Pending {
    ticket: Ticket,
    kind: CallKind,
    is_modern: bool,
    exchange: Exchange,
    line: Vec<u8>,
}

impl Connection {
    /// Whether the host is to read from the client now.
    pub fn wants_client_input(&self) -> bool {
        self.client.unread.is_empty() && !self.client.has_ended
    }

    /// Takes bytes from the client.
    pub fn read_client(&mut self, chunk: &[u8], now: Timestamp) {
        self.client.unread.extend_from_slice(chunk);
        self.read_client_lines(now);
    }

    /// Says that the client has ended its input. A call that waits for a person is dropped.
    pub fn client_ended(&mut self, now: Timestamp) {
        self.client.has_ended = true;
        self.read_client(b"\n", now);
        for ticket in self.open_tickets() {
            let state = self.calls.get(&ticket).map(|call| &call.state);
            if let Some(State::Asking { .. } | State::Judging { is_held: true, .. }) = state {
                self.cancel(ticket, now);
            }
        }
    }

    pub(super) fn read_client_lines(&mut self, now: Timestamp) {
        let mut unread = std::mem::take(&mut self.client.unread);
        let mut rest = unread.as_slice();
        while !rest.is_empty() && self.has_room(now) {
            match self.client.lines.next(&mut rest, self.gateway.settings().max_body_bytes) {
                Some(Line::Whole(line)) if line.trim_ascii().is_empty() => {}
                Some(line) => self.on_client_line(line, now),
                None => {}
            }
        }
        unread.drain(..unread.len() - rest.len());
        self.client.unread = unread;
    }

    /// Whether another line may be read. One for a stalled server is, so that it can be refused.
    fn has_room(&mut self, now: Timestamp) -> bool {
        if self.to_server.is_full() && !self.is_server_stalled(now) {
            let since = *self.server_blocked_since.get_or_insert(now);
            self.wake_by(Some(since.after(self.stall_time())));
            return false;
        }
        self.client.checking_in.is_none() && !self.to_client.is_full()
    }

    fn is_server_stalled(&self, now: Timestamp) -> bool {
        self.server_blocked_since.is_some_and(|since| now.since(since) >= self.stall_time())
    }

    fn stall_time(&self) -> std::time::Duration {
        self.timeout.map_or(STALL_TIME, |timeout| timeout.min(STALL_TIME))
    }

    fn on_client_line(&mut self, line: Line, now: Timestamp) {
        let limit = self.gateway.settings().max_body_bytes;
        let (line, mut refusal) = match line {
            Line::Whole(line) => (line, None),
            Line::TooLong(outline) => {
                let why = format!("The message is larger than max_body_bytes ({limit}).");
                (outline.into(), Some(Refusal::new(Cause::TooLarge, why)))
            }
        };
        // A server that ends lines at a CR would find other messages here than the one judged.
        if line.contains(&b'\r') {
            let why = "The message has a carriage return in it: send each on one line.";
            refusal = Some(Refusal::new(Cause::Ambiguous, why));
        }

        let outlined;
        let json = match str::from_utf8(&line).ok().and_then(|text| Json::lenient(text).ok()) {
            Some(json) => Some(json),
            None => {
                // An exchange could not name the id of this line, and its client would wait for ever.
                refusal = refusal.or_else(|| Message::index(&line).err());
                outlined = outline(&line);
                Json::lenient(&outlined).ok()
            }
        };
        let envelope = json.as_ref().and_then(Envelope::read);
        let kind = envelope.as_ref().map_or(CallKind::Malformed, CallKind::of);
        let is_modern = envelope.as_ref().is_some_and(Envelope::is_modern);
        if envelope.is_some_and(|envelope| self.intercept(&envelope, &line, now)) {
            return;
        }
        drop(json);

        self.tickets += 1;
        let Some(exchange) = self.begin(is_modern, None, now) else { return };
        let mut pending = Pending { ticket: Ticket(self.tickets), kind, is_modern, exchange, line };
        match refusal.or_else(|| self.obstacle(&pending.kind, now)) {
            Some(refusal) => {
                let id = pending.kind.request_id().map(|id| id.written.clone());
                let reply = pending.exchange.withdraw(Refusal { id, ..refusal });
                self.answer(pending, &reply, now);
            }
            None => self.judge(pending, now),
        }
    }

    /// Notes what a message says of the client, and gives whether it was for the gateway alone.
    fn intercept(&mut self, envelope: &Envelope<'_>, line: &[u8], now: Timestamp) -> bool {
        if envelope.is("initialize") {
            let capabilities = envelope.param(&["capabilities"]);
            self.client.shows_forms = capabilities.is_some_and(elicitation::shows_forms);
            let version = envelope.param(&["protocolVersion"]).and_then(|it| it.as_str());
            self.client.version = version.map(|version| clip(&version, 32).into());
        } else if envelope.is("notifications/initialized") {
            self.client.is_initialized = true;
        } else if envelope.is("notifications/cancelled") {
            let id = envelope.param(&["requestId"]).and_then(Id::new);
            if let Some(&ticket) = id.and_then(|id| self.ids.get(&id.key)) {
                self.cancel(ticket, now);
            }
        } else if let (None, Some(id)) = (&envelope.method, &envelope.id)
            && let Some(ticket) = self.question_with_id(id)
        {
            let is_plain = str::from_utf8(line).is_ok_and(|text| Json::strict(text).is_ok());
            self.on_user_answer(
                ticket,
                is_plain && envelope.result.is_some_and(elicitation::is_yes),
                now,
            );
            return true;
        }
        false
    }

    /// Why the connection cannot take this message, whatever the policy says.
    fn obstacle(&self, kind: &CallKind, now: Timestamp) -> Option<Refusal> {
        let is_taken =
            |id: &Id| self.ids.contains_key(&id.key) || self.abandoned.taken.contains(&id.key);
        if let Some(why) = self.to_server.why_closed() {
            Some(Refusal::new(Cause::ServerUnavailable, why))
        } else if self.is_server_stalled(now) {
            let why = "The server has stopped reading its input, so this message was not sent.";
            Some(Refusal::new(Cause::ServerUnavailable, why))
        } else if kind.request_id().is_some_and(is_taken) {
            let why = "An earlier request has this id, and the server has not answered it. Send \
                       this one with a new id.";
            Some(Refusal::new(Cause::Ambiguous, why))
        } else if kind.request_id().is_some() && self.calls.len() >= MAX_OPEN_CALLS {
            let why = format!("{MAX_OPEN_CALLS} requests are waiting for an answer: retry later.");
            Some(Refusal::new(Cause::Overloaded, why))
        } else {
            None
        }
    }

    /// `None` if the gateway's config is not narrowed to one caller.
    fn begin(
        &self,
        is_modern: bool,
        answer: Option<UserAnswer>,
        now: Timestamp,
    ) -> Option<Exchange> {
        let (config, client) = (&self.gateway.config, &self.client);
        let shows_forms =
            client.shows_forms && !client.has_ended && client.open_questions < MAX_OPEN_QUESTIONS;
        let meta = RequestMeta {
            is_modern,
            session: (!is_modern).then(|| self.session.clone()),
            stdio: Some(StdioMeta { shows_forms, answer, notice: self.notice.clone() }.into()),
            ..RequestMeta::default()
        };
        let caller = config.directory.anonymous.clone()?;
        let upstream = config.upstreams.first()?.clone();
        let oauth = TokenNeed::of(&upstream, &caller, &RequestHead::default()).map(OAuthState::new);
        let request = AcceptedRequest { caller, upstream, target: None, meta, oauth };
        Some(Exchange::of_line(self.gateway.clone(), request, self.client.version.as_deref(), now))
    }

    fn judge(&mut self, mut pending: Pending, now: Timestamp) {
        let step = match pending.exchange.buffer(pending.line.len()) {
            Ok(()) => pending.exchange.judge(&pending.line, now),
            Err(reply) => Step::Reply(reply),
        };
        self.take_step(pending, step, now);
    }

    pub(super) fn resume(&mut self, ticket: Ticket, answer: Option<Answer>, now: Timestamp) {
        let Some(Call { kind, is_modern, state, .. }) = self.take(ticket) else { return };
        let State::Judging { mut exchange, line, is_cancelled, .. } = state else { return };
        let step = exchange.resume(answer, now);
        let pending = Pending { ticket, kind, is_modern, exchange, line };
        match step {
            Step::Reply(_) if is_cancelled => self.finish(pending.exchange, now),
            _ if is_cancelled => self.drop_unsent(pending, now),
            step => self.take_step(pending, step, now),
        }
    }

    fn take_step(&mut self, mut pending: Pending, step: Step, now: Timestamp) {
        let (is_held, deadline, request) = match step {
            Step::Forward(permit) => {
                self.to_server.push(permit.body().unwrap_or(&pending.line));
                return self.await_answer(pending, now);
            }
            Step::Reply(reply) => {
                let Some(question) =
                    pending.exchange.take_question().filter(|_| !pending.is_modern)
                else {
                    return self.answer(pending, &reply, now);
                };
                let Pending { ticket, kind, is_modern, exchange, line } = pending;
                self.finish(exchange, now);
                self.to_client.push(question.request(&self.question_id(ticket)));
                let state = State::Asking { line, approval: question.approval };
                return self.put(ticket, Call { kind, is_modern, state, deadline: None });
            }
            Step::Ledger(request) => {
                (!request.wait().is_zero() && !request.asks_for_token(), None, Some(request))
            }
            Step::Wait(pause) => (true, Some(now.after(pause)), None),
        };
        if is_held && self.client.has_ended {
            return self.drop_unsent(pending, now);
        }
        let Pending { ticket, kind, is_modern, exchange, line } = pending;
        if exchange.is_checking_in() {
            self.client.checking_in = Some(ticket);
        }
        self.actions.extend(request.map(|request| Action::Ledger(ticket, vec![request])));
        let state = State::Judging { exchange, line, is_held, is_cancelled: false };
        self.put(ticket, Call { kind, is_modern, state, deadline });
    }

    fn await_answer(&mut self, pending: Pending, now: Timestamp) {
        let Pending { ticket, kind, is_modern, mut exchange, .. } = pending;
        let mut reads_answer = None;
        let deadline = match kind {
            CallKind::Protocol(_) => Some(now.after(self.timeout.unwrap_or(PROTOCOL_TIMEOUT))),
            // An agent that gets no answer to an order places it again, so there is no default.
            CallKind::Work(_) => self.timeout.map(|timeout| now.after(timeout)),
            CallKind::Listen(..) => {
                reads_answer = Some(super::from_server::respond(&mut exchange, 200));
                exchange.poll_timeout()
            }
            _ => return self.finish(exchange, now),
        };
        let state = State::Sent { exchange, reads_answer };
        self.put(ticket, Call { kind, is_modern, state, deadline });
    }

    /// Gives the gateway's own reply to whichever side waits for one.
    fn answer(&mut self, Pending { kind, exchange, .. }: Pending, reply: &Reply, now: Timestamp) {
        let why = || {
            let body: serde_json::Value = serde_json::from_str(&reply.body).unwrap_or_default();
            body.pointer("/error/message").and_then(|it| it.as_str()).unwrap_or_default().to_owned()
        };
        match kind {
            CallKind::Notification => self.warn(format!("a notification was not sent: {}", why())),
            CallKind::Response(id) => {
                let text = format!("Toolweir withheld the client's answer. {}", why());
                if !self.is_server_stalled(now) {
                    let error = reply::error(Some(&id.written), reply::INTERNAL_ERROR, &text, None);
                    self.to_server.push(error);
                }
                self.warn(text);
            }
            _ => self.to_client.push(&reply.body),
        }
        self.finish(exchange, now);
    }

    /// Stops a call. One that the server does not have yet never reaches it, and is refunded.
    pub(super) fn cancel(&mut self, ticket: Ticket, now: Timestamp) {
        let Some(call) = self.calls.get_mut(&ticket) else { return };
        match &mut call.state {
            // The ledger's answer says what there is to refund.
            State::Judging { is_held: false, is_cancelled, .. } => return *is_cancelled = true,
            State::Sent { exchange, .. } => {
                exchange.set_cause(Cause::Cancelled.name());
                return self.abandon(ticket, now);
            }
            State::Settling { .. } => return,
            State::Asking { .. } => {
                self.to_client.push(cancellation(&json_string(&self.question_id(ticket))));
            }
            State::Judging { .. } => {}
        }
        let Some(Call { kind, is_modern, state, .. }) = self.take(ticket) else { return };
        let (exchange, line) = match state {
            State::Judging { exchange, line, .. } => (Some(exchange), line),
            _ => (self.begin(is_modern, None, now), Vec::new()),
        };
        if let Some(exchange) = exchange {
            self.drop_unsent(Pending { ticket, kind, is_modern, exchange, line }, now);
        }
    }

    /// Ends a call that is not to be sent. Its client is told only if the server's end is the cause.
    fn drop_unsent(&mut self, mut pending: Pending, now: Timestamp) {
        let why_closed = self.to_server.why_closed();
        let refusal =
            why_closed.map_or_else(cancelled, |why| Refusal::new(Cause::ServerUnavailable, why));
        let id = pending.kind.request_id().map(|id| id.written.clone());
        let reply = pending.exchange.withdraw(Refusal { id, ..refusal });
        match why_closed {
            Some(_) => self.answer(pending, &reply, now),
            None => self.finish(pending.exchange, now),
        }
    }

    /// Judges a call again, with what its user has said.
    fn on_user_answer(&mut self, ticket: Ticket, is_yes: bool, now: Timestamp) {
        if !matches!(self.calls.get(&ticket), Some(Call { state: State::Asking { .. }, .. })) {
            return;
        }
        if let Some(Call { kind, is_modern, state: State::Asking { line, approval }, .. }) =
            self.take(ticket)
            && let Some(exchange) =
                self.begin(is_modern, Some(UserAnswer { approval, is_yes }), now)
        {
            // A new ticket gives a further question a new id.
            self.tickets += 1;
            self.judge(
                Pending { ticket: Ticket(self.tickets), kind, is_modern, exchange, line },
                now,
            );
        }
    }

    fn question_id(&self, Ticket(number): Ticket) -> String {
        format!("{}{number}", self.question_prefix)
    }

    fn question_with_id(&self, id: &Id) -> Option<Ticket> {
        let number = id.written.as_json().trim_matches('"').strip_prefix(&self.question_prefix)?;
        Some(Ticket(number.parse().unwrap_or_default()))
    }
}

impl CallKind {
    fn of(Envelope { id, method, .. }: &Envelope<'_>) -> Self {
        match (id.clone(), method.as_deref()) {
            (Some(id), None) => Self::Response(id),
            (Some(id), Some("subscriptions/listen")) => Self::Listen(id, false),
            (Some(id), Some("initialize" | "server/discover" | "ping")) => Self::Protocol(id),
            (Some(id), Some(method)) if method.ends_with("/list") => Self::Protocol(id),
            (Some(id), Some(_)) => Self::Work(id),
            (None, Some(method)) if method.starts_with("notifications/") => Self::Notification,
            (None, _) => Self::Malformed,
        }
    }
}
