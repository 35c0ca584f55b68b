//! Reads a file of tests. A key that is not known is an error, or it would be an unchecked expectation.

use std::time::Duration;

use super::{SendStep, Sender, Suite, Test, TestStep};
use crate::Timestamp;
use crate::clock::parse_seconds;
use crate::document::{Diagnostics, Fields, Node, Reader, Severity, Source, Value};
use crate::gateway::{Config, Simulator};
use crate::policy::{Decision, Policy};
use crate::text::json_string;

/// Tuesday, 1 January 2030, at midnight in UTC: a test never depends on when it is run.
const START: Timestamp = Timestamp::from_millis(1_893_456_000_000);
const MAX_REPEAT: u64 = 100_000;

const DECISIONS: [(&str, Decision); 4] = [
    ("allow", Decision::Allow),
    ("deny", Decision::Deny),
    ("approve", Decision::Approve),
    ("refuse", Decision::Refuse),
];

impl Suite {
    /// `load_config` loads the policy or config at a path, and `include` reads a file that a policy
    /// written in place names. Each says why if it cannot.
    pub fn load(
        source: &Source,
        load_config: impl FnOnce(&str) -> Result<Config, String>,
        mut include: impl FnMut(&str) -> Result<Source, String>,
    ) -> Result<Self, Diagnostics> {
        let root = source.parse()?;
        let mut reader = Reader::new(source);
        let suite = reader.object(&root, |reader, fields| {
            let start = fields.optional("now").and_then(|node| reader.time(node)).unwrap_or(START);
            let grant = fields.optional("grant").and_then(|node| reader.name(node));
            let tests = fields.required(reader, "tests", "[{\"name\": ..., \"steps\": [...]}]");
            let tests = reader.list(tests, |reader, _, node| test(reader, node, source));
            let policy = fields.required(reader, "policy", "\"policy.json\"")?;
            let Some(path) = policy.as_str() else {
                let simulator =
                    Simulator::new(Policy::read_with(reader, policy, &mut include)?, start);
                return Some(Self { simulator, start, tests });
            };
            let simulator = load_config(path).and_then(|config| {
                Simulator::of(config, grant, start).map_err(|it| it.to_string())
            });
            let simulator = simulator.map_err(|why| {
                reader.error(&policy.span, why).help("a path is relative to this file");
            });
            Some(Self { simulator: simulator.ok()?, start, tests })
        });
        reader.finish(suite).map(|(suite, _)| suite)
    }
}

fn test(reader: &mut Reader<'_>, node: &Node, source: &Source) -> Option<Test> {
    reader.object(node, |reader, fields| {
        let name =
            fields.required(reader, "name", "\"a read is allowed\"").and_then(|it| reader.name(it));
        let sender = sender(reader, fields, &Sender::default());
        let written =
            fields.required(reader, "steps", "[{\"call\": \"read\", \"expect\": \"allow\"}]")?;
        let steps = reader.list(Some(written), |reader, _, node| {
            let line = source.diagnostic(Severity::Error, node.span.clone(), String::new()).line;
            Some((line, reader.object(node, |reader, fields| step(reader, fields, node, &sender))?))
        });
        if steps.len() == written.items().len()
            && !steps.iter().any(|(_, it)| matches!(it, TestStep::Send(_)))
        {
            reader
                .error(&written.span, "this test sends nothing, so it cannot fail")
                .help("add a call");
        }
        Some(Test { name: name?.into(), steps })
    })
}

fn step(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    node: &Node,
    usual: &Sender,
) -> Option<TestStep> {
    if let Some(node) = fields.optional("advance") {
        let seconds = parse_seconds(&node.as_str().map_or_else(|| node.canonical(), String::from));
        if seconds.is_none() {
            reader
                .expected(node, "a length of time")
                .help("write a number of seconds, 90s, 15m, 12h or 7d");
        }
        return Some(TestStep::Advance(Duration::from_secs(seconds?)));
    } else if let Some(node) = fields.optional("at") {
        return reader.time(node).map(TestStep::At);
    } else if let Some(decision) = fields.optional("person") {
        let approves = reader.keyword(decision, &[("approve", true), ("refuse", false)]);
        let call = match ["call", "method", "body"].iter().any(|key| node.get(key).is_some()) {
            true => Some((body(reader, fields, node)?, sender(reader, fields, usual))),
            false => None,
        };
        return Some(TestStep::Person { approves: approves?, call });
    }

    let body = body(reader, fields, node);
    let expect = fields
        .required(reader, "expect", "\"allow\"")
        .and_then(|it| reader.keyword(it, &DECISIONS));
    let repeat = fields.optional("repeat").and_then(|node| {
        let times = reader.whole(node)?;
        if !(1..=MAX_REPEAT).contains(&times) {
            reader
                .expected(node, &format!("a number from 1 to {MAX_REPEAT}"))
                .help("1 is the default");
        }
        Some(times)
    });
    let [rule, says] = ["rule", "says"].map(|key| text(reader, fields, key));
    let [result, client_gets] =
        ["result", "client_gets"].map(|key| fields.optional(key).map(Node::canonical));
    let (sender, repeat) = (sender(reader, fields, usual), repeat.unwrap_or(1));
    Some(TestStep::Send(Box::new(SendStep {
        body: body?,
        sender,
        repeat,
        expect: expect?,
        rule,
        says,
        result,
        client_gets,
    })))
}

fn body(reader: &mut Reader<'_>, fields: &mut Fields<'_>, node: &Node) -> Option<String> {
    let request = |method: &str, params: String| {
        let id = if method.starts_with("notifications/") { "" } else { "\"id\":1," };
        format!(r#"{{"jsonrpc":"2.0",{id}"method":{},"params":{params}}}"#, json_string(method))
    };
    let or_empty = |node: Option<&Node>| node.map_or("{}".into(), Node::canonical);
    match ["call", "method", "body"].map(|key| fields.optional(key)) {
        [Some(tool), None, None] => {
            let args = or_empty(fields.optional("args"));
            Some(request(
                "tools/call",
                format!(r#"{{"name":{},"arguments":{args}}}"#, json_string(reader.string(tool)?)),
            ))
        }
        [None, Some(method), None] => {
            let params = or_empty(fields.optional("params"));
            Some(request(reader.string(method)?, params))
        }
        [None, None, Some(body)] => {
            Some(body.as_str().map_or_else(|| body.canonical(), String::from))
        }
        _ => {
            reader
                .error(
                    &node.span,
                    "a step needs exactly one of call, method, body, advance, at and person",
                )
                .help("such as {\"call\": \"read\", \"expect\": \"allow\"}");
            None
        }
    }
}

fn sender(reader: &mut Reader<'_>, fields: &mut Fields<'_>, usual: &Sender) -> Sender {
    let claims = fields.optional("claims").map(|node| {
        if !matches!(node.value, Value::Object(_)) {
            reader.expected(node, "an object").help("such as {\"groups\": [\"analysts\"]}");
        }
        node.canonical()
    });
    Sender {
        caller: text(reader, fields, "caller").or(usual.caller.clone()),
        claims: claims.or(usual.claims.clone()),
        session: text(reader, fields, "session").or(usual.session.clone()),
        server: text(reader, fields, "server").or(usual.server.clone()),
    }
}

fn text(reader: &mut Reader<'_>, fields: &mut Fields<'_>, key: &'static str) -> Option<String> {
    reader.name(fields.optional(key)?).map(String::from)
}
