//! One operation at work: it reads the account as it was, and collects what to write.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Account, Entry};
use crate::Timestamp;

/// The first byte of an entry whose value is JSON.
const JSON_FORMAT: u8 = 1;

/// While the clock is at most this far behind an account's last write, time stands still there.
/// A longer wait would leave the account stuck, so the account goes back to the clock instead.
const MAX_STANDSTILL: Duration = Duration::from_secs(15 * 60);

/// An account that was last written at exactly this moment, 2100-01-01T00:00:00Z, stands still
/// there whatever the clock says. The stored dumps of format 1 rely on that, so as never to age.
const PINNED: Timestamp = Timestamp::from_millis(4_102_444_800_000);

/// The expiry of an entry that stays until it is deleted: the last moment of the year 9999, which
/// every store can hold.
pub(super) const NEVER: Timestamp = Timestamp::from_millis(253_402_300_799_999);

pub(super) struct Transaction<'a> {
    account: &'a dyn Account,
    pub(super) now: Timestamp,
    /// Written only if the operation succeeds.
    changes: Vec<Entry>,
    /// Written whether or not it does.
    repairs: Vec<Entry>,
    /// Audit records of the approvals that it ends unused. Written only if the operation succeeds.
    pub(super) ended: Vec<String>,
    /// How many entries the account has. They are counted only when one is to be added.
    live_entries: Option<usize>,
}

impl<'a> Transaction<'a> {
    pub(super) fn new(account: &'a dyn Account, clock: Timestamp) -> Self {
        let last = account.last_time();
        let is_stuck = last.since(clock) > MAX_STANDSTILL && last != PINNED;
        let now = if is_stuck { clock } else { clock.max(last) };
        Self {
            account,
            now,
            changes: Vec::new(),
            repairs: Vec::new(),
            ended: Vec::new(),
            live_entries: None,
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a [u8]> {
        self.account.get(key, self.now)
    }

    /// [`Self::get`], with this operation's own changes in view.
    pub(super) fn get_latest(&self, key: &str) -> Option<&[u8]> {
        match self.changes.iter().rfind(|entry| entry.key == key) {
            Some(entry) => Some(&*entry.value).filter(|_| entry.expires > self.now),
            None => self.get(key),
        }
    }

    /// The value under a key, if it has expired and the store has not swept it away yet.
    pub(super) fn get_expired(&self, key: &str) -> Option<&'a [u8]> {
        self.account.get(key, Timestamp::default()).filter(|_| self.get(key).is_none())
    }

    pub(super) fn scan(&self, prefix: &str) -> Vec<(&'a str, &'a [u8])> {
        self.account.scan(prefix, self.now)
    }

    /// Gives `None` if any of the entries cannot be read.
    pub(super) fn scan_json<T: DeserializeOwned>(&self, prefix: &str) -> Option<Vec<(&'a str, T)>> {
        self.scan(prefix).into_iter().map(|(key, value)| Some((key, from_json(value)?))).collect()
    }

    /// Takes room for one more entry, if the account has fewer than `most`.
    pub(super) fn make_room(&mut self, most: usize) -> bool {
        let live = self.live_entries.get_or_insert_with(|| self.account.live_entries(self.now));
        let has_room = *live < most;
        *live += usize::from(has_room);
        has_room
    }

    pub(super) fn put(&mut self, entry: Entry) {
        self.changes.push(entry);
    }

    /// Writes an entry even if the operation fails.
    pub(super) fn repair(&mut self, entry: Entry) {
        self.repairs.push(entry);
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

    pub(super) fn writes_under(&self, prefix: &str) -> bool {
        self.changes.iter().chain(&self.repairs).any(|entry| entry.key.starts_with(prefix))
    }

    /// The last entry that was put under each key, so that no store has to choose between two.
    pub(super) fn finish(self, has_succeeded: bool) -> Vec<Entry> {
        let mut entries = if has_succeeded { self.changes } else { Vec::new() };
        entries.reverse();
        entries.extend(self.repairs);
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        entries.dedup_by(|a, b| a.key == b.key);
        entries
    }
}

pub(super) fn from_json<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    serde_json::from_slice(value.strip_prefix(&[JSON_FORMAT])?).ok()
}
