//! `toolweir ledger`: the service in which Envoy replicas share counters, approvals and the log.
//!
//! It decides nothing. It carries the core's operations to a database, and the admin API's too.

mod accounts;
mod audit;
mod database;
mod metrics;
mod queue;
mod routes;
mod schema;
mod service;
mod webhook;

use std::env;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolweir::admin::{self, Api, Settings, Webhook};
use toolweir::{Timestamp, printable};

use crate::Status;
use database::Database;
use service::Service;

const TOKEN_VARIABLE: &str = "TOOLWEIR_LEDGER_TOKEN";

/// How long each stage of a shutdown may take: requests first, then what they left to do.
const GRACE: Duration = Duration::from_secs(10);

/// Run the ledger that Envoy replicas share, with the admin API and the console
///
/// Gateways must send the token in TOOLWEIR_LEDGER_TOKEN, which is required. TOOLWEIR_ADMIN_TOKEN
/// opens the admin API. TOOLWEIR_WEBHOOK_URL and TOOLWEIR_WEBHOOK_SECRET announce calls that wait
/// for approval, with a link to TOOLWEIR_CONSOLE_URL.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port to serve on
    #[arg(long, value_name = "ADDR", env = "TOOLWEIR_LEDGER_LISTEN")]
    #[arg(default_value = "127.0.0.1:8470")]
    listen: SocketAddr,

    /// A SQLite file, which is made if need be, or a postgres:// URL that several ledgers may share
    #[arg(long, value_name = "PATH_OR_URL", env = "TOOLWEIR_LEDGER_DATABASE")]
    #[arg(default_value = "toolweir-ledger.db", hide_env_values = true)]
    database: String,

    /// The gateways' config, for its admins and its audit_retention
    #[arg(long, value_name = "FILE", env = "TOOLWEIR_LEDGER_CONFIG")]
    config: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let config = args.config.as_deref().map(crate::files::load_config).transpose()?;
    let settings = config.map(|config| config.admin_settings()).unwrap_or_default();
    let admin_token = variable(admin::TOKEN_VARIABLE);
    let token = gateway_token(&settings, admin_token.as_deref())?;
    let api = Api::new(settings, admin_token.as_deref())?;
    let webhook = Webhook::from_env(variable)?;

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let stop = stop_signal()?;
        let database = Database::open(&args.database).await?;
        let service = Service::start(database, api, webhook)?;
        serve(args.listen, service, token, stop).await
    })?;
    // A look-up of a host's name cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(Status::Fine)
}

async fn serve(
    address: SocketAddr,
    service: Arc<Service>,
    token: String,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    log(&format!("listening on http://{address}, with {}", service.database.name));
    if !service.api.is_open() {
        log(&format!("the admin API is closed; set {} to open it", admin::TOKEN_VARIABLE));
    }

    let (drain, draining) = oneshot::channel::<()>();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let server = axum::serve(listener, routes::router(service.clone(), token))
        .with_graceful_shutdown(async { draining.await.unwrap_or_default() });
    let server = tokio::spawn(server.into_future());

    stop.await;
    drop(drain);
    if timeout(GRACE, server).await.is_err() {
        log("stopping without waiting any longer for requests");
    }
    if timeout(GRACE, service.finish()).await.is_err() {
        log("stopping without waiting any longer for the database or the webhook");
    }
    Ok(())
}

/// Whoever has this token can charge, refund and approve, so it must be nobody else's.
fn gateway_token(settings: &Settings, admin_token: Option<&str>) -> Result<String> {
    let Some(token) = variable(TOKEN_VARIABLE) else {
        bail!(
            "set {TOKEN_VARIABLE} to a secret that only the gateways share, \
             such as the output of `openssl rand -hex 32`"
        );
    };
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{TOKEN_VARIABLE} must be printable ASCII with no spaces"
    );
    let is_in_config = Api::new(settings.clone(), Some(&token)).is_err();
    ensure!(
        !is_in_config && admin_token != Some(&token),
        "{TOKEN_VARIABLE} is also the token of an admin or a grant; give it its own"
    );
    Ok(token)
}

/// A secret that was read from a file often ends in a newline.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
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
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}

/// This machine's time. Accounts never use it: they go by the database's.
fn now() -> Timestamp {
    Timestamp::default().after(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// A log that cannot be written must not stop the service.
fn log(message: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{} ledger: {}", now(), printable(message));
}
