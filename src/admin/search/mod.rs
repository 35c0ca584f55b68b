//! Reading the audit log: by filter, as counts over time, and entry by entry.

mod counts;
mod filter;
mod matches;
mod names;

use std::collections::BTreeMap;

pub(super) use counts::counts;
pub(super) use filter::FILTERS;
use filter::{Filter, WITH_OUTCOME};
use matches::Order;
pub(super) use names::{has_seen, recent_callers};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::backend::{MAX_VALUES, columns};
use super::http::{Query, Reply};
use super::{Backend, Fault, Response, Row, Statement, Value, log, summary};
use crate::Timestamp;

/// The members of an outcome that replace those of its decision's record.
const OUTCOME: [&str; 13] = [
    "decision",
    "rule",
    "cause",
    "reason",
    "counter",
    "redirect",
    "shadow",
    "shadow_reason",
    "unpinned",
    "redacted",
    "status",
    "upstream_status",
    "latency_ms",
];

const MAX_RECORDS: u64 = 1_000;
const MAX_ENTRIES: u64 = 5_000;
/// Entries with argument values can be large, and a Worker has little memory.
const MAX_PAGE_CHARACTERS: u64 = 2 << 20;

type Members = BTreeMap<String, Box<RawValue>>;

/// Matching records, each with its outcome merged in: newest first, or with `after` oldest first.
pub(super) async fn records(backend: &impl Backend, query: &Query) -> Reply {
    #[derive(Serialize)]
    struct Page {
        records: Vec<Members>,
        next: Option<u64>,
    }
    let limit = query.number("limit", 1..=MAX_RECORDS)?.unwrap_or(50);
    let filter = Filter::read(query, backend.now())?;
    let before = query.number("before", 0..=u64::MAX)?.unwrap_or(u64::MAX);
    let (seqs, order) = match query.number("after", 0..=u64::MAX)? {
        Some(after) => (after.saturating_add(1)..before, Order::OldestFirst),
        None => (0..before, Order::NewestFirst),
    };

    filter.prepare(backend).await?;
    let matches = matches::find(backend, &filter, seqs, order, limit + 1).await?;
    let (seqs, has_more) = first_page(matches, limit)?;
    let mut page = Page { records: Vec::new(), next: seqs.last().copied().filter(|_| has_more) };
    for seqs in seqs.chunks(MAX_VALUES) {
        let select =
            Statement::new("SELECT e.seq, e.entry, COALESCE(o.entry, '') FROM audit_log e");
        let select = select.then(WITH_OUTCOME).then(" WHERE e.seq IN ");
        let select = select.list(seqs.iter().copied().map(Value::from)).then(" ORDER BY e.seq");
        for row in backend.query(&select.then(order.sql())).await? {
            let [seq, entry, outcome] = columns(row)?;
            page.records.push(merge(
                seq.into_number()?,
                &entry.into_text()?,
                &outcome.into_text()?,
            ));
        }
    }
    Ok(Response::json(&page))
}

/// Entries exactly as they are stored, oldest first, as JSON Lines. An empty page is the end.
pub(super) async fn entries(backend: &impl Backend, query: &Query) -> Reply {
    let after = query.number("after", 0..=u64::MAX)?.unwrap_or(0);
    let limit = query.number("limit", 1..=MAX_ENTRIES)?.unwrap_or(1_000);
    let select = Statement::default()
        .bind("SELECT seq, CAST(length(entry) AS BIGINT) FROM audit_log WHERE seq > ", after)
        .bind(" ORDER BY seq LIMIT ", limit);

    backend.flush_inbox().await?;
    let (seqs, _) = first_page(backend.query(&select).await?, limit)?;
    let select = Statement::default()
        .bind("SELECT entry FROM audit_log WHERE seq > ", after)
        .bind(" AND seq <= ", seqs.last().copied().unwrap_or(0))
        .then(" ORDER BY seq");
    let mut lines = String::new();
    for row in backend.query(&select).await? {
        let [entry] = columns(row)?;
        lines.extend([&entry.into_text()?, "\n"]);
    }
    Ok(Response::new("application/jsonl", lines))
}

pub(super) async fn head(backend: &impl Backend) -> Reply {
    backend.flush_inbox().await?;
    Ok(Response::json(&log::head(backend).await?))
}

/// When each token that the log names was last used, by its id.
pub(super) async fn tokens(backend: &impl Backend) -> Reply {
    #[derive(Serialize)]
    struct Tokens {
        last_used: BTreeMap<String, String>,
    }
    backend.flush_inbox().await?;
    summary::require(backend).await?;
    let mut last_used = BTreeMap::new();
    for row in
        backend.query(&Statement::new("SELECT token_id, last_used FROM audit_tokens")).await?
    {
        let [id, time] = columns(row)?;
        last_used.insert(id.into_text()?, Timestamp::from_millis(time.into_number()?).to_string());
    }
    Ok(Response::json(&Tokens { last_used }))
}

/// Takes the `seq` and length of some entries. Gives the `seq`s that fit on one page, which always
/// has room for one, and whether any were left over.
fn first_page(entries: Vec<Row>, limit: u64) -> Result<(Vec<u64>, bool), Fault> {
    let mut seqs = Vec::new();
    let mut characters = 0;
    for (index, row) in (0..).zip(entries) {
        let [seq, length] = columns(row)?;
        characters += length.into_number()?;
        if index == limit || (index > 0 && characters > MAX_PAGE_CHARACTERS) {
            return Ok((seqs, true));
        }
        seqs.push(seq.into_number()?);
    }
    Ok((seqs, false))
}

fn merge(seq: u64, entry: &str, outcome: &str) -> Members {
    let read = |entry| serde_json::from_str::<Members>(entry).ok();
    let damaged = || read(r#"{"kind":"damaged"}"#).unwrap_or_default();
    let mut record = read(entry).unwrap_or_else(damaged);
    let outcome = read(outcome).into_iter().flatten();
    record.extend(outcome.filter(|(name, _)| OUTCOME.contains(&name.as_str())));
    record.extend(to_raw_value(&seq).map(|seq| ("seq".into(), seq)));
    // As text, like an approval's arguments, so that no reader rounds a number.
    if let Some(values) = record.get_mut("values").filter(|values| values.get() != "null")
        && let Ok(text) = to_raw_value(values.get())
    {
        *values = text;
    }
    record
}
