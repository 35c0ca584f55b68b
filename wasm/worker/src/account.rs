//! One operation on the account that a Durable Object holds.

use serde_json::json;
use toolweir::Timestamp;
use toolweir::ledger::{self, Approval, Request, Snapshot};
use wasm_bindgen::prelude::*;

use crate::gateway::Gateway;
use crate::{json, time};

#[wasm_bindgen]
pub struct Operation {
    operation: ledger::Operation,
    loaded: Vec<ledger::Entry>,
}

#[wasm_bindgen]
impl Operation {
    #[wasm_bindgen(constructor)]
    pub fn new(request: &str) -> Result<Self, JsError> {
        Ok(Self { operation: Request::decode(request.as_bytes())?.operation, loaded: Vec::new() })
    }

    /// The entries to load by name.
    pub fn keys(&self) -> Vec<String> {
        self.operation.keys().into_iter().map(String::from).collect()
    }

    /// And those to load by the start of their name.
    pub fn prefix(&self) -> Option<String> {
        self.operation.prefix()
    }

    pub fn load(&mut self, key: String, value: Vec<u8>, expires: f64) {
        self.loaded.push(ledger::Entry { key, value, expires: time(expires) });
    }

    /// The `Commit` of host/core.ts, as JSON. `live` is how many entries the account has.
    pub fn apply(&mut self, written: f64, live: usize, now: f64) -> String {
        let unloaded = live.saturating_sub(self.loaded.len());
        let snapshot = Snapshot::new(time(written), self.loaded.drain(..), unloaded);
        let (answer, commit) = self.operation.apply(&snapshot, time(now));
        let entries = commit.entries.iter().map(|it| (&it.key, hex::encode(&it.value), it.expires));
        // A notice shows no arguments, so they are not stored a second time for it.
        let asked = commit.asked.map(|mut approval| {
            approval.arguments.clear();
            json(&approval)
        });
        json(&json!({
            "answer": answer.encode(),
            "time": commit.time,
            "entries": entries.collect::<Vec<_>>(),
            "record": commit.record,
            "asked": asked,
        }))
    }
}

#[wasm_bindgen]
impl Gateway {
    /// The `Notice` of host/core.ts, unless there is no webhook or the approval has expired.
    pub fn notice(&self, asked: &str, now: f64) -> Option<String> {
        let (approval, now): (Approval, Timestamp) = (serde_json::from_str(asked).ok()?, time(now));
        let notice =
            self.webhook.as_ref().filter(|_| now < approval.expires_at)?.notice(&approval, now);
        Some(json(&json!({ "url": notice.url, "headers": notice.headers, "body": notice.body })))
    }
}
