//! The document that a host loads: a bare policy, or servers, policies and grants.

mod admins;
mod command;
mod grant;
mod identity;
pub(crate) mod live;
mod oauth;
mod otlp;
mod server;
mod settings;
#[cfg(feature = "authoring")]
pub(crate) mod sign_in;
mod url;

use std::sync::Arc;

pub use admins::{ADMIN_TOKEN_VARIABLE, AdminSettings, Role};
pub(crate) use admins::{Admin, Assignment, BUILT_IN_ADMIN, KnownNames};
pub(crate) use command::CommandTemplate;
pub(crate) use grant::{Grant, token_digest, token_id};
pub use identity::Issuer;
pub(crate) use live::{DEPLOYED, Deployed};
#[cfg(feature = "authoring")]
pub(crate) use oauth::OAUTH_GRANTS;
pub(crate) use oauth::{ClientTemplate, OAuth, OAuthGrant, SIGN_IN_PAGES, resource_of};
pub(crate) use otlp::Otlp;
pub(crate) use server::{Server, Template, token_header};
pub use settings::{AuditSink, Settings};
pub(crate) use url::Url;
pub use url::is_public_address;

use crate::document::{Diagnostic, Diagnostics, Fields, Member, Node, Reader, Source, Value};
use crate::policy::{Include, Loader, Policy, no_files, read_version};
use crate::text::quote;

/// What a bare policy calls its one grant, and a config without `servers` its one server.
pub(crate) const ANONYMOUS: &str = "anonymous";
pub(crate) const DEFAULT: &str = "default";

/// A config that has been checked, with its policies compiled. Its secrets are not looked up yet.
#[derive(Debug)]
pub struct Config {
    pub(crate) settings: Settings,
    /// Never empty.
    pub(crate) servers: Vec<Server>,
    pub(crate) policies: Vec<Arc<NamedPolicy>>,
    pub(crate) grants: Vec<Grant>,
    /// The policy of every caller, if the config is a bare one.
    pub(crate) bare: Option<Arc<NamedPolicy>>,
    pub(crate) issuers: Vec<Issuer>,
    /// Set if stored versions may replace its policies and grants.
    pub(crate) live: Option<Arc<Deployed>>,
    pub(crate) admin: AdminSettings,
    /// The parsed document, with each policy in place of its path.
    document: Node,
}

#[derive(Debug, Default)]
pub(crate) struct NamedPolicy {
    pub(crate) name: String,
    pub(crate) policy: Policy,
    /// Whether some response may have to be read, so that none may be compressed.
    pub(crate) reads_responses: bool,
}

impl NamedPolicy {
    pub(crate) fn new(name: &str, policy: Policy) -> Arc<Self> {
        let reads_responses = policy.reads_results() || policy.watches_answers();
        Arc::new(Self { name: name.into(), policy, reads_responses })
    }
}

impl Config {
    /// Loads a config that is complete in itself, and gives the warnings about it too.
    pub fn load(source: &Source) -> Result<(Self, Vec<Diagnostic>), Diagnostics> {
        Self::load_with(source, no_files)
    }

    /// Loads a config that names other files: policies, and lists. `include` reads one, by a path
    /// that is relative to the config's own folder, or says why it cannot.
    pub fn load_with(
        source: &Source,
        mut include: impl FnMut(&str) -> Result<Source, String>,
    ) -> Result<(Self, Vec<Diagnostic>), Diagnostics> {
        let root = source.parse()?;
        let mut reader = Reader::new(source);
        let config = Self::from_tree(&mut reader, &root, &mut include, true);
        reader.finish(config)
    }

    /// What is set beside the policies.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The names of the servers.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    /// The policies, by name. A bare one is called `default`.
    pub fn policies(&self) -> impl Iterator<Item = (&str, &Policy)> {
        self.policies.iter().map(|named| (named.name.as_str(), &named.policy))
    }

    /// The names of the grants. A bare policy has none.
    pub fn grants(&self) -> impl Iterator<Item = &str> {
        let by_name = self.grants.chunk_by(|a, b| a.name == b.name);
        by_name.filter_map(|servers| Some(servers.first()?.name.as_str()))
    }

    /// What the config says to the admin API.
    #[doc(hidden)]
    pub fn admin_settings(&self) -> AdminSettings {
        self.admin.clone()
    }

    /// Whether this is a bare policy, which every caller shares.
    pub fn is_bare(&self) -> bool {
        self.bare.is_some()
    }

    /// Removes a bare config's policy from every part that shares it, and gives it.
    pub(crate) fn take_bare_policy(&mut self) -> Option<NamedPolicy> {
        let bare = self.bare.take()?;
        self.policies.clear();
        self.admin.assignments.clear();
        Arc::into_inner(bare)
    }

    /// The config and its policies as one JSON document in ASCII, which [`Self::load`] reads.
    pub fn bundle(&self) -> String {
        self.document.pretty()
    }

    /// The config as it is written, with each policy in place of its path.
    #[cfg(feature = "authoring")]
    pub(crate) fn document(&self) -> &Node {
        &self.document
    }

    /// A note that a grant's policy reads, and that its policy for another server writes.
    pub(crate) fn note_from_elsewhere<'c>(&'c self, grant: &'c Grant) -> Option<&'c str> {
        let others =
            self.grants.iter().filter(|it| it.name == grant.name && it.server != grant.server);
        let rules = others.flat_map(|other| other.policy.policy.all_rules());
        let mut written = rules.flat_map(|rules| &rules.remember).map(|rule| rule.name.as_str());
        written.find(|name| grant.policy.policy.notes_read().any(|read| read == *name))
    }

    /// [`Self::bundle`], with the values under some keys added or replaced.
    #[cfg(feature = "authoring")]
    pub(crate) fn bundle_with<'k>(
        &self,
        settings: impl IntoIterator<Item = (Vec<&'k str>, Value)>,
    ) -> String {
        let mut document = self.document.clone();
        settings.into_iter().for_each(|(path, value)| document.set(&path, value));
        document.pretty()
    }

    /// `is_deployed` is false for what a live version makes of a deployed config.
    pub(crate) fn from_tree(
        reader: &mut Reader<'_>,
        root: &Node,
        include: Include<'_>,
        is_deployed: bool,
    ) -> Option<Self> {
        let read =
            |reader: &mut Reader<'_>, it: &mut Fields<'_>| Self::read(reader, it, root, include);
        let mut config = reader.object(root, read)?;
        config.check_oauth(reader, root);
        #[cfg(feature = "authoring")]
        config.settle_sign_in();
        if config.settings.is_live && is_deployed {
            config.live = Some(Deployed::of(&config).into());
            config.admin.live.clone_from(&config.live);
        }
        Some(config)
    }

    /// Whether a gateway needs `TOOLWEIR_SECRET` to serve it.
    #[cfg(feature = "authoring")]
    pub(crate) fn needs_secret(&self) -> bool {
        !self.is_bare() || self.settings.is_live || self.has_oauth()
    }

    pub(crate) fn has_oauth(&self) -> bool {
        self.servers.iter().any(|server| server.oauth.is_some())
    }

    /// The origins at which a live server may be private, or plain HTTP.
    fn private_origins(&self) -> Vec<String> {
        let deployed = self.servers.iter().filter(|server| !server.is_registered);
        let own = deployed.filter_map(|server| Some(server.literal_url()?.normal_origin()));
        own.chain(self.settings.allow_private_origins.clone()).collect()
    }

    /// A caller's own login needs callers to be told apart, and a page to send them to.
    fn check_oauth(&self, reader: &mut Reader<'_>, root: &Node) {
        let (flaw, help) = match &self.settings.public_url {
            _ if self.is_bare() => ("grants", "under a bare policy all clients are one caller"),
            None => ("public_url", "the sign-in page is on that origin"),
            Some(_) => return,
        };
        for server in
            self.servers.iter().filter(|it| it.oauth.as_ref().is_some_and(|it| it.per_caller))
        {
            let node = root.get("servers").and_then(|all| all.get(&server.name)?.get("oauth"));
            reader.error(&node.unwrap_or(root).span, format!("per_caller needs {flaw}")).help(help);
        }
    }

    /// Whether it is live and has no `servers`, so that on a host that routes it has none yet.
    pub(crate) fn awaits_servers(&self) -> bool {
        self.settings.is_live
            && self.document.get("servers").is_none_or(|it| it.members().is_empty())
    }

    fn read(
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        root: &Node,
        include: Include<'_>,
    ) -> Option<Self> {
        read_version(reader, fields);
        let servers = server::servers(reader, fields.optional("servers"));
        let settings = Settings::read(reader, fields, &servers);
        let mut config = Self {
            settings,
            servers,
            policies: Vec::new(),
            grants: Vec::new(),
            bare: None,
            issuers: Vec::new(),
            live: None,
            admin: AdminSettings::default(),
            document: Node { span: 0..0, value: Value::Null },
        };

        let mut loader = Loader::new(reader, include);
        let has = |key| root.get(key).is_some();
        let needs_policy = !has("servers") && !config.settings.is_live;
        if !has("grants") && !has("policies") && (has("default") || has("tools") || needs_policy) {
            let (policy, bundled) = loader.bare_policy(reader, fields, root).unzip();
            config.document = bundled.unwrap_or_else(|| root.clone());
            config.bare = Some(NamedPolicy::new(DEFAULT, policy.unwrap_or_default()));
            config.policies.extend(config.bare.clone());
        } else {
            config.document = root.clone();
            config.read_grants(reader, fields, &mut loader);
        }
        loader.finish(reader);
        config.admin = admins::read(reader, fields, &config);
        Some(config)
    }

    fn read_grants(
        &mut self,
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        loader: &mut Loader<'_>,
    ) {
        let mut bundled = Vec::new();
        for member in reader.entries(fields.optional("policies")) {
            check_name(reader, member);
            // A policy with errors keeps its name, so that its grants raise no second error.
            let (policy, node) = loader.policy(reader, &member.node).unzip();
            self.policies.push(NamedPolicy::new(&member.key, policy.unwrap_or_default()));
            bundled.extend(node.map(|node| Member { node, ..member.clone() }));
        }
        self.document.set(&["policies"], Value::Object(bundled));
        self.issuers = identity::issuers(reader, fields.optional("issuers"));
        self.grants = grant::grants(reader, fields.optional("grants"), self);
    }
}

/// Allows only names that are safe in URLs, metrics, logs and commands.
fn check_name(reader: &mut Reader<'_>, Member { key, key_span, .. }: &Member) {
    let is_plain =
        |c: char| c.is_alphanumeric() || "-_.@:+ ".contains(c) && !crate::text::is_invisible(c);
    if key.is_empty() || key.len() > 128 || key.trim() != key || !key.chars().all(is_plain) {
        reader
            .error(key_span, format!("{} cannot be a name", quote(key)))
            .help("use up to 128 letters, digits and - _ . @ : +");
    }
}

#[cfg(test)]
mod tests;
