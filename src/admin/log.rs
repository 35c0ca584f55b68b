//! Writing the audit log: appending records to the chain, and retiring old entries.
//!
//! No lock is taken. A writer reads the head and inserts the entries that follow it; if another
//! got there first, the primary key refuses the whole transaction and the writer starts again.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::backend::{MAX_VALUES, columns};
use super::{Database, Fault, Head, Statement, Value};
use crate::text::{clip, fingerprint};
use crate::{Timestamp, printable, printable_json};

/// Makes the log's tables, in SQLite or PostgreSQL. A store runs it at every start.
///
/// `audit_log` is format version 1. Its `entry` is the log, and its other columns repeat parts of
/// that, to be searched. The other tables are a summary, which is made again if they are dropped.
pub const SCHEMA: &[&str] = &[
    "CREATE TABLE IF NOT EXISTS audit_log (
        seq BIGINT PRIMARY KEY,
        at BIGINT NOT NULL,
        kind TEXT NOT NULL,
        request_id TEXT NOT NULL,
        server TEXT NOT NULL,
        grant_name TEXT NOT NULL,
        caller TEXT NOT NULL,
        tool TEXT NOT NULL,
        decision TEXT NOT NULL,
        entry TEXT NOT NULL
    )",
    "CREATE UNIQUE INDEX IF NOT EXISTS audit_log_by_request ON audit_log (request_id, kind)",
    "CREATE INDEX IF NOT EXISTS audit_log_by_time ON audit_log (at)",
    "CREATE TABLE IF NOT EXISTS audit_summary (id BIGINT PRIMARY KEY, through BIGINT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS audit_groups (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        server TEXT NOT NULL,
        grant_name TEXT NOT NULL,
        caller TEXT NOT NULL,
        tool TEXT NOT NULL,
        decision TEXT NOT NULL,
        last_seq BIGINT NOT NULL
    )",
    "CREATE TABLE IF NOT EXISTS audit_blocks (
        group_id TEXT NOT NULL,
        block BIGINT NOT NULL,
        PRIMARY KEY (group_id, block)
    )",
    "CREATE TABLE IF NOT EXISTS audit_counts (
        group_id TEXT NOT NULL,
        width BIGINT NOT NULL,
        starts BIGINT NOT NULL,
        entries BIGINT NOT NULL,
        first_seq BIGINT NOT NULL,
        last_seq BIGINT NOT NULL,
        PRIMARY KEY (group_id, width, starts)
    )",
    "CREATE TABLE IF NOT EXISTS audit_names (name TEXT PRIMARY KEY, last_seq BIGINT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS audit_approvals (
        seq BIGINT NOT NULL,
        approval TEXT NOT NULL,
        PRIMARY KEY (seq, approval),
        UNIQUE (approval, seq)
    )",
    "CREATE TABLE IF NOT EXISTS audit_tokens (token_id TEXT PRIMARY KEY, last_used BIGINT NOT NULL)",
];

const COLUMNS: usize = 10;
const ATTEMPTS: usize = 4;

/// Retention waits until it is this far behind, so that its own records are few.
const RETENTION_SLACK: Duration = Duration::from_secs(3_600);
const MAX_RETIRED_AT_ONCE: u64 = 20_000;

/// Appends records to the chain in one transaction, and says how many were new.
///
/// The log keeps one record for each pair of `kind` and `request_id`, so the same records may be
/// given again after any failure, and by several processes at once. What is not a record is logged
/// as a gap.
pub async fn append(
    database: &impl Database,
    records: &[String],
    now: Timestamp,
) -> Result<usize, Fault> {
    let records: Vec<_> =
        records.iter().map(|record| ParsedRecord::read_or_gap(record, now)).collect();
    if records.is_empty() {
        return Ok(0);
    }
    let mut attempts = 1;
    loop {
        // The head is read first: whatever is appended after that makes the write fail.
        let start = head(database).await?;
        let fresh = unseen(database, &records).await?;
        if fresh.is_empty() {
            return Ok(0);
        }
        match database.write(&inserts(start.clone(), &fresh)).await {
            Ok(()) => return Ok(fresh.len()),
            Err(_) if attempts < ATTEMPTS && head(database).await? != start => attempts += 1,
            Err(fault) => return Err(fault),
        }
    }
}

/// Removes some of the oldest entries, if they are older than `keep`, and says how many. The same
/// transaction appends a record of the last one's hash, which the remaining entries start from.
pub(super) async fn retire(
    database: &impl Database,
    keep: Duration,
    now: Timestamp,
) -> Result<u64, Fault> {
    let oldest = Statement::new("SELECT seq, at FROM audit_log ORDER BY seq LIMIT 1");
    let Some(oldest) = database.query(&oldest).await?.pop() else { return Ok(0) };
    let [first, at] = columns(oldest)?;
    let first = first.into_number()?;
    let at = Timestamp::from_millis(at.into_number()?);
    if now.since(at) < keep.saturating_add(RETENTION_SLACK) {
        return Ok(0);
    }

    // Records arrive a little out of order. Only a run from the start can go, or the chain breaks.
    let head = head(database).await?;
    let end = (first + MAX_RETIRED_AT_ONCE).min(head.seq + 1);
    let cutoff = now.as_millis().saturating_sub(keep.as_secs().saturating_mul(1_000));
    let kept = Statement::default()
        .bind("SELECT seq FROM audit_log WHERE seq < ", end)
        .bind(" AND at + 0 >= ", cutoff)
        .then(" ORDER BY seq LIMIT 1");
    let kept = match database.query(&kept).await?.pop().map(columns).transpose()? {
        Some([seq]) => seq.into_number()?,
        None => end,
    };
    let last = Statement::default().bind("SELECT seq, entry FROM audit_log WHERE seq < ", kept);
    let Some(through) = newest(database, last).await? else { return Ok(0) };

    let Head { seq, hash } = &through;
    let record = format!(
        r#"{{"kind":"retention","time":"{now}","request_id":"retention-{seq}","through":{{"seq":{seq},"hash":"{hash}"}}}}"#
    );
    let mut statements = inserts(head, &[&ParsedRecord::read_or_gap(&record, now)]);
    statements.push(Statement::default().bind("DELETE FROM audit_log WHERE seq <= ", *seq));
    database.write(&statements).await?;
    Ok((seq + 1).saturating_sub(first))
}

pub(super) async fn head(database: &impl Database) -> Result<Head, Fault> {
    let all = Statement::new("SELECT seq, entry FROM audit_log");
    Ok(newest(database, all).await?.unwrap_or_default())
}

async fn newest(database: &impl Database, select: Statement) -> Result<Option<Head>, Fault> {
    let select = select.then(" ORDER BY seq DESC LIMIT 1");
    let Some(row) = database.query(&select).await?.pop() else { return Ok(None) };
    let [seq, entry] = columns(row)?;
    // A damaged entry must not stop the log. The chain goes on, and verification names the place.
    let hash = serde_json::from_str::<Head>(&entry.into_text()?).unwrap_or_default().hash;
    let hash = hash.chars().filter(char::is_ascii_hexdigit).collect();
    Ok(Some(Head { seq: seq.into_number()?, hash }))
}

async fn unseen<'r>(
    database: &impl Database,
    records: &'r [ParsedRecord],
) -> Result<Vec<&'r ParsedRecord>, Fault> {
    let mut seen = BTreeSet::new();
    for some in records.chunks(MAX_VALUES) {
        let select = Statement::new("SELECT kind, request_id FROM audit_log WHERE request_id IN ")
            .list(some.iter().map(|record| record.request_id.as_str().into()));
        for row in database.query(&select).await? {
            let [kind, request_id] = columns(row)?;
            seen.insert((kind.into_text()?, request_id.into_text()?));
        }
    }
    let is_new =
        |record: &&ParsedRecord| seen.insert((record.kind.clone(), record.request_id.clone()));
    Ok(records.iter().filter(is_new).collect())
}

fn inserts(mut head: Head, records: &[&ParsedRecord]) -> Vec<Statement> {
    let insert = |some: &[&ParsedRecord]| {
        let mut insert = Statement::new(
            "INSERT INTO audit_log \
             (seq, at, kind, request_id, server, grant_name, caller, tool, decision, entry) VALUES ",
        );
        for (index, record) in some.iter().enumerate() {
            let entry = head.extend(&record.members);
            let place = [head.seq, record.at.as_millis()].map(Value::from);
            let texts = [&record.kind, &record.request_id].into_iter().chain(&record.searched);
            let texts = texts.cloned().chain([entry]).map(Value::Text);
            insert = insert.then(if index == 0 { "" } else { ", " });
            insert = insert.list(place.into_iter().chain(texts));
        }
        insert
    };
    records.chunks(MAX_VALUES / COLUMNS).map(insert).collect()
}

/// Text as it stands in a column: short enough for an index, and with no NUL for PostgreSQL to
/// refuse. Texts that differ stay different, so that no record is taken for another's repeat.
pub(super) fn searchable(text: &str) -> String {
    let shown = printable(&clip(text, 200)).into_owned();
    if shown == text {
        shown
    } else {
        format!("{}#{}", clip(&shown, 200), fingerprint(text.as_bytes()))
    }
}

#[derive(Default)]
struct ParsedRecord {
    at: Timestamp,
    kind: String,
    request_id: String,
    /// The server, grant, caller, tool and decision.
    searched: [String; 5],
    /// What stands between the record's braces, on one printable line.
    members: String,
}

#[derive(Deserialize)]
struct Fields {
    kind: String,
    time: String,
    request_id: String,
    server: Option<String>,
    grant: Option<String>,
    caller: Option<String>,
    tool: Option<String>,
    decision: Option<String>,
    // The chain's own names.
    seq: Option<IgnoredAny>,
    prev: Option<IgnoredAny>,
    hash: Option<IgnoredAny>,
}

impl ParsedRecord {
    fn read_or_gap(json: &str, now: Timestamp) -> Self {
        let gap = || {
            let id = fingerprint(json.as_bytes());
            let gap = format!(r#"{{"kind":"gap","time":"{now}","request_id":"{id}","lost":1}}"#);
            Self::read(&gap, now)
        };
        Self::read(json, now).or_else(gap).unwrap_or_default()
    }

    fn read(json: &str, now: Timestamp) -> Option<Self> {
        let fields: Fields = serde_json::from_str(json).ok()?;
        if fields.seq.or(fields.prev).or(fields.hash).is_some() {
            return None;
        }
        let members = json.trim().strip_prefix('{')?.strip_suffix('}')?;
        let searched = [fields.server, fields.grant, fields.caller, fields.tool, fields.decision];
        Some(Self {
            // A gateway whose clock is far ahead must not hold up retention.
            at: Timestamp::parse(&fields.time)?.min(now),
            kind: searchable(&fields.kind),
            request_id: searchable(&fields.request_id),
            searched: searched.map(|text| searchable(&text.unwrap_or_default())),
            members: printable_json(&members.replace(['\n', '\r', '\t'], " ")).into(),
        })
    }
}
