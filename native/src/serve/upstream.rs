//! Requests to servers that have a URL, and the headers that a proxy passes on.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::body::Body;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderName};
use hyper::{Method, Response};
use reqwest::{Client, Url};
use toolweir::gateway::Target;

use crate::{http, lock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the 5 s after which Node and uvicorn close a connection. A call that met that close
/// would be lost, since no call is ever sent twice.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// The headers that are about one connection (RFC 9110, section 7.6.1).
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A client, with its connections, for each URL of the config, without the query; and for
/// whether its address must be public.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<(String, bool), Client>>);

impl Clients {
    /// No error quotes the URL, which may hold a secret.
    pub(super) async fn send(
        &self,
        method: Method,
        Target { url, must_be_public, .. }: &Target,
        mut headers: HeaderMap,
        body: reqwest::Body,
    ) -> Result<Response<Body>> {
        let parsed = Url::parse(url)?;
        let key = (url.split('?').next().unwrap_or_default().into(), *must_be_public);
        let client = self.client(key, &parsed)?;
        headers.remove(HOST);
        let mut request = reqwest::Request::new(method, parsed);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body);
        let response =
            client.execute(request).await.map_err(|error| anyhow!(http::cause(error)))?;
        let mut response = Response::<reqwest::Body>::from(response).map(Body::new);
        remove_hop_by_hop(response.headers_mut());
        Ok(response)
    }

    fn client(&self, key: (String, bool), url: &Url) -> Result<Client> {
        let mut clients = lock(&self.0);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let builder =
            http::builder(url).connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT);
        let builder = if key.1 { http::public_only(builder) } else { builder };
        let client = builder.retry(reqwest::retry::never()).build()?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

/// Call this before the core reads a request's head, so that it judges the headers that are sent on.
pub(super) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed =
        listed.flat_map(|value| value.split(',')).filter_map(|name| name.trim().parse().ok());
    for name in Vec::<HeaderName>::from_iter(listed) {
        headers.remove(name);
    }
    let present = headers.keys().filter(|name| HOP_BY_HOP.contains(&name.as_str()));
    for name in Vec::from_iter(present.cloned()) {
        headers.remove(name);
    }
}

pub(super) fn pairs(headers: &HeaderMap) -> impl Iterator<Item = (&[u8], &[u8])> {
    headers.iter().map(|(name, value)| (name.as_str().as_bytes(), value.as_bytes()))
}
