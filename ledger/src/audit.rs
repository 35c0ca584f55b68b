//! The audit log's inbox. A record is durable once it is there. The log is a hash chain, which only
//! one process can extend at a time, so records are appended to it later and in batches.

use toolweir::admin::{self, Fault};

use crate::database::{Database, Dialect, sql};
use crate::{now, schema};

/// On SQLite, calls wait while a batch is appended, so a batch is at most 300 records or 2 MB.
const TAKE_BATCH: &str = "DELETE FROM audit_inbox WHERE id IN (
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS bytes_before FROM (
                SELECT id, octet_length(record) AS size FROM audit_inbox ORDER BY id LIMIT 300
            ) AS oldest
        ) AS sized WHERE bytes_before < 2000000
    ) RETURNING id, record";

/// The result of [`append_batch`].
pub(crate) struct Appended {
    /// How many entries the log gained. A record that it already had is not counted.
    pub(crate) entries: usize,
    /// The inbox id of the batch's last record, unless the inbox was empty.
    pub(crate) last_id: Option<i64>,
}

/// Adds records to the inbox. Each row of the input in this parameter is `[record]`.
pub(crate) fn insert_statement(dialect: Dialect, parameter: u8) -> String {
    let input = dialect.nth_input(parameter);
    format!("INSERT INTO audit_inbox (record) SELECT input.value->>0 FROM {input}")
}

/// Adds records to the inbox, in a transaction of their own.
pub(crate) async fn insert(database: &Database, records: &[String]) -> Result<(), Fault> {
    let rows: Vec<_> = records.iter().map(|record| [record]).collect();
    let transaction = database.background.begin().await?;
    schema::check_version(&transaction).await?;
    transaction.execute_batch(&sql(insert_statement(database.dialect, 1)), &rows).await?;
    transaction.commit().await
}

/// The ids of the oldest and the newest record in the inbox, unless it is empty.
pub(crate) async fn inbox_range(database: &Database) -> Result<Option<(i64, i64)>, Fault> {
    let select = "SELECT coalesce((SELECT min(id) FROM audit_inbox), 0),
        coalesce((SELECT max(id) FROM audit_inbox), 0)";
    let transaction = database.reads.begin().await?;
    let mut rows = transaction.fetch(select, &[]).await?;
    transaction.rollback().await?;
    Ok(rows.pop().filter(|&(_, newest)| newest > 0))
}

/// Moves the oldest records from the inbox to the log, in one transaction.
pub(crate) async fn append_batch(database: &Database) -> Result<Appended, Fault> {
    let transaction = database.background.begin().await?;
    schema::lock_exclusively(&transaction, database.dialect).await?;
    schema::check_version(&transaction).await?;
    let mut batch: Vec<(i64, String)> = transaction.fetch(TAKE_BATCH, &[]).await?;
    batch.sort_unstable();
    let (ids, records): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let entries = admin::append(&transaction, &records, now()).await?;
    transaction.commit().await?;
    Ok(Appended { entries, last_id: ids.last().copied() })
}
