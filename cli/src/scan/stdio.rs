//! Lists the tools of a server that runs as a child process.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, timeout, timeout_at};
use toolweir::authoring::ToolList;
use toolweir::authoring::record::{Authentication, Contact, Transport};

use super::secrets::{self, MASK, Secrets};
use super::session::{self, Handshake, HandshakeFailed, MAX_BYTES};

/// How long a server has to exit by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(500);
/// How much of the end of its standard error is kept, to explain a failure.
const MAX_STDERR_BYTES: usize = 4096;
/// What a command from a file inherits, as in MCP clients: the rest may be others' secrets.
const INHERITED: &[&str] = &[
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "USER",
    "APPDATA",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// A command that starts a server. No shell reads it.
#[derive(Clone, Default)]
pub(crate) struct Program {
    command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
    /// Whether it gets our whole environment, and not only [`INHERITED`].
    pub(crate) inherits_all: bool,
    /// Whether the user typed it as a command, which is consent to start it.
    pub(super) is_typed: bool,
    /// The values that `${NAME}` stood for.
    expanded: Secrets,
}

pub(super) async fn list(program: &Program, limit: Duration) -> Result<(ToolList, Contact)> {
    let deadline = Instant::now() + limit;
    let mut listed = attempt(program, Handshake::Either, deadline, limit).await;
    if listed.as_ref().is_err_and(|failure| failure.error.is::<HandshakeFailed>()) {
        listed = attempt(program, Handshake::Legacy, deadline, limit).await;
    }
    let (list, contact) = listed.map_err(Failure::explain)?;
    Ok((
        list,
        Contact { transport: Transport::Stdio, authentication: Authentication::None, ..contact },
    ))
}

async fn attempt(
    program: &Program,
    handshake: Handshake,
    deadline: Instant,
    limit: Duration,
) -> Result<(ToolList, Contact), Failure> {
    let mut child = program.start()?;
    let pipes = (child.0.stdin().take(), child.0.stdout().take(), child.0.stderr().take());
    let (Some(stdin), Some(mut stdout), Some(stderr)) = pipes else {
        return Err(anyhow!("its standard streams could not be opened").into());
    };
    let stderr_tail = tokio::spawn(tail(stderr));
    // The SDK skips what is not JSON-RPC, so the count of all that is sent is kept here.
    let (mut relay, relayed) = tokio::io::duplex(1 << 16);
    let flooded = async move {
        let sent = tokio::io::copy(&mut (&mut stdout).take(MAX_BYTES as u64 + 1), &mut relay).await;
        if !sent.is_ok_and(|sent| sent > MAX_BYTES as u64) {
            drop(relay);
            std::future::pending::<()>().await;
        }
    };
    let conversation = session::list(AsyncRwTransport::new(relayed, stdin), handshake);
    let listed = tokio::select! {
        listed = timeout_at(deadline, conversation) => listed.unwrap_or_else(|_| Err(session::too_slow(limit))),
        () = flooded => Err(session::too_large()),
    };
    let status = timeout(GRACE, child.0.wait()).await.ok().and_then(Result::ok);
    drop(child);
    let stderr = timeout(GRACE, stderr_tail).await.ok().and_then(Result::ok).unwrap_or_default();
    listed.map_err(|error| Failure { error, status, stderr })
}

/// A failed attempt, with what the process left behind.
struct Failure {
    error: anyhow::Error,
    status: Option<ExitStatus>,
    stderr: String,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { error, status: None, stderr: String::new() }
    }
}

impl Failure {
    fn explain(self) -> anyhow::Error {
        let mut message = format!("{:#}", self.error);
        if let Some(status) =
            self.status.filter(|status| status.code().is_some_and(|code| code != 0))
        {
            message += &format!("; it ended with {status}");
        }
        // A stack trace ends with frames, or with the runtime's version, and not with its cause.
        let mut lines = self.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        let cause = lines.clone().rfind(|line| line.to_lowercase().contains("error:"));
        if let Some(line) = cause.or_else(|| lines.next_back()) {
            message += &format!("; on standard error it said: {line}");
        }
        anyhow!(message)
    }
}

/// Reads to the end, so that the writer never blocks, and keeps the last whole lines.
async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::new();
    let mut is_cut = false;
    while stream.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        is_cut |= kept.drain(..kept.len().saturating_sub(MAX_STDERR_BYTES)).len() > 0;
    }
    // Half a line may hold half a secret, which masking would not find.
    String::from_utf8_lossy(&kept).lines().skip(is_cut.into()).collect::<Vec<_>>().join("\n")
}

/// A running server. Dropping it kills its process group: launchers such as npx have children.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        // An error means that nothing was left to kill.
        let _ = self.0.start_kill();
    }
}

impl Program {
    /// A command and its arguments from the command line, if there are any words.
    pub(super) fn typed(words: &[String]) -> Option<Self> {
        let (command, args) = words.split_first()?;
        Some(Self {
            command: command.clone(),
            args: args.to_vec(),
            is_typed: true,
            inherits_all: true,
            ..Self::default()
        })
    }

    /// An executable file that stood where a saved list might have been meant.
    pub(super) fn found(path: String) -> Self {
        Self { command: path, ..Self::default() }
    }

    /// A command from a client's file. Its variables are filled in, with the values in `expanded`.
    pub(super) fn configured(
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
        expanded: Secrets,
    ) -> Self {
        Self { command, args, env, cwd, expanded, ..Self::default() }
    }

    /// The same server, started by a command that takes its command line after these words.
    pub(crate) fn behind(&self, command: &str, words: &[&str]) -> Self {
        let args = words.iter().map(|&word| word.to_owned()).chain([self.command.clone()]);
        let args = args.chain(self.args.clone()).collect();
        Self { command: command.to_owned(), args, ..self.clone() }
    }

    /// The program without its folder or its arguments, which may hold secrets.
    pub(super) fn name(&self) -> String {
        let command = self.command.split_once('=').map_or(self.command.as_str(), |(name, _)| name);
        Path::new(command).file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn key(&self) -> String {
        format!("{:?} {:?}", self.command, self.args)
    }

    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = self.expanded.clone();
        self.env
            .values()
            .map(String::as_str)
            .chain(self.secret_args())
            .for_each(|it| secrets.add(it));
        // A command that inherits everything may print any of it.
        let inherited =
            std::env::vars_os().filter(|(name, _)| names_secret(&name.to_string_lossy()));
        inherited.for_each(|(_, value)| secrets.add(&value.to_string_lossy()));
        secrets
    }

    /// Keys, passwords in URLs, and the values of options such as `--token`.
    fn secret_args(&self) -> impl Iterator<Item = &str> {
        let before = [""].into_iter().chain(self.args.iter().map(String::as_str));
        before.zip(&self.args).filter_map(|(before, arg)| {
            if let Some((_, rest)) = arg.split_once("://") {
                let password = rest.rsplit_once('@').and_then(|(user, _)| user.split_once(':'));
                return password.or_else(|| rest.split_once('?')).map(|(_, secret)| secret);
            }
            let (option, value) = arg.split_once(['=', ':']).unwrap_or((before, arg));
            let value = value.trim().trim_start_matches("Bearer ");
            let is_option = option != before || before.starts_with('-');
            Some(value)
                .filter(|value| is_option && names_secret(option) || secrets::is_opaque(value))
        })
    }

    fn start(&self) -> Result<Running> {
        // Left to itself, Windows would look for npx.exe, and never find npx.cmd.
        let path = self.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let folder = std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new(".")))?;
        let program = which::which_in(&self.command, path, folder);
        let program = program.unwrap_or_else(|_| self.command.clone().into());
        let mut command = CommandWrap::with_new(program, |command| {
            if !self.inherits_all {
                let inherited =
                    INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                command.env_clear().envs(inherited);
            }
            if let Some(cwd) = &self.cwd {
                command.current_dir(cwd);
            }
            command.args(&self.args).envs(&self.env);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        command.spawn().map(Running).context("it could not be started as a command")
    }
}

fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "password", "auth", "credential"]
        .iter()
        .any(|word| name.contains(word))
}

/// Whether a variable changes what a command runs, as `PATH` and `NODE_OPTIONS` do.
fn chooses_code(name: &str) -> bool {
    ["PATH", "_OPTIONS", "_PRELOAD", "_LIBRARIES", "BASH_ENV"].iter().any(|end| name.ends_with(end))
}

/// The command line that the user is asked to agree to.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only single words are masked, so that a file cannot hide a script from the reader.
        let mut secrets = self.expanded.clone();
        let is_word =
            |text: &&str| !text.contains(|c: char| c.is_whitespace() || ";|`$()".contains(c));
        self.secret_args().filter(is_word).for_each(|secret| secrets.add(secret));
        let shown = |word: &str| {
            let word = secrets.mask(word);
            if word.is_empty() || word.contains(char::is_whitespace) {
                format!("{word:?}")
            } else {
                word
            }
        };
        for (name, value) in &self.env {
            let value = if chooses_code(name) { shown(value) } else { MASK.to_owned() };
            write!(f, "{}={value} ", shown(name))?;
        }
        f.write_str(&shown(&self.command))?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", shown(arg)))?;
        self.cwd.iter().try_for_each(|cwd| write!(f, " (in {})", shown(&cwd.to_string_lossy())))
    }
}
