//! What the ledger counts of its own work, for Prometheus. No label holds a user's text.

use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const LATENCY_BUCKET_SECONDS: [f64; 8] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0];

pub(crate) struct Metrics {
    registry: Registry,
    answered: Counter,
    failed: Counter,
    latency: Histogram,
    pub(crate) groups: Counter,
    pub(crate) queued: Gauge,
    pub(crate) long_polls: Gauge,
    pub(crate) database_errors: Counter,
    pub(crate) unauthorized: Counter,
    pub(crate) swept_rows: Counter,
    pub(crate) audit_appended: Counter,
    pub(crate) audit_inbox: Gauge,
    pub(crate) webhooks_sent: Counter,
    pub(crate) webhooks_lost: Counter,
    pub(crate) config_stale: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("toolweir_ledger");
        let to = &mut registry;
        let [answered, failed] =
            by_result(to, "operations", "Operations on accounts", ["answered", "failed"]);
        let [webhooks_sent, webhooks_lost] =
            by_result(to, "webhooks", "Notices of calls that wait for approval", ["sent", "lost"]);
        let latency = Histogram::new(LATENCY_BUCKET_SECONDS);
        to.register("operation_seconds", "The time from queue to durable answer", latency.clone());
        Self {
            answered,
            failed,
            latency,
            groups: add(to, "groups", "Transactions, each of one or more operations"),
            queued: add(to, "queued_operations", "Operations that wait for a transaction"),
            long_polls: add(to, "long_polls", "Held calls that wait here for a decision"),
            database_errors: add(to, "database_errors", "Work that the database failed"),
            unauthorized: add(to, "unauthorized", "Callouts without the ledger's token"),
            swept_rows: add(to, "swept_rows", "Expired entries and accounts that were deleted"),
            audit_appended: add(to, "audit_sealed", "Records that this process added to the chain"),
            audit_inbox: add(to, "audit_unsealed", "About how many records wait for the chain"),
            webhooks_sent,
            webhooks_lost,
            config_stale: add(to, "config_stale", "1 while a changed config does not load"),
            registry,
        }
    }

    pub(crate) fn count_operation(&self, is_answered: bool, took: Duration) {
        if is_answered { &self.answered } else { &self.failed }.inc();
        self.latency.observe(took.as_secs_f64());
    }

    pub(crate) fn encode(&self) -> String {
        let mut page = String::new();
        // Writing to a `String` cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// One counter for each value of the label `result`. Each is exported from the start, as 0.
fn by_result<const N: usize>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    results: [&'static str; N],
) -> [Counter; N] {
    let family: Family<[(&str, &str); 1], Counter> = add(registry, name, help);
    results.map(|result| family.get_or_create_owned(&[("result", result)]))
}
