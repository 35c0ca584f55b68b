//! Manifests for a Gateway of its own, which Envoy Gateway runs in front of an MCP server.

use minijinja::context;

use super::envoy::{CA_FILE, LEDGER_CLUSTER, OTLP_CLUSTER, cluster, ledger_url};
use super::mesh::{LEDGER_PORT, Mesh, check_name, given_path, over_limit};
use super::template::template;
use super::{Export, ExportError, MeshOptions};
use crate::config::{Config, Url};
use crate::gateway::METADATA_PATH;
use crate::text::quote;

/// The most JWT providers of a SecurityPolicy, and the longest issuer or URL of one.
const MAX_ISSUERS: usize = 16;
const MAX_ISSUER_LENGTH: usize = 253;
/// The most matches in one rule of an HTTPRoute.
const MAX_PATHS: usize = 64;

/// What only Envoy Gateway needs to know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EnvoyGatewayOptions {
    /// The GatewayClass that Envoy Gateway serves.
    pub class: String,
    /// The path of the server's endpoint. Without it, that of its URL in the config, or `/mcp`.
    pub path: Option<String>,
    /// The Secret with the certificate to serve. Without it, the Gateway stays inside the cluster.
    pub tls_secret: Option<String>,
    /// The Secret whose `ca.crt` vouches for clients' SPIFFE ids. It needs `tls_secret`.
    pub client_ca: Option<String>,
}

impl Default for EnvoyGatewayOptions {
    fn default() -> Self {
        Self { class: "eg".into(), path: None, tls_secret: None, client_ca: None }
    }
}

/// `envoy-gateway.yaml`, and `ledger.yaml` if there is a ledger.
pub fn envoy_gateway(
    config: &Config,
    options: &MeshOptions,
    own: &EnvoyGatewayOptions,
) -> Result<Export, ExportError> {
    let mesh = Mesh::new(config, options)?;
    check_name("--class", &own.class)?;
    own.tls_secret.iter().try_for_each(|name| check_name("--tls-secret", name))?;
    own.client_ca.iter().try_for_each(|name| check_name("--client-ca", name))?;
    let client_ca = own.client_ca.as_deref().filter(|_| own.tls_secret.is_some());
    mesh.filter.check_spiffe_ids(client_ca.is_some())?;

    let public_url = config.settings.public_url.as_ref();
    let public_path = public_url.map_or("/mcp", |url| &url.path);
    let server_path = server_path(&mesh, own.path.as_deref())?;
    mesh.filter.check_endpoint(&server_path)?;

    // Envoy Gateway makes clusters only for routes, so the filter's own go in the bootstrap.
    let ledger_cluster = mesh.ledger_host().map(|host| {
        cluster(LEDGER_CLUSTER, &[ledger_url(&format!("http://{host}:{LEDGER_PORT}"))?], "", false)
    });
    let otlp_cluster = mesh
        .collector()
        .map(|url| cluster(OTLP_CLUSTER, std::slice::from_ref(url), CA_FILE, false));
    // These are routed without a rewrite, so that none can lead to the server's endpoint. The filter
    // answers for the OAuth metadata itself, but runs only where there is a route.
    let mut other_paths = config.settings.bypass.clone();
    if public_url.is_some() {
        other_paths.extend([METADATA_PATH.into(), format!("{METADATA_PATH}{public_path}")]);
    }
    // The route rewrites the path only after the filter has seen it.
    let ledger_name = ledger_cluster.is_some().then_some(LEDGER_CLUSTER);
    let otlp_name = otlp_cluster.is_some().then_some(OTLP_CLUSTER);
    let ledger_paths = ledger_name.map_or(&[][..], |_| mesh.filter.sign_in_pages());
    let document = mesh.document(ledger_name, otlp_name, ledger_paths, &[public_path.into()])?;
    let clusters = ledger_cluster.into_iter().chain(otlp_cluster).collect::<Result<Vec<_>, _>>()?;
    let file = template!("envoy-gateway.yaml").file(context! {
        class => &own.class,
        client_ca,
        document,
        clusters,
        ledger_paths => ledger_paths.to_vec(),
        ledger_port => LEDGER_PORT,
        other_paths => other_paths.clone(),
        public_path,
        server_path,
        tls_secret => own.tls_secret.as_deref(),
        ..mesh.context()
    })?;
    let issuer_lengths = config.issuers.iter().map(|it| it.issuer.len().max(it.jwks_url.len()));
    let limits = [
        ("issuers", config.issuers.len(), MAX_ISSUERS),
        (
            "characters in an issuer or its URL",
            issuer_lengths.max().unwrap_or(0),
            MAX_ISSUER_LENGTH,
        ),
        ("paths to bypass or for OAuth metadata", other_paths.len(), MAX_PATHS),
    ];
    let mut export = mesh.export(vec![file])?;
    export
        .warnings
        .extend(limits.into_iter().filter_map(|(what, n, most)| over_limit(what, n, most)));
    export.warnings.extend(mesh.sign_in_warning().filter(|_| ledger_paths.is_empty()));
    Ok(export)
}

/// The path at which the server speaks MCP.
fn server_path(mesh: &Mesh<'_>, given: Option<&str>) -> Result<String, ExportError> {
    let plain_path =
        |url: &str| Url::parse(url).ok().filter(|url| url.query.is_none()).map(|url| url.path);
    match (given, &mesh.filter.server.url) {
        (Some(path), _) => given_path(path),
        (None, Some(url)) => url.literal().and_then(plain_path).ok_or_else(|| {
            ExportError(format!(
                "the URL of the server {} has a query or a secret, which a route cannot send: \
                 move it to \"headers\", and give the path with --path",
                quote(&mesh.filter.server.name)
            ))
        }),
        (None, None) => Ok("/mcp".into()),
    }
}
