//! JSON, with comments and trailing commas.

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::{MAX_DEPTH, Member, Node, Span, SyntaxError, Value};

const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS);
    let parsed = parsed.map_err(|error| {
        let span = error.range().start..error.range().end;
        let help = match text.get(span.start..).and_then(|rest| rest.chars().next()) {
            Some('“' | '”' | '‘' | '’' | '\'') => "JSON needs straight double quotes: \"",
            Some('#') => "a comment in JSON starts with //",
            Some('\\') => "write \\\\ for one backslash",
            _ => "look for a missing comma, quote or bracket here or just before",
        };
        SyntaxError::new(span, format!("not valid JSON: {}", error.kind())).help(help)
    })?;
    convert(parsed.value.ok_or_else(|| SyntaxError::new(0..0, "the file is empty"))?, 0)
}

fn convert(value: ast::Value<'_>, depth: usize) -> Result<Node, SyntaxError> {
    let span = span_of(&value);
    if depth > MAX_DEPTH {
        return Err(SyntaxError::too_deep(span));
    }
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
        ast::Value::NumberLit(literal) => Value::Number(literal.value.into()),
        ast::Value::StringLit(literal) => Value::String(literal.value.into()),
        ast::Value::Array(array) => {
            let items = array.elements.into_iter().map(|item| convert(item, depth + 1));
            Value::List(exactly(items)?)
        }
        ast::Value::Object(object) => {
            let members = object.properties.into_iter().map(|property| {
                let key_span = span_of(&property.name);
                let node = convert(property.value, depth + 1)?;
                Ok(Member { key: property.name.into_string(), key_span, node })
            });
            Value::Object(exactly(members)?)
        }
    };
    Ok(Node { span, value })
}

/// Collects with no spare room. `collect` would keep the parser's allocation, which is several times
/// as large.
fn exactly<T>(
    items: impl ExactSizeIterator<Item = Result<T, SyntaxError>>,
) -> Result<Vec<T>, SyntaxError> {
    let mut all = Vec::with_capacity(items.len());
    for item in items {
        all.push(item?);
    }
    Ok(all)
}

fn span_of(ranged: &impl Ranged) -> Span {
    ranged.start()..ranged.end()
}
