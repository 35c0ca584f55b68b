//! The HTTP client of every command that sends a request.

use anyhow::Result;
use reqwest::{Client, ClientBuilder, Url, redirect};

/// A client for one URL. It follows no redirect, which could carry a secret elsewhere.
pub(crate) fn client(url: &Url) -> Result<Client> {
    Ok(builder(url).build()?)
}

/// The builder of [`client`].
pub(crate) fn builder(url: &Url) -> ClientBuilder {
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
