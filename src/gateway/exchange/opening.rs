//! The start of an exchange: everything that a request's head decides.

use std::sync::Arc;

use super::request::{MessageMeta, Method};
use super::{AcceptedRequest, Inspection, OAuthState, RequestMeta, replies};
use crate::Timestamp;
use crate::config::SIGN_IN_PAGES;
use crate::gateway::caller::CallerKey;
use crate::gateway::runtime::Block;
use crate::gateway::tokens::{NoToken, TokenNeed};
use crate::gateway::{
    Caller, CompiledConfig, Gateway, HeaderEdits, Record, Reply, RequestHead, Target, Upstream,
    http,
};
use crate::mcp::{Cause, Refusal};
use crate::policy::Ruling;
use crate::text::fingerprint;

/// What a host does with a request's head.
pub enum Opening {
    /// Answer with this. Nothing goes to the server.
    Reply(Reply),
    /// Edit the headers, then send the request on and its response back without a further look.
    Bypass(HeaderEdits),
    /// Edit the headers, collect the body, and call [`Exchange::judge`](super::Exchange::judge).
    Inspect(HeaderEdits),
}

/// What the exchange goes on with.
pub(super) enum Opened {
    Unrecorded(Option<Target>),
    /// With the caller, if it was identified.
    Refused(Box<Record>, Option<CallerKey>),
    Accepted(Box<Inspection>),
}

/// Checks one head, and keeps what a refusal of it must say.
pub(super) struct Opener<'a> {
    gateway: &'a Arc<Gateway>,
    config: &'a CompiledConfig,
    head: &'a RequestHead<'a>,
    now: Timestamp,
    record: Record,
    origin: Option<String>,
    caller: Option<CallerKey>,
}

impl<'a> Opener<'a> {
    pub(super) fn new(
        gateway: &'a Arc<Gateway>,
        head: &'a RequestHead<'a>,
        now: Timestamp,
    ) -> Self {
        let mut record = Record::new(now, gateway.runtime.next_request_id());
        record.set_version(gateway.config.version.as_ref());
        if gateway.exporter.is_some() {
            record.start_trace(head.traceparent.as_deref(), head.version.as_deref());
        }
        Self { gateway, config: &gateway.config, head, now, record, origin: None, caller: None }
    }

    pub(super) fn open(mut self) -> (Opened, Opening) {
        let (config, head) = (self.config, self.head);
        if config.bypasses(head.path) {
            return match config.upstream(None) {
                Ok(upstream) => {
                    let target = upstream.bypass_target(head);
                    (Opened::Unrecorded(target), Opening::Bypass(self.client_edits(upstream)))
                }
                Err(refusal) => self.refuse(&refusal),
            };
        }
        if let Some(reply) = config.metadata(head).or_else(|| self.preflight()) {
            return (Opened::Unrecorded(None), Opening::Reply(reply));
        }
        let (mut request, mut edits) = match self.accept() {
            Ok(accepted) => accepted,
            Err(refusal) => return self.refuse(&refusal),
        };

        // A head that cannot wait for the decision takes the credentials now, unless it is frozen.
        if !config.host.holds_head && request.upstream.has_credentials() {
            match self.block_of_head(&request) {
                None => match self.authorize_head(&mut request, &mut edits) {
                    Some(lack) if request.meta.method != Method::Post => {
                        return self.deny(lack.ruling.clone(), lack.cause, 503);
                    }
                    _ => {}
                },
                Some(block) if request.meta.method != Method::Post => {
                    return self.deny(block.ruling(), block.cause(), block.status());
                }
                block => request.meta.head_block = block,
            }
        }
        request.meta.origin = self.origin;
        let inspection = Inspection::new(self.gateway.clone(), request, self.record);
        (Opened::Accepted(inspection.into()), Opening::Inspect(edits))
    }

    fn preflight(&self) -> Option<Reply> {
        let origin = self.head.is_preflight().then(|| self.allowed_origin())??;
        let requested = self.head.requested_headers.as_deref().unwrap_or_default();
        Some(Reply::preflight(&origin, requested))
    }

    fn allowed_origin(&self) -> Option<String> {
        let allowed = self.config.settings.allowed_origins.as_deref();
        http::allowed_origin(self.head.origin.as_deref()?, allowed)
    }

    fn accept(&mut self) -> Result<(AcceptedRequest, HeaderEdits), Refusal> {
        let (config, head) = (self.config, self.head);
        let route = config.route(head.path);
        match &route {
            Ok(upstream) => self.record.set_upstream(upstream),
            Err(_) => self.record.set_path(head.path),
        }
        self.origin = self.allowed_origin();
        if head.origin.is_some() && self.origin.is_none() {
            return Err(Refusal::new(Cause::Origin, "This origin is not in allowed_origins."));
        }
        head.check_transport()?;
        if config.settings.is_live && config.version.is_none() {
            return Err(Refusal::version_unknown());
        }
        let upstream = route?.clone();
        let caller = config.directory.identify(head, &upstream, self.now)?;
        self.record.set_caller(&caller);
        self.caller = caller.key;
        if caller.has_expired(self.now) {
            return Err(Refusal::expired());
        }

        let mut edits = self.client_edits(&upstream);
        let session = self.session(&caller, &mut edits)?;
        config.check_query(head, &upstream)?;
        head.check_content()?;
        config.check_body_size(head.declared_length().unwrap_or(0))?;

        let meta = RequestMeta {
            method: match head.method {
                b"GET" => Method::Get,
                b"DELETE" => Method::Delete,
                _ => Method::Post,
            },
            is_modern: head.is_modern(),
            session: session.map(fingerprint),
            mcp_method: head.mcp_method.as_deref().map(Vec::from),
            mcp_name: head.mcp_name.as_deref().map(Vec::from),
            names_server: head.names_server(&upstream),
            ..RequestMeta::default()
        };
        // Under a live config, the policy may have changed by the time that the call runs.
        let may_be_read = caller.grant.policy.reads_responses
            || meta.may_be_old_transport()
            || config.settings.is_live;
        if may_be_read && head.accept_encoding.as_deref() != Some(b"identity") {
            edits.set("accept-encoding", "identity");
        }
        let target = upstream.endpoint_target(head);
        let oauth = TokenNeed::of(&upstream, &caller, head).map(OAuthState::new);
        Ok((AcceptedRequest { caller, upstream, target, meta, oauth }, edits))
    }

    /// The server's own id for the request's session. With grants, the client has a signed one.
    fn session(
        &self,
        caller: &Caller,
        edits: &mut HeaderEdits,
    ) -> Result<Option<&'a [u8]>, Refusal> {
        let sent = self.head.session.as_deref();
        let Some((signer, signed)) = self.config.session_signer.as_ref().zip(sent) else {
            return Ok(sent);
        };
        // This refusal is a 404, the status on which a client starts a new session.
        let unknown = || Refusal::new(Cause::UnknownSession, "This caller has no such session.");
        let id = signer.verify(caller, signed).ok_or_else(unknown)?;
        edits.set("mcp-session-id", id.to_owned());
        Ok(Some(id.as_bytes()))
    }

    /// Removes what no client may send to a server.
    fn client_edits(&self, upstream: &Upstream) -> HeaderEdits {
        let (head, mut edits) = (self.head, HeaderEdits::default());
        head.proxy_controls.iter().for_each(|name| edits.remove(name.clone()));
        let is_sign_in_page = || {
            self.config.bypasses(head.path)
                && SIGN_IN_PAGES.iter().any(|it| it.as_bytes() == head.path)
        };
        let private = [
            ("authorization", head.authorization.is_some() && !upstream.passes_authorization),
            ("toolweir-authorization", head.toolweir_authorization.is_some()),
            // An export routes these pages to the ledger, which keeps a sign-in's state in a cookie.
            ("cookie", head.cookie.is_some() && !(upstream.oauth.is_some() && is_sign_in_page())),
        ];
        for (name, is_sent) in private {
            if self.config.has_grants() && is_sent {
                edits.remove(name);
            }
        }
        edits
    }

    /// Adds the server's credentials, or gives why there is no token for it. The host has had the
    /// token fetched, by [`Gateway::token_for_head`].
    fn authorize_head(
        &self,
        request: &mut AcceptedRequest,
        edits: &mut HeaderEdits,
    ) -> Option<Arc<NoToken>> {
        if let Some(oauth) = &mut request.oauth {
            let found = oauth.need().look_up(self.gateway, false, self.now);
            let token =
                found.unwrap_or_else(|_| oauth.need().failed("it was not fetched in time", true));
            oauth.settle(token.clone());
            if !oauth.authorize(edits) {
                return token.err();
            }
        }
        request.upstream.add_credentials(edits);
        None
    }

    fn block_of_head(
        &self,
        AcceptedRequest { caller, upstream, .. }: &AcceptedRequest,
    ) -> Option<Block> {
        let block = self.gateway.runtime.store()?.block_of_head(&caller.grant.name, &upstream.name);
        block.filter(|block| self.config.enforces(*block))
    }

    fn refuse(mut self, refusal: &Refusal) -> (Opened, Opening) {
        let mut reply = replies::refusal(refusal, self.origin.as_deref());
        if refusal.cause == Cause::Unauthenticated
            && let Ok(upstream) = self.config.route(self.head.path)
        {
            let has_token = self.head.bearer_token(upstream).is_some();
            let challenge =
                self.config.challenge(upstream, has_token, self.head.names_server(upstream));
            reply.headers.push(("www-authenticate", challenge));
        }
        self.record.set_refusal(refusal);
        self.reply(reply)
    }

    /// The head of a GET or a DELETE is the whole request, so it is denied here.
    fn deny(mut self, ruling: Ruling, cause: &'static str, status: u16) -> (Opened, Opening) {
        let body = replies::denial(&ruling, &MessageMeta::default(), None, None);
        self.record.set_verdict(&ruling.into(), Some(cause));
        let reply = Reply::json(status, body, self.origin.as_deref());
        self.reply(reply)
    }

    fn reply(mut self, reply: Reply) -> (Opened, Opening) {
        self.record.set_status(reply.status);
        (Opened::Refused(self.record.into(), self.caller), Opening::Reply(reply))
    }
}
