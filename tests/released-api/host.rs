//! A proxy with no sockets: it is handed each request together with the server's answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolweir::Timestamp;
use toolweir::gateway::{
    Config, Exchange, Gateway, HeaderEdits, Host, Opening, Reply, RequestHead, SECRET_VARIABLE,
    Step,
};
use toolweir::ledger::{Answer, Batch, Request};
use toolweir::policy::Decision;

use crate::store::Store;

pub(crate) const CREDENTIAL: &str = "known-only-to-the-gateway";

type Headers = BTreeMap<String, String>;

struct Environment;

impl Host for Environment {
    fn secret(&self, name: &str) -> Option<String> {
        match name {
            "BROKER_KEY" => Some(CREDENTIAL.into()),
            SECRET_VARIABLE => Some("a secret for this test alone".into()),
            _ => None,
        }
    }

    fn random(&self) -> u64 {
        7
    }

    fn routes_by_path(&self) -> bool {
        true
    }

    fn sees_peers(&self) -> bool {
        false
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    fn keeps_log(&self) -> bool {
        true
    }
}

/// A request as the server got it.
pub(crate) struct Forwarded {
    pub(crate) url: String,
    pub(crate) headers: Headers,
    pub(crate) body: String,
}

pub(crate) struct Proxy {
    gateway: Arc<Gateway>,
    store: Store,
    now: Timestamp,
    pub(crate) forwarded: Vec<Forwarded>,
    pub(crate) decisions: Vec<Decision>,
    /// The stored audit log.
    pub(crate) log: Vec<String>,
}

impl Proxy {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            gateway: Gateway::new(config, &Environment).unwrap(),
            store: Store::default(),
            now: Timestamp::from_millis(1_800_000_000_000),
            forwarded: Vec::new(),
            decisions: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Gives the status and the body that the client gets, if the server would send `answer`.
    pub(crate) fn post(
        &mut self,
        path: &str,
        token: &str,
        body: &str,
        answer: &str,
    ) -> (u16, String) {
        let freezes = self.apply(&self.gateway.freeze_request().unwrap());
        self.gateway.learn_freezes(freezes);

        let headers = Headers::from([
            ("authorization".into(), format!("Bearer {token}")),
            ("content-type".into(), "application/json".into()),
        ]);
        let pairs = headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let head = RequestHead::new(b"POST", path.as_bytes(), pairs);
        let (mut exchange, opening) = self.gateway.begin(&head, self.now);
        let response = match opening {
            Opening::Reply(reply) => Err(reply),
            Opening::Bypass(edits) => {
                self.forward(&exchange, edited(headers, &edits), body);
                Ok(answer.into())
            }
            Opening::Inspect(edits) => self.decide(&mut exchange, body).map(|()| {
                self.forward(&exchange, edited(headers, &edits), body);
                self.relay(&mut exchange, answer)
            }),
        };
        self.finish(exchange);
        response.map_or_else(|reply| (reply.status, reply.body), |body| (200, body))
    }

    fn decide(&mut self, exchange: &mut Exchange, body: &str) -> Result<(), Reply> {
        exchange.buffer(body.len())?;
        let mut step = exchange.judge(body.as_bytes(), self.now);
        loop {
            step = match step {
                Step::Forward(_permit) => return Ok(()),
                Step::Reply(reply) => return Err(reply),
                Step::Ledger(request) => exchange.resume(Some(self.apply(&request)), self.now),
                Step::Wait(duration) => {
                    self.now = self.now.after(duration);
                    exchange.resume(None, self.now)
                }
            };
        }
    }

    fn forward(&mut self, exchange: &Exchange, headers: Headers, body: &str) {
        let url = exchange.target().unwrap().url.clone();
        self.forwarded.push(Forwarded { url, headers, body: body.into() });
    }

    fn relay(&mut self, exchange: &mut Exchange, answer: &str) -> String {
        let content_type: (&[u8], &[u8]) = (b"content-type", b"application/json");
        let headers = exchange.reads_response_headers().then_some(content_type);
        if !exchange.respond(200, headers).reads_body {
            return answer.into();
        }
        let relay = exchange.relay(answer.as_bytes(), true);
        relay.requests.iter().for_each(|request| drop(self.apply(request)));
        String::from_utf8(relay.bytes).unwrap()
    }

    fn finish(&mut self, exchange: Exchange) {
        let ending = exchange.finish(self.now);
        ending.requests.iter().for_each(|request| drop(self.apply(request)));
        self.decisions.extend(ending.record.map(|record| record.decision()));
        while let Some(batch) = self.gateway.next_batch() {
            let received = Batch::decode(batch.encode().as_bytes()).unwrap();
            self.log.extend_from_slice(received.records());
            self.gateway.settle_batch(batch, true);
        }
    }

    /// The request and its answer go through their wire format, as to a remote ledger.
    fn apply(&mut self, request: &Request) -> Answer {
        let request = Request::decode(request.encode().as_bytes()).unwrap();
        let (answer, record) = self.store.apply(&request, self.now);
        self.log.extend(record);
        Answer::decode(answer.encode().as_bytes()).unwrap()
    }
}

fn edited(mut headers: Headers, edits: &HeaderEdits) -> Headers {
    for (name, value) in edits.iter() {
        match value {
            Some(value) => headers.insert(name.into(), value.into()),
            None => headers.remove(name),
        };
    }
    headers
}
