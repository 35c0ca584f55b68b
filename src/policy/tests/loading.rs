//! Files as people write them, and what they are told about their mistakes.

use proptest::prelude::*;
use serde_json::Value;

use super::load;
use crate::document::Source;
use crate::policy::Policy;
use crate::testing::{any_json, policies, seeded};

const JSON: &str = r#"{
  "version": "1",
  "default": "deny",
  "tools": {
    "잔고": { "rate_limit": { "max": 10, "window": 60 } },
    "buy": { "rate_limit": { "max": 10, "window": 60 }, "allowed_args": ["no"] }
  }
}"#;

const YAML: &str = "---
# The same policy.
default: deny
version: 1
tools:
  잔고: &slow
    rate_limit: { window: 60, max: 10.0 }
  buy:
    <<: *slow
    allowed_args:
      - no
";

fn errors(text: &str) -> Vec<String> {
    let errors = Policy::load(&Source::new("p", text)).unwrap_err();
    errors.iter().map(ToString::to_string).collect()
}

#[track_caller]
pub(super) fn rejects(rules: &str, words: &str) {
    let errors = errors(&format!("version: 1\ndefault: deny\ntools:\n  t: {{ {rules} }}"));
    assert!(errors.len() == 1 && errors[0].contains(words), "{rules} gave {errors:?}");
}

#[test]
fn every_format_and_encoding_gives_the_same_policy() {
    let jsonc = format!("// A remark.\n{}", JSON.replace("60 }", "60, /* seconds */ }"));
    for text in [JSON, &jsonc, YAML] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.into(), windows.into_bytes(), little, big] {
            let (policy, warnings) =
                Policy::load(&Source::from_bytes("p", &bytes).unwrap()).unwrap();
            assert_eq!((policy.hash(), warnings.len()), (load(JSON).hash(), 0));
        }
    }
    assert_ne!(load(JSON).hash(), load(&JSON.replace("10", "11")).hash());
}

#[test]
fn keywords_match_in_any_case() {
    let policy = load("version: 1\ndefault: Allow\nall_tools: { action: REQUIRE_APPROVAL }");
    assert!(policy.allows_by_default && policy.approval_rule().is_some());
}

#[test]
fn all_errors_come_at_once_with_their_place_and_a_suggestion() {
    let text = r#"{
  "version": "1", "default": "denny",
  "tools": {
    "잔고": { "rate_limt": "1/minute" },
    "buy": { "require": [{ "conditions": [{ "path": "amount", "op": "<=", "value": 5 }] }] },
    "buy": {}
  }
}"#;
    let expected = [
        r#"p:2:30: error: expected one of allow, deny, found the text "denny" (did you mean "deny"?)"#,
        r#"p:4:13: error: unknown key "rate_limt" (did you mean "rate_limit"?)"#,
        r#"(did you mean "args.amount"?)"#,
        r#"p:5:69: error: expected an operator, found the text "<=" (did you mean "lte"?)"#,
        r#"p:6:5: error: the key "buy" is repeated (merge the two, or remove one)"#,
    ];
    for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let errors = errors(&text);
        assert_eq!(errors.len(), expected.len(), "{errors:#?}");
        for (error, expected) in errors.iter().zip(expected) {
            assert!(error.ends_with(expected), "{error}");
        }
    }
}

#[test]
fn a_name_that_would_switch_its_rule_off_is_reported() {
    let policy = |rest| format!("version: 1\ndefault: allow\n{rest}");
    for rest in ["hide: [“admin_*”]", "tools: {‘t’: {action: deny}}", "prompts: {deny: [“p”]}"]
    {
        assert!(errors(&policy(rest))[0].contains("curly quotation mark"), "{rest}");
    }
    let doubtful = [
        ("hide: [a b]", "is one name"),
        ("hide:\n- admin_*\n  - drop_table", "is one name"),
        ("tools: {a b: {action: deny}}", "is one name"),
        ("methods: {deny: [resources/read]}", "has no effect"),
        ("methods: {deny: [tasks/*]}", "has no effect"),
    ];
    for (rest, words) in doubtful {
        let (_, warnings) = Policy::load(&Source::new("p", policy(rest))).unwrap();
        assert!(warnings.len() == 1 && warnings[0].to_string().contains(words), "{rest}");
    }
}

#[test]
fn yaml_errors_count_columns_in_characters() {
    let errors = errors("version: 1\r\ndefault: deny\r\ntools:\r\n  잔고: { acton: deny }\r\n");
    assert_eq!(errors, [r#"p:4:9: error: unknown key "acton" (did you mean "action"?)"#]);
}

#[test]
fn a_value_must_suit_its_operator() {
    let cases = [
        ("op: gt, value: '5'", "without quotes"),
        ("op: eq, value: [a]", "use \"in\""),
        ("op: eq, value: null", "use \"exists\""),
        ("op: eq", "\"value\" is missing"),
        ("op: in, value: []", "non-empty list"),
        ("op: in, value: [a, 1]", "non-empty list"),
        ("op: regex, value: '(?=a)'", "look-around"),
        ("op: regex, value: \"\\bword\"", "backspace"),
        ("op: regex, value_from: args.b", "cannot take"),
        ("op: max_length, value: 1.5", "whole number"),
        ("op: host_in, value: ['https://a.test']", "without scheme"),
        ("op: path_within, value: ~/a", "POSIX directory"),
        ("op: lt, value: 1e30", "28 digits"),
        ("op: lt, value: 1_000", "number or text"),
        ("op: lt, value: 5, default: many", "expected a number"),
        ("op: eq, value: 1, value_from: args.b", "both given"),
    ];
    for (test, words) in cases {
        rejects(&format!("deny_if: [{{ conditions: [{{ path: args.a, {test} }}] }}]"), words);
    }
}

#[test]
fn a_limit_that_could_not_hold_is_an_error() {
    let cases = [
        ("window: week, max: 1", "7d"),
        ("window: 0, max: 1", "1 second"),
        ("window: month, max: 1", "reset"),
        ("window: 90s, max: 1, reset: utc", "remove \"reset\""),
        ("window: day, max: -1", "zero or more"),
        ("window: day, max: 1, increment: 0", "above zero"),
        ("window: day, max: 1, increment_from: [args.a, -1]", "above zero"),
        ("window: day, max: 1, scope: user", "choose from: grant"),
        ("window: day", "\"max\" is missing"),
    ];
    for (keys, words) in cases {
        rejects(&format!("limits: [{{ counter: c, {keys} }}]"), words);
    }
    rejects("rate_limit: 10 per minute", "10/minute");
}

#[test]
fn a_file_that_is_no_policy_is_told_why() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let doubled = (0..40).map(|i| format!("a{}: &a{} [*a{i}, *a{i}]\n", i + 1, i + 1));
    let cases = [
        (String::new(), "empty"),
        ("```json\n{}\n```".into(), "code fence"),
        ("{“version”: 1}".into(), "straight double quotes"),
        ("version: 1\ndefault: deny\n---\ndefault: allow".into(), "second document"),
        ("version:\u{a0}1\ndefault: deny".into(), "no-break space"),
        ("version: 1\ndefault:\u{a0}deny\nhide: []".into(), "no-break space"),
        ("version: 2\ndefault: deny".into(), "only version"),
        ("version: 1".into(), "\"default\" is missing"),
        ("version: 1\ndefault: allow\nhide: [\"a\u{200b}\"]".into(), "invisible"),
        (format!("a: {deep}"), ""),
        (deep, "nest"),
        (format!("a0: &a0 x\n{}", doubled.collect::<String>()), "too large"),
    ];
    for (text, words) in cases {
        let errors = errors(&text);
        assert!(errors.len() == 1 && errors[0].contains(words), "{words}: {errors:?}");
    }
    let latin1 = Source::from_bytes("p", b"version: 1\n# caf\xe9").unwrap_err();
    assert!(latin1.to_string().starts_with("p:2:6: error: the text is not valid Unicode"));
}

/// Each case has the right text, a slip in its place, the line of the error and words of its hint.
#[test]
fn a_slip_in_typing_gets_its_own_place_and_a_hint_that_mends_it() {
    const GOOD: &str = "version: 1
default: deny
tools:
  read: {}
  buy:
    action: require_approval
    reason: Large
    deny_if:
      - conditions:
          - path: args.n
            op: gt
            value: 5
          - { path: args.m, op: lt, value: 1 }
        on_deny: No
    limits:
      - counter: spend
        window: day
        max: 9
        increment_from: [args.n, args.m]
  sell:
    rate_limit: 10/minute
hide: [a]
";
    let cases = [
        ("version: 1", "version 1", 1, "as in version: "),
        ("default: deny", "default deny", 2, "as in default: "),
        ("default: deny", "default:deny", 2, "no space after it"),
        ("tools:", "tools", 3, "a colon is missing"),
        ("hide: [a]", "hide [a]", 22, "as in hide: "),
        ("rate_limit: 10", "rate_limit:10", 21, "no space after it"),
        ("rate_limit: 10", "rate_limit 10", 21, "as in rate_limit: "),
        ("action: req", "action:req", 6, "no space after it"),
        ("reason: Large", "reason:Large", 7, "no space after it"),
        ("read: {}", "read: {rate_limit:1/day}", 4, "no space after it"),
        ("value: 1 }", "value:1 }", 13, "no space after it"),
        ("    reason", "   reason", 7, "with 4 spaces, not 3"),
        ("    action", "   action", 6, "with 4 spaces, not 3"),
        ("  sell", " sell", 20, "with 2 spaces, not 1"),
        ("            op: gt", "          op: gt", 11, "with 12 spaces, not 10"),
        ("        max", "      max", 18, "with 8 spaces, not 6"),
        ("        on_deny", "    on_deny", 14, "with 8 spaces, to line up with line 9"),
        ("    rate_limit", "  rate_limit", 21, "indent it further than the tool"),
        ("  sell:\n  ", "sell:\n", 20, "under \"tools\", start it with 2 spaces"),
        ("op: gt", "op: >", 11, "did you mean \"gt\"?"),
        ("op: gt", "op: >=", 11, "did you mean \"gte\"?"),
        ("op: gt", "op: !=", 11, "did you mean \"neq\"?"),
        ("op: lt", "op: >", 13, "did you mean \"gt\"?"),
        ("default: deny", "default:\u{a0}deny", 2, "no-break space"),
        ("default: deny", "default\u{a0}: deny", 2, "no-break space"),
        ("tools:", "tools:\u{a0}", 3, "no-break space"),
        ("rate_limit: ", "rate_limit:\u{a0}", 21, "no-break space"),
        ("[args.n, args.m]", "args.n * args.m", 19, "write [\"args.n\", \"args.m\"]"),
        ("[args.n, args.m]", "args.n[*].a*2", 19, "write [\"args.n[*].a\", 2]"),
    ];
    load(GOOD);
    let mut wrong = Vec::new();
    for (good, slip, line, hint) in cases {
        let text = GOOD.replacen(good, slip, 1);
        for text in [text.replace('\n', "\r\n"), text] {
            let errors = errors(&text);
            let last = errors.last().unwrap();
            if !last.starts_with(&format!("p:{line}:")) || !last.contains(hint) {
                wrong.push(format!("{slip:?} gave {errors:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    for list in ["\n  - read\n  - buy", "\n- read: {}", " [read]"] {
        let errors = errors(&format!("version: 1\ndefault: deny\ntools:{list}"));
        assert!(errors.len() == 1 && errors[0].contains("as in \"read\": {}"), "{errors:?}");
    }
}

/// Either it loads or there is an error, and every finding points into the text.
fn loads_or_explains(source: &Source) -> bool {
    let is_inside =
        |found: &crate::document::Diagnostic| source.text().get(found.span.clone()).is_some();
    match Policy::load(source) {
        Ok((_, warnings)) => warnings.iter().all(is_inside),
        Err(errors) => errors.to_string().contains(": error: ") && errors.iter().all(is_inside),
    }
}

/// The value that a list of choices leads to.
fn descend<'v>(value: &'v mut Value, choices: &[usize]) -> &'v mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|o| o.len())).unwrap_or(0);
    let Some((choice, rest)) = choices.split_first().filter(|_| count > 0) else { return value };
    match value {
        Value::Object(members) => descend(members.values_mut().nth(choice % count).unwrap(), rest),
        list => descend(&mut list[choice % count], rest),
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_damage_to_the_text_panics_the_loader(
        text in prop::sample::select(&[JSON, YAML]),
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..4_usize, r#"[-\[\]{}:,"'&*!|>#?%\\/ \t\r\n0e.é😀]{0,3}"#),
            1..5,
        ),
    ) {
        let mut chars: Vec<char> = text.chars().collect();
        for (at, removed, added) in edits {
            let at = at.index(chars.len());
            chars.splice(at..chars.len().min(at + removed), added.chars());
        }
        let source = Source::new("p", String::from_iter(chars));
        prop_assert!(loads_or_explains(&source), "{:?}", source.text());
    }

    #[test]
    fn no_value_in_any_place_panics_the_loader(
        mut policy in policies::policy(),
        place in prop::collection::vec(0..60_usize, 0..8),
        value in any_json(),
    ) {
        *descend(&mut policy["tools"], &place) = value;
        prop_assert!(loads_or_explains(&Source::new("p", policy.to_string())), "{}", policy);
    }
}

#[test]
fn every_policy_in_the_manual_loads() {
    let pages = [
        include_str!("../../../docs/cookbook.md"),
        include_str!("../../../docs/guards.md"),
        include_str!("../../../docs/memory.md"),
        include_str!("../../../docs/policy.md"),
    ];
    let blocks = pages.iter().flat_map(|page| page.split("```yaml\n").skip(1));
    for block in blocks.filter_map(|rest| rest.split("```").next()) {
        let head = if block.starts_with("version") { "" } else { "version: 1\ndefault: allow\n" };
        let loaded = crate::config::Config::load(&Source::new("page", format!("{head}{block}")));
        assert_eq!(loaded.map(|(_, warnings)| warnings), Ok(Vec::new()), "{block}");
    }
}
