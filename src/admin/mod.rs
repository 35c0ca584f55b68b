//! The admin API, the audit log and the webhook, written once for every host that keeps a ledger.
//!
//! A host implements [`Database`] and [`Backend`], and then:
//!
//! - runs [`SCHEMA`] at every start, where the log is kept;
//! - stores each [`Commit::record`](crate::ledger::Commit::record) and
//!   [`Commit::ended`](crate::ledger::Commit::ended) in an inbox of its own, with the change, and so
//!   too what [`record_of_expired`](crate::ledger::record_of_expired) gives in a sweep. Off the path
//!   of any call it passes the inbox to [`append`], and then clears it;
//! - calls [`Api::prune`] and [`Api::record_gaps`] every few minutes;
//! - posts [`Webhook::notice`] for each [`Commit::asked`](crate::ledger::Commit::asked), and again
//!   as [`WebhookAttempt::outcome`] says;
//! - gives [`Api::handle`] every request for which [`serves`] is true;
//! - for servers that want OAuth, gives [`Api::sign_in_page`] and [`Api::access_token`] theirs.
//!
//! The functions are `async` only so that they can wait for the host. They need no runtime, and
//! their futures are `Send` if the host's are.

mod access;
mod api;
mod approvals;
mod backend;
mod chain;
mod freezes;
mod gaps;
mod http;
mod limits;
#[cfg(feature = "authoring")]
mod live;
mod log;
#[cfg(feature = "authoring")]
mod oauth;
mod request;
mod search;
mod summary;
mod usage;
mod webhook;

pub use access::AccessError;
pub use api::Api;
pub use backend::{
    Backend, Database, Fault, MAX_SERVER_BYTES, Row, SERVER_TIMEOUT, ServerRequest, ServerResponse,
    Statement, Value,
};
pub use chain::{Break, Head, Verified, Verifier};
pub use http::{MAX_BODY_BYTES, Request, Response, base_url, serves};
#[cfg(feature = "authoring")]
pub use live::Gateways;
pub use log::{SCHEMA, append};
#[cfg(feature = "authoring")]
pub use oauth::{
    MAX_WEB_BYTES, Page, PageRequest, WEB_TIMEOUT, WebRequest, WebResponse, is_sign_in_page,
};
pub use webhook::{Notice, Webhook, WebhookAttempt, WebhookError, WebhookOutcome};

pub use crate::config::{ADMIN_TOKEN_VARIABLE as TOKEN_VARIABLE, AdminSettings as Settings, Role};

#[cfg(test)]
mod tests;
