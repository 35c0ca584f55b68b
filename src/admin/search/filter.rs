//! The filters of a search, as conditions on the log and on its summary.

use crate::Timestamp;
use crate::admin::http::Query;
use crate::admin::log::searchable;
use crate::admin::summary::{self, DECISIONS};
use crate::admin::{Backend, Fault, Response, Statement, Value};
use crate::clock::parse_seconds;

pub(in crate::admin) const FILTERS: &[&str] = &[
    "kind",
    "request_id",
    "approval",
    "server",
    "grant",
    "caller",
    "tool",
    "decision",
    "since",
    "until",
];

const KINDS: [&str; 6] = ["decision", "outcome", "admin", "approval", "gap", "retention"];

/// Joins each entry `e` with the outcome `o` of its call, where that was stored apart.
pub(super) const WITH_OUTCOME: &str = " LEFT JOIN audit_log o \
    ON o.request_id = e.request_id AND o.kind = 'outcome' AND e.kind = 'decision'";

pub(super) struct Filter {
    pub(super) kind: Option<&'static str>,
    pub(super) decision: Option<&'static str>,
    request_id: Option<Value>,
    approval: Option<Value>,
    /// Conditions on the server, grant, caller and tool.
    names: Vec<(&'static str, Value)>,
    /// In milliseconds. The period takes in `since`, and stops short of `until`.
    pub(super) since: Option<u64>,
    pub(super) until: Option<u64>,
}

impl Filter {
    pub(super) fn read(query: &Query, now: Timestamp) -> Result<Self, Response> {
        let moment = |name| {
            let ago = |seconds: u64| now.as_millis().saturating_sub(seconds.saturating_mul(1_000));
            query.parse(name, "an RFC 3339 time, a date, or an age such as 15m or 7d", |text| {
                let time = Timestamp::parse(text).map(Timestamp::as_millis);
                time.or_else(|| parse_seconds(text).map(ago))
            })
        };
        let one_of = |name, words: &[&'static str]| {
            let expected = format!("one of {}", words.join(", "));
            query.parse(name, &expected, |text| words.iter().copied().find(|word| *word == text))
        };
        let text = |name| query.get(name).map(|text| Value::Text(searchable(text)));
        // The `|| ''` keeps SQLite from reading the whole log to build an index for one query.
        let names = [
            (" AND e.server || '' = ", "server"),
            (" AND e.grant_name || '' = ", "grant"),
            (" AND e.caller || '' = ", "caller"),
            (" AND e.tool || '' = ", "tool"),
        ];
        Ok(Self {
            since: moment("since")?,
            until: moment("until")?,
            kind: one_of("kind", &KINDS)?,
            decision: one_of("decision", &DECISIONS)?,
            request_id: text("request_id"),
            approval: text("approval"),
            names: names.into_iter().filter_map(|(sql, name)| Some((sql, text(name)?))).collect(),
        })
    }

    /// Whether an index leads straight to the few entries that may match.
    pub(super) fn has_id(&self) -> bool {
        self.request_id.is_some() || self.approval.is_some()
    }

    /// Brings up to date what its conditions read, apart from the log itself.
    pub(super) async fn prepare(&self, backend: &impl Backend) -> Result<(), Fault> {
        backend.flush_inbox().await?;
        if self.approval.is_some() { summary::require(backend).await } else { Ok(()) }
    }

    pub(super) fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    /// Continues a `WHERE` clause on the rows `e` of `audit_groups`.
    pub(super) fn on_groups(&self, select: Statement) -> Statement {
        self.on_names(select).bind_some(" AND e.decision = ", self.decision)
    }

    /// Continues a `WHERE` clause on entries [`WITH_OUTCOME`], with all but the period.
    pub(super) fn on_entries(&self, select: Statement) -> Statement {
        let select = match self.approval.clone() {
            Some(id) => select
                .bind(" AND e.seq IN (SELECT seq FROM audit_approvals WHERE approval = ", id)
                .then(")"),
            None => select,
        };
        self.on_names(select)
            .bind_some(" AND e.request_id = ", self.request_id.clone())
            .bind_some(" AND COALESCE(o.decision, e.decision) = ", self.decision)
    }

    fn on_names(&self, select: Statement) -> Statement {
        let select = match self.kind {
            Some(kind) => select.bind(" AND e.kind || '' = ", kind),
            None => select.then(" AND e.kind <> 'outcome'"),
        };
        self.names.iter().fold(select, |select, (sql, name)| select.bind(sql, name.clone()))
    }
}
