//! An account's entries in SQL. Cloudflare bills each row that is read, so every statement here
//! goes by an index to the rows that it needs.

use std::cell::RefCell;

use toolweir::Timestamp;
use toolweir::ledger::{Commit, Entry, Operation, RECORDED_PREFIX, record_of_expired};
use worker::Result;

use super::storage::{Column, Storage, damaged_row, time_column, to_time};

/// The tables of format 1.
pub(super) const TABLES: &str = "
    CREATE TABLE entries (name TEXT PRIMARY KEY, bytes BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE records (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE notices (id INTEGER PRIMARY KEY, approval TEXT NOT NULL, failures INTEGER NOT NULL, due INTEGER NOT NULL)";

/// Added to format 1. Triggers keep the count, so it stays right if a release that knows nothing
/// of it writes to the object.
pub(super) const INDEXES: &str = "
    CREATE INDEX entries_by_expiry ON entries (expires);
    CREATE INDEX notices_by_due ON notices (due);
    CREATE TABLE entry_count AS SELECT count(*) AS entries FROM entries;
    CREATE TRIGGER entry_added BEFORE INSERT ON entries
        WHEN NOT EXISTS (SELECT 1 FROM entries WHERE name = NEW.name)
        BEGIN UPDATE entry_count SET entries = entries + 1; END;
    CREATE TRIGGER entry_deleted AFTER DELETE ON entries
        BEGIN UPDATE entry_count SET entries = entries - 1; END";

/// How many entries are loaded under each of [`Operation::sampled_prefixes`].
const SAMPLE_SIZE: i64 = 200;
const NO_LIMIT: i64 = -1;

/// The console asks for every approval and counter again and again. So the last few long lists are
/// kept in memory, by their prefix, until an entry under it is written.
#[derive(Default)]
pub(super) struct ListCache(RefCell<Vec<(String, Vec<Entry>)>>);

impl ListCache {
    const MIN_ENTRIES: usize = 10;
    const MAX_LISTS: usize = 3;

    /// Like [`load`], but it answers an operation that only lists from memory, if it can.
    pub(super) fn load(
        &self,
        storage: &Storage,
        operation: &Operation,
    ) -> Result<(Vec<Entry>, usize)> {
        let only_lists = operation.only_reads() && operation.keys().is_empty();
        let Some(prefix) = operation.prefix().filter(|_| only_lists) else {
            return load(storage, operation);
        };
        let mut lists = self.0.borrow_mut();
        if let Some((_, entries)) = lists.iter().find(|(cached, _)| *cached == prefix) {
            return Ok((entries.clone(), 0));
        }
        let (entries, others) = load(storage, operation)?;
        if entries.len() >= Self::MIN_ENTRIES {
            lists.insert(0, (prefix, entries.clone()));
            lists.truncate(Self::MAX_LISTS);
        }
        Ok((entries, others))
    }

    pub(super) fn forget_written(&self, commit: &Commit) {
        let is_written = |prefix: &str| commit.entries.iter().any(|it| it.key.starts_with(prefix));
        self.0.borrow_mut().retain(|(prefix, _)| !is_written(prefix));
    }
}

/// The entries that an operation reads, expired or not, and how many others the account has. That
/// number is looked up only if the operation could add an entry.
fn load(storage: &Storage, operation: &Operation) -> Result<(Vec<Entry>, usize)> {
    let (keys, prefix) = (operation.keys(), operation.prefix());
    let mut rows = Vec::new();
    let mut may_add = false;
    for (index, &key) in keys.iter().enumerate() {
        let is_repeated = keys.iter().take(index).any(|earlier| *earlier == key);
        if !is_repeated && !prefix.as_ref().is_some_and(|prefix| key.starts_with(prefix)) {
            let found = storage.rows("SELECT * FROM entries WHERE name = ?", vec![key.into()])?;
            may_add |= found.is_empty();
            rows.extend(found);
        }
    }
    if let Some(prefix) = prefix {
        may_add |= !operation.only_reads();
        let select = "SELECT * FROM entries WHERE name >= ? AND name < ? ORDER BY name LIMIT ?";
        for (start, end, limit) in ranges(&prefix, operation.sampled_prefixes()) {
            rows.extend(storage.rows(select, vec![start.into(), end.into(), limit.into()])?);
        }
    }
    let entries = rows.into_iter().map(read_entry).collect::<Result<Vec<_>>>()?;
    let total = if may_add { storage.number("SELECT entries FROM entry_count")? } else { None };
    let others = usize::try_from(total.unwrap_or(0)).unwrap_or(0).saturating_sub(entries.len());
    Ok((entries, others))
}

/// `loaded` are the keys and expiries of the entries that the operation found.
pub(super) fn store(
    storage: &Storage,
    commit: &Commit,
    loaded: &[(String, Timestamp)],
) -> Result<()> {
    for Entry { key, value, expires } in &commit.entries {
        let (name, bytes) = (Column::from(key.as_str()), Column::from(value.clone()));
        if *expires <= commit.time {
            storage.run("DELETE FROM entries WHERE name = ?", vec![name])?;
        } else if loaded.iter().any(|(other, was)| other == key && was == expires) {
            // This leaves the index of expiries alone, which saves a billed write.
            storage.run("UPDATE entries SET bytes = ? WHERE name = ?", vec![bytes, name])?;
        } else {
            let values = vec![name, bytes, time_column(*expires)];
            storage.run("REPLACE INTO entries VALUES (?, ?, ?)", values)?;
        }
    }
    storage.run("UPDATE format SET written = ?", vec![time_column(commit.time)])
}

/// Deletes what has expired, and gives the audit records of the approvals among that.
pub(super) fn sweep(storage: &Storage, now: Timestamp) -> Result<Vec<String>> {
    let delete = "DELETE FROM entries WHERE expires <= ? RETURNING CASE WHEN instr(name, ?) = 1 THEN bytes END";
    let swept = storage.rows(delete, vec![time_column(now), RECORDED_PREFIX.into()])?;
    let record = |column| if let Column::Blob(it) = column { record_of_expired(&it) } else { None };
    Ok(swept.into_iter().flatten().filter_map(record).collect())
}

pub(super) fn next_expiry(storage: &Storage) -> Result<Option<Timestamp>> {
    Ok(storage.number("SELECT min(expires) FROM entries")?.map(to_time))
}

/// Splits the names under a prefix into ranges, each with a limit. `sampled` is in order.
fn ranges(prefix: &str, sampled: &[&str]) -> Vec<(String, String, i64)> {
    // Names are printable, so DEL sorts after whatever follows a prefix.
    let end_of = |prefix: &str| format!("{prefix}\x7f");
    let mut ranges = Vec::new();
    let mut start = prefix.to_owned();
    for &part in sampled {
        ranges.push((start, part.into(), NO_LIMIT));
        ranges.push((part.into(), end_of(part), SAMPLE_SIZE));
        start = end_of(part);
    }
    ranges.push((start, end_of(prefix), NO_LIMIT));
    ranges
}

fn read_entry(row: Vec<Column>) -> Result<Entry> {
    match <[_; 3]>::try_from(row) {
        Ok([Column::String(key), Column::Blob(value), Column::Integer(expires)]) => {
            Ok(Entry { key, value, expires: to_time(expires) })
        }
        _ => Err(damaged_row()),
    }
}
