//! `toolweir export istio` and `toolweir export envoy-gateway`

use anyhow::Result;
use toolweir::authoring::export::{
    self, EnvoyGatewayOptions, IstioOptions, Manifests, MeshOptions,
};
use toolweir::printable;

use super::Common;
use crate::files::{self, shown};
use crate::style::{DOUBTFUL, paint};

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
    args.cluster.write(&export::istio(&config, &args.cluster.options(args.port), &own)?)
}

pub(super) fn envoy_gateway(args: &EnvoyGateway) -> Result<()> {
    let config = files::load_config(&args.cluster.common.config)?;
    let mut own = EnvoyGatewayOptions::default();
    (own.class, own.path) = (args.class.clone(), args.path.clone());
    (own.tls_secret, own.client_ca) = (args.tls_secret.clone(), args.client_ca.clone());
    args.cluster.write(&export::envoy_gateway(&config, &args.cluster.options(args.port), &own)?)
}

impl Cluster {
    fn options(&self, port: u16) -> MeshOptions {
        let mut options = MeshOptions::new(&self.namespace, &self.service, port, &self.image);
        (options.server, options.pull_secret) =
            (self.common.server.clone(), self.pull_secret.clone());
        (options.ledger_image, options.has_postgres) = (self.ledger_image.clone(), self.postgres);
        options.cluster_domain = self.cluster_domain.clone();
        options
    }

    fn write(&self, Manifests { files, warnings, secrets, .. }: &Manifests) -> Result<()> {
        self.common.write(files)?;
        for warning in warnings {
            anstream::eprintln!("{}: {}", paint(DOUBTFUL, "warning"), printable(warning));
        }
        let names = Vec::from_iter(files.iter().map(|file| file.path.as_str()));
        anstream::eprintln!("Wrote {}.", names.join(", "));
        if !secrets.is_empty() {
            anstream::eprintln!(
                "The proxies need a Secret \"toolweir\" with {}.",
                secrets.join(", ")
            );
        }
        anstream::eprintln!("Run: kubectl apply --server-side -f {}", shown(&self.common.out));
        Ok(())
    }
}
