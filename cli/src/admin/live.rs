//! `toolweir apply`, `pull`, `versions` and `rollback`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use toolweir::authoring::diff::{Change, Row};
use toolweir::authoring::draft::{Draft, EditError};
use toolweir::document::Source;
use toolweir::policy::Decision;
use toolweir::printable;

use super::{Gateway, cell, cells, items, text};
use crate::files::{self, Loaded, print, print_json, shown};
use crate::scan::target::agrees;
use crate::style::{self, BAD, DOUBTFUL, FAINT, GOOD, count, paint};
use crate::{Status, diff};

/// Make a config's policies and grants live, after showing what that changes
///
/// The deployed config must have "live": true. Any other key must be left out, or be as deployed.
#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    /// The config; - is standard input
    file: PathBuf,
    #[command(flatten)]
    terms: Terms,
}

/// Make an earlier version live again, as a new version
#[derive(clap::Args)]
pub(crate) struct RollbackArgs {
    /// A hash from `toolweir versions`, or "deployed"
    hash: String,
    /// Bring back the tokens that have been revoked since, too
    #[arg(long)]
    restore_tokens: bool,
    #[command(flatten)]
    terms: Terms,
}

/// Print the live policies, grants and servers, with their comments
#[derive(clap::Args)]
pub(crate) struct PullArgs {
    /// An earlier version, or "deployed" [default: the one in force]
    hash: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
}

/// List the live versions, and which gateways run which
#[derive(clap::Args)]
pub(crate) struct VersionsArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
}

#[derive(clap::Args)]
struct Terms {
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Store nothing, and exit with status 1, unless it is proved that nothing is looser
    #[arg(long)]
    fail_on_looser: bool,
    /// Why, for the list of versions and the audit log
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
}

#[derive(Deserialize)]
struct Preview {
    is_unchanged: bool,
    diff: Comparison,
    replay: Option<Replay>,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Comparison {
    change: Change,
    may_be_looser: bool,
    may_reset_counters: bool,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Replay {
    calls: usize,
    changed: usize,
    unknown: usize,
    changes: Vec<ReplayChange>,
}

#[derive(Deserialize)]
struct ReplayChange {
    count: usize,
    caller: String,
    subject: String,
    old: Decision,
    new: Decision,
}

pub(crate) fn apply(ApplyArgs { file, terms }: &ApplyArgs) -> Result<Status> {
    let source = files::read_source(file)?;
    let text = with_files_inlined(&source, file)?;
    // The name is stored, so it has no folder. The lines of an error are the bundle's.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = if text == source.text() { name.into() } else { format!("{name} (bundled)") };
    terms.propose(json!({ "replace": { "text": text, "name": name } }))
}

pub(crate) fn rollback(
    RollbackArgs { hash, restore_tokens, terms }: &RollbackArgs,
) -> Result<Status> {
    terms.propose(json!({ "rollback": { "version": hash, "restore_tokens": restore_tokens } }))
}

pub(crate) fn pull(PullArgs { hash, gateway }: &PullArgs) -> Result<Status> {
    let version = [("version", hash.as_deref().unwrap_or_default())];
    let text = text(&gateway.connect_by_url()?.get(&["live", "text"], &version)?, "text");
    print(&text).map(|()| Status::Fine)
}

pub(crate) fn versions(VersionsArgs { json, gateway }: &VersionsArgs) -> Result<Status> {
    let answer = gateway.connect_by_url()?.get(&["live", "versions"], &[])?;
    if *json {
        return print_json(&answer).map(|()| Status::Fine);
    }
    let (in_force, versions) = (cell(&answer, "in_force"), items(&answer, "versions"));
    let mut lines = Vec::new();
    if in_force == "deployed" {
        lines.push(match versions {
            [] => "The deployed config is in force, and no version has been stored.".into(),
            _ => paint(
                DOUBTFUL,
                "A deploy has changed the policies or grants, so the deployed config is in force.",
            ),
        });
    }
    for version in versions {
        let mut line = cells(version, &["hash", "time", "by", "summary"]);
        line.extend(
            Some(cell(version, "reason")).filter(|it| !it.is_empty()).map(|it| format!(": {it}")),
        );
        if cell(version, "hash") == in_force {
            line = format!("{line} {}", paint(GOOD, "(in force)"));
        } else if version.get("is_of_other_deploy") == Some(&Value::Bool(true)) {
            line = format!("{line} {}", paint(FAINT, "(on another deploy)"));
        }
        lines.push(line);
    }
    lines.push(String::new());
    lines.extend(items(&answer, "gateways").iter().map(describe_gateways));
    lines.extend(
        items(&answer, "gateways").is_empty().then(|| "No gateway is checked in now.".into()),
    );
    print(&format!("{}\n", lines.join("\n"))).map(|()| Status::Fine)
}

impl Terms {
    /// Shows what an edit would do, and stores it if that is agreed to.
    fn propose(&self, edit: Value) -> Result<Status> {
        let client = self.gateway.connect_by_url()?;
        let newest = client.get(&["live"], &[])?.get("newest").cloned();
        let proposal = json!({ "replaces": newest, "reason": self.reason, "edit": edit });
        let preview = serde_json::from_value(client.post(&["live", "preview"], &proposal)?);
        let preview: Preview = preview.context("TOOLWEIR_URL did not answer as the admin API")?;
        if preview.is_unchanged {
            return print("This is live already.\n").map(|()| Status::Fine);
        }
        preview.show()?;
        if self.fail_on_looser && preview.diff.may_be_looser {
            return print("Not stored, since it may be looser.\n").map(|()| Status::Findings);
        }
        if !self.yes && !agrees("Make this live?")? {
            print("Not stored. To go ahead without being asked, pass --yes.\n")?;
            return Ok(Status::Findings);
        }
        let stored = client
            .post(&["live", "apply"], &proposal)
            .context("the version may not be stored; `toolweir versions` shows what is live")?;
        print(&format!("Version {} is live.\n", cell(&stored, "version"))).map(|()| Status::Fine)
    }
}

impl Preview {
    fn show(&self) -> Result<()> {
        print(diff::describe(&self.diff.rows, self.diff.change).trim_start())?;
        if let Some(Replay { calls: calls @ 1.., changed, unknown, changes }) = &self.replay {
            let unknown = match unknown {
                0 => String::new(),
                _ => format!(", and {unknown} cannot be judged without their values"),
            };
            print(&format!(
                "Of the last {}, {changed} would be decided otherwise{unknown}.\n",
                count(*calls, "call")
            ))?;
            for ReplayChange { count, caller, subject, old, new } in changes {
                let [old, new] = [*old, *new].map(style::decision);
                let (caller, subject) = (printable(caller), printable(subject));
                print(&format!("  {count:>5} {old} → {new} {subject} from {caller}\n"))?;
            }
        }
        let reset = self
            .diff
            .may_reset_counters
            .then_some("what a limit has counted so far may be forgotten");
        self.warnings.iter().map(String::as_str).chain(reset).for_each(warn);
        Ok(())
    }
}

fn with_files_inlined(source: &Source, path: &Path) -> Result<String> {
    let mut sources = vec![source.clone()];
    let draft = Draft::parse(source.clone()).map_err(EditError::Invalid);
    match draft.and_then(|draft| draft.inline_files(files::files_beside(path, &mut sources))) {
        Ok(inlined) => {
            if inlined.has_lost_comments {
                warn(
                    "the comments of some included file cannot be kept; a config in YAML keeps them",
                );
            }
            Ok(inlined.text)
        }
        Err(EditError::Invalid(errors)) => {
            Loaded { config: None, diagnostics: errors.to_vec(), sources }.report();
            bail!("{} does not load", shown(path))
        }
        Err(error) => {
            Err(error).with_context(|| format!("the files of {} cannot be bundled", shown(path)))
        }
    }
}

fn describe_gateways(group: &Value) -> String {
    let number = group.get("count").and_then(Value::as_u64).unwrap_or_default();
    let version = Some(cell(group, "version")).filter(|it| !it.is_empty());
    let line = format!(
        "{} on {}",
        count(number as usize, "gateway"),
        version.unwrap_or("no version".into())
    );
    match cell(group, "behind").as_str() {
        "" => line,
        why => format!("{line}, {}: {why}", paint(BAD, "behind")),
    }
}

fn warn(warning: &str) {
    anstream::eprintln!("{}: {}", paint(DOUBTFUL, "warning"), printable(warning));
}
