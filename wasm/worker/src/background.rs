//! Runs the core's background work: freezes in, audit records and the lease out.
//!
//! A Worker has no task that outlives its requests. So requests take turns: one of them sleeps
//! until the core's next time-out and sends what is due, for as long as the runtime lets it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::{Delivery, Payload, Transmit};
use worker::{Context, Delay};

use crate::isolate::Isolate;
use crate::timer::now;

/// The runtime cancels a request's tasks 30 s after its response. A turn leaves time for its last send.
pub(crate) const TURN: Duration = Duration::from_secs(20);
/// A newer request takes over from a turn that has less than this left.
const HANDOVER: Duration = Duration::from_secs(12);
/// A sleeper that is this late has been cancelled by the runtime.
const OVERDUE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Background {
    sleeper: Cell<Option<Sleeper>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Sleeper {
    wakes: Timestamp,
    turn_ends: Timestamp,
}

/// One request's turn at the background work.
#[derive(Clone)]
struct Turn {
    isolate: &'static Isolate,
    context: Rc<Context>,
    ends: Timestamp,
}

/// Offers this request for the background work. An open request does so more often than every [`TURN`].
pub(crate) fn offer(isolate: &'static Isolate, context: &Rc<Context>) {
    if isolate.gateway.poll_timeout().is_some() {
        Turn { isolate, context: Rc::clone(context), ends: now().after(TURN) }.schedule();
    }
}

impl Turn {
    /// Sleeps until the core's next time-out, unless another request will be awake by then.
    fn schedule(&self) {
        let Some(due) = self.isolate.gateway.poll_timeout() else { return };
        let now = now();
        let sleeper = Sleeper { wakes: due.max(now), turn_ends: self.ends };
        let slot = &self.isolate.background.sleeper;
        let is_covered = slot.get().is_some_and(|other| {
            other.wakes <= sleeper.wakes
                && now.since(other.wakes) < OVERDUE
                && other.turn_ends >= self.ends.min(now.after(HANDOVER))
        });
        if is_covered || sleeper.wakes > self.ends {
            return;
        }
        slot.set(Some(sleeper));
        let turn = self.clone();
        self.context.wait_until(async move {
            Delay::from(sleeper.wakes.since(now)).await;
            if slot.get() == Some(sleeper) {
                slot.set(None);
            }
            turn.send_what_is_due();
        });
    }

    fn send_what_is_due(&self) {
        while let Some(transmit) = self.isolate.gateway.poll_transmit(now()) {
            self.context.wait_until(self.clone().deliver(transmit));
        }
        self.schedule();
    }

    async fn deliver(self, transmit: Transmit) {
        let Isolate { gateway, objects, .. } = self.isolate;
        let delivery = match &transmit.payload {
            Payload::Request(request) => objects.ask(request).await.map(Delivery::Answered),
            Payload::Batch(batch) => {
                objects.append(batch.records()).await.then_some(Delivery::Stored)
            }
        };
        let delivery = delivery.unwrap_or(Delivery::Failed);
        if let Some(event) = gateway.handle_delivery(transmit.id, delivery, now()) {
            worker::console_error!("toolweir: {event}");
        }
        self.schedule();
    }
}
