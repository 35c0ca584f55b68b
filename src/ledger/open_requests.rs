//! The JSON-RPC ids of a session's requests that the server has not answered yet.
//!
//! In a session, a server sends an answer to whichever request last used its id. So where a rule
//! trusts a call's result, no two requests with one id may be with the server at once.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key_set::KeySet;
use super::{MAX_ENTRIES, Outcome, Transaction};

/// How long an id stays in use if its answer is never seen, as after a hang-up.
const LIFETIME: Duration = Duration::from_secs(86_400);

/// The most ids that one session may have in use.
const MAX_OPEN: usize = 1_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct OpenRequest {
    /// The entry of the session.
    pub(crate) key: String,
    /// A fingerprint of the id.
    pub(crate) id: String,
}

pub(super) fn open(request: &OpenRequest, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let mut ids = KeySet::load(&request.key, transaction)?;
    if ids.remove(&request.id) {
        return Some(Outcome::InUse);
    } else if ids.len() >= MAX_OPEN || ids.len() == 0 && !transaction.make_room(MAX_ENTRIES) {
        return Some(Outcome::AccountFull);
    }
    ids.insert(&request.id, transaction.now.after(LIFETIME));
    ids.save(transaction);
    Some(Outcome::Done)
}

pub(super) fn close(request: &OpenRequest, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let mut ids = KeySet::load(&request.key, transaction)?;
    ids.remove(&request.id);
    ids.save(transaction);
    Some(Outcome::Done)
}
