//! What every export for Envoy needs to know of the filter, whether it runs alone or in a mesh.

use std::collections::BTreeSet;

use minijinja::context;

use super::{ExportError, guarded_server};
use crate::config::{
    Config, Grant, NamedPolicy, OAuthGrant, Otlp, SIGN_IN_PAGES, Server, token_header,
};
use crate::document::{Node, Value};
use crate::gateway::SECRET_VARIABLE;
use crate::text::quote;

/// One filter, which guards one server of a config.
pub(super) struct Filter<'c> {
    pub(super) config: &'c Config,
    pub(super) server: &'c Server,
    pub(super) has_ledger: bool,
}

/// The settings that depend on how the filter is deployed. They replace the config's own.
pub(super) struct Placement<'a> {
    pub(super) hold_headers: bool,
    pub(super) audit_to: &'a str,
    pub(super) ledger_cluster: Option<&'a str>,
    pub(super) otlp_cluster: Option<&'a str>,
    /// The paths that are routed to the ledger, and which the filter is to leave alone.
    pub(super) ledger_paths: &'a [&'a str],
    /// The paths at which the filter sees MCP requests. No other path gets the server's credentials.
    pub(super) endpoint_paths: &'a [String],
    /// Whether the route adds a query, and so would drop a client's.
    pub(super) adds_query: bool,
}

impl<'c> Filter<'c> {
    pub(super) fn new(
        config: &'c Config,
        server: Option<&str>,
        has_ledger: bool,
    ) -> Result<Self, ExportError> {
        Ok(Self { config, server: guarded_server(config, server)?, has_ledger })
    }

    /// The filter's configuration: the bundled config, with the settings of `placement`.
    pub(super) fn document(&self, placement: &Placement<'_>) -> Result<String, ExportError> {
        placement.endpoint_paths.iter().try_for_each(|path| self.check_endpoint(path))?;
        let text = |text: &str| Value::String(text.into());
        let paths = placement.endpoint_paths.iter().map(|it| Node { span: 0..0, value: text(it) });
        let mut settings = vec![
            ("hold_headers", Value::Bool(placement.hold_headers)),
            ("audit_to", text(placement.audit_to)),
            ("endpoint_paths", Value::List(paths.collect())),
        ];
        settings.extend(placement.adds_query.then_some(("refuse_query", Value::Bool(true))));
        if self.config.servers.len() > 1 {
            settings.push(("server", text(&self.server.name)));
        }
        settings.extend(placement.ledger_cluster.map(|name| ("ledger_cluster", text(name))));
        if !placement.ledger_paths.is_empty() {
            let own = self.config.settings.bypass.iter().map(String::as_str);
            let paths = own.chain(placement.ledger_paths.iter().copied());
            settings.push((
                "bypass",
                Value::List(paths.map(|it| Node { span: 0..0, value: text(it) }).collect()),
            ));
        }
        let otlp = placement.otlp_cluster.map(|name| (vec!["otlp", "cluster"], text(name)));
        Ok(self
            .config
            .bundle_with(settings.into_iter().map(|(key, value)| (vec![key], value)).chain(otlp)))
    }

    /// The paths at `public_url`'s origin that a person who signs in must reach the ledger by.
    pub(super) fn sign_in_pages(&self) -> &'static [&'static str] {
        let signs_in =
            self.server.oauth.as_ref().is_some_and(|it| it.grant == OAuthGrant::AuthorizationCode);
        if signs_in && self.config.settings.public_url.is_some() { &SIGN_IN_PAGES } else { &[] }
    }

    /// The config's own `endpoint_paths`, if it sets any.
    pub(super) fn configured_paths(&self) -> Option<Vec<String>> {
        // The config keeps them without a trailing slash, which leaves nothing of the root.
        let path = |path: &String| if path.is_empty() { "/".into() } else { path.clone() };
        Some(self.config.settings.endpoint_paths.as_ref()?.iter().map(path).collect())
    }

    /// Refuses a path of the MCP endpoint that the filter could not guard.
    pub(super) fn check_endpoint(&self, path: &str) -> Result<(), ExportError> {
        let is_same = |other: &String| {
            other.trim_end_matches('/').eq_ignore_ascii_case(path.trim_end_matches('/'))
        };
        let flaw = if self.config.settings.bypass.iter().any(is_same) {
            "is in \"bypass\" and is the MCP endpoint, whose calls would not be checked"
        } else if path.contains('*') {
            "cannot be the MCP endpoint: its path must be exact, with no *"
        } else {
            return Ok(());
        };
        Err(ExportError(format!("{} {flaw}", quote(path))))
    }

    /// The values that the templates of all these exports share.
    pub(super) fn context(&self) -> minijinja::Value {
        let issuers = self.config.issuers.iter().enumerate().map(|(index, issuer)| {
            context! { name => issuer_name(index), id => &issuer.issuer, jwks_url => &issuer.jwks_url }
        });
        context! {
            // Envoy must be able to hold a whole body and the chunk that takes it past the limit.
            buffer => 2 * self.config.settings.max_body_bytes + (1 << 20),
            bypass => self.config.settings.bypass.clone(),
            issuers => Vec::from_iter(issuers),
            secrets => self.secrets(),
            token_header => token_header(self.server.passes_authorization),
        }
    }

    /// The names of the secrets that the filter reads, in order.
    pub(super) fn secrets(&self) -> Vec<String> {
        let mut names = BTreeSet::from_iter(self.server.header_secrets());
        names.extend(self.config.settings.otlp.iter().flat_map(Otlp::secrets));
        names.extend(self.config.needs_secret().then_some(SECRET_VARIABLE));
        names.extend(self.has_ledger.then_some("TOOLWEIR_LEDGER_TOKEN"));
        names.into_iter().map(String::from).collect()
    }

    /// The policy of each grant for this server.
    pub(super) fn policies(&self) -> impl Iterator<Item = &'c NamedPolicy> {
        self.grants().map(|grant| &grant.policy).chain(&self.config.bare).map(|named| &**named)
    }

    /// Refuses a live config, OAuth, and a policy that asks for approval, when there is no ledger.
    pub(super) fn check_ledger(&self, remedy: &str) -> Result<(), ExportError> {
        if self.config.settings.is_live && !self.has_ledger {
            return Err(ExportError(format!(
                "the config is live, and Envoy has nowhere to keep versions: {remedy}"
            )));
        }
        if self.server.oauth.is_some() && !self.has_ledger {
            return Err(ExportError(format!(
                "the server has oauth, and Envoy has nowhere to keep tokens: {remedy}"
            )));
        }
        let asking = self.policies().find_map(|it| Some((&it.name, it.policy.approver_rule()?)));
        match asking.filter(|_| !self.has_ledger) {
            None => Ok(()),
            Some((name, rule)) => Err(ExportError(format!(
                "the policy {} asks for approval at {}, and Envoy has nowhere to keep approvals: \
                 {remedy}",
                quote(name),
                quote(rule.as_str()),
            ))),
        }
    }

    /// Refuses a grant with a SPIFFE id when Envoy is not to verify clients' certificates.
    pub(super) fn check_spiffe_ids(&self, has_client_ca: bool) -> Result<(), ExportError> {
        match self.grants().find(|grant| !grant.spiffe_ids.is_empty() && !has_client_ca) {
            None => Ok(()),
            Some(grant) => Err(ExportError(format!(
                "the grant {} has a spiffe_id, which needs --client-ca",
                quote(&grant.name)
            ))),
        }
    }

    fn grants(&self) -> impl Iterator<Item = &'c Grant> {
        let index = self.config.servers.iter().position(|own| own.name == self.server.name);
        self.config.grants.iter().filter(move |grant| grant.server == index)
    }
}

/// What Envoy calls an issuer's JWT provider, and the cluster that serves its keys.
pub(super) fn issuer_name(index: usize) -> String {
    format!("issuer_{index}")
}
