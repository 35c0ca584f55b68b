//! A person's sign-in: from a link, through the proof of who they are, to a stored login.
//!
//! Nothing is stored until the end. A link holds a sealed [`Ticket`], and the browser keeps a sealed
//! [`Pending`] as a cookie, so any replica can take the next step, and no other browser can.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{Client, Issued, client_metadata};
use super::discovery::{PROVIDER, Provider};
use super::logins::{Event, Tokens};
use super::page::{CALLBACK, CLIENT_DOCUMENT, LOGIN, cookie_name};
use super::web::{error_code, form};
use super::{Broker, Failure, Page, PageRequest, Session};
use crate::Timestamp;
use crate::admin::Backend;
use crate::config::sign_in::{Proof, SignInSettings};
use crate::config::{ClientTemplate, Issuer, Url};
use crate::ledger::login::{Login, TokenRequest};
use crate::ledger::names;
use crate::text::{quote, sha256};

/// How long a link works, and how long a person then has at the authorization server.
pub(super) const SIGN_IN_TIME: Duration = Duration::from_secs(900);
/// What browsers keep of one cookie, less its name and attributes.
const MAX_COOKIE_BYTES: usize = 3950;
const TICKET: &str = "sign-in ticket";
const PENDING: &str = "sign-in cookie";

#[derive(Deserialize, Serialize)]
struct Ticket {
    account: String,
    person: Person,
    /// Where the pages are.
    origin: String,
    issued: Timestamp,
}

#[derive(Deserialize, Serialize)]
enum Person {
    /// Has shown an admin's token to get the link, and signs in for all callers.
    Admin(String),
    /// Has yet to prove to be this caller.
    Caller { grant: String, subject: Option<String> },
}

/// An authorization request that a browser has been sent off with.
#[derive(Deserialize, Serialize)]
struct Pending {
    ticket: Ticket,
    started: Timestamp,
    /// Also the `nonce` of a proof.
    state: String,
    verifier: String,
    issuer: String,
    /// Whether the authorization server has said that it sends `iss`.
    sends_iss: bool,
    client: Client,
    /// The server's. A login at the grant's issuer, which only proves who the person is, has none.
    resource: Option<String>,
}

impl Broker {
    pub(super) async fn page(
        &self,
        backend: &impl Backend,
        settings: &SignInSettings,
        request: &PageRequest<'_>,
    ) -> Result<Page, Page> {
        let session = |ticket: &Ticket| {
            let session =
                self.session(backend, settings, |server| server.account == ticket.account);
            session
                .ok_or_else(|| Page::error(400, "the server's settings have changed: start again"))
        };
        let is_recent = |time: Timestamp| backend.now().since(time) < SIGN_IN_TIME;
        match (request.method, request.path) {
            ("GET" | "POST", LOGIN) => {
                let ticket = request
                    .parameter("ticket")
                    .and_then(|it| self.open::<Ticket>(TICKET, &format!("sealed:{it}")));
                let ticket = ticket.filter(|ticket| is_recent(ticket.issued));
                let ticket = ticket.ok_or_else(|| {
                    Page::error(400, "this link is incomplete or has expired: ask for a new one")
                })?;
                session(&ticket)?.open_link(ticket, request).await
            }
            ("GET", CALLBACK) => {
                let mut cookies = request.sign_in_cookies();
                let pending = cookies.find_map(|(name, value)| {
                    self.open::<Pending>(PENDING, value)
                        .filter(|it| cookie_name(&it.ticket.origin) == name)
                });
                let state = request.parameter("state");
                let pending =
                    pending.filter(|it| is_recent(it.started) && state.as_ref() == Some(&it.state));
                let why = "the answer's `state` is not that of a sign-in that this browser has lately started";
                let pending = pending.ok_or_else(|| Page::error(400, why))?;
                session(&pending.ticket)?.finish(pending, request).await
            }
            ("GET", CLIENT_DOCUMENT) => {
                let origin = settings.public_origin.as_ref();
                let origin =
                    origin.ok_or_else(|| Page::error(404, "the config has no public_url"))?;
                let mut document = client_metadata(origin);
                let id = format!("{origin}{CLIENT_DOCUMENT}");
                document.as_object_mut().map(|it| it.insert("client_id".into(), id.into()));
                Ok(Page::new(200, "application/json", document.to_string()))
            }
            _ => Err(Page::error(405, "this page does not take that method")),
        }
    }
}

impl<B: Backend> Session<'_, B> {
    /// Whoever has this link can sign in for all callers, once.
    pub(super) fn admin_link(&self, admin: &str, origin: &str) -> String {
        self.link(Person::Admin(admin.into()), origin)
    }

    pub(super) fn caller_link(
        &self,
        TokenRequest { grant, subject, .. }: &TokenRequest,
    ) -> Result<String, Failure> {
        let can_prove = match self.server.proofs.get(grant) {
            Some(Proof::Token(_)) => true,
            Some(Proof::Issuer(_)) => subject.is_some(),
            None => false,
        };
        let origin = self.settings.public_origin.as_ref().filter(|_| can_prove);
        let why = "each caller signs in, and no person can prove to be this one: it has no token of a grant, and no `sub`";
        let person = Person::Caller { grant: grant.clone(), subject: subject.clone() };
        Ok(self.link(person, origin.ok_or(Failure::lasting(why))?))
    }

    fn link(&self, person: Person, origin: &str) -> String {
        let account = self.server.account.clone();
        let ticket = Ticket { account, person, origin: origin.into(), issued: self.backend.now() };
        format!(
            "{origin}{LOGIN}?ticket={}",
            self.broker.seal(TICKET, &ticket).trim_start_matches("sealed:")
        )
    }

    async fn open_link(&self, ticket: Ticket, request: &PageRequest<'_>) -> Result<Page, Page> {
        self.login_to_replace(&ticket).await?;
        let Person::Caller { grant, .. } = &ticket.person else {
            return self.send_to_server(ticket).await;
        };
        let Some(Proof::Token(hashes)) = self.server.proofs.get(grant) else {
            return self.send_to_issuer(ticket).await;
        };
        let Some(token) = request.posted("token").filter(|_| request.method == "POST") else {
            return Ok(Page::token_form(&self.server.name, grant, false));
        };
        // Another site could post its own token from a victim's browser, and borrow that account.
        if request.origin != Some(&ticket.origin) {
            return Err(Page::error(403, "the form was sent from another site"));
        }
        match hashes.contains(&sha256(token.trim().trim_start_matches("Bearer ").as_bytes())) {
            true => self.send_to_server(ticket).await,
            false => Err(Page::token_form(&self.server.name, grant, true)),
        }
    }

    async fn send_to_server(&self, ticket: Ticket) -> Result<Page, Page> {
        let mut resource = self.discover().await?;
        let is_offline = |scope: &String| scope == "offline_access";
        let offered =
            resource.provider.metadata.scopes_supported.iter().flatten().find(|it| is_offline(it));
        // Alone, that scope would take the place of the authorization server's default ones.
        if !resource.scopes.is_empty() && !resource.scopes.iter().any(is_offline) {
            resource.scopes.extend(offered.cloned());
        }
        // OpenID Connect gives a refresh token only after consent.
        let prompt = if resource.scopes.iter().any(is_offline) { "consent" } else { "" };
        let (scope, id) = (resource.scopes.join(" "), resource.id.clone());
        let wanted = [("scope", &*scope), ("prompt", prompt), ("resource", &id)];
        self.authorize(
            ticket,
            &resource.provider,
            &self.server.oauth.client,
            Some(resource.id),
            &wanted,
        )
        .await
    }

    async fn send_to_issuer(&self, ticket: Ticket) -> Result<Page, Page> {
        let issuer = self.issuer_of(&ticket)?;
        // The deployed config names the issuer, so it may be private as a deployed server may.
        let own = Url::parse(&issuer.issuer).map(|url| url.normal_origin());
        let allowed = self.server.private_origins.iter().cloned().chain(own).collect();
        let provider = Provider::discover(self.backend, &issuer.issuer, allowed).await?;
        self.authorize(ticket, &provider, &issuer.client, None, &[("scope", "openid")]).await
    }

    async fn authorize(
        &self,
        ticket: Ticket,
        provider: &Provider,
        configured: &ClientTemplate,
        resource: Option<String>,
        wanted: &[(&str, &str)],
    ) -> Result<Page, Page> {
        let endpoint = provider.authorization_endpoint()?.url;
        let random = || {
            self.backend.random().map(|bytes| URL_SAFE_NO_PAD.encode(bytes)).map_err(Failure::from)
        };
        let pending = Pending {
            client: self.client(provider, configured, &ticket.origin).await?,
            started: self.backend.now(),
            state: random()?,
            verifier: random()?,
            issuer: provider.metadata.issuer.clone(),
            sends_iss: provider.metadata.authorization_response_iss_parameter_supported
                == Some(true),
            resource,
            ticket,
        };
        let (origin, cookie) = (&pending.ticket.origin, self.broker.seal(PENDING, &pending));
        if cookie.len() > MAX_COOKIE_BYTES {
            return Err(Page::error(502, "the client's id and secret are too long for a cookie"));
        }
        let request = [
            ("response_type", "code"),
            ("client_id", &pending.client.id),
            ("redirect_uri", &format!("{origin}{CALLBACK}")),
            ("state", &pending.state),
            ("nonce", if pending.resource.is_none() { &pending.state } else { "" }),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(sha256(pending.verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ];
        let separator = if endpoint.contains('?') { '&' } else { '?' };
        let page =
            Page::redirect(format!("{endpoint}{separator}{}", form(&[&request, wanted].concat())));
        Ok(page.with_cookie(origin, &cookie, SIGN_IN_TIME))
    }

    async fn finish(&self, pending: Pending, request: &PageRequest<'_>) -> Result<Page, Page> {
        // By RFC 9207 nothing of an answer is used, not even its error, until its issuer is right.
        if request.parameter("iss").map_or(pending.sends_iss, |iss| iss != pending.issuer) {
            return Err(Page::error(
                400,
                &format!("the answer's `iss` is not {}", quote(&pending.issuer)),
            ));
        }
        let code = request.parameter("code").ok_or_else(|| {
            let error = request.parameter("error").unwrap_or_default();
            Page::error(400, &format!("{PROVIDER} refused with {}", error_code(&error)))
        })?;
        self.login_to_replace(&pending.ticket).await?;
        let Pending { ticket, client, resource, .. } = &pending;
        let configured = match resource {
            Some(_) => &self.server.oauth.client,
            None => &self.issuer_of(ticket)?.client,
        };
        let parameters = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &format!("{}{CALLBACK}", ticket.origin)),
            ("code_verifier", &pending.verifier),
            ("resource", resource.as_deref().unwrap_or_default()),
        ];
        let issued =
            self.request_token(client, configured, &parameters).await.map_err(Failure::from)?;
        match resource {
            Some(resource) => {
                self.store(&pending, &Tokens::new(issued, client.clone(), resource.clone())).await
            }
            None if pending.is_proved_by(&issued) == Some(true) => {
                self.send_to_server(pending.ticket).await
            }
            None => {
                Err(Page::error(403, "this link is for another person: ask your own agent for one"))
            }
        }
    }

    async fn store(
        &self,
        Pending { ticket, issuer, .. }: &Pending,
        tokens: &Tokens,
    ) -> Result<Page, Page> {
        let (caller, key) = (ticket.caller(), names::login(ticket.caller().as_deref()));
        let by = if let Person::Admin(name) = &ticket.person { Some(name.clone()) } else { None };
        let (sealed, since) = (self.seal(&key, tokens), self.backend.now());
        let login = Login { caller, by, since, issuer: issuer.clone(), sealed, ..Login::default() };
        // A refresh of the old login may come in between.
        for _ in 0..5 {
            let old = self.login_to_replace(ticket).await?;
            let event = Event {
                action: "sign_in",
                admin: login.by.as_deref(),
                caller: login.caller.as_deref(),
                reason: None,
            };
            let stored = self.replace(&key, old.as_ref(), login.clone(), Some(event)).await;
            if stored.map_err(Failure::from)?.is_some() {
                return Ok(Page::signed_in(&self.server.name).with_cookie(
                    &ticket.origin,
                    "",
                    Duration::ZERO,
                ));
            }
        }
        Err(Page::error(503, "the login kept changing: start again"))
    }

    /// A link stops working once somebody has signed in since it was made.
    async fn login_to_replace(&self, ticket: &Ticket) -> Result<Option<Login>, Page> {
        match self.login(&names::login(ticket.caller().as_deref())).await.map_err(Failure::from)? {
            Some(login) if login.since > ticket.issued => {
                Err(Page::error(409, "this link has been used"))
            }
            login => Ok(login),
        }
    }

    fn issuer_of(&self, ticket: &Ticket) -> Result<&Issuer, Page> {
        let issuer = || {
            let Person::Caller { grant, .. } = &ticket.person else { return None };
            let Proof::Issuer(name) = self.server.proofs.get(grant)? else { return None };
            self.settings.issuers.iter().find(|issuer| issuer.issuer == *name)
        };
        issuer().ok_or_else(|| Page::error(403, "the grant no longer has this server"))
    }
}

impl Ticket {
    fn caller(&self) -> Option<String> {
        match &self.person {
            Person::Admin(_) => None,
            Person::Caller { grant, subject } => {
                Some(names::caller_account(grant, subject.as_deref()))
            }
        }
    }
}

impl Pending {
    /// The ID token has come straight from the issuer, so by OpenID Connect Core 3.1.3.7 its
    /// signature need not be checked.
    fn is_proved_by(&self, issued: &Issued) -> Option<bool> {
        let Person::Caller { subject: Some(subject), .. } = &self.ticket.person else {
            return None;
        };
        let payload = URL_SAFE_NO_PAD.decode(issued.id_token.as_ref()?.split('.').nth(1)?).ok()?;
        let claims: Value = serde_json::from_slice(&payload).ok()?;
        let audience = claims.get("aud")?;
        let audience = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
        Some(
            claims.get("iss")? == &self.issuer
                && claims.get("sub")? == subject
                && claims.get("nonce")? == &self.state
                && audience.iter().any(|it| it == &self.client.id)
                && claims.get("exp")?.as_f64()? * 1000.0 > issued.at.as_millis() as f64,
        )
    }
}
