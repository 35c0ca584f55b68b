//! What the core is told of this host.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;
use toolweir::gateway::{Host, SECRET_VARIABLE, Timers};

use crate::{lock, random};

/// A process that has the environment's secrets, a ledger, and the means to start servers.
pub struct NativeHost {
    seed: u64,
    timers: Timers,
    finds_servers: bool,
    session_secret: String,
    secret_names: Mutex<BTreeSet<String>>,
}

impl NativeHost {
    /// For `serve`.
    pub fn for_serve(session_secret: String) -> Result<Self> {
        Ok(Self { timers: Timers::Continuous, ..Self::for_run(true, session_secret)? })
    }

    /// For `run`, which writes nothing to the disk while it is idle. `finds_servers` says whether
    /// the server's address is taken from the config. `session_secret` stands in for
    /// [`SECRET_VARIABLE`], if that is not set.
    pub fn for_run(finds_servers: bool, session_secret: String) -> Result<Self> {
        Ok(Self {
            seed: u64::from_le_bytes(random()?),
            timers: Timers::WhileBusy,
            finds_servers,
            session_secret,
            secret_names: Mutex::default(),
        })
    }

    /// The variables that some `${NAME}` has stood for.
    pub(crate) fn secret_names(&self) -> Vec<String> {
        lock(&self.secret_names).iter().cloned().collect()
    }
}

impl Host for NativeHost {
    fn secret(&self, name: &str) -> Option<String> {
        lock(&self.secret_names).insert(name.into());
        let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        value.or_else(|| (name == SECRET_VARIABLE).then(|| self.session_secret.clone()))
    }

    fn random(&self) -> u64 {
        self.seed
    }

    fn routes_by_path(&self) -> bool {
        self.finds_servers
    }

    fn holds_head(&self) -> bool {
        true
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    fn asks_users(&self) -> bool {
        true
    }

    fn runs_commands(&self) -> bool {
        true
    }

    fn keeps_log(&self) -> bool {
        true
    }

    fn timers(&self) -> Timers {
        self.timers
    }

    fn long_polls(&self) -> bool {
        true
    }
}
