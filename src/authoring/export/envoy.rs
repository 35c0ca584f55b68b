//! A bootstrap for a standalone Envoy, and the filter's config in a file that Envoy reloads.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use super::{ExportError, File, guarded_server, render, scalar};
use crate::config::{Grant, NamedPolicy, Server, Url, token_header};
use crate::document::Value;
use crate::gateway::{Config, Issuer, SECRET_VARIABLE};
use crate::text::quote;

pub(super) const LEDGER_CLUSTER: &str = "toolweir_ledger";

/// What a config does not say of an Envoy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EnvoyOptions {
    /// The folder that the files will be in, as Envoy is to find it.
    pub folder: String,
    /// The filter, as Envoy is to find it.
    pub wasm: String,
    /// Where to listen.
    pub address: IpAddr,
    /// On which port.
    pub port: u16,
    /// Where Envoy's own admin interface serves metrics, on loopback. Without it there is none.
    pub admin_port: Option<u16>,
    /// Which of the config's servers to guard.
    pub server: Option<String>,
    /// The server's URL, in place of the config's.
    pub upstream: Option<String>,
    /// The URLs of `toolweir ledger` processes. Without any, counters are this Envoy's own.
    pub ledgers: Vec<String>,
    /// The certificates to trust for an https URL.
    pub ca_file: String,
    /// Whether a request's headers wait until its body is judged.
    pub hold_headers: bool,
    /// Without it, Envoy serves plain HTTP.
    pub tls: Option<Tls>,
}

/// The files with which Envoy serves https, as it is to find them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tls {
    /// Its certificate chain.
    pub certificate: String,
    /// Its private key.
    pub key: String,
    /// The certificates that vouch for clients' SPIFFE ids.
    pub client_ca: Option<String>,
}

impl Default for EnvoyOptions {
    fn default() -> Self {
        Self {
            folder: ".".into(),
            wasm: "toolweir-envoy.wasm".into(),
            address: Ipv4Addr::LOCALHOST.into(),
            port: 8080,
            admin_port: None,
            server: None,
            upstream: None,
            ledgers: Vec::new(),
            ca_file: "/etc/ssl/certs/ca-certificates.crt".into(),
            hold_headers: true,
            tls: None,
        }
    }
}

/// `envoy.yaml`, and `toolweir.yaml`, which a running Envoy reloads when it is replaced by a rename.
pub fn envoy(config: &Config, options: &EnvoyOptions) -> Result<Vec<File>, ExportError> {
    let server = guarded_server(config, options.server.as_deref())?;
    let upstream = upstream(server, options.upstream.as_deref())?;
    let ledger = |url: &String| {
        Url::parse(url).map_err(|flaw| ExportError(format!("the ledger's URL {flaw}")))
    };
    let ledgers = options.ledgers.iter().map(ledger).collect::<Result<Vec<_>, _>>()?;
    if ledgers.is_empty() {
        let remedy = "run `toolweir ledger`, and give its URL with --ledger";
        check_needs_no_ledger(config, server, remedy)?;
    }
    let has_client_ca = options.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
    check_needs_no_client_ca(config, server, has_client_ca)?;
    Ok(vec![
        File {
            path: "envoy.yaml".into(),
            text: bootstrap(config, options, server, &upstream, &ledgers),
        },
        File {
            path: "toolweir.yaml".into(),
            text: filter(config, options, server, !ledgers.is_empty()),
        },
    ])
}

fn grants_of<'c>(config: &'c Config, server: &Server) -> impl Iterator<Item = &'c Grant> {
    let index = config.servers.iter().position(|own| own.name == server.name);
    config.grants.iter().filter(move |grant| grant.server == index)
}

/// The policy of each grant for this server.
pub(super) fn policies_of<'c>(
    config: &'c Config,
    server: &Server,
) -> impl Iterator<Item = &'c NamedPolicy> {
    grants_of(config, server).map(|grant| &grant.policy).chain(&config.bare).map(|named| &**named)
}

/// Envoy must be able to hold a whole body and the chunk that takes it past the limit.
pub(super) fn buffer_bytes(config: &Config) -> usize {
    2 * config.settings.max_body_bytes + (1 << 20)
}

/// The names of the secrets that the filter reads.
pub(super) fn secrets_of<'c>(
    config: &Config,
    server: &'c Server,
    has_ledger: bool,
) -> Vec<&'c str> {
    let ours = [(!config.is_bare(), SECRET_VARIABLE), (has_ledger, "TOOLWEIR_LEDGER_TOKEN")];
    let ours = ours.into_iter().filter_map(|(is_needed, name)| is_needed.then_some(name));
    Vec::from_iter(BTreeSet::from_iter(server.header_secrets().chain(ours)))
}

pub(super) fn check_needs_no_client_ca(
    config: &Config,
    server: &Server,
    has_one: bool,
) -> Result<(), ExportError> {
    match grants_of(config, server).find(|grant| !grant.spiffe_ids.is_empty() && !has_one) {
        None => Ok(()),
        Some(grant) => Err(ExportError(format!(
            "the grant {} has a spiffe_id, which needs --client-ca",
            quote(&grant.name)
        ))),
    }
}

pub(super) fn check_needs_no_ledger(
    config: &Config,
    server: &Server,
    remedy: &str,
) -> Result<(), ExportError> {
    let mut policies = policies_of(config, server);
    match policies.find_map(|named| Some((&named.name, named.policy.approval_rule()?))) {
        None => Ok(()),
        Some((name, rule)) => Err(ExportError(format!(
            "the policy {} asks for approval at {}, and Envoy has nowhere to keep approvals: \
             {remedy}",
            quote(name),
            quote(rule.as_str()),
        ))),
    }
}

fn upstream(server: &Server, given: Option<&str>) -> Result<Url, ExportError> {
    let flaw = match given.map(Some).or(server.url.as_ref().map(|url| url.literal())) {
        Some(Some(url)) => match Url::parse(url) {
            Ok(url) => return Ok(url),
            Err(flaw) => flaw,
        },
        Some(None) => "has a secret, and Envoy's routes cannot read one: move it to \"headers\"",
        None => "is not known: give it with --upstream",
    };
    Err(ExportError(format!("the URL of the server {} {flaw}", quote(&server.name))))
}

fn bootstrap(
    config: &Config,
    options: &EnvoyOptions,
    server: &Server,
    upstream: &Url,
    ledgers: &[Url],
) -> String {
    let admin = options
        .admin_port
        .map(|port| render(include_str!("envoy/admin.yaml"), &[("port", &port.to_string())]));
    let ledger = (!ledgers.is_empty())
        .then(|| cluster(LEDGER_CLUSTER, ledgers, options) + include_str!("envoy/ledger.yaml"));
    let authority = scalar(&upstream.authority);
    let route = format!("{{ cluster: mcp_server, host_rewrite_literal: {authority} }}");
    let bypass = config
        .settings
        .bypass
        .iter()
        .map(|path| format!("- match: {{ path: {} }}\n  route: {route}\n", scalar(path)));
    // A client's query is kept, unless it would run into the server's own.
    let (query, rest) = upstream
        .query
        .as_ref()
        .map_or((String::new(), "(\\?.*)?"), |query| (format!("?{query}"), ""));
    let endpoint = format!("/mcp(/{})?/?{rest}", server.name.replace('.', "\\."));
    render(
        include_str!("envoy/envoy.yaml"),
        &[
            ("address", &scalar(&options.address.to_string())),
            ("admin", &admin.unwrap_or_default()),
            ("authority", &authority),
            ("buffer", &buffer_bytes(config).to_string()),
            ("bypass", &bypass.collect::<String>()),
            ("endpoint", &scalar(&endpoint)),
            (
                "filter_file",
                &scalar(&format!("{}/toolweir.yaml", options.folder.trim_end_matches('/'))),
            ),
            ("issuers", &issuer_clusters(config, options)),
            ("jwt", &jwt_filter(config, server)),
            ("tls", &options.tls.as_ref().map(listener_tls).unwrap_or_default()),
            ("ledger", &ledger.unwrap_or_default()),
            ("path", &scalar(&format!("{}{query}", upstream.path))),
            ("port", &options.port.to_string()),
            ("server", &cluster("mcp_server", std::slice::from_ref(upstream), options)),
        ],
    )
}

fn listener_tls(Tls { certificate, key, client_ca }: &Tls) -> String {
    let clients = client_ca.as_ref().map(|file| {
        format!("validation_context: {{ trusted_ca: {{ filename: {} }} }}", scalar(file))
    });
    let (certificate, key, clients) =
        (scalar(certificate), scalar(key), clients.unwrap_or_default());
    render(
        include_str!("envoy/listener-tls.yaml"),
        &[("certificate", &certificate), ("clients", &clients), ("key", &key)],
    )
}

fn jwt_filter(config: &Config, server: &Server) -> String {
    let (mut providers, mut requirements) = (String::new(), String::new());
    for (index, Issuer { issuer, jwks_url, .. }) in config.issuers.iter().enumerate() {
        let (name, issuer, url) = (format!("issuer_{index}"), scalar(issuer), scalar(jwks_url));
        let header = token_header(server.passes_authorization);
        let values = [("header", header), ("issuer", &issuer), ("name", &name), ("url", &url)];
        providers += &render(include_str!("envoy/jwt-provider.yaml"), &values);
        requirements += &format!("- provider_name: {name}\n");
    }
    if providers.is_empty() {
        return providers;
    }
    render(
        include_str!("envoy/jwt.yaml"),
        &[("providers", &providers), ("requirements", &requirements)],
    )
}

fn issuer_clusters(config: &Config, options: &EnvoyOptions) -> String {
    let urls = config.issuers.iter().filter_map(|issuer| Url::parse(&issuer.jwks_url).ok());
    urls.enumerate()
        .map(|(index, url)| cluster(&format!("issuer_{index}"), &[url], options))
        .collect()
}

pub(super) fn cluster(name: &str, urls: &[Url], options: &EnvoyOptions) -> String {
    let is_address = |url: &Url| url.host.parse::<IpAddr>().is_ok();
    let endpoints = urls.iter().map(|Url { host, port, .. }| {
        format!("- endpoint: {{ address: {{ socket_address: {{ address: {}, port_value: {port} }} }} }}\n", scalar(host))
    });
    let tls = urls.first().filter(|url| url.is_https).map(|url| {
        let (kind, sni) = if is_address(url) { ("IP_ADDRESS", "") } else { ("DNS", &*url.host) };
        let (ca_file, host, sni) = (scalar(&options.ca_file), scalar(&url.host), scalar(sni));
        render(
            include_str!("envoy/tls.yaml"),
            &[("ca_file", &ca_file), ("host", &host), ("kind", kind), ("sni", &sni)],
        )
    });
    let discovery = if urls.iter().all(is_address) {
        ""
    } else {
        "type: STRICT_DNS\ndns_lookup_family: V4_PREFERRED"
    };
    let (endpoints, tls) = (endpoints.collect::<String>(), tls.unwrap_or_default());
    render(
        include_str!("envoy/cluster.yaml"),
        &[("discovery", discovery), ("endpoints", &endpoints), ("name", name), ("tls", &tls)],
    )
}

fn filter(config: &Config, options: &EnvoyOptions, server: &Server, has_ledger: bool) -> String {
    let text = |text: &str| Value::String(text.into());
    let mut settings = vec![
        ("hold_headers", Value::Bool(options.hold_headers)),
        ("audit_to", text("filter_state")),
    ];
    settings.extend((config.servers.len() > 1).then(|| ("server", text(&server.name))));
    settings.extend(has_ledger.then(|| ("ledger_cluster", text(LEDGER_CLUSTER))));

    let secrets = secrets_of(config, server, has_ledger);
    let hold = if options.hold_headers { include_str!("envoy/hold.yaml") } else { "" };
    render(
        include_str!("envoy/toolweir.yaml"),
        &[
            ("config", &config.bundle_with(settings.into_iter().map(|(key, it)| (vec![key], it)))),
            ("hold", hold),
            ("secrets", &secrets.iter().map(|name| scalar(name)).collect::<Vec<_>>().join(", ")),
            ("secrets_text", &scalar(&secrets.join(" "))),
            ("wasm", &scalar(&options.wasm)),
        ],
    )
}
