//! `toolweir export envoy`

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toolweir::authoring::export::{EnvoyOptions, Tls, envoy};

use super::{Common, artifact};
use crate::files::{self, shown};

/// Write envoy.yaml and toolweir.yaml. Export again, and a running Envoy reloads the policy.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    upstream: super::Upstream,
    /// The address to listen on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    address: IpAddr,
    /// The port to listen on
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// Serve metrics at http://127.0.0.1:N/stats/prometheus
    #[arg(long, value_name = "N")]
    admin_port: Option<u16>,
    /// The URL of a `toolweir ledger`; may be repeated
    #[arg(long = "ledger", value_name = "URL")]
    ledgers: Vec<String>,
    /// The filter [default: toolweir-envoy.wasm beside this program]
    #[arg(long, value_name = "FILE")]
    wasm: Option<PathBuf>,
    /// The certificates that Envoy is to trust for https
    #[arg(long, value_name = "FILE", default_value = "/etc/ssl/certs/ca-certificates.crt")]
    ca_file: String,
    /// Serve https, with this certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The certificates that vouch for clients' SPIFFE ids
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
    /// Hold back only a request's body until it is judged, as in a mesh
    #[arg(long)]
    no_hold_headers: bool,
    /// Write paths as they are given, so that Envoy must start in this folder
    #[arg(long)]
    relative: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let config = files::load_config(&args.common.config)?;
    let written = |path: &Path| -> Result<String> {
        let path = if args.relative { path.into() } else { std::path::absolute(path)? };
        Ok(path.to_string_lossy().into())
    };
    let mut options = EnvoyOptions::default();
    options.folder = written(&args.common.out)?;
    options.wasm = written(&artifact(args.wasm.as_deref(), "toolweir-envoy.wasm", "--wasm")?)?;
    options.address = args.address;
    options.port = args.port;
    options.admin_port = args.admin_port;
    options.server = args.common.server.clone();
    options.upstream = args.upstream.url.clone();
    options.ledgers = args.ledgers.clone();
    options.ca_file = args.ca_file.clone();
    options.hold_headers = !args.no_hold_headers;
    if let Some((certificate, key)) = args.tls_cert.as_ref().zip(args.tls_key.as_ref()) {
        let tls = options.tls.insert(Tls::default());
        tls.certificate = written(certificate)?;
        tls.key = written(key)?;
        tls.client_ca = args.client_ca.as_deref().map(written).transpose()?;
    }
    args.common.write(&envoy(&config, &options)?)?;
    let bootstrap = shown(&args.common.out.join("envoy.yaml"));
    anstream::eprintln!("Wrote envoy.yaml and toolweir.yaml. Run: envoy --config-path {bootstrap}");
    Ok(())
}
