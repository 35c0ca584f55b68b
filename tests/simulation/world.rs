//! Clients, gateways, a network, a server and an approver, which take turns at random.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use toolweir::Timestamp;
use toolweir::gateway::{Exchange, Gateway, Opening, RequestHead, Step};
use toolweir::ledger::{Answer, Approval, Request};

use crate::dice::Dice;
use crate::history::{Attempt, Call, Consent, History, ToolResult, Write};
use crate::policy::{AMOUNTS, CALLERS, Edition, TOOLS, units};
use crate::store::Store;

const REPLICAS: usize = 3;
/// The most that a clock is ahead. It is longer than most of the windows.
const MAX_SKEW_MS: u64 = 12_000;

pub(crate) struct World {
    dice: Dice,
    /// The chance in percent that any one message goes astray.
    fault_rate: u64,
    millis: u64,
    store: Store,
    store_skew: u64,
    replicas: Vec<Replica>,
    /// By the index of their attempts, with the index of their replicas.
    exchanges: BTreeMap<usize, (Exchange, usize)>,
    under_way: Vec<Event>,
    history: History,
}

struct Replica {
    gateway: Arc<Gateway>,
    edition: Edition,
    skew: u64,
}

enum Event {
    /// A request reaches the store. The attempt, if any, waits for the answer.
    Apply(String, Option<usize>),
    /// An answer, a time-out or the end of a pause reaches an exchange.
    Resume(usize, Option<(Answer, Option<Write>)>),
    Serve(usize),
    /// A client answers the `input_required` of this attempt.
    Continue(usize),
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        Self {
            fault_rate: dice.pick(&[0, 2, 10]),
            millis: 1_900_000_000_000 + dice.below(60_000),
            store: Store::default(),
            store_skew: 0,
            replicas: (0..REPLICAS).map(|_| Replica::start(&mut dice)).collect(),
            exchanges: BTreeMap::new(),
            under_way: Vec::new(),
            history: History::default(),
            dice,
        }
    }

    pub(crate) fn run(mut self, steps: u64) -> History {
        for tick in 0..steps {
            self.millis += self.dice.below(60);
            self.store.tick = tick;
            self.store.millis = self.millis + self.store_skew;
            match self.dice.below(1_000) {
                0..70 => self.begin_some(),
                70..130 => self.approve_one(),
                130..136 => self.edit_policy(),
                136..142 => self.store_skew = self.dice.below(MAX_SKEW_MS),
                142..182 if self.is_faulty() => self.break_something(),
                _ => self.advance(),
            }
        }
        (0..REPLICAS).for_each(|replica| self.crash(replica));
        self.history
    }

    /// A new call, or several retries at once of one that was made lately.
    fn begin_some(&mut self) {
        let lately = self.history.attempts.iter().rev().take(12);
        let lately = Vec::from_iter(lately.map(|attempt| (attempt.call, attempt.follows)));
        if lately.is_empty() || self.dice.percent(60) {
            let call = self.any_call();
            return self.begin(call, None);
        }
        let (call, follows) = self.dice.pick(&lately);
        (0..=self.dice.below(3)).for_each(|_| self.begin(call, follows));
    }

    fn any_call(&mut self) -> Call {
        let (caller, tool) = (self.dice.pick(&CALLERS), self.dice.pick(&TOOLS));
        let tool = if self.dice.percent(30) { "buy" } else { tool };
        Call { caller, tool, cents: self.dice.pick(&AMOUNTS) }
    }

    fn begin(&mut self, call: Call, follows: Option<usize>) {
        let (id, replica) = (self.history.attempts.len(), self.dice.index(REPLICAS).unwrap());
        let mut params = json!({"name": call.tool, "arguments": {"amount": units(call.cents)}});
        if let Some(earlier) = follows {
            params["requestState"] = earlier.to_string().into();
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let authorization = format!("Bearer {}", call.caller);
        let era = if self.dice.percent(90) { "2026-07-28" } else { "2025-11-25" };
        let headers = [
            ("authorization", &*authorization),
            ("content-type", "application/json"),
            ("mcp-protocol-version", era),
        ];
        let headers = headers.map(|(name, value)| (name.as_bytes(), value.as_bytes()));

        let (now, Replica { gateway, edition, .. }) = (self.now(replica), &self.replicas[replica]);
        let (mut exchange, opening) =
            gateway.begin(&RequestHead::new(b"POST", b"/mcp", headers), now);
        assert!(matches!(opening, Opening::Inspect(_)));
        self.history.attempts.push(Attempt {
            call,
            follows,
            edition: *edition,
            began: self.store.tick,
            writes: Vec::new(),
            forwarded: None,
            result: None,
            approval: None,
        });
        let step = exchange.judge(body.to_string().as_bytes(), now);
        self.exchanges.insert(id, (exchange, replica));
        self.follow(id, step);
    }

    fn follow(&mut self, id: usize, step: Step) {
        match step {
            Step::Forward(_) => {
                self.history.attempts[id].forwarded = Some(self.store.tick);
                self.under_way.push(Event::Serve(id));
            }
            Step::Reply(_) => self.finish(id),
            Step::Ledger(request) => self.send(&request, Some(id)),
            Step::Wait(_) => self.under_way.push(Event::Resume(id, None)),
        }
    }

    /// A request may be lost, or its sender may give up on it while it is still to be applied.
    fn send(&mut self, request: &Request, mut waiting: Option<usize>) {
        let is_lost = self.is_faulty();
        if is_lost || self.is_faulty() {
            self.under_way.extend(waiting.take().map(|id| Event::Resume(id, None)));
        }
        if !is_lost {
            self.under_way.push(Event::Apply(request.encode(), waiting));
        }
    }

    fn advance(&mut self) {
        match self.dice.take(&mut self.under_way) {
            Some(Event::Apply(request, waiting)) => {
                let answer = Some(self.store.apply(&request)).filter(|_| !self.is_faulty());
                self.under_way.extend(waiting.map(|id| Event::Resume(id, answer)));
            }
            Some(Event::Resume(id, answer)) => self.resume(id, answer),
            Some(Event::Serve(id)) => self.serve(id),
            // A client may present the state twice, or with another call, or pass it to another.
            Some(Event::Continue(id)) => {
                let own = self.history.attempts[id].call;
                self.begin(own, Some(id));
                if self.dice.percent(30) {
                    let call = if self.dice.percent(50) { own } else { self.any_call() };
                    self.begin(call, Some(id));
                }
            }
            None => {}
        }
    }

    fn resume(&mut self, id: usize, answer: Option<(Answer, Option<Write>)>) {
        let Some(now) = self.exchanges.get(&id).map(|(_, replica)| self.now(*replica)) else {
            return;
        };
        let (answer, write) = answer.unzip();
        self.history.attempts[id].writes.extend(write.flatten());
        let step = self.exchanges.get_mut(&id).unwrap().0.resume(answer, now);
        self.follow(id, step);
    }

    fn serve(&mut self, id: usize) {
        use ToolResult::{Error, InputRequired, Success, Unknown};
        let Some((exchange, _)) = self.exchanges.get_mut(&id) else { return };
        let attempt = &mut self.history.attempts[id];
        let outcome = match attempt.follows {
            _ if matches!(attempt.call.tool, "scan" | "edit") => {
                self.dice.pick(&[Success, Error, Unknown])
            }
            Some(_) if self.dice.percent(90) => InputRequired,
            _ => self.dice.pick(&[Success, Success, Error, Unknown, InputRequired]),
        };
        attempt.result = Some(outcome);
        let result = match outcome {
            InputRequired => {
                json!({"resultType": "input_required", "requestState": id.to_string()})
            }
            _ => json!({"content": [], "isError": outcome != Success}),
        };
        let body = json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string();
        let status = if outcome == Unknown { 500 } else { 200 };
        if exchange.respond(status, [(&b"content-type"[..], &b"application/json"[..])]).reads_body {
            let requests = exchange.relay(body.as_bytes(), true).requests;
            requests.iter().for_each(|request| self.send(request, None));
        }
        self.under_way.extend((outcome == InputRequired).then_some(Event::Continue(id)));
        self.finish(id);
    }

    fn finish(&mut self, id: usize) {
        self.end(id).iter().for_each(|request| self.send(request, None));
    }

    /// Gives what the exchange still has to tell the ledger.
    fn end(&mut self, id: usize) -> Vec<Request> {
        let (exchange, replica) = self.exchanges.remove(&id).unwrap();
        let ending = exchange.finish(self.now(replica));
        let line: Value = serde_json::from_str(&ending.record.unwrap().to_json()).unwrap();
        self.history.attempts[id].approval = line["approval"].as_str().map(String::from);
        ending.requests
    }

    /// The approver mostly says yes, and sometimes takes that back.
    fn approve_one(&mut self) {
        let listed = self.store.administer("approvals".into())["approvals"].take();
        let mut listed: Vec<Approval> = serde_json::from_value(listed).unwrap();
        let Some(shown) = self.dice.take(&mut listed) else { return };
        let approves = self.dice.percent(96);
        let reply = json!({"id": shown.id, "approves": approves, "by": "ada"});
        if self.store.administer(json!({ "decide": reply }))["decided"]["done"].is_null() {
            return;
        }
        if approves {
            self.retry(&shown.id);
            let consent = Consent { shown, tick: self.store.tick, is_taken_back: false };
            let earlier = self.history.approved.insert(consent.shown.id.clone(), consent);
            self.history.reused_ids.extend(earlier.map(|it| it.shown.id));
        } else if let Some(consent) = self.history.approved.get_mut(&shown.id) {
            consent.is_taken_back = true;
        }
    }

    /// Whoever was told to wait for this approval tries again, all at once.
    fn retry(&mut self, approval: &str) {
        let told =
            self.history.attempts.iter().filter(|it| it.approval.as_deref() == Some(approval));
        for (call, follows) in Vec::from_iter(told.map(|it| (it.call, it.follows)).take(3)) {
            (0..self.dice.below(3)).for_each(|_| self.begin(call, follows));
        }
    }

    /// One replica at a time gets the edit, and its open exchanges go on under the old policy.
    fn edit_policy(&mut self) {
        let replica = self.dice.index(REPLICAS).unwrap();
        self.replicas[replica] = Replica::start(&mut self.dice);
    }

    fn break_something(&mut self) {
        let replica = self.dice.index(REPLICAS).unwrap();
        match self.dice.below(4) {
            0 => self.crash(replica),
            1 => self.crash_store(),
            2 => self.replicas[replica].skew = self.dice.below(MAX_SKEW_MS),
            // A client hangs up.
            _ => {
                let mut open = Vec::from_iter(self.exchanges.keys().copied());
                self.dice.take(&mut open).into_iter().for_each(|id| self.finish(id));
            }
        }
    }

    /// Its exchanges give nothing back, and what they have sent still arrives.
    fn crash(&mut self, replica: usize) {
        let open = self.exchanges.iter().filter(|(_, (_, at))| *at == replica);
        Vec::from_iter(open.map(|(id, _)| *id)).into_iter().for_each(|id| drop(self.end(id)));
        self.replicas[replica] = Replica::start(&mut self.dice);
    }

    /// What it has written stays. Every request and answer that is under way is lost.
    fn crash_store(&mut self) {
        let after_crash = |event| match event {
            Event::Apply(_, waiting) => waiting.map(|id| Event::Resume(id, None)),
            Event::Resume(id, _) => Some(Event::Resume(id, None)),
            other => Some(other),
        };
        self.under_way = self.under_way.drain(..).filter_map(after_crash).collect();
    }

    fn is_faulty(&mut self) -> bool {
        let is_faulty = self.dice.percent(self.fault_rate);
        self.history.faults += u64::from(is_faulty);
        is_faulty
    }

    fn now(&self, replica: usize) -> Timestamp {
        Timestamp::from_millis(self.millis + self.replicas[replica].skew)
    }
}

impl Replica {
    fn start(dice: &mut Dice) -> Self {
        let edition = Edition::any(dice);
        Self {
            gateway: edition.start(dice.below(u64::MAX)),
            edition,
            skew: dice.below(MAX_SKEW_MS),
        }
    }
}
