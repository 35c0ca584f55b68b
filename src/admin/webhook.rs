//! The message that tells people that a call is waiting.
//!
//! Its body is what Slack's incoming webhooks take, and it is signed as Standard Webhooks are. It
//! holds no argument: those are seen in the console, by someone who has a token.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use crate::ledger::Approval;
use crate::text::clip;
use crate::{Timestamp, printable};

const URL: &str = "TOOLWEIR_WEBHOOK_URL";
const SECRET: &str = "TOOLWEIR_WEBHOOK_SECRET";
const CONSOLE_URL: &str = "TOOLWEIR_CONSOLE_URL";

/// Where to announce calls that wait for a person.
#[derive(Clone)]
pub struct Webhook {
    url: String,
    signer: Hmac<Sha256>,
    console: Option<String>,
}

/// A `POST` for the host to send. It follows no redirect, and never logs the URL, which is a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Notice {
    /// Where to.
    pub url: String,
    /// Its content type and signature.
    pub headers: Vec<(&'static str, String)>,
    /// JSON.
    pub body: String,
}

/// Why the webhook's variables cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The variable of this name is not a URL.
    #[error("{0} must be an http:// or https:// URL")]
    Url(&'static str),
    /// There is nothing to sign with.
    #[error("{URL} is set, so {SECRET} must be too: any random text, to sign messages with")]
    NoSecret,
    /// The secret claims a form that it does not have.
    #[error("{SECRET} starts with whsec_, so the rest of it must be Base64")]
    Secret,
}

#[derive(Serialize)]
struct Message<'a> {
    text: String,
    unfurl_links: bool,
    #[serde(rename = "type")]
    event: &'static str,
    approval: Summary<'a>,
}

#[derive(Serialize)]
struct Summary<'a> {
    id: &'a str,
    server: &'a str,
    grant: &'a str,
    caller: &'a str,
    tool: &'a str,
    rule: &'a str,
    approvers: Option<&'a [String]>,
    expires_at: String,
    url: Option<String>,
}

impl Webhook {
    /// Reads `TOOLWEIR_WEBHOOK_URL`, `TOOLWEIR_WEBHOOK_SECRET` and `TOOLWEIR_CONSOLE_URL`. There is
    /// no webhook without the first.
    pub fn from_env(
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, WebhookError> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let url = |name| match variable(name) {
            Some(url) if !is_url(&url) => Err(WebhookError::Url(name)),
            url => Ok(url),
        };
        let Some(target) = url(URL)? else { return Ok(None) };
        let secret = variable(SECRET).ok_or(WebhookError::NoSecret)?;
        let key = match secret.strip_prefix("whsec_") {
            Some(encoded) => STANDARD.decode(encoded).map_err(|_| WebhookError::Secret)?,
            None => secret.into_bytes(),
        };
        let signer = Hmac::new_from_slice(&key).map_err(|_| WebhookError::Secret)?;
        let console = url(CONSOLE_URL)?.map(|url| format!("{}/", super::base_url(&url)));
        Ok(Some(Self { url: target, signer, console }))
    }

    /// The message for a call that has begun to wait. Make it anew for each attempt to send it.
    pub fn notice(&self, approval: &Approval, now: Timestamp) -> Notice {
        let Approval { id, server, grant, caller, tool, rule, .. } = approval;
        // The id is in the fragment: opening the link sends nothing but a request for the page.
        let url = self.console.as_ref().map(|console| format!("{console}#/approvals/{id}"));
        let next = match &url {
            Some(url) => format!("<{}|Review the call>", url.replace('&', "&amp;")),
            None => format!("Review it with `toolweir approvals list`; its id is `{id}`."),
        };
        let [who, what, whom] = [caller, tool, server].map(|text| as_code(text));
        let message = Message {
            text: format!("{who} asks to call {what} on {whom}. {next}"),
            unfurl_links: false,
            event: "approval.requested",
            approval: Summary {
                id,
                server,
                grant,
                caller,
                tool,
                rule,
                approvers: approval.approvers.as_deref(),
                expires_at: approval.expires_at.to_string(),
                url,
            },
        };
        let body = serde_json::to_string(&message).unwrap_or_default();
        let seconds = now.as_millis() / 1_000;
        let headers = vec![
            ("content-type", "application/json".into()),
            ("webhook-id", id.clone()),
            ("webhook-timestamp", seconds.to_string()),
            ("webhook-signature", self.sign(id, seconds, &body)),
        ];
        Notice { url: self.url.clone(), headers, body }
    }

    fn sign(&self, id: &str, seconds: u64, body: &str) -> String {
        let mac = self.signer.clone().chain_update(format!("{id}.{seconds}.{body}"));
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}

fn is_url(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"<>|\"".contains(&byte);
    rest.is_some_and(|rest| !rest.is_empty() && rest.bytes().all(is_plain))
}

/// An agent chooses the tool's name. In a chat it must not become a link, a mention or formatting.
fn as_code(text: &str) -> String {
    let text = printable(&clip(text, 100)).replace('`', "'");
    format!("`{}`", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}
