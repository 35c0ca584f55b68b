//! The token broker: the one place, beside the store, that talks to authorization servers.
//!
//! It signs people in, keeps their logins sealed, and answers gateways' requests for access tokens.

mod access_token;
mod client;
mod discovery;
mod logins;
mod page;
mod routes;
mod sign_in;
mod web;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use page::{Page, PageRequest, is_sign_in_page};
#[cfg(test)]
pub(super) use routes::Logins;
pub(super) use routes::Route;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use web::{MAX_WEB_BYTES, WEB_TIMEOUT, WebRequest, WebResponse};

use super::{Api, Backend, Fault};
use crate::Timestamp;
use crate::config::sign_in::{OAuthServer, SignInSettings};
use crate::ledger::login::TokenAnswer;
use crate::ledger::{Answer, Change, Outcome, Request};
use crate::seal::Sealer;

pub(super) struct Broker {
    sealer: Sealer,
    /// The value of each `${NAME}` in a client of the deployed config, if it is set.
    secrets: BTreeMap<String, String>,
    /// By account, and until when. A sign-in by a person never reads these.
    discovered: Mutex<BTreeMap<String, (Timestamp, Arc<discovery::Resource>)>>,
}

/// The broker at work for one server.
struct Session<'a, B> {
    backend: &'a B,
    broker: &'a Broker,
    settings: &'a SignInSettings,
    server: &'a OAuthServer,
}

/// Why a step failed, as a clause. It quotes no response, which could repeat a credential.
struct Failure {
    why: String,
    /// Whether a later try may succeed with nothing changed.
    is_passing: bool,
}

const NOT_CONFIGURED: &str =
    "the ledger has not loaded this server's oauth: start it with the gateway's config";

impl Broker {
    pub(super) fn new(
        sealer: Sealer,
        settings: &SignInSettings,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let read = |name: &str| Some((name.to_owned(), variable(name)?.trim().to_owned()));
        let secrets = settings.client_secrets().filter_map(read).collect();
        Self { sealer, secrets, discovered: Mutex::default() }
    }

    /// Seals a value as JSON.
    fn seal(&self, context: &str, value: &impl Serialize) -> String {
        let plain = serde_json::to_string(value).unwrap_or_default();
        self.sealer.seal(context, &plain).unwrap_or_default()
    }

    fn open<T: DeserializeOwned>(&self, context: &str, sealed: &str) -> Option<T> {
        serde_json::from_str(&self.sealer.open(context, sealed)?).ok()
    }

    fn session<'a, B>(
        &'a self,
        backend: &'a B,
        settings: &'a SignInSettings,
        is_wanted: impl Fn(&OAuthServer) -> bool,
    ) -> Option<Session<'a, B>> {
        let server = settings.servers.iter().find(|server| is_wanted(server))?;
        Some(Session { backend, broker: self, settings, server })
    }
}

impl Api {
    /// Answers a request that [asks for a token](Request::asks_for_token). Run it to its end even if
    /// the gateway hangs up: a rotated refresh token that is not stored is lost.
    pub async fn access_token(&self, backend: &impl Backend, request: &Request) -> Answer {
        let settings = self.sign_in_settings(backend).await;
        let is_wanted = |server: &OAuthServer| server.account == request.account;
        let session = self.broker.as_ref().and_then(|it| it.session(backend, &settings, is_wanted));
        let answer = match (session, &request.operation.change) {
            (Some(session), Change::AccessToken(request)) => session.access_token(request).await,
            _ => Err(Failure::lasting(NOT_CONFIGURED)),
        };
        let failed = |Failure { why, is_passing }| TokenAnswer::Failed { why, is_passing };
        Answer(Outcome::AccessToken(answer.unwrap_or_else(failed)))
    }

    /// Answers a request for a [sign-in page](is_sign_in_page). These take no admin's token.
    pub async fn sign_in_page(&self, backend: &impl Backend, request: PageRequest<'_>) -> Page {
        let settings = self.sign_in_settings(backend).await;
        match self.broker.as_ref().filter(|_| !settings.servers.is_empty()) {
            Some(broker) => {
                broker.page(backend, &settings, &request).await.unwrap_or_else(|error| error)
            }
            None => Page::error(404, "no server of this gateway has oauth"),
        }
    }

    /// Those of the live version, or else of the deployed config.
    async fn sign_in_settings(&self, backend: &impl Backend) -> Arc<SignInSettings> {
        let current = match &self.live {
            Some(live) => live.best_known(backend).await,
            None => None,
        };
        current.as_ref().map_or(&self.settings, |current| &current.config.admin).sign_in.clone()
    }
}

impl Failure {
    fn lasting(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_passing: false }
    }

    fn passing(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_passing: true }
    }
}

impl From<Fault> for Failure {
    fn from(_: Fault) -> Self {
        // An agent may read this, and a database's errors are for admins.
        Self::passing("the ledger's store failed")
    }
}

/// Shows nothing, as it holds keys.
impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Broker").finish_non_exhaustive()
    }
}
