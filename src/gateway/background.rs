//! A gateway's work between requests: audit records out, and freezes in. The host sleeps and sends.

use super::{Delivery, Event, Gateway, Transmit, TransmitId};
use crate::Timestamp;
use crate::ledger::{Answer, Batch, Change, Request, names};

impl Gateway {
    /// The next thing to send to the ledger, if any is due. The host calls this until it gives
    /// nothing, and reports what comes of each to [`Self::handle_delivery`].
    pub fn poll_transmit(&self, now: Timestamp) -> Option<Transmit> {
        self.runtime.store()?.poll_transmit(self.settings().ledger_timeout, now)
    }

    /// Takes what came of a [`Transmit`], and gives what is to be logged. One that is never
    /// reported counts as failed after a while.
    pub fn handle_delivery(
        &self,
        id: TransmitId,
        delivery: Delivery,
        now: Timestamp,
    ) -> Option<Event> {
        self.runtime.store()?.handle_delivery(id, delivery, now)
    }

    /// When to call [`Self::poll_transmit`] next. A delivery, and the start or the end of an
    /// exchange, may bring that forward.
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        self.runtime.store()?.poll_timeout()
    }

    /// Whether the first question about freezes is still to be answered, or to fail. Until then, a
    /// host that cannot [hold a head](super::Host::holds_head) should put off [`Self::begin`].
    pub fn is_starting(&self) -> bool {
        self.runtime.store().is_some_and(|store| store.is_starting())
    }

    /// Says that no more requests will come, to this gateway or to any that it was reloaded from
    /// or into. Once the last records are sent, or after a minute, [`Self::poll_timeout`] is `None`.
    pub fn shut_down(&self, now: Timestamp) {
        if let Some(mut store) = self.runtime.store() {
            store.shut_down(now);
        }
    }

    /// Audit records to send to the log now, whether or not they are due. The host hands each
    /// batch back to [`Self::settle_batch`].
    pub fn next_batch(&self) -> Option<Batch> {
        self.runtime.store()?.queue().take()
    }

    /// Says whether the log has a batch now. If not, it is queued again.
    pub fn settle_batch(&self, batch: Batch, is_stored: bool) {
        if let Some(mut store) = self.runtime.store() {
            store.queue().acknowledge(batch.id, is_stored);
        }
    }

    /// Asks what is frozen. A host with [manual timers](super::Timers::Manual) sends this often
    /// enough for no answer that it acts on to be more than five seconds old, and gives each to
    /// [`Self::learn_freezes`].
    pub fn freeze_request(&self) -> Option<Request> {
        self.runtime.store().map(|_| Request::new(names::CONTROL, Change::Freezes))
    }

    /// Takes an answer that lists the freezes. Without a new one, the last holds.
    pub fn learn_freezes(&self, answer: Answer) {
        if let Some(mut store) = self.runtime.store() {
            store.learn_freezes(answer);
        }
    }
}
