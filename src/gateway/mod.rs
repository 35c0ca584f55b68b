//! Config, grants, the life of one HTTP exchange, and its audit record.
//!
//! A host makes a [`Gateway`] from a [`Config`]. For each request it calls [`Gateway::begin`], and
//! then feeds the [`Exchange`] bytes, the time and the ledger's answers, and does what it says.

mod admission;
mod caller;
mod charges;
pub(crate) mod config;
mod exchange;
mod fleet;
mod head;
mod http;
mod opening;
mod record;
mod relay;
mod setup;
mod simulator;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use caller::Caller;
pub use config::{AuditSink, Config, Settings};
pub use exchange::{Ending, Exchange, Permit, Step};
use fleet::Fleet;
pub use head::RequestHead;
pub use http::{HeaderEdits, Reply};
pub use opening::{Opening, Target};
pub use record::Record;
pub use relay::{Relay, ResponsePlan};
use setup::Upstream;
pub use setup::{Host, SetupError};
pub use simulator::{Evaluation, Simulator};

/// A config that is ready to serve, with what its exchanges share.
pub struct Gateway {
    settings: Settings,
    upstreams: Vec<Arc<Upstream>>,
    /// The callers that need no more than a token, or with a bare policy the only one.
    callers: Vec<Arc<Caller>>,
    /// Indexes into `callers`, by the hash of a token. `None` with a bare policy.
    tokens: Option<HashMap<[u8; 32], usize>>,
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

    /// The ledger's accounts that the config alone tells of.
    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        let servers = self.upstreams.iter().map(|upstream| upstream.account.as_str());
        let callers = self.callers.iter().map(|caller| caller.account.as_str());
        servers.chain([crate::ledger::names::GLOBAL]).chain(callers)
    }

    fn has_grants(&self) -> bool {
        self.tokens.is_some()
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
