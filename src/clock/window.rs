//! The span of time over which a counter adds up its charges.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Timestamp, Zone, describe_period};

const DAY_MS: u64 = 86_400_000;

/// Charges that are this small a part of a rolling window apart share a slot, and expire together.
const SLOTS_PER_WINDOW: u64 = 60;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Window {
    /// The last so many seconds.
    Rolling(u32),
    /// The current minute, hour or day in UTC, by its length in seconds.
    Calendar(u32),
    /// The current month in UTC.
    Month,
    /// The current minute, hour or day in a zone, by its usual length in seconds.
    ZonedCalendar(u32, Zone),
    /// The current month in a zone.
    ZonedMonth(Zone),
}

impl Window {
    /// The slot of a charge made `now`, and when that charge stops counting.
    pub(crate) fn place(self, now: Timestamp) -> (u64, Timestamp) {
        let millis = now.as_millis();
        let (slot, expires) = match self {
            Self::Rolling(seconds) => {
                let length = u64::from(seconds) * 1000;
                (millis / (length / SLOTS_PER_WINDOW).max(1), millis.saturating_add(length))
            }
            Self::Calendar(seconds) => {
                let length = (u64::from(seconds) * 1000).max(1);
                (millis / length, (millis - millis % length).saturating_add(length))
            }
            Self::Month => {
                let (year, month, day) = now.civil().to_calendar_date();
                let next_month = millis / DAY_MS + u64::from(month.length(year) - day) + 1;
                (next_month, next_month.saturating_mul(DAY_MS))
            }
            Self::ZonedCalendar(seconds, zone) if u64::from(seconds) * 1000 < DAY_MS => {
                let wall = zone.wall_time(now);
                let into_hour = u64::from(wall.minute().unsigned_abs()) * 60_000 + millis % 60_000;
                let length = (u64::from(seconds) * 1000).max(1);
                let end = millis.saturating_add(length - into_hour % length);
                (end, end)
            }
            Self::ZonedCalendar(_, zone) | Self::ZonedMonth(zone) => {
                let today = zone.wall_time(now).date();
                let last =
                    if self == Self::ZonedMonth(zone) { today.last_of_month() } else { today };
                let end = last.tomorrow().ok().and_then(|next| zone.start_of(next, now));
                let end = end.map_or(u64::MAX, Timestamp::as_millis);
                (end, end)
            }
        };
        (slot, Timestamp::from_millis(expires))
    }

    /// The longest that a charge counts.
    pub(crate) fn max_length(self) -> Duration {
        match self {
            Self::Rolling(seconds) | Self::Calendar(seconds) => Duration::from_secs(seconds.into()),
            Self::Month => Duration::from_millis(31 * DAY_MS),
            // No zone changes its clocks by more than two hours.
            Self::ZonedCalendar(seconds, _) => Duration::from_secs(u64::from(seconds) + 7_200),
            Self::ZonedMonth(_) => Duration::from_millis(31 * DAY_MS + 7_200_000),
        }
    }

    /// How the window stands in a counter's key. Stored counters depend on this spelling.
    pub(crate) fn write_key(self, key: &mut String) {
        use fmt::Write;
        let escaped = |zone: Zone| zone.name().replace('/', "%2F");
        let _ = match self {
            Self::Rolling(seconds) => write!(key, "{seconds}s"),
            Self::Calendar(seconds) => write!(key, "{seconds}utc"),
            Self::Month => key.write_str("month"),
            Self::ZonedCalendar(seconds, zone) => write!(key, "{seconds}@{}", escaped(zone)),
            Self::ZonedMonth(zone) => write!(key, "month@{}", escaped(zone)),
        };
    }

    pub(crate) fn from_key(text: &str) -> Option<Self> {
        if let Some((length, zone)) = text.split_once('@') {
            let zone = Zone::named(zone)?;
            let calendar = length.parse().ok().map(|seconds| Self::ZonedCalendar(seconds, zone));
            return calendar.or((length == "month").then_some(Self::ZonedMonth(zone)));
        }
        match (text.strip_suffix('s'), text.strip_suffix("utc")) {
            (Some(seconds), _) => seconds.parse().ok().map(Self::Rolling),
            (_, Some(seconds)) => seconds.parse().ok().map(Self::Calendar),
            _ => (text == "month").then_some(Self::Month),
        }
    }
}

/// As it follows "per".
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rolling(seconds) => f.write_str(&describe_period(seconds.into())),
            Self::Calendar(seconds) => write!(f, "UTC {}", describe_period(seconds.into())),
            Self::Month => f.write_str("UTC month"),
            Self::ZonedCalendar(seconds, zone) => {
                write!(f, "{} in {zone}", describe_period(seconds.into()))
            }
            Self::ZonedMonth(zone) => write!(f, "month in {zone}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_in_a_zone_ends_when_its_wall_clocks_say_so() {
        let zone = |name| Zone::named(name).unwrap();
        let day = |name| Window::ZonedCalendar(86_400, zone(name));
        let cases = [
            (day("America/New_York"), "2030-01-03T04:59:59Z", "2030-01-03T05:00:00Z"),
            // Days of 23 and of 25 hours.
            (day("America/New_York"), "2030-03-10T05:00:00Z", "2030-03-11T04:00:00Z"),
            (day("America/New_York"), "2030-11-03T04:00:00Z", "2030-11-04T05:00:00Z"),
            // Midnight is skipped, and then it comes twice.
            (day("America/Havana"), "2030-03-09T12:00:00Z", "2030-03-10T05:00:00Z"),
            (day("America/Havana"), "2030-11-03T04:30:00Z", "2030-11-04T05:00:00Z"),
            (
                Window::ZonedMonth(zone("Asia/Seoul")),
                "2030-01-31T15:00:00Z",
                "2030-02-28T15:00:00Z",
            ),
            (
                Window::ZonedCalendar(3_600, zone("Asia/Kolkata")),
                "2030-01-01T00:29:59Z",
                "2030-01-01T00:30:00Z",
            ),
        ];
        for (window, now, end) in cases {
            let (_, expires) = window.place(Timestamp::parse(now).unwrap());
            assert_eq!(Some(expires), Timestamp::parse(end), "{window} at {now}");
            let mut key = String::new();
            window.write_key(&mut key);
            assert_eq!(Window::from_key(&key.replace("%2F", "/")), Some(window));
        }
    }
}
