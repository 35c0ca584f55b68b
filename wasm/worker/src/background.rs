//! Runs the core's background work: freezes in, audit records and the lease out.
//!
//! A Worker has no task that outlives its requests. So some recent request is the *driver*: it
//! sleeps until the core's next time-out and sends what is due, until a newer request takes over.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::{Delivery, Payload, Transmit};
use worker::{Context, Delay};

use crate::isolate::Isolate;
use crate::timer::now;

/// The runtime cancels a request's tasks 30 s after its response. This leaves time for a last send.
pub(crate) const DRIVE_TIME: Duration = Duration::from_secs(20);
/// A newer request takes over from a driver that has less than this left.
const HANDOVER: Duration = Duration::from_secs(12);
/// A driver that is this late to wake has been cancelled by the runtime.
const OVERDUE: Duration = Duration::from_secs(1);
/// The free plan lets one request make 1,000 calls to Durable Objects, its own among them.
const MAX_SENDS: u32 = 800;

#[derive(Default)]
pub(crate) struct Background {
    next_wake: Cell<Option<Wake>>,
}

/// One request's lifetime in the runtime, to which its tasks and their limits belong.
pub(crate) struct Invocation {
    context: Context,
    sends: Cell<u32>,
}

/// When the current driver will wake, and when it will stop driving.
#[derive(Clone, Copy, PartialEq)]
struct Wake {
    at: Timestamp,
    driver_stops: Timestamp,
}

#[derive(Clone)]
struct Driver {
    isolate: &'static Isolate,
    invocation: Rc<Invocation>,
    stops: Timestamp,
}

/// Makes this request the driver, if one is needed. An open request calls this more often than
/// every [`DRIVE_TIME`].
pub(crate) fn drive(isolate: &'static Isolate, invocation: &Rc<Invocation>) {
    if isolate.gateway.poll_timeout().is_some() {
        Driver { isolate, invocation: Rc::clone(invocation), stops: now().after(DRIVE_TIME) }
            .schedule();
    }
}

impl Invocation {
    pub(crate) fn new(context: Context) -> Rc<Self> {
        Rc::new(Self { context, sends: Cell::new(0) })
    }

    /// Runs a task that may outlast the response.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.context.wait_until(task);
    }

    /// Whether it has sent all the background work that it may.
    pub(crate) fn is_spent(&self) -> bool {
        self.sends.get() >= MAX_SENDS
    }
}

impl Driver {
    /// Sleeps until the core's next time-out, unless another request will be awake by then.
    fn schedule(&self) {
        let Some(due) = self.isolate.gateway.poll_timeout() else { return };
        let now = now();
        let wake = Wake { at: due.max(now), driver_stops: self.stops };
        let next_wake = &self.isolate.background.next_wake;
        let is_left_to_other = next_wake.get().is_some_and(|other| {
            other.at <= wake.at
                && now.since(other.at) < OVERDUE
                && other.driver_stops >= self.stops.min(now.after(HANDOVER))
        });
        if is_left_to_other || wake.at > self.stops || self.invocation.is_spent() {
            return;
        }
        next_wake.set(Some(wake));
        let driver = self.clone();
        self.invocation.spawn(async move {
            Delay::from(wake.at.since(now)).await;
            if next_wake.get() == Some(wake) {
                next_wake.set(None);
            }
            driver.send_what_is_due();
        });
    }

    fn send_what_is_due(&self) {
        while let Some(transmit) = self.isolate.gateway.poll_transmit(now()) {
            self.invocation.sends.update(|sends| sends + 1);
            self.invocation.spawn(self.clone().deliver(transmit));
        }
        self.schedule();
    }

    async fn deliver(self, transmit: Transmit) {
        let Isolate { gateway, objects, .. } = self.isolate;
        let delivery = match &transmit.payload {
            Payload::Request(request) => {
                objects.apply_or_log(request).await.map(Delivery::Answered)
            }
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
