//! One HTTP stream: turns Envoy's callbacks into the steps of an exchange.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::{AuditSink, Exchange, Interrupt, Opening, Reply, RequestHead, Step};
use toolweir::ledger::Answer;

use crate::host::{self, Buffer, Headers, Level, Token};
use crate::identity;
use crate::plugin::{Plugin, Sent};
use crate::response::ResponseRelay;
use crate::vm::Action;

/// A reply that waits for the rest of a refused body goes once the client has been quiet this long.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);
/// A body of up to this size fits in the sockets' buffers, so its sender needs no draining.
const SMALL_BODY: usize = 64 << 10;

pub(crate) struct Stream {
    id: u32,
    plugin: Rc<Plugin>,
    exchange: Exchange,
    phase: Phase,
    /// `None` unless the response's body is read.
    relay: Option<ResponseRelay>,
}

pub(crate) enum Begun {
    Open(Rc<RefCell<Stream>>, Action),
    Bypassed,
    /// A head that cannot be held takes its server's token along, which is being fetched.
    AwaitsToken(Rc<Plugin>),
}

enum Phase {
    /// With a copy of the body so far. Envoy keeps the bytes that it will forward.
    Collecting(Vec<u8>),
    /// The request is refused, and its reply waits until the client has finished sending.
    Draining {
        reply: Reply,
        bytes_left: usize,
        until: Timestamp,
    },
    AwaitingLedger(Token),
    Sleeping(Timestamp),
    Forwarded,
    /// Our own reply comes through the response callbacks too.
    Replied,
}

impl Stream {
    /// Takes the request's headers. `may_park` says whether they may still wait for a token.
    pub(crate) fn begin(id: u32, plugin: Rc<Plugin>, is_last: bool, may_park: bool) -> Begun {
        let (gateway, headers) = (&plugin.gateway, host::headers(Headers::Request));
        let claims = (!gateway.issuers().is_empty()).then(identity::claims);
        let peer = gateway.reads_peers().then(identity::peer).flatten();
        let mut head =
            RequestHead::new(headers.get(":method"), headers.get(":path"), headers.iter());
        claims.iter().flatten().for_each(|claims| head.add_claims(claims));
        peer.iter().for_each(|uri| head.set_peer(uri));
        let (holds_head, now) = (gateway.settings().hold_headers, host::now());
        let needed =
            (may_park && !holds_head).then(|| gateway.token_for_head(&head, now)).flatten();
        if needed.is_some_and(|needed| plugin.ask_for_token(needed, id)) {
            return Begun::AwaitsToken(plugin);
        }
        let (exchange, opening) = gateway.begin(&head, now);

        let mut stream =
            Self { id, plugin, exchange, phase: Phase::Collecting(Vec::new()), relay: None };
        let action = match opening {
            Opening::Bypass(edits) => {
                host::edit_headers(Headers::Request, &edits);
                return Begun::Bypassed;
            }
            Opening::Reply(reply) => {
                let is_small =
                    headers.number("content-length").is_some_and(|it: usize| it <= SMALL_BODY);
                if is_last || is_small { stream.reply(reply) } else { stream.reply_early(reply) }
            }
            Opening::Inspect(edits) => {
                host::edit_headers(Headers::Request, &edits);
                match (is_last, holds_head) {
                    (true, _) => stream.on_request_end(),
                    (false, true) => Action::Pause,
                    // Unless Envoy is told to allow it, no body would follow a pause here.
                    (false, false) => {
                        stream.exchange.head_released();
                        Action::Forward
                    }
                }
            }
        };
        Begun::Open(Rc::new(stream.into()), action)
    }

    pub(crate) fn on_request_body(&mut self, size: usize, is_last: bool) -> Action {
        match &mut self.phase {
            Phase::Collecting(body) => match self.exchange.buffer(size) {
                Ok(()) if body.is_empty() => *body = host::read(Buffer::RequestBody, 0, size),
                Ok(()) => body.extend(host::read(Buffer::RequestBody, body.len(), size)),
                Err(reply) if is_last => return self.reply(reply),
                Err(reply) => {
                    return match self.reply_early(reply) {
                        Action::Pause => Action::Discard { size },
                        reply => reply,
                    };
                }
            },
            Phase::Draining { bytes_left, until, .. } if !is_last && size <= *bytes_left => {
                *bytes_left -= size;
                *until = host::now().after(DRAIN_PATIENCE);
                return Action::Discard { size };
            }
            Phase::Draining { .. } => return self.on_request_end(),
            _ => return Action::Pause,
        }
        if is_last { self.on_request_end() } else { Action::Pause }
    }

    pub(crate) fn on_request_end(&mut self) -> Action {
        match std::mem::replace(&mut self.phase, Phase::Replied) {
            Phase::Collecting(body) => {
                let now = host::now();
                let step = self.exchange.judge(&body, now);
                self.follow(step, now)
            }
            Phase::Draining { reply, .. } => self.reply(reply),
            other => {
                self.phase = other;
                Action::Pause
            }
        }
    }

    pub(crate) fn on_response_headers(&mut self) -> Action {
        if matches!(self.phase, Phase::Replied | Phase::Draining { .. }) {
            self.phase = Phase::Replied;
            return Action::Deliver;
        }
        let headers = host::headers(Headers::Response);
        let status = headers.number(":status").unwrap_or(502);
        if status >= 400 && self.on_local_reply(status) {
            self.phase = Phase::Replied;
            return Action::Deliver;
        }
        let plan = self.exchange.respond(status, headers.iter());
        if let Some(reply) = plan.reply {
            return self.reply(reply);
        }
        host::edit_headers(Headers::Response, &plan.edits);
        self.relay = plan.reads_body.then(|| ResponseRelay::new(self.id, &headers));
        Action::Deliver
    }

    pub(crate) fn on_response_body(&mut self, size: usize, is_last: bool) -> Action {
        let Some(relay) = &mut self.relay else { return Action::Deliver };
        relay.on_chunk(&mut self.exchange, &self.plugin, size, is_last)
    }

    pub(crate) fn on_response_trailers(&mut self) -> Action {
        let Some(relay) = &mut self.relay else { return Action::Deliver };
        relay.on_trailers(&mut self.exchange, &self.plugin)
    }

    pub(crate) fn on_callout(&mut self, token: Token, answer: Option<Answer>) -> Action {
        if matches!(self.phase, Phase::AwaitingLedger(awaited) if awaited == token) {
            return self.resume(answer, host::now());
        }
        self.relay.as_mut().map_or(Action::Pause, |relay| relay.on_callout(token))
    }

    pub(crate) fn plugin_id(&self) -> u32 {
        self.plugin.id
    }

    /// When to call [`Self::on_timer`]. Only a callback of the stream's own changes it.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let own = match self.phase {
            Phase::Replied => return None,
            Phase::Draining { until, .. } | Phase::Sleeping(until) => Some(until),
            _ => None,
        };
        own.into_iter().chain(self.exchange.poll_timeout()).min()
    }

    pub(crate) fn on_timer(&mut self, now: Timestamp) -> Action {
        match (self.exchange.handle_timeout(now), &self.phase) {
            (Some(Interrupt::Reply(reply)), _) => self.reply(reply),
            (Some(Interrupt::EndStream), _) => Action::Reset,
            (None, Phase::Draining { .. }) => self.on_request_end(),
            (None, Phase::Sleeping(until)) if *until <= now => self.resume(None, now),
            (None, _) => Action::Pause,
        }
    }

    pub(crate) fn finish(self) {
        let Self { id, plugin, exchange, .. } = self;
        let now = host::now();
        let ending = exchange.finish(now);
        for request in &ending.requests {
            plugin.send(request, id, now);
        }
        plugin.transmit(now);
        plugin.metrics.borrow_mut().count(&ending);
        ending.flush.into_iter().for_each(|flush| plugin.schedule(flush, now));
        let Some(mut line) = ending.record.map(|record| record.to_json()) else { return };
        if plugin.gateway.settings().audit_to == AuditSink::FilterState {
            // With the line feed in here, a request that has no record leaves no blank line.
            line.push('\n');
            host::set_filter_state("toolweir", &line);
        } else {
            // Meshes hide what is below a warning.
            host::log(Level::Warn, &line);
        }
    }

    /// Gives whether the response is Envoy's own refusal of the request, and tells the core of it.
    fn on_local_reply(&mut self, status: u16) -> bool {
        match &*host::property(&["response", "code_details"]).unwrap_or_default() {
            b"route_not_found" | b"cluster_not_found" => {
                let path = host::property(&["request", "path"]).unwrap_or_default();
                self.exchange.not_routed(&path, status);
                true
            }
            // Envoy's own buffer limit is below max_body_bytes, and the body has passed it.
            b"request_payload_too_large" => self.exchange.buffer(usize::MAX).is_err(),
            _ => false,
        }
    }

    fn resume(&mut self, answer: Option<Answer>, now: Timestamp) -> Action {
        let step = self.exchange.resume(answer, now);
        self.follow(step, now)
    }

    /// Takes steps until the request may be forwarded, or must wait, or is to be answered.
    fn follow(&mut self, mut step: Step, now: Timestamp) -> Action {
        loop {
            let sent = match step {
                Step::Forward(permit) => {
                    host::edit_headers(Headers::Request, permit.headers());
                    if let Some(body) = permit.body() {
                        host::write(Buffer::RequestBody, body.len(), body);
                    }
                    self.phase = Phase::Forwarded;
                    return Action::Forward;
                }
                Step::Reply(reply) => return self.reply(reply),
                Step::Wait(duration) => {
                    self.phase = Phase::Sleeping(now.after(duration));
                    return Action::Pause;
                }
                Step::Ledger(request) => self.plugin.send(&request, self.id, now),
            };
            match sent {
                Sent::Done(answer) => step = self.exchange.resume(answer, now),
                Sent::Pending(token) => {
                    self.phase = Phase::AwaitingLedger(token);
                    return Action::Pause;
                }
            }
        }
    }

    fn reply(&mut self, reply: Reply) -> Action {
        self.phase = Phase::Replied;
        self.relay = None;
        Action::Reply(reply)
    }

    /// Replies to a client that is still sending. In HTTP/1.1 Envoy would close the connection, and
    /// a client that reads only once it has sent everything would see a reset, and no reply.
    fn reply_early(&mut self, reply: Reply) -> Action {
        let protocol = host::property(&["request", "protocol"]).unwrap_or_default();
        let bytes_left = self.exchange.drain_limit();
        if bytes_left == 0 || !protocol.starts_with(b"HTTP/1") {
            return self.reply(reply);
        }
        self.phase =
            Phase::Draining { reply, bytes_left, until: host::now().after(DRAIN_PATIENCE) };
        Action::Pause
    }
}
