//! The host that the scenarios call `core`: the library alone, with a clock that they set.
//!
//! It reads one command from each line of standard input, and answers on a line of standard
//! output. `host.ts` plays the client and the server. Bytes are in Base64.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod admin;

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use toolweir::Timestamp;
use toolweir::admin::{Api, TOKEN_VARIABLE};
use toolweir::document::Source;
use toolweir::gateway::{
    Config, Delivery, Exchange, Gateway, HeaderEdits, Host, Interrupt, Opening, Payload, Reply,
    RequestHead, Step, Timers,
};
use toolweir::ledger::{MemoryStore, Request};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    SetClock(u64),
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
    Timeout {
        id: String,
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

    fn routes_by_path(&self) -> bool {
        true
    }

    fn holds_head(&self) -> bool {
        true
    }

    fn timers(&self) -> Timers {
        Timers::Continuous
    }

    fn asks_users(&self) -> bool {
        true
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
    lines.for_each(|line| println!("{}", host.run(serde_json::from_str(&line).unwrap())));
}

impl FakeHost {
    fn run(&mut self, command: Command) -> Value {
        self.transmit();
        match command {
            Command::SetClock(millis) => self.now = Timestamp::from_millis(millis),
            Command::Administer(call) => {
                let reply = call.answer(&self.api, &mut self.store, self.now);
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
                let relayed = json!({ "edits": edits(&plan.edits), "reads": plan.reads_body });
                return plan.reply.map_or(relayed, reply);
            }
            Command::Relay { id, chunk, is_last } => {
                let relay = self.exchange(&id).relay(&decode(&chunk), is_last);
                self.notify(&relay.requests);
                return json!({ "chunk": BASE64_STANDARD.encode(relay.bytes) });
            }
            Command::Timeout { id } => {
                let now = self.now;
                let exchange = self.exchange(&id);
                let is_due = exchange.poll_timeout().is_some_and(|deadline| deadline <= now);
                match is_due.then(|| exchange.handle_timeout(now)).flatten() {
                    Some(Interrupt::Reply(it)) => return reply(it),
                    Some(Interrupt::EndStream) => return json!({ "ended": true }),
                    None => {}
                }
            }
            Command::Fail { id } => return reply(self.exchange(&id).upstream_failed()),
            Command::Finish { id } => {
                let ending = self.exchanges.remove(&id).unwrap().finish(self.now);
                self.notify(&ending.requests);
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
                Step::Forward(permit) => {
                    let body = permit.body().map(String::from_utf8_lossy);
                    return json!({ "edits": edits(permit.headers()), "body": body });
                }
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

    /// Does the gateway's work between requests. Its audit batches go nowhere.
    fn transmit(&mut self) {
        while let Some(transmit) = self.gateway.poll_transmit(self.now) {
            let delivery = match &transmit.payload {
                Payload::Request(request) => {
                    Delivery::Answered(self.store.apply(request, self.now))
                }
                Payload::Batch(_) => Delivery::Stored,
            };
            self.gateway.handle_delivery(transmit.id, delivery, self.now);
        }
    }

    fn exchange(&mut self, id: &str) -> &mut Exchange {
        self.exchanges.get_mut(id).unwrap()
    }

    fn notify(&mut self, requests: &[Request]) {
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
