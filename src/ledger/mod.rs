//! Counters, history, notes, approvals, freezes and versions, as pure changes to an account.
//!
//! An account is the unit of atomicity: there is one for each caller, one for each server, a global
//! one, and one for freezes, leases and versions. A store knows nothing of limits. In one atomic step it reads
//! the clock, loads the entries
//! that an [`Operation`] names, calls [`Operation::apply`] and writes the [`Commit`].

mod account;
pub(crate) mod approval;
mod bucket;
pub(crate) mod continuation;
mod counter;
pub(crate) mod freeze;
mod key_set;
pub(crate) mod lease;
pub(crate) mod login;
pub(crate) mod memory;
pub(crate) mod names;
pub(crate) mod open_requests;
mod operation;
pub(crate) mod quota;
mod transaction;
mod unused_approval;
mod used_approval;
pub(crate) mod version;
mod wire;

pub use account::{Account, Commit, Entry, MAX_ENTRIES, Snapshot};
pub use approval::{Approval, ApprovalState};
pub use bucket::{MemoryStore, apply_to_bucket};
pub use freeze::{Freeze, Frozen};
pub use operation::{Answer, Operation, Request};
pub(crate) use operation::{Change, MAX_WAIT, Outcome};
pub use quota::Gauge;
use transaction::Transaction;
#[doc(hidden)]
pub use unused_approval::{RECORDED_PREFIX, record_of_expired};
pub use wire::{APPLY_PATH, AUDIT_PATH, Batch, WireError};

#[cfg(test)]
mod tests;
