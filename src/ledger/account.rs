//! What a store gives an operation, and what it gets back to write.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Approval;
use crate::Timestamp;

/// The most live entries in one account. A full account denies: to evict would forget a charge.
pub const MAX_ENTRIES: usize = 10_000;

/// The first byte of an entry whose value is JSON.
const JSON_FORMAT: u8 = 1;

/// What a store has of one account.
pub trait Account {
    /// The [`Commit::time`] that was last written, or the epoch.
    fn last_time(&self) -> Timestamp;

    /// The value under one of [`Operation::keys`](super::Operation::keys), if it expires after `now`.
    fn get(&self, key: &str, now: Timestamp) -> Option<&[u8]>;

    /// The keys and values under [`Operation::prefix`](super::Operation::prefix) that expire after `now`,
    /// in the order of their keys.
    fn scan(&self, prefix: &str, now: Timestamp) -> Vec<(&str, &[u8])>;

    /// How many entries expire after `now`. It may count expired ones, at the cost of room.
    fn live_entries(&self, now: Timestamp) -> usize;
}

/// What a store must write, all or nothing, before it gives the answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The account's time from now on. It need only be written together with entries.
    pub time: Timestamp,
    /// Entries to add or replace. One that does not expire after `time` is to be deleted.
    pub entries: Vec<Entry>,
    /// A record for the audit log, as JSON. A store that keeps no log drops it.
    pub record: Option<String>,
    /// A call that has begun to wait for a person, who is to be told once this is written.
    pub asked: Option<Approval>,
}

/// One stored value.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Entry {
    /// Its name in the account: printable ASCII.
    pub key: String,
    /// Its bytes, which start with their format version.
    pub value: Vec<u8>,
    /// From this moment it may be deleted.
    pub expires: Timestamp,
}

/// Part of an account in memory, for stores that load rows. Several operations can run on one
/// snapshot, each seeing the last one's commit, and then be written together.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    time: Timestamp,
    entries: BTreeMap<String, Entry>,
    unloaded: usize,
}

impl Snapshot {
    /// `entries` are those that the operations name, and `unloaded` is how many other live
    /// entries the account has.
    pub fn new(time: Timestamp, entries: impl IntoIterator<Item = Entry>, unloaded: usize) -> Self {
        let entries = entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
        Self { time, entries, unloaded }
    }

    /// Takes in a commit.
    pub fn update(&mut self, commit: &Commit) {
        self.time = self.time.max(commit.time);
        self.entries.extend(commit.entries.iter().map(|entry| (entry.key.clone(), entry.clone())));
    }
}

impl Account for Snapshot {
    fn last_time(&self) -> Timestamp {
        self.time
    }

    fn get(&self, key: &str, now: Timestamp) -> Option<&[u8]> {
        self.entries.get(key).filter(|entry| entry.expires > now).map(|entry| &*entry.value)
    }

    fn scan(&self, prefix: &str, now: Timestamp) -> Vec<(&str, &[u8])> {
        let from = self.entries.range(prefix.to_owned()..).map(|(_, entry)| entry);
        let live = from
            .take_while(|entry| entry.key.starts_with(prefix))
            .filter(|entry| entry.expires > now);
        live.map(|entry| (&*entry.key, &*entry.value)).collect()
    }

    fn live_entries(&self, now: Timestamp) -> usize {
        self.unloaded + self.entries.values().filter(|entry| entry.expires > now).count()
    }
}

/// One operation at work. It reads the account as it was, and collects what to write.
pub(super) struct Step<'a> {
    account: &'a dyn Account,
    pub(super) now: Timestamp,
    written: Vec<Entry>,
    /// Counted only when an entry is to be added.
    live: Option<usize>,
}

impl<'a> Step<'a> {
    pub(super) fn new(account: &'a dyn Account, now: Timestamp) -> Self {
        Self { account, now: now.max(account.last_time()), written: Vec::new(), live: None }
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a [u8]> {
        self.account.get(key, self.now)
    }

    pub(super) fn scan(&self, prefix: &str) -> Vec<(&'a str, &'a [u8])> {
        self.account.scan(prefix, self.now)
    }

    /// `None` if any of the entries cannot be read.
    pub(super) fn scan_json<T: DeserializeOwned>(&self, prefix: &str) -> Option<Vec<(&'a str, T)>> {
        self.scan(prefix).into_iter().map(|(key, value)| Some((key, from_json(value)?))).collect()
    }

    /// Takes room for one more entry, if the account has fewer than `most`.
    pub(super) fn make_room(&mut self, most: usize) -> bool {
        let live = self.live.get_or_insert_with(|| self.account.live_entries(self.now));
        let has_room = *live < most;
        *live += usize::from(has_room);
        has_room
    }

    pub(super) fn put(&mut self, entry: Entry) {
        self.written.push(entry);
    }

    pub(super) fn put_json(
        &mut self,
        key: &str,
        value: &impl Serialize,
        expires: Timestamp,
    ) -> Option<()> {
        let mut bytes = vec![JSON_FORMAT];
        serde_json::to_writer(&mut bytes, value).ok()?;
        self.put(Entry { key: key.into(), value: bytes, expires });
        Some(())
    }

    pub(super) fn delete(&mut self, key: &str) {
        self.put(Entry { key: key.into(), value: Vec::new(), expires: Timestamp::default() });
    }

    /// The last entry that was put under each key, so that no store has to choose between two.
    pub(super) fn finish(mut self) -> Vec<Entry> {
        self.written.reverse();
        self.written.sort_by(|a, b| a.key.cmp(&b.key));
        self.written.dedup_by(|a, b| a.key == b.key);
        self.written
    }
}

pub(super) fn from_json<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    serde_json::from_slice(value.strip_prefix(&[JSON_FORMAT])?).ok()
}
