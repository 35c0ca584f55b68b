//! The one object that holds the audit log. Records reach it in batches, off the path of any call.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use toolweir::admin::{self, Database, Fault, Row, Statement, Value};
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;
use worker::js_sys::futures::future_to_promise;
use worker::worker_sys::DurableObjectState;
use worker::{Env, Result};

use super::storage::{Column, Storage};
use super::{fault, wire};
use crate::admin::ObjectBackend;
use crate::isolate::Isolate;
use crate::log_error;
use crate::timer::now;

/// How often the alarm records gaps, summarises new entries and applies the retention.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(300);
/// The alarm runs early once this many entries are new, so that no page has many to summarise.
const MAX_NEW_ENTRIES: usize = 500;

/// The Durable Object of the audit log.
#[wasm_bindgen]
pub struct AuditLog(Rc<State>);

struct State {
    env: Env,
    storage: Storage,
    new_entries: Cell<usize>,
}

#[wasm_bindgen]
impl AuditLog {
    /// Called by the runtime's constructor. It makes whichever tables are missing.
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, env: Env) -> Result<Self, JsValue> {
        let storage = Storage::new(&state.into());
        storage.transaction(|| {
            if storage.read_format()?.is_none() {
                storage.create_format()?;
            }
            storage.run(&admin::SCHEMA.join(";"), Vec::new())
        })?;
        Ok(Self(Rc::new(State { env, storage, new_entries: Cell::new(0) })))
    }

    /// Adds records to the chain. The same records may be given again: each is kept once.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn append(&self, records: Vec<String>) -> Promise {
        let state = Rc::clone(&self.0);
        future_to_promise(async move {
            let added = admin::append(&*state, &records, now()).await.map_err(JsError::from)?;
            state.new_entries.update(|count| count + added);
            state.schedule_maintenance()?;
            Ok(JsValue::UNDEFINED)
        })
    }

    /// Runs one `SELECT` for the admin API.
    pub fn query(&self, statement: &str) -> Result<String, JsValue> {
        let (sql, values): wire::Sql = serde_json::from_str(statement).map_err(JsError::from)?;
        let rows = self.0.select(&sql, &wire::decode_row(values))?;
        let rows: Vec<_> = rows.iter().map(|row| wire::encode_row(row)).collect();
        self.0.schedule_maintenance()?;
        Ok(serde_json::to_string(&rows).map_err(JsError::from)?)
    }

    /// Runs statements for the admin API, in one transaction.
    pub fn write(&self, statements: &str) -> Result<(), JsValue> {
        let statements: Vec<wire::Sql> = serde_json::from_str(statements).map_err(JsError::from)?;
        let decode = |(sql, values)| (sql, wire::decode_row(values));
        let statements: Vec<(String, Row)> = statements.into_iter().map(decode).collect();
        Ok(self.0.run_all(statements.iter().map(|(sql, values)| (&**sql, &**values)))?)
    }

    /// Maintains the log, and sets the next alarm.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn alarm(&self) -> Promise {
        let state = Rc::clone(&self.0);
        future_to_promise(async move {
            state.storage.forget_alarm();
            state.new_entries.set(0);
            let has_more = state.maintain().await;
            state.storage.wake_by(if has_more {
                now()
            } else {
                now().after(MAINTENANCE_INTERVAL)
            })?;
            Ok(JsValue::UNDEFINED)
        })
    }
}

impl State {
    fn schedule_maintenance(&self) -> Result<()> {
        let is_due = self.new_entries.get() >= MAX_NEW_ENTRIES;
        self.storage.wake_by(if is_due { now() } else { now().after(MAINTENANCE_INTERVAL) })
    }

    /// Gives whether the retention has more to remove.
    async fn maintain(&self) -> bool {
        let Ok(isolate) = Isolate::get(&self.env) else { return false };
        let pruned = isolate.api.prune(self, now()).await;
        if let Err(fault) = isolate.api.record_gaps(&ObjectBackend(isolate)).await {
            log_error("the audit log could not look for gaps", fault);
        }
        pruned.inspect_err(|fault| log_error("the audit log was not pruned", fault)).unwrap_or(0)
            > 0
    }

    fn select(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        let read = |column| match column {
            Column::String(text) => Value::Text(text),
            Column::Integer(number) => Value::Integer(number),
            // The core refuses a negative number as a damaged row.
            _ => Value::Integer(-1),
        };
        let rows = self.storage.rows(sql, to_columns(values))?;
        Ok(rows.into_iter().map(|row| row.into_iter().map(read).collect()).collect())
    }

    fn run_all<'s>(
        &self,
        mut statements: impl Iterator<Item = (&'s str, &'s [Value])>,
    ) -> Result<()> {
        self.storage.transaction(|| {
            statements.try_for_each(|(sql, values)| self.storage.run(sql, to_columns(values)))
        })
    }
}

impl Database for State {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        self.select(&statement.sql, &statement.values).map_err(fault)
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        self.run_all(statements.iter().map(|it| (&*it.sql, &*it.values))).map_err(fault)
    }
}

fn to_columns(values: &[Value]) -> Vec<Column> {
    let to_column = |value: &Value| match value {
        Value::Integer(number) => Column::Integer(*number),
        Value::Text(text) => Column::String(text.clone()),
    };
    values.iter().map(to_column).collect()
}
