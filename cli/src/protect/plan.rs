//! What will be done with each server of a file, worked out before any is started.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use toolweir::printable;

use super::policy;
use super::program::Installed;
use super::rewrite::{self, Guard};
use super::saved::Journal;
use crate::files::unicode;
use crate::scan::client::{ClientFile, Entry};
use crate::scan::target::{Address, Target};
use crate::style::{BAD, GOOD, STRONG, paint};

/// The absolute paths that a guarded entry names.
pub(super) struct Paths {
    pub(super) program: Installed,
    pub(super) policies: PathBuf,
    pub(super) state: String,
}

pub(super) struct Server<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) step: Step,
}

pub(super) enum Step {
    Guard {
        target: Target,
        policy: String,
        change: (String, String),
    },
    /// It is guarded by a Toolweir that is no longer at this path.
    Repoint(String),
    /// There is nothing more to do, or nothing that can be done.
    Done(Outcome),
}

pub(super) enum Outcome {
    Guarded(String),
    Unguarded(String),
    /// It goes through Toolweir, which will not start.
    Broken(String),
    Disabled,
}

impl Paths {
    pub(super) fn guard<'a>(&'a self, policy: &'a str) -> Guard<'a> {
        Guard { program: &self.program.path, policy, state: &self.state }
    }
}

pub(super) fn plan<'a>(
    file: &'a ClientFile,
    journal: &Journal,
    paths: &Paths,
) -> Result<Vec<Server<'a>>> {
    let entries = file.entries()?;
    let steps = Vec::from_iter(entries.iter().map(|entry| {
        match entry {
            _ if rewrite::is_guarded(entry) => review(entry, journal, paths),
            _ if !entry.is_enabled => Step::Done(Outcome::Disabled),
            _ => guard(entry, &policy::file_name(entry, &entries), paths)
                .unwrap_or_else(|error| Step::Done(Outcome::Unguarded(format!("{error:#}")))),
        }
    }));
    Ok(entries.into_iter().zip(steps).map(|(entry, step)| Server { entry, step }).collect())
}

/// An entry that is guarded already. Only one that `protect` wrote is known to hold plain paths.
fn review(entry: &Entry<'_>, journal: &Journal, paths: &Paths) -> Step {
    if journal.find(entry).is_some() {
        let is_plain = |path: &&str| Path::new(path).is_absolute() && !path.contains('$');
        let policy = rewrite::policy_of(entry).filter(is_plain);
        if let Some(Err(error)) = policy.map(|path| policy::ensure_loads(Path::new(path))) {
            return Step::Done(Outcome::Broken(format!("{error:#}")));
        }
        let command = entry.node.text_at("command").filter(is_plain);
        let is_gone = |path: &&str| *path != paths.program.path && !Path::new(path).exists();
        if let Some(gone) = command.filter(is_gone) {
            return Step::Repoint(gone.to_owned());
        }
    }
    Step::Done(Outcome::Guarded("already".to_owned()))
}

fn guard(entry: &Entry<'_>, policy_name: &str, paths: &Paths) -> Result<Step> {
    let mut target = entry.target();
    if let Address::Unusable(why) = &target.address {
        bail!("{why}");
    }
    let policy = unicode(&paths.policies.join(policy_name))?;
    let guard = paths.guard(&policy);
    let options = rewrite::guard(entry, &guard)?.options;
    let [toolweir, words @ ..] = guard.words();
    let change = match &mut target.address {
        Address::Stdio(program) => {
            program.inherits_all = entry.file.client.shares_environment();
            let guarded = program.behind(toolweir, &[&words[..], &["--"]].concat());
            (program.to_string(), guarded.to_string())
        }
        Address::Http(endpoint) => {
            let url = endpoint.public_url();
            let words = guard.words().into_iter().chain(["--url", &url]);
            let words = words.chain(options.iter().map(String::as_str));
            let command_line = shlex::try_join(words)?;
            (url, command_line)
        }
        _ => bail!("it is not a server"),
    };
    Ok(Step::Guard { target, policy, change })
}

impl Server<'_> {
    /// The change to its entry, without its secrets.
    pub(super) fn change(&self, paths: &Paths) -> Option<String> {
        let (old, new) = match &self.step {
            Step::Guard { change: (old, new), .. } => (old, new),
            Step::Repoint(old) => (old, &paths.program.path),
            Step::Done(_) => return None,
        };
        Some(format!(
            "{}\n{} {}\n{} {}\n\n",
            paint(STRONG, printable(&self.entry.label)),
            paint(BAD, "-"),
            printable(old),
            paint(GOOD, "+"),
            printable(new)
        ))
    }
}
