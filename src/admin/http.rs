//! Requests and responses, as hosts carry them.

use std::borrow::Cow;

use serde::Serialize;

use super::Fault;
use crate::printable_json;

/// A host need read no more of a body than this, and one byte.
pub const MAX_BODY_BYTES: usize = 16 << 10;

const ROOT: &str = "/admin";

/// The console runs its own script and style, talks to its own origin, and can make no markup of text.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const EVERY_RESPONSE: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// Whether a path is the admin API's or the console's.
pub fn serves(path: &str) -> bool {
    path.strip_prefix(ROOT).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The URL of `/admin` on a host, from that URL or the host's own, with or without a last slash.
pub fn base_url(url: &str) -> String {
    let url = url.trim_end_matches('/');
    let has_root = url.strip_suffix(ROOT).is_some_and(|rest| !rest.ends_with('/'));
    if has_root { url.into() } else { format!("{url}{ROOT}") }
}

/// A request to the admin API or for the console.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    /// Made by the host, and never the same twice. It names the request in the audit log.
    pub id: &'r str,
    /// In upper case.
    pub method: &'r str,
    /// As it was sent, starting with `/admin`.
    pub path: &'r str,
    /// As it was sent, without the `?`.
    pub query: &'r str,
    /// The `Authorization` header.
    pub authorization: Option<&'r str>,
    /// Empty if there is none.
    pub body: &'r [u8],
}

/// What to send back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// All but those that frame the body.
    pub headers: Vec<(&'static str, &'static str)>,
    /// Always text.
    pub body: Cow<'static, str>,
}

impl Response {
    pub(super) fn new(content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        let headers = EVERY_RESPONSE.into_iter().chain([("content-type", content_type)]).collect();
        Self { status: 200, headers, body: body.into() }
    }

    pub(super) fn json(body: &impl Serialize) -> Self {
        let body = serde_json::to_string(body).unwrap_or_default();
        Self::new("application/json", printable_json(&body).into_owned())
    }

    pub(super) fn error(status: u16, message: impl AsRef<str>) -> Self {
        #[derive(Serialize)]
        struct Failure<'a> {
            error: &'a str,
        }
        Self { status, ..Self::json(&Failure { error: message.as_ref() }) }
    }

    pub(super) fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }
}

impl From<Fault> for Response {
    fn from(fault: Fault) -> Self {
        Self::error(503, format!("the ledger failed: {fault}"))
    }
}
