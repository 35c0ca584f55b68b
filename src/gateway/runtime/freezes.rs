//! What a gateway knows of the freezes in its ledger.

use crate::document::Pointer;
use crate::ledger::{Freeze, Frozen};
use crate::policy::Ruling;

#[derive(Default)]
pub(super) struct KnownFreezes {
    frozen: Vec<Frozen>,
    /// False until the ledger has listed them, and again if the list cannot be trusted.
    is_known: bool,
}

/// Why a request is denied whatever the policy says.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Block {
    GrantFrozen,
    ServerFrozen,
    /// The gateway cannot tell what is frozen.
    FreezesUnknown,
}

impl KnownFreezes {
    pub(super) fn is_known(&self) -> bool {
        self.is_known
    }

    pub(super) fn replace(&mut self, freezes: Vec<Freeze>) {
        self.frozen = freezes.into_iter().map(|freeze| freeze.frozen).collect();
        self.is_known = true;
    }

    /// Notes that the list may lack newer freezes. Those that it has still hold.
    pub(super) fn distrust(&mut self) {
        self.is_known = false;
    }

    pub(super) fn block(&self, grant: &str, server: &str) -> Option<Block> {
        let found = self.frozen.iter().find_map(|frozen| match frozen {
            Frozen::Grant(name) => (name == grant).then_some(Block::GrantFrozen),
            Frozen::Server(name) => (name == server).then_some(Block::ServerFrozen),
        });
        found.or((!self.is_known).then_some(Block::FreezesUnknown))
    }
}

impl Block {
    pub(crate) fn ruling(self) -> Ruling {
        const WAIT: &str = "Do not retry until a person says so.";
        let (reason, advice) = match self {
            Self::GrantFrozen => ("an admin has frozen this grant", WAIT),
            Self::ServerFrozen => ("an admin has frozen this server", WAIT),
            Self::FreezesUnknown => (
                "the gateway cannot reach its ledger to learn whether this grant is frozen, \
                 so the call has not run",
                "Retry later.",
            ),
        };
        Ruling::deny(Some(Pointer::to("freeze")), reason, advice)
    }

    /// The `cause` in the audit record.
    pub(crate) fn cause(self) -> &'static str {
        if self == Self::FreezesUnknown { "freezes_unknown" } else { "frozen" }
    }

    /// The HTTP status for a request that has no JSON-RPC id to answer.
    pub(crate) fn status(self) -> u16 {
        if self == Self::FreezesUnknown { 503 } else { 403 }
    }
}
