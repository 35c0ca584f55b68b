//! Group commit. Whatever arrives while one transaction is under way makes up the next, so a lone
//! operation waits for nothing and a busy ledger waits for the disk once for hundreds.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use toolweir::admin::Fault;
use toolweir::ledger::{Answer, Request};

use super::accounts::Applied;
use super::database::{CALL_TIMEOUT, Pool, within};
use super::service::Service;

const MAX_QUEUED: usize = 8_192;
const MAX_GROUP: usize = 256;

pub(super) struct Queue(mpsc::Sender<Job>);

/// The other end of a [`Queue`].
pub(super) struct Committer(mpsc::Receiver<Job>);

struct Job {
    request: Request,
    reply: oneshot::Sender<Result<Answer, Fault>>,
}

pub(super) fn queue() -> (Queue, Committer) {
    let (sender, receiver) = mpsc::channel(MAX_QUEUED);
    (Queue(sender), Committer(receiver))
}

impl Queue {
    /// Runs an operation at most once. After an error it may have been made all the same.
    pub(super) async fn apply(&self, request: Request) -> Result<Answer, Fault> {
        let (reply, answer) = oneshot::channel();
        let job = Job { request, reply };
        self.0.try_send(job).map_err(|_| Fault("too many operations are waiting".into()))?;
        let stopped = |_| Fault("the ledger is stopping".into());
        within(CALL_TIMEOUT, async { answer.await.map_err(stopped)? }).await
    }

    pub(super) fn len(&self) -> usize {
        MAX_QUEUED - self.0.capacity()
    }
}

impl Committer {
    pub(super) async fn run(mut self, service: Arc<Service>, pool: Pool) {
        let mut jobs = Vec::with_capacity(MAX_GROUP);
        while self.0.recv_many(&mut jobs, MAX_GROUP).await > 0 {
            // A gateway that has stopped waiting has denied its call, which should then cost nothing.
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let requests: Vec<_> = jobs.iter().map(|job| &job.request).collect();
            let group = within(CALL_TIMEOUT, service.accounts.apply(&pool, &requests)).await;
            service.metrics.groups.add(1);
            service.note("operations", &group);

            let results = match group {
                Ok(results) => results,
                Err(fault) => jobs.iter().map(|_| Err(fault.clone())).collect(),
            };
            for (job, result) in jobs.drain(..).zip(results) {
                // People are told here, since the approval waits whether or not its gateway does.
                let answer = result.map(|Applied { answer, asked }| {
                    asked.into_iter().for_each(|approval| service.announce(approval));
                    answer
                });
                let _ = job.reply.send(answer);
            }
        }
    }
}
