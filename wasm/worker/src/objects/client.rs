//! Calls to the Durable Objects, by RPC.

use std::time::Duration;

use toolweir::admin::{Row, Statement};
use toolweir::ledger::{Answer, Request};
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Promise};
use worker::{Env, ObjectNamespace, Result};

use super::wire;
use crate::log_error;
use crate::timer::{now, within};

const APPEND_TIMEOUT: Duration = Duration::from_secs(5);
const SQL_TIMEOUT: Duration = Duration::from_secs(25);

#[wasm_bindgen]
extern "C" {
    type AccountStub;
    #[wasm_bindgen(method, catch)]
    fn apply(this: &AccountStub, request: &str) -> Result<Promise, JsValue>;

    type LogStub;
    #[wasm_bindgen(method, catch)]
    fn append(this: &LogStub, records: &Array) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn query(this: &LogStub, statement: &str) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn write(this: &LogStub, statements: &str) -> Result<Promise, JsValue>;
}

pub(crate) struct Objects {
    accounts: Option<ObjectNamespace>,
    log: Option<ObjectNamespace>,
    ledger_timeout: Duration,
}

impl Objects {
    pub(crate) fn new(env: &Env, ledger_timeout: Duration) -> Self {
        Self {
            accounts: env.durable_object("TOOLWEIR_ACCOUNTS").ok(),
            log: env.durable_object("TOOLWEIR_LOG").ok(),
            ledger_timeout,
        }
    }

    /// Sends an operation once. It may have been applied even if this fails.
    pub(crate) async fn apply(&self, request: &Request) -> Result<Answer> {
        read_answer(within(self.time_limit(request), &self.start(request)?).await?)
    }

    /// Like [`Self::apply`], but a failure is logged.
    pub(crate) async fn apply_or_log(&self, request: &Request) -> Option<Answer> {
        logged(request, self.apply(request).await)
    }

    /// Sends requests whose answers are ignored, such as refunds, all at once, and waits for each.
    pub(crate) async fn apply_all(&self, requests: &[Request]) {
        let deadline = now().after(self.ledger_timeout);
        let sent: Vec<_> = requests.iter().map(|request| self.start(request)).collect();
        for (request, sent) in requests.iter().zip(sent) {
            let answer = async { read_answer(within(deadline.since(now()), &sent?).await?) };
            logged(request, answer.await);
        }
    }

    /// Starts an operation. The promise is for [`read_answer`], and may never settle.
    pub(crate) fn start(&self, request: &Request) -> Result<Promise> {
        let accounts = self.accounts.as_ref().ok_or("TOOLWEIR_ACCOUNTS is not bound")?;
        let account: AccountStub = accounts.get_by_name(&request.account)?.into_rpc();
        Ok(account.apply(&request.encode())?)
    }

    pub(crate) fn time_limit(&self, request: &Request) -> Duration {
        self.ledger_timeout + request.wait()
    }

    /// Gives whether the log has stored the records. A failure is logged.
    pub(crate) async fn append(&self, records: &[String]) -> bool {
        let stored = async {
            let records = records.iter().map(JsValue::from).collect();
            within(APPEND_TIMEOUT, &self.log()?.append(&records)?).await
        };
        stored.await.inspect_err(|error| log_error("the audit log failed", error)).is_ok()
    }

    pub(crate) async fn query(&self, statement: &Statement) -> Result<Vec<Row>> {
        let statement = serde_json::to_string(&wire::encode_statement(statement))?;
        let rows = within(SQL_TIMEOUT, &self.log()?.query(&statement)?).await?;
        wire::decode_rows(&rows.as_string().unwrap_or_default())
    }

    pub(crate) async fn write(&self, statements: &[Statement]) -> Result<()> {
        let statements: Vec<_> = statements.iter().map(wire::encode_statement).collect();
        let written = self.log()?.write(&serde_json::to_string(&statements)?)?;
        within(SQL_TIMEOUT, &written).await.map(drop)
    }

    fn log(&self) -> Result<LogStub> {
        let log = self.log.as_ref().ok_or("TOOLWEIR_LOG is not bound")?;
        Ok(log.get_by_name("log")?.into_rpc())
    }
}

pub(crate) fn read_answer(answer: JsValue) -> Result<Answer> {
    let answer = answer.as_string().unwrap_or_default();
    Answer::decode(answer.as_bytes()).map_err(|error| error.to_string().into())
}

/// The answer to a request, with a log line in place of an error.
pub(crate) fn logged(request: &Request, answer: Result<Answer>) -> Option<Answer> {
    let log =
        |error: &_| log_error(&format!("the Durable Object of {} failed", request.account), error);
    answer.inspect_err(log).ok()
}
