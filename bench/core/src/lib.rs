//! What the benchmarks of the core share: a gateway with no host, and a stopwatch.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use toolweir::Timestamp;
use toolweir::document::Source;
use toolweir::gateway::{Config, Exchange, Gateway, Host, Opening, RequestHead, Step};

pub const NOW: Timestamp = Timestamp::from_millis(1_800_000_000_000);
const ROUNDS: usize = 21;

struct Bench;

impl Host for Bench {
    fn secret(&self, _: &str) -> Option<String> {
        Some("a secret for the benchmark".into())
    }

    fn random(&self) -> u64 {
        1
    }
}

pub fn gateway(config: &Value) -> Arc<Gateway> {
    let (config, _) = Config::load(&Source::new("config.json", config.to_string())).unwrap();
    Gateway::new(config, &Bench).unwrap()
}

/// An exchange that is ready for its body.
pub fn begin(gateway: &Arc<Gateway>, authorization: &str) -> Exchange {
    let headers = [("content-type", "application/json"), ("authorization", authorization)];
    let headers = headers.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    let (exchange, opening) = gateway.begin(&RequestHead::new(b"POST", b"/mcp", headers), NOW);
    assert!(matches!(opening, Opening::Inspect(_)));
    exchange
}

pub fn allows(exchange: &mut Exchange, body: &[u8]) -> bool {
    matches!(exchange.judge(black_box(body), NOW), Step::Forward(_))
}

/// Does one batch of work, and gives the microseconds that one piece of it took.
pub type Subject<'a> = Box<dyn FnMut() -> f64 + 'a>;

/// Times `work` on each of `count` things that `prepare` makes off the clock.
pub fn subject<'a, T>(
    count: usize,
    prepare: impl Fn() -> T + 'a,
    mut work: impl FnMut(&mut T) -> bool + 'a,
) -> Subject<'a> {
    Box::new(move || {
        let mut batch = Vec::from_iter((0..count).map(|_| prepare()));
        let start = Instant::now();
        assert!(batch.iter_mut().all(&mut work), "a subject gave the wrong answer");
        start.elapsed().as_secs_f64() * 1e6 / count as f64
    })
}

/// Each subject's median. They take turns, since a machine's speed drifts.
pub fn race(subjects: &mut [Subject<'_>], batches: usize) -> Vec<f64> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..ROUNDS {
        for (subject, samples) in subjects.iter_mut().zip(&mut samples) {
            samples.push((0..batches).map(|_| subject()).sum::<f64>() / batches as f64);
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    };
    samples.into_iter().map(median).collect()
}
