//! The running ledger: its queues, its chores, and the backend that the admin API works on.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;
use toolweir::Timestamp;
use toolweir::admin::{self, Api, Backend, Fault, Row, Statement, Webhook};
use toolweir::ledger::{Answer, Approval, Request};

use super::accounts::Accounts;
use super::database::{CALL_TIMEOUT, CHORE_TIMEOUT, Database, within};
use super::metrics::Metrics;
use super::queue::{Queue, queue};
use super::webhook::Courier;
use super::{audit, log, now, schema};

const SEAL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_secs(300);

/// An admin who reads the log waits about this long, at most, for it to catch up.
const MAX_SEALING: Duration = Duration::from_secs(2);

pub(super) struct Service {
    pub(super) database: Database,
    pub(super) accounts: Accounts,
    pub(super) api: Api,
    pub(super) metrics: Arc<Metrics>,
    changes: Queue,
    lookups: Queue,
    courier: Option<Arc<Courier>>,
    tasks: Mutex<JoinSet<()>>,
    /// The kinds of work whose last attempt failed.
    failing: Mutex<BTreeSet<&'static str>>,
}

impl Service {
    pub(super) fn start(
        database: Database,
        api: Api,
        webhook: Option<Webhook>,
    ) -> anyhow::Result<Arc<Self>> {
        let metrics = Arc::<Metrics>::default();
        let courier = webhook.map(|webhook| Courier::new(webhook, metrics.clone())).transpose()?;
        let ((changes, changer), (lookups, reader)) = (queue(), queue());
        let service = Arc::new(Self {
            accounts: Accounts::new(database.dialect),
            database,
            api,
            metrics,
            changes,
            lookups,
            courier,
            tasks: Mutex::default(),
            failing: Mutex::default(),
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(changer.run(service.clone(), service.database.changes.clone()));
        tasks.spawn(reader.run(service.clone(), service.database.lookups.clone()));
        for chore in [Chore::Seal, Chore::Sweep, Chore::Prune] {
            tasks.spawn(service.clone().repeat(chore));
        }
        *service.tasks.lock().unwrap_or_else(PoisonError::into_inner) = tasks;
        Ok(service)
    }

    /// Runs an operation at most once, and answers when it is durable.
    pub(super) async fn submit(&self, request: Request) -> Result<Answer, Fault> {
        let started = Instant::now();
        let queue = if request.operation.only_reads() { &self.lookups } else { &self.changes };
        let answer = queue.apply(request).await;
        self.metrics.count_operation(answer.is_ok(), started.elapsed());
        answer
    }

    /// Stores a gateway's audit records durably.
    pub(super) async fn deposit(&self, records: &[String]) -> Result<(), Fault> {
        let stored = within(CALL_TIMEOUT, audit::deposit(&self.database, records)).await;
        self.note("audit batches", &stored);
        stored
    }

    /// Whether the database answers, and is still in this release's format.
    pub(super) async fn check(&self) -> Result<(), Fault> {
        within(CALL_TIMEOUT, async {
            let transaction = self.database.lookups.begin().await?;
            let version = schema::version(&transaction).await?;
            transaction.release().await?;
            schema::require_current(version)
        })
        .await
    }

    pub(super) fn queued(&self) -> usize {
        self.changes.len() + self.lookups.len()
    }

    pub(super) fn announce(&self, approval: Approval) {
        if let Some(courier) = &self.courier {
            courier.send(approval);
        }
    }

    /// Counts a failure. Only the first of a run is logged, and then the recovery.
    pub(super) fn note<T>(&self, work: &'static str, result: &Result<T, Fault>) {
        let mut failing = self.failing.lock().unwrap_or_else(PoisonError::into_inner);
        match result {
            Ok(_) if failing.remove(work) => log(&format!("{work}: working again")),
            Ok(_) => {}
            Err(fault) => {
                self.metrics.database_errors.add(1);
                if failing.insert(work) {
                    log(&format!("{work}: {fault}"));
                }
            }
        }
    }

    /// Ends the work in the background, once no more requests come.
    pub(super) async fn finish(&self) {
        let mut tasks =
            std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        tasks.shutdown().await;
        // What is not sealed now stays in the inbox, for the next ledger that runs.
        let _ = self.seal().await;
        self.database.close().await;
        if let Some(courier) = &self.courier {
            courier.finish().await;
        }
    }

    async fn repeat(self: Arc<Self>, chore: Chore) {
        let (name, pause) = match chore {
            Chore::Seal => ("sealing the audit log", SEAL_EVERY),
            Chore::Sweep => ("sweeping", SWEEP_EVERY),
            Chore::Prune => ("retention", PRUNE_EVERY),
        };
        loop {
            let has_more = within(CHORE_TIMEOUT, self.work(chore)).await;
            self.note(name, &has_more);
            match has_more {
                Ok(true) => {}
                Ok(false) => sleep(pause).await,
                Err(_) => sleep(pause.min(SWEEP_EVERY)).await,
            }
        }
    }

    /// Does some of a chore, and says whether to go on at once.
    async fn work(&self, chore: Chore) -> Result<bool, Fault> {
        match chore {
            Chore::Seal => self.catch_up().await.map(|is_done| !is_done),
            Chore::Sweep => {
                let swept = self.accounts.sweep(&self.database.chores).await?;
                self.metrics.swept.add(swept);
                Ok(swept > 100)
            }
            Chore::Prune => Ok(self.api.prune(self, now()).await? > 0),
        }
    }

    /// Seals the records that wait now, and says whether there was time for them all.
    async fn catch_up(&self) -> Result<bool, Fault> {
        let started = Instant::now();
        let waiting = audit::waiting(&self.database).await?;
        self.metrics.unsealed.set(waiting.map_or(0, |(oldest, newest)| newest - oldest + 1));
        let Some((_, newest)) = waiting else { return Ok(true) };
        while started.elapsed() < MAX_SEALING {
            let sealed = audit::seal_round(&self.database).await?;
            self.metrics.sealed.add(sealed.entries);
            if sealed.through.is_none_or(|through| through >= newest) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[derive(Clone, Copy)]
enum Chore {
    Seal,
    Sweep,
    Prune,
}

impl admin::Database for Service {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        within(CHORE_TIMEOUT, async {
            let transaction = self.database.searches.begin().await?;
            let rows = transaction.query(statement).await?;
            transaction.release().await.map(|()| rows)
        })
        .await
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        within(CHORE_TIMEOUT, async {
            let transaction = self.database.chores.begin().await?;
            schema::take_turn(&transaction, self.database.dialect).await?;
            schema::require_current(schema::version(&transaction).await?)?;
            transaction.write(statements).await?;
            transaction.commit().await
        })
        .await
    }
}

impl Backend for Service {
    fn now(&self) -> Timestamp {
        now()
    }

    async fn apply(&self, request: &Request) -> Result<Answer, Fault> {
        self.submit(request.clone()).await
    }

    async fn accounts(
        &self,
        prefix: &str,
        after: &str,
        most: usize,
    ) -> Result<Option<Vec<String>>, Fault> {
        let select = "SELECT name FROM ledger_accounts
            WHERE name >= $1 AND name < $2 AND name > $3 AND written > 0 ORDER BY name LIMIT $4";
        let select = sqlx::query(select).bind(prefix).bind(format!("{prefix}\x7f"));
        let select = select.bind(after.replace('\0', "")).bind(i64::try_from(most).unwrap_or(0));
        within(CHORE_TIMEOUT, async {
            let transaction = self.database.searches.begin().await?;
            let rows: Vec<(String,)> = transaction.fetch(select).await?;
            transaction.release().await?;
            Ok(Some(rows.into_iter().map(|(name,)| name).collect()))
        })
        .await
    }

    async fn seal(&self) -> Result<(), Fault> {
        within(CHORE_TIMEOUT, self.catch_up()).await.map(drop)
    }
}
