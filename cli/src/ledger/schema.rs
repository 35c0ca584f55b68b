//! The tables, and how a database gets from each format version to the next.

use toolweir::admin::{self, Fault};

use super::database::{Database, Dialect, Transaction, sql};

/// Each makes the next format of the one before. Stored databases depend on all of them: add one,
/// and never edit one.
const MIGRATIONS: [fn(Dialect) -> String; 1] = [format_1];

const VERSION: i64 = MIGRATIONS.len() as i64;

/// Any number of processes may do this at once.
pub(super) async fn migrate(database: &Database) -> Result<(), Fault> {
    let transaction = database.chores.begin().await?;
    take_turn(&transaction, database.dialect).await?;
    transaction.run("CREATE TABLE IF NOT EXISTS ledger_format (version BIGINT NOT NULL)").await?;
    let found = version(&transaction).await?;
    if (0..VERSION).contains(&found) {
        for migration in MIGRATIONS.iter().skip(found as usize) {
            transaction.run(sql(migration(database.dialect))).await?;
        }
        let stamp =
            format!("DELETE FROM ledger_format; INSERT INTO ledger_format VALUES ({VERSION})");
        transaction.run(sql(stamp)).await?;
    } else {
        require_current(found)?;
    }
    transaction.commit().await
}

/// Waits until no other process is migrating or sealing the log, for the rest of the transaction.
pub(super) async fn take_turn(transaction: &Transaction, dialect: Dialect) -> Result<(), Fault> {
    match dialect {
        // The transaction already keeps every other writer out.
        Dialect::Sqlite => Ok(()),
        // The number is "toolweir" in ASCII.
        Dialect::Postgres => {
            transaction
                .run("DO 'BEGIN PERFORM pg_advisory_xact_lock(8390047142464809330); END'")
                .await
        }
    }
}

pub(super) async fn version(transaction: &Transaction) -> Result<i64, Fault> {
    let rows = transaction.fetch(sqlx::query("SELECT version FROM ledger_format")).await?;
    Ok(rows.first().map_or(0, |&(version,)| version))
}

/// A later release may migrate a shared database while this one runs, so this is asked often.
pub(super) fn require_current(found: i64) -> Result<(), Fault> {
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
