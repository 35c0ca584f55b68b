//! Loads conditions, and checks each value against its operator.

use super::{Symbols, expr, period};
use crate::document::{COMPARISON_SIGNS, Fields, Node, Reader, Value};
use crate::policy::Truth;
use crate::policy::condition::{Against, Comparison, Condition, ConditionKind, judge_json};
use crate::policy::expr::{Expr, Reducer};
use crate::policy::operator::{Op, Operand, Scalar, Test, Unsuitable};
use crate::policy::path::MAX_NESTING;

pub(super) fn conditions(
    reader: &mut Reader<'_>,
    node: Option<&Node>,
    symbols: Symbols<'_>,
) -> Vec<Condition> {
    reader.list(node, |reader, _, node| condition(reader, node, symbols, 0))
}

/// `depth` counts the `any` and `all` around it.
fn condition(
    reader: &mut Reader<'_>,
    node: &Node,
    symbols: Symbols<'_>,
    depth: usize,
) -> Option<Condition> {
    reader.object(node, |reader, fields| match node.get("any").or(node.get("all")) {
        Some(_) => group(reader, fields, symbols, depth + 1),
        None => leaf(reader, fields, symbols),
    })
}

fn group(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    symbols: Symbols<'_>,
    depth: usize,
) -> Option<Condition> {
    let (any, all) = (fields.optional("any"), fields.optional("all"));
    let node = any.or(all)?;
    if let Some(second) = all.filter(|_| any.is_some()) {
        reader
            .error(&second.span, "\"any\" and \"all\" are both given")
            .help("make each a condition of its own");
    } else if depth > MAX_NESTING {
        reader
            .error(&node.span, format!("conditions are nested more than {MAX_NESTING} deep"))
            .help("an any inside an any, or an all inside an all, can be merged with it");
        return None;
    } else if matches!(&node.value, Value::List(items) if items.is_empty()) {
        reader.error(&node.span, "the list has no condition").help("add one, or remove the list");
    }
    let members = reader.list(Some(node), |reader, _, it| condition(reader, it, symbols, depth));
    let texts = Vec::from_iter(members.iter().map(|member| member.text.as_str()));
    let text = format!("({})", texts.join(if any.is_some() { ", or " } else { ", and " }));
    let kind = if any.is_some() { ConditionKind::Any } else { ConditionKind::All };
    Some(Condition { text, kind: kind(members) })
}

fn leaf(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    symbols: Symbols<'_>,
) -> Option<Condition> {
    let path = fields.required(reader, "path", "\"args.amount\"");
    let op_node = fields.required(reader, "op", "\"eq\"");
    let op = op_node.and_then(|node| operator(reader, node));
    let [value, value_from, default, ignore_case] =
        ["value", "value_from", "default", "ignore_case"].map(|key| fields.optional(key));
    let is_now = path.and_then(Node::as_str) == Some("now");
    if op == Some(Op::During) || is_now && op.is_none() {
        if let Some(path) = path.filter(|_| !is_now) {
            reader.expected(path, "the path \"now\"").help("\"during\" tests the time of the call");
        }
        for stray in [value_from, default, ignore_case].into_iter().flatten() {
            reader.error(&stray.span, "\"during\" does not take this key").help("remove it");
        }
        let value = value.or_else(|| missing_value(reader, op_node?, op?))?;
        let (period, words) = period::period(reader, value, symbols)?;
        let text = format!("now {} {words}", op?.phrase());
        return Some(Condition { text, kind: ConditionKind::During(period) });
    }
    let subject = path.and_then(|node| expr::value(reader, node, symbols));
    let ignore_case = ignore_case.and_then(|node| reader.boolean(node)).unwrap_or(false);

    let (op, op_node) = (op?, op_node?);
    let (against, right) = match (value, value_from) {
        (Some(_), Some(second)) => {
            reader
                .error(&second.span, "\"value\" and \"value_from\" are both given")
                .help("keep one");
            return None;
        }
        (None, Some(node)) => value_from_call_or_list(reader, node, op, ignore_case, symbols)?,
        (Some(node), None) => {
            let literal = literal(reader, node, op, ignore_case)?;
            symbols.lists.warn_of_names(reader, node);
            literal
        }
        (None, None) if op == Op::Exists => {
            literal(reader, &Node { value: Value::Bool(true), ..op_node.clone() }, op, false)?
        }
        (None, None) => return missing_value(reader, op_node, op),
    };

    let subject = subject?;
    let compares_numbers = || match &against {
        Against::Value(test) => op != Op::Exists && judge_json(test, "0") != Truth::Unknown,
        Against::Expr { .. } => {
            op.is_ordering() || matches!(op, Op::Eq | Op::Neq | Op::In | Op::NotIn)
        }
    };
    if subject.is_numeric() && !compares_numbers() {
        let (noun, help) = match subject {
            Expr::Reduce(Reducer::Product, _) => (
                "a product",
                "a list in \"path\" is multiplied; give each path a condition of its own",
            ),
            _ => ("this form", "use an operator such as \"lte\", with a number"),
        };
        reader.error(&op_node.span, format!("{noun} can only be compared with numbers")).help(help);
    }
    let default = default.and_then(|node| default_value(reader, node, &subject, &against, op));
    let case = if ignore_case { ", ignoring case" } else { "" };
    let text = format!("{subject} {} {right}{case}", op.phrase());
    Some(Condition { text, kind: ConditionKind::Compare(Comparison { subject, against, default }) })
}

fn missing_value<T>(reader: &mut Reader<'_>, op_node: &Node, op: Op) -> Option<T> {
    reader
        .error(&op_node.span, "the key \"value\" is missing")
        .help(format!("this operator takes {}", op.takes()));
    None
}

fn operator(reader: &mut Reader<'_>, node: &Node) -> Option<Op> {
    // To YAML a lone `>` starts a text, which is then empty.
    let text = node.as_str().filter(|text| !text.trim().is_empty());
    let text = text.unwrap_or(reader.written(&node.span));
    let words =
        [("equals", "eq"), ("ne", "neq"), ("le", "lte"), ("ge", "gte"), ("matches", "regex")];
    let Some((_, meant)) = COMPARISON_SIGNS.iter().chain(&words).find(|(it, _)| *it == text) else {
        return reader.keyword(node, &Op::ALL);
    };
    let written = Node { span: node.span.clone(), value: Value::String(text.into()) };
    reader.expected(&written, "an operator").help(format!("did you mean \"{meant}\"?"));
    None
}

/// The right-hand side for a `value_from`, and its words.
fn value_from_call_or_list(
    reader: &mut Reader<'_>,
    node: &Node,
    op: Op,
    ignore_case: bool,
    symbols: Symbols<'_>,
) -> Option<(Against, String)> {
    if let Some(name) = node.as_str().and_then(|text| text.strip_prefix("lists.")) {
        let test = symbols.lists.get(reader, node, name)?.test(reader, node, op, ignore_case)?;
        return Some((Against::Value(test), format!("lists.{name}")));
    }
    let expr = expr::single(reader, node, symbols, "value_from")?;
    if matches!(op, Op::Exists | Op::Regex) {
        reader.error(&node.span, "this operator cannot take \"value_from\"").help("use \"value\"");
    }
    let words = expr.to_string();
    Some((Against::Expr { expr, op, ignore_case }, words))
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
            if op == Op::Regex {
                expr::check_backspace(reader, node);
            }
            return Some((Against::Value(test), words));
        }
        Err(Unsuitable::Type) => unsuitable(reader, node, op),
        Err(Unsuitable::Pattern(error)) => expr::bad_pattern(reader, node, &error),
    }
    None
}

fn unsuitable(reader: &mut Reader<'_>, node: &Node, op: Op) {
    let help = match (&node.value, op) {
        (Value::Null, _) => "give a value, or use \"exists\" to ask whether there is one",
        (Value::List(_), Op::Eq | Op::Neq) => "use \"in\" or \"not_in\" with a list",
        (Value::String(text), _) if text.starts_with("lists.") => "name a list with \"value_from\"",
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
    subject: &Expr,
    against: &Against,
    op: Op,
) -> Option<String> {
    let json = node.canonical();
    match (subject, against, &node.value) {
        _ if !matches!(subject, Expr::Path(_)) => {
            reader
                .error(&node.span, "a product or a form cannot have a \"default\"")
                .help("give one of its parts a default with {\"first\": [PATH, NUMBER]}");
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
