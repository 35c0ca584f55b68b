//! Finds the one grant that a request's token, JWT or certificate matches.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Caller, RequestHead, Upstream};
use crate::Timestamp;
use crate::config::{Grant, token_header, token_id};
use crate::mcp::json::{Json, Node};
use crate::mcp::{Cause, Refusal};
use crate::policy::{Glob, Names};
use crate::text::{quote, sha256};

/// A clock that is this far behind the issuer's does not refuse a new token.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 60.0;

/// The grants that a gateway serves.
#[derive(Default)]
pub(super) struct Directory {
    /// With a bare policy, the only caller.
    pub(super) anonymous: Option<Arc<Caller>>,
    /// The caller that a token opens on each of its grant's servers, by the token's hash.
    tokens: HashMap<[u8; 32], Vec<Arc<Caller>>>,
    pub(super) jwt_grants: Vec<Arc<Grant>>,
    pub(super) spiffe_grants: Vec<Arc<Grant>>,
    /// The ids of those grants. Each one's owner is its grant's index in `spiffe_grants`.
    spiffe_ids: Names,
}

impl Directory {
    pub(super) fn add(&mut self, grant: Arc<Grant>) {
        for hash in &grant.tokens {
            let caller = Caller {
                token_id: Some(token_id(hash)),
                token_hash: Some(*hash),
                ..Caller::of(grant.clone())
            };
            self.tokens.entry(*hash).or_default().push(caller.into());
        }
        for id in &grant.spiffe_ids {
            self.spiffe_ids.insert(self.spiffe_grants.len(), Glob::new(id));
        }
        self.spiffe_grants.extend((!grant.spiffe_ids.is_empty()).then(|| grant.clone()));
        self.jwt_grants.extend(grant.jwt.is_some().then_some(grant));
    }

    /// The request's caller, which has expired if every match has. Tokens are looked up by hash, so
    /// the time taken tells nothing of one.
    pub(super) fn identify(
        &self,
        head: &RequestHead<'_>,
        upstream: &Upstream,
        now: Timestamp,
    ) -> Result<Arc<Caller>, Refusal> {
        if let Some(anonymous) = &self.anonymous {
            return Ok(anonymous.clone());
        }
        let token = head.bearer_token(upstream);
        let mut found =
            token.and_then(|it| self.tokens.get(&sha256(it))).cloned().unwrap_or_default();
        found.extend(head.claims.iter().flat_map(|claims| self.by_claims(claims, now)));
        found.extend(head.peer.into_iter().flat_map(|id| self.by_spiffe_id(id)));
        found.retain(|caller| caller.grant.server == Some(upstream.index));
        found.dedup_by(|a, b| a.account == b.account);

        if let Some(first) = found.first().filter(|_| found.iter().all(|it| it.has_expired(now))) {
            return Ok(first.clone());
        }
        found.retain(|caller| !caller.has_expired(now));
        let refuse = |why: &str| Err(Refusal::new(Cause::Unauthenticated, why));
        match found.as_slice() {
            [caller] => Ok(caller.clone()),
            [a, b, ..] => {
                let (a, b) = (quote(&a.grant.name), quote(&b.grant.name));
                let why =
                    format!("The caller matches two grants, {a} and {b}, and may match only one.");
                Err(Refusal::new(Cause::SeveralGrants, why))
            }
            [] if token.is_some() || !head.claims.is_empty() => {
                refuse("The token is not that of any grant for this server.")
            }
            [] => refuse(&format!(
                "Send a grant's token as \"{}: Bearer TOKEN\".",
                token_header(upstream.passes_authorization)
            )),
        }
    }

    /// The same caller, by the same proof, if this directory of a later version still knows it.
    pub(super) fn identify_again(
        &self,
        caller: &Caller,
        upstream: &Upstream,
        now: Timestamp,
    ) -> Option<Arc<Caller>> {
        let found = match (&caller.token_hash, &caller.claims, &caller.subject) {
            (Some(hash), ..) => self.tokens.get(hash)?.clone(),
            (_, Some(claims), _) => self.by_claims(claims, now),
            (.., Some(id)) => self.by_spiffe_id(id).collect(),
            _ => return self.anonymous.clone(),
        };
        let is_same = |it: &Arc<Caller>| {
            it.account == caller.account && it.grant.server == Some(upstream.index)
        };
        found.into_iter().find(is_same)
    }

    fn by_claims(&self, text: &str, now: Timestamp) -> Vec<Arc<Caller>> {
        let Ok(json) = Json::strict(text) else { return Vec::new() };
        let Some((subject, expires)) = current_subject(json.root(), now) else { return Vec::new() };
        let takes =
            |grant: &&Arc<Grant>| grant.jwt.as_ref().is_some_and(|it| it.matches(json.root()));
        let caller = |grant: &Arc<Grant>| Caller {
            expires: grant.expires.into_iter().chain([expires]).min(),
            ..Caller::new(grant.clone(), Some(subject.clone()), Some(text.into()))
        };
        self.jwt_grants.iter().filter(takes).map(|grant| caller(grant).into()).collect()
    }

    fn by_spiffe_id(&self, id: &str) -> impl Iterator<Item = Arc<Caller>> {
        let matches = self.spiffe_ids.matches(id).into_iter().filter(|found| found.is_exact);
        let grants = matches.filter_map(|found| self.spiffe_grants.get(found.owner));
        grants.map(move |grant| Caller::new(grant.clone(), Some(id.into()), None).into())
    }
}

/// The subject and the expiry of a token that is in force. A token that lacks either never is.
fn current_subject(claims: Node<'_>, now: Timestamp) -> Option<(String, Timestamp)> {
    let [subject, expires, not_before] = claims.get_each(["sub", "exp", "nbf"]).ok()?;
    let (seconds, now) =
        (|node: Node| node.raw().parse::<f64>().ok(), now.as_millis() as f64 / 1e3);
    let starts = not_before.map_or(Some(0.0), seconds)? - NOT_BEFORE_LEEWAY_SECONDS;
    let subject = subject?.as_str().filter(|subject| !subject.is_empty())?;
    let ends = seconds(expires?)?;
    let expires = Timestamp::from_millis((ends * 1e3).ceil() as u64);
    (starts..ends).contains(&now).then(|| (subject.into(), expires))
}
