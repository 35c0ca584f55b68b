//! The metric `mcp.server.operation.duration`.

use std::collections::BTreeMap;

use super::{Operation, span};
use crate::Timestamp;
use crate::mcp::is_listed_method;

/// The bounds that the conventions advise, in milliseconds.
const BOUNDS: [u64; 14] =
    [10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 30_000, 60_000, 120_000, 300_000];
/// Further sets of attributes are counted together, as the OpenTelemetry SDKs do.
const MAX_SERIES: usize = 2_000;
const OVERFLOW: &str = r#"[{"key":"otel.metric.overflow","value":{"boolValue":true}}]"#;

pub(super) struct Histograms {
    is_cumulative: bool,
    /// By their attributes, as JSON.
    series: BTreeMap<String, Series>,
    has_news: bool,
}

struct Series {
    since: Timestamp,
    millis: u64,
    buckets: [u64; BOUNDS.len() + 1],
}

impl Histograms {
    pub(super) fn new(is_cumulative: bool) -> Self {
        Self { is_cumulative, series: BTreeMap::new(), has_news: false }
    }

    /// No attribute has a value that a client chooses freely.
    pub(super) fn record(&mut self, operation: &Operation<'_>) {
        let Some(method) = operation.method else { return };
        let mut attributes = span::attributes([
            ("mcp.method.name", Some(if is_listed_method(method) { method } else { "_OTHER" })),
            ("gen_ai.operation.name", operation.tool.and(Some("execute_tool"))),
            ("gen_ai.tool.name", operation.named_tool),
            ("error.type", operation.error_type),
            ("toolweir.decision", Some(operation.decision.as_str())),
            ("toolweir.server", operation.server),
        ]);
        if self.series.len() >= MAX_SERIES && !self.series.contains_key(&attributes) {
            attributes = OVERFLOW.into();
        }
        let empty = Series { since: operation.start, millis: 0, buckets: [0; _] };
        let series = self.series.entry(attributes).or_insert(empty);
        series.millis += operation.millis;
        let bucket = BOUNDS.partition_point(|bound| *bound < operation.millis);
        series.buckets.get_mut(bucket).into_iter().for_each(|count| *count += 1);
        self.has_news = true;
    }

    /// The metric as JSON, if anything has been recorded since it was last taken.
    pub(super) fn take(&mut self, now: Timestamp) -> Option<String> {
        if !std::mem::take(&mut self.has_news) {
            return None;
        }
        let seconds = |millis: u64| format!("{}.{:03}", millis / 1_000, millis % 1_000);
        let bounds = BOUNDS.map(seconds).join(",");
        let point = |(attributes, Series { since, millis, buckets }): (&String, &Series)| {
            format!(
                r#"{{"attributes":{attributes},"startTimeUnixNano":"{}000000","timeUnixNano":"{}000000","count":"{}","sum":{},"bucketCounts":[{}],"explicitBounds":[{bounds}]}}"#,
                since.as_millis(),
                now.as_millis(),
                buckets.iter().sum::<u64>(),
                seconds(*millis),
                buckets.map(|count| format!("\"{count}\"")).join(","),
            )
        };
        let points = Vec::from_iter(self.series.iter().map(point)).join(",");
        if !self.is_cumulative {
            self.series.clear();
        }
        // OTLP numbers delta as 1, and cumulative as 2.
        let temporality = 1 + u8::from(self.is_cumulative);
        Some(format!(
            r#"{{"name":"mcp.server.operation.duration","unit":"s","histogram":{{"aggregationTemporality":{temporality},"dataPoints":[{points}]}}}}"#
        ))
    }
}
