//! Audit lines on standard output. The ledger has the log itself, so a reader that falls behind
//! loses lines, and never holds up a call.

use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use tracing::warn;

use crate::lock;

const MAX_WAITING_BYTES: usize = 8 << 20;
/// How long lines gather between two writes.
const PAUSE: Duration = Duration::from_millis(10);
/// How long a server that is stopping waits for its reader.
const FLUSH_TIME: Duration = Duration::from_secs(1);

pub(super) struct AuditLines(Arc<(Mutex<Waiting>, Condvar)>);

#[derive(Default)]
struct Waiting {
    text: String,
    lost: u64,
    is_writing: bool,
}

impl AuditLines {
    pub(super) fn start() -> Self {
        let shared = Arc::<(Mutex<Waiting>, Condvar)>::default();
        let lines = Self(shared.clone());
        thread::spawn(move || {
            let (waiting, changed) = &*shared;
            loop {
                let ready = changed.wait_while(lock(waiting), |it| it.text.is_empty());
                let writing = Waiting { is_writing: true, ..Waiting::default() };
                let taken =
                    std::mem::replace(&mut *ready.unwrap_or_else(PoisonError::into_inner), writing);
                let _ = std::io::stdout().write_all(taken.text.as_bytes());
                if taken.lost > 0 {
                    warn!(
                        "{} audit lines were not printed, as standard output is not being read",
                        taken.lost
                    );
                }
                thread::sleep(PAUSE);
                lock(waiting).is_writing = false;
                changed.notify_all();
            }
        });
        lines
    }

    pub(super) fn write(&self, line: &str) {
        let (waiting, changed) = &*self.0;
        let mut waiting = lock(waiting);
        if waiting.text.len() > MAX_WAITING_BYTES {
            waiting.lost += 1;
            return;
        }
        if waiting.text.is_empty() && !waiting.is_writing {
            changed.notify_all();
        }
        waiting.text.extend([line, "\n"]);
    }

    pub(super) fn flush(&self) {
        let (waiting, changed) = &*self.0;
        let is_busy = |it: &mut Waiting| it.is_writing || !it.text.is_empty();
        drop(changed.wait_timeout_while(lock(waiting), FLUSH_TIME, is_busy));
    }
}
