//! Arguments that no rule reads, and that can undo what the rules check of the others.

use serde_json::Value;

use super::{Findings, comparisons_of};
use crate::authoring::Tool;
use crate::authoring::order::Term;
use crate::authoring::schema::{self, Argument};
use crate::policy::{Against, Path, PathStep, Root, Rules, TestKind};
use crate::text::quote;

/// `entries` are all the rules that a call of the tool must pass.
pub(super) fn check(tool: &Tool, entries: &[&Rules], findings: &mut Findings<'_>) {
    for rules in entries {
        for limit in &rules.limits {
            let amounts = limit.exprs().filter(|(key, _)| *key == "increment_from");
            let paths = Vec::from_iter(amounts.flat_map(|(_, amount)| amount.paths()));
            // An amount that reads a note, such as a quote, does not rest on the call's own price.
            if paths.iter().all(|path| path.root == Root::Args)
                && let Some(name) = paths.iter().find_map(|it| unread_order_type(it, tool, entries))
            {
                let message = format!(
                    "this trusts a price that the server may ignore: no rule reads {} of {}",
                    quote(name),
                    quote(&tool.name)
                );
                let help = "require a limit order, since a market order can state any price";
                findings.warn(&limit.rule.join("increment_from"), message, help);
            }
        }
        let is_open = |it: &&Argument<'_>| is_free_form(it) && !is_checked(&[], it, entries);
        let restricted = rules.predicates().find_map(|predicate| {
            let restricting = comparisons_of(predicate).into_iter().filter(|(_, it)| {
                !matches!(&it.against, Against::Value(test) if matches!(test.kind, TestKind::Exists(_)))
            });
            let mut paths = restricting.flat_map(|(_, it)| it.subject.paths());
            paths
                .find(|path| matches!(parent(path), Some(([], name)) if has_argument(tool, name)))
                .map(|path| (predicate, path))
        });
        let arguments = schema::arguments(&tool.input_schema);
        if let Some(((predicate, path), open)) = restricted.zip(arguments.iter().find(is_open)) {
            let message = format!(
                "{} also takes {}, an object with any keys, which may override {path}",
                quote(&tool.name),
                quote(open.name)
            );
            let help =
                "list its keys in the map form of \"allowed_args\", or leave it out of that list";
            findings.warn(&predicate.rule, message, help);
        }
    }
}

/// The order type that stands beside a price, if no rule holds it to anything.
fn unread_order_type<'t>(price: &Path, tool: &'t Tool, entries: &[&Rules]) -> Option<&'t str> {
    let (object, _) = parent(price).filter(|(_, name)| Term::of(name) == Some(Term::Price))?;
    let schema::Reach::Argument(holder) = schema::follow(&tool.input_schema, object) else {
        return None;
    };
    let members = holder.members(&tool.input_schema);
    let order_type = members.iter().find(|it| Term::of(it.name) == Some(Term::OrderType))?;
    let means_limit =
        |value: &Value| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("limit"));
    let choices = order_type.choices();
    let is_always_limit = !choices.is_empty() && choices.into_iter().all(means_limit);
    // To forbid the argument leaves the server's default, which is often a market order.
    let is_held = is_read(object, order_type, entries)
        || is_forbidden(object, order_type, entries)
            && order_type.note("default").is_some_and(means_limit);
    (!is_always_limit && !is_held).then_some(order_type.name)
}

/// The steps to the object that holds an argument, and the argument's name.
fn parent(path: &Path) -> Option<(&[PathStep], &str)> {
    match (&path.root, path.steps.split_last()?) {
        (Root::Args, (PathStep::Key(name), object)) => Some((object, name)),
        _ => None,
    }
}

fn has_argument(tool: &Tool, name: &str) -> bool {
    schema::arguments(&tool.input_schema).iter().any(|it| it.name == name && !is_free_form(it))
}

fn is_free_form(argument: &Argument<'_>) -> bool {
    let properties = argument.constraint("properties").and_then(Value::as_object);
    argument.kind() == Some("object")
        && properties.is_none_or(|properties| properties.is_empty())
        && argument.constraint("additionalProperties").is_none_or(|more| *more != false)
}

/// Whether `allowed_args` lists an object's keys, or some rule forbids or tests the object itself.
fn is_checked(object: &[PathStep], argument: &Argument<'_>, entries: &[&Rules]) -> bool {
    let mut lists = entries.iter().flat_map(|rules| &rules.allowed_args);
    lists.any(|list| parent(&list.object) == Some((object, argument.name)))
        || is_forbidden(object, argument, entries)
        || is_read(object, argument, entries)
}

fn is_read(object: &[PathStep], argument: &Argument<'_>, entries: &[&Rules]) -> bool {
    let predicates = entries.iter().flat_map(|rules| rules.predicates());
    let filters = entries.iter().flat_map(|rules| &rules.limits).flat_map(|limit| &limit.when);
    let conditions = predicates.flat_map(|predicate| &predicate.conditions).chain(filters);
    conditions.flat_map(|it| it.paths()).any(|path| parent(path) == Some((object, argument.name)))
}

fn is_forbidden(object: &[PathStep], argument: &Argument<'_>, entries: &[&Rules]) -> bool {
    let mut lists = entries.iter().flat_map(|rules| &rules.allowed_args);
    lists.any(|list| list.object.steps == object && !list.keys.iter().any(|it| it == argument.name))
}

#[cfg(test)]
mod tests {
    use crate::authoring::lint::lint;
    use crate::authoring::pins::Listing;
    use crate::config::Config;
    use crate::document::Source;

    const TOOLS: &str = r#"[
      {"name": "buy", "inputSchema": {"required": ["quantity", "price"], "properties": {
        "quantity": {}, "price": {}, "order_type": {"enum": ["market", "limit"], "default": "market"}}}},
      {"name": "api", "inputSchema": {"required": ["action"], "properties": {
        "action": {"type": "string"}, "params": {"type": "object"}}}}
    ]"#;

    fn warnings(tool: &str, rules: &str) -> String {
        let text = format!("version: 1\ndefault: deny\ntools: {{ {tool}: {{ {rules} }} }}");
        let source = Source::new("policy", text);
        let (config, _) = Config::load(&source).unwrap();
        let found = lint(&config, &[source], Some(&Listing::parse(TOOLS).unwrap()));
        found.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_cap_on_a_price_needs_a_rule_on_the_order_type() {
        let cap = "limits: [{ counter: c, window: day, max: 9, increment_from: [args.quantity, args.price] }]";
        for rules in [cap.to_owned(), format!("{cap}, allowed_args: [quantity, price]")] {
            assert!(warnings("buy", &rules).contains("no rule reads \"order_type\" of \"buy\""));
        }
        let limit_only =
            "require: [{ conditions: [{ path: args.order_type, op: eq, value: limit }] }]";
        assert_eq!(warnings("buy", &format!("{cap}, {limit_only}")), "");
        assert_eq!(warnings("buy", &cap.replace(", args.price", "")), "");
    }

    #[test]
    fn a_free_form_object_beside_a_restricted_argument_needs_its_keys_listed() {
        let rule = "require: [{ conditions: [{ path: args.action, op: eq, value: list }] }]";
        assert!(warnings("api", rule).contains("\"params\", an object with any keys"));
        for allowed in ["[action]", "{ args.params: [page] }"] {
            assert_eq!(warnings("api", &format!("{rule}, allowed_args: {allowed}")), "");
        }
        assert_eq!(warnings("api", "rate_limit: 1/minute"), "");
    }
}
