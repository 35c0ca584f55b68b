//! `toolweir accept`: shows a person the edits that `toolweir run` is holding back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::accepted::{Accepted, FOLDER};
use super::state::{State, StateArg};
use crate::files::{self, print, read_source, shown};
use crate::scan::target::agrees;
use crate::style::{BAD, DOUBTFUL, STRONG, paint};
use crate::{Status, diff};

/// Review the edits to policies that `toolweir run` has not applied, and put them in force
///
/// An edit waits for this unless it is proved to loosen nothing.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy or config [default: each that has an edit waiting]
    file: Option<PathBuf>,
    /// Accept without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    state: StateArg,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let state = State::existing(args.state.folder.as_deref())?;
    let mut all = Accepted::all(&state)?;
    match &args.file {
        Some(path) => {
            all.retain(|accepted| is_same_file(&accepted.file.path, path));
            let (path, state) = (shown(path), shown(state.path()));
            ensure!(
                !all.is_empty(),
                "`toolweir run` has not used {path} with the state in {state}"
            );
        }
        None => all.retain(|accepted| accepted.file.path.exists()),
    }
    let mut statuses = Vec::new();
    for accepted in all.iter().filter(|accepted| !accepted.file.trusts_edits) {
        statuses.extend(review(&state, accepted, args.yes).unwrap_or_else(|error| {
            anstream::eprintln!("{}: {error:#}", paint(BAD, "error"));
            Some(Status::BadInput)
        }));
    }
    if statuses.is_empty() {
        print("No edit is waiting.\n")?;
    }
    Ok(statuses.into_iter().max().unwrap_or(Status::Fine))
}

/// Gives `None` if the file is as it was accepted.
fn review(state: &State, accepted: &Accepted, yes: bool) -> Result<Option<Status>> {
    let path = &accepted.file.path;
    let edited = files::load_without_warnings(read_source(path)?, path)?.bundle();
    if edited == accepted.bundle {
        return Ok(None);
    }
    let changes = accepted.diff(&edited)?;
    print(&format!("{}\n{}", paint(STRONG, shown(path)), diff::describe_changes(&changes)))?;
    if changes.may_reset_counters() {
        print(&format!(
            "{}\n",
            paint(DOUBTFUL, "What a limit has counted so far may be forgotten.")
        ))?;
    }
    if !yes && !agrees("Put this in force?")? {
        print("Not accepted. To accept without being asked, pass --yes.\n")?;
        return Ok(Some(Status::Findings));
    }

    // What was shown is what is accepted, whatever the file has become meanwhile.
    let _lock = state.lock(FOLDER)?;
    let current = Accepted::read(state, &accepted.file)?.filter(|it| it.bundle == accepted.bundle);
    let mut current =
        current.context("another edit has come into force meanwhile; run this again")?;
    current.bundle = edited;
    current.save(state)?;
    print("Accepted.\n")?;
    Ok(Some(Status::Fine))
}

fn is_same_file(known: &Path, given: &Path) -> bool {
    std::path::absolute(given).is_ok_and(|given| given == known)
        || fs::canonicalize(given).is_ok_and(|given| fs::canonicalize(known).ok() == Some(given))
}
