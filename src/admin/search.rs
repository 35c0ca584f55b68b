//! Reading the audit log: by filter, as counts over time, and entry by entry.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::backend::columns;
use super::http::{Query, Reply};
use super::log::{self, searchable};
use super::{Backend, Database, Fault, Response, Statement, Value};
use crate::Timestamp;
use crate::clock::parse_seconds;
use crate::ledger::Frozen;

pub(super) const FILTERS: &[&str] =
    &["kind", "request_id", "server", "grant", "caller", "tool", "decision", "since", "until"];

const KINDS: [&str; 5] = ["decision", "outcome", "admin", "gap", "retention"];
const DECISIONS: [&str; 4] = ["allow", "deny", "approve", "refuse"];

/// Each entry, with the outcome of its call where that came later.
const FOLDED: &str = " FROM audit_log e LEFT JOIN audit_log o \
    ON o.request_id = e.request_id AND o.kind = 'outcome' AND e.kind = 'decision'";
/// What an outcome says about its decision's record.
const OUTCOME: [&str; 9] = [
    "decision",
    "rule",
    "cause",
    "shadow",
    "unpinned",
    "redacted",
    "status",
    "upstream_status",
    "latency_ms",
];

const MAX_RECORDS: u64 = 100;
const MAX_ENTRIES: u64 = 5_000;
/// Entries with argument values can be large, and a Worker has little memory.
const MAX_PAGE_CHARACTERS: u64 = 2 << 20;
const MAX_BUCKETS: u64 = 1_000;
/// How far back to look for names that are in use.
const RECENT_ENTRIES: u64 = 20_000;

type Members = BTreeMap<String, Box<RawValue>>;

/// Matching records, newest first, each with its outcome folded in.
pub(super) async fn records(backend: &impl Backend, query: &Query) -> Reply {
    #[derive(Serialize)]
    struct Page {
        records: Vec<Members>,
        next: Option<u64>,
    }
    let limit = query.number("limit", 1..=MAX_RECORDS)?.unwrap_or(50);
    let select = Statement::new("SELECT e.seq, CAST(length(e.entry) AS BIGINT)").then(FOLDED);
    let mut select = filtered(select, query, &Period::read(query, backend.now())?)?;
    if let Some(before) = query.number("before", 0..=u64::MAX)? {
        select = select.bind(" AND e.seq < ", before);
    }
    let select = select.bind(" ORDER BY e.seq DESC LIMIT ", limit + 1);

    backend.seal().await?;
    let (seqs, has_more) = fitting(backend, &select, limit).await?;
    let mut page = Page { records: Vec::new(), next: seqs.last().copied().filter(|_| has_more) };
    if !seqs.is_empty() {
        let select = Statement::new("SELECT e.seq, e.entry, COALESCE(o.entry, '')").then(FOLDED);
        let select = select.then(" WHERE e.seq IN ").list(seqs.into_iter().map(Value::from));
        for row in backend.query(&select.then(" ORDER BY e.seq DESC")).await? {
            let [seq, entry, outcome] = columns(row)?;
            page.records.push(fold(seq.into_number()?, &entry.into_text()?, &outcome.into_text()?));
        }
    }
    Ok(Response::json(&page))
}

/// How many of each decision there were in each step of a period, which is a day unless given.
pub(super) async fn counts(backend: &impl Backend, query: &Query) -> Reply {
    #[derive(Serialize)]
    struct Counts {
        step_seconds: u64,
        buckets: Vec<Bucket>,
    }
    #[derive(Serialize)]
    struct Bucket {
        time: String,
        #[serde(flatten)]
        counts: BTreeMap<&'static str, u64>,
    }
    let step = query.parse("step", "a length of time such as 5m or 1h", |text| {
        parse_seconds(text).filter(|seconds| (1..=366 * 86_400).contains(seconds))
    })?;
    let step_seconds = step.unwrap_or(3_600);
    let step = step_seconds * 1_000;
    let mut period = Period::read(query, backend.now())?;
    let until = *period.until.get_or_insert(backend.now().as_millis() + 1);
    let since = *period.since.get_or_insert(until.saturating_sub(86_400_000));
    let steps = since / step..until.div_ceil(step);
    if steps.end.saturating_sub(steps.start) > MAX_BUCKETS {
        let message = format!("the period has more than {MAX_BUCKETS} steps: give a longer `step`");
        return Err(Response::error(400, message));
    }
    // A Durable Object binds every number as a float, which would not divide into whole steps.
    let select = Statement::default()
        .bind("SELECT e.at / CAST(", step)
        .then(" AS BIGINT), COALESCE(o.decision, e.decision), COUNT(*)")
        .then(FOLDED);
    let select = filtered(select, query, &period)?.then(" AND e.kind = 'decision' GROUP BY 1, 2");

    backend.seal().await?;
    let mut found = BTreeMap::new();
    for row in backend.query(&select).await? {
        let [index, decision, count] = columns(row)?;
        found.insert((index.into_number()?, decision.into_text()?), count.into_number()?);
    }
    let bucket = |index: u64| {
        let count = |decision: &str| found.get(&(index, decision.into())).copied().unwrap_or(0);
        Bucket {
            time: Timestamp::from_millis(index * step).to_string(),
            counts: DECISIONS.into_iter().map(|decision| (decision, count(decision))).collect(),
        }
    };
    Ok(Response::json(&Counts { step_seconds, buckets: steps.map(bucket).collect() }))
}

/// Entries exactly as they are stored, oldest first, as JSON Lines. An empty page is the end.
pub(super) async fn entries(backend: &impl Backend, query: &Query) -> Reply {
    let after = query.number("after", 0..=u64::MAX)?.unwrap_or(0);
    let limit = query.number("limit", 1..=MAX_ENTRIES)?.unwrap_or(1_000);
    let select = Statement::default()
        .bind("SELECT seq, CAST(length(entry) AS BIGINT) FROM audit_log WHERE seq > ", after)
        .bind(" ORDER BY seq LIMIT ", limit);

    backend.seal().await?;
    let (seqs, _) = fitting(backend, &select, limit).await?;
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
    backend.seal().await?;
    Ok(Response::json(&log::head(backend).await?))
}

/// The grants and callers of recent decisions.
pub(super) async fn recent_callers(backend: &impl Backend) -> Result<Vec<(String, String)>, Fault> {
    let select = recent("SELECT DISTINCT grant_name, caller").then(" AND caller <> ''");
    backend.seal().await?;
    let pair = |row| {
        let [grant, caller] = columns(row)?;
        Ok((grant.into_text()?, caller.into_text()?))
    };
    backend.query(&select).await?.into_iter().map(pair).collect()
}

/// Whether a recent decision names this grant or server.
pub(super) async fn has_seen(backend: &impl Backend, frozen: &Frozen) -> Result<bool, Fault> {
    let (column, name) = match frozen {
        Frozen::Grant(name) => (" AND grant_name = ", name),
        Frozen::Server(name) => (" AND server = ", name),
    };
    let select = recent("SELECT seq").bind(column, Value::Text(searchable(name))).then(" LIMIT 1");
    backend.seal().await?;
    Ok(!backend.query(&select).await?.is_empty())
}

fn recent(select: &'static str) -> Statement {
    Statement::new(select)
        .then(" FROM audit_log WHERE kind = 'decision'")
        .bind(" AND seq > (SELECT MAX(seq) FROM audit_log) - ", RECENT_ENTRIES)
}

/// Runs a `SELECT` of places and lengths. Gives the places that make one page, which is never
/// none if there are any, and whether some were left over.
async fn fitting(
    database: &impl Database,
    select: &Statement,
    limit: u64,
) -> Result<(Vec<u64>, bool), Fault> {
    let (mut seqs, mut characters) = (Vec::new(), 0);
    for (index, row) in (0..).zip(database.query(select).await?) {
        let [seq, length] = columns(row)?;
        characters += length.into_number()?;
        if index == limit || (index > 0 && characters > MAX_PAGE_CHARACTERS) {
            return Ok((seqs, true));
        }
        seqs.push(seq.into_number()?);
    }
    Ok((seqs, false))
}

/// In milliseconds. It takes in `since`, and stops short of `until`.
struct Period {
    since: Option<u64>,
    until: Option<u64>,
}

impl Period {
    fn read(query: &Query, now: Timestamp) -> Result<Self, Response> {
        let moment = |text: &str| {
            let ago = |seconds: u64| now.as_millis().saturating_sub(seconds.saturating_mul(1_000));
            Timestamp::parse(text)
                .map(Timestamp::as_millis)
                .or_else(|| parse_seconds(text).map(ago))
        };
        let expected = "an RFC 3339 time, a date, or an age such as 15m or 7d";
        Ok(Self {
            since: query.parse("since", expected, moment)?,
            until: query.parse("until", expected, moment)?,
        })
    }
}

fn filtered(select: Statement, query: &Query, period: &Period) -> Result<Statement, Response> {
    let one_of = |name, words: &[&'static str]| {
        let expected = format!("one of {}", words.join(", "));
        query.parse(name, &expected, |text| words.iter().copied().find(|word| *word == text))
    };
    let mut select = match one_of("kind", &KINDS)? {
        Some(kind) => select.bind(" WHERE e.kind = ", kind),
        None => select.then(" WHERE e.kind <> 'outcome'"),
    };
    for (sql, text) in [
        (" AND e.request_id = ", query.get("request_id")),
        (" AND e.server = ", query.get("server")),
        (" AND e.grant_name = ", query.get("grant")),
        (" AND e.caller = ", query.get("caller")),
        (" AND e.tool = ", query.get("tool")),
        (" AND COALESCE(o.decision, e.decision) = ", one_of("decision", &DECISIONS)?),
    ] {
        if let Some(text) = text {
            select = select.bind(sql, Value::Text(searchable(text)));
        }
    }
    for (sql, moment) in [(" AND e.at >= ", period.since), (" AND e.at < ", period.until)] {
        if let Some(moment) = moment {
            select = select.bind(sql, moment);
        }
    }
    Ok(select)
}

fn fold(seq: u64, entry: &str, outcome: &str) -> Members {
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
