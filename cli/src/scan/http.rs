//! Lists the tools of a server over Streamable HTTP, and finds out how it authenticates.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use serde_json::Value;
use toolweir::authoring::ToolList;
use toolweir::authoring::record::{Authentication, Contact, Transport};

use super::secrets::{self, MASK, Secrets};
use super::session::{self, Handshake, HandshakeFailed, MAX_BYTES};

const MAX_METADATA_BYTES: usize = 64 << 10;
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// A server's URL, and the headers that it is sent.
pub(crate) struct Endpoint {
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
    /// The values that `${NAME}` stood for.
    expanded: Secrets,
    /// Whether it came from the command line, and not from a client's file.
    is_typed: bool,
}

/// The server answered with a redirect, which the gateway would not follow either.
#[derive(Debug, thiserror::Error)]
#[error(
    "it answered {status}, and redirects are not followed; if {target} is the MCP endpoint, \
     use that, here and as the server's \"url\" in the config"
)]
struct Redirected {
    status: StatusCode,
    /// Where it leads, with whatever may be a secret masked.
    target: String,
}

pub(super) async fn list(endpoint: &Endpoint, limit: Duration) -> Result<(ToolList, Contact)> {
    let listed = tokio::time::timeout(limit, list_and_probe(endpoint)).await;
    let (list, contact) = listed.map_err(|_| session::too_slow(limit))??;
    // No redirect is followed, so the certificate that was checked is this host's.
    let tls_host = (endpoint.url.scheme() == "https").then(|| endpoint.host().to_owned());
    Ok((list, Contact { transport: Transport::Http, tls_host, ..contact }))
}

/// Asks without credentials first: only that shows whether the server needs any.
async fn list_and_probe(endpoint: &Endpoint) -> Result<(ToolList, Contact)> {
    let client = client(&endpoint.url)?;
    let has_credentials = endpoint.bare_url() != endpoint.url || !endpoint.headers.is_empty();
    let anonymous = list_at(&client, &endpoint.bare_url(), &HashMap::new()).await;
    let with_credentials = async || list_at(&client, &endpoint.url, &endpoint.headers).await;
    let refusal = match anonymous {
        Ok(listed) => {
            let (list, contact) =
                if has_credentials { with_credentials().await.map_err(explain)? } else { listed };
            let has_key = endpoint.path_keys().next().is_some();
            let authentication = if has_key { Authentication::Other } else { Authentication::None };
            return Ok((list, Contact { authentication, ..contact }));
        }
        Err(error) => error,
    };
    let challenge = challenge(&refusal);
    let issuers = match &challenge {
        Some(challenge) => oauth_issuers(&client, &endpoint.bare_url(), challenge).await,
        None => None,
    };
    if !has_credentials {
        ensure!(challenge.is_some(), explain(refusal));
        let from = issuers.map(|all| format!(" by OAuth, with a token from {}", all.join(" or ")));
        let advice = match endpoint.is_typed {
            true if from.is_some() => "pass --login, or --header 'Authorization: Bearer ${TOKEN}'",
            true => "pass --header 'Authorization: Bearer ${TOKEN}'",
            false => "Toolweir cannot use the client's sign-in, only a token in a header",
        };
        bail!("it requires authentication{}; {advice}", from.unwrap_or_default());
    }
    let (list, contact) = with_credentials().await.map_err(explain)?;
    let sent = endpoint.headers.get(&AUTHORIZATION).and_then(|value| value.as_bytes().get(..7));
    let authentication = match issuers {
        Some(_) => Authentication::OAuth,
        None if sent.is_some_and(|it| it.eq_ignore_ascii_case(b"bearer ")) => {
            Authentication::Bearer
        }
        None => Authentication::Other,
    };
    Ok((
        list,
        Contact { authentication, authorization_servers: issuers.unwrap_or_default(), ..contact },
    ))
}

/// The SDK does not give a response's `Location`, so this client turns a redirect into an error
/// that holds it.
fn client(url: &Url) -> Result<Client> {
    let from = url.clone();
    let policy = redirect::Policy::custom(move |attempt| {
        let target = redirect_target(&from, attempt.url());
        let status = attempt.status();
        attempt.error(Redirected { status, target })
    });
    Ok(toolweir_native::http::builder(url).redirect(policy).build()?)
}

/// The URL to suggest in place of `from`, which redirects to `to`.
fn redirect_target(from: &Url, to: &Url) -> String {
    // A server behind a TLS proxy often believes that it is reached by plain HTTP.
    let is_downgrade =
        from.scheme() == "https" && to.scheme() == "http" && from.host() == to.host();
    let mut url = if is_downgrade { from.clone() } else { to.clone() };
    url.set_path(to.path());
    let target =
        Endpoint { url, headers: HashMap::new(), expanded: Secrets::default(), is_typed: false };
    let query = to.query().map(|_| format!("?{MASK}"));
    target.public_url() + &query.unwrap_or_default()
}

async fn list_at(
    client: &Client,
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
) -> Result<(ToolList, Contact)> {
    let transport =
        || StreamableHttpClientTransport::with_client(client.clone(), config(url, headers));
    match session::list(transport(), Handshake::Either).await {
        Err(error) if error.is::<HandshakeFailed>() && challenge(&error).is_none() => {
            session::list(transport(), Handshake::Legacy).await
        }
        listed => listed,
    }
}

fn config(
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
) -> StreamableHttpClientTransportConfig {
    StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.clone())
        .max_json_response_size(MAX_BYTES)
        .max_sse_event_size(MAX_BYTES)
}

fn http_error(error: &anyhow::Error) -> Option<&StreamableHttpError<reqwest::Error>> {
    session::transport_error(error)?.downcast_ref()
}

/// The status of a reply that was no answer. The SDK gives most only at the start of a message.
fn status(error: &anyhow::Error) -> Option<StatusCode> {
    match http_error(error)? {
        StreamableHttpError::HttpStatus(failure) => StatusCode::from_u16(failure.status).ok(),
        StreamableHttpError::UnexpectedServerResponse(text) => {
            text.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
        }
        _ => None,
    }
}

/// If the server wanted credentials, its `WWW-Authenticate` header, which may be empty.
fn challenge(error: &anyhow::Error) -> Option<String> {
    match http_error(error)? {
        StreamableHttpError::AuthRequired(it) => Some(it.www_authenticate_header.clone()),
        StreamableHttpError::InsufficientScope(it) => Some(it.www_authenticate_header.clone()),
        _ => (status(error)? == StatusCode::UNAUTHORIZED).then(String::new),
    }
}

/// Says what went wrong without the URL or the reply's body, either of which may hold a secret.
pub(super) fn explain(error: anyhow::Error) -> anyhow::Error {
    if challenge(&error).is_some() {
        return anyhow!("it refused the credentials");
    }
    match (http_error(&error), status(&error)) {
        (_, Some(status)) if status.is_redirection() => {
            anyhow!("it answered {status}, which names no URL to use instead")
        }
        (_, Some(status)) if matches!(status.as_u16(), 404 | 405) => anyhow!(
            "it answered {status}; check the path, and that it speaks Streamable HTTP, not HTTP+SSE"
        ),
        (_, Some(status)) => anyhow!("it answered {status}"),
        (Some(StreamableHttpError::ResponseBodyTooLarge { .. }), _) => session::too_large(),
        (Some(StreamableHttpError::UnexpectedServerResponse(_)), _) => {
            anyhow!("it did not answer as an MCP server: its reply is not JSON-RPC")
        }
        (Some(StreamableHttpError::UnexpectedContentType(kind)), _) => anyhow!(
            "it did not answer as an MCP server: its reply has the content type {}",
            kind.as_deref().unwrap_or("(none)")
        ),
        (Some(StreamableHttpError::Client(failure)), _) => {
            let root = std::iter::successors(failure.source(), |&cause| cause.source()).last();
            match root {
                Some(redirect) if redirect.is::<Redirected>() => anyhow!("{redirect}"),
                Some(cause) => anyhow!("the connection failed: {cause}"),
                None => anyhow!("the connection failed: no cause given"),
            }
        }
        _ => error,
    }
}

/// The issuers in the server's protected resource metadata (RFC 9728), if it has any.
///
/// Only its own origin is asked, so that a server cannot point the scanner at a third party.
async fn oauth_issuers(client: &Client, url: &Url, challenge: &str) -> Option<Vec<String>> {
    const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
    let named =
        challenge.split_once("resource_metadata=\"").and_then(|(_, rest)| rest.split('"').next());
    let beside = format!("{WELL_KNOWN}{}", url.path());
    for place in named.into_iter().chain([beside.as_str(), WELL_KNOWN]) {
        if let Some(place) = url.join(place).ok().filter(|place| place.origin() == url.origin())
            && let Some(issuers) = fetch_issuers(client, place).await
        {
            return Some(issuers);
        }
    }
    None
}

async fn fetch_issuers(client: &Client, place: Url) -> Option<Vec<String>> {
    let response = client.get(place).timeout(METADATA_TIMEOUT).send().await.ok()?;
    let mut response = response.error_for_status().ok()?;
    let mut body = Vec::new();
    while body.len() <= MAX_METADATA_BYTES
        && let Some(chunk) = response.chunk().await.ok()?
    {
        body.extend(chunk);
    }
    let metadata: Value = serde_json::from_slice(&body).ok()?;
    let issuers = metadata.get("authorization_servers")?.as_array()?;
    issuers.iter().map(|issuer| issuer.as_str().map(str::to_owned)).collect()
}

impl Endpoint {
    /// A URL and `Name: value` headers from the command line.
    pub(crate) fn typed(url: &str, headers: &[String]) -> Result<Self> {
        let mut expanded = Secrets::default();
        let url = expanded.expand(url)?;
        let pair = |header: &String| {
            let (name, value) = header.split_once(':').context("--header must be 'Name: value'")?;
            Ok((name.trim().to_owned(), expanded.expand(value.trim())?))
        };
        let headers = headers.iter().map(pair).collect::<Result<_>>()?;
        Ok(Self { is_typed: true, ..Self::configured(&url, &headers, expanded)? })
    }

    /// A URL and headers whose variables are filled in, with the values in `expanded`.
    pub(super) fn configured(
        url: &str,
        headers: &BTreeMap<String, String>,
        expanded: Secrets,
    ) -> Result<Self> {
        let url = Url::parse(url).context("the URL is not valid")?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "the URL must start with https:// or http://"
        );
        let header = |(name, value): (&String, &String)| {
            let name = HeaderName::try_from(name).context("a header's name is not valid")?;
            let value = HeaderValue::try_from(value);
            let mut value =
                value.with_context(|| format!("the value of the header {name} is not valid"))?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers = headers.iter().map(header).collect::<Result<_>>()?;
        Ok(Self { url, headers, expanded, is_typed: false })
    }

    /// Where `toolweir run` is to send requests.
    pub(crate) fn for_gateway(self) -> toolweir_native::run::Endpoint {
        toolweir_native::run::Endpoint {
            url: self.url,
            headers: self.headers.into_iter().collect(),
        }
    }

    pub(super) fn connection(&self) -> Result<(Client, StreamableHttpClientTransportConfig)> {
        Ok((client(&self.url)?, config(&self.url, &self.headers)))
    }

    pub(super) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The query stays, since it may choose between servers.
    pub(super) fn key(&self) -> String {
        format!("{}?{}", self.bare_url(), self.url.query().unwrap_or_default())
    }

    /// The URL without userinfo or query, and with anything in its path that may be a key masked.
    pub(crate) fn public_url(&self) -> String {
        let path =
            self.path_keys().fold(self.url.path().to_owned(), |path, key| path.replace(key, MASK));
        self.url.origin().ascii_serialization() + &path
    }

    /// Whether [`Self::public_url`] is the whole URL.
    pub(crate) fn is_public(&self) -> bool {
        self.public_url() == self.url.as_str()
    }

    /// Whether the server is on this machine.
    pub(crate) fn is_local(&self) -> bool {
        let address = self.host().trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        self.host() == "localhost" || address.is_ok_and(|it| it.is_loopback())
    }

    pub(crate) fn header_names(&self) -> impl Iterator<Item = &str> {
        self.headers.keys().map(HeaderName::as_str)
    }

    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = self.expanded.clone();
        let headers = self.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        headers
            .chain(self.url.query_pairs().map(|(_, value)| value))
            .for_each(|it| secrets.add(&it));
        let raw_query = self.url.query().into_iter().flat_map(|query| query.split('&'));
        let userinfo = self.url.password().into_iter().chain([self.url.username()]);
        raw_query.chain(userinfo).chain(self.path_keys()).for_each(|it| secrets.add(it));
        secrets
    }

    fn path_keys(&self) -> impl Iterator<Item = &str> {
        let is_key = |part: &&str| secrets::is_opaque(part) || self.expanded.mask(part) != *part;
        self.url.path().split('/').filter(is_key)
    }

    fn bare_url(&self) -> Url {
        let mut url = self.url.clone();
        url.set_query(None);
        // These fail only for a URL without a host, which has no userinfo to remove.
        let _ = (url.set_username(""), url.set_password(None));
        url
    }
}
