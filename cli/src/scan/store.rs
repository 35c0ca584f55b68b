//! A catalogue on disk: an index, and a folder with one record for each server.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::catalogue::{Entry, Index};
use toolweir::authoring::record::ScanRecord;
use toolweir::document::decode;

use super::report;

pub(crate) struct Store {
    folder: PathBuf,
}

impl Store {
    pub(crate) fn open(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    /// Fails before anything is scanned if the folder holds some other `index.json`.
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let store = Self::open(folder);
        store.index()?;
        let records = folder.join(Index::RECORDS);
        fs::create_dir_all(records)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(store)
    }

    /// `None` if the folder is not a catalogue yet.
    pub(crate) fn index(&self) -> Result<Option<Index>> {
        let path = self.folder.join(Index::FILE);
        let text = match fs::File::open(&path).map(decode).and_then(std::io::read_to_string) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Index::parse(&text).map(Some).with_context(|| path.display().to_string())
    }

    pub(crate) fn record(&self, entry: &Entry) -> Result<ScanRecord> {
        let path = self.folder.join(&entry.record);
        let file = crate::files::open_text(&path)?;
        serde_json::from_reader(file).with_context(|| format!("{} is not a record", path.display()))
    }

    pub(super) fn put(&self, entry: &Entry, record: &ScanRecord) -> Result<()> {
        self.replace(&entry.record, &report::json_line(record))
    }

    /// Adds to the index as it is now, under a lock: another scan may have added to it meanwhile.
    pub(super) fn commit(&self, entries: Vec<Entry>) -> Result<()> {
        let path = self.folder.join(".lock");
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        let _held = lock.with_context(|| format!("cannot lock {}", path.display()))?;
        let mut index = self.index()?.unwrap_or_default();
        index.update(entries);
        self.replace(Index::FILE, &report::json_line(&index))
    }

    fn replace(&self, name: &str, text: &str) -> Result<()> {
        crate::files::replace(&self.folder.join(name), text)
    }
}
