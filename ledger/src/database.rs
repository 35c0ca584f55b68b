//! Opening the database, and what differs between the SQL of SQLite and of PostgreSQL.

use std::fs::OpenOptions;
use std::path::{self, Path};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};
use toolweir::Timestamp;
use toolweir::admin::Fault;

use crate::connection::{Access, ConnectOptions, Pool, fault};
use crate::schema;

/// The longest that a gateway's request waits for the database.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest that a search of the log, a migration or a step of maintenance waits for it.
pub(crate) const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(30);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A SQLite file or a PostgreSQL database, in this release's format.
///
/// Each kind of work has its own pool, so that no search or maintenance keeps a call waiting.
/// SQLite has one writer at a time, so there `writes` and `background` share one connection.
pub struct Database {
    name: String,
    pub(crate) dialect: Dialect,
    pub(crate) writes: Pool,
    pub(crate) reads: Pool,
    pub(crate) background: Pool,
    pub(crate) searches: Pool,
}

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Database {
    /// Connects to a `postgres://` URL, or opens or creates a SQLite file, and migrates the tables.
    pub async fn open(location: &str) -> Result<Self, Fault> {
        let (options, name) = parse_location(location)?;
        let database = Self::new(name, &options);
        let prepared = async {
            with_timeout(CONNECT_TIMEOUT, options.connect_once()).await?;
            with_timeout(BACKGROUND_TIMEOUT, schema::migrate(&database)).await
        };
        prepared.await.map_err(|cause| cannot_use(&database.name, cause))?;
        Ok(database)
    }

    /// What to call the database in a log. It holds no password.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn new(name: String, options: &ConnectOptions) -> Self {
        let dialect = options.dialect();
        let writes = Pool::new(options, 1, Access::ReadWrite);
        let background = match dialect {
            Dialect::Sqlite => writes.clone(),
            Dialect::Postgres => Pool::new(options, 2, Access::ReadWrite),
        };
        let reads = Pool::new(options, 2, Access::ReadOnly);
        let searches = Pool::new(options, 3, Access::ReadOnly);
        Self { name, dialect, writes, reads, background, searches }
    }

    /// On SQLite, this also checkpoints the write-ahead log into the main file.
    pub(crate) async fn close(&self) {
        for pool in [&self.reads, &self.searches] {
            pool.close().await;
        }
        // SQLite does this only as its last connection closes, and that of an aborted task may linger.
        self.writes.checkpoint().await;
        self.background.close().await;
        self.writes.close().await;
    }
}

impl Dialect {
    pub(crate) fn pick<T>(self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres => postgres,
        }
    }

    /// A table of the elements of the JSON array in `$1`, with the column `input.value`. This is
    /// how one statement takes any number of rows on both databases.
    pub(crate) fn input(self) -> String {
        self.nth_input(1)
    }

    /// [`Self::input`], of the array in another parameter.
    pub(crate) fn nth_input(self, parameter: u8) -> String {
        self.pick(
            format!("json_each(${parameter}) AS input"),
            format!("jsonb_array_elements(${parameter}::jsonb) AS input (value)"),
        )
    }

    /// The database's clock, in milliseconds since the epoch.
    pub(crate) fn clock(self) -> &'static str {
        self.pick(
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        )
    }
}

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Fault(format!("the database did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// A statement that was put together from this program's own literals.
pub(crate) fn sql(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

pub(crate) fn to_timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.try_into().unwrap_or_default())
}

pub(crate) fn to_millis(time: Timestamp) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Gives the options and the database's name. No error quotes a URL, which may hold a password.
fn parse_location(location: &str) -> Result<(ConnectOptions, String), Fault> {
    if location.starts_with("postgres://") || location.starts_with("postgresql://") {
        return postgres_options(location);
    }
    // A misspelt URL must not quietly become a file, which each ledger would have to itself.
    let is_meant_as_url = ["postgres:", "postgresql:", "sqlite:", "host=", ":memory:"]
        .iter()
        .any(|start| location.to_ascii_lowercase().starts_with(start));
    let has_url_parts = ["://", "password=", "dbname="].iter().any(|part| location.contains(part));
    if location.is_empty() || has_url_parts || is_meant_as_url {
        let expected = "the database must be the path of a SQLite file, or a postgres:// URL";
        return Err(Fault(expected.into()));
    }
    sqlite_options(location)
}

fn postgres_options(location: &str) -> Result<(ConnectOptions, String), Fault> {
    let url = Url::parse(location)
        .map_err(|error| Fault(format!("the database's URL is not valid: {error}")))?;
    // A `/` in a password ends the host early, and the rest would be logged as the database's name.
    if url.path().contains('@') {
        let advice = "write / as %2F and @ as %40 in its user, password and database name";
        return Err(Fault(format!("the database's URL is not valid: {advice}")));
    }
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let name = format!("PostgreSQL at {}{port}{}", url.host_str().unwrap_or(""), url.path());

    let options: PgConnectOptions = location.parse().map_err(|e| cannot_use(&name, fault(e)))?;
    // PgBouncer refuses this start-up parameter, and the ledger stores no float.
    let mut options = options.extra_float_digits(None);
    // A named prepared statement belongs to a session, which a transaction pooler does not keep.
    if !url.query_pairs().any(|(key, _)| key == "statement-cache-capacity") {
        options = options.statement_cache_capacity(0);
    }
    Ok((ConnectOptions::Postgres(options.into()), name))
}

fn sqlite_options(location: &str) -> Result<(ConnectOptions, String), Fault> {
    let path = path::absolute(location).map_err(|error| cannot_use(location, error))?;
    let name = format!("the SQLite file {}", path.display());
    create_private_file(&path).map_err(|error| cannot_use(&name, error))?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        // These two put a commit on the disk before it is acknowledged.
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        .pragma("cache_size", "-32768")
        // A page that many commits change is copied to the main file once for 16 MB of them.
        .pragma("wal_autocheckpoint", "4000")
        .pragma("journal_size_limit", "67108864");
    Ok((ConnectOptions::Sqlite(options.into()), name))
}

/// The file is private because approvals hold arguments. SQLite gives its other files the same mode.
fn create_private_file(path: &Path) -> std::io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path).map(drop)
}

fn cannot_use(name: &str, cause: impl std::fmt::Display) -> Fault {
    Fault(format!("cannot use {name}: {cause}"))
}
