//! From a config to the files that a platform deploys.

mod envoy;
mod envoy_gateway;
mod filter;
mod istio;
mod mesh;
mod template;
mod worker;

use serde::Serialize;

pub use envoy::{EnvoyOptions, Tls, envoy};
pub use envoy_gateway::{EnvoyGatewayOptions, envoy_gateway};
pub use istio::{IstioOptions, istio};
pub use mesh::MeshOptions;
pub use worker::{WorkerOptions, worker};

use crate::config::{Config, Server};
use crate::document::{Value, suggest};
use crate::text::quote;

/// What to deploy, and what to know before doing so.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The files to write.
    pub files: Vec<File>,
    /// Where the config will not work on this platform as it is written.
    pub warnings: Vec<String>,
    /// The names of the secrets that the gateway needs.
    pub secrets: Vec<String>,
}

/// One file to write.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ExportedFile"))]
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

/// The bundle for a host that routes by path: `/mcp` reaches `server`, which is at `upstream`.
#[doc(hidden)]
pub fn routed_bundle(
    config: &Config,
    server: Option<&str>,
    upstream: Option<&str>,
) -> Result<String, ExportError> {
    let chosen = server.or(upstream).map(|_| guarded_server(config, server)).transpose()?;
    let default = server.map(|name| (vec!["server"], name));
    let url = chosen.zip(upstream).map(|(it, url)| (vec!["servers", &it.name, "url"], url));
    let edits = default.into_iter().chain(url);
    Ok(config.bundle_with(edits.map(|(path, text)| (path, Value::String(text.into())))))
}

/// The server that `--server` names, or else the config's only or default one.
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
