//! Changes to a server's message that leave every other byte as it was written.

use std::ops::Range;

use super::ListKind;
use super::json::Node;

/// The most edits to one message. Each takes more memory than the few bytes of input that need it.
pub(super) const MAX_EDITS: usize = 200_000;

/// Says what a caller may see of a result.
pub(crate) trait ResultFilter {
    /// Whether any entry of such a list could be left out.
    fn filters(&self, kind: ListKind) -> bool;

    fn shows(&self, kind: ListKind, name: &str) -> bool;

    /// Whether a listed tool is as the policy pins it. `definition` is the JSON of its entry.
    fn is_as_pinned(&self, name: &str, definition: &str) -> bool;

    /// Whether any text could have a secret.
    fn redacts(&self) -> bool;

    /// The bytes to mask, in order and apart.
    fn secrets(&self, text: &str) -> Vec<Range<usize>>;
}

/// What the audit record says of the edits to a response.
#[derive(Default)]
pub(crate) struct Findings {
    /// The first tools that were left out because they are not as pinned.
    pub(crate) unpinned: Vec<String>,
    /// How many secrets were masked.
    pub(crate) redacted: usize,
}

/// Replacements to make in a message. One that starts inside an earlier one is dropped.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub(super) fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        if !self.are_too_many() {
            self.0.push((range, text.into()));
        }
    }

    /// Whether edits past [`MAX_EDITS`] were dropped, in which case none may be applied.
    pub(super) fn are_too_many(&self) -> bool {
        self.0.len() > MAX_EDITS
    }

    /// Cuts the items of `list` that `keep` rejects, each with one of the commas beside it.
    pub(super) fn retain(&mut self, list: Node<'_>, mut keep: impl FnMut(Node<'_>) -> bool) {
        let mut items = list.items().peekable();
        let mut end_of_previous = None;
        while let Some(item) = items.next() {
            let Range { start, end } = item.range();
            if keep(item) {
                end_of_previous = Some(end);
            } else if let Some(previous) = &mut end_of_previous {
                self.cut(std::mem::replace(previous, end)..end);
            } else {
                let next = items.peek().map_or(end, |next| next.range().start);
                self.cut(start..next);
            }
        }
    }

    fn cut(&mut self, range: Range<usize>) {
        match self.0.last_mut() {
            Some((last, text)) if last.end == range.start && text.is_empty() => {
                last.end = range.end
            }
            _ => self.replace(range, ""),
        }
    }

    /// The edited text, or `None` if there is nothing to change.
    pub(super) fn apply(mut self, text: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        self.0.sort_by_key(|(range, _)| range.start);
        let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in self.0 {
            let Some(kept) = text.get(copied..range.start) else { continue };
            edited.push_str(kept);
            edited.push_str(&replacement);
            copied = range.end;
        }
        edited.push_str(text.get(copied..).unwrap_or_default());
        Some(edited)
    }
}
