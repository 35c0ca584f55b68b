//! The HTTP client of every command that sends a request.

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, ClientBuilder, Url, redirect};
use toolweir::gateway::HeaderEdits;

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
