//! What happened in one run, as the clients, the server, the store and the approver saw it.
//!
//! A tick is the number of a step, and so orders events whatever any clock says.

use std::collections::BTreeMap;

use toolweir::ledger::Approval;

use crate::policy::Edition;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) attempts: Vec<Attempt>,
    /// What the approver said yes to, by id.
    pub(crate) approved: BTreeMap<String, Consent>,
    /// The ids under which more than one approval was shown.
    pub(crate) reused_ids: Vec<String>,
    pub(crate) faults: u64,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Call {
    pub(crate) caller: &'static str,
    pub(crate) tool: &'static str,
    pub(crate) cents: u64,
}

/// One request of a client's.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub(crate) call: Call,
    /// The attempt whose `requestState` it echoes, rightly or not.
    pub(crate) follows: Option<usize>,
    pub(crate) edition: Edition,
    pub(crate) began: u64,
    /// The writes that the gateway heard of before it decided.
    pub(crate) writes: Vec<Write>,
    /// The tick at which it went to the server.
    pub(crate) forwarded: Option<u64>,
    pub(crate) result: Option<ToolResult>,
    /// The approval that its audit record names.
    pub(crate) approval: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) tick: u64,
    /// On the account's clock: the store's, except that it never goes back.
    pub(crate) millis: u64,
    pub(crate) account: String,
    pub(crate) keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ToolResult {
    Success,
    Error,
    /// HTTP 500, whose body says `isError` though the call may have run.
    Unknown,
    InputRequired,
}

pub(crate) struct Consent {
    pub(crate) shown: Approval,
    pub(crate) tick: u64,
    pub(crate) is_taken_back: bool,
}
