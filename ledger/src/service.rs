//! The running ledger: its queues, its background tasks, and how it starts and stops.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::task::{JoinHandle, JoinSet};
use toolweir::admin::{Api, Backend, Fault};
use toolweir::ledger::{Answer, Request};
use tracing::{error, info};

use crate::accounts::Accounts;
use crate::database::{Database, REQUEST_TIMEOUT, with_timeout};
use crate::long_poll::LongPolls;
use crate::maintenance::Task;
use crate::metrics::Metrics;
use crate::queue::{self, Queue};
use crate::{Fetcher, ServerCaller, WebhookSender, audit, schema};

/// How long a shutdown waits for a refresh that is under way.
const LAST_REFRESH_TIME: Duration = Duration::from_secs(2);

/// A running ledger. Call [`Self::shut_down`] to end it.
pub struct Ledger {
    pub(crate) database: Database,
    pub(crate) accounts: Accounts,
    pub(crate) metrics: Metrics,
    /// Wakes the webhook's sender once a notice is committed to the outbox.
    pub(crate) new_notices: Notify,
    pub(crate) long_polls: LongPolls,
    pub(crate) server_caller: OnceLock<ServerCaller>,
    pub(crate) fetcher: Fetcher,
    own: Weak<Self>,
    /// Each request for an access token has a receiver, until what it has refreshed is stored.
    token_requests: watch::Sender<()>,
    /// When the ledger started, or when operations on accounts last failed.
    available_since: Mutex<Instant>,
    api: Mutex<Arc<Api>>,
    writes: Queue,
    reads: Queue,
    is_draining: watch::Sender<bool>,
    /// The tasks that a shutdown cancels.
    tasks: Mutex<JoinSet<()>>,
    /// A shutdown waits for this task, so that a notice that was delivered is not sent again.
    webhook_task: Mutex<Option<JoinHandle<()>>>,
    /// The kinds of work whose last attempt failed.
    failing: Mutex<BTreeSet<&'static str>>,
}

impl Ledger {
    /// Starts the background tasks on the current Tokio runtime.
    pub fn start(
        database: Database,
        api: Api,
        webhook: Option<WebhookSender>,
        fetcher: Fetcher,
    ) -> Arc<Self> {
        let (writes, write_committer) = queue::channel();
        let (reads, read_committer) = queue::channel();
        let ledger = Arc::new_cyclic(|own| Self {
            accounts: Accounts::new(database.dialect, webhook.is_some()),
            database,
            metrics: Metrics::new(),
            new_notices: Notify::new(),
            long_polls: LongPolls::new(),
            server_caller: OnceLock::new(),
            fetcher,
            own: own.clone(),
            token_requests: watch::Sender::new(()),
            available_since: Mutex::new(Instant::now()),
            api: Mutex::new(api.into()),
            writes,
            reads,
            is_draining: watch::Sender::new(false),
            tasks: Mutex::default(),
            webhook_task: Mutex::default(),
            failing: Mutex::default(),
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(write_committer.run(ledger.clone(), ledger.database.writes.clone()));
        tasks.spawn(read_committer.run(ledger.clone(), ledger.database.reads.clone()));
        for task in Task::ALL {
            tasks.spawn(task.repeat(ledger.clone()));
        }
        *lock(&ledger.tasks) = tasks;
        *lock(&ledger.webhook_task) = webhook.map(|it| tokio::spawn(it.run(ledger.clone())));
        ledger
    }

    /// Runs an operation at most once, and answers when its commit is durable. A pending answer is
    /// held back for up to [`Request::wait`].
    pub async fn apply(&self, request: Request) -> Result<Answer, Fault> {
        if request.asks_for_token() {
            return self.start_token_request(request)?.await.map_err(|_| stopping());
        }
        let started = Instant::now();
        let long_poll = self.long_polls.begin(&request);
        let queue = if request.operation.only_reads() { &self.reads } else { &self.writes };
        let answer = queue.apply(request).await;
        self.metrics.count_operation(answer.is_ok(), started.elapsed());
        if answer.is_err() {
            *lock(&self.available_since) = Instant::now();
        }
        match long_poll {
            Some(long_poll) => Ok(long_poll.wait(answer?, &self.reads).await),
            None => answer,
        }
    }

    /// A task of its own, so that a gateway that hangs up does not lose a rotated refresh token.
    fn start_token_request(&self, request: Request) -> Result<JoinHandle<Answer>, Fault> {
        let (ledger, under_way) =
            (self.own.upgrade().ok_or_else(stopping)?, self.token_requests.subscribe());
        Ok(tokio::spawn(async move {
            let _under_way = under_way;
            ledger.api().access_token(&*ledger, &request).await
        }))
    }

    /// Stores a gateway's audit records durably.
    pub async fn store_records(&self, records: &[String]) -> Result<(), Fault> {
        let stored = with_timeout(REQUEST_TIMEOUT, audit::insert(&self.database, records)).await;
        self.report("audit batches", &stored);
        stored
    }

    /// Replaces the admin API's settings. A request that has begun finishes under the old ones.
    pub fn set_api(&self, api: Api) {
        *lock(&self.api) = api.into();
        self.metrics.config_stale.set(0);
    }

    /// Lets the admin API list the tools of a gateway's servers. Only the first call counts.
    pub fn set_server_caller(&self, caller: ServerCaller) {
        let _ = self.server_caller.set(caller);
    }

    /// Shows in the metrics, until the next [`Self::set_api`], that a changed config did not load.
    pub fn mark_config_stale(&self) {
        self.metrics.config_stale.set(1);
    }

    /// Begins a shutdown: long polls are answered at once, and no new attempt to post a webhook is
    /// started. Requests are still served.
    pub fn drain(&self) {
        self.long_polls.close();
        self.is_draining.send_replace(true);
    }

    /// Ends the background tasks and closes the database. Call it once no more requests come.
    pub async fn shut_down(&self) {
        self.drain();
        let _ = tokio::time::timeout(LAST_REFRESH_TIME, self.token_requests.closed()).await;
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        tasks.shutdown().await;
        // A record that is not appended now stays in the inbox, for the next ledger that runs.
        let _ = self.flush_inbox().await;
        let webhook_task = lock(&self.webhook_task).take();
        if let Some(task) = webhook_task {
            let _ = task.await;
        }
        self.database.close().await;
    }

    pub(crate) fn api(&self) -> Arc<Api> {
        lock(&self.api).clone()
    }

    /// How long gateways have been able to use this ledger without a failure.
    pub(crate) fn available_for(&self) -> Duration {
        lock(&self.available_since).elapsed()
    }

    /// Resolves once [`Self::drain`] has been called.
    pub(crate) async fn draining(&self) {
        let _ = self.is_draining.subscribe().wait_for(|is_draining| *is_draining).await;
    }

    /// Fails unless the database answers, and is still in this release's format.
    pub(crate) async fn check_health(&self) -> Result<(), Fault> {
        let checked = with_timeout(REQUEST_TIMEOUT, async {
            let transaction = self.database.reads.begin().await?;
            let version = schema::check_version(&transaction).await;
            transaction.rollback().await.and(version)
        })
        .await;
        self.report("health checks", &checked);
        checked
    }

    pub(crate) fn encode_metrics(&self) -> String {
        self.metrics.queued.set((self.writes.len() + self.reads.len()) as i64);
        self.metrics.long_polls.set(self.long_polls.waiting() as i64);
        self.metrics.encode()
    }

    /// Counts a failure of some kind of work. It logs the first failure in a row, and the recovery.
    pub(crate) fn report<T>(&self, work: &'static str, result: &Result<T, Fault>) {
        let mut failing = lock(&self.failing);
        match result {
            Ok(_) if failing.remove(work) => info!("{work}: working again"),
            Ok(_) => {}
            Err(fault) => {
                self.metrics.database_errors.inc();
                if failing.insert(work) {
                    error!("{work}: {fault}");
                }
            }
        }
    }
}

pub(crate) fn stopping() -> Fault {
    Fault("the ledger is stopping".into())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
