//! JSON read in one pass into a flat index of where values stand in the text.
//!
//! Nothing is copied or converted until a rule asks for it, so numbers keep every digit and an
//! edit can leave the rest of a message byte for byte as it was.

mod scan;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use scan::Span;

use crate::number::Number;
use crate::text::{fold, folds_alike, json_string, quote};

pub(crate) const MAX_DEPTH: usize = 100;
const ASCII_CASE_BIT: u8 = 0x20;

/// An indexed JSON text.
pub(crate) struct Json<'t> {
    text: &'t str,
    spans: Vec<Span>,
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
    /// Refuses whatever two parsers could read differently.
    pub(crate) fn strict(text: &'t str) -> Result<Self, Error> {
        Ok(Self { text, spans: scan::scan(text, true)? })
    }

    /// Checks only the grammar. The value may be of any depth, so nothing may recurse over it.
    pub(crate) fn lenient(text: &'t str) -> Result<Self, Error> {
        Ok(Self { text, spans: scan::scan(text, false)? })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        let (start, end) = self.spans.first().map_or((0, 0), |span| (span.start, span.end));
        Node { text: self.text, start, end, inside: self.spans.get(1..).unwrap_or_default() }
    }
}

/// A value in a [`Json`].
#[derive(Clone, Copy)]
pub(crate) struct Node<'j> {
    text: &'j str,
    start: u32,
    end: u32,
    inside: &'j [Span],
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
        self.start as usize..self.end as usize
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

    /// The content of a string, or `None` for any other value and for a lone surrogate.
    pub(crate) fn as_str(self) -> Option<Cow<'j, str>> {
        let Range { start, end } = self.range();
        if self.kind() != Kind::String {
            None
        } else if scan::end_of_plain_text(self.text.as_bytes(), start + 1) + 1 == end {
            self.text.get(start + 1..end - 1).map(Cow::Borrowed)
        } else {
            unescape(self.raw()).map(Cow::Owned)
        }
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
        let (mut values, mut children) = ([None; N], self.children(Kind::Object));
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            if keys.iter().all(|wanted| key.plainly_differs(wanted)) {
                continue;
            }
            let key = key.as_str().unwrap_or_default();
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

    /// Tells most keys from `other` by their first letter, without decoding or folding them.
    fn plainly_differs(self, other: &str) -> bool {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        match (self.text.as_bytes().get(self.start as usize + 1), other.as_bytes().first()) {
            (Some(ours), Some(theirs)) => {
                (ours ^ theirs) & !ASCII_CASE_BIT != 0 && is_plain(ours) && is_plain(theirs)
            }
            _ => false,
        }
    }

    /// Compact JSON with sorted keys, the same for every way of writing the same value. The value
    /// must be from [`Json::strict`].
    pub(crate) fn canonical(self) -> String {
        self.normalized(Merge::EqualValues)
    }

    /// [`Self::canonical`], except that two texts come out the same only if every server reads them
    /// alike. What servers may read differently stays as it was written.
    pub(crate) fn canonical_for_any_server(self) -> String {
        self.normalized(Merge::ReadAlike)
    }

    fn normalized(self, merge: Merge) -> String {
        let mut out = String::with_capacity(self.range().len());
        self.write_normalized(merge, &mut out);
        out
    }

    fn write_normalized(self, merge: Merge, out: &mut String) {
        match self.kind() {
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                if merge == Merge::EqualValues || !has_twin_keys(&members) {
                    members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
                }
                out.push('{');
                for (index, (key, value)) in members.into_iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    out.push_str(&json_string(&key));
                    out.push(':');
                    value.write_normalized(merge, out);
                }
                out.push('}');
            }
            Kind::List => {
                out.push('[');
                for (index, item) in self.items().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write_normalized(merge, out);
                }
                out.push(']');
            }
            Kind::String if self.raw().contains('\\') => {
                out.push_str(&json_string(&self.as_str().unwrap_or_default()))
            }
            Kind::Number if self.raw().contains(['.', 'e', 'E']) => {
                // Most servers read such a number as a double, and a plain integer exactly.
                let is_read_alike = |number: &Number| {
                    number.survives_f64()
                        && (*number != Number::ZERO || !self.raw().starts_with('-'))
                };
                let number = Number::parse(self.raw());
                match number.filter(|it| merge == Merge::EqualValues || is_read_alike(it)) {
                    Some(number) => out.push_str(&number.to_string()),
                    None => out.push_str(self.raw()),
                }
            }
            _ => out.push_str(self.raw()),
        }
    }

    fn children(self, kind: Kind) -> Children<'j> {
        let none = Node { start: self.end, inside: &[], ..self };
        Children(if self.kind() == kind { Node { start: self.start + 1, ..self } } else { none })
    }
}

/// Which ways of writing a value come out as one text.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Merge {
    EqualValues,
    ReadAlike,
}

/// Whether two keys differ only in case or spacing. A lenient server takes the later of the two.
fn has_twin_keys(members: &[(Cow<'_, str>, Node<'_>)]) -> bool {
    let mut seen = BTreeSet::new();
    !members.iter().all(|(key, _)| seen.insert(fold(key)))
}

/// The keys and values in what is left of an object or a list.
struct Children<'j>(Node<'j>);

impl<'j> Iterator for Children<'j> {
    type Item = Node<'j>;

    #[inline(always)]
    fn next(&mut self) -> Option<Node<'j>> {
        let Node { text, start: at, end, inside: spans } = &mut self.0;
        let start = match spans.first() {
            // There is no room for a value and a comma before this one.
            Some(span) if span.start.wrapping_sub(*at) <= 1 => span.start,
            _ => {
                let rest = text.as_bytes().get(*at as usize..end.saturating_sub(1) as usize)?;
                *at + rest.iter().position(|byte| !matches!(byte, b':' | b',' | ..=b' '))? as u32
            }
        };
        let (value_end, inside) = match spans.split_first().filter(|(span, _)| span.start == start)
        {
            Some((span, after)) => {
                let (inside, rest) = after.split_at_checked(span.inside as usize)?;
                *spans = rest;
                (span.end, inside)
            }
            None => (scan::end_of_value(text.as_bytes(), start as usize) as u32, &[][..]),
        };
        *at = value_end;
        Some(Node { text, start, end: value_end, inside })
    }
}

#[cold]
fn unescape(raw: &str) -> Option<String> {
    serde_json::from_str(raw).ok()
}

#[cfg(test)]
mod tests;
