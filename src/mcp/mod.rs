//! The Model Context Protocol on the wire: reading requests, and writing and editing replies.

mod edits;
pub(crate) mod elicitation;
mod held;
pub(crate) mod json;
mod listing;
mod masking;
mod message;
pub(crate) mod mirror;
mod refusal;
pub(crate) mod reply;
mod response;
pub(crate) mod sign_in;
pub(crate) mod sse;

pub(crate) use edits::{Findings, ResultFilter};
pub(crate) use listing::ListKind;
#[cfg(feature = "authoring")]
pub(crate) use message::protocol_methods;
pub(crate) use message::{Message, MessageKind, RequestId, is_listed_method, is_protocol_method};
pub(crate) use refusal::{Cause, Refusal};
pub(crate) use response::{CallOutcome, Editing, Framing, Reading, ResponseReader};
#[cfg(feature = "authoring")]
pub(crate) use sse::data_of_events;

/// Whether this version of MCP is 2026-07-28 or later, and so has no sessions. Versions are dates,
/// so they compare as text.
pub(crate) fn is_modern_version(version: &[u8]) -> bool {
    const MODERN: &[u8] = b"2026-07-28";
    version.len() == MODERN.len() && version.first() == MODERN.first() && version >= MODERN
}
