//! Manifests that put the filter in the Istio sidecar of an MCP server.

use super::mesh::{LEDGER_PORT, Mesh};
use super::{ExportError, File, Manifests, MeshOptions, render, scalar};
use crate::config::token_header;
use crate::gateway::{Config, Issuer};
use crate::text::quote;

/// What only Istio needs to know.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IstioOptions {
    /// The labels of the server's pods, each as `KEY=VALUE`. Without any, `app` is the Service's name.
    pub selector: Vec<String>,
}

/// `istio.yaml`; `sidecar.patch` if the filter has secrets; and `ledger.yaml` if there is a ledger.
pub fn istio(
    config: &Config,
    options: &MeshOptions,
    own: &IstioOptions,
) -> Result<Manifests, ExportError> {
    let mesh = Mesh::new(config, options)?;
    let labels = labels(&own.selector, &options.service)?;
    // The name that Istio gives a Service's cluster in every sidecar.
    let cluster = mesh.ledger_host().map(|host| format!("outbound|{LEDGER_PORT}||{host}"));
    let secrets = mesh.secrets();
    let variables =
        secrets.iter().map(|it| format!("  - {{ name: {}, valueFrom: HOST }}\n", scalar(it)));
    let variables = variables.collect::<String>();
    let vm = if secrets.is_empty() { variables } else { format!("vmConfig:\n  env:\n{variables}") };
    let pull_secret =
        options.pull_secret.as_ref().map(|name| format!("imagePullSecret: {}", scalar(name)));

    let rules = jwt_rules(&mesh);
    let for_jwt = |template| {
        let template = if rules.is_empty() { "" } else { template };
        mesh.render(template, &[("labels", &labels), ("rules", &rules)])
    };
    let text = mesh.render(
        include_str!("istio/istio.yaml"),
        &[
            ("document", &mesh.document(cluster.as_deref())),
            ("jwt", &for_jwt(include_str!("istio/jwt.yaml"))),
            ("jwt_patches", &for_jwt(include_str!("istio/jwt-patches.yaml"))),
            ("labels", &labels),
            ("pull_secret", &pull_secret.unwrap_or_default()),
            ("vm", &vm),
        ],
    );
    let mut files = vec![File { path: "istio.yaml".into(), text }];
    files.extend((!secrets.is_empty()).then(|| File {
        path: "sidecar.patch".into(),
        text: render(include_str!("istio/sidecar.yaml"), &[("env", &mesh.environment())]),
    }));
    Ok(mesh.finish(files))
}

/// As a YAML map on one line.
fn labels(selector: &[String], service: &str) -> Result<String, ExportError> {
    let default = [format!("app={service}")];
    let is_plain = |text: &str| {
        !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b))
    };
    let pairs = if selector.is_empty() { &default } else { selector }.iter().map(|label| {
        let pair = label.split_once('=').filter(|(key, value)| is_plain(key) && is_plain(value));
        pair.map(|(key, value)| format!("{}: {}", scalar(key), scalar(value))).ok_or_else(|| {
            ExportError(format!("--selector takes a label as KEY=VALUE, not {}", quote(label)))
        })
    });
    Ok(format!("{{ {} }}", pairs.collect::<Result<Vec<_>, _>>()?.join(", ")))
}

fn jwt_rules(mesh: &Mesh<'_>) -> String {
    let header = token_header(mesh.server.passes_authorization);
    let rules = mesh.config.issuers.iter().map(|Issuer { issuer, jwks_url, .. }| {
        let values = [("header", header), ("issuer", &scalar(issuer)), ("url", &scalar(jwks_url))];
        render(include_str!("istio/jwt-rule.yaml"), &values)
    });
    rules.collect()
}
