//! The clock, and waiting for a promise that might never settle.

use std::time::Duration;

use toolweir::Timestamp;
use wasm_bindgen::{JsCast, JsValue};
use worker::Result;
use worker::js_sys::{Array, Date, Function, Promise};

use crate::js;
use crate::promise::outcome_of;

/// On Cloudflare it moves only when I/O completes.
pub(crate) fn now() -> Timestamp {
    Timestamp::from_millis(Date::now() as u64)
}

/// Waits for a promise, and fails if it has not settled in time.
pub(crate) async fn within(limit: Duration, work: &Promise) -> Result<JsValue> {
    Timer::after(limit).race(work).await.unwrap_or_else(|| Err(timed_out(limit)))
}

pub(crate) fn timed_out(limit: Duration) -> worker::Error {
    format!("it did not answer within {} ms", limit.as_millis()).into()
}

/// A promise that resolves after a delay. Dropping the timer cancels it.
pub(crate) struct Timer {
    promise: Promise,
    /// Also the value that `promise` resolves to, which no other promise can give.
    resolve: Function,
    id: f64,
}

impl Timer {
    pub(crate) fn after(delay: Duration) -> Self {
        let resolvers = js::with_resolvers();
        let resolve = resolvers.resolve();
        let id = js::set_timeout(&resolve, delay.as_millis() as f64, &resolve);
        Self { promise: resolvers.promise(), resolve, id }
    }

    /// What `work` settles to, or `None` if the timer has fired first.
    pub(crate) async fn race(&self, work: &Promise) -> Option<Result<JsValue>> {
        match outcome_of(&js::race(&Array::of2(&self.promise, work))).await {
            Ok(value) if value == **self.resolve => None,
            outcome => Some(outcome.map_err(Into::into)),
        }
    }

    /// A function that fires the timer early. Any request may call it: unlike a Rust waker, the
    /// runtime resumes the waiting task in the request that it belongs to.
    pub(crate) fn trigger(&self) -> Function {
        self.resolve.bind1(&JsValue::UNDEFINED, &self.resolve).unchecked_into()
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        js::clear_timeout(self.id);
    }
}
