//! Lists, adds and removes the tokens of a config's grants and admins.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Draft, EditError, token_sha256};
use crate::config::{token_digest, token_id};
use crate::document::{Member, Node, Value};
use crate::text::unhex;

const KEY: &str = "token_sha256";

/// The part of a config that names those who hold tokens.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Holders {
    /// `grants`
    Grants,
    /// `admins`
    Admins,
}

/// A grant or an admin, as the config has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Holder {
    /// Its name.
    pub name: String,
    /// The key by which it is known: `token_sha256`, `jwt` or `spiffe_id`.
    pub known_by: &'static str,
    /// An admin's role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// A grant's policy, or one for each of its servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// When a grant ends, as it is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    /// The id of each token, as audit records have it, in the order of the config.
    #[serde(skip)]
    pub token_ids: Vec<String>,
}

impl Holders {
    fn key(self) -> &'static str {
        if self == Self::Grants { "grants" } else { "admins" }
    }
}

impl Holder {
    /// Whether it is known by tokens, though it may have none.
    pub fn takes_tokens(&self) -> bool {
        self.known_by == KEY
    }

    fn read(Member { key, node, .. }: &Member) -> Self {
        let text = |key| node.get(key).and_then(Node::as_str).map(String::from);
        let servers = node.get("servers").into_iter().flat_map(Node::members);
        let of_servers =
            servers.filter_map(|it| Some(format!("{} on {}", it.node.as_str()?, it.key)));
        let hashes = node.get(KEY).into_iter().flat_map(Node::one_or_many);
        Self {
            name: key.clone(),
            known_by: ["jwt", "spiffe_id"]
                .into_iter()
                .find(|it| node.get(it).is_some())
                .unwrap_or(KEY),
            role: text("role"),
            policies: text("policy").into_iter().chain(of_servers).collect(),
            expires: text("expires"),
            token_ids: hashes.filter_map(id_of).collect(),
        }
    }
}

impl Draft {
    /// The grants or the admins of a config that loads, in the order of its text.
    pub fn holders(&self, holders: Holders) -> Vec<Holder> {
        self.root.get(holders.key()).into_iter().flat_map(Node::members).map(Holder::read).collect()
    }

    /// Adds a token's hash after those that a grant or an admin has.
    pub fn with_token(&self, holders: Holders, name: &str, token: &str) -> Result<Self, EditError> {
        let mut draft = self.clone();
        let path = [holders.key(), name, KEY];
        draft.make_list(&path)?;
        draft.insert(&path, None, None, Value::String(token_sha256(token)))?;
        Ok(draft)
    }

    /// Removes the hashes of the tokens with these ids from a grant or an admin.
    pub fn without_tokens(
        &self,
        holders: Holders,
        name: &str,
        ids: &[String],
    ) -> Result<Self, EditError> {
        let mut draft = self.clone();
        let path = [holders.key(), name, KEY];
        draft.make_list(&path)?;
        let is_revoked = |hash: &Node| id_of(hash).is_some_and(|id| ids.contains(&id));
        while let Some(at) = draft.at(&path)?.items().iter().position(is_revoked) {
            draft.remove(&path, at)?;
        }
        Ok(draft)
    }

    /// Removes every grant's tokens that have these digests, in one pass, and gives the names of the
    /// grants that had any.
    pub(crate) fn remove_revoked(
        &mut self,
        revoked: &BTreeSet<String>,
    ) -> Result<Vec<String>, EditError> {
        let is_kept = |hash: &&Node| {
            let hash = hash.as_str().and_then(|text| unhex(text.trim()));
            hash.is_none_or(|hash| !revoked.contains(&token_digest(&hash)))
        };
        let Some(mut grants) = self.root.get("grants").cloned() else { return Ok(Vec::new()) };
        let (mut names, mut splices) = (Vec::new(), Vec::new());
        for Member { key, node, .. } in grants.members_mut() {
            let Some(hashes) = node.get(KEY) else { continue };
            let kept = Vec::from_iter(hashes.one_or_many().iter().filter(is_kept).cloned());
            if kept.len() < hashes.one_or_many().len() {
                let kept = Value::List(kept);
                splices.push((self.trimmed(hashes.span.clone()), self.inline(&kept)));
                node.set(&[KEY], kept);
                names.push(key.clone());
            }
        }
        if !splices.is_empty() {
            self.commit(splices, &["grants"], |node| *node = grants)?;
        }
        Ok(names)
    }
}

fn id_of(hash: &Node) -> Option<String> {
    unhex(hash.as_str()?.trim()).map(|hash| token_id(&hash))
}
