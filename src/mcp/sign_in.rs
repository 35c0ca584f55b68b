//! Sending the client's user to sign in to a server, by URL elicitation.

use serde_json::json;

use super::elicitation::ROUND_KEYS;
use super::{Message, MessageKind, RequestId, reply};

/// Our key in `inputRequests`, and our `requestState`.
const KEY: &str = "toolweir/sign-in";
/// The error of MCP 2025-11-25 that has a URL for the user to open.
const URL_ELICITATION_REQUIRED: i32 = -32042;

/// How a request's client can be given a link, beyond the text of a denial.
#[derive(Clone, Copy)]
pub(crate) enum Prompt {
    None,
    InputRequired,
    LegacyError,
}

/// What the user did with the link, as a request that is sent again says.
#[derive(Clone, Copy)]
pub(crate) enum Retry {
    Accepted,
    Declined,
}

pub(crate) struct Question<'a> {
    pub(crate) id: Option<&'a RequestId>,
    pub(crate) request_id: &'a str,
    pub(crate) server: &'a str,
    pub(crate) link: &'a str,
    /// The denial, for a client that shows only an error's message.
    pub(crate) text: &'a str,
}

impl Prompt {
    pub(crate) fn for_request(message: &Message<'_>, is_modern: bool) -> Self {
        // A round of the server's own has a `requestState`, which ours would replace.
        let is_first_round = message.round().is_none() || Retry::in_request(message).is_some();
        let opens_urls = || {
            let modes = message.client_capabilities()?.get("elicitation").ok()??;
            modes.get("url").ok()?
        };
        match message.kind {
            MessageKind::Tool { .. } if !is_modern => Self::LegacyError,
            MessageKind::Tool { .. } if is_first_round && opens_urls().is_some() => {
                Self::InputRequired
            }
            _ => Self::None,
        }
    }
}

impl Retry {
    pub(crate) fn in_request(message: &Message<'_>) -> Option<Self> {
        let [state, responses] = message.params?.get_each(ROUND_KEYS).ok()?;
        state?.as_str().filter(|state| state == KEY)?;
        let action = || responses?.get(KEY).ok()??.get("action").ok()??.as_str();
        Some(if action().is_none_or(|it| it == "accept") { Self::Accepted } else { Self::Declined })
    }
}

impl Question<'_> {
    /// The response that asks it, unless a plain denial is all that can be sent.
    pub(crate) fn ask(&self, prompt: Prompt, retry: Option<Retry>) -> Option<String> {
        let Self { id, request_id, server, link, text } = self;
        let message = format!("Sign in to {server}, so that Toolweir can call it for you.");
        let outcome = match (prompt, retry) {
            (Prompt::None, _) | (_, Some(Retry::Declined)) => return None,
            (Prompt::LegacyError, _) => {
                let asked = json!({"mode": "url", "elicitationId": request_id, "url": link, "message": message});
                let data = json!({"elicitations": [asked]});
                ("error", json!({"code": URL_ELICITATION_REQUIRED, "message": text, "data": data}))
            }
            // The user has the link, and the client is only to try again.
            (Prompt::InputRequired, Some(Retry::Accepted)) => {
                ("result", json!({"resultType": "input_required", "requestState": KEY}))
            }
            (Prompt::InputRequired, None) => {
                let params = json!({"mode": "url", "url": link, "message": message});
                let requests = json!({KEY: {"method": "elicitation/create", "params": params}});
                (
                    "result",
                    json!({"resultType": "input_required", "inputRequests": requests, "requestState": KEY}),
                )
            }
        };
        Some(reply::envelope(*id, &format!(r#""{}":{}"#, outcome.0, outcome.1)))
    }
}
