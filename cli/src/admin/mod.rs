//! The commands that call the admin API of a ledger or a Worker, and the client that they share.

pub(crate) mod add;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod freeze;
mod gaps;
mod search;
mod sheet;
pub(crate) mod tokens;
pub(crate) mod usage;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, Url};
use serde_json::Value;
use tokio::runtime::Runtime;
use toolweir::admin::{TOKEN_VARIABLE, base_url};
use toolweir::printable;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Which gateway to ask. The token is never an argument, which other users could see.
#[derive(clap::Args)]
struct Gateway {
    /// The ledger's or the Worker's URL. The token is read from TOOLWEIR_ADMIN_TOKEN
    #[arg(long, env = "TOOLWEIR_URL")]
    url: Option<String>,
}

/// The admin API could not be reached, or answered with an error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Declined(String);

struct Client {
    runtime: Runtime,
    http: reqwest::Client,
    base: Url,
    token: String,
}

impl Gateway {
    fn connect(&self) -> Result<Client> {
        let url =
            self.url.as_deref().context("set TOOLWEIR_URL to the ledger's or the Worker's URL")?;
        let base =
            Url::parse(&base_url(url.trim())).ok().filter(|url| url.scheme().starts_with("http"));
        let base = base.context("TOOLWEIR_URL must be an http:// or https:// URL")?;
        let token = std::env::var(TOKEN_VARIABLE)
            .map_err(|_| anyhow!("set {TOKEN_VARIABLE} to an admin's token"))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Client { runtime, http: crate::http::client(&base)?, base, token: token.trim().into() })
    }
}

impl Client {
    fn get(&self, route: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        parse(&self.send(Method::GET, route, query, String::new())?)
    }

    fn post(&self, route: &[&str], body: &Value) -> Result<Value> {
        parse(&self.send(Method::POST, route, &[], body.to_string())?)
    }

    /// A parameter that is empty is left out.
    fn send(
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
        let answered = self.runtime.block_on(async {
            let request = self.http.request(method, url).bearer_auth(&self.token).timeout(TIMEOUT);
            let response = request.body(body).send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.text().await?))
        });
        let (status, text) = answered.map_err(|error| {
            let error = anyhow::Error::new(error.without_url());
            Declined(format!("the admin API cannot be reached: {}", error.root_cause()))
        })?;
        if !status.is_success() {
            let said = parse(&text).map(|body| cell(&body, "error"));
            bail!(Declined(
                said.unwrap_or(format!("TOOLWEIR_URL answered {status}, and not as the admin API"))
            ));
        }
        Ok(text)
    }
}

fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(text).context("TOOLWEIR_URL did not answer as the admin API")
}

/// The items of a list in an answer.
fn items<'a>(answer: &'a Value, key: &str) -> &'a [Value] {
    answer.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// A member as plain text, which is empty if it is null.
fn text(object: &Value, key: &str) -> String {
    match object.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// A member as text that is safe to print on a terminal.
fn cell(object: &Value, key: &str) -> String {
    printable(&text(object, key)).into()
}

/// Those of these members that have a value, with spaces between.
fn cells(object: &Value, keys: &[&str]) -> String {
    Vec::from_iter(keys.iter().map(|key| cell(object, key)).filter(|it| !it.is_empty())).join(" ")
}
