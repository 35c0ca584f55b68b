//! The Model Context Protocol on the wire: reading requests, and writing and editing replies.

pub(crate) mod json;
mod listing;
mod message;
pub(crate) mod mirror;
mod refusal;
pub(crate) mod reply;
mod response;
mod sse;

pub(crate) use listing::{ListFilter, ListKind};
pub(crate) use message::{Ask, Message, RequestId};
pub(crate) use refusal::{Cause, Refusal};
pub(crate) use response::{CallOutcome, Framing, Reading, ResponseReader};
