//! A client's file on disk, and the record of how to undo what was done to it.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolweir::document::Source;

use super::rewrite::{self, Reversal};
use crate::files::{shown, write_durably};
use crate::local::state::State;
use crate::scan::client::{ClientFile, Entry};
use crate::scan::report;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A client's file as it was read.
pub(super) struct Saved {
    pub(super) file: ClientFile,
    /// Its path with every link followed.
    pub(super) real_path: PathBuf,
    bytes: String,
}

impl Saved {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let real_path = fs::canonicalize(path)?;
            let bytes = read_utf8(&real_path)?;
            let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
            let file = ClientFile::parse(path, text)?;
            file.entries()?;
            anyhow::Ok(Self { file, real_path, bytes })
        };
        // An error may quote a file that someone else wrote.
        read().map_err(|error| {
            anyhow!("{}: {}", shown(path), toolweir::printable(&format!("{error:#}")))
        })
    }

    /// A short name that tells the file from every other.
    pub(super) fn id(&self) -> String {
        short_hash(self.real_path.as_os_str().as_encoded_bytes())
    }

    pub(super) fn ensure_writable(&self) -> Result<()> {
        let is_read_only = fs::metadata(&self.real_path)?.permissions().readonly();
        ensure!(!is_read_only, "{} is read-only", shown(&self.file.path));
        Ok(())
    }

    /// Replaces the file in one step, unless something else has written it since it was read.
    pub(super) fn replace(&self, text: &str) -> Result<()> {
        let mark = if self.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let permissions = fs::metadata(&self.real_path)?.permissions();
        write_durably(&self.real_path, [mark, text].concat().as_bytes(), Some(permissions), || {
            let is_unchanged = read_utf8(&self.real_path)? == self.bytes;
            ensure!(is_unchanged, "another program has just written it; run this again");
            Ok(())
        })
    }
}

/// The reverse edits of one client's file, in the state folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    version: u32,
    file: PathBuf,
    pub(super) reversals: Vec<Reversal>,
    #[serde(skip)]
    path: PathBuf,
}

impl Journal {
    const VERSION: u32 = 1;

    pub(super) fn read(state: &Path, saved: &Saved) -> Result<Self> {
        let path = state.join("protect").join(format!("{}.json", saved.id()));
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let file = saved.real_path.clone();
                return Ok(Self { version: Self::VERSION, file, reversals: Vec::new(), path });
            }
            read => read,
        };
        let parse = || {
            let journal: Self = serde_json::from_slice(&bytes?)?;
            ensure!(journal.version == Self::VERSION, "a later Toolweir wrote it");
            Ok(journal)
        };
        let journal = parse().with_context(|| format!("cannot read {}", shown(&path)))?;
        Ok(Self { path, ..journal })
    }

    /// Until the result is dropped, no other `toolweir protect` writes a journal or a client's file.
    pub(super) fn lock(state: &Path) -> Result<File> {
        State::create(Some(state))?.lock("protect")
    }

    /// The reverse edit of a guarded entry, which may since have been renamed or given another policy.
    pub(super) fn find(&self, entry: &Entry<'_>) -> Option<&Reversal> {
        let policy = rewrite::policy_of(entry);
        let by_policy = self.reversals.iter().find(|it| Some(it.policy.as_str()) == policy);
        by_policy.or_else(|| self.reversals.iter().find(|it| it.place == entry.place))
    }

    pub(super) fn save(&self) -> Result<()> {
        if self.reversals.is_empty() {
            let removed = fs::remove_file(&self.path);
            return removed.with_context(|| format!("cannot remove {}", shown(&self.path)));
        }
        write_durably(&self.path, report::json(self).as_bytes(), None, || Ok(()))
    }
}

pub(super) fn short_hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes)).chars().take(10).collect()
}

fn read_utf8(path: &Path) -> Result<String> {
    // Opening a named pipe would wait for ever.
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(Source::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= Source::MAX_BYTES, "it is larger than {} MiB", Source::MAX_BYTES >> 20);
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.context("it is not UTF-8, which is what clients read; save it as UTF-8")
}
