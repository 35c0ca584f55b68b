//! The definitions that tools had when someone reviewed them.

use std::collections::BTreeMap;

use crate::mcp::json::Json;
use crate::text::sha256;

/// The hashes that each tool's definition may have. A tool may have several, since a server may
/// define it differently in each version of the protocol.
#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Pins(pub(crate) BTreeMap<String, Vec<[u8; 32]>>);

impl Pins {
    /// Whether this entry of `tools/list` is one that was pinned under its name.
    pub(crate) fn accepts(&self, name: &str, definition: &str) -> bool {
        let pinned = self.0.get(name);
        pinned.is_some_and(|pinned| pin_of(definition).is_some_and(|pin| pinned.contains(&pin)))
    }
}

/// The SHA-256 of a whole entry of `tools/list`, as canonical JSON. An entry that parsers could
/// read in two ways has no pin.
pub(crate) fn pin_of(definition: &str) -> Option<[u8; 32]> {
    Some(sha256(Json::strict(definition).ok()?.root().canonical().as_bytes()))
}
