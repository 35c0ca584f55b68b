//! What tells an OAuth client where to get a token: RFC 9728's metadata, and the challenge.

use serde::Serialize;

use super::{CompiledConfig, Reply, RequestHead, Upstream};
use crate::config::Issuer;

pub(crate) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

#[derive(Serialize)]
struct Metadata<'a> {
    resource: String,
    authorization_servers: Vec<&'a str>,
    bearer_methods_supported: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<&'a str>,
}

/// One endpoint as clients see it, and the providers whose tokens it takes.
struct Resource<'a> {
    origin: String,
    path: String,
    issuers: Vec<&'a Issuer>,
}

impl CompiledConfig {
    /// The answer, if the request is for the metadata of an endpoint that takes JWTs.
    pub(super) fn metadata(&self, head: &RequestHead<'_>) -> Option<Reply> {
        let rest = str::from_utf8(head.path.strip_prefix(METADATA_PATH.as_bytes())?).ok()?;
        let public = &self.settings.public_url.as_ref()?.path;
        let name = match rest.trim_end_matches('/') {
            "" => "",
            path => path.strip_prefix(public.as_str())?,
        };
        let name = if name.is_empty() { None } else { Some(name.strip_prefix('/')?.as_bytes()) };
        let resource = self.resource(self.upstream(name).ok()?, name.is_some())?;
        if head.is_preflight() {
            return Some(Reply::preflight(
                "*",
                head.requested_headers.as_deref().unwrap_or_default(),
            ));
        }
        let metadata = Metadata {
            resource: format!("{}{}", resource.origin, resource.path),
            authorization_servers: resource.issuers.iter().map(|it| it.issuer.as_str()).collect(),
            bearer_methods_supported: ["header"],
            scopes_supported: resource.scopes(),
        };
        // It is public, so any page may read it.
        let reply = || Some(Reply::json(200, serde_json::to_string(&metadata).ok()?, Some("*")));
        (head.method == b"GET").then(reply).flatten()
    }

    /// The `WWW-Authenticate` of a 401. It names the configured URL, never the request's `Host`.
    /// `is_named` says whether the request's path has the server's name.
    pub(super) fn challenge(&self, upstream: &Upstream, has_token: bool, is_named: bool) -> String {
        let mut challenge = String::from("Bearer realm=\"toolweir\"");
        if has_token {
            challenge += ", error=\"invalid_token\"";
        }
        if let Some(resource) = self.resource(upstream, is_named) {
            let Resource { origin, path, .. } = &resource;
            challenge += &format!(", resource_metadata=\"{origin}{METADATA_PATH}{path}\"");
            let scopes = Some(resource.scopes().join(" ")).filter(|scopes| !scopes.is_empty());
            challenge.extend(scopes.map(|scopes| format!(", scope=\"{scopes}\"")));
        }
        challenge
    }

    /// `None` where `Authorization` is the server's: a client could not send the token it gets.
    fn resource(&self, upstream: &Upstream, is_named: bool) -> Option<Resource<'_>> {
        let url = self.settings.public_url.as_ref().filter(|_| !upstream.passes_authorization)?;
        let is_taken = |issuer: &&Issuer| {
            self.directory.jwt_grants.iter().any(|grant| {
                grant.server == Some(upstream.index)
                    && grant.jwt.as_ref().is_some_and(|jwt| jwt.issuer == issuer.issuer)
            })
        };
        let issuers: Vec<_> = self.issuers.iter().filter(is_taken).collect();
        let path =
            if is_named { format!("{}/{}", url.path, upstream.name) } else { url.path.clone() };
        (!issuers.is_empty()).then(|| Resource { origin: url.origin(), path, issuers })
    }
}

impl<'a> Resource<'a> {
    fn scopes(&self) -> Vec<&'a str> {
        let mut scopes: Vec<_> =
            self.issuers.iter().flat_map(|it| &it.scopes).map(String::as_str).collect();
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }
}
