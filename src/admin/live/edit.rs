//! The changes that an admin can ask for, each as an edit of the live text that keeps its comments.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Live, LiveRequest, rejected};
use crate::admin::{Backend, Response};
use crate::authoring::draft::{Draft, EditError, Holders, NewGrant};
use crate::config::live::{client_secret_context, header_context};
use crate::config::{Deployed, Url};
use crate::document::{Member, Node, Source, Value};
use crate::ledger::version::MAX_VERSION_BYTES;
use crate::seal::{SECRET_VARIABLE, is_sealed};
use crate::text::{clip, quote};

/// A shorter token could be guessed from its hash, which every gateway has.
const MIN_TOKEN_BYTES: usize = 32;
const LOST_COMMENTS: &str = "some comments could not be kept";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(super) enum Edit {
    /// A whole config that names no file. `name` is what errors call it.
    Replace {
        text: String,
        name: Option<String>,
    },
    /// `version` is a hash, or `deployed`.
    Rollback {
        version: String,
        #[serde(default)]
        restore_tokens: bool,
    },
    /// Registers a server, or replaces its URL and all its credentials.
    PutServer {
        name: String,
        url: String,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        /// As in a config.
        oauth: Option<serde_json::Value>,
    },
    RemoveServer {
        name: String,
    },
    PutPolicy {
        name: String,
        text: String,
    },
    RemovePolicy {
        name: String,
    },
    AddGrant {
        name: String,
        server: String,
        policy: String,
        token: String,
        expires: Option<String>,
    },
    RemoveGrant {
        name: String,
    },
    AddToken {
        grant: String,
        token: String,
    },
    RevokeToken {
        grant: String,
        token_id: String,
    },
}

/// The text of a version that is not stored yet. It has only what a version holds.
pub(super) struct Edited {
    pub(super) draft: Draft,
    pub(super) warnings: Vec<String>,
}

impl Edit {
    /// What the list of versions says of it.
    pub(super) fn summary(&self) -> String {
        let (verb, name) = match self {
            Self::Replace { name, .. } => ("apply", name.as_deref().unwrap_or("a config")),
            Self::Rollback { version, .. } => ("roll back to", &**version),
            Self::PutServer { name, .. } => ("set the server", &**name),
            Self::RemoveServer { name } => ("remove the server", &**name),
            Self::PutPolicy { name, .. } => ("set the policy", &**name),
            Self::RemovePolicy { name } => ("remove the policy", &**name),
            Self::AddGrant { name, .. } => ("add the grant", &**name),
            Self::RemoveGrant { name } => ("revoke the grant", &**name),
            Self::AddToken { grant, .. } => ("add a token to", &**grant),
            Self::RevokeToken { grant, .. } => ("revoke a token of", &**grant),
        };
        format!("{verb} {}", clip(name, 128))
    }
}

impl<B: Backend> LiveRequest<'_, B> {
    pub(super) async fn edit(&self, edit: &Edit) -> Result<Edited, Response> {
        let mut warnings = Vec::new();
        let draft = match edit {
            Edit::Replace { text, name } => {
                self.replacement(name.as_deref(), text, &mut warnings)?
            }
            Edit::PutPolicy { text, .. } if self.live.deployed.is_bare => {
                self.replacement(None, text, &mut warnings)?
            }
            Edit::Rollback { version, restore_tokens: true } => {
                self.draft_of(Some(version)).await?
            }
            Edit::Rollback { version, .. } => {
                let draft = self.draft_of(Some(version)).await?;
                let (draft, grants) = without_revoked(draft, &self.current.revoked)?;
                let warn =
                    |grant| format!("a revoked token of the grant {} stays revoked", quote(grant));
                warnings.extend(grants.iter().map(|grant| warn(grant)));
                draft
            }
            _ => {
                let draft = self.draft_of(None).await?;
                self.check_edit(&draft, edit)?;
                let mut has_kept_comments = true;
                let change = |draft: &mut Draft| change(draft, edit, &mut has_kept_comments);
                let draft = keeping_layout(draft, &mut warnings, change)?;
                warnings.extend((!has_kept_comments).then(|| LOST_COMMENTS.into()));
                draft
            }
        };
        let deployed = &self.live.deployed;
        let draft = keeping_layout(draft, &mut warnings, |it| leave_out_deployed(it, deployed))?;
        let draft = self.live.seal_credentials(draft, &mut warnings)?;
        Ok(Edited { draft, warnings })
    }

    /// Checks a text while its errors still have the lines of the author's file.
    fn replacement(
        &self,
        name: Option<&str>,
        text: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Draft, Response> {
        check_size("text", text)?;
        let source = Source::new(name.unwrap_or("live.yaml"), text);
        let draft = Draft::parse(source).map_err(rejected)?;
        let deployed = &self.live.deployed;
        deployed.check_unchanged(draft.source(), draft.root()).map_err(rejected)?;
        let (_, found) = deployed.merge(draft.source(), draft.root()).map_err(rejected)?;
        warnings
            .extend(found.iter().map(|warning| warning.to_string().replacen("warning: ", "", 1)));
        Ok(draft)
    }

    fn check_edit(&self, draft: &Draft, edit: &Edit) -> Result<(), Response> {
        let (section, name) = match edit {
            Edit::PutServer { name, .. } | Edit::RemoveServer { name }
                if self.live.deployed.server(name).is_some() =>
            {
                let name = quote(name);
                return Err(rejected(format!(
                    "the server {name} is deployed, and only a deploy changes it"
                )));
            }
            Edit::AddGrant { token, .. } | Edit::AddToken { token, .. }
                if token.len() < MIN_TOKEN_BYTES
                    || !token.bytes().all(|it| it.is_ascii_graphic()) =>
            {
                return Err(rejected(format!(
                    "a token has {MIN_TOKEN_BYTES} or more printable ASCII characters"
                )));
            }
            Edit::RemoveServer { name } => ("servers", name),
            Edit::RemovePolicy { name } => ("policies", name),
            Edit::RemoveGrant { name }
            | Edit::AddToken { grant: name, .. }
            | Edit::RevokeToken { grant: name, .. } => ("grants", name),
            _ => return Ok(()),
        };
        let missing = |what| Err(Response::error(404, what));
        if draft.root().get(section).and_then(|all| all.get(name)).is_none() {
            return missing(format!("the live {section} have none called {}", quote(name)));
        }
        let holder = || draft.holders(Holders::Grants).into_iter().find(|it| it.name == *name);
        match edit {
            Edit::AddToken { .. } if !holder().is_some_and(|it| it.takes_tokens()) => {
                Err(rejected(format!("the grant {} takes no tokens", quote(name))))
            }
            Edit::RevokeToken { token_id, .. }
                if !holder().is_some_and(|it| it.token_ids.contains(token_id)) =>
            {
                missing(format!("the grant {} has no token {}", quote(name), quote(token_id)))
            }
            _ => Ok(()),
        }
    }
}

impl Live {
    /// Seals each header and `client_secret` of a registered server with the current secret.
    fn seal_credentials(
        &self,
        draft: Draft,
        warnings: &mut Vec<String>,
    ) -> Result<Draft, Response> {
        // What is sealed can no longer be checked.
        self.deployed
            .merge(draft.source(), draft.root())
            .map_err(|errors| rejected(errors.without_places()))?;
        let (root, mut sealed) = (draft.root().clone(), Vec::new());
        for Member { key: server, node, .. } in root.get("servers").map_or(&[][..], Node::members) {
            let Some(url) = node.get("url").and_then(|url| Url::parse(url.as_str()?).ok()) else {
                continue;
            };
            let members = |section| node.get(section).map_or(&[][..], Node::members);
            for Member { key, node, .. } in members("headers") {
                let what = format!("the header {} of the server {}", quote(key), quote(server));
                let value = self.sealed(node, &header_context(&url, key), &what)?;
                sealed.extend(value.map(|value| (["servers", server, "headers"], &**key, value)));
            }
            if let Some(secret) = node.pointer("/oauth/client_secret") {
                let context = client_secret_context(
                    &url,
                    node.pointer("/oauth/issuer").and_then(Node::as_str),
                );
                let value = self.sealed(
                    secret,
                    &context,
                    &format!("the client_secret of the server {}", quote(server)),
                )?;
                sealed.extend(
                    value.map(|value| (["servers", server, "oauth"], "client_secret", value)),
                );
            }
        }
        keeping_layout(draft, warnings, |draft| {
            sealed.iter().try_for_each(|(path, key, value)| draft.set(path, key, value))
        })
    }

    /// Gives nothing if the credential is written so already.
    fn sealed(&self, node: &Node, context: &str, what: &str) -> Result<Option<String>, Response> {
        let Some(written) = node.as_str() else { return Ok(None) };
        let plain = match is_sealed(written) {
            true => self.sealer.open(context, written).ok_or_else(|| {
                rejected(format!(
                    "{what} was sealed for another origin, or with another \
                     {SECRET_VARIABLE}: give its value again"
                ))
            })?,
            false => written.trim().into(),
        };
        let is_sendable = plain.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        let value = self.sealer.seal(context, &plain).filter(|_| is_sendable);
        let value = value
            .ok_or_else(|| rejected(format!("{what} has a character that a header cannot hold")))?;
        Ok(Some(value).filter(|value| value != written))
    }
}

pub(super) fn check_size(form: &str, document: &str) -> Result<(), Response> {
    let message = || format!("a version's {form} may have at most {} MiB", MAX_VERSION_BYTES >> 20);
    if document.len() > MAX_VERSION_BYTES { Err(Response::error(413, message())) } else { Ok(()) }
}

/// Gives the names of the grants that had a revoked token, too.
pub(super) fn without_revoked(
    draft: Draft,
    revoked: &BTreeSet<String>,
) -> Result<(Draft, Vec<String>), Response> {
    let mut grants = Vec::new();
    let remove = |draft: &mut Draft| draft.remove_revoked(revoked).map(|names| grants = names);
    Ok((keeping_layout(draft, &mut Vec::new(), remove)?, grants))
}

/// Makes a change. Where the text's layout stands in the way, it is laid out anew first.
fn keeping_layout(
    draft: Draft,
    warnings: &mut Vec<String>,
    mut change: impl FnMut(&mut Draft) -> Result<(), EditError>,
) -> Result<Draft, Response> {
    let mut edited = draft.clone();
    let mut result = change(&mut edited);
    if matches!(result, Err(EditError::Layout)) {
        warnings.push(LOST_COMMENTS.into());
        edited = Draft::of_tree(draft.root()).map_err(rejected)?;
        result = change(&mut edited);
    }
    match result {
        Ok(()) => Ok(edited),
        Err(EditError::Invalid(errors)) => Err(rejected(errors)),
        Err(error) => Err(rejected(error)),
    }
}

fn change(draft: &mut Draft, edit: &Edit, has_kept_comments: &mut bool) -> Result<(), EditError> {
    match edit {
        Edit::Replace { .. } | Edit::Rollback { .. } => {}
        Edit::PutServer { name, url, headers, oauth } => {
            draft.ensure_section("servers")?;
            draft.set_if_absent(&["servers"], name, Value::Object(Vec::new()))?;
            let server = ["servers", name];
            draft.set(&server, "url", url.trim())?;
            draft.unset(&server, "headers")?;
            draft.unset(&server, "oauth")?;
            if let Some(oauth) = oauth {
                draft.put(
                    &server,
                    "oauth",
                    &Draft::parse(Source::new("oauth.json", oauth.to_string()))?,
                )?;
            }
            for (header, value) in headers {
                draft.set_if_absent(&server, "headers", Value::Object(Vec::new()))?;
                draft.set(&["servers", name, "headers"], header.trim(), value.trim())?;
            }
        }
        Edit::PutPolicy { name, text } => {
            let part = Draft::parse(Source::new(format!("{name}.yaml"), text))?;
            draft.ensure_section("policies")?;
            *has_kept_comments = draft.put(&["policies"], name, &part)?;
        }
        Edit::AddGrant { name, server, policy, token, expires } => {
            let (name, server, policy) = (name.clone(), Some(server.clone()), policy.clone());
            let grant =
                NewGrant { name, server, policy, policy_path: None, expires: expires.clone() };
            *draft = draft.with_grant(&grant, token)?;
        }
        Edit::AddToken { grant, token } => {
            *draft = draft.with_token(Holders::Grants, grant, token)?
        }
        Edit::RevokeToken { grant, token_id } => {
            *draft =
                draft.without_tokens(Holders::Grants, grant, std::slice::from_ref(token_id))?;
        }
        Edit::RemoveServer { name } => draft.unset(&["servers"], name)?,
        Edit::RemovePolicy { name } => draft.unset(&["policies"], name)?,
        Edit::RemoveGrant { name } => draft.unset(&["grants"], name)?,
    }
    Ok(())
}

/// Removes what belongs to the deployed config, which may hold secrets and may change.
fn leave_out_deployed(draft: &mut Draft, deployed: &Deployed) -> Result<(), EditError> {
    let root = draft.root().clone();
    let servers = root.get("servers").map_or(&[][..], Node::members);
    let is_registered = |server: &&Member| deployed.server(&server.key).is_none();
    if servers.iter().any(|server| is_registered(&server)) {
        let mut own = servers.iter().filter(|server| !is_registered(server));
        own.try_for_each(|server| draft.unset(&["servers"], &server.key))?;
    } else {
        draft.unset(&[], "servers")?;
    }
    let mut settings = root.members().iter().filter(|member| Deployed::owns(&member.key));
    settings.try_for_each(|member| draft.unset(&[], &member.key))
}
