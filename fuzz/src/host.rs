//! A host with no network, whose clock stands still.

use std::sync::Arc;

use toolweir::Timestamp;
use toolweir::document::Source;
use toolweir::gateway::{Config, Exchange, Gateway, Host, Opening, RequestHead, Step};

use crate::tree::Tree;

pub const NOW: Timestamp = Timestamp::from_millis(1_900_000_000_000);

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";

/// A gateway, for a client in a legacy session: there, a list may come in any response.
pub struct Guard(Arc<Gateway>);

/// What a client got.
pub struct Relayed {
    pub bytes: Vec<u8>,
    /// Whether an error stands in place of some message.
    pub is_withheld: bool,
}

struct Bare;

impl Host for Bare {
    fn secret(&self, _: &str) -> Option<String> {
        None
    }

    fn random(&self) -> u64 {
        0
    }

    fn keeps_approvals(&self) -> bool {
        true
    }
}

impl Guard {
    pub fn new(policy: &str) -> Self {
        let (config, _) = Config::load(&Source::new("policy.json", policy)).unwrap();
        Self(Gateway::new(config, &Bare).unwrap())
    }

    pub fn post(&self, body: &[u8]) -> (Exchange, Step) {
        self.send("POST", body)
    }

    /// The exchange of a request that the policy allows.
    pub fn forwarded(&self, method: &str, body: &[u8]) -> Exchange {
        let (exchange, step) = self.send(method, body);
        assert!(matches!(step, Step::Forward(_)));
        exchange
    }

    fn send(&self, method: &str, body: &[u8]) -> (Exchange, Step) {
        let headers = [("content-type", JSON), ("mcp-session-id", "s")];
        let headers = headers.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let (mut exchange, opening) =
            self.0.begin(&RequestHead::new(method.as_bytes(), b"/mcp", headers), NOW);
        assert!(matches!(opening, Opening::Inspect(_)));
        let step = exchange.judge(body, NOW);
        (exchange, step)
    }
}

pub fn request(method: &str, params: serde_json::Value) -> Vec<u8> {
    let message =
        serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    message.to_string().into()
}

/// Has the server answer with a body, in chunks of `size` bytes.
pub fn relay(mut exchange: Exchange, content_type: &str, body: &[u8], size: usize) -> Relayed {
    let plan = exchange.respond(200, [(&b"content-type"[..], content_type.as_bytes())]);
    assert!(plan.reads_body);
    let chunks = body.chunks(size).map(|chunk| (chunk, false)).chain([(&[][..], true)]);
    let bytes = chunks.flat_map(|(chunk, is_last)| exchange.relay(chunk, is_last).bytes).collect();
    let cause = audit_line(exchange).get("cause").and_then(Tree::as_str).map(String::from);
    Relayed { bytes, is_withheld: cause.as_deref() == Some("unreadable_response") }
}

/// Ends an exchange. Whatever it carried, its record is one line of JSON.
pub fn audit_line(exchange: Exchange) -> Tree {
    let line = exchange.finish(NOW).record.unwrap().to_json();
    assert!(!line.contains(char::is_control), "{line:?}");
    Tree::parse(line.as_bytes()).expect("an audit line is JSON")
}

/// A size of chunk that the fuzzer can vary without spoiling an input: its length decides.
pub fn chunk_size(input: &[u8]) -> usize {
    1 + input.len() % 7
}

/// Whether this is the error that stands in place of a message that could not be read.
pub fn is_withholding(message: &Tree) -> bool {
    let text = message.get("error").and_then(|error| error.get("message")?.as_str());
    text.is_some_and(|text| text.starts_with("Toolweir withheld"))
}
