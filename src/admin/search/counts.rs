//! The route that counts decisions over time.

use std::ops::Range;

use serde::Serialize;

use super::filter::{Filter, WITH_OUTCOME};
use crate::Timestamp;
use crate::admin::backend::columns;
use crate::admin::http::{Query, Reply};
use crate::admin::summary::{self, Cover, DECISIONS};
use crate::admin::{Backend, Database, Response, Statement, Value};
use crate::clock::parse_seconds;

const MAX_BUCKETS: u64 = 1_000;

#[derive(Serialize)]
struct Counts {
    step_seconds: u64,
    buckets: Vec<Bucket>,
}

#[derive(Default, Serialize)]
struct Bucket {
    time: String,
    allow: u64,
    approve: u64,
    deny: u64,
    refuse: u64,
}

/// How many of each decision there were in each step of a period, which is a day unless given.
pub(in crate::admin) async fn counts(backend: &impl Backend, query: &Query) -> Reply {
    let step = query.parse("step", "a length of time such as 5m or 1h", |text| {
        parse_seconds(text).filter(|seconds| (1..=366 * 86_400).contains(seconds))
    })?;
    let step_seconds = step.unwrap_or(3_600);
    let step = step_seconds * 1_000;
    let now = backend.now();
    let filter = Filter::read(query, now)?;
    let until = filter.until.unwrap_or(now.as_millis() + 1);
    let since = filter.since.unwrap_or(until.saturating_sub(86_400_000));
    let steps = since / step..until.div_ceil(step);
    if steps.end.saturating_sub(steps.start) > MAX_BUCKETS {
        let message = format!("the period has more than {MAX_BUCKETS} steps: give a longer `step`");
        return Err(Response::error(400, message));
    }
    // No entry is later than now, so a period with no end may run to the end of its last step.
    let period = since..filter.until.unwrap_or(steps.end * step);

    filter.prepare(backend).await?;
    let mut buckets: Vec<_> = steps.clone().map(|index| Bucket::at(index * step)).collect();
    for select in plan(backend, &filter, period, step).await {
        for row in backend.query(&select).await? {
            let [index, decision, count] = columns(row)?;
            let index = index.into_number()?.saturating_sub(steps.start);
            if let Some(bucket) = buckets.get_mut(index as usize) {
                bucket.add(&decision.into_text()?, count.into_number()?);
            }
        }
    }
    Ok(Response::json(&Counts { step_seconds, buckets }))
}

impl Bucket {
    fn at(millis: u64) -> Self {
        Self { time: Timestamp::from_millis(millis).to_string(), ..Self::default() }
    }

    fn add(&mut self, decision: &str, count: u64) {
        match decision {
            "allow" => self.allow += count,
            "approve" => self.approve += count,
            "deny" => self.deny += count,
            "refuse" => self.refuse += count,
            _ => {}
        }
    }
}

/// Statements that each select a step's index, a decision and a count, to be added up.
async fn plan(
    database: &impl Database,
    filter: &Filter,
    period: Range<u64>,
    step: u64,
) -> Vec<Statement> {
    if filter.kind.is_some_and(|kind| kind != "decision") {
        return Vec::new();
    }
    if !filter.has_id()
        && let Some(extent) = summary::complete(database).await
    {
        let cover = Cover::new(period, extent.horizon, Some(step));
        let edges = cover.edges.iter().map(|edge| from_log(filter, edge, step));
        return edges.chain(from_summary(filter, &cover, step)).collect();
    }
    vec![from_log(filter, &period, step)]
}

fn from_log(filter: &Filter, period: &Range<u64>, step: u64) -> Statement {
    // A Durable Object binds every number as a float, which would not divide into whole steps.
    let select = Statement::default()
        .bind("SELECT e.at / CAST(", step)
        .then(" AS BIGINT), COALESCE(o.decision, e.decision), COUNT(*) FROM audit_log e")
        .then(WITH_OUTCOME)
        .bind(" WHERE e.kind = 'decision' AND e.at >= ", period.start)
        .bind(" AND e.at < ", period.end);
    filter.on_entries(select).then(" GROUP BY 1, 2")
}

fn from_summary(filter: &Filter, cover: &Cover, step: u64) -> Option<Statement> {
    let select = Statement::default().bind("SELECT c.starts / CAST(", step).then(" AS BIGINT), ");
    let select = if filter.has_names() {
        let select = select.then("e.decision, CAST(SUM(c.entries) AS BIGINT) FROM audit_groups e");
        filter.on_groups(cover.join_counts(select)?.then(" AND c.group_id = e.id"))
    } else {
        let wanted =
            DECISIONS.into_iter().filter(|it| filter.decision.is_none_or(|only| only == *it));
        let select = select.then("c.group_id, CAST(SUM(c.entries) AS BIGINT) FROM (VALUES ");
        let select = select.rows(wanted.map(|decision| [Value::from(decision)])).then(") t");
        cover.join_counts(select)?.then(" AND c.group_id = t.column1")
    };
    Some(select.then(" GROUP BY 1, 2"))
}
