//! The routes of the admin API, and the role that each needs.

#[cfg(feature = "authoring")]
use std::sync::Arc;

use serde::Serialize;

use super::approvals::Verb;
use super::http::{Query, Reply};
use super::{
    AccessError, Backend, Database, Fault, MAX_BODY_BYTES, Request, Response, Role, Settings,
    TOKEN_VARIABLE, approvals, freezes, gaps, log, request::AdminRequest, search, summary, usage,
};
#[cfg(feature = "authoring")]
use super::{live, oauth};
use crate::config::{Admin, KnownNames};
use crate::{Timestamp, ledger};

const API_ROOT: &str = "/admin/api/";
/// The console, as `make console` builds it from web/console.
const PAGES: [(&str, &str, &str); 4] = [
    ("/admin/", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/admin/console.js", "text/javascript; charset=utf-8", include_str!("console/console.js")),
    ("/admin/console.css", "text/css; charset=utf-8", include_str!("console/console.css")),
    ("/admin/icon.svg", "image/svg+xml", include_str!("console/icon.svg")),
];

/// The admin API and the console.
#[derive(Clone, Debug)]
pub struct Api {
    pub(super) settings: Settings,
    #[cfg(feature = "authoring")]
    pub(super) live: Option<Arc<live::Live>>,
    #[cfg(feature = "authoring")]
    pub(super) broker: Option<Arc<oauth::Broker>>,
}

impl Api {
    /// `token` is the value of [`TOKEN_VARIABLE`]. With no token there and no admin in the
    /// settings, every request is refused.
    pub fn new(mut settings: Settings, token: Option<&str>) -> Result<Self, AccessError> {
        if let Some(token) = token.map(str::trim).filter(|token| !token.is_empty()) {
            settings.add_built_in_admin(token)?;
        }
        Ok(Self {
            settings,
            #[cfg(feature = "authoring")]
            live: None,
            #[cfg(feature = "authoring")]
            broker: None,
        })
    }

    /// Opens the routes of live config and of OAuth logins, if the config has either. `variable`
    /// reads the secrets that seal credentials, and those of OAuth clients.
    #[cfg(feature = "authoring")]
    pub fn with_secrets(
        mut self,
        variable: impl Fn(&str) -> Option<String>,
        gateways: live::Gateways<'_>,
    ) -> Result<Self, AccessError> {
        if self.settings.live.is_some() || !self.settings.sign_in.servers.is_empty() {
            let sealer = crate::seal::Sealer::new(&variable).ok_or(AccessError::NoSecret)?;
            let broker =
                Arc::new(oauth::Broker::new(sealer.clone(), &self.settings.sign_in, variable));
            self.live =
                live::Live::new(&self.settings, sealer, broker.clone(), gateways).map(Arc::new);
            self.broker = Some(broker);
        }
        Ok(self)
    }

    /// Whether anyone has a token.
    pub fn is_open(&self) -> bool {
        !self.settings.admins.is_empty()
    }

    /// The largest body that a request may have. A host need read only one byte more to have it
    /// refused. It is large only for a route that takes a config, and an admin who may use that.
    pub fn body_limit(&self, path: &str, authorization: Option<&str>) -> usize {
        let admin = authorization.and_then(|value| self.settings.identify(value));
        match path.strip_prefix(API_ROOT).and_then(Route::find).zip(admin) {
            #[cfg(feature = "authoring")]
            Some((Route::Live(_), (Admin { role: Role::Admin, .. }, _))) => live::MAX_BODY_BYTES,
            _ => MAX_BODY_BYTES,
        }
    }

    /// Whether a request to this path may store a version. A host that is a gateway too then looks
    /// for one before it answers, so that the version holds from the next call.
    pub fn may_store_version(path: &str) -> bool {
        path.strip_prefix(API_ROOT) == Some("live/apply")
    }

    /// Readies a gateway's request for the store. If the config is live, a gateway that does not
    /// follow versions is told that each grant which the newest one changes is frozen.
    pub fn admit(&self, mut request: ledger::Request) -> Option<ledger::Request> {
        request.operation.freezes_changed_grants =
            self.settings.live.is_some() && !request.operation.follows_versions;
        (!request.is_for_admins()).then_some(request)
    }

    /// Answers a request. The backend is not touched for anyone who has no token.
    pub async fn handle(&self, backend: &impl Backend, request: Request<'_>) -> Response {
        if !self.is_open() {
            let how = format!("set {TOKEN_VARIABLE}, or name `admins` in the config");
            return Response::error(403, format!("the admin API is closed: {how}"));
        }
        match request.path.strip_prefix(API_ROOT) {
            Some(path) => self.call(backend, path, request).await.unwrap_or_else(|error| error),
            None => page(&request),
        }
    }

    /// Removes some entries that are past the log's retention, and adds new entries to its summary.
    /// Gives how many were removed or are still to be added: call it again soon if that is not 0.
    pub async fn prune(&self, database: &impl Database, now: Timestamp) -> Result<u64, Fault> {
        let removed = match self.settings.retention {
            Some(keep) => log::retire(database, keep, now).await?,
            None => 0,
        };
        if removed > 0 {
            summary::trim(database).await?;
        }
        Ok(removed + summary::update(database, 0).await?.backlog())
    }

    /// Adds a gap entry to the log for the gateways that stopped, or were cut off, while they may
    /// have had records to send.
    pub async fn record_gaps(&self, backend: &impl Backend) -> Result<(), Fault> {
        gaps::record(backend).await
    }

    async fn call(&self, backend: &impl Backend, path: &str, request: Request<'_>) -> Reply {
        let admin = request.authorization.and_then(|value| self.settings.identify(value));
        let (admin, token_id) = admin.ok_or_else(|| {
            Response::error(401, "this needs an admin's token").with("www-authenticate", "Bearer")
        })?;
        let route = Route::find(path).ok_or_else(no_such_route)?;
        let (method, role, parameters) = route.terms();
        if request.method != method {
            return Err(wrong_method(method));
        }
        if admin.role < role {
            let Admin { name, role: held, .. } = admin;
            let message = format!("this needs the role {role}, and {name} has the role {held}");
            return Err(Response::error(403, message));
        }
        let limit = self.body_limit(request.path, request.authorization);
        if request.body.len() > limit {
            return Err(Response::error(413, format!("the body is over {limit} bytes")));
        }

        let query = Query::read(request.query, parameters)?;
        let settings = &self.settings;
        #[cfg(feature = "authoring")]
        let current = match self.live.as_ref().filter(|_| route.reads_config()) {
            Some(live) => live.best_known(backend).await,
            None => None,
        };
        #[cfg(feature = "authoring")]
        let settings = current.as_ref().map_or(settings, |current| &current.config.admin);
        let names = settings.names.as_ref();
        let authorized =
            AdminRequest { backend, admin, token_id: &token_id, names, request_id: request.id };
        // Whoever reads the log must see its gaps.
        if matches!(route, Route::Search | Route::Entries | Route::Head) {
            gaps::record(backend).await?;
        }
        match route {
            Route::Me => Ok(Response::json(&Me {
                admin,
                config: names,
                is_live: self.settings.live.is_some(),
                #[cfg(feature = "authoring")]
                keeps_logins: self.broker.is_some(),
            })),
            Route::Approvals => approvals::list(&authorized, &query).await,
            Route::Approval(id) => approvals::show(&authorized, id).await,
            Route::Decide(id, verb) => approvals::decide(&authorized, id, verb, request.body).await,
            Route::Search => search::records(backend, &query).await,
            Route::Counts => search::counts(backend, &query).await,
            Route::Entries => search::entries(backend, &query).await,
            Route::Head => search::head(backend).await,
            Route::Usage => usage::gauges(&authorized, &settings.assignments, &query).await,
            Route::Tokens => search::tokens(backend).await,
            Route::Freezes => freezes::list(&authorized).await,
            Route::Freeze => freezes::freeze(&authorized, request.body).await,
            Route::Unfreeze => freezes::unfreeze(&authorized, request.body).await,
            #[cfg(feature = "authoring")]
            Route::Logins(route) => {
                Box::pin(route.handle(
                    self.broker.as_deref(),
                    &settings.sign_in,
                    &authorized,
                    request.body,
                ))
                .await
            }
            #[cfg(feature = "authoring")]
            Route::Live(route) => {
                let message = "the deployed config is not live: deploy it with \"live\": true, and \
                    give a ledger that config with --config";
                let live = self.live.as_ref().ok_or_else(|| Response::error(404, message))?;
                // Boxed, so that no other route's future is as large.
                Box::pin(live.handle(route, &authorized, &query, request.body)).await
            }
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Me<'a> {
    #[serde(flatten)]
    admin: &'a Admin,
    config: Option<&'a KnownNames>,
    is_live: bool,
    /// Whether a server wants OAuth, or a version could add one that does.
    #[cfg(feature = "authoring")]
    keeps_logins: bool,
}

#[derive(Clone, Copy)]
enum Route<'p> {
    Me,
    Approvals,
    Approval(&'p str),
    Decide(&'p str, Verb),
    Search,
    Counts,
    Entries,
    Head,
    Usage,
    Tokens,
    Freezes,
    Freeze,
    Unfreeze,
    #[cfg(feature = "authoring")]
    Live(live::Route),
    #[cfg(feature = "authoring")]
    Logins(oauth::Route),
}

impl<'p> Route<'p> {
    fn find(path: &'p str) -> Option<Self> {
        Some(match *path.splitn(4, '/').collect::<Vec<_>>() {
            ["me"] => Self::Me,
            ["approvals"] => Self::Approvals,
            ["approvals", id] => Self::Approval(id),
            ["approvals", id, "approve"] => Self::Decide(id, Verb::Approve),
            ["approvals", id, "deny"] => Self::Decide(id, Verb::Deny),
            ["approvals", id, "reopen"] => Self::Decide(id, Verb::Reopen),
            ["audit"] => Self::Search,
            ["audit", "counts"] => Self::Counts,
            ["audit", "entries"] => Self::Entries,
            ["audit", "head"] => Self::Head,
            ["audit", "tokens"] => Self::Tokens,
            ["usage"] => Self::Usage,
            ["freezes"] => Self::Freezes,
            ["freeze"] => Self::Freeze,
            ["unfreeze"] => Self::Unfreeze,
            #[cfg(feature = "authoring")]
            ["live", ref rest @ ..] => Self::Live(live::Route::find(rest)?),
            #[cfg(feature = "authoring")]
            ["logins", ref rest @ ..] => Self::Logins(oauth::Route::find(rest)?),
            _ => return None,
        })
    }

    /// Its method, the least role that may use it, and the query parameters that it takes.
    fn terms(self) -> (&'static str, Role, &'static [&'static [&'static str]]) {
        match self {
            Self::Me | Self::Approval(_) | Self::Head | Self::Tokens | Self::Freezes => {
                ("GET", Role::Viewer, &[])
            }
            Self::Approvals => ("GET", Role::Viewer, &[&["state", "id", "brief"]]),
            Self::Search => {
                ("GET", Role::Viewer, &[search::FILTERS, &["before", "after", "limit"]])
            }
            Self::Counts => ("GET", Role::Viewer, &[search::FILTERS, &["step"]]),
            Self::Entries => ("GET", Role::Viewer, &[&["after", "limit"]]),
            Self::Usage => ("GET", Role::Viewer, &[&["grant", "after"]]),
            Self::Decide(..) => ("POST", Role::Approver, &[]),
            Self::Freeze | Self::Unfreeze => ("POST", Role::Admin, &[]),
            #[cfg(feature = "authoring")]
            Self::Live(route) => route.terms(),
            #[cfg(feature = "authoring")]
            Self::Logins(route) => route.terms(),
        }
    }

    /// Whether it goes by the names of servers and grants, or by their limits.
    #[cfg(feature = "authoring")]
    fn reads_config(self) -> bool {
        !matches!(
            self,
            Self::Search
                | Self::Counts
                | Self::Entries
                | Self::Head
                | Self::Tokens
                | Self::Freezes
                | Self::Live(_)
        )
    }
}

/// The console's files hold no data, and so need no token.
fn page(request: &Request<'_>) -> Response {
    match PAGES.iter().find(|(path, ..)| *path == request.path) {
        Some(_) if request.method != "GET" => wrong_method("GET"),
        Some(&(_, content_type, text)) => Response::new(content_type, text),
        // Relative, like every link of the console's, so that it works under a proxy's prefix.
        None if request.path == "/admin" => {
            Response { status: 308, ..Response::new("text/plain", "").with("location", "admin/") }
        }
        None => no_such_route(),
    }
}

fn no_such_route() -> Response {
    Response::error(404, "there is no such route")
}

fn wrong_method(allowed: &'static str) -> Response {
    Response::error(405, format!("this route takes only {allowed}")).with("allow", allowed)
}
