//! The inbox of the audit log. A record is durable once it is here. The chain has one end, which
//! every process would have to wait for, so records are sealed into it later, many at a time.

use sqlx::SqlStr;
use toolweir::admin::{self, Fault};

use super::database::{Database, Dialect, sql};
use super::{now, schema};

/// On SQLite calls wait while a round is sealed, so a round is short.
const TAKE_ROUND: &str = "DELETE FROM audit_inbox WHERE id IN (
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS bytes_before FROM (
                SELECT id, octet_length(record) AS size FROM audit_inbox ORDER BY id LIMIT 300
            ) AS oldest
        ) AS sized WHERE bytes_before < 2000000
    ) RETURNING id, record";

/// Takes rows of one record each.
pub(super) fn deposit_statement(dialect: Dialect) -> SqlStr {
    sql(format!("INSERT INTO audit_inbox (record) SELECT given.value->>0 FROM {}", dialect.given()))
}

pub(super) async fn deposit(database: &Database, records: &[String]) -> Result<(), Fault> {
    let rows: Vec<_> = records.iter().map(|record| [record]).collect();
    let transaction = database.chores.begin().await?;
    schema::require_current(schema::version(&transaction).await?)?;
    transaction.fetch_for::<()>(&deposit_statement(database.dialect), &rows).await?;
    transaction.commit().await
}

/// The ids of the oldest and the newest record that wait, if any do.
pub(super) async fn waiting(database: &Database) -> Result<Option<(i64, i64)>, Fault> {
    let ends = "SELECT coalesce((SELECT min(id) FROM audit_inbox), 0),
        coalesce((SELECT max(id) FROM audit_inbox), 0)";
    let transaction = database.lookups.begin().await?;
    let mut rows = transaction.fetch(sqlx::query(ends)).await?;
    transaction.release().await?;
    Ok(rows.pop().filter(|&(_, newest)| newest > 0))
}

/// What one round of sealing did.
pub(super) struct Sealed {
    /// Repeats of a record are not counted.
    pub(super) entries: usize,
    /// The id of the last record that it took, unless there was none.
    pub(super) through: Option<i64>,
}

/// Moves the oldest records from the inbox to the chain, in one transaction.
pub(super) async fn seal_round(database: &Database) -> Result<Sealed, Fault> {
    let transaction = database.chores.begin().await?;
    schema::take_turn(&transaction, database.dialect).await?;
    schema::require_current(schema::version(&transaction).await?)?;
    let mut taken: Vec<(i64, String)> = transaction.fetch(sqlx::query(TAKE_ROUND)).await?;
    taken.sort_unstable();
    let (ids, records): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
    let entries = admin::append(&transaction, &records, now()).await?;
    transaction.commit().await?;
    Ok(Sealed { entries, through: ids.last().copied() })
}
