//! The lines that one side of a connection has yet to take.

use super::push_line;

/// Past this many bytes, nothing more is read that could add to an outbox.
const FULL_BYTES: usize = 1 << 20;

/// Bytes for the host to write.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    taken: usize,
    /// Why this side takes no more, as a sentence.
    closed: Option<String>,
}

impl Outbox {
    /// All that is waiting.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(self.taken..).unwrap_or_default()
    }

    /// Whether nothing is waiting.
    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// Whether the host must stop reading what would add to it.
    pub fn is_full(&self) -> bool {
        self.bytes().len() > FULL_BYTES
    }

    pub(super) fn push(&mut self, message: impl AsRef<[u8]>) {
        if self.closed.is_none() {
            push_line(&mut self.bytes, message.as_ref());
        }
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.taken = self.bytes.len().min(self.taken + bytes);
        if self.taken >= self.bytes().len() {
            self.bytes.drain(..std::mem::take(&mut self.taken));
            self.bytes.shrink_to(FULL_BYTES.max(self.bytes.len()));
        }
    }

    pub(super) fn close(&mut self, why: String) {
        *self = Self { closed: Some(why), ..Self::default() };
    }

    pub(super) fn why_closed(&self) -> Option<&str> {
        self.closed.as_deref()
    }
}
