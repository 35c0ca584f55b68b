//! The routes that show waiting calls, and decide on them.

use serde::{Deserialize, Serialize};

use super::http::{Query, Reply, read_body, read_reason};
use super::request::{Action, AdminRequest, unreadable};
use super::{Backend, Response, Role, freezes};
use crate::ledger::approval::{ApproverDecision, DecisionResult, Reopening};
use crate::ledger::{Approval, ApprovalState, Change, Frozen, Outcome};
use crate::text::quote;

const STATES: [(&str, ApprovalState); 3] = [
    ("pending", ApprovalState::Pending),
    ("approved", ApprovalState::Approved),
    ("refused", ApprovalState::Refused),
];

/// An approval as the API gives it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Approval"))]
pub(super) struct Shown<'a> {
    id: &'a str,
    state: ApprovalState,
    server: &'a str,
    grant: &'a str,
    caller: &'a str,
    tool: &'a str,
    arguments: &'a str,
    rule: &'a str,
    reason: &'a str,
    approvers: Option<&'a [String]>,
    asked_at: String,
    expires_at: String,
    decided_by: Option<&'a str>,
    note: Option<&'a str>,
}

/// What can change in an approval, for a reader that asks again and again.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "BriefApproval"))]
pub(super) struct Brief<'a> {
    id: &'a str,
    state: ApprovalState,
    decided_by: Option<&'a str>,
    note: Option<&'a str>,
}

/// What a person does with a call.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Verb {
    Approve,
    Deny,
    /// Takes back an approval or a refusal, so that the call waits again.
    Reopen,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DecisionBody {
    reason: Option<String>,
}

pub(super) async fn list(request: &AdminRequest<'_, impl Backend>, query: &Query) -> Reply {
    #[derive(Serialize)]
    struct Listed<T> {
        approvals: Vec<T>,
    }
    let is_brief = query.parse("brief", "true or false", |text| text.parse().ok())?;
    let ids = query.get("id").map(|ids| Vec::from_iter(ids.split(',')));
    let state = query.parse("state", "pending, approved or refused", |text| {
        STATES.iter().find(|(name, _)| *name == text).map(|(_, state)| *state)
    })?;
    let mut all = Vec::new();
    for account in request.server_accounts().await? {
        all.extend(request.approvals_in(&account).await?);
    }
    all.retain(|approval| state.is_none_or(|state| state == approval.state));
    all.retain(|approval| ids.as_ref().is_none_or(|ids| ids.contains(&&*approval.id)));
    all.sort_by_key(|approval| approval.asked_at);
    Ok(match is_brief {
        Some(true) => Response::json(&Listed { approvals: all.iter().map(Brief::from).collect() }),
        _ => Response::json(&Listed { approvals: all.iter().map(Shown::from).collect() }),
    })
}

pub(super) async fn show(request: &AdminRequest<'_, impl Backend>, id: &str) -> Reply {
    let (_, approval) = find(request, id).await?;
    Ok(Response::json(&Shown::from(&approval)))
}

pub(super) async fn decide(
    request: &AdminRequest<'_, impl Backend>,
    id: &str,
    verb: Verb,
    body: &[u8],
) -> Reply {
    let note = read_reason(read_body::<DecisionBody>(body)?.reason)?;
    let (account, found) = find(request, id).await?;
    if verb == Verb::Approve {
        // A gateway that has not heard of a freeze yet may create an approval after the freeze has
        // voided the others. It must not be approved.
        let stopped = [Frozen::Grant(found.grant.clone()), Frozen::Server(found.server.clone())];
        if freezes::all(request).await?.iter().any(|freeze| stopped.contains(&freeze.frozen)) {
            return Err(Response::error(409, "the call's grant or server is frozen"));
        }
    }

    let action = Action {
        action: match verb {
            Verb::Approve => "approve",
            Verb::Deny => "deny",
            Verb::Reopen => "reopen",
        },
        server: Some(&found.server),
        grant: Some(&found.grant),
        caller: Some(&found.caller),
        tool: Some(&found.tool),
        approval: Some(id),
        reason: note.as_deref(),
        ..Action::default()
    };
    let by = request.admin.name.clone();
    let change = if verb == Verb::Reopen {
        let may_overrule = request.admin.role == Role::Admin;
        Change::Reopen(Reopening { id: id.into(), by, may_overrule })
    } else {
        let approves = verb == Verb::Approve;
        Change::Decide(ApproverDecision { id: id.into(), approves, by, note: note.clone() })
    };
    let Outcome::Decided(decided) = request.change(&account, change, &action).await? else {
        return Err(unreadable(&account).into());
    };
    match decided {
        DecisionResult::Done(approval) => Ok(Response::json(&Shown::from(&*approval))),
        DecisionResult::TooLate(approval) => {
            let by = approval.decided_by.as_deref().unwrap_or_default();
            Err(match approval.state {
                ApprovalState::Pending => Response::error(409, "this call is waiting already"),
                ApprovalState::Approved => {
                    Response::error(409, format!("{by} has already approved this call"))
                }
                ApprovalState::Refused if verb == Verb::Reopen => Response::error(
                    403,
                    format!("only {by} or the role admin may take this denial back"),
                ),
                ApprovalState::Refused => {
                    Response::error(409, format!("{by} has already denied this call"))
                }
            })
        }
        DecisionResult::NotAnApprover(approval) => {
            let names = approval.approvers.unwrap_or_default().join(", ");
            Err(Response::error(403, format!("the policy lets only these decide: {names}")))
        }
        DecisionResult::Unknown => Err(unknown(id)),
    }
}

/// The approval, and the account that holds it.
async fn find(
    request: &AdminRequest<'_, impl Backend>,
    id: &str,
) -> Result<(String, Approval), Response> {
    for account in request.server_accounts().await? {
        let approvals = request.approvals_in(&account).await?;
        if let Some(approval) = approvals.into_iter().find(|approval| approval.id == id) {
            return Ok((account, approval));
        }
    }
    Err(unknown(id))
}

fn unknown(id: &str) -> Response {
    let why = "it may have expired, or been used or voided";
    Response::error(404, format!("there is no approval {}: {why}", quote(id)))
}

impl<'a> From<&'a Approval> for Brief<'a> {
    fn from(Approval { id, state, decided_by, note, .. }: &'a Approval) -> Self {
        Self { id, state: *state, decided_by: decided_by.as_deref(), note: note.as_deref() }
    }
}

impl<'a> From<&'a Approval> for Shown<'a> {
    fn from(approval: &'a Approval) -> Self {
        Self {
            id: &approval.id,
            state: approval.state,
            server: &approval.server,
            grant: &approval.grant,
            caller: &approval.caller,
            tool: &approval.tool,
            arguments: &approval.arguments,
            rule: &approval.rule,
            reason: &approval.reason,
            approvers: approval.approvers.as_deref(),
            asked_at: approval.asked_at.to_string(),
            expires_at: approval.expires_at.to_string(),
            decided_by: approval.decided_by.as_deref(),
            note: approval.note.as_deref(),
        }
    }
}
