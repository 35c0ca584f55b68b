//! The host that the scenarios call `core`: the library alone, with a clock that they set.
//!
//! It reads one command from each line of standard input, and answers on a line of standard
//! output. `host.ts` plays the client and the server. Bytes are in Base64.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod admin;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use toolweir::Timestamp;
use toolweir::admin::{Api, TOKEN_VARIABLE};
use toolweir::document::Source;
use toolweir::gateway::{
    Config, Exchange, Gateway, HeaderEdits, Host, Opening, Reply, RequestHead, Step,
};
use toolweir::ledger::{MemoryStore, Request};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    SetClock(u64),
    Advance(u64),
    Begin {
        id: String,
        method: String,
        path: String,
        headers: Vec<(String, String)>,
        claims: Option<String>,
    },
    Administer(admin::Call),
    Buffer {
        id: String,
        bytes: usize,
    },
    Judge {
        id: String,
        body: String,
    },
    Respond {
        id: String,
        status: u16,
        headers: Vec<(String, String)>,
    },
    Relay {
        id: String,
        chunk: String,
        is_last: bool,
    },
    Fail {
        id: String,
    },
    Finish {
        id: String,
    },
}

struct Environment;

impl Host for Environment {
    fn secret(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn random(&self) -> u64 {
        4
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    fn keeps_log(&self) -> bool {
        true
    }
}

struct FakeHost {
    api: Api,
    gateway: Arc<Gateway>,
    exchanges: HashMap<String, Exchange>,
    store: MemoryStore,
    now: Timestamp,
}

fn main() {
    let mut lines = std::io::stdin().lines().map(Result::unwrap);
    let (config, _) = Config::load(&Source::new("config", lines.next().unwrap())).unwrap();
    let mut host = FakeHost {
        api: Api::new(config.admin_settings(), Environment.secret(TOKEN_VARIABLE).as_deref())
            .unwrap(),
        gateway: Gateway::new(config, &Environment).unwrap(),
        exchanges: HashMap::new(),
        store: MemoryStore::default(),
        now: Timestamp::parse("2030-01-01").unwrap(),
    };
    lines.for_each(|line| println!("{}", host.obey(serde_json::from_str(&line).unwrap())));
}

impl FakeHost {
    fn obey(&mut self, command: Command) -> Value {
        match command {
            Command::SetClock(millis) => self.now = Timestamp::from_millis(millis),
            Command::Advance(millis) => self.now = self.now.after(Duration::from_millis(millis)),
            Command::Administer(call) => {
                let reply = call.answer(&self.api, &mut self.store, self.now);
                let freezes = self.store.apply(&self.gateway.freeze_request().unwrap(), self.now);
                self.gateway.learn_freezes(freezes);
                return json!({ "reply": { "status": reply.status, "body": reply.body } });
            }
            Command::Begin { id, method, path, headers, claims } => {
                let headers = decoded(headers);
                let mut head =
                    RequestHead::new(method.as_bytes(), path.as_bytes(), borrowed(&headers));
                claims.iter().for_each(|claims| head.add_claims(claims));
                let (exchange, opening) = self.gateway.begin(&head, self.now);
                self.exchanges.insert(id, exchange);
                return match opening {
                    Opening::Reply(it) => reply(it),
                    Opening::Bypass(it) => json!({ "edits": edits(&it), "bypass": true }),
                    Opening::Inspect(it) => json!({ "edits": edits(&it) }),
                };
            }
            Command::Buffer { id, bytes } => {
                return self.exchange(&id).buffer(bytes).map_or_else(reply, |()| json!({}));
            }
            Command::Judge { id, body } => return self.judge(&id, &decode(&body)),
            Command::Respond { id, status, headers } => {
                let plan = self.exchange(&id).respond(status, borrowed(&decoded(headers)));
                return json!({ "edits": edits(&plan.edits), "reads": plan.reads_body });
            }
            Command::Relay { id, chunk, is_last } => {
                let relay = self.exchange(&id).relay(&decode(&chunk), is_last);
                self.tell(&relay.requests);
                return json!({ "chunk": BASE64_STANDARD.encode(relay.bytes) });
            }
            Command::Fail { id } => return reply(self.exchange(&id).upstream_failed()),
            Command::Finish { id } => {
                let ending = self.exchanges.remove(&id).unwrap().finish(self.now);
                self.tell(&ending.requests);
                return json!({ "audit": ending.record.map(|record| record.to_json()) });
            }
        }
        json!({})
    }

    fn judge(&mut self, id: &str, body: &[u8]) -> Value {
        let exchange = self.exchanges.get_mut(id).unwrap();
        let mut step = exchange.judge(body, self.now);
        loop {
            step = match step {
                Step::Forward(_) => return json!({}),
                Step::Reply(it) => return reply(it),
                Step::Ledger(request) => {
                    exchange.resume(Some(self.store.apply(&request, self.now)), self.now)
                }
                Step::Wait(duration) => {
                    self.now = self.now.after(duration);
                    exchange.resume(None, self.now)
                }
            };
        }
    }

    fn exchange(&mut self, id: &str) -> &mut Exchange {
        self.exchanges.get_mut(id).unwrap()
    }

    fn tell(&mut self, requests: &[Request]) {
        requests.iter().for_each(|request| drop(self.store.apply(request, self.now)));
    }
}

fn reply(Reply { status, headers, body, .. }: Reply) -> Value {
    json!({ "reply": { "status": status, "headers": headers, "body": body } })
}

fn edits(edits: &HeaderEdits) -> Vec<(&str, Option<&str>)> {
    edits.iter().collect()
}

fn decode(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap()
}

/// Each character of a value is one of its bytes.
fn decoded(headers: Vec<(String, String)>) -> Vec<(String, Vec<u8>)> {
    headers
        .into_iter()
        .map(|(name, value)| (name, value.chars().map(|c| c as u8).collect()))
        .collect()
}

fn borrowed(headers: &[(String, Vec<u8>)]) -> impl Iterator<Item = (&[u8], &[u8])> {
    headers.iter().map(|(name, value)| (name.as_bytes(), value.as_slice()))
}
