//! A response's body on its way through the Worker.
//!
//! workerd learns that a client has closed its connection only when a write to it fails. So a quiet
//! event stream is sent a comment line now and then, and when its session opens another stream,
//! which the server would refuse while the first is open.

use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::Interrupt;
use wasm_bindgen::{JsCast, JsValue};
use worker::Result;
use worker::js_sys::{Array, Function, Map, Promise, Uint8Array};
use worker::web_sys::{ReadableStream, ReadableStreamDefaultReader, WritableStreamDefaultWriter};

use super::Call;
use crate::js::{self, IdentityTransformStream, ReadResult};
use crate::timer::now;

/// A line that every reader of an event stream ignores.
const COMMENT: &[u8] = b":\n";
/// How long a stream may be quiet before it is sent a comment.
const QUIET_TIME: Duration = Duration::from_secs(20);
/// How long a session's new stream waits for a comment to close its earlier one.
const CLOSING_TIME: Duration = Duration::from_millis(250);

pub(super) struct Pump {
    reader: ReadableStreamDefaultReader,
    writer: WritableStreamDefaultWriter,
    /// Whether the core reads the body. If not, chunks pass as they are.
    is_read: bool,
    pub(super) sends_comments: bool,
    is_at_line_start: bool,
    next_comment: Timestamp,
}

/// For each session id that a client sent, a function that wakes its quiet GET stream.
#[derive(Default)]
pub(crate) struct OpenStreams(Map);

/// Why a pump stops before its body ends.
enum StreamEnd {
    /// The core has ended the stream, or the client is to open a new one.
    Closed,
    /// The client or the server has broken its connection.
    Broken,
}

impl Pump {
    /// Also gives the stream that the client reads.
    pub(super) fn new(source: &ReadableStream, is_read: bool) -> Result<(Self, ReadableStream)> {
        let pipe = IdentityTransformStream::new();
        let pump = Self {
            reader: source.get_reader().unchecked_into(),
            writer: pipe.writable().get_writer()?,
            is_read,
            sends_comments: false,
            is_at_line_start: true,
            next_comment: now().after(QUIET_TIME),
        };
        Ok((pump, pipe.readable()))
    }

    fn write(&mut self, bytes: &Uint8Array) -> Promise {
        if self.sends_comments {
            self.is_at_line_start = bytes.at(-1) == Some(b'\n');
            self.next_comment = now().after(QUIET_TIME);
        }
        self.writer.write_with_chunk(bytes)
    }
}

impl Call {
    pub(super) async fn relay(mut self, mut pump: Pump) {
        self.waiter.watch_client();
        let last = self.pump(&mut pump).await;
        // The audit line comes before the last bytes, after which the client may look for it.
        self.finish_in_background();
        let Pump { reader, writer, .. } = pump;
        js::detach(&match last {
            Ok(Some(bytes)) => Array::of2(&writer.write_with_chunk(&bytes), &writer.close()),
            Ok(None) => Array::of1(&writer.close()),
            Err(StreamEnd::Closed) => Array::of2(&writer.close(), &reader.cancel()),
            Err(StreamEnd::Broken) => Array::of2(&writer.abort(), &reader.cancel()),
        });
    }

    /// Has the session's earlier stream, if this isolate holds one, find out whether its client
    /// is still there.
    pub(super) async fn wake_earlier_stream(&mut self) {
        let Some(id) = self.session() else { return };
        let Ok(wake) = self.isolate.streams.0.get(&id).dyn_into::<Function>() else { return };
        self.isolate.streams.0.delete(&id);
        if wake.call0(&JsValue::UNDEFINED).is_ok() {
            self.waiter.sleep(CLOSING_TIME).await;
        }
    }

    /// Relays the body, and gives its last bytes unwritten.
    async fn pump(&mut self, pump: &mut Pump) -> Result<Option<Uint8Array>, StreamEnd> {
        loop {
            let result = self.read(pump).await?;
            let is_last = result.done();
            let mut bytes = result.value();
            if pump.is_read {
                let chunk = bytes.map(|chunk| chunk.to_vec()).unwrap_or_default();
                let relay = self.exchange.relay(&chunk, is_last);
                bytes = (!relay.bytes.is_empty()).then(|| relay.bytes.as_slice().into());
                self.isolate.objects.apply_all(&relay.requests).await;
            }
            if is_last {
                return Ok(bytes);
            }
            if let Some(bytes) = bytes {
                self.write(pump, &bytes).await?;
            }
        }
    }

    async fn read(&mut self, pump: &mut Pump) -> Result<ReadResult, StreamEnd> {
        let read = pump.reader.read();
        loop {
            self.check_stream()?;
            let comment = Some(pump.next_comment).filter(|_| pump.sends_comments);
            let wake = comment.into_iter().chain(self.exchange.poll_timeout()).min();
            let listed = if pump.sends_comments { self.list_stream(wake) } else { None };
            let settled = self.waiter.race(&read, wake).await;
            let is_woken = listed.is_some_and(|entry| !self.unlist_stream(&entry));
            if let Some(settled) = settled {
                self.check_stream()?;
                return settled.map(JsCast::unchecked_into).map_err(|_| StreamEnd::Broken);
            }
            if is_woken || comment.is_some_and(|due| due <= now()) {
                pump.next_comment = now().after(QUIET_TIME);
                if pump.is_at_line_start {
                    self.write(pump, &COMMENT.into()).await?;
                }
            }
        }
    }

    async fn write(&mut self, pump: &mut Pump, bytes: &Uint8Array) -> Result<(), StreamEnd> {
        let written = pump.write(bytes);
        loop {
            self.check_stream()?;
            if let Some(settled) = self.waiter.race(&written, self.exchange.poll_timeout()).await {
                return settled.map(drop).map_err(|_| StreamEnd::Broken);
            }
        }
    }

    fn check_stream(&mut self) -> Result<(), StreamEnd> {
        if self.waiter.has_client_left() {
            return Err(StreamEnd::Broken);
        }
        // This request can no longer keep the isolate's freezes fresh. Its client opens another.
        if self.waiter.invocation().is_spent() && self.exchange.poll_timeout().is_some() {
            return Err(StreamEnd::Closed);
        }
        match self.exchange.handle_timeout(now()) {
            Some(Interrupt::EndStream) => Err(StreamEnd::Closed),
            _ => Ok(()),
        }
    }

    /// Lets the session's next stream wake this one. Gives the entry that it has made.
    fn list_stream(&mut self, wake: Option<Timestamp>) -> Option<(JsValue, JsValue)> {
        let id = self.session()?;
        let trigger = self.waiter.trigger(wake).into();
        self.isolate.streams.0.set(&id, &trigger);
        Some((id, trigger))
    }

    /// Gives whether this stream was still listed. The session's next stream takes it off the list.
    fn unlist_stream(&self, (id, trigger): &(JsValue, JsValue)) -> bool {
        self.isolate.streams.0.get(id) == *trigger && self.isolate.streams.0.delete(id)
    }

    fn session(&self) -> Option<JsValue> {
        self.headers.get("mcp-session-id").filter(|_| self.method == "GET").map(Into::into)
    }
}
