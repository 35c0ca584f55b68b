//! The definitions that tools had when someone reviewed them.

use std::collections::BTreeMap;

use crate::mcp::json::Json;
use crate::text::sha256;

/// The hashes that each tool's definition may have. A server may word it differently in each era.
#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Pins(pub(crate) BTreeMap<String, Vec<[u8; 32]>>);

impl Pins {
    pub(crate) fn hold(&self, name: &str, definition: &str) -> bool {
        let pinned = self.0.get(name);
        pinned.is_some_and(|pinned| pin_of(definition).is_some_and(|pin| pinned.contains(&pin)))
    }
}

/// Of a whole entry of `tools/list`, as canonical JSON. One that can be read in two ways has none.
pub(crate) fn pin_of(definition: &str) -> Option<[u8; 32]> {
    Some(sha256(Json::strict(definition).ok()?.root().canonical().as_bytes()))
}
