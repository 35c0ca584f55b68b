//! One MCP request: turns hyper's bodies and the ledger's answers into the steps of an exchange.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use futures::StreamExt;
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, EXPECT, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Request, Response, StatusCode};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use toolweir::gateway::{
    Exchange, HeaderEdits, Interrupt, Opening, Permit, Reply, RequestHead, Step,
};
use toolweir::ledger::{self, Answer};
use tracing::warn;

use super::{Current, Server, Stage, bridge, upstream};
use crate::{http, now, sleep_until};

/// A response that states a length up to this is read whole, and sent in one step.
const SMALL_BODY_BYTES: u64 = 64 << 10;
/// A refused client that sends nothing for this long gets its reply, as it may be waiting for one.
const DRAIN_PAUSE: Duration = Duration::from_secs(2);

/// Every path through a call ends in [`Self::finish`], which writes its audit line.
struct Call {
    server: Arc<Server>,
    exchange: Exchange,
    ledger_timeout: Duration,
    stage: watch::Receiver<Stage>,
}

type Responder = oneshot::Sender<Response<Body>>;

/// Why a call goes no further.
enum Stop {
    Reply(Reply),
    /// The client has left, or a connection has broken.
    Broken,
}

pub(super) async fn serve(
    server: Arc<Server>,
    current: Arc<Current>,
    request: Request<Incoming>,
) -> Response<Body> {
    server.link.refresh(&current.gateway, current.gateway.refresh_if_due(now())).await;
    let (mut parts, body) = request.into_parts();
    let (upgrade, is_waiting) =
        (parts.headers.get(UPGRADE).cloned(), parts.headers.contains_key(EXPECT));
    upstream::remove_hop_by_hop(&mut parts.headers);
    let upgrade = upgrade.iter().map(|value| (&b"upgrade"[..], value.as_bytes()));
    let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
    let headers = upstream::pairs(&parts.headers).chain(upgrade);
    let mut head = RequestHead::new(parts.method.as_str().as_bytes(), target.as_bytes(), headers);
    let claims = current.verifier.claims(current.gateway.bearer_token(&head)).await;
    if let Some(claims) = &claims {
        head.add_claims(claims);
    }
    let (exchange, opening) = current.gateway.begin(&head, now());
    server.link.reschedule();

    // A task of its own, so that a client that hangs up leaves no step in the ledger half done.
    let ledger_timeout = current.gateway.settings().ledger_timeout;
    let call = Call { stage: server.stage.subscribe(), server, exchange, ledger_timeout };
    let (responder, response) = oneshot::channel();
    tokio::spawn(call.run(opening, parts, Body::new(body), is_waiting, responder));
    response
        .await
        .unwrap_or_else(|_| plain(StatusCode::BAD_GATEWAY, "The request was cut short.\n"))
}

impl Call {
    /// `is_waiting` is whether the client sends no body until it is asked to.
    async fn run(
        mut self,
        opening: Opening,
        mut parts: Parts,
        body: Body,
        is_waiting: bool,
        mut client: Responder,
    ) {
        let edits = match opening {
            Opening::Reply(reply) if is_waiting => return self.reply(client, &reply),
            Opening::Reply(reply) => {
                return self.reply_early(client, &reply, body.into_data_stream()).await;
            }
            Opening::Bypass(edits) => {
                return drop(client.send(self.bypass(parts, &edits, body).await));
            }
            Opening::Inspect(edits) => edits,
        };
        http::edit(&mut parts.headers, &edits);
        let mut chunks = body.into_data_stream();
        let response = match self.read_body(&mut chunks).await {
            Ok(body) => self.decide_and_forward(parts, body, &mut client).await,
            Err(Stop::Reply(reply)) => return self.reply_early(client, &reply, chunks).await,
            Err(stop) => Err(stop),
        };
        match response {
            Ok(response) => self.respond(response, client).await,
            Err(Stop::Reply(reply)) => self.reply(client, &reply),
            Err(Stop::Broken) => self.finish(),
        }
    }

    async fn bypass(
        &mut self,
        mut parts: Parts,
        edits: &HeaderEdits,
        body: Body,
    ) -> Response<Body> {
        let Some(target) = self.exchange.target() else {
            return plain(
                StatusCode::NOT_FOUND,
                "A server that has a command has no other path.\n",
            );
        };
        http::edit(&mut parts.headers, edits);
        let body = match body.is_end_stream() {
            true => Bytes::new().into(),
            false => reqwest::Body::wrap_stream(body.into_data_stream()),
        };
        let sent = self.server.clients.send(parts.method, target, parts.headers, body).await;
        sent.unwrap_or_else(|_| response_of(&self.exchange.upstream_failed()))
    }

    async fn read_body(&mut self, chunks: &mut BodyDataStream) -> Result<Vec<u8>, Stop> {
        let mut body = Vec::new();
        loop {
            tokio::select! {
                biased;
                chunk = chunks.next() => {
                    let Some(chunk) = chunk else { return Ok(body) };
                    let chunk = chunk.map_err(|_| Stop::Broken)?;
                    self.exchange.buffer(body.len() + chunk.len()).map_err(Stop::Reply)?;
                    body.extend_from_slice(&chunk);
                }
                () = sleep_until(self.exchange.poll_timeout()) => {
                    if let Some(Interrupt::Reply(reply)) = self.exchange.handle_timeout(now()) {
                        return Err(Stop::Reply(reply));
                    }
                }
                () = reached(&mut self.stage, Stage::Stopped) => return Err(Stop::Broken),
            }
        }
    }

    /// Reads and drops the rest of a refused body first. A client that is still sending when the
    /// connection closes gets a reset, and never sees the reply.
    async fn reply_early(self, client: Responder, reply: &Reply, mut chunks: BodyDataStream) {
        let mut room = self.exchange.drain_limit();
        while let Some(deadline) = self.exchange.poll_timeout().filter(|_| room > 0)
            && let Ok(Some(Ok(chunk))) =
                timeout(DRAIN_PAUSE.min(deadline.since(now())), chunks.next()).await
        {
            room = room.saturating_sub(chunk.len());
        }
        self.reply(client, reply);
    }

    /// Has a request decided, sends it on, and gives the head of the server's response.
    async fn decide_and_forward(
        &mut self,
        mut parts: Parts,
        body: Vec<u8>,
        client: &mut Responder,
    ) -> Result<Response<Body>, Stop> {
        let permit = self.decide(&body, client).await?;
        let body = permit.body().map_or(body, Vec::from);
        http::edit(&mut parts.headers, permit.headers());
        let target = permit.target().ok_or(Stop::Broken)?;
        let caller = self.exchange.caller_account().unwrap_or_default();
        let Server { bridge, clients, .. } = &*self.server;
        let sent = async {
            match &target.command {
                Some(command) => bridge.send(command, caller, &parts, &body).await,
                None => {
                    let sent = clients.send(parts.method, target, parts.headers, body.into()).await;
                    sent.map_err(|cause| bridge::Failure::NoAnswer(cause.to_string()))
                }
            }
        };
        let sent = tokio::select! {
            biased;
            sent = sent => sent,
            () = client.closed() => return Err(Stop::Broken),
            () = reached(&mut self.stage, Stage::Stopped) => return Err(Stop::Broken),
        };
        sent.map_err(|failure| match failure {
            bridge::Failure::NotSent(why) => Stop::Reply(self.exchange.not_sent(&why)),
            bridge::Failure::NoAnswer(cause) => {
                warn!("a server did not answer: {cause}");
                Stop::Reply(self.exchange.upstream_failed())
            }
        })
    }

    async fn decide(&mut self, body: &[u8], client: &mut Responder) -> Result<Permit, Stop> {
        let mut step = self.exchange.judge(body, now());
        loop {
            let answer = match step {
                Step::Forward(permit) => return Ok(permit),
                Step::Reply(reply) => return Err(Stop::Reply(reply)),
                _ if client.is_closed() => return Err(Stop::Broken),
                // The answer to any request but a long poll says what must be refunded.
                Step::Ledger(request) if request.wait().is_zero() => self.ask(vec![request]).await,
                Step::Ledger(request) => self.hold(self.ask(vec![request]), client).await?,
                Step::Wait(pause) => self.hold(sleep(pause), client).await.map(|()| None)?,
            };
            step = self.exchange.resume(answer, now());
        }
    }

    /// Waits for a person, unless the client leaves or the gateway stops.
    async fn hold<T>(
        &mut self,
        waiting: impl Future<Output = T>,
        client: &mut Responder,
    ) -> Result<T, Stop> {
        tokio::select! {
            outcome = waiting => Ok(outcome),
            () = client.closed() => Err(Stop::Broken),
            () = reached(&mut self.stage, Stage::Draining) => {
                Err(Stop::Reply(self.exchange.not_sent("The gateway is stopping: retry shortly.")))
            }
        }
    }

    async fn respond(mut self, response: Response<Body>, mut client: Responder) {
        let (mut parts, body) = response.into_parts();
        let plan = self.exchange.respond(parts.status.as_u16(), upstream::pairs(&parts.headers));
        if let Some(reply) = &plan.reply {
            return self.reply(client, reply);
        }
        http::edit(&mut parts.headers, &plan.edits);
        parts.version = hyper::Version::HTTP_11;
        let is_small = body.size_hint().exact().is_some_and(|length| length <= SMALL_BODY_BYTES);
        let mut chunks = body.into_data_stream();

        if is_small {
            let mut whole = Vec::new();
            loop {
                match self.next_bytes(&mut chunks, plan.reads_body, client.closed()).await {
                    Ok((bytes, is_last)) => {
                        whole.extend_from_slice(&bytes);
                        if is_last {
                            break;
                        }
                    }
                    Err(_) => {
                        let reply = self.exchange.upstream_failed();
                        return self.reply(client, &reply);
                    }
                }
            }
            parts.headers.remove(CONTENT_LENGTH);
            self.finish();
            return drop(client.send(Response::from_parts(parts, whole.into())));
        }

        let (sender, mut receiver) = mpsc::channel::<io::Result<Bytes>>(1);
        let stream = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
        let _ = client.send(Response::from_parts(parts, Body::from_stream(stream)));
        let last = loop {
            match self.next_bytes(&mut chunks, plan.reads_body, sender.closed()).await {
                Ok((bytes, true)) => break Ok(bytes),
                Ok((bytes, false)) => {
                    match self.until_ended(sender.send(Ok(bytes)), sender.closed()).await {
                        Ok(Some(_)) => {}
                        Ok(None) | Err(_) => break Err(io::ErrorKind::ConnectionAborted.into()),
                    }
                }
                Err(_) => break Err(io::ErrorKind::ConnectionAborted.into()),
            }
        };
        // The audit line comes before the last bytes, after which the client may look for it.
        drop(chunks);
        self.finish();
        let _ = sender.send(last).await;
    }

    /// What the client gets next, and whether that is the end of the response.
    async fn next_bytes(
        &mut self,
        chunks: &mut BodyDataStream,
        is_read: bool,
        client_left: impl Future<Output = ()>,
    ) -> Result<(Bytes, bool), Stop> {
        let Some(chunk) = self.until_ended(chunks.next(), client_left).await? else {
            return Ok((Bytes::new(), true));
        };
        let is_last = chunk.is_none();
        let chunk = chunk.transpose().map_err(|_| Stop::Broken)?.unwrap_or_default();
        if !is_read {
            return Ok((chunk, is_last));
        }
        let relay = self.exchange.relay(&chunk, is_last);
        self.ask(relay.requests).await;
        Ok((relay.bytes.into(), is_last))
    }

    /// Waits for a step of a response. It gives `None` if that is a stream which is to end first.
    async fn until_ended<T>(
        &mut self,
        step: impl Future<Output = T>,
        client_left: impl Future<Output = ()>,
    ) -> Result<Option<T>, Stop> {
        let (mut step, mut client_left) = (pin!(step), pin!(client_left));
        loop {
            if let Some(Interrupt::EndStream) = self.exchange.handle_timeout(now()) {
                return Ok(None);
            }
            // Only a stream that may never end has a deadline.
            let deadline = self.exchange.poll_timeout();
            let last_stage = if deadline.is_some() { Stage::Draining } else { Stage::Stopped };
            tokio::select! {
                biased;
                outcome = &mut step => return Ok(Some(outcome)),
                () = &mut client_left => return Err(Stop::Broken),
                () = sleep_until(deadline) => {}
                () = reached(&mut self.stage, last_stage) => return deadline.map(|_| None).ok_or(Stop::Broken),
            }
        }
    }

    fn ask(&self, requests: Vec<ledger::Request>) -> impl Future<Output = Option<Answer>> + use<> {
        self.server.link.apply(requests, self.ledger_timeout)
    }

    fn reply(self, client: Responder, reply: &Reply) {
        self.finish();
        let _ = client.send(response_of(reply));
    }

    fn finish(self) {
        let ending = self.exchange.finish(now());
        ending.record.iter().for_each(|record| self.server.audit.write(&record.to_json()));
        self.server.link.after_exchange(ending);
    }
}

async fn reached(stage: &mut watch::Receiver<Stage>, wanted: Stage) {
    let _ = stage.wait_for(|stage| *stage >= wanted).await;
}

fn response_of(reply: &Reply) -> Response<Body> {
    let head = Response::builder().status(reply.status);
    let head = reply.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
    let failed =
        |_| plain(StatusCode::INTERNAL_SERVER_ERROR, "Toolweir could not write its reply.\n");
    head.body(reply.body.clone().into()).unwrap_or_else(failed)
}

fn plain(status: StatusCode, text: &'static str) -> Response<Body> {
    axum::response::IntoResponse::into_response((status, text))
}
