//! `toolweir export istio` and `toolweir export envoy-gateway`

use anyhow::Result;
use toolweir::authoring::export::{self, EnvoyGatewayOptions, Export, IstioOptions, MeshOptions};

use super::Common;
use crate::files::{self, shown};

/// Write manifests that put the filter in the Istio sidecar of an MCP server.
#[derive(clap::Args)]
pub(crate) struct Istio {
    #[command(flatten)]
    cluster: Cluster,
    /// The port that the MCP server's container listens on
    #[arg(long, value_name = "N")]
    port: u16,
    /// A label of the server's pods; may be repeated [default: app=SERVICE]
    #[arg(long, value_name = "KEY=VALUE")]
    selector: Vec<String>,
    /// The path of the server's endpoint [default: that of its URL in the config, or /mcp]
    #[arg(long)]
    path: Option<String>,
}

/// Write manifests for an Envoy Gateway in front of an MCP server.
#[derive(clap::Args)]
pub(crate) struct EnvoyGateway {
    #[command(flatten)]
    cluster: Cluster,
    /// The port of the MCP server's Service
    #[arg(long, value_name = "N")]
    port: u16,
    /// The path of the server's endpoint [default: that of its URL in the config, or /mcp]
    #[arg(long)]
    path: Option<String>,
    /// The GatewayClass
    #[arg(long, value_name = "NAME", default_value = "eg")]
    class: String,
    /// Serve https through a load balancer, with the certificate in this Secret
    #[arg(long, value_name = "NAME")]
    tls_secret: Option<String>,
    /// The Secret whose ca.crt vouches for clients' SPIFFE ids
    #[arg(long, value_name = "NAME", requires = "tls_secret")]
    client_ca: Option<String>,
}

#[derive(clap::Args)]
struct Cluster {
    #[command(flatten)]
    common: Common,
    /// The namespace of the MCP server
    #[arg(long, short, value_name = "NAME")]
    namespace: String,
    /// The Service of the MCP server
    #[arg(long, value_name = "NAME")]
    service: String,
    /// The filter's image: where you have pushed dist/toolweir-envoy.oci
    #[arg(long)]
    image: String,
    /// The Secret with which to pull the images
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<String>,
    /// Also run a ledger, from this image, whose entry point is toolweir
    #[arg(long, value_name = "IMAGE")]
    ledger_image: Option<String>,
    /// Run two ledgers on PostgreSQL, in place of one on SQLite
    #[arg(long, requires = "ledger_image")]
    postgres: bool,
    /// What the cluster's DNS names end in
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,
}

pub(super) fn istio(args: &Istio) -> Result<()> {
    let config = files::load_config(&args.cluster.common.config)?;
    let mut own = IstioOptions::default();
    own.selector = args.selector.clone();
    own.path = args.path.clone();
    let export = export::istio(&config, &args.cluster.options(args.port), &own)?;
    args.cluster.write(&export)?;
    if export.secrets.is_empty() {
        anstream::eprintln!("Run: {}", args.cluster.apply_command());
        return Ok(());
    }
    let kubectl = format!("kubectl -n {}", args.cluster.namespace);
    let patch = shown(&args.cluster.common.out.join("sidecar.patch"));
    anstream::eprintln!(
        "With the name of the server's Deployment, run:\n  \
         {kubectl} patch deployment NAME --patch-file {patch}\n  \
         {}\n\
         If these secrets are not the same as in the last export, restart the pods afterwards, \
         or a sidecar may keep the old policy:\n  \
         {kubectl} rollout restart deployment NAME",
        args.cluster.apply_command()
    );
    Ok(())
}

pub(super) fn envoy_gateway(args: &EnvoyGateway) -> Result<()> {
    let config = files::load_config(&args.cluster.common.config)?;
    let mut own = EnvoyGatewayOptions::default();
    own.class = args.class.clone();
    own.path = args.path.clone();
    own.tls_secret = args.tls_secret.clone();
    own.client_ca = args.client_ca.clone();
    args.cluster.write(&export::envoy_gateway(&config, &args.cluster.options(args.port), &own)?)?;
    anstream::eprintln!("Run: {}", args.cluster.apply_command());
    Ok(())
}

impl Cluster {
    fn options(&self, port: u16) -> MeshOptions {
        let mut options = MeshOptions::new(&self.namespace, &self.service, port, &self.image);
        options.server = self.common.server.clone();
        options.pull_secret = self.pull_secret.clone();
        options.ledger_image = self.ledger_image.clone();
        options.has_postgres = self.postgres;
        options.cluster_domain = self.cluster_domain.clone();
        options
    }

    fn write(&self, export: &Export) -> Result<()> {
        self.common.write(export)?;
        let Export { files, secrets, .. } = export;
        let names = Vec::from_iter(files.iter().map(|file| file.path.as_str()));
        anstream::eprintln!("Wrote {}.", names.join(", "));
        if !secrets.is_empty() {
            anstream::eprintln!(
                "The proxies need a Secret \"toolweir\" with {}.",
                secrets.join(", ")
            );
        }
        Ok(())
    }

    fn apply_command(&self) -> String {
        format!("kubectl apply --server-side -f {}", shown(&self.common.out))
    }
}
