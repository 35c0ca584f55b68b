//! Audit records on their way to the log. The queue is bounded, and says what it had to drop.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::{CallerKey, Pool};
use crate::Timestamp;
use crate::ledger::Batch;

const MAX_QUEUED_BYTES: usize = 8 << 20;
const MAX_BATCH_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(crate) struct AuditQueue {
    waiting: VecDeque<QueuedRecord>,
    /// The batches that are not acknowledged yet, by their ids.
    in_flight: BTreeMap<u64, Vec<QueuedRecord>>,
    batches: u64,
    /// The bytes of both.
    pool: Pool,
    gap: Option<Gap>,
}

struct QueuedRecord {
    json: String,
    caller: Option<CallerKey>,
    queued_at: Timestamp,
}

/// Stands in the log for records that were dropped. Its time and id are those of the first.
#[derive(Serialize)]
struct Gap {
    kind: &'static str,
    time: String,
    request_id: String,
    lost: u64,
    #[serde(skip)]
    opened_at: Timestamp,
}

impl AuditQueue {
    /// Queues a record. If the queue or the caller's share is full, counts it as lost and gives
    /// `false`.
    pub(super) fn push(
        &mut self,
        json: String,
        caller: Option<CallerKey>,
        request_id: &str,
        now: Timestamp,
    ) -> bool {
        let fits = self.pool.resize(caller, 0, json.len(), MAX_QUEUED_BYTES);
        if fits {
            self.waiting.push_back(QueuedRecord { json, caller, queued_at: now });
        } else {
            let open = || Gap {
                kind: "gap",
                time: now.to_string(),
                request_id: request_id.into(),
                lost: 0,
                opened_at: now,
            };
            self.gap.get_or_insert_with(open).lost += 1;
        }
        fits
    }

    /// The oldest records that wait. They stay counted until the batch is acknowledged.
    pub(crate) fn take(&mut self) -> Option<Batch> {
        if self.waiting.is_empty() {
            self.close_gap();
        }
        let mut bytes = 0;
        let fitting = self.waiting.iter().take_while(|record| {
            bytes += record.json.len();
            bytes <= MAX_BATCH_BYTES
        });
        let count = fitting.count().max(1).min(self.waiting.len());
        if count == 0 {
            return None;
        }
        let taken: Vec<_> = self.waiting.drain(..count).collect();
        let records = taken.iter().map(|record| record.json.clone()).collect();
        self.batches += 1;
        self.in_flight.insert(self.batches, taken);
        Some(Batch { id: self.batches, records })
    }

    /// Lets go of a batch that was stored, or puts it back at the front.
    pub(crate) fn acknowledge(&mut self, batch: u64, is_stored: bool) {
        let records = self.in_flight.remove(&batch).unwrap_or_default();
        if is_stored {
            for QueuedRecord { json, caller, .. } in records {
                self.pool.resize(caller, json.len(), 0, MAX_QUEUED_BYTES);
            }
            self.close_gap();
        } else {
            records.into_iter().rev().for_each(|record| self.waiting.push_front(record));
        }
    }

    /// When the oldest record that [`Self::take`] would give was queued.
    pub(super) fn waiting_since(&self) -> Option<Timestamp> {
        let first = self.waiting.front().map(|record| record.queued_at);
        first.or(self.gap.as_ref().map(|gap| gap.opened_at))
    }

    /// When the oldest record that the log may lack was queued.
    pub(super) fn unsent_since(&self) -> Option<Timestamp> {
        let in_flight = self.in_flight.values().filter_map(|batch| batch.first());
        in_flight.map(|record| record.queued_at).chain(self.waiting_since()).min()
    }

    fn close_gap(&mut self) {
        let Some(gap) = self.gap.take() else { return };
        let json = serde_json::to_string(&gap).unwrap_or_default();
        self.pool.resize(None, 0, json.len(), usize::MAX);
        self.waiting.push_back(QueuedRecord { json, caller: None, queued_at: gap.opened_at });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers 9,000 records of 1 KiB, and gives how many were kept.
    fn flood(queue: &mut AuditQueue, caller: Option<&str>) -> usize {
        let (record, caller) = (format!("\"{}\"", "x".repeat(1022)), caller.map(CallerKey::of));
        let now = Timestamp::default();
        (0..9_000).filter(|i| queue.push(record.clone(), caller, &format!("r{i}"), now)).count()
    }

    #[test]
    fn what_a_full_queue_drops_is_counted_in_one_gap_record() {
        let mut queue = AuditQueue::default();
        assert_eq!(flood(&mut queue, None), 8_192);

        let failed = queue.take().unwrap();
        queue.acknowledge(failed.id, false);
        let mut sent = Vec::new();
        while let Some(batch) = queue.take() {
            sent.extend_from_slice(batch.records());
            queue.acknowledge(batch.id, true);
        }
        assert_eq!(sent.len(), 8_193);
        assert!(sent[8_192].ends_with(r#""request_id":"r8192","lost":808}"#), "{}", sent[8_192]);
        assert_eq!((queue.unsent_since(), flood(&mut queue, None)), (None, 8_192));
    }

    #[test]
    fn one_callers_flood_leaves_room_for_the_records_of_another() {
        let mut queue = AuditQueue::default();
        assert_eq!([flood(&mut queue, Some("a")), flood(&mut queue, Some("b"))], [4_096, 2_048]);
    }
}
