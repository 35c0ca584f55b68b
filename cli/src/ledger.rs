//! `toolweir ledger`: runs the service of the `toolweir-ledger` crate until it is told to stop.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolweir::admin::{self, Api, Gateways, Settings};
use toolweir_ledger::{Database, Ledger, TOKEN_VARIABLE};
use tracing::{error, info, warn};

use crate::Status;
use crate::files::shown;
use crate::service::{self, variable};
use crate::watcher::Watcher;

/// How long each stage of a shutdown may take: first the requests, then the background tasks.
const GRACE: Duration = Duration::from_secs(10);

/// Run the ledger that Envoy replicas share, with the admin API and the console
///
/// Gateways must send the token in TOOLWEIR_LEDGER_TOKEN, which is required. TOOLWEIR_ADMIN_TOKEN
/// opens the admin API. TOOLWEIR_WEBHOOK_URL and TOOLWEIR_WEBHOOK_SECRET announce calls that wait
/// for approval, with a link to TOOLWEIR_CONSOLE_URL. `live` and `oauth` need TOOLWEIR_SECRET.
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

    /// The gateways' config, for its admins, its audit_retention, `live` and `oauth`. It is reloaded when it changes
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
    let (config, watcher) = args.config.as_deref().map(Watcher::load).transpose()?.unzip();
    let settings = config.map(|config| config.admin_settings()).unwrap_or_default();
    let tokens = Tokens::from_env()?;
    let api = tokens.admin_api(settings)?;
    let is_admin_api_open = api.is_open();
    let webhook = service::webhook_sender()?;
    service::log_to_stderr("");

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let stop = service::stop_signal()?;
        let database = Database::open(&args.database).await?;
        let listener = service::listen(args.listen).await?;
        info!("listening on http://{}, with {}", listener.local_addr()?, database.name());
        if !is_admin_api_open {
            warn!("the admin API is closed; set {} to open it", admin::TOKEN_VARIABLE);
        }

        let ledger = Ledger::start(database, api, webhook, toolweir_native::http::fetch);
        if let Some((path, watcher)) = args.config.as_deref().zip(watcher.flatten()) {
            reload_admins(path, watcher, ledger.clone(), tokens.clone());
        }
        serve(listener, ledger, tokens.gateway, stop).await;
        anyhow::Ok(())
    })?;
    // A DNS look-up cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(Status::Fine)
}

/// Follows the config, so that a replaced admin token stops working.
fn reload_admins(path: &Path, watcher: Watcher, ledger: Arc<Ledger>, tokens: Tokens) {
    let name = shown(path);
    watcher.spawn(move |config| {
        match config.and_then(|it| tokens.admin_api(it.admin_settings())) {
            Ok(api) => {
                ledger.set_api(api);
                info!("reloaded {name}");
            }
            Err(cause) => {
                ledger.mark_config_stale();
                error!("{name} does not load, so its previous admins stay in force: {cause:#}");
            }
        }
    });
}

/// Serves a ledger's routes until `stop` resolves, and then shuts it down.
pub(crate) async fn serve(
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
        let api = Api::new(settings, self.admin.as_deref())?;
        Ok(api.with_secrets(variable, Gateways::Envoys { token: &self.gateway })?)
    }
}
