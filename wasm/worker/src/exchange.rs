//! One request and its response. What to do next is told as JSON: the types of host/core.ts.

use serde::Serialize;
use toolweir::gateway::{self, HeaderEdits, Opening, Reply, Step};
use toolweir::ledger::{Answer, Request};
use wasm_bindgen::prelude::*;

use crate::{json, time};

#[wasm_bindgen]
pub struct Exchange {
    exchange: gateway::Exchange,
    opening: Opening,
    /// For the ledger, whose answers do not matter.
    requests: Vec<Request>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Next<'a> {
    Forward { url: &'a str, service: Option<&'a str>, edits: Edits<'a> },
    Reply { status: u16, headers: &'a [(&'static str, String)], body: &'a str },
    Ledger(LedgerRequest<'a>),
    Wait { ms: u64 },
}

type Edits<'a> = Vec<(&'a str, Option<&'a str>)>;

#[derive(Serialize)]
pub(crate) struct LedgerRequest<'a> {
    account: &'a str,
    body: String,
}

#[wasm_bindgen]
impl Exchange {
    /// A reply, or for a bypassed path where to forward. With neither, the body is to be judged.
    pub fn opening(&mut self) -> Option<String> {
        match &self.opening {
            Opening::Reply(it) => Some(reply(it)),
            Opening::Bypass(_) => Some(self.forward()),
            Opening::Inspect(_) => None,
        }
    }

    /// A reply, if that many bytes of the body are too many.
    pub fn buffer(&mut self, bytes: usize) -> Option<String> {
        self.exchange.buffer(bytes).err().as_ref().map(reply)
    }

    pub fn judge(&mut self, body: &[u8], now: f64) -> String {
        let step = self.exchange.judge(body, time(now));
        self.describe(step)
    }

    pub fn resume(&mut self, answer: Option<String>, now: f64) -> String {
        let answer = answer.and_then(|answer| Answer::decode(answer.as_bytes()).ok());
        let step = self.exchange.resume(answer, time(now));
        self.describe(step)
    }

    #[wasm_bindgen(js_name = readsResponseHeaders)]
    pub fn reads_response_headers(&self) -> bool {
        self.exchange.reads_response_headers()
    }

    /// A `ResponsePlan`, unless the response is to pass as it is.
    pub fn respond(&mut self, status: u16, headers: &str) -> Option<String> {
        let plan = self.exchange.respond(status, header_pairs(headers));
        let edits = edits(&plan.edits);
        (plan.reads_body || !edits.is_empty()).then(|| json(&(edits, plan.reads_body)))
    }

    /// What the client gets in the chunk's place, once [`Self::requests`] have been sent.
    pub fn relay(&mut self, chunk: &[u8], is_last: bool) -> Vec<u8> {
        let relay = self.exchange.relay(chunk, is_last);
        self.requests.extend(relay.requests);
        relay.bytes
    }

    pub fn requests(&mut self) -> Option<String> {
        let requests = std::mem::take(&mut self.requests);
        (!requests.is_empty())
            .then(|| json(&Vec::from_iter(requests.iter().map(LedgerRequest::from))))
    }

    #[wasm_bindgen(js_name = upstreamFailed)]
    pub fn upstream_failed(&mut self) -> String {
        reply(&self.exchange.upstream_failed())
    }

    /// Frees the exchange. Gives its audit line, if it has one, and then a line for each request
    /// that is still to be sent to the ledger.
    pub fn finish(self, now: f64) -> String {
        let ending = self.exchange.finish(time(now));
        let mut lines = ending.record.map(|record| record.to_json()).unwrap_or_default();
        for request in &ending.requests {
            lines.push('\n');
            lines += &json(&LedgerRequest::from(request));
        }
        lines
    }
}

impl Exchange {
    fn describe(&mut self, step: Step) -> String {
        match step {
            Step::Forward(_) => self.forward(),
            Step::Reply(it) => reply(&it),
            Step::Ledger(request) => json(&Next::Ledger((&request).into())),
            Step::Wait(duration) => json(&Next::Wait { ms: duration.as_millis() as u64 }),
        }
    }

    fn forward(&mut self) -> String {
        match (&self.opening, self.exchange.target()) {
            (Opening::Bypass(changes) | Opening::Inspect(changes), Some(target)) => {
                let (url, service) = (&target.url, target.service.as_deref());
                json(&Next::Forward { url, service, edits: edits(changes) })
            }
            _ => self.upstream_failed(),
        }
    }
}

impl From<(gateway::Exchange, Opening)> for Exchange {
    fn from((exchange, opening): (gateway::Exchange, Opening)) -> Self {
        Self { exchange, opening, requests: Vec::new() }
    }
}

impl<'a> From<&'a Request> for LedgerRequest<'a> {
    fn from(request: &'a Request) -> Self {
        Self { account: &request.account, body: request.encode() }
    }
}

/// Names and values by turns, each on a line. No header can hold a line feed.
pub(crate) fn header_pairs(text: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut lines = text.split('\n').map(str::as_bytes);
    std::iter::from_fn(move || lines.next().zip(lines.next()))
}

fn reply(Reply { status, headers, body, .. }: &Reply) -> String {
    json(&Next::Reply { status: *status, headers, body })
}

fn edits(edits: &HeaderEdits) -> Edits<'_> {
    edits.iter().collect()
}
