//! Finding the entries that match a filter, without reading those that do not.

use std::ops::Range;

use super::filter::{Filter, WITH_OUTCOME};
use crate::admin::backend::columns;
use crate::admin::summary::{self, BLOCK_ENTRIES, Cover};
use crate::admin::{Database, Fault, Row, Statement, Value, log};

/// This many entries at a page's start are read before the summary is asked. They fill most pages.
const NEAREST_ENTRIES: u64 = 300;
const BLOCKS_AT_ONCE: u64 = 10;
/// Later than any entry, and exact in JavaScript.
const END_OF_TIME: u64 = 1 << 52;

const SELECT: &str = "SELECT e.seq, CAST(length(e.entry) AS BIGINT) FROM ";

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Order {
    NewestFirst,
    OldestFirst,
}

impl Order {
    /// What follows the column of an `ORDER BY`.
    pub(super) fn sql(self) -> &'static str {
        if self == Self::NewestFirst { " DESC" } else { " ASC" }
    }

    /// Cuts a range in two: the part that comes first in this order, and the rest.
    fn split(self, seqs: &Range<u64>, at: u64) -> [Range<u64>; 2] {
        let at = at.min(seqs.end).max(seqs.start);
        let (older, newer) = (seqs.start..at, at..seqs.end);
        if self == Self::NewestFirst { [newer, older] } else { [older, newer] }
    }
}

/// The `seq` and length of the first `most` matches among `seqs`.
pub(super) async fn find(
    database: &impl Database,
    filter: &Filter,
    mut seqs: Range<u64>,
    order: Order,
    most: u64,
) -> Result<Vec<Row>, Fault> {
    seqs.end = seqs.end.min(log::head(database).await?.seq + 1);
    let mut search = Search { database, filter, order, most, found: Vec::new() };
    let [nearest, rest] = match order {
        _ if filter.has_id() => [seqs, 0..0],
        Order::NewestFirst => order.split(&seqs, seqs.end.saturating_sub(NEAREST_ENTRIES)),
        Order::OldestFirst => order.split(&seqs, seqs.start.saturating_add(NEAREST_ENTRIES)),
    };
    search.scan(nearest).await?;
    if !rest.is_empty() && !search.is_full() {
        search.search_summary(rest).await?;
    }
    Ok(search.found)
}

struct Search<'a, D> {
    database: &'a D,
    filter: &'a Filter,
    order: Order,
    most: u64,
    found: Vec<Row>,
}

impl<D: Database> Search<'_, D> {
    async fn search_summary(&mut self, mut seqs: Range<u64>) -> Result<(), Fault> {
        let Some(extent) = summary::complete(self.database).await else {
            return self.scan(seqs).await;
        };
        let Filter { since, until, kind, decision, .. } = *self.filter;
        if since.or(until).is_some() {
            let period = since.unwrap_or(0)..until.unwrap_or(END_OF_TIME);
            let within = self.seqs_of(&Cover::new(period, extent.horizon, None)).await?;
            seqs = within.start.max(seqs.start)..within.end.min(seqs.end);
        }
        if kind.or(decision).is_none() && !self.filter.has_names() {
            return self.scan(seqs).await;
        }
        while !seqs.is_empty() && !self.is_full() {
            let blocks = self.next_blocks(&seqs).await?;
            let Some(&last) = blocks.last() else { break };
            self.scan_blocks(&blocks, &seqs).await?;
            match self.order {
                Order::NewestFirst => seqs.end = last * BLOCK_ENTRIES,
                Order::OldestFirst => seqs.start = (last + 1) * BLOCK_ENTRIES,
            }
        }
        Ok(())
    }

    /// A range of `seq` that holds every entry of a period.
    async fn seqs_of(&self, cover: &Cover) -> Result<Range<u64>, Fault> {
        let totals = Statement::new("SELECT MIN(c.first_seq), MAX(c.last_seq) FROM (VALUES ");
        let totals = totals.rows(summary::total_ids().map(|id| [id])).then(") t");
        let runs = cover.join_counts(totals).map(|it| it.then(" AND c.group_id = t.column1"));
        let edges = cover.edges.iter().map(|edge| {
            // The `+ 0` keeps the database from walking the primary key in search of the first match.
            Statement::new("SELECT MIN(seq + 0), MAX(seq + 0) FROM audit_log")
                .bind(" WHERE at >= ", edge.start)
                .bind(" AND at < ", edge.end)
        });
        let selects: Vec<_> = edges.chain(runs).collect();
        let mut start = u64::MAX;
        let mut end = 0;
        for select in selects {
            for row in self.database.query(&select.then(" HAVING COUNT(*) > 0")).await? {
                let [first, last] = columns(row)?;
                start = start.min(first.into_number()?);
                end = end.max(last.into_number()? + 1);
            }
        }
        Ok(start..end)
    }

    /// The first few blocks in a range that hold a matching group.
    async fn next_blocks(&self, seqs: &Range<u64>) -> Result<Vec<u64>, Fault> {
        let select =
            Statement::new("SELECT DISTINCT b.block FROM audit_groups e CROSS JOIN audit_blocks b")
                .then(" WHERE b.group_id = e.id AND b.block IN (SELECT block FROM audit_blocks")
                .bind(" WHERE group_id = e.id AND block >= ", seqs.start / BLOCK_ENTRIES)
                .bind(" AND block < ", seqs.end.div_ceil(BLOCK_ENTRIES))
                .then(" ORDER BY block")
                .then(self.order.sql())
                .bind(" LIMIT ", BLOCKS_AT_ONCE)
                .then(")");
        let select = self.filter.on_groups(select).then(" ORDER BY 1").then(self.order.sql());
        let select = select.bind(" LIMIT ", BLOCKS_AT_ONCE);
        let block = |row| columns(row).and_then(|[block]| block.into_number());
        self.database.query(&select).await?.into_iter().map(block).collect()
    }

    async fn scan_blocks(&mut self, blocks: &[u64], seqs: &Range<u64>) -> Result<(), Fault> {
        let ranges = blocks.iter().map(|block| {
            let start = block * BLOCK_ENTRIES;
            [seqs.start.max(start), seqs.end.min(start + BLOCK_ENTRIES)].map(Value::from)
        });
        let select = Statement::new(SELECT).then("(VALUES ").rows(ranges);
        let select = select.then(") b CROSS JOIN audit_log e").then(WITH_OUTCOME);
        self.collect(select.then(" WHERE e.seq >= b.column1 AND e.seq < b.column2")).await
    }

    async fn scan(&mut self, seqs: Range<u64>) -> Result<(), Fault> {
        let select = Statement::new(SELECT).then("audit_log e").then(WITH_OUTCOME);
        let select = match self.filter.has_id() {
            // The `+ 0` keeps the database on the index of ids.
            true => {
                select.bind(" WHERE e.seq + 0 >= ", seqs.start).bind(" AND e.seq + 0 < ", seqs.end)
            }
            false => select.bind(" WHERE e.seq >= ", seqs.start).bind(" AND e.seq < ", seqs.end),
        };
        self.collect(select).await
    }

    async fn collect(&mut self, select: Statement) -> Result<(), Fault> {
        // The `+ 0` keeps the database off the index of times, by which it would read a whole period.
        let select =
            self.filter.on_entries(select).bind_some(" AND e.at + 0 >= ", self.filter.since);
        let select = select.bind_some(" AND e.at + 0 < ", self.filter.until);
        let order = if self.filter.has_id() { " ORDER BY e.seq + 0" } else { " ORDER BY e.seq" };
        let select = select
            .then(order)
            .then(self.order.sql())
            .bind(" LIMIT ", self.most - self.found.len() as u64);
        self.found.extend(self.database.query(&select).await?);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.found.len() as u64 >= self.most
    }
}
