//! What calls and their results are remembered for, through a whole gateway.

use serde_json::{Value, json};

use super::loading::rejects;
use super::{load, load_files};
use crate::Timestamp;
use crate::document::Source;
use crate::gateway::{Config, Evaluation, Simulator};
use crate::policy::Decision;
use crate::testing::policies::request;

fn simulator(policy: &str) -> Simulator {
    Simulator::new(load(&format!("version: 1\ndefault: allow\n{policy}")), Timestamp::default())
}

fn call(simulator: &mut Simulator, tool: &str, args: Value, result: Option<Value>) -> Evaluation {
    let evaluation = simulator.send(request(tool, &json!({"args": args})).as_bytes());
    if let Some(result) = result {
        simulator
            .answer(json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string().as_bytes());
    }
    evaluation
}

fn memory(simulator: &mut Simulator) -> String {
    let notes = simulator.notes().into_iter();
    let notes = notes
        .map(|(path, it)| format!("{}={}", path.replace("memory.", ""), it.unwrap_or("?".into())));
    Vec::from_iter(notes).join(" ")
}

/// What is remembered after one call of a tool with these rules. `?` is an unknown note.
fn remembered(rules: &str, result: Value) -> String {
    let mut simulator = simulator(&format!("tools: {{t: {{{rules}}}}}"));
    call(&mut simulator, "t", json!({"id": 17.0}), Some(result));
    memory(&mut simulator)
}

fn structured(content: Value) -> Value {
    json!({"content": [], "structuredContent": content})
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "image"}, {"type": "text", "text": text}, {"type": "text", "text": "1"}]})
}

#[test]
fn a_result_is_its_structured_content_or_else_its_first_text_as_json() {
    let note = "remember: [{as: n, for: 1h, value: result.a.b}]";
    let mut both = text(r#"{"a": {"b": 2}}"#);
    assert_eq!(remembered(note, both.clone()), "n=2");
    both["structuredContent"] = json!({"a": r#"{"b": "x"}"#});
    assert_eq!(remembered(note, both.clone()), r#"n="x""#);
    both["structuredContent"] = json!({});
    let long = structured(json!({"a": {"b": "x".repeat(300)}}));
    for result in [
        both,
        text("prose"),
        json!({}),
        long,
        text(r#"{"a": {"b": [1]}}"#),
        text(r#"{"a": {"b": 1, "b": 2}}"#),
    ] {
        assert_eq!(remembered(note, result.clone()), "n=?", "{result}");
    }
}

#[test]
fn only_a_result_that_is_a_success_makes_a_note() {
    let notes =
        "remember: [{as: k, key: args.id, for: 1h, on: success}, {as: n, for: 1h, on: success}]";
    let rules = format!(
        "{notes}, failed_if: [{{conditions: [{{path: 'result.legs[*].error', op: exists}}]}}]"
    );
    let legs = |legs: Value| structured(json!({"legs": legs}));
    let cases = [
        (legs(json!([{"error": 1}, {}])), r#"k["17"]=true n=true"#),
        (legs(json!([])), r#"k["17"]=true n=true"#),
        (legs(json!([{"error": 1}, {"error": 2}])), ""),
        (json!({"isError": true}), ""),
        (text("Timed out."), "n=?"),
        (json!({"isError": "true", "structuredContent": {}}), "n=?"),
        (json!({"resultType": "input_required", "structuredContent": {}}), "n=?"),
        (json!({"resultType": "task", "structuredContent": {}}), "n=?"),
        (json!({"task": {"taskId": "1"}, "structuredContent": {}}), "n=?"),
    ];
    for (result, expected) in cases {
        assert_eq!(remembered(&rules, result.clone()), expected, "{result}");
    }
}

#[test]
fn each_makes_a_note_of_every_member() {
    let note = "remember: [{as: n, each: result.all, key: name, value: item.p, for: 1h, when: [{path: item.skip, op: exists, value: false}]}]";
    let all = |all: Value| structured(json!({"all": all}));
    assert_eq!(
        remembered(note, all(json!({"A": {"p": 1}, "b/": {}, "C": {"skip": 1}}))),
        r#"n["A"]=1 n["b/"]=?"#
    );
    assert_eq!(remembered(note, all(json!(r#"[{"p": 5}]"#))), r#"n["0"]=5"#);
    let any =
        "remember: [{as: n, each: result.all, for: 1h, when: [{path: item, op: eq, value: true}]}]";
    for (members, expected) in
        [(json!([true, false]), "n=true"), (json!([false]), ""), (json!(5), "n=?")]
    {
        assert_eq!(remembered(any, all(members)), expected);
    }
    let every =
        "remember: [{as: n, for: 1h, when: [{path: 'result.all[*]', op: eq, value: true}]}]";
    for (members, expected) in
        [(json!([true]), "n=true"), (json!([true, false]), "n=?"), (json!([]), "")]
    {
        assert_eq!(remembered(every, all(members)), expected);
    }
}

#[test]
fn a_call_cannot_hide_a_note_among_too_many() {
    let mut simulator =
        simulator("tools: {t: {remember: [{as: n, each: args.all, key: item, for: 1h}]}}");
    let mut denial =
        |count| call(&mut simulator, "t", json!({"all": Vec::from_iter(0..count)}), None).message;
    assert!(denial(1_001).unwrap().contains("over 1000 notes"));
    assert_eq!(denial(1_000), None);
}

#[test]
fn notes_tie_a_chain_of_calls_together() {
    let mut simulator = simulator(
        "tools:
  compile:
    forget: [{as: passed, key: args.project}]
    remember: [{as: project_of, key: result.build, value: args.project, for: 1d}]
  backtest:
    remember: [{as: passed, key: 'memory.project_of[result.build]', for: 1d}]
  deploy:
    require: [{conditions: [{path: 'memory.passed[memory.project_of[args.build]]', op: exists}]}]
    forget: [{as: passed, key: args.missing}]",
    );
    let build = || Some(structured(json!({"build": "b1"})));
    let deploy =
        |simulator: &mut Simulator| call(simulator, "deploy", json!({"build": "b1"}), None).message;
    call(&mut simulator, "compile", json!({"project": 7}), build());
    let advice = r#""passed" is noted by a call of backtest, and is fresh for one day."#;
    assert!(deploy(&mut simulator).unwrap().contains(advice));
    call(&mut simulator, "backtest", json!({}), build());
    call(&mut simulator, "compile", json!({"project": 8}), None);
    assert_eq!(memory(&mut simulator), r#"passed["7"]=true project_of["b1"]=7"#);
    assert_eq!(deploy(&mut simulator), None);
    assert_eq!(memory(&mut simulator), r#"project_of["b1"]=7"#);
}

#[test]
fn a_call_that_is_denied_or_waits_makes_no_note_unless_its_policy_only_watches() {
    let rules = "tools:
  asks: {action: require_approval, remember: &n [{as: n, for: 1h}]}
  spent: {rate_limit: {max: 0, window: day, scope: server}, remember: *n}
  denied: {deny_if: [{conditions: []}], remember: *n}";
    for tool in ["asks", "spent", "denied"] {
        for (mode, expected) in [("enforce", ""), ("shadow", "n=true")] {
            let mut simulator = simulator(&format!("mode: {mode}\n{rules}"));
            call(&mut simulator, tool, json!({}), None);
            assert_eq!(memory(&mut simulator), expected, "{tool} in {mode}");
        }
    }
}

#[test]
fn a_denial_names_no_hidden_tool() {
    let mut simulator = simulator(
        "hide: [secret]\ntools: {secret: {remember: [{as: n, for: 1h}]}, t: {require: [{conditions: [{path: memory.n, op: exists}]}]}}",
    );
    let message = call(&mut simulator, "t", json!({}), None).message.unwrap();
    assert!(
        message.contains("noted by an earlier call") && !message.contains("secret"),
        "{message}"
    );
}

#[test]
fn failed_if_reaches_the_files_that_extend_its_own_and_no_others() {
    let limit = |name: &str| {
        format!("limits: [{{counter: {name}, window: day, max: 9, refund_on_error: true}}]")
    };
    let fails =
        |key: &str| format!("failed_if: [{{conditions: [{{path: result.{key}, op: exists}}]}}]");
    let policy = format!(
        "extends: [{{default: allow, all_tools: {{{}, {}}}}}]\nall_tools: {{{}, {}}}",
        limit("firm"),
        fails("firm"),
        limit("desk"),
        fails("desk")
    );
    for (key, used) in [("firm", ["0", "0"]), ("desk", ["0", "1"])] {
        let mut simulator = simulator(&policy);
        call(&mut simulator, "t", json!({}), Some(structured(json!({key: 1}))));
        assert_eq!(Vec::from_iter(simulator.usage().iter().map(|it| it.used.to_string())), used);
    }
}

#[test]
fn a_policy_cannot_change_the_notes_of_a_file_that_it_extends() {
    let firm = "version: 1\ndefault: allow\ntools: {a: {remember: [{as: own, for: 1h}], deny_if: [{conditions: [{path: memory.read, op: exists}]}]}}";
    let load = |rules: &str| {
        let desk = format!(
            "version: 1\ndefault: allow\nextends: firm\ntools: {{b: {{remember: [{{as: read, for: 1h, value: memory.own}}]}}, c: {{{rules}}}}}"
        );
        load_files(&[("desk", &desk), ("firm", firm)]).err()
    };
    assert_eq!(load(""), None);
    for rules in ["remember: [{as: own, for: 1s}]", "forget: [{as: own}]", "forget: [{as: read}]"] {
        assert!(load(rules).unwrap().contains("belongs to an extended file"), "{rules}");
    }
}

#[test]
fn files_that_are_extended_side_by_side_cannot_change_each_others_notes() {
    let file = |rest: &str| format!("version: 1\ndefault: allow\n{rest}");
    let firm = file("tools: {a: {remember: [{as: own, for: 1h}], forget: [{as: own}]}}");
    let load = |other: &str| {
        let desk = file("extends: [firm, other]");
        load_files(&[("desk", &desk), ("firm", &firm), ("other", &file(other))]).err()
    };
    let reads = "tools: {b: {require: [{conditions: [{path: memory.own, op: exists}]}]}}";
    assert_eq!(load(&format!("extends: firm\n{reads}")), None);
    assert_eq!(load(reads), None);
    for rules in ["remember: [{as: own, for: 1s}]", "forget: [{as: own}]"] {
        let error = load(&format!("tools: {{b: {{{rules}}}}}")).unwrap();
        assert!(error.contains("changes the note \"own\" of another"), "{error}");
    }
}

#[test]
fn a_policy_cannot_overwrite_a_note_that_its_base_has_from_another_server() {
    let writes = "tools: {t: {remember: [{as: seen, for: 1s}]}}";
    let base =
        "{default: allow, all_tools: {deny_if: [{conditions: [{path: memory.seen, op: exists}]}]}}";
    let load = |own: &str, servers: &str| {
        let text = format!(
            "version: 1\nservers: {{a: {{}}, b: {{}}}}\ngrants: {{g: {{servers: {servers}, token_sha256: {}}}}}\n\
             policies: {{p: {{default: allow, {writes}}}, q: {{extends: {base}, default: allow, {own}}}}}",
            "a".repeat(64)
        );
        Config::load(&Source::new("config", text)).err().map(|errors| errors.to_string())
    };
    assert_eq!(load("tools: {}", "{a: p, b: q}"), None);
    assert_eq!(load(writes, "{a: q, b: q}"), None);
    assert!(load(writes, "{a: p, b: q}").unwrap().contains("could overwrite the note"));
}

#[test]
fn a_denial_does_not_quote_a_note() {
    let rules = [
        "require: [{conditions: [{path: args.a, op: eq, value_from: memory.n}]}]",
        "require: [{conditions: [{any: [{path: memory.n, op: eq, value: x}, {path: args.b, op: exists}]}]}]",
        "limits: [{counter: c, window: day, max: 1, increment_from: memory.n}]",
        "limits: [{counter: c, window: day, max: 0, per: memory.n}]",
    ];
    for rule in rules {
        let login = "{remember: [{as: n, value: result.n, for: 1h}]}";
        let mut simulator = simulator(&format!("tools: {{login: {login}, t: {{{rule}}}}}"));
        call(&mut simulator, "login", json!({}), Some(structured(json!({"n": "secret"}))));
        let reply = call(&mut simulator, "t", json!({"a": "x"}), None).reply;
        assert!(!reply.unwrap().contains("secret"), "{rule}");
    }
}

#[test]
fn a_rule_does_not_read_large_arguments_again_for_each_of_many_members() {
    let is_allowed = |more: &str, members: usize| {
        let rule = format!("{{as: n, for: 1h, each: args.orders, key: item.id{more}}}");
        let mut simulator = simulator(&format!("tools: {{t: {{remember: [{rule}]}}}}"));
        let args = json!({"orders": vec![json!({}); members]});
        call(&mut simulator, "t", args, None).decision == Decision::Allow
    };
    let when = ", when: [{path: args.live, op: eq, value: true}]";
    assert!(is_allowed("", 10_000) && is_allowed(when, 1_000) && !is_allowed(when, 10_000));
}

#[test]
fn a_mistake_in_a_note_is_named() {
    let reads = |path: &str| {
        format!(
            "remember: [{{as: quote, key: args.a, for: 1h}}], require: [{{conditions: [{{path: '{path}', op: exists}}]}}]"
        )
    };
    let cases = [
        (&*reads("memory.qoute[args.a]"), "did you mean \"quote\""),
        (&reads("memory.quote"), "have a key"),
        (&reads("memory.quote[args.a].price"), "only the key"),
        (&reads("result.price"), "can read a result"),
        (&reads("name"), "did you mean \"args.name\""),
        ("remember: [{as: n, for: 1h}], forget: [{as: n, key: args.a}]", "has no key"),
        ("forget: [{as: n}]", "no policy remembers"),
        ("remember: [{as: n}]", "\"for\" is missing"),
        ("remember: [{as: n, for: forever}]", "a length of time"),
        ("remember: [{as: a.b, for: 1h}]", "cannot be a name"),
        ("remember: [{as: n, for: 1h, value: result.a, on: call}]", "reads the result"),
        ("remember: [{as: n, for: 1h, value: item.a}]", "with \"each\""),
        ("remember: [{as: n, for: 1h, key: name, each: 'result.a[*]'}]", "cannot have a [*]"),
        ("failed_if: [{conditions: []}]", "no condition reads the result"),
        (
            "failed_if: [{conditions: [{path: args.a, op: exists}]}]",
            "no condition reads the result",
        ),
    ];
    for (rules, words) in cases {
        rejects(rules, words);
    }
}
