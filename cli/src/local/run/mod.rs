//! `toolweir run`: guards one server for the client that started this process.

mod edits;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use edits::Edits;
use tokio::runtime::Builder;
use tokio::sync::watch;
use toolweir::gateway::Gateway;
use toolweir::gateway::stdio::Selection;
use toolweir::printable;
use toolweir_native::child::{Program, exit_code};
use toolweir_native::run::{Endpoint, Server};
use toolweir_native::{LedgerLink, NativeHost};

use super::accepted::PolicyFile;
use super::state::{State, StateArg};
use crate::{Status, scan, service};

/// Guard one MCP server over stdio, in a client's configuration in place of that server
///
/// Its exit status is the server's. An edit to the policy applies within 2 seconds; one that may
/// loosen it waits for `toolweir accept`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rules").required(true))]
pub(crate) struct Args {
    /// The policy
    #[arg(long, value_name = "FILE", group = "rules")]
    policy: Option<PathBuf>,
    /// A config, in place of a policy. Its servers share notes
    #[arg(long, value_name = "FILE", group = "rules", requires = "name")]
    config: Option<PathBuf>,
    /// What counters and history go by [default: the policy's path]; with --config, which server
    #[arg(long, value_parser = plain_name)]
    name: Option<String>,
    /// Which of the config's grants applies, if several have that server
    #[arg(long, value_name = "NAME", conflicts_with = "policy")]
    grant: Option<String>,
    #[command(flatten)]
    state: StateArg,
    /// Apply every edit to the policy, with no `toolweir accept`
    #[arg(long)]
    trust_edits: bool,
    /// Seconds that the server has for a request [default: 120 for a list or a ping, else no limit]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The URL of a server that speaks Streamable HTTP, in place of a command
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// A header for that URL, as 'Name: value'; ${NAME} is read from the environment
    #[arg(long = "header", short = 'H', value_name = "HEADER", requires = "url")]
    headers: Vec<String>,
    /// A header for that URL, whose whole value is in this environment variable
    #[arg(long = "header-env", value_name = "NAME=VARIABLE", requires = "url")]
    header_variables: Vec<String>,
    /// Send that URL the token of `toolweir login URL`
    #[arg(long, requires = "url")]
    oauth: bool,
    /// The server's program and arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let path = args.policy.as_ref().or(args.config.as_ref()).context("pass --policy")?;
    let file = PolicyFile { path: std::path::absolute(path)?, trusts_edits: args.trust_edits };
    let has_address = args.url.is_some() || !args.command.is_empty();
    let select = |own_name: &str| Selection {
        // The servers of one config are one caller, which is how they share notes.
        name: args.name.as_deref().filter(|_| args.config.is_none()).unwrap_or(own_name).into(),
        server: args.name.clone().filter(|_| args.config.is_some()),
        grant: args.grant.clone(),
        has_address,
        url: args.url.clone(),
        signs_in: args.oauth,
    };
    let state = State::create(args.state.folder.as_deref())?;
    service::log_to_stderr("toolweir: ");
    let host = NativeHost::for_run(!has_address, state.session_secret()?)?;
    let (edits, rules, api) = Edits::start(state.clone(), file.clone(), select, host)?;
    let gateway = rules.gateway.clone();

    // The ledger has a thread of its own, so that no call waits for its maintenance.
    let ledger_runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let (stop, server) = {
        let _context = runtime.enter();
        (service::stop_signal()?, args.start_server(&gateway, &file.path)?)
    };
    let ledger = ledger_runtime.block_on(state.start_ledger(api, service::webhook_sender()?))?;
    let link = LedgerLink::start(ledger, ledger_runtime.handle().clone(), gateway);

    let (sender, rules) = watch::channel(rules);
    let mut follower = edits.follow(sender);
    let mut withdrawal = None;
    let stop = async {
        tokio::select! {
            () = stop => {}
            Ok(why) = &mut follower => withdrawal = Some(why),
        }
    };
    let timeout = args.timeout.map(|seconds| Duration::from_secs(seconds.into()));
    let status =
        runtime.block_on(toolweir_native::run::run(server, link.clone(), rules, timeout, stop));
    ledger_runtime.block_on(link.shut_down());
    // A thread that reads standard input cannot be cancelled, and is not waited for.
    runtime.shutdown_background();
    ledger_runtime.shutdown_background();
    match (withdrawal, status?) {
        (Some(why), _) => Err(why),
        (None, Some(status)) => std::process::exit(exit_code(status)),
        (None, None) => Ok(Status::Fine),
    }
}

impl Args {
    /// The command line's server, or else the one in the config at `path`.
    fn start_server(&self, gateway: &Arc<Gateway>, path: &Path) -> Result<Server> {
        let limit = gateway.settings().max_response_bytes;
        if let Some((program, args)) = self.command.split_first() {
            return Server::start(&Program::new(program.clone(), args.into()));
        }
        if let Some(url) = &self.url {
            return Server::connect(
                scan::Endpoint::typed(url, &self.all_headers()?)?.for_gateway(),
                limit,
            );
        }
        let (target, credentials) = gateway.target_of(None).context("the server has no address")?;
        match &target.command {
            Some(command) => Server::start(&Program::of(command, &path.with_file_name(""))),
            None => Server::connect(Endpoint::new(&target.url, &credentials)?, limit),
        }
    }

    fn all_headers(&self) -> Result<Vec<String>> {
        let from_variable = |pair: &String| match pair.split_once('=') {
            Some((name, variable)) => Ok(format!("{name}: ${{{variable}}}")),
            None => bail!("--header-env must be NAME=VARIABLE"),
        };
        self.headers
            .iter()
            .cloned()
            .map(Ok)
            .chain(self.header_variables.iter().map(from_variable))
            .collect()
    }
}

fn plain_name(text: &str) -> Result<String> {
    let is_plain = (1..=256).contains(&text.len()) && printable(text) == text;
    ensure!(is_plain, "a name has 1 to 256 bytes, all of them visible");
    Ok(text.into())
}
