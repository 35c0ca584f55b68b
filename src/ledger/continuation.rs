//! What a call has been granted already, kept for its next round after `input_required`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::from_json;
use super::{MAX_ENTRIES, Outcome, Step};

/// The most further rounds that one approval or one payment covers.
pub(crate) const MAX_ROUNDS: u8 = 10;

/// Long enough for a person to answer the server's question.
const LASTS: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Continuation {
    /// Which further round it is for, from 1.
    pub(crate) round: u8,
    /// The id of the approval that the first round used.
    pub(crate) approval: Option<String>,
    /// The keys of the counters that have been paid their `increment_from`.
    pub(crate) paid: Vec<String>,
}

pub(super) fn keep(key: &str, continuation: &Continuation, step: &mut Step<'_>) -> Option<Outcome> {
    if step.get(key).is_none() && !step.make_room(MAX_ENTRIES / 2) {
        return Some(Outcome::AccountFull);
    }
    step.put_json(key, continuation, step.now.after(LASTS))?;
    Some(Outcome::Done)
}

pub(super) fn take(key: &str, step: &mut Step<'_>) -> Option<Outcome> {
    let Some(value) = step.get(key) else { return Some(Outcome::Absent) };
    step.delete(key);
    from_json(value).map(Outcome::Taken)
}
