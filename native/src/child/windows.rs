//! A process tree as a job object, which Windows ends when its last handle is closed.

use std::ffi::OsStr;
use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::process::{ChildStdin, ChildStdout, Command};

pub(super) struct ProcessTree(Box<dyn ChildWrapper>);

/// Windows looks up only `.exe` files by itself, and `npx` is a `.cmd`.
pub(super) fn command(program: &OsStr) -> Command {
    Command::new(which::which(program).unwrap_or_else(|_| program.into()))
}

impl ProcessTree {
    pub(super) fn spawn(
        command: Command,
    ) -> io::Result<(Self, Option<ChildStdin>, Option<ChildStdout>)> {
        let mut server = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        let (input, output) = (server.stdin().take(), server.stdout().take());
        Ok((Self(server), input, output))
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// Windows has no signal that asks a process to end.
    pub(super) fn terminate(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// A job object needs no reaper.
pub fn reap_if_asked() {}

/// A status as a shell would give it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
