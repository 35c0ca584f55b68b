//! Getting the access token that a gateway asks for, by each of the three grants.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::client::TokenError;
use super::discovery::Resource;
use super::logins::{Event, Tokens};
use super::{Failure, Session};
use crate::admin::Backend;
use crate::config::OAuthGrant;
use crate::ledger::login::{Login, TokenAnswer, TokenRequest, transit_context};
use crate::ledger::names;
use crate::seal::SECRET_VARIABLE;
use crate::text::fingerprint;

/// How long one broker has a login to itself. It outlasts a token request and the write after it.
const CLAIM: Duration = Duration::from_secs(20);
/// How long nobody tries again after a refresh has failed.
const BACK_OFF: Duration = Duration::from_secs(1);
/// How long a request waits for another's refresh, or for its caller to sign in.
const MAX_WAIT: Duration = Duration::from_secs(12);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(320);
/// A token that cannot be refreshed now is still given out if it has this long to live.
const LAST_MARGIN: Duration = Duration::from_secs(5);
/// The longest that a gateway keeps a token, and so the longest that it outlives a sign-out.
const MAX_CACHED: Duration = Duration::from_secs(30);
const DISCOVERY_CACHED: Duration = Duration::from_secs(300);
const STORE_ATTEMPTS: usize = 5;

/// What came of one look at a login.
enum Attempt {
    Token(Tokens),
    SignIn {
        has_lapsed: bool,
    },
    /// Another broker is changing it.
    Busy,
}

impl<B: Backend> Session<'_, B> {
    pub(super) async fn access_token(
        &self,
        request: &TokenRequest,
    ) -> Result<TokenAnswer, Failure> {
        let caller = names::caller_account(&request.grant, request.subject.as_deref());
        let context = transit_context(&self.server.account, &caller);
        let answer = |tokens: Tokens| TokenAnswer::Token {
            sealed: self.broker.sealer.seal(&context, &tokens.access).unwrap_or_default(),
            usable_ms: tokens.fresh_for(self.backend.now()).min(MAX_CACHED).as_millis() as u64,
        };
        if self.server.oauth.grant == OAuthGrant::TokenExchange {
            let jwt =
                request.subject_token.as_ref().and_then(|it| self.broker.sealer.open(&context, it));
            let jwt =
                jwt.ok_or(Failure::lasting(format!("the ledger has another {SECRET_VARIABLE}")))?;
            return self.exchange(&jwt).await.map(answer);
        }

        let key = names::login(self.server.oauth.per_caller.then_some(&*caller));
        let deadline = self.backend.now().after(MAX_WAIT);
        let (mut pause, mut first_seen) = (FIRST_PAUSE, None);
        loop {
            let may_wait = self.backend.now() < deadline;
            match self.attempt(&key, request.rejected.as_deref(), &mut first_seen).await? {
                Attempt::Token(tokens) => return Ok(answer(tokens)),
                Attempt::SignIn { .. } if request.awaits_login && may_wait => {}
                Attempt::SignIn { has_lapsed } => {
                    let link = self
                        .server
                        .oauth
                        .per_caller
                        .then(|| self.caller_link(request))
                        .transpose()?;
                    return Ok(TokenAnswer::SignIn { has_lapsed, link });
                }
                Attempt::Busy if may_wait => {}
                Attempt::Busy => return Err(Failure::passing("its refresh is taking too long")),
            }
            self.backend.sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// `first_seen` is what the login had sealed at the request's first attempt.
    async fn attempt(
        &self,
        key: &str,
        rejected: Option<&str>,
        first_seen: &mut Option<String>,
    ) -> Result<Attempt, Failure> {
        let (stored, now) = (self.login(key).await?, self.backend.now());
        let login = stored.clone().unwrap_or_default();
        let has_changed = *first_seen.get_or_insert_with(|| login.sealed.clone()) != login.sealed;
        let is_claimed = now < login.claimed_until;
        let is_rejected =
            |tokens: &Tokens| rejected == Some(&fingerprint(tokens.access.as_bytes()));
        let is_left =
            |tokens: &Tokens| !is_rejected(tokens) && tokens.outlasts(now.after(LAST_MARGIN));
        let is_by_person = self.server.oauth.grant == OAuthGrant::AuthorizationCode;

        let tokens = match self.open(key, &login) {
            // The refresh that a request has waited for is as fresh as any that it could make.
            Some(it) if has_changed && it.is_young(now) => return Ok(Attempt::Token(it)),
            Some(it) if !it.fresh_for(now).is_zero() && !is_rejected(&it) => {
                return Ok(Attempt::Token(it));
            }
            Some(it) if is_left(&it) && (is_claimed || is_by_person && it.refresh.is_none()) => {
                return Ok(Attempt::Token(it));
            }
            None if is_by_person => return Ok(Attempt::SignIn { has_lapsed: stored.is_some() }),
            tokens => tokens,
        };
        if is_claimed {
            return login.problem.map_or(Ok(Attempt::Busy), |why| Err(Failure::passing(why)));
        }
        let claim = Login { claimed_until: now.after(CLAIM), problem: None, ..login };
        let Some(claim) = self.replace(key, stored.as_ref(), claim, None).await? else {
            return Ok(Attempt::Busy);
        };

        let renewed = match tokens.as_ref().filter(|_| is_by_person) {
            Some(tokens) => self.refresh(tokens).await,
            None => self.client_credentials().await.map_err(TokenError::Other),
        };
        let is_stored = self.release(key, &claim, &renewed).await?;
        match renewed {
            // Somebody has signed in or out meanwhile.
            _ if !is_stored => Ok(Attempt::Busy),
            Ok(tokens) => Ok(Attempt::Token(tokens)),
            Err(TokenError::GrantRefused(_)) => Ok(Attempt::SignIn { has_lapsed: true }),
            Err(TokenError::Other(failure)) => {
                let is_left =
                    |it: &Tokens| is_left(it) && it.outlasts(self.backend.now().after(LAST_MARGIN));
                tokens.filter(is_left).map(Attempt::Token).ok_or(failure)
            }
        }
    }

    /// Stores what came of a claim. It tries hard, since a new refresh token is nowhere else.
    async fn release(
        &self,
        key: &str,
        claim: &Login,
        renewed: &Result<Tokens, TokenError>,
    ) -> Result<bool, Failure> {
        let mut login = Login { claimed_until: self.backend.now(), ..claim.clone() };
        match renewed {
            Ok(tokens) => login.sealed = self.seal(key, tokens),
            Err(TokenError::GrantRefused(Failure { why, .. })) => {
                (login.sealed, login.problem) = (String::new(), Some(why.clone()));
            }
            Err(TokenError::Other(Failure { why, .. })) => {
                (login.claimed_until, login.problem) =
                    (login.claimed_until.after(BACK_OFF), Some(why.clone()));
            }
        }
        let mut attempts = 1;
        loop {
            let (caller, reason) = (login.caller.as_deref(), login.problem.as_deref());
            let lapse = Event { action: "lapse", admin: None, caller, reason };
            let lapse = matches!(renewed, Err(TokenError::GrantRefused(_))).then_some(lapse);
            match self.replace(key, Some(claim), login.clone(), lapse).await {
                Err(_) if attempts < STORE_ATTEMPTS => attempts += 1,
                stored => return Ok(stored?.is_some()),
            }
            self.backend.sleep(BACK_OFF).await;
        }
    }

    async fn refresh(&self, old: &Tokens) -> Result<Tokens, TokenError> {
        let lacks = || Failure::lasting("its token has ended, and it was given no refresh token");
        let token = old.refresh.as_ref().ok_or_else(|| TokenError::GrantRefused(lacks()))?;
        let parameters = [
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("resource", &old.resource),
        ];
        let mut issued =
            self.request_token(&old.client, &self.server.oauth.client, &parameters).await?;
        issued.refresh_token.get_or_insert_with(|| token.clone());
        Ok(Tokens::new(issued, old.client.clone(), old.resource.clone()))
    }

    async fn client_credentials(&self) -> Result<Tokens, Failure> {
        self.ask_as_configured_client(&[("grant_type", "client_credentials")]).await
    }

    async fn exchange(&self, jwt: &str) -> Result<Tokens, Failure> {
        let access_token = "urn:ietf:params:oauth:token-type:access_token";
        self.ask_as_configured_client(&[
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token", jwt),
            ("subject_token_type", access_token),
            ("requested_token_type", access_token),
        ])
        .await
    }

    async fn ask_as_configured_client(&self, grant: &[(&str, &str)]) -> Result<Tokens, Failure> {
        let (resource, configured) = (self.discover_or_recall().await?, &self.server.oauth.client);
        let client = self.client(&resource.provider, configured, "").await?;
        let scope = resource.scopes.join(" ");
        let parameters = [grant, &[("resource", &resource.id), ("scope", &scope)]].concat();
        let issued = self.request_token(&client, configured, &parameters).await?;
        Ok(Tokens::new(issued, client, resource.id.clone()))
    }

    async fn discover_or_recall(&self) -> Result<Arc<Resource>, Failure> {
        let (account, now) = (&self.server.account, self.backend.now());
        let cache = || self.broker.discovered.lock().unwrap_or_else(PoisonError::into_inner);
        cache().retain(|_, (until, _)| now < *until);
        let known = cache().get(account).cloned();
        if let Some((_, resource)) = known {
            return Ok(resource);
        }
        let resource = Arc::new(self.discover().await?);
        cache().insert(account.clone(), (now.after(DISCOVERY_CACHED), resource.clone()));
        Ok(resource)
    }
}
