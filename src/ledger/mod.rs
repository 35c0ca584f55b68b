//! Counters, as pure changes to an account.
//!
//! An account is the unit of atomicity: there is one for each caller, one for each server and a
//! global one. A store knows nothing of limits. In one atomic step it reads the clock, loads the
//! entries that an [`Operation`] names, calls [`Operation::apply`] and writes the [`Commit`].

mod bucket;
mod counter;
mod window;

use serde::{Deserialize, Serialize};

pub use bucket::{MemoryStore, apply_to_bucket};
use counter::Counter;
pub(crate) use window::Window;

use crate::{Number, Timestamp};

/// The most live entries in one account. A full account denies: to evict would forget a charge.
pub const MAX_ENTRIES: usize = 10_000;

/// An operation, and the account to run it on. A host sends it at most once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The name of the account.
    pub account: String,
    /// What to do there.
    pub operation: Operation,
}

/// One atomic change to an account. Hosts carry it without looking inside.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Operation(pub(crate) Change);

/// What came of an [`Operation`]. Hosts carry it back without looking inside.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Answer(pub(crate) Outcome);

/// What a store has of one account.
pub trait Account {
    /// The [`Commit::time`] that was last written, or the epoch.
    fn last_time(&self) -> Timestamp;

    /// The value of an entry, for one of [`Operation::keys`].
    fn get(&self, key: &str) -> Option<&[u8]>;

    /// How many entries expire after `now`. It is asked only before one is added.
    fn live_entries(&self, now: Timestamp) -> usize;
}

/// What a store must write, all or nothing, before it gives the answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The account's time from now on.
    pub time: Timestamp,
    /// Entries to add or replace. If there are none, nothing need be written.
    pub entries: Vec<Entry>,
}

/// One stored value.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its name in the account.
    pub key: String,
    /// Its bytes, which start with their format version.
    pub value: Vec<u8>,
    /// From this moment it may be deleted.
    pub expires: Timestamp,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// Charges every counter, or none. Each key stands once.
    Charge(Vec<Charge>),
    /// Answers as `Charge` would, and changes nothing.
    Probe(Vec<Charge>),
    Refund(Vec<Receipt>),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Charge {
    pub(crate) key: String,
    pub(crate) window: Window,
    pub(crate) amount: Number,
    pub(crate) max: Number,
    /// If there is no room, say so and go on without this counter.
    pub(crate) advisory: bool,
}

/// A charge that was made, and the slot that a refund goes to.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Receipt {
    pub(crate) key: String,
    pub(crate) amount: Number,
    pub(crate) slot: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// How each charge stands, in their order. They were made if every one fits or is advisory.
    Counted(Vec<Standing>),
    Refunded,
    /// The store's own bytes are damaged, or of a later format.
    Unreadable,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Fits {
        used: Number,
        slot: u64,
    },
    /// `wait_ms` is `None` if the charge alone is more than the maximum.
    Over {
        used: Number,
        wait_ms: Option<u64>,
    },
    AccountFull,
    Unreadable,
}

impl Operation {
    /// The entries that [`Self::apply`] will read.
    pub fn keys(&self) -> Vec<&str> {
        match &self.0 {
            Change::Charge(charges) | Change::Probe(charges) => {
                charges.iter().map(|charge| charge.key.as_str()).collect()
            }
            Change::Refund(receipts) => {
                receipts.iter().map(|receipt| receipt.key.as_str()).collect()
            }
        }
    }

    /// Works out the answer and what to write. A clock that has gone back counts as standing still.
    pub fn apply(&self, account: &impl Account, now: Timestamp) -> (Answer, Commit) {
        let time = now.max(account.last_time());
        let (outcome, entries) = match &self.0 {
            Change::Charge(charges) => charge(charges, account, time),
            Change::Probe(charges) => (charge(charges, account, time).0, Vec::new()),
            Change::Refund(receipts) => (Outcome::Refunded, refund(receipts, account, time)),
        };
        (Answer(outcome), Commit { time, entries })
    }
}

fn charge(charges: &[Charge], account: &impl Account, now: Timestamp) -> (Outcome, Vec<Entry>) {
    let mut entries = Vec::with_capacity(charges.len());
    let mut room = None;
    let mut stand = |charge: &Charge| {
        let Some(mut counter) = Counter::load(account.get(&charge.key), now) else {
            return Standing::Unreadable;
        };
        let used = counter.used();
        if used.add_rounding_up(charge.amount) > charge.max {
            let wait = counter.frees(charge.amount, charge.max).map(|then| then.since(now));
            let wait_ms = wait.and_then(|wait| wait.as_millis().try_into().ok());
            return Standing::Over { used, wait_ms };
        }
        if counter.is_empty() {
            let room =
                room.get_or_insert_with(|| MAX_ENTRIES.saturating_sub(account.live_entries(now)));
            // Shadow counters leave half of the room alone, so that they never cause a denial.
            if *room <= if charge.advisory { MAX_ENTRIES / 2 } else { 0 } {
                return Standing::AccountFull;
            }
            *room -= 1;
        }
        let slot = counter.add(charge.amount, charge.window, now);
        entries.push(counter.into_entry(&charge.key));
        Standing::Fits { used, slot }
    };
    let standings: Vec<_> = charges.iter().map(&mut stand).collect();
    let passes = |(charge, standing): (&Charge, &Standing)| {
        charge.advisory || matches!(standing, Standing::Fits { .. })
    };
    if !charges.iter().zip(&standings).all(passes) {
        entries.clear();
    }
    (Outcome::Counted(standings), entries)
}

fn refund(receipts: &[Receipt], account: &impl Account, now: Timestamp) -> Vec<Entry> {
    let refunded = receipts.iter().filter_map(|receipt| {
        let mut counter = Counter::load(account.get(&receipt.key), now)?;
        counter.take_back(receipt.amount, receipt.slot).then(|| counter.into_entry(&receipt.key))
    });
    refunded.collect()
}

#[cfg(test)]
mod tests;
