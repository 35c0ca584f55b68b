//! Pins: the hashes of tool definitions, taken from the very text that a server sends.

use std::collections::{BTreeMap, BTreeSet};

use super::{ToolList, ToolListError};
use crate::mcp::json::{Json, Kind, Node};
use crate::policy::{Policy, pin_of};
use crate::text::hex;

/// A server's tools, with the pin of each definition.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(super) list: ToolList,
    pub(super) pins: BTreeMap<String, BTreeSet<[u8; 32]>>,
}

/// How a tool differs from a policy's pins.
#[derive(Clone, Copy, Debug, Eq, PartialEq, serde::Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    /// It has no pin.
    New,
    /// Its definition is not the pinned one.
    Changed,
    /// It has a pin, and the server no longer lists it.
    Gone,
}

impl Listing {
    /// Reads what [`ToolList::parse`] reads.
    pub fn parse(text: &str) -> Result<Self, ToolListError> {
        let mut listing = Self::default();
        listing.add(text)?;
        Ok(listing)
    }

    /// Takes in another page, or the same tools as another version of the protocol words them.
    pub fn add(&mut self, text: &str) -> Result<(), ToolListError> {
        let text = &*ToolList::json_in(text);
        let page = ToolList::parse(text)?;
        let json = Json::lenient(text).map_err(|_| ToolListError::Shape)?;
        let mut tools = json.root();
        for key in ["result", "tools"] {
            let inner = |node: Node<'_>| matches!(node.kind(), Kind::Object | Kind::List);
            tools = tools.get(key).ok().flatten().filter(|node| inner(*node)).unwrap_or(tools);
        }
        for (number, (tool, entry)) in (1..).zip(page.tools.into_iter().zip(tools.items())) {
            let fault = || ToolListError::Tool { number, fault: "can be read in two ways".into() };
            let pins = self.pins.entry(tool.name.clone()).or_default();
            let is_new = pins.is_empty();
            pins.insert(pin_of(entry.raw()).ok_or_else(fault)?);
            self.list.tools.extend(is_new.then_some(tool));
        }
        self.list.next_cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        Ok(())
    }

    /// The tools, each name once.
    pub fn tools(&self) -> &ToolList {
        &self.list
    }

    /// The tools that are not as the policy has pinned them, by name.
    pub fn drift<'a>(&'a self, policy: &'a Policy) -> BTreeMap<&'a str, Drift> {
        let pinned = policy.pins.as_ref().map(|pins| &pins.0);
        let listed = self.pins.iter().filter_map(|(name, now)| {
            let drift = match pinned.and_then(|pinned| pinned.get(name)) {
                Some(was) if now.iter().all(|pin| was.contains(pin)) => return None,
                Some(_) => Drift::Changed,
                None => Drift::New,
            };
            Some((name.as_str(), drift))
        });
        let gone =
            pinned.into_iter().flat_map(BTreeMap::keys).filter(|it| !self.pins.contains_key(*it));
        listed.chain(gone.map(|name| (name.as_str(), Drift::Gone))).collect()
    }

    pub(super) fn hashes_of(&self, tool: &str) -> Vec<String> {
        self.pins.get(tool).into_iter().flatten().map(|pin| hex(pin)).collect()
    }
}
