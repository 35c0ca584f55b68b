//! `toolweir learn`: drafts the narrowest policy that allows what an audit log shows.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use toolweir::authoring::learn::{Learner, Options};
use toolweir::printable;

use crate::Status;
use crate::files::{self, print, shown};
use crate::style::count;

/// Print the narrowest policy that allows what an audit log shows as allowed.
///
/// Exits with 1 if the log has something that no policy can name alone, and that is left out.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Audit lines, or what `audit export` wrote; - is standard input
    log: PathBuf,
    /// Learn only from this grant's requests
    #[arg(long, value_name = "NAME")]
    grant: Option<String>,
    /// Learn only from the requests to this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// How far each limit stands above the busiest window in the log
    #[arg(long, value_name = "PERCENT", default_value_t = Options::default().headroom)]
    headroom: u32,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let mut options = Options::default();
    options.grant.clone_from(&args.grant);
    options.server.clone_from(&args.server);
    options.headroom = args.headroom;
    let mut learner = Learner::new(options);
    for (number, line) in (1..).zip(files::lines(&args.log)?) {
        let place = || format!("{}:{number}", shown(&args.log));
        let line = line.with_context(place)?;
        if !line.trim().is_empty() {
            learner.push(&line).with_context(place)?;
        }
    }
    let learned = learner.finish();
    let chosen =
        args.grant.as_ref().or(args.server.as_ref()).map_or("", |_| " of that grant or server");
    ensure!(learned.allowed > 0, "{} has no allowed call{chosen} to learn from", shown(&args.log));
    print(&learned.policy)?;

    let allowed = count(learned.allowed, "allowed request");
    anstream::eprintln!("Learnt from {allowed}, and ignored {} not allowed.", learned.ignored);
    if learned.sources > 1 {
        anstream::eprintln!(
            "note: this allows what any of several grants or servers did; choose with --grant and --server"
        );
    }
    for subject in &learned.left_out {
        anstream::eprintln!(
            "note: no policy can name just {}, so it is denied",
            printable(subject)
        );
    }
    Ok(if learned.left_out.is_empty() { Status::Fine } else { Status::Findings })
}
