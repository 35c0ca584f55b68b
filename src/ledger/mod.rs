//! Counters, history, approvals and freezes, as pure changes to an account.
//!
//! An account is the unit of atomicity: there is one for each caller, one for each server and a
//! global one. A store knows nothing of limits. In one atomic step it reads the clock, loads the
//! entries that an [`Operation`] names, calls [`Operation::apply`] and writes the [`Commit`].

mod account;
pub(crate) mod approval;
mod backlog;
mod bucket;
pub(crate) mod continuation;
mod counter;
pub(crate) mod freeze;
pub(crate) mod names;
pub(crate) mod quota;
mod wire;

use serde::{Deserialize, Serialize};

use account::Step;
pub use account::{Account, Commit, Entry, MAX_ENTRIES, Snapshot};
pub use approval::{Approval, ApprovalState};
use approval::{Asked, Decided, Question, Reply, Settlement};
pub(crate) use backlog::Backlog;
pub use backlog::Batch;
pub use bucket::{MemoryStore, apply_to_bucket};
use continuation::Continuation;
pub use freeze::{Freeze, Frozen};
pub use quota::Gauge;
use quota::{Charge, Receipt, Standing};
pub use wire::{APPLY_PATH, AUDIT_PATH, WireError};

use crate::Timestamp;
use crate::clock::Window;

/// An operation, and the account to run it on. A host sends it at most once.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The name of the account: printable ASCII.
    pub account: String,
    /// What to do there.
    pub operation: Operation,
}

/// One atomic change to an account. Hosts carry it without looking inside.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Operation {
    pub(crate) change: Change,
    /// An audit record, to store together with the change if that is made.
    pub(crate) record: Option<String>,
}

/// What came of an [`Operation`]. Hosts carry it back without looking inside.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Answer(pub(crate) Outcome);

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// Makes every charge, or none.
    Charge(Vec<Charge>),
    /// Answers as `Charge` would, and changes nothing.
    Probe(Vec<Charge>),
    Refund(Vec<Receipt>),
    Usage,

    /// Finds the approval of a call, or puts it to a person.
    Ask(Box<Question>),
    Settle(Settlement),
    Decide(Reply),
    Approvals,
    /// Voids the approvals of one grant, or all of them.
    Void {
        grant: Option<String>,
    },

    Keep {
        key: String,
        continuation: Continuation,
    },
    Take {
        key: String,
    },

    Freeze(Freeze),
    Unfreeze(Frozen),
    Freezes,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// How each charge stands, in their order. They were made if every one fits or is advisory.
    Counted(Vec<Standing>),
    Usage(Vec<Gauge>),
    Asked(Asked),
    Decided(Decided),
    Approvals(Vec<Approval>),
    Taken(Continuation),
    Freezes(Vec<Freeze>),
    Done,
    /// What was to be used up or removed is not there.
    Absent,
    AccountFull,
    /// The store's own bytes are damaged, or of a later format.
    Unreadable,
}

impl Request {
    pub(crate) fn new(account: impl Into<String>, change: Change) -> Self {
        Self { account: account.into(), operation: Operation { change, record: None } }
    }
}

impl Operation {
    /// The entries that [`Self::apply`] will read by name.
    pub fn keys(&self) -> Vec<&str> {
        match &self.change {
            Change::Charge(charges) | Change::Probe(charges) => {
                charges.iter().map(|charge| charge.key.as_str()).collect()
            }
            Change::Refund(receipts) => {
                receipts.iter().map(|receipt| receipt.key.as_str()).collect()
            }
            Change::Keep { key, .. } | Change::Take { key } => vec![key],
            _ => Vec::new(),
        }
    }

    /// [`Self::apply`] will also read every entry whose key starts with this.
    pub fn prefix(&self) -> Option<String> {
        match &self.change {
            Change::Usage => Some(names::COUNTERS.into()),
            Change::Ask(question) => Some(names::approvals_of(&question.caller)),
            Change::Settle(settlement) => Some(names::approvals_of(&settlement.caller)),
            Change::Decide(reply) => Some(names::approvals_near(&reply.id)),
            Change::Approvals | Change::Void { .. } => Some(names::APPROVALS.into()),
            Change::Freeze(_) | Change::Unfreeze(_) | Change::Freezes => {
                Some(names::FREEZES.into())
            }
            _ => None,
        }
    }

    /// Whether [`Self::apply`] never has anything to write, so that a store needs no lock.
    pub fn only_reads(&self) -> bool {
        matches!(
            self.change,
            Change::Probe(_) | Change::Usage | Change::Approvals | Change::Freezes
        )
    }

    /// Works out the answer and what to write. A clock that has gone back counts as standing still.
    pub fn apply(&self, account: &impl Account, now: Timestamp) -> (Answer, Commit) {
        let mut step = Step::new(account, now);
        let outcome = self.run(&mut step).unwrap_or(Outcome::Unreadable);
        let is_made = match (&self.change, &outcome) {
            (Change::Charge(charges), Outcome::Counted(standings)) => {
                quota::passes(charges, standings)
            }
            (_, Outcome::Absent | Outcome::AccountFull | Outcome::Unreadable) => false,
            (_, Outcome::Decided(decided)) => matches!(decided, Decided::Done(_)),
            _ => !self.only_reads(),
        };
        let asked = match &outcome {
            Outcome::Asked(Asked::New(approval)) => Some(approval.as_ref().clone()),
            _ => None,
        };
        let time = step.now;
        let (entries, record) =
            if is_made { (step.finish(), self.record.clone()) } else { (Vec::new(), None) };
        (Answer(outcome), Commit { time, entries, record, asked })
    }

    /// `None` if an entry cannot be read.
    fn run(&self, step: &mut Step<'_>) -> Option<Outcome> {
        match &self.change {
            Change::Charge(charges) | Change::Probe(charges) => Some(quota::charge(charges, step)),
            Change::Refund(receipts) => Some(quota::refund(receipts, step)),
            Change::Usage => quota::usage(step),
            Change::Ask(question) => approval::ask(question, step).map(Outcome::Asked),
            Change::Settle(settlement) => approval::settle(settlement, step),
            Change::Decide(reply) => approval::decide(reply, step).map(Outcome::Decided),
            Change::Approvals => approval::list(step).map(Outcome::Approvals),
            Change::Void { grant } => {
                approval::void(grant.as_deref(), step).map(Outcome::Approvals)
            }
            Change::Keep { key, continuation } => continuation::keep(key, continuation, step),
            Change::Take { key } => continuation::take(key, step),
            Change::Freeze(freeze) => freeze::add(freeze, step),
            Change::Unfreeze(frozen) => freeze::remove(frozen, step),
            Change::Freezes => freeze::list(step).map(Outcome::Freezes),
        }
    }
}

#[cfg(test)]
mod tests;
