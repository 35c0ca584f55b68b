//! `toolweir diff`: shows what a change of policy lets through, and what it stops.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::diff::{Change, Diff, Entry, LimitChange, Witness, uncompared};
use toolweir::gateway::Config;
use toolweir::policy::Policy;
use toolweir::printable;

use crate::Status;
use crate::files::{self, Loaded, print, print_json, shown};
use crate::style::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};

/// Say how each tool's rules have changed, with a call that the two policies decide differently.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy as it was; - is standard input
    old: PathBuf,
    /// The policy as it is to be
    new: PathBuf,
    /// Which policy to compare, if the files are configs with several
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
    let mut others = Vec::from_iter(current.map(|source| {
        let name = printable(source.name());
        format!("{name}, which was read as it is now; pass the old policy's path in a checkout")
    }));
    let old = old.into_config()?;
    let new = files::load_config(&args.new)?;
    let name = args.policy.as_deref();
    let diff = Diff::between(choose(&old, name, &args.old)?, choose(&new, name, &args.new)?);
    if args.json {
        print_json(&diff)?;
    } else {
        print(&describe(&diff))?;
    }
    others.extend(uncompared(&old, &new));
    for other in &others {
        anstream::eprintln!("{}: {other}", paint(DOUBTFUL, "not compared"));
    }
    let may_be_looser = diff.may_be_looser || !others.is_empty();
    Ok(if args.fail_on_looser && may_be_looser { Status::Findings } else { Status::Fine })
}

fn choose<'c>(config: &'c Config, name: Option<&str>, path: &Path) -> Result<&'c Policy> {
    let mut found =
        config.policies().filter(|(own, _)| config.is_bare() || name.is_none_or(|it| it == *own));
    found.next().filter(|_| found.next().is_none()).map(|(_, policy)| policy).with_context(|| {
        let names = Vec::from_iter(config.policies().map(|(name, _)| name)).join(", ");
        format!("pass --policy with one of those in {}: {}", shown(path), printable(&names))
    })
}

fn describe(diff: &Diff) -> String {
    let sections = [
        ("", &diff.tools),
        ("resource ", &diff.resources),
        ("prompt ", &diff.prompts),
        ("method ", &diff.methods),
        ("setting ", &diff.settings),
    ];
    let mut lines = Vec::new();
    for (kind, entries) in sections {
        for Entry { name, change, witnesses, limits, notes, .. } in entries {
            lines.push(format!("{} {kind}{}", label(*change), printable(name)));
            let details = witnesses.iter().flat_map(witness).chain(limits.iter().map(limit));
            let details = details.chain(notes.iter().map(|note| printable(note).into()));
            lines.extend(details.map(|detail| format!("           {detail}")));
        }
    }
    format!("{}\n\n{} as a whole\n", lines.join("\n"), label(diff.change))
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
