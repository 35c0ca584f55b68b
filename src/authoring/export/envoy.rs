//! A bootstrap for a standalone Envoy, and the filter's config in a file that Envoy reloads.

use std::net::{IpAddr, Ipv4Addr};

use minijinja::context;

use super::filter::{Filter, Placement, issuer_name};
use super::template::template;
use super::{Export, ExportError, File};
use crate::config::{Config, Server, Url};
use crate::text::quote;

pub(super) const LEDGER_CLUSTER: &str = "toolweir_ledger";
pub(super) const OTLP_CLUSTER: &str = "toolweir_otlp";
pub(super) const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";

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
            ca_file: CA_FILE.into(),
            hold_headers: true,
            tls: None,
        }
    }
}

/// `envoy.yaml`, and `toolweir.yaml`, which a running Envoy reloads when it is replaced by a rename.
pub fn envoy(config: &Config, options: &EnvoyOptions) -> Result<Export, ExportError> {
    let filter = Filter::new(config, options.server.as_deref(), !options.ledgers.is_empty())?;
    let upstream = upstream(filter.server, options.upstream.as_deref())?;
    let ledgers = options.ledgers.iter().map(|url| ledger_url(url));
    let ledgers = ledgers.collect::<Result<Vec<_>, _>>()?;
    filter.check_ledger("run `toolweir ledger`, and give its URL with --ledger")?;
    if filter.server.oauth.is_some() && filter.server.literal_url().as_ref() != Some(&upstream) {
        return Err(ExportError(
            "a server that has oauth needs its url in the config, and no other --upstream".into(),
        ));
    }
    filter.check_spiffe_ids(options.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some()))?;

    let usual_paths = || vec!["/mcp".into(), format!("/mcp/{}", filter.server.name)];
    let endpoint_paths = filter.configured_paths().unwrap_or_else(usual_paths);
    let placement = Placement {
        hold_headers: options.hold_headers,
        audit_to: "filter_state",
        ledger_cluster: filter.has_ledger.then_some(LEDGER_CLUSTER),
        otlp_cluster: config.settings.otlp.as_ref().and(Some(OTLP_CLUSTER)),
        ledger_paths: filter.sign_in_pages(),
        endpoint_paths: &endpoint_paths,
        adds_query: upstream.query.is_some(),
    };
    let filter_file = template!("toolweir.yaml").file(context! {
        config => filter.document(&placement)?,
        hold_headers => options.hold_headers,
        secrets_text => filter.secrets().join(" "),
        wasm => &options.wasm,
        ..filter.context()
    })?;
    Ok(Export {
        files: vec![
            bootstrap(&filter, options, &endpoint_paths, &upstream, &ledgers)?,
            filter_file,
        ],
        warnings: Vec::new(),
        secrets: filter.secrets(),
    })
}

pub(super) fn ledger_url(url: &str) -> Result<Url, ExportError> {
    Url::parse(url).map_err(|flaw| ExportError(format!("the ledger's URL {flaw}")))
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
    filter: &Filter<'_>,
    options: &EnvoyOptions,
    endpoint_paths: &[String],
    upstream: &Url,
    ledgers: &[Url],
) -> Result<File, ExportError> {
    let cluster =
        |name: &str, urls: &[Url]| cluster(name, urls, &options.ca_file, name == LEDGER_CLUSTER);
    let mut clusters = vec![cluster("mcp_server", std::slice::from_ref(upstream))?];
    if filter.has_ledger {
        clusters.push(cluster(LEDGER_CLUSTER, ledgers)?);
    }
    if let Some(otlp) = &filter.config.settings.otlp {
        clusters.push(cluster(OTLP_CLUSTER, std::slice::from_ref(&otlp.endpoint))?);
    }
    for (index, issuer) in filter.config.issuers.iter().enumerate() {
        if let Ok(url) = Url::parse(&issuer.jwks_url) {
            clusters.push(cluster(&issuer_name(index), &[url])?);
        }
    }
    let patterns = endpoint_paths.iter().map(|path| regex::escape(path.trim_end_matches('/')));
    let query = upstream.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
    let tls = options.tls.as_ref().map(|Tls { certificate, key, client_ca }| {
        context! { certificate, key, client_ca => client_ca.as_deref() }
    });
    template!("envoy.yaml").file(context! {
        address => options.address.to_string(),
        admin_port => options.admin_port,
        authority => &upstream.authority,
        clusters,
        endpoint => format!("({})/?", Vec::from_iter(patterns).join("|")),
        filter_file => format!("{}/toolweir.yaml", options.folder.trim_end_matches('/')),
        has_admin => options.admin_port.is_some(),
        ledger_paths => filter.sign_in_pages().to_vec(),
        port => options.port,
        server_path => format!("{}{query}", upstream.path),
        tls,
        ..filter.context()
    })
}

/// An Envoy cluster with an endpoint for each URL. The first URL decides whether it uses TLS.
pub(super) fn cluster(
    name: &str,
    urls: &[Url],
    ca_file: &str,
    checks_health: bool,
) -> Result<String, ExportError> {
    let is_address = |url: &Url| url.host.parse::<IpAddr>().is_ok();
    let tls = urls.first().filter(|url| url.is_https).map(|url| {
        let (san_type, sni) =
            if is_address(url) { ("IP_ADDRESS", "") } else { ("DNS", &*url.host) };
        context! { ca_file, host => &url.host, san_type, sni }
    });
    let endpoints = urls.iter().map(|url| context! { host => &url.host, port => url.port });
    template!("cluster.yaml").render(context! {
        checks_health,
        name,
        needs_dns => !urls.iter().all(is_address),
        tls,
        urls => Vec::from_iter(endpoints),
    })
}
