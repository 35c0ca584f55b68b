//! The message that tells people that a call is waiting for approval, and when to send it again.
//!
//! The body is what Slack's incoming webhooks take, signed as Standard Webhooks specifies. It holds
//! none of the call's arguments: those are shown only in the console, to someone who has a token.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

use crate::ledger::Approval;
use crate::text::clip;
use crate::{Timestamp, printable};

const URL: &str = "TOOLWEIR_WEBHOOK_URL";
const SECRET: &str = "TOOLWEIR_WEBHOOK_SECRET";
const CONSOLE_URL: &str = "TOOLWEIR_CONSOLE_URL";

/// The pause after the first failed attempt, after the second, and so on.
const BACKOFF_SECONDS: [u64; 6] = [1, 4, 15, 60, 120, 300];
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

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
    /// The receiver's URL.
    pub url: String,
    /// The content type and the signature's headers.
    pub headers: Vec<(&'static str, String)>,
    /// The message, as JSON.
    pub body: String,
}

/// One finished attempt to post a [`Notice`].
#[derive(Clone, Copy, Debug)]
pub struct WebhookAttempt<'a> {
    /// How many attempts at this notice have been made, this one included.
    pub number: u32,
    /// The response's status, or `None` if there was no response within [`Webhook::TIMEOUT`].
    pub status: Option<u16>,
    /// The response's `Retry-After` header.
    pub retry_after: Option<&'a str>,
}

/// What a host does with a notice after a [`WebhookAttempt`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum WebhookOutcome {
    /// The receiver took it. Delete it.
    Delivered,
    /// Keep it, and post it again at this time.
    RetryAt(Timestamp),
    /// Another attempt would be refused too, or would come too late. Delete it, and log the loss.
    GiveUp,
}

/// Why the webhook's variables cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The named variable is not a URL.
    #[error("{0} must be an http:// or https:// URL")]
    Url(&'static str),
    /// There is a URL, but no secret to sign with.
    #[error("{URL} is set, so {SECRET} must be too: any random text, to sign messages with")]
    NoSecret,
    /// The secret starts with `whsec_`, but the rest is not Base64.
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
    /// How long a host waits for the response to one attempt.
    pub const TIMEOUT: Duration = Duration::from_secs(10);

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

impl WebhookAttempt<'_> {
    /// The retry schedule of every host. No retry is set for after the approval's `expires_at`.
    pub fn outcome(&self, expires_at: Timestamp, now: Timestamp) -> WebhookOutcome {
        match self.status {
            Some(200..=299) => return WebhookOutcome::Delivered,
            None | Some(408 | 429 | 500..=599) => {}
            Some(_) => return WebhookOutcome::GiveUp,
        }
        let Some(&seconds) = BACKOFF_SECONDS.get(self.number.saturating_sub(1) as usize) else {
            return WebhookOutcome::GiveUp;
        };
        let requested = self.retry_after.and_then(|value| parse_retry_after(value.trim(), now));
        let requested = requested.unwrap_or_default().min(MAX_RETRY_AFTER);
        let due = now.after(Duration::from_secs(seconds).max(requested));
        if due < expires_at { WebhookOutcome::RetryAt(due) } else { WebhookOutcome::GiveUp }
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}

/// `Retry-After` is a number of seconds, or an HTTP date.
fn parse_retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    value.parse().ok().map(Duration::from_secs).or_else(|| {
        let seconds = OffsetDateTime::parse(value, &Rfc2822).ok()?.unix_timestamp();
        Some(Timestamp::from_millis(u64::try_from(seconds).ok()? * 1_000).since(now))
    })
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
