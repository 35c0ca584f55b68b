//! Finding a server's authorization server: RFC 9728, then RFC 8414 or OpenID Connect Discovery, in
//! the order that MCP gives.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::web::Endpoint;
use super::{Failure, Session};
use crate::admin::Backend;
use crate::config::{OAuthGrant, Url, resource_of};
use crate::text::quote;

pub(super) const PROVIDER: &str = "the authorization server";
/// A server answers any request that has no token with a challenge. This one has no effect.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;

/// What to ask for, and whom, to get a token for one server.
pub(super) struct Resource {
    /// The `resource` parameter of RFC 8707.
    pub(super) id: String,
    pub(super) scopes: Vec<String>,
    pub(super) provider: Provider,
}

/// An authorization server.
pub(super) struct Provider {
    pub(super) metadata: ProviderMetadata,
    pub(super) token_endpoint: Endpoint,
    private_origins: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct ProviderMetadata {
    pub(super) issuer: String,
    token_endpoint: String,
    authorization_endpoint: Option<String>,
    registration_endpoint: Option<String>,
    code_challenge_methods_supported: Option<Vec<String>>,
    pub(super) scopes_supported: Option<Vec<String>>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) client_id_metadata_document_supported: Option<bool>,
    pub(super) authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

impl<B: Backend> Session<'_, B> {
    pub(super) async fn discover(&self) -> Result<Resource, Failure> {
        let (url, oauth) = (&self.server.url, &self.server.oauth);
        let challenge = self.challenge().await?;
        let origin = url.normal_origin();
        let root = format!("{origin}/.well-known/oauth-protected-resource");
        let places = match parameter(&challenge, "resource_metadata") {
            Some(named) => vec![named.into()],
            None => vec![format!("{root}{}", url.path.trim_end_matches('/')), root],
        };
        let allowed = &self.server.private_origins;
        let found = first_document(self.backend, "the server's metadata", places, allowed).await?;
        // A server of MCP 2025-03-26 has no metadata, and is its own authorization server.
        let metadata = found.unwrap_or_else(|| ResourceMetadata {
            resource: resource_of(url),
            authorization_servers: Some(vec![oauth.issuer.clone().unwrap_or(origin)]),
            scopes_supported: None,
        });
        if !covers(&metadata.resource, url) {
            let other = quote(&metadata.resource);
            return Err(Failure::lasting(format!(
                "the server's metadata is for another resource, {other}"
            )));
        }
        let issuer = self.choose_issuer(metadata.authorization_servers.unwrap_or_default())?;
        let provider = Provider::discover(self.backend, &issuer, allowed.clone()).await?;
        if oauth.client.id.is_some() && oauth.issuer.is_none() {
            self.keep_to_first_issuer(&provider.metadata.issuer).await?;
        }
        let challenged =
            parameter(&challenge, "scope").map(|it| it.split(' ').map(String::from).collect());
        let configured = Some(oauth.scopes.clone()).filter(|scopes| !scopes.is_empty());
        let scopes = configured.or(challenged).or(metadata.scopes_supported).unwrap_or_default();
        if oauth.grant == OAuthGrant::AuthorizationCode {
            provider.authorization_endpoint()?;
        }
        Ok(Resource { id: metadata.resource, scopes, provider })
    }

    /// The server's `WWW-Authenticate`, or nothing.
    async fn challenge(&self) -> Result<String, Failure> {
        let server = Endpoint::checked(
            "the server",
            &self.server.url.to_string(),
            &self.server.private_origins,
        )?;
        let mut probe = server.post("application/json", PROBE.into());
        probe.headers.retain(|(name, _)| *name != "accept");
        probe.headers.push(("accept", "application/json, text/event-stream".into()));
        Ok(probe.send(self.backend, "the server").await?.challenge.unwrap_or_default())
    }

    fn choose_issuer(&self, named: Vec<String>) -> Result<String, Failure> {
        let wanted = self.server.oauth.issuer.as_deref();
        let chosen = named
            .into_iter()
            .find(|issuer| wanted.is_none_or(|wanted| is_same_issuer(issuer, wanted)));
        chosen.ok_or_else(|| {
            let lacks = wanted
                .map_or("an authorization server".into(), |it| format!("the issuer {}", quote(it)));
            Failure::lasting(format!("the server's metadata does not name {lacks}"))
        })
    }
}

impl Provider {
    pub(super) async fn discover(
        backend: &impl Backend,
        issuer: &str,
        private_origins: Vec<String>,
    ) -> Result<Self, Failure> {
        let url = Url::parse(issuer)
            .map_err(|flaw| Failure::lasting(format!("the URL of {PROVIDER} {flaw}")))?;
        let (origin, path) = (url.origin(), url.path.trim_end_matches('/'));
        let places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        let found =
            first_document::<ProviderMetadata>(backend, PROVIDER, places, &private_origins).await?;
        let metadata = found
            .ok_or_else(|| Failure::lasting(format!("{} has no OAuth metadata", quote(issuer))))?;
        if !is_same_issuer(&metadata.issuer, issuer) {
            let (issuer, other) = (quote(issuer), quote(&metadata.issuer));
            return Err(Failure::lasting(format!(
                "the metadata of {issuer} is for another issuer, {other}"
            )));
        }
        let token_endpoint =
            Endpoint::checked("the token endpoint", &metadata.token_endpoint, &private_origins)?;
        Ok(Self { metadata, token_endpoint, private_origins })
    }

    /// MCP forbids a sign-in with an authorization server that does not say that it has PKCE.
    pub(super) fn authorization_endpoint(&self) -> Result<Endpoint, Failure> {
        let has_pkce =
            self.metadata.code_challenge_methods_supported.iter().flatten().any(|it| it == "S256");
        let url = self.metadata.authorization_endpoint.as_ref().filter(|_| has_pkce);
        let url = url.ok_or_else(|| {
            Failure::lasting(format!("{PROVIDER} offers no sign-in with PKCE (S256)"))
        })?;
        Endpoint::checked("the authorization endpoint", url, &self.private_origins)
    }

    pub(super) fn registration_endpoint(&self) -> Result<Endpoint, Failure> {
        let lacks = || {
            Failure::lasting(format!(
                "{PROVIDER} registers no clients: register one by hand, and set client_id"
            ))
        };
        let url = self.metadata.registration_endpoint.as_ref().ok_or_else(lacks)?;
        Endpoint::checked("the registration endpoint", url, &self.private_origins)
    }
}

/// The first of `places` that has such a JSON document.
async fn first_document<T: DeserializeOwned>(
    backend: &impl Backend,
    what: &str,
    mut places: Vec<String>,
    private_origins: &[String],
) -> Result<Option<T>, Failure> {
    places.dedup();
    for place in places {
        let response =
            Endpoint::checked(what, &place, private_origins)?.get().send(backend, what).await?;
        if let (200, Ok(document)) = (response.status, serde_json::from_slice(&response.body)) {
            return Ok(Some(document));
        }
    }
    Ok(None)
}

/// Some SDKs add a slash to an issuer that has no path.
fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

/// Whether a resource is the server, or a path above it on its origin. A token for any other
/// resource would be a token for somebody else's server.
fn covers(resource: &str, server: &Url) -> bool {
    let Ok(resource) = Url::parse(resource) else { return false };
    format!("{}/", resource_of(server)).starts_with(&format!("{}/", resource_of(&resource)))
}

/// The value of one parameter of a `WWW-Authenticate` header, in quotes or not.
fn parameter<'c>(challenge: &'c str, name: &str) -> Option<&'c str> {
    let mut rest = challenge;
    loop {
        let (before, after) = rest.split_once('=')?;
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => {
                let mut ends =
                    quoted.match_indices('"').filter_map(|(at, _)| quoted.split_at_checked(at));
                ends.find(|(value, _)| !value.ends_with('\\'))?
            }
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if before.trim_end().rsplit([' ', ',']).next()?.eq_ignore_ascii_case(name) {
            return Some(value.trim());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_found_only_outside_the_values_of_others() {
        let challenge = r#"Bearer error_description="no \"x\", scope=evil", Scope = "a b",resource_metadata=https://s/m"#;
        assert_eq!(parameter(challenge, "scope"), Some("a b"));
        assert_eq!(parameter(challenge, "resource_metadata"), Some("https://s/m"));
        assert_eq!(parameter(challenge, "metadata"), None);
    }

    #[test]
    fn a_resource_covers_only_its_own_origin_and_whole_segments() {
        let server = Url::parse("https://Broker.example:443/v1/mcp/?a=1").unwrap();
        for resource in [
            "https://broker.example",
            "https://broker.example/v1/",
            "https://broker.example/v1/mcp",
        ] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in [
            "https://broker.example/v",
            "https://broker.example/v1/mcp/x",
            "https://broker.exam",
            "http://broker.example",
            "urn:x",
        ] {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
