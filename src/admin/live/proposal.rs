//! The routes that show what an edit would do, and store it as a new version. Both take the same
//! body and work out the same version from it, so what is stored is what was shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::edit::{Edit, Edited, check_size};
use super::overview::Comparison;
use super::replay::{self, Replayed};
use super::{LiveRequest, rejected};
use crate::admin::http::{Reply, read_body, read_reason};
use crate::admin::request::{Action, unreadable};
use crate::admin::{Backend, Response};
use crate::config::live::NEW_SERVER_IS_A_DEPLOY;
use crate::config::{ANONYMOUS, Config, Grant, token_digest, token_id};
use crate::document::Node;
use crate::ledger::names::CONTROL;
use crate::ledger::version::{NewVersion, Version, VersionId};
use crate::ledger::{Change, Outcome};
use crate::text::{fingerprint, quote, unhex};

const HASH_CHARS: usize = 12;
/// The most revoked tokens that are remembered. Those of the deployed config are never forgotten.
const MAX_REVOKED: usize = 50_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Proposal {
    /// The hash of the newest version, or null if there is none.
    #[serde(deserialize_with = "Option::deserialize")]
    replaces: Option<String>,
    reason: Option<String>,
    edit: Edit,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct Preview {
    summary: String,
    /// Whether the text is that of the version in force, so that there is nothing to store.
    is_unchanged: bool,
    diff: Comparison,
    /// Null if the log cannot be read.
    replay: Option<Replayed>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct Stored<'a> {
    /// The hash of the version that is in force now.
    version: &'a str,
}

/// A version that has passed every check.
struct Candidate {
    text: String,
    bundle: String,
    config: Config,
    warnings: Vec<String>,
    is_unchanged: bool,
}

impl<B: Backend> LiveRequest<'_, B> {
    pub(super) async fn preview(&self, body: &[u8]) -> Reply {
        let proposal: Proposal = read_body(body)?;
        let Candidate { config, warnings, is_unchanged, .. } = self.candidate(&proposal).await?;
        let diff = Comparison::between(&self.current.config, &config)?;
        let replay = replay::recent_calls(self.request.backend, config).await.ok();
        let summary = proposal.edit.summary();
        Ok(Response::json(&Preview { summary, is_unchanged, diff, replay, warnings }))
    }

    pub(super) async fn apply(&self, body: &[u8]) -> Reply {
        let mut proposal: Proposal = read_body(body)?;
        let reason = read_reason(proposal.reason.take())?;
        let Candidate { text, bundle, config, is_unchanged, .. } =
            self.candidate(&proposal).await?;
        if is_unchanged {
            return Ok(Response::json(&Stored { version: self.in_force() }));
        }
        let Proposal { replaces, edit, .. } = proposal;
        let base = self.live.deployed.base.clone();
        let earlier = replaces.as_deref().unwrap_or_default();
        let mut hash = fingerprint(format!("{earlier} {base} {text}").as_bytes());
        hash.truncate(HASH_CHARS);
        let summary = edit.summary();
        let version = Version {
            id: VersionId {
                number: self.current.head.newest().map_or(1, |newest| newest.number + 1),
                hash: hash.clone(),
                base,
            },
            by: self.request.admin.name.clone(),
            time: self.request.backend.now(),
            summary: summary.clone(),
            reason: reason.clone(),
        };
        let action = Action {
            action: if matches!(edit, Edit::Rollback { .. }) { "rollback" } else { "apply" },
            version: Some(&hash),
            summary: Some(&summary),
            reason: reason.as_deref(),
            ..Action::default()
        };
        let (revoked, changed_grants) =
            (self.revoked_after(&config), self.changed_grants(&config)?);
        let new = NewVersion { replaces, version, text, bundle, revoked, changed_grants };
        match self.request.change(CONTROL, Change::PutVersion(new.into()), &action).await {
            Ok(Outcome::Done) => Ok(Response::json(&Stored { version: &hash })),
            Ok(Outcome::Absent) => Err(overtaken()),
            Ok(_) => Err(unreadable(CONTROL).into()),
            Err(fault) => Err(Response::error(
                503,
                format!(
                    "the ledger failed, and may have stored it as {hash} or not at all: {fault}"
                ),
            )),
        }
    }

    async fn candidate(&self, proposal: &Proposal) -> Result<Candidate, Response> {
        if proposal.replaces.as_deref() != self.newest() {
            return Err(overtaken());
        }
        let Edited { draft, mut warnings } = self.edit(&proposal.edit).await?;
        let deployed = &self.live.deployed;
        let merged = deployed.merge(draft.source(), draft.root());
        let (config, _) = merged.map_err(|errors| rejected(errors.without_places()))?;
        self.check_host(&config)?;
        let (text, bundle) = (draft.text().to_owned(), deployed.bundle_of(&config));
        check_size("text", &text)?;
        check_size("bundle", &bundle)?;

        let tokens =
            config.grants.iter().flat_map(|it| it.tokens.iter().map(move |hash| (it, hash)));
        for (grant, hash) in tokens {
            let (name, id) = (quote(&grant.name), token_id(hash));
            if self.live.reserved_tokens.contains(hash) {
                return Err(rejected(format!(
                    "the grant {name} has the token of an admin or of the ledger"
                )));
            }
            if self.current.revoked.contains(&token_digest(hash)) {
                warnings.push(format!(
                    "the token {id} of the grant {name} was revoked, and will work again"
                ));
            }
        }
        warnings.dedup();
        let is_unchanged = self.current.id.is_some() && self.draft_of(None).await?.text() == text;
        Ok(Candidate { text, bundle, config, warnings, is_unchanged })
    }

    /// Refuses what this store's gateways are known to be unable to serve.
    fn check_host(&self, config: &Config) -> Result<(), Response> {
        let flaw = if self.live.routes_by_path {
            let grant = config
                .grants
                .iter()
                .find(|it| !it.spiffe_ids.is_empty() || config.awaits_servers());
            grant.map(|grant| match config.awaits_servers() {
                true => format!("the grant {} has no server: add one first", quote(&grant.name)),
                false => format!(
                    "the grant {} has a spiffe_id, which only Envoy can verify",
                    quote(&grant.name)
                ),
            })
        } else {
            let server = config.servers.iter().find(|server| server.is_registered);
            server.map(|it| {
                format!("the server {} is new: {NEW_SERVER_IS_A_DEPLOY}", quote(&it.name))
            })
        };
        flaw.map_or(Ok(()), |flaw| Err(rejected(flaw)))
    }

    /// The tokens that are revoked once `config` is in force: all that were, or that are live or
    /// deployed now, and that it lacks.
    fn revoked_after(&self, config: &Config) -> BTreeSet<String> {
        let kept =
            BTreeSet::from_iter(config.grants.iter().flat_map(|it| &it.tokens).map(token_digest));
        let known = [self.live.deployed.document(), &self.current.document].into_iter();
        let mut revoked =
            BTreeSet::from_iter(known.flat_map(digests_in).filter(|it| !kept.contains(it)));
        let earlier = self.current.revoked.iter().filter(|digest| !kept.contains(*digest));
        revoked.extend(earlier.take(MAX_REVOKED).cloned());
        revoked
    }

    /// The deployed grants whose callers a gateway that runs only its deployed config would treat
    /// otherwise than `config` says.
    fn changed_grants(&self, config: &Config) -> Result<Vec<String>, Response> {
        let deployed = self.live.deployed.with(None, &BTreeSet::new()).map_err(rejected)?;
        let (old, new) = (terms_by_grant(&deployed), terms_by_grant(config));
        Ok(old
            .into_iter()
            .filter(|(name, terms)| new.get(name) != Some(terms))
            .map(|(name, _)| name.into())
            .collect())
    }
}

fn overtaken() -> Response {
    Response::error(
        409,
        "another version was stored meanwhile, so this one was not: look again at what it would change",
    )
}

/// All that decides for each grant's callers, as text that can be compared.
fn terms_by_grant(config: &Config) -> BTreeMap<&str, String> {
    let mut terms = BTreeMap::<_, String>::new();
    terms.extend(config.bare.iter().map(|bare| (ANONYMOUS, bare.policy.hash().into())));
    for Grant { name, server, policy, tokens, jwt, spiffe_ids, expires } in &config.grants {
        let server = server.and_then(|index| config.servers.get(index)).map(|it| &it.name);
        let own = (server, &policy.name, policy.policy.hash(), tokens, jwt, spiffe_ids, expires);
        terms.entry(name).or_default().push_str(&format!("{own:?}"));
    }
    terms
}

/// It reads a document, and not a config, since a version that no longer loads has tokens too.
fn digests_in(document: &Node) -> impl Iterator<Item = String> {
    let grants = document.get("grants").into_iter().flat_map(Node::members);
    let hashes = grants.filter_map(|it| it.node.get("token_sha256")).flat_map(Node::one_or_many);
    hashes.filter_map(|hash| Some(token_digest(&unhex(hash.as_str()?.trim())?)))
}
