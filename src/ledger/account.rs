//! What a store gives an operation, and what it gets back to write.

use std::collections::BTreeMap;

use super::Approval;
use crate::Timestamp;

/// The most live entries in one account. A full account denies: to evict would forget a charge.
pub const MAX_ENTRIES: usize = 10_000;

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
    /// The account's time from now on. It need only be written together with entries. It is earlier
    /// than the last only when the account recovers from a clock that had jumped ahead.
    pub time: Timestamp,
    /// Entries to add or replace. One that does not expire after `time` is to be deleted.
    pub entries: Vec<Entry>,
    /// A record for the audit log, as JSON. A store that keeps no log drops it.
    pub record: Option<String>,
    /// Further records for the log: of the approvals that have ended unused.
    pub ended: Vec<String>,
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
        self.time = commit.time;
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
