//! The logins to one OAuth server, and a gateway's request for an access token.
//!
//! Only the store's own token broker, in `admin/oauth/`, reads or writes these entries. A gateway
//! sends a [`TokenRequest`], which a store gives to that broker, and gets a sealed [`TokenAnswer`].

use serde::{Deserialize, Serialize};

use super::transaction::{NEVER, from_json};
use super::{MAX_ENTRIES, Outcome, Transaction, names};
use crate::Timestamp;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Login {
    /// Grows with each change, so that a writer can say which state it replaces.
    pub(crate) revision: u64,
    /// The account of its caller, unless every caller shares it.
    pub(crate) caller: Option<String>,
    /// Who signed in, and when.
    pub(crate) by: Option<String>,
    pub(crate) since: Timestamp,
    pub(crate) issuer: String,
    /// The tokens, and all that is needed to refresh them. It is empty once the login has lapsed.
    pub(crate) sealed: String,
    /// Until this time nobody else refreshes it, since a rotated refresh token works only once.
    pub(crate) claimed_until: Timestamp,
    /// Why the last refresh failed.
    pub(crate) problem: Option<String>,
}

/// Replaces or deletes a login, if it is still at `revision`. One that does not exist is at 0.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct LoginSwap {
    pub(crate) key: String,
    pub(crate) revision: u64,
    pub(crate) login: Option<Login>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct TokenRequest {
    pub(crate) grant: String,
    /// The subject of the caller's JWT, or its SPIFFE id.
    pub(crate) subject: Option<String>,
    /// The caller's JWT, sealed, if that is to be exchanged.
    pub(crate) subject_token: Option<String>,
    /// A fingerprint of the token that the server last answered with 401.
    pub(crate) rejected: Option<String>,
    /// Whether the caller is signing in now, so that its login is worth waiting for.
    pub(crate) awaits_login: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TokenAnswer {
    Token {
        sealed: String,
        usable_ms: u64,
    },
    /// A person must sign in. There is a `link` if that is the caller.
    SignIn {
        has_lapsed: bool,
        link: Option<String>,
    },
    /// Why there is no token. Whether to try again is part of it.
    Failed {
        why: String,
        is_passing: bool,
    },
}

/// What an access token, or a caller's JWT, is sealed to on its way between a gateway and the store.
pub(crate) fn transit_context(account: &str, caller: &str) -> String {
    format!("transit {account} {caller}")
}

pub(super) fn list(key: Option<&str>, transaction: &Transaction<'_>) -> Option<Vec<Login>> {
    match key {
        Some(key) => transaction.get(key).into_iter().map(from_json).collect(),
        None => Some(transaction.scan_json(names::LOGINS)?.into_iter().map(|(_, it)| it).collect()),
    }
}

/// Answers `Absent` if the login has changed.
pub(super) fn swap(swap: &LoginSwap, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let LoginSwap { key, revision, login } = swap;
    let stored = list(Some(key), transaction)?.pop();
    if stored.as_ref().map_or(0, |stored| stored.revision) != *revision {
        return Some(Outcome::Absent);
    }
    match login {
        Some(_) if stored.is_none() && !transaction.make_room(MAX_ENTRIES) => {
            return Some(Outcome::AccountFull);
        }
        Some(login) => transaction.put_json(key, login, NEVER)?,
        None => transaction.delete(key),
    }
    Some(Outcome::Done)
}
