//! HTTP calls to `toolweir ledger`, which replicas share, and to an OTLP collector. Envoy never retries one.

use std::time::Duration;

use toolweir::gateway::Export;
use toolweir::ledger::{APPLY_PATH, AUDIT_PATH, Answer, Batch, Request};

use crate::host::{self, Buffer, Headers, Token};

pub(crate) struct Ledger {
    pub(crate) cluster: String,
    pub(crate) authorization: String,
    pub(crate) timeout: Duration,
}

/// The ledger's response to a callout.
pub(crate) struct Response {
    /// `None` if the response was cut off.
    pub(crate) status: Option<u16>,
    pub(crate) answer: Option<Answer>,
}

impl Ledger {
    /// Gives `None` if the request could not be sent at all.
    pub(crate) fn send(&self, request: &Request) -> Option<Token> {
        self.post(APPLY_PATH, &request.encode(), request.wait())
    }

    pub(crate) fn send_batch(&self, batch: &Batch) -> Option<Token> {
        self.post(AUDIT_PATH, &batch.encode(), Duration::ZERO)
    }

    fn post(&self, path: &str, body: &str, wait: Duration) -> Option<Token> {
        let headers = [
            (":method", "POST"),
            (":path", path),
            (":authority", "toolweir-ledger"),
            ("authorization", &self.authorization),
            ("content-type", "application/json"),
        ];
        host::callout(&self.cluster, &headers, body, self.timeout + wait)
    }
}

pub(crate) fn post_export(export: &Export, body: &str) -> Option<Token> {
    let ((cluster, authority), path) = (export.route(), export.path());
    let head = [(":method", "POST"), (":path", &*path), (":authority", authority)];
    host::callout(cluster, &[&head[..], &export.headers()].concat(), body, Export::TIMEOUT)
}

impl Response {
    /// Reads the response that Envoy is delivering.
    pub(crate) fn read(header_count: usize, body_size: usize) -> Self {
        let status = (header_count > 0).then(|| host::headers(Headers::Callout).number(":status"));
        let status = status.flatten();
        let body = (status == Some(200)).then(|| host::read(Buffer::CalloutBody, 0, body_size));
        Self { status, answer: body.and_then(|body| Answer::decode(&body).ok()) }
    }
}
