//! The HTTP client of every command that sends a request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use futures::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{HeaderMap, HeaderName, WWW_AUTHENTICATE};
use reqwest::{Client, ClientBuilder, Url, redirect};
use toolweir::admin::{Fault, MAX_WEB_BYTES, WEB_TIMEOUT, WebRequest, WebResponse};
use toolweir::gateway::{HeaderEdits, is_public_address};

/// A client for one URL. It follows no redirect, which could carry a secret elsewhere.
pub fn client(url: &Url) -> Result<Client> {
    Ok(builder(url).build()?)
}

/// The builder of [`client`].
pub fn builder(url: &Url) -> ClientBuilder {
    // An error means that a provider is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("toolweir/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Plain HTTP must work on a machine that has no certificates.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// For occasional requests. It keeps no connection, which could be closed just as a request that
/// must not be repeated is sent. It is made once, as loading certificates is slow.
pub(crate) fn unpooled_client(url: &Url, must_be_public: bool) -> Result<Client> {
    static CLIENTS: Mutex<BTreeMap<[bool; 3], Client>> = Mutex::new(BTreeMap::new());
    let (key, mut clients) =
        ([url.scheme() == "http", is_loopback(url), must_be_public], crate::lock(&CLIENTS));
    if let Some(client) = clients.get(&key) {
        return Ok(client.clone());
    }
    let builder = builder(url).pool_max_idle_per_host(0).retry(reqwest::retry::never());
    let client = if must_be_public { public_only(builder) } else { builder }.build()?;
    Ok(clients.entry(key).or_insert(client).clone())
}

/// Sends a request of a ledger's token broker.
pub fn fetch(request: WebRequest) -> BoxFuture<'static, Result<WebResponse, Fault>> {
    Box::pin(async { try_fetch(request).await.map_err(|error| Fault(error.to_string())) })
}

async fn try_fetch(
    WebRequest { method, url, must_be_public, headers, body, .. }: WebRequest,
) -> Result<WebResponse> {
    let (url, failed) = (Url::parse(&url)?, |error| anyhow!(cause(error)));
    let request = unpooled_client(&url, must_be_public)?.request(method.parse()?, url);
    let request = headers.into_iter().fold(request, |it, (name, value)| it.header(name, value));
    let response = request.timeout(WEB_TIMEOUT).body(body).send().await.map_err(failed)?;
    let challenges =
        response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
    Ok(WebResponse {
        status: response.status().as_u16(),
        challenge: challenges.map(String::from).reduce(|all, one| all + ", " + &one),
        body: read_up_to(response, MAX_WEB_BYTES)
            .await
            .map_err(failed)?
            .context("its answer is too large")?,
    })
}

/// Has a client connect only to public addresses. It uses no proxy, which would look names up itself.
pub(crate) fn public_only(builder: ClientBuilder) -> ClientBuilder {
    builder.no_proxy().dns_resolver(PublicResolver)
}

struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            if !found.iter().all(|address| is_public_address(address.ip())) {
                return Err("its name leads to a private address: see allow_private_origins".into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// Why a request failed. It does not quote the URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

/// A response's whole body, or `None` if that is longer than `limit`.
pub(crate) async fn read_up_to(
    mut response: reqwest::Response,
    limit: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

pub(crate) fn edit(headers: &mut HeaderMap, edits: &HeaderEdits) {
    for (name, value) in edits.iter() {
        let Ok(name) = name.parse::<HeaderName>() else { continue };
        match value.and_then(|value| value.parse().ok()) {
            Some(value) => headers.insert(name, value),
            None => headers.remove(name),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_leads_to_a_private_address_is_not_connected_to() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = Url::parse(&format!("http://localhost:{port}/")).unwrap();
        let client = public_only(builder(&url)).build().unwrap();
        let error = client.get(url).send().await.unwrap_err();
        assert!(cause(error).contains("private address"));
    }
}
