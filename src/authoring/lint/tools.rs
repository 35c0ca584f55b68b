//! What a server's own list tells of a policy.

use serde_json::Value;

use super::{Findings, all_exprs, comparisons_of, objections};
use crate::authoring::Tool;
use crate::authoring::pins::{Drift, Listing};
use crate::authoring::schema::{self, Argument, Reach};
use crate::document::{Pointer, suggest};
use crate::mcp::{ListKind, ResultFilter};
use crate::policy::{
    Against, Comparison, Condition, Expr, Glob, Path, PathStep, Policy, Root, Rules, Truth,
    judge_json,
};
use crate::text::{json_string, quote};

pub(super) fn check(policy: &Policy, listing: &Listing, findings: &mut Findings<'_>) {
    let tools = &listing.list.tools;
    unknown_tools(policy, tools, findings);
    let permitted = tools.iter().filter_map(|tool| Some((tool, policy.permit(&tool.name).ok()?.1)));
    let permitted: Vec<_> = permitted.collect();
    for rules in policy.all_rules() {
        let applies = |entries: &[&Rules]| entries.iter().any(|it| std::ptr::eq(*it, rules));
        let own: Vec<_> = permitted.iter().filter(|(_, entries)| applies(entries)).collect();
        let tools: Vec<_> = own.iter().map(|(tool, _)| *tool).collect();
        if tools.is_empty() {
            continue;
        }
        unknown_paths(rules, &tools, findings);
        for (at, condition) in objections(rules).flat_map(comparisons_of) {
            if tools.iter().all(|tool| is_never_true(condition, tool)) {
                let message = "this can never fire: it is true of no value that the schema allows";
                findings.warn(&at, message, "check its value against the schema");
            } else if let Some((tool, _)) = own.iter().find(|(it, all)| slips(condition, it, all)) {
                findings.warn(
                    &at,
                    format!(
                        "a call of {} may leave this argument out, and slip past",
                        quote(&tool.name)
                    ),
                    "add \"default\" with what the server then uses, or require that it exists",
                );
            }
        }
        tools.iter().for_each(|tool| forbidden_required_argument(rules, tool, findings));
        unknown_allowed_args(rules, &tools, findings);
    }
    for (tool, entries) in &permitted {
        super::unread::check(tool, entries, findings);
    }
    if policy.pins.is_some() {
        drift(policy, listing, findings);
    }
}

fn unknown_tools(policy: &Policy, tools: &[Tool], findings: &mut Findings<'_>) {
    let mut named = Vec::new();
    for file in policy.files() {
        for (names, list) in [
            (&file.hide, file.root.join("hide")),
            (&file.except, file.root.join("all_tools").join("except")),
        ] {
            named.extend(names.patterns().map(|it| (list.join(it.owner), it.glob.to_string())));
        }
        for pattern in file.tool_names.patterns() {
            let entry = file.tools.get(pattern.owner);
            named.extend(entry.map(|rules| (rules.rule.clone(), pattern.glob.to_string())));
        }
    }
    for rules in policy.all_rules() {
        for history in &rules.history {
            named.extend(history.tools.iter().map(|it| (history.rule.join("tools"), it.clone())));
        }
        let voiding = rules.approval.iter().flat_map(|terms| &terms.void_after);
        named
            .extend(voiding.map(|it| (rules.rule.join("approval").join("void_after"), it.clone())));
    }
    named.sort();
    for (at, pattern) in named {
        let glob = Glob::new(&pattern);
        if !tools.iter().any(|tool| glob.matches(&tool.name)) {
            let help = suggest(&pattern, tools.iter().map(|tool| tool.name.as_str()));
            findings.warn(&at, format!("the server has no tool {}", quote(&pattern)), help);
        }
    }
}

fn unknown_paths(rules: &Rules, tools: &[&Tool], findings: &mut Findings<'_>) {
    let exprs = all_exprs(rules);
    for (at, path) in
        exprs.iter().flat_map(|(at, it)| it.paths().into_iter().map(move |it| (at, it)))
    {
        if let Some(help) = lacking_everywhere(tools, |tool| reach(path, tool)) {
            findings.warn(at, format!("no tool under this rule has {path} in its schema"), help);
        }
    }
}

fn reach<'t>(path: &Path, tool: &'t Tool) -> Reach<'t> {
    match &path.root {
        Root::Args => schema::follow(&tool.input_schema, &path.steps),
        _ => Reach::Unknown,
    }
}

/// The argument that a condition compares with a value, and its truth for some JSON there.
fn probe<'c, 't>(
    condition: &'c Comparison,
    tool: &'t Tool,
) -> Option<(&'c Path, Argument<'t>, impl Fn(&str) -> Truth)> {
    let (Expr::Path(path), Against::Value(test)) = (&condition.subject, &condition.against) else {
        return None;
    };
    let Reach::Argument(argument) = reach(path, tool) else { return None };
    let truth = move |json: &str| {
        judge_json(test, condition.default.as_deref().filter(|_| json == "null").unwrap_or(json))
    };
    Some((path, argument, truth))
}

fn is_never_true(condition: &Comparison, tool: &Tool) -> bool {
    let Some((_, argument, truth)) = probe(condition, tool) else { return false };
    let mut values: Vec<_> = argument.choices().into_iter().map(Value::to_string).collect();
    if let (Against::Value(test), true) = (&condition.against, values.is_empty()) {
        // An ordering that is false at both ends of a range is false between them.
        let ends = ["minimum", "maximum"].map(|end| argument.constraint(end).map(Value::to_string));
        let is_ordering = matches!(test.kind, crate::policy::TestKind::Compare(..));
        let ends =
            ends.into_iter().zip(["-1e27", "1e27"]).map(|(end, far)| end.unwrap_or(far.into()));
        values.extend(ends.filter(|_| is_ordering));
    }
    !values.is_empty()
        && values.iter().map(String::as_str).chain(["null"]).all(|it| truth(it) == Truth::False)
}

/// Whether leaving an argument out makes a condition false that the server's own value might not.
fn slips(condition: &Comparison, tool: &Tool, entries: &[&Rules]) -> bool {
    let Some((path, argument, truth)) = probe(condition, tool) else { return false };
    let requires_it = |other: &Comparison| {
        probe(other, tool)
            .is_some_and(|(own, _, truth)| own == path && truth("null") != Truth::True)
    };
    let required = entries.iter().flat_map(|rules| &rules.require).flat_map(|it| &it.conditions);
    let mut required = required.filter_map(Condition::comparison);
    let servers_own =
        argument.note("default").filter(|value| !value.is_null()).map(Value::to_string);
    let is_guessed = servers_own.is_none() && condition.default.is_none();
    // A condition that only asks whether the argument exists is meant to be false without it.
    let asks_presence =
        [json_string(""), "0".into(), "{}".into()].iter().all(|it| truth(it) == Truth::True);
    (!argument.required || argument.nullable && argument.kind().is_some())
        && truth("null") == Truth::False
        && (is_guessed || servers_own.is_some_and(|value| truth(&value) != Truth::False))
        && !asks_presence
        && !required.any(requires_it)
}

/// The names that `allowed_args` permits at the top level, and where they are written.
fn top_level_names(rules: &Rules) -> Option<(&[String], Pointer)> {
    let allowed = rules.allowed_args.iter().find(|allowed| allowed.object.steps.is_empty())?;
    Some((&allowed.keys, rules.rule.join("allowed_args")))
}

/// A name that no schema has is misspelt, or is a key of some inner object, which the list form
/// does not reach.
fn unknown_allowed_args(rules: &Rules, tools: &[&Tool], findings: &mut Findings<'_>) {
    let Some((allowed, list)) = top_level_names(rules) else { return };
    for name in allowed {
        let step = [PathStep::Key(name.clone())];
        if let Some(help) = lacking_everywhere(tools, |it| schema::follow(&it.input_schema, &step))
        {
            let is_map = findings.0.iter().any(|it| it.has(&list.join("args")));
            let at = findings.item(&if is_map { list.join("args") } else { list.clone() }, name);
            let message = format!("no tool under this rule has the argument {}", quote(name));
            findings.warn(
                &at,
                message,
                format!("{help}; for the keys of an inner object, use a map"),
            );
        }
    }
}

/// A suggestion, if every tool's schema certainly lacks something.
fn lacking_everywhere<'t>(
    tools: &[&'t Tool],
    find: impl Fn(&'t Tool) -> Reach<'t>,
) -> Option<String> {
    let helps = tools.iter().map(|tool| match find(tool) {
        Reach::Nowhere(help) => Some(help),
        _ => None,
    });
    helps.collect::<Option<Vec<_>>>()?.into_iter().next()
}

fn forbidden_required_argument(rules: &Rules, tool: &Tool, findings: &mut Findings<'_>) {
    let Some((allowed, list)) = top_level_names(rules) else { return };
    let arguments = schema::arguments(&tool.input_schema);
    if let Some(missing) =
        arguments.iter().find(|it| it.required && !allowed.iter().any(|name| name == it.name))
    {
        let (tool, name) = (quote(&tool.name), quote(missing.name));
        let message = format!("{tool} requires the argument {name}, so no valid call can pass");
        findings.warn(&list, message, "add it to the list");
    }
}

fn drift(policy: &Policy, listing: &Listing, findings: &mut Findings<'_>) {
    const REVIEW: &str = "review its definition, then run `toolweir pin`";
    for (name, drift) in listing.drift(policy) {
        let (pins, tool) = (Pointer::to("pins"), quote(name));
        match drift {
            _ if !policy.shows(ListKind::Tools, name) => {}
            Drift::New => {
                findings.warn(&pins, format!("{tool} is new, and is left out of lists"), REVIEW)
            }
            Drift::Changed => {
                findings.warn(
                    &pins.join(name),
                    format!("{tool} has changed, and is left out of lists"),
                    REVIEW,
                );
            }
            Drift::Gone => {
                findings.warn(
                    &pins.join(name),
                    format!("the server has no tool {tool}"),
                    "run `toolweir pin`",
                );
            }
        }
    }
}
