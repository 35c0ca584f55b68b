use proptest::prelude::*;

use super::Treatment::{Allow, Approve, Deny, Hide, Limit};
use super::*;
use crate::testing::seeded;

const JSON: &str = r#"// top
{
  "version": "1",
  "default": "deny", // closed
  "tools": {
    "read": {}, /* é, */
    "buy": {
      // ours, by hand
      "require": [{ "conditions": [{ "path": "args.n", "op": "lt", "value": 5 }] }] // small
    },
    "wipe": { "action": "deny", "reason": "No." } // last
  }
}
"#;

const YAML: &str = r#"# top
version: "1"
default: deny # closed
tools:
  read: {} # é,
  buy:
    # ours, by hand
    require:
      - conditions: [{ path: args.n, op: lt, value: 5 }] # small
  wipe:
    action: deny # last
    reason: |
      No.
"#;

fn draft(text: &str) -> Draft {
    Draft::parse(Source::new("policy", text)).unwrap()
}

fn treated(text: &str, changes: &[(&str, Treatment)]) -> String {
    let treat = |draft: Draft, (tool, to): &(&str, Treatment)| draft.treat(tool, *to).unwrap();
    changes.iter().fold(draft(text), treat).text().into()
}

const CHANGES: [(&str, Treatment); 5] =
    [("read", Limit), ("buy", Approve), ("wipe", Allow), ("new", Deny), ("true", Hide)];

#[test]
fn json_is_edited_in_its_own_style() {
    let expected = r#"// top
{
  "version": "1",
  "default": "deny", // closed
  "hide": ["true"],
  "tools": {
    "read": { "rate_limit": "10/minute" }, /* é, */
    "buy": {
      // ours, by hand
      "require": [{ "conditions": [{ "path": "args.n", "op": "lt", "value": 5 }] }], // small
      "action": "require_approval"
    },
    "wipe": {} // last
  }
}
"#;
    assert_eq!(treated(JSON, &CHANGES), expected);
}

#[test]
fn yaml_is_edited_in_its_own_style() {
    let expected = r#"# top
version: "1"
default: deny # closed
hide: ["true"]
tools:
  read: # é,
    rate_limit: "10/minute"
  buy:
    # ours, by hand
    require:
      - conditions: [{ path: args.n, op: lt, value: 5 }] # small
    action: require_approval
  wipe: {}
    # last
"#;
    assert_eq!(treated(YAML, &CHANGES), expected);
}

#[test]
fn going_there_and_back_restores_the_text() {
    for text in [JSON, YAML, &JSON.replace('\n', "\r\n"), &YAML.replace('\n', "\r\n")] {
        for there in [Limit, Approve, Deny, Hide] {
            for tool in ["read", "buy"] {
                assert_eq!(treated(text, &[(tool, there), (tool, Allow)]), text);
            }
        }
        assert_eq!(treated(text, &[("wipe", Hide), ("wipe", Deny)]), text);
    }
}

#[test]
fn a_policy_without_tools_gains_them() {
    let changes = [("a", Allow), ("b", Approve)];
    assert_eq!(
        treated("{\n\t\"version\": 1,\n\t\"default\": \"deny\"\n}", &changes),
        "{\n\t\"version\": 1,\n\t\"default\": \"deny\",\n\t\"tools\": {\n\t\t\"a\": {},\n\t\t\
         \"b\": { \"action\": \"require_approval\" }\n\t}\n}"
    );
    assert_eq!(
        treated("version: 1\ndefault: deny", &changes),
        "version: 1\ndefault: deny\ntools:\n  a: {}\n  b:\n    action: require_approval"
    );
}

#[test]
fn a_rule_that_covers_other_tools_is_named_and_left_alone() {
    let text = "version: 1\ndefault: allow\nhide: [admin_*]\ntools: {\"a, b\": {action: deny}}";
    let error = |tool, to| draft(text).treat(tool, to).unwrap_err().to_string();
    assert!(error("admin_x", Allow).starts_with("/hide/0 decides this"));
    assert!(error("a", Limit).starts_with("/tools/a, b/action decides this"));
    assert!(error("x*", Deny).contains("no policy can name just \"x*\""));
}

#[test]
fn an_entry_that_an_alias_shares_is_not_edited() {
    let text = "version: 1\ndefault: deny\ntools:\n  a: &slow\n    rate_limit: 1/day\n  b: *slow\n";
    for tool in ["a", "b"] {
        assert!(matches!(draft(text).treat(tool, Deny), Err(EditError::Layout)));
    }
    assert!(treated(text, &[("c", Allow)]).ends_with("  b: *slow\n  c: {}\n"));
}

#[test]
fn a_pointer_leads_to_its_rule() {
    let found = |text, pointer| draft(text).locate(pointer).and_then(|at| str::get(text, at));
    assert_eq!(found(JSON, "/default"), Some(r#""default": "deny""#));
    assert_eq!(found(YAML, "/tools/buy/require/0/conditions/0/op"), Some("op: lt"));
    assert_eq!(found(r#"{"a/~b": [1, 2]}"#, "/a~1~0b/1"), Some("2"));
    assert_eq!(found(JSON, "/tools/sell"), None);
}

#[test]
fn a_standing_counts_the_rules_that_the_table_does_not_set() {
    let policy = draft(&treated(JSON, &[("buy", Limit)])).policy().unwrap().0;
    let Standing { rule, rate, other_rules, .. } = Standing::of(&policy, "buy");
    assert_eq!((&*rule, other_rules), ("/tools/buy/rate_limit", 1));
    assert_eq!(rate.as_deref(), Some("10 per minute"));
}

const LAYOUTS: [&str; 6] = [
    JSON,
    YAML,
    r#"{"version":1,"default":"allow","hide":["read","new"],"tools":{"buy":{"allowed_args":[]}}}"#,
    "{ \"hide\": [ // none\n ], \"tools\": {\n \"wipe\": {\"action\": \"deny\" /* x */ ,},\n },\n\
     \"version\": 1 // one\n , \"default\": \"deny\", }",
    "hide:\n- read # one\n- 'buy'\ntools:\n    wipe:\n        rate_limit:\n            max: 1\n\
     \x20           window: day\n\n# two\nversion: 1\ndefault: allow",
    "---\nversion: 1\ndefault: deny\ntools: { read: {}, # one\n  buy: { action: deny } }\n",
];
const TOOLS: [&str; 6] = ["read", "buy", "wipe", "new", "a: \"b\" #", "잔고"];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_edit_changes_one_tool_and_keeps_the_comments(
        text in prop::sample::select(&LAYOUTS[..]),
        changes in prop::collection::vec(
            (0..TOOLS.len(), prop::sample::select(&[Allow, Limit, Approve, Deny, Hide][..])),
            1..8,
        ),
    ) {
        let treatments = |draft: &Draft| {
            let policy = draft.policy().unwrap().0;
            TOOLS.map(|tool| Standing::of(&policy, tool).treatment)
        };
        let mut draft = draft(text);
        let mut expected = treatments(&draft);
        for (tool, treatment) in changes {
            let edited = draft.treat(TOOLS[tool], treatment);
            prop_assert!(edited.is_ok(), "{} {treatment:?} in\n{}", TOOLS[tool], draft.text());
            (draft, expected[tool]) = (edited.unwrap(), treatment);
            prop_assert_eq!(treatments(&draft), expected);
        }
        for kept in ["top", "closed", "é,", "by hand", "small", "last", " one", "two", "/* x */",
                     "args.n", "allowed_args"] {
            prop_assert_eq!(draft.text().contains(kept), text.contains(kept), "{}", draft.text());
        }
    }
}

#[test]
fn a_change_back_restores_what_a_treatment_took_out() {
    let head = "version: 1\ndefault: deny\ntools:\n  a:\n";
    let yaml = |rules: &str| format!("{head}    {rules}\n");
    let json =
        |rules: &str| format!(r#"{{"version": 1, "default": "deny", "tools": {{"a": {rules}}}}}"#);
    let after = |text: &str, changes: &[Treatment]| {
        let mut shelf = Shelf::default();
        changes.iter().fold(draft(text), |it, to| it.treat_with("a", *to, &mut shelf).unwrap())
    };
    for (text, changes) in [
        (yaml("rate_limit: 3/hour"), &[Allow, Limit][..]),
        (yaml("rate_limit: {max: 3, window: 90}"), &[Deny, Allow, Approve, Limit]),
        (yaml("action: deny\n    reason: No, never."), &[Approve, Deny]),
        (yaml("action: require_approval\n    reason: 'Ask.'"), &[Deny, Allow, Hide, Approve]),
        (json(r#"{ "rate_limit": "3/hour" }"#), &[Allow, Limit]),
        (json(r#"{ "action": "deny", "reason": "잔고" }"#), &[Approve, Deny]),
    ] {
        assert_eq!(after(&text, changes).text(), text);
    }
    let block = yaml("rate_limit:\n      max: 3\n      window: hour");
    assert_eq!(after(&block, &[Allow, Limit]).text(), yaml("rate_limit: { max: 3, window: hour }"));
    assert!(!after(&yaml("action: deny\n    reason: No."), &[Approve]).text().contains("No."));
}

#[test]
fn one_tool_takes_other_rules_in_any_layout() {
    let rules = r#"{"require": [{"conditions": [{"path": "args.n[0]", "op": "in", "value": [1]}]}],
                    "limits": [{"counter": "a, b", "max": 1, "window": "day"}]}"#;
    let expected = draft(rules).root.canonical();
    for (text, tool) in LAYOUTS.into_iter().flat_map(|text| TOOLS.map(|tool| (text, tool))) {
        let edited =
            draft(text).set_rules(tool, rules).unwrap_or_else(|e| panic!("{tool} {e} {text}"));
        assert_eq!(edited.at(&["tools", tool]).unwrap().canonical(), expected);
        assert_eq!(Standing::of(&edited.policy().unwrap().0, tool).treatment, Allow);
    }
    let edited = draft(YAML).set_rules("read", rules).unwrap();
    assert!(
        edited.text().contains("    limits:\n      - { counter: \"a, b\", max: 1, window: day }\n")
    );
}

#[test]
fn many_pins_are_added_changed_and_removed_in_each_layout() {
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    let tools =
        ["d", "e", "f", "g"].map(|name| format!(r#"{{"name":"{name}","inputSchema":{{}}}}"#));
    let listing = Listing::parse(&format!("[{}]", tools.join(","))).unwrap();
    let old = |separator: &str| {
        Vec::from_iter(names[..4].iter().map(|it| format!(r#""{it}": "{}""#, "0".repeat(64))))
            .join(separator)
    };
    for (text, lines) in [
        (format!(r#"{{"version": "1", "default": "deny", "pins": {{{}}}}}"#, old(", ")), 1),
        (
            format!(
                "{{\n  \"version\": \"1\", \"default\": \"deny\",\n  \"pins\": {{\n    {}\n  }}\n}}",
                old(",\n    ")
            ),
            9,
        ),
        (format!("version: 1\r\ndefault: deny\r\npins:\r\n  {}\r\n", old("\r\n  ")), 7),
        ("version: 1\ndefault: deny\n".into(), 7),
    ] {
        let pinned =
            Draft::parse(Source::new("policy", text)).unwrap().pin(&listing, names).unwrap();
        assert!(listing.drift(&pinned.policy().unwrap().0).is_empty(), "{}", pinned.text());
        assert_eq!(pinned.text().lines().count(), lines, "{}", pinned.text());
    }
}
