//! The periodic tasks. Any number of ledgers may run them at once on one database.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use toolweir::admin::Fault;

use crate::database::{BACKGROUND_TIMEOUT, with_timeout};
use crate::{Ledger, audit, long_poll, now};

const MAX_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// An admin who reads the log waits about this long, at most, for the inbox to be appended to it.
const MAX_APPEND_TIME: Duration = Duration::from_secs(2);

/// No gateway can renew its lease during an outage. Those that still run get this long after one.
const LEASE_GRACE: Duration = Duration::from_secs(40);

#[derive(Clone, Copy)]
pub(crate) enum Task {
    /// Moves audit records from the inbox to the log.
    AppendRecords,
    /// Deletes expired entries and accounts.
    Sweep,
    /// Deletes the log's entries that are past `audit_retention`.
    Prune,
    /// Turns the leases that stopped gateways left behind into gap entries of the log.
    RecordGaps,
    /// Wakes the long polls, to find decisions that were made through other ledgers.
    RecheckLongPolls,
}

impl Task {
    pub(crate) const ALL: [Self; 5] =
        [Self::AppendRecords, Self::Sweep, Self::Prune, Self::RecordGaps, Self::RecheckLongPolls];

    pub(crate) async fn repeat(self, ledger: Arc<Ledger>) {
        let (name, pause) = match self {
            Self::AppendRecords => ("appending to the audit log", Duration::from_millis(250)),
            Self::Sweep => ("sweeping", Duration::from_secs(5)),
            Self::Prune => ("retention", Duration::from_secs(300)),
            Self::RecordGaps => ("recording gaps", Duration::from_secs(60)),
            Self::RecheckLongPolls => ("long polls", long_poll::RECHECK_INTERVAL),
        };
        loop {
            let has_more = with_timeout(BACKGROUND_TIMEOUT, self.step(&ledger)).await;
            ledger.report(name, &has_more);
            match has_more {
                Ok(true) => {}
                Ok(false) => sleep(pause).await,
                Err(_) => sleep(pause.min(MAX_PAUSE_AFTER_FAILURE)).await,
            }
        }
    }

    /// Does a bounded part of the task, and says whether more is left.
    async fn step(self, ledger: &Ledger) -> Result<bool, Fault> {
        match self {
            Self::AppendRecords => append_records(ledger).await,
            Self::Sweep => {
                let swept = ledger.accounts.sweep(&ledger.database.background).await?;
                ledger.metrics.swept_rows.inc_by(swept as u64);
                Ok(swept > 100)
            }
            Self::Prune => Ok(ledger.api().prune(ledger, now()).await? > 0),
            Self::RecordGaps if ledger.available_for() < LEASE_GRACE => Ok(false),
            Self::RecordGaps => ledger.api().record_gaps(ledger).await.map(|()| false),
            Self::RecheckLongPolls => {
                ledger.long_polls.recheck();
                Ok(false)
            }
        }
    }
}

/// Appends the records that are in the inbox now, and says whether time ran out before the last.
pub(crate) async fn append_records(ledger: &Ledger) -> Result<bool, Fault> {
    let started = Instant::now();
    let range = audit::inbox_range(&ledger.database).await?;
    ledger.metrics.audit_inbox.set(range.map_or(0, |(oldest, newest)| newest - oldest + 1));
    let Some((_, newest)) = range else { return Ok(false) };
    while started.elapsed() < MAX_APPEND_TIME {
        let appended = audit::append_batch(&ledger.database).await?;
        ledger.metrics.audit_appended.inc_by(appended.entries as u64);
        if appended.last_id.is_none_or(|last| last >= newest) {
            return Ok(false);
        }
    }
    Ok(true)
}
