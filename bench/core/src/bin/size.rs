//! What the size of a config adds to one exchange, from its headers to its decision.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolweir_bench::{Subject, allows, begin, gateway, race, subject};

fn main() {
    let rows = [
        ("10 tools, no grants", calls(10, false, 1)),
        ("10 tools and 10 grants", calls(10, true, 1)),
        ("10,000 of each", calls(10_000, true, 1)),
        ("10 of each, every call from another grant to another tool", calls(10, true, 10)),
        ("10,000 of each, likewise", calls(10_000, true, 10_000)),
    ];
    let (names, mut subjects): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let times = race(&mut subjects, 500);
    println!("| Headers to decision | µs | over 10 of each |\n|---|---|---|");
    for ((name, time), base) in names.iter().zip(&times).zip([1, 1, 1, 3, 3]) {
        println!("| {name} | {time:.2} | {:.2} |", time / times[base]);
    }
}

/// Takes turns among `spread` pairs of a grant and a tool.
fn calls(size: usize, has_grants: bool, spread: usize) -> Subject<'static> {
    let rules = json!({ "deny_if": [{ "conditions": [{ "path": "args.quantity", "op": "gt", "value": 100 }] }] });
    let tools = Map::from_iter((0..size).map(|n| (tool(n), rules.clone())));
    let policy = json!({ "version": "1", "default": "deny", "tools": tools });
    let gateway = gateway(&if has_grants { with_grants(policy, size) } else { policy });
    let turn = std::cell::Cell::new(0);
    let next = move || {
        let n = turn.replace(turn.get() + 1) % spread * 7_919 % size;
        let params = json!({ "name": tool(n), "arguments": { "symbol": "ACME", "quantity": 5 } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        (format!("Bearer {}", token(n)), body.to_string())
    };
    subject(20, next, move |(authorization, body)| {
        allows(&mut begin(&gateway, authorization), body.as_bytes())
    })
}

fn with_grants(policy: Value, size: usize) -> Value {
    let grant = |n| {
        let hash = String::from_iter(Sha256::digest(token(n)).iter().map(|it| format!("{it:02x}")));
        (format!("agent-{n}"), json!({ "server": "broker", "policy": "all", "token_sha256": hash }))
    };
    json!({
        "version": "1",
        "servers": { "broker": { "url": "http://127.0.0.1/mcp" } },
        "policies": { "all": policy },
        "grants": Map::from_iter((0..size).map(grant)),
    })
}

fn tool(n: usize) -> String {
    format!("tool_{n:05}")
}

fn token(n: usize) -> String {
    format!("{n:046}")
}
