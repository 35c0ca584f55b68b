//! Audit records on their way to the log. The queue is bounded, and says what it had to drop.

use std::collections::VecDeque;

use serde::Serialize;

use crate::Timestamp;

const MAX_QUEUED_BYTES: usize = 8 << 20;
const MAX_BATCH_BYTES: usize = 512 << 10;

/// Records for the audit log, each a JSON object. A batch may be sent again after a failure: the
/// log keeps one record for each pair of `kind` and `request_id`.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(super) records: Vec<String>,
}

impl Batch {
    /// The records, oldest first.
    pub fn records(&self) -> &[String] {
        &self.records
    }
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    records: VecDeque<String>,
    /// Of the queue, and of the batches that are under way.
    bytes: usize,
    gap: Option<Gap>,
}

/// Stands in the log for records that were dropped.
#[derive(Debug, Serialize)]
struct Gap {
    kind: &'static str,
    /// Those of the first record that was lost.
    time: String,
    request_id: String,
    lost: u64,
}

impl Backlog {
    /// Queues a record, or counts it as lost and gives `false`.
    pub(crate) fn push(&mut self, record: String, request_id: &str, now: Timestamp) -> bool {
        let fits = self.bytes + record.len() <= MAX_QUEUED_BYTES;
        if fits {
            self.close_gap();
            self.append(record);
        } else {
            let open = || Gap {
                kind: "gap",
                time: now.to_string(),
                request_id: request_id.into(),
                lost: 0,
            };
            self.gap.get_or_insert_with(open).lost += 1;
        }
        fits
    }

    pub(crate) fn take(&mut self) -> Option<Batch> {
        if self.records.is_empty() {
            self.close_gap();
        }
        let mut bytes = 0;
        let fitting = self.records.iter().take_while(|record| {
            bytes += record.len();
            bytes <= MAX_BATCH_BYTES
        });
        let count = fitting.count().max(1).min(self.records.len());
        (count > 0).then(|| Batch { records: self.records.drain(..count).collect() })
    }

    /// Lets go of a batch that was stored, or puts it back at the front.
    pub(crate) fn settle(&mut self, batch: Batch, is_stored: bool) {
        if is_stored {
            self.bytes = self.bytes.saturating_sub(batch.records.iter().map(String::len).sum());
        } else {
            batch.records.into_iter().rev().for_each(|record| self.records.push_front(record));
        }
    }

    fn close_gap(&mut self) {
        if let Some(record) = self.gap.take().and_then(|gap| serde_json::to_string(&gap).ok()) {
            self.append(record);
        }
    }

    fn append(&mut self, record: String) {
        self.bytes += record.len();
        self.records.push_back(record);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_full_queue_drops_is_counted_in_one_gap_record() {
        let mut backlog = Backlog::default();
        let record = format!("\"{}\"", "x".repeat(1022));
        let kept = (0..9_000)
            .filter(|i| backlog.push(record.clone(), &format!("r{i}"), Timestamp::default()));
        assert_eq!(kept.count(), 8_192);

        let failed = backlog.take().unwrap();
        backlog.settle(failed, false);
        let mut sent = Vec::new();
        while let Some(batch) = backlog.take() {
            sent.extend_from_slice(batch.records());
            backlog.settle(batch, true);
        }
        assert_eq!(sent.len(), 8_193);
        assert!(sent[8_192].ends_with(r#""request_id":"r8192","lost":808}"#), "{}", sent[8_192]);
        assert_eq!(backlog.bytes, 0);
    }
}
