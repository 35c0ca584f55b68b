//! How a call waits: on one timer, which also lets it drive the background work.

use std::rc::Rc;
use std::time::Duration;

use toolweir::Timestamp;
use wasm_bindgen::JsValue;
use worker::Result;
use worker::js_sys::{Function, Promise};
use worker::web_sys::AbortSignal;

use crate::background::Invocation;
use crate::isolate::Isolate;
use crate::timer::{Timer, now};
use crate::{background, js};

/// An open call wakes this often to drive the background work, in case no other request does.
const TICK: Duration = Duration::from_secs(15);
const _: () = assert!(TICK.as_secs() < background::DRIVE_TIME.as_secs());

/// A timer keeps the result of each race that it has run, so one is replaced after this many.
const MAX_RACES: u32 = 32;

pub(super) struct Waiter {
    isolate: &'static Isolate,
    invocation: Rc<Invocation>,
    signal: AbortSignal,
    /// With the time that it fires. It is kept from one wait to the next, so most calls set one.
    timer: Option<(Timer, Timestamp)>,
    races: u32,
    next_tick: Timestamp,
    watches_client: bool,
}

impl Waiter {
    pub(super) fn new(
        isolate: &'static Isolate,
        invocation: Rc<Invocation>,
        signal: AbortSignal,
        began: Timestamp,
    ) -> Self {
        Self {
            isolate,
            invocation,
            signal,
            timer: None,
            races: 0,
            next_tick: began.after(TICK),
            watches_client: false,
        }
    }

    /// What `work` settles to, or `None` if the call is woken first: at `wake`, at a tick, or by
    /// the client leaving.
    pub(super) async fn race(
        &mut self,
        work: &Promise,
        wake: Option<Timestamp>,
    ) -> Option<Result<JsValue>> {
        let settled = self.timer(wake).race(work).await;
        self.races += 1;
        if settled.is_none() || self.races.is_multiple_of(MAX_RACES) {
            self.timer = None;
            if now() >= self.next_tick {
                self.next_tick = now().after(TICK);
                self.drive_background();
            }
        }
        settled
    }

    /// What `work` settles to, or `None` if the deadline passes or the client leaves first.
    pub(super) async fn until(
        &mut self,
        work: &Promise,
        deadline: Timestamp,
    ) -> Option<Result<JsValue>> {
        while now() < deadline && !self.has_client_left() {
            if let Some(settled) = self.race(work, Some(deadline)).await {
                return Some(settled);
            }
        }
        None
    }

    /// Takes on the background work, if it is due and no other request will do it.
    pub(super) fn drive_background(&self) {
        background::drive(self.isolate, &self.invocation);
    }

    /// Ends early if the client leaves.
    pub(super) async fn sleep(&mut self, duration: Duration) {
        self.until(&js::with_resolvers().promise(), now().after(duration)).await;
    }

    /// From now on, a client that leaves wakes the call at once, and not at the next tick. Reading
    /// the request and fetching the response need none of this, as they fail by themselves.
    pub(super) fn watch_client(&mut self) {
        if !self.watches_client {
            self.watches_client = true;
            self.timer = None;
        }
    }

    /// A function with which another request can end the next [`Self::race`] with this `wake`.
    pub(super) fn trigger(&mut self, wake: Option<Timestamp>) -> Function {
        self.timer(wake).trigger()
    }

    pub(super) fn has_client_left(&self) -> bool {
        self.signal.aborted()
    }

    pub(super) fn signal(&self) -> &AbortSignal {
        &self.signal
    }

    pub(super) fn invocation(&self) -> &Rc<Invocation> {
        &self.invocation
    }

    pub(super) fn into_invocation(self) -> Rc<Invocation> {
        self.invocation
    }

    fn timer(&mut self, wake: Option<Timestamp>) -> &Timer {
        self.timer.take_if(|(_, fires)| wake.is_some_and(|wake| wake < *fires));
        let (timer, _) = self.timer.get_or_insert_with(|| {
            let fires = wake.map_or(self.next_tick, |wake| wake.min(self.next_tick));
            let timer = Timer::after(fires.since(now()).min(TICK));
            if self.watches_client {
                self.signal.set_onabort(Some(&timer.trigger()));
            }
            (timer, fires)
        });
        timer
    }
}
