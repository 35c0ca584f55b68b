//! The ledger of one Envoy, in the data that its threads share. It outlives reloads and VMs.

use toolweir::Timestamp;
use toolweir::ledger::{Answer, Request, apply_to_bucket};

use crate::host;

/// Envoy can never delete a key, so accounts share a fixed set of them.
const BUCKETS: u32 = 4_096;

/// A bound on retries. Each lost race means that another thread's write went through.
const MAX_ATTEMPTS: usize = 1_000;

/// The version to write an absent key with. With 0, which Envoy takes for "any", first writes race.
const ABSENT: u32 = u32::MAX;

/// Runs a request. If another thread has written since `now` was read, the bucket's later time counts.
pub(crate) fn apply(request: &Request, now: Timestamp) -> Option<Answer> {
    let key = format!("toolweir/{}", bucket_of(&request.account));
    for _ in 0..MAX_ATTEMPTS {
        let (bucket, version) = host::shared_data(&key)?;
        let (answer, changed) = apply_to_bucket(&bucket, request, now);
        let version = Some(version.unwrap_or(ABSENT));
        if changed.is_none_or(|bytes| host::set_shared_data(&key, &bytes, version)) {
            return Some(answer);
        }
    }
    None
}

/// Keeps the ledger's last word on freezes, so that a new VM knows them during an outage.
pub(crate) fn keep_freezes(cluster: &str, answer: &Answer) {
    host::set_shared_data(&freezes_key(cluster), answer.encode().as_bytes(), None);
}

pub(crate) fn last_freezes(cluster: &str) -> Option<Answer> {
    Answer::decode(&host::shared_data(&freezes_key(cluster))?.0).ok()
}

fn freezes_key(cluster: &str) -> String {
    format!("toolweir/freezes/{cluster}")
}

/// Hashes with FNV-1a. This must never change, or a reloaded filter would lose its counters.
fn bucket_of(account: &str) -> u32 {
    account
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        % BUCKETS
}
