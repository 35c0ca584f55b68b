//! A store of the kind that loads only the rows that an operation names.

use std::collections::BTreeMap;

use toolweir::Timestamp;
use toolweir::ledger::{Account, Answer, Entry, Request, Snapshot};

#[derive(Default)]
pub(crate) struct Store(BTreeMap<String, Rows>);

#[derive(Default)]
struct Rows {
    time: Timestamp,
    entries: BTreeMap<String, Entry>,
}

impl Store {
    /// Gives the answer, and the audit record to store with the change.
    pub(crate) fn apply(&mut self, request: &Request, now: Timestamp) -> (Answer, Option<String>) {
        let Request { account, operation, .. } = request;
        let rows = self.0.entry(account.clone()).or_default();
        let keys = operation.keys();
        let prefix = operation.prefix();
        let is_named = |entry: &Entry| {
            keys.contains(&&*entry.key)
                || prefix.as_ref().is_some_and(|it| entry.key.starts_with(it))
        };
        let live = rows.entries.values().filter(|entry| entry.expires > now).cloned();
        let (named, others): (Vec<_>, Vec<_>) = live.partition(is_named);

        let loaded = Loaded(Snapshot::new(rows.time, named, others.len()));
        let (answer, commit) = operation.apply(&loaded, now);
        if !operation.only_reads() {
            rows.time = commit.time;
            rows.entries.extend(commit.entries.into_iter().map(|entry| (entry.key.clone(), entry)));
        }
        (answer, commit.record)
    }
}

/// An `Account` from outside the library, with only the methods that the release requires.
struct Loaded(Snapshot);

impl Account for Loaded {
    fn last_time(&self) -> Timestamp {
        self.0.last_time()
    }

    fn get(&self, key: &str, now: Timestamp) -> Option<&[u8]> {
        self.0.get(key, now)
    }

    fn scan(&self, prefix: &str, now: Timestamp) -> Vec<(&str, &[u8])> {
        self.0.scan(prefix, now)
    }

    fn live_entries(&self, now: Timestamp) -> usize {
        self.0.live_entries(now)
    }
}
