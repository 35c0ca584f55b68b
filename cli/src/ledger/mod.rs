//! `toolweir ledger`: runs the service of the `toolweir-ledger` crate until it is told to stop.

mod reload;

use std::env;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::serve::ListenerExt;
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolweir::admin::{self, Api, Settings, Webhook};
use toolweir::printable;
use toolweir_ledger::{Database, Ledger, TOKEN_VARIABLE, WebhookSender};
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use crate::Status;
use reload::ConfigWatcher;

/// How long each stage of a shutdown may take: first the requests, then the background tasks.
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

    /// The gateways' config, for its admins and its audit_retention. It is reloaded when it changes
    #[arg(long, value_name = "FILE", env = "TOOLWEIR_LEDGER_CONFIG")]
    config: Option<PathBuf>,
}

/// The tokens in the environment. Every config is checked against them.
#[derive(Clone)]
struct Tokens {
    gateway: String,
    admin: Option<String>,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let (settings, watcher) = match &args.config {
        Some(path) => ConfigWatcher::load(path)?,
        None => Default::default(),
    };
    let tokens = Tokens::from_env()?;
    let api = tokens.admin_api(settings)?;
    let is_admin_api_open = api.is_open();
    let webhook = webhook_sender()?;
    log_to_stderr();

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let stop = stop_signal()?;
        let database = Database::open(&args.database).await?;
        let listener = TcpListener::bind(args.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
        info!("listening on http://{}, with {}", listener.local_addr()?, database.name());
        if !is_admin_api_open {
            warn!("the admin API is closed; set {} to open it", admin::TOKEN_VARIABLE);
        }

        let ledger = Ledger::start(database, api, webhook);
        if let Some(watcher) = watcher {
            watcher.spawn(ledger.clone(), tokens.clone());
        }
        serve(listener, ledger, tokens.gateway, stop).await;
        anyhow::Ok(())
    })?;
    // A DNS look-up cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(Status::Fine)
}

async fn serve(
    listener: TcpListener,
    ledger: Arc<Ledger>,
    gateway_token: String,
    stop: impl Future<Output = ()>,
) {
    let (stop_accepting, stopped) = oneshot::channel::<()>();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let server = axum::serve(listener, toolweir_ledger::router(ledger.clone(), gateway_token))
        .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
    let server = tokio::spawn(server.into_future());

    stop.await;
    drop(stop_accepting);
    ledger.drain();
    if timeout(GRACE, server).await.is_err() {
        warn!("stopping without waiting any longer for requests");
    }
    if timeout(GRACE, ledger.shut_down()).await.is_err() {
        warn!("stopping without waiting any longer for the database or the webhook");
    }
}

impl Tokens {
    fn from_env() -> Result<Self> {
        let Some(gateway) = variable(TOKEN_VARIABLE) else {
            bail!(
                "set {TOKEN_VARIABLE} to a secret that only the gateways share, \
                 such as the output of `openssl rand -hex 32`"
            );
        };
        ensure!(
            gateway.bytes().all(|byte| byte.is_ascii_graphic()),
            "{TOKEN_VARIABLE} must be printable ASCII with no spaces"
        );
        Ok(Self { gateway, admin: variable(admin::TOKEN_VARIABLE) })
    }

    /// The gateways' token can charge, refund and approve, so no admin or grant may have it too.
    fn admin_api(&self, settings: Settings) -> Result<Api> {
        let is_in_config = Api::new(settings.clone(), Some(&self.gateway)).is_err();
        ensure!(
            !is_in_config && self.admin.as_ref() != Some(&self.gateway),
            "{TOKEN_VARIABLE} is also the token of an admin or a grant; give it its own"
        );
        Ok(Api::new(settings, self.admin.as_deref())?)
    }
}

fn webhook_sender() -> Result<Option<WebhookSender>> {
    let Some(webhook) = Webhook::from_env(variable)? else { return Ok(None) };
    let url = Url::parse(&variable("TOOLWEIR_WEBHOOK_URL").unwrap_or_default());
    let client = crate::http::client(&url.context("TOOLWEIR_WEBHOOK_URL is not valid")?)?;
    Ok(Some(WebhookSender::new(webhook, client)))
}

/// An environment variable, trimmed: a secret that was read from a file often ends in a newline.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

/// Logs Toolweir's own events, each on one line. sqlx's are left out, as they can quote the
/// database's URL. A log that cannot be written does not stop the service.
fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .fmt_fields(debug_fn(|line, _, value| line.write_str(&printable(&format!("{value:?}")))));
    let ours = Targets::new().with_target("toolweir", Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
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
