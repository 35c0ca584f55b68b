//! What to tell the ledger once the server has answered a call.

use super::AccountCharges;
use crate::gateway::Caller;
use crate::ledger::continuation::{Continuation, MAX_ROUNDS};
use crate::ledger::{Change, Request, names};
use crate::mcp::CallOutcome;

#[derive(Default)]
pub(crate) struct PostResponse {
    /// The refunds that `refund_on_error` promises.
    refunds: Vec<Request>,
    next_round: Option<NextRound>,
}

/// What to store if the server asks for input.
struct NextRound {
    account: String,
    digest: String,
    continuation: Continuation,
}

impl PostResponse {
    /// In a legacy session an answer can come on another call's stream, so the error of a small
    /// order could refund a large one. There, only counts of calls are refunded, and no amounts.
    pub(super) fn refunding(accounts: &[AccountCharges], is_modern: bool) -> Self {
        let refunds = accounts.iter().filter_map(|account| {
            account.refund(|it| it.is_refunded_on_error() && (is_modern || !it.is_spend()))
        });
        Self { refunds: refunds.collect(), next_round: None }
    }

    /// Keeps what a further round is granted, if that is anything and the call has rounds left.
    pub(super) fn expect_round(&mut self, caller: &Caller, digest: &str, next: Continuation) {
        let is_granted = next.approval.is_some() || !next.paid.is_empty();
        self.next_round = (is_granted && next.round <= MAX_ROUNDS).then(|| NextRound {
            account: caller.account.clone(),
            digest: digest.into(),
            continuation: next,
        });
    }

    /// Whether nothing depends on the server's answer.
    pub(crate) fn is_empty(&self) -> bool {
        self.refunds.is_empty() && self.next_round.is_none()
    }

    pub(crate) fn requests(self, outcome: CallOutcome) -> Vec<Request> {
        match (outcome, self.next_round) {
            (CallOutcome::Failed, _) => self.refunds,
            (CallOutcome::NeedsInput(state), Some(NextRound { account, digest, continuation })) => {
                let key = names::continuation(&digest, state.as_deref());
                vec![Request::new(account, Change::PutContinuation { key, continuation })]
            }
            (CallOutcome::NeedsInput(_) | CallOutcome::Succeeded, _) => Vec::new(),
        }
    }
}
