//! Manifests that put the filter in the Istio sidecar of an MCP server.

use minijinja::{Value, context};

use super::mesh::{LEDGER_PORT, Mesh};
use super::template::template;
use super::{Export, ExportError, MeshOptions};
use crate::config::Config;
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
) -> Result<Export, ExportError> {
    let mesh = Mesh::new(config, options)?;
    // The name that Istio gives a Service's cluster in every sidecar.
    let ledger_cluster = mesh.ledger_host().map(|host| format!("outbound|{LEDGER_PORT}||{host}"));
    let mut files = vec![template!("istio.yaml").file(context! {
        document => mesh.document(ledger_cluster.as_deref()),
        labels => labels(&own.selector, &options.service)?,
        ..mesh.context()
    })?];
    if !mesh.filter.secrets().is_empty() {
        files.push(template!("sidecar.patch").file(mesh.context())?);
    }
    mesh.export(files)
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
