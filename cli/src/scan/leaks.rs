//! What is said and written of several servers that one agent uses together.

use anyhow::{Result, ensure};
use toolweir::authoring::leaks::Leaks;
use toolweir::authoring::record::ScanRecord;
use toolweir::authoring::risk::Role;
use toolweir::printable;

use super::Args;
use super::report::{self, Format};
use crate::files::{self, print, shown};
use crate::{Status, secret};

/// The draft names every tool; a report names this many of each server in each role.
const MAX_TOOLS_NAMED: usize = 6;

pub(super) fn report(records: &[ScanRecord], args: &Args, status: Status) -> Result<()> {
    let leaks = Leaks::new(records);
    let format = args.format.choice();
    if leaks.exist() && format != Format::Json {
        print(&describe(&leaks, format))?;
    }
    let Some(path) = &args.draft else { return Ok(()) };
    ensure!(
        status == Status::Fine,
        "no draft is written, since a server that failed may be on a path"
    );
    let token = secret::new_token()?;
    files::replace(path, report::json(&leaks.draft(&token, args.source.approvals)))?;
    let rules = if leaks.exist() { "" } else { " No path was found, so it has no notes." };
    anstream::eprintln!(
        "Wrote {}.{rules} Check each server's \"url\" and \"headers\".",
        shown(path)
    );
    anstream::eprintln!("The token of its grant is not stored, so keep it now: {token}");
    secret::ensure_in_env_file(&path.with_file_name(""))
}

fn describe(leaks: &Leaks<'_>, format: Format) -> String {
    let mut out =
        "\nAn agent with these servers can be made to leak, by any one tool of each kind:\n"
            .to_owned();
    for (role, heading) in [
        (Role::StrangersText, "1. It reads strangers' text, which may give it orders"),
        (Role::PrivateData, "2. It reads private data"),
        (Role::WayOut, "3. It sends that out"),
    ] {
        out += &format!("\n{heading}\n");
        for (server, mut tools) in leaks.playing(role) {
            let more = tools.len().saturating_sub(MAX_TOOLS_NAMED);
            tools.truncate(MAX_TOOLS_NAMED);
            let rest = if more > 0 { format!(", and {more} more") } else { String::new() };
            let line = format!("{server}: {}{rest}", tools.join(", "));
            let line = if format == Format::Markdown {
                report::escape(&line)
            } else {
                printable(&line).into()
            };
            out += &format!("   - {line}\n");
        }
    }
    out + "\n`--draft FILE` writes a config whose rules cut these paths.\n"
}
