//! Random policies and calls, drawn from so few names and values that they often meet.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const PATTERNS: [&str; 9] =
    ["get", "put", "Get", "get_all", "get*", "*_all", "*", "get, put", "put, *t_*"];
const NAMES: [&str; 10] =
    ["get", "get", "put", "put", "get_all", "put_all", "Get", "PUT", " get", "other"];
const PATHS: [&str; 13] = [
    "args.a",
    "args.a",
    "args.a",
    "args.b",
    "args.b",
    "args.c.a",
    "args.c[0]",
    "args.c[*]",
    "args.c[*].a",
    "args.c[args.b]",
    "caller.id",
    "memory.m",
    "memory.k[args.b]",
];
pub(crate) const APPROVERS: [&str; 2] = ["ann", "bob"];
const TEXTS: [&str; 9] = ["", "x", "X", "xy", "yx", "2", "1.5", "a", " x"];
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

/// Midnight in UTC on Tuesday, 1 January 2030.
pub(crate) const NEW_YEAR_MS: u64 = 1_893_456_000_000;
pub(crate) const HOUR_MS: u64 = 3_600_000;

/// The `lists` of every policy.
pub(crate) fn lists() -> Value {
    json!({"names": ["x", "2", "Xy"], "folders": ["/srv/x", "srv"], "hosts": ["*.a.test"]})
}

/// The tool that makes the notes that conditions read. Its entry is the last.
pub(crate) const WRITER: &str = "write";

/// Its arguments say which note to make, and its value. Without a value, the note is unknown.
pub(crate) fn writer() -> Value {
    let unkeyed = json!([{"path": "args.key", "op": "exists", "value": false}]);
    json!({"remember": [
        {"as": "m", "for": "1h", "value": "args.value", "when": unkeyed},
        {"as": "k", "for": "1h", "value": "args.value", "key": "args.key"},
    ]})
}

/// The notes of a [`call`]: each one's key if it has one, and its value or `null` if it is unknown.
pub(crate) fn notes(call: &Value) -> Vec<(Option<&str>, &Value)> {
    let keyed = call["memory"]["k"].as_object().into_iter().flatten();
    let keyed = keyed.map(|(key, value)| (Some(key.as_str()), value));
    call["memory"].get("m").map(|value| (None, value)).into_iter().chain(keyed).collect()
}

/// A policy that loads. It may extend another, and then one of the two may be in shadow mode.
pub(crate) fn policy() -> impl Strategy<Value = Value> {
    let whole = || {
        file().prop_map(|mut file| {
            file["tools"][WRITER] = writer();
            merge((file, json!({"lists": lists()})))
        })
    };
    let extending = (whole(), file(), 0..6).prop_map(|(mut base, mut own, shadowed)| {
        match shadowed {
            0 => base["mode"] = "shadow".into(),
            1 => own["mode"] = "shadow".into(),
            _ => {}
        }
        merge((own, json!({"extends": [base]})))
    });
    prop_oneof![4 => whole(), 1 => extending]
}

fn file() -> impl Strategy<Value = Value> {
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

/// A tool's name, and `{"args": ..., "caller": {"id": ...}, "now": ..., "memory": ...}`.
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
    let now = (0..8_u64, select(&[0, 3, 9, 14, 16, 21, 22]))
        .prop_map(|(day, hour)| NEW_YEAR_MS + (day * 24 + hour) * HOUR_MS);
    let keyed = vec![sometimes(0.7, "x", scalar()), sometimes(0.7, "2", scalar())];
    let memory = (sometimes(0.7, "m", scalar()), sometimes(0.9, "k", keyed.prop_map(merge_all)));
    let call = (args, select(&TEXTS[1..]), now, memory.prop_map(merge)).prop_map(|(args, id, now, memory)| {
        json!({"args": args, "caller": {"id": id}, "now": now, "memory": memory})
    });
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
    let allowed = select(vec![
        json!(["a", "b"]),
        json!(["a", "b", "c"]),
        json!([]),
        json!({"args.c": ["a"]}),
        json!({"args": ["a", "c"], "args.c[*]": ["A"]}),
    ]);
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
    let increments = prop_oneof![
        3 => select(increments),
        1 => form().prop_map(|form| json!({"increment_from": [form, 2]})),
    ];
    let base = (select(&["m", "n"]), select(&["minute", "hour"]), 0..6).prop_map(
        |(counter, window, max)| json!({"counter": counter, "window": window, "max": max}),
    );
    let keys = vec![json!("args"), json!("args.b"), json!(["args.a", "args.c[*]"])];
    let per = sometimes(0.2, "per", select(keys));
    let when = sometimes(0.3, "when", condition().prop_map(|one| json!([one])));
    vec![base.boxed(), increments.boxed(), when, shadow(), per].prop_map(merge_all)
}

pub(crate) fn condition() -> BoxedStrategy<Value> {
    let leaf = || prop_oneof![12 => comparison(), 1 => during()];
    let group = |member: BoxedStrategy<Value>| {
        (select(&["any", "any", "all"]), vec(member, 1..3)).prop_map(|(key, all)| json!({key: all}))
    };
    let member = prop_oneof![3 => leaf(), 1 => group(leaf().boxed())];
    prop_oneof![6 => leaf(), 1 => group(member.boxed())].boxed()
}

fn during() -> impl Strategy<Value = Value> {
    let parts = vec![
        select(&["UTC", "UTC", "Etc/GMT+5"]).prop_map(|zone| json!({"zone": zone})).boxed(),
        sometimes(0.5, "days", select(&["mon-fri", "sat-tue", "wed"]).prop_map(|it| json!([it]))),
        sometimes(0.7, "from", select(&["09:00", "22:00"]).prop_map(Value::from)),
        sometimes(0.7, "to", select(&["03:00", "16:00"]).prop_map(Value::from)),
        sometimes(0.3, "except", Just(json!(["2030-01-02"]))),
    ];
    parts.prop_map(|parts| json!({"path": "now", "op": "during", "value": merge_all(parts)}))
}

/// A form that can give a number.
fn form() -> BoxedStrategy<Value> {
    let path = || {
        select(&["args.a", "args.a", "args.b", "args.c.a", "memory.k[args.b]"])
            .prop_map(Value::from)
    };
    let around = |part: BoxedStrategy<Value>| {
        let second = prop_oneof![path(), number(), Just(json!(["args.a", "args.b"]))];
        prop_oneof![
            1 => part.clone().prop_map(|part| json!({"abs": part})),
            4 => (select(&["max", "min", "sum", "first"]), part, second)
                .prop_map(|(name, first, second)| json!({name: [first, second]})),
        ]
    };
    let of_lists = vec![json!({"sum": ["args.c[*]"]}), json!({"max": [{"abs": "args.c[*]"}, 1]})];
    let digit = json!({"capture": "([0-9.]+)", "from": "args.a", "drop": "."});
    let inner =
        prop_oneof![4 => around(path().boxed()), 1 => select(of_lists), 1 => Just(digit)].boxed();
    prop_oneof![2 => inner.clone(), 1 => around(inner)].boxed()
}

fn comparison() -> BoxedStrategy<Value> {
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
        json!({"op": "in", "value_from": "lists.names"}),
        json!({"op": "not_in", "value_from": "lists.names"}),
        json!({"op": "path_within", "value_from": "lists.folders"}),
        json!({"op": "host_in", "value_from": "lists.hosts"}),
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
    let test = test.boxed();
    let texts = vec![
        json!({"capture": "([xy])", "from": "args.a"}),
        json!({"capture": "^(.*)x$", "from": "args.c[*]"}),
        json!({"first": ["args.a", "args.b"]}),
    ];
    let of_text =
        (select(texts), test.clone().prop_filter("no default", |it| it["default"].is_null()))
            .prop_map(|(path, test)| merge((test, json!({"path": path}))));
    let of_number =
        (form(), ordering(), number(), 0..4).prop_map(|(form, op, value, side)| match side {
            0 => json!({"path": "args.b", "op": op, "value_from": form}),
            _ => json!({"path": form, "op": op, "value": value}),
        });
    let path = select(&PATHS).prop_map(|path| json!({"path": path}));
    let parts = vec![path.boxed(), test, sometimes(0.2, "ignore_case", Just(json!(true)))];
    let factors = select(vec![json!(["args.a", "args.b"]), json!(["args.a", 2])]);
    let product = (factors, ordering(), number())
        .prop_map(|(path, op, value)| json!({"path": path, "op": op, "value": value}));
    prop_oneof![9 => parts.prop_map(merge_all), 1 => product, 1 => of_text, 2 => of_number].boxed()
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
