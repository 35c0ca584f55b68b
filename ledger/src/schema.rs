//! The tables, and how a database gets from each format version to the next.

use toolweir::admin::{self, Fault};
use tracing::warn;

use crate::connection::Transaction;
use crate::database::{Database, Dialect, sql};

/// Each migration turns one format version into the next. Stored databases depend on all of them:
/// add one, and never edit one.
const MIGRATIONS: [fn(Dialect) -> String; 1] = [format_1];

const VERSION: i64 = MIGRATIONS.len() as i64;

/// Tables that a ledger of the same format may not know, and can safely ignore. They are made at
/// every start and leave the version as it is, so earlier releases keep running on the database.
///
/// The `UNIQUE` constraint is there for its index. `CREATE INDEX IF NOT EXISTS` would lock the table,
/// and need its owner, at every start.
const ADDITIONS: &str = "CREATE TABLE IF NOT EXISTS webhook_outbox (
    approval_id TEXT NOT NULL PRIMARY KEY,
    approval TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due BIGINT NOT NULL,
    UNIQUE (due, approval_id)
)";

/// Brings the tables to this release's format. Any number of processes may do this at once.
pub(crate) async fn migrate(database: &Database) -> Result<(), Fault> {
    let transaction = database.background.begin().await?;
    lock_exclusively(&transaction, database.dialect).await?;
    transaction
        .execute("CREATE TABLE IF NOT EXISTS ledger_format (version BIGINT NOT NULL)")
        .await?;
    let found = version(&transaction).await?;
    if (0..VERSION).contains(&found) {
        for migration in MIGRATIONS.iter().skip(found as usize) {
            transaction.execute(sql(migration(database.dialect))).await?;
        }
        let stamp =
            format!("DELETE FROM ledger_format; INSERT INTO ledger_format VALUES ({VERSION})");
        transaction.execute(sql(stamp)).await?;
    } else {
        require_current(found)?;
    }
    transaction.execute(ADDITIONS).await?;
    transaction.commit().await?;

    // Only a table's owner may run `CREATE INDEX` on it, even for an index that exists. So each
    // statement stands alone, and the log works without those that fail.
    for statement in admin::SCHEMA {
        if let Err(fault) = add_to_log(database, statement).await {
            warn!("cannot check or extend the audit log's tables: {fault}");
        }
    }
    Ok(())
}

/// Creates one of the core's tables or indexes for the audit log, if an earlier release did not.
async fn add_to_log(database: &Database, statement: &'static str) -> Result<(), Fault> {
    let transaction = database.background.begin().await?;
    lock_exclusively(&transaction, database.dialect).await?;
    transaction.execute(statement).await?;
    transaction.commit().await
}

/// Keeps other processes from migrating, or writing the audit log, until the transaction ends.
pub(crate) async fn lock_exclusively(
    transaction: &Transaction,
    dialect: Dialect,
) -> Result<(), Fault> {
    match dialect {
        // The transaction already keeps every other writer out.
        Dialect::Sqlite => Ok(()),
        // The number is "toolweir" in ASCII.
        Dialect::Postgres => {
            transaction
                .execute("DO 'BEGIN PERFORM pg_advisory_xact_lock(8390047142464809330); END'")
                .await
        }
    }
}

/// Fails unless the database is in this release's format.
pub(crate) async fn check_version(transaction: &Transaction) -> Result<(), Fault> {
    require_current(version(transaction).await?)
}

async fn version(transaction: &Transaction) -> Result<i64, Fault> {
    let rows = transaction.fetch("SELECT version FROM ledger_format", &[]).await?;
    Ok(rows.first().map_or(0, |&(version,)| version))
}

/// A later release may migrate a shared database while this one runs, so every write checks this.
pub(crate) fn require_current(found: i64) -> Result<(), Fault> {
    if found == VERSION {
        return Ok(());
    }
    Err(Fault(format!(
        "the database has format version {found}, and this release of Toolweir knows only \
         versions up to {VERSION}: run a later one"
    )))
}

/// Times are milliseconds since the epoch. Names sort by their bytes, as the core's prefixes do.
fn format_1(dialect: Dialect) -> String {
    let name = dialect.pick("TEXT", r#"TEXT COLLATE "C""#);
    let bytes = dialect.pick("BLOB", "BYTEA");
    let serial = dialect.pick("INTEGER", "BIGINT GENERATED ALWAYS AS IDENTITY");
    let log = admin::SCHEMA.join(";\n");
    format!(
        "CREATE TABLE ledger_accounts (
            name {name} NOT NULL PRIMARY KEY,
            written BIGINT NOT NULL,
            expires BIGINT NOT NULL
        );
        CREATE INDEX ledger_accounts_by_expiry ON ledger_accounts (expires);
        CREATE TABLE ledger_entries (
            account {name} NOT NULL,
            name {name} NOT NULL,
            bytes {bytes} NOT NULL,
            expires BIGINT NOT NULL,
            PRIMARY KEY (account, name)
        );
        CREATE INDEX ledger_entries_by_expiry ON ledger_entries (expires);
        CREATE TABLE audit_inbox (id {serial} PRIMARY KEY, record TEXT NOT NULL);
        {log}"
    )
}
