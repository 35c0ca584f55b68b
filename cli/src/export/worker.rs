//! `toolweir export worker`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::export::{WorkerOptions, worker};

use super::{Common, artifact};
use crate::files::{self, shown};

/// Write a folder that `wrangler deploy` deploys as it is.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    upstream: super::Upstream,
    /// The Worker's name
    #[arg(long, default_value = "toolweir")]
    name: String,
    /// The prebuilt Worker [default: the folder worker beside this program]
    #[arg(long, value_name = "DIR")]
    worker: Option<PathBuf>,
    /// Require this secret too, such as TOOLWEIR_ADMIN_TOKEN; may be repeated
    #[arg(long = "secret", value_name = "NAME")]
    secrets: Vec<String>,
    /// Also serve the playground, at /playground/
    #[arg(long)]
    playground: bool,
    /// Leave a wrangler.toml that is there as it is
    #[arg(long)]
    keep_wrangler: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let config = files::load_config(&args.common.config)?;
    let out = &args.common.out;
    let mut options = WorkerOptions::default();
    options.name = args.name.clone();
    options.has_assets = args.playground;
    options.server = args.common.server.clone();
    options.upstream = args.upstream.url.clone();
    options.secrets.clone_from(&args.secrets);
    let mut export = worker(&config, &options)?;
    if args.keep_wrangler && out.join("wrangler.toml").exists() {
        export.files.retain(|file| file.path != "wrangler.toml");
    }
    let built = artifact(args.worker.as_deref(), "worker", "--worker")?;

    args.common.write(&export)?;
    for name in ["worker.js", "toolweir.wasm"] {
        copy(&built.join(name), &out.join("src").join(name))?;
    }
    if args.playground {
        copy(&built.with_file_name("playground"), &out.join("public/playground"))?;
    }
    let next = match export.warnings.is_empty() {
        true => "run: npx wrangler deploy",
        false => "it can be tried, but not yet deployed: npx wrangler dev",
    };
    anstream::eprintln!("Wrote the Worker. In {}, {next}", shown(out));
    Ok(())
}

/// A file, or a folder with all that is in it.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let unreadable = || format!("cannot read {}", shown(from));
    if !from.is_dir() {
        return files::replace(to, fs::read(from).with_context(unreadable)?);
    }
    files::create_folder(to)?;
    for entry in fs::read_dir(from).with_context(unreadable)? {
        let name = entry.with_context(unreadable)?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
