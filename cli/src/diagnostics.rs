//! Diagnostics for a terminal: each with the line that it is about.

use std::fmt;

use toolweir::document::{Diagnostic, Severity, Source};
use toolweir::printable;
use unicode_width::UnicodeWidthStr;

use crate::style::{BAD, DOUBTFUL, FAINT, STRONG, paint};

/// How many characters are shown on each side of a position. A file may be one long line.
const CONTEXT: usize = 60;

/// Keys whose lines are not shown, as a secret may have been written there by mistake.
const PRIVATE: [&str; 6] = ["token", "authorization", "header", "key", "secret", "url"];

pub(crate) struct Excerpts<'a>(pub(crate) &'a [Diagnostic], pub(crate) &'a [Source]);

impl fmt::Display for Excerpts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for diagnostic @ Diagnostic { file, line, column, message, help, .. } in self.0 {
            let (style, word) = match diagnostic.severity {
                Severity::Error => (BAD, "error"),
                Severity::Warning => (DOUBTFUL, "warning"),
            };
            let word = paint(style, word);
            let message = paint(STRONG, printable(message));
            writeln!(f, "{}:{line}:{column}: {word}: {message}", printable(file))?;
            let source = self.1.iter().find(|source| source.name() == file);
            if let Some([before, at, after]) = source.and_then(|it| excerpt(it.text(), diagnostic))
            {
                let bar = paint(FAINT, "|");
                let marks = paint(style, "^".repeat(at.width().max(1)));
                writeln!(f, "  {bar} {before}{at}{after}")?;
                writeln!(f, "  {bar} {}{marks}", " ".repeat(before.width()))?;
            }
            help.iter().try_for_each(|help| writeln!(f, "  help: {}", printable(help)))?;
        }
        Ok(())
    }
}

/// What stands before the span, in it and after it, on its first line.
fn excerpt(text: &str, Diagnostic { span, .. }: &Diagnostic) -> Option<[String; 3]> {
    let is_in_line = |c: &char| !matches!(c, '\r' | '\n');
    let (head, tail) = text.split_at_checked(span.start)?;
    let before: Vec<char> = head.chars().rev().take_while(is_in_line).take(CONTEXT).collect();
    let before: String = before.into_iter().rev().collect();
    let rest: String = tail.chars().take_while(is_in_line).take(2 * CONTEXT).collect();
    let (at, after) = rest.split_at(rest.floor_char_boundary(span.len()));
    let line = format!("{before}{rest}").to_lowercase();
    let is_shown = !line.trim().is_empty() && !PRIVATE.iter().any(|word| line.contains(word));
    let show = |part: &str| printable(&part.replace('\t', " ")).into();
    is_shown.then(|| [before.trim_start(), at, after].map(show))
}
