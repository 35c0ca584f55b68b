//! Manifests that put the filter in the Istio sidecar of an MCP server.

use minijinja::{Value, context};

use super::mesh::{LEDGER_PORT, Mesh, given_path, over_limit};
use super::template::template;
use super::{Export, ExportError, MeshOptions};
use crate::config::{Config, Url};
use crate::text::quote;

/// The most environment variables of a WasmPlugin.
const MAX_SECRETS: usize = 256;

/// What only Istio needs to know.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IstioOptions {
    /// The labels of the server's pods, each as `KEY=VALUE`. Without any, `app` is the Service's name.
    pub selector: Vec<String>,
    /// The path of the server's endpoint. Without it, the config's `endpoint_paths`, or the path of
    /// the server's URL, or `/mcp`.
    pub path: Option<String>,
}

/// `istio.yaml`; `sidecar.patch` if the filter has secrets; and `ledger.yaml` if there is a ledger.
pub fn istio(
    config: &Config,
    options: &MeshOptions,
    own: &IstioOptions,
) -> Result<Export, ExportError> {
    let mesh = Mesh::new(config, options)?;
    // The name that Istio gives a Service's cluster in every sidecar.
    let ledger_cluster = mesh.ledger_host().map(|host| format!("outbound|{LEDGER_PORT}||{host}"));
    let otlp_cluster = mesh.collector().map(|url| format!("outbound|{}||{}", url.port, url.host));
    let known_paths = known_paths(&mesh, own.path.as_deref())?;
    let endpoint_paths = known_paths.clone().unwrap_or_else(|| vec!["/mcp".into()]);
    let mut files = vec![template!("istio.yaml").file(context! {
        document => mesh.document(ledger_cluster.as_deref(), otlp_cluster.as_deref(), &[], &endpoint_paths)?,
        labels => labels(&own.selector, &options.service)?,
        ..mesh.context()
    })?];
    if !mesh.filter.secrets().is_empty() {
        files.push(template!("sidecar.patch").file(mesh.context())?);
    }
    let mut export = mesh.export(files)?;
    export.warnings.extend(over_limit("secrets", export.secrets.len(), MAX_SECRETS));
    export.warnings.extend(mesh.sign_in_warning());
    if known_paths.is_none() && mesh.filter.server.url.is_some() {
        export.warnings.push(format!(
            "the URL of the server {} has a secret, so its endpoint is taken to be /mcp: \
             give another with --path",
            quote(&mesh.filter.server.name)
        ));
    }
    Ok(export)
}

/// Where the server speaks MCP, if anything says so. A sidecar sees the server's own paths.
fn known_paths(mesh: &Mesh<'_>, given: Option<&str>) -> Result<Option<Vec<String>>, ExportError> {
    if let Some(path) = given {
        return Ok(Some(vec![given_path(path)?]));
    }
    let of_url = || Some(vec![Url::parse(mesh.filter.server.url.as_ref()?.literal()?).ok()?.path]);
    Ok(mesh.filter.configured_paths().or_else(of_url))
}

/// The labels that select the server's pods, as a map.
fn labels(selector: &[String], service: &str) -> Result<Value, ExportError> {
    let default = [format!("app={service}")];
    let is_plain = |text: &str| {
        !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b))
    };
    let pairs = if selector.is_empty() { &default } else { selector }.iter().map(|label| {
        let pair = label.split_once('=').filter(|(key, value)| is_plain(key) && is_plain(value));
        pair.ok_or_else(|| {
            ExportError(format!("--selector takes a label as KEY=VALUE, not {}", quote(label)))
        })
    });
    Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, _>>()?))
}
