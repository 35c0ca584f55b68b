//! The webhook's outbox. No call waits for a webhook.
//!
//! A notice is stored in the transaction that stores its approval, so a crash cannot lose it. A
//! ledger claims a notice by moving its due time past the end of one attempt, so among several
//! ledgers only one posts it, and another takes over if that one dies.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response};
use sqlx::SqlStr;
use tokio::task::JoinSet;
use tokio::time::sleep;
use toolweir::Timestamp;
use toolweir::admin::{Fault, Value, Webhook, WebhookAttempt, WebhookOutcome};
use toolweir::ledger::Approval;
use tracing::warn;

use crate::database::{Database, Dialect, REQUEST_TIMEOUT, sql, to_timestamp, with_timeout};
use crate::{Ledger, now, schema};

const MAX_POSTS_AT_ONCE: usize = 8;

/// How often to look for retries that have come due, and for other ledgers' notices.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// How long a claim lasts: enough to commit it, post the notice and store the outcome.
const CLAIM_TIME: Duration = Webhook::TIMEOUT.saturating_add(REQUEST_TIMEOUT.saturating_mul(2));

const WORK: &str = "the webhook's outbox";

/// Posts the notices in the outbox.
pub struct WebhookSender {
    webhook: Webhook,
    client: Client,
}

/// A notice that this process is to post.
struct Claim {
    approval_id: String,
    /// The approval as JSON.
    approval: String,
    /// The number of this attempt. It also tells this claim from a later one of the same notice.
    attempt: u32,
    /// The database's time when the claim was made, and this process's.
    claimed_at: (Timestamp, Instant),
}

/// Adds notices to the outbox, due at once. Its input comes from [`rows`].
pub(crate) fn insert_statement(dialect: Dialect) -> SqlStr {
    let input = dialect.input();
    let clock = dialect.clock();
    sql(format!(
        "INSERT INTO webhook_outbox SELECT input.value->>0, input.value->>1, 0, {clock}
         FROM {input} WHERE true ON CONFLICT DO NOTHING"
    ))
}

/// The outbox's rows for new approvals. A notice shows no arguments, so they are not stored.
pub(crate) fn rows(approvals: Vec<Approval>) -> Vec<(String, String)> {
    let row = |mut approval: Approval| {
        approval.arguments.clear();
        let json = serde_json::to_string(&approval).unwrap_or_default();
        (approval.id, json)
    };
    approvals.into_iter().map(row).collect()
}

impl WebhookSender {
    /// `client` must follow no redirect.
    pub fn new(webhook: Webhook, client: Client) -> Self {
        Self { webhook, client }
    }

    /// Posts notices as they come due. Once the ledger drains, it finishes the attempts under way.
    pub(crate) async fn run(self, ledger: Arc<Ledger>) {
        let sender = Arc::new(self);
        let mut posts = JoinSet::new();
        loop {
            if posts.len() < MAX_POSTS_AT_ONCE {
                let claims = claim_due(&ledger.database, MAX_POSTS_AT_ONCE - posts.len());
                let claims = with_timeout(REQUEST_TIMEOUT, claims).await;
                ledger.report(WORK, &claims);
                for claim in claims.unwrap_or_default() {
                    posts.spawn(sender.clone().deliver(ledger.clone(), claim));
                }
            }
            tokio::select! {
                biased;
                () = ledger.draining() => break,
                Some(_) = posts.join_next() => while posts.try_join_next().is_some() {},
                () = ledger.new_notices.notified() => {}
                () = sleep(POLL_INTERVAL) => {}
            }
        }
        posts.join_all().await;
    }

    async fn deliver(self: Arc<Self>, ledger: Arc<Ledger>, claim: Claim) {
        let (outcome, cause) = self.attempt(&claim).await;
        let stored =
            with_timeout(REQUEST_TIMEOUT, store_outcome(&ledger.database, &claim, outcome));
        ledger.report(WORK, &stored.await);
        match outcome {
            WebhookOutcome::Delivered => drop(ledger.metrics.webhooks_sent.inc()),
            WebhookOutcome::RetryAt(_) => {}
            WebhookOutcome::GiveUp => {
                ledger.metrics.webhooks_lost.inc();
                warn!("the webhook for approval {} was not delivered: {cause}", claim.approval_id);
            }
        }
    }

    /// Posts a notice once. Gives the outcome, and its cause for the log.
    async fn attempt(&self, claim: &Claim) -> (WebhookOutcome, String) {
        let Ok(approval) = serde_json::from_str::<Approval>(&claim.approval) else {
            return (WebhookOutcome::GiveUp, "its row in the outbox is damaged".into());
        };
        if approval.expires_at <= claim.database_time() {
            return (WebhookOutcome::GiveUp, "the approval expired first".into());
        }
        let response = self.post(&approval).await;
        let answered = response.as_ref().ok();
        let attempt = WebhookAttempt {
            number: claim.attempt,
            status: answered.map(|response| response.status().as_u16()),
            retry_after: answered.and_then(|it| it.headers().get(RETRY_AFTER)?.to_str().ok()),
        };
        let outcome = attempt.outcome(approval.expires_at, claim.database_time());
        let cause = match response {
            Ok(response) => format!("it was answered with {}", response.status()),
            // The URL is a secret.
            Err(error) => with_sources(&error.without_url()),
        };
        (outcome, cause)
    }

    async fn post(&self, approval: &Approval) -> reqwest::Result<Response> {
        let notice = self.webhook.notice(approval, now());
        let mut request = self.client.post(notice.url).timeout(Webhook::TIMEOUT).body(notice.body);
        for (name, value) in notice.headers {
            request = request.header(name, value);
        }
        request.send().await
    }
}

impl Claim {
    fn database_time(&self) -> Timestamp {
        let (database_time, instant) = self.claimed_at;
        database_time.after(instant.elapsed())
    }
}

/// Claims up to `limit` of the notices that are due, the oldest first.
async fn claim_due(database: &Database, limit: usize) -> Result<Vec<Claim>, Fault> {
    let clock = database.dialect.clock();
    let lock = database.dialect.pick("", "FOR UPDATE SKIP LOCKED");
    let claim_millis = CLAIM_TIME.as_millis();
    // MATERIALIZED keeps PostgreSQL from running the LIMIT more than once.
    let update = sql(format!(
        "WITH chosen AS MATERIALIZED (
             SELECT approval_id FROM webhook_outbox WHERE due <= (SELECT {clock})
             ORDER BY due LIMIT $1 {lock}
         )
         UPDATE webhook_outbox SET attempts = attempts + 1, due = {clock} + {claim_millis}
         WHERE approval_id IN (SELECT approval_id FROM chosen)
         RETURNING approval_id, approval, attempts, due - {claim_millis}"
    ));
    let transaction = database.background.begin().await?;
    schema::check_version(&transaction).await?;
    let rows: Vec<(String, String, i64, i64)> =
        transaction.fetch(update, &[(limit as u64).into()]).await?;
    let instant = Instant::now();
    transaction.commit().await?;

    let claim = |(approval_id, approval, attempts, time): (_, _, i64, _)| Claim {
        approval_id,
        approval,
        attempt: attempts.try_into().unwrap_or(u32::MAX),
        claimed_at: (to_timestamp(time), instant),
    };
    Ok(rows.into_iter().map(claim).collect())
}

/// Deletes the notice, or sets its retry. A retry does not override a later claim of the notice.
async fn store_outcome(
    database: &Database,
    claim: &Claim,
    outcome: WebhookOutcome,
) -> Result<(), Fault> {
    let id = Value::from(claim.approval_id.as_str());
    let (statement, values) = match outcome {
        WebhookOutcome::RetryAt(due) => (
            "UPDATE webhook_outbox SET due = $1 WHERE approval_id = $2 AND attempts = $3",
            vec![due.as_millis().into(), id, u64::from(claim.attempt).into()],
        ),
        WebhookOutcome::Delivered | WebhookOutcome::GiveUp => {
            ("DELETE FROM webhook_outbox WHERE approval_id = $1", vec![id])
        }
    };
    let transaction = database.background.begin().await?;
    transaction.fetch::<()>(statement, &values).await?;
    transaction.commit().await
}

/// An error's message, followed by those of its sources.
fn with_sources(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
