//! Live config: which part of a deployed config a stored version replaces, and how the two merge.
//!
//! The admin API and every gateway merge with the same checks, so that not even a store that has
//! been tampered with can make a gateway read a secret, run a program or trust another admin.

use std::collections::BTreeSet;

use super::{Config, Server, Url, token_digest};
use crate::document::{
    Diagnostic, Diagnostics, Member, Node, Reader, Source, Span, Value, canonical_object,
};
use crate::policy::{POLICY_KEYS, no_files};
use crate::text::{fingerprint, quote};

/// What records and reports call the version of a gateway that runs its deployed config.
pub(crate) const DEPLOYED: &str = "deployed";

pub(crate) const SEALING_NEEDS_SECRET: &str = "with \"live\" or \"oauth\", the secret TOOLWEIR_SECRET must be set to 16 or more random characters";
pub(crate) const NEW_SERVER_IS_A_DEPLOY: &str =
    "Envoy's routes belong to its control plane, so there a new server is a deploy";

/// A deployed config that has `live: true`.
#[derive(Debug)]
pub(crate) struct Deployed {
    /// Its spans are empty, so that no diagnostic takes them for places in a version's text.
    document: Node,
    /// A fingerprint of its policies and grants. A version holds only where this is the same as
    /// when it was made, so a deploy that changes them takes over from the versions before it.
    pub(crate) base: String,
    pub(crate) is_bare: bool,
    /// The origins at which a live server may be private, or be reached by plain HTTP.
    private_origins: Vec<String>,
}

/// Whether a version holds this top-level key.
pub(crate) fn is_live_key(key: &str) -> bool {
    ["policies", "grants"].contains(&key) || POLICY_KEYS.contains(&key)
}

/// What a header's value is sealed to, so that it cannot be sent to another origin.
pub(crate) fn header_context(url: &Url, header: &str) -> String {
    format!("header {} {}", url.normal_origin(), header.to_ascii_lowercase())
}

/// The same for a server's `client_secret`, which is bound to its `issuer` too.
#[cfg(feature = "authoring")]
pub(crate) fn client_secret_context(url: &Url, issuer: Option<&str>) -> String {
    format!("client_secret {} {}", url.normal_origin(), issuer.unwrap_or_default())
}

impl Deployed {
    pub(super) fn of(config: &Config) -> Self {
        let hashes = config.policies.iter().map(|it| (&*it.name, it.policy.hash().to_owned()));
        let grants = config.document.get("grants").map_or("{}".into(), Node::canonical);
        let base = fingerprint(format!("{} {grants}", canonical_object(hashes)).as_bytes());
        let mut document = config.document.clone();
        document.forget_spans();
        Self {
            document,
            base,
            is_bare: config.is_bare(),
            private_origins: config.private_origins(),
        }
    }

    pub(crate) fn server(&self, name: &str) -> Option<&Node> {
        self.document.get("servers")?.get(name)
    }

    /// The config that a stored bundle makes of this one, or with no bundle this one itself. The
    /// tokens in `revoked` open nothing in it.
    pub(crate) fn with(
        &self,
        bundle: Option<&str>,
        revoked: &BTreeSet<String>,
    ) -> Result<Config, Diagnostics> {
        let source = Source::new("the live version", bundle.unwrap_or_default());
        let root = if bundle.is_some() { source.parse()? } else { self.document.clone() };
        let (mut config, _) = self.merge(&source, &root)?;
        for grant in &mut config.grants {
            grant.tokens.retain(|hash| !revoked.contains(&token_digest(hash)));
        }
        #[cfg(feature = "authoring")]
        config.settle_sign_in();
        Ok(config)
    }

    /// Loads this config with the policies, the grants and the further servers of `version`. Any
    /// other key there is ignored, and so is a server that has the name of a deployed one.
    pub(crate) fn merge(
        &self,
        source: &Source,
        version: &Node,
    ) -> Result<(Config, Vec<Diagnostic>), Diagnostics> {
        let mut reader = Reader::new(source);
        let registered = version.get("servers").and_then(|it| reader.members(it));
        let mut registered = registered.unwrap_or_default();
        registered.retain(|member| self.server(&member.key).is_none());
        for member in &registered {
            self.check_server(&mut reader, member);
        }
        let merged = self.merged(&mut reader, version, &registered);
        let mut config = Config::from_tree(&mut reader, &merged, &mut no_files, false);
        for server in config.iter_mut().flat_map(|config| &mut config.servers) {
            server.is_registered = registered.iter().any(|it| it.key == server.name);
            server.must_be_public = server.is_registered && !self.allows_private(server);
        }
        let (config, mut warnings) = reader.finish(config)?;
        // A credential in plain text is about to be sealed.
        let headers = registered
            .iter()
            .flat_map(|it| [it.node.get("headers"), it.node.pointer("/oauth/client_secret")])
            .flatten();
        let is_of_header = |span: &Span| headers.clone().any(|it| it.span.contains(&span.start));
        warnings.retain(|warning| !warning.span.is_empty() && !is_of_header(&warning.span));
        Ok((config, warnings))
    }

    fn merged(&self, reader: &mut Reader<'_>, version: &Node, registered: &[&Member]) -> Node {
        let mut live = reader.members(version).unwrap_or_default();
        live.retain(|member| is_live_key(&member.key));
        let is_policy_key = |member: &Member| POLICY_KEYS.contains(&&*member.key);
        if let Some(stray) = live.iter().find(|it| is_policy_key(it) != self.is_bare) {
            let (kind, help) = match self.is_bare {
                true => {
                    ("a bare policy", "deploy a config with no policy of its own to use grants")
                }
                false => ("one with grants", "move the policy under \"policies\", and grant it"),
            };
            let message = format!("the deployed config is {kind}, and so must a version be");
            reader.error(&stray.key_span, message).help(help);
            live.retain(|member| is_policy_key(member) == self.is_bare);
        }
        let kept = self.document.members().iter().filter(|member| !is_live_key(&member.key));
        let members = kept.chain(live).cloned().collect();
        let mut merged = Node { span: version.span.clone(), value: Value::Object(members) };
        if self.is_bare && merged.get("default").is_none() {
            reader.error(&version.span, "a bare policy needs \"default\"").help("add \"deny\"");
        }
        if registered.is_empty() {
            return merged;
        }

        let deployed = self.document.get("servers").map_or(&[][..], Node::members);
        let servers = deployed.iter().chain(registered.iter().copied()).cloned().collect();
        merged.set(&["servers"], Value::Object(servers));
        // A lone deployed server stays the one at /mcp, and that of a grant that names none.
        if let [only] = deployed {
            merged.set(&["server"], Value::String(only.key.clone()));
            name_servers_of_grants(&mut merged, &only.key);
        }
        merged
    }

    fn check_server(&self, reader: &mut Reader<'_>, Member { key_span, node, .. }: &Member) {
        if self.is_bare {
            reader
                .error(key_span, "under a bare policy anyone could use this server's credentials")
                .help("deploy it, or deploy a config with grants");
        }
        for Member { key, key_span, .. } in node.members() {
            if !["url", "headers", "oauth", "description"].contains(&&**key) {
                reader
                    .error(key_span, format!("a live server cannot have {}", quote(key)))
                    .help("it takes \"url\", \"headers\" and \"oauth\"; for more, deploy it");
            }
        }
        let issuer = node.pointer("/oauth/issuer").and_then(Node::as_str);
        let is_deployed =
            issuer.and_then(|issuer| self.document.get("issuers")?.get(issuer)).is_some();
        let exchange =
            node.pointer("/oauth/grant").filter(|it| it.as_str() == Some("token_exchange"));
        if let Some(grant) = exchange.filter(|_| !is_deployed) {
            reader
                .error(
                    &grant.span,
                    "a live server may have callers' JWTs exchanged only by a deployed issuer",
                )
                .help("set \"issuer\" to one of \"issuers\", or deploy the server");
        }
        if let Some(token) = node.pointer("/oauth/subject_token") {
            reader
                .error(&token.span, "a live server cannot have \"subject_token\"")
                .help("deploy it");
        }
        let members = ["headers", "oauth"]
            .into_iter()
            .filter_map(|key| node.get(key))
            .flat_map(Node::members);
        for value in members.map(|member| &member.node).chain(node.get("url")) {
            if value.as_str().is_some_and(|text| text.contains("${")) {
                reader
                    .error(&value.span, "a live server cannot read a ${NAME}")
                    .help("write the value itself, which is then sealed; or deploy it");
            }
        }
        let Some(written) = node.get("url") else {
            reader.error(key_span, "a live server needs a \"url\"").help("add its MCP endpoint");
            return;
        };
        let url = written.as_str().and_then(|text| Url::parse(text).ok());
        let url = url.filter(|url| !self.private_origins.contains(&url.normal_origin()));
        if let Some(url) = url.filter(|url| !url.is_https || url.is_private()) {
            let flaw = if url.is_private() { "is at a private address" } else { "is not https" };
            reader
                .error(&written.span, format!("a live server must be public, and this {flaw}"))
                .help(format!(
                    "deploy {} in \"allow_private_origins\"",
                    quote(&url.normal_origin())
                ));
        }
    }

    fn allows_private(&self, server: &Server) -> bool {
        server.literal_url().is_some_and(|url| self.private_origins.contains(&url.normal_origin()))
    }
}

#[cfg(feature = "authoring")]
impl Deployed {
    pub(crate) fn document(&self) -> &Node {
        &self.document
    }

    /// Whether a version may not hold this top-level key, since only a deploy changes it.
    pub(crate) fn owns(key: &str) -> bool {
        !is_live_key(key) && !["servers", "version", "description", "$schema"].contains(&key)
    }

    /// Refuses a text that would change anything but what a version holds. A key may be left out.
    pub(crate) fn check_unchanged(&self, source: &Source, root: &Node) -> Result<(), Diagnostics> {
        let mut reader = Reader::new(source);
        let settings = root.members().iter().filter(|it| Self::owns(&it.key));
        let settings = settings.map(|member| (member, self.document.get(&member.key)));
        let servers = root.get("servers").map_or(&[][..], Node::members).iter();
        let servers = servers.filter_map(|it| Some((&it.node, self.server(&it.key)?)));
        let of_servers = servers.flat_map(|(written, deployed)| {
            written.members().iter().map(|member| (member, deployed.get(&member.key)))
        });
        for (Member { key, key_span, node }, deployed) in settings.chain(of_servers) {
            if deployed.map(Node::canonical) != Some(node.canonical()) && key != "description" {
                let how = if deployed.is_some() { "is not as deployed" } else { "is not deployed" };
                reader
                    .error(key_span, format!("{} {how}, and only a deploy changes it", quote(key)))
                    .help("leave it out; a version holds policies, grants and servers of its own");
            }
        }
        reader.object(root, |reader, fields| {
            crate::policy::read_version(reader, fields);
            fields.ignore_the_rest();
            Some(())
        });
        reader.finish(Some(())).map(drop)
    }

    /// The part of a document that a version holds.
    pub(crate) fn live_part(&self, document: &Node) -> Node {
        let mut part = Node { span: 0..0, value: Value::Object(Vec::new()) };
        part.set(&["version"], Value::Number("1".into()));
        let servers = document.get("servers").map_or(&[][..], Node::members);
        for Member { key, node, .. } in servers.iter().filter(|it| self.server(&it.key).is_none()) {
            part.set(&["servers", key], node.value.clone());
        }
        for Member { key, node, .. } in document.members().iter().filter(|it| is_live_key(&it.key))
        {
            part.set(&[key], node.value.clone());
        }
        part
    }

    /// What gateways load of a merged config. Each grant names its server, so that no later deploy
    /// can move it to another.
    pub(crate) fn bundle_of(&self, config: &Config) -> String {
        let mut part = self.live_part(&config.document);
        if let [only] = config.servers.as_slice() {
            name_servers_of_grants(&mut part, &only.name);
        }
        part.pretty()
    }
}

fn name_servers_of_grants(document: &mut Node, server: &str) {
    let grants = document.members_mut().iter_mut().filter(|member| member.key == "grants");
    for Member { node, .. } in grants.flat_map(|grants| grants.node.members_mut()) {
        if node.get("server").or(node.get("servers")).is_none() {
            node.set(&["server"], Value::String(server.into()));
        }
    }
}
