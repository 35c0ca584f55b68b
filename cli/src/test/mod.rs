//! `toolweir test`: runs files of calls against their policies.

mod junit;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolweir::authoring::suite::{Coverage, Failure, Report, Suite};
use toolweir::printable;

use crate::diagnostics::Excerpts;
use crate::files::{self, print, shown};
use crate::style::{BAD, GOOD, STRONG, count, paint};
use crate::{Status, eval};

/// Run policy tests. Finding none is a failure.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test files, or folders to search for *.test.yaml, *.test.yml and *.test.json
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// List the rules that decided no step
    #[arg(long)]
    coverage: bool,
    /// Also write the results there, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// A file, and its report unless it did not load.
type Outcome = (String, Result<Report>);

pub(crate) fn run(args: &Args) -> Result<Status> {
    let mut paths = Vec::new();
    args.paths.iter().try_for_each(|path| discover(path, &mut paths))?;
    let mut outcomes = Vec::<Outcome>::new();
    let mut status = Status::Fine;
    for path in paths {
        let name = shown(&path);
        let report = load(&path).map(Suite::run);
        match &report {
            Ok(report) => print(&describe(&name, report))?,
            Err(error) => status = crate::fail(error),
        }
        outcomes.push((name, report));
    }
    args.junit.iter().try_for_each(|path| files::replace(path, junit::document(&outcomes)))?;

    let reports = || outcomes.iter().filter_map(|(_, report)| report.as_ref().ok());
    let tests = || reports().flat_map(|report| &report.tests);
    let all = tests().count();
    let failed = tests().filter(|(_, failure)| failure.is_some()).count();
    if all == 0 {
        if status == Status::Fine {
            anstream::eprintln!("{}: no tests were found", paint(BAD, "error"));
        }
        return Ok(status.max(Status::Findings));
    }
    print(&format!(
        "\n{}, {failed} failed\n{}",
        count(all, "test"),
        coverage(reports(), args.coverage)
    ))?;
    Ok(if failed > 0 { status.max(Status::Findings) } else { status })
}

/// Hidden folders, `node_modules` and links to folders are not searched.
fn discover(path: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        found.push(path.into());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", shown(path)))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_test =
            [".test.yaml", ".test.yml", ".test.json"].iter().any(|end| name.ends_with(end));
        if is_test
            || entry.file_type()?.is_dir() && !name.starts_with('.') && name != "node_modules"
        {
            discover(&entry.path(), found)?;
        }
    }
    Ok(())
}

fn load(path: &Path) -> Result<Suite> {
    let source = files::read_source(path)?;
    let beside = |name: &str| path.with_file_name("").join(name);
    let load_config = |name: &str| {
        let policy = beside(name);
        let config =
            files::read_source(&policy).and_then(|it| files::load_without_warnings(it, &policy));
        config.map_err(|error| format!("{error:#}"))
    };
    let include =
        |name: &str| files::read_source(&beside(name)).map_err(|it| it.root_cause().to_string());
    let suite = Suite::load(&source, load_config, include);
    suite.map_err(|errors| {
        anstream::eprint!("{}", Excerpts(&errors, &[source]));
        anyhow::anyhow!("{} does not load", shown(path))
    })
}

fn describe(file: &str, report: &Report) -> String {
    let mut text = format!("{}\n", paint(STRONG, file));
    for (name, failure) in &report.tests {
        let mark = if failure.is_some() { paint(BAD, "FAIL") } else { paint(GOOD, "pass") };
        text += &format!("  {mark} {}\n", printable(name));
        let detail = failure.as_ref().map(|failure| explain(file, failure)).unwrap_or_default();
        text.extend(detail.lines().map(|line| format!("       {line}\n")));
    }
    text
}

fn explain(file: &str, Failure { line, message, evaluation, .. }: &Failure) -> String {
    let trace = evaluation.as_ref().map(eval::explain).unwrap_or_default();
    format!("{file}:{line}: {}\n{trace}", printable(message))
}

/// The coverage of each policy, taken over all the files that test it.
fn coverage<'r>(reports: impl Iterator<Item = &'r Report>, lists_rules: bool) -> String {
    let mut policies = Vec::<Coverage>::new();
    for coverage in reports.flat_map(|report| &report.coverage) {
        if !policies.iter_mut().any(|known| known.merge(coverage)) {
            policies.push(coverage.clone());
        }
    }
    let rules: usize = policies.iter().map(Coverage::rules).sum();
    let untested = Vec::from_iter(policies.iter().flat_map(Coverage::untested));
    let mut text = format!(
        "coverage: {} of {} decided a step\n",
        rules - untested.len(),
        count(rules, "rule")
    );
    text.extend(
        untested
            .iter()
            .filter(|_| lists_rules)
            .map(|rule| format!("  untested {}\n", printable(rule))),
    );
    text
}
