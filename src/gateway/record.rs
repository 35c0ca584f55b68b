//! The audit record of one exchange. Whatever a client chose is bounded, and stays text.

use std::fmt::{Display, Write};
use std::sync::Arc;

use super::otlp::{Exporter, Flush, Operation, TraceContext};
use super::{Caller, Upstream};
use crate::Timestamp;
use crate::document::Pointer;
use crate::mcp::{Findings, Message, MessageKind, Refusal, RequestId};
use crate::policy::{CounterReading, Decision, Names, Ruling, Verdict};
use crate::text::{clip, json_string, printable_json, push_json_string};

const MAX_NAME_CHARS: usize = 256;
const MAX_REASON_CHARS: usize = 1_024;
const MAX_ARGUMENTS: usize = 64;
const MAX_VALUES_BYTES: usize = 64 << 10;

/// What was asked, what was decided and how it ended.
pub struct Record {
    time: Timestamp,
    request_id: String,
    upstream: Option<Arc<Upstream>>,
    caller: Option<Arc<Caller>>,
    subject: Subject,
    approval: Option<String>,
    /// The live version that judged it.
    version: Option<String>,
    /// Set if traces are exported.
    trace: Option<Box<TraceContext>>,
    decided: Decided,
    /// Where the server redirected the request to.
    redirect: Option<String>,
    status: Option<u16>,
    upstream_status: Option<u16>,
    latency_ms: Option<u64>,
    findings: Findings,
    storage: Storage,
}

/// What the client asked for.
#[derive(Default)]
struct Subject {
    /// Only of a request that is not for an MCP endpoint.
    path: Option<String>,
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

struct Decided {
    decision: Decision,
    rule: Option<Pointer>,
    /// Why a request was refused, or what went wrong.
    cause: Option<&'static str>,
    /// The strictest objection of a rule in shadow mode.
    shadow: Option<(Decision, Option<Pointer>)>,
    /// What the agent was told. It quotes values only if the record has them.
    reason: Option<String>,
    shadow_reason: Option<String>,
    /// Of the limit that objects, or else of the one that does so in shadow mode.
    counter: Option<Box<CounterReading>>,
}

/// Whether the decision went into the log together with a charge.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Storage {
    NotStored,
    /// It was sent, and no answer has come.
    Unknown,
    Stored,
}

impl Record {
    /// What was decided.
    pub fn decision(&self) -> Decision {
        self.decided.decision
    }

    /// What rules in shadow mode would have decided, if they object.
    pub fn shadow_decision(&self) -> Option<Decision> {
        self.decided.shadow.as_ref().map(|(decision, _)| *decision)
    }

    /// The name of the server, if the request was for one.
    pub fn server(&self) -> Option<&str> {
        self.upstream.as_ref().map(|upstream| upstream.name.as_str())
    }

    /// The tool, if the policy names it. A client cannot add to these, so they suit a metric's label.
    pub fn named_tool(&self) -> Option<&str> {
        let policy = self.caller.as_ref()?.policy();
        self.subject.tool.as_deref().filter(|tool| policy.names_tool(tool))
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
        self.whole(None, &self.decided)
    }

    /// A record stands as an incomplete request's until there is a decision.
    pub(super) fn new(time: Timestamp, request_id: String) -> Self {
        Self {
            time,
            request_id,
            upstream: None,
            caller: None,
            subject: Subject::default(),
            approval: None,
            version: None,
            trace: None,
            decided: Decided::refusal("incomplete"),
            redirect: None,
            status: None,
            upstream_status: None,
            latency_ms: None,
            findings: Findings::default(),
            storage: Storage::NotStored,
        }
    }

    pub(super) fn time(&self) -> Timestamp {
        self.time
    }

    pub(super) fn request_id(&self) -> &str {
        &self.request_id
    }

    pub(super) fn approval(&self) -> Option<&str> {
        self.approval.as_deref()
    }

    /// The tool, or for any other message its method.
    pub(super) fn subject(&self) -> Option<&str> {
        self.subject.tool.as_deref().or(self.subject.method.as_deref())
    }

    pub(super) fn set_upstream(&mut self, upstream: &Arc<Upstream>) {
        self.upstream = Some(upstream.clone());
    }

    pub(super) fn set_caller(&mut self, caller: &Arc<Caller>) {
        self.caller = Some(caller.clone());
    }

    pub(super) fn set_version(&mut self, version: Option<&String>) {
        self.version = version.cloned();
    }

    pub(super) fn start_trace(&mut self, traceparent: Option<&[u8]>, version: Option<&[u8]>) {
        self.trace = Some(TraceContext::new(&self.request_id, traceparent, version).into());
    }

    /// Hands it to the exporter, unless it is of a stream that was opened or a session that was ended.
    pub(super) fn export(&self, exporter: &Arc<Exporter>, now: Timestamp) -> Option<Flush> {
        let (Subject { rpc_id, method, tool, target, .. }, decided) =
            (&self.subject, &self.decided);
        let context = self
            .trace
            .as_ref()
            .filter(|_| method.is_some() || decided.decision != Decision::Allow)?;
        let status = self.upstream_status.filter(|status| *status >= 400).map(|it| it.to_string());
        let rpc_id =
            rpc_id.as_ref().map(|id| serde_json::from_str(id).unwrap_or_else(|_| id.clone()));
        let operation = Operation {
            context,
            start: self.time,
            millis: self.latency_ms.unwrap_or(0),
            request_id: &self.request_id,
            rpc_id: rpc_id.as_deref(),
            method: method.as_deref(),
            tool: tool.as_deref(),
            named_tool: self.named_tool(),
            prompt: target.as_deref().filter(|_| method.as_deref() == Some("prompts/get")),
            server: self.server(),
            grant: self.caller.as_ref().map(|caller| &*caller.grant.name),
            decision: decided.decision,
            rule: decided.rule.as_ref().map(Pointer::as_str),
            // A denial is a tool's error, or else has the code `reply::DENIED`.
            error_type: decided.cause.or(match decided.decision {
                Decision::Allow => status.as_deref(),
                _ => Some(if tool.is_some() { "tool_error" } else { "-31001" }),
            }),
        };
        exporter.record(&operation, now)
    }

    pub(super) fn set_path(&mut self, path: &[u8]) {
        self.subject.path = Some(short(&String::from_utf8_lossy(path)));
    }

    /// `with_values` are the tools whose arguments are recorded too.
    pub(super) fn set_message(&mut self, message: &Message<'_>, with_values: &Names) {
        self.set_id(message.id.as_ref());
        self.trace.iter_mut().for_each(|trace| trace.read(message));
        let subject = &mut self.subject;
        subject.method = message.method.as_deref().map(short);
        match &message.kind {
            MessageKind::Tool { name, arguments } => {
                subject.tool = Some(short(name));
                let names =
                    arguments.map(|it| it.members().take(MAX_ARGUMENTS).map(|(key, _)| key));
                subject.arguments = Some(names.map_or_else(|| "[]".into(), json_list));
                let is_small = arguments.is_none_or(|node| node.raw().len() <= MAX_VALUES_BYTES);
                if is_small && with_values.first_exact(name).is_some() {
                    let values = arguments.map(|node| node.canonical_for_any_server());
                    subject.values = Some(values.unwrap_or("{}".into()));
                }
            }
            MessageKind::Resource(uri) => subject.target = Some(short(&without_secrets(uri))),
            MessageKind::Prompt(name) => subject.target = Some(short(name)),
            _ => {}
        }
    }

    pub(super) fn set_approval(&mut self, id: Option<&str>) {
        self.approval = id.map(String::from);
    }

    pub(super) fn set_refusal(&mut self, refusal: &Refusal) {
        self.set_id(refusal.id.as_ref());
        let message = Some(&refusal.message).filter(|_| !refusal.cause.may_quote_request());
        self.decided =
            Decided { reason: message.cloned(), ..Decided::refusal(refusal.cause.name()) };
    }

    pub(super) fn set_verdict(&mut self, verdict: &Verdict, cause: Option<&'static str>) {
        let Verdict { ruling, shadow, .. } = verdict;
        let reason = |ruling: &Ruling| {
            clip(ruling.recorded_reason(self.subject.values.is_some()), MAX_REASON_CHARS)
                .into_owned()
        };
        let objection = Some(ruling).filter(|ruling| !ruling.allows());
        self.decided = Decided {
            decision: ruling.decision,
            rule: ruling.rule.clone(),
            cause,
            shadow: shadow.as_ref().map(|shadow| (shadow.decision, shadow.rule.clone())),
            reason: objection.map(reason),
            shadow_reason: shadow.as_ref().map(reason),
            counter: objection.or(shadow.as_ref()).and_then(|ruling| ruling.counter.clone()),
        };
    }

    /// Says what went wrong after the decision.
    pub(super) fn set_cause(&mut self, cause: &'static str) {
        self.decided.cause = Some(cause);
    }

    pub(super) fn set_redirect(&mut self, location: &str) {
        self.redirect = Some(short(location));
    }

    /// The status that the client gets.
    pub(super) fn set_status(&mut self, status: u16) {
        self.status = Some(status);
    }

    /// The server's status, which the client gets too unless another is set.
    pub(super) fn set_upstream_status(&mut self, status: u16) {
        self.status = Some(status);
        self.upstream_status = Some(status);
    }

    pub(super) fn set_findings(&mut self, findings: Findings) {
        self.findings = findings;
    }

    pub(super) fn set_end(&mut self, now: Timestamp) {
        self.latency_ms = Some(now.as_millis().saturating_sub(self.time.as_millis()));
    }

    /// The log's entry for a call that `rule` allows, to be stored together with its last charge.
    /// [`Self::confirm_entry`] says whether it was.
    pub(super) fn entry_if_allowed(&mut self, rule: Option<&Pointer>) -> String {
        self.storage = Storage::Unknown;
        let allowed = Decided { rule: rule.cloned(), ..Decided::new(Decision::Allow) };
        self.whole(Some("decision"), &allowed)
    }

    /// Says whether the ledger made the change that it has just answered.
    pub(super) fn confirm_entry(&mut self, is_stored: bool) {
        if self.storage == Storage::Unknown {
            self.storage = if is_stored { Storage::Stored } else { Storage::NotStored };
        }
    }

    /// The entries that the log may still lack. It ignores a decision that it has already.
    pub(super) fn unstored_entries(&self) -> impl Iterator<Item = String> {
        let decision =
            (self.storage != Storage::Stored).then(|| self.whole(Some("decision"), &self.decided));
        let outcome = (self.storage != Storage::NotStored).then(|| {
            let mut line = self.opening(Some("outcome"));
            self.write_outcome(&self.decided, &mut line);
            line.finish()
        });
        decision.into_iter().chain(outcome)
    }

    fn set_id(&mut self, id: Option<&RequestId>) {
        self.subject.rpc_id = id.map(RequestId::as_json).map(|id| match id.len() {
            ..=MAX_NAME_CHARS => id.into(),
            _ => json_string(&short(id)),
        });
    }

    fn whole(&self, kind: Option<&str>, decided: &Decided) -> String {
        let (mut line, subject, caller) =
            (self.opening(kind), &self.subject, self.caller.as_deref());
        line.json("rpc_id", subject.rpc_id.as_deref().map(printable_json).as_deref());
        line.optional_text("path", subject.path.as_deref());
        line.text("server", self.server());
        line.text("grant", caller.map(|caller| &*caller.grant.name));
        line.text("caller", caller.map(Caller::id));
        line.optional_text("token_id", caller.and_then(|caller| caller.token_id.as_deref()));
        line.text("method", subject.method.as_deref());
        line.text("tool", subject.tool.as_deref());
        line.text("target", subject.target.as_deref());
        line.json("arguments", subject.arguments.as_deref());
        if let Some(values) = &subject.values {
            line.json("values", Some(&printable_json(values)));
        }
        line.text("policy", caller.map(|it| it.policy().hash()).filter(|hash| !hash.is_empty()));
        line.optional_text("trace_id", self.trace.as_ref().map(|trace| &*trace.trace_id));
        line.optional_text("version", self.version.as_deref());
        line.text("approval", self.approval());
        self.write_outcome(decided, &mut line);
        line.finish()
    }

    fn opening(&self, kind: Option<&str>) -> JsonLine {
        let mut line = JsonLine(String::with_capacity(512));
        line.optional_text("kind", kind);
        let _ = write!(line.key("time"), "\"{}\"", self.time);
        line.text("request_id", Some(&self.request_id));
        line
    }

    fn write_outcome(&self, decided: &Decided, line: &mut JsonLine) {
        let shadow = decided.shadow.as_ref().map(|(decision, rule)| {
            let mut shadow = JsonLine(String::new());
            shadow.text("decision", Some(decision.as_str()));
            shadow.text("rule", rule.as_ref().map(Pointer::as_str));
            shadow.finish()
        });
        line.text("decision", Some(decided.decision.as_str()));
        line.text("rule", decided.rule.as_ref().map(Pointer::as_str));
        line.text("cause", decided.cause);
        line.optional_text("reason", decided.reason.as_deref());
        if let Some(counter) =
            decided.counter.as_ref().and_then(|it| serde_json::to_string(it).ok())
        {
            line.json("counter", Some(&printable_json(&counter)));
        }
        line.optional_text("redirect", self.redirect.as_deref());
        line.json("shadow", shadow.as_deref());
        line.optional_text("shadow_reason", decided.shadow_reason.as_deref());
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

impl Decided {
    fn new(decision: Decision) -> Self {
        Self {
            decision,
            rule: None,
            cause: None,
            shadow: None,
            reason: None,
            shadow_reason: None,
            counter: None,
        }
    }

    fn refusal(cause: &'static str) -> Self {
        Self { cause: Some(cause), ..Self::new(Decision::Refuse) }
    }
}

fn short(text: &str) -> String {
    clip(text, MAX_NAME_CHARS).into_owned()
}

fn json_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut list = String::with_capacity(128);
    list.push('[');
    for name in names {
        if list.len() > 1 {
            list.push(',');
        }
        push_json_string(&mut list, &clip(name.as_ref(), MAX_NAME_CHARS));
    }
    list + "]"
}

/// A URI without its user, password, query and fragment, which are as private as an argument.
pub(super) fn without_secrets(uri: &str) -> String {
    let uri = uri.split(['?', '#']).next().unwrap_or_default();
    let user = uri
        .split_once("://")
        .and_then(|(_, rest)| Some(rest.split('/').next()?.rsplit_once('@')?.0));
    user.map_or(uri.into(), |user| uri.replacen(&format!("{user}@"), "", 1))
}

/// Writes a JSON object on one line, with nothing invisible in it. An absent value is `null`.
struct JsonLine(String);

impl JsonLine {
    fn text(&mut self, key: &str, value: Option<&str>) {
        match value {
            Some(value) => push_json_string(self.key(key), value),
            None => self.json(key, None),
        }
    }

    /// Leaves the key out if there is no value.
    fn optional_text(&mut self, key: &str, value: Option<&str>) {
        if value.is_some() {
            self.text(key, value);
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
        // In wasm, each `push_str` is a call to the engine, and a `push` is not.
        self.0.push(if self.0.is_empty() { '{' } else { ',' });
        self.0.push('"');
        self.0.push_str(key);
        self.0.push('"');
        self.0.push(':');
        &mut self.0
    }

    fn finish(mut self) -> String {
        self.0.push('}');
        self.0
    }
}
