//! The admin API's routes that list logins, start one and forget one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::logins::Event;
use super::{Broker, Session};
use crate::admin::http::{Reply, read_body};
use crate::admin::request::AdminRequest;
use crate::admin::{Backend, Fault, Response, Role};
use crate::config::sign_in::SignInSettings;
use crate::config::{OAuthGrant, Url};
use crate::document::suggest;
use crate::ledger::login::{Login, TokenAnswer, TokenRequest, transit_context};
use crate::ledger::{Change, Outcome, names};
use crate::text::quote;

const MAX_SHOWN: usize = 200;
/// A Worker's request may make only so many calls to its objects.
const MAX_RESEALED: usize = 500;

#[derive(Clone, Copy)]
pub(in crate::admin) enum Route {
    List,
    Start,
    Forget,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct Logins<'a> {
    servers: Vec<ShownServer<'a>>,
    /// How many logins only `TOOLWEIR_SECRET_PREVIOUS` opens. Each listing seals some again.
    to_reseal: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "OAuthServer"))]
struct ShownServer<'a> {
    name: &'a str,
    grant: OAuthGrant,
    per_caller: bool,
    count: usize,
    /// The lapsed ones, and then the newest.
    logins: Vec<ShownLogin>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Login"))]
struct ShownLogin {
    caller: Option<String>,
    by: Option<String>,
    since: String,
    issuer: String,
    has_lapsed: bool,
    problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    server: String,
    /// To start: where the admin reaches this API, for a config with no `public_url`.
    origin: Option<String>,
    /// To forget: the caller's account, unless the login is shared.
    caller: Option<String>,
}

impl Route {
    pub(in crate::admin) fn find(path: &[&str]) -> Option<Self> {
        Some(match path {
            [] => Self::List,
            ["start"] => Self::Start,
            ["forget"] => Self::Forget,
            _ => return None,
        })
    }

    pub(in crate::admin) fn terms(
        self,
    ) -> (&'static str, Role, &'static [&'static [&'static str]]) {
        match self {
            Self::List => ("GET", Role::Viewer, &[]),
            Self::Start | Self::Forget => ("POST", Role::Admin, &[]),
        }
    }

    pub(in crate::admin) async fn handle(
        self,
        broker: Option<&Broker>,
        settings: &SignInSettings,
        request: &AdminRequest<'_, impl Backend>,
        body: &[u8],
    ) -> Reply {
        let (backend, admin) = (request.backend, &request.admin.name);
        let session = |name: &str| broker?.session(backend, settings, |server| server.name == name);
        if let Self::List = self {
            let mut all = Logins::default();
            for server in &settings.servers {
                let Some(session) = session(&server.name) else { continue };
                all.servers.push(session.show(&mut all.to_reseal).await?);
            }
            return Ok(Response::json(&all));
        }
        let Wanted { server, origin, caller } = read_body(body)?;
        let session = session(&server).ok_or_else(|| {
            let help = suggest(&server, settings.servers.iter().map(|it| it.name.as_str()));
            Response::error(404, format!("no server called {} has oauth; {help}", quote(&server)))
        })?;
        match self {
            Self::Forget => session.forget(admin, caller.as_deref()).await,
            _ => session.start(admin, origin.as_deref()).await,
        }
    }
}

impl Broker {
    /// The `Authorization` of the admin API's own requests to a server, if that wants OAuth.
    pub(in crate::admin) async fn authorization(
        &self,
        request: &AdminRequest<'_, impl Backend>,
        settings: &SignInSettings,
        name: &str,
    ) -> Result<Option<String>, String> {
        let Some(server) = settings.servers.iter().find(|server| server.name == name) else {
            return Ok(None);
        };
        if server.oauth.per_caller || server.oauth.grant == OAuthGrant::TokenExchange {
            return Err("each caller has its own token for it: paste its list".into());
        }
        let context = transit_context(&server.account, &names::caller_account("", None));
        let answer = request
            .apply(&server.account, Change::AccessToken(TokenRequest::default().into()))
            .await;
        match answer.map_err(|fault| fault.0)? {
            Outcome::AccessToken(TokenAnswer::Token { sealed, .. }) => {
                Ok(self.sealer.open(&context, &sealed).map(|token| format!("Bearer {token}")))
            }
            Outcome::AccessToken(TokenAnswer::Failed { why, .. }) => Err(why),
            _ => Err("nobody is signed in to it: sign in under Logins".into()),
        }
    }
}

impl<'a, B: Backend> Session<'a, B> {
    async fn show(&self, to_reseal: &mut usize) -> Result<ShownServer<'a>, Fault> {
        let (oauth, mut logins) = (&self.server.oauth, self.logins(None).await?);
        if self.broker.sealer.is_rotating() {
            *to_reseal += self.reseal(&logins).await?;
        }
        logins.sort_by_key(|login| (!login.sealed.is_empty(), std::cmp::Reverse(login.since)));
        let show = |login: &Login| ShownLogin {
            has_lapsed: oauth.grant == OAuthGrant::AuthorizationCode
                && self.open(&names::login(login.caller.as_deref()), login).is_none(),
            caller: login.caller.clone(),
            by: login.by.clone(),
            since: login.since.to_string(),
            issuer: login.issuer.clone(),
            problem: login.problem.clone(),
        };
        Ok(ShownServer {
            name: &self.server.name,
            grant: oauth.grant,
            per_caller: oauth.per_caller,
            count: logins.len(),
            logins: logins.iter().take(MAX_SHOWN).map(show).collect(),
        })
    }

    /// Seals logins with the current secret, and gives how many are left to do.
    async fn reseal(&self, logins: &[Login]) -> Result<usize, Fault> {
        let (mut done, mut left) = (0, 0);
        for login in logins {
            let key = names::login(login.caller.as_deref());
            let sealed = self.open(&key, login).map(|tokens| self.seal(&key, &tokens));
            let Some(sealed) = sealed.filter(|sealed| *sealed != login.sealed) else { continue };
            // To change a claimed login would lose the refresh that is under way.
            let may_change = done < MAX_RESEALED && login.claimed_until <= self.backend.now();
            let new = Login { sealed, ..login.clone() };
            match may_change && self.replace(&key, Some(login), new, None).await?.is_some() {
                true => done += 1,
                false => left += 1,
            }
        }
        Ok(left)
    }

    async fn start(&self, admin: &str, origin: Option<&str>) -> Reply {
        let (oauth, name) = (&self.server.oauth, quote(&self.server.name));
        if oauth.per_caller {
            let why =
                format!("each caller of {name} signs in, by the link that its first call is given");
            return Err(Response::error(409, why));
        }
        if oauth.grant != OAuthGrant::AuthorizationCode {
            return Err(Response::error(
                409,
                format!("the grant of {name} needs nobody to sign in"),
            ));
        }
        let given = origin
            .and_then(|it| Url::parse(it).ok())
            .filter(|url| url.is_https || url.is_loopback());
        let origin = self.settings.public_origin.clone().or(given.map(|url| url.normal_origin()));
        let why =
            "the sign-in pages need an https or loopback origin: set public_url in the config";
        let origin = origin.ok_or_else(|| Response::error(400, why))?;
        let resource = self.discover().await;
        let resource = resource.map_err(|it| {
            Response::error(502, format!("nobody can sign in to {name}, as {}", it.why))
        })?;
        let (url, time) = (self.admin_link(admin, &origin), self.backend.now().to_string());
        Ok(Response::json(
            &json!({"url": url, "issuer": resource.provider.metadata.issuer, "time": time}),
        ))
    }

    async fn forget(&self, admin: &str, caller: Option<&str>) -> Reply {
        let key = names::login(caller);
        // A refresh may come in between.
        for _ in 0..5 {
            let login = self
                .login(&key)
                .await?
                .ok_or_else(|| Response::error(404, "there is no such login"))?;
            let event = Event { action: "sign_out", admin: Some(admin), caller, reason: None };
            if self.swap(&key, Some(&login), None, Some(event)).await? {
                return Ok(Response::json(&json!({})));
            }
        }
        Err(Response::error(409, "the login kept changing: try again"))
    }
}
