//! The routes that stop a grant or a server, and start it again.

use serde::{Deserialize, Serialize};

use super::http::{Reply, read_body, read_reason};
use super::request::{Action, AdminRequest, unreadable};
use super::{Backend, Fault, Response, search};
use crate::document::suggest;
use crate::ledger::names::{self, CONTROL};
use crate::ledger::{ApprovalState, Change, Freeze, Frozen, Outcome};
use crate::text::quote;

const MAX_NAME_BYTES: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FreezeBody {
    grant: Option<String>,
    server: Option<String>,
    reason: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "FreezeResult"))]
pub(super) struct Done<'a> {
    #[serde(flatten)]
    frozen: &'a Frozen,
    voided: Vec<String>,
    warning: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Freeze"))]
pub(super) struct Shown {
    #[serde(flatten)]
    frozen: Frozen,
    by: String,
    reason: Option<String>,
    since: String,
}

pub(super) async fn list(request: &AdminRequest<'_, impl Backend>) -> Reply {
    #[derive(Serialize)]
    struct Listed {
        freezes: Vec<Shown>,
    }
    let show = |Freeze { frozen, by, reason, since }| Shown {
        frozen,
        by,
        reason,
        since: since.to_string(),
    };
    Ok(Response::json(&Listed { freezes: all(request).await?.into_iter().map(show).collect() }))
}

pub(super) async fn freeze(request: &AdminRequest<'_, impl Backend>, body: &[u8]) -> Reply {
    let (frozen, reason) = read_freeze_body(body)?;
    // A list that cannot be read must not stand in the way of a freeze.
    let earlier = all(request).await.into_iter().flatten().find(|freeze| freeze.frozen == frozen);
    let warning = match earlier {
        Some(Freeze { by, since, .. }) => {
            Some(format!("{by} had frozen it already, at {since}, and that freeze stands"))
        }
        None => check_name(request, &frozen).await?,
    };
    let action = action("freeze", &frozen, reason.as_deref());
    let (by, since) = (request.admin.name.clone(), request.backend.now());
    let freeze = Freeze { frozen: frozen.clone(), by, reason: reason.clone(), since };
    match request.change(CONTROL, Change::Freeze(freeze), &action).await? {
        Outcome::Done => {}
        Outcome::AccountFull => {
            return Err(Response::error(409, "there are too many freezes: lift one first"));
        }
        _ => return Err(unreadable(CONTROL).into()),
    }
    let voided = void(request, &frozen).await.map_err(|fault| {
        Response::error(503, format!("it is frozen, but its approvals are not voided yet: {fault}"))
    })?;
    Ok(Response::json(&Done { frozen: &frozen, voided, warning }))
}

pub(super) async fn unfreeze(request: &AdminRequest<'_, impl Backend>, body: &[u8]) -> Reply {
    let (frozen, reason) = read_freeze_body(body)?;
    let not_frozen = || Response::error(404, format!("{} is not frozen", describe(&frozen)));
    if !all(request).await?.iter().any(|freeze| freeze.frozen == frozen) {
        return Err(not_frozen());
    }
    // No approval outlives a freeze, even if the freeze itself failed before it had voided them.
    let voided = void(request, &frozen).await?;
    let action = action("unfreeze", &frozen, reason.as_deref());
    match request.change(CONTROL, Change::Unfreeze(frozen.clone()), &action).await? {
        Outcome::Done => Ok(Response::json(&Done { frozen: &frozen, voided, warning: None })),
        Outcome::Absent => Err(not_frozen()),
        _ => Err(unreadable(CONTROL).into()),
    }
}

pub(super) async fn all(request: &AdminRequest<'_, impl Backend>) -> Result<Vec<Freeze>, Fault> {
    match request.apply(CONTROL, Change::Freezes).await? {
        Outcome::Freezes(freezes) => Ok(freezes),
        _ => Err(unreadable(CONTROL)),
    }
}

fn read_freeze_body(body: &[u8]) -> Result<(Frozen, Option<String>), Response> {
    let FreezeBody { grant, server, reason } = read_body(body)?;
    let frozen = match (grant, server) {
        (Some(grant), None) => Frozen::Grant(grant),
        (None, Some(server)) => Frozen::Server(server),
        _ => return Err(Response::error(400, "the body must name one `grant` or one `server`")),
    };
    let (Frozen::Grant(name) | Frozen::Server(name)) = &frozen;
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(Response::error(400, format!("a name has 1 to {MAX_NAME_BYTES} bytes")));
    }
    Ok((frozen, read_reason(reason)?))
}

/// Refuses to freeze a name that is neither in the config nor in the log, since a mistyped one would
/// stop nothing. The log counts too, because gateways may have a newer config than the ledger service has.
async fn check_name(
    request: &AdminRequest<'_, impl Backend>,
    frozen: &Frozen,
) -> Result<Option<String>, Response> {
    let (name, configured) = match frozen {
        Frozen::Grant(name) => (name, request.names.map(|names| &names.grants)),
        Frozen::Server(name) => (name, request.names.map(|names| &names.servers)),
    };
    // A log that cannot be read must not stand in the way of a freeze.
    if configured.is_some_and(|names| names.contains(name))
        || search::has_seen(request.backend, frozen).await.unwrap_or(true)
    {
        return Ok(None);
    }
    let what = describe(frozen);
    match configured {
        Some(names) => {
            let help = suggest(name, names.iter().map(String::as_str));
            Err(Response::error(404, format!("{what} is not in the config; {help}")))
        }
        None => {
            Ok(Some(format!("the log has no recent call that names {what}: check its spelling")))
        }
    }
}

/// Gives the ids of the approvals that were voided.
async fn void(
    request: &AdminRequest<'_, impl Backend>,
    frozen: &Frozen,
) -> Result<Vec<String>, Fault> {
    let (accounts, grant) = match frozen {
        Frozen::Grant(grant) => (request.server_accounts().await?, Some(grant)),
        Frozen::Server(server) => (vec![names::server_account(server)], None),
    };
    let mut voided = Vec::new();
    for account in accounts {
        let mut open = request.approvals_in(&account).await?;
        open.retain(|approval| {
            approval.state != ApprovalState::Refused && grant.is_none_or(|g| *g == approval.grant)
        });
        let void = Change::Void { grant: grant.cloned() };
        let ids: Vec<_> = open.iter().map(|approval| approval.id.as_str()).collect();
        let outcome = match open.first() {
            Some(first) => {
                let action = action("void", frozen, None);
                let action = Action { server: Some(&first.server), voided: &ids, ..action };
                request.change(&account, void, &action).await?
            }
            // There may still be used approvals, whose calls could go another round.
            None => request.apply(&account, void).await?,
        };
        match outcome {
            Outcome::Approvals(gone) => voided.extend(gone.into_iter().map(|approval| approval.id)),
            _ => return Err(unreadable(&account)),
        }
    }
    Ok(voided)
}

fn action<'a>(action: &'static str, frozen: &'a Frozen, reason: Option<&'a str>) -> Action<'a> {
    let action = Action { action, reason, ..Action::default() };
    match frozen {
        Frozen::Grant(name) => Action { grant: Some(name), ..action },
        Frozen::Server(name) => Action { server: Some(name), ..action },
    }
}

fn describe(frozen: &Frozen) -> String {
    match frozen {
        Frozen::Grant(name) => format!("the grant {}", quote(name)),
        Frozen::Server(name) => format!("the server {}", quote(name)),
    }
}
