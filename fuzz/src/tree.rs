//! JSON as `serde_json` reads it, keeping what its `Value` loses: repeated keys, their order, the
//! digits of numbers and lone surrogates.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    /// A number, `true`, `false` or `null`, as it is written.
    Literal(String),
    String(Text),
    List(Vec<Tree>),
    Object(Vec<(Text, Tree)>),
}

/// UTF-8, in which a lone surrogate stands as three bytes of its own.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Text(Vec<u8>);

impl Tree {
    /// `None` unless the bytes are one text of RFC 8259's grammar.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_str(str::from_utf8(bytes).ok()?).ok().map(Self::of)
    }

    fn of(raw: &RawValue) -> Self {
        let raw = raw.get();
        match raw.as_bytes()[0] {
            b'"' => Self::String(Text::of(raw)),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(raw).unwrap();
                Self::List(items.into_iter().map(Self::of).collect())
            }
            b'{' => serde_json::Deserializer::from_str(raw).deserialize_map(Members).unwrap(),
            _ => Self::Literal(raw.into()),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { text.as_str() } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Literal(text) = self { text.parse().ok() } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn members(&self) -> &[(Text, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// The last value under exactly this key, as most parsers have it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rfind(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        members.iter_mut().rfind(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// Every value that some parser could find under a key, whatever its letter case and padding.
    pub fn candidates<'t>(&'t self, key: &'t str) -> impl Iterator<Item = &'t Self> {
        let is_alike = move |name: &Text| name.as_str().is_some_and(|name| alike(name, key));
        self.members().iter().filter(move |(name, _)| is_alike(name)).map(|(_, value)| value)
    }

    /// Whether all parsers agree on what stands under a key.
    pub fn is_clear(&self, key: &str) -> bool {
        self.candidates(key).count() == usize::from(self.get(key).is_some())
    }

    /// Whether it has no repeated key, no lone surrogate, and at most `depth` levels.
    pub fn is_strict(&self, depth: usize) -> bool {
        match self {
            Self::Literal(_) => true,
            Self::String(text) => text.as_str().is_some(),
            Self::List(items) => depth > 0 && items.iter().all(|item| item.is_strict(depth - 1)),
            Self::Object(members) => {
                let is_sound = |(index, (key, value)): (usize, &(Text, Self))| {
                    key.as_str().is_some()
                        && members[..index].iter().all(|(earlier, _)| earlier != key)
                        && value.is_strict(depth - 1)
                };
                depth > 0 && members.iter().enumerate().all(is_sound)
            }
        }
    }

    /// Equality of strict values, whatever the order of their keys and the spelling of numbers.
    pub fn means(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(ours), Self::List(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.means(b))
            }
            (Self::Object(ours), Self::Object(theirs)) => {
                let is_shared = |(key, value): &(Text, Self)| {
                    theirs.iter().any(|(their_key, their)| their_key == key && value.means(their))
                };
                ours.len() == theirs.len() && ours.iter().all(is_shared)
            }
            _ => self == other || self.as_f64().is_some_and(|ours| other.as_f64() == Some(ours)),
        }
    }
}

pub fn alike(one: &str, other: &str) -> bool {
    unicase::eq(one.trim(), other.trim())
}

impl Text {
    fn of(raw: &str) -> Self {
        serde_json::Deserializer::from_str(raw).deserialize_bytes(Bytes).unwrap()
    }

    /// `None` if it has a lone surrogate.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl<B: Into<Vec<u8>>> From<B> for Text {
    fn from(bytes: B) -> Self {
        Self(bytes.into())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
        Ok(bytes.into())
    }
}

struct Members;

impl<'t> Visitor<'t> for Members {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Tree, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push((Text::of(key.get()), Tree::of(value)));
        }
        Ok(Tree::Object(members))
    }
}
