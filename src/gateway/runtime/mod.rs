//! The running state that exchanges share. It outlives any one config.

mod audit_queue;
mod freezes;
mod lease;
mod pool;
mod store_link;
mod transmit;
mod versions;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) use freezes::Block;
use pool::Pool;
pub(super) use store_link::{Inquiry, StoreLink};
pub use transmit::{Delivery, Event, Payload, Transmit, TransmitId};

use super::caller::CallerKey;
use super::tokens::TokenCache;
use super::{Caller, Host};
use crate::text::hex;

#[derive(Default)]
pub(super) struct Runtime {
    /// The random half of every request id.
    seed: u64,
    requests: AtomicU64,
    /// The bytes of requests and responses that exchanges hold.
    buffers: Mutex<Pool>,
    /// The calls that are held for an approval, each by its caller and its digest.
    held_calls: Mutex<BTreeSet<HeldCall>>,
    pub(super) tokens: Mutex<TokenCache>,
    /// `None` on a host that keeps no freezes and no audit log.
    store: Option<Mutex<StoreLink>>,
}

type HeldCall = (Option<CallerKey>, String);

/// One exchange's part of the buffers, which is given back when this is dropped.
pub(super) struct Reservation {
    runtime: Arc<Runtime>,
    caller: Option<CallerKey>,
    capacity: usize,
    bytes: usize,
}

/// The right to hold one call for its approval, until this is dropped.
pub(crate) struct HoldSlot {
    runtime: Arc<Runtime>,
    call: HeldCall,
}

impl Runtime {
    pub(super) fn new(host: &dyn Host) -> Self {
        let seed = host.random();
        let has_store = host.keeps_freezes() || host.keeps_log();
        let store = has_store.then(|| StoreLink::new(host, seed).into());
        Self { seed, store, ..Self::default() }
    }

    /// The gateway makes each id itself, so that no client can pass one record off as another.
    pub(super) fn next_request_id(&self) -> String {
        let count = self.requests.fetch_add(1, Ordering::Relaxed);
        hex(&(u128::from(self.seed) << 64 | u128::from(count)).to_be_bytes())
    }

    /// Starts the request ids again, for a simulator that is to repeat itself.
    pub(super) fn reset_request_ids(&self) {
        self.requests.store(0, Ordering::Relaxed);
    }

    pub(super) fn store(&self) -> Option<MutexGuard<'_, StoreLink>> {
        self.store.as_ref().map(lock)
    }

    /// An empty reservation, in buffers of `capacity` bytes.
    pub(super) fn reserve(self: &Arc<Self>, caller: &Caller, capacity: usize) -> Reservation {
        Reservation { runtime: self.clone(), caller: caller.key, capacity, bytes: 0 }
    }

    /// Gives nothing if the same call is held already. A caller has only so many different calls
    /// waiting for approval, so this bounds how many of its requests are held.
    pub(super) fn hold_slot(self: &Arc<Self>, caller: &Caller, digest: &str) -> Option<HoldSlot> {
        let call = (caller.key, digest.to_owned());
        let is_first = lock(&self.held_calls).insert(call.clone());
        is_first.then(|| HoldSlot { runtime: self.clone(), call })
    }
}

impl Reservation {
    /// Gives `false`, and stays as it is, if the buffers or the caller's share have no room.
    pub(super) fn resize(&mut self, bytes: usize) -> bool {
        let fits = bytes == self.bytes
            || lock(&self.runtime.buffers).resize(self.caller, self.bytes, bytes, self.capacity);
        if fits {
            self.bytes = bytes;
        }
        fits
    }

    pub(super) fn release(&mut self) {
        self.resize(0);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

impl Drop for HoldSlot {
    fn drop(&mut self) {
        lock(&self.runtime.held_calls).remove(&self.call);
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
