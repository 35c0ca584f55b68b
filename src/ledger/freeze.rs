//! Grants and servers that an admin has stopped.

use serde::{Deserialize, Serialize};

use super::transaction::{NEVER, from_json};
use super::{Outcome, Transaction, names};
use crate::Timestamp;

/// The most freezes, since every replica reads all of them every few seconds.
pub(super) const MAX_FREEZES: usize = 1_000;

/// A stop to everything that a grant sends, or that a server gets.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Freeze {
    /// What is stopped.
    #[serde(flatten)]
    pub frozen: Frozen,
    /// Who stopped it.
    pub by: String,
    /// Why. Every admin sees it, whatever their role, and no agent does.
    pub reason: Option<String>,
    /// Since when.
    pub since: Timestamp,
}

/// What a [`Freeze`] stops, by its name in the config.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Frozen {
    /// Every caller of a grant.
    Grant(String),
    /// Every caller of a server.
    Server(String),
}

/// What is frozen already keeps its first freeze: who stopped it, when and why.
pub(super) fn add(freeze: &Freeze, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let key = names::freeze(&freeze.frozen);
    if transaction.get(&key).and_then(from_json::<Freeze>).is_some() {
        return Some(Outcome::Done);
    }
    if transaction.get(&key).is_none() && transaction.scan(names::FREEZES).len() >= MAX_FREEZES {
        return Some(Outcome::AccountFull);
    }
    transaction.put_json(&key, &Freeze { since: transaction.now, ..freeze.clone() }, NEVER)?;
    Some(Outcome::Done)
}

pub(super) fn remove(frozen: &Frozen, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let key = names::freeze(frozen);
    let was_frozen = transaction.get(&key).is_some();
    transaction.delete(&key);
    Some(if was_frozen { Outcome::Done } else { Outcome::Absent })
}

pub(super) fn list(transaction: &Transaction<'_>) -> Option<Vec<Freeze>> {
    Some(transaction.scan_json(names::FREEZES)?.into_iter().map(|(_, freeze)| freeze).collect())
}
