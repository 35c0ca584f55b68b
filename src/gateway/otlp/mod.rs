//! Spans and a metric for OpenTelemetry, made from audit records and sent as OTLP's JSON over HTTP.
//!
//! Nothing is retried, and nothing is even encoded for a while after a collector has failed, so a
//! collector that is down costs calls nothing.

mod context;
mod histogram;
mod span;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(super) use context::TraceContext;
use histogram::Histograms;
pub(super) use span::Operation;

use super::runtime::lock;
use crate::Timestamp;
use crate::config::Url;

/// How long a span waits for others to join its batch, unless that grows to `FULL_BYTES`.
const LINGER: Duration = Duration::from_secs(1);
const FULL_BYTES: usize = 512 << 10;
/// Past this, spans are dropped until the host has taken the batch.
const MAX_BYTES: usize = 2 << 20;
const MAX_IN_FLIGHT: usize = 4;
/// How long a signal is not sent after a failure. Also when a flush or a send counts as lost.
const PAUSE: Duration = Duration::from_secs(10);

/// Collects what one config exports.
pub(crate) struct Exporter {
    destination: Destination,
    /// The attributes of OTLP's resource, as JSON.
    resource: String,
    state: Mutex<State>,
}

#[derive(PartialEq)]
pub(super) struct Destination {
    pub(super) endpoint: Url,
    pub(super) headers: Vec<(String, String)>,
    pub(super) service_name: String,
    pub(super) cluster: Option<String>,
}

/// Tells a host to call [`Self::take`] after a while, and to send what that gives.
#[doc(hidden)]
pub struct Flush {
    exporter: Arc<Exporter>,
    /// How long to wait first.
    pub after: Duration,
}

/// One request to the collector. The host posts it once, and calls [`Self::finish`].
#[doc(hidden)]
pub struct Export {
    exporter: Arc<Exporter>,
    signal: Signal,
    /// The JSON to post.
    pub body: String,
}

#[derive(Clone, Copy)]
enum Signal {
    Traces,
    Metrics,
}

struct State {
    /// As JSON, with commas between.
    spans: String,
    histograms: Histograms,
    /// Until when the host is taken to be about to flush.
    flush_promised: Timestamp,
    has_asked_early: bool,
    traces: Channel,
    metrics: Channel,
}

#[derive(Default)]
struct Channel {
    in_flight: usize,
    last_sent: Timestamp,
    paused_until: Timestamp,
    is_failing: bool,
}

impl Exporter {
    /// `instance` sets this gateway's metrics apart from other replicas'. Without it they are sent as
    /// deltas, which suits a serverless host.
    pub(super) fn new(destination: Destination, instance: Option<u64>) -> Self {
        let id = instance.map(|id| format!("{id:016x}"));
        let resource = span::attributes([
            ("service.name", Some(&*destination.service_name)),
            ("service.version", Some(env!("CARGO_PKG_VERSION"))),
            ("service.instance.id", id.as_deref()),
        ]);
        let state = State {
            spans: String::new(),
            histograms: Histograms::new(instance.is_some()),
            flush_promised: Timestamp::default(),
            has_asked_early: false,
            traces: Channel::default(),
            metrics: Channel::default(),
        };
        Self { destination, resource, state: state.into() }
    }

    pub(super) fn has_destination_of(&self, other: &Self) -> bool {
        self.destination == other.destination
    }

    /// Gives a flush for the host to schedule, unless an earlier one will do.
    pub(super) fn record(
        self: &Arc<Self>,
        operation: &Operation<'_>,
        now: Timestamp,
    ) -> Option<Flush> {
        let state = &mut *lock(&self.state);
        let (has_traces, has_metrics) = (state.traces.is_open(now), state.metrics.is_open(now));
        if has_traces && operation.context.is_sampled && state.spans.len() < MAX_BYTES {
            state.spans.extend((!state.spans.is_empty()).then_some(','));
            operation.write_span(&mut state.spans);
        }
        if has_metrics {
            state.histograms.record(operation);
        }
        let after = if (has_traces || has_metrics) && now >= state.flush_promised {
            state.flush_promised = now.after(PAUSE);
            LINGER
        } else if state.spans.len() >= FULL_BYTES
            && !std::mem::replace(&mut state.has_asked_early, true)
        {
            Duration::ZERO
        } else {
            return None;
        };
        Some(Flush { exporter: self.clone(), after })
    }

    fn envelope(&self, signal: Signal, items: &str) -> String {
        let (title, list) = match signal {
            Signal::Traces => ("Spans", "spans"),
            Signal::Metrics => ("Metrics", "metrics"),
        };
        format!(
            r#"{{"resource{title}":[{{"resource":{{"attributes":{}}},"scope{title}":[{{"scope":{{"name":"toolweir"}},"{list}":[{items}]}}]}}]}}"#,
            self.resource
        )
    }
}

impl Flush {
    /// What there is to send by now.
    pub fn take(self, now: Timestamp) -> Vec<Export> {
        let (exporter, is_timed) = (&self.exporter, !self.after.is_zero());
        let state = &mut *lock(&exporter.state);
        state.has_asked_early = false;
        let spans = Some(std::mem::take(&mut state.spans)).filter(|spans| !spans.is_empty());
        let mut metric = None;
        if is_timed {
            state.flush_promised = Timestamp::default();
            metric = state.histograms.take(now);
        }
        let export = |(signal, items): (Signal, Option<String>)| {
            let items = items.filter(|_| state.channel(signal).start(now))?;
            Some(Export {
                exporter: exporter.clone(),
                signal,
                body: exporter.envelope(signal, &items),
            })
        };
        [(Signal::Traces, spans), (Signal::Metrics, metric)]
            .into_iter()
            .filter_map(export)
            .collect()
    }
}

impl Export {
    /// The longest that a host waits for the collector.
    pub const TIMEOUT: Duration = Duration::from_secs(5);

    /// Where to post it.
    pub fn url(&self) -> String {
        self.exporter.destination.endpoint.origin() + &self.path()
    }

    /// The path of that URL.
    pub fn path(&self) -> String {
        let base = self.exporter.destination.endpoint.path.trim_end_matches('/');
        format!("{base}/v1/{}", self.signal.name())
    }

    /// For Envoy: the cluster, and the authority of the URL.
    pub fn route(&self) -> (&str, &str) {
        let Destination { cluster, endpoint, .. } = &self.exporter.destination;
        (cluster.as_deref().unwrap_or_default(), &endpoint.authority)
    }

    /// Its headers, which may hold secrets.
    pub fn headers(&self) -> Vec<(&str, &str)> {
        let own = self.exporter.destination.headers.iter().map(|(name, value)| (&**name, &**value));
        own.chain([("content-type", "application/json")]).collect()
    }

    /// Takes the collector's status, or `None` if it did not answer. Gives a line for the host's log
    /// at the first failure in a row.
    pub fn finish(&self, status: Option<u16>, now: Timestamp) -> Option<String> {
        let mut state = lock(&self.exporter.state);
        let (channel, has_failed) = (state.channel(self.signal), !matches!(status, Some(200..300)));
        channel.in_flight = channel.in_flight.saturating_sub(1);
        if has_failed {
            channel.paused_until = now.after(PAUSE);
        }
        let was_failing = std::mem::replace(&mut channel.is_failing, has_failed);
        let how = status.map_or("does not answer".into(), |status| format!("answers {status}"));
        (has_failed && !was_failing)
            .then(|| format!("the OTLP collector {how}: {} are dropped", self.signal.name()))
    }
}

impl Signal {
    fn name(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Metrics => "metrics",
        }
    }
}

impl State {
    fn channel(&mut self, signal: Signal) -> &mut Channel {
        match signal {
            Signal::Traces => &mut self.traces,
            Signal::Metrics => &mut self.metrics,
        }
    }
}

impl Channel {
    fn is_open(&self, now: Timestamp) -> bool {
        now >= self.paused_until
    }

    /// Gives whether another request may be sent.
    fn start(&mut self, now: Timestamp) -> bool {
        if now.since(self.last_sent) >= PAUSE {
            self.in_flight = 0;
        }
        let has_room = self.is_open(now) && self.in_flight < MAX_IN_FLIGHT;
        if has_room {
            (self.in_flight, self.last_sent) = (self.in_flight + 1, now);
        }
        has_room
    }
}
