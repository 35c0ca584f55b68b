//! Diagnostics, at the places by which JavaScript indexes the text.

use std::ops::Range;

use serde::Serialize;

use crate::document::{Diagnostic, Severity};

/// Turns the core's byte offsets into UTF-16 ones.
pub struct Offsets {
    /// After each character that is not ASCII: its end in bytes, and in UTF-16 units.
    marks: Vec<(usize, usize)>,
}

/// Indexes into a JavaScript string.
#[derive(Serialize)]
pub struct Span {
    from: usize,
    to: usize,
}

/// A diagnostic, as the npm package's types have it.
#[derive(Serialize)]
pub struct Problem<'d> {
    severity: Severity,
    line: usize,
    column: usize,
    span: Span,
    message: &'d str,
    help: Option<&'d str>,
}

impl Offsets {
    /// The offsets of one text.
    pub fn of(text: &str) -> Self {
        // The core counts from after a byte order mark, and the caller from before it.
        let body = text.strip_prefix('\u{feff}');
        let mut units = usize::from(body.is_some());
        let mut marks = vec![(0, units)];
        for (at, character) in body.unwrap_or(text).char_indices() {
            units += character.len_utf16();
            if !character.is_ascii() {
                marks.push((at + character.len_utf8(), units));
            }
        }
        Self { marks }
    }

    /// A range of bytes, in UTF-16.
    pub fn span(&self, bytes: &Range<usize>) -> Span {
        Span { from: self.units(bytes.start), to: self.units(bytes.end) }
    }

    /// The diagnostics, with their spans in UTF-16.
    pub fn problems<'d>(&self, diagnostics: &'d [Diagnostic]) -> Vec<Problem<'d>> {
        let problems = diagnostics.iter().map(|diagnostic| Problem {
            severity: diagnostic.severity,
            line: diagnostic.line,
            column: diagnostic.column,
            span: self.span(&diagnostic.span),
            message: &diagnostic.message,
            help: diagnostic.help.as_deref(),
        });
        problems.collect()
    }

    fn units(&self, byte: usize) -> usize {
        let passed = self.marks.partition_point(|&(end, _)| end <= byte);
        self.marks.get(passed.saturating_sub(1)).map_or(byte, |(end, units)| units + byte - end)
    }
}
