//! Tables that summarise the audit log, so that no reader has to scan it.
//!
//! A Durable Object bills each row that is read, and each index adds a billed write to every entry.
//! So the log has no index on its names. Its entries are sorted into *groups* instead, one for each
//! set of values that a search can filter by, and the summary says where and when each group has
//! entries. It is brought up to date in steps, apart from appending, so it stays right when a
//! release that knows nothing of it appends to the same log.

mod cover;
mod ids;
mod step;

pub(super) use cover::Cover;

use super::backend::columns;
use super::{Database, Fault, Statement, Value};

/// `audit_blocks` says which runs of this many entries hold a group.
pub(super) const BLOCK_ENTRIES: u64 = 100;
/// `audit_names` keeps the names in this many of the newest entries.
pub(super) const RECENT_ENTRIES: u64 = 20_000;
/// The lengths of time that `audit_counts` counts by, in milliseconds. Each divides the one before.
const WIDTHS: [u64; 3] = [3 * 3_600_000, 30 * 60_000, 60_000];

/// Beside each group, `audit_counts` has totals, under these ids: one for each decision, and one
/// for all other entries.
pub(super) const DECISIONS: [&str; 4] = ["allow", "deny", "approve", "refuse"];
const OTHER_ENTRIES: &str = "other";

const STEP_ENTRIES: u64 = 2_000;
const MAX_STEPS: usize = 50;

/// How far the log and its summary reach.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The last entry that is summarised.
    pub(super) through: u64,
    /// The log's last entry.
    pub(super) head: u64,
    /// The log's first entry.
    first: u64,
    /// Retention may have removed entries from before this time, so counts of then are not used.
    pub(super) horizon: u64,
}

impl Extent {
    pub(super) async fn read(database: &impl Database) -> Result<Self, Fault> {
        let select = Statement::new(
            "SELECT COALESCE((SELECT through FROM audit_summary), 0), \
                COALESCE((SELECT MAX(seq) FROM audit_log), 0), \
                COALESCE((SELECT MIN(seq) FROM audit_log), 1), \
                COALESCE((SELECT at FROM audit_log ORDER BY seq LIMIT 1), 0)",
        );
        let row = database.query(&select).await?.pop().unwrap_or_default();
        let [through, head, first, first_time] = columns(row)?.map(Value::into_number);
        let first = first?;
        let horizon = if first > 1 { first_time? } else { 0 };
        Ok(Self { through: through?, head: head?, first, horizon })
    }

    /// How many entries are not summarised yet.
    pub(super) fn backlog(&self) -> u64 {
        self.head.saturating_sub(self.through.max(self.first.saturating_sub(1)))
    }
}

/// Summarises new entries, unless there are no more than `slack`. A very long backlog takes several calls.
pub(super) async fn update(database: &impl Database, slack: u64) -> Result<Extent, Fault> {
    let mut extent = Extent::read(database).await?;
    for _ in 0..MAX_STEPS {
        if extent.backlog() <= slack {
            break;
        }
        let to = extent.head.min(extent.head - extent.backlog() + STEP_ENTRIES);
        extent.through = match step::summarise(database, extent.through, to).await {
            Ok(()) => to,
            // A step fails if another process has taken it first.
            Err(fault) => match Extent::read(database).await?.through {
                through if through > extent.through => through,
                _ => return Err(fault),
            },
        };
    }
    Ok(extent)
}

/// The extent, if the summary could be made to cover the whole log. If not, a reader scans the log.
pub(super) async fn complete(database: &impl Database) -> Option<Extent> {
    update(database, 0).await.ok().filter(|extent| extent.backlog() == 0)
}

/// Makes the summary cover the whole log, for a reader that has no other way to its answer.
pub(super) async fn require(database: &impl Database) -> Result<(), Fault> {
    match update(database, 0).await?.backlog() {
        0 => Ok(()),
        left => Err(Fault(format!("{left} entries of the log are not indexed yet: try again"))),
    }
}

/// Deletes what the summary has of the entries that retention has removed. It keeps when each token
/// was last used.
pub(super) async fn trim(database: &impl Database) -> Result<(), Fault> {
    let Extent { first, horizon, .. } = Extent::read(database).await?;
    let first_block = first / BLOCK_ENTRIES;
    let counts = |select: Statement| {
        let widths = select.then(" AND width IN ").list(WIDTHS.map(Value::from));
        widths.bind(" AND starts < ", horizon)
    };
    let delete = Statement::default;
    let statements = [
        counts(delete().then("DELETE FROM audit_counts WHERE group_id IN ").list(total_ids())),
        counts(
            delete()
                .then("DELETE FROM audit_counts WHERE group_id IN (SELECT id FROM audit_groups)"),
        ),
        delete()
            .then("DELETE FROM audit_blocks WHERE group_id IN (SELECT id FROM audit_groups)")
            .bind(" AND block < ", first_block),
        delete().bind("DELETE FROM audit_groups WHERE last_seq < ", first_block * BLOCK_ENTRIES),
        delete().bind("DELETE FROM audit_names WHERE last_seq < ", first),
        delete().bind("DELETE FROM audit_approvals WHERE seq < ", first),
    ];
    database.write(&statements).await
}

/// The ids in `audit_counts` that together count every entry.
pub(super) fn total_ids() -> impl Iterator<Item = Value> {
    DECISIONS.into_iter().chain([OTHER_ENTRIES]).map(Value::from)
}

/// How `audit_names` spells the name of a grant or a server. A caller stands there as its account.
pub(super) fn qualified(noun: &str, name: &str) -> String {
    format!("{noun} {name}")
}
