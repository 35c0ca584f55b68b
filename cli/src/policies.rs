//! `toolweir policies`: lists the ready policies, or writes one with its tests.

use std::path::PathBuf;

use anyhow::{Context, Result};
use toolweir::authoring::ready;
use toolweir::printable;

use crate::Status;
use crate::files::{self, print, shown};

/// List the ready policies for well-known servers, or write one and its tests to a folder.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy to write, as NAME.yaml and NAME.test.yaml. Nothing is overwritten
    name: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = ".", requires = "name")]
    dir: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let Some(name) = &args.name else {
        let rows = ready::ALL.iter().map(|ready| format!("{:<14}{}\n", ready.name, ready.server));
        print(&String::from_iter(rows))?;
        return Ok(Status::Fine);
    };
    let ready = ready::find(name).with_context(|| {
        let known = Vec::from_iter(ready::ALL.iter().map(|ready| ready.name)).join(", ");
        format!("there is no ready policy called \"{}\"; there are {known}", printable(name))
    })?;
    let policy = format!("{}.yaml", ready.name);
    let tests = format!("{}.test.yaml", ready.name);
    let texts = [(policy.as_str(), ready.policy.to_owned()), (&tests, ready.tests.to_owned())];
    files::write_all_or_none(&args.dir, &texts)?;
    anstream::eprintln!(
        "Wrote {policy} and {tests} in {}. The policy's first lines say how to use it.",
        shown(&args.dir)
    );
    Ok(Status::Fine)
}
