//! A process tree as a process group.
//!
//! A process that is killed with SIGKILL can clean nothing up. So the group's leader is a *reaper*:
//! a copy of this program that waits on a pipe from its parent, and ends the group when that closes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// The only argument of a reaper.
const REAPER: &str = "--reap-process-group";

pub(super) struct ProcessTree {
    server: Child,
    /// It is never waited for while this lives, so the group's id cannot pass to another process.
    _reaper: Child,
    group: Pid,
}

pub(super) fn command(program: &OsStr) -> Command {
    Command::new(program)
}

impl ProcessTree {
    pub(super) fn spawn(
        mut command: Command,
    ) -> io::Result<(Self, Option<ChildStdin>, Option<ChildStdout>)> {
        // On Linux this works even after an upgrade has replaced the program's file.
        let is_linux = cfg!(target_os = "linux");
        let program = if is_linux { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut reaper = Command::new(program);
        reaper.arg0("toolweir").arg(REAPER).process_group(0);
        let reaper =
            reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let group =
            reaper.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::NotFound)?;

        let mut server = command.process_group(group).kill_on_drop(true).spawn()?;
        let (input, output) = (server.stdin.take(), server.stdout.take());
        Ok((Self { server, _reaper: reaper, group: Pid::from_raw(group) }, input, output))
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.server.wait().await
    }

    pub(super) fn terminate(&mut self) {
        let _ = killpg(self.group, Signal::SIGTERM);
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = killpg(self.group, Signal::SIGKILL);
    }
}

/// If this process was started as a reaper, does that job and never returns. Call it first of all.
pub fn reap_if_asked() {
    let leads_group = nix::unistd::getpgrp() == Pid::this();
    if !std::env::args_os().skip(1).eq([REAPER]) || !leads_group {
        return;
    }
    let _ = SigSet::all().thread_block();
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _ = killpg(Pid::this(), Signal::SIGTERM);
    std::thread::sleep(super::GRACE);
    let _ = killpg(Pid::this(), Signal::SIGKILL);
}

/// A status as a shell would give it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}
