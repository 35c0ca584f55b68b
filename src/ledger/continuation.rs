//! What a call has been granted already, kept for its next round after `input_required`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::memory::Ticket;
use super::transaction::from_json;
use super::{MAX_ENTRIES, Outcome, Transaction};
use crate::Number;

/// The most further rounds that one approval or one payment covers.
pub(crate) const MAX_ROUNDS: u8 = 10;

/// How long a continuation is kept: long enough for a person to answer the server's question.
pub(super) const LIFETIME: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Continuation {
    /// Which further round it is for, from 1.
    pub(crate) round: u8,
    /// The id of the approval that the first round used.
    pub(crate) approval: Option<String>,
    /// The keys of the counters that have been paid their `increment_from`.
    pub(crate) paid: Vec<String>,
    /// How much each of them has been paid. An amount that reads a note may grow between rounds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) amounts: BTreeMap<String, Number>,
    /// Whether that approval is among the caller's used approvals, where it can be voided. It is
    /// false only in a continuation that release 0.1.0 stored.
    #[serde(default)]
    pub(crate) is_voidable: bool,
    /// The notes that still wait for the call's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tickets: Vec<Ticket>,
}

pub(super) fn put(
    key: &str,
    continuation: &Continuation,
    transaction: &mut Transaction<'_>,
) -> Option<Outcome> {
    if transaction.get(key).is_none() && !transaction.make_room(MAX_ENTRIES / 2) {
        return Some(Outcome::AccountFull);
    }
    transaction.put_json(key, continuation, transaction.now.after(LIFETIME))?;
    Some(Outcome::Done)
}

pub(super) fn take(key: &str, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let Some(value) = transaction.get(key) else { return Some(Outcome::Absent) };
    transaction.delete(key);
    from_json(value).map(Outcome::Taken)
}
