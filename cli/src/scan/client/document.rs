//! JSON or TOML as one kind of tree, in which every key and value knows its place in the text.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml_edit::{Item, TableLike};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// With the comments and trailing commas that editors allow.
    Json,
    Toml,
}

pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    value: Value,
}

enum Value {
    Null,
    Text(String),
    /// A number, a boolean or a date, as it is written.
    Scalar(String),
    List(Vec<Node>),
    Table {
        members: Vec<Member>,
        has_braces: bool,
    },
}

pub(crate) struct Member {
    pub(crate) key: String,
    pub(crate) key_span: Range<usize>,
    pub(crate) node: Node,
}

/// Errors give a line and a column, and never quote the line, which may hold a secret.
pub(crate) fn parse(text: &str, syntax: Syntax) -> Result<Node> {
    match syntax {
        Syntax::Json => {
            let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
            Ok(from_json(parsed.context("not JSON")?.value.context("it is empty")?))
        }
        Syntax::Toml => {
            let document = toml_edit::Document::parse(text).map_err(|error| {
                let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
                let line = before.split('\n').count();
                let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
                anyhow!("not TOML: {} on line {line} column {column}", error.message().trim())
            })?;
            Ok(from_toml(document.as_item(), text))
        }
    }
}

impl Node {
    /// The member with this key. Of several, clients take the last.
    pub(crate) fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.key == key)
    }

    /// The value at this key, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let node = &self.member(key)?.node;
        (!matches!(node.value, Value::Null)).then_some(node)
    }

    pub(crate) fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key.as_ref()))
    }

    /// A table's members as they are written, and none for any other value.
    pub(crate) fn members(&self) -> &[Member] {
        match &self.value {
            Value::Table { members, .. } => members,
            _ => &[],
        }
    }

    /// A table's values by key, apart from those that are null.
    pub(crate) fn table(&self) -> Option<BTreeMap<&str, &Self>> {
        let Value::Table { members, .. } = &self.value else { return None };
        let mut table = BTreeMap::new();
        table.extend(members.iter().map(|member| (member.key.as_str(), &member.node)));
        table.retain(|_, node| !matches!(node.value, Value::Null));
        Some(table)
    }

    /// Whether commas part a table's members. In TOML's other tables each has a line.
    pub(crate) fn has_braces(&self) -> bool {
        matches!(self.value, Value::Table { has_braces: true, .. })
    }

    pub(crate) fn list(&self) -> Option<&[Self]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A string, or a number or boolean that stands where one belongs.
    pub(crate) fn word(&self) -> Option<&str> {
        match &self.value {
            Value::Text(word) | Value::Scalar(word) => Some(word),
            _ => None,
        }
    }

    pub(crate) fn text_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub(crate) fn boolean_at(&self, key: &str) -> Option<bool> {
        match &self.get(key)?.value {
            Value::Scalar(word) => word.parse().ok(),
            _ => None,
        }
    }
}

fn from_json(value: ast::Value<'_>) -> Node {
    let span = value.start()..value.end();
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::StringLit(text) => Value::Text(text.value.into()),
        ast::Value::NumberLit(number) => Value::Scalar(number.value.into()),
        ast::Value::BooleanLit(boolean) => Value::Scalar(boolean.value.to_string()),
        ast::Value::Array(list) => Value::List(list.elements.into_iter().map(from_json).collect()),
        ast::Value::Object(object) => {
            let members = object.properties.into_iter().map(|property| Member {
                key_span: property.name.start()..property.name.end(),
                key: property.name.into_string(),
                node: from_json(property.value),
            });
            Value::Table { members: members.collect(), has_braces: true }
        }
    };
    Node { span, value }
}

fn from_toml(item: &Item, text: &str) -> Node {
    let value = match item {
        Item::None => Value::Null,
        Item::Value(value) => return from_toml_value(value, text),
        Item::Table(table) => from_toml_table(table, false, text),
        Item::ArrayOfTables(tables) => Value::List(Vec::from_iter(tables.iter().map(|table| {
            let span = table.span().unwrap_or_default();
            Node { span, value: from_toml_table(table, false, text) }
        }))),
    };
    Node { span: item.span().unwrap_or_default(), value }
}

fn from_toml_value(value: &toml_edit::Value, text: &str) -> Node {
    let span = value.span().unwrap_or_default();
    let value = match value {
        toml_edit::Value::String(string) => Value::Text(string.value().clone()),
        toml_edit::Value::Array(list) => {
            Value::List(list.iter().map(|item| from_toml_value(item, text)).collect())
        }
        toml_edit::Value::InlineTable(table) => from_toml_table(table, true, text),
        _ => Value::Scalar(text.get(span.clone()).unwrap_or_default().into()),
    };
    Node { span, value }
}

fn from_toml_table(table: &dyn TableLike, has_braces: bool, text: &str) -> Value {
    let members = table.iter().map(|(key, item)| Member {
        key: key.to_owned(),
        key_span: table.get_key_value(key).and_then(|(key, _)| key.span()).unwrap_or_default(),
        node: from_toml(item, text),
    });
    Value::Table { members: members.collect(), has_braces }
}
