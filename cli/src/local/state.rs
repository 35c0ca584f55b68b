//! The folder in which Toolweir keeps what must outlast a process.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use toolweir::admin::Api;
use toolweir_ledger::{Database, Ledger, WebhookSender};

use crate::files::{self, shown};
use crate::secret;

const DATABASE: &str = "ledger.db";

#[derive(Clone, clap::Args)]
pub(crate) struct StateArg {
    /// The folder of counters, approvals and the audit log [default: TOOLWEIR_STATE, or your own]
    #[arg(long = "state", value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
}

/// A state folder, by its absolute path. Any number of processes may use it at once.
#[derive(Clone)]
pub(crate) struct State(PathBuf);

impl State {
    /// `chosen`, or else the user's own folder, which is made if need be.
    pub(crate) fn create(chosen: Option<&Path>) -> Result<Self> {
        let state = Self::locate(chosen)?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let created = builder.recursive(true).create(&state.0);
        created.with_context(|| format!("cannot create the state folder {}", shown(&state.0)))?;
        Ok(state)
    }

    /// A folder that a gateway has used. A mistyped one must not pass for one where nothing waits.
    pub(crate) fn existing(chosen: Option<&Path>) -> Result<Self> {
        let state = Self::locate(chosen)?;
        ensure!(
            state.0.join(DATABASE).is_file(),
            "no gateway has kept its state in {}; pass the --state that it was started with",
            shown(&state.0)
        );
        Ok(state)
    }

    /// The folder, which may not exist.
    pub(crate) fn locate(chosen: Option<&Path>) -> Result<Self> {
        let set = std::env::var_os("TOOLWEIR_STATE").filter(|it| !it.is_empty());
        let folder = chosen.map(PathBuf::from).or(set.map(PathBuf::from));
        Ok(Self(std::path::absolute(folder.map_or_else(own_folder, Ok)?)?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Until the result is dropped, no other process holds the lock of this name.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        let file = File::create(self.0.join(format!("{name}.lock")));
        let locked = file.and_then(|file| file.lock().map(|()| file));
        locked.with_context(|| format!("cannot write in the state folder {}", shown(&self.0)))
    }

    /// Starts a ledger on the current runtime.
    pub(crate) async fn start_ledger(
        &self,
        api: Api,
        webhook: Option<WebhookSender>,
    ) -> Result<Arc<Ledger>> {
        Ok(Ledger::start(self.open_database().await?, api, webhook, toolweir_native::http::fetch))
    }

    pub(crate) async fn open_database(&self) -> Result<Database> {
        // A client starts all its servers at once, and SQLite does not wait for a file's set-up.
        let _lock = self.lock("ledger")?;
        Ok(Database::open(&files::unicode(&self.0.join(DATABASE))?).await?)
    }

    /// The secret that signs session ids and seals logins, which is made at its first use.
    pub(crate) fn session_secret(&self) -> Result<String> {
        let (path, _lock) = (self.0.join("session-secret"), self.lock("session-secret")?);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let secret = secret::random()?;
                files::write_durably(&path, secret.as_bytes(), None, || Ok(())).map(|()| secret)
            }
            read => read.with_context(|| format!("cannot read {}", shown(&path))),
        }
    }
}

fn own_folder() -> Result<PathBuf> {
    let folders =
        choose_native_strategy().context("there is no home folder; set TOOLWEIR_STATE")?;
    // On Windows the data folder roams between machines, and this one is AppData\Local.
    let local = if cfg!(windows) { folders.cache_dir() } else { folders.data_dir() };
    Ok(local.join("toolweir"))
}
