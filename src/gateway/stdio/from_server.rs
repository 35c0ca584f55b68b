//! The server's lines: an answer goes through its request's exchange, and the rest pass as they are.

use super::envelope::{Envelope, Id};
use super::{Action, Call, CallKind, Connection, Line, State, Ticket, cancelled, outline};
use crate::Timestamp;
use crate::gateway::Exchange;
use crate::mcp::json::{Json, Node};
use crate::mcp::reply;
use crate::text::{clip, printable};

pub(super) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

impl Connection {
    /// Takes bytes from the server. The host reads none while [`Self::to_client`] is full.
    pub fn read_server(&mut self, mut chunk: &[u8], now: Timestamp) {
        let limit = self.gateway.settings().max_response_bytes;
        while let Some(line) = self.server_lines.next(&mut chunk, limit) {
            match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => {}
                Line::Whole(line) => self.on_server_line(line, now),
                Line::TooLong(outline) => {
                    let why = format!("it is larger than max_response_bytes ({limit})");
                    if !self.withhold(&outline, &why, now) {
                        self.warn(format!("a line of the server's was dropped, because {why}"));
                    }
                }
            }
        }
    }

    fn on_server_line(&mut self, line: Vec<u8>, now: Timestamp) {
        let flaw = match simdutf8::basic::from_utf8(&line).map(Json::lenient) {
            Ok(Ok(json)) => match Envelope::read(&json) {
                Some(envelope) => return self.on_server_message(&envelope, &line, now),
                None => None,
            },
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("it is not valid UTF-8".into()),
        };
        if !flaw.is_some_and(|why| self.withhold(&outline(&line), &why, now)) {
            self.actions.push_back(Action::Stray(line));
        }
    }

    fn on_server_message(&mut self, envelope: &Envelope<'_>, line: &[u8], now: Timestamp) {
        if envelope.method.is_some() {
            self.note_subscription(envelope);
            return self.to_client.push(line);
        }
        let Some(ticket) = self.awaiting(envelope.id.as_ref()) else { return };
        let Some(Call { kind, is_modern, state, .. }) = self.take(ticket) else { return };
        let State::Sent { mut exchange, reads_answer } = state else { return };

        let status = if envelope.is_lost_answer() { 502 } else { 200 };
        if !reads_answer.unwrap_or_else(|| respond(&mut exchange, status)) {
            self.to_client.push(line);
            return self.finish(exchange, now);
        }
        let relay = exchange.relay(line, true);
        let state = State::Settling { exchange, answer: relay.bytes };
        self.put(ticket, Call { kind, is_modern, state, deadline: None });
        if relay.requests.is_empty() {
            self.deliver(ticket, now);
        } else {
            self.actions.push_back(Action::Ledger(ticket, relay.requests));
        }
    }

    /// Gives the client an answer that the ledger knows of.
    pub(super) fn deliver(&mut self, ticket: Ticket, now: Timestamp) {
        if let Some(Call { state: State::Settling { answer, .. }, .. }) = self.calls.get(&ticket) {
            self.to_client.push(answer);
        }
        self.close(ticket, now);
    }

    /// The call that an answer with this id is for. Any other answer is dealt with here: nothing
    /// says what in it must be hidden, so it does not pass.
    fn awaiting(&mut self, id: Option<&Id>) -> Option<Ticket> {
        let is_sent = |ticket: &Ticket| {
            matches!(self.calls.get(ticket), Some(Call { state: State::Sent { .. }, .. }))
        };
        let ticket = id.and_then(|id| self.ids.get(&id.key)).copied().filter(is_sent);
        match id {
            _ if ticket.is_some() => {}
            // Some clients wait for the answer to a request that they have cancelled.
            Some(id) if self.abandoned.taken.remove(&id.key) => {
                let late = cancelled();
                let error = reply::error(Some(&id.written), late.cause.code(), &late.message, None);
                self.to_client.push(error);
            }
            _ => {
                let id =
                    printable(&clip(id.map_or("none", |id| id.written.as_json()), 64)).into_owned();
                self.warn(format!("the server's answer to no open request was dropped (id {id})"));
            }
        }
        ticket
    }

    /// Answers for a message that cannot be read, so that neither side waits for ever. Gives whether
    /// its outline was that of a message.
    fn withhold(&mut self, outline: &str, why: &str, now: Timestamp) -> bool {
        let json = Json::lenient(outline).ok();
        let Some(Envelope { id, method, .. }) = json.as_ref().and_then(Envelope::read) else {
            return false;
        };
        let text = format!("Toolweir withheld the server's message, because {why}.");
        let error = |id: &Id| reply::error(Some(&id.written), reply::INTERNAL_ERROR, &text, None);
        match (&id, method) {
            (Some(id), Some(_)) if !self.to_server.is_full() => self.to_server.push(error(id)),
            (Some(id), None) => {
                if let Some(ticket) = self.awaiting(Some(id)) {
                    self.to_client.push(error(id));
                    if let Some(State::Sent { exchange, .. }) =
                        self.calls.get_mut(&ticket).map(|call| &mut call.state)
                    {
                        exchange.set_cause("unreadable_response");
                    }
                    self.close(ticket, now);
                }
            }
            _ => {}
        }
        self.warn(text);
        true
    }

    fn note_subscription(&mut self, envelope: &Envelope<'_>) -> Option<()> {
        envelope.is("notifications/subscriptions/acknowledged").then_some(())?;
        let id = Id::new(envelope.param(&["_meta", SUBSCRIPTION_ID])?)?;
        let has_tools =
            envelope.param(&["notifications", "toolsListChanged"]).and_then(Node::as_bool);
        if let CallKind::Listen(_, hears) = &mut self.calls.get_mut(self.ids.get(&id.key)?)?.kind {
            *hears = has_tools?;
        }
        Some(())
    }
}

/// Tells an exchange that its answer is one JSON text, and gives whether it must read that.
pub(super) fn respond(exchange: &mut Exchange, status: u16) -> bool {
    exchange.respond(status, [(&b"content-type"[..], &b"application/json"[..])]).reads_body
}
