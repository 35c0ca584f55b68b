//! Requests and responses, as hosts carry them.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fault;
use crate::document::suggest;
use crate::printable_json;
use crate::text::{clip, quote};

/// The largest body of most routes: see [`Api::body_limit`](super::Api::body_limit).
pub const MAX_BODY_BYTES: usize = 16 << 10;

const MAX_REASON_CHARACTERS: usize = 500;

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
    /// The headers, apart from `content-length` and `transfer-encoding`.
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

/// A route's answer. An error is a response too.
pub(super) type Reply = Result<Response, Response>;

/// The parameters of a query. One that is empty counts as left out, as forms send them.
pub(super) struct Query(Vec<(String, String)>);

impl Query {
    /// A parameter that is unknown or repeated is an error: a filter must never be dropped unseen.
    pub(super) fn read(query: &str, known: &[&[&str]]) -> Result<Self, Response> {
        let known = known.concat();
        let decode = |text: &str| {
            let text =
                percent_decode_str(&text.replace('+', " ")).decode_utf8().map(Cow::into_owned);
            text.map_err(|_| Response::error(400, "the query is not UTF-8"))
        };
        let mut pairs: Vec<(String, String)> = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = decode(name)?;
            if !known.contains(&name.as_str()) {
                let help = suggest(&name, known.iter().copied());
                return Err(Response::error(
                    400,
                    format!("unknown parameter {}; {help}", quote(&name)),
                ));
            }
            if pairs.iter().any(|(other, _)| *other == name) {
                return Err(Response::error(400, format!("the parameter `{name}` is repeated")));
            }
            pairs.push((name, decode(value)?));
        }
        Ok(Self(pairs))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(other, value)| other == name && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    }

    pub(super) fn parse<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Response> {
        let wrong = |text| {
            Response::error(400, format!("`{name}` must be {expected}, not {}", quote(text)))
        };
        self.get(name).map(|text| parse(text).ok_or_else(|| wrong(text))).transpose()
    }

    pub(super) fn number(
        &self,
        name: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, Response> {
        let expected = match *range.end() {
            u64::MAX => "a whole number".into(),
            end => format!("a number from {} to {end}", range.start()),
        };
        self.parse(name, &expected, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }
}

/// Reads a JSON object. An empty body counts as `{}`.
pub(super) fn read_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Response> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body.trim_ascii() };
    if !body.starts_with(b"{") {
        return Err(Response::error(400, "the body must be a JSON object"));
    }
    serde_json::from_slice(body).map_err(|error| {
        Response::error(400, format!("the body is wrong: {}", clip(&error.to_string(), 200)))
    })
}

pub(super) fn read_reason(reason: Option<String>) -> Result<Option<String>, Response> {
    let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARACTERS) {
        let message = format!("the reason is over {MAX_REASON_CHARACTERS} characters");
        return Err(Response::error(400, message));
    }
    Ok(reason.map(Into::into))
}
