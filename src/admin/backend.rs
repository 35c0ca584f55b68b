//! What a host does for the admin API: it runs ledger operations and SQL.

#![allow(async_fn_in_trait, reason = "a Worker's futures are not Send, so no bound may ask for it")]

use std::time::Duration;

use crate::Timestamp;
use crate::ledger::{Answer, Request};

/// The most values that a Durable Object lets one statement bind.
pub(super) const MAX_VALUES: usize = 100;

/// The most that a host reads of a [`ServerResponse`], and the longest that it waits for one.
pub const MAX_SERVER_BYTES: usize = 8 << 20;
/// See [`MAX_SERVER_BYTES`].
pub const SERVER_TIMEOUT: Duration = Duration::from_secs(15);

/// Where the audit log is kept: SQLite, PostgreSQL or a Durable Object.
pub trait Database {
    /// Runs a `SELECT`.
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault>;

    /// Runs statements in order, durably, and all or none of them.
    async fn write(&self, statements: &[Statement]) -> Result<(), Fault>;
}

/// The store behind the admin API.
pub trait Backend: Database {
    /// The time.
    fn now(&self) -> Timestamp;

    /// Runs an operation once, exactly as if a gateway had sent it.
    async fn apply(&self, request: &Request) -> Result<Answer, Fault>;

    /// The first `most` names, in byte order, of the accounts that start with `prefix` and come
    /// after `after`. A store that cannot list its accounts gives `None`, and the API looks for
    /// them in the config and the log.
    async fn accounts(
        &self,
        prefix: &str,
        after: &str,
        most: usize,
    ) -> Result<Option<Vec<String>>, Fault>;

    /// Appends what waits in the inbox to the log, as far as that can be done at once. It is
    /// called before the log is read, so that an admin sees what has just happened.
    async fn flush_inbox(&self) -> Result<(), Fault>;

    /// Sends a request to one of the gateway's servers, with that server's credentials. It follows
    /// no redirect.
    async fn call_server(&self, request: ServerRequest) -> Result<ServerResponse, Fault> {
        Err(request.unreachable())
    }

    /// Sends a request of the token broker's. The fault must not quote its URL.
    #[cfg(feature = "authoring")]
    async fn fetch(&self, _request: super::WebRequest) -> Result<super::WebResponse, Fault> {
        Err(Fault("this host sends no requests".into()))
    }

    /// Waits, for the token broker.
    async fn sleep(&self, _time: Duration) {}

    /// Bytes that nobody can guess, for the token broker.
    fn random(&self) -> Result<[u8; 32], Fault> {
        Err(Fault("this host has no random bytes".into()))
    }
}

/// A request that the admin API makes of an MCP server.
#[non_exhaustive]
pub struct ServerRequest {
    /// The server's name.
    pub server: String,
    /// The HTTP method.
    pub method: &'static str,
    /// All but the credentials.
    pub headers: Vec<(&'static str, String)>,
    /// Empty if there is none.
    pub body: String,
}

/// What came of a [`ServerRequest`].
pub struct ServerResponse {
    /// The HTTP status.
    pub status: u16,
    /// The header `Mcp-Session-Id`.
    pub session: Option<String>,
    /// All of it.
    pub body: Vec<u8>,
}

impl ServerRequest {
    /// The fault of a host that has no URL for the server.
    pub fn unreachable(&self) -> Fault {
        Fault("the console can ask only a server that it routes to by URL: paste its list".into())
    }
}

/// SQL that SQLite and PostgreSQL read alike.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statement {
    /// One statement. Its placeholders are `$1`, `$2` and so on, each once and in that order.
    pub sql: String,
    /// What to bind, in order. There are at most 100, as Durable Objects require.
    pub values: Vec<Value>,
}

/// The columns of one result, in order.
pub type Row = Vec<Value>;

/// A parameter or a column. None is ever `NULL`.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Value {
    /// A `BIGINT`, small enough to be exact in JavaScript.
    Integer(i64),
    /// A `TEXT`, with no NUL in it.
    Text(String),
}

/// Why the store did not do as it was asked. An admin may read it, so it must hold no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

impl Statement {
    pub(super) fn new(sql: &str) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// Adds SQL. Only literals are taken, so that nobody's text can become part of a statement.
    pub(super) fn then(mut self, sql: &'static str) -> Self {
        self.sql.push_str(sql);
        self
    }

    /// Adds SQL, and a placeholder after it.
    pub(super) fn bind(self, sql: &'static str, value: impl Into<Value>) -> Self {
        let mut statement = self.then(sql);
        statement.values.push(value.into());
        statement.sql.push_str(&format!("${}", statement.values.len()));
        statement
    }

    /// Like [`Self::bind`], but adds nothing if there is no value.
    pub(super) fn bind_some(self, sql: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.bind(sql, value),
            None => self,
        }
    }

    /// Adds a [`Self::list`] for each row, with commas between.
    pub(super) fn rows(self, rows: impl IntoIterator<Item: IntoIterator<Item = Value>>) -> Self {
        let add =
            |rows: Self, (index, row)| rows.then(if index == 0 { "" } else { ", " }).list(row);
        rows.into_iter().enumerate().fold(self, add)
    }

    /// Adds placeholders, in brackets and with commas between.
    pub(super) fn list(self, values: impl IntoIterator<Item = Value>) -> Self {
        let values = values.into_iter().enumerate();
        let bind =
            |list: Self, (index, value)| list.bind(if index == 0 { "" } else { ", " }, value);
        values.fold(self.then("("), bind).then(")")
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Integer(number.min((1 << 53) - 1).cast_signed())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// The columns of a row that must have exactly `N`.
pub(super) fn columns<const N: usize>(row: Row) -> Result<[Value; N], Fault> {
    row.try_into().map_err(|_| unexpected_row())
}

impl Value {
    pub(super) fn into_number(self) -> Result<u64, Fault> {
        match self {
            Self::Integer(number) => number.try_into().map_err(|_| unexpected_row()),
            Self::Text(_) => Err(unexpected_row()),
        }
    }

    pub(super) fn into_text(self) -> Result<String, Fault> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Integer(_) => Err(unexpected_row()),
        }
    }
}

fn unexpected_row() -> Fault {
    Fault("the audit log has a row of an unexpected shape".into())
}
