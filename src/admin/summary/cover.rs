//! Splitting a period into the fewest rows of `audit_counts`.

use std::ops::Range;

use super::WIDTHS;
use crate::admin::{Statement, Value};

/// A period, as runs of whole buckets and the edges that are left over.
#[derive(Debug, Default, PartialEq)]
pub(in crate::admin) struct Cover {
    /// The width of each run's buckets, and its times.
    runs: Vec<(u64, Range<u64>)>,
    /// Times that must be read from the log itself.
    pub(in crate::admin) edges: Vec<Range<u64>>,
}

impl Cover {
    /// Uses only buckets that start at or after `horizon`, and whose width divides `step`, if given.
    pub(in crate::admin) fn new(period: Range<u64>, horizon: u64, step: Option<u64>) -> Self {
        let mut cover = Self { runs: Vec::new(), edges: vec![period] };
        for width in WIDTHS.into_iter().filter(|width| step.is_none_or(|step| step % width == 0)) {
            for edge in std::mem::take(&mut cover.edges) {
                let run = edge.start.max(horizon).next_multiple_of(width)..edge.end / width * width;
                if run.is_empty() {
                    cover.edges.push(edge);
                } else {
                    cover.edges.extend([edge.start..run.start, run.end..edge.end]);
                    cover.runs.push((width, run));
                }
            }
        }
        cover.edges.retain(|edge| !edge.is_empty());
        cover
    }

    /// Continues a `FROM` clause with the rows `c` of `audit_counts` that the runs take in, and
    /// opens its `WHERE` clause. Gives `None` if there are no runs.
    pub(in crate::admin) fn join_counts(&self, select: Statement) -> Option<Statement> {
        let runs =
            self.runs.iter().map(|(width, run)| [*width, run.start, run.end].map(Value::from));
        // SQLite keeps the order of a CROSS JOIN, so each run is one search of the primary key.
        let select = select.then(" CROSS JOIN (VALUES ").rows(runs).then(
            ") r CROSS JOIN audit_counts c \
             WHERE c.width = r.column1 AND c.starts >= r.column2 AND c.starts < r.column3",
        );
        (!self.runs.is_empty()).then_some(select)
    }
}
