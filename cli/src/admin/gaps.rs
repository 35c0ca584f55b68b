//! The log's gap entries, in words. A gap stands for records that are, or may be, missing.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{cell, items};
use crate::style::count;

pub(super) const KIND: &str = "gap";

/// The gaps of a whole log.
#[derive(Default, Serialize)]
pub(super) struct Gaps {
    count: usize,
    /// How many records are missing in the gaps that give a number.
    lost: usize,
    /// How many gaps give none.
    of_unknown_size: usize,
    /// The `seq` of the last gap.
    last: Option<u64>,
}

impl Gaps {
    /// Counts an entry of the log, if it is a gap.
    pub(super) fn add(&mut self, line: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Entry {
            seq: u64,
            kind: String,
            #[serde(default)]
            lost: Value,
        }
        let Entry { seq, kind, lost } = serde_json::from_str(line)?;
        if kind == KIND {
            self.count += 1;
            self.last = Some(seq);
            match lost.as_u64() {
                Some(lost) => self.lost = self.lost.saturating_add(lost as usize),
                None => self.of_unknown_size += 1,
            }
        }
        Ok(())
    }

    pub(super) fn has_any_after(&self, seq: u64) -> bool {
        self.last.is_some_and(|last| last > seq)
    }
}

impl fmt::Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(last) = self.last else { return f.write_str("no gaps") };
        write!(f, "{}, the last at entry {last}: ", count(self.count, "gap"))?;
        match (self.lost, self.of_unknown_size) {
            (lost, 0) => write!(f, "{} lost", count(lost, "record")),
            (0, _) => f.write_str("records may be missing"),
            (lost, _) => write!(f, "{} lost, and more may be missing", count(lost, "record")),
        }
    }
}

/// What one gap entry means.
pub(super) fn describe(entry: &Value) -> String {
    if let Some(lost) = entry.get("lost").and_then(Value::as_u64) {
        return format!("{} lost", count(lost as usize, "record"));
    }
    let gateways = count(items(entry, "gateways").len(), "gateway");
    let until = cell(entry, "until");
    format!("records may be missing from then on: {gateways} had stopped reporting by {until}")
}
