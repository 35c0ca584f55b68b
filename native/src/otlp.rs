//! Posts a gateway's spans and metrics to its collector.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use reqwest::Url;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolweir::gateway::{Export, Flush};
use tracing::warn;

use crate::{http, lock, now};

/// How long a gateway that is stopping waits for the collector.
const LAST_EXPORT_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Exports {
    tasks: Mutex<JoinSet<()>>,
    /// Once it is true, no batch waits for more spans.
    is_stopping: watch::Sender<bool>,
}

impl Exports {
    pub(crate) fn schedule(&self, flush: Flush, runtime: &Handle) {
        let mut is_stopping = self.is_stopping.subscribe();
        let task = async move {
            let _ = timeout(flush.after, is_stopping.wait_for(|it| *it)).await;
            futures::future::join_all(flush.take(now()).into_iter().map(send)).await;
        };
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(task, runtime);
    }

    pub(crate) async fn shut_down(&self) {
        self.is_stopping.send_replace(true);
        let tasks = std::mem::take(&mut *lock(&self.tasks));
        let _ = timeout(LAST_EXPORT_TIME, tasks.join_all()).await;
    }
}

async fn send(mut export: Export) {
    let status = post(&mut export).await.ok();
    export.finish(status, now()).inspect(|line| warn!("{line}"));
}

async fn post(export: &mut Export) -> Result<u16> {
    let (url, body) = (Url::parse(&export.url())?, std::mem::take(&mut export.body));
    let request = http::unpooled_client(&url, false)?.post(url).timeout(Export::TIMEOUT).body(body);
    let request =
        export.headers().into_iter().fold(request, |it, (name, value)| it.header(name, value));
    Ok(request.send().await?.status().as_u16())
}
