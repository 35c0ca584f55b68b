//! One counter: the charges that still count, in slots that expire oldest first.

use super::Entry;
use super::quota::Bound;
use crate::clock::Window;
use crate::{Number, Timestamp};

/// The first byte of a stored counter. The 16 bytes of its maximum follow, and then each slot: its
/// id and its expiry, both 64-bit little-endian, and the 16 bytes of its amount.
const FORMAT: u8 = 1;
const SLOT_BYTES: usize = 32;

/// Marks the id of a slot that [`Counter::recover`] has set aside. The rest of such an id is the
/// time at which the recovery ends.
const SET_ASIDE: u64 = 1 << 63;

pub(super) struct Counter {
    /// Kept only to be shown: every charge brings the maximum that it is tested against.
    pub(super) max: Number,
    slots: Vec<Slot>,
    /// Slots from the future, which are stored but do not count.
    set_aside: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    id: u64,
    expires: Timestamp,
    amount: Number,
}

impl Counter {
    /// What still counts `now` of a stored counter, or `None` if its bytes cannot be read.
    pub(super) fn load(stored: Option<&[u8]>, now: Timestamp) -> Option<Self> {
        let Some(stored) = stored else {
            return Some(Self { max: Number::ZERO, slots: Vec::new(), set_aside: Vec::new() });
        };
        let (max, slots) = stored.strip_prefix(&[FORMAT])?.split_first_chunk()?;
        let (slots, []) = slots.as_chunks() else { return None };
        let mut live = Vec::with_capacity(slots.len() + 1);
        live.extend(slots.iter().filter_map(Slot::decode).filter(|slot| slot.expires > now));
        Some(Self { max: Number::from_bytes(*max), slots: live, set_aside: Vec::new() })
    }

    /// Deals with charges that are dated more than a window ahead, because the clock was ahead
    /// when they were made. Gives whether the counter has changed, and must be stored.
    ///
    /// The jump made earlier charges expire too soon, and nobody knows what they came to. So a
    /// limit counts as used up for one window from now. The future charges are set aside for that
    /// long, and not dropped: if it is this clock that is wrong, they count again on its return.
    pub(super) fn recover(&mut self, window: Window, bound: Bound, now: Timestamp) -> bool {
        let (_, recovered_at) = window.place(now);
        let horizon = recovered_at.after(window.max_length());
        let future = self.slots.split_off(self.slots.partition_point(|it| it.expires <= horizon));
        let (earlier, fresh): (Vec<_>, Vec<_>) =
            future.into_iter().partition(|slot| slot.id & SET_ASIDE != 0);
        self.set_aside = earlier;
        self.set_aside.retain(|slot| slot.id & !SET_ASIDE > now.as_millis());
        // A call that only_after remembers must not permit others for longer than it was meant to.
        if fresh.is_empty() || bound == Bound::NotEmpty {
            return false;
        }

        let mut amount = total(&fresh);
        if let Bound::AtMost(max) = bound {
            amount = amount.max(max);
        }
        self.add(amount, window, now);
        let id = SET_ASIDE | recovered_at.as_millis();
        self.set_aside.extend(fresh.into_iter().map(|slot| Slot { id, ..slot }));
        true
    }

    /// Its charges and those of another counter with the same window.
    pub(super) fn plus(mut self, other: &Self) -> Self {
        other.slots.iter().for_each(|slot| self.insert(*slot));
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn used(&self) -> Number {
        total(&self.slots)
    }

    pub(super) fn first_expiry(&self) -> Option<Timestamp> {
        self.slots.first().map(|slot| slot.expires)
    }

    /// When enough will have expired for `amount` to fit under `max`, if it ever can.
    pub(super) fn frees(&self, amount: Number, max: Number) -> Option<Timestamp> {
        let mut kept = amount;
        let first_to_go = self.slots.iter().rev().find(|slot| {
            kept = kept.add_rounding_up(slot.amount);
            kept > max
        });
        first_to_go.or(self.slots.last()).filter(|_| amount <= max).map(|slot| slot.expires)
    }

    /// Makes a charge, and gives its slot.
    pub(super) fn add(&mut self, amount: Number, window: Window, now: Timestamp) -> u64 {
        let (id, expires) = window.place(now);
        self.insert(Slot { id, expires, amount });
        id
    }

    fn insert(&mut self, mut slot: Slot) {
        if let Some(index) = self.slots.iter().rposition(|other| other.id == slot.id) {
            let other = self.slots.remove(index);
            slot.amount = slot.amount.add_rounding_up(other.amount);
            slot.expires = slot.expires.max(other.expires);
        }
        let index = self.slots.partition_point(|other| other.expires <= slot.expires);
        self.slots.insert(index, slot);
    }

    /// Undoes a charge, unless its slot has expired: it must not make room in a later one.
    pub(super) fn take_back(&mut self, amount: Number, id: u64) -> bool {
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.id == id) else { return false };
        slot.amount = slot.amount.add_rounding_up(amount.negated()).max(Number::ZERO);
        true
    }

    pub(super) fn to_entry(&self, key: &str) -> Entry {
        let mut value = Vec::with_capacity((1 + self.slots.len()) * SLOT_BYTES);
        value.push(FORMAT);
        value.extend_from_slice(&self.max.to_bytes());
        let slots = || self.slots.iter().chain(&self.set_aside);
        for slot in slots() {
            value.extend_from_slice(&slot.id.to_le_bytes());
            value.extend_from_slice(&slot.expires.as_millis().to_le_bytes());
            value.extend_from_slice(&slot.amount.to_bytes());
        }
        let expires = slots().map(|slot| slot.expires).max().unwrap_or_default();
        Entry { key: key.into(), value, expires }
    }
}

fn total(slots: &[Slot]) -> Number {
    slots.iter().fold(Number::ZERO, |sum, slot| sum.add_rounding_up(slot.amount))
}

impl Slot {
    fn decode(bytes: &[u8; SLOT_BYTES]) -> Option<Self> {
        let (id, rest) = bytes.split_first_chunk()?;
        let (expires, amount) = rest.split_first_chunk()?;
        Some(Self {
            id: u64::from_le_bytes(*id),
            expires: Timestamp::from_millis(u64::from_le_bytes(*expires)),
            amount: Number::from_bytes(*amount.first_chunk()?),
        })
    }
}
