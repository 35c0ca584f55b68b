//! What can be asked of an account, and what it answers.
//!
//! Gateways and stores of different releases run side by side. So a variant keeps its name on the
//! wire, and whatever a gateway sends beyond version 1 is an optional field, which an older store
//! ignores.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::approval::{
    self, ApprovalLookup, ApprovalRequest, ApprovalsToEnd, ApproverDecision, DecisionResult,
    Reopening,
};
use super::continuation::{self, Continuation};
use super::lease::{self, Lease, LeaseUpdate};
use super::login::{self, Login, LoginSwap, TokenAnswer, TokenRequest};
use super::memory::{self, Remember, RememberResult, Ticket};
use super::open_requests::{self, OpenRequest};
use super::quota::{self, Charge, ChargeStatus, Receipt};
use super::version::{self, Form, Head, NewVersion, Version, VersionContent, VersionQuery};
use super::{
    Account, Approval, ApprovalState, Commit, Freeze, Frozen, Gauge, Transaction, freeze, names,
};
use crate::Timestamp;
use crate::note::{NoteId, NoteQuery, NoteValue};

/// The longest that a store is asked to hold an answer back.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(15);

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
    /// Renews or releases the sender's lease, beside a [`Change::Freezes`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lease: Option<Box<LeaseUpdate>>,
    /// Has a [`Change::Freezes`] answered with the head of the versions too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) follows_versions: bool,
    /// Set by a store whose config is live, on a check-in that does not follow versions. Its answer
    /// then has a freeze for each grant that the newest version changes.
    #[serde(skip)]
    pub(crate) freezes_changed_grants: bool,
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

    /// Finds the approval of a call, or asks a person for one.
    #[serde(rename = "ask")]
    RequestApproval(Box<ApprovalRequest>),
    /// Uses up a call's approval, and voids those that its tool voids.
    #[serde(rename = "settle")]
    EndApprovals(Box<ApprovalsToEnd>),
    Decide(ApproverDecision),
    /// Takes back a decision, so that the call waits for a person again.
    Reopen(Reopening),
    Approvals,
    /// Voids the approvals of one grant, or all of them.
    Void {
        grant: Option<String>,
    },

    #[serde(rename = "keep")]
    PutContinuation {
        key: String,
        continuation: Continuation,
    },
    #[serde(rename = "take")]
    TakeContinuation {
        key: String,
    },

    /// Reads notes.
    Recall(NoteQuery),
    Remember(Box<Remember>),
    RememberResult(Box<RememberResult>),
    /// Takes an id for a request, unless it is in use.
    OpenRequest(OpenRequest),
    CloseRequest(OpenRequest),

    Freeze(Freeze),
    Unfreeze(Frozen),
    Freezes,

    ExpiredLeases,
    /// Deletes the leases under these keys, if they are still expired.
    DeleteLeases(Vec<String>),
    PutVersion(Box<NewVersion>),
    ReadVersion(VersionQuery),
    /// Gives the head of the versions.
    Head,
    /// Lists the versions, and the leases that say which gateways run which.
    Versions,
    /// Not an operation on the account: a store gives it to its token broker.
    AccessToken(Box<TokenRequest>),
    /// Gives the login under one key, or all of them.
    Logins(Option<String>),
    SwapLogin(Box<LoginSwap>),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// The status of each charge, in order. They were made if every one fits or is advisory.
    Counted(Vec<ChargeStatus>),
    Usage(Vec<Gauge>),
    #[serde(rename = "asked")]
    Approval(ApprovalLookup),
    Decided(DecisionResult),
    Approvals(Vec<Approval>),
    Taken(Continuation),
    /// What is remembered. As the answer to [`Change::Remember`], it says that nothing was changed.
    Notes(BTreeMap<NoteId, NoteValue>),
    Remembered(Vec<Ticket>),
    /// Another request of the session has this id.
    InUse,
    Freezes(Vec<Freeze>),
    CheckedIn(Vec<Freeze>, Head),
    Head(Head),
    Version(VersionContent),
    Versions(Vec<Version>, Vec<(String, Lease)>),
    AccessToken(TokenAnswer),
    Logins(Vec<Login>),
    /// Each with its key.
    Leases(Vec<(String, Lease)>),
    Done,
    /// What was to be used up or removed is not there.
    Absent,
    AccountFull,
    /// The store's own bytes are damaged, or of a later format.
    Unreadable,
}

impl Request {
    pub(crate) fn new(account: impl Into<String>, change: Change) -> Self {
        let operation = Operation {
            change,
            record: None,
            lease: None,
            follows_versions: false,
            freezes_changed_grants: false,
        };
        Self { account: account.into(), operation }
    }

    /// Whether only the admin API may make it. A store refuses it from a gateway.
    pub(crate) fn is_for_admins(&self) -> bool {
        match self.operation.change {
            Change::PutVersion(_) | Change::ReadVersion(VersionQuery { form: Form::Text, .. }) => {
                true
            }
            _ => self.account.starts_with(names::LOGINS) && !self.asks_for_token(),
        }
    }

    /// Whether a store is to give it to its token broker, and not to an account.
    #[doc(hidden)]
    pub fn asks_for_token(&self) -> bool {
        matches!(self.operation.change, Change::AccessToken(_))
    }

    /// How long a store may hold back an answer that [is pending](Answer::is_pending): zero for
    /// most requests, and at most 15 seconds. Such a request only reads, so the store applies it
    /// again whenever the account changes. A store may also answer at once.
    ///
    /// A request for an access token has the longest wait, since an authorization server is asked.
    pub fn wait(&self) -> Duration {
        if self.asks_for_token() {
            return MAX_WAIT;
        }
        let Change::RequestApproval(request) = &self.operation.change else {
            return Duration::ZERO;
        };
        let millis = request.watch.as_ref().map_or(0, |watch| watch.wait_ms);
        Duration::from_millis(millis).min(MAX_WAIT)
    }
}

impl Answer {
    /// Whether it answers a check-in.
    #[doc(hidden)]
    pub fn lists_freezes(&self) -> bool {
        matches!(self.0, Outcome::Freezes(_) | Outcome::CheckedIn(..))
    }

    /// Whether it says only that a person has not decided yet.
    pub fn is_pending(&self) -> bool {
        matches!(
            &self.0,
            Outcome::Approval(ApprovalLookup::Known(approval))
                if approval.state == ApprovalState::Pending
        )
    }
}

impl Operation {
    /// The entries that [`Self::apply`] will read by name.
    pub fn keys(&self) -> Vec<&str> {
        match &self.change {
            Change::Charge(charges) | Change::Probe(charges) => {
                charges.iter().flat_map(Charge::keys).collect()
            }
            Change::Refund(receipts) => {
                receipts.iter().map(|receipt| receipt.key.as_str()).collect()
            }
            Change::RequestApproval(request) if request.watch.is_some() => Vec::new(),
            Change::RequestApproval(request) => {
                request.used_key.as_deref().into_iter().chain([names::APPROVAL_INDEX]).collect()
            }
            Change::EndApprovals(ending) => {
                ending.used_key.as_deref().into_iter().chain([names::APPROVAL_INDEX]).collect()
            }
            Change::PutContinuation { key, .. } | Change::TakeContinuation { key } => vec![key],
            Change::Recall(query) => memory::keys(query.ids()),
            Change::Remember(request) => memory::keys(request.ids()),
            Change::RememberResult(result) => memory::keys(result.ids()),
            Change::OpenRequest(request) | Change::CloseRequest(request) => vec![&request.key],
            Change::Freezes => {
                let head = self.follows_versions.then_some(names::LIVE_HEAD);
                let changed = self.freezes_changed_grants.then_some(names::CHANGED_GRANTS);
                self.lease.iter().map(|lease| &*lease.key).chain(head).chain(changed).collect()
            }
            Change::PutVersion(_) => vec![names::LIVE_HEAD, names::LIVE_HISTORY],
            Change::ReadVersion(_) => vec![names::REVOKED_TOKENS],
            Change::Logins(key) => key.iter().map(String::as_str).collect(),
            Change::SwapLogin(swap) => vec![&swap.key],
            Change::Head => vec![names::LIVE_HEAD],
            Change::Versions => vec![names::LIVE_HISTORY],
            Change::DeleteLeases(keys) => keys.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// [`Self::apply`] will also read every entry whose key starts with this.
    pub fn prefix(&self) -> Option<String> {
        Some(match &self.change {
            Change::Usage => names::ALL_COUNTERS.into(),
            Change::RequestApproval(request) => names::approvals_of(&request.caller),
            Change::EndApprovals(ending) => names::approvals_of(&ending.caller),
            Change::Decide(ApproverDecision { id, .. }) | Change::Reopen(Reopening { id, .. }) => {
                names::approvals_near(id)
            }
            Change::Approvals => names::APPROVALS.into(),
            Change::Void { .. } => names::ALL_ABOUT_APPROVALS.into(),
            Change::Freeze(_) | Change::Unfreeze(_) | Change::Freezes => names::FREEZES.into(),
            Change::ExpiredLeases | Change::Versions => names::LEASES.into(),
            Change::ReadVersion(query) => query.prefix()?,
            Change::Logins(None) => names::LOGINS.into(),
            Change::Recall(query) => query.prefix()?,
            Change::Remember(request) => request.judged_by.as_ref()?.0.prefix()?,
            _ => return None,
        })
    }

    /// Parts of [`Self::prefix`], in order, whose entries are only shown to people. A store that
    /// pays for each row may load just the first few of each.
    pub fn sampled_prefixes(&self) -> &'static [&'static str] {
        if matches!(self.change, Change::Usage) { &names::NUMEROUS_COUNTERS } else { &[] }
    }

    /// Whether [`Self::apply`] never has anything to write, so that a store needs no lock.
    pub fn only_reads(&self) -> bool {
        match &self.change {
            Change::Probe(_) | Change::Usage | Change::Approvals | Change::ExpiredLeases => true,
            Change::Recall(_) | Change::ReadVersion(_) | Change::Head | Change::Versions => true,
            Change::RequestApproval(request) => request.watch.is_some(),
            Change::AccessToken(_) | Change::Logins(_) => true,
            Change::Freezes => self.lease.is_none(),
            _ => false,
        }
    }

    /// Works out the answer and what to write. A clock that has gone back by up to 15 minutes
    /// counts as standing still. Past that, the account's own time is taken to be the wrong one.
    pub fn apply(&self, account: &impl Account, now: Timestamp) -> (Answer, Commit) {
        let mut transaction = Transaction::new(account, now);
        let mut outcome = self.run(&mut transaction).unwrap_or(Outcome::Unreadable);
        // Many operations write under a key that their sender chooses.
        if !matches!(self.change, Change::PutVersion(_)) && transaction.writes_under(names::LIVE) {
            (transaction, outcome) = (Transaction::new(account, now), Outcome::Unreadable);
        }
        let is_made = match (&self.change, &outcome) {
            (Change::Charge(charges), Outcome::Counted(statuses)) => {
                quota::passes(charges, statuses)
            }
            (_, Outcome::Absent | Outcome::AccountFull | Outcome::Unreadable) => false,
            (_, Outcome::Notes(_) | Outcome::InUse) => false,
            (_, Outcome::Decided(result)) => matches!(result, DecisionResult::Done(_)),
            _ => !self.only_reads(),
        };
        let asked = match (&self.change, &outcome) {
            (Change::RequestApproval(request), _) if request.asks_user => None,
            (_, Outcome::Approval(ApprovalLookup::New(approval))) => Some((**approval).clone()),
            _ => None,
        };
        let time = transaction.now;
        let ended = if is_made { std::mem::take(&mut transaction.ended) } else { Vec::new() };
        let entries = if self.only_reads() { Vec::new() } else { transaction.finish(is_made) };
        let record = self.record.clone().filter(|_| is_made);
        (Answer(outcome), Commit { time, entries, record, ended, asked })
    }

    /// Gives `None` if an entry cannot be read.
    fn run(&self, transaction: &mut Transaction<'_>) -> Option<Outcome> {
        match &self.change {
            Change::Charge(charges) => Some(quota::charge(charges, transaction)),
            Change::Probe(charges) => Some(quota::probe(charges, transaction)),
            Change::Refund(receipts) => Some(quota::refund(receipts, transaction)),
            Change::Usage => quota::usage(transaction),
            Change::RequestApproval(request) => {
                approval::request(request, transaction).map(Outcome::Approval)
            }
            Change::EndApprovals(ending) => approval::end(ending, transaction),
            Change::Decide(decision) => {
                approval::decide(decision, transaction).map(Outcome::Decided)
            }
            Change::Reopen(reopening) => {
                approval::reopen(reopening, transaction).map(Outcome::Decided)
            }
            Change::Approvals => approval::list(transaction).map(Outcome::Approvals),
            Change::Void { grant } => {
                approval::void(grant.as_deref(), transaction).map(Outcome::Approvals)
            }
            Change::PutContinuation { key, continuation } => {
                continuation::put(key, continuation, transaction)
            }
            Change::TakeContinuation { key } => continuation::take(key, transaction),
            Change::Recall(query) => memory::recall(query, transaction).map(Outcome::Notes),
            Change::Remember(request) => memory::remember(request, transaction),
            Change::RememberResult(result) => memory::remember_result(result, transaction),
            Change::OpenRequest(request) => open_requests::open(request, transaction),
            Change::CloseRequest(request) => open_requests::close(request, transaction),
            Change::Freeze(freeze) => freeze::add(freeze, transaction),
            Change::Unfreeze(frozen) => freeze::remove(frozen, transaction),
            Change::Freezes => {
                if let Some(update) = &self.lease {
                    lease::update(update, transaction)?;
                }
                let mut freezes = freeze::list(transaction)?;
                if self.freezes_changed_grants {
                    freezes.extend(version::freezes_of_changed_grants(transaction)?);
                }
                Some(match self.follows_versions {
                    true => Outcome::CheckedIn(freezes, version::head(transaction)?),
                    false => Outcome::Freezes(freezes),
                })
            }
            Change::AccessToken(_) => None,
            Change::Logins(key) => login::list(key.as_deref(), transaction).map(Outcome::Logins),
            Change::SwapLogin(swap) => login::swap(swap, transaction),
            Change::PutVersion(new) => version::put(new, transaction),
            Change::ReadVersion(query) => version::read(query, transaction),
            Change::Head => version::head(transaction).map(Outcome::Head),
            Change::Versions => {
                Some(Outcome::Versions(version::history(transaction)?, lease::held(transaction)))
            }
            Change::ExpiredLeases => Some(Outcome::Leases(lease::expired(transaction))),
            Change::DeleteLeases(keys) => Some(lease::delete_expired(keys, transaction)),
        }
    }
}
