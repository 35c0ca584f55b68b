//! A request to a server that wants OAuth: getting its token, and what is said if there is none.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Inspection, Judged, Phase, Step};
use crate::Timestamp;
use crate::gateway::tokens::{NoToken, Token, TokenNeed};
use crate::gateway::{HeaderEdits, Reply};
use crate::ledger::Answer;
use crate::mcp::sign_in::{self, Prompt, Retry};
use crate::mcp::{Cause, Message, Refusal};

pub(crate) struct OAuthState {
    need: TokenNeed,
    /// The token that was last got. A head that went ahead of the decision has settled it for good.
    token: Option<Token>,
    is_settled: bool,
    prompt: Prompt,
    /// Set if the request answers an earlier prompt, with the body that the server is to get.
    retry: Option<(Retry, Vec<u8>)>,
}

impl OAuthState {
    pub(crate) fn new(need: TokenNeed) -> Box<Self> {
        Self { need, token: None, is_settled: false, prompt: Prompt::None, retry: None }.into()
    }

    /// For a head that cannot wait for the decision.
    pub(crate) fn settle(&mut self, token: Token) {
        (self.token, self.is_settled) = (Some(token), true);
    }

    pub(crate) fn need(&self) -> &TokenNeed {
        &self.need
    }

    /// Gives whether there is a token to add.
    pub(crate) fn authorize(&self, edits: &mut HeaderEdits) -> bool {
        let Some(Ok(authorization)) = &self.token else { return false };
        edits.set("authorization", authorization.to_string());
        true
    }

    pub(super) fn read_prompt(&mut self, message: &Message<'_>, body: &[u8], is_modern: bool) {
        self.prompt = Prompt::for_request(message, is_modern);
        self.retry = Retry::in_request(message).map(|retry| (retry, message.without_round(body)));
    }

    pub(super) fn take_body(&mut self) -> Option<Vec<u8>> {
        self.retry.take().map(|(_, body)| body)
    }
}

impl Inspection {
    /// Goes on if the request has a token that is good now, or cannot be forwarded anyway. It is
    /// asked before each step, so that nothing is charged or put to a person for want of a login.
    pub(super) fn with_token(&mut self, judged: Judged, now: Timestamp) -> Step {
        let may_run = !judged.is_denied() || self.caller().is_shadow();
        let Some(oauth) = self.request.oauth.as_mut().filter(|_| may_run) else {
            return self.take_step(judged, now);
        };
        if !oauth.is_settled {
            let awaits_login =
                oauth.token.is_none() && matches!(oauth.retry, Some((Retry::Accepted, _)));
            match oauth.need.look_up(&self.gateway, awaits_login, now) {
                Ok(token) => oauth.token = Some(token),
                Err(request) => {
                    self.phase = Phase::AwaitingToken(judged);
                    return Step::Ledger(*request);
                }
            }
        }
        self.step_or_deny(judged, now)
    }

    pub(super) fn on_token(
        &mut self,
        judged: Judged,
        answer: Option<Answer>,
        now: Timestamp,
    ) -> Step {
        if let Some(oauth) = &mut self.request.oauth {
            oauth.token = Some(oauth.need.learn(&self.gateway, answer, now));
        }
        // The answer may have taken seconds, in which the caller may have lost its standing.
        match self.check_standing(judged, now) {
            ControlFlow::Continue(judged) => self.step_or_deny(judged, now),
            ControlFlow::Break(step) => step,
        }
    }

    /// A 401 is about the gateway's token, and a client would take it to be about its own. The
    /// server has not run the call, so it is refunded.
    pub(super) fn token_rejected(&mut self) -> Option<Reply> {
        let oauth = self.request.oauth.as_ref()?;
        oauth.need.reject(&self.gateway, oauth.token.as_ref()?.as_deref().ok()?);
        self.record.set_upstream_status(401);
        Some(self.withdraw(Refusal::new(Cause::TokenRejected, crate::gateway::TOKEN_REJECTED)))
    }

    fn step_or_deny(&mut self, judged: Judged, now: Timestamp) -> Step {
        let lack = self.request.oauth.as_ref().and_then(|it| it.token.clone()?.err());
        match lack {
            Some(lack) => self.deny_for(&lack, judged),
            None => self.take_step(judged, now),
        }
    }

    fn deny_for(&mut self, lack: &Arc<NoToken>, judged: Judged) -> Step {
        self.phase = Phase::Replied(judged.into_refunds());
        let status = if self.message.id.is_some() { 200 } else { 503 };
        let mut step = self.deny(lack.ruling.clone().into(), Some(lack.cause), status);
        if let (Step::Reply(reply), Some(link), Some(oauth)) =
            (&mut step, &lack.link, &self.request.oauth)
        {
            let question = sign_in::Question {
                id: self.message.id.as_ref(),
                request_id: self.record.request_id(),
                server: &self.request.upstream.name,
                link,
                text: &lack.ruling.message(),
            };
            let retry = oauth.retry.as_ref().map(|(retry, _)| *retry);
            question.ask(oauth.prompt, retry).into_iter().for_each(|body| reply.body = body);
        }
        step
    }
}
