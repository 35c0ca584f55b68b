//! The message reader, against `serde_json`. The input is a body, and then an argument in one.
#![no_main]

use std::sync::LazyLock;

use toolweir::gateway::Step;
use toolweir_fuzz::host::{Guard, audit_line};
use toolweir_fuzz::tree::{Tree, alike};

const MAX_DEPTH: usize = 100;
/// An audit line cuts longer names short.
const MAX_NAME_CHARS: usize = 256;

static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    Guard::new(
        r#"{"version": "1", "default": "allow", "audit_values": true,
            "prompts": {"deny": ["wipe"]}, "resources": {"deny": ["wipe"]},
            "tools": {"wipe": {"action": "deny"}, "pay": {"deny_if": [
                {"conditions": [{"path": "args.amount", "op": "gt", "value": 100}]}]}}}"#,
    )
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check(input);
    let call = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"x":"#;
    check(&[call, input, b"}}}"].concat());
});

fn check(body: &[u8]) {
    let (exchange, step) = GUARD.post(body);
    let line = audit_line(exchange);
    let cause = line.get("cause").and_then(Tree::as_str);
    let strict = Tree::parse(body).filter(|tree| tree.is_strict(MAX_DEPTH));
    match (step, strict) {
        (Step::Forward(_), Some(message)) => {
            check_record(&message, &line);
            assert!(!does_harm(&message), "a lenient server would do what the policy denies");
        }
        (Step::Reply(reply), strict) => {
            let answer = Tree::parse(reply.body.as_bytes()).expect("a reply is JSON");
            let Some(message) = strict else {
                return assert!(matches!(cause, Some("not_json" | "ambiguous")), "{cause:?}");
            };
            assert_ne!(cause, Some("not_json"), "sound JSON is refused as unreadable");
            assert!(answer.get("id").is_none_or(|id| Some(id) == message.get("id")));
            let says = answer.get("error").and_then(|error| error.get("message")?.as_str());
            assert!(!says.is_some_and(|text| text.ends_with("is repeated.")), "{says:?}");
        }
        (step, _) => panic!("{step:?} for a body that is not strict JSON, or needs no ledger"),
    }
}

/// The record says what was judged, and that must be what `serde_json` finds.
fn check_record(message: &Tree, line: &Tree) {
    let assert_same = |judged: Option<&Tree>, sent: Option<&Tree>| {
        let (judged, sent) = (judged.and_then(Tree::as_str), sent.and_then(Tree::as_str));
        if sent.is_none_or(|name| name.chars().count() <= MAX_NAME_CHARS) {
            assert_eq!(judged, sent);
        }
    };
    assert_eq!(message.get("jsonrpc").and_then(Tree::as_str), Some("2.0"));
    assert!(["jsonrpc", "id", "method", "params"].iter().all(|key| message.is_clear(key)));
    assert_same(line.get("method"), message.get("method"));
    if message.get("method").and_then(Tree::as_str) == Some("tools/call") {
        let params = message.get("params").unwrap();
        assert!(params.is_clear("name") && params.is_clear("arguments"));
        assert_same(line.get("tool"), params.get("name"));
        let judged = line.get("values").unwrap();
        match params.get("arguments") {
            Some(sent @ Tree::Object(_)) => assert!(judged.means(sent), "{judged:?} for {sent:?}"),
            _ => assert_eq!(*judged, Tree::Object(Vec::new())),
        }
    }
}

/// Whether a server that folds names, takes any of several keys and coerces numbers is at risk.
fn does_harm(message: &Tree) -> bool {
    let says = |parent: &Tree, key, wanted| {
        parent.candidates(key).filter_map(Tree::as_str).any(|text| alike(text, wanted))
    };
    let is_large = |amount: &Tree| {
        let coerced = || amount.as_str()?.trim().parse().ok();
        amount.as_f64().or_else(coerced).is_some_and(|amount| amount > 100.0)
    };
    message.candidates("params").any(|params| {
        let mut amounts = params.candidates("arguments").flat_map(|it| it.candidates("amount"));
        let overpays = says(params, "name", "pay") && amounts.any(is_large);
        says(message, "method", "tools/call") && (overpays || says(params, "name", "wipe"))
            || says(message, "method", "prompts/get") && says(params, "name", "wipe")
            || says(message, "method", "resources/read") && says(params, "uri", "wipe")
    })
}
