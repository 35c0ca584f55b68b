//! How time and memory grow with a body, a list and a stream.

use peak_alloc::PeakAlloc;
use serde_json::{Value, json};
use toolweir_bench::{allows, begin, gateway, race, subject};

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const CHUNK_BYTES: usize = 16 << 10;
const LIST: &[u8] = br#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

/// A request, and the response that is to be read, if any.
struct Traffic {
    request: Vec<u8>,
    response: Option<(&'static str, String)>,
    largest_message: usize,
}

type Make = fn(usize) -> Traffic;

fn main() {
    let gateway = gateway(&json!({
        "version": "1",
        "default": "allow",
        "hide": ["*7"],
        "tools": { "order": { "deny_if": [{ "conditions": [{ "path": "args.lots[*].n", "op": "gt", "value": 100 }] }] } },
    }));
    let carry = |traffic: &Traffic| {
        let mut exchange = begin(&gateway, "");
        let is_allowed = allows(&mut exchange, &traffic.request);
        let Some((content_type, body)) = &traffic.response else { return is_allowed };
        assert!(
            exchange.respond(200, [(&b"content-type"[..], content_type.as_bytes())]).reads_body
        );
        let chunks = body.as_bytes().chunks(CHUNK_BYTES).chain([&[][..]]);
        let sent: usize = chunks.map(|it| exchange.relay(it, it.is_empty()).bytes.len()).sum();
        (body.len() / 2..body.len()).contains(&sent)
    };
    let cases: [(&str, Make); 6] = [
        ("a body of text", |n| call(json!({ "note": "A \"quoted\" line.\n".repeat(n * 16) }))),
        ("a body of objects, each one checked", |n| {
            call(json!({ "lots": vec![json!({ "n": 1, "account": "main" }); n * 13] }))
        }),
        ("a body of one-digit numbers", |n| call(json!({ "series": vec![0; n * 160] }))),
        ("a tool list that is filtered", |n| answer("application/json", list(n), 1)),
        ("the same as one event", |n| {
            answer("text/event-stream", format!("data: {}\n\n", list(n)), 1)
        }),
        ("a stream of 16 KiB lists", |n| {
            answer("text/event-stream", format!("data: {}\n\n", list(50)), n / 50)
        }),
    ];

    println!("| | Size | ms | Ten times the size, ms | Ratio | Extra memory over one message |");
    println!("|---|---|---|---|---|---|");
    for (name, make) in cases {
        let sizes = [make(1_000), make(10_000)];
        let mut subjects = sizes.each_ref().map(|it| subject(1, || (), |()| carry(it)));
        let [small, large] = race(&mut subjects, 2)[..] else { unreachable!() };

        let before = ALLOCATOR.current_usage();
        ALLOCATOR.reset_peak_usage();
        carry(&sizes[1]);
        let extra = (ALLOCATOR.peak_usage() - before) as f64 / sizes[1].largest_message as f64;
        let bytes = sizes[0].response.as_ref().map_or(sizes[0].request.len(), |(_, it)| it.len());
        let kib = bytes >> 10;
        let ratio = large / small;
        let small = small / 1e3;
        let large = large / 1e3;
        println!("| {name} | {kib} KiB | {small:.2} | {large:.2} | {ratio:.1} | {extra:.2} |");
    }
}

fn call(arguments: Value) -> Traffic {
    let params = json!({ "name": "order", "arguments": arguments });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let request = body.to_string().into_bytes();
    Traffic { largest_message: request.len(), request, response: None }
}

fn answer(content_type: &'static str, message: String, count: usize) -> Traffic {
    let response = Some((content_type, message.repeat(count)));
    Traffic { request: LIST.into(), response, largest_message: message.len() }
}

fn list(length: usize) -> String {
    let schema = json!({ "type": "object", "properties": { "symbol": { "type": "string" } } });
    let description = "Gives the latest price of a symbol. ".repeat(6);
    let tool = |n| json!({ "name": format!("tool_{n}"), "description": description, "inputSchema": schema });
    let result = json!({ "tools": Vec::from_iter((0..length).map(tool)) });
    json!({ "jsonrpc": "2.0", "id": 1, "result": result }).to_string()
}
