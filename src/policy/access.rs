//! The `allow` and `deny` lists of `resources`, `prompts` and `methods`.

use percent_encoding::percent_decode_str;

use super::names::{Glob, Names};

#[derive(Debug, Default)]
pub(crate) struct Access {
    pub(crate) allow: Names,
    pub(crate) deny: Names,
}

/// What the lists say of a name. An index is that of the item that matched.
pub(super) enum Listed {
    Allowed(usize),
    Denied(usize),
    Unlisted,
    /// A URI that servers could resolve in more than one way, and what makes it so.
    Ambiguous(&'static str),
}

impl Access {
    pub(super) fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.deny.is_empty()
    }

    pub(super) fn of_name(&self, name: &str) -> Listed {
        self.lookup(name, self.deny.first_folded(name))
    }

    pub(super) fn of_uri(&self, uri: &str) -> Listed {
        if self.is_empty() {
            return Listed::Unlisted;
        }
        let Ok(uri) = percent_decode_str(uri).decode_utf8() else {
            return Listed::Ambiguous("invalid UTF-8");
        };
        if let Some(flaw) = flaw(&uri) {
            return Listed::Ambiguous(flaw);
        }
        let whole = single_slashes(&uri);
        let without_query = whole.split(['?', '#']).next().unwrap_or_default();
        let denied =
            [&whole, without_query].into_iter().filter_map(|uri| self.deny.first_folded(uri));
        self.lookup(&uri, denied.min())
    }

    fn lookup(&self, name: &str, denied: Option<usize>) -> Listed {
        let allowed = || self.allow.first_exact(name).map(Listed::Allowed);
        denied.map(Listed::Denied).or_else(allowed).unwrap_or(Listed::Unlisted)
    }
}

/// A glob for `resources.allow`, in the form in which URIs are compared with it.
pub(super) fn allowed_uri_glob(pattern: &str) -> Glob {
    Glob::new(pattern).map(|part| percent_decode_str(part).decode_utf8_lossy().into())
}

/// A glob for `resources.deny`, which also ignores repeated slashes.
pub(super) fn denied_uri_glob(pattern: &str) -> Glob {
    allowed_uri_glob(pattern).map(single_slashes)
}

fn flaw(decoded: &str) -> Option<&'static str> {
    let is_escape =
        |[a, b, c]: &[u8; 3]| *a == b'%' && b.is_ascii_hexdigit() && c.is_ascii_hexdigit();
    let after_scheme = decoded.split_once(':').map_or("", |(_, rest)| rest);
    let mut segments = [decoded, after_scheme].into_iter().flat_map(|s| s.split(['/', '?', '#']));
    if decoded.chars().any(char::is_control) {
        Some("a control character")
    } else if decoded.contains('\\') {
        Some("a backslash")
    } else if decoded.as_bytes().array_windows().any(is_escape) {
        Some("an escape inside an escape")
    } else if segments.any(|segment| matches!(segment.trim(), "." | "..")) {
        Some("a . or .. segment")
    } else {
        None
    }
}

pub(crate) fn single_slashes(text: &str) -> String {
    let mut previous = '\0';
    text.chars().filter(|&c| (std::mem::replace(&mut previous, c), c) != ('/', '/')).collect()
}
