//! Takes one value out of a config as a text of its own, and puts a text in, with its comments.

use super::{Draft, EditError};
use crate::document::{Member, Node, Source, Span, Value};

impl Draft {
    /// A config of this tree, in YAML with each policy, grant and server under its own key, so that
    /// a policy of either format can be put in.
    pub(crate) fn of_tree(root: &Node) -> Result<Self, EditError> {
        let yaml = Self::parse(Source::new("live.yaml", "version: 1"))?;
        let name = |member: &Member| yaml.inline(&Value::String(member.key.clone()));
        let entry = |member: &Member| {
            format!("\n  {}: {}", name(member), indented(&member.node.pretty(), "    "))
        };
        let section = |member: &Member| match member.node.members() {
            [] => format!("{}: {}\n", name(member), yaml.inline(&member.node.value)),
            entries => {
                format!("{}:{}\n", name(member), String::from_iter(entries.iter().map(entry)))
            }
        };
        let text = String::from_iter(root.members().iter().map(section));
        Self::of_text(&text, root)
            .or_else(|| Self::of_text(&root.pretty(), root))
            .ok_or(EditError::Layout)
    }

    pub(crate) fn root(&self) -> &Node {
        &self.root
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// The policy of this name, as a file of its own would have it.
    pub(crate) fn policy_text(&self, name: &str) -> Option<String> {
        let path = ["policies", name];
        let node = self.at(&path).ok()?;
        let written =
            self.region(&path).and_then(|it| Self::of_text(&dedented(self.slice(it)), node));
        let mut part = written.or_else(|| Self::of_text(&node.pretty(), node))?;
        if node.get("version").is_none() && !part.is_flow(&part.root) {
            return Some(format!("version: 1\n{}", part.text()));
        }
        part.set_if_absent(&[], "version", Value::Number("1".into())).ok()?;
        Some(part.text().into())
    }

    /// Gives a member of the object at `path` the value that `part` has. Its comments come along,
    /// unless it is YAML and the object is in brackets. Gives whether they did.
    pub(crate) fn put(&mut self, path: &[&str], key: &str, part: &Self) -> Result<bool, EditError> {
        self.set_if_absent(path, key, Value::Object(Vec::new()))?;
        let whole = [path, &[key]].concat();
        let region = self.region(&whole).ok_or(EditError::Layout)?;
        let indent = format!("{}{}", self.indent(region.start), self.indent_unit());
        let is_block = !self.is_flow(self.at(path)?);
        let text = part.text().replace("\r\n", "\n");
        let text = text.strip_prefix("---\n").unwrap_or(&text).trim_end();
        let written = if self.is_flow(&self.root) { text.into() } else { with_yaml_comments(text) };
        for (is_as_written, text) in [(true, written), (false, part.root.pretty())] {
            let replacement = match is_block {
                true => format!("\n{indent}{}", indented(&text, &indent)),
                false => indented(&text, self.indent(region.start)),
            };
            let change = |node: &mut Node| node.value = part.root.value.clone();
            if self.commit(vec![(region.clone(), replacement)], &whole, change).is_ok() {
                return Ok(is_as_written || part.comments() == 0);
            }
        }
        Err(EditError::Layout)
    }

    /// Adds an empty object under a top-level key, unless there is one.
    pub(crate) fn ensure_section(&mut self, key: &str) -> Result<(), EditError> {
        self.set_if_absent(&[], key, Value::Object(Vec::new()))
    }

    /// A draft of `text`, if that has the value of `node`.
    fn of_text(text: &str, node: &Node) -> Option<Self> {
        let draft = Self::parse(Source::new("live.yaml", format!("{}\n", text.trim_end()))).ok()?;
        (draft.root.canonical() == node.canonical()).then_some(draft)
    }

    /// How many lines look as if they had a comment.
    fn comments(&self) -> usize {
        let has_comment = |line: &&str| {
            line.trim_start().starts_with(['#', '/'])
                || line.contains(" # ")
                || line.contains(" // ")
        };
        self.text().lines().filter(has_comment).count()
    }

    /// Where the value at `path` stands. In YAML's block style that is all from its colon to the last
    /// line that is indented under its key, so that its comments are part of it.
    fn region(&self, path: &[&str]) -> Option<Span> {
        let (node, outer) = (self.at(path).ok()?, self.at(path.split_last()?.1).ok()?);
        if self.is_flow(outer) {
            return Some(node.span.clone());
        }
        let start = self.colon(path)?;
        let (depth, mut end) = (self.indent(start).len(), self.line_end(start));
        let mut at = end;
        for line in self.slice(end..self.text().len()).split_inclusive('\n') {
            let content = line.trim_start_matches(' ');
            let is_inside = line.len() - content.len() > depth
                || line.len() - content.len() == depth && content.starts_with("- ");
            match content.trim() {
                "" => {}
                _ if is_inside => end = at + line.trim_end().len(),
                comment if comment.starts_with('#') => {}
                _ => break,
            }
            at += line.len();
        }
        Some(start..end)
    }
}

/// Indents every line but the first.
pub(super) fn indented(text: &str, indent: &str) -> String {
    let line = |(index, line): (usize, &str)| match line {
        _ if index == 0 || line.is_empty() => line.to_owned(),
        _ => format!("{indent}{line}"),
    };
    Vec::from_iter(text.lines().enumerate().map(line)).join("\n")
}

/// Takes away the indentation that all lines but the first share, and the first if it is blank.
fn dedented(text: &str) -> String {
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let shared = text.lines().skip(1).filter(is_content).map(depth).min().unwrap_or(0);
    let lines = text.lines().map(|line| line.get(depth(line).min(shared)..).unwrap_or_default());
    Vec::from_iter(lines).join("\n").trim_start().into()
}

/// Turns JSON's `//` comments into YAML's. Any other text is given back.
pub(super) fn with_yaml_comments(text: &str) -> String {
    if !text.trim_start().starts_with(['{', '/']) {
        return text.into();
    }
    let convert = |line: &str| {
        let is_outside_text = |at: &usize| {
            let before =
                line.get(..*at).unwrap_or_default().replace("\\\\", "").replace("\\\"", "");
            before.matches('"').count() % 2 == 0
        };
        let comment = line.match_indices("//").map(|(at, _)| at).find(is_outside_text);
        match comment.and_then(|at| line.split_at_checked(at)) {
            Some((code, comment)) => format!("{code}#{}", comment.trim_start_matches('/')),
            None => line.into(),
        }
    };
    Vec::from_iter(text.lines().map(convert)).join("\n")
}
