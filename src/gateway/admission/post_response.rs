//! What to tell the ledger once the server has answered a call.

use super::{AccountCharges, KeptCall};
use crate::document::Pointer;
use crate::gateway::Caller;
use crate::ledger::continuation::{Continuation, MAX_ROUNDS};
use crate::ledger::memory::{RememberResult, Ticket};
use crate::ledger::open_requests::OpenRequest;
use crate::ledger::quota::Receipt;
use crate::ledger::{Change, Request, names};
use crate::mcp::CallOutcome;
use crate::policy::Call;

#[derive(Default)]
pub(crate) struct PostResponse {
    /// The charges that `refund_on_error` covers, grouped by account.
    refunds: Vec<Refund>,
    next_round: Option<NextRound>,
    /// The call, if `remember` or `failed_if` reads its result.
    pub(super) call: Option<Box<KeptCall>>,
    /// For the notes that wait for the result.
    pub(super) tickets: Vec<Ticket>,
    /// The request's id, which its answer makes free again.
    pub(super) open_request: Option<OpenRequest>,
}

struct Refund {
    account: String,
    receipt: Receipt,
    /// The limits on the counter. The call must count as failed for each of them.
    limits: Vec<Pointer>,
}

/// What to store if the server asks for input.
struct NextRound {
    digest: String,
    continuation: Continuation,
}

impl PostResponse {
    /// In a legacy session an answer can come on another call's stream, so the error of a small
    /// order could refund a large one. So a limit's amount is refunded only if `is_own_answer` of it.
    pub(super) fn refunding(
        accounts: &[AccountCharges],
        is_own_answer: impl Fn(&Pointer) -> bool,
    ) -> Self {
        let mut refunds = Vec::new();
        for account in accounts {
            for (counter, receipt) in account.receipts() {
                let is_trusted = || counter.limits().iter().all(|it| is_own_answer(&it.rule));
                if counter.is_refunded_on_error() && (!counter.is_spend() || is_trusted()) {
                    let limits = counter.limits().iter().map(|limit| limit.rule.clone()).collect();
                    refunds.push(Refund { account: account.name.clone(), receipt, limits });
                }
            }
        }
        Self { refunds, ..Self::default() }
    }

    /// Keeps what a further round is granted, if that is anything and the call has rounds left.
    pub(super) fn expect_round(&mut self, digest: &str, next: Continuation) {
        let continuation = Continuation { tickets: self.tickets.clone(), ..next };
        let Continuation { round, approval, paid, tickets, .. } = &continuation;
        let is_granted = approval.is_some() || !paid.is_empty() || !tickets.is_empty();
        self.next_round = (is_granted && *round <= MAX_ROUNDS)
            .then(|| NextRound { digest: digest.into(), continuation });
    }

    /// Whether nothing depends on the server's answer.
    pub(crate) fn is_empty(&self) -> bool {
        self.refunds.is_empty()
            && self.next_round.is_none()
            && self.tickets.is_empty()
            && self.open_request.is_none()
    }

    pub(crate) fn reads_result(&self) -> bool {
        self.call.is_some()
    }

    /// How many bytes of the request it holds.
    pub(crate) fn size(&self) -> usize {
        self.call.as_ref().map_or(0, |call| call.size())
    }

    /// Makes the request's id free, for a request that the server has turned away unread.
    pub(crate) fn close_request(&mut self, caller: &Caller) -> Option<Request> {
        Some(Request::new(&caller.account, Change::CloseRequest(self.open_request.take()?)))
    }

    /// A call that has no result yet leaves its notes waiting, and its charges standing.
    pub(crate) fn requests(mut self, outcome: CallOutcome, caller: &Caller) -> Vec<Request> {
        let mut requests = Vec::from_iter(self.close_request(caller));
        let notes = match outcome {
            CallOutcome::Failed => {
                requests.extend(self.refund(|_| true));
                Some(Vec::new())
            }
            CallOutcome::Succeeded(result) => {
                let effects = self.call.as_ref().zip(result).and_then(|(kept, result)| {
                    let read =
                        |call: Call<'_>| caller.policy().read_result(&kept.tool, call, &result);
                    kept.examine(caller, read)
                });
                let failed = effects.as_ref().map_or(&[][..], |effects| &effects.failed_limits);
                requests.extend(self.refund(|limit| failed.contains(limit)));
                effects.map(|effects| effects.notes)
            }
            CallOutcome::NeedsInput(state) => {
                requests.extend(self.next_round.map(|NextRound { digest, continuation }| {
                    let key = names::continuation(&digest, state.as_deref());
                    Request::new(&caller.account, Change::PutContinuation { key, continuation })
                }));
                None
            }
            CallOutcome::Deferred => None,
        };
        if let Some(notes) = notes.filter(|_| !self.tickets.is_empty()) {
            let result = RememberResult { tickets: self.tickets, notes };
            requests.push(Request::new(&caller.account, Change::RememberResult(result.into())));
        }
        requests
    }

    fn refund(&self, has_failed: impl Fn(&Pointer) -> bool) -> Vec<Request> {
        let due =
            Vec::from_iter(self.refunds.iter().filter(|it| it.limits.iter().all(&has_failed)));
        let requests = due.chunk_by(|a, b| a.account == b.account).filter_map(|refunds| {
            let receipts = refunds.iter().map(|refund| refund.receipt.clone()).collect();
            Some(Request::new(&refunds.first()?.account, Change::Refund(receipts)))
        });
        requests.collect()
    }
}
