//! A set of an account's keys, each until it expires, stored in one entry. It lets an operation
//! count some kind of entry without loading them all.

use super::{Entry, Transaction};
use crate::Timestamp;
use crate::text::sha256;

/// The first byte of a stored set. Each member follows: the first 8 bytes of its key's SHA-256,
/// and its expiry as 64-bit little-endian.
const FORMAT: u8 = 1;

pub(super) struct KeySet<'k> {
    /// The key of the entry that holds the set.
    stored_at: &'k str,
    members: Vec<([u8; 8], Timestamp)>,
    is_changed: bool,
}

impl<'k> KeySet<'k> {
    /// Gives `None` if the entry cannot be read.
    pub(super) fn load(stored_at: &'k str, transaction: &Transaction<'_>) -> Option<Self> {
        let stored = transaction.get_latest(stored_at).unwrap_or(&[FORMAT]);
        let (words, []) = stored.strip_prefix(&[FORMAT])?.as_chunks() else { return None };
        let (pairs, []) = words.as_chunks() else { return None };
        let members = pairs
            .iter()
            .map(|[hash, expires]| (*hash, Timestamp::from_millis(u64::from_le_bytes(*expires))))
            .filter(|(_, expires)| *expires > transaction.now);
        Some(Self { stored_at, members: members.collect(), is_changed: false })
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    /// Gives whether the key was a member.
    pub(super) fn remove(&mut self, key: &str) -> bool {
        let (hash, before) = (hash(key), self.len());
        self.members.retain(|(member, _)| *member != hash);
        self.is_changed |= self.len() < before;
        self.len() < before
    }

    pub(super) fn insert(&mut self, key: &str, expires: Timestamp) {
        self.remove(key);
        self.members.push((hash(key), expires));
        self.is_changed = true;
    }

    pub(super) fn save(self, transaction: &mut Transaction<'_>) {
        if !self.is_changed {
            return;
        }
        let mut value = vec![FORMAT];
        for (hash, expires) in &self.members {
            value.extend(hash.iter().chain(&expires.as_millis().to_le_bytes()));
        }
        let expires = self.members.iter().map(|(_, expires)| *expires).max().unwrap_or_default();
        transaction.put(Entry { key: self.stored_at.into(), value, expires });
    }
}

fn hash(key: &str) -> [u8; 8] {
    sha256(key.as_bytes()).first_chunk().copied().unwrap_or_default()
}
