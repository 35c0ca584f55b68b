//! A server's tools, read from the result of `tools/list`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::mcp::data_of_events;

/// The tools that a server offers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ToolList {
    /// In the server's order. A faulty server may repeat a name.
    pub tools: Vec<Tool>,
    /// What the server calls itself, if the list says.
    pub identity: Option<Identity>,
    /// Where the next page starts. While there is one, the list is incomplete.
    pub next_cursor: Option<String>,
}

/// One tool, as its server describes it. None of this is verified.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Tool {
    /// The name by which it is called.
    pub name: String,
    /// Its name for people, or empty.
    pub title: String,
    /// What it says it does, or empty.
    pub description: String,
    /// The JSON Schema of its arguments, or null.
    pub input_schema: Value,
    /// Its maker's hints.
    pub annotations: Annotations,
}

/// A maker's hints about a tool; `None` where the maker gave none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Annotations {
    /// `readOnlyHint`
    pub read_only: Option<bool>,
    /// `destructiveHint`
    pub destructive: Option<bool>,
    /// `idempotentHint`
    pub idempotent: Option<bool>,
    /// `openWorldHint`
    pub open_world: Option<bool>,
}

/// What a server calls itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
}

/// Why some text is not a list of tools.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolListError {
    /// The text is not JSON.
    #[error("not JSON: {0}")]
    Syntax(serde_json::Error),
    /// The JSON has none of the shapes of a list.
    #[error(
        "not a list of tools: expected an array, an object with a \"tools\" array, or a JSON-RPC response to tools/list"
    )]
    Shape,
    /// The JSON is a JSON-RPC error, with this message.
    #[error("not a list of tools, but the server's error {0:?}")]
    Failure(String),
    /// The JSON is what `scan` wrote, which has no descriptions or schemas to judge by.
    #[error("not a list of tools, but the record of an earlier scan")]
    Record,
    /// One tool is malformed.
    #[error("tool number {number} {fault}")]
    Tool {
        /// Its place in the list, from 1.
        number: usize,
        /// What is wrong with it.
        fault: String,
    },
}

impl ToolList {
    /// Reads a bare array of tools, a `tools/list` result, or the JSON-RPC response that holds one,
    /// by itself or in an event stream.
    pub fn parse(text: &str) -> Result<Self, ToolListError> {
        Self::from_value(serde_json::from_str(&Self::json_in(text)).map_err(ToolListError::Syntax)?)
    }

    /// The data of the last event that answers `tools/list`, if the text is a stream that has one.
    /// Any other text is given back.
    pub fn json_in(text: &str) -> Cow<'_, str> {
        if text.trim_start().starts_with(['{', '[']) {
            return text.into();
        }
        let is_answer = |data: &String| {
            let message: Value = serde_json::from_str(data).unwrap_or_default();
            ["/result/tools", "/error"].iter().any(|path| message.pointer(path).is_some())
        };
        let events = data_of_events(text.trim_start().as_bytes()).into_iter();
        let mut events = events.filter_map(|data| String::from_utf8(data).ok());
        events.rfind(is_answer).map_or(text.into(), Cow::from)
    }

    /// As [`ToolList::parse`], for JSON that is already parsed.
    pub fn from_value(value: Value) -> Result<Self, ToolListError> {
        let mut result = match value {
            Value::Array(tools) => {
                return Ok(Self { tools: read_tools(tools)?, ..Self::default() });
            }
            Value::Object(mut outer) => match outer.remove("result") {
                Some(Value::Object(result)) => result,
                _ => outer,
            },
            _ => return Err(ToolListError::Shape),
        };
        if result.get("server").is_some_and(|server| server.get("grade").is_some()) {
            return Err(ToolListError::Record);
        }
        let Some(Value::Array(tools)) = result.remove("tools") else {
            let failure = result.get("error").and_then(|error| error.get("message")?.as_str());
            return Err(failure.map_or(ToolListError::Shape, |message| {
                ToolListError::Failure(message.to_owned())
            }));
        };
        let cursor = result.get("nextCursor").and_then(Value::as_str);
        Ok(Self {
            tools: read_tools(tools)?,
            identity: read_identity(&result),
            next_cursor: cursor.map(str::to_owned),
        })
    }

    /// The first tool of this name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

fn read_identity(result: &Map<String, Value>) -> Option<Identity> {
    let in_meta =
        result.get("_meta").and_then(|meta| meta.get("io.modelcontextprotocol/serverInfo"));
    Identity::deserialize(in_meta.or_else(|| result.get("serverInfo"))?).ok()
}

fn read_tools(tools: Vec<Value>) -> Result<Vec<Tool>, ToolListError> {
    (1..)
        .zip(tools)
        .map(|(number, tool)| {
            read_tool(tool).map_err(|fault| ToolListError::Tool { number, fault })
        })
        .collect()
}

fn read_tool(tool: Value) -> Result<Tool, String> {
    let Value::Object(mut tool) = tool else { return Err("is not an object".to_owned()) };
    let mut text = |key: &str| match tool.remove(key) {
        Some(Value::String(text)) => Ok(Some(text)),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(format!("has a \"{key}\" that is not a string")),
    };
    let name = text("name")?.ok_or("has no \"name\"")?;
    let (title, description) = (text("title")?, text("description")?);
    // The Python SDK's objects, dumped as they are, have their keys in snake case.
    let input_schema = tool.remove("inputSchema").or_else(|| tool.remove("input_schema"));
    let input_schema = input_schema.unwrap_or_default();
    if !matches!(input_schema, Value::Object(_) | Value::Null) {
        return Err("has an \"inputSchema\" that is not an object".to_owned());
    }
    let hints = tool.remove("annotations").unwrap_or_default();
    let hint = |camel: &str, snake: &str| hints.get(camel).or_else(|| hints.get(snake))?.as_bool();
    let title = title.or_else(|| Some(hints.get("title")?.as_str()?.to_owned()));
    Ok(Tool {
        name,
        title: title.unwrap_or_default(),
        description: description.unwrap_or_default(),
        input_schema,
        annotations: Annotations {
            read_only: hint("readOnlyHint", "read_only_hint"),
            destructive: hint("destructiveHint", "destructive_hint"),
            idempotent: hint("idempotentHint", "idempotent_hint"),
            open_world: hint("openWorldHint", "open_world_hint"),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_a_result_and_a_response_give_the_same_tools() {
        let array = r#"[{"name": "a", "description": null}, {"name": "b"}]"#;
        let result = format!(r#"{{"tools": {array}}}"#);
        let response = format!("{{\"jsonrpc\": \"2.0\",\r\n\"id\": 1, \"result\": {result}}}");
        let data = response.replace("\r\n", "\r\ndata: ");
        let stream =
            format!(": hello\n\ndata: {{\"method\": \"x\"}}\n\nevent: message\ndata: {data}");
        for text in [array, &result, &response, &stream] {
            let list = ToolList::parse(text).unwrap();
            assert_eq!(list.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["a", "b"]);
        }
    }

    #[test]
    fn what_is_not_a_list_is_refused_with_its_cause() {
        for (text, cause) in [
            ("<html>", "not JSON"),
            (r#"{"tools": null}"#, "expected an array"),
            (r#"{"id": 1, "error": {"code": 1, "message": "no"}}"#, "the server's error \"no\""),
            (r#"{"server": {"grade": "A"}, "tools": []}"#, "earlier scan"),
            (r#"[{"name": "a"}, {}]"#, "tool number 2 has no \"name\""),
            (r#"[{"name": 7}]"#, "\"name\" that is not a string"),
            (r#"[{"name": "a", "inputSchema": "{}"}]"#, "\"inputSchema\" that is not an object"),
        ] {
            let error = ToolList::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
