//! The route that lists a server's tools with their risk, and recommends a policy for them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{LiveRequest, rejected};
use crate::admin::http::{Reply, read_body};
use crate::admin::{Backend, Response, ServerRequest, ServerResponse};
use crate::authoring::record::{Contact, ScanRecord};
use crate::authoring::scan_view::ScanView;
use crate::authoring::{ToolList, recommend};
use crate::mcp::data_of_events;
use crate::text::{clip, quote};

const LEGACY_VERSION: &str = "2025-11-25";
const MODERN_VERSION: &str = "2026-07-28";
/// The free plan lets one request of a Worker make 50 others.
const MAX_PAGES: usize = 40;
const MAX_TOOLS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    server: String,
    /// A `tools/list` result, for a server that the API cannot ask.
    list: Option<String>,
    /// Whether the policy is to ask a person, where it would deny.
    #[serde(default)]
    approvals: bool,
}

/// A session with one server, in either era of the protocol.
struct Client<'a, B> {
    backend: &'a B,
    server: &'a str,
    /// What each further request has.
    headers: Vec<(&'static str, String)>,
    params: Value,
}

impl<B: Backend> LiveRequest<'_, B> {
    pub(super) async fn tools(&self, body: &[u8]) -> Reply {
        let Wanted { server, list, approvals } = read_body(body)?;
        let list = match list {
            Some(text) => ToolList::parse(text.trim_start_matches('\u{feff}')).map_err(rejected)?,
            None => self.ask_for_tools(&server).await.map_err(|why| {
                Response::error(
                    502,
                    format!("the tools of {} cannot be listed: {why}", quote(&server)),
                )
            })?,
        };
        let options = recommend::Options { approvals, ..recommend::Options::default() };
        let record =
            ScanRecord::new(&list, Contact { label: server, ..Contact::default() }, options);
        Ok(Response::json(&ScanView::new(&record, Some(&list))))
    }

    async fn ask_for_tools(&self, server: &str) -> Result<ToolList, String> {
        let settings = &self.current.config.admin.sign_in;
        let authorization = self.live.broker.authorization(self.request, settings, server).await?;
        let headers = Vec::from_iter(authorization.map(|value| ("authorization", value)));
        Client { backend: self.request.backend, server, headers, params: json!({}) }
            .list_tools()
            .await
    }
}

impl<B: Backend> Client<'_, B> {
    async fn list_tools(mut self) -> Result<ToolList, String> {
        self.open().await?;
        let listed = self.pages().await;
        if self.headers.iter().any(|(name, _)| *name == "mcp-session-id") {
            let _ = self.send("DELETE", &[], String::new()).await;
        }
        listed
    }

    /// Makes the handshake. A server that turns it down is taken to be of the era that has none.
    async fn open(&mut self) -> Result<(), String> {
        let us = json!({"name": "toolweir", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"protocolVersion": LEGACY_VERSION, "capabilities": {}, "clientInfo": us});
        let response = self.post(Some(0), "initialize", params).await?;
        let result = result_of(&response).unwrap_or_default();
        let Some(version) = result.get("protocolVersion").and_then(Value::as_str) else {
            self.headers.push(("mcp-protocol-version", MODERN_VERSION.into()));
            self.params = json!({"_meta": {
                "io.modelcontextprotocol/protocolVersion": MODERN_VERSION,
                "io.modelcontextprotocol/clientInfo": us,
                "io.modelcontextprotocol/clientCapabilities": {},
            }});
            return Ok(());
        };
        self.headers.push(("mcp-protocol-version", version.into()));
        self.headers.extend(response.session.map(|id| ("mcp-session-id", id)));
        self.post(None, "notifications/initialized", json!({})).await.map(drop)
    }

    async fn pages(&self) -> Result<ToolList, String> {
        let (mut list, mut params) = (ToolList::default(), self.params.clone());
        for id in 1..=MAX_PAGES {
            let result = result_of(&self.post(Some(id), "tools/list", params.clone()).await?)?;
            let page = ToolList::from_value(result).map_err(|error| error.to_string())?;
            list.tools.extend(page.tools);
            if list.tools.len() > MAX_TOOLS {
                return Err(format!("it has more than {MAX_TOOLS} tools"));
            }
            // Some servers end with an empty cursor, and answer it with the first page again.
            let Some(cursor) = page.next_cursor.filter(|it| !it.is_empty()) else {
                return Ok(list);
            };
            params.as_object_mut().map(|params| params.insert("cursor".into(), cursor.into()));
        }
        Err(format!("its list did not end within {MAX_PAGES} pages"))
    }

    async fn post(
        &self,
        id: Option<usize>,
        method: &str,
        params: Value,
    ) -> Result<ServerResponse, String> {
        let message = match id {
            Some(id) => json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            None => json!({"jsonrpc": "2.0", "method": method}),
        };
        let headers = [
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-method", method),
        ];
        self.send("POST", &headers, message.to_string()).await
    }

    async fn send(
        &self,
        method: &'static str,
        more: &[(&'static str, &str)],
        body: String,
    ) -> Result<ServerResponse, String> {
        let more = more.iter().map(|(name, value)| (*name, (*value).to_owned()));
        let headers = self.headers.iter().cloned().chain(more).collect();
        let request = ServerRequest { server: self.server.into(), method, headers, body };
        self.backend.call_server(request).await.map_err(|fault| fault.0)
    }
}

/// An error quotes nothing of the response but a code, since a server may repeat a credential.
fn result_of(ServerResponse { status, body, .. }: &ServerResponse) -> Result<Value, String> {
    let events =
        || data_of_events(body).into_iter().filter_map(|it| serde_json::from_slice(&it).ok());
    let is_answer = |message: &Value| message.get("result").or(message.get("error")).is_some();
    let mut answer =
        serde_json::from_slice(body).ok().or_else(|| events().find(is_answer)).unwrap_or_default();
    match (status, answer.get_mut("result").map(Value::take)) {
        (200, Some(result)) => Ok(result),
        (401 | 403, _) => Err(format!("it answered {status}: check its credential")),
        (300..=399, _) => Err("it answered with a redirect, and Toolweir follows none".into()),
        _ => Err(match answer.pointer("/error/code").filter(|code| code.is_number()) {
            Some(code) => format!("it answered with the error {}", clip(&code.to_string(), 12)),
            None => format!("it answered {status}, and not as an MCP server"),
        }),
    }
}
