//! Reading and writing the logins of one server, and the tokens that are sealed in them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::client::{Client, Issued};
use super::{Failure, Session};
use crate::Timestamp;
use crate::admin::request::unreadable;
use crate::admin::{Backend, Fault};
use crate::ledger::login::{Login, LoginSwap};
use crate::ledger::{Change, Outcome, Request, names};
use crate::text::{fingerprint, quote};

/// What is sealed in a login.
#[derive(Deserialize, Serialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    issued: Timestamp,
    expires: Option<Timestamp>,
    pub(super) client: Client,
    pub(super) resource: String,
}

/// What happened to a login, for the audit log.
#[derive(Serialize)]
pub(super) struct Event<'a> {
    pub(super) action: &'static str,
    pub(super) admin: Option<&'a str>,
    pub(super) caller: Option<&'a str>,
    pub(super) reason: Option<&'a str>,
}

#[derive(Serialize)]
struct EventRecord<'a> {
    kind: &'static str,
    time: String,
    request_id: String,
    server: &'a str,
    grant: Option<String>,
    #[serde(flatten)]
    event: &'a Event<'a>,
}

impl Tokens {
    pub(super) fn new(issued: Issued, client: Client, resource: String) -> Self {
        let Issued { access_token: access, refresh_token: refresh, at: issued, expires, .. } =
            issued;
        Self { access, refresh, issued, expires, client, resource }
    }

    /// How long until it is due to be refreshed: a minute before it expires, and sooner for one that
    /// lives only seconds, since an authorization server may round its life down by a second.
    pub(super) fn fresh_for(&self, now: Timestamp) -> Duration {
        let Some(expires) = self.expires else { return Duration::MAX };
        let less =
            |seconds| expires.since(self.issued).saturating_sub(Duration::from_secs(seconds));
        self.issued.after(less(60).max(less(1) / 4)).since(now)
    }

    /// Whether it has more than half of its life left.
    pub(super) fn is_young(&self, now: Timestamp) -> bool {
        self.outlasts(now.after(now.since(self.issued)))
    }

    pub(super) fn outlasts(&self, time: Timestamp) -> bool {
        self.expires.is_none_or(|expires| time < expires)
    }
}

impl<B: Backend> Session<'_, B> {
    pub(super) async fn login(&self, key: &str) -> Result<Option<Login>, Fault> {
        Ok(self.logins(Some(key)).await?.pop())
    }

    /// The one with this key, or all.
    pub(super) async fn logins(&self, key: Option<&str>) -> Result<Vec<Login>, Fault> {
        let request = Request::new(&self.server.account, Change::Logins(key.map(String::from)));
        match self.backend.apply(&request).await?.0 {
            Outcome::Logins(logins) => Ok(logins),
            _ => Err(unreadable(&self.server.account)),
        }
    }

    /// Puts `new` in the place of `old`, and gives it as stored; or `None` if `old` has changed.
    pub(super) async fn replace(
        &self,
        key: &str,
        old: Option<&Login>,
        mut new: Login,
        event: Option<Event<'_>>,
    ) -> Result<Option<Login>, Fault> {
        // A login that is deleted and made again must not come back to an earlier revision.
        new.revision = self.backend.now().as_millis().max(old.map_or(0, |old| old.revision) + 1);
        Ok(self.swap(key, old, Some(new.clone()), event).await?.then_some(new))
    }

    /// Gives whether `old` was still stored.
    pub(super) async fn swap(
        &self,
        key: &str,
        old: Option<&Login>,
        login: Option<Login>,
        event: Option<Event<'_>>,
    ) -> Result<bool, Fault> {
        let (account, now) = (&self.server.account, self.backend.now());
        let revision = old.map_or(0, |old| old.revision);
        let record = event.as_ref().map(|event| EventRecord {
            kind: "admin",
            time: now.to_string(),
            request_id: fingerprint(format!("{account} {key} {revision} {now}").as_bytes()),
            server: &self.server.name,
            grant: event.caller.and_then(|it| names::parts(it, names::CALLERS).into_iter().next()),
            event,
        });
        let swap = LoginSwap { key: key.into(), revision, login };
        let mut request = Request::new(account, Change::SwapLogin(swap.into()));
        request.operation.record = record.and_then(|record| serde_json::to_string(&record).ok());
        match self.backend.apply(&request).await?.0 {
            Outcome::Done => Ok(true),
            Outcome::Absent => Ok(false),
            Outcome::AccountFull => Err(Fault("the server has too many logins".into())),
            _ => Err(unreadable(account)),
        }
    }

    pub(super) fn seal(&self, key: &str, tokens: &Tokens) -> String {
        self.broker.seal(&self.context(key), tokens)
    }

    pub(super) fn open(&self, key: &str, login: &Login) -> Option<Tokens> {
        self.broker.open(&self.context(key), &login.sealed)
    }

    /// A client that was registered by hand belongs to one authorization server. Unless the config
    /// names it, that is the first one that the server named.
    pub(super) async fn keep_to_first_issuer(&self, issuer: &str) -> Result<(), Failure> {
        let mut first = self.login(names::FIRST_ISSUER).await?;
        if first.is_none() {
            let new = Login { issuer: issuer.into(), ..Login::default() };
            self.replace(names::FIRST_ISSUER, None, new, None).await?;
            first = self.login(names::FIRST_ISSUER).await?;
        }
        match first.filter(|first| first.issuer != issuer) {
            Some(first) => Err(Failure::lasting(format!(
                "the server now names the issuer {}, and its client is one of {}: set oauth.issuer",
                quote(issuer),
                quote(&first.issuer)
            ))),
            None => Ok(()),
        }
    }

    /// Tokens that are copied to another caller's login, or another server's, do not open.
    fn context(&self, key: &str) -> String {
        format!("login {} {key}", self.server.account)
    }
}
