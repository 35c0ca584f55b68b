//! `toolweir serve`: the gateway, its ledger and the console in one process.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use toolweir::admin::{self, Api, Gateways};
use toolweir::authoring::export::routed_bundle;
use toolweir::document::Source;
use toolweir::gateway::{Config, Gateway, Host};
use toolweir_ledger::{Database, Ledger};
use toolweir_native::serve::{BridgeOptions, Server};
use toolweir_native::{LedgerLink, NativeHost};
use tracing::{error, info, warn};

use super::state::{State, StateArg};
use crate::Status;
use crate::files::shown;
use crate::service::{self, variable};
use crate::watcher::Watcher;

/// Guard a config's servers over HTTP, each at /mcp/SERVER, with the ledger and the console built in
///
/// Audit lines go to standard output. TOOLWEIR_ADMIN_TOKEN, or the config's admins, open the console
/// at /admin/. TOOLWEIR_WEBHOOK_URL and TOOLWEIR_WEBHOOK_SECRET announce calls that wait for approval.
#[derive(Clone, clap::Args)]
pub(crate) struct Args {
    /// A policy, or a config with grants. It is reloaded when it changes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The address and port to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    state: StateArg,
    /// A postgres:// URL that several gateways may share, in place of the state folder's SQLite file
    #[arg(long, value_name = "URL", env = "TOOLWEIR_LEDGER_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// The server to serve at /mcp too, if the config has several
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The URL of that server [default: the one in the config]
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// How many processes of servers that have a command may run at once
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    max_children: u32,
    /// Seconds after which such a process is ended, if it has no open request or stream
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    idle_timeout: u32,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let (config, watcher) = Watcher::load(&args.config)?;
    let state = State::create(args.state.folder.as_deref())?;
    let host = Arc::new(NativeHost::for_serve(state.session_secret()?)?);
    let (config, api) = args.prepare(config, &host)?;
    let gateway = Gateway::new(config, &*host)?;
    let options = BridgeOptions {
        folder: std::path::absolute(&args.config)?.with_file_name(""),
        max_children: args.max_children,
        idle_timeout: Duration::from_secs(args.idle_timeout.into()),
        max_message_bytes: gateway.settings().max_response_bytes,
    };
    let webhook = service::webhook_sender()?;
    service::log_to_stderr("");

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let stop = service::stop_signal()?;
        let database = match &args.database {
            Some(location) => Database::open(location).await?,
            None => state.open_database().await?,
        };
        let listener = service::listen(args.listen).await?;
        info!("listening on http://{}, with {}", listener.local_addr()?, database.name());
        if !api.is_open() {
            info!("the console is closed; set {} to open it", admin::TOKEN_VARIABLE);
        }
        gateway.warnings().iter().for_each(|warning| warn!("{warning}"));

        let ledger = Ledger::start(database, api, webhook, toolweir_native::http::fetch);
        let link = LedgerLink::start(ledger.clone(), runtime.handle().clone(), gateway.clone());
        let server = Server::new(gateway.clone(), host.clone(), link.clone(), options)?;
        if let Some(watcher) = watcher {
            let reloader =
                Reloader { args: args.clone(), gateway, host, ledger, server: server.clone() };
            watcher.spawn(move |config| reloader.reload(config));
        }
        server.serve(listener, stop).await;
        link.shut_down().await;
        anyhow::Ok(())
    })?;
    // A DNS look-up cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(Status::Fine)
}

impl Args {
    /// The config with this command line's server and URL, and its admin API.
    fn prepare(&self, mut config: Config, host: &NativeHost) -> Result<(Config, Api)> {
        if self.server.is_some() || self.upstream.is_some() {
            let bundle = routed_bundle(&config, self.server.as_deref(), self.upstream.as_deref())?;
            let loaded = Config::load(&Source::new("--upstream", &bundle));
            let first = |errors: toolweir::document::Diagnostics| {
                errors.first().map(|it| it.message.clone())
            };
            (config, _) = loaded
                .map_err(|errors| anyhow!("--upstream: {}", first(errors).unwrap_or_default()))?;
        }
        let api = Api::new(config.admin_settings(), variable(admin::TOKEN_VARIABLE).as_deref())?;
        Ok((config, api.with_secrets(|name| host.secret(name), Gateways::ThisHost)?))
    }
}

struct Reloader {
    args: Args,
    gateway: Arc<Gateway>,
    host: Arc<NativeHost>,
    ledger: Arc<Ledger>,
    server: Arc<Server>,
}

impl Reloader {
    fn reload(&self, config: Result<Config>) {
        let name = shown(&self.args.config);
        let prepared = config.and_then(|config| self.args.prepare(config, &self.host));
        match prepared
            .and_then(|(config, api)| Ok((self.gateway.reload(config, &*self.host)?, api)))
        {
            Ok((gateway, api)) => {
                self.server.set_gateway(gateway);
                self.ledger.set_api(api);
                info!("reloaded {name}");
            }
            Err(cause) => {
                self.ledger.mark_config_stale();
                error!("{name} does not load, so its previous version stays in force: {cause:#}");
            }
        }
    }
}
