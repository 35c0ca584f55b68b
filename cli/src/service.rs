//! What the commands that keep running share: their environment, log, port and stop signal.

use std::env;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::net::TcpListener;
use toolweir::admin::Webhook;
use toolweir::printable;
use toolweir_ledger::WebhookSender;
use toolweir_native::http;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener> {
    // A stream through `serve` takes two file descriptors, and a shell's usual limit is 256 or 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

pub(crate) fn webhook_sender() -> Result<Option<WebhookSender>> {
    let Some(webhook) = Webhook::from_env(variable)? else { return Ok(None) };
    let url = Url::parse(&variable("TOOLWEIR_WEBHOOK_URL").unwrap_or_default());
    let client = http::client(&url.context("TOOLWEIR_WEBHOOK_URL is not valid")?)?;
    Ok(Some(WebhookSender::new(webhook, client)))
}

/// An environment variable, trimmed: a secret that was read from a file often ends in a newline.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

/// Logs Toolweir's own events, each on one line and after `prefix`. sqlx's are left out, as they can
/// quote the database's URL. A log that cannot be written does not stop the service.
pub(crate) fn log_to_stderr(prefix: &'static str) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .fmt_fields(debug_fn(move |line, _, value| {
            write!(line, "{prefix}{}", printable(&format!("{value:?}")))
        }));
    let ours = Targets::new().with_target("toolweir", Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

#[cfg(unix)]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}
