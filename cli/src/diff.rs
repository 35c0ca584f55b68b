//! `toolweir diff`: shows what a change of policy or config lets through, and what it stops.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toolweir::authoring::diff::{Change, ConfigDiff, Diff, Entry, LimitChange, Witness};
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
        print(&describe(&diff, |_| true))?;
    }
    for other in &others {
        anstream::eprintln!("{}: {other}", paint(DOUBTFUL, "not compared"));
    }
    let may_be_looser = diff.whole.may_be_looser || !others.is_empty();
    Ok(if args.fail_on_looser && may_be_looser { Status::Findings } else { Status::Fine })
}

/// Leaves out the tools that are as they were.
pub(crate) fn describe_changes(diff: &ConfigDiff) -> String {
    describe(diff, |it| it.change != Change::Same || !it.limits.is_empty() || !it.notes.is_empty())
}

type IsShown = fn(&Entry) -> bool;

fn describe(ConfigDiff { whole, policies, config, .. }: &ConfigDiff, is_shown: IsShown) -> String {
    let mut lines = policy_rows(whole, is_shown);
    for (name, diff) in policies {
        lines.push(format!("{} policy {}", label(diff.change), printable(name)));
        let rows = policy_rows(diff, is_shown).into_iter().filter(|_| diff.change != Change::Same);
        lines.extend(rows.map(|line| format!("  {line}")));
    }
    lines.extend(config.iter().flat_map(|entry| row("", entry)));
    format!("{}\n\n{} as a whole\n", lines.join("\n"), label(whole.change))
}

fn policy_rows(diff: &Diff, is_shown: IsShown) -> Vec<String> {
    let sections = [
        ("", &diff.tools),
        ("resource ", &diff.resources),
        ("prompt ", &diff.prompts),
        ("method ", &diff.methods),
        ("setting ", &diff.settings),
    ];
    let entries = sections.into_iter().flat_map(|(kind, all)| all.iter().map(move |it| (kind, it)));
    entries.filter(|(_, it)| is_shown(it)).flat_map(|(kind, it)| row(kind, it)).collect()
}

fn row(kind: &str, Entry { name, change, witnesses, limits, notes, .. }: &Entry) -> Vec<String> {
    let mut lines = vec![format!("{} {kind}{}", label(*change), printable(name))];
    let details = witnesses.iter().flat_map(witness).chain(limits.iter().map(limit));
    let details = details.chain(notes.iter().map(|note| printable(note).into()));
    lines.extend(details.map(|detail| format!("           {detail}")));
    lines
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

fn witness(witness: &Witness) -> [String; 2] {
    let Witness { message, old, new, old_rule, new_rule, caller, claims, time, notes, .. } =
        witness;
    let by =
        |rule: &Option<String>| paint(FAINT, printable(rule.as_deref().unwrap_or("shadow mode")));
    let mut call = message.get().to_owned();
    call.extend(caller.iter().map(|caller| format!(" from {caller}")));
    call.extend(claims.iter().map(|claims| format!(" with the claims {claims}")));
    call.extend(time.iter().map(|time| format!(" at {time}")));
    call.extend(notes.iter().map(|notes| match notes.as_slice() {
        [] => " with nothing remembered".into(),
        all => format!(" while {}", all.join(" and ")),
    }));
    let old = style::decision(*old);
    let new = style::decision(*new);
    [format!("{old} {} → {new} {}", by(old_rule), by(new_rule)), format!("  {}", printable(&call))]
}

fn limit(LimitChange { old, new, restarts, .. }: &LimitChange) -> String {
    let [old, new] = [old, new].map(|limit| printable(limit.as_deref().unwrap_or("none")));
    let restart = if *restarts { " (its counter starts again from zero)" } else { "" };
    format!("limit: {old} → {new}{restart}")
}
