//! What a gateway trades with its ledger between calls: audit records out, and freezes in.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Gateway, Record};
use crate::ledger::{Answer, Backlog, Batch, Change, Frozen, Outcome, Request, names};

#[derive(Debug, Default)]
pub(super) struct Fleet {
    backlog: Mutex<Backlog>,
    frozen: Mutex<Vec<Frozen>>,
}

impl Gateway {
    /// Audit records to send to the log. The host hands each batch back to [`Self::settle_batch`].
    pub fn next_batch(&self) -> Option<Batch> {
        lock(&self.fleet.as_ref()?.backlog).take()
    }

    /// Says whether the log has a batch now. If not, it is queued again.
    pub fn settle_batch(&self, batch: Batch, is_stored: bool) {
        if let Some(fleet) = &self.fleet {
            lock(&fleet.backlog).settle(batch, is_stored);
        }
    }

    /// Asks what is frozen. The host sends this often enough for no answer that it acts on to be
    /// more than five seconds old, and gives each to [`Self::learn_freezes`].
    pub fn freeze_request(&self) -> Option<Request> {
        self.fleet.as_ref().map(|_| Request::new(names::CONTROL, Change::Freezes))
    }

    /// Takes the answer to [`Self::freeze_request`]. Without a new one, the last holds.
    pub fn learn_freezes(&self, answer: Answer) {
        if let (Some(fleet), Outcome::Freezes(freezes)) = (&self.fleet, answer.0) {
            *lock(&fleet.frozen) = freezes.into_iter().map(|freeze| freeze.frozen).collect();
        }
    }

    /// `grant` or `server`, if the one of that name is frozen.
    pub(super) fn frozen(&self, grant: &str, server: &str) -> Option<&'static str> {
        lock(&self.fleet.as_ref()?.frozen).iter().find_map(|frozen| match frozen {
            Frozen::Grant(name) => (name == grant).then_some("grant"),
            Frozen::Server(name) => (name == server).then_some("server"),
        })
    }

    /// Queues what the log lacks of a finished exchange, and gives how many records were dropped.
    pub(super) fn enqueue(&self, record: &Record) -> u64 {
        let Some(fleet) = &self.fleet else { return 0 };
        let mut backlog = lock(&fleet.backlog);
        let kept =
            record.unstored().map(|json| backlog.push(json, &record.request_id, record.time));
        kept.filter(|is_kept| !is_kept).count() as u64
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
