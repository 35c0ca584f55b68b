//! A Streamable HTTP server behind a pair of pipes, so that `run` treats it as it does a child.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use toolweir::gateway::stdio::{Events, no_answer, push_line};
use toolweir::gateway::{Gateway, HeaderEdits};
use toolweir_ledger::Ledger;
use tracing::warn;

use super::mirror::Mirror;
use crate::envelope::{self, Envelope};
use crate::{READ_BYTES, http, lock, own_token};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the server has to accept a message that it does not answer.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause before a legacy event stream is opened again.
const RESUME_PAUSE: Duration = Duration::from_secs(1);
/// How many requests may be with the server at once. The next waits, and so do later messages.
const MAX_OPEN_REQUESTS: usize = 256;

/// Where a server is.
pub struct Endpoint {
    /// Its MCP endpoint.
    pub url: Url,
    /// What every request to it carries.
    pub headers: HeaderMap,
}

impl Endpoint {
    /// A server of a config, with the credentials that the config gives it.
    pub fn new(url: &str, credentials: &HeaderEdits) -> Result<Self> {
        let mut headers = HeaderMap::new();
        http::edit(&mut headers, credentials);
        Ok(Self { url: Url::parse(url)?, headers })
    }
}

/// Where access tokens come from. The gateway is the first, whose server is at the endpoint: a
/// reloaded config may name another.
pub(super) struct Tokens {
    pub(super) gateway: Arc<Gateway>,
    pub(super) ledger: Arc<Ledger>,
}

struct Remote {
    tokens: Arc<OnceLock<Tokens>>,
    client: Client,
    endpoint: Endpoint,
    max_message_bytes: usize,
    /// Whole lines, so that a request that is cancelled leaves no part of one behind.
    output: mpsc::Sender<Vec<u8>>,
    session: Mutex<Session>,
    /// Held while a session that the server has forgotten is replaced.
    renewing: tokio::sync::Mutex<()>,
    mirror: Mutex<Mirror>,
}

/// What a legacy handshake has settled.
#[derive(Clone, Default)]
struct Session {
    /// The client's `initialize`, to send again if the server forgets the session.
    handshake: Vec<u8>,
    id: Option<HeaderValue>,
    version: Option<HeaderValue>,
}

/// What one request waits for.
#[derive(Default)]
struct Awaited {
    /// The [key](envelope::key) of its id.
    id: Option<String>,
    lists_tools: bool,
    initializes: bool,
    /// Whether its answer is kept from the client, which did not send it.
    is_ours: bool,
}

/// Why there is no answer, as a sentence.
type Failure = String;

/// Gives the pipe to write messages to, and the one to read them from.
pub(super) fn connect(
    endpoint: Endpoint,
    tokens: Arc<OnceLock<Tokens>>,
    max_message_bytes: usize,
) -> Result<(DuplexStream, DuplexStream)> {
    let ((input, own_input), (mut own_output, output)) = (duplex(READ_BYTES), duplex(READ_BYTES));
    let (sender, mut lines) = mpsc::channel::<Vec<u8>>(1);
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await
            && own_output.write_all(&line).await.is_ok()
        {}
    });
    let remote = Remote {
        tokens,
        client: http::builder(&endpoint.url).connect_timeout(CONNECT_TIMEOUT).build()?,
        endpoint,
        max_message_bytes,
        output: sender,
        session: Mutex::default(),
        renewing: Default::default(),
        mirror: Mutex::default(),
    };
    tokio::spawn(Arc::new(remote).serve(own_input));
    Ok((input, output))
}

impl Remote {
    /// Requests are sent side by side. Any other message is sent before the next is read, to keep
    /// its place in the order.
    async fn serve(self: Arc<Self>, input: DuplexStream) {
        let mut lines = BufReader::new(input).split(b'\n');
        let (mut requests, mut listener) = (JoinSet::new(), JoinSet::new());
        // With whether each is a request of MCP 2026-07-28 or later.
        let mut open = HashMap::<String, (AbortHandle, bool)>::new();
        while let Ok(Some(line)) = lines.next_segment().await {
            while requests.try_join_next().is_some() {}
            open.retain(|_, (task, _)| !task.is_finished());
            let Some(envelope) = Envelope::read(&line) else { continue };
            let params = envelope.params();
            if let Some(id) = envelope.request_id() {
                let (key, is_modern) = (envelope::key(id), params.meta.version.is_some());
                if requests.len() >= MAX_OPEN_REQUESTS {
                    requests.join_next().await;
                }
                open.insert(key, (requests.spawn(self.clone().request(line)), is_modern));
                continue;
            }
            let cancelled = params.request_id.filter(|_| envelope.is("notifications/cancelled"));
            let cancelled = cancelled.and_then(|id| open.remove(&envelope::key(id)));
            // Since MCP 2026-07-28, to close a request's stream is all there is to cancelling it.
            if !matches!(cancelled, Some((_, true)))
                && let Err(why) = self.notify(line.clone()).await
            {
                warn!("a message was not delivered. {why}");
            }
            cancelled.into_iter().for_each(|(task, _)| task.abort());
            if envelope.is("notifications/initialized") && listener.is_empty() {
                listener.spawn(self.clone().listen());
            }
        }
        requests.join_all().await;
        let session = lock(&self.session).clone();
        if session.id.is_some() {
            let _ = self.send(self.start(Method::DELETE, &session)).await;
        }
    }

    async fn request(self: Arc<Self>, line: Vec<u8>) {
        let Some(envelope) = Envelope::read(&line) else { return };
        let Some(id) = envelope.id else { return };
        let awaited = Awaited {
            id: Some(envelope::key(id)),
            lists_tools: envelope.is("tools/list"),
            initializes: envelope.is("initialize"),
            is_ours: false,
        };
        if awaited.initializes {
            *lock(&self.session) = Session { handshake: line.clone(), ..Session::default() };
        }
        let answered =
            async { self.read_answer(self.post(&line, &envelope).await?, &awaited).await };
        if let Err(why) = answered.await {
            self.write(no_answer(id.get(), &why).as_bytes()).await;
        }
    }

    async fn notify(&self, line: Vec<u8>) -> Result<(), Failure> {
        let session = lock(&self.session).clone();
        let status =
            self.send(self.start_post(line, &session).timeout(ACCEPT_TIMEOUT)).await?.status();
        if status.is_success() { Ok(()) } else { Err(refused(status)) }
    }

    async fn post(&self, line: &[u8], envelope: &Envelope<'_>) -> Result<Response, Failure> {
        let params = envelope.params();
        if let Some(version) = &params.meta.version {
            let headers = lock(&self.mirror).headers(envelope, &params);
            let request = self.start_post(line.into(), &Session::default());
            return self.send(request.header(VERSION, version).headers(headers)).await;
        }
        drop(self.renewing.lock().await);
        let session = lock(&self.session).clone();
        let response = self.send(self.start_post(line.into(), &session)).await?;
        if response.status() != StatusCode::NOT_FOUND || session.id.is_none() {
            return Ok(response);
        }
        // The server has not acted on a request for a session that it does not know.
        self.renew(session).await?;
        let session = lock(&self.session).clone();
        self.send(self.start_post(line.into(), &session)).await
    }

    /// Starts a new session in place of `lost`, which a client on stdio would not know to do.
    async fn renew(&self, lost: Session) -> Result<(), Failure> {
        let _renewing = self.renewing.lock().await;
        if lock(&self.session).id != lost.id {
            return Ok(());
        }
        let id = Envelope::read(&lost.handshake).and_then(|it| it.id).map(envelope::key);
        let awaited = Awaited { id, initializes: true, is_ours: true, ..Awaited::default() };
        let response = self.send(self.start_post(lost.handshake, &Session::default())).await?;
        self.read_answer(response, &awaited).await?;
        self.notify(INITIALIZED.into()).await
    }

    /// Passes on a response's messages, and fails unless the awaited answer is among them.
    async fn read_answer(&self, mut response: Response, awaited: &Awaited) -> Result<(), Failure> {
        let status = response.status();
        if awaited.initializes && status.is_success() {
            lock(&self.session).id = response.headers().get(SESSION).cloned();
        }
        if !is_event_stream(&response) || !status.is_success() {
            let body =
                http::read_up_to(response, self.max_message_bytes).await.map_err(unreachable)?;
            let body = body.ok_or_else(|| self.too_large())?;
            let id = Envelope::read(&body).and_then(|it| it.id).map(envelope::key);
            // After a 5xx nobody knows whether the call ran, whatever the body says.
            let is_answer = id == awaited.id && !status.is_server_error();
            return if is_answer && self.pass(&body, awaited).await {
                Ok(())
            } else {
                Err(refused(status))
            };
        }
        let mut last_id = None;
        loop {
            let ended = self.read_events(response, awaited, &mut last_id).await;
            if ended != Ok(false) && last_id.is_none() || ended == Ok(true) {
                return ended.map(drop);
            }
            // A legacy server may end a stream early, for the client to resume it.
            let cut = || "The server ended its stream with no answer.".to_owned();
            let from = last_id.as_deref().ok_or_else(cut)?;
            sleep(RESUME_PAUSE).await;
            response =
                self.open_stream(Some(from)).await.ok().filter(is_event_stream).ok_or_else(cut)?;
        }
    }

    /// Carries a legacy server's own requests and notifications, if it has a stream for them.
    async fn listen(self: Arc<Self>) {
        let mut last_id = None;
        loop {
            match self.open_stream(last_id.as_deref()).await {
                Ok(response) if is_event_stream(&response) => {
                    let _ = self.read_events(response, &Awaited::default(), &mut last_id).await;
                }
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                _ => {
                    last_id = None;
                    sleep(10 * RESUME_PAUSE).await;
                }
            }
            sleep(RESUME_PAUSE).await;
        }
    }

    /// Gives whether the awaited answer came before the stream's end.
    async fn read_events(
        &self,
        mut response: Response,
        awaited: &Awaited,
        last_id: &mut Option<Vec<u8>>,
    ) -> Result<bool, Failure> {
        let mut events = Events::default();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            let mut rest = &*chunk;
            while let Some(data) = events.next(&mut rest) {
                *last_id = events.last_id.take().or(last_id.take());
                if data.contains(&b'{') && self.pass(&data, awaited).await {
                    return Ok(true);
                }
            }
            if events.pending() > self.max_message_bytes + READ_BYTES {
                *last_id = None;
                return Err(self.too_large());
            }
        }
        Ok(false)
    }

    /// Passes on one message, and gives whether it is the awaited answer.
    async fn pass(&self, message: &[u8], awaited: &Awaited) -> bool {
        #[derive(Deserialize)]
        struct Agreed {
            #[serde(rename = "protocolVersion")]
            version: String,
        }
        let answer = Envelope::read(message).filter(|it| it.method.is_none());
        let answer =
            answer.filter(|it| awaited.id.is_some() && it.id.map(envelope::key) == awaited.id);
        match answer.as_ref().and_then(|answer| answer.result) {
            Some(result) if awaited.lists_tools => lock(&self.mirror).learn(result),
            Some(result) if awaited.initializes => {
                let agreed = serde_json::from_str::<Agreed>(result.get()).ok();
                lock(&self.session).version = agreed.and_then(|it| it.version.try_into().ok());
            }
            _ => {}
        }
        if !awaited.is_ours {
            self.write(message).await;
        }
        answer.is_some()
    }

    async fn write(&self, message: &[u8]) {
        let mut line = Vec::new();
        push_line(&mut line, message);
        let _ = self.output.send(line).await;
    }

    async fn open_stream(&self, last_id: Option<&[u8]>) -> Result<Response, Failure> {
        let session = lock(&self.session).clone();
        let request = self.start(Method::GET, &session).header(ACCEPT, "text/event-stream");
        self.send(last_id.into_iter().fold(request, |it, id| it.header("last-event-id", id))).await
    }

    /// Sends a request once, with an access token if the server wants OAuth.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let Tokens { gateway, ledger } = self.tokens.get().ok_or("The ledger has not started.")?;
        let Some(authorization) = own_token(gateway, ledger).await? else {
            return request.send().await.map_err(unreachable);
        };
        let response =
            request.header(AUTHORIZATION, &*authorization).send().await.map_err(unreachable)?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(gateway.reject_own_token(&authorization).into());
        }
        Ok(response)
    }

    fn start_post(&self, body: Vec<u8>, session: &Session) -> RequestBuilder {
        let request = self.start(Method::POST, session).header(CONTENT_TYPE, "application/json");
        request.header(ACCEPT, "application/json, text/event-stream").body(body)
    }

    fn start(&self, method: Method, Session { id, version, .. }: &Session) -> RequestBuilder {
        let mut headers = self.endpoint.headers.clone();
        for (name, value) in [(SESSION, id), (VERSION, version)] {
            value.clone().map(|value| headers.insert(name, value));
        }
        self.client.request(method, self.endpoint.url.clone()).headers(headers)
    }

    fn too_large(&self) -> Failure {
        format!(
            "The server's answer is larger than max_response_bytes ({}).",
            self.max_message_bytes
        )
    }
}

fn is_event_stream(response: &Response) -> bool {
    let label = response.headers().get(CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
    label.is_some_and(|label| label.starts_with(b"text/event-stream"))
}

fn unreachable(error: reqwest::Error) -> Failure {
    format!("The connection to the server failed: {}.", http::cause(error))
}

fn refused(status: StatusCode) -> Failure {
    let advice = match status.as_u16() {
        200..=299 => ", and not as an MCP server",
        300..=399 => ", and Toolweir follows no redirect: use the URL that it redirects to",
        401 | 403 => ": check the credentials in its headers, or sign in with --oauth",
        404 | 405 => ": check that the URL is that of its Streamable HTTP endpoint",
        _ => "",
    };
    format!("The server answered {status}{advice}.")
}
