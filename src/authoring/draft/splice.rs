//! Adds and removes one value at a time, in the style of the text around it.
//!
//! Each edit is made twice, to the text and to the tree, and stands only if the two still agree. So
//! a layout that is not foreseen here gives an error, and never a policy other than the one meant.

use std::collections::BTreeMap;

use super::{Draft, EditError};
use crate::authoring::recommend::yaml_scalar;
use crate::document::{Member, Node, Source, Span, Value};
use crate::text::json_string;

/// Replacements, in the order of the text.
type Splices = Vec<(Span, String)>;

impl Draft {
    /// Gives a member of the object at `path` this text.
    pub(crate) fn set(&mut self, path: &[&str], key: &str, text: &str) -> Result<(), EditError> {
        let value = Value::String(text.into());
        let Some(old) = self.at(path)?.get(key) else {
            return self.insert(path, None, Some(key), value);
        };
        let splices = vec![(self.trimmed(old.span.clone()), self.scalar(text))];
        self.commit(splices, path, |object| object.set(&[key], value))
    }

    pub(crate) fn set_if_absent(
        &mut self,
        path: &[&str],
        key: &str,
        value: Value,
    ) -> Result<(), EditError> {
        match self.at(path)?.get(key) {
            Some(_) => Ok(()),
            None => self.insert(path, None, Some(key), value),
        }
    }

    /// Turns the text at `path` into a list of that one text. A list stays as it is.
    pub(super) fn make_list(&mut self, path: &[&str]) -> Result<(), EditError> {
        let node = self.at(path)?.clone();
        let Some(text) = node.as_str() else { return Ok(()) };
        let splices = vec![(self.trimmed(node.span.clone()), format!("[{}]", json_string(text)))];
        self.commit(splices, path, |list| list.value = Value::List(vec![node]))
    }

    pub(crate) fn unset(&mut self, path: &[&str], key: &str) -> Result<(), EditError> {
        let at = self.at(path)?.members().iter().position(|member| member.key == key);
        at.map_or(Ok(()), |at| self.remove(path, at))
    }

    /// Adds a value after the child `after`, or last. A list takes no `key`.
    pub(super) fn insert(
        &mut self,
        path: &[&str],
        after: Option<usize>,
        key: Option<&str>,
        value: Value,
    ) -> Result<(), EditError> {
        let parent = self.at(path)?;
        // A list of objects is easier to read with a line for each.
        let is_block = path.len() > 1
            && !self.is_flow(self.at(path.get(..1).unwrap_or(path))?)
            && (!self.is_flow(parent) || parent.members().is_empty());
        let written = match &value {
            Value::List(items) if is_block && items.iter().any(|it| !it.members().is_empty()) => {
                let unit = self.indent_unit();
                let indent = match parent.members().first() {
                    Some(first) => self.indent(first.key_span.start).to_owned(),
                    None => format!("{}{unit}", self.indent(parent.span.start)),
                };
                let line = |item: &Node| format!("\n{indent}{unit}- {}", self.inline(&item.value));
                items.iter().map(line).collect()
            }
            _ => self.inline(&value),
        };
        self.insert_text(path, after, key, &written, value)
    }

    /// Adds a member last. In YAML its value is the text `written`, if that can stand there.
    pub(super) fn insert_as(
        &mut self,
        path: &[&str],
        key: &str,
        written: &str,
        value: Value,
    ) -> Result<(), EditError> {
        let is_usable = !self.is_flow(&self.root) && !written.contains('\n');
        if is_usable && self.insert_text(path, None, Some(key), written, value.clone()).is_ok() {
            return Ok(());
        }
        self.insert(path, None, Some(key), value)
    }

    fn insert_text(
        &mut self,
        path: &[&str],
        after: Option<usize>,
        key: Option<&str>,
        written: &str,
        value: Value,
    ) -> Result<(), EditError> {
        self.insert_texts(path, after, vec![(key, written.into(), value)])
    }

    /// Gives members of the object at `path` these values, in a few edits however many there are.
    /// `None` removes one.
    pub(super) fn set_all(
        &mut self,
        path: &[&str],
        mut values: BTreeMap<&str, Option<Value>>,
    ) -> Result<(), EditError> {
        let is_text = |value: &Value| matches!(value, Value::String(_));
        let stays = |it: &Member| {
            values
                .get(&*it.key)
                .is_none_or(|new| new.as_ref().is_some_and(is_text) && is_text(&it.node.value))
        };
        // Cuts of neighbours may overlap, so each round takes every other one.
        while let unwanted @ [_, ..] = &*Vec::from_iter(
            self.at(path)?
                .members()
                .iter()
                .enumerate()
                .filter(|(_, it)| !stays(it))
                .map(|(at, _)| at),
        ) {
            self.remove_all(path, &Vec::from_iter(unwanted.iter().copied().step_by(2)))?;
        }

        let (mut splices, mut members) = (Splices::new(), self.at(path)?.members().to_vec());
        for Member { key, node, .. } in &mut members {
            if let Some(value) = values.remove(&**key).flatten() {
                splices.push((self.trimmed(node.span.clone()), self.inline(&value)));
                node.value = value;
            }
        }
        self.commit(splices, path, |object| object.value = Value::Object(members))?;

        // The first new member settles the layout of an object that was empty.
        let mut new = values.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let Some((key, value)) = new.next() else { return Ok(()) };
        self.insert(path, None, Some(key), value)?;
        let rest = Vec::from_iter(new.map(|(key, value)| (Some(key), self.inline(&value), value)));
        if rest.is_empty() { Ok(()) } else { self.insert_texts(path, None, rest) }
    }

    /// Each new child is its key, its text and its value. An empty parent takes only one.
    fn insert_texts(
        &mut self,
        path: &[&str],
        after: Option<usize>,
        new: Vec<(Option<&str>, String, Value)>,
    ) -> Result<(), EditError> {
        let item = |(key, written, _): &(Option<&str>, String, Value)| {
            let space = if written.starts_with('\n') { "" } else { " " };
            key.map_or(written.clone(), |key| format!("{}:{space}{written}", self.scalar(key)))
        };
        let items = Vec::from_iter(new.iter().map(item));
        let parent = self.at(path)?;
        let children = self.children(parent);
        let after = after.or(children.len().checked_sub(1));
        let splices = match after.and_then(|at| Some((children.get(at)?, children.get(at + 1)))) {
            None => self.insert_first(path, &items.concat())?,
            Some((child, next)) if self.is_flow(parent) => {
                let end = next.map_or(parent.span.end.saturating_sub(1), |next| next.start);
                self.insert_in_flow(child, end, next.is_some(), &items)
            }
            Some((child, _)) => {
                let end = self.line_end(child.end);
                let indent = self.indent(child.start);
                let dash = if matches!(parent.value, Value::List(_)) { "- " } else { "" };
                vec![(
                    end..end,
                    items.iter().map(|item| format!("\n{indent}{dash}{item}")).collect(),
                )]
            }
        };
        self.commit(splices, path, |parent| {
            for (key, _, value) in new {
                let node = Node { span: 0..0, value };
                match (&mut parent.value, key) {
                    (Value::Object(members), Some(key)) => {
                        members.push(Member { key: key.into(), key_span: 0..0, node })
                    }
                    (Value::List(items), _) => items.push(node),
                    _ => {}
                }
            }
        })
    }

    /// Removes a child. A comment beside it stays.
    pub(super) fn remove(&mut self, path: &[&str], at: usize) -> Result<(), EditError> {
        self.remove_all(path, &[at])
    }

    /// `places` are in order, and no two are neighbours.
    fn remove_all(&mut self, path: &[&str], places: &[usize]) -> Result<(), EditError> {
        fn without<T>(all: &mut Vec<T>, places: &[usize]) {
            let mut at = 0..;
            all.retain(|_| at.next().is_none_or(|at| places.binary_search(&at).is_err()));
        }
        let children = self.children(self.at(path)?);
        let cuts = places.iter().map(|at| self.cut(path, &children, *at));
        let splices = cuts.collect::<Result<Vec<_>, _>>()?.concat();
        self.commit(splices, path, |parent| match &mut parent.value {
            Value::Object(members) => without(members, places),
            Value::List(items) => without(items, places),
            _ => {}
        })
    }

    fn cut(&self, path: &[&str], children: &[Span], at: usize) -> Result<Splices, EditError> {
        let (parent, child) = (self.at(path)?, children.get(at).ok_or(EditError::Layout)?);
        let empty = if matches!(parent.value, Value::List(_)) { "[]" } else { "{}" };
        Ok(if self.is_flow(parent) {
            self.remove_from_flow(&parent.span, children, at, empty).ok_or(EditError::Layout)?
        } else {
            // The cut starts at the line's first character, so that it includes a list item's dash.
            let start = self.line_start(child.start) + self.indent(child.start).len();
            let colon = self.colon(path).filter(|_| children.len() == 1);
            let mut splices = Vec::from_iter(colon.map(|at| (at..at, format!(" {empty}"))));
            splices.push((self.with_whitespace(start..child.end), String::new()));
            splices
        })
    }

    fn insert_first(&self, path: &[&str], item: &str) -> Result<Splices, EditError> {
        let node = self.at(path)?;
        let Span { start, end } = node.span;
        let inside = start + 1..end.saturating_sub(1);
        let outer = self.at(path.split_last().map_or(&[], |(_, outer)| outer))?;
        let indent = self.indent(start);
        let unit = self.indent_unit();
        let line = format!("\n{indent}{unit}{item}");
        Ok(if let Some(at) = self.gap(inside.clone()).line_end {
            vec![(at..at, line)]
        } else if matches!(node.value, Value::List(_)) {
            vec![(inside.start..inside.start, item.into())]
        } else if !self.is_flow(outer) {
            let at = self.line_end(end);
            vec![(self.slice(0..start).trim_end().len()..end, String::new()), (at..at, line)]
        } else if path.len() == 1 && self.slice(outer.span.clone()).contains('\n') {
            vec![(inside.start..inside.start, format!("{line}\n{indent}"))]
        } else {
            vec![(inside.start..inside.start, format!(" {item} "))]
        })
    }

    /// Inserts after `child`, between brackets. `end` is where the next child or the closing
    /// bracket starts.
    fn insert_in_flow(
        &self,
        child: &Span,
        end: usize,
        has_next: bool,
        items: &[String],
    ) -> Splices {
        let gap = self.gap(child.end..end);
        let after = child.end..child.end;
        let Some(at) = gap.line_end else {
            return vec![(after, format!(", {}", items.join(", ")))];
        };
        let start = format!("\n{}", self.indent(child.start));
        let line = format!("{start}{}", items.join(&format!(",{start}")));
        if has_next || gap.comma.is_some() {
            vec![(at..at, line + ",")]
        } else {
            vec![(after, ",".into()), (at..at, line)]
        }
    }

    fn remove_from_flow(
        &self,
        all: &Span,
        children: &[Span],
        at: usize,
        empty: &str,
    ) -> Option<Splices> {
        let child = children.get(at)?;
        let end = children.get(at + 1).map_or(all.end.checked_sub(1)?, |next| next.start);
        let is_bare = |span| self.slice(span).chars().all(|c| c.is_whitespace() || c == ',');
        if children.len() == 1 && is_bare(all.start + 1..child.start) && is_bare(child.end..end) {
            return Some(vec![(all.clone(), empty.into())]);
        }
        let cut = |span| (self.with_whitespace(span), String::new());
        let previous = at.checked_sub(1).and_then(|at| children.get(at));
        let before = previous.and_then(|previous| self.gap(previous.end..child.start).comma);
        Some(match (before, self.gap(child.end..end).comma) {
            (_, Some(comma)) if is_bare(child.end..comma) => vec![cut(child.start..comma + 1)],
            (_, Some(comma)) => vec![cut(child.clone()), (comma..comma + 1, String::new())],
            (Some(comma), None)
                if self.slice(comma + 1..child.start).trim_matches(' ').is_empty() =>
            {
                vec![(comma..child.end, String::new())]
            }
            (Some(comma), None) => vec![(comma..comma + 1, String::new()), cut(child.clone())],
            (None, None) => vec![cut(child.clone())],
        })
    }

    /// Applies the splices to the text and `change` to the tree, and fails unless the two agree.
    pub(super) fn commit(
        &mut self,
        splices: Splices,
        path: &[&str],
        change: impl FnOnce(&mut Node),
    ) -> Result<(), EditError> {
        let newline = if self.text().contains("\r\n") { "\r\n" } else { "\n" };
        let mut text = String::new();
        let mut copied = 0;
        for (span, replacement) in splices {
            text += self.slice(copied..span.start);
            text += &replacement.replace('\n', newline);
            copied = span.end;
        }
        text += self.slice(copied..self.text().len());
        let edited = Self::parse(Source::new(self.source.name(), text));

        let mut meant = self.root.clone();
        let parent = path.iter().try_fold(&mut meant, |node, key| match &mut node.value {
            Value::Object(members) => {
                members.iter_mut().find(|member| member.key == *key).map(|member| &mut member.node)
            }
            _ => None,
        });
        change(parent.ok_or(EditError::Layout)?);
        let edited = edited.ok().filter(|edited| edited.root.canonical() == meant.canonical());
        *self = edited.ok_or(EditError::Layout)?;
        Ok(())
    }

    pub(super) fn at(&self, path: &[&str]) -> Result<&Node, EditError> {
        path.iter().try_fold(&self.root, |node, key| node.get(key)).ok_or(EditError::Layout)
    }

    /// The span of each item, or of each member with its key.
    fn children(&self, node: &Node) -> Vec<Span> {
        let members = node.members().iter().map(|it| it.key_span.start..it.node.span.end);
        let spans = members.chain(node.items().iter().map(|item| item.span.clone()));
        // Members that a YAML merge key brings in are written elsewhere, and are left out.
        spans.filter(|span| span.start >= node.span.start).map(|it| self.trimmed(it)).collect()
    }

    /// The offset just past the colon of the member at `path`.
    pub(super) fn colon(&self, path: &[&str]) -> Option<usize> {
        let (key, outer) = path.split_last()?;
        let member = self.at(outer).ok()?.members().iter().find(|member| member.key == *key)?;
        let end = member.key_span.end;
        Some(end + self.text().get(end..)?.find(':')? + 1)
    }

    /// Reads what stands between two values: spaces, comments and at most one comma.
    fn gap(&self, span: Span) -> Gap {
        let mut gap = Gap::default();
        let mut rest = self.slice(span.clone());
        while let Some(c) = rest.chars().next() {
            let at = span.end - rest.len();
            let length = match c {
                '/' if rest.starts_with("/*") => rest.find("*/").map(|end| end + 2),
                '/' | '#' => rest.find(['\r', '\n']),
                _ => Some(c.len_utf8()),
            };
            match c {
                ',' => gap = Gap { comma: Some(at), line_end: None },
                '\r' | '\n' => gap.line_end = gap.line_end.or(Some(at)),
                _ => {}
            }
            rest = length.and_then(|length| rest.get(length..)).unwrap_or_default();
        }
        gap
    }

    /// The span with the spaces after it, or its whole line if nothing else stands there.
    fn with_whitespace(&self, span: Span) -> Span {
        let start = self.line_start(span.start);
        let end = self.line_end(span.end);
        let before = self.slice(start..span.start);
        let after = self.slice(span.end..end);
        match (before.trim(), after.trim()) {
            ("", "") => {
                let earlier = self.slice(0..start.saturating_sub(1));
                earlier.strip_suffix('\r').unwrap_or(earlier).len()..end
            }
            (_, "") => start + before.trim_end().len()..end,
            _ => span.start..end - after.trim_start().len(),
        }
    }

    /// Drops trailing whitespace, which the span of a YAML block scalar includes.
    pub(super) fn trimmed(&self, span: Span) -> Span {
        span.start..span.start + self.slice(span).trim_end().len()
    }

    pub(super) fn is_flow(&self, node: &Node) -> bool {
        self.slice(node.span.clone()).starts_with(['{', '['])
    }

    fn scalar(&self, text: &str) -> String {
        if self.is_flow(&self.root) { json_string(text) } else { yaml_scalar(text) }
    }

    /// A value on one line.
    pub(super) fn inline(&self, value: &Value) -> String {
        let member =
            |it: &Member| format!("{}: {}", self.scalar(&it.key), self.inline(&it.node.value));
        match value {
            Value::Null => "null".into(),
            Value::Bool(value) => value.to_string(),
            Value::Number(text) => text.clone(),
            Value::String(text) => self.scalar(text),
            Value::List(items) => {
                let items = Vec::from_iter(items.iter().map(|item| self.inline(&item.value)));
                format!("[{}]", items.join(", "))
            }
            Value::Object(members) if members.is_empty() => "{}".into(),
            Value::Object(members) => {
                format!("{{ {} }}", Vec::from_iter(members.iter().map(member)).join(", "))
            }
        }
    }

    /// One level of indentation, as the text has it.
    pub(super) fn indent_unit(&self) -> &str {
        let inner = self.root.get("tools").into_iter().flat_map(Node::members);
        let indents =
            self.root.members().iter().chain(inner).map(|it| self.indent(it.key_span.start));
        indents.into_iter().find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    pub(super) fn indent(&self, at: usize) -> &str {
        let line = self.slice(self.line_start(at)..at);
        line.split(|c| c != ' ' && c != '\t').next().unwrap_or_default()
    }

    fn line_start(&self, at: usize) -> usize {
        self.slice(0..at).rfind('\n').map_or(0, |at| at + 1)
    }

    pub(super) fn line_end(&self, at: usize) -> usize {
        let rest = self.slice(at..self.text().len());
        at + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }

    pub(super) fn slice(&self, span: Span) -> &str {
        self.text().get(span).unwrap_or_default()
    }
}

#[derive(Default)]
struct Gap {
    comma: Option<usize>,
    /// The first end of a line, after the comma if there is one.
    line_end: Option<usize>,
}
