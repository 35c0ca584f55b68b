//! What every route has to work with: who asks, the ledger's accounts, and the record to leave.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Backend, Fault, Role, search};
use crate::config::{Admin, KnownNames};
use crate::ledger::{Approval, Change, Outcome, Request, names};

/// Approvals are listed by asking each server's account in turn.
const MAX_SERVERS: usize = 500;

/// One request from an admin who may make it.
pub(super) struct AdminRequest<'a, B> {
    pub(super) backend: &'a B,
    pub(super) admin: &'a Admin,
    pub(super) token_id: &'a str,
    pub(super) names: Option<&'a KnownNames>,
    pub(super) request_id: &'a str,
}

/// What an admin did, and to what.
#[derive(Default, Serialize)]
pub(super) struct Action<'a> {
    pub(super) action: &'static str,
    pub(super) server: Option<&'a str>,
    pub(super) grant: Option<&'a str>,
    pub(super) caller: Option<&'a str>,
    pub(super) tool: Option<&'a str>,
    pub(super) approval: Option<&'a str>,
    pub(super) reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(super) voided: &'a [&'a str],
    /// The hash of the version that it stores, and what that changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) summary: Option<&'a str>,
}

#[derive(Serialize)]
struct AdminRecord<'a> {
    kind: &'static str,
    time: String,
    request_id: &'a str,
    admin: &'a str,
    role: Role,
    token_id: &'a str,
    #[serde(flatten)]
    action: &'a Action<'a>,
}

impl<B: Backend> AdminRequest<'_, B> {
    /// Runs an operation that leaves no record.
    pub(super) async fn apply(&self, account: &str, change: Change) -> Result<Outcome, Fault> {
        Ok(self.backend.apply(&Request::new(account, change)).await?.0)
    }

    /// Makes a change together with its record: the store writes both or neither.
    pub(super) async fn change(
        &self,
        account: &str,
        change: Change,
        action: &Action<'_>,
    ) -> Result<Outcome, Fault> {
        // One freeze may void approvals in several accounts, and the log drops a repeated id.
        let request_id = match action.voided {
            [] => self.request_id.into(),
            _ => format!("{}/{account}", self.request_id),
        };
        let record = AdminRecord {
            kind: "admin",
            time: self.backend.now().to_string(),
            request_id: &request_id,
            admin: &self.admin.name,
            role: self.admin.role,
            token_id: self.token_id,
            action,
        };
        let record = serde_json::to_string(&record).map_err(|error| Fault(error.to_string()))?;
        let mut request = Request::new(account, change);
        request.operation.record = Some(record);
        Ok(self.backend.apply(&request).await?.0)
    }

    pub(super) async fn server_accounts(&self) -> Result<Vec<String>, Fault> {
        let listed = self.backend.accounts(names::SERVERS, "", MAX_SERVERS + 1).await?;
        let accounts = listed.unwrap_or_else(|| {
            let servers = self.names.iter().flat_map(|names| &names.servers);
            servers.map(|server| names::server_account(server)).collect()
        });
        if accounts.len() > MAX_SERVERS {
            return Err(Fault(format!("it has more than {MAX_SERVERS} servers")));
        }
        Ok(accounts)
    }

    /// The first `most` accounts of callers that start with `prefix` and come after `after`.
    pub(super) async fn caller_accounts(
        &self,
        prefix: &str,
        after: &str,
        most: usize,
    ) -> Result<Vec<String>, Fault> {
        if let Some(accounts) = self.backend.accounts(prefix, after, most).await? {
            return Ok(accounts);
        }
        let mut known = BTreeSet::new();
        for grant in self.names.iter().flat_map(|names| &names.grants) {
            known.insert(names::caller_account(grant, None));
        }
        known.extend(search::recent_callers(self.backend, prefix, after, most).await?);
        known.retain(|account| account.starts_with(prefix) && account.as_str() > after);
        Ok(known.into_iter().take(most).collect())
    }

    pub(super) async fn approvals_in(&self, account: &str) -> Result<Vec<Approval>, Fault> {
        match self.apply(account, Change::Approvals).await? {
            Outcome::Approvals(approvals) => Ok(approvals),
            _ => Err(unreadable(account)),
        }
    }
}

pub(super) fn unreadable(account: &str) -> Fault {
    Fault(format!("the account {account} is damaged, or was written by a later release"))
}
