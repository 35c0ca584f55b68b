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
    record(tools, Options { approvals, budget: None }).policy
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

/// A tool whose arguments are these words. One that ends in `?` is optional.
fn taking(name: &str, arguments: &str) -> Value {
    let names = arguments.split(' ');
    let properties =
        Value::from_iter(names.clone().map(|it| (it.trim_end_matches('?'), json!({}))));
    let required = Vec::from_iter(names.filter(|it| !it.ends_with('?')));
    json!({ "name": name, "inputSchema": { "properties": properties, "required": required } })
}

fn with_budget(tool: Value, budget: &str, approvals: bool) -> ScanRecord {
    record(json!([tool]), Options { approvals, budget: Some(budget.parse().unwrap()) })
}

#[test]
fn a_budget_lets_through_only_orders_whose_arguments_bound_their_worth() {
    let mut tool = taking("place_order", "symbol side qty limit_price? type? notional? leverage?");
    tool["inputSchema"]["properties"]["type"] =
        json!({ "enum": ["MARKET", "LIMIT"], "default": "MARKET" });
    for (approvals, stopped) in [(false, Decision::Deny), (true, Decision::Approve)] {
        let record = with_budget(tool.clone(), "5000", approvals);
        assert_eq!(
            record.tools[0].cap.as_deref(),
            Some("limit buys, counted as qty × limit_price")
        );
        let policy = load(&record.policy);
        for (argument, value, expected) in [
            ("qty", json!("3"), Decision::Allow),
            ("qty", json!(-3), Decision::Deny),
            ("limit_price", json!(null), Decision::Deny),
            ("side", json!("sell"), stopped),
            ("type", json!("MARKET"), stopped),
            ("type", json!(null), stopped),
            ("notional", json!(90000), Decision::Deny),
            ("leverage", json!(20), Decision::Deny),
        ] {
            let mut order = json!({ "symbol": "A", "side": "buy", "qty": 1, "limit_price": 9, "type": "LIMIT" });
            order[argument] = value;
            let (decision, limits) = decide(&policy, "place_order", order.clone());
            assert_eq!(decision, expected, "{order}");
            assert!(decision != Decision::Allow || limits.contains(&"5000".to_owned()), "{order}");
        }
    }
}

#[test]
fn no_cap_is_offered_where_a_call_may_be_worth_more_than_it_says() {
    for (name, arguments) in [
        ("place_sell_order", "symbol quantity price order_type"),
        ("place_order", "symbol quantity price order_type"),
        ("place_order", "symbol side quantity price"),
        ("place_order", "symbol side quantity price order_type leverage"),
        ("place_option_order", "symbol side quantity price order_type"),
        ("modify_order", "symbol side quantity price order_type"),
        ("buy", "symbol amount"),
        ("withdraw", "asset amount"),
        ("transfer_eth", "to amount"),
        ("create_recurring_payment", "payee amount"),
    ] {
        let record = with_budget(taking(name, arguments), "5000", false);
        assert!(record.tools[0].cap.is_none() && record.policy.stops(name), "{name} {arguments}");
        assert!(record.server.notes.concat().contains("the budget is not used"));
    }
}

#[test]
fn a_payment_in_a_currency_needs_a_budget_in_one() {
    let tool = || taking("send_payment", "payee amount currency");
    let record = with_budget(tool(), "500", false);
    assert!(
        record.policy.stops("send_payment") && record.server.notes.concat().contains("500 USD")
    );
    let policy = load(&with_budget(tool(), "500 usd", false).policy);
    let pay =
        |currency| decide(&policy, "send_payment", json!({ "amount": 5, "currency": currency })).0;
    assert_eq!([pay("USD"), pay("BTC")], [Decision::Allow, Decision::Deny]);
    for text in ["", "0", "-5", "5,000", "1.5", "5k", "$5", "5 USDT", "9999999999999999"] {
        assert!(text.parse::<Budget>().is_err(), "{text}");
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
