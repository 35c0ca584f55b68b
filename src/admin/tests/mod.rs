//! The admin API on a store in memory, with the log in SQLite.

mod api;
mod chain;
mod endings;
mod search;
mod summary;
mod typescript;
mod usage;
mod webhook;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde_json::{Value as Json, json};

use super::*;
use crate::Timestamp;
use crate::config::{Admin, KnownNames};
use crate::ledger::approval::{ApprovalLookup, ApprovalRequest};
use crate::ledger::{self, Answer, Approval, ApprovalState, Change, Outcome, Snapshot, names};
use crate::text::sha256;

/// 2027-01-15T08:00:00Z.
const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

/// Runs a future that never waits. The bound proves that axum can run it too.
fn wait<T>(future: impl Future<Output = T> + Send) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("the store in memory never waits"),
    }
}

struct Host {
    api: Api,
    log: Mutex<Connection>,
    accounts: Mutex<BTreeMap<String, Snapshot>>,
    inbox: Mutex<Vec<String>>,
    now: Timestamp,
    requests: u64,
    lists_accounts: bool,
    /// Operations on this account fail.
    broken: Option<&'static str>,
}

/// Each admin's token is its name, and the token `bot` is a grant's.
fn settings() -> Settings {
    let admins = [("vera", Role::Viewer), ("ann", Role::Approver), ("ada", Role::Admin)];
    let admin = |(name, role): (&str, _)| Admin {
        name: name.into(),
        role,
        tokens: vec![sha256(name.as_bytes())],
    };
    Settings {
        live: None,
        sign_in: Default::default(),
        admins: admins.map(admin).into(),
        retention: Some(Duration::from_secs(86_400)),
        names: Some(KnownNames {
            servers: vec!["broker".into(), "mail".into()],
            grants: vec!["bot".into(), "bot-2".into()],
        }),
        grant_tokens: vec![sha256(b"bot")],
        assignments: Vec::new(),
    }
}

impl Host {
    fn new() -> Self {
        let log = Connection::open_in_memory().unwrap();
        SCHEMA.iter().for_each(|sql| log.execute_batch(sql).unwrap());
        Self {
            api: Api::new(settings(), Some("root")).unwrap(),
            log: log.into(),
            accounts: Mutex::default(),
            inbox: Mutex::default(),
            now: START,
            requests: 0,
            lists_accounts: true,
            broken: None,
        }
    }

    fn advance(&mut self, seconds: u64) {
        self.now = self.now.after(Duration::from_secs(seconds));
    }

    fn send(&mut self, token: &str, method: &str, target: &str, body: &str) -> Response {
        self.requests += 1;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let authorization = format!("Bearer {token}");
        let request = Request {
            id: &format!("admin-{}", self.requests),
            method,
            path,
            query,
            authorization: Some(authorization.as_str()).filter(|_| !token.is_empty()),
            body: body.as_bytes(),
        };
        wait(self.api.handle(self, request))
    }

    fn call(&mut self, token: &str, method: &str, route: &str, body: &str) -> (u16, Json) {
        let response = self.send(token, method, &format!("/admin/api/{route}"), body);
        (response.status, serde_json::from_str(&response.body).unwrap())
    }

    fn post(&mut self, token: &str, route: &str, body: Json) -> (u16, Json) {
        self.call(token, "POST", route, &body.to_string())
    }

    #[track_caller]
    fn get(&mut self, route: &str) -> Json {
        let (status, body) = self.call("vera", "GET", route, "");
        assert_eq!(status, 200, "{body}");
        body
    }

    fn entries(&mut self) -> Vec<String> {
        let response = self.send("vera", "GET", "/admin/api/audit/entries?limit=5000", "");
        response.body.lines().map(Into::into).collect()
    }

    /// Queues a decision's record, with these members added or replaced.
    fn record(&self, request_id: &str, members: Json) {
        let mut record = json!({
            "kind": "decision", "time": self.now.to_string(), "request_id": request_id,
            "server": "broker", "grant": "bot", "caller": "bot", "tool": "quote", "decision": "allow",
        });
        record.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        self.inbox.lock().unwrap().push(record.to_string());
    }

    fn run(&self, account: &str, change: Change) -> Outcome {
        wait(self.apply(&ledger::Request::new(account, change))).unwrap().0
    }

    /// Puts a call to a person, and gives its approval's id.
    fn ask(&self, draft: Approval) -> String {
        let account = names::server_account(&draft.server);
        let caller = names::caller_account(&draft.grant, None);
        let question = ApprovalRequest {
            caller,
            digest: draft.tool.clone(),
            draft,
            lasts_seconds: 3_600,
            used_key: None,
            watch: None,
            asks_user: false,
        };
        match self.run(&account, Change::RequestApproval(question.into())) {
            Outcome::Approval(ApprovalLookup::New(approval)) => approval.id,
            other => panic!("{other:?}"),
        }
    }
}

fn call_of(grant: &str, server: &str, tool: &str) -> Approval {
    Approval {
        id: "0123456789abcdef".into(),
        server: server.into(),
        grant: grant.into(),
        caller: grant.into(),
        tool: tool.into(),
        arguments: r#"{"amount":12345678901234567890.10}"#.into(),
        rule: "/tools/reset/action".into(),
        reason: "It cannot be undone.".into(),
        approvers: None,
        void_after: Vec::new(),
        asked_at: START,
        expires_at: START,
        state: ApprovalState::Pending,
        decided_by: None,
        note: None,
    }
}

/// One member of each object in a list.
fn column(list: &Json, name: &str) -> Json {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// Binds as a Durable Object does: at most 100 values, and every number as a float.
fn bound(statement: &Statement) -> impl rusqlite::Params {
    assert!(statement.values.len() <= 100);
    params_from_iter(statement.values.iter().map(|value| match value {
        Value::Integer(number) => Sql::Real(*number as f64),
        Value::Text(text) if text.contains('\0') => panic!("PostgreSQL would refuse {text:?}"),
        Value::Text(text) => Sql::Text(text.clone()),
    }))
}

impl Database for Host {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        let log = self.log.lock().unwrap();
        let mut select = log.prepare(&statement.sql).map_err(|error| Fault(error.to_string()))?;
        let width = select.column_count();
        let rows = select.query_map(bound(statement), |row| {
            let value = |index| match row.get_unwrap(index) {
                Sql::Integer(number) => Value::Integer(number),
                Sql::Text(text) => Value::Text(text),
                other => panic!("{other:?} from {}", statement.sql),
            };
            Ok((0..width).map(value).collect())
        });
        Ok(rows.unwrap().map(Result::unwrap).collect())
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        let mut log = self.log.lock().unwrap();
        let transaction = log.transaction().unwrap();
        for statement in statements {
            let done = transaction.execute(&statement.sql, bound(statement));
            done.map_err(|error| Fault(error.to_string()))?;
        }
        transaction.commit().map_err(|error| Fault(error.to_string()))
    }
}

impl Backend for Host {
    fn now(&self) -> Timestamp {
        self.now
    }

    async fn apply(&self, request: &ledger::Request) -> Result<Answer, Fault> {
        if self.broken == Some(&request.account) {
            return Err(Fault("the database is down".into()));
        }
        let mut accounts = self.accounts.lock().unwrap();
        let account = accounts.entry(request.account.clone()).or_default();
        let (answer, commit) = request.operation.apply(account, self.now);
        account.update(&commit);
        self.inbox.lock().unwrap().extend(commit.record.into_iter().chain(commit.ended));
        Ok(answer)
    }

    async fn accounts(
        &self,
        prefix: &str,
        after: &str,
        most: usize,
    ) -> Result<Option<Vec<String>>, Fault> {
        let accounts = self.accounts.lock().unwrap();
        let names =
            accounts.keys().filter(|name| name.starts_with(prefix) && name.as_str() > after);
        Ok(self.lists_accounts.then(|| names.take(most).cloned().collect()))
    }

    async fn flush_inbox(&self) -> Result<(), Fault> {
        let records = std::mem::take(&mut *self.inbox.lock().unwrap());
        append(self, &records, self.now).await.map(drop)
    }
}
