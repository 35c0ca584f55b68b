//! Config, grants, the life of one HTTP exchange, and its audit record.
//!
//! A host makes a [`Gateway`] from a [`Config`]. For each request it calls [`Gateway::begin`], and
//! then feeds the [`Exchange`] bytes, the time and the ledger's answers, and does what it says.

mod admission;
mod caller;
mod charges;
mod directory;
mod exchange;
mod fleet;
mod head;
mod http;
mod oauth;
mod opening;
mod record;
mod relay;
mod session;
mod setup;
mod simulator;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use caller::Caller;
use directory::Directory;
pub use exchange::{Ending, Exchange, Permit, Step};
use fleet::Fleet;
pub use head::RequestHead;
pub use http::{HeaderEdits, Reply};
#[cfg(feature = "authoring")]
pub(crate) use oauth::METADATA_PATH;
pub use opening::{Opening, Target};
pub use record::Record;
pub use relay::{Relay, ResponsePlan};
pub use session::SECRET_VARIABLE;
use session::Sealer;
use setup::Upstream;
pub use setup::{Host, SetupError};
pub use simulator::{Evaluation, Simulator};

pub use crate::config::{AuditSink, Config, Issuer, Settings};

/// A config that is ready to serve, with what its exchanges share.
pub struct Gateway {
    settings: Settings,
    upstreams: Vec<Arc<Upstream>>,
    directory: Directory,
    issuers: Vec<Issuer>,
    /// `None` with a bare policy, where the server tells callers apart itself.
    sealer: Option<Sealer>,
    routes_by_path: bool,
    /// `None` on a host that keeps no audit log and no freezes.
    fleet: Option<Fleet>,
    /// What all exchanges hold, in bytes.
    buffered: AtomicUsize,
    seed: u64,
    exchanges: AtomicU64,
}

impl Gateway {
    /// What is set beside the policies.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The providers whose JWTs the host must verify, and pass on by [`RequestHead::add_claims`].
    pub fn issuers(&self) -> &[Issuer] {
        &self.issuers
    }

    /// Whether some grant needs [`RequestHead::set_peer`].
    pub fn reads_peers(&self) -> bool {
        !self.directory.spiffe_grants.is_empty()
    }

    /// The token that a request presents to the gateway, for a host that verifies JWTs itself.
    pub fn bearer_token<'h>(&self, head: &'h RequestHead<'_>) -> Option<&'h [u8]> {
        head.bearer_token(self.route(head.path).ok()?)
    }

    fn has_grants(&self) -> bool {
        self.sealer.is_some()
    }

    /// Never the client's choice, or it could pass one record off as another.
    fn next_request_id(&self) -> String {
        let count = self.exchanges.fetch_add(1, Ordering::Relaxed);
        crate::text::hex(&(u128::from(self.seed) << 64 | u128::from(count)).to_be_bytes())
    }
}

/// Upstreams hold secrets.
impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gateway").field("settings", &self.settings).finish_non_exhaustive()
    }
}
