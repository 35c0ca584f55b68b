//! Argument checks that restate a tool's schema, for servers that do not enforce their own.
//!
//! A check must pass every call that the schema allows. What the policy language cannot say exactly
//! is therefore loosened or left out: `pattern`, for one, is in another dialect.

use serde_json::{Map, Value};

use super::{Condition, Predicate};
use crate::authoring::schema::{self, Argument};
use crate::text::{fold, is_invisible};

/// A longer list of choices would bury the rest of the policy.
const MAX_CHOICES: usize = 50;

/// The names of the arguments, if the schema permits no others.
pub(super) fn allowed_args(schema: &Value) -> Option<Vec<String>> {
    let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false))
        && ["patternProperties", "$ref"].iter().all(|key| schema.get(key).is_none());
    let names = schema::arguments(schema).into_iter().map(|argument| argument.name.to_owned());
    is_closed.then(|| names.collect())
}

/// One predicate for each argument of which the schema demands something.
pub(super) fn predicates(schema: &Value) -> Vec<Predicate> {
    let checked = checkable(schema).into_iter().map(|argument| conditions(&argument));
    checked.filter(|all| !all.is_empty()).map(Predicate::new).collect()
}

/// The path of a top-level argument whose name has no quote, backslash or bracket.
pub(super) fn path_of(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        format!("args.{name}")
    } else {
        format!("args[\"{name}\"]")
    }
}

/// The smallest set of arguments that passes [`predicates`].
pub(super) fn example(schema: &Value) -> Map<String, Value> {
    let required = schema::arguments(schema).into_iter().filter(|argument| argument.required);
    required.map(|argument| (argument.name.to_owned(), passing_value(&argument))).collect()
}

/// The arguments that a condition's path can name, and can tell from every other argument.
fn checkable(schema: &Value) -> Vec<Argument<'_>> {
    let mut arguments = schema::arguments(schema);
    let mut folded: Vec<_> = arguments.iter().map(|argument| fold(argument.name)).collect();
    folded.sort_unstable();
    let twins: Vec<_> = folded.chunk_by(PartialEq::eq).filter_map(|alike| alike.get(1)).collect();
    arguments.retain(|argument| {
        !argument.name.is_empty()
            && !argument.name.contains(|c| matches!(c, '"' | '\\' | '[' | ']') || is_invisible(c))
            && twins.binary_search(&&fold(argument.name)).is_err()
    });
    arguments
}

fn conditions(argument: &Argument<'_>) -> Vec<Condition> {
    let path = path_of(argument.name);
    // Null counts as absent, and an absent value fails a comparison unless something stands in.
    let may_be_absent = !argument.required || argument.nullable;
    let mut demands = constraints(argument);
    if demands.is_empty() && !may_be_absent {
        demands.push(("exists", true.into()));
    }
    let condition = |(op, value): (&str, Value)| Condition {
        default: may_be_absent.then(|| passing_value(argument)),
        ..Condition::new(&path, op, value)
    };
    demands.into_iter().map(condition).collect()
}

/// The operators, each with its value, that restate an argument's schema.
fn constraints(argument: &Argument<'_>) -> Vec<(&'static str, Value)> {
    let choices = argument.choices();
    if !choices.is_empty() {
        let all = |is_kind: fn(&Value) -> bool| choices.iter().all(|choice| is_kind(choice));
        let usable = choices.len() <= MAX_CHOICES
            && (all(Value::is_string) || all(Value::is_boolean) || all(|it| exact(it).is_some()));
        return Vec::from_iter(usable.then(|| ("in", choices.into_iter().cloned().collect())));
    }
    let length = |keyword| Some(("max_length", argument.constraint(keyword)?.as_u64()?.into()));
    match argument.kind() {
        Some("string") => {
            Vec::from_iter(length("maxLength").filter(|(_, max)| exact(max).is_some()))
        }
        Some("array") => Vec::from_iter(length("maxItems").filter(|(_, max)| exact(max).is_some())),
        Some("number" | "integer") => {
            let (low, high) = bounds(argument);
            let demand = |bound: Bound<'_>, inclusive, exclusive| {
                (if bound.is_exclusive { exclusive } else { inclusive }, bound.value.clone())
            };
            let low = low.map(|bound| demand(bound, "gte", "gt"));
            low.into_iter().chain(high.map(|bound| demand(bound, "lte", "lt"))).collect()
        }
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy)]
struct Bound<'a> {
    value: &'a Value,
    number: f64,
    is_exclusive: bool,
}

fn bounds<'a>(argument: &Argument<'a>) -> (Option<Bound<'a>>, Option<Bound<'a>>) {
    let bound = |keyword, is_exclusive| {
        let value = argument.constraint(keyword)?;
        Some(Bound { value, number: exact(value)?, is_exclusive })
    };
    (
        bound("minimum", false).or_else(|| bound("exclusiveMinimum", true)),
        bound("maximum", false).or_else(|| bound("exclusiveMaximum", true)),
    )
}

/// A number that both a float and the policy's decimals hold. Larger bounds only restate a type.
fn exact(value: &Value) -> Option<f64> {
    value.as_f64().filter(|number| *number == 0.0 || (1e-9..1e15).contains(&number.abs()))
}

/// A value that meets the argument's [`constraints`]: the schema's own default, if that does.
fn passing_value(argument: &Argument<'_>) -> Value {
    let default = argument.note("default");
    let choices = argument.choices();
    if let Some(first) = choices.first() {
        return default.filter(|default| choices.contains(default)).unwrap_or(first).clone();
    }
    match argument.kind() {
        Some("number" | "integer") => passing_number(argument, default),
        Some("boolean") => false.into(),
        Some("array") => Value::Array(Vec::new()),
        Some("object") => Value::Object(Map::new()),
        _ => {
            let most = argument.constraint("maxLength").and_then(Value::as_u64).unwrap_or(u64::MAX);
            let fits = |text: &&str| u64::try_from(text.chars().count()).is_ok_and(|n| n <= most);
            let example = argument.required.then_some("example");
            default.and_then(Value::as_str).or(example).filter(fits).unwrap_or_default().into()
        }
    }
}

fn passing_number(argument: &Argument<'_>, default: Option<&Value>) -> Value {
    let (low, high) = bounds(argument);
    let clears = |gap: f64, bound: Bound<'_>| gap > 0.0 || gap == 0.0 && !bound.is_exclusive;
    let passes = |value: &Value| {
        exact(value).is_some_and(|number| {
            low.is_none_or(|low| clears(number - low.number, low))
                && high.is_none_or(|high| clears(high.number - number, high))
        })
    };
    let edges = low.iter().chain(&high).map(|bound| bound.value);
    let inside = [
        low.map(|low| low.number.floor() + 1.0),
        high.map(|high| high.number.ceil() - 1.0),
        low.zip(high).map(|(low, high)| low.number.midpoint(high.number)),
    ];
    let inside = inside.into_iter().flatten().map(|number| {
        if number.fract() == 0.0 { Value::from(number as i64) } else { Value::from(number) }
    });
    default.into_iter().chain(edges).cloned().chain(inside).find(passes).unwrap_or(Value::from(1))
}
