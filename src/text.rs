//! Comparing, shortening and showing text that someone else wrote.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use unicase::UniCase;

/// What a word processor makes of quotes. To YAML they are ordinary letters.
pub(crate) const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '«'];

/// Escapes the characters that could drive a terminal, reorder a line or hide in it.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_invisible) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            c if is_invisible(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown.into()
}

/// Does for JSON text what [`printable`] does for plain text, and keeps its meaning.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    // JSON's strings hold no raw line feed, so any that is here is layout.
    let needs_escape = |c: char| c != '\n' && is_invisible(c);
    if !json.contains(needs_escape) {
        return json.into();
    }
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

#[inline]
pub(crate) fn is_invisible(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// Trims and case-folds a name, which is the most that a lenient server may do to a name before it
/// looks it up.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    fold_case(text.trim())
}

pub(crate) fn fold_case(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|b| b.is_ascii() && !b.is_ascii_uppercase()) {
        text.into()
    } else {
        UniCase::new(text).to_folded_case().into()
    }
}

/// Whether `fold(a) == fold(b)`, without allocating.
pub(crate) fn folds_alike(a: &str, b: &str) -> bool {
    let mut plain =
        a.bytes().zip(b.bytes()).take_while(|(a, b)| a.is_ascii_graphic() && b.is_ascii_graphic());
    plain.all(|(a, b)| a.eq_ignore_ascii_case(&b)) && unicase::eq(a.trim(), b.trim())
}

/// The first `most` characters, with an ellipsis if there were more.
pub(crate) fn clip(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    match text.char_indices().nth(most).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…").into(),
        None => text.into(),
    }
}

/// Text as it should stand inside a message: quoted, short and printable.
pub(crate) fn quote(text: &str) -> String {
    format!("\"{}\"", printable(&clip(text, 80).replace('"', "\\\"")))
}

/// Text as a JSON string.
pub(crate) fn json_string(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// Appends text as a JSON string that is printable too.
pub(crate) fn push_json_string(out: &mut String, text: &str) {
    // With no early exit, this is compiled to SIMD.
    let is_plain = |byte| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        out.push('"');
        out.push_str(text);
        out.push('"');
    } else {
        out.push_str(&printable_json(&json_string(text)));
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// In lower case. Every request has an id in hex, and `hex::encode` appends one `char` at a time.
pub(crate) fn hex(bytes: &[u8]) -> String {
    let mut digits = vec![0; 2 * bytes.len()];
    let encoded = hex::encode_to_slice(bytes, &mut digits);
    encoded.ok().and_then(|()| String::from_utf8(digits).ok()).unwrap_or_default()
}

/// The `N` bytes that are written as these hexadecimal digits.
pub(crate) fn unhex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text, &mut bytes).ok().map(|()| bytes)
}

/// A short, fixed-length stand-in for text of any length: the first 128 bits of its SHA-256.
pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    hex(sha256(bytes).split_at(16).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_covers_what_go_decoders_fold() {
        assert_eq!(fold(" paramſ\t"), "params");
        assert!(folds_alike("tas\u{212a}s", "TASKS "));
        assert!(!folds_alike("name", "names"));
    }

    #[test]
    fn escapes_and_direction_changes_are_made_visible() {
        assert_eq!(printable("a\x1b[2J\u{202e}b\n잔고"), "a\\u{1b}[2J\\u{202e}b\\n잔고");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("ééé", 3), "ééé");
        assert_eq!(clip("éééé", 3), "ééé…");
    }
}
