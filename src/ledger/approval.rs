//! Calls that wait for a person. They are kept in their server's account, where they can be listed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Outcome, Step, names};
use crate::Timestamp;

/// How many calls one caller may have waiting at one server.
pub(crate) const MAX_WAITING: usize = 20;

/// No approval is added to an account with this many entries, so that all of them fit one answer.
const MAX_ENTRIES_TO_ASK: usize = 1_000;

/// One call, as it is shown to the person who decides on it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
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
    /// How it stands.
    pub state: ApprovalState,
    /// Who approved or refused it.
    pub decided_by: Option<String>,
    /// What that person said.
    pub note: Option<String>,
}

/// How an [`Approval`] stands. One that was used is removed.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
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
pub(crate) struct Question {
    /// The caller's account.
    pub(crate) caller: String,
    /// Of the server, the tool and the canonical arguments. Repeats of a call share one approval.
    pub(crate) digest: String,
    /// Its `id` is only a nonce, and its times are not set.
    pub(crate) draft: Approval,
    pub(crate) lasts_seconds: u32,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Asked {
    New(Box<Approval>),
    Known(Box<Approval>),
    TooManyWaiting,
    AccountFull,
}

/// The last step of a call that is about to be forwarded.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Settlement {
    /// The caller's account.
    pub(crate) caller: String,
    /// The approval to use up. Nothing is changed unless it is still there and approved.
    pub(crate) uses: Option<String>,
    /// The items of `void_after` that this call's tool matches.
    pub(crate) voids: Vec<String>,
}

/// A person's decision.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Reply {
    pub(crate) id: String,
    pub(crate) approves: bool,
    pub(crate) by: String,
    pub(crate) note: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decided {
    Done(Box<Approval>),
    TooLate(Box<Approval>),
    NotAnApprover(Box<Approval>),
    /// It never was, has expired, or was used or voided.
    Unknown,
}

pub(super) fn ask(question: &Question, step: &mut Step<'_>) -> Option<Asked> {
    let Question { caller, digest, draft, lasts_seconds } = question;
    let prefix = names::approvals_of(caller);
    let key = format!("{prefix}{digest}");
    let (same, others): (Vec<_>, Vec<_>) =
        step.scan_json::<Approval>(&prefix)?.into_iter().partition(|(other, _)| *other == key);

    // An approval that was given on other terms than the policy's now is asked for again.
    let terms = |approval: &Approval| (approval.approvers.clone(), approval.void_after.clone());
    match same.into_iter().next() {
        Some((_, known)) if terms(&known) == terms(draft) => {
            return Some(Asked::Known(known.into()));
        }
        _ if others.iter().filter(|(_, other)| other.state == ApprovalState::Pending).count()
            >= MAX_WAITING =>
        {
            return Some(Asked::TooManyWaiting);
        }
        None if !step.make_room(MAX_ENTRIES_TO_ASK) => return Some(Asked::AccountFull),
        _ => {}
    }
    let approval = Approval {
        id: names::approval_id(&key, &format!("{}/{}", draft.id, step.now)),
        asked_at: step.now,
        expires_at: step.now.after(Duration::from_secs((*lasts_seconds).into())),
        state: ApprovalState::Pending,
        ..draft.clone()
    };
    step.put_json(&key, &approval, approval.expires_at)?;
    Some(Asked::New(approval.into()))
}

pub(super) fn settle(settlement: &Settlement, step: &mut Step<'_>) -> Option<Outcome> {
    let Settlement { caller, uses, voids } = settlement;
    let mut is_released = uses.is_none();
    for (key, approval) in step.scan_json::<Approval>(&names::approvals_of(caller))? {
        let is_used =
            approval.state == ApprovalState::Approved && uses.as_ref() == Some(&approval.id);
        // A refusal outlives the calls that would void an approval, or it could be asked away.
        let is_voided = approval.state != ApprovalState::Refused
            && approval.void_after.iter().any(|tool| voids.contains(tool));
        is_released |= is_used;
        if is_used || is_voided {
            step.delete(key);
        }
    }
    Some(if is_released { Outcome::Done } else { Outcome::Absent })
}

pub(super) fn decide(reply: &Reply, step: &mut Step<'_>) -> Option<Decided> {
    let nearby = step.scan_json::<Approval>(&names::approvals_near(&reply.id))?;
    let Some((key, mut approval)) = nearby.into_iter().find(|(_, found)| found.id == reply.id)
    else {
        return Some(Decided::Unknown);
    };
    if approval.approvers.as_ref().is_some_and(|names| !names.contains(&reply.by)) {
        return Some(Decided::NotAnApprover(approval.into()));
    }
    // An approval that is not used yet can be taken back.
    approval.state = match (approval.state, reply.approves) {
        (ApprovalState::Pending, true) => ApprovalState::Approved,
        (ApprovalState::Pending | ApprovalState::Approved, false) => ApprovalState::Refused,
        _ => return Some(Decided::TooLate(approval.into())),
    };
    (approval.decided_by, approval.note) = (Some(reply.by.clone()), reply.note.clone());
    step.put_json(key, &approval, approval.expires_at)?;
    Some(Decided::Done(approval.into()))
}

pub(super) fn list(step: &Step<'_>) -> Option<Vec<Approval>> {
    let all = step.scan_json::<Approval>(names::APPROVALS)?;
    let mut all: Vec<_> = all.into_iter().map(|(_, approval)| approval).collect();
    all.sort_by(|a, b| (a.asked_at, &a.id).cmp(&(b.asked_at, &b.id)));
    Some(all)
}

/// Gives the approvals that were voided.
pub(super) fn void(grant: Option<&str>, step: &mut Step<'_>) -> Option<Vec<Approval>> {
    let mut voided = Vec::new();
    for (key, approval) in step.scan_json::<Approval>(names::APPROVALS)? {
        if approval.state != ApprovalState::Refused
            && grant.is_none_or(|grant| grant == approval.grant)
        {
            step.delete(key);
            voided.push(approval);
        }
    }
    Some(voided)
}
