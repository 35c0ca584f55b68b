//! The admin API and the audit log, on Durable Objects.

use js_sys::{Date, Promise};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use toolweir::Timestamp;
use toolweir::admin::{self, Backend, Database, Fault, Row, Statement, Value};
use toolweir::ledger::{Answer, Request};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use crate::exchange::LedgerRequest;
use crate::gateway::Gateway;
use crate::{json, time};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "
export interface Log {
  query(statement: string): Promise<string>;
  write(statements: string): Promise<void>;
}
export interface Store extends Log {
  apply(request: string): Promise<string>;
  seal(): Promise<void>;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Log")]
    pub type Log;
    #[wasm_bindgen(method, catch, js_name = query)]
    async fn select(this: &Log, statement: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = write)]
    async fn execute(this: &Log, statements: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(extends = Log, typescript_type = "Store")]
    pub type Store;
    #[wasm_bindgen(method, catch, js_name = apply)]
    async fn send(this: &Store, request: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = seal)]
    async fn flush(this: &Store) -> Result<JsValue, JsValue>;
}

#[derive(Deserialize)]
struct Head {
    id: String,
    method: String,
    path: String,
    query: String,
    authorization: Option<String>,
}

#[wasm_bindgen]
impl Gateway {
    /// Answers a request to the admin API, with the `Reply` of host/core.ts as JSON.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn administer(&self, store: Store, head: String, body: Vec<u8>) -> Promise {
        let api = self.api.clone();
        future_to_promise(async move {
            let Head { id, method, path, query, authorization } =
                &serde_json::from_str(&head).map_err(JsError::from)?;
            let authorization = authorization.as_deref();
            let request = admin::Request { id, method, path, query, authorization, body: &body };
            let admin::Response { status, headers, body, .. } = api.handle(&store, request).await;
            Ok(json(&json!({ "status": status, "headers": headers, "body": body })).into())
        })
    }

    /// Removes some entries that are past the log's retention, and says whether there were any.
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean>")]
    pub fn prune(&self, log: Log) -> Promise {
        let api = self.api.clone();
        future_to_promise(async move {
            Ok((api.prune(&log, now()).await.map_err(JsError::from)? > 0).into())
        })
    }
}

/// Seals records into the chain.
#[wasm_bindgen]
pub async fn append(log: Log, records: Vec<String>) -> Result<usize, JsError> {
    Ok(admin::append(&log, &records, now()).await?)
}

/// The SQL that makes the log's table.
#[wasm_bindgen(js_name = logSchema)]
pub fn log_schema() -> String {
    admin::SCHEMA.join(";")
}

/// No more of a body than this, and one byte, need be read.
#[wasm_bindgen(js_name = maxAdminBodyBytes)]
pub fn max_admin_body_bytes() -> usize {
    admin::MAX_BODY_BYTES
}

impl Database for Log {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        let rows = text(self.select(&json(&describe(statement))).await)?;
        let rows: Vec<Vec<Json>> =
            serde_json::from_str(&rows).map_err(|it| Fault(it.to_string()))?;
        let value = |column| match column {
            Json::String(text) => Value::Text(text),
            other => Value::Integer(other.as_i64().unwrap_or(-1)),
        };
        Ok(rows.into_iter().map(|row| row.into_iter().map(value).collect()).collect())
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        text(self.execute(&json(&Vec::from_iter(statements.iter().map(describe)))).await).map(drop)
    }
}

impl Database for Store {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        Log::query(self, statement).await
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        Log::write(self, statements).await
    }
}

impl Backend for Store {
    fn now(&self) -> Timestamp {
        now()
    }

    async fn apply(&self, request: &Request) -> Result<Answer, Fault> {
        let answer = text(self.send(&json(&LedgerRequest::from(request))).await)?;
        Answer::decode(answer.as_bytes()).map_err(|error| Fault(error.to_string()))
    }

    /// A Worker cannot list its Durable Objects.
    async fn accounts(&self, _: &str, _: &str, _: usize) -> Result<Option<Vec<String>>, Fault> {
        Ok(None)
    }

    async fn seal(&self) -> Result<(), Fault> {
        text(self.flush().await).map(drop)
    }
}

fn describe(Statement { sql, values, .. }: &Statement) -> (&str, Vec<Json>) {
    let value = |value: &Value| match value {
        Value::Integer(number) => Json::from(*number),
        Value::Text(text) => Json::from(text.as_str()),
    };
    (sql, values.iter().map(value).collect())
}

fn text(result: Result<JsValue, JsValue>) -> Result<String, Fault> {
    let message = |error: JsValue| error.dyn_into::<js_sys::Error>().map(|it| it.message().into());
    result
        .map(|value| value.as_string().unwrap_or_default())
        .map_err(|error| Fault(message(error).unwrap_or_else(|_| "a Durable Object failed".into())))
}

fn now() -> Timestamp {
    time(Date::now())
}
