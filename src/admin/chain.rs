//! The hash chain. An entry is one line of JSON: a record, with its place before it and its hash
//! after it.
//!
//! ```text
//! {"seq":7,"prev":"<the hash of entry 6>",<the record's members>,"hash":"<SHA-256>"}
//! ```
//!
//! The hash is of the line's bytes up to the comma before `"hash"`. Bytes are hashed, and not their
//! meaning, so that a verifier needs no canonical form of JSON.

use serde::{Deserialize, Serialize};

use crate::text::{hex, sha256};

const HASH_MEMBER: &str = ",\"hash\":\"";

/// An entry's place and hash, which vouch for it and for every entry before it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Head {
    /// Entries are numbered from 1. An empty log has 0.
    pub seq: u64,
    /// In lower-case hexadecimal. An empty log has 64 zeros.
    pub hash: String,
}

impl Default for Head {
    fn default() -> Self {
        Self { seq: 0, hash: "0".repeat(64) }
    }
}

impl Head {
    /// Makes the next entry of a JSON object's members, and moves on to it.
    pub(super) fn extend(&mut self, members: &str) -> String {
        self.seq += 1;
        let hashed = format!(r#"{{"seq":{},"prev":"{}",{members}"#, self.seq, self.hash);
        self.hash = hex(&sha256(hashed.as_bytes()));
        format!("{hashed}{HASH_MEMBER}{}\"}}", self.hash)
    }
}

/// Checks a log, one entry at a time from the oldest.
#[derive(Debug, Default)]
pub struct Verifier {
    /// What the first entry follows, and the last entry.
    span: Option<(Head, Head)>,
    /// Whether the log itself says that retention removed all that came before its first entry.
    is_start_explained: bool,
    awaited: Option<String>,
}

/// A log that is whole.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many entries it has.
    pub entries: u64,
    /// How many older ones retention has removed.
    pub retired: u64,
    /// Its last entry.
    pub head: Head,
}

/// The first place at which a log is not what was written.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum Break {
    #[error("what follows entry {after} is not an entry of an audit log")]
    Malformed { after: u64 },
    #[error("entry {seq} was edited: it does not match its hash")]
    Edited { seq: u64 },
    #[error("entry {found} follows entry {after}: entries were removed or reordered")]
    OutOfPlace { after: u64, found: u64 },
    #[error("entry {seq} does not continue the entry before it: one of the two was replaced")]
    Unlinked { seq: u64 },
    #[error("the log starts at entry {first}, and no retention record accounts for those before")]
    StartMissing { first: u64 },
    #[error(
        "no entry up to {last} has the given head hash: the log was cut short or rewritten, \
         unless that entry has since passed out of retention"
    )]
    HeadMissing { last: u64 },
}

#[derive(Deserialize)]
struct Link {
    seq: u64,
    prev: String,
    kind: String,
    /// Of a retention record: the last entry that it removed.
    through: Option<Head>,
}

impl Verifier {
    /// `head` is a hash that was noted earlier, and which some entry must have. Without one, a log
    /// whose end was cut off looks whole.
    pub fn new(head: Option<&str>) -> Self {
        let awaited = head.map(str::to_ascii_lowercase).filter(|h| *h != Head::default().hash);
        Self { awaited, ..Self::default() }
    }

    /// Takes the next line, without its line ending.
    pub fn push(&mut self, line: &str) -> Result<(), Break> {
        let after = self.span.as_ref().map_or(0, |(_, last)| last.seq);
        let parts = line.strip_suffix("\"}").and_then(|line| line.rsplit_once(HASH_MEMBER));
        let link = serde_json::from_str::<Link>(line).ok().filter(|link| link.seq > 0);
        let Link { seq, prev, kind, through } = link.ok_or(Break::Malformed { after })?;
        let sound = parts.filter(|(hashed, hash)| hex(&sha256(hashed.as_bytes())) == *hash);
        let (_, hash) = sound.ok_or(Break::Edited { seq })?;

        let before = Head { seq: seq - 1, hash: prev };
        let (start, last) = self.span.get_or_insert_with(|| (before.clone(), before.clone()));
        if before.seq != last.seq {
            return Err(Break::OutOfPlace { after, found: seq });
        }
        if before.hash != last.hash {
            return Err(Break::Unlinked { seq });
        }
        *last = Head { seq, hash: hash.into() };
        // Retention may have run again while the log was being read, and so reach past its start.
        let reaches_start = |through: Head| through == *start || through.seq > start.seq;
        self.is_start_explained |= *start == Head::default()
            || (kind == "retention" && through.is_some_and(reaches_start));
        self.awaited.take_if(|awaited| *awaited == hash || *awaited == before.hash);
        Ok(())
    }

    /// Says that there are no more lines.
    pub fn finish(self) -> Result<Verified, Break> {
        let (start, head) = self.span.unwrap_or_default();
        if head.seq > 0 && !self.is_start_explained {
            return Err(Break::StartMissing { first: start.seq + 1 });
        }
        if self.awaited.is_some() {
            return Err(Break::HeadMissing { last: head.seq });
        }
        Ok(Verified { entries: head.seq - start.seq, retired: start.seq, head })
    }
}
