//! Long polls: the answer for a held call is kept back until a person has decided on it.
//!
//! A waiting request is applied again as soon as an admin acts through this ledger, and otherwise on
//! a timer, which finds what was done through other ledgers. `LISTEN` would not work behind a
//! transaction pooler. All requests wake together, so their reads share a transaction.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};
use toolweir::ledger::{Answer, Request};

use crate::queue::{self, Queue};

pub(crate) const RECHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A request past this many is answered at once. Half of the queue stays free for other reads.
const MAX_WAITING: usize = queue::MAX_QUEUED / 2;

pub(crate) struct LongPolls {
    places: Semaphore,
    /// Every send wakes the waiting requests. `true` ends their waits.
    wakeups: watch::Sender<bool>,
}

/// One request's right to wait. It is taken before the first read, so that no wake-up is missed.
pub(crate) struct LongPoll<'a> {
    _place: SemaphorePermit<'a>,
    wakeups: watch::Receiver<bool>,
    request: Request,
    deadline: Instant,
}

impl LongPolls {
    pub(crate) fn new() -> Self {
        Self { places: Semaphore::new(MAX_WAITING), wakeups: watch::Sender::new(false) }
    }

    /// `None` if the request is to be answered at once.
    pub(crate) fn begin(&self, request: &Request) -> Option<LongPoll<'_>> {
        if request.wait().is_zero() {
            return None;
        }
        Some(LongPoll {
            _place: self.places.try_acquire().ok()?,
            wakeups: self.wakeups.subscribe(),
            request: request.clone(),
            deadline: Instant::now() + request.wait(),
        })
    }

    /// Has every waiting request read its account again.
    pub(crate) fn recheck(&self) {
        self.wakeups.send_modify(|_| {});
    }

    /// Answers every waiting request now, and later ones at once.
    pub(crate) fn close(&self) {
        self.places.close();
        self.wakeups.send_replace(true);
    }

    pub(crate) fn waiting(&self) -> usize {
        MAX_WAITING - self.places.available_permits()
    }
}

impl LongPoll<'_> {
    /// Waits while `answer` is pending. If the wait ends for any other cause, the answer is the last
    /// pending one, on which the gateway asks again.
    pub(crate) async fn wait(mut self, mut answer: Answer, reads: &Queue) -> Answer {
        while answer.is_pending() && !*self.wakeups.borrow() {
            tokio::select! {
                _ = self.wakeups.changed() => {}
                () = sleep_until(self.deadline) => break,
            }
            if *self.wakeups.borrow_and_update() {
                break;
            }
            match reads.apply(self.request.clone()).await {
                Ok(newer) => answer = newer,
                Err(_) => break,
            }
        }
        answer
    }
}
