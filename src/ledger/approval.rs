//! Calls that wait for a person. They are kept in their server's account, where they can be listed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key_set::KeySet;
use super::unused_approval::{record_of_expired, record_of_voided};
use super::used_approval::{self, Awareness, UsedApproval};
use super::{MAX_ENTRIES, Outcome, Transaction, names};
use crate::Timestamp;
use crate::text::quote;

/// How many calls one caller may have waiting at one server.
pub(crate) const MAX_WAITING: usize = 20;

/// The most approvals of one server, so that all of them fit one answer.
const MAX_APPROVALS: usize = 1_000;

/// One call, as it is shown to the person who decides on it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Approval {
    /// What the agent and the approver call it. It is no secret.
    pub id: String,
    /// The server that the call is for.
    pub server: String,
    /// The caller's grant.
    pub grant: String,
    /// The caller's identity: the grant's name, or a subject that it matches.
    pub caller: String,
    /// The tool that is called.
    pub tool: String,
    /// All of its arguments as canonical JSON. It is text, so that no reader rounds a number.
    pub arguments: String,
    /// The rule that asks for a person.
    pub rule: String,
    /// Why, in that rule's words.
    pub reason: String,
    /// The names that may decide, or `None` for any approver.
    pub approvers: Option<Vec<String>>,
    /// The names and globs of the tools whose call by this caller voids it.
    pub void_after: Vec<String>,
    /// When the call was first made.
    pub asked_at: Timestamp,
    /// When it is forgotten, whatever its state.
    pub expires_at: Timestamp,
    /// Whether it is decided, and how.
    pub state: ApprovalState,
    /// Who approved or refused it.
    pub decided_by: Option<String>,
    /// What that person said.
    pub note: Option<String>,
}

/// The state of an [`Approval`]. One that was used is removed.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum ApprovalState {
    /// Nobody has decided.
    Pending,
    /// The same call from the same caller will go through, once.
    Approved,
    /// The same call from the same caller is denied until this expires.
    Refused,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct ApprovalRequest {
    /// The caller's account.
    pub(crate) caller: String,
    /// Of the server, the tool and the arguments. Repeats of a call share one approval.
    pub(crate) digest: String,
    /// The approval to create. Its `id` is only a nonce, and its times are not set.
    pub(crate) draft: Approval,
    pub(crate) lasts_seconds: u32,
    /// The key of the caller's used approvals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) used_key: Option<String>,
    /// Set by a call that is held: the request then only looks, and creates nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) watch: Option<Watch>,
    /// Whether the client's user is asked, so that no webhook calls for an approver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) asks_user: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Watch {
    /// The approval that the call waits for.
    pub(crate) id: String,
    /// How long the store may wait for a decision before it answers.
    pub(crate) wait_ms: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ApprovalLookup {
    New(Box<Approval>),
    Known(Box<Approval>),
    /// The approval that is watched has expired, or was used or voided.
    Gone,
    /// The same call ran a moment ago, while it was held. This is said once.
    AlreadyRan {
        id: String,
        at: Timestamp,
    },
    TooManyWaiting,
    AccountFull,
}

/// What a call that is about to be forwarded does to its caller's approvals.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct ApprovalsToEnd {
    /// The caller's account.
    pub(crate) caller: String,
    /// The approval to use up. Nothing is changed unless it is still there and approved.
    pub(crate) uses: Option<String>,
    /// The items of `void_after` that this call's tool matches.
    pub(crate) voids: Vec<String>,
    /// The approval that an earlier round used. Nothing is changed if it has been voided since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) continues: Option<String>,
    /// The key of the caller's used approvals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) used_key: Option<String>,
    /// Whether the call was held until its approval came.
    pub(crate) was_held: bool,
    /// The approval that the client's user has declined. The same call may ask again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) withdraws: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct ApproverDecision {
    pub(crate) id: String,
    pub(crate) approves: bool,
    pub(crate) by: String,
    pub(crate) note: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Reopening {
    pub(crate) id: String,
    pub(crate) by: String,
    /// Whether this person may take back a refusal that is somebody else's.
    pub(crate) may_overrule: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DecisionResult {
    Done(Box<Approval>),
    TooLate(Box<Approval>),
    NotAnApprover(Box<Approval>),
    /// The approval never existed, has expired, or was used or voided.
    Unknown,
}

pub(super) fn request(
    request: &ApprovalRequest,
    transaction: &mut Transaction<'_>,
) -> Option<ApprovalLookup> {
    let ApprovalRequest { caller, digest, draft, watch, .. } = request;
    let prefix = names::approvals_of(caller);
    let key = format!("{prefix}{digest}");
    let (same, others): (Vec<_>, Vec<_>) =
        current(&prefix, transaction)?.into_iter().partition(|(other, _)| *other == key);
    let known = same.into_iter().next().map(|(_, approval)| Box::new(approval));
    if let Some(Watch { id, .. }) = watch {
        let watched = known.filter(|approval| approval.id == *id);
        return Some(watched.map_or(ApprovalLookup::Gone, ApprovalLookup::Known));
    }

    // An approval that was given on other terms than the policy's now is asked for again.
    let has_same_terms = |known: &Approval| {
        known.approvers == draft.approvers && known.void_after == draft.void_after
    };
    let ended = match known {
        Some(known) if has_same_terms(&known) => return Some(ApprovalLookup::Known(known)),
        Some(known) => {
            record_of_voided(&known, transaction.now, "the policy's terms for it have changed")
        }
        None => transaction.get_expired(&key).and_then(record_of_expired),
    };
    let pending = others.iter().filter(|(_, other)| other.state == ApprovalState::Pending);
    if pending.count() >= MAX_WAITING {
        return Some(ApprovalLookup::TooManyWaiting);
    }
    let created = create(&key, request, transaction)?;
    transaction.ended.extend(ended.filter(|_| matches!(created, ApprovalLookup::New(_))));
    Some(created)
}

fn create(
    key: &str,
    request: &ApprovalRequest,
    transaction: &mut Transaction<'_>,
) -> Option<ApprovalLookup> {
    let ApprovalRequest { digest, draft, lasts_seconds, used_key, .. } = request;
    let now = transaction.now;
    let mut approval = Approval {
        id: names::approval_id(key, &format!("{}/{now}", draft.id)),
        asked_at: now,
        expires_at: now.after(Duration::from_secs((*lasts_seconds).into())),
        state: ApprovalState::Pending,
        ..draft.clone()
    };

    if let Some(used_key) = used_key {
        let mut used = used_approval::load(used_key, transaction)?;
        if let Some(ran) = used.iter_mut().rfind(|it| it.may_be_retried_by(digest, now)) {
            if std::mem::replace(&mut ran.awareness, Awareness::Told) == Awareness::MayNotKnow {
                let status = ApprovalLookup::AlreadyRan { id: ran.id.clone(), at: ran.used_at };
                return used_approval::save(used_key, &used, transaction).and(Some(status));
            }
            approval.reason +=
                &format!(" The same call was already let through at {}.", ran.used_at);
        }
    }

    let mut index = KeySet::load(names::APPROVAL_INDEX, transaction)?;
    let is_replaced = transaction.get(key).is_some();
    if !is_replaced && (index.len() >= MAX_APPROVALS || !transaction.make_room(MAX_ENTRIES)) {
        return Some(ApprovalLookup::AccountFull);
    }
    index.insert(key, approval.expires_at);
    index.save(transaction);
    transaction.put_json(key, &approval, approval.expires_at)?;
    Some(ApprovalLookup::New(approval.into()))
}

pub(super) fn end(ending: &ApprovalsToEnd, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let ApprovalsToEnd { caller, uses, voids, withdraws, .. } = ending;
    let prefix = names::approvals_of(caller);
    let mut index = KeySet::load(names::APPROVAL_INDEX, transaction)?;
    let mut used = None;
    for (key, approval) in transaction.scan_json::<Approval>(&prefix)? {
        let is_used =
            approval.state == ApprovalState::Approved && uses.as_ref() == Some(&approval.id);
        // A refusal is never voided, or an agent could get rid of it and ask again.
        let voided_by = approval.void_after.iter().find(|tool| voids.contains(tool));
        let why_void = match voided_by {
            _ if is_used || approval.state == ApprovalState::Refused => None,
            _ if withdraws.as_ref() == Some(&approval.id) => Some("its user said no".into()),
            Some(tool) => {
                Some(format!("its caller then called {}, which is in void_after", quote(tool)))
            }
            None => None,
        };
        if is_used || why_void.is_some() {
            transaction.delete(key);
            index.remove(key);
        }
        if let Some(why) = why_void {
            transaction.ended.extend(record_of_voided(&approval, transaction.now, &why));
        }
        if is_used {
            used = Some(UsedApproval {
                id: approval.id,
                digest: key.strip_prefix(&prefix)?.into(),
                grant: approval.grant,
                void_after: approval.void_after,
                used_at: transaction.now,
                is_valid: true,
                awareness: if ending.was_held { Awareness::MayNotKnow } else { Awareness::Knows },
            });
        }
    }
    index.save(transaction);
    if uses.is_some() && used.is_none() {
        return Some(Outcome::Absent);
    }
    update_used(ending, used, transaction)
}

/// Does to the caller's used approvals what [`end`] has done to the open ones, and adds `newest`.
fn update_used(
    ApprovalsToEnd { continues, voids, used_key, .. }: &ApprovalsToEnd,
    newest: Option<UsedApproval>,
    transaction: &mut Transaction<'_>,
) -> Option<Outcome> {
    let Some(key) = used_key else { return Some(Outcome::Done) };
    let mut used = used_approval::load(key, transaction)?;
    let mut is_covered = continues.is_none();
    for approval in used.iter_mut().filter(|approval| approval.is_valid) {
        if continues.as_ref() == Some(&approval.id) {
            is_covered = true;
            approval.used_at = transaction.now;
            approval.awareness = Awareness::Knows;
        } else if approval.void_after.iter().any(|tool| voids.contains(tool)) {
            approval.is_valid = false;
        }
    }
    used.extend(newest);
    used_approval::save(key, &used, transaction)?;
    Some(if is_covered { Outcome::Done } else { Outcome::Absent })
}

pub(super) fn decide(
    decision: &ApproverDecision,
    transaction: &mut Transaction<'_>,
) -> Option<DecisionResult> {
    let ApproverDecision { id, approves, by, note } = decision;
    // An approval that is not used yet can still be refused.
    let next_state = |approval: &Approval| match (approval.state, approves) {
        (ApprovalState::Pending, true) => Some(ApprovalState::Approved),
        (ApprovalState::Pending | ApprovalState::Approved, false) => Some(ApprovalState::Refused),
        _ => None,
    };
    change_state(id, by, note.as_deref(), next_state, transaction)
}

pub(super) fn reopen(
    Reopening { id, by, may_overrule }: &Reopening,
    transaction: &mut Transaction<'_>,
) -> Option<DecisionResult> {
    let next_state = |approval: &Approval| {
        let may_reopen = match approval.state {
            ApprovalState::Pending => false,
            ApprovalState::Approved => true,
            ApprovalState::Refused => *may_overrule || approval.decided_by.as_ref() == Some(by),
        };
        may_reopen.then_some(ApprovalState::Pending)
    };
    change_state(id, by, None, next_state, transaction)
}

/// `next_state` gives `None` if the approval's state does not allow the change.
fn change_state(
    id: &str,
    by: &str,
    note: Option<&str>,
    next_state: impl Fn(&Approval) -> Option<ApprovalState>,
    transaction: &mut Transaction<'_>,
) -> Option<DecisionResult> {
    let nearby = current(&names::approvals_near(id), transaction)?;
    let Some((key, mut approval)) = nearby.into_iter().find(|(_, found)| found.id == id) else {
        return Some(DecisionResult::Unknown);
    };
    if approval.approvers.as_ref().is_some_and(|names| names.iter().all(|name| name != by)) {
        return Some(DecisionResult::NotAnApprover(approval.into()));
    }
    let Some(state) = next_state(&approval) else {
        return Some(DecisionResult::TooLate(approval.into()));
    };
    approval.state = state;
    approval.decided_by = (state != ApprovalState::Pending).then(|| by.into());
    approval.note = note.map(String::from);
    transaction.put_json(key, &approval, approval.expires_at)?;
    Some(DecisionResult::Done(approval.into()))
}

pub(super) fn list(transaction: &Transaction<'_>) -> Option<Vec<Approval>> {
    let all = current(names::APPROVALS, transaction)?;
    let mut all: Vec<_> = all.into_iter().map(|(_, approval)| approval).collect();
    all.sort_by(|a, b| (a.asked_at, &a.id).cmp(&(b.asked_at, &b.id)));
    Some(all)
}

/// Voids open and used approvals alike, and gives the open ones.
pub(super) fn void(
    grant: Option<&str>,
    transaction: &mut Transaction<'_>,
) -> Option<Vec<Approval>> {
    let is_affected = |its_grant: &str| grant.is_none_or(|grant| grant == its_grant);
    for (key, mut used) in transaction.scan_json::<Vec<UsedApproval>>(names::USED_APPROVALS)? {
        if used.iter().any(|approval| approval.is_valid && is_affected(&approval.grant)) {
            used.iter_mut().for_each(|approval| approval.is_valid = false);
            used_approval::save(key, &used, transaction)?;
        }
    }

    let mut index = KeySet::load(names::APPROVAL_INDEX, transaction)?;
    let mut voided = Vec::new();
    for (key, approval) in transaction.scan_json::<Approval>(names::APPROVALS)? {
        if approval.state != ApprovalState::Refused && is_affected(&approval.grant) {
            transaction.delete(key);
            index.remove(key);
            voided.push(approval);
        }
    }
    index.save(transaction);
    Some(voided)
}

/// The approvals under a prefix. One that was asked for while the clock was ahead is left out, as
/// it would outlast its `expires` by the length of the jump.
fn current<'a>(prefix: &str, transaction: &Transaction<'a>) -> Option<Vec<(&'a str, Approval)>> {
    let mut approvals = transaction.scan_json::<Approval>(prefix)?;
    approvals.retain(|(_, approval)| approval.asked_at <= transaction.now);
    Some(approvals)
}
