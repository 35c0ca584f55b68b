//! The audit log's entries for approvals that end without being used.
//!
//! An operation that voids an approval writes its entry. One that expires is written by the store's
//! sweep, or by the operation that puts a new approval in its place, whichever comes first. The log
//! keeps one entry for each id, so it does no harm if both do.

use serde::Serialize;

use super::transaction::from_json;
use super::{Approval, ApprovalState, names};
use crate::Timestamp;

/// A store's sweep gives each entry under this prefix to [`record_of_expired`], as it deletes it.
pub const RECORDED_PREFIX: &str = names::APPROVALS;

#[derive(Serialize)]
struct Record<'a> {
    kind: &'static str,
    time: String,
    request_id: &'a str,
    action: &'static str,
    server: &'a str,
    grant: &'a str,
    caller: &'a str,
    tool: &'a str,
    approval: &'a str,
    was: ApprovalState,
    reason: Option<&'a str>,
}

/// The audit record for the value of an entry that has expired, if it needs one.
pub fn record_of_expired(value: &[u8]) -> Option<String> {
    let approval: Approval = from_json(value)?;
    record(&approval, "expire", approval.expires_at, None)
}

pub(super) fn record_of_voided(approval: &Approval, now: Timestamp, why: &str) -> Option<String> {
    record(approval, "void", now, Some(why))
}

/// A refusal needs no record of its end: nothing could have run on it.
fn record(
    Approval { id, server, grant, caller, tool, state, .. }: &Approval,
    action: &'static str,
    time: Timestamp,
    reason: Option<&str>,
) -> Option<String> {
    let record = Record {
        kind: "approval",
        time: time.to_string(),
        request_id: id,
        action,
        server,
        grant,
        caller,
        tool,
        approval: id,
        was: *state,
        reason,
    };
    serde_json::to_string(&record).ok().filter(|_| *state != ApprovalState::Refused)
}
