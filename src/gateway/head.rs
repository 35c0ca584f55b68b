//! A request's method, path and headers, and what can be told from them alone.

use super::Upstream;
use super::http::{self, Value, join};
use crate::mcp::{Cause, Refusal, is_modern_version};

/// Headers with which a client could have a proxy send its call twice, or cut it short.
const PROXY_CONTROLS: [&str; 4] =
    ["x-envoy-retr", "x-envoy-max-retries", "x-envoy-hedge", "x-envoy-upstream-rq-"];

/// What the gateway reads of a request before its body. Nothing in it need be UTF-8.
#[derive(Default)]
pub struct RequestHead<'a> {
    pub(super) method: &'a [u8],
    pub(super) path: &'a [u8],
    pub(super) query: Option<&'a [u8]>,
    pub(super) accept_encoding: Value<'a>,
    pub(super) authorization: Value<'a>,
    pub(super) toolweir_authorization: Value<'a>,
    pub(super) cookie: Value<'a>,
    pub(super) mcp_method: Value<'a>,
    pub(super) mcp_name: Value<'a>,
    pub(super) origin: Value<'a>,
    pub(super) requested_headers: Value<'a>,
    pub(super) session: Value<'a>,
    pub(super) proxy_controls: Vec<String>,
    pub(super) claims: Vec<&'a str>,
    pub(super) peer: Option<&'a str>,
    content_encoding: Value<'a>,
    content_length: Value<'a>,
    content_type: Value<'a>,
    last_event_id: Value<'a>,
    requested_method: Value<'a>,
    upgrade: Value<'a>,
    pub(super) version: Value<'a>,
    pub(super) traceparent: Value<'a>,
}

impl<'a> RequestHead<'a> {
    /// `target` is the path with its query.
    pub fn new(
        method: &'a [u8],
        target: &'a [u8],
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        let mut parts = target.splitn(2, |&byte| byte == b'?');
        let mut head = Self {
            method,
            path: parts.next().unwrap_or_default(),
            query: parts.next(),
            ..Self::default()
        };
        for (name, value) in headers {
            let name = http::lower_case(name);
            let slot = match &*name {
                b"accept-encoding" => &mut head.accept_encoding,
                b"access-control-request-headers" => &mut head.requested_headers,
                b"access-control-request-method" => &mut head.requested_method,
                b"authorization" => &mut head.authorization,
                b"content-encoding" => &mut head.content_encoding,
                b"content-length" => &mut head.content_length,
                b"content-type" => &mut head.content_type,
                b"cookie" => &mut head.cookie,
                b"last-event-id" => &mut head.last_event_id,
                b"mcp-method" => &mut head.mcp_method,
                b"mcp-name" => &mut head.mcp_name,
                b"mcp-protocol-version" => &mut head.version,
                b"mcp-session-id" => &mut head.session,
                b"origin" => &mut head.origin,
                b"toolweir-authorization" => &mut head.toolweir_authorization,
                b"traceparent" => &mut head.traceparent,
                b"upgrade" => &mut head.upgrade,
                name => {
                    if PROXY_CONTROLS.iter().any(|start| name.starts_with(start.as_bytes())) {
                        head.proxy_controls.push(String::from_utf8_lossy(name).into());
                    }
                    continue;
                }
            };
            join(slot, value);
        }
        head
    }

    /// Adds the claims, as JSON, of a JWT whose signature the host has verified with the keys of
    /// the issuer that they name. The gateway checks the rest.
    pub fn add_claims(&mut self, claims: &'a str) {
        self.claims.push(claims);
    }

    /// Sets the URI in the client's certificate, which the host has verified.
    pub fn set_peer(&mut self, uri: &'a str) {
        self.peer = Some(uri);
    }

    pub(super) fn bearer_token(&self, upstream: &Upstream) -> Option<&[u8]> {
        let header = match upstream.passes_authorization {
            true => &self.toolweir_authorization,
            false => &self.authorization,
        };
        let (scheme, token) = header.as_deref()?.split_at_checked(7)?;
        scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
    }

    /// Whether the path ends in `/mcp/` and this server's name.
    pub(super) fn names_server(&self, upstream: &Upstream) -> bool {
        let path = self.path.strip_suffix(b"/").unwrap_or(self.path);
        path.strip_suffix(upstream.name.as_bytes()).is_some_and(|rest| rest.ends_with(b"/mcp/"))
    }

    pub(super) fn is_preflight(&self) -> bool {
        self.method == b"OPTIONS" && self.origin.is_some() && self.requested_method.is_some()
    }

    /// Whether this is a request of MCP 2026-07-28 or later. It has no session, so nothing but its
    /// own answer can come back on its stream.
    pub(super) fn is_modern(&self) -> bool {
        self.method == b"POST"
            && self.session.is_none()
            && self.last_event_id.is_none()
            && self.version.as_deref().is_some_and(is_modern_version)
    }

    pub(super) fn declared_length(&self) -> Option<usize> {
        let digits = str::from_utf8(self.content_length.as_deref()?).ok()?;
        digits.parse::<u64>().ok().map(|length| length.try_into().unwrap_or(usize::MAX))
    }

    /// Refuses what is not Streamable HTTP.
    pub(super) fn check_transport(&self) -> Result<(), Refusal> {
        let mut parameters =
            self.query.into_iter().flat_map(|query| query.split(|&byte| byte == b'&'));
        let names_session = parameters
            .any(|pair| pair.starts_with(b"sessionId=") || pair.starts_with(b"session_id="));
        if self.session.is_none()
            && (names_session || self.method == b"GET" && self.path.ends_with(b"/sse"))
        {
            let message = "The 2024 HTTP+SSE transport is not supported: use Streamable HTTP.";
            return Err(Refusal::new(Cause::OldTransport, message));
        }
        // Some clients offer h2c on every request, and no proxy takes it up.
        if self.upgrade.as_deref().is_some_and(|protocol| protocol != b"h2c") {
            let message = "An upgraded connection cannot be inspected: use Streamable HTTP.";
            return Err(Refusal::new(Cause::OldTransport, message));
        }
        Ok(())
    }

    /// Refuses a body that is out of place or missing, or that a server could decode into something
    /// other than what is judged.
    pub(super) fn check_content(&self) -> Result<(), Refusal> {
        match self.method {
            b"POST" => {}
            b"GET" | b"DELETE" if self.declared_length().unwrap_or(0) == 0 => return Ok(()),
            b"GET" | b"DELETE" => return Err(Refusal::unexpected_body()),
            _ => {
                return Err(Refusal::new(Cause::HttpMethod, "MCP uses only POST, GET and DELETE."));
            }
        }
        let content_type = self.content_type.as_deref().unwrap_or_default();
        let is_utf8 = |parameter: &[u8]| {
            let parameter = parameter.trim_ascii().to_ascii_lowercase();
            let spellings: [&[u8]; 3] = [b"charset=utf-8", b"charset=\"utf-8\"", b"charset=utf8"];
            spellings.contains(&&*parameter)
                || memchr::memmem::find(&parameter, b"charset").is_none()
        };
        let flaw = if !http::has_type(content_type, "application/json") {
            "The Content-Type must be application/json."
        } else if !content_type.split(|&byte| byte == b';').skip(1).all(is_utf8) {
            "The charset must be UTF-8."
        } else if http::is_encoded(&self.content_encoding) {
            "The body must have no content encoding: send it uncompressed."
        } else if self.declared_length() == Some(0) {
            // An empty POST is refused on its head: a host may release that early, and a server
            // on HTTP/1.1 would take it for a whole request.
            return Err(Refusal::empty_body());
        } else {
            return Ok(());
        };
        Err(Refusal::new(Cause::MediaType, flaw))
    }
}
