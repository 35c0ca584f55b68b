//! What is live, which versions came before, and which gateways run which.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{LiveRequest, ask, read, rejected};
use crate::admin::http::{Query, Reply};
use crate::admin::request::unreadable;
use crate::admin::{Backend, Fault, Response};
use crate::authoring::diff::{Change as Verdict, ConfigDiff, Row};
use crate::authoring::draft::Draft;
use crate::config::{Config, DEPLOYED, Grant, OAuthGrant, Server, token_id};
use crate::document::Source;
use crate::ledger::lease::Lease;
use crate::ledger::names::CONTROL;
use crate::ledger::version::{Form, Version, VersionId};
use crate::ledger::{Change, Outcome};
use crate::text::quote;

/// The least of a hash that names a version.
const MIN_HASH_CHARS: usize = 4;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct Overview<'a> {
    /// The hash of the newest version, which the next must name as the one that it replaces.
    newest: Option<&'a str>,
    /// The hash of the version in force, or `deployed`.
    in_force: &'a str,
    /// Why that version does not load. The rest is then that of the deployed config.
    problem: Option<&'a str>,
    is_bare: bool,
    /// Whether the gateway routes by path, and so can take new servers.
    routes_by_path: bool,
    public_url: Option<String>,
    servers: Vec<ShownServer<'a>>,
    policies: Vec<&'a str>,
    grants: Vec<ShownGrant<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LiveServer"))]
struct ShownServer<'a> {
    name: &'a str,
    /// The rest of its URL may hold a secret.
    origin: Option<String>,
    /// The names of the headers that it is sent.
    headers: Vec<&'a str>,
    oauth: Option<OAuthGrant>,
    is_deployed: bool,
    /// Where a caller puts its token.
    token_header: &'static str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LiveGrant"))]
struct ShownGrant<'a> {
    name: &'a str,
    /// Each of its servers, with the policy there.
    policies: Vec<(&'a str, &'a str)>,
    known_by: &'static str,
    token_ids: Vec<String>,
    expires: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct Versions<'a> {
    in_force: &'a str,
    /// Newest first.
    versions: Vec<ShownVersion>,
    gateways: Vec<GatewayGroup>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Version"))]
struct ShownVersion {
    hash: String,
    by: String,
    time: String,
    summary: String,
    reason: Option<String>,
    /// Whether the deployed policies or grants have changed since it was made.
    is_of_other_deploy: bool,
}

/// The gateways that say the same. Each thread of an Envoy counts, as does each isolate of a Worker.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct GatewayGroup {
    count: usize,
    /// A hash, or `deployed`. It is null for those that deny every call, or do not follow versions.
    version: Option<String>,
    /// Why they do not run the version in force.
    behind: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Comparison {
    change: Verdict,
    may_be_looser: bool,
    /// Whether what some limit has counted so far may be forgotten.
    may_reset_counters: bool,
    rows: Vec<Row>,
}

impl Comparison {
    pub(super) fn between(old: &Config, new: &Config) -> Result<Self, Response> {
        let diff = ConfigDiff::between(old, new, None).map_err(rejected)?;
        Ok(Self {
            change: diff.whole.change,
            may_be_looser: diff.whole.may_be_looser,
            may_reset_counters: diff.may_reset_counters(),
            rows: diff.rows(true),
        })
    }
}

impl<B: Backend> LiveRequest<'_, B> {
    pub(super) fn overview(&self) -> Response {
        let (config, routes_by_path) = (&self.current.config, self.live.routes_by_path);
        let has_none = routes_by_path && config.awaits_servers();
        let grants = config.grants.chunk_by(|a, b| a.name == b.name);
        Response::json(&Overview {
            newest: self.newest(),
            in_force: self.in_force(),
            problem: self.current.problem.as_deref(),
            is_bare: config.is_bare(),
            routes_by_path,
            public_url: config.settings.public_url.as_ref().map(ToString::to_string),
            servers: config.servers.iter().filter(|_| !has_none).map(show_server).collect(),
            policies: config.policies().map(|(name, _)| name).collect(),
            grants: grants.filter_map(|places| show_grant(places, config)).collect(),
        })
    }

    pub(super) async fn versions(&self) -> Reply {
        let (versions, leases) = self.history().await?;
        let mut groups = BTreeMap::<_, usize>::new();
        for (_, lease) in leases {
            *groups.entry(self.standing(lease)).or_default() += 1;
        }
        let group = |((version, behind), count)| GatewayGroup { count, version, behind };
        let show = |Version { id, by, time, summary, reason }| ShownVersion {
            is_of_other_deploy: id.base != self.live.deployed.base,
            hash: id.hash,
            time: time.to_string(),
            by,
            summary,
            reason,
        };
        Ok(Response::json(&Versions {
            in_force: self.in_force(),
            versions: versions.into_iter().map(show).collect(),
            gateways: groups.into_iter().map(group).collect(),
        }))
    }

    pub(super) async fn text(&self, query: &Query) -> Reply {
        #[derive(Serialize)]
        struct Text<'a> {
            text: &'a str,
        }
        let draft = self.draft_of(query.get("version")).await?;
        Ok(Response::json(&Text { text: draft.text() }))
    }

    /// Each side is as it was made, with the tokens that have been revoked since.
    pub(super) async fn compare(&self, query: &Query) -> Reply {
        let mut configs = Vec::new();
        for side in ["old", "new"] {
            let id = self.find(query.get(side)).await?;
            let bundle = read(self.request.backend, id.as_ref(), Form::Bundle).await?.document;
            let config = self.live.deployed.with(bundle.as_deref(), &BTreeSet::new());
            configs.push(config.map_err(|errors| {
                rejected(format!("the {side} version no longer loads: {}", errors.first_error()))
            })?);
        }
        let [old, new] = configs.as_slice() else { return Err(unreadable(CONTROL).into()) };
        Ok(Response::json(&Comparison::between(old, new)?))
    }

    pub(super) fn newest(&self) -> Option<&str> {
        self.current.head.newest().map(|id| &*id.hash)
    }

    pub(super) fn in_force(&self) -> &str {
        self.current.id.as_ref().map_or(DEPLOYED, |id| &id.hash)
    }

    /// The text of a version, which is by default the one in force. That one has no revoked token.
    pub(super) async fn draft_of(&self, hash: Option<&str>) -> Result<Draft, Response> {
        let deployed = &self.live.deployed;
        let id = self.find(hash).await?;
        let draft = match read(self.request.backend, id.as_ref(), Form::Text).await?.document {
            Some(text) => Draft::parse(Source::new("live.yaml", text)).map_err(rejected)?,
            None => Draft::of_tree(&deployed.live_part(deployed.document())).map_err(rejected)?,
        };
        match hash {
            Some(_) => Ok(draft),
            None => Ok(super::edit::without_revoked(draft, &self.current.revoked)?.0),
        }
    }

    /// The version that a hash or the start of one names, or `None` for the deployed config.
    pub(super) async fn find(&self, hash: Option<&str>) -> Result<Option<VersionId>, Response> {
        let start = match hash.map(str::trim) {
            None => return Ok(self.current.id.clone()),
            Some(DEPLOYED) => return Ok(None),
            Some(start) => start.to_ascii_lowercase(),
        };
        let ids = self.history().await?.0.into_iter().map(|version| version.id);
        let mut found =
            ids.filter(|id| start.len() >= MIN_HASH_CHARS && id.hash.starts_with(&start));
        match (found.next(), found.next()) {
            (Some(id), None) => Ok(Some(id)),
            (Some(_), Some(_)) => {
                Err(Response::error(400, format!("several versions start with {start}")))
            }
            (None, _) => Err(Response::error(
                404,
                format!("no version that is kept has the hash {}", quote(&start)),
            )),
        }
    }

    async fn history(&self) -> Result<(Vec<Version>, Vec<(String, Lease)>), Fault> {
        match ask(self.request.backend, Change::Versions).await? {
            Outcome::Versions(versions, leases) => Ok((versions, leases)),
            _ => Err(unreadable(CONTROL)),
        }
    }

    /// Which version the holder of a lease runs, and why that is not the one in force.
    fn standing(&self, lease: Lease) -> (Option<String>, Option<String>) {
        let Some(running) = lease.running else {
            return (None, Some("its config is not live, or it is still starting".into()));
        };
        let behind = match running.problem {
            Some(problem) => Some(problem),
            None if running.base != self.live.deployed.base => {
                Some("its deployed policies or grants are not those of this ledger's config".into())
            }
            None if running.version.as_deref() == Some(self.in_force()) => None,
            None => Some("it has not fetched the version yet".into()),
        };
        (running.version, behind)
    }
}

fn show_server(server: &Server) -> ShownServer<'_> {
    ShownServer {
        name: &server.name,
        origin: server.literal_url().map(|url| url.origin()),
        headers: server.headers.iter().map(|(name, _)| name.as_str()).collect(),
        oauth: server.oauth.as_ref().map(|oauth| oauth.grant),
        is_deployed: !server.is_registered,
        token_header: crate::config::token_header(server.passes_authorization),
    }
}

/// `places` has the grant once for each of its servers.
fn show_grant<'c>(places: &'c [Grant], config: &'c Config) -> Option<ShownGrant<'c>> {
    let Grant { name, tokens, jwt, spiffe_ids, expires, .. } = places.first()?;
    let place = |it: &'c Grant| Some((&*config.servers.get(it.server?)?.name, &*it.policy.name));
    Some(ShownGrant {
        name,
        policies: places.iter().filter_map(place).collect(),
        known_by: match (jwt, spiffe_ids.as_slice()) {
            (Some(_), _) => "jwt",
            (None, []) => "token",
            (None, _) => "spiffe_id",
        },
        token_ids: tokens.iter().map(token_id).collect(),
        expires: expires.map(|time| time.to_string()),
    })
}
