//! A first file for `toolweir test`, with one test for each kind of rule in a recommended policy.

use serde_json::Value;

use super::{Cap, Options, calls_a_minute, checks, nameable};
use crate::authoring::Tool;
use crate::authoring::risk::{Assessment, Category, Operations};
use crate::text::{json_string, printable_json};

/// YAML tests that the recommended policy for these tools passes. `policy` is that policy's path.
pub fn starter_tests<'a>(
    policy: &str,
    tools: impl IntoIterator<Item = (&'a Tool, &'a Assessment)>,
    options: Options,
) -> String {
    use Category::{Destructive, Execute, Financial, Other, Read, Write};

    let tools = nameable(tools);
    let mut yaml = format!("policy: {}\ntests:\n", yaml_scalar(policy));
    let budget_test =
        |&(tool, judged): &(&Tool, &Assessment)| test_of_budget(tool, judged, options);
    for category in [Read, Write, Execute, Other, Destructive, Financial] {
        let mut whole =
            tools.iter().filter(|it| it.1.operations.is_none() && budget_test(it).is_none());
        if let Some((tool, _)) = whole.find(|(_, judged)| judged.category == category) {
            yaml += &test_of(tool, category, options);
        }
    }
    let mut by_operation = tools.iter().filter_map(|(tool, judged)| {
        test_of_operations(tool, judged.operations.as_ref()?, options)
    });
    yaml.extend(by_operation.next());
    yaml.extend(tools.iter().find_map(budget_test));
    let mut unknown = "some_new_tool".to_owned();
    while tools.iter().any(|(tool, _)| tool.name == unknown) {
        unknown.push('_');
    }
    yaml += &heading("a tool that the policy does not name is denied");
    yaml + &step(&unknown, None, 1, "deny", Some("/default"))
}

fn test_of(tool: &Tool, category: Category, options: Options) -> String {
    let name = &tool.name;
    let args = Value::Object(checks::example(&tool.input_schema));
    let call = |repeat, expect, rule: Option<&str>| {
        let pointer =
            |rule| format!("/tools/{}/{rule}", name.replace('~', "~0").replace('/', "~1"));
        step(name, Some(&args), repeat, expect, rule.map(pointer).as_deref())
    };
    match calls_a_minute(category) {
        u32::MAX => heading(&format!("{name} is allowed")) + &call(1, "allow", None),
        0 if options.approvals => {
            heading(&format!("{name} waits for a person")) + &call(1, "approve", Some("action"))
        }
        0 => heading(&format!("{name} is denied")) + &call(1, "deny", Some("action")),
        most => [
            heading(&format!("{name} is limited to {most} calls a minute")),
            call(most, "allow", None),
            call(1, "deny", Some("rate_limit")),
            "      - advance: 61s\n".to_owned(),
            call(1, "allow", None),
        ]
        .concat(),
    }
}

/// `None` unless some of the operations are allowed, and some are not.
fn test_of_operations(tool: &Tool, operations: &Operations, options: Options) -> Option<String> {
    let call = |is_stopped, expect| {
        let operation = operations.each.iter().find(|it| it.category.is_stopped() == is_stopped)?;
        let mut args = checks::example(&tool.input_schema);
        args.insert(operations.argument.clone(), operation.name.as_str().into());
        Some(step(&tool.name, Some(&args.into()), 1, expect, None))
    };
    let heading = heading(&format!("{} is allowed only its harmless operations", tool.name));
    let stopped = if options.approvals { "approve" } else { "deny" };
    Some(heading + &call(false, "allow")? + &call(true, stopped)?)
}

/// `None` unless the tool is held to a budget.
fn test_of_budget(tool: &Tool, assessment: &Assessment, options: Options) -> Option<String> {
    let args = Value::Object(Cap::offer(tool, assessment)?.example(tool, options.budget?)?);
    let call = |expect| step(&tool.name, Some(&args), 1, expect, None);
    let heading = heading(&format!("{} can spend the budget once", tool.name));
    Some(heading + &call("allow") + &call("deny"))
}

fn heading(name: &str) -> String {
    format!("  - name: {}\n    steps:\n", yaml_scalar(name))
}

fn step(tool: &str, args: Option<&Value>, repeat: u32, expect: &str, rule: Option<&str>) -> String {
    let args = args.filter(|args| args.as_object().is_some_and(|args| !args.is_empty()));
    let fields = [
        args.map(|args| format!("args: {}", printable_json(&args.to_string()))),
        (repeat > 1).then(|| format!("repeat: {repeat}")),
        Some(format!("expect: {expect}")),
        rule.map(|rule| format!("rule: {}", yaml_scalar(rule))),
    ];
    let fields = fields.into_iter().flatten().map(|field| format!("        {field}\n"));
    format!("      - call: {}\n{}", yaml_scalar(tool), fields.collect::<String>())
}

/// Text as YAML: bare where it can be nothing but that text, and otherwise quoted.
pub(crate) fn yaml_scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./ ".contains(c))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain { text.to_owned() } else { json_string(text) }
}
