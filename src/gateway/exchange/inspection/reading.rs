//! From a request's body to the policy's verdict, and to the admission that it may need.

use std::time::Duration;

use super::live::HeldBody;
use super::{Inspection, Judged};
use crate::Timestamp;
use crate::document::Pointer;
use crate::gateway::admission::{
    Admission, CallIdentity, ChargeContext, Hold, KeptCall, UserConsent, open_request,
};
use crate::gateway::exchange::AcceptedRequest;
use crate::gateway::exchange::request::{MessageMeta, Method};
use crate::gateway::host::Waiting;
use crate::ledger::open_requests::OpenRequest;
use crate::mcp::json::Json;
use crate::mcp::{Cause, Message, MessageKind, Refusal, mirror};
use crate::policy::{Context, Ruling, Verdict};

impl Inspection {
    /// Reads the body, and has the policy judge it. A call's `wait` runs from `arrived`.
    pub(super) fn read(
        &mut self,
        body: &[u8],
        arrived: Timestamp,
        now: Timestamp,
    ) -> Result<Judged, Refusal> {
        let (config, meta) = (&self.gateway.config, &self.request.meta);
        config.check_body_size(body.len())?;
        if meta.method != Method::Post {
            let allowed = || Judged::Final(Box::new(Ruling::allow(None).into()));
            return body.is_empty().then(allowed).ok_or_else(Refusal::unexpected_body);
        }
        let json = Message::index(body)?;
        let message = Message::read(&json).map_err(|refusal| meta.name_removed_method(refusal))?;
        self.record.set_message(&message, &config.settings.audit_values);
        mirror::check(&message, meta.mcp_method.as_deref(), meta.mcp_name.as_deref())?;
        self.message = MessageMeta::of(&message);
        if let Some(oauth) = self.request.oauth.as_mut().filter(|_| config.host.asks_users) {
            oauth.read_prompt(&message, body, meta.is_modern);
        }

        let caller = &self.request.caller;
        let claims = caller.claims.as_deref().map(Json::strict).transpose().map_err(|_| {
            Refusal::new(Cause::Unauthenticated, "The token's claims are ambiguous.")
        })?;
        let context = Context {
            caller_id: caller.id(),
            claims: claims.as_ref().map(Json::root),
            now,
            ..Context::default()
        };
        let verdict = caller.policy().judge(&message, &context, &mut self.explanation.tracer);
        // Where a rule trusts results, no answer may pass for that of another request.
        let may_run = !verdict.is_final() || verdict.ruling.allows() || caller.is_shadow();
        let trusts_results = may_run && caller.policy().result_rule.is_some();
        let session = meta.session.as_deref().filter(|_| trusts_results && !meta.gets_own_answer());
        let request =
            session.zip(message.request_id()).map(|(session, id)| open_request(session, id));
        let consent = self.user_consent(&message, body, &verdict);
        let may_be_held =
            self.gateway.is_live() && verdict.terms.wait.is_some() && verdict.may_ask();
        self.held_body = may_be_held.then(|| HeldBody { bytes: body.into(), arrived }.into());
        Ok(match &message.kind {
            MessageKind::TaskList if config.has_grants() => {
                let reason = "tasks cannot be listed, as the server cannot tell whose they are";
                Judged::Final(Box::new(Ruling::forbid(Some(Pointer::to("grants")), reason).into()))
            }
            _ if verdict.is_final() && request.is_none() && consent.is_none() => {
                Judged::Final(self.apply_mode(verdict).into())
            }
            _ => {
                let mut admission = self.start_admission(verdict, &message, request, arrived, now);
                consent.into_iter().for_each(|consent| admission.involve_user(consent));
                Judged::NeedsLedger(admission.into())
            }
        })
    }

    /// The part that the client's user has, or may get, in a call's approval.
    fn user_consent(
        &self,
        message: &Message<'_>,
        body: &[u8],
        verdict: &Verdict,
    ) -> Option<UserConsent> {
        let (host, meta) = (self.gateway.config.host, &self.request.meta);
        if !host.asks_users || self.caller().is_shadow() {
            return None;
        }
        let may_ask_user = verdict.terms.by_user || verdict.memory.is_some() && verdict.may_ask();
        // A no stands under any policy. A yes that this one has no use for may be meant for a
        // gateway further on, and passes intact.
        let answer = meta.user_answer(message).filter(|answer| may_ask_user || !answer.is_yes);
        let has_part = answer.is_some() || may_ask_user && verdict.may_ask();
        has_part.then(|| UserConsent {
            can_be_asked: meta.client_can_ask(message),
            has_approvers: host.has_approvers,
            body: (answer.is_some() && meta.is_modern).then(|| message.without_round(body)),
            answer,
        })
    }

    fn start_admission(
        &self,
        verdict: Verdict,
        message: &Message<'_>,
        request: Option<OpenRequest>,
        arrived: Timestamp,
        now: Timestamp,
    ) -> Admission {
        let AcceptedRequest { caller, upstream, meta, .. } = &self.request;
        let session = meta.session.clone();
        let context = ChargeContext { caller: caller.clone(), upstream: upstream.clone(), session };
        let request_id = self.record.request_id();
        let call = CallIdentity::of(message, &verdict, &context, meta.is_modern, request_id);

        let waiting = self.gateway.config.host.waiting;
        let wait = verdict.terms.wait.filter(|_| waiting != Waiting::Never && verdict.may_ask());
        let hold = wait.zip(call.as_ref()).and_then(|(seconds, call)| {
            Some(Hold {
                until: arrived.after(Duration::from_secs(seconds.into())),
                long_polls: waiting == Waiting::LongPolling,
                _slot: self.gateway.runtime.hold_slot(caller, &call.digest)?,
            })
        });
        let is_kept = hold.is_some() || verdict.memory.is_some();
        let kept = is_kept.then(|| KeptCall::of(message, now)).flatten();
        let tool = self.message.tool.as_deref().unwrap_or_default();
        Admission::new(verdict, context, tool, call, hold, kept, request)
    }
}
