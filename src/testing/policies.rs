//! Random policies and calls, drawn from so few names and values that they often meet.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const PATTERNS: [&str; 9] =
    ["get", "put", "Get", "get_all", "get*", "*_all", "*", "get, put", "put, *t_*"];
const NAMES: [&str; 10] =
    ["get", "get", "put", "put", "get_all", "put_all", "Get", "PUT", " get", "other"];
const PATHS: [&str; 10] = [
    "args.a",
    "args.a",
    "args.a",
    "args.b",
    "args.b",
    "args.c.a",
    "args.c[0]",
    "args.c[*]",
    "args.c[*].a",
    "caller.id",
];
pub(crate) const APPROVERS: [&str; 2] = ["ann", "bob"];
const TEXTS: [&str; 7] = ["", "x", "X", "xy", "yx", "2", "1.5"];
const PLACES: [&str; 15] = [
    "/srv",
    "/srv/x",
    "/SRV/x",
    "/srv/../x",
    "/srvx",
    "srv/x",
    "../x",
    "../a/srv/x",
    "/../srv",
    "~/x",
    "https://a.test/x",
    "HTTP://B.A.test.:80",
    "https://xa.test",
    "https://a.test@b.test",
    "ftp://a.test",
];

/// A policy that loads.
pub(crate) fn policy() -> impl Strategy<Value = Value> {
    let list = || {
        let patterns: Vec<_> = PATTERNS.into_iter().filter(|key| !key.contains(',')).collect();
        select(patterns).prop_map(|pattern| json!([pattern]))
    };
    let all_tools = (rules(), sometimes(0.4, "except", list())).prop_map(merge);
    let tools = vec((select(&PATTERNS), rules()), 1..4).prop_map(Value::from_iter);
    let base = (select(&["allow", "deny"]), tools)
        .prop_map(|(default, tools)| json!({"version": "1", "default": default, "tools": tools}));
    let rest = (sometimes(0.15, "hide", list()), sometimes(0.25, "all_tools", all_tools));
    (base, rest.prop_map(merge)).prop_map(merge)
}

/// A tool's name, and `{"args": ..., "caller": {"id": ...}}`.
pub(crate) fn call() -> impl Strategy<Value = (&'static str, Value)> {
    let object = || (sometimes(0.9, "a", scalar()), sometimes(0.1, "A", scalar())).prop_map(merge);
    let list = || vec(scalar(), 0..3).prop_map(Value::from);
    let flat = || prop_oneof![5 => scalar(), 1 => list()];
    let objects = vec(object(), 0..3).prop_map(Value::from);
    let parts = vec![
        sometimes(0.85, "a", flat()),
        sometimes(0.75, "b", flat()),
        sometimes(0.6, "c", prop_oneof![scalar(), list(), object(), objects]),
        sometimes(0.04, "B", scalar()),
    ];
    let args = prop_oneof![15 => parts.prop_map(merge_all), 1 => Just(Value::Null)];
    let call = (args, select(&TEXTS[1..]))
        .prop_map(|(args, caller)| json!({"args": args, "caller": {"id": caller}}));
    (select(&NAMES), call)
}

/// The JSON-RPC request for a [`call`].
pub(crate) fn request(name: &str, call: &Value) -> String {
    let params = json!({"name": name, "arguments": call["args"]});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

pub(crate) fn rules() -> impl Strategy<Value = Value> {
    let predicates = || {
        let conditions =
            prop_oneof![12 => vec(condition(), 1), 4 => vec(condition(), 2), 1 => Just(vec![])];
        let predicate = conditions.prop_map(|conditions| json!({"conditions": conditions}));
        vec((predicate, shadow()).prop_map(merge), 1..3).prop_map(Value::from)
    };
    let actions = select(&["allow", "allow", "allow", "deny", "require_approval"]);
    let allowed = select(vec![json!(["a", "b"]), json!(["a", "b", "c"]), json!([])]);
    let parts = vec![
        sometimes(0.4, "action", actions.prop_map(Value::from)),
        sometimes(0.1, "allowed_args", allowed),
        sometimes(0.3, "require", predicates()),
        sometimes(0.3, "deny_if", predicates()),
        sometimes(0.3, "approve_if", predicates()),
        sometimes(0.25, "approval", select(&APPROVERS).prop_map(|it| json!({"approvers": [it]}))),
        sometimes(0.25, "limits", vec(limit(), 1..3).prop_map(Value::from)),
    ];
    parts.prop_map(merge_all)
}

pub(crate) fn limit() -> impl Strategy<Value = Value> {
    let increments = vec![
        json!({}),
        json!({}),
        json!({"increment": 2}),
        json!({"increment_from": "args.a"}),
        json!({"increment_from": ["args.a", "args.b"]}),
        json!({"increment_from": ["args.c[*]", 2]}),
    ];
    let base = (select(&["m", "n"]), select(&["minute", "hour"]), 0..6).prop_map(
        |(counter, window, max)| json!({"counter": counter, "window": window, "max": max}),
    );
    let when = sometimes(0.3, "when", condition().prop_map(|one| json!([one])));
    vec![base.boxed(), select(increments).boxed(), when, shadow()].prop_map(merge_all)
}

pub(crate) fn condition() -> BoxedStrategy<Value> {
    let ordering = || select(&["lt", "lte", "gt", "gte"]);
    let with = |(op, value): (&str, Value)| json!({"op": op, "value": value});
    let comparable = prop_oneof![number(), text(), any::<bool>().prop_map(Value::from)];
    let list = prop_oneof![vec(number(), 1..3), vec(text(), 1..3)].prop_map(Value::from);
    let others = vec![
        json!({"op": "exists"}),
        json!({"op": "exists", "value": false}),
        json!({"op": "regex", "value": "^x"}),
        json!({"op": "regex", "value": "^[xy]+$"}),
        json!({"op": "regex", "value": r"(?-u:\b)x|[0-9]$"}),
        json!({"op": "max_length", "value": 1}),
        json!({"op": "max_length", "value": 2}),
        json!({"op": "path_within", "value": "/srv"}),
        json!({"op": "path_within", "value": ["/srv/x", "srv"]}),
        json!({"op": "path_within", "value": ["srv", "../x"]}),
        json!({"op": "host_in", "value": ["a.test"]}),
        json!({"op": "host_in", "value": ["*.a.test", "b.test"]}),
    ];
    let relations = ["eq", "neq", "in", "not_in", "lt", "gte", "contains", "starts_with"];
    let test = prop_oneof![
        3 => (select(&["eq", "neq", "contains"]), comparable).prop_map(with),
        2 => (select(&["in", "not_in"]), list).prop_map(with),
        3 => (ordering(), number()).prop_map(with),
        1 => (ordering(), number(), number())
            .prop_map(|(op, value, default)| json!({"op": op, "value": value, "default": default})),
        1 => (select(&["eq", "neq", "ends_with"]), text(), text())
            .prop_map(|(op, value, default)| json!({"op": op, "value": value, "default": default})),
        1 => (select(&["starts_with", "ends_with"]), text()).prop_map(with),
        4 => select(others),
        2 => (select(relations.to_vec()), select(&["args.b", "args.c", "caller.id"]))
            .prop_map(|(op, path)| json!({"op": op, "value_from": path})),
    ];
    let path = select(&PATHS).prop_map(|path| json!({"path": path}));
    let parts = vec![path.boxed(), test.boxed(), sometimes(0.2, "ignore_case", Just(json!(true)))];
    let factors = select(vec![json!(["args.a", "args.b"]), json!(["args.a", 2])]);
    let product = (factors, ordering(), number())
        .prop_map(|(path, op, value)| json!({"path": path, "op": op, "value": value}));
    prop_oneof![9 => parts.prop_map(merge_all), 1 => product].boxed()
}

/// Halves, which a double holds and multiplies exactly.
fn number() -> impl Strategy<Value = Value> {
    select(&[-1.0, 0.0, 1.0, 1.5, 2.0, 3.0]).prop_map(Value::from)
}

fn text() -> impl Strategy<Value = Value> {
    select(&TEXTS).prop_map(Value::from)
}

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        5 => number(),
        4 => text(),
        2 => select(&PLACES).prop_map(Value::from),
        1 => select(vec![json!(true), json!(false), json!(null)]),
    ]
}

fn shadow() -> BoxedStrategy<Value> {
    sometimes(0.08, "mode", Just(json!("shadow")))
}

/// An object with this one key, or an empty one.
fn sometimes(
    chance: f64,
    key: &'static str,
    value: impl Strategy<Value = Value> + 'static,
) -> BoxedStrategy<Value> {
    let member = prop::option::weighted(chance, value);
    member.prop_map(move |value| value.map(|value| (key, value)).into_iter().collect()).boxed()
}

fn merge((a, b): (Value, Value)) -> Value {
    merge_all(vec![a, b])
}

fn merge_all(objects: Vec<Value>) -> Value {
    objects.iter().flat_map(|object| object.as_object().unwrap().clone()).collect()
}
