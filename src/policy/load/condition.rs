//! Loads conditions, and checks each value against its operator.

use crate::document::{Fields, Node, Reader, Value};
use crate::policy::Truth;
use crate::policy::condition::{Against, Condition, Subject, judge_json};
use crate::policy::operator::{Op, Operand, Scalar, Test, Unsuitable};
use crate::policy::path::{Factor, Path, Product};
use crate::text::{is_invisible, quote};

pub(super) fn conditions(reader: &mut Reader<'_>, node: Option<&Node>) -> Vec<Condition> {
    reader.list(node, |reader, _, node| reader.object(node, condition))
}

fn condition(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Option<Condition> {
    let path_node = fields.required(reader, "path", "\"args.amount\"");
    let subject = path_node.and_then(|node| subject(reader, node));
    let op_node = fields.required(reader, "op", "\"eq\"");
    let op = op_node.and_then(|node| operator(reader, node));
    let ignore_case = fields.optional("ignore_case").and_then(|node| reader.boolean(node));
    let (value, value_from) = (fields.optional("value"), fields.optional("value_from"));
    let default = fields.optional("default");

    let (op, op_node, ignore_case) = (op?, op_node?, ignore_case.unwrap_or(false));
    let (against, right) = match (value, value_from) {
        (Some(_), Some(second)) => {
            reader
                .error(&second.span, "\"value\" and \"value_from\" are both given")
                .help("keep one");
            return None;
        }
        (None, Some(node)) => other_path(reader, node, op, ignore_case)?,
        (Some(node), None) => literal(reader, node, op, ignore_case)?,
        (None, None) if op == Op::Exists => {
            literal(reader, &Node { value: Value::Bool(true), ..op_node.clone() }, op, false)?
        }
        (None, None) => {
            reader
                .error(&op_node.span, "the key \"value\" is missing")
                .help(format!("this operator takes {}", op.takes()));
            return None;
        }
    };

    let subject = subject?;
    let left = match &subject {
        Subject::Path(path) => path.to_string(),
        Subject::Product(product) => {
            let compares_numbers = match &against {
                Against::Value(test) => op != Op::Exists && judge_json(test, "0") != Truth::Unknown,
                Against::Path { .. } => {
                    op.is_ordering() || matches!(op, Op::Eq | Op::Neq | Op::In | Op::NotIn)
                }
            };
            if !compares_numbers {
                reader.error(&op_node.span, "a product can only be compared with numbers").help(
                    "a list in \"path\" is multiplied; give each path a condition of its own",
                );
            }
            product.to_string()
        }
    };
    let default = default.and_then(|node| default_value(reader, node, &subject, &against, op));
    let case = if ignore_case { ", ignoring case" } else { "" };
    Some(Condition {
        text: format!("{left} {} {right}{case}", op.phrase()),
        subject,
        against,
        default,
    })
}

fn operator(reader: &mut Reader<'_>, node: &Node) -> Option<Op> {
    let meant = match node.as_str().unwrap_or_default() {
        "=" | "==" | "equals" => "eq",
        "!=" | "ne" => "neq",
        "<" => "lt",
        "<=" | "le" => "lte",
        ">" => "gt",
        ">=" | "ge" => "gte",
        "matches" => "regex",
        _ => return reader.keyword(node, &Op::ALL),
    };
    reader.expected(node, "an operator").help(format!("did you mean \"{meant}\"?"));
    None
}

fn subject(reader: &mut Reader<'_>, node: &Node) -> Option<Subject> {
    if !matches!(node.value, Value::List(_)) {
        return path(reader, node).map(Subject::Path);
    }
    let product = product(reader, node)?;
    if product.sums() > 0 {
        reader
            .error(&node.span, "a product in a condition cannot have a [*] path")
            .help("check each element with a single path, or cap their sum with a limit");
    }
    Some(Subject::Product(product))
}

/// A path, or a list of paths and numbers.
pub(super) fn product(reader: &mut Reader<'_>, node: &Node) -> Option<Product> {
    let Value::List(items) = &node.value else {
        return path(reader, node).map(|path| Product(vec![Factor::Path(path)]));
    };
    if !items.iter().any(|item| item.as_str().is_some()) {
        reader.error(&node.span, "a product needs a path").help("such as [\"args.price\", 100]");
        return None;
    }
    Some(Product(reader.list(Some(node), |reader, _, item| match item.value {
        Value::Number(_) => reader.number(item).map(Factor::Number),
        _ => path(reader, item).map(Factor::Path),
    })))
}

fn path(reader: &mut Reader<'_>, node: &Node) -> Option<Path> {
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
        let is_plausible = !text.starts_with("args") && !text.starts_with("caller.");
        let help = match Path::parse(&guess) {
            Ok(_) if is_plausible => format!("did you mean {}?", quote(&guess)),
            _ => r#"paths look like args.a.b, args.items[0], args.files[*].path or args["a.b"]"#
                .into(),
        };
        reader.error(&node.span, format!("{} is not a path: {flaw}", quote(text))).help(help);
    };
    parsed.inspect_err(report).ok()
}

/// The right-hand side for a `value_from`, and its words.
fn other_path(
    reader: &mut Reader<'_>,
    node: &Node,
    op: Op,
    ignore_case: bool,
) -> Option<(Against, String)> {
    let path = path(reader, node)?;
    if path.has_each() {
        reader
            .error(&node.span, "\"value_from\" cannot have a [*]")
            .help("name one value, or a whole list");
    } else if matches!(op, Op::Exists | Op::Regex) {
        reader.error(&node.span, "this operator cannot take \"value_from\"").help("use \"value\"");
    }
    let words = path.to_string();
    Some((Against::Path { path, op, ignore_case }, words))
}

/// The right-hand side for a `value`, and its words.
fn literal(
    reader: &mut Reader<'_>,
    node: &Node,
    op: Op,
    ignore_case: bool,
) -> Option<(Against, String)> {
    let mut scalar = |node: &Node| match &node.value {
        Value::String(text) => Some(Scalar::String(text.clone())),
        Value::Number(_) => reader.number(node).map(Scalar::Number),
        Value::Bool(value) => Some(Scalar::Bool(*value)),
        _ => {
            unsuitable(reader, node, op);
            None
        }
    };
    let operand = match &node.value {
        Value::List(items) => Operand::List(items.iter().map(scalar).collect::<Option<_>>()?),
        _ => Operand::One(scalar(node)?),
    };
    let words = operand.describe(op);
    match Test::new(op, operand, ignore_case) {
        Ok(test) => {
            if op == Op::Regex && node.as_str().is_some_and(|pattern| pattern.contains('\u{8}')) {
                reader
                    .error(&node.span, "the pattern has a backspace character")
                    .help("in double quotes, a word boundary is written \\\\b");
            }
            return Some((Against::Value(test), words));
        }
        Err(Unsuitable::Type) => unsuitable(reader, node, op),
        Err(Unsuitable::Pattern(error)) => bad_pattern(reader, node, &error),
    }
    None
}

pub(super) fn bad_pattern(reader: &mut Reader<'_>, node: &Node, error: &regex::Error) {
    let error = error.to_string();
    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    reader
        .error(&node.span, format!("not a usable regular expression: {cause}"))
        .help("the syntax is that of Rust's regex crate: no look-around or back-references");
}

fn unsuitable(reader: &mut Reader<'_>, node: &Node, op: Op) {
    let help = match (&node.value, op) {
        (Value::Null, _) => "give a value, or use \"exists\" to ask whether there is one",
        (Value::List(_), Op::Eq | Op::Neq) => "use \"in\" or \"not_in\" with a list",
        (Value::String(_), _) if op.is_ordering() => "write digits, without quotes or separators",
        (Value::String(_) | Value::Number(_), Op::In | Op::NotIn) => "write it as [...]",
        _ => "change the value, or the operator",
    };
    reader.expected(node, op.takes()).help(help);
}

/// A `default`, as JSON, if the condition could judge it.
fn default_value(
    reader: &mut Reader<'_>,
    node: &Node,
    subject: &Subject,
    against: &Against,
    op: Op,
) -> Option<String> {
    let json = node.canonical();
    match (subject, against, &node.value) {
        (Subject::Product(_), ..) => {
            reader.error(&node.span, "a product cannot have a \"default\"").help("remove it");
        }
        (.., Value::Null) => reader.expected(node, "the server's default").help("remove the key"),
        (_, Against::Value(test), _)
            if op != Op::Exists && judge_json(test, &json) == Truth::Unknown =>
        {
            reader.expected(node, test.expects()).help("the default stands in for the argument");
        }
        _ => return Some(json),
    }
    None
}
