//! Writes a tree as JSON for people to read. It is all ASCII, so that any file format can hold it.

use std::fmt::Write;

use super::{Member, Node, Value};
use crate::text::json_string;

const WIDTH: usize = 100;

impl Node {
    /// Keys keep their order, and a list or an object stays on one line if it fits.
    pub(crate) fn pretty(&self) -> String {
        let mut out = String::new();
        self.write(&mut out, Some(0));
        out
    }

    /// Replaces or adds the value under a path of keys, and any object on the way that is missing.
    pub(crate) fn set(&mut self, path: &[&str], value: Value) {
        let Some((key, rest)) = path.split_first() else { return self.value = value };
        let Value::Object(members) = &mut self.value else { return };
        if members.iter().all(|member| member.key != *key) {
            let node = Node { span: 0..0, value: Value::Object(Vec::new()) };
            members.push(Member { key: (*key).into(), key_span: 0..0, node });
        }
        if let Some(member) = members.iter_mut().find(|member| member.key == *key) {
            member.node.set(rest, value);
        }
    }

    /// `indent` is `None` inside a line that is not to be broken.
    fn write(&self, out: &mut String, indent: Option<usize>) {
        let (open, close, children): (_, _, Vec<(Option<&str>, &Node)>) = match &self.value {
            Value::Null => return out.push_str("null"),
            Value::Bool(value) => return out.push_str(if *value { "true" } else { "false" }),
            Value::Number(text) => return out.push_str(text),
            Value::String(text) => return write_string(out, text),
            Value::List(items) => ('[', ']', items.iter().map(|item| (None, item)).collect()),
            Value::Object(members) => {
                ('{', '}', members.iter().map(|m| (Some(&*m.key), &m.node)).collect())
            }
        };
        let start = out.len();
        if indent.is_some() {
            let line_start = out.rfind('\n').map_or(0, |at| at + 1);
            self.write(out, None);
            if out.len() - line_start < WIDTH || children.is_empty() {
                return;
            }
            out.truncate(start);
        }
        let inner = indent.map(|indent| indent + 2);
        out.push(open);
        for (index, (key, child)) in children.into_iter().enumerate() {
            out.push_str(if index == 0 {
                ""
            } else if inner.is_some() {
                ","
            } else {
                ", "
            });
            break_line(out, inner);
            if let Some(key) = key {
                write_string(out, key);
                out.push_str(": ");
            }
            child.write(out, inner);
        }
        break_line(out, indent);
        out.push(close);
    }
}

fn break_line(out: &mut String, indent: Option<usize>) {
    if let Some(indent) = indent {
        let _ = write!(out, "\n{:indent$}", "");
    }
}

fn write_string(out: &mut String, text: &str) {
    for unit in json_string(text).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => out.push(byte.into()),
            _ => _ = write!(out, "\\u{unit:04x}"),
        }
    }
}
