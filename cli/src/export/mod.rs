//! `toolweir export`: writes the files that a platform deploys.

mod envoy;
mod mesh;
mod worker;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::export::{Export, File};
use toolweir::printable;

use crate::Status;
use crate::files::{self, shown};
use crate::style::{DOUBTFUL, paint};

/// Write what a platform needs to run a policy or a config.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Envoy(envoy::Args),
    Istio(mesh::Istio),
    EnvoyGateway(mesh::EnvoyGateway),
    Worker(worker::Args),
}

pub(crate) fn run(command: &Command) -> Result<Status> {
    match command {
        Command::Envoy(args) => envoy::run(args)?,
        Command::Istio(args) => mesh::istio(args)?,
        Command::EnvoyGateway(args) => mesh::envoy_gateway(args)?,
        Command::Worker(args) => worker::run(args)?,
    }
    Ok(Status::Fine)
}

/// What every export takes.
#[derive(clap::Args)]
struct Common {
    /// A policy, or a config with grants
    config: PathBuf,
    /// The folder to write to
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// The server to serve at /mcp, if the config has several
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
}

#[derive(clap::Args)]
struct Upstream {
    /// The URL of the MCP server [default: the one in the config]
    #[arg(long = "upstream", value_name = "URL")]
    url: Option<String>,
}

impl Common {
    /// Writes an export's files, and shows its warnings.
    fn write(&self, Export { files, warnings, .. }: &Export) -> Result<()> {
        let source = self.config.canonicalize().ok();
        for File { path, .. } in files {
            let path = self.out.join(path);
            let is_source = source.is_some() && path.canonicalize().ok() == source;
            anyhow::ensure!(
                !is_source,
                "{} would be overwritten: choose another --out",
                shown(&path)
            );
        }
        for File { path, text, .. } in files {
            let path = self.out.join(path);
            files::create_folder(&path.with_file_name(""))?;
            files::replace(&path, text)?;
        }
        for warning in warnings {
            anstream::eprintln!("{}: {}", paint(DOUBTFUL, "warning"), printable(warning));
        }
        Ok(())
    }
}

/// A build product: the one that is given, or the one that stands beside this program.
fn artifact(given: Option<&Path>, name: &str, option: &str) -> Result<PathBuf> {
    if let Some(path) = given {
        return Ok(path.into());
    }
    let beside = std::env::current_exe()?.canonicalize()?.with_file_name(name);
    beside.exists().then_some(beside).with_context(|| {
        format!("{name} is not beside this program: pass {option} with its path (`make build` writes it to dist/)")
    })
}
