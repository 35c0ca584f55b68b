//! The log's gap entries, in words. A gap stands for records that are, or may be, missing.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{cell, items};

pub(super) const KIND: &str = "gap";

/// The gaps of a whole log.
#[derive(Default, Serialize)]
pub(super) struct Gaps {
    count: u64,
    /// How many records are missing in the gaps that give a number.
    lost: u64,
    /// How many gaps give none.
    of_unknown_size: u64,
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
                Some(lost) => self.lost = self.lost.saturating_add(lost),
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
        write!(f, "{}, the last at entry {last}: ", counted(self.count, "gap"))?;
        match (self.lost, self.of_unknown_size) {
            (lost, 0) => write!(f, "{} lost", counted(lost, "record")),
            (0, _) => f.write_str("records may be missing"),
            (lost, _) => write!(f, "{} lost, and more may be missing", counted(lost, "record")),
        }
    }
}

/// What one gap entry means.
pub(super) fn describe(entry: &Value) -> String {
    if let Some(lost) = entry.get("lost").and_then(Value::as_u64) {
        return format!("{} lost", counted(lost, "record"));
    }
    let gateways = counted(items(entry, "gateways").len() as u64, "gateway");
    let until = cell(entry, "until");
    format!("records may be missing from then on: {gateways} had stopped reporting by {until}")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
