//! The routes that show and change a live config.

mod edit;
mod overview;
mod policy;
mod proposal;
mod replay;
mod tools;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::http::{Query, Reply};
use super::oauth::Broker;
use super::request::{AdminRequest, unreadable};
use super::{Backend, Fault, Response, Role, Settings};
use crate::config::{Config, Deployed};
use crate::document::{Node, Source};
use crate::ledger::names::CONTROL;
use crate::ledger::version::{
    Form, Head, MAX_VERSION_BYTES, VersionContent, VersionId, VersionQuery,
};
use crate::ledger::{self, Change, Outcome};
use crate::seal::Sealer;
use crate::text::sha256;
#[cfg(test)]
pub(super) use {overview::Overview, overview::Versions, proposal::Preview, proposal::Stored};

/// The largest body of these routes: a version's text, with room for JSON's escapes.
pub(super) const MAX_BODY_BYTES: usize = 2 * MAX_VERSION_BYTES;

/// The gateways that share a store.
#[derive(Clone, Copy)]
pub enum Gateways<'a> {
    /// The host that serves this API, which routes by path.
    ThisHost,
    /// Envoy replicas.
    Envoys {
        /// What they send to the ledger. No grant may have it.
        token: &'a str,
    },
}

pub(super) struct Live {
    deployed: Arc<Deployed>,
    sealer: Sealer,
    broker: Arc<Broker>,
    /// Whether a version may register servers.
    routes_by_path: bool,
    /// The hashes of the tokens that open something else, and so may be no grant's.
    reserved_tokens: Vec<[u8; 32]>,
    /// What was last found to be live. It is loaded again only when the head has changed.
    last: Mutex<Option<Arc<Current>>>,
}

/// What is live for the deployed config of this API.
pub(super) struct Current {
    head: Head,
    /// The version that holds, unless the deployed config does.
    id: Option<VersionId>,
    /// The policies, the grants and the registered servers.
    document: Node,
    revoked: BTreeSet<String>,
    /// That of the version; or the deployed config, if there is a `problem`.
    pub(super) config: Config,
    /// Why the version does not load.
    problem: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    Overview,
    Versions,
    Text,
    Compare,
    Policy,
    CheckPolicy,
    Tools,
    Preview,
    Apply,
}

/// One request to these routes.
struct LiveRequest<'a, B> {
    request: &'a AdminRequest<'a, B>,
    live: &'a Live,
    current: &'a Current,
}

impl Route {
    pub(super) fn find(path: &[&str]) -> Option<Self> {
        Some(match path {
            [] => Self::Overview,
            ["versions"] => Self::Versions,
            ["text"] => Self::Text,
            ["compare"] => Self::Compare,
            ["policy"] => Self::Policy,
            ["check"] => Self::CheckPolicy,
            ["tools"] => Self::Tools,
            ["preview"] => Self::Preview,
            ["apply"] => Self::Apply,
            _ => return None,
        })
    }

    /// As for any route. Only an admin sees a whole text, since a server's URL may hold a secret.
    pub(super) fn terms(self) -> (&'static str, Role, &'static [&'static [&'static str]]) {
        match self {
            Self::Overview | Self::Versions => ("GET", Role::Viewer, &[]),
            Self::Compare => ("GET", Role::Viewer, &[&["old", "new"]]),
            Self::Policy => ("GET", Role::Viewer, &[&["name", "rule", "version"]]),
            Self::Text => ("GET", Role::Admin, &[&["version"]]),
            Self::CheckPolicy | Self::Tools | Self::Preview | Self::Apply => {
                ("POST", Role::Admin, &[])
            }
        }
    }
}

impl Live {
    /// Gives nothing unless the config has `live: true`.
    pub(super) fn new(
        settings: &Settings,
        sealer: Sealer,
        broker: Arc<Broker>,
        gateways: Gateways<'_>,
    ) -> Option<Self> {
        let mut reserved_tokens =
            Vec::from_iter(settings.admins.iter().flat_map(|it| it.tokens.clone()));
        if let Gateways::Envoys { token } = gateways {
            reserved_tokens.push(sha256(token.as_bytes()));
        }
        Some(Self {
            deployed: settings.live.clone()?,
            sealer,
            broker,
            routes_by_path: matches!(gateways, Gateways::ThisHost),
            reserved_tokens,
            last: Mutex::default(),
        })
    }

    pub(super) async fn handle(
        &self,
        route: Route,
        request: &AdminRequest<'_, impl Backend>,
        query: &Query,
        body: &[u8],
    ) -> Reply {
        if let Route::CheckPolicy = route {
            return policy::check(body);
        }
        let current = self.current(request.backend).await?;
        let request = LiveRequest { request, live: self, current: &current };
        match route {
            Route::Overview | Route::CheckPolicy => Ok(request.overview()),
            Route::Versions => request.versions().await,
            Route::Text => request.text(query).await,
            Route::Compare => request.compare(query).await,
            Route::Policy => request.policy(query).await,
            Route::Tools => request.tools(body).await,
            Route::Preview => request.preview(body).await,
            Route::Apply => request.apply(body).await,
        }
    }

    /// What is live now, or if the store cannot say, what last was. No fault here may stand in the
    /// way of a freeze.
    pub(super) async fn best_known(&self, backend: &impl Backend) -> Option<Arc<Current>> {
        self.current(backend).await.ok().or_else(|| self.last())
    }

    fn last(&self) -> Option<Arc<Current>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn current(&self, backend: &impl Backend) -> Result<Arc<Current>, Fault> {
        let Outcome::Head(head) = ask(backend, Change::Head).await? else {
            return Err(unreadable(CONTROL));
        };
        if let Some(last) = self.last().filter(|last| last.head == head) {
            return Ok(last);
        }
        let id = head.on(&self.deployed.base).cloned();
        let VersionContent { document: bundle, revoked } =
            read(backend, id.as_ref(), Form::Bundle).await?;
        let damaged = |_| unreadable(CONTROL);
        let (config, problem) = match self.deployed.with(bundle.as_deref(), &revoked) {
            Ok(config) => (config, None),
            Err(errors) => {
                let deployed = self.deployed.with(None, &revoked).map_err(damaged)?;
                (deployed, Some(errors.first_error().into()))
            }
        };
        let document = match bundle {
            Some(bundle) => Source::new("bundle", bundle).parse().map_err(damaged)?,
            None => self.deployed.live_part(self.deployed.document()),
        };
        let current = Arc::new(Current { head, id, document, revoked, config, problem });
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some(current.clone());
        Ok(current)
    }
}

/// Shows nothing, as it holds keys.
impl std::fmt::Debug for Live {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Live").finish_non_exhaustive()
    }
}

async fn ask(backend: &impl Backend, change: Change) -> Result<Outcome, Fault> {
    Ok(backend.apply(&ledger::Request::new(CONTROL, change)).await?.0)
}

async fn read(
    backend: &impl Backend,
    id: Option<&VersionId>,
    form: Form,
) -> Result<VersionContent, Fault> {
    let query = VersionQuery { number: id.map(|id| id.number), form };
    match ask(backend, Change::ReadVersion(query)).await? {
        Outcome::Version(content) => Ok(content),
        _ => Err(unreadable(CONTROL)),
    }
}

/// The answer to a text or an edit that cannot be made live.
fn rejected(why: impl ToString) -> Response {
    Response::error(422, why.to_string())
}
