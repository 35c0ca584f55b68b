//! `toolweir scan`: lists servers' tools, and says what each can do. It never calls one.

pub(crate) mod client;
pub(crate) mod definitions;
mod http;
mod leaks;
pub(crate) mod report;
mod secrets;
mod session;
mod stdio;
pub(crate) mod store;
pub(crate) mod target;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use toolweir::authoring::catalogue::Entry;
use toolweir::authoring::record::{Contact, ScanRecord};
use toolweir::authoring::{ToolList, recommend};
use toolweir::printable;

pub(crate) use self::http::Endpoint;
use self::report::{Format, FormatArgs};
pub(crate) use self::stdio::Program;
use self::store::Store;
use self::target::{Address, Target};
use crate::Status;
use crate::files::{print, shown};

/// Servers scanned at once. It also bounds how many lists are in memory.
const MAX_CONCURRENT_SCANS: usize = 8;
/// More servers than this are a catalogue, and not the tools of one agent.
const MAX_SERVERS_TOGETHER: usize = 32;
/// An error may quote the server, which may go on for megabytes.
const MAX_ERROR_BYTES: usize = 1000;

/// List servers' tools, judge the risk of each, and recommend a policy. No tool is called.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    format: FormatArgs,
    /// Store each server's record in this folder, for `toolweir lookup`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write a config for one agent on all the servers, with rules that cut the paths of a leak
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
}

/// What to scan, and how. `init` takes these too.
#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// A URL, a saved tools/list result (- for standard input), a folder of them, an MCP client's
    /// configuration, or a quoted command
    #[arg(value_name = "TARGET", required_unless_present = "command")]
    targets: Vec<String>,
    /// A stdio server to start, with its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// A header for a URL target, as 'Name: value'; ${NAME} is read from the environment
    #[arg(long = "header", short = 'H', value_name = "HEADER")]
    headers: Vec<String>,
    /// Sign in to a URL target by OAuth, unless `toolweir login` has
    #[arg(long, conflicts_with = "command")]
    pub(crate) login: bool,
    #[command(flatten)]
    pages: crate::admin::login::PageArgs,
    /// Start the commands that a file names, without asking
    #[arg(long, short)]
    yes: bool,
    /// Seconds that each server has to list all its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// Send Destructive, Financial and Other calls to a person, instead of denying them
    #[arg(long)]
    approvals: bool,
    /// Let limit buys and payments spend this much in any 24 hours, such as 50000 or "500 USD"
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<recommend::Budget>,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let (targets, is_catalogue) = target::resolve(&args.source)?;
    let is_one_agents = (2..=MAX_SERVERS_TOGETHER).contains(&targets.len());
    if let Some(path) = &args.draft {
        ensure!(is_one_agents, "--draft needs from 2 to {MAX_SERVERS_TOGETHER} servers");
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, and --draft overwrites nothing",
            shown(path)
        );
    }
    let store = args.out.as_deref().map(Store::create).transpose()?;
    let job = Arc::new(Job {
        options: args.source.options(),
        format: args.format.choice(),
        is_catalogue,
        keeps_records: is_one_agents,
        store,
    });
    let mut entries = Vec::new();
    let mut records = Vec::new();
    let status = block_on(scan_all(targets, &args.source, &job, &mut entries, &mut records));
    // What was scanned before an interruption or an error is kept too.
    job.store.as_ref().map(|store| store.commit(entries)).transpose()?;
    let status = status?;
    leaks::report(&records, args, status)?;
    Ok(status)
}

/// What is done with each list.
struct Job {
    options: recommend::Options,
    format: Format,
    is_catalogue: bool,
    keeps_records: bool,
    store: Option<Store>,
}

/// What came of one list.
struct Judged {
    /// The server's entry in a catalogue.
    entry: Entry,
    /// What to print of it.
    text: String,
    record: Option<ScanRecord>,
}

impl Job {
    fn judge(&self, target: &Target, live: Option<(ToolList, Contact)>) -> Result<Judged> {
        let (list, contact) = live.map_or_else(|| target.read_saved(), Ok)?;
        let record = target.record(&list, contact, self.options);
        let entry = Entry::new(&record, &target.key);
        self.store.as_ref().map(|store| store.put(&entry, &record)).transpose()?;
        let text = match self.format {
            format if !self.is_catalogue => report::full(&record, format),
            Format::Json => report::json_line(&record),
            format => report::entry(&entry, format),
        };
        Ok(Judged { entry, text, record: self.keeps_records.then_some(record) })
    }
}

/// Prints the servers in the order in which they were named.
async fn scan_all(
    targets: Vec<Target>,
    args: &SourceArgs,
    job: &Arc<Job>,
    entries: &mut Vec<Entry>,
    records: &mut Vec<ScanRecord>,
) -> Result<Status> {
    // Live servers are waited for on this thread; reading, judging and storing go to others.
    let scan = async |target: Target| {
        let name = target.name();
        let job = Arc::clone(job);
        let outcome = async {
            let live = list_live(&target, args.timeout).await?;
            tokio::task::spawn_blocking(move || job.judge(&target, live)).await?
        };
        (name, outcome.await)
    };
    if job.is_catalogue {
        print(&report::catalogue_heading(job.format))?;
    }
    let progress = progress_bar(targets.len(), job.is_catalogue)?;
    let mut scans = futures::stream::iter(targets).map(scan).buffered(MAX_CONCURRENT_SCANS);
    let mut failures = 0_usize;
    while let Some((name, outcome)) = scans.next().await {
        progress.inc(1);
        match outcome {
            Ok(Judged { entry, text, record }) => {
                records.extend(record);
                entries.push(entry);
                with_bar_hidden(&progress, || print(&text))?;
            }
            Err(error) if job.is_catalogue => {
                failures += 1;
                progress.suspend(|| print_failure(&name, &error, job.format))?;
            }
            Err(error) => return Err(failure(&name, &error)),
        }
    }
    progress.finish_and_clear();
    if job.is_catalogue {
        anstream::eprintln!("{} scanned, {failures} failed", entries.len());
    }
    Ok(if failures == 0 { Status::Fine } else { Status::Findings })
}

/// Redrawing the bar for every line is slow, so it is hidden only if the output is the terminal.
fn with_bar_hidden<T>(progress: &ProgressBar, write: impl FnOnce() -> T) -> T {
    if std::io::stdout().is_terminal() { progress.suspend(write) } else { write() }
}

/// Scans the one server that the arguments name.
pub(crate) fn single(args: &SourceArgs) -> Result<(Target, ToolList, ScanRecord)> {
    let (mut targets, _) = target::resolve(args)?;
    let (Some(target), []) = (targets.pop(), targets.as_slice()) else {
        bail!("that is {} servers; name just one", targets.len() + 1);
    };
    let listed = block_on(async { list_live(&target, args.timeout).await });
    let listed = listed.and_then(|live| live.map_or_else(|| target.read_saved(), Ok));
    let (list, contact) = listed.map_err(|error| failure(&target.name(), &error))?;
    let record = target.record(&list, contact, args.options());
    Ok((target, list, record))
}

/// Scans running servers, and gives each one's outcome in the same order.
pub(crate) fn each(
    targets: &[&Target],
    timeout: u64,
) -> Result<Vec<Result<(ToolList, ScanRecord)>>> {
    let progress = progress_bar(targets.len(), true)?;
    let scan = async |target: &&Target| {
        let listed = list_live(target, timeout).await;
        progress.inc(1);
        let (list, contact) = listed?.map_or_else(|| target.read_saved(), Ok)?;
        let record = target.record(&list, contact, recommend::Options::default());
        Ok((list, record))
    };
    let scans = futures::stream::iter(targets).map(scan).buffered(MAX_CONCURRENT_SCANS);
    let outcomes = block_on(async { Ok(scans.collect().await) });
    progress.finish_and_clear();
    outcomes
}

impl SourceArgs {
    pub(crate) fn options(&self) -> recommend::Options {
        let mut options = recommend::Options::default();
        options.approvals = self.approvals;
        options.budget = self.budget;
        options
    }
}

/// Asks a server for its tools; `None` if the target is a saved list.
async fn list_live(target: &Target, timeout: u64) -> Result<Option<(ToolList, Contact)>> {
    let limit = Duration::from_secs(timeout);
    let (secrets, listed) = match &target.address {
        Address::Http(endpoint) => (endpoint.secrets(), http::list(endpoint, limit).await),
        Address::Stdio(program) => (program.secrets(), stdio::list(program, limit).await),
        Address::Unusable(why) => bail!("{why}"),
        Address::File(_) | Address::Read(_) => return Ok(None),
    };
    // A server may echo what it was sent, in an error or as its own name.
    let (mut list, contact) = listed.map_err(|error| {
        let notes = target.notes.iter().map(|note| format!("; {note}"));
        anyhow!("{}{}", masked(&error, &secrets), String::from_iter(notes))
    })?;
    if let Some(identity) = &mut list.identity {
        identity.name = secrets.mask(&identity.name);
        identity.version = identity.version.as_deref().map(|version| secrets.mask(version));
    }
    Ok(Some((list, Contact { label: target.label.clone(), source: target.source(), ..contact })))
}

fn masked(error: &anyhow::Error, secrets: &secrets::Secrets) -> anyhow::Error {
    let mut message = secrets.mask(&format!("{error:#}"));
    message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
    anyhow!(message)
}

/// Runs until done or interrupted. Either way the work is dropped, which ends every child process.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = work => outcome,
            () = interruption() => Err(anyhow!("interrupted")),
        }
    });
    // A name lookup that hangs must not outlast the time-out.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn interruption() {
    #[cfg(unix)]
    let terminated = async {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::terminate()).ok()?.recv().await
    };
    #[cfg(not(unix))]
    let terminated = async { None::<()> };
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        Some(()) = terminated => {}
        else => std::future::pending().await,
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(servers: usize, is_catalogue: bool) -> Result<ProgressBar> {
    if !is_catalogue {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} servers, {eta} left")?;
    let bar = ProgressBar::new(servers.try_into()?).with_style(style);
    bar.tick();
    Ok(bar)
}

fn print_failure(name: &str, error: &anyhow::Error, format: Format) -> Result<()> {
    anstream::eprintln!("error: {}", failure(name, error));
    print(&report::failed_entry(name, &format!("{error:#}"), format))
}

fn failure(name: &str, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("{}", printable(&format!("{name}: {error:#}")))
}
