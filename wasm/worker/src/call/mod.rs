//! One MCP request: turns the runtime's promises and streams into the steps of an exchange.

mod response;
mod stream;
mod waiter;

use std::rc::Rc;
use std::time::Duration;

pub(crate) use stream::OpenStreams;
use toolweir::gateway::{
    Exchange, HeaderEdits, Interrupt, Opening, Permit, Reply, RequestHead, Step, Target,
};
use toolweir::ledger::{self, Answer};
use waiter::Waiter;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Promise, Uint8Array};
use worker::web_sys::{Headers, Request, Response};
use worker::{Context, Error, Result};

use crate::background::Invocation;
use crate::body::BodyReader;
use crate::http::{self, HeaderLines};
use crate::isolate::Isolate;
use crate::promise::outcome_of;
use crate::timer::{now, timed_out};
use crate::{background, js, log_error, objects};

/// A body that states a length up to this is read in one step.
const SMALL_BODY_BYTES: usize = 128 << 10;
/// A refused client that sends nothing for this long gets its reply, as it may be waiting for one.
const DRAIN_PAUSE: Duration = Duration::from_secs(2);

pub(crate) async fn serve(
    isolate: &'static Isolate,
    request: Request,
    target: &str,
    context: Context,
) -> Result<Response> {
    if let first @ Some(_) =
        isolate.gateway.is_live().then(|| isolate.gateway.refresh_if_due(now())).flatten()
    {
        Box::pin(isolate.refresh(first)).await;
    }
    let method = request.method();
    let headers = HeaderLines::of(&request.headers());
    let mut head = RequestHead::new(method.as_bytes(), target.as_bytes(), headers.iter());
    let claims = match isolate.gateway.issuers() {
        [] => None,
        _ => Box::pin(isolate.verifier.claims(isolate.gateway.bearer_token(&head))).await,
    };
    if let Some(claims) = &claims {
        head.add_claims(claims);
    }
    let began = now();
    let (exchange, opening) = isolate.gateway.begin(&head, began);
    drop(head);

    let waiter = Waiter::new(isolate, Invocation::new(context), request.signal(), began);
    let mut call = Call { isolate, request, method, headers, exchange, waiter, body: None };
    match opening {
        Opening::Reply(reply) => call.reply_early(&reply).await,
        Opening::Bypass(edits) => {
            let response = call.bypass(&edits).await;
            call.finish_with(response.map_err(Stop::Failed))
        }
        Opening::Inspect(edits) => match call.read_body().await {
            Ok(body) => match call.decide_and_forward(body, &edits).await {
                Ok(upstream) => call.respond(upstream),
                Err(stop) => call.finish_with(Err(stop)),
            },
            Err(Stop::Reply(reply)) => call.reply_early(&reply).await,
            Err(stop) => call.finish_with(Err(stop)),
        },
    }
}

/// Every path through a call ends in [`Self::finish`], which writes its audit line.
struct Call {
    isolate: &'static Isolate,
    request: Request,
    method: String,
    headers: HeaderLines,
    exchange: Exchange,
    waiter: Waiter,
    /// The request's body, while some of it is read and the rest is not.
    body: Option<BodyReader>,
}

/// Why a call goes no further.
enum Stop {
    Reply(Reply),
    ClientLeft,
    Failed(Error),
}

impl Call {
    /// Has a request decided, sends it on, and gives the head of the server's response.
    async fn decide_and_forward(
        &mut self,
        body: Uint8Array,
        edits: &HeaderEdits,
    ) -> Result<Response, Stop> {
        let permit = self.decide(&body).await?;
        if self.method == "GET" {
            self.wake_earlier_stream().await;
        }
        let body = permit.body().map_or(body, Into::into);
        let body = if body.length() > 0 { body.into() } else { JsValue::NULL };
        let response = match self.fetch_upstream(permit.target(), &[edits, permit.headers()], &body)
        {
            Ok(response) => self.wait(&response).await,
            Err(error) => Err(error.into()),
        };
        match response.map(JsCast::unchecked_into) {
            Ok(response) if !response::is_cloudflare_error(&response) => return Ok(response),
            Ok(error_page) => http::discard(&error_page),
            Err(Stop::Failed(_)) if !self.waiter.has_client_left() => {}
            Err(stop) => return Err(stop),
        }
        Err(Stop::Reply(self.exchange.upstream_failed()))
    }

    async fn bypass(&mut self, edits: &HeaderEdits) -> Result<Response> {
        let body = self.request.body().map_or(JsValue::NULL, Into::into);
        let response = self.fetch_upstream(self.exchange.target(), &[edits], &body)?;
        Ok(outcome_of(&response).await?.unchecked_into())
    }

    async fn read_body(&mut self) -> Result<Uint8Array, Stop> {
        let stated = self.headers.get("content-length").and_then(|length| length.parse().ok());
        if let Some(length @ ..=SMALL_BODY_BYTES) = stated {
            self.exchange.buffer(length).map_err(Stop::Reply)?;
            let bytes = self.request.array_buffer().map_err(Error::from)?;
            return Ok(Uint8Array::new(&self.wait(&bytes).await?));
        }
        let Some(mut body) = BodyReader::open(&self.request)? else {
            return Ok(Uint8Array::new_with_length(0));
        };
        loop {
            let read = body.read()?;
            if body.accept(self.wait(&read).await?)? {
                return Ok(body.bytes());
            }
            if let Err(reply) = self.exchange.buffer(body.len()) {
                self.body = Some(body);
                return Err(Stop::Reply(reply));
            }
        }
    }

    /// Sends a reply that the core gave before it had the request's whole body.
    async fn reply_early(mut self, reply: &Reply) -> Result<Response> {
        self.drain().await;
        let isolate = self.isolate;
        // After a quiet spell the core asks the ledger for a lease, which must cover this record
        // before the client has its reply.
        let (requests, _) = self.finish();
        isolate.objects.apply_all(&requests).await;
        http::reply(reply)
    }

    /// Reads and drops the rest of a refused body. A client that is still sending when the
    /// connection closes gets a reset, and never sees the reply.
    async fn drain(&mut self) -> Option<()> {
        let deadline = self.exchange.poll_timeout()?;
        let mut body = self.body.take().or_else(|| BodyReader::open(&self.request).ok()?)?;
        body.clear();
        let mut room = self.exchange.drain_limit();
        while room > 0 {
            let deadline = deadline.min(now().after(DRAIN_PAUSE));
            let result = self.waiter.until(&body.read().ok()?, deadline).await?;
            if body.accept(result.ok()?).ok()? {
                break;
            }
            room = room.saturating_sub(body.clear());
        }
        Some(())
    }

    async fn decide(&mut self, body: &Uint8Array) -> Result<Permit, Stop> {
        let mut step = self.exchange.judge(&body.to_vec(), now());
        loop {
            self.waiter.drive_background();
            let answer = match step {
                Step::Forward(permit) => return Ok(permit),
                Step::Reply(reply) => return Err(Stop::Reply(reply)),
                Step::Ledger(request) => self.ask_ledger(&request).await,
                Step::Wait(duration) => {
                    self.waiter.watch_client();
                    self.waiter.sleep(duration).await;
                    None
                }
            };
            // To the core, no answer means a pause that is over, or a request that has failed.
            step = self.exchange.resume(answer, now());
            // No further request goes to the ledger for a client that has left.
            if matches!(step, Step::Ledger(_) | Step::Wait(_)) && self.waiter.has_client_left() {
                return Err(Stop::ClientLeft);
            }
        }
    }

    /// Sends an operation once. Only a long poll is abandoned if the client leaves: the answer to
    /// any other says what must be refunded.
    async fn ask_ledger(&mut self, request: &ledger::Request) -> Option<Answer> {
        let objects = &self.isolate.objects;
        let limit = objects.time_limit(request);
        let answer = match objects.start(request) {
            Ok(answer) if request.wait() > Duration::ZERO => {
                self.waiter.watch_client();
                let answer = self.waiter.until(&answer, now().after(limit)).await;
                if answer.is_none() && self.waiter.has_client_left() {
                    return None;
                }
                answer.unwrap_or_else(|| Err(timed_out(limit)))
            }
            Ok(answer) => crate::timer::within(limit, &answer).await,
            Err(error) => Err(error),
        };
        objects::logged(request, answer.and_then(objects::read_answer))
    }

    fn fetch_upstream(
        &self,
        target: Option<&Target>,
        edits: &[&HeaderEdits],
        body: &JsValue,
    ) -> Result<Promise> {
        let target = target.ok_or("the server has no URL")?;
        let mut headers = self.request.headers();
        if !edits.iter().all(|edits| http::is_empty(edits)) {
            headers = Headers::new_with_headers(&headers)?;
            edits.iter().try_for_each(|edits| http::edit(&headers, edits))?;
        }
        let init = http::request_init(&self.request.unchecked_ref::<js::HasMethod>().method());
        init.set_headers(&headers);
        init.set_body(body);
        init.set_signal(Some(self.waiter.signal()));
        self.isolate.fetch(target, &init)
    }

    /// Waits for the request's body or the response's head, unless the core ends the wait.
    async fn wait(&mut self, work: &Promise) -> Result<JsValue, Stop> {
        loop {
            if let Some(settled) = self.waiter.race(work, self.exchange.poll_timeout()).await {
                return Ok(settled?);
            }
            if self.waiter.has_client_left() {
                return Err(Stop::ClientLeft);
            }
            if let Some(Interrupt::Reply(reply)) = self.exchange.handle_timeout(now()) {
                return Err(Stop::Reply(reply));
            }
        }
    }

    /// Finishes the call, and gives what its client gets.
    fn finish_with(self, outcome: Result<Response, Stop>) -> Result<Response> {
        let response = match outcome {
            Ok(response) => Ok(response),
            Err(Stop::Reply(reply)) => http::reply(&reply),
            Err(stop) => {
                if let Stop::Failed(error) = stop
                    && !self.waiter.has_client_left()
                {
                    log_error("a request failed", error);
                }
                http::plain_text(500, "Toolweir could not handle this request.\n")
            }
        };
        self.finish_in_background();
        response
    }

    /// Finishes the call, and leaves what remains for the ledger to be sent behind the response.
    fn finish_in_background(self) {
        let isolate = self.isolate;
        let (requests, invocation) = self.finish();
        if !requests.is_empty() {
            invocation.spawn(async move { isolate.objects.apply_all(&requests).await });
        }
    }

    /// Writes the audit line, and gives the requests that are still to be sent to the ledger.
    fn finish(self) -> (Vec<ledger::Request>, Rc<Invocation>) {
        let ending = self.exchange.finish(now());
        if let Some(record) = ending.record {
            worker::web_sys::console::log_1(&record.to_json().into());
        }
        let invocation = self.waiter.into_invocation();
        background::drive(self.isolate, &invocation);
        ending.flush.into_iter().for_each(|flush| invocation.spawn(crate::web::export(flush)));
        (ending.requests, invocation)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
