//! The files of a Worker that are made from its config. The script and the wasm are the same for all.

use std::collections::BTreeSet;
use std::net::IpAddr;

use minijinja::context;

use super::template::template;
use super::{Export, ExportError, File, guarded_server, routed_bundle};
use crate::admin::TOKEN_VARIABLE;
use crate::config::{Config, OAuthGrant, Otlp, Server, Url};
use crate::gateway::SECRET_VARIABLE;
use crate::text::quote;

/// What a config does not say of a Worker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// The Worker's name, which starts its `workers.dev` address.
    pub name: String,
    /// Which server `upstream` is the URL of, and `/mcp` reaches.
    pub server: Option<String>,
    /// That server's URL, in place of the config's.
    pub upstream: Option<String>,
    /// Secrets to require beside those that the config names.
    pub secrets: Vec<String>,
    /// Whether it also serves the files in `public/`.
    pub has_assets: bool,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            name: "toolweir".into(),
            server: None,
            upstream: None,
            secrets: Vec::new(),
            has_assets: false,
        }
    }
}

/// `wrangler.toml` and `src/config.json`. The prebuilt Worker goes beside the latter.
pub fn worker(config: &Config, options: &WorkerOptions) -> Result<Export, ExportError> {
    let WorkerOptions { name, server, upstream, secrets, has_assets } = options;
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if !(1..=63).contains(&name.len()) || !name.bytes().all(is_plain) {
        return Err(ExportError("a Worker's name has up to 63 of a-z, 0-9 and -".into()));
    }
    if let Some(grant) = config.grants.iter().find(|grant| !grant.spiffe_ids.is_empty()) {
        let name = quote(&grant.name);
        return Err(ExportError(format!(
            "the grant {name} has a spiffe_id, which only Envoy can verify"
        )));
    }

    let bundle = routed_bundle(config, server.as_deref(), upstream.as_deref())?;
    let chosen = guarded_server(config, server.as_deref()).ok().map(|server| server.name.as_str());

    let mut secrets = BTreeSet::from_iter(secrets.iter().map(String::as_str));
    secrets.extend(config.needs_secret().then_some(SECRET_VARIABLE));
    let asks = config.policies().any(|(_, policy)| policy.approval_rule().is_some());
    secrets.extend(config.client_secrets());
    secrets.extend(config.settings.otlp.iter().flat_map(Otlp::secrets));
    let mut oauth = config.servers.iter().filter_map(|server| server.oauth.as_ref());
    let admin_signs_in =
        oauth.any(|it| it.grant == OAuthGrant::AuthorizationCode && !it.per_caller);
    let needs_admin = asks || config.settings.is_live || admin_signs_in;
    secrets.extend(
        (needs_admin && config.admin_settings().admins.is_empty()).then_some(TOKEN_VARIABLE),
    );
    let mut warnings = Vec::new();
    for server in &config.servers {
        let given = upstream.as_deref().filter(|_| chosen == Some(&server.name));
        if given.is_none() && config.awaits_servers() {
            continue;
        }
        check_address(server, given)?;
        let url =
            given.map(String::from).or(server.url.as_ref().map(|url| url.fill(|_| "x".into())));
        if let Some(url) = url.filter(|_| server.service.is_none()) {
            warnings.extend(unreachable_warning("the server", &server.name, &url));
        }
        secrets.extend(server.header_secrets());
        secrets.extend(server.url.iter().filter(|_| given.is_none()).flat_map(|url| url.secrets()));
    }
    for issuer in &config.issuers {
        warnings.extend(unreachable_warning("the jwks_url of", &issuer.issuer, &issuer.jwks_url));
    }

    let secrets = Vec::from_iter(secrets.into_iter().map(String::from));
    let bindings =
        BTreeSet::from_iter(config.servers.iter().filter_map(|it| it.service.as_deref()));
    let services = bindings.into_iter().map(|binding| {
        context! { binding, worker => binding.to_lowercase().replace('_', "-") }
    });
    let wrangler = template!("wrangler.toml").file(context! {
        has_assets => *has_assets,
        name,
        secrets => secrets.clone(),
        services => Vec::from_iter(services),
    })?;
    let config = File { path: "src/config.json".into(), text: bundle };
    Ok(Export { files: vec![wrangler, config], warnings, secrets })
}

/// A deployed Worker fetches only by a public host name. `wrangler dev` has no such limit.
fn unreachable_warning(kind: &str, name: &str, url: &str) -> Option<String> {
    let host = Url::parse(url).ok()?.host.to_ascii_lowercase();
    let host = host.trim_end_matches('.');
    let place = match host.parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => "on loopback",
        Ok(_) => "at an IP address",
        Err(_) if host == "localhost" || host.ends_with(".localhost") => "on loopback",
        Err(_) => return None,
    };
    Some(format!(
        "{kind} {} is {place}, which a deployed Worker cannot fetch: give it a public host name",
        quote(name)
    ))
}

fn check_address(server: &Server, given: Option<&str>) -> Result<(), ExportError> {
    let flaw = match given.map(Url::parse) {
        _ if server.command.is_some() => {
            "must take the place of its command, which a Worker cannot start"
        }
        Some(Err(flaw)) => flaw,
        None if server.url.is_none() && server.service.is_none() => {
            "is not known: give it with --upstream"
        }
        _ => return Ok(()),
    };
    Err(ExportError(format!("the URL of the server {} {flaw}", quote(&server.name))))
}
