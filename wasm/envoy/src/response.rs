//! Carries a response's body through the core, whatever Envoy's buffer limit is.
//!
//! Envoy fails a stream whose paused response outgrows that limit. So a part of a message waits in
//! the core, and an empty chunk goes on in its place. A whole message replaces the chunk that
//! completes it, which no limit applies to.

use toolweir::gateway::{Exchange, Relay};

use crate::header_map::HeaderMap;
use crate::host::{self, Buffer, Token};
use crate::json_end::JsonEnd;
use crate::plugin::{Plugin, Sent};
use crate::vm::{Action, Flow};

/// A body of up to this size is taken to fit in Envoy's buffer.
const SMALL_BODY: usize = 8 << 10;

pub(crate) struct ResponseRelay {
    stream: u32,
    /// The callouts to the ledger that must end before the client gets more.
    callouts: Vec<Token>,
    /// `None` unless trailers may follow the body.
    trailers: Option<Trailers>,
}

/// If trailers follow a body, no chunk says that it is the last. And when they come, Envoy has a
/// place for more bytes only if the chunk before them was paused. So a small JSON body is paused
/// once its brackets have closed, and a large one is taken to end there.
#[derive(Default)]
struct Trailers {
    json_end: JsonEnd,
    body_size: usize,
    is_paused: bool,
}

impl ResponseRelay {
    pub(crate) fn new(stream: u32, headers: &HeaderMap) -> Self {
        let has = |name| !headers.get(name).is_empty();
        // In HTTP/1.1 trailers are announced. In HTTP/2 any body may have them.
        let may_have_trailers = has("trailer") || !has("transfer-encoding");
        Self { stream, callouts: Vec::new(), trailers: may_have_trailers.then(Trailers::default) }
    }

    pub(crate) fn on_chunk(
        &mut self,
        exchange: &mut Exchange,
        plugin: &Plugin,
        size: usize,
        is_last: bool,
    ) -> Action {
        let chunk = host::read(Buffer::ResponseBody, 0, size);
        let Some(trailers) = self.trailers.as_mut().filter(|_| !is_last) else {
            let relay = exchange.relay(&chunk, is_last);
            if relay.bytes == chunk && relay.requests.is_empty() && self.callouts.is_empty() {
                return Action::Deliver;
            }
            return self.write(relay, plugin, size, Flow::PauseWithBackpressure);
        };
        trailers.body_size += size;
        let (is_whole, is_small) =
            (trailers.json_end.is_reached_by(&chunk), trailers.body_size <= SMALL_BODY);
        let relay = exchange.relay(&chunk, is_whole && !is_small);
        trailers.is_paused = is_small && (is_whole || trailers.is_paused) && relay.bytes.is_empty();
        if trailers.is_paused {
            return Action::Replace { size, bytes: relay.bytes, then: Flow::Pause };
        }
        self.write(relay, plugin, size, Flow::PauseWithBackpressure)
    }

    /// After a chunk that was not paused, all that is lost is a message that was cut short.
    pub(crate) fn on_trailers(&mut self, exchange: &mut Exchange, plugin: &Plugin) -> Action {
        let relay = exchange.relay(b"", true);
        match self.trailers.take() {
            Some(Trailers { is_paused: true, .. }) => self.write(relay, plugin, 0, Flow::Pause),
            _ if self.callouts.is_empty() => Action::Deliver,
            _ => Action::Pause,
        }
    }

    pub(crate) fn on_callout(&mut self, token: Token) -> Action {
        let was_last = self.callouts == [token];
        self.callouts.retain(|other| *other != token);
        if was_last { Action::Deliver } else { Action::Pause }
    }

    /// Puts the core's bytes in place of `size` others. They wait for the ledger with `pause`.
    fn write(&mut self, relay: Relay, plugin: &Plugin, size: usize, pause: Flow) -> Action {
        for request in &relay.requests {
            if let Sent::Pending(token) = plugin.send(request, self.stream, host::now()) {
                self.callouts.push(token);
            }
        }
        let then = if self.callouts.is_empty() { Flow::Continue } else { pause };
        Action::Replace { size, bytes: relay.bytes, then }
    }
}
