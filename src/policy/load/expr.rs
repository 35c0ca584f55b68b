//! Loads paths, products and the forms: `abs`, `max`, `min`, `sum`, `first` and `capture`.

use regex::Regex;

use super::Symbols;
use super::memory::{self, UseKind};
use crate::Number;
use crate::document::{Fields, Node, Reader, Value};
use crate::policy::expr::{Capture, Expr, Reducer};
use crate::policy::path::{MAX_NESTING, Path};
use crate::text::{is_invisible, json_string, quote};

const FORMS: [&str; 6] = ["abs", "max", "min", "sum", "first", "capture"];

/// An expression that is to be tested or kept.
pub(super) fn value(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Option<Expr> {
    let expr = amount(reader, node, symbols)?;
    check_product(reader, node, &expr);
    Some(expr)
}

/// A [`value`] with no `[*]`, for the key of that name.
pub(super) fn single(
    reader: &mut Reader<'_>,
    node: &Node,
    symbols: Symbols<'_>,
    key: &str,
) -> Option<Expr> {
    let expr = value(reader, node, symbols)?;
    if expr.has_each() {
        reader.error(&node.span, format!("\"{key}\" cannot have a [*]")).help("name one value");
    }
    Some(expr)
}

/// An expression that is to be charged. Only here may a product have a `[*]`, which is summed.
pub(super) fn amount(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Option<Expr> {
    let expr = match node.value {
        Value::Number(_) => path(reader, node, symbols).map(Expr::Path),
        _ => part(reader, node, symbols, 0),
    }?;
    if expr.paths().is_empty() {
        let noun = if let Value::List(_) = node.value { "product" } else { "form" };
        reader
            .error(&node.span, format!("a {noun} needs a path"))
            .help("such as [\"args.price\", 100]");
        return None;
    }
    Some(expr)
}

pub(super) fn path(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Option<Path> {
    let text = reader.string(node)?;
    let parsed = match text.chars().any(is_invisible) {
        true => Err("it has an invisible character"),
        false => Path::parse(text),
    };
    let report = |flaw: &&str| {
        let key = ["params.arguments.", "arguments.", "arg.", "Args.", "$."]
            .into_iter()
            .find_map(|prefix| text.strip_prefix(prefix));
        let guess = format!("args.{}", key.unwrap_or(text));
        let is_plausible = !["args", "caller.", "lists.", "memory.", "result."]
            .iter()
            .any(|it| text.starts_with(it));
        let help = match Path::parse(&guess) {
            Ok(_) if is_plausible => format!("did you mean {}?", quote(&guess)),
            _ => r#"paths look like args.a.b, args.items[0], args.files[*].path or args["a.b"]"#
                .into(),
        };
        let help = product_help(text).unwrap_or(help);
        reader.error(&node.span, format!("{} is not a path: {flaw}", quote(text))).help(help);
    };
    let path = parsed.inspect_err(report).ok()?;
    for inner in path.with_lookups() {
        if let Some((message, help)) = memory::misplaced(&inner.root, symbols) {
            reader.error(&node.span, message).help(help.replace("NAME", &inner.to_string()));
            return None;
        } else if let Some(name) = inner.note_name() {
            symbols.notes.add(reader, &node.span, name, UseKind::Read, !inner.steps.is_empty());
        }
    }
    Some(path)
}

/// Help for paths and numbers that are multiplied with `*`.
fn product_help(text: &str) -> Option<String> {
    let factors = text.replace("[*]", "[\0]");
    let factors = factors.split('*').map(|factor| {
        let factor = factor.trim().replace('\0', "*");
        let is_valid = Number::is_numeric(&factor) || Path::parse(&factor).is_ok();
        is_valid.then(|| if Number::is_numeric(&factor) { factor } else { json_string(&factor) })
    });
    let factors = factors.collect::<Option<Vec<_>>>().filter(|factors| factors.len() > 1)?;
    Some(format!("a product is a list: write [{}]", factors.join(", ")))
}

/// `depth` counts the forms around it.
fn part(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>, depth: usize) -> Option<Expr> {
    match &node.value {
        Value::Number(_) => reader.number(node).map(Expr::Number),
        Value::List(items) => {
            let factors = items.iter().map(|item| match item.value {
                Value::List(_) => path(reader, item, symbols).map(Expr::Path),
                _ => part(reader, item, symbols, depth),
            });
            let factors = Vec::from_iter(factors).into_iter().collect::<Option<_>>()?;
            Some(Expr::Reduce(Reducer::Product, factors))
        }
        Value::Object(_) if depth == MAX_NESTING => {
            reader
                .error(&node.span, format!("forms are nested more than {MAX_NESTING} deep"))
                .help("max, min, sum and first each take any number of parts");
            None
        }
        Value::Object(_) => {
            reader.object(node, |reader, fields| form(reader, fields, node, symbols, depth + 1))
        }
        _ => path(reader, node, symbols).map(Expr::Path),
    }
}

fn form(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    node: &Node,
    symbols: Symbols<'_>,
    depth: usize,
) -> Option<Expr> {
    let given = Vec::from_iter(FORMS.iter().filter_map(|it| Some((*it, fields.optional(it)?))));
    let [from, drop] = ["from", "drop"].map(|key| fields.optional(key));
    let inner = |reader: &mut Reader<'_>, node: &Node| {
        let expr = part(reader, node, symbols, depth)?;
        check_product(reader, node, &expr);
        Some(expr)
    };
    let from = from.map(|from| (from, inner(reader, from)));
    let given = Vec::from_iter(given.into_iter().map(|(name, value)| {
        let parts = match name {
            "capture" => Vec::new(),
            "abs" => vec![inner(reader, value)],
            _ => reader.list(Some(value), |reader, _, item| Some(inner(reader, item))),
        };
        (name, value, parts.into_iter().collect::<Option<Vec<_>>>())
    }));
    let Ok([(name, value, parts)]) = <[_; 1]>::try_from(given) else {
        reader
            .error(&node.span, format!("a form needs exactly one of {}", FORMS.join(", ")))
            .help("to use two, put one inside the other: {\"abs\": {\"first\": [...]}}");
        return None;
    };
    if name == "capture" {
        let regex = pattern(reader, value);
        let drop = drop.map_or(Some(""), |node| reader.string(node));
        let from = captured_text(reader, node, from, symbols);
        return Some(Expr::Capture(
            Capture { regex: regex?, from: from?, drop: drop?.into() }.into(),
        ));
    }
    for stray in from.map(|(node, _)| node).into_iter().chain(drop) {
        reader.error(&stray.span, "only \"capture\" takes this key").help("remove it");
    }
    let mut parts = parts?;
    if parts.is_empty() {
        // Anything but a list has been reported.
        if let Value::List(_) = value.value {
            reader.error(&value.span, format!("\"{name}\" has no parts")).help("add a path");
        }
        return None;
    } else if name == "first" && parts.iter().any(Expr::has_each) {
        reader
            .error(&value.span, "\"first\" cannot have a [*]")
            .help("name one value in each part");
    }
    Some(match name {
        "abs" => Expr::Abs(parts.pop()?.into()),
        "max" => Expr::Reduce(Reducer::Max, parts),
        "min" => Expr::Reduce(Reducer::Min, parts),
        "sum" => Expr::Reduce(Reducer::Sum, parts),
        _ => Expr::First(parts),
    })
}

/// The text that a `capture` searches.
fn captured_text(
    reader: &mut Reader<'_>,
    form: &Node,
    from: Option<(&Node, Option<Expr>)>,
    symbols: Symbols<'_>,
) -> Option<Expr> {
    let Some((node, expr)) = from else {
        if symbols.has_result {
            return Some(Expr::Path(Path::result_text()));
        }
        reader
            .error(&form.span, "the key \"from\" is missing")
            .help("add it, such as \"from\": \"args.symbol\"");
        return None;
    };
    if expr.as_ref()?.is_numeric() {
        reader.expected(node, "a path to text").help("a number has nothing to capture");
    }
    expr
}

fn pattern(reader: &mut Reader<'_>, node: &Node) -> Option<Regex> {
    let regex = Regex::new(reader.string(node)?);
    let regex = regex.map_err(|error| bad_pattern(reader, node, &error)).ok()?;
    check_backspace(reader, node);
    let groups = regex.captures_len() - 1;
    if groups != 1 {
        reader
            .error(&node.span, format!("the pattern needs exactly one group, and has {groups}"))
            .help("put (...) around what to keep, and write any other group as (?:...)");
    }
    Some(regex)
}

pub(super) fn bad_pattern(reader: &mut Reader<'_>, node: &Node, error: &regex::Error) {
    let error = error.to_string();
    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    reader
        .error(&node.span, format!("not a usable regular expression: {cause}"))
        .help("the syntax is that of Rust's regex crate: no look-around or back-references");
}

/// In JSON and in YAML's double quotes, `\b` is a backspace, and such a pattern never matches.
pub(super) fn check_backspace(reader: &mut Reader<'_>, node: &Node) {
    if node.as_str().is_some_and(|pattern| pattern.contains('\u{8}')) {
        reader
            .error(&node.span, "the pattern has a backspace character")
            .help("in double quotes, a word boundary is written \\\\b");
    }
}

fn check_product(reader: &mut Reader<'_>, node: &Node, expr: &Expr) {
    let Expr::Reduce(Reducer::Product, factors) = expr else { return };
    if factors.is_empty() {
        reader.error(&node.span, "a product needs a path").help("such as [\"args.price\", 100]");
    } else if factors.iter().any(Expr::has_each) {
        reader
            .error(&node.span, "a product cannot have a [*] path here")
            .help("check each element with a single path, or add them up with {\"sum\": [...]}");
    }
}
