//! The versions of a live config. They share the account of the freezes, so that one check-in
//! tells a gateway of both, and one operation stores a version whole or not at all.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::names::{self, CHANGED_GRANTS, LIVE_HEAD, LIVE_HISTORY, REVOKED_TOKENS};
use super::transaction::{NEVER, from_json};
use super::{Entry, Freeze, Frozen, Outcome, Transaction};
use crate::Timestamp;

/// The most bytes of a version's text, and of its bundle.
pub(crate) const MAX_VERSION_BYTES: usize = 2 << 20;
const CHUNK_BYTES: usize = 256 << 10;
/// The first byte of a chunk.
const CHUNK_FORMAT: u8 = 1;
/// How many versions are kept, and for how many deployed configs the newest is among them.
const MAX_VERSIONS: usize = 100;
const MAX_BASES: usize = 16;

/// The newest version for each deployed config, the newest of all first.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Head(Vec<VersionId>);

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct VersionId {
    /// Versions are numbered from 1.
    pub(crate) number: u64,
    pub(crate) hash: String,
    /// The fingerprint of the deployed policies and grants that it replaces.
    pub(crate) base: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Version {
    pub(crate) id: VersionId,
    pub(crate) by: String,
    pub(crate) time: Timestamp,
    /// What was done, such as "add the grant ann".
    pub(crate) summary: String,
    pub(crate) reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct NewVersion {
    /// The hash of the newest version, as its author saw it.
    pub(crate) replaces: Option<String>,
    pub(crate) version: Version,
    pub(crate) text: String,
    pub(crate) bundle: String,
    /// The digest of every token that a version has removed, and no later one has put back.
    pub(crate) revoked: BTreeSet<String>,
    /// The deployed grants that it changes.
    pub(crate) changed_grants: Vec<String>,
}

/// The two forms in which a version is stored.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// As its author wrote it.
    Text,
    /// As JSON, for gateways.
    Bundle,
}

/// Asks for the revoked tokens, and for one version if it has a `number`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct VersionQuery {
    pub(crate) number: Option<u64>,
    pub(crate) form: Form,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct VersionContent {
    pub(crate) document: Option<String>,
    pub(crate) revoked: BTreeSet<String>,
}

/// What a gateway's lease says of the config that it runs.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Running {
    /// A version's hash, or `deployed`. With none, the gateway denies every call.
    pub(crate) version: Option<String>,
    pub(crate) base: String,
    /// Why it does not run the version that it should.
    pub(crate) problem: Option<String>,
}

impl Head {
    pub(crate) fn newest(&self) -> Option<&VersionId> {
        self.0.first()
    }

    /// The version that holds where the deployed config has this fingerprint.
    pub(crate) fn on(&self, base: &str) -> Option<&VersionId> {
        self.0.iter().find(|id| id.base == base)
    }
}

impl VersionQuery {
    pub(super) fn prefix(&self) -> Option<String> {
        Some(names::chunks_of(self.number?, self.form))
    }
}

pub(super) fn head(transaction: &Transaction<'_>) -> Option<Head> {
    stored(LIVE_HEAD, transaction)
}

/// The versions that are kept, newest first.
pub(super) fn history(transaction: &Transaction<'_>) -> Option<Vec<Version>> {
    stored(LIVE_HISTORY, transaction)
}

pub(super) fn read(query: &VersionQuery, transaction: &Transaction<'_>) -> Option<Outcome> {
    let mut content =
        VersionContent { document: None, revoked: stored(REVOKED_TOKENS, transaction)? };
    if let Some(prefix) = query.prefix() {
        let chunks = transaction.scan(&prefix).into_iter();
        let chunks = chunks.map(|(_, chunk)| chunk.strip_prefix(&[CHUNK_FORMAT]));
        match chunks.collect::<Option<Vec<_>>>()? {
            chunks if chunks.is_empty() => return Some(Outcome::Absent),
            chunks => content.document = Some(String::from_utf8(chunks.concat()).ok()?),
        }
    }
    Some(Outcome::Version(content))
}

/// Answers `Absent` if the version that it replaces is no longer the newest.
pub(super) fn put(new: &NewVersion, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    let (Head(mut ids), id) = (head(transaction)?, &new.version.id);
    if ids.first().map(|newest| &newest.hash) != new.replaces.as_ref() {
        return Some(Outcome::Absent);
    }
    ids.retain(|other| other.base != id.base);
    ids.insert(0, id.clone());
    ids.truncate(MAX_BASES);

    let mut history = history(transaction)?;
    history.insert(0, new.version.clone());
    if history.len() > MAX_VERSIONS
        && let Some(oldest) = history.iter().rposition(|version| !ids.contains(&version.id))
    {
        let number = history.remove(oldest).id.number;
        for form in [Form::Text, Form::Bundle] {
            chunk_keys(number, form).for_each(|key| transaction.delete(&key));
        }
    }

    for (form, document) in [(Form::Text, &new.text), (Form::Bundle, &new.bundle)] {
        let mut keys = chunk_keys(id.number, form);
        for chunk in document.as_bytes().chunks(CHUNK_BYTES) {
            let value = [&[CHUNK_FORMAT], chunk].concat();
            transaction.put(Entry { key: keys.next()?, value, expires: NEVER });
        }
    }
    transaction.put_json(LIVE_HEAD, &ids, NEVER)?;
    transaction.put_json(LIVE_HISTORY, &history, NEVER)?;
    transaction.put_json(REVOKED_TOKENS, &new.revoked, NEVER)?;
    transaction.put_json(CHANGED_GRANTS, &new.changed_grants, NEVER)?;
    Some(Outcome::Done)
}

/// For a gateway that does not follow versions: a freeze of each grant that it would serve wrongly.
pub(super) fn freezes_of_changed_grants(transaction: &Transaction<'_>) -> Option<Vec<Freeze>> {
    let freeze = |grant| Freeze {
        frozen: Frozen::Grant(grant),
        by: "a live version".into(),
        reason: None,
        since: transaction.now,
    };
    Some(stored::<Vec<String>>(CHANGED_GRANTS, transaction)?.into_iter().map(freeze).collect())
}

fn chunk_keys(number: u64, form: Form) -> impl Iterator<Item = String> {
    let prefix = names::chunks_of(number, form);
    (0..MAX_VERSION_BYTES / CHUNK_BYTES).map(move |index| format!("{prefix}{index:03}"))
}

/// The default if there is no such entry, and `None` if it cannot be read.
fn stored<T: Default + DeserializeOwned>(key: &str, transaction: &Transaction<'_>) -> Option<T> {
    transaction.get(key).map_or(Some(T::default()), from_json)
}
