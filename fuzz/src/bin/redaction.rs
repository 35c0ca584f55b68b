//! Redaction in place, against a replacement in decoded strings. The input is a `result`.
#![no_main]

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::json;
use toolweir_fuzz::host::{Guard, JSON, chunk_size, is_withholding, relay, request};
use toolweir_fuzz::tree::{Text, Tree};

const MASK: &str = "[redacted]";
/// It can match characters that JSON spells in every way that it has.
const PATTERN: &str = r#"acct-(?:[0-9\n"\\/]|é|😀)+"#;

/// What a client acts on in a result, and what is not prose in a content block.
const OPAQUE: [&str; 6] =
    ["cacheScope", "nextCursor", "protocolVersion", "requestState", "resultType", "taskId"];
const NOT_TEXT: [&str; 4] = ["blob", "data", "mimeType", "type"];

static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).unwrap());
static BY_PATTERN: LazyLock<Guard> = LazyLock::new(|| guard(json!([{ "regex": PATTERN }])));
static BY_DETECTORS: LazyLock<Guard> = LazyLock::new(|| {
    guard(["private_key", "token", "card_number"].map(|it| json!({ "detector": it })).into())
});

libfuzzer_sys::fuzz_target!(|result: &[u8]| {
    let got = through(&BY_PATTERN, result);
    let Some(sent) = Tree::parse(result) else { return };
    assert_eq!(got, Some(masked_result(&sent)));

    let detected = through(&BY_DETECTORS, result).unwrap();
    assert!(is_masked(&detected, &sent), "{detected:?} is not {sent:?} with masks");
    if sent.is_strict(usize::MAX) {
        let respelt = through(&BY_DETECTORS, escaped(&sent).as_bytes());
        assert_eq!(respelt, Some(detected), "escapes change what is masked");
    }
});

fn guard(redact: serde_json::Value) -> Guard {
    Guard::new(&json!({"version": "1", "default": "allow", "redact": redact}).to_string())
}

/// The result that the client gets. It gets JSON whatever the server sent, and an error for the rest.
fn through(guard: &Guard, result: &[u8]) -> Option<Tree> {
    let body = [br#"{"jsonrpc":"2.0","id":1,"result":"#, result, b"}"].concat();
    let exchange = guard.forwarded("POST", &request("tools/call", json!({ "name": "read" })));
    let got = Tree::parse(&relay(exchange, JSON, &body, chunk_size(result)).bytes).unwrap();
    assert!(Tree::parse(&body).is_some() || is_withholding(&got));
    got.get("result").cloned()
}

fn masked_result(result: &Tree) -> Tree {
    masked_members(result, |key, value| match value {
        Tree::String(_) if OPAQUE.contains(&key) => value.clone(),
        Tree::List(blocks) if matches!(key, "content" | "contents") => {
            Tree::List(blocks.iter().map(masked_block).collect())
        }
        _ => masked(value, key == "structuredContent"),
    })
}

fn masked_block(block: &Tree) -> Tree {
    masked_members(block, |key, value| match value {
        Tree::String(_) if NOT_TEXT.contains(&key) => value.clone(),
        _ => masked(value, false),
    })
}

fn masked_members(tree: &Tree, mask: impl Fn(&str, &Tree) -> Tree) -> Tree {
    let Tree::Object(members) = tree else { return masked(tree, false) };
    let member = |(key, value): &(Text, _)| (key.clone(), mask(key.as_str().unwrap_or(""), value));
    Tree::Object(members.iter().map(member).collect())
}

fn masked(tree: &Tree, with_keys: bool) -> Tree {
    let mask = |text: &Text| SECRET.replace_all(text.as_bytes(), MASK.as_bytes()).into();
    let member = |(key, value): &(Text, Tree)| {
        (if with_keys { mask(key) } else { key.clone() }, masked(value, with_keys))
    };
    match tree {
        Tree::Literal(_) => tree.clone(),
        Tree::String(text) => Tree::String(mask(text)),
        Tree::List(items) => Tree::List(items.iter().map(|it| masked(it, with_keys)).collect()),
        Tree::Object(members) => Tree::Object(members.iter().map(member).collect()),
    }
}

/// Whether `got` is `sent`, but for masks in place of parts of its strings.
fn is_masked(got: &Tree, sent: &Tree) -> bool {
    match (got, sent) {
        (Tree::String(got), Tree::String(sent)) => is_masked_text(got, sent),
        (Tree::List(got), Tree::List(sent)) => {
            got.len() == sent.len() && got.iter().zip(sent).all(|(a, b)| is_masked(a, b))
        }
        (Tree::Object(got), Tree::Object(sent)) => {
            let mut pairs = got.iter().zip(sent);
            got.len() == sent.len()
                && pairs.all(|(a, b)| is_masked_text(&a.0, &b.0) && is_masked(&a.1, &b.1))
        }
        _ => got == sent,
    }
}

fn is_masked_text(got: &Text, sent: &Text) -> bool {
    let [got, sent] = [got, sent].map(|text| String::from_utf8_lossy(text.as_bytes()));
    let Some((first, later)) = got.split_once(MASK) else { return got == sent };
    let (between, last) = later.rsplit_once(MASK).unwrap_or(("", later));
    let middle = sent.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, kept: &str| Some(rest.split_once(kept)?.1.to_owned());
    middle.is_some_and(|middle| {
        between.split(MASK).try_fold(middle.to_owned(), |rest, kept| after(&rest, kept)).is_some()
    })
}

/// The same value, with every character of its strings as an escape.
fn escaped(tree: &Tree) -> String {
    let string = |text: &Text| {
        let units = text.as_str().unwrap().encode_utf16();
        format!("\"{}\"", units.map(|unit| format!("\\u{unit:04x}")).collect::<String>())
    };
    let member = |(key, value): &(Text, Tree)| format!("{}:{}", string(key), escaped(value));
    match tree {
        Tree::Literal(text) => text.clone(),
        Tree::String(text) => string(text),
        Tree::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(escaped)).join(",")),
        Tree::Object(all) => format!("{{{}}}", Vec::from_iter(all.iter().map(member)).join(",")),
    }
}
