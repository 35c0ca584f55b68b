//! One account of the ledger. An operation reads, decides and writes with no await in between,
//! which is what makes it atomic.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::{join, select};
use toolweir::Timestamp;
use toolweir::ledger::{Answer, Commit, Operation, Request, Snapshot};
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;
use worker::js_sys::futures::future_to_promise;
use worker::worker_sys::DurableObjectState;
use worker::{Delay, Env, Result};

use super::entries::ListCache;
use super::storage::{Column, Storage, damaged_row};
use super::{Objects, entries, notices};
use crate::admin::ObjectBackend;
use crate::isolate::Isolate;
use crate::timer::now;

/// Each alarm is billed as a request and a write, so one takes in all that comes due in these times.
const RECORD_DELAY: Duration = Duration::from_millis(500);
const SWEEP_DELAY: Duration = Duration::from_secs(5);
/// How long to leave a log that has failed.
const RETRY_DELAY: Duration = Duration::from_secs(5);
const RECORDS_AT_ONCE: i64 = 200;

/// The Durable Object of one account.
#[wasm_bindgen]
pub struct Account(Rc<State>);

struct State {
    env: Env,
    storage: Storage,
    tables: Cell<Tables>,
    lists: ListCache,
    long_polls: RefCell<Vec<LongPoll>>,
}

#[derive(Clone, Copy)]
enum Tables {
    Unread,
    /// An object with no storage does not exist, and costs nothing.
    Absent,
    Present {
        written: Timestamp,
    },
}

/// A request whose answer is held until an entry that it reads is written.
struct LongPoll {
    operation: Operation,
    wake: oneshot::Sender<()>,
}

#[wasm_bindgen]
impl Account {
    /// Called by the runtime's constructor.
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, env: Env) -> Self {
        let storage = Storage::new(&state.into());
        let tables = Cell::new(Tables::Unread);
        Self(Rc::new(State {
            env,
            storage,
            tables,
            lists: ListCache::default(),
            long_polls: RefCell::default(),
        }))
    }

    /// Takes an encoded request, and gives its encoded answer.
    #[wasm_bindgen(unchecked_return_type = "string | Promise<string>")]
    pub fn apply(&self, request: &str) -> Result<JsValue, JsValue> {
        let request = Request::decode(request.as_bytes()).map_err(JsError::from)?;
        if request.asks_for_token() {
            // Here a refresh runs to its end, even if the client of the call that asked hangs up.
            let isolate = Isolate::get(&self.0.env).as_ref().map_err(|why| JsError::new(why))?;
            let answer = async move {
                Ok(isolate
                    .api
                    .access_token(&ObjectBackend(isolate), &request)
                    .await
                    .encode()
                    .into())
            };
            return Ok(future_to_promise(answer).into());
        }
        let answer = self.0.apply(&request.operation)?;
        if request.wait().is_zero() || !answer.is_pending() {
            return Ok(answer.encode().into());
        }
        let state = Rc::clone(&self.0);
        let held = async move { Ok(state.long_poll(&request).await?.encode().into()) };
        Ok(future_to_promise(held).into())
    }

    /// Hands records to the log, posts notices, and deletes what has expired.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn alarm(&self) -> Promise {
        let state = Rc::clone(&self.0);
        future_to_promise(async move { Ok(state.alarm().await.map(|()| JsValue::UNDEFINED)?) })
    }
}

impl State {
    fn apply(&self, operation: &Operation) -> Result<Answer> {
        let now = now();
        let written = self.written()?;
        let (loaded, others) = match written {
            Some(_) => self.lists.load(&self.storage, operation)?,
            None => (Vec::new(), 0),
        };
        let expiries: Vec<_> = loaded.iter().map(|it| (it.key.clone(), it.expires)).collect();
        let snapshot = Snapshot::new(written.unwrap_or_default(), loaded, others);
        let (answer, commit) = operation.apply(&snapshot, now);
        if commit.entries.is_empty() && commit.record.is_none() {
            return Ok(answer);
        }
        self.lists.forget_written(&commit);
        self.storage.transaction(|| {
            if written.is_none() {
                self.storage.create_format()?;
                self.storage.run(entries::TABLES, Vec::new())?;
                self.storage.run(entries::INDEXES, Vec::new())?;
            }
            entries::store(&self.storage, &commit, &expiries)?;
            commit.record.iter().chain(&commit.ended).try_for_each(|it| self.queue_record(it))?;
            commit.asked.iter().try_for_each(|asked| notices::queue(&self.storage, asked, now))
        })?;
        self.tables.set(Tables::Present { written: commit.time });
        self.wake_long_polls(&commit);
        self.storage.wake_by(next_alarm(&commit, now))?;
        Ok(answer)
    }

    fn queue_record(&self, record: &str) -> Result<()> {
        self.storage.run("INSERT INTO records (record) VALUES (?)", vec![record.into()])
    }

    /// When the account was last written, or `None` if it has no tables.
    fn written(&self) -> Result<Option<Timestamp>> {
        match self.tables.get() {
            Tables::Present { written } => return Ok(Some(written)),
            Tables::Absent => return Ok(None),
            Tables::Unread => {}
        }
        let written = self.storage.read_format()?;
        if written.is_some() && !self.storage.has_table("entry_count")? {
            self.storage.transaction(|| self.storage.run(entries::INDEXES, Vec::new()))?;
        }
        self.tables.set(written.map_or(Tables::Absent, |written| Tables::Present { written }));
        Ok(written)
    }

    async fn long_poll(&self, request: &Request) -> Result<Answer> {
        let deadline = now().after(request.wait());
        loop {
            let answer = self.apply(&request.operation)?;
            if !answer.is_pending() || now() >= deadline {
                return Ok(answer);
            }
            // Unlike a Worker's requests, an object's requests may use each other's I/O, so a Rust
            // waker is safe here.
            let (wake, woken) = oneshot::channel();
            let poll = LongPoll { operation: request.operation.clone(), wake };
            self.long_polls.borrow_mut().push(poll);
            drop(select(woken, Delay::from(deadline.since(now()))).await);
            self.long_polls.borrow_mut().retain(|poll| !poll.wake.is_canceled());
        }
    }

    fn wake_long_polls(&self, commit: &Commit) {
        // Dropping a sender wakes its receiver.
        self.long_polls.borrow_mut().retain(|LongPoll { operation, .. }| {
            let (keys, prefix) = (operation.keys(), operation.prefix());
            let is_read = |key: &str| {
                keys.contains(&key) || prefix.as_ref().is_some_and(|it| key.starts_with(it))
            };
            !commit.entries.iter().any(|entry| is_read(&entry.key))
        });
    }

    async fn alarm(&self) -> Result<()> {
        self.storage.forget_alarm();
        if self.written()?.is_none() {
            return Ok(());
        }
        let webhook = Isolate::get(&self.env).as_ref().ok().and_then(|it| it.webhook.as_ref());
        let (appended, posted) =
            join(self.append_records(), notices::post_due(&self.storage, webhook)).await;
        let is_appended = appended?;
        posted?;

        let now = now();
        self.storage.transaction(|| {
            entries::sweep(&self.storage, now)?.iter().try_for_each(|it| self.queue_record(it))
        })?;
        let records = self.storage.number("SELECT min(id) FROM records")?;
        let due = [
            entries::next_expiry(&self.storage)?.map(|expiry| expiry.after(SWEEP_DELAY)),
            notices::next_due(&self.storage)?,
            records.map(|_| if is_appended { now } else { now.after(RETRY_DELAY) }),
        ];
        self.storage.forget_alarm();
        match due.into_iter().flatten().min() {
            Some(due) => self.storage.wake_by(due),
            None => {
                self.tables.set(Tables::Unread);
                self.storage.delete_all().await
            }
        }
    }

    /// Moves the oldest records to the log, and gives whether the log took them.
    async fn append_records(&self) -> Result<bool> {
        let select = "SELECT id, record FROM records ORDER BY id LIMIT ?";
        let mut records = Vec::new();
        let mut last = None;
        for row in self.storage.rows(select, vec![RECORDS_AT_ONCE.into()])? {
            let Ok([id, Column::String(record)]) = <[_; 2]>::try_from(row) else {
                return Err(damaged_row());
            };
            records.push(record);
            last = Some(id);
        }
        let Some(last) = last else { return Ok(true) };
        // Records must reach the log even if the config is broken, so the isolate is not asked.
        let is_stored = Objects::new(&self.env, Duration::ZERO).append(&records).await;
        if is_stored {
            self.storage.run("DELETE FROM records WHERE id <= ?", vec![last])?;
        }
        Ok(is_stored)
    }
}

/// When the alarm has work to do because of a commit.
fn next_alarm(commit: &Commit, now: Timestamp) -> Timestamp {
    if commit.asked.is_some() {
        return now;
    }
    let first_expiry = commit.entries.iter().map(|entry| entry.expires).min();
    match first_expiry.filter(|_| commit.record.is_none() && commit.ended.is_empty()) {
        Some(expiry) => expiry.max(now).after(SWEEP_DELAY),
        None => now.after(RECORD_DELAY),
    }
}
