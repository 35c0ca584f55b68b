//! Masks secrets in the strings of a result. A string is searched as the client will read it, with
//! its escapes decoded, and only the bytes that spell a secret are replaced.

use super::edits::{Edits, ResultFilter};
use super::json::{Kind, Node};

const MASK: &str = "[redacted]";

/// Members of a result that are never masked, because a client sends them back or acts on them. A
/// cursor, for one, may look like a secret.
const OPAQUE: [&str; 6] =
    ["cacheScope", "nextCursor", "protocolVersion", "requestState", "resultType", "taskId"];

/// Members of a content block that are not prose, and that masking would make invalid.
const NOT_TEXT: [&str; 4] = ["blob", "data", "mimeType", "type"];

pub(super) struct Masker<'a> {
    pub(super) filter: &'a dyn ResultFilter,
    pub(super) edits: &'a mut Edits,
    pub(super) masked: &'a mut usize,
}

impl Masker<'_> {
    /// Masks the secrets in a `result` or an `error`.
    pub(super) fn answer(&mut self, answer: Node<'_>) {
        if answer.kind() != Kind::Object {
            return self.strings(answer, false);
        }
        for (key, value) in answer.members() {
            match (&*key, value.kind()) {
                (key, Kind::String) if OPAQUE.contains(&key) => {}
                ("content" | "contents", Kind::List) => value.items().for_each(|it| self.block(it)),
                (key, _) => self.strings(value, key == "structuredContent"),
            }
        }
    }

    fn block(&mut self, block: Node<'_>) {
        if block.kind() != Kind::Object {
            return self.strings(block, false);
        }
        for (key, value) in block.members() {
            if value.kind() != Kind::String || !NOT_TEXT.contains(&&*key) {
                self.strings(value, false);
            }
        }
    }

    /// Masks every string in a value, however deep. The value is valid JSON, so its strings can be
    /// found by their quotes alone.
    fn strings(&mut self, value: Node<'_>, with_keys: bool) {
        let (raw, mut at) = (value.raw(), 0);
        while let Some(open) = find(raw, at, b'"', b'"') {
            let mut close = open + 1;
            while let Some(next) = find(raw, close, b'"', b'\\') {
                close = next;
                if raw.as_bytes().get(next) == Some(&b'"') {
                    break;
                }
                close += 2;
            }
            at = close + 1;
            let is_key = raw.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(':'));
            if with_keys || !is_key {
                self.string(
                    raw.get(open + 1..close).unwrap_or_default(),
                    value.range().start + open + 1,
                );
            }
        }
    }

    /// Masks one string. `written` is what stands between the quotes, from `offset` in the message.
    fn string(&mut self, written: &str, offset: usize) {
        let secrets = match written.contains('\\') {
            true => self.filter.secrets(&decode(written).map(|(c, _)| c).collect::<String>()),
            false => self.filter.secrets(written),
        };
        let (mut characters, mut read, mut at) = (decode(written), 0, offset);
        let mut place = |wanted: usize| {
            while read < wanted
                && let Some((c, width)) = characters.next()
            {
                read += c.len_utf8();
                at += width;
            }
            at
        };
        for secret in secrets {
            self.edits.replace(place(secret.start)..place(secret.end), MASK);
            *self.masked += 1;
        }
    }
}

fn find(text: &str, from: usize, one: u8, other: u8) -> Option<usize> {
    Some(from + memchr::memchr2(one, other, text.as_bytes().get(from..)?)?)
}

/// Each character, and how many bytes spell it. A lone surrogate is U+FFFD.
fn decode(written: &str) -> impl Iterator<Item = (char, usize)> {
    let mut rest = written;
    std::iter::from_fn(move || {
        let (c, width) = match rest.as_bytes() {
            [b'\\', b'u', ..] => {
                let unit = |at: usize| {
                    u16::from_str_radix(rest.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
                };
                let decoded = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?;
                let c = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                (c, 6 * c.len_utf16())
            }
            [b'\\', b'b', ..] => ('\x08', 2),
            [b'\\', b'f', ..] => ('\x0c', 2),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', other, ..] => (char::from(*other), 2),
            _ => rest.chars().next().map(|c| (c, c.len_utf8()))?,
        };
        rest = rest.get(width..)?;
        Some((c, width))
    })
}
