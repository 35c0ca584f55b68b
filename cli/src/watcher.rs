//! Notices when a config, or a file that it includes, has changed.
//!
//! The files are read again and compared. That sees a rename, an edit in place and Kubernetes'
//! swap of a symbolic link alike, on any file system.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use toolweir::document::{Severity, Source};
use toolweir::gateway::Config;

use crate::files::{Loaded, read_source, shown};

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A new config is used only if its files are still the same after this long. Half of a file that
/// is being written may load, with fewer admins or rules than were meant.
const SETTLE_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Watcher {
    path: PathBuf,
    state: State,
}

enum State {
    /// The last config was loaded from these files: its own, and those that it includes.
    Current(Vec<Source>),
    /// The last attempt failed for this reason. It is repeated at every poll, since what must change
    /// may be a file that could not be read.
    Stale(String),
}

impl Watcher {
    /// Loads a config and shows its diagnostics. There is no watcher for a pipe, which can be read
    /// only once.
    pub(crate) fn load(path: &Path) -> Result<(Config, Option<Self>)> {
        let loaded = Loaded::from_file(path)?;
        let state = State::Current(loaded.sources.clone());
        let watcher = (path != "-" && path.is_file()).then(|| Self { path: path.into(), state });
        Ok((loaded.into_config()?, watcher))
    }

    /// Watches a file that need not load yet, and shows nothing.
    pub(crate) fn start(path: &Path) -> (Result<Config>, Self) {
        let (config, state) = match load(path) {
            Ok((config, sources)) => (Ok(config), State::Current(sources)),
            Err(cause) => {
                let state = State::Stale(format!("{cause:#}"));
                (Err(cause), state)
            }
        };
        (config, Self { path: path.into(), state })
    }

    /// Gives each change to `apply`, on a thread of its own, until the process ends.
    pub(crate) fn spawn(mut self, mut apply: impl FnMut(Result<Config>) + Send + 'static) {
        thread::spawn(move || {
            loop {
                self.poll().map(&mut apply);
            }
        });
    }

    /// Waits a moment. Then it gives the new config, or the new reason why there is none.
    pub(crate) fn poll(&mut self) -> Option<Result<Config>> {
        thread::sleep(POLL_INTERVAL);
        if matches!(&self.state, State::Current(sources) if are_unchanged(sources)) {
            return None;
        }
        match load(&self.path) {
            Ok((config, sources)) => {
                thread::sleep(SETTLE_TIME);
                are_unchanged(&sources).then(|| {
                    self.state = State::Current(sources);
                    Ok(config)
                })
            }
            Err(cause) => {
                let text = format!("{cause:#}");
                let is_known = matches!(&self.state, State::Stale(known) if *known == text);
                self.state = State::Stale(text);
                (!is_known).then_some(Err(cause))
            }
        }
    }
}

fn load(path: &Path) -> Result<(Config, Vec<Source>)> {
    // Opening a named pipe would wait for ever.
    ensure!(path.is_file() || !path.exists(), "{} is not a regular file", shown(path));
    let Loaded { config, diagnostics, sources } = Loaded::from_file(path)?;
    let config = config.ok_or_else(|| {
        let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error);
        anyhow!(errors.map(ToString::to_string).collect::<Vec<_>>().join("; "))
    })?;
    Ok((config, sources))
}

fn are_unchanged(sources: &[Source]) -> bool {
    let is_unchanged =
        |old: &Source| read_source(old.name().as_ref()).is_ok_and(|new| new.text() == old.text());
    sources.iter().all(is_unchanged)
}
