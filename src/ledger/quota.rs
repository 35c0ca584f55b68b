//! Charging counters. A caller's history is kept in counters too: of the calls to remember.

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::{MAX_ENTRIES, Outcome, Step, Window, names};
use crate::{Number, Timestamp};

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
pub(crate) enum Standing {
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
    Unreadable,
}

/// How much of a limit is used.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Gauge {
    /// The limit's `counter`, or the tool's name for a `rate_limit`.
    pub counter: String,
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

impl Standing {
    pub(crate) fn fits(self) -> bool {
        matches!(self, Self::Fits { .. })
    }

    /// How long until it fits, if waiting is enough.
    pub(crate) fn wait_ms(self) -> Option<u64> {
        if let Self::Over { wait_ms, .. } = self { wait_ms } else { None }
    }
}

pub(super) fn passes(charges: &[Charge], standings: &[Standing]) -> bool {
    let fits = |(charge, standing): (&Charge, &Standing)| charge.advisory || standing.fits();
    charges.len() == standings.len() && charges.iter().zip(standings).all(fits)
}

pub(super) fn charge(charges: &[Charge], step: &mut Step<'_>) -> Outcome {
    Outcome::Counted(charges.iter().map(|charge| stand(charge, step)).collect())
}

fn stand(charge: &Charge, step: &mut Step<'_>) -> Standing {
    let Some(mut counter) = Counter::load(step.get(&charge.key), step.now) else {
        return Standing::Unreadable;
    };
    let used = counter.used();
    match charge.bound {
        Bound::AtMost(max) if used.add_rounding_up(charge.amount) > max => {
            let wait = counter.frees(charge.amount, max).map(|then| then.since(step.now));
            return Standing::Over {
                used,
                wait_ms: wait.and_then(|wait| wait.as_millis().try_into().ok()),
            };
        }
        Bound::NotEmpty if used == Number::ZERO => return Standing::Over { used, wait_ms: None },
        Bound::AtMost(max) => counter.max = max,
        Bound::NotEmpty | Bound::Unbounded => {}
    }
    if charge.amount <= Number::ZERO {
        return Standing::Fits { used, slot: 0 };
    }
    let most = if charge.shadow { MAX_ENTRIES / 2 } else { MAX_ENTRIES };
    if counter.is_empty() && !step.make_room(most) {
        return Standing::AccountFull;
    }
    let slot = counter.add(charge.amount, charge.window, step.now);
    step.put(counter.into_entry(&charge.key));
    Standing::Fits { used, slot }
}

pub(super) fn refund(receipts: &[Receipt], step: &mut Step<'_>) -> Outcome {
    for Receipt { key, amount, slot } in receipts {
        if let Some(mut counter) = Counter::load(step.get(key), step.now)
            && counter.take_back(*amount, *slot)
        {
            step.put(counter.into_entry(key));
        }
    }
    Outcome::Done
}

pub(super) fn usage(step: &Step<'_>) -> Option<Outcome> {
    let gauges = step.scan(names::COUNTERS).into_iter().map(|(key, value)| {
        let [mode, scope, whose, name, window] = names::counter_parts(key)?;
        let counter = Counter::load(Some(value), step.now)?;
        Some(Gauge {
            counter: name,
            scope,
            whose: Some(whose).filter(|whose| !whose.is_empty()),
            window: Window::from_key(&window)?.to_string(),
            shadow: mode == "shadow",
            used: counter.used(),
            max: counter.max,
            frees_at: counter.first_expiry().unwrap_or(step.now),
        })
    });
    gauges.collect::<Option<_>>().map(Outcome::Usage)
}
