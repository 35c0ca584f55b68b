//! Compiles a config for one host: looks up secrets, and refuses what the host could not enforce.

use std::sync::Arc;

use super::directory::Directory;
use super::host::{Capabilities, Waiting};
use super::otlp::Destination;
use super::runtime::Block;
use super::session::SessionSigner;
use super::tokens::UpstreamOAuth;
use super::{Caller, Command, Config, HeaderEdits, Host, Issuer, SECRET_VARIABLE, Settings};
use crate::config::live::{NEW_SERVER_IS_A_DEPLOY, SEALING_NEEDS_SECRET, header_context};
use crate::config::{CommandTemplate, Grant, OAuth, Otlp, Server, Template, Url};
use crate::ledger::names;
use crate::mcp::{Cause, Refusal};
use crate::seal::{Sealer, is_sealed};
use crate::text::quote;

/// A config as one host serves it. It never changes.
pub(super) struct CompiledConfig {
    pub(super) settings: Settings,
    pub(super) upstreams: Vec<Arc<Upstream>>,
    pub(super) directory: Directory,
    pub(super) issuers: Vec<Issuer>,
    /// `None` with a bare policy, where the server tells callers apart itself.
    pub(super) session_signer: Option<SessionSigner>,
    pub(super) host: Capabilities,
    pub(super) warnings: Vec<String>,
    /// The live version that it is. A live config with none is not known to be in force.
    pub(super) version: Option<String>,
    /// The gateway takes this, to make its exporter.
    pub(super) otlp: Option<Destination>,
}

/// Why a config that loads cannot be served on this host. It never holds a secret's value.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct SetupError(pub(crate) Vec<String>);

/// A server, with its secrets filled in.
#[derive(Default)]
pub(crate) struct Upstream {
    /// Its index among the config's servers.
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) account: String,
    pub(super) headers: Vec<(String, String)>,
    /// `None` unless the host routes by path.
    pub(super) url: Option<Url>,
    pub(super) has_secret_url: bool,
    pub(super) service: Option<String>,
    /// `None` unless the host runs commands.
    pub(super) command: Option<Arc<Command>>,
    pub(super) passes_authorization: bool,
    pub(super) must_be_public: bool,
    pub(super) oauth: Option<UpstreamOAuth>,
}

impl Upstream {
    /// For a simulator: a server with no address.
    pub(super) fn simulated(name: &str) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            account: names::server_account(name),
            ..Self::default()
        })
    }
}

impl CompiledConfig {
    pub(super) fn new(config: Config, host: &dyn Host) -> Result<Self, SetupError> {
        Self::with_secrets(config, host, &|name| host.secret(name))
    }

    /// As [`Self::new`], with `secrets` in place of the host's own.
    pub(super) fn with_secrets(
        config: Config,
        host: &dyn Host,
        secrets: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let mut setup = Setup { host, secrets, sealer: None, errors: Vec::new() };
        setup.check_shared_memory(&config);
        let (routes_by_path, awaits_servers) = (host.routes_by_path(), config.awaits_servers());
        if config.settings.is_live || config.has_oauth() {
            setup.prepare_sealer();
        }
        let Config { settings, mut servers, grants, bare, issuers, .. } = config;
        if awaits_servers && routes_by_path {
            servers.clear();
        }
        if !routes_by_path && settings.server.is_none() {
            setup
                .error("the config has several servers: set \"server\" to the one to guard".into());
        }
        let is_served = |server: usize| routes_by_path || settings.server == Some(server);
        let upstreams = servers
            .iter()
            .enumerate()
            .map(|(index, server)| setup.upstream(index, server, is_served(index)));
        let upstreams = upstreams.collect();

        let session_signer = bare.is_none().then(|| setup.session_signer()).flatten();
        // A config that is narrowed to one caller is bare, and has that caller's grant.
        let anonymous = bare.filter(|_| grants.is_empty()).map(Grant::anonymous);
        let grants = grants.into_iter().chain(anonymous);
        let grants: Vec<_> = grants.filter(|grant| grant.server.is_none_or(is_served)).collect();
        setup.check_approvals(&grants);
        let directory = setup.directory(grants);
        let otlp = settings.otlp.as_ref().map(|otlp| setup.destination(otlp));

        if !setup.errors.is_empty() {
            return Err(SetupError(setup.errors));
        }
        let takes_every_path = !routes_by_path && settings.endpoint_paths.is_none();
        let warning = "endpoint_paths is not set, so a request for any path is taken for MCP, and \
                       gets the server's headers. Set it to the path of the MCP endpoint";
        Ok(Self {
            settings,
            upstreams,
            directory,
            issuers,
            session_signer,
            host: Capabilities::of(host),
            warnings: takes_every_path.then(|| warning.into()).into_iter().collect(),
            version: None,
            otlp,
        })
    }

    /// For a simulator, which is told who calls and which server.
    pub(super) fn simulated(settings: Settings) -> Self {
        Self {
            settings,
            upstreams: Vec::new(),
            directory: Directory::default(),
            issuers: Vec::new(),
            session_signer: None,
            host: Capabilities {
                routes_by_path: false,
                holds_head: true,
                waiting: Waiting::Never,
                asks_users: false,
                has_approvers: true,
            },
            warnings: Vec::new(),
            version: None,
            otlp: None,
        }
    }

    pub(super) fn has_grants(&self) -> bool {
        self.session_signer.is_some()
    }

    /// A freeze always denies. Not knowing the freezes does, unless the config says otherwise and is not
    /// live: a gateway that may have missed a freeze may have missed a revoked token too.
    pub(super) fn enforces(&self, block: Block) -> bool {
        block != Block::FreezesUnknown
            || !self.settings.allows_when_freezes_unknown
            || self.settings.is_live
    }

    pub(super) fn check_body_size(&self, bytes: usize) -> Result<(), Refusal> {
        let most = self.settings.max_body_bytes;
        let too_large = || {
            Refusal::new(
                Cause::TooLarge,
                format!("The body is larger than max_body_bytes ({most})."),
            )
        };
        if bytes > most { Err(too_large()) } else { Ok(()) }
    }
}

impl Upstream {
    /// Whether a request to it carries something that only the gateway has.
    pub(super) fn has_credentials(&self) -> bool {
        !self.headers.is_empty()
            || self.has_secret_url
            || self.service.is_some()
            || self.oauth.is_some()
    }

    pub(super) fn add_credentials(&self, edits: &mut HeaderEdits) {
        self.headers.iter().for_each(|(name, value)| edits.set(name.clone(), value.clone()));
    }
}

/// Collects every error, so that an operator can mend them all at once.
struct Setup<'h> {
    host: &'h dyn Host,
    secrets: &'h dyn Fn(&str) -> Option<String>,
    /// Set if the config is live, or signs in to a server.
    sealer: Option<Sealer>,
    errors: Vec<String>,
}

impl Setup<'_> {
    /// A host is asked only for the secrets of the servers that it serves.
    fn upstream(&mut self, index: usize, server: &Server, is_served: bool) -> Arc<Upstream> {
        let Server { name, headers, service, .. } = server;
        let headers = headers.iter().filter(|_| is_served);
        let headers = headers.map(|(name, value)| (name.clone(), self.header(server, name, value)));
        let headers = headers.collect();
        if server.is_registered && !self.host.routes_by_path() {
            self.error(format!("the server {} is new: {NEW_SERVER_IS_A_DEPLOY}", quote(name)));
        }
        let command = server.command.as_ref().filter(|_| self.host.runs_commands());
        let command = command.map(|command| self.command(name, command).into());
        let needs_url = self.host.routes_by_path() && command.is_none();
        let url = needs_url.then(|| self.url(server)).flatten();
        Arc::new(Upstream {
            index,
            passes_authorization: server.passes_authorization,
            must_be_public: server.must_be_public,
            oauth: server
                .oauth
                .as_ref()
                .filter(|_| is_served)
                .and_then(|it| self.oauth(server, it)),
            name: name.clone(),
            account: names::server_account(name),
            headers,
            has_secret_url: url.is_some() && server.url.iter().any(|url| url.literal().is_none()),
            url,
            service: service.clone(),
            command,
        })
    }

    fn header(&mut self, server: &Server, name: &str, value: &Template) -> String {
        let sealed = value.literal().filter(|text| is_sealed(text));
        let Some((sealed, sealer)) = sealed.zip(self.sealer.as_ref()) else {
            return value.fill(|secret| self.secret(secret));
        };
        let opened =
            server.literal_url().and_then(|url| sealer.open(&header_context(&url, name), sealed));
        opened.unwrap_or_else(|| {
            self.error(format!(
                "the header {} of the server {} was sealed for another origin, or with another \
                 {SECRET_VARIABLE}",
                quote(name),
                quote(&server.name),
            ));
            String::new()
        })
    }

    fn oauth(&mut self, server: &Server, oauth: &OAuth) -> Option<UpstreamOAuth> {
        let (name, account) = (quote(&server.name), server.login_account());
        if !self.host.keeps_approvals() {
            self.error(format!(
                "the server {name} has oauth, and this host has no ledger to keep its tokens"
            ));
        } else if account.is_none() {
            self.error(format!("the server {name} has oauth, and so needs its url in the config"));
        }
        Some(UpstreamOAuth {
            account: account?,
            owner: oauth.owner.clone(),
            grant: oauth.grant,
            per_caller: oauth.per_caller,
            subject_token: oauth.subject_token.as_ref().map(|it| it.fill(|name| self.secret(name))),
            sealer: self.sealer.clone()?,
        })
    }

    fn destination(
        &mut self,
        Otlp { endpoint, headers, service_name, cluster }: &Otlp,
    ) -> Destination {
        let headers =
            headers.iter().map(|(name, value)| (name.clone(), value.fill(|it| self.secret(it))));
        Destination {
            endpoint: endpoint.clone(),
            headers: headers.collect(),
            service_name: service_name.clone(),
            cluster: cluster.clone(),
        }
    }

    fn prepare_sealer(&mut self) {
        self.sealer = Sealer::new(self.secrets);
        if self.sealer.is_none() {
            self.error(SEALING_NEEDS_SECRET.into());
        }
    }

    fn command(&mut self, server: &str, template: &CommandTemplate) -> Command {
        let mut fill = |template: &Template| template.fill(|name| self.variable(name));
        Command {
            server: server.into(),
            program: fill(&template.program),
            args: template.args.iter().map(&mut fill).collect(),
            env: template.env.iter().map(|(name, value)| (name.clone(), fill(value))).collect(),
            cwd: template.cwd.as_ref().map(fill),
        }
    }

    fn url(&mut self, Server { name, url, service, command, .. }: &Server) -> Option<Url> {
        let errors = self.errors.len();
        let url = match (url, service) {
            (Some(url), _) => Url::parse(&url.fill(|secret| self.secret(secret))),
            (None, Some(_)) => Url::parse("https://service.invalid/mcp"),
            (None, None) if command.is_some() => {
                Err("is missing: only `toolweir serve` and `toolweir run` start a \"command\"")
            }
            (None, None) => Err("is missing: give the server a \"url\" or a \"service\""),
        };
        if let Err(flaw) = url.as_ref().map_err(|flaw| *flaw)
            && self.errors.len() == errors
        {
            self.error(format!("the URL of the server {} {flaw}", quote(name)));
        }
        url.ok()
    }

    fn variable(&mut self, name: &str) -> String {
        // A secret that was read from a file usually ends in a line feed.
        let value = (self.secrets)(name).unwrap_or_default().trim().to_owned();
        if value.is_empty() {
            self.error(format!("the secret {name} is not set"));
        }
        value
    }

    /// A variable that goes into a header or a URL.
    fn secret(&mut self, name: &str) -> String {
        let value = self.variable(name);
        if !value.bytes().all(|b| b.is_ascii_graphic() || b == b' ') {
            self.error(format!("the secret {name} has a character that a header cannot hold"));
        }
        value
    }

    fn session_signer(&mut self) -> Option<SessionSigner> {
        let session_signer =
            SessionSigner::new((self.secrets)(SECRET_VARIABLE).unwrap_or_default().trim());
        if session_signer.is_none() && !self.errors.iter().any(|it| it == SEALING_NEEDS_SECRET) {
            self.error(format!(
                "with grants, the secret {SECRET_VARIABLE} must be set to 16 or more random characters"
            ));
        }
        session_signer
    }

    fn directory(&mut self, grants: Vec<Grant>) -> Directory {
        let mut directory = Directory::default();
        for grant in grants {
            if !grant.spiffe_ids.is_empty() && !self.host.sees_peers() {
                let name = quote(&grant.name);
                self.error(format!(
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

    /// A host that guards one server and has no ledger would never see the notes made for another.
    fn check_shared_memory(&mut self, config: &Config) {
        if self.host.routes_by_path() || self.host.keeps_approvals() {
            return;
        }
        let spanning = config.grants.chunk_by(|a, b| a.name == b.name).filter(|it| it.len() > 1);
        for grant in spanning.flatten().filter(|grant| grant.server == config.settings.server) {
            if let Some(note) = config.note_from_elsewhere(grant) {
                self.error(format!(
                    "the grant {} reads the note {}, which calls to another server make, and this \
                     host has no ledger to share notes through",
                    quote(&grant.name),
                    quote(note),
                ));
            }
        }
    }

    fn check_approvals(&mut self, grants: &[Grant]) {
        if self.host.keeps_approvals() {
            return;
        }
        let mut policies: Vec<_> = grants.iter().map(|grant| &grant.policy).collect();
        policies.sort_by_key(|named| &named.name);
        policies.dedup_by_key(|named| &named.name);
        for named in policies {
            let rule = match self.host.asks_users() {
                true => named.policy.approver_rule(),
                false => named.policy.approval_rule(),
            };
            if let Some(rule) = rule {
                self.error(format!(
                    "the policy {} asks for approval at {}, and this host has no ledger to keep approvals in",
                    quote(&named.name),
                    quote(rule.as_str()),
                ));
            }
        }
    }

    fn error(&mut self, error: String) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}
