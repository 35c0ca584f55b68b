mod loading;
mod names;
mod operators;
mod reference;

use proptest::prelude::*;
use serde_json::Value;

use super::{Policy, Tracer, Verdict};
use crate::document::Source;
use crate::mcp::Message;
use crate::testing::{policies, seeded};

fn load(text: &str) -> Policy {
    Policy::load(&Source::new("policy", text)).unwrap_or_else(|errors| panic!("{errors}")).0
}

fn judge(policy: &Policy, body: &str, caller: &str) -> Verdict {
    let json = Message::index(body.as_bytes()).unwrap();
    policy.judge(&Message::read(&json).unwrap(), caller, &mut Tracer::default())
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
            let request = policies::request(name, &call);
            let verdict = judge(&policy, &request, call["caller"]["id"].as_str().unwrap());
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
        let tools: Value = ["require", "deny_if"].into_iter().map(|s| (s, rules(s))).collect();
        let written = serde_json::json!({"version": 1, "default": "deny", "tools": tools});
        let policy = load(&written.to_string());
        for ((_, call), name) in calls.iter().flat_map(|call| [(call, "require"), (call, "deny_if")]) {
            let request = policies::request(name, call);
            let verdict = judge(&policy, &request, call["caller"]["id"].as_str().unwrap());
            let expected = reference::judge(&written, name, call).0;
            prop_assert_eq!(verdict.ruling.decision, expected, "{} {} on {}", name, condition, call);
        }
    }
}
