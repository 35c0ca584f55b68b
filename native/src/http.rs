//! The HTTP client of every command that sends a request.

use anyhow::Result;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, ClientBuilder, Url, redirect};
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
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder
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
