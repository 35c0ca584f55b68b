//! A program written against the documented API of release 0.1.0, which every later release must
//! compile and run. If this fails, change the library and leave these files as they are.
#![allow(deprecated, reason = "what is deprecated must still work")]
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod host;
mod signatures;
mod store;

use std::time::Duration;

use host::{CREDENTIAL, Proxy};
use toolweir::Timestamp;
use toolweir::document::Source;
use toolweir::gateway::{Config, Simulator};
use toolweir::ledger::ApprovalState;
use toolweir::policy::Decision;

/// The token of `bot` is "bot-token".
const CONFIG: &str = r#"{
  "version": "1",
  "bypass": ["/healthz"],
  "servers": {
    "broker": { "url": "https://broker.test/rpc", "headers": { "x-api-key": "${BROKER_KEY}" } }
  },
  "policies": {
    "desk": {
      "default": "deny",
      "hide": ["admin"],
      "tools": { "buy": { "rate_limit": "1/hour" }, "reset": { "action": "require_approval" } }
    }
  },
  "grants": {
    "bot": {
      "policy": "desk",
      "token_sha256": "df27f9beb68b7766af3ab2cd7eeefe0c759ca4d085db8b2235811ad36f27cd1c"
    }
  }
}"#;
const RESULT: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[]}}"#;

fn config() -> Config {
    Config::load(&Source::new("config.json", CONFIG)).unwrap().0
}

fn call(tool: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}"}}}}"#)
}

#[test]
fn an_allowed_call_reaches_the_server_with_its_credential_and_is_charged_and_logged() {
    let mut proxy = Proxy::new(config());
    assert_eq!(proxy.post("/mcp", "bot-token", &call("buy"), RESULT), (200, RESULT.into()));
    let [sent] = &proxy.forwarded[..] else { panic!("expected one request") };
    assert_eq!(sent.url, "https://broker.test/rpc");
    assert_eq!(sent.headers["x-api-key"], CREDENTIAL);
    assert!(!sent.headers.contains_key("authorization"));
    assert_eq!(sent.body, call("buy"));

    let (status, body) = proxy.post("/mcp", "bot-token", &call("buy"), RESULT);
    assert!(status == 200 && body.contains("/tools/buy/rate_limit"), "{body}");
    assert_eq!(proxy.forwarded.len(), 1);
    assert_eq!(proxy.decisions, [Decision::Allow, Decision::Deny]);
    for decision in ["allow", "deny"] {
        let member = format!(r#""decision":"{decision}""#);
        assert!(proxy.log.iter().any(|record| record.contains(&member)), "{:?}", proxy.log);
    }
}

#[test]
fn a_stranger_is_refused_and_a_bypassed_path_gets_no_credential() {
    let mut proxy = Proxy::new(config());
    assert_eq!(proxy.post("/mcp", "other-token", &call("buy"), RESULT).0, 401);
    assert_eq!(proxy.post("/healthz", "other-token", "", "ok"), (200, "ok".into()));
    let [sent] = &proxy.forwarded[..] else { panic!("expected one request") };
    assert_eq!(sent.url, "https://broker.test/healthz");
    assert!(!sent.headers.contains_key("x-api-key"));
}

#[test]
fn a_hidden_tool_is_taken_out_of_the_list() {
    let list = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let tools = r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"admin"},{"name":"buy"}]}}"#;
    let (_, body) = Proxy::new(config()).post("/mcp", "bot-token", list, tools);
    assert_eq!(body, tools.replace(r#"{"name":"admin"},"#, ""));
}

#[test]
fn a_simulator_counts_and_keeps_approvals() {
    let start = Timestamp::parse("2030-01-01T00:00:00Z").unwrap();
    let mut simulator = Simulator::of(config(), Some("bot"), start).unwrap();
    assert_eq!(simulator.send(call("buy").as_bytes()).decision, Decision::Allow);
    assert_eq!(simulator.usage()[0].used, 1.into());
    simulator.advance(Duration::from_secs(7_200));
    assert_eq!(simulator.send(call("buy").as_bytes()).decision, Decision::Allow);

    let held = simulator.send(call("reset").as_bytes());
    assert_eq!(held.decision, Decision::Approve);
    assert!(simulator.approve(&held.approval.unwrap()));
    assert_eq!(simulator.approvals()[0].state, ApprovalState::Approved);
    assert_eq!(simulator.send(call("reset").as_bytes()).decision, Decision::Allow);
}

#[test]
fn a_source_is_read_from_utf8_or_utf16_without_its_byte_order_mark() {
    let marked = "\u{feff}{\"é\": 1}";
    let little = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    let big = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes));
    for bytes in [marked.as_bytes(), &little, &big] {
        assert_eq!(Source::from_bytes("file", bytes).unwrap().text(), "{\"é\": 1}");
    }
    assert_eq!(Source::new("file", marked).text(), "{\"é\": 1}");
    let errors = Source::from_bytes("file", b"\xef\xbb\xbf\n caf\xe9").unwrap_err();
    assert_eq!((errors[0].line, errors[0].column), (2, 5));
}
