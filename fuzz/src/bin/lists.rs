//! The list filter, against one that works on a tree. The input is the body of a response.
#![no_main]

use serde_json::json;
use serde_json::value::RawValue;
use toolweir_fuzz::host::{JSON, chunk_size, is_withholding, relay, request};
use toolweir_fuzz::listing::{GUARD, filtered, is_as_filtered, leaks};
use toolweir_fuzz::tree::Tree;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    as_an_answer(body);
    if body.trim_ascii_start().starts_with(b"{") {
        as_an_endless_stream(body);
    }
});

fn as_an_answer(body: &[u8]) {
    let exchange = GUARD.forwarded("POST", &request("tools/list", json!({})));
    let relayed = relay(exchange, JSON, body, chunk_size(body));
    if body.trim_ascii().is_empty() {
        return assert_eq!(relayed.bytes, body);
    }
    let got = Tree::parse(&relayed.bytes).expect("the client gets JSON");
    assert!(!leaks(&got), "a hidden entry is listed");
    match filtered(body) {
        None => assert!(relayed.is_withheld && is_withholding(&got), "{got:?}"),
        Some(expected) => {
            assert!(is_as_filtered(&got, &expected), "{got:?}, not {expected:?}");
            let mentions_caching =
                got.get("result").is_none_or(|it| it.get("cacheScope").is_some());
            if Tree::parse(body) == Some(got) && !mentions_caching {
                assert_eq!(relayed.bytes, body, "a message that needs no edit is respelt");
            }
        }
    }
}

/// JSON texts one after another, which is how some servers answer a GET.
fn as_an_endless_stream(body: &[u8]) {
    let through = |size| relay(GUARD.forwarded("GET", b""), JSON, body, size).bytes;
    for bytes in [through(usize::MAX), through(chunk_size(body))] {
        for text in serde_json::Deserializer::from_slice(&bytes).into_iter::<&RawValue>() {
            let Ok(text) = text else { break };
            assert!(
                !leaks(&Tree::parse(text.get().as_bytes()).unwrap()),
                "a hidden entry is listed"
            );
        }
    }
}
