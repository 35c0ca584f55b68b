//! `toolweir protect`: puts the servers in a client's own configuration behind `toolweir run`.

mod editor;
mod list;
mod plan;
mod policy;
mod program;
mod reach;
mod rewrite;
mod saved;
mod undo;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toolweir::authoring::ToolList;
use toolweir::authoring::catalogue::slug;
use toolweir::authoring::record::ScanRecord;
use toolweir::printable;

use self::plan::{Outcome, Paths, Server, Step};
use self::program::Installed;
use self::saved::{Journal, Saved};
use crate::Status;
use crate::files::{print, shown, unicode};
use crate::local::state::State;
use crate::scan::client::{Client, ClientFile, Entry, URL_KEYS};
use crate::scan::target::{self, Address, Target};
use crate::scan::{self, report};
use crate::style::{BAD, DOUBTFUL, FAINT, GOOD, paint};

/// Guard the servers in an MCP client's configuration, each with a policy of its own.
///
/// It scans each server, writes its policy, and rewrites its entry to go through `toolweir run`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The configuration of Claude Desktop, Claude Code, Cursor, VS Code, Codex or Gemini CLI.
    /// Without it, those on this machine are listed
    file: Option<PathBuf>,
    /// The folder for the policies [default: one for this file, in ~/.toolweir/policies]
    #[arg(long, value_name = "DIR", requires = "file")]
    dir: Option<PathBuf>,
    /// Start the servers and change the file without asking
    #[arg(long, short)]
    yes: bool,
    /// Put the entries back as they were
    #[arg(long, requires = "file")]
    undo: bool,
    /// Seconds that each server has to list all its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let Some(path) = &args.file else { return list::run() };
    let state = State::locate(None)?.path().to_owned();
    if args.undo {
        return undo::run(path, &state, args.yes);
    }
    let saved = Saved::read(path)?;
    let paths = Paths {
        program: Installed::locate()?,
        policies: match &args.dir {
            Some(dir) => std::path::absolute(dir)?,
            None => default_policies(&saved)?,
        },
        state: unicode(&state)?,
    };
    let mut servers = plan::plan(&saved.file, &Journal::read(&state, &saved)?, &paths)?;
    ensure!(!servers.is_empty(), "{} has no MCP servers", shown(path));

    let changes = String::from_iter(servers.iter().filter_map(|server| server.change(&paths)));
    let program = paths.program.path.as_str();
    let is_in_use = servers.iter().any(|it| it.entry.node.text_at("command") == Some(program));
    let copies = paths.program.copy_of.is_some() && (is_in_use || !changes.is_empty());
    if changes.is_empty() && !copies {
        let status = print_outcomes(&servers)?;
        print("Nothing was changed.\n")?;
        return Ok(status);
    }
    saved.ensure_writable()?;
    print(&format!("{}\n\n{changes}", paint(FAINT, format!("Changes to {}", shown(path)))))?;
    if copies {
        print(&format!(
            "Toolweir runs from a cache, so it is copied to {}.\n\n",
            printable(program)
        ))?;
    }
    confirm(args.yes, "Start these servers to list their tools, and make this change?")?;

    let targets = Vec::from_iter(servers.iter().filter_map(|server| match &server.step {
        Step::Guard { target, .. } => Some(target),
        _ => None,
    }));
    let scans = scan::each(&targets, args.timeout)?;
    let (is_changed, warnings) = apply(path, &mut servers, scans, &paths, is_in_use)?;
    let status = print_outcomes(&servers)?;
    warnings.iter().for_each(|warning| warn(warning));
    if is_changed {
        print_next_steps(&saved.file, path)?;
    }
    Ok(status)
}

type Scan = (ToolList, ScanRecord);

/// Writes the policies, the reverse edits and the client's file, in that order, so that the file
/// never needs what is not there. Gives whether the file changed, and the warnings.
fn apply(
    path: &Path,
    servers: &mut [Server<'_>],
    scans: Vec<Result<Scan>>,
    paths: &Paths,
    is_in_use: bool,
) -> Result<(bool, Vec<String>)> {
    let state = Path::new(&paths.state);
    let _lock = Journal::lock(state)?;
    // A client that is running may have written its file during the scan.
    let saved = Saved::read(path)?;
    let mut journal = Journal::read(state, &saved)?;
    let mut text = saved.file.text.clone();
    let mut warnings = Vec::new();
    let mut scans = scans.into_iter();
    for Server { entry, step } in servers {
        let outcome = match step {
            Step::Done(_) => continue,
            Step::Repoint(_) => edit(&text, entry, |it| rewrite::repoint(it, &paths.program.path))
                .map(|repointed| {
                    text = repointed;
                    Outcome::Guarded("already, and now by this Toolweir".to_owned())
                })
                .unwrap_or_else(|error| Outcome::Broken(format!("{error:#}"))),
            Step::Guard { target, policy, .. } => {
                let scan = scans.next().context("it was not scanned").flatten();
                let guarded = scan.and_then(|scan| {
                    let rewritten =
                        edit(&text, entry, |it| rewrite::guard(it, &paths.guard(policy)))?;
                    let origin = policy::write(Path::new(policy), &scan.1)?;
                    text = rewritten.text;
                    journal.reversals.retain(|it| it.policy != *policy);
                    journal.reversals.push(rewritten.reversal);
                    let found = warnings_of(entry, target, &scan, paths);
                    warnings.extend(found.iter().map(|it| format!("{}: {it}", entry.label)));
                    let tools = report::category_counts(&scan.1.tools);
                    Ok(Outcome::Guarded(format!("by {origin}, {policy} (tools: {tools})")))
                });
                guarded.unwrap_or_else(|error| Outcome::Unguarded(format!("{error:#}")))
            }
        };
        *step = Step::Done(outcome);
    }
    let is_changed = text != saved.file.text;
    if is_changed || is_in_use {
        paths.program.install()?;
    }
    if is_changed {
        journal.save()?;
        saved.replace(&text)?;
    }
    Ok((is_changed, warnings))
}

/// Edits an entry in a later text of its file, if it is still the entry that was agreed to.
fn edit<T>(
    text: &str,
    agreed: &Entry<'_>,
    edit: impl FnOnce(&Entry<'_>) -> Result<T>,
) -> Result<T> {
    let file = ClientFile::parse(&agreed.file.path, text)?;
    let entry = file.entry(&agreed.place)?;
    let keys = ["command"].iter().chain(&URL_KEYS);
    let is_same = keys.into_iter().all(|key| entry.node.text_at(key) == agreed.node.text_at(key))
        && entry.args() == agreed.args();
    ensure!(is_same, "its entry was changed during the scan; run this again");
    edit(&entry)
}

fn warnings_of(entry: &Entry<'_>, target: &Target, scan: &Scan, paths: &Paths) -> Vec<String> {
    let (list, record) = scan;
    let guarded = [
        ("the policies", paths.policies.as_path()),
        ("Toolweir's state", Path::new(&paths.state)),
        ("the client's file", &entry.file.path),
    ];
    let mut warnings = Vec::from_iter(reach::warning(&target.address, list, record, &guarded));
    if matches!(&target.address, Address::Http(endpoint) if !endpoint.is_public()) {
        let warning = "its URL may hold a key, and now shows in this machine's list of processes";
        warnings.push(warning.to_owned());
    }
    let found = report::warnings(record).into_iter().filter(|(kind, _)| *kind != "Ready policy");
    warnings.extend(found.map(|(_, warning)| warning));
    warnings
}

fn print_outcomes(servers: &[Server<'_>]) -> Result<Status> {
    let mut status = Status::Fine;
    for Server { entry, step } in servers {
        let Step::Done(outcome) = step else { continue };
        let (style, word, detail) = match outcome {
            Outcome::Guarded(how) => (GOOD, "guarded", how.as_str()),
            Outcome::Unguarded(why) => (BAD, "unguarded", why.as_str()),
            Outcome::Broken(why) => (BAD, "broken", why.as_str()),
            Outcome::Disabled => (FAINT, "disabled", "if you enable it, run this again"),
        };
        if matches!(outcome, Outcome::Unguarded(_) | Outcome::Broken(_)) {
            status = Status::Findings;
        }
        let line = format!("{}: {detail}", entry.label);
        print(&format!("{} {}\n", paint(style, format!("{word:<10}")), printable(&line)))?;
    }
    Ok(status)
}

fn print_next_steps(file: &ClientFile, path: &Path) -> Result<()> {
    if file.project.is_some() {
        warn("a project's file is often shared, and this one now holds paths of this machine");
    }
    let path = shown(path);
    let path = shlex::try_quote(&path)?;
    print(&format!(
        "\nRead the policies, then restart {}.\n\
         Once it has started them, an edit that loosens a policy waits for: toolweir accept\n\
         To go back: toolweir protect {path} --undo\n",
        file.client.name()
    ))
}

fn confirm(yes: bool, question: &str) -> Result<()> {
    let agreed = yes || target::agrees(question)?;
    ensure!(agreed, "nothing was started or changed; pass --yes to make this change");
    Ok(())
}

fn warn(warning: &str) {
    anstream::eprintln!("{}: {}", paint(DOUBTFUL, "warning"), printable(warning));
}

/// Servers of one name in two files may be different servers, so each file has a folder of its own.
fn default_policies(saved: &Saved) -> Result<PathBuf> {
    let name = match saved.file.client {
        Client::Other => "client".to_owned(),
        client => slug(client.name()),
    };
    Ok(own_folder()?.join("policies").join(format!("{name}-{}", saved.id())))
}

/// Apart from the state, so that clearing that loses no policy. It is hidden on every system, and
/// the ready policy for the filesystem server lets no hidden folder be changed.
fn own_folder() -> Result<PathBuf> {
    let home = std::env::home_dir().context("there is no home folder")?;
    Ok(std::path::absolute(home.join(".toolweir"))?)
}
