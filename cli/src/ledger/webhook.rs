//! Posts the notice of each call that waits for approval. No call waits for this.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, StatusCode, Url};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use toolweir::admin::Webhook;
use toolweir::ledger::Approval;

use super::metrics::Metrics;
use super::{log, now, variable};

const MAX_UNDELIVERED: u32 = 1_000;
const MAX_POSTS_AT_ONCE: usize = 8;
const POST_TIMEOUT: Duration = Duration::from_secs(10);

/// The seconds between one attempt and the next.
const PAUSES: [u64; 6] = [1, 4, 15, 60, 120, 300];
const MAX_RETRY_AFTER: u64 = 300;

pub(super) struct Courier {
    webhook: Webhook,
    client: Client,
    metrics: Arc<Metrics>,
    undelivered: Arc<Semaphore>,
    posting: Semaphore,
    stopping: watch::Sender<bool>,
}

struct Failure {
    cause: String,
    /// How many seconds to wait at least, or `None` if another attempt would fare no better.
    retry_after: Option<u64>,
}

impl Courier {
    pub(super) fn new(webhook: Webhook, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Self>> {
        let url = Url::parse(&variable("TOOLWEIR_WEBHOOK_URL").unwrap_or_default())
            .map_err(|error| anyhow::anyhow!("TOOLWEIR_WEBHOOK_URL is not valid: {error}"))?;
        Ok(Arc::new(Self {
            webhook,
            client: crate::http::client(&url)?,
            metrics,
            undelivered: Arc::new(Semaphore::new(MAX_UNDELIVERED as usize)),
            posting: Semaphore::new(MAX_POSTS_AT_ONCE),
            stopping: watch::Sender::new(false),
        }))
    }

    pub(super) fn send(self: &Arc<Self>, mut approval: Approval) {
        let Ok(place) = self.undelivered.clone().try_acquire_owned() else {
            return self.give_up(&approval, "too many notices are waiting");
        };
        // A notice shows no arguments, so they need not be held for as long as it is.
        approval.arguments = String::new();
        let courier = self.clone();
        tokio::spawn(async move {
            match courier.deliver(&approval).await {
                Ok(()) => courier.metrics.webhooks_sent.add(1),
                Err(cause) => courier.give_up(&approval, &cause),
            }
            drop(place);
        });
    }

    /// Gives each notice that is not delivered yet one last attempt, and waits for them.
    pub(super) async fn finish(&self) {
        self.stopping.send_replace(true);
        let _ = self.undelivered.acquire_many(MAX_UNDELIVERED).await;
    }

    async fn deliver(&self, approval: &Approval) -> Result<(), String> {
        let (mut pauses, mut stopping) = (PAUSES.into_iter(), self.stopping.subscribe());
        loop {
            let is_last = *stopping.borrow();
            let Err(Failure { cause, retry_after }) = self.post(approval).await else {
                return Ok(());
            };
            let pause = pauses.next().zip(retry_after).map(|(ours, theirs)| ours.max(theirs));
            let is_useful =
                |pause: &Duration| !is_last && now().after(*pause) < approval.expires_at;
            let pause = pause.map(Duration::from_secs).filter(is_useful).ok_or(cause)?;
            let _ = timeout(pause, stopping.wait_for(|is_stopping| *is_stopping)).await;
        }
    }

    async fn post(&self, approval: &Approval) -> Result<(), Failure> {
        let _turn = self.posting.acquire().await;
        let notice = self.webhook.notice(approval, now());
        let mut request = self.client.post(notice.url).timeout(POST_TIMEOUT).body(notice.body);
        for (name, value) in notice.headers {
            request = request.header(name, value);
        }
        let response = request.send().await.map_err(|error| Failure {
            // The URL is a secret.
            cause: format!("{:#}", anyhow::Error::new(error.without_url())),
            retry_after: Some(0),
        })?;

        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let may_pass = status.is_server_error()
            || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        let asked = response.headers().get(RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        Err(Failure {
            cause: format!("it was answered with {status}"),
            retry_after: may_pass.then(|| asked.unwrap_or(0).min(MAX_RETRY_AFTER)),
        })
    }

    fn give_up(&self, approval: &Approval, cause: &str) {
        self.metrics.webhooks_lost.add(1);
        log(&format!("the webhook for approval {} was not delivered: {cause}", approval.id));
    }
}
