//! One pass over a JSON text, which checks it and notes where values stand.
//!
//! `serde_json` tells a visitor neither positions nor a number's digits, and going around that
//! cost more than all the rest of a decision. The tests and the fuzzer hold this scanner to it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x16;

use super::{Error, MAX_DEPTH, Node};
use crate::text::quote;

/// The first so many values are indexed whatever their size, which covers an ordinary call.
const DENSE_SPANS: usize = 256;
/// After those, only values of at least this size are indexed. A smaller one is found again by [`end_of_value`],
/// so that a body of tiny values does not need an index many times its size.
const LARGE_BYTES: usize = 256;
/// Up to so many keys, comparing every pair is quicker than sorting.
const FEW_KEYS: usize = 12;
/// How many bytes of a string with escapes are searched at once.
const BLOCK: usize = 64;

/// Where a key or a value stands.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
    /// How many of the spans that follow are inside this one.
    pub(super) inside: u32,
}

/// The spans in the order in which they start. The first is that of the whole value.
pub(super) fn scan(text: &str, is_strict: bool) -> Result<Vec<Span>, Error> {
    if u32::try_from(text.len()).is_err() {
        return Err(Error::Syntax("it is longer than 4 GiB".into()));
    }
    let (spans, keys) = (Vec::with_capacity(40), Vec::with_capacity(16));
    let mut scanner = Scanner { text, is_strict, spans, keys, objection: None };
    match scanner.value(scanner.token(0), 0) {
        Some(end) if scanner.token(end).at == text.len() => Ok(scanner.spans),
        _ => Err(scanner.objection.unwrap_or_else(|| describe(text))),
    }
}

/// Has `serde_json` read a malformed text again, for its message and position.
#[cold]
fn describe(text: &str) -> Error {
    let error = serde_json::from_str::<IgnoredAny>(text).err();
    Error::Syntax(error.map_or("unreadable".into(), |error| error.to_string()))
}

/// The state of one scan. Its methods give the end of what they have read, or `None` to refuse the text.
struct Scanner<'t> {
    text: &'t str,
    is_strict: bool,
    spans: Vec<Span>,
    /// The start and end of each key so far of the objects that are open.
    keys: Vec<(u32, u32)>,
    /// Why the text is refused, if it is not for its grammar.
    objection: Option<Error>,
}

/// A Bloom filter of one object's keys, which spares most objects the search for a repeated one.
#[derive(Default)]
struct SeenKeys {
    bits: u64,
    may_repeat: bool,
}

/// A byte that is not white space. At the end of the text it is 0.
#[derive(Clone, Copy)]
struct Token {
    at: usize,
    byte: u8,
}

impl<'t> Scanner<'t> {
    #[inline(always)]
    fn value(&mut self, Token { at: start, byte }: Token, depth: usize) -> Option<usize> {
        let end = match byte {
            b'{' | b'[' => return self.container(start, depth),
            b'"' => self.string(start)?.0,
            b't' => self.word(start, b"true")?,
            b'f' => self.word(start, b"false")?,
            b'n' => self.word(start, b"null")?,
            _ => self.number(start)?,
        };
        self.note(start, end);
        Some(end)
    }

    fn container(&mut self, start: usize, depth: usize) -> Option<usize> {
        if depth == MAX_DEPTH {
            return self.too_deep(start);
        }
        let index = self.spans.len();
        self.spans.push(Span { start: start as u32, end: 0, inside: 0 });
        let end = match self.byte(start) {
            b'{' => self.members(start, depth + 1)?,
            _ => self.items(start, depth + 1)?,
        };
        if is_noted(index, end - start) {
            let inside = (self.spans.len() - index - 1) as u32;
            *self.spans.get_mut(index)? = Span { start: start as u32, end: end as u32, inside };
        } else {
            self.spans.truncate(index);
        }
        Some(end)
    }

    #[inline(always)]
    fn items(&mut self, start: usize, depth: usize) -> Option<usize> {
        let mut next = self.token(start + 1);
        if next.byte == b']' {
            return Some(next.at + 1);
        }
        loop {
            let end = self.value(next, depth)?;
            match self.token(end) {
                Token { at, byte: b',' } => next = self.token(at + 1),
                Token { at, byte } => return (byte == b']').then_some(at + 1),
            }
        }
    }

    #[inline(always)]
    fn members(&mut self, start: usize, depth: usize) -> Option<usize> {
        let (mut next, first_key) = (self.token(start + 1), self.keys.len());
        if next.byte == b'}' {
            return Some(next.at + 1);
        }
        let mut seen = SeenKeys::default();
        loop {
            let end = self.key(next, &mut seen)?;
            let Token { at: colon, byte: b':' } = self.token(end) else { return None };
            let end = self.value(self.token(colon + 1), depth)?;
            match self.token(end) {
                Token { at, byte: b',' } => next = self.token(at + 1),
                Token { at, byte: b'}' } => {
                    if seen.may_repeat {
                        self.refuse_repeated_key(first_key)?;
                    }
                    self.keys.truncate(first_key);
                    return Some(at + 1);
                }
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn key(&mut self, token: Token, seen: &mut SeenKeys) -> Option<usize> {
        let Token { at: start, byte: b'"' } = token else { return None };
        let (end, is_escaped) = self.string(start)?;
        self.note(start, end);
        if self.is_strict {
            self.keys.push((start as u32, end as u32));
            let [first, last] = [start + 1, end - 2].map(|at| usize::from(self.byte(at)));
            let bit = 1 << ((first + 3 * last + 7 * (end - start)) % 64);
            // A key with an escape may be another spelling of any other.
            seen.may_repeat |= is_escaped | (seen.bits & bit != 0);
            seen.bits |= bit;
        }
        Some(end)
    }

    /// Refuses the object whose keys start at `first`, if it has one twice.
    fn refuse_repeated_key(&mut self, first: usize) -> Option<()> {
        let mut keys = Vec::with_capacity(self.keys.len() - first);
        for &(start, end) in self.keys.get(first..)? {
            let key = Node { text: self.text, start, end, inside: &[] };
            keys.push(key.as_str()?);
        }
        let Some(key) = repeated(&mut keys) else { return Some(()) };
        self.objection = Some(Error::RepeatedKey(quote(key)));
        None
    }

    /// Reads a string, and also gives whether it has an escape.
    #[inline(always)]
    fn string(&mut self, start: usize) -> Option<(usize, bool)> {
        let at = end_of_plain_text(self.text.as_bytes(), start + 1);
        match self.byte(at) {
            b'"' => Some((at + 1, false)),
            _ => self.rest_of_string(at).map(|end| (end, true)),
        }
    }

    /// Prose has an escape every few bytes, so those of a whole block are found in one search.
    fn rest_of_string(&mut self, mut at: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        loop {
            let block = at;
            let mut marks = special_bytes_of_block(bytes.get(block..)?);
            while marks != 0 {
                let mark = block + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                at = match bytes.get(mark..)? {
                    // It is a part of the escape before it.
                    _ if mark < at => continue,
                    [b'\\', letter, ..] if is_short_escape(*letter) => mark + 2,
                    [b'"', ..] => return Some(mark + 1),
                    _ => self.unicode_escape(mark)?,
                };
            }
            at = at.max(block + BLOCK);
        }
    }

    fn unicode_escape(&mut self, at: usize) -> Option<usize> {
        match self.code_unit(at)? {
            0xd800..0xdc00 if matches!(self.code_unit(at + 6), Some(0xdc00..0xe000)) => {
                Some(at + 12)
            }
            0xd800..0xe000 if self.is_strict => self.object(Error::LoneSurrogate),
            _ => Some(at + 6),
        }
    }

    fn code_unit(&self, at: usize) -> Option<u32> {
        let digits = self.text.as_bytes().get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    }

    #[inline(always)]
    fn number(&self, start: usize) -> Option<usize> {
        let at = start + usize::from(self.byte(start) == b'-');
        let mut at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    /// Reads one or more digits.
    #[inline(always)]
    fn digits(&self, start: usize) -> Option<usize> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        (at > start).then_some(at)
    }

    #[inline(always)]
    fn word<const N: usize>(&self, start: usize, word: &[u8; N]) -> Option<usize> {
        (self.text.as_bytes().get(start..)?.first_chunk()? == word).then_some(start + N)
    }

    /// Skips a value that is nested too deep to index. A server's response may be of any depth, so
    /// `serde_json` does this, without recursion.
    #[cold]
    fn too_deep(&mut self, start: usize) -> Option<usize> {
        if self.is_strict {
            return self.object(Error::TooDeep);
        }
        let mut values = serde_json::Deserializer::from_str(self.text.get(start..)?).into_iter();
        let _: IgnoredAny = values.next()?.ok()?;
        Some(start + values.byte_offset())
    }

    #[cold]
    fn object(&mut self, objection: Error) -> Option<usize> {
        self.objection = Some(objection);
        None
    }

    #[inline(always)]
    fn note(&mut self, start: usize, end: usize) {
        if is_noted(self.spans.len(), end - start) {
            self.spans.push(Span { start: start as u32, end: end as u32, inside: 0 });
        }
    }

    #[inline(always)]
    fn token(&self, mut at: usize) -> Token {
        loop {
            match self.byte(at) {
                b' ' | b'\n' | b'\r' | b'\t' => at += 1,
                byte => return Token { at, byte },
            }
        }
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }
}

#[inline(always)]
fn is_short_escape(letter: u8) -> bool {
    // A `match` would be a jump table, which costs a mispredicted branch for most escapes.
    const LETTERS: [bool; 256] = {
        let (mut table, mut rest) = ([false; 256], br#""\/bfnrt"#.as_slice());
        #[expect(clippy::indexing_slicing, reason = "it is evaluated by the compiler")]
        while let [letter, more @ ..] = rest {
            (table[*letter as usize], rest) = (true, more);
        }
        table
    };
    LETTERS.get(usize::from(letter)) == Some(&true)
}

fn is_noted(index: usize, length: usize) -> bool {
    index < DENSE_SPANS || length >= LARGE_BYTES
}

/// Finds a repeated key by comparing or sorting. It never hashes: wasm has no random seed, so a
/// caller could make keys collide.
fn repeated<'k>(keys: &'k mut [Cow<'_, str>]) -> Option<&'k str> {
    if keys.len() > FEW_KEYS {
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        return keys.array_windows().find(|[a, b]| a == b).map(|[key, _]| &**key);
    }
    let mut keys = &*keys;
    while let [key, later @ ..] = keys {
        if later.iter().any(|other| key.len() == other.len() && key.bytes().eq(other.bytes())) {
            return Some(key);
        }
        keys = later;
    }
    None
}

/// The next quote, backslash or control character, or the end of the text.
#[inline(always)]
pub(super) fn end_of_plain_text(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match special_bytes(*chunk) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

/// A bit for each quote, backslash and control character.
#[inline(always)]
fn special_bytes(chunk: [u8; 16]) -> u32 {
    let chunk = u8x16::from_array(chunk);
    let is = |byte| chunk.simd_eq(u8x16::splat(byte));
    let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
    (is(b'"') | is(b'\\') | is_control).to_bitmask()
}

/// [`special_bytes`] of a block. What is past the end of the text counts as a control character.
#[inline(always)]
fn special_bytes_of_block(rest: &[u8]) -> u64 {
    let mut padded;
    let block = match rest.first_chunk() {
        Some(block) => block,
        None => {
            padded = [0; BLOCK];
            padded.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
            &padded
        }
    };
    let [a, b, c, d] = block.as_chunks().0 else { return u64::MAX };
    let bits = |chunk: &[u8; 16]| u64::from(special_bytes(*chunk));
    bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48
}

/// The end of a key or a value in a text that has been scanned.
pub(super) fn end_of_value(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => loop {
                at = end_of_plain_text(bytes, at) + 1;
                match bytes.get(at - 1) {
                    Some(b'\\') => at += 1,
                    _ => break,
                }
            },
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ if matches!(bytes.get(at), Some(b',' | b']' | b'}' | ..=b' ')) => {}
            _ => continue,
        }
        if depth == 0 {
            break;
        }
    }
    at
}
