//! Carries a request to the core's admin API, and the API's operations to the Durable Objects.

use std::time::Duration;

use toolweir::Timestamp;
use toolweir::admin::{self, Backend, Database, Fault, Row, Statement};
use toolweir::ledger::{self, Answer};
use worker::Result;
use worker::web_sys::{Request, Response};

use crate::body::BodyReader;
use crate::isolate::Isolate;
use crate::objects::fault;
use crate::timer::{Timer, now};
use crate::{http, js};

/// How long a read of the log may spend on sending this isolate's queued records first.
const FLUSH_TIME: Duration = Duration::from_secs(5);

pub(crate) async fn serve(
    isolate: &'static Isolate,
    request: &Request,
    path: &str,
    query: &str,
) -> Result<Response> {
    let Some(body) = read_body(request, isolate.gateway.settings().body_timeout).await? else {
        return http::plain_text(408, "The body did not arrive within body_timeout_ms.\n");
    };
    let authorization = request.headers().get("authorization")?;
    let request = admin::Request {
        id: &format!("{:032x}", u128::from_le_bytes(js::random_bytes())),
        method: &request.method(),
        path,
        query,
        authorization: authorization.as_deref(),
        body: &body,
    };
    let response = isolate.api.handle(&ObjectBackend(isolate), request).await;
    http::response(response.status, &response.headers, &response.body)
}

/// Enough of the body for the API to tell whether it is too large, or `None` if that came too late.
async fn read_body(request: &Request, limit: Duration) -> Result<Option<Vec<u8>>> {
    let Some(mut body) = BodyReader::open(request)? else { return Ok(Some(Vec::new())) };
    let timer = Timer::after(limit);
    loop {
        let Some(result) = timer.race(&body.read()?).await else { return Ok(None) };
        if body.accept(result?)? || body.len() > admin::MAX_BODY_BYTES {
            return Ok(Some(body.bytes().to_vec()));
        }
    }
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
