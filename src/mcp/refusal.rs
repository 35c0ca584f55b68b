//! Why a request is turned away without being judged.

use super::RequestId;

/// A request that is not judged, because it cannot be read in only one way or may not be made.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) cause: Cause,
    pub(crate) message: String,
    /// The JSON-RPC id, if the body could be read that far.
    pub(crate) id: Option<RequestId>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Cause {
    NotJson,
    Ambiguous,
    InvalidMessage,
    InvalidParams,
    HeaderMismatch,
    UnexpectedBody,
    Query,
    OldTransport,
    RemovedMethod,
    Unauthenticated,
    SeveralGrants,
    UnknownSession,
    Origin,
    UnknownServer,
    HttpMethod,
    BodyTimeout,
    TooLarge,
    MediaType,
    Overloaded,
    ServerUnavailable,
    VersionUnknown,
    TokenRejected,
    Cancelled,
    OutOfTurn,
}

impl Refusal {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), id: None }
    }

    pub(crate) fn empty_body() -> Self {
        Self::new(Cause::NotJson, "The body is empty.")
    }

    pub(crate) fn unexpected_body() -> Self {
        Self::new(Cause::UnexpectedBody, "A GET or a DELETE must have no body.")
    }

    pub(crate) fn overloaded() -> Self {
        let message = "The gateway holds too many requests, or too many of this caller's \
                       (max_buffered_bytes): retry shortly.";
        Self::new(Cause::Overloaded, message)
    }

    pub(crate) fn expired() -> Self {
        Self::new(Cause::Unauthenticated, "The caller's grant or token has expired.")
    }

    pub(crate) fn revoked() -> Self {
        Self::new(Cause::Unauthenticated, "The caller's grant or token has been revoked.")
    }

    pub(crate) fn version_unknown() -> Self {
        let message = "The gateway has not been able to get and load its live config, so the call \
            has not run: retry later.";
        Self::new(Cause::VersionUnknown, message)
    }

    /// A host has called the exchange's steps in the wrong order.
    pub(crate) fn out_of_turn() -> Self {
        Self::new(Cause::OutOfTurn, "The gateway could not judge this request.")
    }
}

impl Cause {
    pub(crate) fn status(self) -> u16 {
        self.facts().0
    }

    /// The JSON-RPC error code.
    pub(crate) fn code(self) -> i32 {
        self.facts().1
    }

    /// Whether a refusal's message may quote the request, and so must stay out of audit records.
    pub(crate) fn may_quote_request(self) -> bool {
        !matches!(
            self,
            Self::Unauthenticated
                | Self::SeveralGrants
                | Self::UnknownSession
                | Self::Origin
                | Self::OldTransport
                | Self::HttpMethod
                | Self::UnexpectedBody
                | Self::BodyTimeout
                | Self::TooLarge
                | Self::Overloaded
                | Self::VersionUnknown
                | Self::TokenRejected
        )
    }

    /// The name in audit records.
    pub(crate) fn name(self) -> &'static str {
        self.facts().2
    }

    fn facts(self) -> (u16, i32, &'static str) {
        match self {
            Self::NotJson => (400, -32700, "not_json"),
            Self::Ambiguous => (400, -32600, "ambiguous"),
            Self::InvalidMessage => (400, -32600, "invalid_message"),
            Self::InvalidParams => (400, -32602, "invalid_params"),
            Self::HeaderMismatch => (400, -32020, "header_mismatch"),
            Self::UnexpectedBody => (400, -32600, "unexpected_body"),
            Self::Query => (400, -32600, "query"),
            Self::OldTransport => (400, -32600, "old_transport"),
            Self::Unauthenticated => (401, -32600, "unauthenticated"),
            Self::RemovedMethod => (404, -32601, "removed_method"),
            Self::SeveralGrants => (403, -32600, "several_grants"),
            Self::UnknownSession => (404, -32600, "unknown_session"),
            Self::Origin => (403, -32600, "origin"),
            Self::UnknownServer => (404, -32600, "unknown_server"),
            Self::HttpMethod => (405, -32600, "http_method"),
            Self::BodyTimeout => (408, -32600, "body_timeout"),
            Self::TooLarge => (413, -32600, "too_large"),
            Self::MediaType => (415, -32600, "media_type"),
            Self::Overloaded => (503, -32603, "overloaded"),
            Self::ServerUnavailable => (503, -32603, "server_unavailable"),
            Self::VersionUnknown => (503, -32603, "version_unknown"),
            Self::TokenRejected => (502, -32603, "token_rejected"),
            Self::Cancelled => (499, -32800, "cancelled"),
            Self::OutOfTurn => (500, -32603, "internal"),
        }
    }
}
