//! The admin API's requests to the gateway's servers, by which the console lists their tools.

use std::sync::Arc;

use anyhow::{Context, Result};
use hyper::HeaderMap;
use toolweir::admin::{Fault, MAX_SERVER_BYTES, SERVER_TIMEOUT, ServerRequest, ServerResponse};
use toolweir_ledger::ServerCaller;

use super::Server;
use crate::{http, lock, now};

pub(super) fn caller(server: &Arc<Server>) -> ServerCaller {
    // The server has the ledger, which has this.
    let server = Arc::downgrade(server);
    Box::new(move |request| {
        let server = server.upgrade();
        Box::pin(async move {
            let called =
                async { call(&*server.context("the gateway is stopping")?, request).await };
            let called = tokio::time::timeout(SERVER_TIMEOUT, called).await;
            let called =
                called.unwrap_or_else(|_| Err(anyhow::anyhow!("it did not answer in time")));
            called.map_err(|error| Fault(error.to_string()))
        })
    })
}

async fn call(server: &Server, request: ServerRequest) -> Result<ServerResponse> {
    let gateway = lock(&server.current).gateway.clone();
    // Another replica may only just have registered the server.
    if gateway.target_of(Some(&request.server)).is_none() {
        server.link.refresh(&gateway, gateway.refresh(now())).await;
    }
    let found = gateway.target_of(Some(&request.server)).filter(|(it, _)| it.command.is_none());
    let (target, credentials) = found.ok_or_else(|| request.unreachable())?;
    let mut headers = HeaderMap::new();
    for (name, value) in &request.headers {
        headers.insert(*name, value.parse()?);
    }
    http::edit(&mut headers, &credentials);
    let sent = server.clients.send(request.method.parse()?, &target, headers, request.body.into());
    let (head, body) = sent.await?.into_parts();
    let body = axum::body::to_bytes(body, MAX_SERVER_BYTES).await.ok();
    let session = head.headers.get("mcp-session-id").and_then(|id| id.to_str().ok());
    Ok(ServerResponse {
        status: head.status.as_u16(),
        session: session.map(String::from),
        body: body.context("its answer was cut short, or is too large")?.into(),
    })
}
