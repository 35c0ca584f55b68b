//! The audit record of one exchange. Whatever a client chose is bounded, and stays text.

use std::fmt::{Display, Write};
use std::sync::Arc;

use super::{Caller, Upstream};
use crate::Timestamp;
use crate::document::Pointer;
use crate::mcp::{Findings, Message, MessageKind, RequestId};
use crate::policy::{Decision, Names};
use crate::text::{clip, json_string, printable_json, push_json_string};

const MAX_NAME_CHARS: usize = 256;
const MAX_ARGUMENTS: usize = 64;
const MAX_VALUES_BYTES: usize = 64 << 10;

/// What was asked, what was decided and how it ended.
pub struct Record {
    pub(super) time: Timestamp,
    pub(super) request_id: String,
    pub(super) upstream: Option<Arc<Upstream>>,
    pub(super) caller: Option<Arc<Caller>>,
    pub(super) decision: Decision,
    pub(super) rule: Option<Pointer>,
    /// Why a request was refused, or what went wrong.
    pub(super) cause: Option<&'static str>,
    pub(super) shadow: Option<(Decision, Option<Pointer>)>,
    pub(super) approval: Option<String>,
    pub(super) status: Option<u16>,
    pub(super) upstream_status: Option<u16>,
    pub(super) latency_ms: Option<u64>,
    pub(super) findings: Findings,
    pub(super) storage: Storage,
    /// As JSON.
    rpc_id: Option<String>,
    method: Option<String>,
    tool: Option<String>,
    target: Option<String>,
    /// As JSON.
    arguments: Option<String>,
    /// As JSON.
    values: Option<String>,
}

/// Whether the decision went into the log together with a charge.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Storage {
    NotStored,
    Unknown,
    Stored,
}

impl Record {
    /// What was decided.
    pub fn decision(&self) -> Decision {
        self.decision
    }

    /// What rules in shadow mode would have decided, if they object.
    pub fn shadow_decision(&self) -> Option<Decision> {
        self.shadow.as_ref().map(|(decision, _)| *decision)
    }

    /// The name of the server, if the request was for one.
    pub fn server(&self) -> Option<&str> {
        self.upstream.as_ref().map(|upstream| upstream.name.as_str())
    }

    /// The tool, if the policy names it. A client cannot add to these, so they suit a metric's label.
    pub fn named_tool(&self) -> Option<&str> {
        let policy = &self.caller.as_ref()?.grant.policy.policy;
        self.tool.as_deref().filter(|tool| policy.names_tool(tool))
    }

    /// The tools that a list had, and that are not as pinned.
    pub fn unpinned(&self) -> &[String] {
        &self.findings.unpinned
    }

    /// How many secrets the response had.
    pub fn redacted(&self) -> usize {
        self.findings.redacted
    }

    /// The audit line: one JSON object, without a line feed.
    pub fn to_json(&self) -> String {
        self.whole(None)
    }

    pub(super) fn subject(&self) -> Option<&str> {
        self.tool.as_deref().or(self.method.as_deref())
    }

    /// It stands as a refusal until there is a decision.
    pub(super) fn new(time: Timestamp, request_id: String) -> Self {
        Self {
            time,
            request_id,
            upstream: None,
            caller: None,
            decision: Decision::Refuse,
            rule: None,
            cause: Some("incomplete"),
            shadow: None,
            approval: None,
            status: None,
            upstream_status: None,
            latency_ms: None,
            findings: Findings::default(),
            storage: Storage::NotStored,
            rpc_id: None,
            method: None,
            tool: None,
            target: None,
            arguments: None,
            values: None,
        }
    }

    pub(super) fn note_id(&mut self, id: Option<&RequestId>) {
        self.rpc_id = id.map(RequestId::as_json).map(|id| match id.len() {
            ..=MAX_NAME_CHARS => id.into(),
            _ => json_string(&clip(id, MAX_NAME_CHARS)),
        });
    }

    /// `with_values` are the tools whose arguments are recorded too.
    pub(super) fn note_message(&mut self, message: &Message<'_>, with_values: &Names) {
        let short = |text: &str| Some(clip(text, MAX_NAME_CHARS).into_owned());
        self.note_id(message.id.as_ref());
        self.method = message.method.as_deref().and_then(short);
        match &message.kind {
            MessageKind::Tool { name, arguments } => {
                self.tool = short(name);
                let members = arguments.iter().flat_map(|node| node.members());
                self.arguments = Some(json_list(members.take(MAX_ARGUMENTS).map(|(key, _)| key)));
                if with_values.first_exact(name).is_some() {
                    let is_small =
                        arguments.is_none_or(|node| node.raw().len() <= MAX_VALUES_BYTES);
                    self.values =
                        is_small.then(|| arguments.map_or("{}".into(), |node| node.canonical()));
                }
            }
            // A query or a password in a URI is as private as an argument.
            MessageKind::Resource(uri) => self.target = short(&without_secrets(uri)),
            MessageKind::Prompt(name) => self.target = short(name),
            _ => {}
        }
    }

    /// The decision, for the log.
    pub(super) fn stored(&self) -> String {
        self.whole(Some("decision"))
    }

    /// What the log may still lack. It ignores a decision that it has already.
    pub(super) fn unstored(&self) -> impl Iterator<Item = String> {
        let decision = (self.storage != Storage::Stored).then(|| self.stored());
        let outcome = (self.storage != Storage::NotStored).then(|| {
            let mut line = self.opening(Some("outcome"));
            self.write_outcome(&mut line);
            line.finish()
        });
        decision.into_iter().chain(outcome)
    }

    fn whole(&self, kind: Option<&str>) -> String {
        let mut line = self.opening(kind);
        let caller = self.caller.as_deref();
        line.json("rpc_id", self.rpc_id.as_deref().map(printable_json).as_deref());
        line.text("server", self.server());
        line.text("grant", caller.map(|caller| &*caller.grant.name));
        line.text("caller", caller.map(Caller::id));
        line.text("method", self.method.as_deref());
        line.text("tool", self.tool.as_deref());
        line.text("target", self.target.as_deref());
        line.json("arguments", self.arguments.as_deref());
        if self.values.is_some() {
            line.json("values", self.values.as_deref().map(printable_json).as_deref());
        }
        line.text(
            "policy",
            caller.map(|caller| caller.grant.policy.policy.hash()).filter(|hash| !hash.is_empty()),
        );
        line.text("approval", self.approval.as_deref());
        self.write_outcome(&mut line);
        line.finish()
    }

    fn opening(&self, kind: Option<&str>) -> Line {
        let mut line = Line(String::with_capacity(512));
        if kind.is_some() {
            line.text("kind", kind);
        }
        let _ = write!(line.key("time"), "\"{}\"", self.time);
        line.text("request_id", Some(&self.request_id));
        line
    }

    fn write_outcome(&self, line: &mut Line) {
        let shadow = self.shadow.as_ref().map(|(decision, rule)| {
            let mut shadow = Line(String::new());
            shadow.text("decision", Some(decision.as_str()));
            shadow.text("rule", rule.as_ref().map(Pointer::as_str));
            shadow.finish()
        });
        line.text("decision", Some(self.decision.as_str()));
        line.text("rule", self.rule.as_ref().map(Pointer::as_str));
        line.text("cause", self.cause);
        line.json("shadow", shadow.as_deref());
        if !self.unpinned().is_empty() {
            line.json("unpinned", Some(&json_list(self.unpinned())));
        }
        if self.redacted() > 0 {
            line.number("redacted", Some(self.redacted()));
        }
        line.number("status", self.status);
        line.number("upstream_status", self.upstream_status);
        line.number("latency_ms", self.latency_ms);
    }
}

fn json_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut list = String::with_capacity(128);
    list.push('[');
    for name in names {
        list.extend((list.len() > 1).then_some(','));
        push_json_string(&mut list, &clip(name.as_ref(), MAX_NAME_CHARS));
    }
    list + "]"
}

fn without_secrets(uri: &str) -> String {
    let uri = uri.split(['?', '#']).next().unwrap_or_default();
    let user = uri
        .split_once("://")
        .and_then(|(_, rest)| Some(rest.split('/').next()?.rsplit_once('@')?.0));
    user.map_or(uri.into(), |user| uri.replacen(&format!("{user}@"), "", 1))
}

/// A JSON object in the writing, with nothing invisible in it. What is absent is `null`.
struct Line(String);

impl Line {
    fn text(&mut self, key: &str, value: Option<&str>) {
        match value {
            Some(value) => push_json_string(self.key(key), value),
            None => self.json(key, None),
        }
    }

    /// `value` must be printable already.
    fn json(&mut self, key: &str, value: Option<&str>) {
        self.key(key).push_str(value.unwrap_or("null"));
    }

    fn number(&mut self, key: &str, value: Option<impl Display>) {
        match value {
            Some(value) => drop(write!(self.key(key), "{value}")),
            None => self.json(key, None),
        }
    }

    fn key(&mut self, key: &str) -> &mut String {
        let start = if self.0.is_empty() { "{\"" } else { ",\"" };
        self.0.extend([start, key, "\":"]);
        &mut self.0
    }

    fn finish(mut self) -> String {
        self.0.push('}');
        self.0
    }
}
