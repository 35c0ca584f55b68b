//! The edges of forms, lookups, `any` and `all`, and the map form of `allowed_args`.

use super::loading::rejects;
use super::operators::on_arguments;
use super::{judge_call, load};
use crate::policy::Truth::{False, True, Unknown};

/// What a limit charges, or the reason for its denial.
fn amount(increment_from: &str, arguments: &str) -> String {
    let limit = format!("{{counter: c, window: day, max: 1, increment_from: {increment_from}}}");
    let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {{limits: [{limit}]}}"));
    let verdict = judge_call(&policy, "t", arguments);
    verdict.limits.first().map_or(verdict.ruling.reason, |applied| applied.amount.to_string())
}

#[test]
fn a_numeric_form_is_unknown_if_any_part_is() {
    for form in ["max", "min", "sum"] {
        let test = format!("path: {{{form}: [args.a, args.b]}}, op: lte, value: 5");
        on_arguments(&test, True, &[r#"{"a": "2", "b": -3}"#]);
        on_arguments(&test, Unknown, &[r#"{"a": 9}"#, r#"{"a": 1, "b": "x"}"#]);
    }
    on_arguments("path: {abs: args.a}, op: lte, value: 5", False, &[r#"{"a": -6}"#]);
    on_arguments("path: {abs: args.a}, op: lte, value: 5", Unknown, &["{}"]);
    let total = "path: {sum: ['args.a[*]']}, op: lte, value: 5";
    on_arguments(total, False, &[r#"{"a": [3, 3]}"#]);
    on_arguments(total, Unknown, &[r#"{"a": []}"#]);
}

#[test]
fn first_skips_only_what_is_absent() {
    let test = "path: {first: [args.a.x, args.b]}, op: eq, value: 1";
    on_arguments(test, True, &[r#"{"b": 1}"#, r#"{"a": {"x": null}, "b": 1}"#]);
    on_arguments(test, False, &["{}", r#"{"a": {"x": 0}, "b": 1}"#]);
    on_arguments(test, Unknown, &[r#"{"a": 5, "b": 1}"#, r#"{"a": {"X": 0}, "b": 1}"#]);
}

#[test]
fn a_capture_needs_matches_that_agree() {
    let test = r"path: {capture: 'at ([\d,]+)', from: args.a, drop: ','}, op: eq, value: 1500";
    on_arguments(test, True, &[r#"{"a": "at 1,500"}"#, r#"{"a": "at 1,500, or at 1500"}"#]);
    on_arguments(
        test,
        Unknown,
        &["{}", r#"{"a": 1500}"#, r#"{"a": "no"}"#, r#"{"a": "at 1500 at 1"}"#],
    );
    let optional = "path: {capture: '^(x)?y', from: args.a}, op: eq, value: ''";
    on_arguments(optional, Unknown, &[r#"{"a": "y"}"#]);
}

#[test]
fn a_lookup_needs_text_or_a_number_that_servers_do_not_round() {
    let test = "path: 'args.a[args.k].p', op: exists";
    on_arguments(
        test,
        True,
        &[r#"{"a": {"17": {"p": 1}}, "k": 17.0}"#, r#"{"a": [0, {"p": 1}], "k": 1}"#],
    );
    on_arguments(test, False, &[r#"{"a": {"17": {"p": 1}}, "k": "017"}"#, r#"{"k": "x"}"#]);
    let unclear =
        ["{}", r#"{"k": true}"#, r#"{"a": {"X": 1}, "k": "x"}"#, r#"{"k": 1234567890123456789.0}"#];
    on_arguments(test, Unknown, &unclear);
    on_arguments(
        r#"path: 'args.a[args["k]"]]', op: exists"#,
        True,
        &[r#"{"a": {"x": 1}, "k]": "x"}"#],
    );
}

#[test]
fn only_the_factors_of_an_amount_and_the_parts_of_a_sum_need_a_sign() {
    let sell = "[{abs: args.n}, {max: [{first: [args.limit, 0]}, args.quote]}]";
    assert_eq!(amount(sell, r#"{"n": -10, "limit": 0.01, "quote": 200}"#), "2000");
    assert_eq!(amount(sell, r#"{"n": 10, "limit": -5, "quote": 200}"#), "2000");
    assert!(amount(sell, r#"{"n": 0, "quote": 200}"#).contains("got 0 at abs(args.n)"));
    assert!(amount(sell, r#"{"n": 1}"#).contains("got nothing at args.quote"));
    assert_eq!(amount("{sum: [args.a, args.b]}", r#"{"a": 5, "b": 0}"#), "5");
    assert!(
        amount("{abs: {sum: [args.a, args.b]}}", r#"{"a": 5, "b": -4}"#).contains("-4 at args.b")
    );
    assert_eq!(amount("[{abs: 'args.legs[*]'}, 2]", r#"{"legs": [5, -4]}"#), "18");
}

#[test]
fn any_is_true_by_one_member_and_false_only_by_all() {
    let any = "any: [{path: args.a, op: eq, value: 1}, {path: args.b, op: eq, value: 1}]";
    on_arguments(any, True, &[r#"{"a": "x", "b": 1}"#]);
    on_arguments(any, False, &[r#"{"a": 2}"#]);
    on_arguments(any, Unknown, &[r#"{"a": "x", "b": 2}"#]);
}

#[test]
fn an_object_that_allowed_args_names_must_be_one() {
    let rules = "{allowed_args: {args.order: [n], 'args.legs[*]': [n]}}";
    let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {rules}"));
    let reason = |arguments| judge_call(&policy, "t", arguments).ruling.reason;
    assert_eq!(reason(r#"{"other": 1, "order": {"n": 1}, "legs": [{"n": 1}, null]}"#), "");
    assert!(reason(r#"{"order": {"N": 1}}"#).contains(r#""N" is not allowed in args.order"#));
    assert!(reason(r#"{"legs": [{}, {"m": 1}]}"#).contains(r#""m" is not allowed"#));
    assert!(reason(r#"{"order": "{\"m\": 1}"}"#).contains("must be an object"));
    assert!(reason(r#"{"Order": {"m": 1}}"#).contains("a variant"));
}

#[test]
fn a_mistake_in_a_form_or_a_group_is_named() {
    let nested = |open: &str, inner: &str, close: &str, depth| {
        open.repeat(depth) + inner + &close.repeat(depth)
    };
    let deep_form =
        |depth| format!("path: {}, op: lt, value: 1", nested("{abs: ", "args.a", "}", depth));
    let deep_group = |depth| nested("any: [{", "path: args.a, op: exists", "}]", depth);
    on_arguments(&deep_form(8), True, &[r#"{"a": 0}"#]);
    on_arguments(&deep_group(8), False, &["{}"]);
    let cases = [
        (&*deep_form(9), "more than 8 deep"),
        (&deep_group(9), "more than 8 deep"),
        (&format!("path: '{}', op: exists", nested("args[", "args.a", "]", 9)), "more than 8 deep"),
        ("any: []", "no condition"),
        ("any: [{path: args.a, op: exists}], all: []", "both given"),
        ("all: [{path: args.a, op: exists}], op: eq", "unknown key \"op\""),
        ("path: {abs: args.a, max: [args.b]}, op: lt, value: 1", "exactly one of"),
        ("path: {max: args.a}, op: lt, value: 1", "expected a list"),
        ("path: {max: [1, 2]}, op: lt, value: 1", "needs a path"),
        ("path: {abs: args.a, drop: x}, op: lt, value: 1", "only \"capture\""),
        ("path: {abs: args.a}, op: eq, value: x", "compared with numbers"),
        ("path: {abs: args.a}, op: lt, value: 1, default: 0", "cannot have a \"default\""),
        ("path: {first: ['args.a[*]']}, op: exists", "cannot have a [*]"),
        ("path: {capture: 'a', from: args.a}, op: exists", "exactly one group"),
        ("path: {capture: '(a)'}, op: exists", "\"from\" is missing"),
        ("path: 'args.a[args.b[*]]', op: exists", "cannot have a [*]"),
    ];
    for (condition, words) in cases {
        rejects(&format!("deny_if: [{{ conditions: [{{ {condition} }}] }}]"), words);
    }
    rejects("allowed_args: {params: [a]}", "did you mean \"args.params\"");
    rejects("allowed_args: {caller.claims: [a]}", "into the arguments");
}
