//! Group commit. Whatever arrives while one transaction is under way makes up the next, so a lone
//! operation waits for nothing and a busy ledger waits for the disk once for hundreds.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use toolweir::admin::Fault;
use toolweir::ledger::{Answer, Request};

use crate::Ledger;
use crate::accounts::Committed;
use crate::connection::Pool;
use crate::database::{REQUEST_TIMEOUT, with_timeout};

pub(crate) const MAX_QUEUED: usize = 8_192;
const MAX_GROUP: usize = 256;

pub(crate) struct Queue(mpsc::Sender<Job>);

/// The receiving end of a [`Queue`].
pub(crate) struct Committer(mpsc::Receiver<Job>);

struct Job {
    request: Request,
    reply: oneshot::Sender<Result<Answer, Fault>>,
}

pub(crate) fn channel() -> (Queue, Committer) {
    let (sender, receiver) = mpsc::channel(MAX_QUEUED);
    (Queue(sender), Committer(receiver))
}

impl Queue {
    /// Runs an operation at most once. After an error it may have been committed all the same.
    pub(crate) async fn apply(&self, request: Request) -> Result<Answer, Fault> {
        let (reply, answer) = oneshot::channel();
        let job = Job { request, reply };
        self.0.try_send(job).map_err(|_| Fault("too many operations are waiting".into()))?;
        let stopped = |_| Fault("the ledger is stopping".into());
        with_timeout(REQUEST_TIMEOUT, async { answer.await.map_err(stopped)? }).await
    }

    pub(crate) fn len(&self) -> usize {
        MAX_QUEUED - self.0.capacity()
    }
}

impl Committer {
    pub(crate) async fn run(mut self, ledger: Arc<Ledger>, pool: Pool) {
        let mut jobs = Vec::with_capacity(MAX_GROUP);
        while self.0.recv_many(&mut jobs, MAX_GROUP).await > 0 {
            // A gateway that has stopped waiting has denied its call, which should then cost nothing.
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let requests: Vec<_> = jobs.iter().map(|job| &job.request).collect();
            let group =
                with_timeout(REQUEST_TIMEOUT, ledger.accounts.apply(&pool, &requests)).await;
            ledger.metrics.groups.inc();
            ledger.report("operations", &group);

            let answers = match group {
                Ok(Committed { answers, has_notices }) => {
                    if has_notices {
                        ledger.new_notices.notify_one();
                    }
                    answers
                }
                Err(fault) => jobs.iter().map(|_| Err(fault.clone())).collect(),
            };
            for (job, answer) in jobs.drain(..).zip(answers) {
                let _ = job.reply.send(answer);
            }
        }
    }
}
