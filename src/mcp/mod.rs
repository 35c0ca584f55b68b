//! The Model Context Protocol on the wire: reading requests, and writing and editing replies.

mod edits;
pub(crate) mod json;
mod listing;
mod masking;
mod message;
pub(crate) mod mirror;
mod refusal;
pub(crate) mod reply;
mod response;
mod sse;

pub(crate) use edits::{Findings, ResultFilter};
pub(crate) use listing::ListKind;
#[cfg(feature = "authoring")]
pub(crate) use message::protocol_methods;
pub(crate) use message::{Ask, Message, RequestId, is_protocol_method};
pub(crate) use refusal::{Cause, Refusal};
pub(crate) use response::{CallOutcome, Editing, Framing, Reading, ResponseReader};

/// Grows a buffer by a quarter at a time. What is held is capped by its length, so doubling could
/// take twice the cap, and a Worker has little more than that.
fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.len() > buffer.capacity() - buffer.len() {
        buffer.reserve_exact(bytes.len().max(buffer.len() / 4));
    }
    buffer.extend_from_slice(bytes);
}
