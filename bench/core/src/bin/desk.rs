//! What a list, a period and a note add to a call, with the ledger in memory.

use std::cell::RefCell;

use serde_json::{Value, json};
use toolweir::gateway::Step;
use toolweir::ledger::MemoryStore;
use toolweir_bench::{NOW, begin, gateway, race, subject};

const BATCH: usize = 200;
const RESULT: &[u8] = br#"{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"price":200}}}"#;

fn main() {
    let require = |condition: Value| json!({ "require": [{ "conditions": [condition] }] });
    let listed = |list| require(json!({ "path": "args.symbol", "op": "in", "value_from": list }));
    let symbols = |count: u32| Vec::from_iter((0..count).map(|n| format!("S{n}")));
    let hours = json!({ "from": "01:00", "to": "23:00", "zone": "America/New_York" });
    let note = json!({ "as": "quote", "key": "args.symbol", "value": "result.price", "for": "1h" });
    let plain = json!({ "tools": {
        "one condition": require(json!({ "path": "args.symbol", "op": "eq", "value": "S7" })),
    } });
    let stateless = json!({
        "lists": { "short": symbols(10), "long": symbols(100_000) },
        "tools": {
            "a list of 10": listed("lists.short"),
            "a list of 100000": listed("lists.long"),
            "market hours": require(json!({ "path": "now", "op": "during", "value": hours })),
        },
    });
    let stateful = json!({ "tools": {
        "makes a note of its result": { "remember": [note] },
        "reads a note": require(json!({ "path": "memory.quote[args.symbol]", "op": "exists" })),
    } });

    let store = &RefCell::new(MemoryStore::default());
    let mut names = Vec::new();
    let mut subjects = Vec::new();
    for mut policy in [plain, stateless, stateful] {
        policy["version"] = 1.into();
        policy["default"] = "deny".into();
        let gateway = gateway(&policy);
        for name in policy["tools"].as_object().unwrap().keys() {
            let params = json!({ "name": name, "arguments": { "symbol": "S7", "quantity": 5 } });
            let body =
                json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
            let (body, gateway) = (body.to_string(), gateway.clone());
            names.push(name.clone());
            subjects.push(subject(
                BATCH,
                move || begin(&gateway, ""),
                move |exchange| {
                    let mut store = store.borrow_mut();
                    let mut step = exchange.judge(body.as_bytes(), NOW);
                    while let Step::Ledger(request) = step {
                        step = exchange.resume(Some(store.apply(&request, NOW)), NOW);
                    }
                    let headers = [(&b"content-type"[..], &b"application/json"[..])];
                    if exchange.respond(200, headers).reads_body {
                        for request in exchange.relay(RESULT, true).requests {
                            store.apply(&request, NOW);
                        }
                    }
                    matches!(step, Step::Forward(_))
                },
            ));
        }
    }

    println!("| A call with | µs |\n|---|---|");
    for (name, micros) in names.iter().zip(race(&mut subjects, 5)) {
        println!("| {name} | {micros:.2} |");
    }
}
