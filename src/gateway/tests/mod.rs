//! Whole exchanges on a host in memory, with a clock that the tests move.

mod admission;
mod background;
mod live;
mod memory;
mod phases;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::document::Source;
use crate::ledger::approval::ApproverDecision;
use crate::ledger::{Answer, Change, Freeze, Frozen, MemoryStore, Outcome, Request, names};
use crate::text::{hex, sha256};

/// 2027-01-15T08:00:00Z.
const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

#[derive(Clone, Copy)]
struct FakeHost {
    timers: Timers,
    holds_head: bool,
    keeps_log: bool,
    long_polls: bool,
}

const HOST: FakeHost =
    FakeHost { timers: Timers::Continuous, holds_head: true, keeps_log: true, long_polls: true };
const SERVERLESS: FakeHost = FakeHost { timers: Timers::WhileBusy, ..HOST };

impl Host for FakeHost {
    fn secret(&self, name: &str) -> Option<String> {
        Some(format!("the value of {name}"))
    }

    fn random(&self) -> u64 {
        7
    }

    fn holds_head(&self) -> bool {
        self.holds_head
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    fn keeps_log(&self) -> bool {
        self.keeps_log
    }

    fn keeps_freezes(&self) -> bool {
        true
    }

    fn timers(&self) -> Timers {
        self.timers
    }

    fn long_polls(&self) -> bool {
        self.long_polls
    }
}

/// A gateway, its ledger and its log.
struct World {
    gateway: Arc<Gateway>,
    store: MemoryStore,
    log: Vec<Value>,
    now: Timestamp,
    is_ledger_down: bool,
    /// How many requests the ledger has been sent.
    requests: usize,
}

/// The grants `ann` and `bob` under one policy, for a server with a credential. Ann's grant expires
/// an hour after [`START`].
fn config(tools: &Value, settings: Value) -> Config {
    let hash = |token: &str| hex(&sha256(token.as_bytes()));
    let mut config = json!({
        "version": "1",
        "servers": {"broker": {"headers": {"x-api-key": "${KEY}"}}},
        "policies": {"desk": {"default": "allow", "tools": tools}},
        "grants": {
            "ann": {"policy": "desk", "token_sha256": hash("ann"), "expires": "2027-01-15T09:00:00Z"},
            "bob": {"policy": "desk", "token_sha256": hash("bob")},
        },
    });
    config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Config::load(&Source::new("config.json", config.to_string())).unwrap().0
}

fn body(tool: &str, arguments: &Value) -> Vec<u8> {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string().into()
}

impl World {
    /// A gateway that has had time to check in.
    fn new(tools: Value) -> Self {
        let mut world = Self::start(HOST, tools, json!({}));
        world.pass(0);
        world
    }

    fn start(host: FakeHost, tools: Value, settings: Value) -> Self {
        Self {
            gateway: Gateway::new(config(&tools, settings), &host).unwrap(),
            store: MemoryStore::default(),
            log: Vec::new(),
            now: START,
            is_ledger_down: false,
            requests: 0,
        }
    }

    /// Lets time pass, and does the gateway's work between requests as it comes due.
    fn pass(&mut self, seconds: u64) {
        let end = self.now.after(Duration::from_secs(seconds));
        while let Some(due) = self.gateway.poll_timeout().filter(|due| *due <= end) {
            self.now = self.now.max(due);
            let Transmit { id, payload } =
                self.gateway.poll_transmit(self.now).expect("it was due");
            let delivery = match payload {
                Payload::Request(request) => self.send(&request).map(Delivery::Answered),
                Payload::Batch(batch) => (!self.is_ledger_down).then(|| {
                    self.log.extend(batch.records().iter().map(|it| it.parse::<Value>().unwrap()));
                    Delivery::Stored
                }),
            };
            self.gateway.handle_delivery(id, delivery.unwrap_or(Delivery::Failed), self.now);
        }
        self.now = end;
    }

    /// Lets time pass while the gateway does nothing.
    fn sleep(&mut self, seconds: u64) {
        self.now = self.now.after(Duration::from_secs(seconds));
    }

    fn send(&mut self, request: &Request) -> Option<Answer> {
        self.requests += 1;
        let request = Request::decode(request.encode().as_bytes()).unwrap();
        (!self.is_ledger_down).then(|| self.store.apply(&request, self.now))
    }

    fn open(&self, method: &str, token: &str) -> (Exchange, Opening) {
        let authorization = format!("Bearer {token}");
        let headers = [
            ("authorization", &*authorization),
            ("content-type", "application/json"),
            ("mcp-protocol-version", "2026-07-28"),
        ];
        let headers = headers.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        self.gateway.begin(&RequestHead::new(method.as_bytes(), b"/mcp", headers), self.now)
    }

    /// Sends a call, and gives its first step.
    fn judge(&self, token: &str, tool: &str) -> (Exchange, Step) {
        let (mut exchange, _) = self.open("POST", token);
        let step = exchange.judge(&body(tool, &json!({"amount": 10})), self.now);
        (exchange, step)
    }

    /// Has the ledger answer one step, and gives the next.
    fn step(&mut self, exchange: &mut Exchange, step: Step) -> Step {
        let answer = match step {
            Step::Ledger(request) => self.send(&request),
            Step::Wait(duration) => {
                self.now = self.now.after(duration);
                None
            }
            last => panic!("{last:?} is the last step"),
        };
        exchange.resume(answer, self.now)
    }

    /// Takes the remaining steps and finishes the exchange. Gives its decision, and any cause.
    fn run(&mut self, (mut exchange, mut step): (Exchange, Step)) -> String {
        while matches!(step, Step::Ledger(_) | Step::Wait(_)) {
            step = self.step(&mut exchange, step);
        }
        self.finish(exchange)
    }

    fn finish(&mut self, exchange: Exchange) -> String {
        let ending = exchange.finish(self.now);
        ending.requests.iter().for_each(|request| drop(self.send(request)));
        let line: Value = ending.record.unwrap().to_json().parse().unwrap();
        let words = ["decision", "cause"].map(|key| line[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn call(&mut self, token: &str, tool: &str) -> String {
        self.run(self.judge(token, tool))
    }

    fn administer(&mut self, account: &str, change: Change) -> Outcome {
        self.store.apply(&Request::new(account, change), self.now).0
    }

    fn freeze(&mut self, grant: &str) {
        let frozen = Frozen::Grant(grant.into());
        let freeze = Freeze { frozen, by: "ada".into(), reason: None, since: self.now };
        self.administer(names::CONTROL, Change::Freeze(freeze));
    }

    /// Approves the newest request.
    fn approve(&mut self) {
        let Outcome::Approvals(mut all) = self.administer("server/broker", Change::Approvals)
        else {
            panic!("the approvals cannot be listed")
        };
        let id = all.pop().unwrap().id;
        let decision = ApproverDecision { id, approves: true, by: "ada".into(), note: None };
        self.administer("server/broker", Change::Decide(decision));
    }

    /// How much is used of each counter in an account.
    fn used(&mut self, account: &str) -> Vec<String> {
        let Outcome::Usage(gauges) = self.administer(account, Change::Usage) else { panic!() };
        gauges.iter().map(|gauge| gauge.used.to_string()).collect()
    }

    /// How many leases would become gaps if the gateway died now.
    fn leases(&mut self) -> usize {
        let later = self.now.after(Duration::from_secs(60));
        let request = Request::new(names::CONTROL, Change::ExpiredLeases);
        let Outcome::Leases(leases) = self.store.apply(&request, later).0 else { panic!() };
        leases.len()
    }
}
