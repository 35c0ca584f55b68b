//! The approvals that a caller has used lately, in one entry of the server's account.
//!
//! They are kept for two reasons. A further round of an approved call runs only while its
//! approval is still here, so voiding ends it. And a call that ran while it was held may have run
//! for a client that had given up, whose retry must not become a second order.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::continuation::LIFETIME;
use super::transaction::from_json;
use super::{MAX_ENTRIES, Transaction};
use crate::Timestamp;

/// Past this many for one caller the oldest is forgotten, and its call needs a person again.
const MAX_KEPT: usize = 100;

/// For how long after a held call has run the same call is taken for its retry.
const RETRY_PERIOD: Duration = Duration::from_secs(600);

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct UsedApproval {
    pub(super) id: String,
    pub(super) digest: String,
    pub(super) grant: String,
    pub(super) void_after: Vec<String>,
    /// When its call, or that call's latest round, was let through.
    pub(super) used_at: Timestamp,
    /// Whether it covers further rounds: true until it is voided.
    pub(super) is_valid: bool,
    pub(super) awareness: Awareness,
}

/// Whether the client knows that its call ran.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Awareness {
    /// It sent the call after the approval, or has gone on to a further round.
    Knows,
    /// The call was held, and the client may have left unseen.
    MayNotKnow,
    /// Its retry has been told.
    Told,
}

impl UsedApproval {
    /// Whether a call with this digest may be the retry of a held call that has run.
    pub(super) fn may_be_retried_by(&self, digest: &str, now: Timestamp) -> bool {
        self.awareness != Awareness::Knows
            && self.digest == digest
            && now.since(self.used_at) < RETRY_PERIOD
    }
}

/// Gives `None` if the entry cannot be read. What is dated in the future is left out.
pub(super) fn load(key: &str, transaction: &Transaction<'_>) -> Option<Vec<UsedApproval>> {
    let mut used: Vec<UsedApproval> = transaction.get(key).map_or(Some(Vec::new()), from_json)?;
    used.retain(|it| (it.used_at..it.used_at.after(LIFETIME)).contains(&transaction.now));
    Some(used)
}

pub(super) fn save(
    key: &str,
    used: &[UsedApproval],
    transaction: &mut Transaction<'_>,
) -> Option<()> {
    let used = used.get(used.len().saturating_sub(MAX_KEPT)..)?;
    let Some(latest) = used.iter().map(|it| it.used_at).max() else { return Some(()) };
    if transaction.get(key).is_some() || transaction.make_room(MAX_ENTRIES) {
        transaction.put_json(key, &used, latest.after(LIFETIME))?;
    }
    Some(())
}
