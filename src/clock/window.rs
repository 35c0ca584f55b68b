//! The span of time over which a counter adds up its charges.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Timestamp, describe_period};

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
        };
        (slot, Timestamp::from_millis(expires))
    }

    /// The longest that a charge counts.
    pub(crate) fn max_length(self) -> Duration {
        match self {
            Self::Rolling(seconds) | Self::Calendar(seconds) => Duration::from_secs(seconds.into()),
            Self::Month => Duration::from_millis(31 * DAY_MS),
        }
    }

    /// How the window stands in a counter's key. Stored counters depend on this spelling.
    pub(crate) fn write_key(self, key: &mut String) {
        use fmt::Write;
        let _ = match self {
            Self::Rolling(seconds) => write!(key, "{seconds}s"),
            Self::Calendar(seconds) => write!(key, "{seconds}utc"),
            Self::Month => key.write_str("month"),
        };
    }

    pub(crate) fn from_key(text: &str) -> Option<Self> {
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
        }
    }
}
