//! The headers that repeat part of the body. Whatever routes on them must see what was judged.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Cause, Message, MessageKind, Refusal};

/// Checks the `Mcp-Method` and `Mcp-Name` headers that were sent. Requiring them is the server's job.
pub(crate) fn check(
    message: &Message<'_>,
    method_header: Option<&[u8]>,
    name_header: Option<&[u8]>,
) -> Result<(), Refusal> {
    let mismatch = |header: &str| Refusal {
        cause: Cause::HeaderMismatch,
        message: format!("The {header} header does not match the body."),
        id: message.id.clone(),
    };
    if method_header.is_some() && method_header != message.method.as_deref().map(str::as_bytes) {
        return Err(mismatch("Mcp-Method"));
    }
    match (&message.kind, name_header) {
        (
            MessageKind::Tool { name, .. }
            | MessageKind::Prompt(name)
            | MessageKind::Resource(name),
            Some(header),
        ) if decode(header).as_deref() != Some(name.as_bytes()) => Err(mismatch("Mcp-Name")),
        _ => Ok(()),
    }
}

fn decode(header: &[u8]) -> Option<Cow<'_, [u8]>> {
    match header.strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?=")) {
        Some(encoded) => STANDARD.decode(encoded).ok().map(Cow::Owned),
        None => Some(header.into()),
    }
}
