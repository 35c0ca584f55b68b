//! Files that people write, read into a tree that remembers where each value stands.

mod diagnostic;
mod json;
mod outdent;
mod pretty;
mod reader;
#[cfg(feature = "yaml")]
mod repair;
mod slip;
mod source;
#[cfg(feature = "yaml")]
mod yaml;

use std::ops::Range;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub(crate) use reader::{Fields, Pointer, Reader, suggest};
pub(crate) use slip::COMPARISON_SIGNS;
pub use source::{Source, decode};

use crate::number::Number;
use crate::text::{json_string, quote};

/// Deeper than any policy goes, and shallow enough for every host's stack.
const MAX_DEPTH: usize = 64;

/// Byte offsets into a [`Source`].
pub(crate) type Span = Range<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) span: Span,
    pub(crate) value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// The text of a JSON number, so that no digit is lost before it is checked.
    Number(String),
    String(String),
    List(Vec<Node>),
    Object(Vec<Member>),
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) key: String,
    pub(crate) key_span: Span,
    pub(crate) node: Node,
}

/// Why a text could not be parsed.
struct SyntaxError {
    span: Span,
    message: String,
    help: Option<String>,
}

impl SyntaxError {
    fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    fn too_deep(span: Span) -> Self {
        Self::new(span, format!("values are nested more than {MAX_DEPTH} deep"))
    }
}

impl Node {
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.members().iter().find(|member| member.key == key).map(|member| &member.node)
    }

    /// The value that a JSON Pointer names.
    pub(crate) fn pointer(&self, pointer: &str) -> Option<&Node> {
        pointer.split('/').skip(1).try_fold(self, |node, step| {
            let key = step.replace("~1", "/").replace("~0", "~");
            node.get(&key).or_else(|| node.items().get(key.parse::<usize>().ok()?))
        })
    }

    /// The members of an object. Anything else has none.
    pub(crate) fn members(&self) -> &[Member] {
        match &self.value {
            Value::Object(members) => members,
            _ => &[],
        }
    }

    pub(crate) fn members_mut(&mut self) -> &mut [Member] {
        match &mut self.value {
            Value::Object(members) => members,
            _ => &mut [],
        }
    }

    /// Empties every span, for a tree that is to stand beside that of another text.
    pub(crate) fn forget_spans(&mut self) {
        self.span = 0..0;
        if let Value::List(items) = &mut self.value {
            items.iter_mut().for_each(Self::forget_spans);
        }
        for member in self.members_mut() {
            member.key_span = 0..0;
            member.node.forget_spans();
        }
    }

    /// The items of a list. Anything else has none.
    pub(crate) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The items of a list, or any other value as the only one.
    pub(crate) fn one_or_many(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value in words, for a message of the form "expected ..., found ...".
    pub(crate) fn describe(&self) -> String {
        match &self.value {
            Value::Null => "nothing".into(),
            Value::Bool(value) => value.to_string(),
            Value::Number(text) => format!("the number {}", crate::text::clip(text, 40)),
            Value::String(text) => format!("the text {}", quote(text)),
            Value::List(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
        }
    }

    /// Compact JSON that is the same for every way of writing the same value.
    pub(crate) fn canonical(&self) -> String {
        match &self.value {
            Value::Null => "null".into(),
            Value::Bool(value) => value.to_string(),
            Value::Number(text) => Number::parse(text).map_or(text.clone(), |n| n.to_string()),
            Value::String(text) => json_string(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(Self::canonical).collect::<Vec<_>>().join(","))
            }
            Value::Object(members) => canonical_object(
                members.iter().map(|member| (member.key.as_str(), member.node.canonical())),
            ),
        }
    }
}

/// Joins keys and their values' canonical JSON into a canonical object.
pub(crate) fn canonical_object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut members: Vec<_> =
        members.into_iter().map(|(key, json)| format!("{}:{json}", json_string(key))).collect();
    members.sort_unstable();
    format!("{{{}}}", members.join(","))
}
