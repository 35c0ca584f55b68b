//! The Durable Objects: one for each account of the ledger, and one for the audit log.

mod account;
mod audit_log;
mod client;
mod entries;
mod notices;
mod storage;
mod wire;

pub use account::Account;
pub use audit_log::AuditLog;
pub(crate) use client::{Objects, logged, read_answer};
use toolweir::admin::Fault;

pub(crate) fn fault(error: worker::Error) -> Fault {
    Fault(error.to_string())
}
