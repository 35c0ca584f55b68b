//! What a host sends to the ledger between requests, and what it reports back.

use std::fmt;

use crate::ledger::{Answer, Batch, Request};

/// Something for a host to send to the ledger, once.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transmit {
    /// Names it to [`Gateway::handle_delivery`](crate::gateway::Gateway::handle_delivery).
    pub id: TransmitId,
    /// What to send.
    pub payload: Payload,
}

/// Names one [`Transmit`].
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct TransmitId(pub(super) u64);

/// What a [`Transmit`] carries.
#[derive(Debug)]
pub enum Payload {
    /// An operation on an account.
    Request(Request),
    /// Records for the audit log.
    Batch(Batch),
}

/// What came of a [`Transmit`].
#[derive(Debug)]
pub enum Delivery {
    /// The request got this answer.
    Answered(Answer),
    /// The log has the batch.
    Stored,
    /// There was an error, or no answer in time.
    Failed,
}

/// Something for the operator to read in the host's log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The ledger has stopped answering.
    LedgerDown,
    /// It answers again.
    LedgerUp,
    /// Another live version is in force.
    VersionLoaded,
    /// The newest live version does not load here.
    VersionRejected,
    /// The config is live, and the ledger is of a release that keeps no versions.
    VersionsUnknown,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LedgerDown => "the ledger does not answer: calls that need it are denied",
            Self::LedgerUp => "the ledger answers again",
            Self::VersionLoaded => "a new live version is in force",
            Self::VersionRejected => {
                "the newest live version does not load here: `toolweir versions` says why"
            }
            Self::VersionsUnknown => "the ledger keeps no live versions: upgrade it",
        })
    }
}
