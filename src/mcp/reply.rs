//! The JSON-RPC messages that Toolweir writes itself.

use serde::Serialize;

use super::RequestId;
use crate::text::json_string;

/// The error code of a denial that cannot be a failed tool result. JSON-RPC does not reserve it.
pub(crate) const DENIED: i32 = -31001;
/// The error code of a request that was sent and got no answer, so that it may have run.
pub(crate) const NO_ANSWER: i32 = -31002;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;

/// A decision, for programs. The text beside it is for the model.
#[derive(Serialize)]
pub(crate) struct Meta<'a> {
    #[serde(rename = "toolweir/decision")]
    pub(crate) decision: &'static str,
    #[serde(rename = "toolweir/rule", skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<&'a str>,
    #[serde(rename = "toolweir/retryAfterSeconds", skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after: Option<u64>,
    #[serde(rename = "toolweir/approval", skip_serializing_if = "Option::is_none")]
    pub(crate) approval: Option<&'a str>,
}

/// A failed tool call. Clients show it to the model and keep their session, as they would not
/// after an HTTP error, and those of MCP 2026-07-28 require its `resultType`.
pub(crate) fn tool_error(id: Option<&RequestId>, text: &str, meta: &Meta<'_>) -> String {
    let (text, meta) = (json_string(text), serde_json::to_string(meta).unwrap_or_default());
    let content = format!(r#""content":[{{"type":"text","text":{text}}}]"#);
    envelope(
        id,
        &format!(r#""result":{{"resultType":"complete","isError":true,{content},"_meta":{meta}}}"#),
    )
}

pub(crate) fn error(
    id: Option<&RequestId>,
    code: i32,
    text: &str,
    data: Option<&Meta<'_>>,
) -> String {
    let data = data.and_then(|data| serde_json::to_string(data).ok());
    let data = data.map(|data| format!(r#","data":{data}"#)).unwrap_or_default();
    envelope(id, &format!(r#""error":{{"code":{code},"message":{}{data}}}"#, json_string(text)))
}

/// A whole response. An unknown id is left out, not null: MCP forbids a null id, and some clients hang on one.
pub(super) fn envelope(id: Option<&RequestId>, outcome: &str) -> String {
    match id {
        Some(id) => format!(r#"{{"jsonrpc":"2.0","id":{},{outcome}}}"#, id.as_json()),
        None => format!(r#"{{"jsonrpc":"2.0",{outcome}}}"#),
    }
}
