//! The access tokens that a gateway sends to servers that want OAuth: asking the store for them,
//! and keeping each for as long as the store says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::runtime::lock;
use super::{Caller, Gateway, RequestHead, Upstream};
use crate::Timestamp;
use crate::config::OAuthGrant;
use crate::document::Pointer;
use crate::ledger::login::{TokenAnswer, TokenRequest, transit_context};
use crate::ledger::{Answer, Change, Outcome, Request};
use crate::policy::Ruling;
use crate::seal::{SECRET_VARIABLE, Sealer};
use crate::text::{fingerprint, quote};

const MAX_CACHED: usize = 10_000;
/// Whatever the store has answered is kept at least this long, for the request that asked to use.
const MIN_KEPT: Duration = Duration::from_millis(100);

/// How an upstream gets its token.
pub(super) struct UpstreamOAuth {
    pub(super) account: String,
    /// What `toolweir login` calls the server.
    pub(super) owner: String,
    pub(super) grant: OAuthGrant,
    pub(super) per_caller: bool,
    pub(super) sealer: Sealer,
    /// What is exchanged for a caller that has no JWT.
    pub(super) subject_token: Option<String>,
}

/// The value of an `Authorization` header, or why a request cannot have one.
pub(super) type Token = Result<Arc<str>, Arc<NoToken>>;

pub(crate) struct NoToken {
    pub(super) ruling: Ruling,
    /// For the audit record.
    pub(super) cause: &'static str,
    /// Where the caller can sign in.
    pub(super) link: Option<String>,
}

#[derive(Default)]
pub(super) struct TokenCache(BTreeMap<String, Cached>);

struct Cached {
    token: Token,
    until: Timestamp,
    /// A fingerprint of the token that the server has rejected, until the store gives another.
    rejected: Option<String>,
}

/// One request's need of a token.
#[derive(Clone)]
pub(crate) struct TokenNeed {
    upstream: Arc<Upstream>,
    caller: Arc<Caller>,
    /// The caller's JWT, where that is exchanged.
    jwt: Option<Arc<str>>,
}

impl TokenNeed {
    /// Gives nothing for a server that does not want OAuth.
    pub(super) fn of(
        upstream: &Arc<Upstream>,
        caller: &Arc<Caller>,
        head: &RequestHead<'_>,
    ) -> Option<Self> {
        let oauth = upstream.oauth.as_ref()?;
        let sent = head.bearer_token(upstream).filter(|_| caller.claims.is_some());
        let jwt = sent.and_then(|jwt| str::from_utf8(jwt).ok()).or(oauth.subject_token.as_deref());
        let jwt = jwt.filter(|_| oauth.grant == OAuthGrant::TokenExchange).map(Arc::from);
        Some(Self { upstream: upstream.clone(), caller: caller.clone(), jwt })
    }

    /// What is kept for it, or else the request to send to the store. What is kept is of no use
    /// to a caller that is signing in.
    pub(super) fn look_up(
        &self,
        gateway: &Gateway,
        awaits_login: bool,
        now: Timestamp,
    ) -> Result<Token, Box<Request>> {
        let Some(oauth) = &self.upstream.oauth else {
            return Ok(self.failed("it has no oauth", false));
        };
        if oauth.grant == OAuthGrant::TokenExchange && self.jwt.is_none() {
            return Ok(
                self.failed("it takes the caller's own JWT, and this caller has none", false)
            );
        }
        let cache = lock(&gateway.runtime.tokens);
        let cached = cache.0.get(&self.key());
        if let Some(Cached { token, .. }) = cached.filter(|it| now < it.until && !awaits_login) {
            return Ok(token.clone());
        }
        let request = TokenRequest {
            grant: self.caller.grant.name.clone(),
            subject: self.caller.subject.clone(),
            subject_token: self
                .jwt
                .as_ref()
                .and_then(|jwt| oauth.sealer.seal(&self.context(oauth), jwt)),
            rejected: cached.and_then(|it| it.rejected.clone()),
            awaits_login,
        };
        Err(Request::new(&oauth.account, Change::AccessToken(request.into())).into())
    }

    /// Takes the store's answer, or `None` if it did not come.
    pub(super) fn learn(&self, gateway: &Gateway, answer: Option<Answer>, now: Timestamp) -> Token {
        let mut kept = MIN_KEPT;
        let token = match answer.map(|answer| answer.0) {
            Some(Outcome::AccessToken(TokenAnswer::Token { sealed, usable_ms })) => {
                kept = kept.max(Duration::from_millis(usable_ms));
                self.open(&sealed)
            }
            Some(Outcome::AccessToken(TokenAnswer::SignIn { has_lapsed, link })) => {
                self.sign_in(has_lapsed, link)
            }
            Some(Outcome::AccessToken(TokenAnswer::Failed { why, is_passing })) => {
                self.failed(&why, is_passing)
            }
            _ => self.failed("the ledger did not answer", true),
        };
        let TokenCache(cache) = &mut *lock(&gateway.runtime.tokens);
        if cache.len() >= MAX_CACHED {
            cache.retain(|_, cached| now < cached.until);
        }
        if cache.len() >= MAX_CACHED {
            cache.pop_first();
        }
        let rejected =
            cache.remove(&self.key()).and_then(|it| it.rejected).filter(|_| token.is_err());
        cache.insert(self.key(), Cached { token: token.clone(), until: now.after(kept), rejected });
        token
    }

    /// Drops a token that the server has answered with 401, unless a newer one is kept already.
    pub(super) fn reject(&self, gateway: &Gateway, authorization: &str) {
        let TokenCache(cache) = &mut *lock(&gateway.runtime.tokens);
        let is_kept =
            |cached: &&mut Cached| cached.token.as_deref().is_ok_and(|it| it == authorization);
        if let Some(cached) = cache.get_mut(&self.key()).filter(is_kept) {
            cached.until = Timestamp::default();
            cached.rejected =
                Some(fingerprint(authorization.trim_start_matches("Bearer ").as_bytes()));
        }
    }

    pub(super) fn failed(&self, why: &str, is_passing: bool) -> Token {
        let reason = format!(
            "the gateway has no token for the server {}, as {why}",
            quote(&self.upstream.name)
        );
        let advice = if is_passing {
            "The call has not run: retry later."
        } else {
            "The call has not run: tell an admin."
        };
        Err(NoToken { ruling: denial(&reason, advice.into()), cause: "oauth_failed", link: None }
            .into())
    }

    fn sign_in(&self, has_lapsed: bool, link: Option<String>) -> Token {
        let server = &self.upstream.name;
        let reason = match (has_lapsed, link.is_some()) {
            (false, false) => format!("nobody has signed in to the server {}", quote(server)),
            (true, false) => format!("the login to the server {} has lapsed", quote(server)),
            (false, true) => {
                format!("this caller has not signed in to the server {}", quote(server))
            }
            (true, true) => {
                format!("this caller's login to the server {} has lapsed", quote(server))
            }
        };
        let owner = self.upstream.oauth.as_ref().map_or(server, |oauth| &oauth.owner);
        let advice = match &link {
            Some(link) => format!("Ask the user to sign in at {link} and then retry."),
            None => {
                format!("Ask an admin to sign in, in the console or with `toolweir login {owner}`.")
            }
        };
        Err(NoToken { ruling: denial(&reason, advice), cause: "login_required", link }.into())
    }

    fn open(&self, sealed: &str) -> Token {
        let opened =
            self.upstream.oauth.as_ref().and_then(|it| it.sealer.open(&self.context(it), sealed));
        match opened {
            Some(token) => Ok(format!("Bearer {token}").into()),
            None => self.failed(&format!("the ledger has another {SECRET_VARIABLE}"), false),
        }
    }

    fn context(&self, oauth: &UpstreamOAuth) -> String {
        transit_context(&oauth.account, &self.caller.account)
    }

    /// Requests with one key may have the same token.
    fn key(&self) -> String {
        let Some(UpstreamOAuth { account, per_caller, .. }) = &self.upstream.oauth else {
            return String::new();
        };
        match &self.jwt {
            Some(jwt) => format!("{account} {}", fingerprint(jwt.as_bytes())),
            None if *per_caller => format!("{account} {}", self.caller.account),
            None => account.clone(),
        }
    }
}

fn denial(reason: &str, advice: String) -> Ruling {
    Ruling::deny(Some(Pointer::to("oauth")), reason, advice)
}
