//! Finds the cause of a YAML syntax error, which the parser may notice only some lines later.
//!
//! Each likely slip near the error is mended in a copy of the text. One is reported only if the
//! parser then gets past the line, so its hint is known to help.

use std::cmp::Reverse;

use saphyr_parser::Parser;

use super::slip::{Slip, first_word};
use super::{Span, SyntaxError};

/// How many lines with content are suspected: that of the error, and those before it.
const SUSPECTS: usize = 3;
/// How many indentations are tried for the line of the error.
const COLUMNS: usize = 6;
/// Each try parses the text again, which for a larger one would take too long.
const MAX_BYTES: usize = 1 << 20;

/// A line that is neither blank nor a comment.
#[derive(Clone, Copy)]
struct Line<'t> {
    start: usize,
    text: &'t str,
}

/// The cause of an error that was reported at the offset `at`, if it is a known slip.
pub(super) fn cause(text: &str, at: usize) -> Option<SyntaxError> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let lines = lines_up_to(text, at);
    let (&last, earlier) = lines.split_first()?;
    let Some(failed) = failing_line(text) else {
        // `op: !=` is valid YAML, and a tag.
        return Slip::in_operator(last.text, last.start).map(|slip| slip.error);
    };
    let suspects = lines.iter().take(SUSPECTS).rev();
    let in_lines = suspects.flat_map(|line| line.slips()).flatten();
    let helpful = in_lines.chain(indentations(last, earlier)).filter_map(|slip| {
        let Span { start, end } = slip.error.span;
        let mended = [text.get(..start)?, &slip.replacement, text.get(end..)?].concat();
        let reached = failing_line(&mended).unwrap_or(usize::MAX);
        (reached > failed).then_some((Reverse(reached), slip.error))
    });
    helpful.min_by_key(|(reached, _)| *reached).map(|(_, error)| error)
}

/// The number of the line at which the parser gives up, if it does.
fn failing_line(text: &str) -> Option<usize> {
    Parser::new_from_str(text).find_map(Result::err).map(|error| error.marker().line())
}

/// The lines that start no later than `at`, the last one first.
fn lines_up_to(text: &str, at: usize) -> Vec<Line<'_>> {
    let lines = text.split_inclusive('\n').scan(0, |next, text| {
        let start = std::mem::replace(next, *next + text.len());
        Some(Line { start, text: text.trim_end_matches(['\r', '\n']) })
    });
    let mut lines = Vec::from_iter(lines.take_while(|line| line.start <= at));
    lines.retain(|line| !matches!(line.text.trim_start().chars().next(), None | Some('#')));
    lines.reverse();
    lines
}

/// The ways to line `last` up with a line before it, or the line before it with `last`. The
/// likelier come first: an even number of spaces, and then more of them, but the fewest more.
fn indentations(last: Line<'_>, earlier: &[Line<'_>]) -> Vec<Slip> {
    let own = last.indent();
    let mut columns = Vec::new();
    for line in earlier {
        for column in [line.key_column(), line.indent()] {
            if columns.last().is_none_or(|&inner| column < inner) {
                columns.push(column);
            }
        }
    }
    columns.sort_by_key(|&column| (column < own, column.abs_diff(own)));
    let moves = columns.into_iter().take(COLUMNS).map(|column| (last, column));
    let mut moves = Vec::from_iter(moves.chain(earlier.first().map(|&line| (line, own))));
    moves.retain(|(line, column)| line.indent() != *column);
    moves.sort_by_key(|(_, column)| column % 2);
    moves.into_iter().map(|(line, column)| line.indented_by(column)).collect()
}

impl Line<'_> {
    fn indent(self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }

    /// Where its content starts, after the dashes of a list.
    fn key_column(self) -> usize {
        let mut rest = self.text.trim_start_matches(' ');
        while let Some(item) = rest.strip_prefix("- ") {
            rest = item.trim_start_matches(' ');
        }
        self.text.len() - rest.len()
    }

    fn slips(self) -> [Option<Slip>; 3] {
        let content = self.text.get(self.key_column()..).unwrap_or_default();
        let start = self.start + self.key_column();
        let is_item = self.key_column() > self.indent();
        let lone_key = (!is_item && first_word(content) == content.trim_end()).then(|| {
            let key = first_word(content);
            let message = "a colon is missing after the key".into();
            Slip::new(start..start + key.len(), &format!("{key}:"), message, "add it".into())
        });
        [Slip::in_operator(self.text, self.start), Slip::after_key(content, start), lone_key]
    }

    fn indented_by(self, column: usize) -> Slip {
        let own = self.indent();
        let word = first_word(self.text.get(own..).unwrap_or_default());
        let amount = if own < column { "little" } else { "far" };
        Slip::new(
            self.start..self.start + own + word.len(),
            &format!("{:column$}{word}", ""),
            format!("this line is indented too {amount}"),
            format!("start it with {column} spaces, not {own}"),
        )
    }
}
