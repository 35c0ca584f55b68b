//! The parts of a JSON-RPC message that a transport routes by. The core has judged a client's
//! message before it comes here.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(crate) struct Envelope<'m> {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    #[serde(borrow)]
    pub(crate) id: Option<&'m RawValue>,
    /// `None` on a response.
    #[serde(borrow)]
    pub(crate) method: Option<Cow<'m, str>>,
    #[serde(borrow)]
    params: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) result: Option<&'m RawValue>,
    pub(crate) error: Option<ErrorObject>,
}

#[derive(Deserialize)]
pub(crate) struct ErrorObject {
    pub(crate) code: Option<i64>,
}

/// The members of `params`, or of a `result`, that a transport reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Params<'m> {
    #[serde(borrow)]
    pub(crate) name: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) uri: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) task_id: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) arguments: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) request_id: Option<&'m RawValue>,
    #[serde(borrow)]
    pub(crate) progress_token: Option<&'m RawValue>,
    #[serde(borrow, default, rename = "_meta")]
    pub(crate) meta: Meta<'m>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Meta<'m> {
    /// Only a request of MCP 2026-07-28 or later has this.
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub(crate) version: Option<String>,
    #[serde(borrow, rename = "progressToken")]
    pub(crate) progress_token: Option<&'m RawValue>,
    #[serde(borrow, rename = "io.modelcontextprotocol/subscriptionId")]
    pub(crate) subscription_id: Option<&'m RawValue>,
}

impl<'m> Envelope<'m> {
    pub(crate) fn read(message: &'m [u8]) -> Option<Self> {
        let is_object = message.trim_ascii_start().starts_with(b"{");
        serde_json::from_slice(message).ok().filter(|_| is_object)
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The id, if this is a request.
    pub(crate) fn request_id(&self) -> Option<&'m RawValue> {
        self.id.filter(|_| self.method.is_some())
    }

    pub(crate) fn params(&self) -> Params<'m> {
        let params = self.params.or(self.result);
        params.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default()
    }
}

/// The same text for every way of writing one id or progress token.
pub(crate) fn key(value: &RawValue) -> String {
    match serde_json::from_str(value.get()) {
        Ok(serde_json::Value::Number(number)) => number.as_f64().unwrap_or_default().to_string(),
        Ok(other) => other.to_string(),
        Err(_) => value.get().into(),
    }
}

/// A copy of `message` with other JSON in place of some values that were borrowed from it.
pub(crate) fn replace<'a>(
    message: &[u8],
    edits: impl IntoIterator<Item = (&'a RawValue, &'a str)>,
) -> Vec<u8> {
    let place = |value: &RawValue| -> Range<usize> {
        let start = value.get().as_ptr().addr().saturating_sub(message.as_ptr().addr());
        start..start + value.get().len()
    };
    let mut edits = Vec::from_iter(edits.into_iter().map(|(old, new)| (place(old), new)));
    edits.sort_by_key(|(place, _)| place.start);
    let (mut edited, mut copied) = (Vec::with_capacity(message.len()), 0);
    for (place, new) in edits {
        edited.extend_from_slice(message.get(copied..place.start).unwrap_or_default());
        edited.extend_from_slice(new.as_bytes());
        copied = place.end;
    }
    edited.extend_from_slice(message.get(copied..).unwrap_or_default());
    edited
}
