//! `toolweir replay`: shows the recorded calls that another policy would decide differently.

use std::path::PathBuf;

use anyhow::{Context, Result};
use toolweir::authoring::replay::{Replay, Replayed};
use toolweir::printable;

use crate::Status;
use crate::files::{self, print, print_json, shown};
use crate::style::{self, DOUBTFUL, count, paint};

/// Show the recorded calls that a new policy would decide differently.
///
/// Exits with 1 if there are any, or if a record lacks a value that the policy reads.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The new policy, or a config with one for each grant
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Audit lines, or what `audit export` wrote; - is standard input
    log: PathBuf,
    /// Print a JSON object for each such call
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let mut replay = Replay::new(files::load_config(&args.policy)?);
    let mut calls = 0;
    let mut changed = 0;
    let mut unknown = 0;
    for (number, line) in (1..).zip(files::lines(&args.log)?) {
        let place = || format!("{}:{number}", shown(&args.log));
        let line = line.with_context(place)?;
        let call = (!line.trim().is_empty())
            .then(|| replay.push(&line))
            .transpose()
            .with_context(place)?;
        let Some(call) = call.flatten() else { continue };
        calls += 1;
        match call.new {
            Some(new) if new == call.old => continue,
            Some(_) => changed += 1,
            None => unknown += 1,
        }
        if args.json { print_json(&call)? } else { print(&describe(&call))? }
    }
    anstream::eprintln!(
        "{}: {changed} decided differently, {unknown} unknown",
        count(calls, "call")
    );
    if unknown > 0 {
        anstream::eprintln!(
            "An unknown call is not counted toward any limit. To record arguments, set audit_values."
        );
    }
    Ok(if changed + unknown == 0 { Status::Fine } else { Status::Findings })
}

fn describe(Replayed { time, caller, subject, old, new, rule, missing, .. }: &Replayed) -> String {
    let (new, why) = match new {
        Some(new) => (style::decision(*new), rule.clone().unwrap_or("its grant is gone".into())),
        None => (paint(DOUBTFUL, "unknown"), format!("not recorded: {}", missing.join(", "))),
    };
    let call = format!("{time} {caller} {subject}");
    let old = style::decision(*old);
    format!("{}: {old} → {new} ({})\n", printable(&call), printable(&why))
}
