//! A server as a child process, which does not outlive this one however that ends.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use platform::ProcessTree;
pub use platform::{exit_code, reap_if_asked};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;
use toolweir::gateway::Command;
use toolweir::printable;

/// How long a server has to exit once its input is closed, and again once it is told to.
const GRACE: Duration = Duration::from_secs(1);

/// How to start a server. No shell reads it.
#[derive(Clone, Default)]
pub struct Program {
    /// A path, or a name to look up in `PATH`.
    pub path: OsString,
    /// The arguments.
    pub args: Vec<OsString>,
    env: Vec<(String, String)>,
    /// The variables that it must not inherit, beside Toolweir's own.
    pub(crate) withheld: Vec<String>,
    cwd: Option<PathBuf>,
}

/// A server that is running, with whatever it has started. Dropping it kills them all.
pub struct Child {
    tree: ProcessTree,
}

impl Program {
    /// A program that inherits this process's folder and environment.
    pub fn new(path: OsString, args: Vec<OsString>) -> Self {
        Self { path, args, ..Self::default() }
    }

    /// The command of a config that is in `folder`.
    pub fn of(command: &Command, folder: &Path) -> Self {
        let cwd = folder.join(command.cwd.as_deref().unwrap_or_default());
        // Platforms differ on which folder a relative program is found from.
        let is_path = Path::new(&command.program).components().count() > 1;
        Self {
            path: if is_path {
                cwd.join(&command.program).into()
            } else {
                (&command.program).into()
            },
            args: command.args.iter().map(OsString::from).collect(),
            env: command.env.clone(),
            withheld: Vec::new(),
            cwd: Some(cwd),
        }
    }

    /// Starts it. Its standard error is this process's.
    pub(crate) fn start(&self) -> Result<(Child, ChildStdin, ChildStdout)> {
        let name = printable(&self.path.to_string_lossy()).into_owned();
        self.spawn().with_context(|| format!("cannot start {name}"))
    }

    fn spawn(&self) -> Result<(Child, ChildStdin, ChildStdout)> {
        let mut command = platform::command(&self.path);
        let names = std::env::vars_os().map(|(name, _)| name);
        let own = names
            .filter(|name| name.to_ascii_uppercase().as_encoded_bytes().starts_with(b"TOOLWEIR_"));
        for name in own.chain(self.withheld.iter().map(OsString::from)) {
            command.env_remove(name);
        }
        if let Some(cwd) = &self.cwd {
            ensure!(
                cwd.is_dir(),
                "its cwd, {}, is not a folder",
                printable(&cwd.to_string_lossy())
            );
            command.current_dir(cwd);
        }
        command.args(&self.args).envs(self.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::inherit());
        let (tree, input, output) = ProcessTree::spawn(command)?;
        let (input, output) = input.zip(output).context("its pipes could not be opened")?;
        Ok((Child { tree }, input, output))
    }
}

impl Child {
    /// Resolves when the server's own process has exited.
    pub(crate) async fn exited(&mut self) -> Option<ExitStatus> {
        self.tree.wait().await.ok()
    }

    /// Ends a server whose input is closed, as MCP says to: by waiting, then SIGTERM, then SIGKILL.
    pub(crate) async fn stop(mut self) -> Option<ExitStatus> {
        match timeout(GRACE, self.exited()).await {
            Ok(status) => status,
            Err(_) => self.terminate().await.and(None),
        }
    }

    /// The same, without the first wait.
    pub(crate) async fn terminate(mut self) -> Option<ExitStatus> {
        self.tree.terminate();
        timeout(GRACE, self.exited()).await.ok().flatten()
    }
}

/// How a server came to its end, as the rest of the sentence "The server ...".
pub(crate) fn describe_end(status: Option<ExitStatus>) -> String {
    status.map_or("has closed its output".into(), |status| format!("has ended ({status})"))
}

/// Copies to standard error a line of a server's output that is not JSON-RPC.
pub(crate) fn pass_stray_line(mut line: Vec<u8>) {
    line.push(b'\n');
    let _ = std::io::stderr().write_all(&line);
}
