//! The admin API's search of the audit log, as options and as pages of records.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Client;

const RECORDS_PER_PAGE: u64 = 1_000;

// An empty value is refused, since an unset shell variable must not widen a search unseen.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters, which match exactly")]
pub(super) struct Filters {
    /// From this time: RFC 3339, a date in UTC, or an age such as 15m or 7d
    #[arg(long, value_name = "TIME", value_parser = NonEmpty::new())]
    since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = NonEmpty::new())]
    until: Option<String>,
    /// What was decided
    #[arg(long, value_parser = ["allow", "deny", "approve", "refuse"])]
    decision: Option<String>,
    /// The kind of entry
    #[arg(long, value_parser = ["decision", "outcome", "admin", "approval", "gap", "retention"])]
    kind: Option<String>,
    /// The server's name
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    server: Option<String>,
    /// The grant's name
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    grant: Option<String>,
    /// The caller's identity
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    caller: Option<String>,
    /// The tool's name
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    tool: Option<String>,
    /// All that happened to one approval
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    approval: Option<String>,
    /// One request
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    request_id: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    records: Vec<Members>,
    next: Option<u64>,
}

type Members = BTreeMap<String, Box<RawValue>>;

impl Filters {
    /// Those that are given, as the API's parameters.
    pub(super) fn query(&self) -> Vec<(&'static str, &str)> {
        let all = [
            ("since", &self.since),
            ("until", &self.until),
            ("decision", &self.decision),
            ("kind", &self.kind),
            ("server", &self.server),
            ("grant", &self.grant),
            ("caller", &self.caller),
            ("tool", &self.tool),
            ("approval", &self.approval),
            ("request_id", &self.request_id),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect()
    }
}

impl Client {
    /// Visits the matching records whose `seq` is above `after` and at most `last`, oldest first.
    pub(super) fn each_record(
        &self,
        filters: &[(&str, &str)],
        after: u64,
        last: u64,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let before = last.saturating_add(1);
        let mut next = Some(after);
        while let Some(after) = next {
            let place = [("after", after), ("before", before), ("limit", RECORDS_PER_PAGE)];
            let page = self.search(filters, &place)?;
            page.records.into_iter().try_for_each(|record| visit(&line(record)?))?;
            next = page.next;
        }
        Ok(())
    }

    /// The newest `count` matching records whose `seq` is at most `last`, oldest first.
    pub(super) fn last_records(
        &self,
        filters: &[(&str, &str)],
        last: u64,
        count: u64,
    ) -> Result<Vec<String>> {
        let mut records = Vec::new();
        let mut next = Some(last + 1);
        while let Some(before) = next.filter(|_| (records.len() as u64) < count) {
            let limit = RECORDS_PER_PAGE.min(count - records.len() as u64);
            let page = self.search(filters, &[("before", before), ("limit", limit)])?;
            records.extend(page.records);
            next = page.next;
        }
        records.into_iter().rev().map(line).collect()
    }

    fn search(&self, filters: &[(&str, &str)], place: &[(&str, u64)]) -> Result<Page> {
        let place = Vec::from_iter(place.iter().map(|(name, number)| (*name, number.to_string())));
        let mut query = filters.to_vec();
        query.extend(place.iter().map(|(name, number)| (*name, number.as_str())));
        let page = self.send(Method::GET, &["audit"], &query, String::new())?;
        serde_json::from_str(&page).context("TOOLWEIR_URL did not answer as the admin API")
    }
}

/// A record as an audit line has it, which `replay` and `learn` read. The API gives `values` as
/// text. `prev` is left out, so that `verify` does not take a merged record for an edited entry.
fn line(mut record: Members) -> Result<String> {
    record.remove("prev");
    if let Some(values) = record.get_mut("values")
        && let Ok(text) = serde_json::from_str::<String>(values.get())
    {
        *values = RawValue::from_string(text)?;
    }
    Ok(serde_json::to_string(&record)?)
}
