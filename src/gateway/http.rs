//! The little of HTTP that the gateway reads and writes itself.

use std::borrow::Cow;

use crate::config::Url;

/// A header's value, if it was sent.
pub(super) type Value<'a> = Option<Cow<'a, [u8]>>;

/// What a page may read of a response, beyond the headers that it always may.
const EXPOSED: &str = "mcp-session-id, mcp-protocol-version, www-authenticate, retry-after";

/// A response of the gateway's own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(&'static str, String)>,
    /// A JSON-RPC message, or nothing.
    pub body: String,
}

impl Reply {
    pub(super) fn json(status: u16, body: String, origin: Option<&str>) -> Self {
        let mut headers = vec![("content-type", "application/json".into())];
        headers.extend(cors(origin).map(|(name, value)| (name, value.into())));
        headers.extend(origin.map(|_| ("vary", "origin".into())));
        Self { status, headers, body }
    }

    pub(super) fn preflight(origin: &str, requested_headers: &[u8]) -> Self {
        let requested =
            requested_headers.iter().filter(|byte| byte.is_ascii_graphic() || **byte == b' ');
        let headers = vec![
            ("access-control-allow-origin", origin.into()),
            ("access-control-allow-methods", "GET, POST, DELETE".into()),
            ("access-control-allow-headers", requested.copied().map(char::from).collect()),
            ("access-control-max-age", "600".into()),
            ("vary", "origin, access-control-request-headers".into()),
        ];
        Self { status: 204, headers, body: String::new() }
    }
}

/// Changes to the headers of a request or a response. They may hold secrets.
#[derive(Default)]
pub struct HeaderEdits(Vec<(Cow<'static, str>, Option<Cow<'static, str>>)>);

impl HeaderEdits {
    /// In order: a lower-case name, and the one value that it is to have, or `None` to remove it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(name, value)| (&**name, value.as_deref()))
    }

    pub(super) fn set(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        value: impl Into<Cow<'static, str>>,
    ) {
        self.0.push((name.into(), Some(value.into())));
    }

    pub(super) fn remove(&mut self, name: impl Into<Cow<'static, str>>) {
        self.0.push((name.into(), None));
    }
}

/// The headers that let a page of an allowed origin read a response.
pub(super) fn cors(origin: Option<&str>) -> impl Iterator<Item = (&'static str, &str)> {
    let headers = |origin| {
        [("access-control-allow-origin", origin), ("access-control-expose-headers", EXPOSED)]
    };
    origin.into_iter().flat_map(headers)
}

/// The origin, if it is one of `allowed`, or without such a list if it is on the caller's machine.
pub(super) fn allowed_origin(origin: &[u8], allowed: Option<&[String]>) -> Option<String> {
    let origin = str::from_utf8(origin).ok()?;
    let is_loopback = |url: Url| url.origin() == origin && url.is_loopback();
    let is_allowed = match allowed {
        Some(allowed) => allowed.iter().any(|listed| listed.eq_ignore_ascii_case(origin)),
        None => Url::parse(origin).is_ok_and(is_loopback),
    };
    is_allowed.then(|| origin.into())
}

/// Adds a value as HTTP joins repeated headers, so that no check sees only one of them.
pub(super) fn join<'a>(slot: &mut Value<'a>, value: &'a [u8]) {
    match slot {
        Some(joined) => joined.to_mut().extend([b", ", value].concat()),
        None => *slot = Some(value.into()),
    }
}

pub(super) fn lower_case(name: &[u8]) -> Cow<'_, [u8]> {
    if name.iter().any(u8::is_ascii_uppercase) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

/// Whether a `Content-Type` names this one media type.
pub(super) fn has_type(content_type: &[u8], wanted: &str) -> bool {
    let media_type = content_type.split(|&byte| byte == b';').next().unwrap_or_default();
    media_type.trim_ascii().eq_ignore_ascii_case(wanted.as_bytes()) && !content_type.contains(&b',')
}

pub(super) fn is_encoded(content_encoding: &Value<'_>) -> bool {
    let encoding = content_encoding.as_deref().unwrap_or_default().trim_ascii();
    !encoding.is_empty() && !encoding.eq_ignore_ascii_case(b"identity")
}
