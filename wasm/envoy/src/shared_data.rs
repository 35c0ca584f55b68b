//! The ledger of one Envoy, in the data that its threads share. It outlives reloads and VMs.

use proxy_wasm::hostcalls::{get_shared_data, set_shared_data};
use toolweir::Timestamp;
use toolweir::ledger::{Answer, Request, apply_to_bucket};

/// Envoy can never delete a key, so accounts share a fixed set of them.
const BUCKETS: u32 = 4_096;

/// Each lost race means that another thread's write went through, so this is never reached.
const MAX_ATTEMPTS: usize = 1_000;

/// Envoy takes a version of 0 to mean "whatever is there", and the first write of a key would race.
const ABSENT: u32 = u32::MAX;

const FREEZES: &str = "toolweir/freezes";

/// Another thread may have written since `now` was read. The bucket's own time then counts.
pub(crate) fn apply(request: &Request, now: Timestamp) -> Option<Answer> {
    let key = format!("toolweir/{}", bucket_of(&request.account));
    for _ in 0..MAX_ATTEMPTS {
        let (bucket, version) = get_shared_data(&key).ok()?;
        let (answer, changed) = apply_to_bucket(&bucket.unwrap_or_default(), request, now);
        let version = Some(version.unwrap_or(ABSENT));
        if changed.is_none_or(|bytes| set_shared_data(&key, Some(&bytes), version).is_ok()) {
            return Some(answer);
        }
    }
    None
}

/// Keeps the ledger's last word on freezes, so that a reload does not lift them for a moment.
pub(crate) fn keep_freezes(answer: &Answer) {
    let _ = set_shared_data(FREEZES, Some(answer.encode().as_bytes()), None);
}

pub(crate) fn last_freezes() -> Option<Answer> {
    Answer::decode(&get_shared_data(FREEZES).ok()?.0?).ok()
}

/// FNV-1a. A later filter must find an account where this one left it.
fn bucket_of(account: &str) -> u32 {
    account
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        % BUCKETS
}
