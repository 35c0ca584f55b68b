//! A gateway's traffic with a ledger in the same process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use toolweir::Timestamp;
use toolweir::gateway::{Delivery, Ending, Gateway, OwnToken, Payload, Refresh, Transmit};
use toolweir::ledger::{Answer, Request};
use toolweir_ledger::Ledger;
use tracing::warn;

use crate::otlp::Exports;
use crate::{lock, now, sleep_until};

/// How long a gateway that is stopping waits for the ledger to take its last records.
const DRAIN_TIME: Duration = Duration::from_secs(3);

/// Carries exchanges' requests to the ledger, and does the gateway's work between requests.
pub struct LedgerLink {
    ledger: Arc<Ledger>,
    /// The runtime that the ledger was started on.
    runtime: Handle,
    /// A gateway shares its work between requests with all that are reloaded from it.
    gateway: Arc<Gateway>,
    /// When that work is next looked at, in milliseconds since the epoch.
    next_wake: AtomicU64,
    wake: Notify,
    refunds: std::sync::Mutex<JoinSet<Option<Answer>>>,
    exports: Exports,
}

impl LedgerLink {
    /// Starts the gateway's work between requests on the ledger's runtime.
    pub fn start(ledger: Arc<Ledger>, runtime: Handle, gateway: Arc<Gateway>) -> Arc<Self> {
        let (next_wake, wake, refunds, exports) = Default::default();
        let link = Arc::new(Self { ledger, runtime, gateway, next_wake, wake, refunds, exports });
        link.runtime.spawn(link.clone().drive());
        link
    }

    /// Hands over the last records, and shuts the ledger down. Call it once no exchange is open.
    pub async fn shut_down(&self) {
        let refunds = std::mem::take(&mut *lock(&self.refunds));
        let drained = async {
            refunds.join_all().await;
            // These need not wait for others to join their batch, as no more will come.
            while let Some(batch) = self.gateway.next_batch() {
                let is_stored = self.ledger.store_records(batch.records()).await.is_ok();
                self.gateway.settle_batch(batch, is_stored);
                if !is_stored {
                    return false;
                }
            }
            self.gateway.shut_down(now());
            self.wake.notify_one();
            while self.gateway.poll_timeout().is_some() {
                sleep(Duration::from_millis(2)).await;
            }
            true
        };
        let (is_drained, ()) = tokio::join!(timeout(DRAIN_TIME, drained), self.exports.shut_down());
        if is_drained != Ok(true) {
            warn!("the last audit records could not be stored");
        }
        let _ = timeout(DRAIN_TIME, self.ledger.shut_down()).await;
    }

    pub(crate) fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
    }

    /// Sends requests in order, each once, and gives the last one's answer if it came in time.
    pub(crate) fn apply(
        &self,
        requests: Vec<Request>,
        limit: Duration,
    ) -> impl Future<Output = Option<Answer>> + use<> {
        let ledger = self.ledger.clone();
        async move {
            let mut answer = None;
            for request in requests {
                let applied = timeout(limit + request.wait(), ledger.apply(request)).await;
                answer = applied.ok().and_then(Result::ok);
            }
            answer
        }
    }

    /// Has a gateway learn its live version, starting with `next`.
    pub(crate) async fn refresh(&self, gateway: &Gateway, mut next: Option<(Refresh, Request)>) {
        while let Some((refresh, request)) = next {
            let answer = self.apply(vec![request], gateway.settings().ledger_timeout).await;
            next = gateway.resume_refresh(refresh, answer, now());
            self.reschedule();
        }
    }

    /// Sends what an exchange has left to send, and has its record stored.
    pub(crate) fn after_exchange(&self, Ending { requests, flush, .. }: Ending) {
        flush.into_iter().for_each(|flush| self.exports.schedule(flush, &self.runtime));
        if !requests.is_empty() {
            let mut refunds = lock(&self.refunds);
            while refunds.try_join_next().is_some() {}
            let sent = self.apply(requests, self.gateway.settings().ledger_timeout);
            refunds.spawn_on(sent, &self.runtime);
        }
        self.reschedule();
    }

    /// Call this when an exchange has begun or ended, which may bring some work forward.
    pub(crate) fn reschedule(&self) {
        if millis(self.gateway.poll_timeout()) < self.next_wake.load(Ordering::SeqCst) {
            self.wake.notify_one();
        }
    }

    async fn drive(self: Arc<Self>) {
        loop {
            // While the next wake is being worked out, every change is taken to bring it forward.
            self.next_wake.store(u64::MAX, Ordering::SeqCst);
            while let Some(transmit) = self.gateway.poll_transmit(now()) {
                tokio::spawn(self.clone().deliver(transmit));
            }
            let due = self.gateway.poll_timeout();
            self.next_wake.store(millis(due), Ordering::SeqCst);
            tokio::select! {
                () = sleep_until(due) => {}
                () = self.wake.notified() => {}
            }
        }
    }

    async fn deliver(self: Arc<Self>, Transmit { id, payload, .. }: Transmit) {
        let limit = self.gateway.settings().ledger_timeout;
        let delivery = match payload {
            Payload::Request(request) => {
                self.apply(vec![request], limit).await.map(Delivery::Answered)
            }
            Payload::Batch(batch) => {
                self.ledger.store_records(batch.records()).await.ok().map(|()| Delivery::Stored)
            }
        };
        let delivery = delivery.unwrap_or(Delivery::Failed);
        if let Some(event) = self.gateway.handle_delivery(id, delivery, now()) {
            warn!("{event}");
        }
        self.wake.notify_one();
    }
}

/// For a narrowed config: the `Authorization` for its server, if that wants OAuth; or why there is none.
pub async fn own_token(gateway: &Gateway, ledger: &Ledger) -> Result<Option<Arc<str>>, String> {
    loop {
        match gateway.own_token(now()) {
            OwnToken::NotWanted => return Ok(None),
            OwnToken::Found(authorization) => return Ok(Some(authorization)),
            OwnToken::Lacking(why) => return Err(why),
            OwnToken::Due(due) => {
                let (refresh, request) = *due;
                let answer = ledger.apply(request).await.ok();
                gateway.resume_refresh(refresh, answer, now());
            }
        }
    }
}

fn millis(time: Option<Timestamp>) -> u64 {
    time.map_or(u64::MAX, Timestamp::as_millis)
}
