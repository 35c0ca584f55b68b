mod extends;
mod forms;
mod lists;
mod loading;
mod memory;
mod names;
mod operators;
mod per;
mod periods;
mod reference;

use proptest::prelude::*;
use serde_json::Value;

use super::{Context, Policy, Tracer, Verdict};
use crate::Timestamp;
use crate::config::Config;
use crate::document::Source;
use crate::mcp::Message;
use crate::note::{NoteId, Notes};
use crate::testing::{policies, seeded};

fn load(text: &str) -> Policy {
    Policy::load(&Source::new("policy", text)).unwrap_or_else(|errors| panic!("{errors}")).0
}

/// Loads the first of these named texts, which may name the others. An error is its whole report.
fn load_files(files: &[(&str, &str)]) -> Result<Config, String> {
    let read = |path: &str| {
        let name = super::FilePath::parse(path).unwrap().to_string().replace("./", "");
        let text = files.iter().find(|(known, _)| *known == name).ok_or("no such file")?.1;
        Ok(Source::new(name, text))
    };
    let loaded = Config::load_with(&read(files[0].0)?, read);
    loaded.map(|(config, _)| config).map_err(|errors| errors.to_string())
}

fn judge(policy: &Policy, body: &str, caller_id: &str) -> Verdict {
    judge_in(policy, body, &Context { caller_id, ..Context::default() })
}

fn judge_in(policy: &Policy, body: &str, context: &Context<'_>) -> Verdict {
    let json = Message::index(body.as_bytes()).unwrap();
    policy.judge(&Message::read(&json).unwrap(), context, &mut Tracer::default())
}

/// Judges a call of a tool, with these arguments as JSON.
fn judge_call(policy: &Policy, tool: &str, arguments: &str) -> Verdict {
    let params = format!(r#"{{"name": "{tool}", "arguments": {arguments}}}"#);
    judge(
        policy,
        &format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#),
        "ada",
    )
}

/// Judges one of [`policies::call`].
fn judge_generated(policy: &Policy, tool: &str, call: &Value) -> Verdict {
    let note = |(key, value): (Option<&str>, &Value)| {
        let id = NoteId::new(if key.is_some() { "k" } else { "m" }, key);
        (id, (!value.is_null()).then(|| value.to_string()))
    };
    let notes = Notes { query: None, found: policies::notes(call).into_iter().map(note).collect() };
    let context = Context {
        notes: Some(&notes),
        caller_id: call["caller"]["id"].as_str().unwrap(),
        now: Timestamp::from_millis(call["now"].as_u64().unwrap()),
        ..Context::default()
    };
    judge_in(policy, &policies::request(tool, call), &context)
}

/// The decision and its rule, such as `deny /default`.
fn outcome(verdict: &Verdict) -> String {
    let rule = verdict.ruling.rule.as_ref().map_or("", |rule| rule.as_str());
    format!("{} {rule}", verdict.ruling.decision).trim().into()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn the_evaluator_agrees_with_a_naive_one(
        written in policies::policy(),
        calls in prop::collection::vec(policies::call(), 20),
    ) {
        let policy = load(&written.to_string());
        for (name, call) in calls {
            let verdict = judge_generated(&policy, name, &call);
            let limits = verdict.limits.iter().filter(|applied| applied.limit.mode == super::Mode::Enforce);
            let charges = limits.map(|applied| (applied.limit.rule.as_str().into(), applied.amount.to_f64()));
            let (decision, rule, expected) = reference::judge(&written, name, &call);
            prop_assert_eq!(
                (outcome(&verdict), charges.collect::<Vec<_>>()),
                (format!("{decision} {rule}"), expected),
                "{} calls {} under {}", name, call, written
            );
        }
    }

    /// Whole policies seldom reach any one condition, so each is also tried alone, in each stage.
    #[test]
    fn each_condition_agrees_with_the_naive_evaluator(
        condition in policies::condition(),
        calls in prop::collection::vec(policies::call(), 20),
    ) {
        let rules = |stage: &str| serde_json::json!({stage: [{"conditions": [condition]}]});
        let mut tools: Value = ["require", "deny_if"].into_iter().map(|s| (s, rules(s))).collect();
        tools[policies::WRITER] = policies::writer();
        let lists = policies::lists();
        let written = serde_json::json!({"version": 1, "default": "deny", "lists": lists, "tools": tools});
        let policy = load(&written.to_string());
        for ((_, call), name) in calls.iter().flat_map(|call| [(call, "require"), (call, "deny_if")]) {
            let verdict = judge_generated(&policy, name, call);
            let expected = reference::judge(&written, name, call).0;
            prop_assert_eq!(verdict.ruling.decision, expected, "{} {} on {}", name, condition, call);
        }
    }
}
