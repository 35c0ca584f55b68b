//! A durable store behind the wire format, with a clock that may be wrong.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolweir::Timestamp;
use toolweir::ledger::{Answer, Request, apply_to_bucket};

use crate::history::Write;

#[derive(Default)]
pub(crate) struct Store {
    /// Each account's bytes, and the latest time at which it was written.
    accounts: BTreeMap<String, (Vec<u8>, u64)>,
    pub(crate) millis: u64,
    pub(crate) tick: u64,
}

impl Store {
    pub(crate) fn apply(&mut self, request: &str) -> (Answer, Option<Write>) {
        let request = Request::decode(request.as_bytes()).unwrap();
        let (bucket, latest) = self.accounts.entry(request.account.clone()).or_default();
        let (answer, changed) =
            apply_to_bucket(bucket, &request, Timestamp::from_millis(self.millis));
        let write = changed.map(|bytes| {
            *bucket = bytes;
            *latest = self.millis.max(*latest);
            let keys = request.operation.keys().into_iter().map(String::from).collect();
            Write { tick: self.tick, millis: *latest, account: request.account.clone(), keys }
        });
        (Answer::decode(answer.encode().as_bytes()).unwrap(), write)
    }

    /// Makes a change to the server's account, as the admin API does.
    pub(crate) fn administer(&mut self, change: Value) -> Value {
        let body = json!({"account": "server/broker", "operation": {"change": change}});
        let (answer, _) = self.apply(&json!({"version": 1, "body": body}).to_string());
        serde_json::from_str::<Value>(&answer.encode()).unwrap()["body"].take()
    }
}
