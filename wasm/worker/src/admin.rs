//! Carries a request to the core's admin API, and the API's operations to the Durable Objects.

use std::time::Duration;

use toolweir::Timestamp;
use toolweir::admin::{
    self, Api, Backend, Database, Fault, MAX_SERVER_BYTES, Row, SERVER_TIMEOUT, ServerRequest,
    ServerResponse, Statement,
};
use toolweir::gateway::{HeaderEdits, Target};
use toolweir::ledger::{self, Answer};
use wasm_bindgen::JsCast;
use worker::web_sys::{AbortSignal, Request, Response};
use worker::{Context, Result};

use crate::background::{self, Invocation};
use crate::body::BodyReader;
use crate::isolate::Isolate;
use crate::objects::fault;
use crate::timer::{Timer, now, within};
use crate::{http, js};

/// How long a read of the log may spend on sending this isolate's queued records first.
const FLUSH_TIME: Duration = Duration::from_secs(5);

pub(crate) async fn serve(
    isolate: &'static Isolate,
    request: &Request,
    path: &str,
    query: &str,
    context: Context,
) -> Result<Response> {
    let authorization = request.headers().get("authorization")?;
    let most = isolate.api.body_limit(path, authorization.as_deref());
    let time_limit = isolate.gateway.settings().body_timeout;
    let Some(body) = read_body(BodyReader::open(request)?, most, time_limit).await? else {
        return http::plain_text(408, "The body did not arrive within body_timeout_ms.\n");
    };
    let request = admin::Request {
        id: &format!("{:032x}", u128::from_le_bytes(js::random_bytes())),
        method: &request.method(),
        path,
        query,
        authorization: authorization.as_deref(),
        body: &body,
    };
    let response = isolate.api.handle(&ObjectBackend(isolate), request).await;
    if response.status == 200 && Api::may_store_version(path) {
        isolate.refresh(isolate.gateway.refresh(now())).await;
    }
    // A refresh takes a lease, which is to be released.
    background::drive(isolate, &Invocation::new(context));
    http::response(response.status, &response.headers, &response.body)
}

/// A body, or enough of it to tell that it is over `most` bytes; `None` if that came too late.
async fn read_body(
    body: Option<BodyReader>,
    most: usize,
    limit: Duration,
) -> Result<Option<Vec<u8>>> {
    let Some(mut body) = body else { return Ok(Some(Vec::new())) };
    let timer = Timer::after(limit);
    loop {
        let Some(result) = timer.race(&body.read()?).await else { return Ok(None) };
        if body.accept(result?)? || body.len() > most {
            return Ok(Some(body.bytes().to_vec()));
        }
    }
}

async fn call(
    isolate: &Isolate,
    request: &ServerRequest,
    target: &Target,
    credentials: &HeaderEdits,
) -> Result<Option<ServerResponse>> {
    let (init, headers) =
        (http::request_init(&request.method.into()), http::headers(&request.headers)?);
    http::edit(&headers, credentials)?;
    init.set_headers(&headers);
    init.set_signal(Some(&AbortSignal::timeout_with_f64(SERVER_TIMEOUT.as_millis() as f64)));
    if !request.body.is_empty() {
        init.set_body(&request.body.as_str().into());
    }
    let response: Response =
        within(SERVER_TIMEOUT, &isolate.fetch(target, &init)?).await?.unchecked_into();
    let (status, session) = (response.status(), response.headers().get("mcp-session-id")?);
    let body = response.body().map(|stream| BodyReader::of(&stream)).transpose()?;
    let body = read_body(body, MAX_SERVER_BYTES, SERVER_TIMEOUT).await?;
    Ok(body.filter(|it| it.len() <= MAX_SERVER_BYTES).map(|body| ServerResponse {
        status,
        session,
        body,
    }))
}

/// The Durable Objects, as the admin API's store.
pub(crate) struct ObjectBackend(pub(crate) &'static Isolate);

impl Database for ObjectBackend {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        self.0.objects.query(statement).await.map_err(fault)
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        self.0.objects.write(statements).await.map_err(fault)
    }
}

impl Backend for ObjectBackend {
    fn now(&self) -> Timestamp {
        now()
    }

    async fn apply(&self, request: &ledger::Request) -> Result<Answer, Fault> {
        self.0.objects.apply(request).await.map_err(fault)
    }

    /// A Worker cannot list its Durable Objects.
    async fn accounts(&self, _: &str, _: &str, _: usize) -> Result<Option<Vec<String>>, Fault> {
        Ok(None)
    }

    async fn call_server(&self, request: ServerRequest) -> Result<ServerResponse, Fault> {
        let (isolate, server) = (self.0, Some(&*request.server));
        // Another isolate may only just have registered the server.
        if isolate.gateway.target_of(server).is_none() {
            isolate.refresh(isolate.gateway.refresh(now())).await;
        }
        let (target, credentials) =
            isolate.gateway.target_of(server).ok_or_else(|| request.unreachable())?;
        // The runtime's errors may quote the URL.
        let called = call(isolate, &request, &target, &credentials).await;
        called
            .ok()
            .flatten()
            .ok_or(Fault("it did not answer in time, or its answer is too large".into()))
    }

    async fn flush_inbox(&self) -> Result<(), Fault> {
        let Isolate { gateway, objects, .. } = self.0;
        let deadline = now().after(FLUSH_TIME);
        while now() < deadline
            && let Some(batch) = gateway.next_batch()
        {
            let is_stored = objects.append(batch.records()).await;
            gateway.settle_batch(batch, is_stored);
            if !is_stored {
                break;
            }
        }
        Ok(())
    }
}
