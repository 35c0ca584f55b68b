//! From a config to the files that a platform deploys.

mod envoy;
mod envoy_gateway;
mod istio;
mod mesh;
mod worker;

use serde::Serialize;

pub use envoy::{EnvoyOptions, Tls, envoy};
pub use envoy_gateway::{EnvoyGatewayOptions, envoy_gateway};
pub use istio::{IstioOptions, istio};
pub use mesh::{Manifests, MeshOptions};
pub use worker::{WorkerOptions, worker};

use crate::config::Config;
use crate::config::Server;
use crate::document::suggest;
use crate::text::quote;

/// One file to write.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct File {
    /// Relative to the folder that is exported.
    pub path: String,
    /// Its content.
    pub text: String,
}

/// Why a config cannot be exported as asked, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExportError(String);

fn guarded_server<'c>(config: &'c Config, name: Option<&str>) -> Result<&'c Server, ExportError> {
    let names = || config.servers.iter().map(|server| server.name.as_str());
    let index = name.map_or(config.settings.server, |name| names().position(|known| known == name));
    index.and_then(|index| config.servers.get(index)).ok_or_else(|| {
        let help = suggest(name.unwrap_or_default(), names());
        ExportError(match name {
            Some(name) => format!("there is no server called {} ({help})", quote(name)),
            None => format!("the config has several servers: name one with --server ({help})"),
        })
    })
}

/// Fills each `{{name}}` of a template, in one pass, so that a value is never read as a template.
/// A placeholder that is alone on its line indents all of its value, or leaves no line if it is empty.
fn render(template: &str, values: &[(&str, &str)]) -> String {
    let value =
        |name: &str| values.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value);
    let mut out = String::new();
    for line in template.lines() {
        let content = line.trim_start();
        let alone = content.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        if let Some(name) = alone.filter(|name| !name.contains('{')) {
            let indent = line.strip_suffix(content).unwrap_or_default();
            let indented = |part: &str| {
                if part.is_empty() { "\n".into() } else { format!("{indent}{part}\n") }
            };
            out.extend(value(name).lines().map(indented));
            continue;
        }
        let mut pieces = line.split("{{");
        out.extend(pieces.next());
        for (name, after) in pieces.filter_map(|piece| piece.split_once("}}")) {
            out.extend([value(name), after]);
        }
        out.push('\n');
    }
    out
}

/// Any text as a YAML scalar, or a TOML string.
fn scalar(text: &str) -> String {
    crate::text::printable_json(&crate::text::json_string(text)).into()
}
