//! What an exchange keeps of a request whose head it has accepted.

use std::sync::Arc;

use super::inspection::OAuthState;
use crate::gateway::runtime::Block;
use crate::gateway::{Caller, Target, Upstream};
use crate::mcp::elicitation::UserAnswer;
use crate::mcp::{Cause, ListKind, Message, MessageKind, Refusal, RequestId};

pub(crate) struct AcceptedRequest {
    pub(crate) caller: Arc<Caller>,
    pub(crate) upstream: Arc<Upstream>,
    /// `None` unless the host routes by path.
    pub(crate) target: Option<Target>,
    pub(crate) meta: RequestMeta,
    /// Set if the gateway signs in to the server.
    pub(crate) oauth: Option<Box<OAuthState>>,
}

/// What the request's head said.
#[derive(Default)]
pub(crate) struct RequestMeta {
    pub(crate) method: Method,
    /// Its `Origin`, which is an allowed one.
    pub(crate) origin: Option<String>,
    /// Whether it is a request of MCP 2026-07-28 or later.
    pub(crate) is_modern: bool,
    /// A fingerprint of its session's id.
    pub(crate) session: Option<String>,
    pub(crate) mcp_method: Option<Vec<u8>>,
    pub(crate) mcp_name: Option<Vec<u8>>,
    /// Whether its path has the server's name.
    pub(crate) names_server: bool,
    /// Why the head went to the server without its credentials. Such a request is denied.
    pub(crate) head_block: Option<Block>,
    /// Set if it came over stdio, and has no head.
    pub(crate) stdio: Option<Box<StdioMeta>>,
}

/// What a stdio connection knows of a request beyond its body.
#[derive(Default)]
pub(crate) struct StdioMeta {
    /// Whether its legacy client has said that it shows forms.
    pub(crate) shows_forms: bool,
    /// What that client's user has said to this call.
    pub(crate) answer: Option<UserAnswer>,
    /// A sentence to end a denial with.
    pub(crate) notice: Option<Arc<str>>,
}

#[derive(Clone, Copy, Default, Eq, PartialEq)]
pub(crate) enum Method {
    #[default]
    Post,
    Get,
    Delete,
}

/// What the request's body said. The default is that of a request with no body.
#[derive(Default)]
pub(super) struct MessageMeta {
    /// The id that an answer must carry, if one is due.
    pub(super) id: Option<RequestId>,
    pub(super) tool: Option<String>,
    pub(super) asks_for_task: bool,
    /// Whether a policy has a say in it. It has none in the protocol's own traffic.
    pub(super) is_governed: bool,
    /// `None` until a message has been read.
    pub(super) expects: Option<Expects>,
}

/// What the server will answer with.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Expects {
    List(ListKind),
    /// Notifications, for as long as the client stays.
    Stream,
    Answer,
    Nothing,
}

impl RequestMeta {
    /// True for a GET with no session, which may be the old HTTP+SSE transport. Only the server's
    /// first event can confirm that.
    pub(super) fn may_be_old_transport(&self) -> bool {
        self.method == Method::Get && self.session.is_none()
    }

    /// Whether no other request's answer can pass for this one's. In a legacy session over HTTP one
    /// can, since an answer may come on any stream.
    pub(super) fn gets_own_answer(&self) -> bool {
        self.is_modern || self.stdio.is_some()
    }

    pub(super) fn notice(&self) -> Option<&str> {
        self.stdio.as_ref()?.notice.as_deref()
    }

    /// What the client's user has said to a question of ours about this call.
    pub(super) fn user_answer(&self, message: &Message<'_>) -> Option<UserAnswer> {
        match message.kind {
            MessageKind::Tool { .. } if self.is_modern => UserAnswer::in_request(message),
            _ => self.stdio.as_ref()?.answer.clone(),
        }
    }

    /// Whether the client can put a question to its user. Before MCP 2026-07-28 the gateway has a
    /// way to send one only on stdio.
    pub(super) fn client_can_ask(&self, message: &Message<'_>) -> bool {
        match self.is_modern {
            true => message.client_shows_forms(),
            false => self.stdio.as_ref().is_some_and(|stdio| stdio.shows_forms),
        }
    }

    /// Reports `resources/subscribe` in a modern request as a removed method, not as bad parameters.
    pub(super) fn name_removed_method(&self, refusal: Refusal) -> Refusal {
        let is_removed =
            self.is_modern && self.mcp_method.as_deref() == Some(b"resources/subscribe");
        if !is_removed || refusal.cause != Cause::InvalidParams {
            return refusal;
        }
        let message =
            "This version of MCP has subscriptions/listen in place of resources/subscribe.";
        Refusal { id: refusal.id, ..Refusal::new(Cause::RemovedMethod, message) }
    }
}

impl MessageMeta {
    /// What is known before the body has come.
    pub(super) fn unread(method: Method) -> Self {
        Self { expects: (method == Method::Get).then_some(Expects::Stream), ..Self::default() }
    }

    pub(super) fn of(message: &Message<'_>) -> Self {
        let expects = match message.method.as_deref().and_then(ListKind::of_method) {
            Some(kind) => Expects::List(kind),
            None if matches!(message.kind, MessageKind::Listen(_)) => Expects::Stream,
            None if message.request_id().is_some() => Expects::Answer,
            None => Expects::Nothing,
        };
        let tool = match &message.kind {
            MessageKind::Tool { name, .. } => Some(name.to_string()),
            _ => None,
        };
        Self {
            id: message.request_id().cloned(),
            asks_for_task: tool.is_some() && message.asks_for_task(),
            tool,
            is_governed: !matches!(message.kind, MessageKind::Protocol),
            expects: Some(expects),
        }
    }
}
