//! One counter: the charges that still count, in slots that expire oldest first.

use super::{Entry, Window};
use crate::{Number, Timestamp};

/// The first byte of a stored counter. Each slot follows as its id and its expiry, both 64-bit
/// little-endian, and the 16 bytes of its amount.
const FORMAT: u8 = 1;
const SLOT_BYTES: usize = 32;

pub(super) struct Counter(Vec<Slot>);

struct Slot {
    id: u64,
    expires: Timestamp,
    amount: Number,
}

impl Counter {
    /// What still counts `now` of a stored counter, or `None` if its bytes cannot be read.
    pub(super) fn load(stored: Option<&[u8]>, now: Timestamp) -> Option<Self> {
        let (slots, []) = stored.unwrap_or(&[FORMAT]).strip_prefix(&[FORMAT])?.as_chunks() else {
            return None;
        };
        let mut live = Vec::with_capacity(slots.len() + 1);
        live.extend(slots.iter().filter_map(Slot::decode).filter(|slot| slot.expires > now));
        Some(Self(live))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn used(&self) -> Number {
        self.0.iter().fold(Number::ZERO, |sum, slot| sum.add_rounding_up(slot.amount))
    }

    /// When enough will have expired for `amount` to fit under `max`, if it ever can.
    pub(super) fn frees(&self, amount: Number, max: Number) -> Option<Timestamp> {
        let mut kept = amount;
        let first_to_go = self.0.iter().rev().find(|slot| {
            kept = kept.add_rounding_up(slot.amount);
            kept > max
        });
        first_to_go.or(self.0.last()).filter(|_| amount <= max).map(|slot| slot.expires)
    }

    /// Makes a charge, and gives its slot.
    pub(super) fn add(&mut self, amount: Number, window: Window, now: Timestamp) -> u64 {
        let (id, expires) = window.place(now);
        match self.0.last_mut().filter(|slot| slot.id == id) {
            Some(slot) => *slot = Slot { id, expires, amount: slot.amount.add_rounding_up(amount) },
            None => self.0.push(Slot { id, expires, amount }),
        }
        id
    }

    /// Undoes a charge, unless its slot has expired: it must not make room in a later one.
    pub(super) fn take_back(&mut self, amount: Number, id: u64) -> bool {
        let Some(slot) = self.0.iter_mut().find(|slot| slot.id == id) else { return false };
        slot.amount = slot.amount.add_rounding_up(amount.negated()).max(Number::ZERO);
        true
    }

    pub(super) fn into_entry(self, key: &str) -> Entry {
        let mut value = Vec::with_capacity(1 + self.0.len() * SLOT_BYTES);
        value.push(FORMAT);
        for slot in &self.0 {
            value.extend_from_slice(&slot.id.to_le_bytes());
            value.extend_from_slice(&slot.expires.as_millis().to_le_bytes());
            value.extend_from_slice(&slot.amount.to_bytes());
        }
        let expires = self.0.last().map(|slot| slot.expires).unwrap_or_default();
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
