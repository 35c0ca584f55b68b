//! A gateway's work between requests: audit records out, and freezes and versions in. The host sleeps and sends.

use super::runtime::Inquiry;
use super::{Delivery, Event, Gateway, Transmit, TransmitId};
use crate::Timestamp;
use crate::ledger::{Answer, Batch, Change, Request, names};

/// A [`Request`] that a live gateway must have answered before it reads a request's head.
#[doc(hidden)]
pub struct Refresh(Inquiry);

impl Gateway {
    /// What to send before [`Self::begin`], so that a request meets the live version. The host gives
    /// what comes of it to [`Self::resume_refresh`].
    #[doc(hidden)]
    pub fn refresh_if_due(&self, now: Timestamp) -> Option<(Refresh, Request)> {
        let follower = self.follower.as_ref()?;
        self.runtime.store()?.inquiry_for_head(follower, now).map(Refresh::of)
    }

    /// Like [`Self::refresh_if_due`], for a host whose admin API may just have stored a version.
    #[doc(hidden)]
    pub fn refresh(&self, now: Timestamp) -> Option<(Refresh, Request)> {
        self.follower.as_ref()?;
        Some(Refresh::of(self.runtime.store()?.inquire(now)))
    }

    /// Takes a refresh's answer, or `None` if it failed, and gives what is to be sent next.
    #[doc(hidden)]
    pub fn resume_refresh(
        &self,
        Refresh(inquiry): Refresh,
        answer: Option<Answer>,
        now: Timestamp,
    ) -> Option<(Refresh, Request)> {
        self.runtime.store()?.finish_inquiry(inquiry, answer, now).map(Refresh::of)
    }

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
    /// With a live config every host should, and this also waits for the version.
    pub fn is_starting(&self) -> bool {
        self.runtime.store().is_some_and(|store| store.is_starting(self.follower.as_deref()))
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

impl Refresh {
    fn of((inquiry, request): (Inquiry, Request)) -> (Self, Request) {
        (Self(inquiry), request)
    }
}
