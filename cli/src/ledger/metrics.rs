//! What the ledger counts of its own work, in Prometheus's text format. No label is a user's text.

use std::fmt::{Display, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The upper ends of the latency histogram's buckets, in seconds.
const BUCKETS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, f64::INFINITY];

#[derive(Default)]
pub(super) struct Metrics {
    pub(super) groups: Count,
    pub(super) database_errors: Count,
    pub(super) unauthorized: Count,
    pub(super) swept: Count,
    pub(super) sealed: Count,
    pub(super) unsealed: Count,
    pub(super) webhooks_sent: Count,
    pub(super) webhooks_lost: Count,
    answered: Count,
    failed: Count,
    latencies: [Count; BUCKETS.len()],
    microseconds: Count,
}

#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Metrics {
    pub(super) fn count_operation(&self, is_answered: bool, took: Duration) {
        if is_answered { &self.answered } else { &self.failed }.add(1);
        self.microseconds.add(took.as_micros());
        let mut buckets = BUCKETS.iter().zip(&self.latencies);
        if let Some((_, count)) = buckets.find(|(end, _)| took.as_secs_f64() <= **end) {
            count.add(1);
        }
    }

    pub(super) fn page(&self, queued: usize) -> String {
        let mut page = Page::default();
        page.family("operations_total", "counter", "Operations on accounts, by how they ended.");
        page.sample(r#"operations_total{result="answered"}"#, self.answered.get());
        page.sample(r#"operations_total{result="failed"}"#, self.failed.get());

        page.family("operation_seconds", "histogram", "The time from queue to durable answer.");
        let mut total = 0;
        for (end, count) in BUCKETS.iter().zip(&self.latencies) {
            total += count.get();
            let end = if end.is_finite() { end.to_string() } else { "+Inf".into() };
            page.sample(&format!(r#"operation_seconds_bucket{{le="{end}"}}"#), total);
        }
        page.sample("operation_seconds_sum", self.microseconds.get() as f64 / 1e6);
        page.sample("operation_seconds_count", total);

        page.family("webhooks_total", "counter", "Notices of calls that wait for approval.");
        page.sample(r#"webhooks_total{result="sent"}"#, self.webhooks_sent.get());
        page.sample(r#"webhooks_total{result="lost"}"#, self.webhooks_lost.get());

        for (name, count, help) in [
            ("groups_total", &self.groups, "Transactions, each of one or more operations."),
            ("database_errors_total", &self.database_errors, "Work that the database failed."),
            ("unauthorized_total", &self.unauthorized, "Callouts without the ledger's token."),
            ("swept_rows_total", &self.swept, "Expired entries and accounts that were deleted."),
            ("audit_sealed_total", &self.sealed, "Records that this process added to the chain."),
        ] {
            page.family(name, "counter", help);
            page.sample(name, count.get());
        }
        for (name, value, help) in [
            ("queued_operations", queued as u64, "Operations that wait for a transaction."),
            ("audit_unsealed", self.unsealed.get(), "About how many records wait for the chain."),
        ] {
            page.family(name, "gauge", help);
            page.sample(name, value);
        }
        page.0
    }
}

impl Count {
    pub(super) fn add(&self, amount: impl TryInto<u64>) {
        self.0.fetch_add(amount.try_into().unwrap_or_default(), Relaxed);
    }

    pub(super) fn set(&self, value: impl TryInto<u64>) {
        self.0.store(value.try_into().unwrap_or_default(), Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP toolweir_ledger_{name} {help}");
        let _ = writeln!(self.0, "# TYPE toolweir_ledger_{name} {kind}");
    }

    fn sample(&mut self, series: &str, value: impl Display) {
        let _ = writeln!(self.0, "toolweir_ledger_{series} {value}");
    }
}
