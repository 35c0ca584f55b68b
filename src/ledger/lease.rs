//! Leases, by which the audit log learns of records that died with their gateway.
//!
//! A gateway holds a lease while it may have records that the log lacks, and renews it every few
//! seconds. A lease that runs out without being released becomes a gap entry in the log.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::freeze::MAX_FREEZES;
use super::transaction::{NEVER, from_json};
use super::version::Running;
use super::{MAX_ENTRIES, Outcome, Transaction, names};
use crate::Timestamp;

/// A renewal describes its gateway's queue as it was when sent, which may be this long ago.
const MAX_TRANSIT_MS: u64 = 10_000;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Lease {
    /// The log has the record of every request that the gateway had finished before this time.
    pub(crate) since: Timestamp,
    /// When it runs out.
    pub(crate) until: Timestamp,
    /// Set if the gateway follows versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) running: Option<Running>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct LeaseUpdate {
    pub(crate) key: String,
    /// `None` releases the lease.
    pub(crate) renewal: Option<Renewal>,
}

/// It holds lengths of time, since the gateway's clock need not agree with the store's.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Renewal {
    /// How long the gateway's oldest unsent record has waited.
    pub(crate) unsent_ms: u64,
    pub(crate) lasts_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) running: Option<Running>,
}

/// Leases share their account with the freezes, and never take the room that those need.
pub(super) fn update(update: &LeaseUpdate, transaction: &mut Transaction<'_>) -> Option<()> {
    let LeaseUpdate { key, renewal } = update;
    let is_held = transaction.get(key).is_some();
    match renewal {
        None if is_held => transaction.delete(key),
        Some(renewal) if is_held || transaction.make_room(MAX_ENTRIES - MAX_FREEZES) => {
            let now = transaction.now;
            let unsent_ms = renewal.unsent_ms.saturating_add(MAX_TRANSIT_MS);
            let lease = Lease {
                since: Timestamp::from_millis(now.as_millis().saturating_sub(unsent_ms)),
                until: now.after(Duration::from_millis(renewal.lasts_ms)),
                running: renewal.running.clone(),
            };
            transaction.put_json(key, &lease, NEVER)?;
        }
        _ => {}
    }
    Some(())
}

pub(super) fn expired(transaction: &Transaction<'_>) -> Vec<(String, Lease)> {
    all(transaction).filter(|(_, lease)| lease.until <= transaction.now).collect()
}

pub(super) fn held(transaction: &Transaction<'_>) -> Vec<(String, Lease)> {
    all(transaction).filter(|(_, lease)| lease.until > transaction.now).collect()
}

fn all(transaction: &Transaction<'_>) -> impl Iterator<Item = (String, Lease)> {
    transaction.scan(names::LEASES).into_iter().map(|(key, lease)| (key.into(), read(lease)))
}

pub(super) fn delete_expired(keys: &[String], transaction: &mut Transaction<'_>) -> Outcome {
    for key in keys {
        let lease = transaction.get(key).map(read);
        if lease.is_some_and(|lease| lease.until <= transaction.now) {
            transaction.delete(key);
        }
    }
    Outcome::Done
}

/// A lease that cannot be read counts as one that ran out long ago, and so becomes a gap.
fn read(stored: &[u8]) -> Lease {
    from_json(stored).unwrap_or_default()
}
