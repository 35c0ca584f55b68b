//! The edges of each operator. A row is a condition, then arguments and the truth that they give.

use super::{judge_call, load};
use crate::policy::Truth::{self, False, True, Unknown};

/// Whether a call with these arguments gets past the condition as a `require` and as a `deny_if`.
fn passes(condition: &str, arguments: &str) -> [bool; 2] {
    ["require", "deny_if"].map(|stage| {
        let rules = format!("{{ {stage}: [{{ conditions: [{{ {condition} }}] }}] }}");
        let policy = load(&format!("version: 1\ndefault: allow\nall_tools: {rules}"));
        judge_call(&policy, "t", arguments).ruling.allows()
    })
}

#[track_caller]
pub(super) fn on_arguments(condition: &str, truth: Truth, each: &[&str]) {
    for arguments in each {
        let expected = [truth == True, truth == False];
        assert_eq!(passes(condition, arguments), expected, "{condition} on {arguments}");
    }
}

/// Tries each value as the argument `x`.
#[track_caller]
fn on(test: &str, truth: Truth, values: &[&str]) {
    for value in values {
        on_arguments(&format!("path: args.x, {test}"), truth, &[&format!(r#"{{"x": {value}}}"#)]);
    }
}

#[track_caller]
fn on_text(test: &str, truth: Truth, texts: &[&str]) {
    for text in texts {
        on(test, truth, &[&serde_json::to_string(text).unwrap()]);
    }
}

#[test]
fn an_absent_value_is_false_but_for_the_negative_operators() {
    let absent = ["{}", r#"{"x": null}"#, "null"];
    for test in ["eq, value: 1", "in, value: [a]", "lt, value: 1", "regex, value: ''", "exists"] {
        on_arguments(&format!("path: args.x, op: {test}"), False, &absent);
    }
    on_arguments("path: args.x, op: neq, value: 1", Unknown, &absent);
    on_arguments("path: args.x, op: not_in, value: [1]", Unknown, &absent);
    on_arguments("path: args.x, op: exists, value: false", True, &absent);
    on_arguments("path: args.x, op: gt, value: 5, default: 6", True, &absent);
    on("op: gt, value: 5, default: 6", False, &["5"]);
    on("op: exists", True, &["false", "0", r#""""#, "[]", "{}"]);
}

#[test]
fn a_value_of_the_wrong_type_is_unknown() {
    on("op: eq, value: true", Unknown, &["1", r#""true""#, r#""yes""#, "[true]", "{}"]);
    on("op: eq, value: '5'", Unknown, &["5", "true", r#"["5"]"#]);
    on("op: neq, value: a", Unknown, &["5", r#"["b"]"#]);
    on("op: regex, value: '5'", Unknown, &["5", r#"["5"]"#]);
    on("op: max_length, value: 3", Unknown, &["5", "{}", "true"]);
    on("op: contains, value: 5", Unknown, &[r#""5""#, "5", r#"["five"]"#]);
}

#[test]
fn numbers_are_exact_however_they_are_spelt() {
    on("op: eq, value: 100", True, &["100", "100.0", "1e2", "1000e-1", r#""100""#, r#""0100.00""#]);
    on("op: lte, value: 100", False, &["100.01", r#""101""#, "1e27"]);
    on("op: gte, value: 0", True, &["-0", "-0.0", "1e-28"]);
    on_text("op: lte, value: 100", Unknown, &["1e1", "+5", " 5", "5.", ".5", "0x10", "", "５"]);
    on("op: gt, value: 0", Unknown, &["1e28", "1e400", "1e-29"]);
}

#[test]
fn a_comparison_that_doubles_would_answer_otherwise_is_unknown() {
    on("op: lte, value: 100", Unknown, &["100.000000000000000001"]);
    on("op: lte, value: 100", True, &["99.999999999999999999"]);
    on("op: lt, value: 100", Unknown, &["99.999999999999999999"]);
    on("op: neq, value: 9007199254740992", Unknown, &["9007199254740993"]);
    on("op: eq, value: 9007199254740993", True, &["9007199254740993"]);
}

#[test]
fn a_product_is_exact_or_unknown() {
    let product = "path: [args.a, args.b, 10], op: lte, value: 3";
    on_arguments(product, True, &[r#"{"a": 0.1, "b": 3}"#, r#"{"a": "-5", "b": 3}"#]);
    on_arguments(product, False, &[r#"{"a": -1, "b": -1}"#]);
    let unclear = [r#"{"a": 0}"#, r#"{"a": 1, "b": true}"#, r#"{"a": 1e-20, "b": 1e-20}"#];
    on_arguments(product, Unknown, &unclear);
}

#[test]
fn a_path_that_cannot_be_followed_is_unknown_even_to_exists() {
    let blocked = [
        r#"{"a": "{\"key\": 1}"}"#,
        r#"{"a": [1]}"#,
        r#"{"a": false}"#,
        r#"{"a": {"KEY": 1}}"#,
        r#"{"a": {"key": 1, "\u212aey": 2}}"#,
        r#"{"a ": {"key": 1}}"#,
    ];
    on_arguments("path: args.a.key, op: exists", Unknown, &blocked);
    on_arguments("path: args.a.key, op: exists", True, &[r#"{"a": {"k\u0065y": 1}}"#]);
    on_arguments("path: 'args.a[0]', op: exists", Unknown, &[r#"{"a": {"0": 1}}"#]);
    on_arguments("path: 'args.a[1]', op: exists", False, &[r#"{"a": [1]}"#]);
    on_arguments(r#"path: 'args["a.b"]', op: exists"#, True, &[r#"{"a.b": 1}"#]);
    on_arguments(r#"path: 'args["a.b"]', op: exists"#, False, &[r#"{"a": {"b": 1}}"#]);
}

#[test]
fn every_element_must_satisfy_a_requirement_and_any_one_fires_a_denial() {
    let each = |list| passes("path: 'args.x[*]', op: lt, value: 5", &format!(r#"{{"x": {list}}}"#));
    assert_eq!(each("[]"), [true, true]);
    assert_eq!(each("[1, 2]"), [true, false]);
    assert_eq!(each("[1, 9]"), [false, false]);
    assert_eq!(each("[9, null]"), [false, true]);
    assert_eq!(each("[9, true]"), [false, false]);
    assert_eq!(each("[true, 1]"), [false, false]);
    assert_eq!(each("null"), [false, true]);
    assert_eq!(each("1"), [false, false]);
}

#[test]
fn value_from_compares_two_paths_and_is_unknown_without_the_second() {
    let at_most = "path: args.a, op: lte, value_from: args.b";
    on_arguments(at_most, True, &[r#"{"a": 2, "b": 2}"#, r#"{"a": "9", "b": "10"}"#]);
    on_arguments(at_most, False, &[r#"{"a": 3, "b": 2}"#, r#"{"b": 2}"#]);
    on_arguments(at_most, Unknown, &[r#"{"a": 1}"#, "{}", r#"{"a": 1, "b": "x"}"#]);
    on_text("op: eq, value_from: caller.id", True, &["ada"]);
    on_text("op: eq, value_from: caller.id", False, &["Ada"]);
}

#[test]
fn ignore_case_folds_and_does_not_trim() {
    on_text("op: eq, value: Straße, ignore_case: true", True, &["STRASSE", "ſtraße"]);
    on_text("op: eq, value: a, ignore_case: true", False, &[" a", "A\n"]);
    on_text("op: eq, value: a", False, &["A"]);
    on_text("op: contains, value: DROP, ignore_case: true", True, &["a dRoP b"]);
    on_text(r"op: regex, value: '^\D$', ignore_case: true", True, &["A"]);
}

#[test]
fn text_operators_read_the_decoded_string() {
    on("op: starts_with, value: rm", True, &[r#""\u0072m -rf""#]);
    on_text("op: ends_with, value: .md", False, &["a.md ", "a.MD"]);
    on_text("op: regex, value: b", True, &["abc"]);
    on_text("op: regex, value: '^a$'", False, &["a\n", "b\na"]);
    on("op: max_length, value: 2", True, &[r#""é😀""#, r#""99""#, "[[1, 2, 3], null]"]);
    on("op: max_length, value: 2", False, &[r#""001""#, "[1, 2, 3]"]);
    on("op: contains, value: ab", True, &[r#""cabd""#, r#"[1, "ab"]"#]);
    on("op: contains, value: ab", False, &[r#"["cabd", null]"#, "[]"]);
}

#[test]
fn path_within_resolves_dots_as_text() {
    let within = "op: path_within, value: /srv/data/";
    on_text(within, True, &["/srv/data", "//srv/./data//a", "/srv/x/../data/a", "/srv/data/..a"]);
    on_text(within, False, &["/srv/database", "/srv/data/..", "/srv/data/a/../../b", "/SRV/data"]);
    on_text(within, Unknown, &["data/a", "", "~/a", "/srv/data/..\\a", "/srv/data/a\0"]);
    on_text("op: path_within, value: [.]", True, &["a", "a/../b"]);
}

#[test]
fn a_path_that_leaves_its_base_may_come_back_anywhere() {
    let elsewhere = ["..", "../app/secrets/key", "a/../../b", "C:/app/secrets", "file:///secrets"];
    on_text("op: path_within, value: secrets", Unknown, &elsewhere);
    on_text("op: path_within, value: secrets", False, &["docs/a", "secrets/..", "a:b/secrets"]);
    on_text("op: path_within, value: /secrets", Unknown, &["/../app/secrets/key"]);
    on_text("op: path_within, value: /../secrets", True, &["/secrets/key"]);
    on_text("op: path_within, value: ../shared", True, &["../shared/a", "a/../../shared"]);
    on_text("op: path_within, value: ../shared", False, &["../other"]);
    on_text("op: path_within, value: ../shared", Unknown, &["a", "../../up/shared"]);
    on_text("op: path_within, value: 'C:/data'", True, &["C:/data/a"]);
    on_text("op: path_within, value: 'C:/data'", Unknown, &["c:/data/a", "C:/../data", "data"]);
}

#[test]
fn host_in_takes_only_urls_that_every_parser_reads_alike() {
    let hosts = "op: host_in, value: [a.test, '*.b.test', 127.0.0.1, '[::1]']";
    let listed =
        ["HTTPS://A.Test.:8443/x", "http://x.y.b.test?q", "http://127.0.0.1", "http://[::1]:1"];
    on_text(hosts, True, &listed);
    let others =
        ["https://b.test", "https://xb.test", "https://a.test.c.test", "https://c.test#a.test"];
    on_text(hosts, False, &others);
    let unclear = [
        "a.test",
        "ftp://a.test",
        "https:///a.test",
        "https://a.test@c.test",
        "https://c.test\\@a.test",
        "https://a.test/a b",
        "https://a\t.test",
        "https://%61.test",
        "https://ａ.test",
        "https://a.test:99999",
        "http://127.1",
        "http://0x7f.0.0.1",
        "http://0177.0.0.1",
        "http://2130706433",
        "http://[0:0:0:0:0:0:0:1]",
        "http://[::ffff:127.0.0.1]",
    ];
    on_text(hosts, Unknown, &unclear);
}
