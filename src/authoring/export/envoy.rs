//! A bootstrap for a standalone Envoy, and the filter's config in a file that Envoy reloads.

use std::net::{IpAddr, Ipv4Addr};

use super::{ExportError, File, render, scalar};
use crate::document::{Value, suggest};
use crate::gateway::Config;
use crate::gateway::config::{Server, Url};
use crate::text::quote;

const LEDGER_CLUSTER: &str = "toolweir_ledger";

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
        check_needs_no_ledger(config, server)?;
    }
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

pub(super) fn guarded_server<'c>(
    config: &'c Config,
    name: Option<&str>,
) -> Result<&'c Server, ExportError> {
    let names = || config.servers.iter().map(|server| server.name.as_str());
    let index = name.map_or(config.settings.server, |name| names().position(|known| known == name));
    index.and_then(|index| config.servers.get(index)).ok_or_else(|| {
        let help = suggest(name.unwrap_or_default(), names());
        ExportError(match name {
            Some(name) => format!("there is no server called {} ({help})", quote(name)),
            None => format!("one filter guards one server: name it with --server ({help})"),
        })
    })
}

pub(super) fn check_needs_no_ledger(config: &Config, server: &Server) -> Result<(), ExportError> {
    let is_guarded =
        |index| config.servers.get(index).is_some_and(|own: &Server| own.name == server.name);
    let grants = config.grants.iter().filter(|grant| grant.server.is_none_or(is_guarded));
    let mut policies = grants.map(|grant| &grant.policy).chain(&config.bare);
    match policies.find_map(|named| Some((&named.name, named.policy.approval_rule()?))) {
        None => Ok(()),
        Some((name, rule)) => Err(ExportError(format!(
            "the policy {} asks for approval at {}, and Envoy has nowhere to keep approvals: \
             run `toolweir ledger`, and give its URL with --ledger",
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
    // Envoy must be able to hold a whole body and the chunk that takes it past the limit.
    let buffer = (2 * config.settings.max_body_bytes + (1 << 20)).to_string();
    render(
        include_str!("envoy/envoy.yaml"),
        &[
            ("address", &scalar(&options.address.to_string())),
            ("admin", &admin.unwrap_or_default()),
            ("authority", &authority),
            ("buffer", &buffer),
            ("bypass", &bypass.collect::<String>()),
            ("endpoint", &scalar(&endpoint)),
            (
                "filter_file",
                &scalar(&format!("{}/toolweir.yaml", options.folder.trim_end_matches('/'))),
            ),
            ("ledger", &ledger.unwrap_or_default()),
            ("path", &scalar(&format!("{}{query}", upstream.path))),
            ("port", &options.port.to_string()),
            ("server", &cluster("mcp_server", std::slice::from_ref(upstream), options)),
        ],
    )
}

fn cluster(name: &str, urls: &[Url], options: &EnvoyOptions) -> String {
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

    let mut secrets: Vec<_> =
        server.header_secrets().chain(has_ledger.then_some("TOOLWEIR_LEDGER_TOKEN")).collect();
    secrets.sort_unstable();
    secrets.dedup();
    let hold = if options.hold_headers { include_str!("envoy/hold.yaml") } else { "" };
    render(
        include_str!("envoy/toolweir.yaml"),
        &[
            ("config", &config.bundle_with(settings)),
            ("hold", hold),
            ("secrets", &secrets.iter().map(|name| scalar(name)).collect::<Vec<_>>().join(", ")),
            ("secrets_text", &scalar(&secrets.join(" "))),
            ("wasm", &scalar(&options.wasm)),
        ],
    )
}
