//! `toolweir admin`, whose `add` makes a token and writes its hash into a config.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::draft::{Draft, Holders};

use super::tokens;
use crate::files::{self, print, shown};
use crate::{Status, secret};

/// Manage who may use the admin API and the console.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add an admin to a config, and print their token once, alone, on standard output
    Add {
        /// What the audit log and a policy's approvers call them
        name: String,
        /// What they may do
        #[arg(long, value_parser = ["viewer", "approver", "admin"])]
        role: String,
        /// The config
        #[arg(long, value_name = "FILE", default_value = "toolweir.json")]
        config: PathBuf,
    },
    #[command(flatten)]
    Tokens(tokens::Command),
}

pub(crate) fn run(command: &Command) -> Result<Status> {
    match command {
        Command::Add { name, role, config } => add(name, role, config),
        Command::Tokens(command) => tokens::run(command, Holders::Admins),
    }
}

fn add(name: &str, role: &str, config: &Path) -> Result<Status> {
    let _lock = files::lock_folder_of(config);
    let token = secret::new_token()?;
    let edited = Draft::parse(files::read_source(config)?)?.with_admin(name, role, &token)?;
    files::save(config, &edited).context("the admin was not added")?;
    anstream::eprintln!(
        "Added the {role} to {}. The token is not stored, so keep it now:",
        shown(config)
    );
    print(&format!("{token}\n"))?;
    Ok(Status::Fine)
}
