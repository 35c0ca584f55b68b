//! The gateway as an OAuth client: who it is to an authorization server, and its token requests.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::discovery::{PROVIDER, Provider};
use super::page::{CALLBACK, CLIENT_DOCUMENT};
use super::web::{Endpoint, encode, error_code, form};
use super::{Failure, Session};
use crate::Timestamp;
use crate::admin::Backend;
use crate::config::live::client_secret_context;
use crate::config::{ClientTemplate, Template, Url};
use crate::seal::{SECRET_VARIABLE, is_sealed};

/// Hosts limit a request's headers to about 32 KiB in all.
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// All that a token request needs, but for a secret in the config, which a deploy may change.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Client {
    pub(super) id: String,
    /// The one that dynamic registration gave.
    secret: Option<String>,
    /// Whether a secret goes in the body, and not in `Authorization`.
    posts_secret: bool,
    token_endpoint: Endpoint,
}

/// What a token endpoint has given.
pub(super) struct Issued {
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    pub(super) id_token: Option<String>,
    /// When it was asked for, and when it expires, if that is known.
    pub(super) at: Timestamp,
    pub(super) expires: Option<Timestamp>,
}

pub(super) enum TokenError {
    /// The code or the refresh token is no good, and never will be.
    GrantRefused(Failure),
    Other(Failure),
}

/// What the gateway says of itself, in a registration or in its client ID metadata document.
pub(super) fn client_metadata(origin: &str) -> Value {
    let is_native = Url::parse(origin).is_ok_and(|url| url.is_loopback());
    json!({
        "client_name": "Toolweir",
        "application_type": if is_native { "native" } else { "web" },
        "redirect_uris": [format!("{origin}{CALLBACK}")],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    })
}

impl<B: Backend> Session<'_, B> {
    /// The configured client, or else the metadata document at `origin`, or else a new registration.
    pub(super) async fn client(
        &self,
        provider: &Provider,
        configured: &ClientTemplate,
        origin: &str,
    ) -> Result<Client, Failure> {
        let methods =
            provider.metadata.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default();
        let takes = |method: &str| methods.iter().any(|it| it == method);
        let client = |id: String| Client {
            id,
            secret: None,
            posts_secret: takes("client_secret_post") && !takes("client_secret_basic"),
            token_endpoint: provider.token_endpoint.clone(),
        };
        if let Some(id) = &configured.id {
            return Ok(client(self.fill(id)?));
        }
        let is_public = Url::parse(origin).is_ok_and(|url| url.is_https && !url.is_private());
        if is_public && provider.metadata.client_id_metadata_document_supported == Some(true) {
            return Ok(client(format!("{origin}{CLIENT_DOCUMENT}")));
        }

        let mut wanted = client_metadata(origin);
        let method =
            ["none", "client_secret_basic", "client_secret_post"].into_iter().find(|it| takes(it));
        wanted.as_object_mut().map(|it| {
            it.insert("token_endpoint_auth_method".into(), method.unwrap_or("none").into())
        });
        let request =
            provider.registration_endpoint()?.post("application/json", wanted.to_string());
        let response = request.send(self.backend, PROVIDER).await?;
        let answer = serde_json::from_slice(&response.body).unwrap_or_default();
        let id = text(&answer, "client_id").filter(|_| response.status < 300).ok_or_else(|| {
            let code = text(&answer, "error").unwrap_or_default();
            let how = format!("{}, {}", response.status, error_code(&code));
            Failure::lasting(format!("{PROVIDER} did not register a client ({how}): register one by hand, and set client_id"))
        })?;
        let granted = text(&answer, "token_endpoint_auth_method");
        Ok(Client {
            secret: text(&answer, "client_secret").filter(|_| granted.as_deref() != Some("none")),
            posts_secret: granted.as_deref().or(method) == Some("client_secret_post"),
            ..client(id)
        })
    }

    pub(super) async fn request_token(
        &self,
        client: &Client,
        configured: &ClientTemplate,
        parameters: &[(&str, &str)],
    ) -> Result<Issued, TokenError> {
        let secret = configured.secret.as_ref().map(|it| self.fill(it)).transpose()?;
        let secret = secret.or(client.secret.clone()).unwrap_or_default();
        let is_in_header = !secret.is_empty() && !client.posts_secret;
        let own = [("client_id", &*client.id), ("client_secret", &secret)];
        let body = form(&[parameters, if is_in_header { &[] } else { &own }].concat());
        let mut request = client.token_endpoint.post("application/x-www-form-urlencoded", body);
        if is_in_header {
            let pair = STANDARD.encode(format!("{}:{}", encode(&client.id), encode(&secret)));
            request.headers.push(("authorization", format!("Basic {pair}")));
        }

        let at = self.backend.now();
        let response = request.send(self.backend, PROVIDER).await?;
        let answer = serde_json::from_slice(&response.body).unwrap_or_default();
        // GitHub sends its errors with the status 200.
        if let Some(code) = text(&answer, "error") {
            let why = format!("{PROVIDER} refused with {}", error_code(&code));
            return Err(match &*code {
                "temporarily_unavailable" | "server_error" | "slow_down" => {
                    Failure::passing(why).into()
                }
                // A deploy can mend a configured client, and its logins then work again.
                "invalid_client" if configured.id.is_some() => Failure::lasting(why).into(),
                _ => TokenError::GrantRefused(Failure::lasting(why)),
            });
        }
        let lacks = || {
            Failure::lasting(format!(
                "{PROVIDER} answered {} with no bearer token",
                response.status
            ))
        };
        Ok(Issued::read(&answer, at).filter(|_| response.status == 200).ok_or_else(lacks)?)
    }

    /// A client's id or secret, with each `${NAME}` filled in; or opened, if a version has sealed it.
    fn fill(&self, template: &Template) -> Result<String, Failure> {
        if let Some(sealed) = template.literal().filter(|text| is_sealed(text)) {
            let context =
                client_secret_context(&self.server.url, self.server.oauth.issuer.as_deref());
            let why = format!("the client_secret was sealed with another {SECRET_VARIABLE}");
            return self.broker.sealer.open(&context, sealed).ok_or(Failure::lasting(why));
        }
        let secrets = &self.broker.secrets;
        match template.secrets().find(|name| !secrets.contains_key(*name)) {
            Some(name) => {
                Err(Failure::lasting(format!("the secret {name} is not set where the ledger runs")))
            }
            None => Ok(template.fill(|name| secrets.get(name).cloned().unwrap_or_default())),
        }
    }
}

impl Issued {
    fn read(answer: &Value, at: Timestamp) -> Option<Self> {
        text(answer, "token_type").filter(|kind| kind.eq_ignore_ascii_case("bearer"))?;
        let is_sendable =
            |it: &String| it.len() <= MAX_TOKEN_BYTES && it.bytes().all(|it| it.is_ascii_graphic());
        // Some authorization servers send the number as a string.
        let seconds = answer
            .get("expires_in")
            .and_then(|it| it.as_f64().or_else(|| it.as_str()?.parse().ok()));
        let life = seconds
            .filter(|it| *it > 0.0)
            .and_then(|it| Duration::try_from_secs_f64(it.min(1e9)).ok());
        Some(Self {
            access_token: text(answer, "access_token").filter(is_sendable)?,
            refresh_token: text(answer, "refresh_token"),
            id_token: text(answer, "id_token"),
            at,
            expires: life.map(|life| at.after(life)),
        })
    }
}

fn text(object: &Value, key: &str) -> Option<String> {
    object.get(key)?.as_str().filter(|text| !text.is_empty()).map(String::from)
}

impl From<Failure> for TokenError {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl From<TokenError> for Failure {
    fn from(error: TokenError) -> Self {
        let (TokenError::GrantRefused(failure) | TokenError::Other(failure)) = error;
        failure
    }
}
