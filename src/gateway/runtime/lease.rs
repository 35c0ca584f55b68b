//! The gateway's side of its [lease](crate::ledger::lease) in the ledger.

use std::time::Duration;

use crate::Timestamp;
use crate::ledger::lease::{LeaseUpdate, Renewal};
use crate::ledger::names;
use crate::ledger::version::Running;

/// A lease is renewed when it has this long left.
const MARGIN: Duration = Duration::from_secs(10);

pub(super) struct OwnLease {
    /// The random half of the gateway's request ids.
    gateway: u64,
    /// How many leases have been released. Each has a key of its own, so that a release that
    /// arrives late cannot end the next lease.
    generation: u64,
    /// Whether a renewal has been sent. The ledger may have the lease even if no answer came.
    is_requested: bool,
    /// The last renewal that the ledger confirmed.
    confirmed: Option<LeaseTerm>,
    /// What the last renewal said that the gateway runs.
    reported: Option<Running>,
}

/// What one renewal asked for.
#[derive(Clone, Copy)]
pub(super) struct LeaseTerm {
    generation: u64,
    from: Timestamp,
    length: Duration,
}

impl OwnLease {
    pub(super) fn new(gateway: u64) -> Self {
        Self { gateway, generation: 0, is_requested: false, confirmed: None, reported: None }
    }

    pub(super) fn is_requested(&self) -> bool {
        self.is_requested
    }

    pub(super) fn is_held(&self, now: Timestamp) -> bool {
        self.confirmed.is_some_and(|term| (term.from..term.from.after(term.length)).contains(&now))
    }

    pub(super) fn renew_at(&self) -> Timestamp {
        let due = |term: LeaseTerm| term.from.after(term.length.saturating_sub(MARGIN));
        self.confirmed.map(due).unwrap_or_default()
    }

    /// A renewal that lasts until `period` from now and a margin more, unless none is due. One is
    /// due at once if the gateway runs another version than it last said.
    pub(super) fn renew(
        &mut self,
        period: Duration,
        unsent_since: Option<Timestamp>,
        running: Option<Running>,
        now: Timestamp,
    ) -> Option<(LeaseTerm, LeaseUpdate)> {
        if self.is_held(now) && now < self.renew_at() && running == self.reported {
            return None;
        }
        self.is_requested = true;
        self.reported.clone_from(&running);
        let term = LeaseTerm { generation: self.generation, from: now, length: period + MARGIN };
        let millis = |duration: Duration| duration.as_millis().try_into().unwrap_or(u64::MAX);
        let unsent_ms = millis(now.since(unsent_since.unwrap_or(now)));
        let renewal = Renewal { unsent_ms, lasts_ms: millis(term.length), running };
        Some((term, LeaseUpdate { key: self.key(), renewal: Some(renewal) }))
    }

    pub(super) fn confirm(&mut self, term: LeaseTerm) {
        if term.generation == self.generation {
            self.confirmed = Some(term);
        }
    }

    /// A release is sent once. If it is lost, the log shows a gap where there is none.
    pub(super) fn release(&mut self) -> LeaseUpdate {
        let update = LeaseUpdate { key: self.key(), renewal: None };
        *self = Self { generation: self.generation + 1, ..Self::new(self.gateway) };
        update
    }

    fn key(&self) -> String {
        names::lease(self.gateway, self.generation)
    }
}
