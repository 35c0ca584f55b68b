//! A request's body, read piece by piece into one buffer outside wasm's memory.

use std::time::Duration;

use wasm_bindgen::{JsCast, JsValue};
use worker::Result;
use worker::js_sys::{Promise, Uint8Array};
use worker::web_sys::{ReadableStream, Request};

use crate::js::{ByobReader, ReadResult};
use crate::timer::Timer;

const MAX_READ_BYTES: u32 = 64 << 10;
const FIRST_BUFFER_BYTES: u32 = 4 << 10;

/// The caller awaits each [`Self::read`] in its own way, and hands the result to [`Self::accept`].
pub(crate) struct BodyReader {
    reader: ByobReader,
    /// It doubles when it is full, so a client must send half of the memory that it takes.
    buffer: Uint8Array,
    filled: u32,
}

impl BodyReader {
    /// `None` if the request has no body.
    pub(crate) fn open(request: &Request) -> Result<Option<Self>> {
        request.body().as_ref().map(Self::of).transpose()
    }

    pub(crate) fn of(body: &ReadableStream) -> Result<Self> {
        let buffer = Uint8Array::new_with_length(FIRST_BUFFER_BYTES);
        Ok(Self { reader: ByobReader::new(body)?, buffer, filled: 0 })
    }

    pub(crate) fn read(&mut self) -> Result<Promise> {
        if self.filled == self.buffer.length() {
            let larger = Uint8Array::new_with_length(self.filled.saturating_mul(2));
            larger.set(&self.buffer, 0);
            self.buffer = larger;
        }
        let room = self.buffer.subarray(self.filled, self.filled.saturating_add(MAX_READ_BYTES));
        Ok(self.reader.read(&room)?)
    }

    /// Gives whether the body has ended.
    pub(crate) fn accept(&mut self, result: JsValue) -> Result<bool> {
        let result: ReadResult = result.unchecked_into();
        // A read takes the buffer away, and gives it back with its result.
        let piece = result.value().ok_or("the runtime kept the body's buffer")?;
        self.buffer = Uint8Array::new(&piece.buffer());
        self.filled += piece.length();
        Ok(result.done())
    }

    pub(crate) fn len(&self) -> usize {
        self.filled as usize
    }

    pub(crate) fn bytes(&self) -> Uint8Array {
        self.buffer.subarray(0, self.filled)
    }

    /// Drops what has been read, and gives its size.
    pub(crate) fn clear(&mut self) -> usize {
        if self.buffer.length() != MAX_READ_BYTES {
            self.buffer = Uint8Array::new_with_length(MAX_READ_BYTES);
        }
        std::mem::take(&mut self.filled) as usize
    }
}

/// A body, or enough of it to tell that it is over `most` bytes; `None` if that came too late.
pub(crate) async fn read_up_to(
    body: Option<BodyReader>,
    most: usize,
    limit: Duration,
) -> Result<Option<Vec<u8>>> {
    let Some(mut body) = body else { return Ok(Some(Vec::new())) };
    let timer = Timer::after(limit);
    loop {
        let Some(result) = timer.race(&body.read()?).await else { return Ok(None) };
        if body.accept(result?)? || body.len() > most {
            return Ok(Some(body.bytes().to_vec()));
        }
    }
}
