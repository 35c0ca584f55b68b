//! Manifests for a Gateway of its own, which Envoy Gateway runs in front of an MCP server.

use super::envoy::{LEDGER_CLUSTER, check_needs_no_client_ca, cluster};
use super::mesh::{LEDGER_PORT, Mesh, check_name};
use super::{EnvoyOptions, ExportError, File, Manifests, MeshOptions, render, scalar};
use crate::config::{Url, token_header};
use crate::gateway::{Config, Issuer, METADATA_PATH};
use crate::text::quote;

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
) -> Result<Manifests, ExportError> {
    let mesh = Mesh::new(config, options)?;
    check_name("--class", &own.class)?;
    own.tls_secret.iter().try_for_each(|name| check_name("--tls-secret", name))?;
    own.client_ca.iter().try_for_each(|name| check_name("--client-ca", name))?;
    let client_ca = own.client_ca.as_ref().filter(|_| own.tls_secret.is_some());
    check_needs_no_client_ca(config, mesh.server, client_ca.is_some())?;

    let with_secret = |template, name: &String| render(template, &[("secret", &scalar(name))]);
    let clients = client_ca.map(|it| with_secret(include_str!("envoy-gateway/clients.yaml"), it));
    let (listener, exposure) = match &own.tls_secret {
        Some(name) => (with_secret(include_str!("envoy-gateway/https.yaml"), name), "LoadBalancer"),
        None => ("- { name: mcp, protocol: HTTP, port: 80 }".into(), "ClusterIP"),
    };
    let secrets = Vec::from_iter(mesh.secrets().into_iter().map(scalar)).join(", ");
    let for_secrets = |template| {
        let template = if secrets.is_empty() { "" } else { template };
        render(template, &[("env", &mesh.environment()), ("secrets", &secrets)])
    };
    let pull_secret =
        options.pull_secret.as_ref().map(|it| format!("pullSecretRef: {{ name: {} }}", scalar(it)));
    let text = mesh.render(
        include_str!("envoy-gateway/envoy-gateway.yaml"),
        &[
            ("bootstrap", &bootstrap(&mesh)?),
            ("class", &scalar(&own.class)),
            ("clients", &clients.unwrap_or_default()),
            ("deployment", &for_secrets(include_str!("envoy-gateway/deployment.yaml"))),
            ("document", &mesh.document(mesh.ledger_host().map(|_| LEDGER_CLUSTER))),
            ("env", &for_secrets("env: { hostKeys: [{{secrets}}] }")),
            ("exposure", exposure),
            ("jwt", &security_policy(&mesh)),
            ("listener", &listener),
            ("pull_secret", &pull_secret.unwrap_or_default()),
            ("rules", &route_rules(&mesh, own.path.as_deref())?),
        ],
    );
    Ok(mesh.finish(vec![File { path: "envoy-gateway.yaml".into(), text }]))
}

/// Envoy Gateway makes clusters only for routes, so the ledger's goes in the bootstrap.
fn bootstrap(mesh: &Mesh<'_>) -> Result<String, ExportError> {
    let Some(host) = mesh.ledger_host() else { return Ok(String::new()) };
    let url = Url::parse(&format!("http://{host}:{LEDGER_PORT}"))
        .map_err(|flaw| ExportError(format!("the ledger's URL {flaw}")))?;
    let cluster = cluster(LEDGER_CLUSTER, &[url], &EnvoyOptions::default());
    Ok(render(include_str!("envoy-gateway/bootstrap.yaml"), &[("cluster", &cluster)]))
}

fn security_policy(mesh: &Mesh<'_>) -> String {
    let header = token_header(mesh.server.passes_authorization);
    let mut providers = String::new();
    for (index, Issuer { issuer, jwks_url, .. }) in mesh.config.issuers.iter().enumerate() {
        let (name, issuer, url) = (format!("issuer-{index}"), scalar(issuer), scalar(jwks_url));
        let values = [("header", header), ("issuer", &issuer), ("name", &name), ("url", &url)];
        providers += &render(include_str!("envoy-gateway/jwt-provider.yaml"), &values);
    }
    let template = if providers.is_empty() { "" } else { include_str!("envoy-gateway/jwt.yaml") };
    mesh.render(template, &[("providers", &providers)])
}

fn route_rules(mesh: &Mesh<'_>, given: Option<&str>) -> Result<String, ExportError> {
    let settings = &mesh.config.settings;
    let public = settings.public_url.as_ref().map(|url| url.path.as_str());
    let path = |kind, path: &str| format!("- path: {{ type: {kind}, value: {} }}\n", scalar(path));
    let rule = |matches: &str, rewrite: &str| {
        let service = scalar(&mesh.options.service);
        let values = [("matches", matches), ("rewrite", rewrite), ("service", &service)];
        mesh.render(include_str!("envoy-gateway/rule.yaml"), &values)
    };
    let (outer, inner) = (public.unwrap_or("/mcp"), endpoint(mesh, given)?);
    let is_endpoint = |path: &&String| {
        let is_same =
            |it: &&str| it.trim_end_matches('/').eq_ignore_ascii_case(path.trim_end_matches('/'));
        [outer, &inner].iter().any(is_same)
    };
    if let Some(path) = settings.bypass.iter().find(is_endpoint) {
        return Err(ExportError(format!(
            "{} is in \"bypass\" and is the MCP endpoint, whose calls would not be checked",
            quote(path)
        )));
    }
    let (endpoint, mut matches) = (scalar(&inner), path("Exact", outer));
    // The filter answers for the metadata itself, but runs only where there is a route.
    matches.extend(public.map(|_| path("PathPrefix", METADATA_PATH)));
    let mut rules =
        rule(&matches, &format!("path: {{ type: ReplaceFullPath, replaceFullPath: {endpoint} }}"));
    let bypass = settings.bypass.iter().map(|it| path("Exact", it)).collect::<String>();
    rules.extend((!bypass.is_empty()).then(|| rule(&bypass, "")));
    Ok(rules)
}

/// The path at which the server speaks MCP.
fn endpoint(mesh: &Mesh<'_>, given: Option<&str>) -> Result<String, ExportError> {
    let plain_path =
        |url: &str| Url::parse(url).ok().filter(|url| url.query.is_none()).map(|url| url.path);
    match (given, &mesh.server.url) {
        (Some(path), _) => {
            plain_path(&format!("http://server{path}")).filter(|it| it == path).ok_or_else(|| {
                ExportError(format!("--path takes a path such as /mcp, not {}", quote(path)))
            })
        }
        (None, Some(url)) => url.literal().and_then(plain_path).ok_or_else(|| {
            ExportError(format!(
                "the URL of the server {} has a query or a secret, which a route cannot send: \
                 move it to \"headers\", and give the path with --path",
                quote(&mesh.server.name)
            ))
        }),
        (None, None) => Ok("/mcp".into()),
    }
}
