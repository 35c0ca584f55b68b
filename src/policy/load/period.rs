//! Loads the value of `during`, and the names of time zones.

use std::collections::BTreeSet;

use jiff::civil::{Date, Time};

use super::Symbols;
use crate::clock::Zone;
use crate::document::{Node, Reader, Value, suggest};
use crate::policy::period::Period;
use crate::text::quote;

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A period, and its words.
pub(super) fn period(
    reader: &mut Reader<'_>,
    node: &Node,
    symbols: Symbols<'_>,
) -> Option<(Period, String)> {
    reader.object(node, |reader, fields| {
        let zone = fields.required(reader, "zone", "\"America/New_York\"");
        let zone = zone.and_then(|node| self::zone(reader, node));
        let [days, from, to, except] =
            ["days", "from", "to", "except"].map(|it| fields.optional(it));
        let weekdays = days.map_or([true; 7], |node| weekdays(reader, node));
        let start = from.map_or(Some(Time::midnight()), |node| time(reader, node, false));
        let end = to.map_or(Some(Time::midnight()), |node| time(reader, node, true));
        let mut dates = BTreeSet::new();
        for item in except.into_iter().flat_map(Node::one_or_many) {
            dates.extend(excepted(reader, item, symbols));
        }

        let words = |node: &Node| {
            Vec::from_iter(node.one_or_many().iter().filter_map(Node::as_str)).join(", ")
        };
        let (from_text, to_text) =
            (from.map_or("00:00".into(), words), to.map_or("24:00".into(), words));
        if let Some(to) =
            to.filter(|_| start.is_some() && start == end && !to_text.starts_with("24"))
        {
            reader
                .error(&to.span, "\"from\" and \"to\" are the same time")
                .help("for the whole day, leave both out");
        }
        let is_overnight = start.zip(end).is_some_and(|(start, end)| end < start);
        if let Some(to) = to.filter(|_| is_overnight && to_text.trim().find(':') == Some(1)) {
            reader
                .warning(&to.span, "this is in the morning, so the period runs through the night")
                .help("use the 24-hour clock: \"16:00\", or \"04:00\" if the night is meant");
        }
        let period = Period { zone: zone?, days: weekdays, from: start?, to: end?, except: dates };
        let days = days.map(|node| words(node) + " ").unwrap_or_default();
        let except = except.map(|node| format!(", except {}", crate::text::clip(&words(node), 80)));
        let text = format!("{days}{from_text} to {to_text} in {}", period.zone);
        Some((period, text + &except.unwrap_or_default()))
    })
}

pub(super) fn zone(reader: &mut Reader<'_>, node: &Node) -> Option<Zone> {
    let written = node.as_str().unwrap_or_default().trim();
    let zone = Zone::named(written);
    // To most people EST is New York's time, but the zone of that name has no summer time.
    if zone.is_some_and(|zone| ["EST", "MST"].contains(&zone.name())) {
        reader
            .warning(&node.span, format!("{} never changes to summer time", quote(written)))
            .help("name a city, such as \"America/New_York\"");
    } else if zone.is_none() {
        let name = written.replace(' ', "_").to_lowercase();
        let city = |zone: &str| zone.rsplit('/').next().unwrap_or(zone).to_lowercase();
        let is_near = |zone: &&str| strsim::jaro(&city(zone), &city(&name)) > 0.9;
        let near = Zone::names().find(|zone| city(zone) == city(&name));
        let help = match near.or_else(|| Zone::names().find(is_near)) {
            Some(zone) => format!("did you mean \"{zone}\"?"),
            None => {
                "write a name such as \"America/New_York\", \"Europe/London\" or \"UTC\"".into()
            }
        };
        reader.expected(node, "an IANA time zone").help(help);
    }
    zone
}

/// Names and ranges. A range may run over the weekend, as `sun-thu` does.
fn weekdays(reader: &mut Reader<'_>, node: &Node) -> [bool; 7] {
    let day = |name: &str| {
        let name = name.trim().to_ascii_lowercase();
        DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name))
    };
    let mut days = [false; 7];
    if node.one_or_many().is_empty() {
        reader.error(&node.span, "the list names no day").help("for every day, remove the key");
    }
    for item in node.one_or_many() {
        let text = item.as_str().unwrap_or_default();
        let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
        let Some((first, last)) = day(first).zip(day(last)) else {
            let names = ["mon", "tue", "wed", "thu", "fri", "sat", "sun", "mon-fri"];
            reader
                .expected(item, "a day or a range of days")
                .help(suggest(text, names.into_iter()));
            continue;
        };
        for (day, is_in) in days.iter_mut().enumerate() {
            *is_in |= (day + 7 - first) % 7 <= (last + 7 - first) % 7;
        }
    }
    days
}

fn time(reader: &mut Reader<'_>, node: &Node, is_end: bool) -> Option<Time> {
    let parts = Vec::from_iter(node.as_str().unwrap_or_default().trim().split(':'));
    let clock = match parts.as_slice() {
        [hour, minute] => Some([*hour, *minute, "00"]),
        [hour, minute, second] => Some([*hour, *minute, *second]),
        _ => None,
    };
    let time = clock.and_then(|[hour, minute, second]| {
        match (digits(hour, 1..=2)?, digits(minute, 2..=2)?, digits(second, 2..=2)?) {
            (24, 0, 0) if is_end => Some(Time::midnight()),
            (hour, minute, second) => Time::new(hour, minute, second, 0).ok(),
        }
    });
    if time.is_none() {
        reader
            .expected(node, "a time of day")
            .help("use the 24-hour clock: \"09:30\" or \"16:00\"");
    }
    time
}

/// A date, or the dates of a list.
fn excepted(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Vec<Date> {
    const HELP: &str = "write a date as 2030-07-04";
    let Value::String(text) = &node.value else {
        reader.expected(node, "a date or a list's name").help(HELP);
        return Vec::new();
    };
    let Some(name) = text.strip_prefix("lists.") else {
        if date(text).is_none() {
            reader.expected(node, "a date, or a list such as lists.holidays").help(HELP);
        }
        return Vec::from_iter(date(text));
    };
    let Some(list) = symbols.lists.get(reader, node, name) else { return Vec::new() };
    if let Some(entry) = list.entries.iter().find(|entry| date(entry).is_none()) {
        reader.error(&node.span, format!("{} in {text} is not a date", quote(entry))).help(HELP);
    }
    list.entries.iter().filter_map(|entry| date(entry)).collect()
}

/// The year comes first, which no country reads in another way. Any other order is refused.
fn date(text: &str) -> Option<Date> {
    let parts: [&str; 3] = Vec::from_iter(text.trim().split(['-', '/', '.'])).try_into().ok()?;
    let [year, month, day] = parts;
    Date::new(digits(year, 4..=4)?, digits(month, 1..=2)?, digits(day, 1..=2)?).ok()
}

fn digits<T: std::str::FromStr>(text: &str, length: std::ops::RangeInclusive<usize>) -> Option<T> {
    let is_plain = length.contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
    text.parse().ok().filter(|_| is_plain)
}
