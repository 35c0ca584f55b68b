use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::authoring::ToolList;
use crate::authoring::record::{Contact, ScanRecord};
use crate::document::Source;
use crate::mcp::Message;
use crate::policy::{Decision, Policy, Tracer};
use crate::testing::{any_json, seeded};

fn recommend(tools: Value, approvals: bool) -> Recommendation {
    let mut options = Options::default();
    options.approvals = approvals;
    record(tools, options).policy
}

fn record(tools: Value, options: Options) -> ScanRecord {
    ScanRecord::new(&ToolList::from_value(tools).unwrap(), Contact::default(), options)
}

fn load(recommendation: &Recommendation) -> Policy {
    let text = recommendation.to_string();
    let loaded = Policy::load(&Source::new("policy.json", &text));
    let (policy, warnings) = loaded.unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
    assert!(warnings.is_empty(), "{warnings:?}");
    policy
}

/// The decision, and the `max` of each limit that the call would be charged to.
fn decide(policy: &Policy, name: &str, arguments: Value) -> (Decision, Vec<String>) {
    let params = json!({ "name": name, "arguments": arguments });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let body = body.to_string();
    let json = Message::index(body.as_bytes()).unwrap();
    let verdict =
        policy.judge(&Message::read(&json).unwrap(), &Default::default(), &mut Tracer::on());
    (verdict.ruling.decision, verdict.limits.iter().map(|due| due.limit.max.to_string()).collect())
}

fn named(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "name": name })).collect()
}

#[test]
fn each_category_gets_its_rule_and_the_rest_is_denied() {
    let tools = named(&["get_page", "add_page", "run_job", "zzz", "delete_page"]);
    for (approvals, stopped) in [(false, Decision::Deny), (true, Decision::Approve)] {
        let policy = load(&recommend(tools.clone(), approvals));
        for (name, decision, limits) in [
            ("get_page", Decision::Allow, ""),
            ("add_page", Decision::Allow, "30"),
            ("run_job", Decision::Allow, "10"),
            ("zzz", stopped, ""),
            ("delete_page", stopped, ""),
            ("get_other", Decision::Deny, ""),
        ] {
            let (found, dues) = decide(&policy, name, json!({}));
            assert_eq!((found, dues.concat().as_str()), (decision, limits), "{name}");
        }
        let policy = load(&recommend(named(&["pay_bill"]), approvals));
        assert_eq!(decide(&policy, "pay_bill", json!({})).0, stopped);
    }
}

#[test]
fn a_tool_with_many_operations_is_allowed_the_harmless_ones_by_name() {
    let action = json!({ "enum": ["list", "add", "purge", "zzz"], "default": "purge" });
    let tools = json!([{ "name": "notes", "inputSchema": { "properties": { "action": action } } }]);
    for (approvals, stopped) in [(false, Decision::Deny), (true, Decision::Approve)] {
        let policy = load(&recommend(tools.clone(), approvals));
        let decide = |action: Value| decide(&policy, "notes", json!({ "action": action }));
        assert_eq!(decide(json!("list")), (Decision::Allow, vec![]));
        assert_eq!(decide(json!("add")), (Decision::Allow, vec!["30".to_owned()]));
        for action in [json!("purge"), json!("zzz"), json!("LIST"), json!(["list"]), json!(null)] {
            assert_eq!(decide(action.clone()).0, stopped, "{action}");
        }
    }
}

#[test]
fn no_name_lets_a_server_permit_other_tools() {
    let policy = load(&recommend(named(&["get_*", "get_a,wipe", " get_b", "", "get_c"]), false));
    for name in ["get_and_wipe", "get_*", "get_a", "wipe", "get_b"] {
        assert_eq!(decide(&policy, name, json!({})).0, Decision::Deny, "{name}");
    }
    assert_eq!(decide(&policy, "get_c", json!({})).0, Decision::Allow);
}

#[test]
fn of_two_tools_with_one_name_the_riskier_decides() {
    let tools = json!([{ "name": "get_x" }, { "name": "get_x", "description": "Deletes x." }]);
    assert_eq!(decide(&load(&recommend(tools, false)), "get_x", json!({})).0, Decision::Deny);
}

#[test]
fn an_execute_tool_is_held_to_its_schema_and_to_no_more() {
    let schema = json!({
        "additionalProperties": false,
        "required": ["preset", "job.id"],
        "$defs": { "Preset": { "enum": ["fast", "slow"] } },
        "properties": {
            "preset": { "$ref": "#/$defs/Preset" },
            "job.id": { "type": "string" },
            "days": { "anyOf": [{ "type": "integer", "exclusiveMinimum": 0, "maximum": 30 }, { "type": "null" }] },
            "note": { "type": "string", "maxLength": 3 },
        },
    });
    let policy = load(&recommend(json!([{ "name": "run_job", "inputSchema": schema }]), false));
    for (argument, value, expected) in [
        ("preset", json!("slow"), Decision::Allow),
        ("preset", json!("reckless"), Decision::Deny),
        ("job.id", json!(null), Decision::Deny),
        ("days", json!(null), Decision::Allow),
        ("days", json!(30), Decision::Allow),
        ("days", json!(31), Decision::Deny),
        ("days", json!(0), Decision::Deny),
        ("note", json!("abc"), Decision::Allow),
        ("note", json!("abcd"), Decision::Deny),
        ("extra", json!(1), Decision::Deny),
    ] {
        let mut arguments = json!({ "preset": "fast", "job.id": "7" });
        arguments[argument] = value;
        assert_eq!(decide(&policy, "run_job", arguments.clone()).0, expected, "{arguments}");
    }
}

fn any_argument() -> impl Strategy<Value = Value> {
    let keyword =
        "type|enum|const|default|minimum|exclusiveMaximum|maxLength|maxItems|anyOf|\\$ref";
    let kind = "string|integer|number|array|boolean".prop_map(Value::from);
    let value = prop_oneof![any_json(), kind.clone(), (0..9).prop_map(Value::from)];
    (kind, prop::collection::vec((keyword, value), 0..4)).prop_map(|(kind, keywords)| {
        Value::from_iter([("type".to_owned(), kind)].into_iter().chain(keywords))
    })
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn whatever_operations_a_tool_has_the_policy_loads(
        name in "[a-b ~/é]{1,3}",
        choices in prop::collection::vec("(get|add|drop|)[_*, \"]{0,2}", 0..4),
        default in any_json(),
        approvals: bool,
    ) {
        let schema = json!({ "properties": { "action": { "enum": choices, "default": default } } });
        load(&recommend(json!([{ "name": name, "inputSchema": schema }]), approvals));
    }

    #[test]
    fn whatever_a_server_lists_the_policy_loads(
        name in "run_[a-bA*, ~/\\x01é]{0,3}",
        arguments in prop::collection::vec(("[aA.*\\[\" é]{0,2}", any_argument()), 0..4),
        is_closed: bool,
    ) {
        let required: Vec<_> = arguments.iter().step_by(2).map(|(name, _)| name.clone()).collect();
        let properties = Value::from_iter(arguments);
        let schema = json!({ "properties": properties, "required": required, "additionalProperties": !is_closed });
        let policy = load(&recommend(json!([{ "name": name, "inputSchema": schema }]), false));
        prop_assert_eq!(policy.names_tool(&name), can_name(&name));
    }
}
