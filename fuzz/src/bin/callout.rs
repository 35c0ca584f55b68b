//! The format between a gateway and its ledger. Each line of the input is a message in it.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir::Timestamp;
use toolweir::gateway::Step;
use toolweir::ledger::{Answer, Batch, Entry, MemoryStore, Request, Snapshot};
use toolweir_fuzz::host::{Guard, NOW, audit_line, request};
use toolweir_fuzz::tree::Tree;

static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    Guard::new(
        r#"{"version": "1", "default": "deny", "tools": {
            "counted": {"rate_limit": "1/hour"}, "asked": {"action": "require_approval"}}}"#,
    )
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut buckets, mut rows, mut now) = (MemoryStore::default(), Rows::default(), NOW);
    for line in input.split(|byte| *byte == b'\n') {
        now = now.after(Duration::from_millis(400));
        if let Ok(request) = Request::decode(line) {
            let encoded = request.encode();
            assert_eq!(Request::decode(encoded.as_bytes()).unwrap().encode(), encoded);
            let answer = buckets.apply(&request, now).encode();
            assert_eq!(Answer::decode(answer.as_bytes()).unwrap().encode(), answer);
            assert_eq!(rows.apply(&request, now).encode(), answer, "two stores disagree");
        }
        if let Ok(answer) = Answer::decode(line) {
            check_answer(&answer);
        }
        if let Ok(batch) = Batch::decode(line) {
            assert!(batch.records().iter().all(|it| Tree::parse(it.as_bytes()).is_some()));
            assert_eq!(
                Batch::decode(batch.encode().as_bytes()).unwrap().records(),
                batch.records()
            );
        }
    }
});

/// Whatever the ledger says, only "it fits" lets a call through, and no one answer releases one.
fn check_answer(answer: &Answer) {
    let said: Value = serde_json::from_str(&answer.encode()).unwrap();
    let standings = said["body"]["counted"].as_array();
    let fits = standings.is_some_and(|all| all.len() == 1 && all[0].get("fits").is_some());
    for (tool, may_pass) in [("counted", fits), ("asked", false)] {
        let (mut exchange, step) = GUARD.post(&request("tools/call", json!({ "name": tool })));
        assert!(matches!(step, Step::Ledger(_)));
        let step = exchange.resume(Some(answer.clone()), NOW);
        assert_eq!(matches!(step, Step::Forward(_)), may_pass);
        if let Step::Reply(reply) = step {
            assert!(Tree::parse(reply.body.as_bytes()).is_some());
        }
        audit_line(exchange);
    }
}

/// A store that loads only the entries that an operation names, as the SQL stores do.
#[derive(Default)]
struct Rows(BTreeMap<String, BTreeMap<String, Entry>>);

impl Rows {
    fn apply(&mut self, Request { account, operation, .. }: &Request, now: Timestamp) -> Answer {
        let entries = self.0.entry(account.clone()).or_default();
        entries.retain(|_, entry| entry.expires > now);
        let (keys, prefix) = (operation.keys(), operation.prefix());
        let (named, others): (Vec<_>, Vec<_>) = entries.values().cloned().partition(|entry| {
            keys.contains(&&*entry.key)
                || prefix.as_ref().is_some_and(|it| entry.key.starts_with(it))
        });
        let (answer, commit) = operation.apply(&Snapshot::new(now, named, others.len()), now);
        assert!(commit.entries.is_empty() || !operation.only_reads());
        for entry in commit.entries {
            assert!(entry.key.bytes().all(|byte| byte.is_ascii_graphic()), "{:?}", entry.key);
            entries.insert(entry.key.clone(), entry);
        }
        answer
    }
}
