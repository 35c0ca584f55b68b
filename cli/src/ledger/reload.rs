//! Reloads the ledger's config when it changes, so that a replaced admin token stops working.
//!
//! The files are read again and compared. That sees a rename, an edit in place and Kubernetes'
//! swap of a symbolic link alike, on any file system.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use toolweir::admin::{Api, Settings};
use toolweir::document::{Severity, Source};
use toolweir_ledger::Ledger;
use tracing::{error, info};

use super::Tokens;
use crate::files::{Loaded, read_source, shown};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A new config is used only if its files are still the same after this long. Half of a file that
/// is being written may load, with fewer admins or a shorter retention than was meant.
const SETTLE_TIME: Duration = Duration::from_millis(500);

pub(super) struct ConfigWatcher {
    path: PathBuf,
    state: State,
}

enum State {
    /// The config in force was loaded from these files: its own, and the policies that it includes.
    Current(Vec<Source>),
    /// The last attempt failed for this reason. It is repeated at every poll, since what must change
    /// may be a file that could not be read.
    Stale(String),
}

impl ConfigWatcher {
    /// Loads the config for the first time. There is no watcher for a pipe, which can be read only
    /// once.
    pub(super) fn load(path: &Path) -> Result<(Settings, Option<Self>)> {
        let loaded = Loaded::from_file(path)?;
        let state = State::Current(loaded.sources.clone());
        let watcher = (path != "-" && path.is_file()).then(|| Self { path: path.into(), state });
        Ok((loaded.into_config()?.admin_settings(), watcher))
    }

    /// Watches on a thread of its own, until the process ends.
    pub(super) fn spawn(mut self, ledger: Arc<Ledger>, tokens: Tokens) {
        thread::spawn(move || {
            loop {
                thread::sleep(POLL_INTERVAL);
                self.poll(&ledger, &tokens);
            }
        });
    }

    fn poll(&mut self, ledger: &Ledger, tokens: &Tokens) {
        if matches!(&self.state, State::Current(sources) if are_unchanged(sources)) {
            return;
        }
        let name = shown(&self.path);
        match load_api(&self.path, tokens) {
            Ok((api, sources)) => {
                thread::sleep(SETTLE_TIME);
                if are_unchanged(&sources) {
                    ledger.set_api(api);
                    info!("reloaded {name}");
                    self.state = State::Current(sources);
                }
            }
            Err(cause) => {
                let cause = format!("{cause:#}");
                ledger.mark_config_stale();
                if !matches!(&self.state, State::Stale(logged) if *logged == cause) {
                    error!("{name} does not load, so its previous admins stay in force: {cause}");
                }
                self.state = State::Stale(cause);
            }
        }
    }
}

fn load_api(path: &Path, tokens: &Tokens) -> Result<(Api, Vec<Source>)> {
    let Loaded { config, diagnostics, sources } = Loaded::from_file(path)?;
    let config = config.ok_or_else(|| {
        let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error);
        anyhow!(errors.map(ToString::to_string).collect::<Vec<_>>().join("; "))
    })?;
    Ok((tokens.admin_api(config.admin_settings())?, sources))
}

fn are_unchanged(sources: &[Source]) -> bool {
    let is_unchanged =
        |old: &Source| read_source(old.name().as_ref()).is_ok_and(|new| new.text() == old.text());
    sources.iter().all(is_unchanged)
}
