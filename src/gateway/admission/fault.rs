//! Why the ledger could not admit a call, and what the agent is told of it.

use crate::document::Pointer;
use crate::ledger::memory::MAX_KEYED_NOTES;
use crate::ledger::quota::MAX_SHARE;
use crate::policy::Ruling;
use crate::text::quote;

#[derive(Clone, Copy)]
pub(super) enum LedgerFault {
    Unavailable,
    Unreadable,
    TooManyCounters,
    ShareFull,
    TooManyApprovals,
    TooManyNotes,
    TooManyOpenRequests,
    NotesKeepChanging,
}

impl LedgerFault {
    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::Unavailable | Self::NotesKeepChanging => "ledger_unavailable",
            Self::Unreadable => "ledger_unreadable",
            Self::TooManyCounters
            | Self::ShareFull
            | Self::TooManyApprovals
            | Self::TooManyNotes
            | Self::TooManyOpenRequests => "ledger_full",
        }
    }

    pub(super) fn ruling(self, rule: Pointer) -> Ruling {
        let why = match self {
            Self::Unavailable => "could not be reached in time".into(),
            Self::Unreadable => "holds data that cannot be read".into(),
            Self::TooManyCounters => "holds too many counters in this account".into(),
            Self::ShareFull => format!("already counts {MAX_SHARE} tools or keys for this caller"),
            Self::TooManyNotes => {
                format!("has no room for another note (at most {MAX_KEYED_NOTES})")
            }
            Self::TooManyOpenRequests => {
                "holds too many unanswered requests for this session".into()
            }
            Self::NotesKeepChanging => "has notes that other calls keep changing".into(),
            Self::TooManyApprovals => "holds too many approvals for this server".into(),
        };
        let name = quote(rule.as_str());
        let reason =
            format!("the rule {name} needs the ledger, which {why}, so the call has not run");
        Ruling::deny(Some(rule), &reason, "Retry later.")
    }
}
