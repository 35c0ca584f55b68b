//! One HTTP stream: turns Envoy's callbacks into the steps of an exchange.

use std::cell::RefCell;
use std::rc::Rc;

use proxy_wasm::hostcalls;
use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::{Action, BufferType, LogLevel, MapType};
use toolweir::Timestamp;
use toolweir::gateway::{
    AuditSink, Exchange, HeaderEdits, Opening, Permit, Reply, RequestHead, Step,
};
use toolweir::ledger::Request;

use crate::callout::{Response, Token};
use crate::headers::Headers;
use crate::plugin::Plugin;
use crate::{identity, shared_data, system};

/// Shared, because the root wakes a stream that is held.
pub(crate) struct Filter {
    id: u32,
    plugin: Option<Rc<Plugin>>,
    stream: Option<Rc<RefCell<Stream>>>,
}

pub(crate) struct Stream {
    pub(crate) id: u32,
    plugin: Rc<Plugin>,
    exchange: Exchange,
    phase: Phase,
    /// `None` unless the response's body is read.
    outbox: Option<Outbox>,
}

enum Phase {
    /// A copy of the body so far. Envoy keeps the bytes that it will forward.
    Collecting(Vec<u8>),
    /// All of the body, while the plugin is starting.
    Parked(Vec<u8>),
    Asking(Token),
    Sleeping(Timestamp),
    Forwarded,
    /// Our own reply comes through the response callbacks too.
    Replied,
}

/// A response waits here and not in Envoy's buffer, whose limit is far below ours.
#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    /// The calls to the ledger that must end before the bytes go.
    calls: Vec<Token>,
    /// Outside the body's callback, Envoy has a buffer to write to only after a pause.
    is_paused: bool,
}

impl Filter {
    pub(crate) fn new(id: u32, plugin: Option<Rc<Plugin>>) -> Self {
        Self { id, plugin, stream: None }
    }

    /// Without a stream, the path is bypassed.
    fn with_stream(&self, act: impl FnOnce(&mut Stream) -> Action) -> Action {
        let Some(stream) = &self.stream else {
            return if self.plugin.is_some() { Action::Continue } else { Action::Pause };
        };
        let mut inner = stream.borrow_mut();
        let is_asleep = |phase: &Phase| matches!(phase, Phase::Parked(_) | Phase::Sleeping(_));
        let was_asleep = is_asleep(&inner.phase);
        let action = act(&mut inner);
        if is_asleep(&inner.phase) && !was_asleep {
            inner.plugin.held.borrow_mut().push(Rc::downgrade(stream));
        }
        action
    }
}

impl HttpContext for Filter {
    fn on_http_request_headers(&mut self, _: usize, is_last: bool) -> Action {
        let Some(plugin) = self.plugin.clone() else {
            self.send_http_response(
                503,
                Vec::new(),
                Some(b"Toolweir has no valid configuration.\n"),
            );
            return Action::Pause;
        };
        let headers = Headers::of(MapType::HttpRequestHeaders);
        let claims = (!plugin.gateway.issuers().is_empty()).then(identity::claims);
        let peer = plugin.gateway.reads_peers().then(identity::peer).flatten();
        let mut head =
            RequestHead::new(headers.get(":method"), headers.get(":path"), headers.iter());
        claims.iter().flatten().for_each(|claims| head.add_claims(claims));
        peer.iter().for_each(|uri| head.set_peer(uri));
        let (exchange, opening) = plugin.gateway.begin(&head, system::now());
        let holds_headers = plugin.gateway.settings().hold_headers;
        let mut stream = Stream {
            id: self.id,
            plugin,
            exchange,
            phase: Phase::Collecting(Vec::new()),
            outbox: None,
        };
        let action = match opening {
            Opening::Bypass(edits) => {
                edit(MapType::HttpRequestHeaders, &edits);
                return Action::Continue;
            }
            Opening::Reply(reply) => stream.reply(&reply),
            Opening::Inspect(edits) => {
                edit(MapType::HttpRequestHeaders, &edits);
                match (is_last, holds_headers) {
                    (true, _) => stream.judge(),
                    (false, true) => Action::Pause,
                    // Unless Envoy is told to allow it, a pause here would never end.
                    (false, false) => {
                        stream.exchange.head_released();
                        Action::Continue
                    }
                }
            }
        };
        self.stream = Some(Rc::new(RefCell::new(stream)));
        action
    }

    fn on_http_request_body(&mut self, size: usize, is_last: bool) -> Action {
        self.with_stream(|stream| stream.collect(size, is_last))
    }

    /// With trailers, no part of the body says that it is the last.
    fn on_http_request_trailers(&mut self, _: usize) -> Action {
        self.with_stream(Stream::judge)
    }

    fn on_http_response_headers(&mut self, _: usize, _: bool) -> Action {
        self.with_stream(Stream::respond);
        Action::Continue
    }

    fn on_http_response_body(&mut self, size: usize, is_last: bool) -> Action {
        self.stream
            .as_ref()
            .map_or(Action::Continue, |stream| stream.borrow_mut().relay(Some(size), is_last))
    }

    fn on_http_response_trailers(&mut self, _: usize) -> Action {
        self.stream
            .as_ref()
            .map_or(Action::Continue, |stream| stream.borrow_mut().relay(None, true))
    }

    /// Envoy calls this however the stream has ended.
    fn on_log(&mut self) {
        if let Some(stream) = self.stream.take().and_then(Rc::into_inner) {
            stream.into_inner().finish();
        }
    }
}

impl Context for Filter {
    fn on_http_call_response(&mut self, token: Token, headers: usize, body_size: usize, _: usize) {
        self.with_stream(|stream| {
            stream.on_callout(Response { token, headers, body_size });
            Action::Pause
        });
    }
}

impl Stream {
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Parked(_) | Phase::Asking(_) | Phase::Sleeping(_))
    }

    pub(crate) fn wake(&mut self, now: Timestamp) {
        let step = match &self.phase {
            Phase::Parked(body) if !self.plugin.is_starting.get() => self.exchange.judge(body, now),
            Phase::Sleeping(until) if *until <= now => self.exchange.resume(None, now),
            _ => return,
        };
        self.resume(step, now);
    }

    pub(crate) fn on_callout(&mut self, response: Response) {
        if matches!(self.phase, Phase::Asking(token) if token == response.token) {
            let now = system::now();
            let step = self.exchange.resume(response.answer(), now);
            self.resume(step, now);
        } else if let Some(outbox) =
            self.outbox.as_mut().filter(|outbox| outbox.calls.contains(&response.token))
        {
            outbox.calls.retain(|token| *token != response.token);
            if outbox.calls.is_empty() {
                outbox.write();
                let _ = hostcalls::resume_http_response();
            }
        }
    }

    /// `size` is that of all the body so far.
    fn collect(&mut self, size: usize, is_last: bool) -> Action {
        let Phase::Collecting(body) = &mut self.phase else { return Action::Pause };
        if let Err(reply) = self.exchange.buffer(size) {
            return self.reply(&reply);
        }
        let chunk = read(BufferType::HttpRequestBody, body.len(), size);
        if body.is_empty() {
            *body = chunk
        } else {
            body.extend(chunk)
        }
        if is_last { self.judge() } else { Action::Pause }
    }

    fn judge(&mut self) -> Action {
        let Phase::Collecting(body) = &mut self.phase else { return Action::Pause };
        if self.plugin.is_starting.get() && !body.is_empty() {
            self.phase = Phase::Parked(std::mem::take(body));
            return Action::Pause;
        }
        let now = system::now();
        let step = self.exchange.judge(body, now);
        self.follow(step, now).map_or(Action::Pause, |_: Permit| Action::Continue)
    }

    fn resume(&mut self, step: Step, now: Timestamp) {
        if self.follow(step, now).is_some() {
            let _ = hostcalls::resume_http_request();
        }
    }

    /// Takes steps until the request may be forwarded, or must wait, or has been answered.
    fn follow(&mut self, mut step: Step, now: Timestamp) -> Option<Permit> {
        loop {
            let answer = match (step, &self.plugin.ledger) {
                (Step::Forward(permit), _) => {
                    self.phase = Phase::Forwarded;
                    return Some(permit);
                }
                (Step::Reply(reply), _) => {
                    self.reply(&reply);
                    return None;
                }
                (Step::Wait(duration), _) => {
                    self.phase = Phase::Sleeping(now.after(duration));
                    return None;
                }
                (Step::Ledger(request), None) => shared_data::apply(&request, now),
                (Step::Ledger(request), Some(ledger)) => match ledger.send(&request) {
                    Some(token) => {
                        self.phase = Phase::Asking(token);
                        return None;
                    }
                    None => None,
                },
            };
            step = self.exchange.resume(answer, now);
        }
    }

    fn reply(&mut self, reply: &Reply) -> Action {
        (self.phase, self.outbox) = (Phase::Replied, None);
        let headers = reply.headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let body = Some(reply.body.as_bytes()).filter(|body| !body.is_empty());
        let _ = hostcalls::send_http_response(reply.status.into(), headers, body);
        Action::Pause
    }

    fn respond(&mut self) -> Action {
        if !matches!(self.phase, Phase::Replied) {
            let headers = Headers::of(MapType::HttpResponseHeaders);
            let status =
                str::from_utf8(headers.get(":status")).ok().and_then(|status| status.parse().ok());
            let plan = self.exchange.respond(status.unwrap_or(502), headers.iter());
            edit(MapType::HttpResponseHeaders, &plan.edits);
            self.outbox = plan.reads_body.then(Outbox::default);
        }
        Action::Continue
    }

    /// `size` is `None` for the trailers, which bring no bytes.
    fn relay(&mut self, size: Option<usize>, is_last: bool) -> Action {
        let Some(outbox) = &mut self.outbox else { return Action::Continue };
        let relay =
            self.exchange.relay(&read(BufferType::HttpResponseBody, 0, size.unwrap_or(0)), is_last);
        outbox.bytes.extend(relay.bytes);
        outbox
            .calls
            .extend(relay.requests.iter().filter_map(|request| tell(&self.plugin, request)));

        outbox.is_paused |= size.is_some();
        if outbox.calls.is_empty() && (is_last || !outbox.bytes.is_empty()) {
            outbox.write();
            return Action::Continue;
        }
        if size.is_some() {
            let _ = hostcalls::set_buffer(BufferType::HttpResponseBody, 0, usize::MAX, b"");
        }
        Action::Pause
    }

    fn finish(self) {
        let Self { plugin, exchange, .. } = self;
        let ending = exchange.finish(system::now());
        for request in &ending.requests {
            tell(&plugin, request);
        }
        plugin.metrics.borrow_mut().count(&ending);
        let Some(mut line) = ending.record.map(|record| record.to_json()) else { return };
        if plugin.gateway.settings().audit_to == AuditSink::FilterState {
            // With the line feed in here, a request that has no record leaves no blank line.
            line.push('\n');
            let _ = hostcalls::set_property(vec!["toolweir"], Some(line.as_bytes()));
        } else {
            // Meshes hide what is below a warning.
            system::log(LogLevel::Warn, &line);
        }
    }
}

impl Outbox {
    /// After trailers that follow a released chunk, all that is lost is an event that was cut short.
    fn write(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        if std::mem::take(&mut self.is_paused) {
            let _ = hostcalls::set_buffer(BufferType::HttpResponseBody, 0, usize::MAX, &bytes);
        }
    }
}

/// Sends a request whose answer does not matter. Gives its token, if it is still under way.
fn tell(plugin: &Plugin, request: &Request) -> Option<Token> {
    match &plugin.ledger {
        Some(ledger) => ledger.send(request),
        None => shared_data::apply(request, system::now()).and(None),
    }
}

fn read(buffer: BufferType, start: usize, end: usize) -> Vec<u8> {
    let bytes = (start < end).then(|| hostcalls::get_buffer(buffer, start, end - start).ok()?);
    bytes.flatten().unwrap_or_default()
}

fn edit(map: MapType, edits: &HeaderEdits) {
    for (name, value) in edits.iter() {
        let _ = hostcalls::set_map_value(map, name, value);
    }
}
