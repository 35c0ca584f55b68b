//! Charging counters. A caller's history is kept in counters too: of the calls to remember.

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::key_set::KeySet;
use super::{MAX_ENTRIES, Outcome, Transaction, names};
use crate::clock::Window;
use crate::{Number, Timestamp};

/// The most counters that one caller may create in a shared account, under names that it chose.
pub(crate) const MAX_SHARE: usize = 500;

/// A test of a counter as it stood before the operation, and an amount to add to it. Of the
/// charges of one operation on one key, at most one has an amount.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Charge {
    pub(crate) key: String,
    pub(crate) window: Window,
    pub(crate) amount: Number,
    pub(crate) bound: Bound,
    /// If it does not fit, say so and go on without it.
    pub(crate) advisory: bool,
    /// Shadow counters leave half of an account's room alone, so that they never cause a denial.
    pub(crate) shadow: bool,
    /// Another key under which this counter may have been stored. What is there counts too, and
    /// stays there until it expires, since other gateways may still be using that key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) alias: Option<String>,
    /// The key of the caller's share of the account, if the caller chose the counter's name and
    /// others use the account too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) share: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bound {
    /// With the amount, the counter is at most this.
    AtMost(Number),
    /// Something has been counted already.
    NotEmpty,
    Unbounded,
}

/// A charge that was made, and the slot that a refund goes to.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Receipt {
    pub(crate) key: String,
    pub(crate) amount: Number,
    pub(crate) slot: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChargeStatus {
    Fits {
        used: Number,
        slot: u64,
    },
    /// `wait_ms` is `None` if waiting alone will never make it fit.
    Over {
        used: Number,
        wait_ms: Option<u64>,
    },
    AccountFull,
    /// The caller has created [`MAX_SHARE`] counters in this shared account.
    ShareFull,
    Unreadable,
}

/// How much of a limit is used.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Gauge {
    /// The limit's `counter`, or the tool's name for a `rate_limit`.
    pub counter: String,
    /// For a limit with `per`, the value that is counted, or a fingerprint of a long one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub key: Option<String>,
    /// For a limit with `per`, a fingerprint of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub(crate) per: Option<String>,
    /// `grant`, `session`, `policy`, `server` or `global`.
    pub scope: String,
    /// The policy's name or the session's fingerprint, for those scopes.
    pub whose: Option<String>,
    /// The window, as it follows "per".
    pub window: String,
    /// Whether the limit only watches.
    pub shadow: bool,
    /// What counts now.
    pub used: Number,
    /// The maximum when the counter was last charged.
    pub max: Number,
    /// When the oldest charge stops counting.
    pub frees_at: Timestamp,
}

impl Charge {
    pub(crate) fn new(key: String, window: Window, amount: Number, bound: Bound) -> Self {
        Self {
            key,
            window,
            amount,
            bound,
            advisory: false,
            shadow: false,
            alias: None,
            share: None,
        }
    }

    /// The entries that it reads.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        [Some(&self.key), self.alias.as_ref(), self.share.as_ref()]
            .into_iter()
            .flatten()
            .map(String::as_str)
    }

    /// How full the account may be when this charge adds an entry. Counters that callers name
    /// leave a quarter free, for approvals and for the counters that a policy names.
    fn room(&self) -> usize {
        match self {
            Self { shadow: true, .. } => MAX_ENTRIES / 2,
            Self { share: Some(_), .. } => MAX_ENTRIES / 4 * 3,
            _ => MAX_ENTRIES,
        }
    }
}

impl ChargeStatus {
    pub(crate) fn fits(self) -> bool {
        matches!(self, Self::Fits { .. })
    }

    /// How long until it fits, if waiting is enough.
    pub(crate) fn wait_ms(self) -> Option<u64> {
        if let Self::Over { wait_ms, .. } = self { wait_ms } else { None }
    }
}

pub(super) fn passes(charges: &[Charge], statuses: &[ChargeStatus]) -> bool {
    let fits = |(charge, status): (&Charge, &ChargeStatus)| charge.advisory || status.fits();
    charges.len() == statuses.len() && charges.iter().zip(statuses).all(fits)
}

pub(super) fn charge(charges: &[Charge], transaction: &mut Transaction<'_>) -> Outcome {
    let status = |charge| try_charge(charge, transaction).unwrap_or(ChargeStatus::Unreadable);
    Outcome::Counted(charges.iter().map(status).collect())
}

/// A probe cannot store a counter's recovery from a clock jump, so it would find that counter full
/// for ever. It says that the charge fits, and leaves the decision to the real charge.
pub(super) fn probe(charges: &[Charge], transaction: &mut Transaction<'_>) -> Outcome {
    let status = |charge: &Charge| {
        let mut counter = Counter::load(transaction.get(&charge.key), transaction.now)?;
        if counter.recover(charge.window, charge.bound, transaction.now) {
            return Some(ChargeStatus::Fits { used: Number::ZERO, slot: 0 });
        }
        try_charge(charge, transaction)
    };
    let statuses = charges.iter().map(status);
    Outcome::Counted(statuses.map(|status| status.unwrap_or(ChargeStatus::Unreadable)).collect())
}

/// Gives `None` if an entry cannot be read.
fn try_charge(charge: &Charge, transaction: &mut Transaction<'_>) -> Option<ChargeStatus> {
    let Charge { key, window, amount, bound, .. } = charge;
    let now = transaction.now;
    let mut counter = load(key, charge, transaction)?;
    let combined = match &charge.alias {
        Some(alias) => Some(load(alias, charge, transaction)?.plus(&counter)),
        None => None,
    };
    let counted = combined.as_ref().unwrap_or(&counter);

    let used = counted.used();
    match *bound {
        Bound::AtMost(max) if used.add_rounding_up(*amount) > max => {
            let wait = counted.frees(*amount, max).map(|then| then.since(now));
            let wait_ms = wait.and_then(|wait| wait.as_millis().try_into().ok());
            // A gauge must not show room under a maximum that no longer holds.
            if max < counter.max && !counter.is_empty() {
                counter.max = max;
                transaction.repair(counter.to_entry(key));
            }
            return Some(ChargeStatus::Over { used, wait_ms });
        }
        Bound::NotEmpty if used == Number::ZERO => {
            return Some(ChargeStatus::Over { used, wait_ms: None });
        }
        Bound::AtMost(max) => counter.max = max,
        Bound::NotEmpty | Bound::Unbounded => {}
    }
    if *amount <= Number::ZERO {
        return Some(ChargeStatus::Fits { used, slot: 0 });
    }

    let is_new = counter.is_empty();
    if is_new && !transaction.make_room(charge.room()) {
        return Some(ChargeStatus::AccountFull);
    }
    let slot = counter.add(*amount, *window, now);
    let entry = counter.to_entry(key);
    if let Some(share) = &charge.share {
        // A counter stays in its creator's share for as long as the creator keeps it alive.
        let mut share = KeySet::load(share, transaction)?;
        if share.remove(key) || is_new {
            if share.len() >= MAX_SHARE {
                return Some(ChargeStatus::ShareFull);
            }
            share.insert(key, entry.expires);
            share.save(transaction);
        }
    }
    transaction.put(entry);
    Some(ChargeStatus::Fits { used, slot })
}

/// The counter under `key`. If it has to recover from a clock jump, that is stored at once.
fn load(key: &str, charge: &Charge, transaction: &mut Transaction<'_>) -> Option<Counter> {
    let mut counter = Counter::load(transaction.get(key), transaction.now)?;
    if counter.recover(charge.window, charge.bound, transaction.now) {
        transaction.repair(counter.to_entry(key));
    }
    Some(counter)
}

pub(super) fn refund(receipts: &[Receipt], transaction: &mut Transaction<'_>) -> Outcome {
    for Receipt { key, amount, slot } in receipts {
        if let Some(mut counter) = Counter::load(transaction.get(key), transaction.now)
            && counter.take_back(*amount, *slot)
        {
            transaction.put(counter.to_entry(key));
        }
    }
    Outcome::Done
}

pub(super) fn usage(transaction: &Transaction<'_>) -> Option<Outcome> {
    let gauges = transaction.scan(names::ALL_COUNTERS).into_iter().map(|(key, value)| {
        let ([mode, scope, whose, name, window], keyed) = names::counter_parts(key)?;
        let (per, key) = keyed.map(|[per, key]| (per, key)).unzip();
        let window = Window::from_key(&window)?;
        let mut counter = Counter::load(Some(value), transaction.now)?;
        counter.recover(window, Bound::AtMost(counter.max), transaction.now);
        Some(Gauge {
            counter: name,
            key,
            per,
            scope,
            whose: Some(whose).filter(|whose| !whose.is_empty()),
            window: window.to_string(),
            shadow: mode == "shadow",
            used: counter.used(),
            max: counter.max,
            frees_at: counter.first_expiry().unwrap_or(transaction.now),
        })
    });
    gauges.collect::<Option<_>>().map(Outcome::Usage)
}
