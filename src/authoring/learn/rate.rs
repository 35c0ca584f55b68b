//! How many calls of each tool a limit must have room for.

use std::collections::BTreeMap;

use crate::Timestamp;

const WINDOWS: [(&str, u64); 2] = [("minute", 60_000), ("day", 86_400_000)];

/// Each caller's calls, in the log's order.
#[derive(Default)]
pub(super) struct Arrivals(BTreeMap<String, Vec<Arrival>>);

struct Arrival {
    tool: String,
    millis: u64,
    /// The record of a call that was not allowed.
    stopped: Option<String>,
}

/// What one window of one tool had to hold, for its busiest caller.
#[derive(Clone, Copy, Default)]
pub(super) struct Peak {
    pub(super) window: &'static str,
    /// The most calls that were allowed.
    pub(super) seen: usize,
    /// The most that a replay can have counted when it comes to a call that was allowed.
    pub(super) replayed: usize,
}

/// One caller's calls of one tool.
#[derive(Default)]
struct Series {
    allowed: Vec<u64>,
    /// The latest time at which a replay may count each call so far.
    counted: Vec<u64>,
}

impl Arrivals {
    pub(super) fn add(&mut self, caller: &str, tool: &str, time: Timestamp, stopped: Option<&str>) {
        let stopped = stopped.map(str::to_owned);
        let arrival = Arrival { tool: tool.to_owned(), millis: time.as_millis(), stopped };
        self.0.entry(caller.to_owned()).or_default().push(arrival);
    }

    /// The peaks by tool. `would_pass` says whether a call that was not allowed now comes as far as
    /// the limits, and so takes up room in a replay.
    pub(super) fn peaks(
        &self,
        mut would_pass: impl FnMut(&str) -> bool,
    ) -> BTreeMap<&str, [Peak; 2]> {
        let empty = WINDOWS.map(|(window, _)| Peak { window, ..Peak::default() });
        let mut peaks = BTreeMap::new();
        for arrivals in self.0.values() {
            let mut by_tool = BTreeMap::<&str, Series>::new();
            // A caller's counters never run backwards, so an entry that is out of order counts at the
            // time of a later one before it.
            let mut latest = 0;
            let mut latest_allowed = 0;
            for Arrival { tool, millis, stopped } in arrivals {
                if stopped.as_deref().is_some_and(|line| !would_pass(line)) {
                    continue;
                }
                let series = by_tool.entry(tool).or_default();
                latest = latest.max(*millis);
                series.counted.push(latest);
                if stopped.is_none() {
                    latest_allowed = latest_allowed.max(*millis);
                    series.allowed.push(*millis);
                    let own = peaks.entry(tool.as_str()).or_insert(empty);
                    for (peak, (_, length)) in own.iter_mut().zip(WINDOWS) {
                        let held = held_at(&series.counted, latest_allowed, length);
                        peak.replayed = peak.replayed.max(held);
                    }
                }
            }
            for (tool, Series { mut allowed, .. }) in by_tool {
                allowed.sort_unstable();
                let own = peaks.get_mut(tool).into_iter().flatten();
                for (peak, (_, length)) in own.zip(WINDOWS) {
                    peak.seen = peak.seen.max(densest(&allowed, length));
                }
            }
        }
        peaks
    }
}

/// How many calls at these times a rolling window still counts. It may count one for a sixtieth of
/// its length too long.
fn held_at(sorted: &[u64], now: u64, length: u64) -> usize {
    let start = now.saturating_sub(length + length / 60);
    sorted.len() - sorted.partition_point(|time| *time < start)
}

fn densest(sorted: &[u64], length: u64) -> usize {
    let counts = sorted
        .iter()
        .enumerate()
        .filter_map(|(index, now)| Some(held_at(sorted.get(..=index)?, *now, length)));
    counts.max().unwrap_or(0)
}
