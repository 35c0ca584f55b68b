use super::*;

const TOOLS: &str = r##"[
  {"name": "delete", "inputSchema": {"type": "object", "required": ["path"], "$defs": {"file": {"properties": {"size": {"type": "number"}}}},
    "properties": {"path": {"type": "string"}, "force": {"type": "boolean"},
      "env": {"type": "object", "properties": {"HOME": {}}, "additionalProperties": true},
      "recursive": {"type": "boolean", "default": true}, "dry": {"type": "boolean", "default": false},
      "files": {"type": "array", "items": {"$ref": "#/$defs/file"}}}}},
  {"name": "buy", "inputSchema": {"type": "object", "required": ["side", "count"],
    "properties": {"side": {"enum": ["long", "short"]}, "count": {"type": "integer", "maximum": 100}}}}
]"##;

fn warnings(rest: &str) -> Vec<String> {
    let source = Source::new("policy", format!("version: 1\ndefault: allow\n{rest}"));
    let (config, _) = Config::load(&source).unwrap();
    let found = lint(&config, &[source], Some(&Listing::parse(TOOLS).unwrap()));
    found.iter().map(Diagnostic::to_string).collect()
}

#[track_caller]
fn assert_warns(rest: &str, expected: &[&str]) {
    let found = warnings(rest);
    let is_alike = found.iter().zip(expected).all(|(found, text)| found.contains(text));
    assert!(is_alike && found.len() == expected.len(), "{rest}: {found:#?}");
}

/// `rules` are `stage: condition` pairs.
#[track_caller]
fn assert_rules_warn(tool: &str, rules: &[(&str, &str)], expected: &[&str]) {
    let stage = |(key, conditions): &(&str, &str)| {
        format!("{key}: [{{ conditions: [{{ {conditions} }}] }}]")
    };
    assert_warns(
        &format!("tools:\n  {tool}: {{ {} }}", Vec::from_iter(rules.iter().map(stage)).join(", ")),
        expected,
    );
}

#[test]
fn a_name_that_the_server_lacks_is_found_wherever_it_stands() {
    assert_warns(
        "tools: { 'buy, delet': {}, 'del*': {} }",
        &["3:10: warning: the server has no tool \"delet\" (did you mean \"delete\"?)"],
    );
    assert_warns("hide: [admin_*]", &["no tool \"admin_*\""]);
    assert_warns(
        "tools: { buy: { not_after: [{ tools: [sell], within: 1h }] } }",
        &["no tool \"sell\""],
    );
}

#[test]
fn a_path_must_be_in_some_schema_unless_that_is_open() {
    let path = |path: &str, expected| {
        assert_rules_warn(
            "delete",
            &[("require", &format!("path: '{path}', op: exists"))],
            expected,
        );
    };
    path("args.pth", &["args.pth in its schema (did you mean \"path\"?)"]);
    path("args.files[*].sise", &["did you mean \"size\"?"]);
    path("args.files.size", &["files has the type array"]);
    for known in ["args.files[*].size", "args.env.anything", "caller.claims.team"] {
        path(known, &[]);
    }
    let limit = "{ counter: c, window: day, max: 1, increment_from: [args.count, args.price] }";
    assert_warns(&format!("all_tools: {{ limits: [{limit}] }}"), &["args.price"]);
}

#[test]
fn an_optional_argument_slips_past_unless_its_default_is_harmless_or_stated() {
    let denies = |condition: &str, expected| {
        assert_rules_warn("delete", &[("deny_if", condition)], expected)
    };
    denies("path: args.force, op: eq, value: true", &["slip past"]);
    denies("path: args.recursive, op: eq, value: true", &["slip past"]);
    denies("path: args.recursive, op: eq, value: true, default: false", &["slip past"]);
    denies("path: args.recursive, op: eq, value: true, default: true", &[]);
    denies("path: args.force, op: eq, value: true, default: false", &[]);
    denies("path: args.dry, op: eq, value: true", &[]);
    denies("path: args.force, op: neq, value: false", &[]);
    denies("path: args.force, op: exists", &[]);
    denies("path: args.path, op: eq, value: /", &[]);
    let both = [
        ("require", "path: args.force, op: exists"),
        ("deny_if", "path: args.force, op: eq, value: true"),
    ];
    assert_rules_warn("delete", &both, &[]);
}

#[test]
fn rules_that_can_never_fire_are_found() {
    let count = |op: &str, value: u32| format!("path: args.count, op: {op}, value: {value}");
    let between = format!("{} }}, {{ {}", count("gt", 50), count("lt", 5));
    assert_rules_warn("buy", &[("deny_if", &between)], &["never all be true"]);
    assert_rules_warn("buy", &[("require", &between)], &["no call can satisfy"]);
    assert_rules_warn(
        "buy",
        &[("deny_if", &count("gt", 10)), ("approve_if", &count("gt", 20))],
        &["an earlier rule"],
    );
    assert_rules_warn(
        "buy",
        &[("deny_if", &count("gt", 20)), ("approve_if", &count("gt", 10))],
        &[],
    );
    assert_rules_warn(
        "buy",
        &[("deny_if", &count("gt", 100))],
        &["no value that the schema allows"],
    );
    assert_rules_warn(
        "buy",
        &[("deny_if", "path: args.side, op: eq, value: Short")],
        &["no value that the schema"],
    );
    assert_warns(
        "hide: [buy]\ntools: { buy: { rate_limit: 1/day } }",
        &["/hide/0 denies every call first"],
    );
    assert_warns("tools: { buy: { allowed_args: [side] } }", &["requires the argument \"count\""]);
}

#[test]
fn a_pattern_that_allows_must_be_anchored_in_every_branch() {
    for (pattern, expected) in
        [("tmp", 1), ("^/tmp", 1), ("^a|b$", 1), ("(?m)^a$", 1), ("^(a|b)$", 0), ("^a$|^b.*$", 0)]
    {
        let condition = format!("path: args.path, op: regex, value: '{pattern}'");
        assert_rules_warn("delete", &[("require", &condition)], &["merely contains"][..expected]);
        assert_rules_warn("delete", &[("deny_if", &condition)], &[]);
    }
}

#[test]
fn drift_is_shown_until_the_tools_are_pinned_again() {
    let (stale, listing) = ("1".repeat(64), Listing::parse(TOOLS).unwrap());
    let pins = format!("pins:\n  buy: '{stale}' # reviewed\n  sell: '{stale}'\n");
    assert_warns(&pins, &["\"delete\" is new", "\"buy\" has changed", "no tool \"sell\""]);

    let draft =
        Draft::parse(Source::new("policy", format!("version: 1\ndefault: allow\n{pins}"))).unwrap();
    let pinned = draft.pin(&listing, ["buy", "delete", "sell"]).unwrap();
    assert!(pinned.text().contains("# reviewed"), "{}", pinned.text());
    assert_eq!(listing.drift(&pinned.policy().unwrap().0), [].into());
}

/// The loader's warnings and the lints, without a list of tools.
fn own_warnings(rest: &str) -> Vec<String> {
    let source = Source::new("p", format!("version: 1\ndefault: deny\n{rest}"));
    let (config, warnings) = Config::load(&source).unwrap();
    warnings.iter().chain(&lint(&config, &[source], None)).map(Diagnostic::to_string).collect()
}

#[track_caller]
fn assert_only_warning(rest: &str, words: &str) {
    let found = own_warnings(rest);
    assert!(found.len() == 1 && found[0].contains(words), "{rest}: {found:#?}");
}

#[test]
fn an_approver_who_cannot_approve_is_reported_at_their_name() {
    let policy = |approvers: &str| {
        let [a, b] = ["a", "b"].map(|digit| digit.repeat(64));
        format!(
            "admins: {{dana: {{role: approver, token_sha256: {a}}}, vic: {{role: viewer, token_sha256: {b}}}}}\n\
             tools: {{t: {{action: require_approval, approval: {{approvers: [\n  {approvers}]}}}}}}"
        )
    };
    assert_only_warning(&policy("dnaa, admin, dana"), "5:3: warning: there is no admin called");
    assert_only_warning(&policy("vic, dana"), "5:3: warning: \"vic\" is a viewer");
}

#[test]
fn entries_with_no_approver_in_common_are_reported() {
    let asks =
        |name: &str| format!("{{action: require_approval, approval: {{approvers: [{name}]}}}}");
    let (ann, bob) = (asks("ann"), asks("bob"));
    let expected = "/all_tools and /tools/buy have no approver in common";
    assert_only_warning(&format!("all_tools: {ann}\ntools: {{buy: {bob}}}"), expected);
    assert_only_warning(&format!("tools: {{'a_*': {ann}, '*_b': {bob}}}"), "nobody can approve");
    assert_eq!(own_warnings(&format!("tools: {{'a_*': {ann}, 'b_*': {bob}}}")), [""; 0]);
}

#[test]
fn a_rule_that_can_never_work_is_reported() {
    let n = |op: &str, value: u32| format!("{{path: args.n, op: {op}, value: {value}}}");
    let (small, large) = (n("lt", 5), n("gt", 9));
    let limit = "counter: c, window: day, max: 5";
    let cases = [
        ("t: {approval: {wait: 5}}, u: {action: require_approval}".into(), "never used"),
        ("t: {action: require_approval, approval: {wait: 60, expires: 5}}".into(), "expires"),
        (format!("t: {{limits: [{{{limit}, increment: 6}}]}}"), "more than this limit's max"),
        (format!("t: {{limits: [{{{limit}, when: [{small}, {large}]}}]}}"), "never all be true"),
        ("t: {only_after: [{tools: [t, u], within: 1h}]}".into(), "always denies"),
        ("t: {not_after: [{tools: [reed], within: 1h}]}, read: {}".into(), "no tool \"reed\""),
        (
            format!(
                "t: {{require: [{{conditions: [{small}]}}]}}, 't*': {{require: [{{conditions: [{large}]}}]}}"
            ),
            "can pass all of /tools/t and /tools/t*",
        ),
    ];
    for (tools, words) in cases {
        assert_only_warning(&format!("tools: {{{tools}}}"), words);
    }
    let shared = "tools: {'t*': {approval: {wait: 5}}, top: {action: require_approval}}";
    assert_eq!(own_warnings(shared), [""; 0]);
}

#[test]
fn a_name_in_allowed_args_that_the_schema_lacks_is_found() {
    assert_warns(
        "tools: {delete: {allowed_args: [path, size]}}",
        &["3:39: warning: no tool under this rule has the argument \"size\""],
    );
    assert_warns("tools: {delete: {allowed_args: {args: [path, env], args.env: [size]}}}", &[]);
}

#[test]
fn lints_reach_into_groups_forms_and_extended_files() {
    let firm = "version: 1\ndefault: allow\ntools:\n  delete:\n    require:\n    - conditions:\n      - any:\n        - {path: {abs: args.sise}, op: lt, value: 1}";
    let sources = [
        Source::new("desk", "version: 1\ndefault: allow\nextends: firm"),
        Source::new("firm", firm),
    ];
    let (config, _) = Config::load_with(&sources[0], |_| Ok(sources[1].clone())).unwrap();
    let found = lint(&config, &sources, Some(&Listing::parse(TOOLS).unwrap()));
    assert!(
        found.len() == 1
            && found[0]
                .to_string()
                .starts_with("firm:8:11: warning: no tool under this rule has args.sise"),
        "{found:?}"
    );
}

#[test]
fn per_args_needs_allowed_args() {
    let limit = "limits: [{counter: c, window: day, max: 1, per: args}]";
    assert_only_warning(&format!("tools: {{t: {{{limit}}}}}"), "by adding any argument");
    assert_eq!(
        own_warnings(&format!("all_tools: {{allowed_args: [a]}}\ntools: {{t: {{{limit}}}}}")),
        [""; 0]
    );
}

#[test]
fn a_keyed_note_that_could_be_missed_must_not_let_a_call_through() {
    let policy = |rules: &str| {
        format!("tools: {{q: {{remember: [{{as: n, key: args.k, for: 1h}}]}}, t: {{{rules}}}}}")
    };
    let stage = |key: &str, test: &str| {
        policy(&format!("{key}: [{{conditions: [{{path: 'memory.n[args.k]', {test}}}]}}]"))
    };
    let amount = |form: &str| {
        policy(&format!("limits: [{{counter: c, window: day, max: 1, increment_from: {form}}}]"))
    };
    let doubtful = [
        stage("deny_if", "op: exists"),
        stage("approve_if", "op: gt, value_from: args.a"),
        stage("require", "op: exists, value: false"),
        amount("{abs: {first: ['memory.n[args.k]', args.price]}}"),
        amount("{max: [args.price, {first: ['memory.n[args.k]', 0]}]}"),
    ];
    doubtful.iter().for_each(|policy| assert_only_warning(policy, "can be missed"));
    let sound = [
        stage("require", "op: exists"),
        stage("deny_if", "op: neq, value: true"),
        amount("{first: [args.price, 'memory.n[args.k]']}"),
    ];
    sound.iter().for_each(|policy| assert_eq!(own_warnings(policy), [""; 0]));
}

#[test]
fn a_rule_that_reads_otherwise_than_it_was_meant_is_reported() {
    let deny = |condition: &str| {
        format!("lists: {{r: [A]}}\ntools: {{t: {{deny_if: [{{conditions: [{condition}]}}]}}}}")
    };
    assert_only_warning(&deny("{path: args.a, op: in, value: [lists.r]}"), "compared as text");
    let hours = "{path: now, op: during, value: {from: '9:30', to: '4:00', zone: UTC}}";
    assert_only_warning(&deny(hours), "through the night");
    assert_eq!(own_warnings(&deny(&hours.replace("'4", "'04"))), [""; 0]);
    let limit = "{counter: c, window: day, max: 1, per: args, per_except: [params.id]}";
    let policy = format!("tools: {{t: {{allowed_args: [params], limits: [{limit}]}}}}");
    assert_only_warning(&policy, "not in allowed_args");
    let policy = "tools: {t: {remember: [{as: n, for: 1h, each: args.a, value: item}]}}";
    assert_only_warning(policy, "replaces the one before");
}

#[test]
fn a_capture_needs_an_anchor_and_failed_if_a_use() {
    let note = |pattern: &str| {
        format!("tools: {{t: {{remember: [{{as: n, for: 1h, value: {{capture: '{pattern}'}}}}]}}}}")
    };
    assert_only_warning(&note(r"\bLast: (\d+)"), "no anchor");
    assert_eq!(own_warnings(&note(r"(?m)^Last: (\d+)")), [""; 0]);
    assert_only_warning(
        "tools: {t: {failed_if: [{conditions: [{path: result.error, op: exists}]}]}}",
        "changes nothing",
    );
}

#[test]
fn a_note_that_only_another_grant_makes_is_always_absent() {
    let found = |grant: &str| {
        let text = format!(
            "version: 1\nservers: {{a: {{}}, b: {{}}}}\ngrants: {{g: {{{grant}, token_sha256: {}}}}}\npolicies:
  writes: {{default: deny, tools: {{t: {{remember: [{{as: n, for: 1h}}]}}}}}}
  reads: {{default: deny, tools: {{t: {{deny_if: [{{conditions: [{{path: memory.n, op: exists}}]}}]}}}}}}",
            "a".repeat(64)
        );
        let source = Source::new("c", text);
        lint(&Config::load(&source).unwrap().0, &[source], None)
    };
    assert!(found("server: a, policy: reads")[0].message.contains("always absent"));
    assert_eq!(found("servers: {a: reads, b: writes}"), []);
}
