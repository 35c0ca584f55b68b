//! YAML 1.2, with anchors and merge keys. Scalars that YAML versions read differently are errors.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::{MAX_DEPTH, Member, Node, Source, Span, SyntaxError, Value, repair};
use crate::number::Number;

pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    build(text).map_err(|error| repair::cause(text, error.span.start).unwrap_or(error))
}

fn build(text: &str) -> Result<Node, SyntaxError> {
    let mut builder = Builder {
        text,
        events: Parser::new_from_str(text),
        offsets: Offsets::new(text),
        anchors: HashMap::new(),
        copy_budget: Source::MAX_BYTES,
    };
    let mut document = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match builder.node(event, span, 0)? {
                Node { value: Value::Null, .. } => {}
                node if document.is_none() => document = Some(node),
                node => return Err(SyntaxError::new(node.span, "the file has a second document")),
            },
        }
    }
    document.ok_or_else(|| SyntaxError::new(0..0, "the file is empty"))
}

struct Builder<'t> {
    text: &'t str,
    events: Parser<'t, StrInput<'t>>,
    offsets: Offsets,
    anchors: HashMap<usize, Node>,
    /// How much anchors and aliases may still copy, so that a small file cannot fill the memory.
    copy_budget: usize,
}

impl<'t> Builder<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Span), SyntaxError> {
        match self.events.next() {
            None => Ok((Event::StreamEnd, 0..0)),
            Some(Ok((event, span))) => {
                let start = self.offsets.of(span.start);
                let end = self.offsets.of(span.end);
                let length = own_length(&event, self.text.get(start..end).unwrap_or_default());
                Ok((event, start..length.map_or(end, |length| start + length)))
            }
            Some(Err(error)) => {
                let at = self.offsets.of(*error.marker());
                let error = SyntaxError::new(at..at, format!("not valid YAML: {}", error.info()));
                Err(error.help(syntax_help(self.text, at)))
            }
        }
    }

    fn node(&mut self, event: Event<'t>, span: Span, depth: usize) -> Result<Node, SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(span));
        }
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar(&text, style, tag.as_deref(), &span)?;
                (Node { span, value }, anchor)
            }
            Event::SequenceStart(anchor, None) => (self.list(span, depth)?, anchor),
            Event::MappingStart(anchor, None) => (self.object(span, depth)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| {
                    SyntaxError::new(span.clone(), "this alias refers to a value that contains it")
                })?;
                charge_copy(&mut self.copy_budget, node, depth)?;
                return Ok(Node { span, value: node.value.clone() });
            }
            _ => return Err(unsupported_tag(span)),
        };
        if anchor != 0 {
            charge_copy(&mut self.copy_budget, &node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, start: Span, depth: usize) -> Result<Node, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, end) => {
                    let span = collection_span(start, items.last(), end);
                    return Ok(Node { span, value: Value::List(items) });
                }
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn object(&mut self, start: Span, depth: usize) -> Result<Node, SyntaxError> {
        let mut members = Vec::<Member>::new();
        let mut merged = Vec::new();
        let end = loop {
            let (key, style, key_span) = match self.next()? {
                (Event::MappingEnd, end) => break end,
                (Event::Scalar(key, style, ..), span) => (key.into_owned(), style, span),
                (_, span) => return Err(SyntaxError::new(span, "a key must be text")),
            };
            let (event, span) = self.next()?;
            let span = self.value_span(&event, span, &key_span);
            let node = self.node(event, span, depth + 1)?;
            match node.value {
                Value::List(bases) if key == "<<" && style == ScalarStyle::Plain => {
                    merged.extend(bases);
                }
                _ if key == "<<" && style == ScalarStyle::Plain => merged.push(node),
                _ => members.push(Member { key, key_span, node }),
            }
        };
        let span = collection_span(start, members.last().map(|member| &member.node), end);
        for base in merged {
            let Value::Object(inherited) = base.value else {
                return Err(SyntaxError::new(base.span, "only an object can be merged with <<"));
            };
            let own: HashSet<String> = members.iter().map(|member| member.key.clone()).collect();
            members.extend(inherited.into_iter().filter(|member| !own.contains(&member.key)));
        }
        Ok(Node { span, value: Value::Object(members) })
    }

    /// A value with no content stands at its `>` or `|` if it has one, and else at its key.
    fn value_span(&self, event: &Event<'_>, span: Span, key: &Span) -> Span {
        match event {
            Event::Scalar(text, ScalarStyle::Folded | ScalarStyle::Literal, ..)
                if text.trim().is_empty() =>
            {
                let sign = self.text.get(key.end..).and_then(|rest| rest.find(['>', '|']));
                sign.map_or(span, |at| key.end + at..key.end + at + 1)
            }
            Event::Scalar(..) if span.is_empty() => key.clone(),
            _ => span,
        }
    }
}

/// The likeliest cause of a syntax error. The parser may notice one only on the next line.
fn syntax_help(text: &str, at: usize) -> &'static str {
    let mut lines = text.get(..at).unwrap_or(text).rsplit('\n').take(2);
    if lines.any(|line| line.contains('\u{a0}')) {
        "this line or the one before has a no-break space (U+00A0): type a plain space in its place"
    } else {
        "indent with spaces, and quote text that starts with * or has \": \""
    }
}

/// The span of a collection. One in block style has no closing bracket, and ends with its content.
fn collection_span(start: Span, last: Option<&Node>, end: Span) -> Span {
    start.start..last.filter(|_| end.is_empty()).map_or(end.end, |node| node.span.end)
}

/// The parser counts a comment after a closing bracket or quote as a part of that token.
fn own_length(event: &Event<'_>, written: &str) -> Option<usize> {
    let (quote, escape) = match event {
        Event::SequenceEnd | Event::MappingEnd => {
            return written.starts_with([']', '}']).then_some(1);
        }
        Event::Scalar(_, ScalarStyle::DoubleQuoted, ..) => (b'"', b'\\'),
        Event::Scalar(_, ScalarStyle::SingleQuoted, ..) => (b'\'', b'\''),
        _ => return None,
    };
    let mut rest = written.as_bytes().strip_prefix(&[quote])?;
    loop {
        rest = match rest {
            [first, second, after @ ..] if *first == escape && [quote, escape].contains(second) => {
                after
            }
            [first, after @ ..] if *first == quote => return Some(written.len() - after.len()),
            _ => rest.get(1..)?,
        };
    }
}

fn charge_copy(budget: &mut usize, node: &Node, depth: usize) -> Result<(), SyntaxError> {
    if depth > MAX_DEPTH {
        return Err(SyntaxError::too_deep(node.span.clone()));
    }
    let own = match &node.value {
        Value::Number(text) | Value::String(text) => text.len(),
        _ => node.members().iter().map(|member| member.key.len()).sum(),
    };
    *budget = budget.checked_sub(own + size_of::<Member>()).ok_or_else(|| {
        SyntaxError::new(node.span.clone(), "aliases make this file too large to read")
    })?;
    match &node.value {
        Value::List(items) => {
            items.iter().try_for_each(|item| charge_copy(budget, item, depth + 1))
        }
        _ => node
            .members()
            .iter()
            .try_for_each(|member| charge_copy(budget, &member.node, depth + 1)),
    }
}

fn scalar(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    span: &Span,
) -> Result<Value, SyntaxError> {
    if tag.is_some_and(|tag| !tag.is_yaml_core_schema() || tag.suffix != "str") {
        return Err(unsupported_tag(span.clone()));
    }
    if tag.is_some() || style != ScalarStyle::Plain {
        return Ok(Value::String(text.into()));
    }
    match text.to_ascii_lowercase().as_str() {
        "" | "~" | "null" => Ok(Value::Null),
        "true" => Ok(Value::Bool(true)),
        "false" => Ok(Value::Bool(false)),
        lower => match number(lower) {
            Some(number) => Ok(Value::Number(number)),
            None if is_ambiguous_number(lower) => {
                Err(SyntaxError::new(span.clone(), format!("{text} could be a number or text"))
                    .help("write a number in plain decimal digits, or put text in quotes"))
            }
            None => Ok(Value::String(text.into())),
        },
    }
}

/// A decimal number, respelt as JSON.
fn number(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let is_octal = whole.len() > 1 && whole.starts_with('0');
    let exponent: i16 = exponent.parse().ok()?;
    if is_octal || whole.starts_with('-') || !Number::is_numeric(&format!("{whole}{fraction}")) {
        return None;
    }
    let whole = if whole.is_empty() { "0" } else { whole };
    let mantissa = format!("{sign}{whole}.{fraction}");
    let mantissa = mantissa.trim_end_matches('.');
    Number::is_numeric(mantissa)
        .then(|| if exponent == 0 { mantissa.into() } else { format!("{mantissa}e{exponent}") })
}

/// `010`, `1_000` and `0x10` are read differently by different YAML versions and parsers.
fn is_ambiguous_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let in_radix = |prefix, radix| {
        unsigned.strip_prefix(prefix).is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    matches!(unsigned, ".inf" | ".nan")
        || in_radix("0x", 16)
        || in_radix("0o", 8)
        || unsigned.starts_with(|c: char| c.is_ascii_digit())
            && Number::is_numeric(&unsigned.replace('_', ""))
}

fn unsupported_tag(span: Span) -> SyntaxError {
    SyntaxError::new(span, "YAML tags are not supported").help("quote text that starts with !")
}

/// The parser counts characters, and spans count bytes.
struct Offsets(Option<Vec<usize>>);

impl Offsets {
    fn new(text: &str) -> Self {
        let starts = || text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        Self((!text.is_ascii()).then(starts))
    }

    fn of(&self, marker: Marker) -> usize {
        let Some(starts) = &self.0 else { return marker.index() };
        starts.get(marker.index()).or(starts.last()).copied().unwrap_or(0)
    }
}
