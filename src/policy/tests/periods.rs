//! `during`, at its edges and on the days when clocks change.

use super::loading::rejects;
use super::{judge_in, load};
use crate::Timestamp;
use crate::policy::{Context, Ruling};

const MARKET: &str =
    "days: [mon-fri], from: '09:30', to: '16:00', zone: America/New_York, except: [2030-07-04]";

fn ruling(stage: &str, conditions: &str, now: &str) -> Ruling {
    let rules = format!("{{{stage}: [{{conditions: [{conditions}]}}]}}");
    let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {rules}"));
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}"#;
    let context = Context { now: Timestamp::parse(now).unwrap(), ..Context::default() };
    judge_in(&policy, body, &context).ruling
}

fn during(period: &str) -> String {
    format!("{{path: now, op: during, value: {{{period}}}}}")
}

/// `opens` is `None` if the period is open `now`.
#[track_caller]
fn assert_opens(period: &str, now: &str, opens: Option<&str>) {
    let wait =
        |then| Timestamp::parse(then).unwrap().since(Timestamp::parse(now).unwrap()).as_secs();
    let ruling = ruling("require", &during(period), now);
    assert_eq!((ruling.allows(), ruling.retry_after()), (opens.is_none(), opens.map(wait)));
}

#[test]
fn a_denial_says_when_the_period_next_opens() {
    assert_opens(MARKET, "2030-01-02T14:29:59Z", Some("2030-01-02T14:30:00Z"));
    assert_opens(MARKET, "2030-01-02T14:30:00Z", None);
    assert_opens(MARKET, "2030-01-02T20:59:59.999Z", None);
    assert_opens(MARKET, "2030-07-03T20:00:00Z", Some("2030-07-05T13:30:00Z"));
    // Summer time starts over this weekend.
    assert_opens(MARKET, "2030-03-08T21:00:00Z", Some("2030-03-11T13:30:00Z"));
    let message = ruling("require", &during(MARKET), "2030-01-05T00:00:00Z").message();
    assert!(
        message.contains("next opens on Monday 2030-01-07 09:30 in America/New_York"),
        "{message}"
    );
}

#[test]
fn a_period_past_midnight_belongs_to_the_day_on_which_it_starts() {
    let nights = "days: [sun-thu], from: '18:00', to: '5:00', zone: utc, except: 2030-01-02";
    assert_opens(nights, "2030-01-02T04:00:00Z", None);
    assert_opens(nights, "2030-01-03T04:00:00Z", Some("2030-01-03T18:00:00Z"));
    assert_opens(nights, "2030-01-04T04:00:00Z", None);
    assert_opens(nights, "2030-01-06T04:00:00Z", Some("2030-01-06T18:00:00Z"));
    assert_opens("from: '18:00', to: '00:00', zone: UTC", "2030-01-02T23:59:59Z", None);
    assert_opens("days: Saturday, to: '24:00', zone: UTC", "2030-01-05T23:59:59Z", None);
}

#[test]
fn times_are_those_of_the_wall_clock_when_it_jumps() {
    let skipped = "from: '02:30', to: '03:15', zone: America/New_York";
    assert_opens(skipped, "2030-03-10T06:00:00Z", Some("2030-03-10T07:00:00Z"));
    let repeated = "from: '01:10', to: '01:20', zone: America/New_York";
    assert_opens(repeated, "2030-11-03T05:30:00Z", Some("2030-11-03T06:10:00Z"));
}

#[test]
fn the_agent_is_told_to_wait_only_if_that_is_enough() {
    let (market, night) = (during(MARKET), "2030-01-02T03:00:00Z");
    let other = ruling("require", &format!("{market}, {{path: args.a, op: exists}}"), night);
    assert!(other.retry_after().is_none() && other.reason.contains("next opens"));
    let late = during("from: '15:00', zone: UTC");
    assert_eq!(
        ruling("require", &format!("{market}, {late}"), night).retry_after(),
        Some(12 * 3600)
    );
    let blackout = ruling("deny_if", &during("to: '04:00', zone: UTC"), night);
    assert!(blackout.retry_after() == Some(3600) && blackout.reason.contains("ends on"));
}

#[test]
fn a_mistake_in_a_period_is_named() {
    let cases = [
        ("from: '09:30'", "\"zone\" is missing"),
        ("zone: New York", "did you mean \"America/New_York\""),
        ("zone: '+01:00'", "IANA"),
        ("zone: UTC, days: [mon-fry]", "range of days"),
        ("zone: UTC, days: []", "names no day"),
        ("zone: UTC, from: '9:30am'", "24-hour clock"),
        ("zone: UTC, from: '24:00'", "24-hour clock"),
        ("zone: UTC, from: '09:30', to: '9:30'", "same time"),
        ("zone: UTC, to: '00:00'", "same time"),
        ("zone: UTC, except: [07/04/2030]", "2030-07-04"),
        ("zone: UTC, except: [2030-02-30]", "2030-07-04"),
        ("zone: UTC, except: lists.holidays", "no list called"),
    ];
    for (period, words) in cases {
        rejects(&format!("require: [{{conditions: [{}]}}]", during(period)), words);
    }
    rejects("require: [{conditions: [{path: now, op: eq, value: 1}]}]", "\"during\"");
    rejects("require: [{conditions: [{path: args.a, op: during, value: {zone: UTC}}]}]", "\"now\"");
    rejects("limits: [{counter: c, window: day, max: 1, reset: Europe/Londn}]", "Europe/London");
}
