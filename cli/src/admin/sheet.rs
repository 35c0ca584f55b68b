//! The audit log as CSV: entry by entry for programs, or call by call for a spreadsheet.

use std::io::{StdoutLock, Write};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{cell, gaps, parse};

/// A new column goes at the end, so that the others keep their places.
const ENTRY_COLUMNS: &[&str] = &[
    "seq",
    "time",
    "kind",
    "request_id",
    "server",
    "grant",
    "caller",
    "method",
    "tool",
    "target",
    "arguments",
    "values",
    "policy",
    "decision",
    "rule",
    "cause",
    "approval",
    "status",
    "latency_ms",
    "admin",
    "action",
    "reason",
    "lost",
    "hash",
    "path",
    "until",
    "gateways",
    "token_id",
    "counter",
    "was",
];

const CALL_COLUMNS: &[&str] = &[
    "seq",
    "time",
    "server",
    "grant",
    "caller",
    "token_id",
    "method",
    "tool",
    "target",
    "decision",
    "rule",
    "reason",
    "cause",
    "counter_name",
    "counter_used",
    "counter_max",
    "counter_window",
    "shadow_decision",
    "shadow_rule",
    "shadow_reason",
    "approval",
    "status",
    "upstream_status",
    "latency_ms",
    "arguments",
    "values",
    "policy",
    "request_id",
    "hash",
];

/// The columns in hexadecimal. Excel would round one that happens to read as a number.
const ID_COLUMNS: [&str; 4] = ["approval", "policy", "request_id", "hash"];

/// Without this, Excel reads a CSV file in the system's own code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Excel spills a cell of over 32,767 UTF-16 units into the rows below it.
const MAX_CELL_UNITS: usize = 32_000;

/// Writes CSV to standard output.
pub(super) struct Sheet {
    csv: csv::Writer<StdoutLock<'static>>,
    columns: &'static [&'static str],
    cell: fn(&Value, &str) -> String,
}

impl Sheet {
    pub(super) fn of_entries() -> Result<Self> {
        let mut csv = csv::Writer::from_writer(std::io::stdout().lock());
        csv.write_record(ENTRY_COLUMNS)?;
        Ok(Self { csv, columns: ENTRY_COLUMNS, cell: entry_cell })
    }

    pub(super) fn of_calls() -> Result<Self> {
        let mut out = std::io::stdout().lock();
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
        let mut csv = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
        csv.write_record(CALL_COLUMNS)?;
        Ok(Self { csv, columns: CALL_COLUMNS, cell: call_cell })
    }

    /// Adds a row for a line of JSON.
    pub(super) fn add(&mut self, line: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Exact {
            values: Option<Box<RawValue>>,
        }
        let mut entry = parse(line)?;
        // Values stay text, since parsing them rounds long numbers.
        if let Some(parsed) = entry.get_mut("values")
            && let Exact { values: Some(exact) } = serde_json::from_str(line)?
        {
            *parsed = exact.get().into();
        }
        let cells = self.columns.iter().map(|column| without_formula((self.cell)(&entry, column)));
        Ok(self.csv.write_record(cells)?)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        Ok(self.csv.flush()?)
    }
}

fn entry_cell(entry: &Value, column: &str) -> String {
    let text = cell(entry, column);
    // An empty cell would read as if nothing was lost.
    let is_unknown = column == "lost" && text.is_empty() && cell(entry, "kind") == gaps::KIND;
    if is_unknown { "unknown".into() } else { text }
}

/// A column such as `shadow_rule`, which the record lacks, is a member of one of its objects.
fn call_cell(record: &Value, column: &str) -> String {
    let inner = column.split_once('_').filter(|_| record.get(column).is_none());
    let text = match inner.and_then(|(outer, key)| Some((record.get(outer)?, key))) {
        Some((object, key)) => cell(object, key),
        None => cell(record, column),
    };
    if ID_COLUMNS.contains(&column) && text.parse::<f64>().is_ok() {
        return format!("'{text}");
    }
    let mut units = 0;
    let overflow = text.find(|c: char| {
        units += c.len_utf16();
        units > MAX_CELL_UNITS
    });
    overflow.and_then(|end| text.get(..end)).map(|start| format!("{start}…")).unwrap_or(text)
}

/// An agent chooses a tool's name, which a spreadsheet must not take for a formula.
fn without_formula(text: String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
