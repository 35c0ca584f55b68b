//! Time as a value. The core has no clock: hosts say what time it is.

mod window;
mod zone;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcDateTime};
pub(crate) use window::Window;
pub(crate) use zone::Zone;

/// Milliseconds since the Unix epoch. It displays as RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "number"))]
pub struct Timestamp(u64);

impl Timestamp {
    /// The moment that many milliseconds after the Unix epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// Reads an RFC 3339 time, or a date, which means its start in UTC.
    pub fn parse(text: &str) -> Option<Self> {
        let read = |text: &str| OffsetDateTime::parse(text, &Rfc3339).ok();
        let time = read(text).or_else(|| read(&format!("{text}T00:00:00Z")))?;
        (time.unix_timestamp_nanos() / 1_000_000).try_into().ok().map(Self)
    }

    /// The moment that much later.
    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }

    /// The time from `earlier` until this moment, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn civil(self) -> UtcDateTime {
        let seconds = i64::try_from(self.0 / 1000).unwrap_or(i64::MAX);
        UtcDateTime::from_unix_timestamp(seconds).unwrap_or(UtcDateTime::MAX)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let civil = self.civil();
        let (year, month, day) = civil.to_calendar_date();
        let (hour, minute, second) = civil.as_hms();
        // Every audit line has one, and seven padded numbers cost `write!` more than all the rest.
        let mut text = *b"0000-00-00T00:00:00.000Z";
        let (year, month, millis) = (year as u16, u8::from(month), (self.0 % 1000) as u16);
        let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u16::from);
        let numbers = [year, month, day, hour, minute, second, millis];
        for (field, mut number) in text.split_mut(|byte| *byte != b'0').zip(numbers) {
            for digit in field.iter_mut().rev() {
                *digit = b'0' + (number % 10) as u8;
                number /= 10;
            }
        }
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

const UNITS: [(&str, &str, u64); 4] =
    [("day", "d", 86_400), ("hour", "h", 3_600), ("minute", "m", 60), ("second", "s", 1)];

/// Reads a length of time as seconds: `minute`, `90`, `90s`, `15m`, `12h` or `30d`.
pub(crate) fn parse_seconds(text: &str) -> Option<u64> {
    // Elsewhere that is months, and a limit for each minute would be far looser than was meant.
    if text.ends_with('M') {
        return None;
    }
    let text = text.to_ascii_lowercase();
    let with_unit = UNITS.iter().find_map(|&(name, suffix, seconds)| {
        let count: u64 = if text == name { 1 } else { text.strip_suffix(suffix)?.parse().ok()? };
        count.checked_mul(seconds)
    });
    with_unit.or_else(|| text.parse().ok())
}

/// A length of time as it follows "per": `minute`, `90 seconds`, `30 days`.
pub(crate) fn describe_period(seconds: u64) -> String {
    let unit = UNITS.iter().find(|(_, _, unit)| seconds.is_multiple_of(*unit));
    match unit.map_or(("second", seconds), |&(name, _, unit)| (name, seconds / unit)) {
        (name, 1) => name.into(),
        (name, count) => format!("{count} {name}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_any_zone_and_shown_in_utc() {
        let shown = |text| Timestamp::parse(text).map(|time| time.to_string());
        assert_eq!(shown("2028-02-29T23:30:00.25-01:00").unwrap(), "2028-03-01T00:30:00.250Z");
        assert_eq!(shown("2027-01-31").unwrap(), "2027-01-31T00:00:00.000Z");
        assert_eq!(shown("2027-01-31T10:00:00"), None);
        assert_eq!(shown("01/02/2027"), None);
    }

    #[test]
    fn lengths_of_time_are_read_by_name_unit_or_seconds() {
        let read =
            ["Minute", "second", "90s", "15m", "12h", "30d", "45", "1.5h", "-1s", "week", "1M"];
        let seconds = [60, 1, 90, 900, 43_200, 2_592_000, 45].map(Some);
        assert_eq!(read.map(parse_seconds)[..7], seconds);
        assert_eq!(read.map(parse_seconds)[7..], [None; 4]);
    }
}
