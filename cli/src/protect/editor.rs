//! Changes to a JSON or TOML text that leave every other byte as it is. Each has an exact inverse.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::scan::client::ClientFile;
use crate::scan::client::document::{Member, Node, Syntax};

pub(super) struct Editor<'a> {
    text: &'a str,
    syntax: Syntax,
    splices: Vec<(Range<usize>, String)>,
}

/// A string in the notation that JSON and TOML share.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl<'a> Editor<'a> {
    pub(super) fn new(file: &'a ClientFile) -> Self {
        Self { text: &file.text, syntax: file.syntax, splices: Vec::new() }
    }

    /// The text with every change made.
    pub(super) fn finish(mut self) -> Result<String> {
        self.splices.sort_by_key(|(span, _)| (span.start, span.end));
        let mut edited = String::new();
        let mut at = 0;
        for (span, text) in &self.splices {
            edited += self.text.get(at..span.start).context("two changes to it overlap")?;
            edited += text;
            at = span.end;
        }
        Ok(edited + self.slice(at..self.text.len()))
    }

    /// A key or a value as it is written.
    pub(super) fn written(&self, span: &Range<usize>) -> &'a str {
        self.slice(span.clone())
    }

    pub(super) fn replace(&mut self, span: &Range<usize>, text: impl Into<String>) {
        self.splices.push((span.clone(), text.into()));
    }

    /// A key of letters, digits and underscores, as the syntax writes it.
    pub(super) fn key(&self, name: &str) -> String {
        if self.syntax == Syntax::Json { quoted(name) } else { name.to_owned() }
    }

    /// Adds a member after another, laid out like it.
    pub(super) fn add_member(&mut self, table: &Node, after: &Member, key: &str, value: &str) {
        // What stands before the key on its line is its indentation, or the start of a dotted key.
        let lead = self.slice(self.line_break_before(after.key_span.start)..after.key_span.start);
        let separator = match table.has_braces() {
            true if lead.trim().is_empty() => format!(",{lead}"),
            true => ", ".to_owned(),
            false if lead.starts_with(['\r', '\n']) => lead.to_owned(),
            false => format!("\n{lead}"),
        };
        let equals = if self.syntax == Syntax::Json { ": " } else { " = " };
        let end = after.node.span.end;
        self.replace(&(end..end), format!("{separator}{}{equals}{value}", self.key(key)));
    }

    /// The inverse of [`Self::add_member`], which also holds if the member has since been moved.
    pub(super) fn remove_member(&mut self, table: &Node, member: &Member) {
        let (start, end) = (member.key_span.start, member.node.span.end);
        if !table.has_braces() {
            return self.replace(&(self.line_break_before(start)..end), "");
        }
        let ends = table.members().iter().map(|other| other.node.span.end);
        let previous = ends.filter(|&end| end <= start).max();
        if let Some(previous) = previous.filter(|&end| self.slice(end..start).trim() == ",") {
            return self.replace(&(previous..end), "");
        }
        self.replace(&(start..end), "");
        if let Some(comma) = self.comma_after(end).or_else(|| self.comma_after(previous?)) {
            self.replace(&(comma..comma + 1), "");
        }
    }

    /// Puts items at the start of a list, on lines of their own if its items have them.
    pub(super) fn prepend(&mut self, list: &Node, items: &[String]) {
        let start = list.span.start + 1;
        let inside = self.slice(start..list.span.end);
        let gap = inside.strip_suffix(inside.trim_start()).unwrap_or_default();
        let items = items.join(&format!(",{}", if gap.is_empty() { " " } else { gap }));
        let end = match list.list() {
            Some([]) => "",
            _ if gap.is_empty() => ", ",
            _ => ",",
        };
        self.replace(&(start..start), format!("{gap}{items}{end}"));
    }

    /// The inverse of [`Self::prepend`]: removes a list's items as far as `last`.
    pub(super) fn remove_through(&mut self, list: &Node, last: &Node) {
        let start = list.span.start + 1;
        self.replace(&(start..last.span.end), "");
        if let Some(comma) = self.comma_after(last.span.end) {
            let has_gap = self.slice(start..last.span.end).starts_with(char::is_whitespace);
            let has_space = self.slice(comma..list.span.end).starts_with(", ");
            self.replace(&(comma..comma + if has_space && !has_gap { 2 } else { 1 }), "");
        }
    }

    /// Where the line break before this place starts, or 0 on the first line.
    fn line_break_before(&self, at: usize) -> usize {
        let before = self.slice(0..at).rsplit_once('\n').map_or("", |(before, _)| before);
        before.strip_suffix('\r').unwrap_or(before).len()
    }

    /// Where the comma after a value is, past any comments.
    fn comma_after(&self, end: usize) -> Option<usize> {
        let mut rest = self.slice(end..self.text.len());
        loop {
            rest = rest.trim_start();
            let comment_end = match rest.as_bytes() {
                [b',', ..] => return Some(self.text.len() - rest.len()),
                [b'/', b'*', ..] => "*/",
                [b'/', b'/', ..] | [b'#', ..] => "\n",
                _ => return None,
            };
            (_, rest) = rest.split_once(comment_end)?;
        }
    }

    fn slice(&self, span: Range<usize>) -> &'a str {
        self.text.get(span).unwrap_or_default()
    }
}
