//! The headers in which a request of MCP 2026-07-28 repeats parts of its body. A client on stdio
//! sends none, and a server on HTTP requires them.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::envelope::{Envelope, Params};

/// So many tools' annotations are kept, however many lists a server sends.
const MAX_TOOLS: usize = 10_000;

/// For each tool that has been listed, the arguments that its schema marks with `x-mcp-header`.
#[derive(Default)]
pub(super) struct Mirror {
    tools: HashMap<String, Vec<MirroredArgument>>,
}

struct MirroredArgument {
    path: Vec<String>,
    header: HeaderName,
}

impl Mirror {
    /// Takes the result of a `tools/list`.
    pub(super) fn learn(&mut self, result: &RawValue) {
        let result: Value = serde_json::from_str(result.get()).unwrap_or_default();
        for tool in result.get("tools").and_then(Value::as_array).into_iter().flatten() {
            let Some(name) = tool.get("name").and_then(Value::as_str) else { continue };
            let mut found = Vec::new();
            tool.get("inputSchema").into_iter().for_each(|schema| find(schema, &[], &mut found));
            self.tools.remove(name);
            if !found.is_empty() && self.tools.len() < MAX_TOOLS {
                self.tools.insert(name.into(), found);
            }
        }
    }

    pub(super) fn headers(&self, envelope: &Envelope<'_>, params: &Params<'_>) -> HeaderMap {
        let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).ok();
        let name = params.name.or(params.uri).or(params.task_id).and_then(parse);
        let mut values = vec![
            (HeaderName::from_static("mcp-method"), envelope.method.as_deref().map(Value::from)),
            (HeaderName::from_static("mcp-name"), name.clone()),
        ];
        let tool = name.as_ref().and_then(Value::as_str).filter(|_| envelope.is("tools/call"));
        if let Some(mirrored) = tool.and_then(|tool| self.tools.get(tool))
            && let Some(arguments) = params.arguments.and_then(parse)
        {
            values.extend(mirrored.iter().map(|MirroredArgument { path, header }| {
                (header.clone(), path.iter().try_fold(&arguments, |at, key| at.get(key)).cloned())
            }));
        }
        values.into_iter().filter_map(|(name, value)| Some((name, encode(&value?)?))).collect()
    }
}

fn find(schema: &Value, path: &[String], found: &mut Vec<MirroredArgument>) {
    let name = schema.get("x-mcp-header").and_then(Value::as_str);
    let header = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
    found.extend(header.map(|header| MirroredArgument { path: path.into(), header }));
    for (key, inner) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        find(inner, &[path, std::slice::from_ref(key)].concat(), found);
    }
}

fn encode(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Null | Value::Array(_) | Value::Object(_) => return None,
    };
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text } else { format!("=?base64?{}?=", STANDARD.encode(text)) }.try_into().ok()
}
