//! `toolweir pin`: writes the hashes of a server's tool definitions into a policy.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use toolweir::authoring::draft::Draft;
use toolweir::authoring::pins::Drift;
use toolweir::printable;

use crate::Status;
use crate::files::{self, print, shown};
use crate::scan::definitions::{self, ContactArgs};

/// Pin a server's tool definitions in a policy. One that changes later is left out of tools/list.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's own URL, or a saved tools/list result
    target: String,
    /// The policy to edit
    #[arg(long, value_name = "FILE", default_value = "policy.json")]
    policy: PathBuf,
    /// Pin only this tool, and leave the other pins as they are; may be repeated
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    #[command(flatten)]
    contact: ContactArgs,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let listing = definitions::fetch(&args.target, &args.contact)?;
    let path = &args.policy;
    let _lock = files::lock_folder_of(path);
    let source = files::read_source(path)?;
    let config = files::load_without_warnings(source.clone(), path)?;
    let (_, policy) = config.policies().find(|_| config.is_bare()).with_context(|| {
        format!("{} is a config: pass the file of one of its policies", shown(path))
    })?;

    let mut drift = listing.drift(policy);
    for tool in &args.tools {
        let is_known = drift.contains_key(tool.as_str()) || listing.tools().get(tool).is_some();
        ensure!(is_known, "the server has no tool called {}", printable(tool));
    }
    drift.retain(|name, _| args.tools.is_empty() || args.tools.iter().any(|tool| tool == name));
    files::save(path, &Draft::parse(source)?.pin(&listing, drift.keys().copied())?)?;
    for (name, drift) in &drift {
        let done = match drift {
            Drift::New => "pinned",
            Drift::Changed => "pinned again, as it has changed",
            Drift::Gone => "unpinned, as it is gone",
        };
        print(&format!("{}: {done}\n", printable(name)))?;
    }
    if drift.is_empty() {
        print("The pins are up to date.\n")?;
    }
    Ok(Status::Fine)
}
