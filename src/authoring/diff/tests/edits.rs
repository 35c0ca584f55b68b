//! The edits that people make, each of which must get a definite answer, forwards and backwards.

use super::diff;
use crate::authoring::diff::Change::{self, Looser, Mixed, Same, Stricter, Unknown};
use crate::authoring::diff::{Diff, Entry};

fn of_policy(old: &str, new: &str) -> Diff {
    diff(&format!("version: 1\n{old}"), &format!("version: 1\n{new}"))
}

fn of_rules(old: &str, new: &str) -> Diff {
    let policy = |rules| format!("default: deny\ntools:\n  t: {{ {rules} }}");
    of_policy(&policy(old), &policy(new))
}

#[track_caller]
fn rules(old: &str, new: &str, change: Change) {
    let reverse = match change {
        Looser => Stricter,
        Stricter => Looser,
        other => other,
    };
    for (found, expected) in [(of_rules(old, new), change), (of_rules(new, old), reverse)] {
        assert_eq!(
            (found.change, found.tools[0].change),
            (expected, expected),
            "{:#?}",
            found.tools
        );
    }
}

/// One predicate for each `;`, and one condition for each `&`. The path is `args.x` unless given.
fn stage(key: &str, predicates: &str) -> String {
    let condition = |text: &str| match text.contains("path:") {
        true => format!("{{ {text} }}"),
        false => format!("{{ path: args.x, op: {text} }}"),
    };
    let conditions = |text: &str| Vec::from_iter(text.split('&').map(condition)).join(", ");
    let predicates =
        predicates.split(';').map(|p| format!("{{ conditions: [{}] }}", conditions(p)));
    format!("{key}: [{}]", Vec::from_iter(predicates).join(", "))
}

#[track_caller]
fn require(old: &str, new: &str, change: Change) {
    rules(&stage("require", old), &stage("require", new), change);
}

#[track_caller]
fn deny_if(old: &str, new: &str, change: Change) {
    rules(&stage("deny_if", old), &stage("deny_if", new), change);
}

#[track_caller]
fn limit(old: &str, new: &str, change: Change) {
    let limits = |keys| format!("limits: [{{ counter: c, {keys} }}]");
    rules(&limits(old), &limits(new), change);
}

fn changed(entries: &[Entry]) -> Vec<String> {
    let changed = entries.iter().filter(|entry| entry.change != Same);
    changed.map(|entry| format!("{} {}", entry.name, entry.change)).collect()
}

#[test]
fn numeric_ranges() {
    require("lte, value: 100", "lte, value: 200", Looser);
    require("lte, value: 100", "lt, value: 100", Stricter);
    require("lte, value: 0.1", "lte, value: 0.11", Looser);
    require("eq, value: 5", "gte, value: 5 & lte, value: 5.0", Same);
    require("lte, value: 5; lte, value: 9", "lte, value: 5", Same);
    require("gt, value: 0 & lt, value: 10", "gt, value: 5 & lt, value: 15", Mixed);
    require(
        "in, value: [9007199254740992]",
        "in, value: [9007199254740992, 9007199254740993]",
        Looser,
    );
}

#[test]
fn a_witness_is_a_plain_call_with_both_decisions_and_their_rules() {
    let policy = |max| {
        stage("require", &format!("lte, value: {max} & path: args.kind, op: eq, value: limit"))
    };
    let found = serde_json::to_value(of_rules(&policy(100), &policy(500))).unwrap();
    let params = serde_json::json!({"name": "t", "arguments": {"kind": "limit", "x": 101}});
    let expected = serde_json::json!([{
        "message": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        "old": "deny", "old_rule": "/tools/t/require/0", "new": "allow", "new_rule": "/tools/t",
    }]);
    assert_eq!(found["tools"][0]["witnesses"], expected);
}

#[test]
fn absence_tells_a_requirement_from_the_opposite_denial() {
    let at_most = stage("require", "lte, value: 100");
    rules(&at_most, &stage("deny_if", "gt, value: 100"), Looser);
    rules(&at_most, &stage("deny_if", "gt, value: 100; exists, value: false"), Same);
    rules(&stage("require", "eq, value: a"), &stage("deny_if", "neq, value: a"), Same);
    deny_if("eq, value: true", "eq, value: true, default: true", Stricter);
    deny_if("eq, value: true", "eq, value: true, default: false", Same);
}

#[test]
fn sets_and_types() {
    require("in, value: [a, b]", "in, value: [b, a, c]", Looser);
    require("in, value: [a, b]", "in, value: [b, c]", Mixed);
    require("eq, value: a", "in, value: [a]", Same);
    require("eq, value: limit", "eq, value: limit, ignore_case: true", Looser);
    // What a string says as text is not related to what it says as a number.
    require("eq, value: '5'", "eq, value: 5", Unknown);
    require("eq, value: true", "neq, value: false", Same);
    require("max_length, value: 20", "max_length, value: 5000000000", Looser);
    require("max_length, value: 1000", "max_length, value: 500", Stricter);
}

#[test]
fn patterns() {
    require("regex, value: '^[A-Z]{1,4}$'", "regex, value: '^[A-Z]{1,5}$'", Looser);
    require("regex, value: '^(a|b)$'", "in, value: [b, a]", Same);
    require("regex, value: '^SELECT '", "starts_with, value: 'SELECT '", Same);
    require(r"regex, value: '^\d+$'", "regex, value: '^[0-9]+$'", Stricter);
    require("regex, value: main", "regex, value: '^main$'", Stricter);
    require(r"regex, value: '^[\w.]+@a\.com$'", r"regex, value: '^[\w.]+@(a|b)\.com$'", Looser);
    require(
        "regex, value: '^[a-z]+$' & max_length, value: 8",
        "regex, value: '^[a-z]{1,8}$'",
        Same,
    );
    deny_if(
        r"regex, value: '(?i)\b(drop|delete)\b'",
        r"regex, value: '(?i)\b(drop|delete|alter)\b'",
        Stricter,
    );
    deny_if("contains, value: DROP", "contains, value: DROP, ignore_case: true", Stricter);
}

#[test]
fn a_long_list_of_denials_costs_no_more_than_a_short_one() {
    let words =
        |count| Vec::from_iter((10..count).map(|i| format!("contains, value: w{i}"))).join(";");
    deny_if(&words(50), &words(51), Stricter);
}

#[test]
fn what_the_budget_cannot_settle_is_unknown_and_may_be_looser() {
    let (old, new) = ("regex, value: 'a.{40}$'", "regex, value: 'a.{39}.$'");
    let found = of_rules(&stage("require", old), &stage("require", new));
    assert_eq!((found.change, found.may_be_looser), (Unknown, true));
    assert!(found.tools[0].notes[0].contains("/tools/t/require/0"));
}

#[test]
fn paths_and_hosts() {
    require("path_within, value: /srv/a", "path_within, value: /srv", Looser);
    require("path_within, value: [/srv, /srv/a]", "path_within, value: /srv/.", Same);
    require(
        "path_within, value: /srv",
        "path_within, value: /srv & ends_with, value: .md",
        Stricter,
    );
    require("starts_with, value: /srv/", "path_within, value: /srv", Mixed);
    require("host_in, value: [a.test]", "host_in, value: [a.test, '*.a.test']", Looser);
    require("host_in, value: [b.a.test]", "host_in, value: ['*.a.test']", Looser);
}

#[test]
fn lists_products_and_other_paths() {
    let each = |test| format!("path: 'args.files[*].size', op: {test}");
    require(&each("lte, value: 5"), &each("lte, value: 6"), Looser);
    let (at_most, above) = (each("lte, value: 5, default: 0"), each("gt, value: 5"));
    rules(&stage("require", &at_most), &stage("deny_if", &above), Same);
    let worth =
        |max| format!("lte, value: 100 & path: [args.x, args.price], op: lte, value: {max}");
    require(&worth(5000), &worth(6000), Looser);
    require("lte, value: 100", &worth(5000), Stricter);
    rules("", &stage("require", "eq, value_from: caller.id"), Stricter);
    let role = |roles| format!("path: caller.claims.role, op: in, value: [{roles}]");
    require(&role("admin"), &role("admin, ops"), Looser);
}

#[test]
fn actions_and_argument_names() {
    rules("action: deny", "action: require_approval", Looser);
    rules("action: require_approval", &stage("approve_if", "gt, value: 5"), Looser);
    rules(&stage("deny_if", "gt, value: 5"), &stage("approve_if", "gt, value: 5"), Looser);
    rules("reason: Old words., action: deny", "reason: New words., action: deny", Same);
    rules("", "deny_if: [{ conditions: [], mode: shadow }]", Same);
    rules("allowed_args: [a]", "allowed_args: [a, x]", Looser);
    rules("allowed_args: [a]", "", Looser);
    rules(
        "allowed_args: [a]",
        &format!("allowed_args: [a, x], {}", stage("deny_if", "gt, value: 5")),
        Looser,
    );
}

#[test]
fn limits_are_compared_as_budgets() {
    rules("rate_limit: 10/minute", "rate_limit: 20/minute", Looser);
    rules("rate_limit: 10/minute", "", Looser);
    rules("rate_limit: 10/minute", "rate_limit: 10/hour", Stricter);
    rules("rate_limit: 10/minute", "rate_limit: 600/hour", Looser);
    rules("rate_limit: 10/minute", "rate_limit: 100/hour", Mixed);
    rules("rate_limit: 10/minute", "limits: [{ counter: t, window: 60, max: 10 }]", Same);
    let daily = "window: day, max: 10";
    limit(daily, "window: day, max: 20, increment: 2", Same);
    limit(daily, &format!("{daily}, reset: utc"), Looser);
    limit(daily, &format!("{daily}, scope: global"), Stricter);
    limit(daily, &format!("{daily}, scope: server"), Mixed);
    limit(daily, &format!("{daily}, refund_on_error: true"), Looser);
    limit(daily, &format!("{daily}, mode: shadow"), Looser);
    limit(daily, &format!("{daily}, when: [{{ path: args.x, op: gt, value: 5 }}]"), Looser);
    let spend = |max| format!("window: day, max: {max}, increment_from: [args.n, args.price]");
    limit(&spend(50_000), &spend(60_000), Looser);
}

#[test]
fn a_counter_that_starts_again_is_reported() {
    let limits = |old, new| {
        let found = of_rules(old, new).tools.remove(0).limits;
        Vec::from_iter(found.into_iter().map(|l| (l.old.unwrap(), l.new.unwrap(), l.restarts)))
    };
    let raised = limits("rate_limit: 10/minute", "rate_limit: 20/minute");
    assert_eq!(raised, [("10 per minute".into(), "20 per minute".into(), false)]);
    assert!(limits("rate_limit: 10/minute", "rate_limit: 10/hour")[0].2);
    let (old, new) = (
        "limits: [{ counter: a, window: day, max: 1 }]",
        "limits: [{ counter: b, window: day, max: 1 }]",
    );
    assert!(limits(old, new)[0].2);
    rules(old, new, Same);
}

#[test]
fn splitting_a_joint_budget_is_looser() {
    let policy = |buy, sell| {
        let rules =
            |counter| format!("{{ limits: [{{ counter: {counter}, window: day, max: 9 }}] }}");
        format!("default: deny\ntools: {{ buy: {}, sell: {} }}", rules(buy), rules(sell))
    };
    let joint = policy("orders", "orders");
    assert_eq!(changed(&of_policy(&joint, &policy("a", "b")).tools), ["buy looser", "sell looser"]);
    assert_eq!(changed(&of_policy(&joint, &policy("orders", "b")).tools), ["sell looser"]);
    assert_eq!(of_policy(&joint, &policy("a", "a")).change, Same);
    let each = "default: allow\nall_tools: { rate_limit: 9/day }";
    let all = "default: allow\nall_tools: { limits: [{ counter: calls, window: day, max: 9 }] }";
    assert_eq!(changed(&of_policy(all, each).tools), ["* looser"]);
}

#[test]
fn history_and_the_terms_of_an_approval() {
    let after = |key, tools, within| format!("{key}: [{{ tools: [{tools}], within: {within} }}]");
    rules("", &after("not_after", "a", "1h"), Stricter);
    rules(&after("not_after", "read_a", "1h"), &after("not_after", "read_*", "2h"), Stricter);
    rules(&after("only_after", "a", "1h"), &after("only_after", "a, b", "2h"), Looser);
    let asks = |terms| format!("action: require_approval, approval: {{ {terms} }}");
    rules(&asks(""), &asks("expires: 2h"), Looser);
    rules(&asks("approvers: [ada]"), &asks("approvers: [bob]"), Mixed);
    rules(&asks(""), &asks("wait: 30"), Same);
    rules("approval: { expires: 2h }", "", Same);
}

#[test]
fn names_globs_and_defaults() {
    let tools = |old: &str, new: &str| changed(&of_policy(old, new).tools);
    let few = "default: deny\ntools: { get_a: {}, get_b: {} }";
    assert_eq!(tools(few, "default: deny\ntools: { 'get_b, get_a': {} }"), [""; 0]);
    assert_eq!(
        tools(few, "default: deny\ntools: { get_a: {}, put: {} }"),
        ["get_b stricter", "put looser"]
    );
    assert_eq!(
        tools(few, "default: deny\ntools: { 'get_*': { action: allow } }"),
        ["get_* looser", "(other spellings) looser"]
    );
    assert_eq!(tools(few, &few.replace("deny", "allow")), ["* looser"]);
    let hiding = |globs| format!("default: allow\nhide: [{globs}]");
    let (old, new) = (hiding("'*drop*', '*wipe*'"), hiding("'*drop*', '*wipe*', 'tmp_*'"));
    assert_eq!(tools(&old, &new), ["tmp_* stricter", "(other spellings) stricter"]);
}

#[test]
fn showing_a_denied_tool_changes_the_list_and_no_call() {
    let found = of_policy("default: deny\nhide: [reset]", "default: deny");
    assert_eq!((found.change, changed(&found.tools).len()), (Looser, 0));
    assert_eq!(found.settings[0].notes, ["now listed: reset"]);
}

#[test]
fn shadow_mode_lets_everything_through() {
    let policy = "default: deny\ntools: { get: {}, put: { rate_limit: 1/day } }";
    let found = of_policy(policy, &format!("mode: shadow\n{policy}"));
    assert_eq!(changed(&found.tools)[..2], ["put looser", "* looser"]);
    assert_eq!(changed(&found.resources), ["* looser"]);
}

#[test]
fn resources_prompts_and_methods() {
    let files = |lists| format!("default: deny\nresources: {{ {lists} }}");
    let (open, fenced) = ("allow: ['file:///srv/*']", "allow: ['file:///srv/*'], deny: ['*.pem']");
    let found = of_policy(&files(fenced), &files(open));
    assert_eq!(changed(&found.resources)[0], "*.pem & file:///srv/* looser");
    let found = of_policy("default: deny", "default: deny\nprompts: { allow: [review] }");
    assert_eq!(changed(&found.prompts), ["review looser"]);
    let methods = |glob| format!("default: allow\nmethods: {{ deny: ['{glob}'] }}");
    assert_eq!(
        changed(&of_policy("default: allow", &methods("ping*")).methods)[0],
        "ping* stricter"
    );
    assert_eq!(of_policy("default: allow", &methods("tasks/*")).change, Same);
}

fn condition(key: &str, condition: &str) -> String {
    format!("{key}: [{{ conditions: [{condition}] }}]")
}

#[test]
fn any_and_all_are_compared_by_what_they_mean() {
    let [a, b, c] = ["a", "b", "c"].map(|name| format!("{{path: args.{name}, op: gt, value: 1}}"));
    let require = |conditions: String| condition("require", &conditions);
    rules(&require(a.clone()), &require(format!("{{any: [{a}, {b}]}}")), Looser);
    rules(&require(format!("{a}, {b}")), &require(format!("{{all: [{b}, {a}]}}")), Same);
    rules(
        &require(format!("{{any: [{a}, {{all: [{b}, {c}]}}]}}")),
        &require(format!("{{any: [{a}, {b}]}}, {{any: [{c}, {a}]}}")),
        Same,
    );
    let apart = format!("deny_if: [{{conditions: [{a}]}}, {{conditions: [{b}]}}]");
    rules(&apart, &condition("deny_if", &format!("{{any: [{a}, {b}]}}")), Same);
}

#[test]
fn forms_and_the_keys_of_inner_objects() {
    let at_most = |form: &str, most: u32| format!("path: {form}, op: lte, value: {most}");
    for form in [
        "{abs: args.a}",
        "{max: [args.a, args.b]}",
        "{sum: [args.a, {first: [args.b, 0]}]}",
        "'args.a[args.b]'",
    ] {
        require(&at_most(form, 10), &at_most(form, 20), Looser);
    }
    let underlying = |names: &str| {
        format!(
            r"path: {{capture: '^([A-Z]+)\d{{6}}[CP]', from: args.x}}, op: in, value: [{names}]"
        )
    };
    deny_if(&underlying("GME"), &underlying("GME, AMC"), Stricter);
    assert!(
        of_rules(
            &stage("require", &at_most("{abs: args.a}", 5)),
            &stage("require", &at_most("args.a", 5))
        )
        .may_be_looser
    );
    rules("allowed_args: {args.o: [a]}", "allowed_args: {args.o: [a, b]}", Looser);
    rules("allowed_args: [a]", "allowed_args: {args: [a]}", Same);
}

#[test]
fn the_time_is_an_input_and_an_example_gives_it() {
    let during = |period: &str| {
        format!("path: now, op: during, value: {{zone: America/New_York, {period}}}")
    };
    require(&during("days: [mon-fri]"), &during("days: [mon-wed, thu, fri]"), Same);
    require(&during("from: '09:30', to: '16:00'"), &during("from: '04:00', to: '16:00'"), Looser);
    require(&during("from: '22:00', to: '02:00'"), &during("from: '23:00', to: '03:00'"), Mixed);
    let [open, closed] = ["days: [mon-fri]", "days: [mon-fri], except: [2031-07-04]"]
        .map(|it| stage("require", &during(it)));
    let found = of_rules(&closed, &open);
    assert_eq!(found.tools[0].witnesses[0].time.as_deref(), Some("2031-07-04T04:00:00.000Z"));
    let hours = during("from: '09:00', to: '17:00'");
    require(&hours, &hours.replace("America/New_York", "Asia/Tokyo"), Mixed);

    let day = |reset: &str, max: u32| format!("window: day, max: {max}, reset: {reset}");
    limit(&day("Asia/Seoul", 5), &day("Asia/Seoul", 6), Looser);
    limit(&day("Asia/Seoul", 5), &day("utc", 5), Mixed);
}

#[test]
fn lists_and_extended_files_are_compared_by_their_content() {
    let rule = condition("deny_if", "{path: args.x, op: in, value_from: lists.l}");
    let firm =
        |entries: &str| format!("default: allow, lists: {{l: [{entries}]}}, all_tools: {{{rule}}}");
    let desk = |entries: &str| format!("default: allow\nextends: [{{{}}}]", firm(entries));
    let many = Vec::from_iter((0..2_000).map(|n| format!("S{n}"))).join(", ");
    let found = of_policy(&desk(&format!("{many}, GME")), &desk(&many));
    assert_eq!(found.change, Looser);
    assert!(found.tools[0].witnesses[0].message.get().contains("GME"));
    assert_eq!(of_policy(&firm("A").replacen(", ", "\n", 2), &desk("A")).change, Same);

    let base = "default: allow, resources: {deny: [a]}, redact: [{regex: b}], pins: {}";
    let found = of_policy(&format!("default: allow\nextends: [{{{base}}}]"), "default: allow");
    let looser = |entries: &[Entry]| entries.iter().filter(|it| it.change == Looser).count();
    assert!(looser(&found.resources) > 0 && looser(&found.settings) == 2, "{found:#?}");
}

#[test]
fn a_limit_by_key_is_kept_only_by_the_same_key_or_by_none() {
    let day = |rest: &str| format!("window: day, {rest}");
    limit(&day("max: 5, per: args.a"), &day("max: 6, per: args.a"), Looser);
    limit(&day("max: 5, per: [args.a, args.b]"), &day("max: 5, per: [args.b, args.a]"), Same);
    limit(&day("max: 5"), &day("max: 5, per: args"), Looser);
    // It allows five for each value, and denies a call that has none.
    limit(&day("max: 5"), &day("max: 5, per: args.a"), Mixed);
    limit(&day("max: 5, per: args"), &day("max: 5, per: args, per_except: [id]"), Mixed);
}

#[test]
fn each_note_is_an_input_and_an_example_gives_it() {
    let policy = |lasts: &str, most: u32| {
        let note = format!("{{as: quote, key: args.symbol, value: result.price, for: {lasts}}}");
        let value =
            format!("{{path: [args.n, 'memory.quote[args.symbol]'], op: lte, value: {most}}}");
        format!(
            "default: deny\ntools: {{buy: {{{}}}, get: {{remember: [{note}]}}}}",
            condition("require", &value)
        )
    };
    assert_eq!(of_policy(&policy("60s", 5), &policy("1m", 5)).change, Same);
    let found = of_policy(&policy("1m", 5), &policy("1m", 9));
    let notes = found.tools[0].witnesses[0].notes.clone().unwrap();
    assert!(
        found.change == Looser && notes[0].starts_with(r#"memory.quote["x"] is "#),
        "{notes:?}"
    );
    let found = of_policy(&policy("1m", 5), &policy("1h", 5));
    assert!(found.change == Unknown && found.may_be_looser && found.tools[0].change == Same);
}

#[test]
fn failed_if_loosens_a_limit_that_refunds_and_changes_what_is_noted() {
    let fails = condition("failed_if", "{path: result.error, op: exists}");
    let limit = |refunds: bool| {
        format!("limits: [{{counter: c, window: day, max: 1, refund_on_error: {refunds}}}]")
    };
    rules(&limit(true), &format!("{}, {fails}", limit(true)), Looser);
    rules(&limit(false), &format!("{}, {fails}", limit(false)), Same);
    let note = "remember: [{as: n, for: 1h, on: success}]";
    rules(note, &format!("{note}, {fails}"), Unknown);
}
