//! Connections and transactions, on SQLite or PostgreSQL.

use std::fs::OpenOptions;
use std::path::{self, Path};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::Url;
use serde::Serialize;
use sqlx::any::{AnyArguments, AnyConnectOptions, AnyPoolOptions, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{
    Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor, FromRow, Row, SqlSafeStr,
    SqlStr,
};
use tokio::sync::Mutex;
use toolweir::admin::{self, Fault, Statement, Value};

use super::schema;

/// The longest that a gateway's request waits for the database.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// The same for a search of the log, a migration or a chore.
pub(super) const CHORE_TIMEOUT: Duration = Duration::from_secs(30);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The settings last for one transaction, so that they hold behind a connection pooler too.
///
/// - A ledger that hangs or is cut off with accounts locked is thrown out after 2 s.
/// - Every statement has an index to use. A plan that was cached while a table was small must not
///   go on scanning it once it is large.
const POSTGRES_SETTINGS: &str = "SET LOCAL synchronous_commit = on; \
    SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL lock_timeout = '5s'; \
    SET LOCAL statement_timeout = '30s'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

/// A commit is on the disk before it is acknowledged.
const SQLITE_SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; \
    PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864";

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

/// Each kind of work has connections of its own, so that no search or chore keeps a call waiting.
/// SQLite has one writer at a time, so there calls and chores take turns on one connection.
pub(super) struct Database {
    /// For the log. It holds no password.
    pub(super) name: String,
    pub(super) dialect: Dialect,
    pub(super) changes: Pool,
    pub(super) lookups: Pool,
    pub(super) chores: Pool,
    pub(super) searches: Pool,
}

#[derive(Clone)]
pub(super) struct Pool {
    connections: AnyPool,
    begin: SqlStr,
}

/// If it is dropped before its end, by an error or a time-out, its connection is closed. That rolls
/// it back, and needs no answer from a database that may never give one.
pub(super) struct Transaction(Mutex<Option<PoolConnection<Any>>>);

impl Database {
    /// Connects, and brings the tables to this release's format.
    pub(super) async fn open(location: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let (dialect, url, name) = locate(location)?;
        let opened = async {
            let options: AnyConnectOptions = url.parse()?;
            // A pool tries again until its time is up, and then does not say what went wrong.
            let connect = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(&url));
            let mut first = connect.await.context("it does not answer")?.map_err(fault)?;
            if dialect == Dialect::Sqlite {
                first.execute("PRAGMA journal_mode = WAL").await.map_err(fault)?;
            }
            first.close().await.map_err(fault)?;

            let database = Self::new(name.clone(), dialect, &options);
            within(CHORE_TIMEOUT, schema::migrate(&database)).await?;
            anyhow::Ok(database)
        };
        opened.await.with_context(|| format!("cannot use {name}"))
    }

    fn new(name: String, dialect: Dialect, options: &AnyConnectOptions) -> Self {
        let begin = |sqlite: &'static str, postgres: &str| match dialect {
            Dialect::Sqlite => sqlite.into_sql_str(),
            Dialect::Postgres => sql(format!("{postgres}; {POSTGRES_SETTINGS}")),
        };
        // Each statement must see what was committed by whoever held a lock before it.
        let write = begin("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED");
        let read = begin("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        let pool = |size, begin: &SqlStr| Pool::new(dialect, options, size, begin.clone());

        let changes = pool(1, &write);
        let chores = if dialect == Dialect::Sqlite { changes.clone() } else { pool(2, &write) };
        Self { name, dialect, changes, chores, lookups: pool(2, &read), searches: pool(3, &read) }
    }

    /// On SQLite, this folds the write-ahead log into the one file.
    pub(super) async fn close(&self) {
        for pool in [&self.lookups, &self.searches, &self.chores, &self.changes] {
            pool.connections.close().await;
        }
    }
}

impl Dialect {
    pub(super) fn pick<T>(self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres => postgres,
        }
    }

    /// The elements of the JSON array in `$1`, as the column `given.value`. This is how one
    /// prepared statement takes any number of rows on both databases.
    pub(super) fn given(self) -> &'static str {
        self.pick("json_each($1) AS given", "jsonb_array_elements($1::jsonb) AS given (value)")
    }

    /// The database's clock, in milliseconds since the epoch.
    pub(super) fn clock(self) -> &'static str {
        self.pick(
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        )
    }
}

impl Pool {
    fn new(dialect: Dialect, options: &AnyConnectOptions, size: u32, begin: SqlStr) -> Self {
        let connections = AnyPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(dialect.pick(CALL_TIMEOUT, Duration::from_secs(2)))
            .test_before_acquire(false)
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    if dialect == Dialect::Sqlite {
                        connection.execute(SQLITE_SETTINGS).await?;
                    }
                    Ok(())
                })
            })
            .connect_lazy_with(options.clone());
        Self { connections, begin }
    }

    /// Only this step is ever tried again: every idle connection is dead after the database has
    /// restarted, and nothing has been applied yet.
    pub(super) async fn begin(&self) -> Result<Transaction, Fault> {
        let mut stale = self.connections.size();
        loop {
            let connection = self.connections.acquire().await.map_err(fault)?;
            let transaction = Transaction(Mutex::new(Some(connection)));
            match transaction.run(self.begin.clone()).await {
                Ok(()) => return Ok(transaction),
                Err(_) if stale > 0 => stale -= 1,
                Err(fault) => return Err(fault),
            }
        }
    }
}

impl Transaction {
    /// Runs statements that take no parameters.
    pub(super) async fn run(&self, statements: impl SqlSafeStr) -> Result<(), Fault> {
        let mut connection = self.0.lock().await;
        let connection = connection.as_deref_mut().ok_or_else(ended)?;
        connection.execute(statements.into_sql_str()).await.map(drop).map_err(fault)
    }

    /// Runs a statement on the rows that it reads from [`Dialect::given`], unless there are none.
    pub(super) async fn fetch_for<T: for<'r> FromRow<'r, AnyRow>>(
        &self,
        statement: &SqlStr,
        given: &[impl Serialize],
    ) -> Result<Vec<T>, Fault> {
        if given.is_empty() {
            return Ok(Vec::new());
        }
        let given = serde_json::to_string(given).map_err(|error| Fault(error.to_string()))?;
        self.fetch(sqlx::query(statement.clone()).bind(given)).await
    }

    pub(super) async fn fetch<T: for<'r> FromRow<'r, AnyRow>>(
        &self,
        query: Query<'_, Any, AnyArguments>,
    ) -> Result<Vec<T>, Fault> {
        self.rows(query).await?.iter().map(|row| T::from_row(row).map_err(fault)).collect()
    }

    /// After an error, it is not known whether the changes were made.
    pub(super) async fn commit(self) -> Result<(), Fault> {
        self.end("COMMIT").await
    }

    /// Ends a transaction that changed nothing, without waiting for the disk.
    pub(super) async fn release(self) -> Result<(), Fault> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &'static str) -> Result<(), Fault> {
        self.run(statement).await?;
        drop(self.0.get_mut().take());
        Ok(())
    }

    async fn rows(&self, query: Query<'_, Any, AnyArguments>) -> Result<Vec<AnyRow>, Fault> {
        let mut connection = self.0.lock().await;
        query.fetch_all(connection.as_deref_mut().ok_or_else(ended)?).await.map_err(fault)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        drop(self.0.get_mut().take().map(PoolConnection::detach));
    }
}

impl admin::Database for Transaction {
    async fn query(&self, statement: &Statement) -> Result<Vec<admin::Row>, Fault> {
        let unbound = sqlx::query(AssertSqlSafe(statement.sql.as_str()));
        let query = statement.values.iter().fold(unbound, |query, value| match value {
            Value::Integer(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
        });
        let value = |row: &AnyRow, index: usize| {
            let text = row.try_get(index).map(Value::Text);
            text.or_else(|_| row.try_get(index).map(Value::Integer)).map_err(fault)
        };
        let rows = self.rows(query).await?;
        rows.iter().map(|row| (0..row.len()).map(|index| value(row, index)).collect()).collect()
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        for statement in statements {
            self.query(statement).await?;
        }
        Ok(())
    }
}

/// Gives up on work that takes too long.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Fault(format!("the database did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// A statement that was put together from this program's own literals.
pub(super) fn sql(text: String) -> SqlStr {
    AssertSqlSafe(std::sync::Arc::<str>::from(text)).into_sql_str()
}

fn fault(error: sqlx::Error) -> Fault {
    Fault(match error {
        sqlx::Error::PoolTimedOut => "no connection to the database could be had in time".into(),
        sqlx::Error::Database(error) => error.message().into(),
        other => other.to_string(),
    })
}

fn ended() -> Fault {
    Fault("the transaction has ended".into())
}

/// The dialect, a URL for sqlx and a name for people. No error quotes a URL, for its password.
fn locate(location: &str) -> anyhow::Result<(Dialect, String, String)> {
    let is_url = location.starts_with("postgres://") || location.starts_with("postgresql://");
    if is_url {
        let url = Url::parse(location).context("the database's URL is not valid")?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let name = format!("PostgreSQL at {}{port}{}", url.host_str().unwrap_or(""), url.path());
        return Ok((Dialect::Postgres, location.into(), name));
    }
    // A misspelt URL must not quietly become a file, which each ledger would have to itself.
    let is_meant_as_url = ["postgres:", "postgresql:", "sqlite:", "host=", ":memory:"]
        .iter()
        .any(|start| location.to_ascii_lowercase().starts_with(start));
    if location.is_empty() || location.contains("://") || is_meant_as_url {
        bail!("the database must be the path of a SQLite file, or a postgres:// URL");
    }
    let path = path::absolute(location)?;
    let name = format!("the SQLite file {}", path.display());
    create_privately(&path).with_context(|| format!("cannot use {name}"))?;
    let url = Url::from_file_path(&path).map_err(|()| anyhow!("cannot use {name}"))?;
    Ok((Dialect::Sqlite, format!("sqlite://{}", url.path()), name))
}

/// Approvals hold arguments. SQLite gives its other files the mode of this one.
fn create_privately(path: &Path) -> std::io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path).map(drop)
}
