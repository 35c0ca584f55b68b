//! The ledger service: the store in which gateways share counters, approvals and the audit log.
//!
//! It decides nothing. It runs the core's operations, and the admin API's, on SQLite or PostgreSQL.
//! Open a [`Database`], start a [`Ledger`] on it, and serve its [`router`]. Logs go to `tracing`.
//!
//! This crate exists for Toolweir's own command line. Its API may change in any release.

mod accounts;
mod admin;
mod audit;
mod connection;
mod database;
mod long_poll;
mod maintenance;
mod metrics;
mod queue;
mod routes;
mod schema;
mod service;
mod webhook;

use std::time::SystemTime;

use toolweir::Timestamp;

pub use admin::{Fetcher, ServerCaller};
pub use database::Database;
pub use routes::{TOKEN_VARIABLE, router};
pub use service::Ledger;
pub use webhook::WebhookSender;

/// This machine's time. Accounts and webhook retries go by the database's clock instead.
fn now() -> Timestamp {
    Timestamp::default().after(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
