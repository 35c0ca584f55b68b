//! Grants and servers that an admin has stopped.

use serde::{Deserialize, Serialize};

use super::{Outcome, Step, names};
use crate::Timestamp;

/// Every replica reads all of them every few seconds.
const MAX_FREEZES: usize = 1_000;

/// The last moment of the year 9999, which every store can hold.
const NEVER: Timestamp = Timestamp::from_millis(253_402_300_799_999);

/// A stop to everything that a grant sends, or that a server gets.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Freeze {
    /// What is stopped.
    #[serde(flatten)]
    pub frozen: Frozen,
    /// Who stopped it.
    pub by: String,
    /// Why. It is for other admins, and never shown to an agent.
    pub reason: Option<String>,
    /// Since when.
    pub since: Timestamp,
}

/// What a [`Freeze`] stops, by its name in the config.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Frozen {
    /// Every caller of a grant.
    Grant(String),
    /// Every caller of a server.
    Server(String),
}

pub(super) fn add(freeze: &Freeze, step: &mut Step<'_>) -> Option<Outcome> {
    let key = names::freeze(&freeze.frozen);
    if step.get(&key).is_none() && !step.make_room(MAX_FREEZES) {
        return Some(Outcome::AccountFull);
    }
    step.put_json(&key, &Freeze { since: step.now, ..freeze.clone() }, NEVER)?;
    Some(Outcome::Done)
}

pub(super) fn remove(frozen: &Frozen, step: &mut Step<'_>) -> Option<Outcome> {
    let key = names::freeze(frozen);
    let was_frozen = step.get(&key).is_some();
    step.delete(&key);
    Some(if was_frozen { Outcome::Done } else { Outcome::Absent })
}

pub(super) fn list(step: &Step<'_>) -> Option<Vec<Freeze>> {
    Some(step.scan_json(names::FREEZES)?.into_iter().map(|(_, freeze)| freeze).collect())
}
