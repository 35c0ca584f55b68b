//! `extends`: what a policy cannot undo, and how its files are found.

use super::{judge, judge_call, load_files, outcome};
use crate::config::Config;
use crate::document::Source;
use crate::mcp::{ListKind, ResultFilter};
use crate::policy::Policy;

const FIRM: &str = "version: 1
default: allow
hide: [admin]
resources: {deny: ['*.env']}
redact: [{regex: secret}]
all_tools: {deny_if: [{conditions: [{path: args.n, op: gt, value: 9}]}]}
tools: {withdraw: {action: deny}}";

fn desk(rest: &str) -> Config {
    load_files(&[("desk", &format!("version: 1\nextends: firm\n{rest}")), ("firm", FIRM)]).unwrap()
}

fn policy(config: &Config) -> &Policy {
    config.policies().next().unwrap().1
}

#[test]
fn nothing_in_a_policy_undoes_the_file_that_it_extends() {
    let attempts = [
        "default: allow\ntools: {withdraw: {action: allow}, Withdraw: {}, Admin: {}}",
        "default: allow\nall_tools: {except: ['*']}\nresources: {allow: ['*']}",
        "default: deny\nmode: shadow",
    ];
    for attempt in attempts {
        let written = desk(attempt);
        let bundled = Config::load(&Source::new("bundle", written.bundle())).unwrap().0;
        assert_eq!(policy(&written).hash(), policy(&bundled).hash());
        for policy in [policy(&written), policy(&bundled)] {
            let call = |tool, arguments| outcome(&judge_call(policy, tool, arguments));
            assert_eq!(call("withdraw", "{}"), "deny /extends/0/tools/withdraw/action");
            assert_eq!(call("Withdraw", "{}"), "deny /extends/0/tools/withdraw");
            assert_eq!(call("Admin", "{}"), "deny /extends/0/hide/0");
            assert_eq!(call("buy", r#"{"n": 10}"#), "deny /extends/0/all_tools/deny_if/0");
            let read =
                r#"{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"a.env"}}"#;
            assert_eq!(outcome(&judge(policy, read, "ada")), "deny /extends/0/resources/deny/0");
            assert!(policy.filters(ListKind::Tools) && policy.secrets("a secret").len() == 1);
            assert_eq!(policy.mode, crate::policy::Mode::Enforce);
        }
    }
}

#[test]
fn a_file_in_shadow_mode_still_says_what_it_would_do() {
    let config = desk(
        "default: deny\nmode: shadow\ntools: {buy: {allowed_args: []}, sell: {action: require_approval}}",
    );
    for (tool, rule) in
        [("other", "/default"), ("buy", "/tools/buy/allowed_args"), ("sell", "/tools/sell/action")]
    {
        let verdict = judge_call(policy(&config), tool, r#"{"n": 1}"#);
        assert!(verdict.ruling.allows());
        assert_eq!(verdict.shadow.unwrap().rule.unwrap().as_str(), rule);
    }
    assert!(policy(&config).approval_rule().is_none());
}

#[test]
fn a_path_is_relative_to_the_file_that_it_stands_in() {
    let uses =
        "all_tools: {deny_if: [{conditions: [{path: args.a, op: in, value_from: lists.l}]}]}";
    let files = [
        ("config", "version: 1\npolicies: {p: desks/p}"),
        (
            "desks/p",
            &format!("version: 1\ndefault: allow\nextends: [../firm/a, ../firm/b]\n{uses}"),
        ),
        ("firm/a", "version: 1\ndefault: allow\nextends: root"),
        ("firm/b", "version: 1\ndefault: allow\nextends: ./root"),
        ("firm/root", "version: 1\ndefault: deny\nlists: {l: {file: l.txt}}\ntools: {t: {}}"),
        ("firm/l.txt", "x"),
    ];
    let config = load_files(&files).unwrap();
    let call = |tool, arguments| outcome(&judge_call(policy(&config), tool, arguments));
    assert_eq!(call("t", "{}"), "allow /extends/0/extends/0/tools/t");
    assert_eq!(call("t", r#"{"a": "x"}"#), "deny /all_tools/deny_if/0");
    assert_eq!(call("u", "{}"), "deny /default");
    Config::load(&Source::new("bundle", config.bundle())).unwrap();
}

#[test]
fn a_mistake_is_reported_in_its_own_file() {
    let file = |rest: &str| format!("version: 1\ndefault: deny\n{rest}");
    let cases = [
        ("extends: b", "extends: ./a", "b:3:10: error: \"a\" extends itself"),
        ("extends: c", "", "a:3:10: error: the policy \"c\" cannot be read"),
        ("extends: b", "hid: []", "b:3:1: error: unknown key"),
        (
            "extends: b\nlists: {l: [x]}",
            "lists: {l: [x]}",
            "a:4:9: error: an extended file has a list \"l\"",
        ),
        (
            "extends: [b, {default: allow, lists: {l: [y]}}]",
            "lists: {l: [x]}",
            "two extended files",
        ),
        (&format!("extends: [{}]", "b, ".repeat(65)), "", "may extend 64 files"),
    ];
    for (a, b, words) in cases {
        let error = load_files(&[("a", &file(a)), ("b", &file(b))]).unwrap_err();
        assert!(error.contains(words) && error.lines().count() == 1, "{error}");
    }
}
