//! The version of each policy file that is in force for `toolweir run`.
//!
//! An agent that can write files can write its policy. So `run` serves a copy that is kept in the
//! state folder, and an edit replaces that copy only if it loosens nothing, or a person accepts it.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolweir::admin::Settings;
use toolweir::authoring::diff::ConfigDiff;
use toolweir::document::Source;
use toolweir::gateway::Config;
use toolweir::gateway::stdio::Selection;

use super::state::State;
use crate::files::{self, shown};

/// The name of the folder of copies, and of its lock.
pub(super) const FOLDER: &str = "accepted";
const VERSION: u32 = 1;

/// A policy or config as `run` is told of it.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct PolicyFile {
    /// It is absolute, and its links are not followed: a link put in the file's place is an edit.
    pub(super) path: PathBuf,
    /// Such a file has a copy of its own, so that one client's trust does not extend to another.
    pub(super) trusts_edits: bool,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Accepted {
    version: u32,
    pub(super) file: PolicyFile,
    /// The file's real path at its first use. Counters go by this, unless they are given a name.
    pub(super) name: String,
    /// Each way in which `run` has been started on it.
    pub(super) selections: BTreeSet<Selection>,
    /// The config, with all that it includes.
    pub(super) bundle: String,
}

impl PolicyFile {
    pub(super) fn copy_in(&self, state: &State) -> PathBuf {
        let hash = hex::encode(Sha256::digest(self.path.as_os_str().as_encoded_bytes()));
        let kind = if self.trusts_edits { ".trusted" } else { "" };
        state.path().join(FOLDER).join(format!("{hash}{kind}.json"))
    }
}

impl Accepted {
    /// A file is trusted as it is at its first use.
    pub(super) fn first(file: &PolicyFile, bundle: &str) -> Result<Self> {
        let name = files::unicode(&fs::canonicalize(&file.path)?)?;
        let (file, bundle) = (file.clone(), bundle.into());
        Ok(Self { version: VERSION, file, name, selections: BTreeSet::new(), bundle })
    }

    /// `None` for a file that `run` has never used. To change the result, hold the [`FOLDER`] lock.
    pub(super) fn read(state: &State, file: &PolicyFile) -> Result<Option<Self>> {
        Self::read_at(&file.copy_in(state))
    }

    /// Every copy, in the order of the files' paths.
    pub(super) fn all(state: &State) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for path in copies(state) {
            all.extend(Self::read_at(&path)?);
        }
        all.sort_by(|a, b| a.file.path.cmp(&b.file.path));
        Ok(all)
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        files::write_durably(&self.file.copy_in(state), &serde_json::to_vec(self)?, None, || Ok(()))
    }

    pub(super) fn config(&self) -> Result<Config> {
        self.load(&self.bundle)
    }

    /// How another version of the file differs from this one.
    pub(super) fn diff(&self, bundle: &str) -> Result<ConfigDiff> {
        Ok(ConfigDiff::between(&self.config()?, &self.load(bundle)?, None)?)
    }

    /// Whether another version of the file may take this one's place with nobody asked.
    pub(super) fn admits(&self, bundle: &str) -> Result<bool> {
        if self.file.trusts_edits {
            return self.load(bundle).map(|_| true);
        }
        self.diff(bundle).map(|diff| !diff.whole.may_be_looser && !diff.may_reset_counters())
    }

    fn load(&self, bundle: &str) -> Result<Config> {
        let loaded = Config::load(&Source::new(self.file.path.to_string_lossy(), bundle));
        loaded.map(|(config, _)| config).map_err(|errors| anyhow!("{errors}"))
    }

    fn read_at(path: &Path) -> Result<Option<Self>> {
        let read = || match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                let accepted: Self = serde_json::from_slice(&bytes?)?;
                ensure!(accepted.version == VERSION, "a later Toolweir wrote it");
                Ok(Some(accepted))
            }
        };
        read().with_context(|| format!("cannot read the accepted policy in {}", shown(path)))
    }
}

/// The servers, callers and limits of every `run` on this state, for its admin API. A copy that
/// cannot be read is left out, since that must not stand in the way of a freeze.
pub(crate) fn admin_settings(state: &State) -> Settings {
    let mut settings = Settings::default();
    for accepted in copies(state).filter_map(|path| Accepted::read_at(&path).ok()?) {
        let narrow = |selection: &Selection| selection.narrow(accepted.config().ok()?).ok();
        accepted.selections.iter().filter_map(narrow).for_each(|it| settings.add_connection(&it));
    }
    settings
}

fn copies(state: &State) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(state.path().join(FOLDER)).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json"))
}
