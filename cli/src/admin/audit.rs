//! `toolweir audit`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::Value;
use toolweir::admin::{Break, Verified, Verifier};

use super::{Client, Gateway, cell, cells, parse};
use crate::Status;
use crate::files::{self, print};
use crate::style::{BAD, GOOD, paint};

const COLUMNS: [&str; 24] = [
    "seq",
    "time",
    "kind",
    "request_id",
    "server",
    "grant",
    "caller",
    "method",
    "tool",
    "target",
    "arguments",
    "values",
    "policy",
    "decision",
    "rule",
    "cause",
    "approval",
    "status",
    "latency_ms",
    "admin",
    "action",
    "reason",
    "lost",
    "hash",
];

/// Read the audit log, and check that it is whole.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the latest entries
    Tail(Tail),
    /// Write every entry to standard output, as JSON Lines
    Export(Export),
    /// Check the hash chain, and print its head hash to keep elsewhere
    Verify(Verify),
}

#[derive(clap::Args)]
pub(crate) struct Tail {
    /// How many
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
}

#[derive(clap::Args)]
pub(crate) struct Export {
    /// Write CSV, which `verify` cannot check
    #[arg(long)]
    csv: bool,
    /// Only the entries after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    #[command(flatten)]
    gateway: Gateway,
}

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// What `audit export` wrote; - is standard input [default: the gateway's own log]
    file: Option<PathBuf>,
    /// A head hash from earlier, without which a log whose end was cut off looks whole
    #[arg(long, value_name = "HASH")]
    head: Option<String>,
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
    let mut after = seq(&client.get(&["audit", "head"], &[])?)?.saturating_sub(args.lines);
    loop {
        after = client.each_entry(after, |line| match args.json {
            true => print(&format!("{line}\n")),
            false => print(&describe(&parse(line)?)),
        })?;
        if !args.follow {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn describe(entry: &Value) -> String {
    let keys: &[&str] = match cell(entry, "kind").as_str() {
        "decision" => {
            &["decision", "caller", "method", "tool", "target", "rule", "cause", "approval"]
        }
        "outcome" => &["kind", "decision", "status", "cause", "request_id"],
        _ => &["kind", "admin", "action", "grant", "server", "tool", "approval", "reason", "lost"],
    };
    format!("{} {}\n", cells(entry, &["time", "seq"]), cells(entry, keys))
}

fn export(args: &Export) -> Result<()> {
    let client = args.gateway.connect()?;
    if !args.csv {
        return client.each_entry(args.after, |line| print(&format!("{line}\n"))).map(drop);
    }
    let mut csv = csv::Writer::from_writer(std::io::stdout().lock());
    csv.write_record(COLUMNS)?;
    client.each_entry(args.after, |line| {
        let entry = parse(line)?;
        Ok(csv.write_record(COLUMNS.map(|key| inert(cell(&entry, key))))?)
    })?;
    Ok(csv.flush()?)
}

/// An agent chooses a tool's name, which a spreadsheet must not take for a formula.
fn inert(text: String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn verify(args: &Verify) -> Result<Status> {
    let mut verifier = Verifier::new(args.head.as_deref());
    let read = match &args.file {
        Some(path) => files::lines(path)?.try_for_each(|line| match line? {
            line if line.is_empty() => Ok(()),
            line => Ok(verifier.push(&line)?),
        }),
        None => args.gateway.connect()?.each_entry(0, |line| Ok(verifier.push(line)?)).map(drop),
    };
    match read.and_then(|()| Ok(verifier.finish()?)) {
        Ok(Verified { entries, retired, head, .. }) => {
            let whole = paint(GOOD, "ok");
            print(&format!(
                "{whole}: {entries} entries, after {retired} past retention\nhead: {}\n",
                head.hash
            ))?;
            Ok(Status::Fine)
        }
        Err(error) if error.is::<Break>() => {
            print(&format!("{}: {error}\n", paint(BAD, "broken")))?;
            Ok(Status::Findings)
        }
        Err(error) => Err(error),
    }
}

impl Client {
    /// Visits the entries after one, to the end of the log, and gives the place of the last.
    fn each_entry(&self, mut after: u64, mut visit: impl FnMut(&str) -> Result<()>) -> Result<u64> {
        loop {
            let query = [("after", &*after.to_string())];
            let page = self.send(Method::GET, &["audit", "entries"], &query, String::new())?;
            let Some(last) = page.lines().last() else { return Ok(after) };
            page.lines().try_for_each(&mut visit)?;
            // An entry that was damaged in the store may not say where it is, or may say wrongly.
            let stated = parse(last).and_then(|entry| seq(&entry)).unwrap_or_default();
            after = stated.max(after + page.lines().count() as u64);
        }
    }
}

fn seq(entry: &Value) -> Result<u64> {
    entry.get("seq").and_then(Value::as_u64).context("an entry of the log has no place in it")
}
