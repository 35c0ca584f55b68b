//! Turns the leases that gateways left behind into gap entries of the audit log.

use serde::Serialize;

use super::request::unreadable;
use super::{Backend, Fault, append};
use crate::ledger::names::{self, CONTROL};
use crate::ledger::{Change, Outcome, Request};
use crate::text::fingerprint;

/// The most leases that one entry names.
const MAX_LEASES: usize = 64;

/// Records may be missing for the requests that these gateways had open, or ended, after `time`.
#[derive(Serialize)]
struct Gap<'a> {
    kind: &'static str,
    time: String,
    request_id: String,
    /// Always `null`: nobody knows how many.
    lost: Option<u64>,
    until: String,
    /// How each gateway's request ids start.
    gateways: Vec<&'a str>,
}

/// The entry is written before its leases are deleted, so a failure repeats a gap and loses none.
pub(super) async fn record(backend: &impl Backend) -> Result<(), Fault> {
    let expired = backend.apply(&Request::new(CONTROL, Change::ExpiredLeases)).await?;
    let Outcome::Leases(expired) = expired.0 else { return Err(unreadable(CONTROL)) };
    for leases in expired.chunks(MAX_LEASES) {
        let keys: Vec<_> = leases.iter().map(|(key, _)| key.clone()).collect();
        let since = leases.iter().map(|(_, lease)| lease.since).min().unwrap_or_default();
        let ended = leases.iter().map(|(_, lease)| lease.until).max().unwrap_or_default();
        let gap = Gap {
            kind: "gap",
            time: since.to_string(),
            request_id: fingerprint(format!("{ended} {}", keys.join(" ")).as_bytes()),
            lost: None,
            // A gateway that was cut off from the ledger may have served long past its lease.
            until: backend.now().to_string(),
            gateways: keys.iter().filter_map(|key| names::gateway_of_lease(key)).collect(),
        };
        let gap = serde_json::to_string(&gap).map_err(|error| Fault(error.to_string()))?;
        append(backend, &[gap], backend.now()).await?;
        backend.apply(&Request::new(CONTROL, Change::DeleteLeases(keys))).await?;
    }
    Ok(())
}
