//! `toolweir serve`: the gateway, and the ledger's admin API and console, on one HTTP port.

mod admin_calls;
mod audit;
mod bridge;
mod call;
mod jwt;
mod upstream;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use audit::AuditLines;
use axum::Router;
use axum::body::Body;
use bridge::Bridge;
pub use bridge::BridgeOptions;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use jwt::Verifier;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use toolweir::admin;
use toolweir::gateway::Gateway;
use tracing::warn;
use upstream::Clients;

use crate::{LedgerLink, NativeHost, lock, now, random};

/// How long open calls have to be answered once the server is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// A running gateway.
pub struct Server {
    current: Mutex<Arc<Current>>,
    link: Arc<LedgerLink>,
    ledger_routes: TowerToHyperService<Router>,
    clients: Clients,
    bridge: Bridge,
    audit: AuditLines,
    /// Each open call has a receiver.
    stage: watch::Sender<Stage>,
}

/// What belongs to one config.
struct Current {
    gateway: Arc<Gateway>,
    verifier: Verifier,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Stage {
    Serving,
    /// Streams and held calls end, and calls that a server has are waited for.
    Draining,
    Stopped,
}

impl Server {
    /// Audit lines go to standard output.
    pub fn new(
        gateway: Arc<Gateway>,
        host: Arc<NativeHost>,
        link: Arc<LedgerLink>,
        options: BridgeOptions,
    ) -> Result<Arc<Self>> {
        // The gateways' routes are never reached here, and nobody is given their token.
        let ledger_routes =
            toolweir_ledger::router(link.ledger().clone(), hex::encode(random::<32>()?));
        let server = Arc::new(Self {
            current: Mutex::new(Current::new(gateway)),
            ledger_routes: TowerToHyperService::new(ledger_routes),
            link,
            clients: Clients::default(),
            bridge: Bridge::new(options, host),
            audit: AuditLines::start(),
            stage: watch::Sender::new(Stage::Serving),
        });
        server.link.ledger().set_server_caller(admin_calls::caller(&server));
        Ok(server)
    }

    /// Has later requests judged by a gateway that was reloaded from the first.
    pub fn set_gateway(&self, gateway: Arc<Gateway>) {
        *lock(&self.current) = Current::new(gateway);
    }

    /// Serves until `stop` resolves, and then ends its calls and its children.
    pub async fn serve(self: &Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(120));
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut stop => break,
            };
            let Ok((socket, _)) = accepted.inspect_err(|error| warn!("cannot accept: {error}"))
            else {
                // The cause is usually a lack of file descriptors, which takes time to pass.
                sleep(Duration::from_millis(250)).await;
                continue;
            };
            let _ = socket.set_nodelay(true);
            let server = self.clone();
            let service = service_fn(move |request| server.clone().route(request));
            tokio::spawn(
                connections.watch(builder.serve_connection(TokioIo::new(socket), service)),
            );
        }

        drop(listener);
        self.stage.send_replace(Stage::Draining);
        if timeout(GRACE, connections.shutdown()).await.is_err() {
            warn!("stopping without waiting any longer for requests");
        }
        self.stage.send_replace(Stage::Stopped);
        let _ = timeout(GRACE, self.stage.closed()).await;
        self.bridge.stop().await;
        self.audit.flush();
    }

    async fn route(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let (current, path) = (lock(&self.current).clone(), request.uri().path());
        if admin::serves(path)
            || admin::is_sign_in_page(path)
            || path == "/healthz" && !current.gateway.bypasses(path)
        {
            let may_store_version = admin::Api::may_store_version(path);
            let response = self.ledger_routes.call(request).await?;
            if may_store_version && response.status().is_success() {
                self.link.refresh(&current.gateway, current.gateway.refresh(now())).await;
            }
            return Ok(response);
        }
        Ok(call::serve(self, current, request).await)
    }
}

impl Current {
    fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self { verifier: Verifier::new(gateway.issuers()), gateway })
    }
}
