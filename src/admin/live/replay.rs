//! What a config that is not live yet would have made of the latest calls.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::admin::backend::columns;
use crate::admin::{Backend, Fault, Statement, log};
use crate::authoring::replay::Replay;
use crate::config::Config;
use crate::policy::Decision;

/// How many of the log's last entries are looked at, and in pages of how many. An entry may hold
/// 64 KiB of arguments, and a Worker has little memory.
const ENTRIES: u64 = 2_000;
const PAGE: u64 = 200;
const MAX_CHANGES: usize = 50;

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Replay"))]
pub(super) struct Replayed {
    calls: usize,
    /// The time of the first.
    since: Option<String>,
    /// How many would have been decided otherwise.
    changed: usize,
    /// How many cannot be judged, since the log lacks values that a rule reads.
    unknown: usize,
    /// The commonest of those that would have been decided otherwise.
    changes: Vec<Changed>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ReplayChange"))]
struct Changed {
    count: usize,
    caller: String,
    /// The tool, or else the method.
    subject: String,
    old: Decision,
    new: Decision,
    rule: Option<String>,
}

/// Counters start empty, at the first of these calls.
pub(super) async fn recent_calls(
    backend: &impl Backend,
    config: Config,
) -> Result<Replayed, Fault> {
    backend.flush_inbox().await?;
    let last = log::head(backend).await?.seq;
    let (mut replay, mut replayed) = (Replay::new(config), Replayed::default());
    let mut changes = BTreeMap::new();
    for after in (last.saturating_sub(ENTRIES)..last).step_by(PAGE as usize) {
        let select = Statement::default()
            .bind("SELECT entry FROM audit_log WHERE seq > ", after)
            .bind(" AND seq <= ", after + PAGE)
            .then(" AND kind = 'decision' ORDER BY seq");
        for row in backend.query(&select).await? {
            let [entry] = columns(row)?;
            let Ok(Some(call)) = replay.push(&entry.into_text()?) else { continue };
            replayed.calls += 1;
            replayed.since.get_or_insert(call.time);
            replayed.unknown += usize::from(call.new.is_none());
            let Some(new) = call.new.filter(|new| *new != call.old) else { continue };
            replayed.changed += 1;
            let (caller, subject, old, rule) = (call.caller, call.subject, call.old, call.rule);
            let key = (caller.clone(), subject.clone(), old.as_str(), new.as_str(), rule.clone());
            changes
                .entry(key)
                .or_insert(Changed { count: 0, caller, subject, old, new, rule })
                .count += 1;
        }
    }
    replayed.changes = changes.into_values().collect();
    replayed.changes.sort_by_key(|change| std::cmp::Reverse(change.count));
    replayed.changes.truncate(MAX_CHANGES);
    Ok(replayed)
}
