//! What a server's own list tells of a policy.

use serde_json::Value;

use super::{Findings, conditions_of, listed, objections};
use crate::authoring::Tool;
use crate::authoring::pins::{Drift, Listing};
use crate::authoring::schema::{self, Argument, Reach};
use crate::document::{Pointer, suggest};
use crate::mcp::{ListKind, ResultFilter};
use crate::policy::{
    Against, Condition, Glob, Increment, Path, Policy, Root, Rules, Subject, Truth, judge_json,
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
        for (at, condition) in objections(rules).flat_map(conditions_of) {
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
        tools.iter().for_each(|tool| allowed_args(rules, tool, findings));
    }
    if policy.pins.is_some() {
        drift(policy, listing, findings);
    }
}

fn unknown_tools(policy: &Policy, tools: &[Tool], findings: &mut Findings<'_>) {
    let mut named = Vec::new();
    for (names, list) in [
        (&policy.hide, Pointer::to("hide")),
        (&policy.except, Pointer::to("all_tools").join("except")),
    ] {
        named.extend(names.patterns().map(|it| (list.join(it.owner), it.glob.parts().join("*"))));
    }
    for pattern in policy.tool_names.patterns() {
        let entry = policy.tools.get(pattern.owner);
        named.extend(entry.map(|rules| (rules.rule.clone(), pattern.glob.parts().join("*"))));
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
    let mut conditions =
        Vec::from_iter(rules.require.iter().chain(objections(rules)).flat_map(conditions_of));
    conditions.extend(rules.limits.iter().flat_map(|it| listed(it.rule.join("when"), &it.when)));
    conditions.extend(rules.history.iter().flat_map(|it| listed(it.rule.join("when"), &it.when)));
    let mut paths = Vec::new();
    for (at, condition) in conditions {
        paths.extend(condition.paths().into_iter().map(|path| (at.clone(), path)));
    }
    for limit in &rules.limits {
        if let Increment::From(product) = &limit.increment {
            paths.extend(product.paths().map(|path| (limit.rule.join("increment_from"), path)));
        }
    }
    for (at, path) in paths {
        let helps = tools.iter().map(|tool| match reach(path, tool) {
            Reach::Nowhere(help) => Some(help),
            _ => None,
        });
        if let Some(help) = helps.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().next())
        {
            findings.warn(&at, format!("no tool under this rule has {path} in its schema"), help);
        }
    }
}

fn reach<'t>(path: &Path, tool: &'t Tool) -> Reach<'t> {
    match &path.root {
        Root::Args(steps) => schema::follow(&tool.input_schema, steps),
        _ => Reach::Unknown,
    }
}

/// The argument that a condition compares with a value, and its truth for some JSON there.
fn probe<'c, 't>(
    condition: &'c Condition,
    tool: &'t Tool,
) -> Option<(&'c Path, Argument<'t>, impl Fn(&str) -> Truth)> {
    let (Subject::Path(path), Against::Value(test)) = (&condition.subject, &condition.against)
    else {
        return None;
    };
    let Reach::Argument(argument) = reach(path, tool) else { return None };
    let truth = move |json: &str| {
        judge_json(test, condition.default.as_deref().filter(|_| json == "null").unwrap_or(json))
    };
    Some((path, argument, truth))
}

fn is_never_true(condition: &Condition, tool: &Tool) -> bool {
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
fn slips(condition: &Condition, tool: &Tool, entries: &[&Rules]) -> bool {
    let Some((path, argument, truth)) = probe(condition, tool) else { return false };
    let requires_it = |other: &Condition| {
        probe(other, tool)
            .is_some_and(|(own, _, truth)| own.root == path.root && truth("null") != Truth::True)
    };
    let mut required =
        entries.iter().flat_map(|rules| &rules.require).flat_map(|it| &it.conditions);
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

fn allowed_args(rules: &Rules, tool: &Tool, findings: &mut Findings<'_>) {
    let Some(allowed) = &rules.allowed_args else { return };
    let arguments = schema::arguments(&tool.input_schema);
    if let Some(missing) =
        arguments.iter().find(|it| it.required && !allowed.iter().any(|name| name == it.name))
    {
        let (tool, name) = (quote(&tool.name), quote(missing.name));
        let message = format!("{tool} requires the argument {name}, so no valid call can pass");
        findings.warn(&rules.rule.join("allowed_args"), message, "add it to the list");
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
