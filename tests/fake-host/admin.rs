//! The admin API on the fake host's store. It keeps no log: the scenarios read audit lines.

use std::cell::RefCell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use serde::Deserialize;
use toolweir::Timestamp;
use toolweir::admin::{self, Api, Backend, Database, Fault, Response, Row, Statement};
use toolweir::ledger::{Answer, MemoryStore, Request};

#[derive(Deserialize)]
pub(crate) struct Call {
    method: String,
    path: String,
    authorization: String,
    body: String,
}

struct Memory<'s>(RefCell<&'s mut MemoryStore>, Timestamp);

impl Call {
    pub(crate) fn answer(&self, api: &Api, store: &mut MemoryStore, now: Timestamp) -> Response {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let (method, authorization) = (&self.method, Some(self.authorization.as_str()));
        let request = admin::Request {
            id: "",
            method,
            path,
            query,
            authorization,
            body: self.body.as_bytes(),
        };
        let memory = Memory(store.into(), now);
        match pin!(api.handle(&memory, request)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(response) => response,
            Poll::Pending => panic!("the store in memory never waits"),
        }
    }
}

impl Database for Memory<'_> {
    async fn query(&self, _: &Statement) -> Result<Vec<Row>, Fault> {
        Ok(Vec::new())
    }

    async fn write(&self, _: &[Statement]) -> Result<(), Fault> {
        Ok(())
    }
}

impl Backend for Memory<'_> {
    fn now(&self) -> Timestamp {
        self.1
    }

    async fn apply(&self, request: &Request) -> Result<Answer, Fault> {
        Ok(self.0.borrow_mut().apply(request, self.1))
    }

    async fn accounts(&self, _: &str, _: &str, _: usize) -> Result<Option<Vec<String>>, Fault> {
        Ok(None)
    }

    async fn flush_inbox(&self) -> Result<(), Fault> {
        Ok(())
    }
}
