//! The start of an exchange: everything that a request's head decides.

use std::sync::Arc;

use super::exchange::Wire;
use super::{Exchange, Gateway, HeaderEdits, Reply, RequestHead, Upstream, http};
use crate::Timestamp;
use crate::mcp::{Cause, Refusal};
use crate::text::fingerprint;

/// What a host does with a request's head.
pub enum Opening {
    /// Answer with this. Nothing goes to the server.
    Reply(Reply),
    /// Edit the headers, then send the request on and its response back without a further look.
    Bypass(HeaderEdits),
    /// Edit the headers, collect the body, and call [`Exchange::judge`].
    Inspect(HeaderEdits),
}

/// Where a host that routes by path sends a request. It may hold a secret.
#[non_exhaustive]
pub struct Target {
    /// The whole URL.
    pub url: String,
    /// The service binding to send it through, in place of the network.
    pub service: Option<String>,
}

impl Gateway {
    /// Starts an exchange. The host ends every one with [`Exchange::finish`].
    pub fn begin(self: &Arc<Self>, head: &RequestHead<'_>, now: Timestamp) -> (Exchange, Opening) {
        let mut exchange = Exchange::new(self.clone(), now);
        let opening = self.open(&mut exchange, head, now);
        let opening = opening.unwrap_or_else(|refusal| {
            let upstream = exchange.record.upstream.as_ref();
            let unknown = upstream.filter(|_| refusal.cause == Cause::Unauthenticated);
            let challenge = unknown.map(|it| ("www-authenticate", self.challenge(head, it)));
            let mut reply = exchange.refuse(refusal);
            reply.headers.extend(challenge);
            Opening::Reply(reply)
        });
        (exchange, opening)
    }

    fn open(
        &self,
        exchange: &mut Exchange,
        head: &RequestHead<'_>,
        now: Timestamp,
    ) -> Result<Opening, Refusal> {
        if self.settings.bypass.iter().any(|path| path.as_bytes() == head.path) {
            let upstream = self.upstream(None)?;
            exchange.is_recorded = false;
            exchange.target = target(upstream, head, true);
            return Ok(Opening::Bypass(self.client_edits(head, upstream)));
        }
        if let Some(reply) = self.metadata(head) {
            exchange.is_recorded = false;
            return Ok(Opening::Reply(reply));
        }

        let served = self.route(head.path);
        exchange.record.upstream = served.as_ref().ok().map(|upstream| Arc::clone(upstream));
        if let Some(origin) = &head.origin {
            let refusal = || Refusal::new(Cause::Origin, "This origin is not in allowed_origins.");
            let origin = http::allowed_origin(origin, self.settings.allowed_origins.as_deref())
                .ok_or_else(refusal)?;
            if head.is_preflight() {
                exchange.is_recorded = false;
                let requested = head.requested_headers.as_deref().unwrap_or_default();
                return Ok(Opening::Reply(Reply::preflight(&origin, requested)));
            }
            exchange.wire.origin = Some(origin);
        }
        head.check_transport()?;
        let upstream = served?;
        let caller = &*exchange.record.caller.insert(self.directory.identify(head, upstream, now)?);
        let reads_responses = caller.grant.policy.reads_responses;
        let mut edits = self.client_edits(head, upstream);
        let mut session = head.session.as_deref();
        if let Some((sealer, sealed)) = self.sealer.as_ref().zip(session) {
            // The status on which a client starts a new session.
            let unknown =
                || Refusal::new(Cause::UnknownSession, "This caller has no such session.");
            let id = sealer.open(caller, sealed).ok_or_else(unknown)?;
            edits.set("mcp-session-id", id.to_owned());
            session = Some(id.as_bytes());
        }
        head.check_content()?;
        exchange.check_size(head.declared_length().unwrap_or(0))?;

        exchange.target = target(upstream, head, false);
        exchange.wire = Wire {
            origin: exchange.wire.origin.take(),
            is_post: head.method == b"POST",
            is_get: head.method == b"GET",
            is_modern: head.is_modern(),
            session: session.map(fingerprint),
            mcp_method: head.mcp_method.as_deref().map(Vec::from),
            mcp_name: head.mcp_name.as_deref().map(Vec::from),
        };

        let is_plain = head.accept_encoding.as_deref() == Some(b"identity");
        if (reads_responses || exchange.wire.may_be_old_transport()) && !is_plain {
            edits.set("accept-encoding", "identity");
        }
        upstream.headers.iter().for_each(|(name, value)| edits.set(name.clone(), value.clone()));
        Ok(Opening::Inspect(edits))
    }

    pub(super) fn route(&self, path: &[u8]) -> Result<&Arc<Upstream>, Refusal> {
        if !self.routes_by_path {
            return self.upstream(None);
        }
        match path.strip_suffix(b"/").unwrap_or(path) {
            b"/mcp" => self.upstream(None),
            path => self.upstream(Some(path.strip_prefix(b"/mcp/").unwrap_or_default())),
        }
    }

    /// The server of this name, or without one the server that the config makes the default.
    pub(super) fn upstream(&self, name: Option<&[u8]>) -> Result<&Arc<Upstream>, Refusal> {
        let named =
            |name| self.upstreams.iter().position(|upstream| upstream.name.as_bytes() == name);
        let index = name.map_or(self.settings.server, named);
        index.and_then(|index| self.upstreams.get(index)).ok_or_else(|| {
            Refusal::new(Cause::UnknownServer, "No server is here: use /mcp/ and a server's name.")
        })
    }

    /// Removes what no client may send to a server.
    fn client_edits(&self, head: &RequestHead<'_>, upstream: &Upstream) -> HeaderEdits {
        let mut edits = HeaderEdits::default();
        head.proxy_controls.iter().for_each(|name| edits.remove(name.clone()));
        let private = [
            ("authorization", head.authorization.is_some() && !upstream.passes_authorization),
            ("toolweir-authorization", head.toolweir_authorization.is_some()),
            ("cookie", head.cookie.is_some()),
        ];
        for (name, is_sent) in private {
            if self.has_grants() && is_sent {
                edits.remove(name);
            }
        }
        edits
    }
}

/// A client's query is passed on only where it cannot clash with one in the server's URL.
fn target(upstream: &Upstream, head: &RequestHead<'_>, is_bypass: bool) -> Option<Target> {
    let url = upstream.url.as_ref()?;
    let sent = head.query.map(String::from_utf8_lossy);
    let (path, query) = match is_bypass {
        true => (String::from_utf8_lossy(head.path), sent.as_deref()),
        false => (url.path.as_str().into(), url.query.as_deref().or(sent.as_deref())),
    };
    let query = query.map(|query| format!("?{query}")).unwrap_or_default();
    Some(Target {
        url: format!("{}{path}{query}", url.origin()),
        service: upstream.service.clone(),
    })
}
