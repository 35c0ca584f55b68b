//! Carries a request to the core's admin API, and the API's operations to the Durable Objects.

use std::time::Duration;

use toolweir::Timestamp;
use toolweir::admin::{
    self, Api, Backend, Database, Fault, MAX_SERVER_BYTES, Row, SERVER_TIMEOUT, ServerRequest,
    ServerResponse, Statement, WebRequest, WebResponse,
};
use toolweir::gateway::{HeaderEdits, Target};
use toolweir::ledger::{self, Answer};
use wasm_bindgen::JsCast;
use worker::web_sys::{Request, Response};
use worker::{Context, Delay, Result};

use crate::background::{self, Invocation};
use crate::body::{BodyReader, read_up_to};
use crate::isolate::Isolate;
use crate::objects::fault;
use crate::timer::{now, within};
use crate::{http, js, web};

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
    let Some(body) = read_up_to(BodyReader::open(request)?, most, time_limit).await? else {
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

pub(crate) async fn sign_in_page(
    isolate: &'static Isolate,
    request: &Request,
    path: &str,
    query: &str,
) -> Result<Response> {
    let (headers, time_limit) = (request.headers(), isolate.gateway.settings().body_timeout);
    let body = read_up_to(BodyReader::open(request)?, admin::MAX_BODY_BYTES, time_limit).await?;
    let origin = headers.get("origin")?;
    let request = admin::PageRequest {
        method: &request.method(),
        path,
        query,
        cookies: &headers.get("cookie")?.unwrap_or_default(),
        origin: origin.as_deref(),
        body: &body.unwrap_or_default(),
    };
    let page = isolate.api.sign_in_page(&ObjectBackend(isolate), request).await;
    http::response(page.status, &page.headers, &page.body)
}

async fn call(
    isolate: &Isolate,
    request: &ServerRequest,
    target: &Target,
    credentials: &HeaderEdits,
) -> Result<ServerResponse> {
    let own = request.headers.iter().map(|(name, value)| (*name, &**value));
    let credentials = credentials.iter().filter_map(|(name, value)| Some((name, value?)));
    let headers = Vec::from_iter(own.chain(credentials));
    let init = web::request(request.method, &headers, &request.body, SERVER_TIMEOUT)?;
    let response: Response =
        within(SERVER_TIMEOUT, &isolate.fetch(target, &init)?).await?.unchecked_into();
    Ok(ServerResponse {
        status: response.status(),
        session: response.headers().get("mcp-session-id")?,
        body: web::whole_body(&response, MAX_SERVER_BYTES, SERVER_TIMEOUT).await?,
    })
}

/// The runtime's errors may quote the URL.
fn no_answer(_: worker::Error) -> Fault {
    Fault("it did not answer in time, or its answer is too large".into())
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
        let called = call(isolate, &request, &target, &credentials).await;
        called.map_err(no_answer)
    }

    async fn fetch(&self, request: WebRequest) -> Result<WebResponse, Fault> {
        web::fetch(&request).await.map_err(no_answer)
    }

    async fn sleep(&self, time: Duration) {
        Delay::from(time).await;
    }

    fn random(&self) -> Result<[u8; 32], Fault> {
        Ok(js::random_bytes())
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
