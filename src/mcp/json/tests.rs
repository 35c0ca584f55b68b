use proptest::prelude::*;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::*;
use crate::testing::{any_json, seeded};

fn rebuild(node: Node<'_>) -> Value {
    match node.kind() {
        Kind::List => node.items().map(rebuild).collect(),
        Kind::Object => node.members().map(|(key, value)| (key, rebuild(value))).collect(),
        _ => serde_json::from_str(node.raw()).unwrap(),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_index_holds_what_serde_json_reads(value in any_json(), pretty: bool) {
        let text = if pretty { format!(" {value:#}\n") } else { value.to_string() };
        let json = Json::strict(&text).unwrap();
        prop_assert_eq!(json.root().raw(), text.trim());
        prop_assert_eq!(rebuild(json.root()), serde_json::from_str::<Value>(&text).unwrap());
    }

    #[test]
    fn values_that_the_index_leaves_out_are_found_again(value in any_json(), pretty: bool) {
        let value = serde_json::json!([vec![0; 300], value, { "long": "\"".repeat(300), "value": value }]);
        let text = if pretty { format!("{value:#}") } else { value.to_string() };
        prop_assert_eq!(rebuild(Json::strict(&text).unwrap().root()), serde_json::from_str::<Value>(&text).unwrap());
    }

    #[test]
    fn damaged_text_is_accepted_only_if_serde_json_agrees(
        value in any_json(),
        at: prop::sample::Index,
        junk in r#"[\[\]{}:,"\\ 0a-]|\\ud800"#,
    ) {
        let mut text = value.to_string();
        text.insert_str(text.floor_char_boundary(at.index(text.len() + 1)), &junk);
        match (Json::strict(&text), serde_json::from_str::<Value>(&text)) {
            (Ok(json), Ok(value)) => prop_assert_eq!(rebuild(json.root()), value),
            (Ok(_), Err(error)) => prop_assert!(error.to_string().contains("out of range")),
            (Err(error), Ok(_)) => prop_assert!(matches!(error, Error::RepeatedKey(_))),
            (Err(_), Err(_)) => {}
        }
    }
}

#[test]
fn numbers_keep_their_text() {
    let json = Json::strict("[1e400, 0.10, -0]").unwrap();
    assert_eq!(json.root().items().map(Node::raw).collect::<Vec<_>>(), ["1e400", "0.10", "-0"]);
}

#[test]
fn a_key_is_repeated_whatever_its_escapes() {
    let error = Json::strict(r#"{"x":[{"a":1,"b":{"a":2},"\u0061":3}]}"#).err();
    assert_eq!(error, Some(Error::RepeatedKey("\"a\"".into())));
}

#[test]
fn surrogates_must_come_in_pairs() {
    for text in [r#"["\ud83d"]"#, r#"["\uDE00\ud83d"]"#, r#"{"\ud83d":1}"#] {
        assert_eq!(Json::strict(text).err(), Some(Error::LoneSurrogate), "{text}");
    }
    assert!(Json::strict(r#"["\ud83d\ude00", "\\ud83d", "\ud7ff"]"#).is_ok());
}

#[test]
fn nesting_stops_at_the_stated_depth() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(Json::strict(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(Json::strict(&nested(MAX_DEPTH + 1)).err(), Some(Error::TooDeep));
    let deep = format!("[{}, 7]", nested(100_000));
    assert_eq!(Json::lenient(&deep).unwrap().root().items().nth(1).unwrap().raw(), "7");
    assert!(Json::lenient(&deep.replacen("[]", "[}", 1)).is_err());
}

#[test]
fn every_short_text_has_the_grammar_of_serde_json() {
    let pieces =
        ["[", "]", "{", "}", ":", ",", "\"", "\\", "\"a\"", " ", "0", "1", "-", ".", "e", "true"];
    for mut code in 0..pieces.len().pow(4) {
        let middle = String::from_iter((0..4).map(|_| {
            let piece = pieces[code % pieces.len()];
            code /= pieces.len();
            piece
        }));
        for text in [format!("[{middle}]"), format!("{{\"b\"{middle}}}"), middle] {
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            assert_eq!(Json::lenient(&text).is_ok(), is_json, "{text}");
        }
    }
}

#[test]
fn a_string_is_checked_at_every_distance_from_its_ends() {
    let cases = [
        ("\x1f", false),
        ("\0", false),
        ("\"", false),
        ("\\x", false),
        ("\\u12g4", false),
        ("\\u+123", false),
        ("\x7f", true),
        ("é", true),
        ("\\\"", true),
        ("\\u00e9", true),
        ("\\\\\"", false),
        ("\\\\\\\"", true),
        ("\\ud83d\\ude00", true),
    ];
    for (before, after) in (0..135).flat_map(|before| (0..70).map(move |after| (before, after))) {
        let (before, after) = ("z".repeat(before), "z".repeat(after));
        for (middle, is_json) in cases {
            // From its first escape on, a string is read in blocks.
            for start in ["", "\\n"] {
                let text = format!("\"{start}{before}{middle}{after}\"");
                assert_eq!(Json::strict(&text).is_ok(), is_json, "{text}");
            }
        }
    }
}

#[test]
fn a_key_is_repeated_among_any_number_of_others() {
    for count in 1..40 {
        let keys = String::from_iter((0..count).map(|n| format!("\"k{n}\":0,")));
        assert!(Json::strict(&format!("{{{keys}\"k\":0}}")).is_ok());
        let error = Json::strict(&format!("{{{keys}\"k0\":0}}")).err();
        assert_eq!(error, Some(Error::RepeatedKey("\"k0\"".into())));
    }
}

#[test]
fn a_body_of_tiny_values_has_a_small_index() {
    let text = format!("[{}0]", "0,[],".repeat(100_000));
    let json = Json::strict(&text).unwrap();
    assert_eq!((json.spans.len(), json.root().items().count()), (256, 200_001));
}
