//! Config, grants, the life of one HTTP exchange, and its audit record.
//!
//! A host makes a [`Gateway`] from a [`Config`]. For each request it calls [`Gateway::begin`], and
//! then feeds the [`Exchange`] bytes, the time and the ledger's answers, and does what it says.
//!
//! A host with a ledger also has work to do between requests: it sends what
//! [`Gateway::poll_transmit`] gives, and sleeps until [`Gateway::poll_timeout`].

mod admission;
mod background;
mod caller;
mod compile;
mod directory;
mod exchange;
mod follower;
mod head;
mod host;
mod http;
#[doc(hidden)]
pub mod jwt;
mod oauth;
mod otlp;
mod record;
mod routing;
mod runtime;
mod session;
mod simulator;
#[doc(hidden)]
pub mod stdio;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

#[doc(hidden)]
pub use background::{OwnToken, Refresh};
use caller::Caller;
pub use compile::SetupError;
use compile::{CompiledConfig, Upstream};
pub use exchange::{Ending, Exchange, Interrupt, Opening, Permit, Relay, ResponsePlan, Step};
use follower::Follower;
pub use head::RequestHead;
pub use host::{Host, Timers};
pub use http::{HeaderEdits, Reply};
#[cfg(feature = "authoring")]
pub(crate) use oauth::METADATA_PATH;
use otlp::Exporter;
#[doc(hidden)]
pub use otlp::{Export, Flush};
pub use record::Record;
pub use routing::{Command, Target};
use runtime::Runtime;
pub use runtime::{Delivery, Event, Payload, Transmit, TransmitId};
pub use simulator::{Evaluation, Simulator};

use crate::Timestamp;
#[doc(hidden)]
pub use crate::config::is_public_address;
pub use crate::config::{AuditSink, Config, Issuer, Settings};
pub use crate::seal::SECRET_VARIABLE;

/// What a client is told of a 401 from a server to which the gateway signs in.
const TOKEN_REJECTED: &str = "The server rejected the gateway's token, so the call has not run. \
    The gateway will get another: send the call again.";

/// A config that is ready to serve, and the running state that its exchanges share.
///
/// The config never changes, and an exchange keeps its gateway for life. To serve another config,
/// make a new gateway with [`Self::reload`]. If the config has `live: true`, each exchange begins
/// under the version of its policies and grants that the ledger last had.
pub struct Gateway {
    config: Arc<CompiledConfig>,
    runtime: Arc<Runtime>,
    follower: Option<Arc<Follower>>,
    exporter: Option<Arc<Exporter>>,
}

impl Gateway {
    /// Readies a config to be served by `host`.
    pub fn new(config: Config, host: &dyn Host) -> Result<Arc<Self>, SetupError> {
        Self::on_runtime(config, host, Runtime::new(host).into(), None)
    }

    /// A gateway for another config on the same host and ledger. It shares this one's buffers,
    /// freezes and audit queue, so either can do the work between requests for both.
    pub fn reload(&self, config: Config, host: &dyn Host) -> Result<Arc<Self>, SetupError> {
        Self::on_runtime(config, host, self.runtime.clone(), self.exporter.as_ref())
    }

    /// Starts an exchange. The host ends every one with [`Exchange::finish`].
    pub fn begin(self: &Arc<Self>, head: &RequestHead<'_>, now: Timestamp) -> (Exchange, Opening) {
        Exchange::begin(self.newer().unwrap_or_else(|| self.clone()), head, now)
    }

    /// What is set beside the policies.
    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    /// The providers whose JWTs the host must verify, and pass on by [`RequestHead::add_claims`].
    pub fn issuers(&self) -> &[Issuer] {
        &self.config.issuers
    }

    /// Whether some grant needs [`RequestHead::set_peer`].
    pub fn reads_peers(&self) -> bool {
        !self.config_in_force().directory.spiffe_grants.is_empty()
    }

    /// The token that a request presents to the gateway, for a host that verifies JWTs itself.
    pub fn bearer_token<'h>(&self, head: &'h RequestHead<'_>) -> Option<&'h [u8]> {
        head.bearer_token(self.config_in_force().route(head.path).ok()?)
    }

    /// Whether this path is in `bypass`, for a host that has routes of its own.
    pub fn bypasses(&self, path: &str) -> bool {
        self.config.bypasses(path.as_bytes())
    }

    /// What the operator should be told of how this host serves this config.
    pub fn warnings(&self) -> &[String] {
        &self.config.warnings
    }

    /// Whether the config has `live: true`.
    #[doc(hidden)]
    pub fn is_live(&self) -> bool {
        self.follower.is_some()
    }

    /// Where a server is, and its credentials, on a host that routes by path. With no name, it is
    /// the server at `/mcp`.
    #[doc(hidden)]
    pub fn target_of(&self, server: Option<&str>) -> Option<(Target, HeaderEdits)> {
        let (config, mut headers) = (self.config_in_force(), HeaderEdits::default());
        let upstream = config.upstream(server.map(str::as_bytes)).ok()?;
        upstream.add_credentials(&mut headers);
        Some((upstream.endpoint_target(&RequestHead::default())?, headers))
    }

    fn on_runtime(
        config: Config,
        host: &dyn Host,
        runtime: Arc<Runtime>,
        earlier: Option<&Arc<Exporter>>,
    ) -> Result<Arc<Self>, SetupError> {
        let (mut config, follower) = Follower::compile(config, host)?;
        let instance = (host.timers() != Timers::WhileBusy).then(|| host.random());
        let exporter = config.otlp.take().map(|destination| Exporter::new(destination, instance));
        // A metric goes on through a reload.
        let exporter = exporter.map(|new| {
            earlier.filter(|it| it.has_destination_of(&new)).cloned().unwrap_or(new.into())
        });
        if let Some((follower, mut store)) = follower.as_ref().zip(runtime.store()) {
            store.follow(follower);
        }
        Ok(Arc::new(Self { config: config.into(), runtime, follower, exporter }))
    }

    fn config_in_force(&self) -> Arc<CompiledConfig> {
        self.follower.as_ref().and_then(|it| it.config()).unwrap_or_else(|| self.config.clone())
    }

    /// A gateway for the live version that is in force, unless that is this one's.
    fn newer(&self) -> Option<Arc<Self>> {
        let config =
            self.follower.as_ref()?.config().filter(|it| !Arc::ptr_eq(it, &self.config))?;
        let Self { runtime, follower, exporter, .. } = self;
        let (runtime, follower, exporter) = (runtime.clone(), follower.clone(), exporter.clone());
        Some(Self { config, runtime, follower, exporter }.into())
    }
}

/// Shows only the settings, as upstreams hold secrets.
impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gateway").field("settings", self.settings()).finish_non_exhaustive()
    }
}
