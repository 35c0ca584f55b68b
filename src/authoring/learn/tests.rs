use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{any_json, seeded};

/// The record of an allowed call, so many seconds into an hour. `more` replaces its fields.
fn line(second: u32, tool: &str, values: Value, more: Value) -> String {
    let time = format!("2030-01-07T14:{:02}:{:02}Z", second / 60, second % 60);
    let names = Vec::from_iter(values.as_object().unwrap().keys());
    let mut record = json!({
        "time": time, "request_id": "1", "grant": "bot", "caller": "bot", "method": "tools/call",
        "tool": tool, "arguments": names, "values": values, "decision": "allow",
    });
    record.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    record.to_string()
}

fn learn(lines: &[String], options: Options) -> Learned {
    let mut learner = Learner::new(options);
    lines.iter().for_each(|line| learner.push(line).unwrap());
    learner.finish()
}

fn replay(learned: &Learned, lines: &[String]) -> Vec<Option<Decision>> {
    let loaded = Config::load(&Source::new("learnt.yaml", &learned.policy));
    let (config, _) = loaded.unwrap_or_else(|errors| panic!("{errors}\n{}", learned.policy));
    let mut replay = Replay::new(config);
    lines.iter().map(|line| replay.push(line).unwrap().unwrap().new).collect()
}

fn order(symbol: &str, quantity: u32) -> Value {
    json!({ "symbol": symbol, "terms": { "quantity": quantity }, "live": false })
}

#[test]
fn what_the_log_does_not_show_as_allowed_is_denied() {
    let mut log = Vec::from_iter((1..=4).map(|n| {
        line(n * 100, "buy", order(if n < 3 { "AAPL" } else { "MSFT" }, n * 10), Value::Null)
    }));
    for decision in ["deny", "approve", "refuse"] {
        log.push(line(500, "buy", order("GME", 9000), json!({ "decision": decision })));
        log.push(line(500, "wipe", json!({}), json!({ "decision": decision })));
    }
    let learned = learn(&log, Options::default());
    assert_eq!((learned.allowed, learned.ignored), (4, 6));
    assert!(learned.policy.contains(r#"value: ["AAPL", "MSFT"] }] # 4 calls"#), "{learned:?}");
    for (tool, values, expected) in [
        ("buy", order("MSFT", 25), Decision::Allow),
        ("buy", order("GME", 25), Decision::Deny),
        ("buy", order("MSFT", 41), Decision::Deny),
        ("buy", order("MSFT", 9), Decision::Deny),
        (
            "buy",
            json!({ "symbol": "MSFT", "terms": { "quantity": 25 }, "live": true }),
            Decision::Deny,
        ),
        (
            "buy",
            json!({ "symbol": "MSFT", "terms": { "quantity": 25, "x": 1 }, "live": false }),
            Decision::Deny,
        ),
        ("wipe", json!({}), Decision::Deny),
    ] {
        let call = [line(0, tool, values, Value::Null)];
        assert_eq!(replay(&learned, &call), [Some(expected)], "{call:?}");
    }
}

#[test]
fn a_limit_stands_above_the_busiest_callers_busiest_window() {
    let call = |second, caller| line(second, "get", json!({}), json!({ "caller": caller }));
    let log = [call(0, "a"), call(1, "b"), call(2, "a"), call(3, "b"), call(300, "a")];
    let learned = learn(&log, Options::default());
    let burst = replay(&learned, &vec![call(0, "a"); 4]);
    assert_eq!(burst[2..], [Some(Decision::Allow), Some(Decision::Deny)]);
    assert!(learned.policy.contains("window: day, max: 5 } # at most 3 calls"), "{learned:?}");
}

#[test]
fn denied_calls_raise_a_limit_only_where_a_replay_would_deny_an_allowed_one() {
    let call = |second, decision| line(second, "get", json!({}), json!({ "decision": decision }));
    let mut log = vec![call(0, "allow"), call(1, "allow")];
    let before = learn(&log, Options::default()).policy;
    log.extend((2..8).map(|second| call(second, "deny")));
    assert_eq!(learn(&log, Options::default()).policy, before);

    log.push(call(600, "allow"));
    let learned = learn(&log, Options::default());
    assert_eq!(replay(&learned, &log).last(), Some(&Some(Decision::Allow)));
    assert!(learned.policy.contains("window: minute, max: 3 }"), "{learned:?}");
    assert!(learned.policy.contains("5 would do, but fail a replay"), "{learned:?}");
}

#[test]
fn a_tool_that_needed_a_person_still_does() {
    let log = [line(0, "pay", json!({}), json!({ "approval": "a1" }))];
    assert_eq!(replay(&learn(&log, Options::default()), &log), [Some(Decision::Approve)]);
}

#[test]
fn a_name_that_would_allow_more_than_itself_is_left_out() {
    let read = |uri| json!({ "tool": null, "method": "resources/read", "target": uri });
    let log = [
        line(0, "get_*", json!({}), Value::Null),
        line(0, "", json!({}), read("file:///*")),
        line(0, "", json!({}), read("file:///a%20b")),
    ];
    let learned = learn(&log, Options::default());
    assert_eq!(learned.left_out.len(), 2, "{learned:?}");
    assert_eq!(replay(&learned, &log), [Decision::Deny, Decision::Deny, Decision::Allow].map(Some));
}

fn any_arguments() -> impl Strategy<Value = Value> {
    let text = "(-?[01]{1,2}(\\.[05])?|[ aA\"\\n\u{85}\u{2028}#]{0,2})".prop_map(Value::from);
    let scalar =
        prop_oneof![text, (-3..3).prop_map(Value::from), Just(json!(0.1 + 0.2)), any_json()];
    let object =
        |values| prop::collection::vec(("[abA1é .]{0,1}", values), 0..3).prop_map(Value::from_iter);
    object(prop_oneof![scalar.clone(), object(scalar.boxed())].boxed())
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_replay_of_the_log_denies_nothing_that_was_allowed(
        calls in prop::collection::vec(
            (0..200_u32, "(get|Get|no)", "[xy]", "(allow|allow|deny)", any_arguments(), 0..20),
            1..12,
        ),
    ) {
        let log = Vec::from_iter(calls.into_iter().map(|(second, tool, caller, decision, values, lot)| {
            let recorded = (lot > 0).then_some(values.clone());
            let more = json!({ "caller": caller, "decision": decision, "values": recorded });
            line(second, &tool, values, more)
        }));
        let learned = learn(&log, Options { headroom: 0, ..Options::default() });
        for (line, new) in log.iter().zip(replay(&learned, &log)) {
            let was_allowed = line.contains(r#""decision":"allow""#);
            prop_assert!(!was_allowed || new == Some(Decision::Allow), "{line}\n{}", learned.policy);
        }
    }
}
