//! A set of texts, in which a look-up costs the same however many there are.

use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;

use crate::text::{fingerprint, json_string};

pub(crate) struct TextSet {
    entries: HashSet<Box<str>>,
    /// The length of the longest entry. A longer text is not even hashed, so that trying each
    /// prefix of a caller's text takes linear time.
    longest: usize,
    fingerprint: OnceLock<String>,
}

impl TextSet {
    pub(crate) fn contains(&self, text: &str) -> bool {
        text.len() <= self.longest && self.entries.contains(text)
    }

    pub(crate) fn sorted(&self) -> Vec<&str> {
        let mut entries = Vec::from_iter(self.entries.iter().map(|entry| &**entry));
        entries.sort_unstable();
        entries
    }
}

impl FromIterator<String> for TextSet {
    fn from_iter<I: IntoIterator<Item = String>>(entries: I) -> Self {
        let entries: HashSet<Box<str>> = entries.into_iter().map(Box::from).collect();
        let longest = entries.iter().map(|entry| entry.len()).max().unwrap_or(0);
        Self { entries, longest, fingerprint: OnceLock::new() }
    }
}

/// Short, and the same for equal sets, since the solver tells conditions apart by it.
impl fmt::Debug for TextSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.fingerprint.get_or_init(|| {
            fingerprint(String::from_iter(self.sorted().into_iter().map(json_string)).as_bytes())
        }))
    }
}
