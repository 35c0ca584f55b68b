//! One session with a live server of any protocol version: make the handshake, and list its tools.

use std::collections::HashSet;
use std::error::Error;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use rmcp::RoleClient;
use rmcp::model::{
    ClientCapabilities, ClientRequest, ErrorCode, Implementation, InitializeRequestParams,
    ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, ServiceError,
};
use rmcp::transport::Transport;
use serde_json::Value;
use toolweir::authoring::record::Contact;
use toolweir::authoring::{Identity, ToolList};

/// The most that one server's list may hold, over all its pages.
pub(super) const MAX_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 1000;
/// How long a server has to end its session, once it has answered.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// How a session opens.
#[derive(Clone, Copy)]
pub(super) enum Handshake {
    /// `server/discover`, and `initialize` if the server does not know that.
    Either,
    /// `initialize` alone, for older servers that give up at a method they do not know.
    Legacy,
}

pub(super) async fn list(
    transport: impl Transport<RoleClient> + 'static,
    handshake: Handshake,
) -> Result<(ToolList, Contact)> {
    let us = Implementation::new("toolweir", env!("CARGO_PKG_VERSION"));
    let client = InitializeRequestParams::new(ClientCapabilities::default(), us)
        .with_protocol_version(ProtocolVersion::V_2025_11_25);
    let lifecycle = match handshake {
        Handshake::Either => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        },
        Handshake::Legacy => ClientLifecycleMode::Initialize,
    };
    let mut session =
        client.serve_with_lifecycle(transport, lifecycle).await.map_err(HandshakeFailed)?;
    let listed = describe_and_list(session.peer()).await;
    // The list is complete or lost already; a session that does not close changes neither.
    let _ = session.close_with_timeout(CLOSE_TIMEOUT).await;
    listed
}

pub(super) fn too_slow(limit: Duration) -> anyhow::Error {
    anyhow!("it did not list its tools within {} s (see --timeout)", limit.as_secs())
}

pub(super) fn too_large() -> anyhow::Error {
    anyhow!("it sent more than {} MiB", MAX_BYTES >> 20)
}

async fn describe_and_list(peer: &Peer<RoleClient>) -> Result<(ToolList, Contact)> {
    let Some(info) = peer.peer_info() else { bail!("it did not describe itself") };
    let mut list = match pages(peer).await {
        Err(error) if info.capabilities.tools.is_none() && is_unknown_method(&error) => {
            ToolList::default()
        }
        listed => listed?,
    };
    let identity =
        |it: &Implementation| Identity { name: it.name.clone(), version: Some(it.version.clone()) };
    list.identity = info.server_info.as_ref().map(identity).or(list.identity);
    let contact = Contact {
        protocol_version: Some(info.protocol_version.to_string()),
        capabilities: capability_names(&serde_json::to_value(&info.capabilities)?),
        instructions: info.instructions.clone().unwrap_or_default(),
        ..Contact::default()
    };
    Ok((list, contact))
}

async fn pages(peer: &Peer<RoleClient>) -> Result<ToolList> {
    let mut list = ToolList::default();
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let params = PaginatedRequestParams::default().with_cursor(list.next_cursor.take());
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        // Read as a saved list is, so that both accept the same tools and explain a fault alike.
        let page = serde_json::to_string(&peer.send_request(request).await.map_err(ListFailed)?)?;
        bytes += page.len();
        ensure!(bytes <= MAX_BYTES, too_large());
        let page = ToolList::parse(&page)
            .map_err(|error| anyhow!("it answered tools/list badly: {error}"))?;
        list.tools.extend(page.tools);
        list.identity = list.identity.or(page.identity);
        // Some servers end with an empty cursor, and answer it with the first page again.
        let Some(cursor) = page.next_cursor.filter(|cursor| !cursor.is_empty()) else {
            return Ok(list);
        };
        ensure!(
            cursors.insert(cursor.clone()),
            "its pages go round in a circle: it repeated a cursor"
        );
        list.next_cursor = Some(cursor);
    }
    bail!("its list did not end within {MAX_PAGES} pages")
}

fn is_unknown_method(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ListFailed(ServiceError::McpError(error)))
        if error.code == ErrorCode::METHOD_NOT_FOUND)
}

/// Each capability, and each of its options that is on: `tools`, `tools.listChanged`.
fn capability_names(capabilities: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (name, options) in capabilities.as_object().into_iter().flatten() {
        names.push(name.clone());
        let on = options.as_object().into_iter().flatten().filter(|(_, value)| **value != false);
        names.extend(on.map(|(option, _)| format!("{name}.{option}")));
    }
    names
}

/// The session could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("it did not answer as an MCP server: {}", explain_handshake(.0))]
pub(super) struct HandshakeFailed(ClientInitializeError);

/// `tools/list` failed.
#[derive(Debug, thiserror::Error)]
#[error("tools/list failed: {}", explain_listing(.0))]
struct ListFailed(ServiceError);

/// What the transport reported, if it is the cause of `error`.
pub(super) fn transport_error(
    error: &anyhow::Error,
) -> Option<&(dyn Error + Send + Sync + 'static)> {
    match (
        error.downcast_ref().map(|HandshakeFailed(error)| last_attempt(error)),
        error.downcast_ref(),
    ) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ListFailed(ServiceError::TransportSend(error)))) => Some(error.error.as_ref()),
        _ => None,
    }
}

fn last_attempt(error: &ClientInitializeError) -> &ClientInitializeError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => fallback,
        error => error,
    }
}

/// The SDK's own messages name its Rust types, and may quote a whole reply.
fn explain_handshake(error: &ClientInitializeError) -> String {
    match last_attempt(error) {
        ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".to_owned(),
        ClientInitializeError::ExpectedInitResponse(_)
        | ClientInitializeError::ExpectedInitResult(_) => {
            "its reply to initialize was not a result of initialize".to_owned()
        }
        error => error.to_string(),
    }
}

fn explain_listing(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => format!("error {}: {}", error.code.0, error.message),
        ServiceError::TransportSend(error) => error.error.to_string(),
        ServiceError::TransportClosed => "it closed the connection".to_owned(),
        error => error.to_string(),
    }
}
