//! The part of an admission that involves a person: asking, waiting, and using the answer.

use std::time::Duration;

use super::{AccountCharges, ChargeContext, POLL};
use crate::Timestamp;
use crate::document::Pointer;
use crate::gateway::Caller;
use crate::gateway::runtime::HoldSlot;
use crate::ledger::approval::{
    ApprovalLookup, ApprovalRequest, ApprovalsToEnd, MAX_WAITING, Watch,
};
use crate::ledger::continuation::Continuation;
use crate::ledger::{Approval, ApprovalState, Change, MAX_WAIT, names};
use crate::mcp::{Message, MessageKind};
use crate::policy::{Advice, ApprovalTerms, Ruling, Verdict, sentence};
use crate::text::{hex, json_string, sha256};

/// The most that an approver is asked to read. A longer call is denied, never shown in part.
const MAX_SHOWN_BYTES: usize = 16 << 10;

/// What tells one call from another, for approvals and for further rounds.
pub(crate) struct CallIdentity {
    /// Of the server, the tool and the arguments.
    pub(crate) digest: String,
    /// The call as a person would be shown it. `None` if nobody may be asked, or it is too large.
    draft: Option<Approval>,
    /// The key of its continuation, if it says that it is a further round.
    continuation_key: Option<String>,
}

/// The terms on which a call is kept open while a person decides.
pub(crate) struct Hold {
    pub(crate) until: Timestamp,
    pub(crate) long_polls: bool,
    pub(crate) _slot: HoldSlot,
}

pub(super) struct ApprovalFlow {
    call: Option<CallIdentity>,
    consent: Consent,
    hold: Option<Hold>,
    /// When the call last looked for a decision. `None` until it has been held.
    watched_at: Option<Timestamp>,
}

/// How far a person has let the call through. Each variant but the first has the approval's id.
enum Consent {
    NotRequested,
    /// It is pending or refused.
    Requested(String),
    /// It is approved, and still to be used up.
    Approved(String),
    /// An earlier round used it up. The ledger must confirm that it has not been voided since.
    Carried(String),
    /// The same, from a release that kept no used approvals.
    CarriedUnconfirmed(String),
}

/// What the ledger's word on an approval means for the call.
pub(super) enum Progress {
    Approved,
    /// Look for a decision again, at once or after a pause.
    Held {
        pause_first: bool,
    },
    /// The approval that the call was held for is no more.
    Gone,
    /// Tell the agent to come back, in these words.
    Pending(Advice),
    Denied(Ruling),
    NoRoom,
}

impl CallIdentity {
    /// Gives nothing for a call that can need no approval and have no paid-for further round.
    pub(crate) fn of(
        message: &Message<'_>,
        verdict: &Verdict,
        ChargeContext { caller, upstream, .. }: &ChargeContext,
        is_modern: bool,
        request_id: &str,
    ) -> Option<Self> {
        let MessageKind::Tool { name: tool, arguments } = &message.kind else { return None };
        let may_ask = verdict.may_ask();
        if !(may_ask || is_modern && (verdict.pays_once() || verdict.memory.is_some())) {
            return None;
        }
        let arguments = arguments.map_or("{}".into(), |node| node.canonical_for_any_server());
        let call = format!("{} {} {arguments}", upstream.name, json_string(tool));
        let digest = hex(&sha256(call.as_bytes()));
        let is_shown = may_ask && tool.len() + arguments.len() <= MAX_SHOWN_BYTES;
        let draft = is_shown.then(|| Approval {
            id: request_id.into(),
            server: upstream.name.clone(),
            grant: caller.grant.name.clone(),
            caller: caller.id().into(),
            tool: tool.to_string(),
            arguments,
            rule: String::new(),
            reason: String::new(),
            approvers: None,
            void_after: Vec::new(),
            asked_at: Timestamp::default(),
            expires_at: Timestamp::default(),
            state: ApprovalState::Pending,
            decided_by: None,
            note: None,
        });
        let round = message.round().filter(|_| is_modern);
        let continuation_key = round.map(|state| names::continuation(&digest, state.as_deref()));
        Some(Self { digest, draft, continuation_key })
    }

    pub(super) fn continuation_key(&self) -> Option<String> {
        self.continuation_key.clone()
    }
}

impl ApprovalFlow {
    pub(super) fn new(call: Option<CallIdentity>, hold: Option<Hold>) -> Self {
        Self { call, consent: Consent::NotRequested, hold, watched_at: None }
    }

    pub(super) fn id(&self) -> Option<&str> {
        match &self.consent {
            Consent::NotRequested => None,
            Consent::Requested(id)
            | Consent::Approved(id)
            | Consent::Carried(id)
            | Consent::CarriedUnconfirmed(id) => Some(id),
        }
    }

    pub(super) fn digest(&self) -> Option<&str> {
        self.call.as_ref().map(|call| call.digest.as_str())
    }

    /// Whether a person has let the call through.
    pub(super) fn is_given(&self) -> bool {
        !matches!(self.consent, Consent::NotRequested | Consent::Requested(_))
    }

    /// Whether the call may go only once [`Self::end`] has succeeded.
    pub(super) fn must_be_confirmed(&self) -> bool {
        matches!(self.consent, Consent::Approved(_) | Consent::Carried(_))
    }

    /// Says that [`Self::end`] has used the approval up. If the call is judged again after that, it
    /// goes on as a further round does.
    pub(super) fn on_used(&mut self) {
        if let Consent::Approved(id) = &mut self.consent {
            self.consent = Consent::Carried(std::mem::take(id));
        }
    }

    /// Says that the call has this approval, which is not given.
    pub(super) fn on_requested(&mut self, id: &str) {
        self.consent = Consent::Requested(id.into());
        // The draft's id is a nonce. If the call asks again while the store's clock stands still,
        // the new approval must still get a new id.
        if let Some(draft) = self.call.as_mut().and_then(|call| call.draft.as_mut()) {
            draft.id.push('+');
        }
    }

    pub(super) fn forget(&mut self) {
        self.consent = Consent::NotRequested;
    }

    pub(super) fn carry_over(&mut self, continuation: &Continuation) {
        self.consent = match continuation.approval.clone() {
            Some(id) if continuation.is_voidable => Consent::Carried(id),
            Some(id) => Consent::CarriedUnconfirmed(id),
            None => Consent::NotRequested,
        };
    }

    /// What the call's next round is granted: its approval, and the amounts that it has paid.
    pub(super) fn next_round(
        &self,
        Continuation { round, mut paid, mut amounts, .. }: Continuation,
        accounts: &[AccountCharges],
    ) -> Continuation {
        let counters = accounts.iter().flat_map(|account| &account.counters);
        for charge in counters.filter(|it| it.is_paid_once()).map(|it| &it.charge) {
            paid.extend((!paid.contains(&charge.key)).then(|| charge.key.clone()));
            let total = amounts.entry(charge.key.clone()).or_insert(crate::Number::ZERO);
            *total = total.add_rounding_up(charge.amount);
        }
        Continuation {
            round: round.saturating_add(1),
            approval: self.id().filter(|_| self.is_given()).map(String::from),
            paid,
            amounts,
            is_voidable: self.must_be_confirmed(),
            tickets: Vec::new(),
        }
    }

    /// What a held call adds to its request, so that the ledger only looks for the decision.
    pub(super) fn watch(&mut self, now: Timestamp) -> Option<Watch> {
        self.watched_at = Some(now);
        let hold = self.hold.as_ref().filter(|hold| hold.long_polls);
        let wait = hold.map_or(Duration::ZERO, |hold| hold.until.since(now).min(MAX_WAIT));
        Some(Watch { id: self.id()?.into(), wait_ms: wait.as_millis().try_into().ok()? })
    }

    /// The change that finds or creates the call's approval, or the denial if none can be shown.
    pub(super) fn request(
        &self,
        caller: &Caller,
        Verdict { ruling, terms, .. }: &Verdict,
        watch: Option<Watch>,
        asks_user: bool,
    ) -> Result<Change, Ruling> {
        let rule = ruling.rule.clone().unwrap_or_default();
        let Some(CallIdentity { digest, draft: Some(draft), .. }) = &self.call else {
            let reason = format!(
                "the arguments are too large to show to an approver (over {MAX_SHOWN_BYTES} bytes)"
            );
            return Err(Ruling::reject(rule, &reason));
        };
        Ok(Change::RequestApproval(Box::new(ApprovalRequest {
            caller: caller.account.clone(),
            digest: digest.clone(),
            draft: Approval {
                rule: rule.as_str().into(),
                reason: ruling.reason.clone(),
                approvers: terms.approvers.clone(),
                void_after: terms.void_after.clone(),
                ..draft.clone()
            },
            lasts_seconds: terms.expires.unwrap_or(ApprovalTerms::DEFAULT_EXPIRES),
            used_key: Some(names::used_approvals_of(&caller.account)),
            watch,
            asks_user,
        })))
    }

    /// The change that uses up the call's approval, and voids those that the call's tool voids.
    pub(super) fn end(&self, caller: &Caller, verdict: &Verdict) -> Change {
        let id = || self.id().map(String::from);
        Change::EndApprovals(Box::new(ApprovalsToEnd {
            caller: caller.account.clone(),
            uses: id().filter(|_| matches!(self.consent, Consent::Approved(_))),
            continues: id().filter(|_| matches!(self.consent, Consent::Carried(_))),
            voids: verdict.voids.clone(),
            used_key: Some(names::used_approvals_of(&caller.account)),
            was_held: self.watched_at.is_some(),
            withdraws: None,
        }))
    }

    pub(super) fn on_lookup(
        &mut self,
        status: ApprovalLookup,
        rule: &Pointer,
        now: Timestamp,
    ) -> Progress {
        let deny = |reason: &str, advice| {
            Progress::Denied(Ruling::deny(Some(rule.clone()), reason, advice))
        };
        match status {
            ApprovalLookup::New(approval) | ApprovalLookup::Known(approval) => {
                self.on_approval_state(*approval, rule, now)
            }
            ApprovalLookup::Gone => {
                self.hold = None;
                Progress::Gone
            }
            ApprovalLookup::AlreadyRan { id, at } => {
                let reason = format!(
                    "this same call was approved (approval {id}) at {at}, while an earlier request \
                     of yours was held, and has most likely run. It has not been sent a second time"
                );
                self.consent = Consent::Requested(id);
                let advice = "If you never got that result, check what it did. Send the call \
                              again only if you want it to run twice.";
                deny(&reason, advice)
            }
            ApprovalLookup::TooManyWaiting => deny(
                &format!("{MAX_WAITING} of your calls are waiting for approval already"),
                "Retry when some are decided.",
            ),
            ApprovalLookup::AccountFull => Progress::NoRoom,
        }
    }

    fn on_approval_state(
        &mut self,
        approval: Approval,
        rule: &Pointer,
        now: Timestamp,
    ) -> Progress {
        let Approval { id, state, note, expires_at, .. } = approval;
        let is_same = self.id().is_none_or(|awaited| awaited == id);
        self.on_requested(&id);
        let hold = self.hold.as_ref().filter(|hold| is_same && now < hold.until);
        match (state, hold) {
            (ApprovalState::Approved, _) => {
                self.consent = Consent::Approved(id);
                Progress::Approved
            }
            (ApprovalState::Refused, _) => {
                let said = note.map(|note| format!(", and said: {}", sentence(&note)));
                let reason = format!(
                    "a person refused this call (approval {id}){}",
                    said.unwrap_or_default()
                );
                Progress::Denied(Ruling::forbid(Some(rule.clone()), &reason))
            }
            // A ledger that answers a long poll at once is polled, like one that has no long polls.
            (ApprovalState::Pending, Some(hold)) => Progress::Held {
                pause_first: !hold.long_polls
                    || self.watched_at.is_some_and(|then| now.since(then) < POLL),
            },
            (ApprovalState::Pending, None) => Progress::Pending(Advice::Text(
                format!(
                    "It has not run. Its approval id is {id}. Once a person has approved it, and \
                     before {expires_at}, send the same call again with identical arguments."
                )
                .into(),
            )),
        }
    }
}
