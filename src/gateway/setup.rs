//! From a config to a gateway: looks up secrets, and refuses what the host could not enforce.

use std::sync::Arc;

use super::{Caller, Config, Directory, Fleet, Gateway, SECRET_VARIABLE, Sealer};
use crate::config::{Grant, Server, Url};
use crate::ledger::names;
use crate::text::quote;

/// What a gateway needs to know of the place where it runs.
pub trait Host {
    /// The value for a `${NAME}`.
    fn secret(&self, name: &str) -> Option<String>;

    /// Random bits, which set this gateway's request ids apart from every other's.
    fn random(&self) -> u64;

    /// Whether a request's path picks its server, and the host sends it to that server's URL.
    /// Otherwise there is one server to guard, and routing is someone else's job.
    fn routes_by_path(&self) -> bool {
        false
    }

    /// Whether it can tell the SPIFFE id in a client's certificate.
    fn sees_peers(&self) -> bool {
        false
    }

    /// Whether its ledger keeps approvals where a person can decide on them.
    fn keeps_approvals(&self) -> bool {
        false
    }

    /// Whether it keeps an audit log and freezes. Such a host must send [`Gateway::next_batch`]
    /// and [`Gateway::freeze_request`].
    fn keeps_log(&self) -> bool {
        false
    }
}

/// Why a config that loads cannot be served on this host. It never holds a secret's value.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct SetupError(pub(crate) Vec<String>);

/// A server, with its secrets filled in.
#[derive(Default)]
pub(super) struct Upstream {
    /// Among the config's servers.
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) account: String,
    pub(super) headers: Vec<(String, String)>,
    /// Only where the host routes.
    pub(super) url: Option<Url>,
    pub(super) service: Option<String>,
    pub(super) passes_authorization: bool,
}

impl Gateway {
    /// Readies a config to be served by `host`.
    pub fn new(config: Config, host: &dyn Host) -> Result<Arc<Self>, SetupError> {
        let Config { settings, servers, grants, bare, issuers, .. } = config;
        let mut setup = Setup { host, faults: Vec::new() };
        let routes_by_path = host.routes_by_path();
        if !routes_by_path && settings.server.is_none() {
            setup
                .fault("the config has several servers: set \"server\" to the one to guard".into());
        }
        let is_served = |server: usize| routes_by_path || settings.server == Some(server);
        let upstreams = servers
            .iter()
            .enumerate()
            .map(|(index, server)| setup.upstream(index, server, is_served(index)));
        let upstreams = upstreams.collect();

        let sealer = bare.is_none().then(|| setup.sealer()).flatten();
        let grants = grants.into_iter().chain(bare.map(Grant::anonymous));
        let grants: Vec<_> = grants.filter(|grant| grant.server.is_none_or(is_served)).collect();
        setup.check_approvals(&grants);
        let directory = setup.directory(grants);

        if !setup.faults.is_empty() {
            return Err(SetupError(setup.faults));
        }
        Ok(Arc::new(Self {
            settings,
            upstreams,
            directory,
            issuers,
            sealer,
            routes_by_path,
            fleet: host.keeps_log().then(Fleet::default),
            buffered: 0.into(),
            seed: host.random(),
            exchanges: 0.into(),
        }))
    }
}

struct Setup<'h> {
    host: &'h dyn Host,
    faults: Vec<String>,
}

impl Setup<'_> {
    /// A host is asked only for the secrets of the servers that it serves.
    fn upstream(&mut self, index: usize, server: &Server, is_served: bool) -> Arc<Upstream> {
        let Server { name, headers, service, .. } = server;
        let headers = headers.iter().filter(|_| is_served);
        let headers = headers
            .map(|(header, value)| (header.clone(), value.fill(|secret| self.secret(secret))));
        Arc::new(Upstream {
            index,
            passes_authorization: server.passes_authorization,
            name: name.clone(),
            account: names::server_account(name),
            headers: headers.collect(),
            url: self.host.routes_by_path().then(|| self.url(server)).flatten(),
            service: service.clone(),
        })
    }

    fn url(&mut self, Server { name, url, service, .. }: &Server) -> Option<Url> {
        let faults = self.faults.len();
        let url = match (url, service) {
            (Some(url), _) => Url::parse(&url.fill(|secret| self.secret(secret))),
            (None, Some(_)) => Url::parse("https://service.invalid/mcp"),
            (None, None) => Err("is missing: give the server a \"url\" or a \"service\""),
        };
        if let Err(flaw) = url.as_ref().map_err(|flaw| *flaw)
            && self.faults.len() == faults
        {
            self.fault(format!("the URL of the server {} {flaw}", quote(name)));
        }
        url.ok()
    }

    fn secret(&mut self, name: &str) -> String {
        // A secret that was read from a file usually ends in a line feed.
        let value = self.host.secret(name).unwrap_or_default().trim().to_owned();
        if value.is_empty() {
            self.fault(format!("the secret {name} is not set"));
        } else if !value.bytes().all(|b| b.is_ascii_graphic() || b == b' ') {
            self.fault(format!("the secret {name} has a character that a header cannot hold"));
        }
        value
    }

    fn sealer(&mut self) -> Option<Sealer> {
        let sealer = Sealer::new(self.host.secret(SECRET_VARIABLE).unwrap_or_default().trim());
        if sealer.is_none() {
            self.fault(format!(
                "with grants, the secret {SECRET_VARIABLE} must be set to 16 or more random characters"
            ));
        }
        sealer
    }

    fn directory(&mut self, grants: Vec<Grant>) -> Directory {
        let mut directory = Directory::default();
        for grant in grants {
            if !grant.spiffe_ids.is_empty() && !self.host.sees_peers() {
                let name = quote(&grant.name);
                self.fault(format!(
                    "the grant {name} has a spiffe_id, which only Envoy can verify"
                ));
            }
            match grant.server {
                Some(_) => directory.add(grant.into()),
                None => directory.anonymous = Some(Caller::of(grant.into()).into()),
            }
        }
        directory
    }

    fn check_approvals(&mut self, grants: &[Grant]) {
        if self.host.keeps_approvals() {
            return;
        }
        let mut policies: Vec<_> = grants.iter().map(|grant| &grant.policy).collect();
        policies.sort_by_key(|named| &named.name);
        policies.dedup_by_key(|named| &named.name);
        for named in policies {
            if let Some(rule) = named.policy.approval_rule() {
                self.fault(format!(
                    "the policy {} asks for approval at {}, and this host has no ledger to keep approvals in",
                    quote(&named.name),
                    quote(rule.as_str()),
                ));
            }
        }
    }

    fn fault(&mut self, fault: String) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}
