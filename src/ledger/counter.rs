//! One counter: the charges that still count, in slots that expire oldest first.

use super::{Entry, Window};
use crate::{Number, Timestamp};

/// The first byte of a stored counter. The 16 bytes of its maximum follow, and then each slot: its
/// id and its expiry, both 64-bit little-endian, and the 16 bytes of its amount.
const FORMAT: u8 = 1;
const SLOT_BYTES: usize = 32;

pub(super) struct Counter {
    /// Kept only to be shown: every charge brings the maximum that it is tested against.
    pub(super) max: Number,
    slots: Vec<Slot>,
}

struct Slot {
    id: u64,
    expires: Timestamp,
    amount: Number,
}

impl Counter {
    /// What still counts `now` of a stored counter, or `None` if its bytes cannot be read.
    pub(super) fn load(stored: Option<&[u8]>, now: Timestamp) -> Option<Self> {
        let Some(stored) = stored else {
            return Some(Self { max: Number::ZERO, slots: Vec::new() });
        };
        let (max, slots) = stored.strip_prefix(&[FORMAT])?.split_first_chunk()?;
        let (slots, []) = slots.as_chunks() else { return None };
        let mut live = Vec::with_capacity(slots.len() + 1);
        live.extend(slots.iter().filter_map(Slot::decode).filter(|slot| slot.expires > now));
        Some(Self { max: Number::from_bytes(*max), slots: live })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn used(&self) -> Number {
        self.slots.iter().fold(Number::ZERO, |sum, slot| sum.add_rounding_up(slot.amount))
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
        match self.slots.last_mut().filter(|slot| slot.id == id) {
            Some(slot) => *slot = Slot { id, expires, amount: slot.amount.add_rounding_up(amount) },
            None => self.slots.push(Slot { id, expires, amount }),
        }
        id
    }

    /// Undoes a charge, unless its slot has expired: it must not make room in a later one.
    pub(super) fn take_back(&mut self, amount: Number, id: u64) -> bool {
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.id == id) else { return false };
        slot.amount = slot.amount.add_rounding_up(amount.negated()).max(Number::ZERO);
        true
    }

    pub(super) fn into_entry(self, key: &str) -> Entry {
        let mut value = Vec::with_capacity((1 + self.slots.len()) * SLOT_BYTES);
        value.push(FORMAT);
        value.extend_from_slice(&self.max.to_bytes());
        for slot in &self.slots {
            value.extend_from_slice(&slot.id.to_le_bytes());
            value.extend_from_slice(&slot.expires.as_millis().to_le_bytes());
            value.extend_from_slice(&slot.amount.to_bytes());
        }
        let expires = self.slots.last().map(|slot| slot.expires).unwrap_or_default();
        Entry { key: key.into(), value, expires }
    }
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
