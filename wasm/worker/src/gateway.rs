//! One isolate's gateway, from the config module and the Worker's secrets.

use std::rc::Rc;
use std::sync::Arc;

use js_sys::Function;
use toolweir::admin::{Api, TOKEN_VARIABLE, Webhook};
use toolweir::document::Source;
use toolweir::gateway::{self, Host, RequestHead};
use toolweir::ledger::{self, Answer};
use wasm_bindgen::prelude::*;

use crate::exchange::{Exchange, LedgerRequest, header_pairs};
use crate::{json, time, variable};

/// A config that has been compiled, which needs nothing of a request and so is done at start-up.
#[wasm_bindgen]
pub struct Config(gateway::Config);

#[wasm_bindgen]
pub struct Gateway {
    gateway: Arc<gateway::Gateway>,
    pub(crate) api: Rc<Api>,
    pub(crate) webhook: Option<Webhook>,
}

/// Audit records on their way to the log.
#[wasm_bindgen]
pub struct Batch(ledger::Batch);

struct Worker<'a> {
    secrets: &'a Function,
    seed: u64,
    keeps_log: bool,
}

impl Host for Worker<'_> {
    fn secret(&self, name: &str) -> Option<String> {
        variable(self.secrets, name)
    }

    fn random(&self) -> u64 {
        self.seed
    }

    fn routes_by_path(&self) -> bool {
        true
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    fn keeps_log(&self) -> bool {
        self.keeps_log
    }
}

#[wasm_bindgen]
impl Config {
    #[wasm_bindgen(constructor)]
    pub fn new(text: String) -> Result<Self, JsError> {
        Ok(Self(gateway::Config::load(&Source::new("config.json", text))?.0))
    }

    pub fn start(self, secrets: &Function, seed: u64) -> Result<Gateway, JsError> {
        let api = Api::new(self.0.admin_settings(), variable(secrets, TOKEN_VARIABLE).as_deref())?;
        let webhook = Webhook::from_env(|name| Some(variable(secrets, name)?.trim().into()))?;
        // With no admin, nobody could read a log or set a freeze, and neither is worth a request.
        let host = Worker { secrets, seed, keeps_log: api.is_open() };
        Ok(Gateway { gateway: gateway::Gateway::new(self.0, &host)?, api: api.into(), webhook })
    }
}

#[wasm_bindgen]
impl Gateway {
    /// The `Settings` of host/core.ts, as JSON.
    pub fn settings(&self) -> String {
        let issuers = self.gateway.issuers().iter().map(|it| (&it.issuer, &it.jwks_url));
        json(&serde_json::json!({
            "ledgerTimeoutMs": self.gateway.settings().ledger_timeout.as_millis(),
            "issuers": issuers.collect::<Vec<_>>(),
            "freezeRequest": self.gateway.freeze_request().as_ref().map(LedgerRequest::from),
        }))
    }

    #[wasm_bindgen(js_name = bearerToken)]
    pub fn bearer_token(&self, target: &str, headers: &str) -> Option<String> {
        let head = RequestHead::new(b"", target.as_bytes(), header_pairs(headers));
        String::from_utf8(self.gateway.bearer_token(&head)?.into()).ok()
    }

    /// `claims` are those of a JWT whose signature has been verified.
    pub fn begin(
        &self,
        method: &str,
        target: &str,
        headers: &str,
        claims: Option<String>,
        now: f64,
    ) -> Exchange {
        let mut head =
            RequestHead::new(method.as_bytes(), target.as_bytes(), header_pairs(headers));
        claims.iter().for_each(|claims| head.add_claims(claims));
        self.gateway.begin(&head, time(now)).into()
    }

    #[wasm_bindgen(js_name = learnFreezes)]
    pub fn learn_freezes(&self, answer: &str) -> Result<(), JsError> {
        self.gateway.learn_freezes(Answer::decode(answer.as_bytes())?);
        Ok(())
    }

    #[wasm_bindgen(js_name = nextBatch)]
    pub fn next_batch(&self) -> Option<Batch> {
        self.gateway.next_batch().map(Batch)
    }

    #[wasm_bindgen(js_name = settleBatch)]
    pub fn settle_batch(&self, batch: Batch, is_stored: bool) {
        self.gateway.settle_batch(batch.0, is_stored);
    }
}

#[wasm_bindgen]
impl Batch {
    pub fn records(&self) -> Vec<String> {
        self.0.records().into()
    }
}
