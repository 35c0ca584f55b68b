//! Pools and transactions, with one interface for SQLite and PostgreSQL.
//!
//! Every statement runs in a transaction, and nothing is kept in a PostgreSQL session, so the
//! ledger works behind a pooler that gives each transaction another server connection.

use std::time::Duration;

use serde::Serialize;
use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{
    AssertSqlSafe, Connection as _, Executor, FromRow, PgConnection, PgPool, Postgres, Row,
    SqlSafeStr, SqlStr, Sqlite, SqliteConnection, SqlitePool,
};
use tokio::sync::Mutex;
use toolweir::admin::{self, Fault, Statement, Value};

use crate::database::{Dialect, REQUEST_TIMEOUT, sql};

/// These are local to one transaction, so that they hold behind a connection pooler too.
///
/// - A ledger that hangs or is cut off with accounts locked is disconnected after 2 s.
/// - Every statement has an index to use, and must use it even while the table's statistics still
///   say that it is small.
const POSTGRES_SETTINGS: &str = "SET LOCAL synchronous_commit = on; \
    SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL lock_timeout = '5s'; \
    SET LOCAL statement_timeout = '30s'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

const POSTGRES_ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) enum ConnectOptions {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
}

/// What the transactions of a [`Pool`] may do.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// Each statement sees what was committed by whoever held a lock before it.
    ReadWrite,
    /// All statements see one snapshot.
    ReadOnly,
}

#[derive(Clone)]
pub(crate) struct Pool {
    connections: Connections,
    begin: SqlStr,
}

#[derive(Clone)]
enum Connections {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// A transaction that is dropped unfinished, after an error or a time-out, closes its connection.
/// That rolls it back, and needs no answer from a database that may never give one.
pub(crate) struct Transaction(Mutex<Option<Connection>>);

enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

/// A type that a row of either database decodes to, such as a tuple.
pub(crate) trait FromEitherRow:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> FromEitherRow for T {}

/// A row of the admin API's, whose columns are not known until it is read.
struct DynamicRow(admin::Row);

/// Expands to the same code for each driver, whose types differ.
macro_rules! on_either {
    ($kind:ident, $value:expr, $name:ident => $body:expr) => {
        match $value {
            $kind::Sqlite($name) => $body,
            $kind::Postgres($name) => $body,
        }
    };
}

impl ConnectOptions {
    pub(crate) fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    /// Connects once, to report why that fails: a pool retries until it times out, and then does not
    /// say what went wrong. It also gives a SQLite file a write-ahead log, which the file keeps.
    pub(crate) async fn connect_once(&self) -> Result<(), Fault> {
        let connected = async {
            match self {
                Self::Sqlite(options) => {
                    let mut connection = SqliteConnection::connect_with(options).await?;
                    connection.execute("PRAGMA journal_mode = WAL").await?;
                    connection.close().await
                }
                Self::Postgres(options) => PgConnection::connect_with(options).await?.close().await,
            }
        };
        connected.await.map_err(fault)
    }
}

impl Pool {
    pub(crate) fn new(options: &ConnectOptions, size: u32, access: Access) -> Self {
        fn sized<D: sqlx::Database>(size: u32, timeout: Duration) -> PoolOptions<D> {
            let options = PoolOptions::new().max_connections(size).acquire_timeout(timeout);
            options.test_before_acquire(false)
        }
        let connections = match options {
            ConnectOptions::Sqlite(options) => Connections::Sqlite(
                sized(size, REQUEST_TIMEOUT).connect_lazy_with(*options.clone()),
            ),
            ConnectOptions::Postgres(options) => Connections::Postgres(
                sized(size, POSTGRES_ACQUIRE_TIMEOUT).connect_lazy_with(*options.clone()),
            ),
        };
        let (sqlite, isolation) = match access {
            Access::ReadWrite => ("BEGIN IMMEDIATE", "READ COMMITTED"),
            Access::ReadOnly => ("BEGIN", "REPEATABLE READ READ ONLY"),
        };
        let postgres = format!("BEGIN ISOLATION LEVEL {isolation}; {POSTGRES_SETTINGS}");
        Self { connections, begin: sql(options.dialect().pick(sqlite.into(), postgres)) }
    }

    /// `BEGIN` is the only statement that is ever retried. Every idle connection is dead after the
    /// database has restarted, and at this point nothing has been applied.
    pub(crate) async fn begin(&self) -> Result<Transaction, Fault> {
        let mut retries = on_either!(Connections, &self.connections, pool => pool.size());
        loop {
            let connection = match &self.connections {
                Connections::Sqlite(pool) => pool.acquire().await.map(Connection::Sqlite),
                Connections::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
            };
            let transaction = Transaction(Mutex::new(Some(connection.map_err(fault)?)));
            match transaction.execute(self.begin.clone()).await {
                Ok(()) => return Ok(transaction),
                Err(_) if retries > 0 => retries -= 1,
                Err(fault) => return Err(fault),
            }
        }
    }

    /// On SQLite, copies the write-ahead log into the main file, as far as no reader is in the way.
    pub(crate) async fn checkpoint(&self) {
        if let Connections::Sqlite(pool) = &self.connections {
            let _ = pool.execute("PRAGMA wal_checkpoint(PASSIVE)").await;
        }
    }

    pub(crate) async fn close(&self) {
        on_either!(Connections, &self.connections, pool => pool.close().await);
    }
}

impl Transaction {
    /// Runs one or more statements that take no parameters.
    pub(crate) async fn execute(&self, statements: impl SqlSafeStr) -> Result<(), Fault> {
        let statements = statements.into_sql_str();
        let mut connection = self.0.lock().await;
        on_either!(Connection, connection.as_mut().ok_or_else(ended)?, connection => {
            connection.execute(statements).await.map(drop).map_err(fault)
        })
    }

    /// Runs one statement, with `values` for `$1`, `$2` and so on.
    pub(crate) async fn fetch<T: FromEitherRow>(
        &self,
        statement: impl SqlSafeStr,
        values: &[Value],
    ) -> Result<Vec<T>, Fault> {
        let statement = statement.into_sql_str();
        let mut connection = self.0.lock().await;
        on_either!(Connection, connection.as_mut().ok_or_else(ended)?, connection => {
            let query = values.iter().fold(sqlx::query(statement), |query, value| match value {
                Value::Integer(number) => query.bind(number),
                Value::Text(text) => query.bind(text),
            });
            let rows = query.fetch_all(&mut **connection).await.map_err(fault)?;
            rows.iter().map(|row| T::from_row(row).map_err(fault)).collect()
        })
    }

    /// Runs a statement that reads `input` through [`Dialect::input`], unless `input` is empty.
    pub(crate) async fn fetch_batch<T: FromEitherRow>(
        &self,
        statement: &SqlStr,
        input: &[impl Serialize],
    ) -> Result<Vec<T>, Fault> {
        if input.is_empty() {
            return Ok(Vec::new());
        }
        self.fetch(statement.clone(), &[to_input(input)?]).await
    }

    /// [`Self::fetch_batch`], for a statement that returns no rows.
    pub(crate) async fn execute_batch(
        &self,
        statement: &SqlStr,
        input: &[impl Serialize],
    ) -> Result<(), Fault> {
        self.fetch_batch::<()>(statement, input).await.map(drop)
    }

    /// After an error, it is not known whether the changes were made.
    pub(crate) async fn commit(self) -> Result<(), Fault> {
        self.end("COMMIT").await
    }

    /// Also the way to end a transaction that changed nothing, as it does not wait for the disk.
    pub(crate) async fn rollback(self) -> Result<(), Fault> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &'static str) -> Result<(), Fault> {
        self.execute(statement).await?;
        // Only now may the connection go back to its pool.
        drop(self.0.get_mut().take());
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(connection) = self.0.get_mut().take() {
            on_either!(Connection, connection, connection => drop(connection.detach()));
        }
    }
}

impl admin::Database for Transaction {
    async fn query(&self, statement: &Statement) -> Result<Vec<admin::Row>, Fault> {
        let rows = self.fetch(AssertSqlSafe(statement.sql.as_str()), &statement.values).await?;
        Ok(rows.into_iter().map(|DynamicRow(row)| row).collect())
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        for statement in statements {
            self.query(statement).await?;
        }
        Ok(())
    }
}

impl<'r, R: Row> FromRow<'r, R> for DynamicRow
where
    usize: sqlx::ColumnIndex<R>,
    String: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
    i64: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
    i32: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
{
    fn from_row(row: &'r R) -> sqlx::Result<Self> {
        let column = |index| {
            (row.try_get(index).map(Value::Text))
                .or_else(|_| row.try_get(index).map(Value::Integer))
                .or_else(|_| row.try_get::<i32, _>(index).map(|small| Value::Integer(small.into())))
        };
        (0..row.len()).map(column).collect::<sqlx::Result<_>>().map(Self)
    }
}

/// Rows as the parameter of a [`Dialect::input`].
pub(crate) fn to_input(rows: &[impl Serialize]) -> Result<Value, Fault> {
    serde_json::to_string(rows).map(Value::Text).map_err(|error| Fault(error.to_string()))
}

pub(crate) fn fault(error: sqlx::Error) -> Fault {
    Fault(match error {
        sqlx::Error::PoolTimedOut => "no connection to the database could be had in time".into(),
        sqlx::Error::Database(error) => error.message().into(),
        other => other.to_string(),
    })
}

fn ended() -> Fault {
    Fault("the transaction has ended".into())
}
