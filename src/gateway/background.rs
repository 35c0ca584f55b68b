//! A gateway's work between requests: audit records out, and freezes and versions in. The host sleeps and sends.

use std::sync::Arc;

use super::runtime::Inquiry;
use super::tokens::TokenNeed;
use super::{Delivery, Event, Gateway, RequestHead, Transmit, TransmitId};
use crate::Timestamp;
use crate::ledger::{Answer, Batch, Change, Request, names};

/// A [`Request`] that must be answered before a request's head is read.
#[doc(hidden)]
pub struct Refresh(Awaited);

enum Awaited {
    Version(Inquiry),
    Token(TokenNeed),
}

/// What [`Gateway::own_token`] has found.
#[doc(hidden)]
pub enum OwnToken {
    /// The server does not want OAuth.
    NotWanted,
    /// The value of `Authorization`.
    Found(Arc<str>),
    /// Why there is none, as a sentence.
    Lacking(String),
    /// What to send, before asking again.
    Due(Box<(Refresh, Request)>),
}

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
        Refresh(awaited): Refresh,
        answer: Option<Answer>,
        now: Timestamp,
    ) -> Option<(Refresh, Request)> {
        match awaited {
            Awaited::Version(inquiry) => {
                self.runtime.store()?.finish_inquiry(inquiry, answer, now).map(Refresh::of)
            }
            Awaited::Token(need) => need.learn(self, answer, now).ok().and(None),
        }
    }

    /// For a host that cannot [hold a head](super::Host::holds_head): what to send before
    /// [`Self::begin`], so that this head can take its server's token along.
    #[doc(hidden)]
    pub fn token_for_head(
        &self,
        head: &RequestHead<'_>,
        now: Timestamp,
    ) -> Option<(Refresh, Request)> {
        let config = self.config_in_force();
        config.upstreams.iter().find(|upstream| upstream.oauth.is_some())?;
        let upstream = config.route(head.path).ok().filter(|it| it.oauth.is_some())?;
        let caller = config.directory.identify(head, upstream, now).ok();
        let need = TokenNeed::of(upstream, &caller.filter(|it| !it.has_expired(now))?, head)?;
        let request = need.look_up(self, false, now).err()?;
        Some((Refresh(Awaited::Token(need)), *request))
    }

    /// For a [narrowed](super::stdio::Selection::narrow) config: the token for its one server.
    #[doc(hidden)]
    pub fn own_token(&self, now: Timestamp) -> OwnToken {
        let Some(need) = self.own_need() else { return OwnToken::NotWanted };
        match need.look_up(self, false, now) {
            Ok(Ok(authorization)) => OwnToken::Found(authorization),
            Ok(Err(lack)) => OwnToken::Lacking(lack.ruling.message()),
            Err(request) => OwnToken::Due((Refresh(Awaited::Token(need)), *request).into()),
        }
    }

    /// Says that the server has answered [`Self::own_token`] with 401. Gives what to tell the client.
    #[doc(hidden)]
    pub fn reject_own_token(&self, authorization: &str) -> &'static str {
        self.own_need().inspect(|need| need.reject(self, authorization));
        super::TOKEN_REJECTED
    }

    fn own_need(&self) -> Option<TokenNeed> {
        let (upstream, caller) =
            (self.config.upstreams.first()?, self.config.directory.anonymous.as_ref()?);
        TokenNeed::of(upstream, caller, &RequestHead::default())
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
        (Self(Awaited::Version(inquiry)), request)
    }
}
