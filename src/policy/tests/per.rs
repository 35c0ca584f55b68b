//! Which calls share a counter under `per`.

use super::loading::rejects;
use super::{judge_call, load};

/// The keys of a call's counters, or the reason for its denial.
fn keys(per: &str, arguments: &str) -> Result<Vec<String>, String> {
    let limit = format!("{{counter: c, window: day, max: 1, per: {per}}}");
    let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {{limits: [{limit}]}}"));
    let verdict = judge_call(&policy, "t", arguments);
    let keys = verdict.limits.into_iter().filter_map(|applied| applied.key);
    if verdict.ruling.allows() { Ok(keys.collect()) } else { Err(verdict.ruling.reason) }
}

#[test]
fn spellings_that_a_server_might_read_as_one_share_a_key() {
    let groups: [(&str, &[&str]); 5] = [
        ("aapl", &[r#""AAPL""#, r#"" aapl\n""#]),
        (
            "10",
            &["10", "10.0", "1e1", r#""10""#, r#""+010.0""#, "10.00000000000000000000000000001"],
        ),
        ("0", &["0", "-0.0", r#""-0""#]),
        ("true", &["true", r#""True""#]),
        ("9007199254740992", &["9007199254740992", "9007199254740993"]),
    ];
    for (key, spellings) in groups {
        for spelling in spellings {
            assert_eq!(keys("args.a", &format!(r#"{{"a": {spelling}}}"#)).unwrap(), [key]);
        }
    }
}

#[test]
fn all_the_arguments_are_one_key() {
    let key = |arguments| keys("args, per_except: [id]", arguments).unwrap();
    let order = key(r#"{"n": 1, "terms": {"side": "buy", "legs": [1, 2]}}"#);
    assert_eq!(
        key(r#"{"terms": {"legs": ["1", 2.0], "x": null, "Side": "BUY"}, "n": "1", "ID": 7}"#),
        order
    );
    assert_ne!(key(r#"{"n": 1, "terms": {"side": "buy", "legs": [2, 1]}}"#), order);
    assert_ne!(key(r#"{"n": 1, "terms": {"side": "buy", "legs": [1, 2], "id": 7}}"#), order);
    assert_eq!(key("null"), key("{}"));
}

#[test]
fn each_distinct_element_has_a_key_and_a_call_without_one_is_denied() {
    let per = "['args.legs[*]', args.side]";
    let found = keys(per, r#"{"legs": ["A", "a", "B"], "side": "buy"}"#).unwrap();
    assert_eq!(found, [r#""a", "buy""#, r#""b", "buy""#]);
    let legs = |count| format!(r#"{{"legs": {:?}, "side": 1}}"#, Vec::from_iter(0..count));
    assert_eq!(keys(per, &legs(100)).unwrap().len(), 100);
    let denied = [
        (&*legs(101), "over 100 different values"),
        (&legs(0), "an empty list"),
        (r#"{"legs": [1]}"#, "nothing at args.side"),
        (r#"{"legs": [[1]], "side": 1}"#, "a list of 1"),
        (r#"{"legs": [1], "side": 1, "Side": 2}"#, "a variant"),
    ];
    for (arguments, words) in denied {
        assert!(keys(per, arguments).unwrap_err().contains(words), "{arguments}");
    }
}

#[test]
fn a_mistake_in_per_is_named() {
    let cases = [
        ("per: symbol", "did you mean \"args.symbol\""),
        ("per: []", "a list of paths"),
        ("per: [args, args.a]", "alone"),
        ("per: ['args.a[*]', 'args.b[*]']", "only one path"),
        ("per: args.a, per_except: [b]", "needs \"per\": \"args\""),
        ("per: args, per_except: [args.id]", "did you mean \"id\""),
    ];
    for (keys, words) in cases {
        rejects(&format!("limits: [{{counter: c, window: day, max: 1, {keys}}}]"), words);
    }
}

#[test]
fn a_caller_who_invents_keys_uses_up_only_its_own_share() {
    let limit = "{counter: c, window: day, max: 9, scope: global, per: 'args.a[*]'}";
    let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {{limits: [{limit}]}}"));
    let mut simulator = crate::gateway::Simulator::new(policy, crate::Timestamp::default());
    let mut denial = |caller, keys: std::ops::Range<u32>| {
        simulator.set_caller(caller, None);
        let call = serde_json::json!({"args": {"a": Vec::from_iter(keys)}});
        simulator.send(crate::testing::policies::request("t", &call).as_bytes()).message
    };
    assert!((0..5).all(|n| denial("eve", n * 100..n * 100 + 100).is_none()));
    assert!(denial("eve", 500..501).unwrap().contains("500 tools or keys"));
    assert_eq!((denial("eve", 7..8), denial("ann", 500..501)), (None, None));
    assert!(
        simulator.usage().iter().any(|it| it.key.as_deref() == Some("7") && it.used == 2.into())
    );
}
