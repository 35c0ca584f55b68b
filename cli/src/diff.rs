//! `toolweir diff`: shows what a change of policy or config lets through, and what it stops.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toolweir::authoring::diff::{Change, ConfigDiff, Example, Row};
use toolweir::printable;

use crate::Status;
use crate::files::{self, Loaded, print, print_json};
use crate::style::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};

/// Say how a policy or a whole config has changed, with a call that the two decide differently.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy or config as it was; - is standard input
    old: PathBuf,
    /// The same, as it is to be
    new: PathBuf,
    /// Leave out changes within the configs' other policies
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Exit with status 1 unless it is proved that nothing is looser
    #[arg(long)]
    fail_on_looser: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let old = Loaded::from_file(&args.old)?;
    // Standard input has no folder, so the files that it names are read from the new revision's.
    let current = old.sources.iter().skip(1).filter(|_| args.old == Path::new("-"));
    let others = Vec::from_iter(current.map(|source| {
        let name = printable(source.name());
        format!("{name}, which was read as it is now; pass the old policy's path in a checkout")
    }));
    let old = old.into_config()?;
    let new = files::load_config(&args.new)?;
    let diff = ConfigDiff::between(&old, &new, args.policy.as_deref())?;
    if args.json {
        print_json(&diff)?;
    } else {
        print(&describe(&diff.rows(false), diff.whole.change))?;
    }
    for other in &others {
        anstream::eprintln!("{}: {other}", paint(DOUBTFUL, "not compared"));
    }
    let may_be_looser = diff.whole.may_be_looser || !others.is_empty();
    Ok(if args.fail_on_looser && may_be_looser { Status::Findings } else { Status::Fine })
}

/// Leaves out what is as it was.
pub(crate) fn describe_changes(diff: &ConfigDiff) -> String {
    describe(&diff.rows(true), diff.whole.change)
}

pub(crate) fn describe(rows: &[Row], whole: Change) -> String {
    format!(
        "{}\n\n{} as a whole\n",
        Vec::from_iter(rows.iter().flat_map(lines)).join("\n"),
        label(whole)
    )
}

fn lines(Row { name, change, examples, notes, rows, .. }: &Row) -> Vec<String> {
    let mut all = vec![format!("{} {}", label(*change), printable(name))];
    let details =
        examples.iter().flat_map(example).chain(notes.iter().map(|it| printable(it).into()));
    all.extend(details.map(|detail| format!("           {detail}")));
    all.extend(rows.iter().flat_map(lines).map(|line| format!("  {line}")));
    all
}

fn label(change: Change) -> String {
    let style = match change {
        Change::Same => FAINT,
        Change::Stricter => GOOD,
        Change::Unknown => DOUBTFUL,
        Change::Looser | Change::Mixed => BAD,
    };
    paint(style, format_args!("{change:<8}"))
}

fn example(Example { call, old, new, .. }: &Example) -> [String; 2] {
    let [old, new] = [old, new].map(|(decision, rule)| {
        format!("{} {}", style::decision(*decision), paint(FAINT, printable(rule)))
    });
    [format!("{old} → {new}"), format!("  {}", printable(call))]
}
