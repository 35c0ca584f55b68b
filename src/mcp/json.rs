//! JSON read in one pass into a flat index of where each value stands in the text.
//!
//! `serde_json` checks the grammar. Nothing is copied or converted until a rule asks for it, so
//! numbers keep every digit and an edit can leave the rest of a message byte for byte as it was.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::number::Number;
use crate::text::{folds_alike, json_string, quote};

pub(crate) const MAX_DEPTH: usize = 100;

/// An indexed JSON text.
pub(crate) struct Json<'t> {
    text: &'t str,
    /// Every key and value, in the order in which they start.
    spans: Vec<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is not valid JSON ({0})")]
    Syntax(String),
    #[error("the key {0} is repeated")]
    RepeatedKey(String),
    #[error("it has a lone surrogate escape")]
    LoneSurrogate,
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

impl<'t> Json<'t> {
    /// Indexes all of a text, and refuses whatever two parsers could read differently.
    pub(crate) fn strict(text: &'t str) -> Result<Self, Error> {
        Self::read(text, Extent::Strict)
    }

    /// Indexes the top `depth` levels, and checks only the grammar. Containers below look empty.
    pub(crate) fn outline(text: &'t str, depth: usize) -> Result<Self, Error> {
        Self::read(text, Extent::Outline(depth))
    }

    fn read(text: &'t str, extent: Extent) -> Result<Self, Error> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::Syntax("it is longer than 4 GiB".into()));
        }
        let mut indexer = Indexer {
            text,
            extent,
            has_escapes: memchr::memchr(b'\\', text.as_bytes()).is_some(),
            spans: Vec::with_capacity(32),
            keys: Vec::with_capacity(16),
            read_to: 0,
            depth: 0,
            objection: None,
        };
        let mut parser = serde_json::Deserializer::from_str(text);
        match indexer.deserialize(&mut parser).and_then(|()| parser.end()) {
            Ok(()) => Ok(Self { text, spans: indexer.spans }),
            Err(error) => Err(indexer.objection.unwrap_or(Error::Syntax(error.to_string()))),
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { text: self.text, spans: &self.spans }
    }
}

/// A value in a [`Json`].
#[derive(Clone, Copy)]
pub(crate) struct Node<'j> {
    text: &'j str,
    /// This value's span, then those of everything inside it.
    spans: &'j [Span],
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Object,
}

/// An object has a key that is not the wanted one, but that a lenient server could take for it.
#[derive(Debug)]
pub(crate) struct Lookalike(pub(crate) String);

impl<'j> Node<'j> {
    pub(crate) fn range(self) -> Range<usize> {
        self.spans.first().map_or(0..0, |span| span.start as usize..span.end as usize)
    }

    /// The value's own JSON text.
    pub(crate) fn raw(self) -> &'j str {
        self.text.get(self.range()).unwrap_or_default()
    }

    pub(crate) fn kind(self) -> Kind {
        match self.text.as_bytes().get(self.range().start) {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::List,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    pub(crate) fn as_str(self) -> Option<Cow<'j, str>> {
        unescape(self.raw())
    }

    pub(crate) fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// The items of a list. Anything else has none.
    pub(crate) fn items(self) -> impl Iterator<Item = Node<'j>> {
        self.children(Kind::List)
    }

    /// The keys and values of an object. Anything else has none.
    pub(crate) fn members(self) -> impl Iterator<Item = (Cow<'j, str>, Node<'j>)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || {
            let (key, value) = (children.next()?, children.next()?);
            Some((key.as_str().unwrap_or_default(), value))
        })
    }

    /// The value under `key`, provided that no other key folds to it.
    pub(crate) fn get(self, key: &str) -> Result<Option<Node<'j>>, Lookalike> {
        self.get_each([key]).map(|[value]| value)
    }

    /// [`Self::get`] for several keys, in one walk over the object.
    pub(crate) fn get_each<const N: usize>(
        self,
        keys: [&str; N],
    ) -> Result<[Option<Node<'j>>; N], Lookalike> {
        let mut values = [None; N];
        for (key, value) in self.members() {
            match keys.iter().zip(&mut values).find(|(wanted, _)| **wanted == key) {
                Some((_, slot @ None)) => *slot = Some(value),
                _ if keys.iter().any(|wanted| folds_alike(wanted, &key)) => {
                    return Err(Lookalike(quote(&key)));
                }
                _ => {}
            }
        }
        Ok(values)
    }

    /// Compact JSON with sorted keys, the same for every way of writing the same value. The value
    /// must be from [`Json::strict`].
    pub(crate) fn canonical(self) -> String {
        let mut out = String::with_capacity(self.range().len());
        self.write_canonical(&mut out);
        out
    }

    fn write_canonical(self, out: &mut String) {
        match self.kind() {
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
                out.push('{');
                for (index, (key, value)) in members.into_iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    out.push_str(&json_string(&key));
                    out.push(':');
                    value.write_canonical(out);
                }
                out.push('}');
            }
            Kind::List => {
                out.push('[');
                for (index, item) in self.items().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write_canonical(out);
                }
                out.push(']');
            }
            Kind::String if self.raw().contains('\\') => {
                out.push_str(&json_string(&self.as_str().unwrap_or_default()))
            }
            Kind::Number if self.raw().contains(['.', 'e', 'E']) => match Number::parse(self.raw())
            {
                Some(number) => out.push_str(&number.to_string()),
                None => out.push_str(self.raw()),
            },
            _ => out.push_str(self.raw()),
        }
    }

    fn children(self, kind: Kind) -> impl Iterator<Item = Node<'j>> {
        let mut rest = self.spans.get(1..).filter(|_| self.kind() == kind).unwrap_or_default();
        std::iter::from_fn(move || {
            let (first, after) = rest.split_first()?;
            let inside = match after.first() {
                Some(next) if next.start < first.end => {
                    after.partition_point(|span| span.start < first.end)
                }
                _ => 0,
            };
            Some(Node { text: self.text, spans: rest.split_off(..=inside)? })
        })
    }
}

/// The content of a JSON string, or `None` for any other value and for a lone surrogate.
fn unescape(raw: &str) -> Option<Cow<'_, str>> {
    let content = raw.strip_prefix('"')?.strip_suffix('"')?;
    if content.as_bytes().contains(&b'\\') {
        serde_json::from_str(raw).ok().map(Cow::Owned)
    } else {
        Some(content.into())
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Extent {
    Strict,
    Outline(usize),
}

/// Follows the parser through the text. Serde tells a visitor neither positions nor a number's
/// digits, so scalars are taken as [`RawValue`]s, whose addresses give both.
struct Indexer<'t> {
    text: &'t str,
    extent: Extent,
    has_escapes: bool,
    spans: Vec<Span>,
    /// The keys so far of all the objects that are open.
    keys: Vec<Cow<'t, str>>,
    /// The end of the last token that the parser has read.
    read_to: usize,
    depth: usize,
    objection: Option<Error>,
}

impl<'t> Indexer<'t> {
    /// The first byte of the next key, value or closing bracket, and where it is.
    fn peek(&self) -> (usize, u8) {
        let rest = self.text.as_bytes().get(self.read_to..).unwrap_or_default();
        let mut bytes = (self.read_to..).zip(rest.iter().copied());
        bytes
            .find(|(_, byte)| !matches!(byte, b':' | b',' | b' ' | b'\n' | b'\r' | b'\t'))
            .unwrap_or((self.text.len(), 0))
    }

    fn record(&mut self, raw: &'t RawValue) -> &'t str {
        let start = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.read_to = start + raw.get().len();
        self.spans.push(Span { start: start as u32, end: self.read_to as u32 });
        raw.get()
    }

    fn object<E: de::Error>(&mut self, objection: Error) -> E {
        self.objection = Some(objection);
        E::custom("refused")
    }

    /// Sorts instead of hashing: wasm has no random seed, so a caller could make keys collide.
    fn repeated_key(&mut self, first: usize) -> Option<String> {
        let keys = self.keys.get_mut(first..)?;
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        keys.array_windows().find(|[a, b]| a == b).map(|[key, _]| quote(key))
    }
}

impl<'t> DeserializeSeed<'t> for &mut Indexer<'t> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'t>>(self, parser: D) -> Result<(), D::Error> {
        let (start, first) = self.peek();
        if !matches!(first, b'{' | b'[') || self.extent == Extent::Outline(self.depth) {
            let raw = self.record(<&RawValue>::deserialize(parser)?);
            if self.has_escapes && self.extent == Extent::Strict && has_lone_surrogate(raw) {
                return Err(self.object(Error::LoneSurrogate));
            }
            return Ok(());
        }
        if self.depth == MAX_DEPTH {
            return Err(self.object(Error::TooDeep));
        }

        let index = self.spans.len();
        self.spans.push(Span { start: start as u32, end: 0 });
        self.read_to = start + 1;
        self.depth += 1;
        parser.deserialize_any(&mut *self)?;
        self.depth -= 1;
        self.read_to = self.peek().0 + 1;
        if let Some(span) = self.spans.get_mut(index) {
            span.end = self.read_to as u32;
        }
        Ok(())
    }
}

impl<'t> Visitor<'t> for &mut Indexer<'t> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut members: A) -> Result<(), A::Error> {
        let first = self.keys.len();
        while let Some(raw) = members.next_key()? {
            let raw = self.record(raw);
            if self.extent == Extent::Strict {
                let key = unescape(raw).ok_or_else(|| self.object(Error::LoneSurrogate))?;
                self.keys.push(key);
            }
            members.next_value_seed(&mut *self)?;
        }
        if let Some(key) = self.repeated_key(first) {
            return Err(self.object(Error::RepeatedKey(key)));
        }
        self.keys.truncate(first);
        Ok(())
    }
}

/// Skipping a string checks all but the pairing of its surrogates, so those few are decoded.
fn has_lone_surrogate(raw: &str) -> bool {
    let bytes = raw.as_bytes();
    let is_surrogate = |at: usize| matches!(bytes.get(at + 2), Some(b'd' | b'D'));
    raw.contains("\\u")
        && memchr::memmem::find_iter(bytes, b"\\u").any(is_surrogate)
        && unescape(raw).is_none()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::testing::{any_json, seeded};

    fn rebuild(node: Node<'_>) -> Value {
        match node.kind() {
            Kind::List => node.items().map(rebuild).collect(),
            Kind::Object => node.members().map(|(key, value)| (key, rebuild(value))).collect(),
            _ => serde_json::from_str(node.raw()).unwrap(),
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn the_index_holds_what_serde_json_reads(value in any_json(), pretty: bool) {
            let text = if pretty { format!(" {value:#}\n") } else { value.to_string() };
            let json = Json::strict(&text).unwrap();
            prop_assert_eq!(json.root().raw(), text.trim());
            prop_assert_eq!(rebuild(json.root()), serde_json::from_str::<Value>(&text).unwrap());
        }

        #[test]
        fn damaged_text_is_accepted_only_if_serde_json_agrees(
            value in any_json(),
            at: prop::sample::Index,
            junk in r#"[\[\]{}:,"\\ 0a-]|\\ud800"#,
        ) {
            let mut text = value.to_string();
            text.insert_str(text.floor_char_boundary(at.index(text.len() + 1)), &junk);
            match (Json::strict(&text), serde_json::from_str::<Value>(&text)) {
                (Ok(json), Ok(value)) => prop_assert_eq!(rebuild(json.root()), value),
                (Ok(_), Err(error)) => prop_assert!(error.to_string().contains("out of range")),
                (Err(error), Ok(_)) => prop_assert!(matches!(error, Error::RepeatedKey(_))),
                (Err(_), Err(_)) => {}
            }
        }
    }

    #[test]
    fn numbers_keep_their_text() {
        let json = Json::strict("[1e400, 0.10, -0]").unwrap();
        assert_eq!(json.root().items().map(Node::raw).collect::<Vec<_>>(), ["1e400", "0.10", "-0"]);
    }

    #[test]
    fn a_key_is_repeated_whatever_its_escapes() {
        let error = Json::strict(r#"{"x":[{"a":1,"b":{"a":2},"\u0061":3}]}"#).err();
        assert_eq!(error, Some(Error::RepeatedKey("\"a\"".into())));
    }

    #[test]
    fn surrogates_must_come_in_pairs() {
        for text in [r#"["\ud83d"]"#, r#"["\uDE00\ud83d"]"#, r#"{"\ud83d":1}"#] {
            assert_eq!(Json::strict(text).err(), Some(Error::LoneSurrogate), "{text}");
        }
        assert!(Json::strict(r#"["\ud83d\ude00", "\\ud83d", "\ud7ff"]"#).is_ok());
    }

    #[test]
    fn nesting_stops_at_the_stated_depth() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(Json::strict(&nested(MAX_DEPTH)).is_ok());
        assert_eq!(Json::strict(&nested(MAX_DEPTH + 1)).err(), Some(Error::TooDeep));
        assert!(Json::outline(&nested(100_000), 2).is_ok());
    }
}
