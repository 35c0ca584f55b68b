//! Slips of the keyboard in one line of YAML, each with the text that mends it.

use super::{Span, SyntaxError};

const NO_BREAK_SPACE: char = '\u{a0}';

/// The signs that people write for a comparison, and the operator that each stands for.
pub(crate) const COMPARISON_SIGNS: [(&str, &str); 7] = [
    (">=", "gte"),
    ("<=", "lte"),
    ("!=", "neq"),
    ("==", "eq"),
    (">", "gt"),
    ("<", "lt"),
    ("=", "eq"),
];

/// What is likely wrong, where, and what to write there. It quotes no value, which may be a secret.
pub(super) struct Slip {
    pub(super) error: SyntaxError,
    /// Takes the place of the error's span.
    #[cfg_attr(not(feature = "yaml"), expect(dead_code, reason = "only YAML is mended"))]
    pub(super) replacement: String,
}

impl Slip {
    pub(super) fn new(span: Span, replacement: &str, message: String, help: String) -> Self {
        Self { error: SyntaxError::new(span, message).help(help), replacement: replacement.into() }
    }

    /// The slip by which `text`, which starts at the offset `start`, fails to be a key and a value.
    pub(super) fn after_key(text: &str, start: usize) -> Option<Self> {
        let line = text.lines().next()?;
        let line = line.split(" #").next()?;
        let key = first_word(line);
        let rest = line.get(key.len()..)?;
        let end = start + key.len();

        let gap = rest.find(|c| !matches!(c, ':' | ' ' | NO_BREAK_SPACE)).unwrap_or(rest.len());
        if let Some(at) = rest.get(..gap)?.find(NO_BREAK_SPACE) {
            let length = rest.get(at..)?.len() - rest.get(at..)?.trim_start().len();
            let spaces = " ".repeat(rest.get(at..at + length)?.chars().count());
            return Some(Self::new(
                end + at..end + at + length,
                &spaces,
                "this is a no-break space (U+00A0), which YAML reads as a letter".into(),
                "type a plain space in its place".into(),
            ));
        }
        let value = rest.get(gap..)?;
        if key.is_empty() || value.starts_with("//") {
            return None;
        }
        let (message, help) = match rest.get(..gap)? {
            ":" if !value.is_empty() => ("the colon has no space after it", "add one"),
            spaces if !spaces.is_empty() && !spaces.contains(':') && !value.is_empty() => {
                ("a colon is missing after the key", "add it")
            }
            _ => return None,
        };
        let help = format!("{help}, as in {}: ...", crate::text::clip(key, 40));
        Some(Self::new(start..end + gap, &format!("{key}: "), message.into(), help))
    }

    /// A sign such as `>=` as the value of `op`, which YAML reads as its own punctuation.
    #[cfg(feature = "yaml")]
    pub(super) fn in_operator(line: &str, start: usize) -> Option<Self> {
        let value = line.split_once("op:")?.1.trim_start();
        let (sign, word) = COMPARISON_SIGNS.iter().find(|(sign, _)| value.starts_with(sign))?;
        let at = start + line.len() - value.len();
        let message = format!("expected an operator, found {sign}");
        Some(Self::new(at..at + sign.len(), word, message, format!("did you mean \"{word}\"?")))
    }
}

/// The start of the text, as far as it could be a key.
pub(super) fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && !"_-.*".contains(c)).next().unwrap_or_default()
}
