//! HTTP: the gateways' callouts, the admin API and its console, health and metrics.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, ORIGIN, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use toolweir::admin::{self, Backend, Fault};
use toolweir::ledger::{self, APPLY_PATH, AUDIT_PATH, Batch, WireError};

use crate::service::stopping;
use crate::{Ledger, metrics};

/// The environment variable that holds the token that gateways send.
pub const TOKEN_VARIABLE: &str = "TOOLWEIR_LEDGER_TOKEN";

const MAX_BODY_BYTES: usize = 8 << 20;
/// The most bytes, in all, of the callouts that are being read or wait for the database.
const MAX_BUFFERED_BYTES: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

const JSON: &str = "application/json";

struct App {
    ledger: Arc<Ledger>,
    gateway_token: String,
    /// One permit for each of [`MAX_BUFFERED_BYTES`].
    buffer_budget: Semaphore,
}

struct HttpError(StatusCode, String);

/// Every route of the service. Callouts need `gateway_token`, and the admin API an admin's token.
pub fn router(ledger: Arc<Ledger>, gateway_token: String) -> Router {
    let app = App { ledger, gateway_token, buffer_budget: Semaphore::new(MAX_BUFFERED_BYTES) };
    Router::new()
        .route(APPLY_PATH, post(apply))
        .route(AUDIT_PATH, post(audit))
        .route("/healthz", get(health))
        .route("/metrics", get(scrape))
        .fallback(admin_api)
        .with_state(Arc::new(app))
}

async fn apply(State(app): State<Arc<App>>, request: Request) -> Result<Response, HttpError> {
    let (body, budget) = app.read_callout(request).await?;
    let request = ledger::Request::decode(&body)?;
    drop(body);
    let request = app.ledger.api().admit(request).ok_or_else(|| {
        HttpError(
            StatusCode::FORBIDDEN,
            "only the admin API may do this, with an admin's token".into(),
        )
    })?;
    // Long polls have a limit of their own, and must not keep the budget from charges for so long.
    let _budget = request.wait().is_zero().then_some(budget);
    let answer = app.ledger.apply(request).await?;
    Ok(([(CONTENT_TYPE, JSON)], answer.encode()).into_response())
}

async fn audit(State(app): State<Arc<App>>, request: Request) -> Result<StatusCode, HttpError> {
    let (body, _budget) = app.read_callout(request).await?;
    app.ledger.store_records(Batch::decode(&body)?.records()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// This route needs no token, so the cause of a failure goes only to the log.
async fn health(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    match app.ledger.check_health().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database cannot be used\n"),
    }
}

async fn scrape(State(app): State<Arc<App>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], app.ledger.encode_metrics())
}

async fn admin_api(State(app): State<Arc<App>>, request: Request) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    if admin::is_sign_in_page(head.uri.path()) {
        return sign_in_page(&app.ledger, &head, &read_body(body, admin::MAX_BODY_BYTES).await?)
            .await;
    }
    if !admin::serves(head.uri.path()) {
        let message = "there is no such route; the console is at /admin/";
        return Err(HttpError(StatusCode::NOT_FOUND, message.into()));
    }
    let limit = app.ledger.api().body_limit(head.uri.path(), authorization(&head.headers));
    let body = read_body(body, limit).await?;
    let id = hex::encode(app.ledger.random()?.split_at(16).0);

    // A task of its own, so that an action of several steps is not left half done by a client that
    // hangs up.
    let handled = tokio::spawn(async move {
        let request = admin::Request {
            id: &id,
            method: head.method.as_str(),
            path: head.uri.path(),
            query: head.uri.query().unwrap_or_default(),
            authorization: authorization(&head.headers),
            body: &body,
        };
        app.ledger.api().handle(&*app.ledger, request).await
    });
    let answer = handled.await.map_err(|_| stopping())?;
    let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY);
    Ok((status, AppendHeaders(answer.headers), Body::from(answer.body)).into_response())
}

async fn sign_in_page(ledger: &Ledger, head: &Parts, body: &[u8]) -> Result<Response, HttpError> {
    let cookies =
        head.headers.get_all(COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    let request = admin::PageRequest {
        method: head.method.as_str(),
        path: head.uri.path(),
        query: head.uri.query().unwrap_or_default(),
        cookies: &Vec::from_iter(cookies).join("; "),
        origin: head.headers.get(ORIGIN).and_then(|origin| origin.to_str().ok()),
        body,
    };
    let page = ledger.api().sign_in_page(ledger, request).await;
    let status = StatusCode::from_u16(page.status).unwrap_or(StatusCode::BAD_GATEWAY);
    Ok((status, AppendHeaders(page.headers), Body::from(page.body)).into_response())
}

impl App {
    /// Authenticates a gateway, and only then reads its body. The permit is the body's share of the
    /// buffer budget.
    async fn read_callout(
        &self,
        request: Request,
    ) -> Result<(Bytes, SemaphorePermit<'_>), HttpError> {
        let sent = authorization(request.headers()).and_then(|value| value.split_once(' '));
        let is_gateway = sent.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.trim().as_bytes().ct_eq(self.gateway_token.as_bytes()).into()
        });
        if !is_gateway {
            self.ledger.metrics.unauthorized.inc();
            let message = format!("this needs the token in the ledger's {TOKEN_VARIABLE}");
            return Err(HttpError(StatusCode::UNAUTHORIZED, message));
        }

        // A body of unknown length reserves the largest size, and gives back what it did not use.
        let body = request.into_body();
        let reserved = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_BODY_BYTES as u64);
        let permit = self.buffer_budget.try_acquire_many(reserved as u32);
        let mut permit = permit.map_err(|_| Fault("too many bytes are waiting".into()))?;
        let body = read_body(body, MAX_BODY_BYTES).await?;
        drop(permit.split(permit.num_permits().saturating_sub(body.len())));
        Ok((body, permit))
    }
}

async fn read_body(body: Body, limit: usize) -> Result<Bytes, HttpError> {
    let too_large =
        || HttpError(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(HttpError(StatusCode::BAD_REQUEST, "the body was cut short".into())),
        Err(_) => Err(HttpError(StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into())),
    }
}

/// The `Authorization` header, unless there is none or more than one.
fn authorization(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let body = json!({ "error": message }).to_string();
        (status, challenge, [(CONTENT_TYPE, JSON)], body).into_response()
    }
}

impl From<WireError> for HttpError {
    fn from(error: WireError) -> Self {
        Self(StatusCode::BAD_REQUEST, error.to_string())
    }
}

impl From<Fault> for HttpError {
    fn from(fault: Fault) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, fault.to_string())
    }
}
