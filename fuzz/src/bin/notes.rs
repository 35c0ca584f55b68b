//! Notes and `failed_if`, against a reading of the result on a tree. The input is a `result`.
#![no_main]

use serde_json::json;
use toolweir::document::Source;
use toolweir::gateway::Simulator;
use toolweir::policy::{Decision, Policy};
use toolweir_fuzz::host::{NOW, request};
use toolweir_fuzz::tree::Tree;

const POLICY: &str = r#"{"version": "1", "default": "allow", "tools": {
    "read": {
        "failed_if": [{"conditions": [{"path": "result.error", "op": "exists"}]}],
        "remember": [
            {"as": "private", "for": "1h", "when": [{"path": "result.private", "op": "neq", "value": false}]},
            {"as": "quote", "for": "1h", "each": "result.trades", "key": "name", "value": "item.p"},
            {"as": "last", "for": "1h", "value": {"capture": "Last: ([\\d,]+)", "drop": ","}}
        ]
    },
    "mail": {"deny_if": [{"conditions": [{"path": "memory.private", "op": "exists"}]}]}
}}"#;

libfuzzer_sys::fuzz_target!(|result: &[u8]| {
    let (policy, _) = Policy::load(&Source::new("policy.json", POLICY)).unwrap();
    let mut simulator = Simulator::new(policy, NOW);
    let call = |name| request("tools/call", json!({"name": name}));
    simulator.send(&call("read"));
    let body = [br#"{"jsonrpc":"2.0","id":1,"result":"#, result, b"}"].concat();
    assert_eq!(simulator.answer(&body), Some(body), "a result is never withheld for a note");

    // Mail may go only if the result says, to every parser, that it is public or a failure.
    if let Some(result) = Tree::parse(result)
        && simulator.send(&call("mail")).decision == Decision::Allow
    {
        assert!(is_harmless(&result), "mail was allowed after a result that may be private");
    }
});

fn is_harmless(result: &Tree) -> bool {
    let is = |tree: Option<&Tree>, json: &[u8]| {
        tree.zip(Tree::parse(json)).is_some_and(|(a, b)| a.means(&b))
    };
    let parsed = |text: &Tree| Tree::parse(text.as_str()?.as_bytes());
    let says_so = |data: &Tree| {
        let inner = parsed(data);
        let data = inner.as_ref().unwrap_or(data);
        data.is_clear("private") && is(data.get("private"), b"false") || data.get("error").is_some()
    };
    let blocks = result.get("content").into_iter().flat_map(Tree::items);
    let text =
        blocks.filter(|block| is(block.get("type"), br#""text""#)).find_map(|it| it.get("text"));
    match result.get("structuredContent").filter(|it| !is(Some(it), b"null")) {
        _ if is(result.get("isError"), b"true") => true,
        Some(structured) => says_so(structured),
        None => text.and_then(parsed).is_some_and(|data| says_so(&data)),
    }
}
