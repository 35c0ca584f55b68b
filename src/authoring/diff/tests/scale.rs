use serde_json::{Map, Value, json};

use super::diff;
use crate::authoring::diff::Change;

fn policy(names: impl Iterator<Item = String>, hide: &[&str]) -> String {
    let tools: Map<String, Value> = names.map(|name| (name, json!({"action": "allow"}))).collect();
    json!({"version": "1", "default": "deny", "hide": hide, "tools": tools}).to_string()
}

#[test]
fn thousands_of_literals_get_a_verdict() {
    let tools = |count| (0..count).map(|n| format!("{}_thing_{n}", ["get", "admin"][n % 2]));
    let [old, new] = [9_000, 9_001].map(|count| policy(tools(count), &["admin_*"]));
    assert_eq!(diff(&old, &new).change, Change::Looser);
}

#[test]
fn hundreds_of_globs_get_a_verdict() {
    let [old, new] = [300, 299].map(|count| policy((0..count).map(|n| format!("svc{n}_*")), &[]));
    assert_eq!(diff(&old, &new).change, Change::Stricter);
}

#[test]
fn a_literal_that_is_left_out_of_the_search_is_not_taken_for_any_other_name() {
    let tools = json!({"a": {}, "b": {}, "x": {}, "xx": {}});
    let [old, new] = ["deny", "allow"]
        .map(|it| json!({"version": "1", "default": it, "tools": tools}).to_string());
    assert_eq!(diff(&old, &new).change, Change::Looser);
}
