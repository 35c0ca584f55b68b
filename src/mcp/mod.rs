//! The Model Context Protocol on the wire: reading requests, and writing and editing replies.

mod edits;
mod held;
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
pub(crate) use message::{Message, MessageKind, RequestId, is_protocol_method};
pub(crate) use refusal::{Cause, Refusal};
pub(crate) use response::{CallOutcome, Editing, Framing, Reading, ResponseReader};
