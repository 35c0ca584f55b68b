//! `toolweir completions`: the script that lets a shell complete this command.

use anyhow::Result;
use clap_complete::Shell;

use crate::Status;

/// Print a shell's completion script.
///
/// For bash, add `source <(toolweir completions bash)` to ~/.bashrc; zsh is alike.
#[derive(clap::Args)]
pub(crate) struct Args {
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut command: clap::Command) -> Result<Status> {
    // The generator panics if it cannot write, so it is given memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "toolweir", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(Status::Fine)
}
