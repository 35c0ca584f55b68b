//! HTTP calls to `toolweir ledger`, which replicas share. Envoy never retries one.

use std::time::Duration;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, MapType};
use toolweir::ledger::{APPLY_PATH, AUDIT_PATH, Answer, Batch, Request};

/// Tells which call a response is for.
pub(crate) type Token = u32;

pub(crate) struct Ledger {
    pub(crate) cluster: String,
    pub(crate) authorization: String,
    pub(crate) timeout: Duration,
}

impl Ledger {
    /// `None` if it could not be sent at all.
    pub(crate) fn send(&self, request: &Request) -> Option<Token> {
        self.post(APPLY_PATH, &request.encode())
    }

    pub(crate) fn send_batch(&self, batch: &Batch) -> Option<Token> {
        self.post(AUDIT_PATH, &batch.encode())
    }

    fn post(&self, path: &str, body: &str) -> Option<Token> {
        let headers = vec![
            (":method", "POST"),
            (":path", path),
            (":authority", "toolweir-ledger"),
            ("authorization", &self.authorization),
            ("content-type", "application/json"),
        ];
        hostcalls::dispatch_http_call(
            &self.cluster,
            headers,
            Some(body.as_bytes()),
            Vec::new(),
            self.timeout,
        )
        .ok()
    }
}

/// What Envoy tells of the response that is being delivered.
#[derive(Clone, Copy)]
pub(crate) struct Response {
    pub(crate) token: Token,
    /// A response that was cut off has none.
    pub(crate) headers: usize,
    pub(crate) body_size: usize,
}

impl Response {
    pub(crate) fn status(self) -> Option<u16> {
        let status =
            || hostcalls::get_map_value_bytes(MapType::HttpCallResponseHeaders, ":status").ok()?;
        str::from_utf8(&(self.headers > 0).then(status)??).ok()?.parse().ok()
    }

    pub(crate) fn answer(self) -> Option<Answer> {
        let body =
            || hostcalls::get_buffer(BufferType::HttpCallResponseBody, 0, self.body_size).ok()?;
        Answer::decode(&(self.status() == Some(200)).then(body)??).ok()
    }
}
