//! HTTP: the gateways' callouts, the admin API and its console, health and metrics.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post};
use futures::StreamExt;
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::sync::{Semaphore, SemaphorePermit};
use toolweir::admin::{self, Fault};
use toolweir::ledger::{self, APPLY_PATH, AUDIT_PATH, Batch, WireError};

use super::service::Service;
use super::{TOKEN_VARIABLE, now};

const MAX_BODY_BYTES: usize = 8 << 20;
/// Of all the callouts that are being read or wait for the database.
const MAX_HELD_BYTES: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

const JSON: &str = "application/json";

struct App {
    service: Arc<Service>,
    token: String,
    room: Semaphore,
}

struct Refusal(StatusCode, String);

pub(super) fn router(service: Arc<Service>, token: String) -> Router {
    Router::new()
        .route(APPLY_PATH, post(apply))
        .route(AUDIT_PATH, post(audit))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .fallback(administer)
        .with_state(Arc::new(App { service, token, room: Semaphore::new(MAX_HELD_BYTES) }))
}

async fn apply(State(app): State<Arc<App>>, request: Request) -> Result<Response, Refusal> {
    let (body, _room) = app.admit(request).await?;
    let answer = app.service.submit(ledger::Request::decode(&body)?).await?;
    Ok(([(CONTENT_TYPE, JSON)], answer.encode()).into_response())
}

async fn audit(State(app): State<Arc<App>>, request: Request) -> Result<StatusCode, Refusal> {
    let (body, _room) = app.admit(request).await?;
    app.service.deposit(Batch::decode(&body)?.records()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Anyone may ask, so the cause of a failure is left to the log.
async fn health(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    let checked = app.service.check().await;
    app.service.note("health checks", &checked);
    match checked {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database cannot be used\n"),
    }
}

async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let page = app.service.metrics.page(app.service.queued());
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], page)
}

async fn administer(State(app): State<Arc<App>>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    if !admin::serves(head.uri.path()) {
        let message = "there is no such route; the console is at /admin/";
        return Err(Refusal(StatusCode::NOT_FOUND, message.into()));
    }
    let body = read(body, admin::MAX_BODY_BYTES).await?;

    // A task of its own, so that an action of several steps is not left half done by a client that
    // hangs up.
    let handled = tokio::spawn(async move {
        let request = admin::Request {
            id: &request_id(),
            method: head.method.as_str(),
            path: head.uri.path(),
            query: head.uri.query().unwrap_or_default(),
            authorization: authorization(&head.headers),
            body: &body,
        };
        app.service.api.handle(&*app.service, request).await
    });
    let answer = handled.await.map_err(|_| Fault("the ledger is stopping".into()))?;
    let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY);
    Ok((status, AppendHeaders(answer.headers), Body::from(answer.body)).into_response())
}

impl App {
    /// Reads the body of a gateway's callout, but no byte of anyone else's.
    async fn admit(&self, request: Request) -> Result<(Bytes, SemaphorePermit<'_>), Refusal> {
        let sent = authorization(request.headers()).and_then(|value| value.split_once(' '));
        let is_gateway = sent.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.trim().as_bytes().ct_eq(self.token.as_bytes()).into()
        });
        if !is_gateway {
            self.service.metrics.unauthorized.add(1);
            let message = format!("this needs the token in the ledger's {TOKEN_VARIABLE}");
            return Err(Refusal(StatusCode::UNAUTHORIZED, message));
        }

        let body = request.into_body();
        let mut length = body.size_hint().upper().unwrap_or(MAX_BODY_BYTES as u64);
        length = length.min(MAX_BODY_BYTES as u64);
        let room = self.room.try_acquire_many(length as u32);
        let mut room = room.map_err(|_| Fault("too many bytes are waiting".into()))?;
        let body = read(body, MAX_BODY_BYTES).await?;
        drop(room.split(room.num_permits().saturating_sub(body.len())));
        Ok((body, room))
    }
}

async fn read(body: Body, most: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {most} bytes"));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let whole = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let cut = |_| Refusal(StatusCode::BAD_REQUEST, "the body was cut short".into());
            bytes.extend_from_slice(&chunk.map_err(cut)?);
            if bytes.len() > most {
                return Err(too_large());
            }
        }
        Ok(bytes.into())
    };
    let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into());
    tokio::time::timeout(BODY_TIMEOUT, whole).await.map_err(late)?
}

/// Two such headers are as good as none.
fn authorization(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// Every `RandomState` has keys of its own, which start from the system's randomness.
fn request_id() -> String {
    let half = || RandomState::new().hash_one(now().as_millis());
    format!("{:016x}{:016x}", half(), half())
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let body = json!({ "error": message }).to_string();
        (status, challenge, [(CONTENT_TYPE, JSON)], body).into_response()
    }
}

impl From<WireError> for Refusal {
    fn from(error: WireError) -> Self {
        Self(StatusCode::BAD_REQUEST, error.to_string())
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, fault.to_string())
    }
}
