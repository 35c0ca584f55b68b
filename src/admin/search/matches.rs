//! Finding the newest entries that match a filter, without reading those that do not.

use std::ops::Range;

use super::filter::{Filter, WITH_OUTCOME};
use crate::admin::backend::columns;
use crate::admin::summary::{self, BLOCK_ENTRIES, Cover};
use crate::admin::{Database, Fault, Row, Statement, Value, log};

/// This many of the newest entries are read before the summary is asked. They fill most pages.
const NEWEST_ENTRIES: u64 = 300;
const BLOCKS_AT_ONCE: u64 = 10;
/// Later than any entry, and exact in JavaScript.
const END_OF_TIME: u64 = 1 << 52;

const SELECT: &str = "SELECT e.seq, CAST(length(e.entry) AS BIGINT) FROM ";

/// The `seq` and length of the newest `most` matches that come before `before`, newest first.
pub(super) async fn newest(
    database: &impl Database,
    filter: &Filter,
    before: Option<u64>,
    most: u64,
) -> Result<Vec<Row>, Fault> {
    let end = before.unwrap_or(u64::MAX).min(log::head(database).await?.seq + 1);
    let mut search = Search { database, filter, most, found: Vec::new() };
    let older = if filter.request_id.is_some() { 0 } else { end.saturating_sub(NEWEST_ENTRIES) };
    search.scan(older..end).await?;
    if older > 0 && !search.is_full() {
        search.search_older(0..older).await?;
    }
    Ok(search.found)
}

struct Search<'a, D> {
    database: &'a D,
    filter: &'a Filter,
    most: u64,
    found: Vec<Row>,
}

impl<D: Database> Search<'_, D> {
    async fn search_older(&mut self, mut seqs: Range<u64>) -> Result<(), Fault> {
        let Some(extent) = summary::complete(self.database).await else {
            return self.scan(seqs).await;
        };
        let Filter { since, until, kind, decision, .. } = *self.filter;
        if since.or(until).is_some() {
            let period = since.unwrap_or(0)..until.unwrap_or(END_OF_TIME);
            let within = self.seqs_of(&Cover::new(period, extent.horizon, None)).await?;
            seqs = within.start..within.end.min(seqs.end);
        }
        if kind.or(decision).is_none() && !self.filter.has_names() {
            return self.scan(seqs).await;
        }
        while !seqs.is_empty() && !self.is_full() {
            let blocks = self.newest_blocks(&seqs).await?;
            let Some(&oldest) = blocks.last() else { break };
            self.scan_blocks(&blocks, &seqs).await?;
            seqs.end = oldest * BLOCK_ENTRIES;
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

    /// The newest few blocks in a range that hold a matching group, newest first.
    async fn newest_blocks(&self, seqs: &Range<u64>) -> Result<Vec<u64>, Fault> {
        let select =
            Statement::new("SELECT DISTINCT b.block FROM audit_groups e CROSS JOIN audit_blocks b")
                .then(" WHERE b.group_id = e.id AND b.block IN (SELECT block FROM audit_blocks")
                .bind(" WHERE group_id = e.id AND block >= ", seqs.start / BLOCK_ENTRIES)
                .bind(" AND block < ", seqs.end.div_ceil(BLOCK_ENTRIES))
                .bind(" ORDER BY block DESC LIMIT ", BLOCKS_AT_ONCE)
                .then(")");
        let select = self.filter.on_groups(select).bind(" ORDER BY 1 DESC LIMIT ", BLOCKS_AT_ONCE);
        let block = |row| columns(row).and_then(|[block]| block.into_number());
        self.database.query(&select).await?.into_iter().map(block).collect()
    }

    async fn scan_blocks(&mut self, blocks: &[u64], seqs: &Range<u64>) -> Result<(), Fault> {
        let ranges = blocks.iter().map(|block| {
            let start = block * BLOCK_ENTRIES;
            [start, seqs.end.min(start + BLOCK_ENTRIES)].map(Value::from)
        });
        let select = Statement::new(SELECT).then("(VALUES ").rows(ranges);
        let select = select.then(") b CROSS JOIN audit_log e").then(WITH_OUTCOME);
        self.collect(select.then(" WHERE e.seq >= b.column1 AND e.seq < b.column2")).await
    }

    async fn scan(&mut self, seqs: Range<u64>) -> Result<(), Fault> {
        let select = Statement::new(SELECT).then("audit_log e").then(WITH_OUTCOME);
        let select = match self.filter.request_id {
            // The `+ 0` keeps the database on the index of request ids.
            Some(_) => select.bind(" WHERE e.seq + 0 < ", seqs.end),
            None => select.bind(" WHERE e.seq >= ", seqs.start).bind(" AND e.seq < ", seqs.end),
        };
        self.collect(select).await
    }

    async fn collect(&mut self, select: Statement) -> Result<(), Fault> {
        // The `+ 0` keeps the database off the index of times, by which it would read a whole period.
        let select =
            self.filter.on_entries(select).bind_some(" AND e.at + 0 >= ", self.filter.since);
        let select = select.bind_some(" AND e.at + 0 < ", self.filter.until);
        let order = match self.filter.request_id {
            Some(_) => " ORDER BY e.seq + 0 DESC LIMIT ",
            None => " ORDER BY e.seq DESC LIMIT ",
        };
        let select = select.bind(order, self.most - self.found.len() as u64);
        self.found.extend(self.database.query(&select).await?);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.found.len() as u64 >= self.most
    }
}
