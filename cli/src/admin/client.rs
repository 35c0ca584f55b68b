//! Reaches the admin API: over HTTP, or in this process on a state folder.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value;
use tokio::runtime::Runtime;
use toolweir::admin::{Api, Gateways, Request, Settings, TOKEN_VARIABLE, base_url};
use toolweir::gateway::{self, Host};
use toolweir::printable;
use toolweir_ledger::Ledger;
use toolweir_native::{NativeHost, http};

use super::parse;
use crate::files::shown;
use crate::local::accepted;
use crate::local::state::State;
use crate::style::{FAINT, paint};
use crate::{secret, service};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Which gateway to ask. The token is never an argument, which other users could see.
#[derive(clap::Args)]
pub(super) struct Gateway {
    /// The URL of a ledger, a Worker or `toolweir serve`. The token is read from TOOLWEIR_ADMIN_TOKEN
    #[arg(long, env = "TOOLWEIR_URL")]
    url: Option<String>,
    /// The state folder of `toolweir run` or `toolweir serve`, in place of a URL and a token
    #[arg(long, value_name = "DIR")]
    pub(super) state: Option<PathBuf>,
}

/// The admin API could not be reached, or answered with an error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Declined(pub(super) String);

pub(super) struct Client {
    runtime: Runtime,
    transport: Transport,
    base: Url,
    token: String,
}

enum Transport {
    Http(reqwest::Client),
    Local(Arc<Ledger>, Api),
}

impl Gateway {
    /// For the routes that need the deployed config, which a state folder does not have.
    pub(super) fn connect_by_url(&self) -> Result<Client> {
        let url = self.url.as_ref().filter(|_| self.state.is_none());
        Client::remote(
            url.context(
                "set TOOLWEIR_URL to the URL of the ledger, the Worker or `toolweir serve`",
            )?,
        )
    }

    pub(super) fn connect(&self) -> Result<Client> {
        match (&self.state, &self.url) {
            (Some(folder), _) => Client::local(&State::existing(Some(folder))?),
            (None, Some(url)) => Client::remote(url),
            (None, None) => {
                // Whoever has set a token means a gateway elsewhere, and must not freeze this one.
                let state = State::existing(None).ok();
                let state = state.filter(|_| std::env::var_os(TOKEN_VARIABLE).is_none());
                let state = state.context(
                    "set TOOLWEIR_URL to the ledger's or the Worker's URL, or pass --state",
                )?;
                let note = format!("Using the state in {}", shown(state.path()));
                anstream::eprintln!("{}", paint(FAINT, note));
                Client::local(&state)
            }
        }
    }
}

impl Client {
    fn remote(url: &str) -> Result<Self> {
        let base =
            Url::parse(&base_url(url.trim())).ok().filter(|url| url.scheme().starts_with("http"));
        let base = base.context("TOOLWEIR_URL must be an http:// or https:// URL")?;
        let token = std::env::var(TOKEN_VARIABLE)
            .map_err(|_| anyhow!("set {TOKEN_VARIABLE} to an admin's token"))?;
        let transport = Transport::Http(http::client(&base)?);
        Ok(Self { runtime: runtime()?, transport, base, token: token.trim().into() })
    }

    /// Whoever can open the state is its admin, so the token is made up.
    fn local(state: &State) -> Result<Self> {
        let token = secret::new_token()?;
        Self::in_process(state, Api::new(accepted::admin_settings(state), Some(&token))?, token)
    }

    /// Like [`Self::local`], and until it is dropped it serves the sign-in pages on a loopback port.
    pub(super) fn for_sign_in(
        state: &State,
        settings: Settings,
        host: &NativeHost,
        port: u16,
    ) -> Result<Self> {
        let token = secret::new_token()?;
        let api = Api::new(settings, Some(&token))?
            .with_secrets(|name| host.secret(name), Gateways::ThisHost)?;
        let mut client = Self::in_process(state, api, token)?;
        let listener =
            client.runtime.block_on(service::listen((Ipv4Addr::LOCALHOST, port).into()))?;
        client.base = Url::parse(&format!("http://{}/admin", listener.local_addr()?))?;
        let routes = toolweir_ledger::router(client.ledger()?.clone(), secret::new_token()?);
        client.runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(client)
    }

    pub(super) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// The `Authorization` for the one server of a narrowed config.
    pub(super) fn own_token(&self, gateway: &gateway::Gateway) -> Result<String> {
        let found = self.runtime.block_on(toolweir_native::own_token(gateway, self.ledger()?));
        Ok(found.map_err(Declined)?.context("the server has no oauth")?.to_string())
    }

    fn ledger(&self) -> Result<&Arc<Ledger>> {
        let Transport::Local(ledger, _) = &self.transport else { bail!("the ledger is elsewhere") };
        Ok(ledger)
    }

    fn in_process(state: &State, api: Api, token: String) -> Result<Self> {
        let runtime = runtime()?;
        let ledger = runtime.block_on(state.start_ledger(api.clone(), None))?;
        let base = Url::parse("http://localhost/admin")?;
        Ok(Self { runtime, transport: Transport::Local(ledger, api), base, token })
    }

    pub(super) fn get(&self, route: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        parse(&self.send(Method::GET, route, query, String::new())?)
    }

    pub(super) fn post(&self, route: &[&str], body: &Value) -> Result<Value> {
        parse(&self.send(Method::POST, route, &[], body.to_string())?)
    }

    /// A parameter that is empty is left out.
    pub(super) fn send(
        &self,
        method: Method,
        route: &[&str],
        query: &[(&str, &str)],
        body: String,
    ) -> Result<String> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("TOOLWEIR_URL has no path"))?
            .push("api")
            .extend(route);
        url.query_pairs_mut().extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        let (status, text) = self.runtime.block_on(self.exchange(method, url, body))?;
        if !status.is_success() {
            let said = parse(&text).map(|body| {
                Vec::from_iter(super::text(&body, "error").lines().map(printable)).join("\n")
            });
            bail!(Declined(
                said.unwrap_or(format!("TOOLWEIR_URL answered {status}, and not as the admin API"))
            ));
        }
        Ok(text)
    }

    async fn exchange(
        &self,
        method: Method,
        url: Url,
        body: String,
    ) -> Result<(StatusCode, String)> {
        match &self.transport {
            Transport::Http(client) => {
                let request = client.request(method, url).bearer_auth(&self.token).timeout(TIMEOUT);
                let unreachable = |error| {
                    Declined(format!("the admin API cannot be reached: {}", http::cause(error)))
                };
                let response = request.body(body).send().await.map_err(unreachable)?;
                Ok((response.status(), response.text().await.map_err(unreachable)?))
            }
            Transport::Local(ledger, api) => {
                let mut id = secret::random()?;
                id.truncate(32);
                let request = Request {
                    id: &id,
                    method: method.as_str(),
                    path: url.path(),
                    query: url.query().unwrap_or_default(),
                    authorization: Some(&format!("Bearer {}", self.token)),
                    body: body.as_bytes(),
                };
                let response = api.handle(&**ledger, request).await;
                Ok((response.status.try_into()?, response.body.into()))
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Transport::Local(ledger, _) = &self.transport {
            self.runtime.block_on(ledger.shut_down());
        }
    }
}

/// A ledger's tasks need a thread of their own. While this one waits for its output to be read,
/// they could otherwise be stopped with the database locked.
fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?)
}
