//! What is decided by a name alone, beyond the reach of the reference evaluator.

use serde_json::{Value, json};

use super::{judge, load, outcome};
use crate::mcp::{ListKind, ResultFilter};

fn ask(policy: &str, method: &str, params: Value) -> String {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    outcome(&judge(&load(&format!("version: 1\n{policy}")), &body.to_string(), "ada"))
}

fn call(policy: &str, name: &str) -> String {
    ask(policy, "tools/call", json!({"name": name}))
}

#[test]
fn a_name_that_only_folds_to_an_entry_is_denied() {
    let policy = "default: allow\nhide: ['admin_*']\ntools: { task: {}, Admin_Help: {} }";
    assert_eq!(call(policy, "tas\u{212a}"), "deny /tools/task");
    assert_eq!(call(policy, "\u{a0}task"), "deny /tools/task");
    assert_eq!(call(policy, "ADMIN_reset"), "deny /hide/0");
    assert_eq!(call(policy, "Admin_Help"), "allow /tools/Admin_Help");
}

#[test]
fn only_a_star_is_special_in_a_glob() {
    let policy =
        "default: deny\ntools: { 'a?[b].*': { action: allow }, 'ab*ba': { action: allow } }";
    assert_eq!(call(policy, "a?[b]."), "allow /tools/a?[b].*");
    assert_eq!(call(policy, "axb.c"), "deny /default");
    assert_eq!(call(policy, "aba"), "deny /default");
}

#[test]
fn a_rule_is_named_by_an_escaped_json_pointer() {
    assert_eq!(call("default: deny\ntools: { a/b~c: {} }", "a/b~c"), "allow /tools/a~1b~0c");
}

#[test]
fn hide_denied_hides_only_what_can_never_be_called() {
    let policy = load(
        "version: 1\ndefault: deny\nhide_denied: true\ntools:
          open: { deny_if: [{ conditions: [{ path: args.a, op: exists }] }] }
          asks: { action: require_approval }
          trial: { deny_if: [{ conditions: [], mode: shadow }] }
          denied: { action: deny }
          always: { deny_if: [{ conditions: [] }] }
          spent: { rate_limit: 0/day }",
    );
    let names = ["open", "asks", "trial", "denied", "always", "spent", "unnamed"];
    let shown: Vec<_> = names.into_iter().filter(|n| policy.shows(ListKind::Tools, n)).collect();
    assert_eq!(shown, ["open", "asks", "trial"]);
}

#[test]
fn deny_lists_match_folded_and_allow_lists_exactly() {
    let policy = "default: deny\nprompts: { allow: ['review*'], deny: ['*_secret'] }";
    let get = |name| ask(policy, "prompts/get", json!({"name": name}));
    assert_eq!(get("review"), "allow /prompts/allow/0");
    assert_eq!(get("Review"), "deny /default");
    assert_eq!(get("review_SECRET "), "deny /prompts/deny/0");
    let policy = "default: deny\nmethods: { allow: ['acme/*'] }";
    assert_eq!(ask(policy, "acme/status", json!({})), "allow /methods/allow/0");
    assert_eq!(ask(policy, "other/status", json!({})), "deny /default");
}

#[test]
fn a_uri_cannot_be_spelt_around_a_list() {
    let policy = "default: deny\nresources: { allow: ['file:///srv/*'], deny: ['*/keys/a.pem'] }";
    let read = |uri| ask(policy, "resources/read", json!({"uri": uri}));
    assert_eq!(read("file:///srv/a%20b"), "allow /resources/allow/0");
    for uri in ["file:///srv/%6beys/a.pem", "file:///srv/keys//A.pem", "file:///srv/keys/a.pem?x"] {
        assert_eq!(read(uri), "deny /resources/deny/0", "{uri}");
    }
    for tail in ["../etc", "%2e%2e/etc", "./a", "%252e", "a\\b", "a%00", "%ff"] {
        let uri = format!("file:///srv/{tail}");
        assert_eq!(ask(policy, "resources/read", json!({"uri": uri})), "deny /resources", "{uri}");
    }
    assert_eq!(ask("default: allow", "resources/read", json!({"uri": "../%ff"})), "allow /default");
}
