//! The broker's requests to servers and authorization servers, and which addresses they may go to.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::Failure;
use crate::admin::Backend;
use crate::config::Url;
use crate::text::quote;

/// The most that a host reads of a [`WebResponse`].
pub const MAX_WEB_BYTES: usize = 256 << 10;
/// The longest that a host waits for one.
pub const WEB_TIMEOUT: Duration = Duration::from_secs(10);

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A request for a host to send once. It follows no redirect.
#[non_exhaustive]
pub struct WebRequest {
    /// `GET`, or `POST` if there is a body.
    pub method: &'static str,
    /// Where to.
    pub url: String,
    /// Whether the host must refuse a name that leads to a private address.
    pub must_be_public: bool,
    /// They may hold secrets.
    pub headers: Vec<(&'static str, String)>,
    /// Empty if there is none.
    pub body: String,
}

/// What came of a [`WebRequest`].
pub struct WebResponse {
    /// The HTTP status.
    pub status: u16,
    /// The header `WWW-Authenticate`.
    pub challenge: Option<String>,
    /// All of it.
    pub body: Vec<u8>,
}

/// A URL that the config allows the broker to use.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Endpoint {
    pub(super) url: String,
    must_be_public: bool,
}

impl Endpoint {
    /// A server chooses these URLs, so each must be public and https, unless its origin is one of
    /// `private_origins`. `what` names it in an error.
    pub(super) fn checked(
        what: &str,
        url: &str,
        private_origins: &[String],
    ) -> Result<Self, Failure> {
        let parsed = Url::parse(url)
            .map_err(|flaw| Failure::lasting(format!("the URL of {what} {flaw}")))?;
        let origin = parsed.normal_origin();
        let must_be_public = !private_origins.contains(&origin);
        if must_be_public && (parsed.is_private() || !parsed.is_https) {
            let flaw = if parsed.is_private() { "is at a private address" } else { "is not https" };
            let origin = quote(&origin);
            return Err(Failure::lasting(format!(
                "{what} {flaw}, and {origin} is not in allow_private_origins"
            )));
        }
        Ok(Self { url: url.into(), must_be_public })
    }

    pub(super) fn get(&self) -> WebRequest {
        WebRequest {
            method: "GET",
            url: self.url.clone(),
            must_be_public: self.must_be_public,
            headers: vec![("accept", "application/json".into())],
            body: String::new(),
        }
    }

    pub(super) fn post(&self, content_type: &str, body: String) -> WebRequest {
        let mut request = WebRequest { method: "POST", body, ..self.get() };
        request.headers.push(("content-type", content_type.into()));
        request
    }
}

impl WebRequest {
    /// Fails if `peer` is down or busy.
    pub(super) async fn send(
        self,
        backend: &impl Backend,
        peer: &str,
    ) -> Result<WebResponse, Failure> {
        match backend.fetch(self).await {
            Ok(WebResponse { status: status @ (408 | 429 | 500..), .. }) => {
                Err(Failure::passing(format!("{peer} answered {status}")))
            }
            Ok(response) => Ok(response),
            Err(fault) => Err(Failure::passing(format!("{peer} cannot be reached: {fault}"))),
        }
    }
}

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A query or a form's body. A parameter with no value is left out.
pub(super) fn form(parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    Vec::from_iter(given.map(|(name, value)| format!("{name}={}", encode(value)))).join("&")
}

/// An OAuth error code, if it looks like one. No other part of an error is ever repeated.
pub(super) fn error_code(code: &str) -> &str {
    let is_code = code.len() <= 40 && code.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    if is_code && !code.is_empty() { code } else { "an unknown error" }
}
