//! Accounts packed into one byte string, for stores that can only get and set whole values.
//!
//! A bucket is a format byte and the time of its last write, then for each entry its expiry and
//! its account, key and value, each after a 32-bit length. Numbers are little-endian. Every write
//! leaves out what has expired, so a store that cannot delete keys needs no sweeping.

use std::collections::BTreeMap;

use super::{Account, Answer, Outcome, Request};
use crate::Timestamp;

const FORMAT: u8 = 1;

/// Runs a request on the bucket that holds its account, and gives the bytes to store if they
/// changed. An empty `bucket` is a new one. Several accounts may share a bucket.
pub fn apply_to_bucket(
    bucket: &[u8],
    request: &Request,
    now: Timestamp,
) -> (Answer, Option<Vec<u8>>) {
    let account = request.account.as_bytes();
    let Some(view) = View::read(bucket, account) else {
        return (Answer(Outcome::Unreadable), None);
    };
    let (answer, commit) = request.operation.apply(&view, now);
    if commit.entries.is_empty() {
        return (answer, None);
    }

    let changed = commit.entries.iter().map(|entry| PackedEntry {
        expires: entry.expires,
        account,
        key: entry.key.as_bytes(),
        value: &entry.value,
    });
    let is_replaced = |old: &PackedEntry| {
        changed.clone().any(|new| (new.key, new.account) == (old.key, old.account))
    };
    let kept =
        view.entries.into_iter().filter(|old| old.expires > commit.time && !is_replaced(old));

    let mut bytes = Vec::with_capacity(bucket.len() + 128);
    bytes.push(FORMAT);
    bytes.extend_from_slice(&commit.time.as_millis().to_le_bytes());
    let added = changed.clone().filter(|new| new.expires > commit.time);
    kept.chain(added).for_each(|entry| entry.write(&mut bytes));
    (answer, Some(bytes))
}

/// Accounts for one process, which last as long as this value.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(BTreeMap<String, Vec<u8>>);

impl MemoryStore {
    /// Runs a request.
    pub fn apply(&mut self, request: &Request, now: Timestamp) -> Answer {
        let bucket = self.0.get(&request.account).map_or(&[][..], Vec::as_slice);
        let (answer, changed) = apply_to_bucket(bucket, request, now);
        if let Some(bytes) = changed {
            self.0.insert(request.account.clone(), bytes);
        }
        answer
    }

    /// The names of the accounts that were ever written, in order.
    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// A bucket, seen as one of its accounts.
struct View<'b> {
    account: &'b [u8],
    time: Timestamp,
    entries: Vec<PackedEntry<'b>>,
}

struct PackedEntry<'b> {
    expires: Timestamp,
    account: &'b [u8],
    key: &'b [u8],
    value: &'b [u8],
}

impl<'b> View<'b> {
    fn read(bucket: &'b [u8], account: &'b [u8]) -> Option<Self> {
        let mut view = Self { account, time: Timestamp::default(), entries: Vec::new() };
        if bucket.is_empty() {
            return Some(view);
        }
        let rest = &mut bucket.strip_prefix(&[FORMAT])?;
        view.time = take_time(rest)?;
        while !rest.is_empty() {
            view.entries.push(PackedEntry {
                expires: take_time(rest)?,
                account: take_bytes(rest)?,
                key: take_bytes(rest)?,
                value: take_bytes(rest)?,
            });
        }
        Some(view)
    }

    fn live(&self, now: Timestamp) -> impl Iterator<Item = &PackedEntry<'b>> {
        self.entries
            .iter()
            .filter(move |entry| entry.expires > now && entry.account == self.account)
    }
}

impl Account for View<'_> {
    fn last_time(&self) -> Timestamp {
        self.time
    }

    fn get(&self, key: &str, now: Timestamp) -> Option<&[u8]> {
        self.live(now).find(|entry| entry.key == key.as_bytes()).map(|entry| entry.value)
    }

    fn scan(&self, prefix: &str, now: Timestamp) -> Vec<(&str, &[u8])> {
        let found = self.live(now).filter(|entry| entry.key.starts_with(prefix.as_bytes()));
        let found = found.filter_map(|entry| Some((str::from_utf8(entry.key).ok()?, entry.value)));
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        found
    }

    fn live_entries(&self, now: Timestamp) -> usize {
        self.live(now).count()
    }
}

impl PackedEntry<'_> {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.expires.as_millis().to_le_bytes());
        for field in [self.account, self.key, self.value] {
            bytes.extend_from_slice(&(field.len() as u32).to_le_bytes());
            bytes.extend_from_slice(field);
        }
    }
}

fn take_time(rest: &mut &[u8]) -> Option<Timestamp> {
    Some(Timestamp::from_millis(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)))
}

fn take_bytes<'b>(rest: &mut &'b [u8]) -> Option<&'b [u8]> {
    let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}
