//! What a connection reads of a line to route it. Only an exchange judges one.

use std::borrow::Cow;

use crate::mcp::json::{Json, Kind, Node};
use crate::mcp::{RequestId, is_modern_version, reply};
use crate::policy::loose_text;
use crate::text::sha256;

pub(super) struct Envelope<'j> {
    pub(super) id: Option<Id>,
    /// `None` on a response.
    pub(super) method: Option<Cow<'j, str>>,
    pub(super) result: Option<Node<'j>>,
    error: Option<Node<'j>>,
    params: Option<Node<'j>>,
}

#[derive(Clone)]
pub(super) struct Id {
    pub(super) written: RequestId,
    pub(super) key: IdKey,
}

/// The same for all ids that a server might take for one, such as `1`, `1.0` and `"1"`.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) struct IdKey([u8; 32]);

impl<'j> Envelope<'j> {
    /// `None` unless it is one JSON-RPC message.
    pub(super) fn read(json: &'j Json<'_>) -> Option<Self> {
        let keys = ["jsonrpc", "id", "method", "params", "result", "error"];
        let root = Some(json.root()).filter(|root| root.kind() == Kind::Object)?;
        let [version, id, method, params, result, error] = root.get_each(keys).ok()?;
        let is_response = result.is_some() || error.is_some();
        if version?.as_str()? != "2.0" || method.is_some() == is_response {
            return None;
        }
        let method = if is_response { None } else { Some(method?.as_str()?) };
        Some(Self { id: id.and_then(Id::new), method, result, error, params })
    }

    pub(super) fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    pub(super) fn param(&self, path: &[&str]) -> Option<Node<'j>> {
        path.iter().try_fold(self.params?, |node, key| node.get(key).ok()?)
    }

    pub(super) fn is_modern(&self) -> bool {
        let version = self.param(&["_meta", "io.modelcontextprotocol/protocolVersion"]);
        version.and_then(Node::as_str).is_some_and(|it| is_modern_version(it.as_bytes()))
    }

    /// Whether it is the error that stands in for an answer that was lost on the way.
    pub(super) fn is_lost_answer(&self) -> bool {
        let code = self.error.and_then(|error| error.get("code").ok()?);
        code.is_some_and(|code| code.raw().parse() == Ok(reply::NO_ANSWER))
    }
}

impl Id {
    pub(super) fn new(node: Node<'_>) -> Option<Self> {
        let written = RequestId::new(node)?;
        let key = IdKey(sha256(loose_text(&node.into())?.as_bytes()));
        Some(Self { written, key })
    }
}
