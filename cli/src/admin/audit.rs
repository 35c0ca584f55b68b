//! `toolweir audit`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use toolweir::admin::{Break, Verified, Verifier};

use super::gaps::{self, Gaps};
use super::search::Filters;
use super::sheet::Sheet;
use super::{Client, Gateway, cell, cells, parse};
use crate::Status;
use crate::files::{self, print};
use crate::style::{BAD, DOUBTFUL, GOOD, paint};

/// Read the audit log, and check that it is whole.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the latest entries
    Tail(Tail),
    /// Write every entry, or those that match, to standard output, as JSON Lines
    Export(Export),
    /// Check the hash chain, count its gaps, and print its head hash to keep elsewhere
    Verify(Verify),
}

#[derive(clap::Args)]
pub(crate) struct Tail {
    /// How many entries to show
    #[arg(short = 'n', long, default_value_t = 20)]
    lines: u64,
    /// Go on showing new ones
    #[arg(short, long)]
    follow: bool,
    /// Print them as JSON Lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub(crate) struct Export {
    /// Write CSV, which `verify` cannot check
    #[arg(long)]
    csv: bool,
    /// One record for each call, with its outcome. With --csv, a sheet that Excel opens
    #[arg(long, conflicts_with = "kind")]
    calls: bool,
    /// Only the entries after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    #[command(flatten)]
    gateway: Gateway,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// What `audit export` wrote; - is standard input [default: the gateway's own log]
    file: Option<PathBuf>,
    /// A head hash from earlier, without which a log whose end was cut off looks whole
    #[arg(long, value_name = "HASH")]
    head: Option<String>,
    /// Exit with 1 if the log has a gap, where records may be missing; with =SEQ, after that entry
    #[arg(long, value_name = "SEQ", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0")]
    fail_on_gaps: Option<u64>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
}

pub(crate) fn run(command: &Command) -> Result<Status> {
    match command {
        Command::Tail(args) => tail(args).map(|()| Status::Fine),
        Command::Export(args) => export(args).map(|()| Status::Fine),
        Command::Verify(args) => verify(args),
    }
}

fn tail(args: &Tail) -> Result<()> {
    let client = args.gateway.connect()?;
    let head = || seq(&client.get(&["audit", "head"], &[])?);
    let show = |line: &str| match args.json {
        true => print(&format!("{line}\n")),
        false => print(&describe(&parse(line)?)),
    };
    let filters = args.filters.query();
    let mut after = head()?;
    if filters.is_empty() {
        after = client.each_entry(after.saturating_sub(args.lines), show)?;
    } else {
        client.last_records(&filters, after, args.lines)?.iter().try_for_each(|line| show(line))?;
    }
    if !args.follow {
        return Ok(());
    }
    loop {
        std::thread::sleep(Duration::from_secs(1));
        if filters.is_empty() {
            after = client.each_entry(after, show)?;
        } else {
            let last = head()?;
            client.each_record(&filters, after, last, show)?;
            after = last;
        }
    }
}

fn describe(entry: &Value) -> String {
    let place = cells(entry, &["time", "seq"]);
    let keys: &[&str] = match cell(entry, "kind").as_str() {
        gaps::KIND => {
            return format!("{place} {} {}\n", paint(DOUBTFUL, "gap"), gaps::describe(entry));
        }
        "decision" => &[
            "decision", "caller", "method", "tool", "target", "rule", "cause", "approval", "reason",
        ],
        "outcome" => &["kind", "decision", "status", "cause", "request_id", "reason"],
        _ => &["kind", "admin", "action", "grant", "server", "tool", "approval", "reason"],
    };
    let counter = entry.get("counter").map(|counter| {
        let [name, used, max] = ["name", "used", "max"].map(|key| cell(counter, key));
        format!(" [{name}: {used} of {max}]")
    });
    format!("{place} {}{}\n", cells(entry, keys), counter.unwrap_or_default())
}

fn export(args: &Export) -> Result<()> {
    let client = args.gateway.connect()?;
    let mut filters = args.filters.query();
    filters.extend(args.calls.then_some(("kind", "decision")));
    let each = |visit: &mut dyn FnMut(&str) -> Result<()>| match filters.is_empty() {
        true => client.each_entry(args.after, visit).map(drop),
        false => client.each_record(&filters, args.after, u64::MAX, visit),
    };
    if args.csv {
        let mut sheet = if args.calls { Sheet::of_calls() } else { Sheet::of_entries() }?;
        each(&mut |line| sheet.add(line))?;
        sheet.finish()?;
    } else {
        each(&mut |line| print(&format!("{line}\n")))?;
    }
    if args.calls { warn_of_gaps(&client, args) } else { Ok(()) }
}

/// A list of calls has no row for a gap, and so would look whole.
fn warn_of_gaps(client: &Client, args: &Export) -> Result<()> {
    let mut filters = args.filters.query();
    filters.retain(|(name, _)| ["since", "until"].contains(name));
    filters.push(("kind", gaps::KIND));
    let mut gaps = Gaps::default();
    client.each_record(&filters, args.after, u64::MAX, |line| gaps.add(line))?;
    if gaps.has_any_after(0) {
        anstream::eprintln!("{}: this part of the log has {gaps}", paint(DOUBTFUL, "warning"));
    }
    Ok(())
}

fn verify(args: &Verify) -> Result<Status> {
    let (verified, gaps) = match read_chain(args) {
        Ok(read) => read,
        Err(error) if error.is::<Break>() => {
            match args.json {
                true => files::print_json(&json!({ "intact": false, "error": error.to_string() }))?,
                false => print(&format!("{}: {error}\n", paint(BAD, "broken")))?,
            }
            return Ok(Status::Findings);
        }
        Err(error) => return Err(error),
    };
    let fails = args.fail_on_gaps.is_some_and(|after| gaps.has_any_after(after));
    let Verified { entries, retired, head, .. } = verified;
    if args.json {
        files::print_json(&json!({
            "intact": true, "entries": entries, "retired": retired, "head": head, "gaps": gaps,
        }))?;
    } else {
        let verdict = if fails { paint(BAD, "incomplete") } else { paint(GOOD, "ok") };
        print(&format!("{verdict}: {entries} entries, after {retired} past retention; {gaps}\n"))?;
        print(&format!("head: {}\n", head.hash))?;
    }
    Ok(if fails { Status::Findings } else { Status::Fine })
}

/// Checks every entry, of the file or else of the gateway's log. A broken chain gives a [`Break`].
fn read_chain(args: &Verify) -> Result<(Verified, Gaps)> {
    let mut verifier = Verifier::new(args.head.as_deref());
    let mut gaps = Gaps::default();
    let mut check = |line: &str| {
        verifier.push(line)?;
        gaps.add(line)
    };
    match &args.file {
        Some(path) => files::lines(path)?.try_for_each(|line| match line? {
            line if line.is_empty() => Ok(()),
            line => check(&line),
        })?,
        None => drop(args.gateway.connect()?.each_entry(0, check)?),
    }
    Ok((verifier.finish()?, gaps))
}

impl Client {
    /// Visits every entry whose `seq` is above `after`, and returns the `seq` of the last.
    fn each_entry(&self, mut after: u64, mut visit: impl FnMut(&str) -> Result<()>) -> Result<u64> {
        loop {
            let query = [("after", &*after.to_string())];
            let page = self.send(Method::GET, &["audit", "entries"], &query, String::new())?;
            let Some(last) = page.lines().last() else { return Ok(after) };
            page.lines().try_for_each(&mut visit)?;
            // An entry that was damaged in the store may have no `seq`, or a wrong one.
            let stated = parse(last).and_then(|entry| seq(&entry)).unwrap_or_default();
            after = stated.max(after + page.lines().count() as u64);
        }
    }
}

fn seq(entry: &Value) -> Result<u64> {
    entry.get("seq").and_then(Value::as_u64).context("an entry of the log has no seq")
}
