//! Reads the entries of a list from a file: one on each line, or one column of a CSV file.
//!
//! An entry that is misread never matches, which would quietly switch a restriction off. So a file
//! that looks like something else than it is said to be is refused, at the line that shows it.

use super::lists::MAX_ENTRIES;
use crate::document::{Node, Reader, Severity, Source, Span};
use crate::text::{is_invisible, quote};

pub(super) fn lines(reader: &mut Reader<'_>, source: &Source) -> Option<Vec<String>> {
    let mut entries = Vec::new();
    let mut start = 0;
    for line in source.text().split(['\n', '\r']) {
        let span = start..start + line.len();
        start = span.end + 1;
        let entry = line.trim();
        if entry.contains([',', ';', '\t']) || entry.starts_with('"') {
            let help =
                "for CSV, name a \"column\"; any other file has one plain entry on each line";
            return fail(reader, source, span, format!("{} is not one entry", quote(entry)), help);
        }
        push(reader, source, span, entry, &mut entries)?;
    }
    Some(entries)
}

/// `column` is the header's name, and where the policy gives it.
#[cfg(feature = "csv")]
pub(super) fn column(
    reader: &mut Reader<'_>,
    source: &Source,
    (name, node): (&str, &Node),
) -> Option<Vec<String>> {
    use csv::StringRecord;

    use crate::document::suggest;
    use crate::text::{fold, folds_alike};

    /// A title and a date may stand above the header, in up to so many rows.
    const MAX_ROWS_TO_HEADER: usize = 20;

    let rows = |delimiter: u8| {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        // The text is valid UTF-8, rows may differ in length and nothing is read from a disk.
        builder.from_reader(source.text().as_bytes()).into_records().map_while(Result::ok)
    };
    let is_named = |cell: &&str| folds_alike(cell.trim_matches('"'), name);
    let header_by = |delimiter| {
        let mut top = rows(delimiter).take(MAX_ROWS_TO_HEADER).enumerate();
        let (number, header) = top.find(|(_, row)| row.iter().any(|cell| is_named(&cell)))?;
        Some((delimiter, number, header))
    };
    // With one column every delimiter finds the header, and the comma, which is last, wins.
    let headers = b"\t;,".iter().copied().filter_map(header_by);
    let Some((delimiter, number, header)) = headers.max_by_key(|(.., header)| header.len()) else {
        let first_rows = b"\t;,".iter().filter_map(|delimiter| rows(*delimiter).next());
        let header = first_rows.max_by_key(StringRecord::len).unwrap_or_default();
        let names = Vec::from_iter(header.iter().map(|cell| crate::text::clip(cell, 40)));
        reader
            .error(&node.span, format!("{} has no column {}", quote(source.name()), quote(name)))
            .help(suggest(name, names.iter().map(|name| &**name)));
        return None;
    };
    let span_of = |row: &StringRecord| {
        let after = row.position().map_or(0, |position| position.byte() as usize);
        let rest = source.text().get(after..).unwrap_or_default().trim_start_matches(['\r', '\n']);
        let start = source.text().len() - rest.len();
        start..start + rest.find(['\r', '\n']).unwrap_or(rest.len())
    };
    if header.iter().filter(is_named).count() > 1 {
        let message = format!("two columns are called {}", quote(name));
        return fail(reader, source, span_of(&header), message, "rename one of them");
    }
    let index = header.iter().position(|cell| is_named(&cell))?;

    let mut entries = Vec::new();
    for row in rows(delimiter).skip(number + 1).filter(|row| !row.as_slice().is_empty()) {
        let entry = row.get(index).unwrap_or_default();
        let has_extra_cell = row.iter().skip(header.len()).any(|cell| !cell.is_empty());
        // A quote that is never closed takes the rows below into its cell.
        let swallows_rows = row.iter().any(|cell| {
            let is_row =
                |line: &str| line.bytes().filter(|b| *b == delimiter).count() + 1 >= header.len();
            cell.lines().skip(1).any(is_row)
        });
        if has_extra_cell || row.len() <= index || swallows_rows || entry.starts_with('"') {
            let message = format!("this row does not fit the header's {} columns", header.len());
            let help = "put a cell that has a delimiter in quotes, close each quote, and remove any row that is no entry";
            return fail(reader, source, span_of(&row), message, help);
        }
        // Files that were joined repeat their header.
        if !row.iter().map(fold).eq(header.iter().map(fold)) || header.len() == 1 {
            push(reader, source, span_of(&row), entry, &mut entries)?;
        }
    }
    Some(entries)
}

#[cfg(not(feature = "csv"))]
pub(super) fn column(
    reader: &mut Reader<'_>,
    _: &Source,
    (_, node): (&str, &Node),
) -> Option<Vec<String>> {
    reader.error(&node.span, "this build cannot read CSV").help("`toolweir export` bundles lists");
    None
}

/// Adds an entry unless it is blank. Past the limit one more is kept, so that the list is refused.
fn push(
    reader: &mut Reader<'_>,
    source: &Source,
    span: Span,
    entry: &str,
    entries: &mut Vec<String>,
) -> Option<()> {
    if entry.chars().any(is_invisible) {
        let message = format!("{} has an invisible character", quote(entry));
        return fail(reader, source, span, message, "type it again");
    }
    if entry.starts_with("=\"") {
        let message = format!("{} is a spreadsheet's formula", quote(entry));
        return fail(reader, source, span, message, "write only the text that it quotes");
    }
    if !entry.is_empty() && entries.len() <= MAX_ENTRIES {
        entries.push(entry.into());
    }
    Some(())
}

fn fail<T>(
    reader: &mut Reader<'_>,
    source: &Source,
    span: Span,
    message: String,
    help: &str,
) -> Option<T> {
    let mut error = source.diagnostic(Severity::Error, span, message);
    error.help(help);
    reader.include(&[error]);
    None
}
