//! Notes: what `remember` keeps of a caller's calls, as the policy and the ledger both see them.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::text::{fingerprint, json_string};

/// What the key of every note's entry starts with.
pub(crate) const PREFIX: &str = "note/";

/// A longer key is replaced by `#` and its fingerprint.
const MAX_KEY_BYTES: usize = 128;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A note's name, and its key if it has one. It is also the key of an entry in the caller's
/// account, so stored data depends on its spelling: `note/NAME` or `note/NAME/KEY`.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct NoteId(String);

/// Text, a number or a boolean as JSON, or `None` for a note that is unknown.
pub(crate) type NoteValue = Option<String>;

/// The notes that some rules read.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct NoteQuery {
    pub(crate) notes: BTreeSet<NoteId>,
    /// Names whose every note is wanted, because the key is in a result that has not come yet.
    pub(crate) all_of: BTreeSet<NoteId>,
}

/// What a caller's memory held at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// What the ledger was asked for. `None` if `found` is the whole memory.
    pub(crate) query: Option<NoteQuery>,
    pub(crate) found: BTreeMap<NoteId, NoteValue>,
}

/// A note to make.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct NewNote {
    pub(crate) id: NoteId,
    pub(crate) value: NoteValue,
    /// How long it lasts, from when its call was let through.
    pub(crate) seconds: u32,
}

/// A note that a call's result may make.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct AwaitedNote {
    pub(crate) name: NoteId,
    pub(crate) is_keyed: bool,
    pub(crate) seconds: u32,
}

/// What a call does to its caller's memory when it is let through, in this order.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct NoteChanges {
    /// An id with no key stands for all the notes of that name.
    pub(crate) forget: Vec<NoteId>,
    pub(crate) make: Vec<NewNote>,
    pub(crate) awaited: Vec<AwaitedNote>,
}

impl NoteId {
    pub(crate) fn new(name: &str, key: Option<&str>) -> Self {
        let name = utf8_percent_encode(name, ESCAPED);
        Self(match key {
            None => format!("{PREFIX}{name}"),
            Some(key) if key.len() > MAX_KEY_BYTES => {
                format!("{PREFIX}{name}/#{}", fingerprint(key.as_bytes()))
            }
            Some(key) => format!("{PREFIX}{name}/{}", utf8_percent_encode(key, ESCAPED)),
        })
    }

    pub(crate) fn from_entry_key(key: &str) -> Self {
        Self(key.into())
    }

    pub(crate) fn entry_key(&self) -> &str {
        &self.0
    }

    /// The entry key of the id with the same name and no key.
    pub(crate) fn name_key(&self) -> &str {
        let end = self.0.match_indices('/').nth(1).map_or(self.0.len(), |(at, _)| at);
        self.0.get(..end).unwrap_or_default()
    }

    pub(crate) fn is_keyed(&self) -> bool {
        self.name_key().len() < self.0.len()
    }

    /// Its name and its key, as a policy has them.
    fn parts(&self) -> (String, Option<String>) {
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut parts = self.0.split('/').skip(1).map(decoded);
        (parts.next().unwrap_or_default(), parts.next())
    }
}

/// As a path that reads the note: `memory.quote["AAPL"]`.
impl std::fmt::Display for NoteId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.parts() {
            (name, None) => write!(f, "memory.{name}"),
            (name, Some(key)) => write!(f, "memory.{name}[{}]", json_string(&key)),
        }
    }
}

impl NoteQuery {
    pub(crate) fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.all_of.is_empty()
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.notes.iter().all(|id| self.includes(id)) && other.all_of.is_subset(&self.all_of)
    }

    pub(crate) fn includes(&self, id: &NoteId) -> bool {
        self.notes.contains(id) || self.all_of.iter().any(|name| name.0 == id.name_key())
    }
}

impl Notes {
    /// Whether the ledger has been asked for this note. If so and it was not found, it is absent.
    pub(crate) fn has_read(&self, id: &NoteId) -> bool {
        self.query.as_ref().is_none_or(|query| query.includes(id))
    }
}

impl NoteChanges {
    pub(crate) fn is_empty(&self) -> bool {
        self.forget.is_empty() && self.make.is_empty() && self.awaited.is_empty()
    }
}
