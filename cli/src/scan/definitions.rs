//! A server's tool definitions exactly as it sends them. The SDK would drop what it does not know,
//! and a pin is the hash of the whole definition.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};
use toolweir::authoring::pins::Listing;
use toolweir::printable;

use super::http::{self, Endpoint};
use super::session::{self, Handshake, MAX_BYTES};
use crate::files;

/// How to reach a server by its URL.
#[derive(clap::Args)]
pub(crate) struct ContactArgs {
    /// A header for the server, as 'Name: value'; ${NAME} is read from the environment
    #[arg(long = "header", short = 'H', value_name = "HEADER")]
    headers: Vec<String>,
    /// Seconds that the server has to list all its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u64,
}

/// `target` is a URL, or the path of a saved list.
pub(crate) fn fetch(target: &str, contact: &ContactArgs) -> Result<Listing> {
    if !target.starts_with("http://") && !target.starts_with("https://") {
        let listing = Listing::parse(files::read_source(Path::new(target))?.text());
        let listing = listing.with_context(|| printable(target).into_owned())?;
        ensure!(
            listing.tools().next_cursor.is_none(),
            "{} is only one page of a list",
            printable(target)
        );
        return Ok(listing);
    }
    let endpoint = Endpoint::typed(target, &contact.headers)?;
    let limit = Duration::from_secs(contact.timeout);
    let listed = super::block_on(async {
        tokio::time::timeout(limit, list_with_both_handshakes(&endpoint))
            .await
            .map_err(|_| session::too_slow(limit))?
    });
    listed.map_err(|error| {
        super::failure(&endpoint.public_url(), &super::masked(&error, &endpoint.secrets()))
    })
}

/// Clients open with `initialize` or without, and a server may define a tool differently for each.
async fn list_with_both_handshakes(endpoint: &Endpoint) -> Result<Listing> {
    let (client, config) = endpoint.connection()?;
    let mut listing = Listing::default();
    let mut failures = Vec::new();
    for handshake in [Handshake::Either, Handshake::Legacy] {
        let tap = RawListClient { client: client.clone(), pages: Arc::default() };
        match session::list(
            StreamableHttpClientTransport::with_client(tap.clone(), config.clone()),
            handshake,
        )
        .await
        {
            Ok(_) => tap
                .pages
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .try_for_each(|it| listing.add(it))?,
            Err(error) => failures.push(error),
        }
    }
    if failures.len() < 2 { Ok(listing) } else { Err(http::explain(failures.remove(0))) }
}

/// The SDK's client, but for `tools/list`, whose answers it keeps as text.
#[derive(Clone)]
struct RawListClient {
    client: reqwest::Client,
    pages: Arc<Mutex<Vec<String>>>,
}

type Headers = HashMap<HeaderName, HeaderValue>;
type Answer<T> = Result<T, StreamableHttpError<reqwest::Error>>;

impl StreamableHttpClient for RawListClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        if !matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::ListToolsRequest(_)))
        {
            return self.client.post_message(uri, message, session, token, headers).await;
        }
        let mut request = self.client.post(&*uri).headers(headers.into_iter().collect());
        if let Some(session) = session {
            request = request.header("mcp-session-id", &*session);
        }
        let request = request
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json");
        let response = request.body(serde_json::to_vec(&message)?).send().await;
        let page = answer_in(
            response
                .and_then(reqwest::Response::error_for_status)
                .map_err(StreamableHttpError::Client)?,
        )
        .await?;
        let answer: ServerJsonRpcMessage = serde_json::from_str(&page)?;
        if matches!(answer, JsonRpcMessage::Response(_)) {
            self.pages.lock().unwrap_or_else(PoisonError::into_inner).push(page);
        }
        Ok(StreamableHttpPostResponse::Json(answer, None))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.client.delete_session(uri, session, token, headers).await
    }

    /// Nothing that a server sends unasked is wanted.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Headers,
    ) -> Answer<BoxStream<'static, Result<Sse, sse_stream::Error>>> {
        Err(StreamableHttpError::ServerDoesNotSupportSse)
    }
}

/// The text of the JSON-RPC response, from JSON or from a stream of events.
async fn answer_in(response: reqwest::Response) -> Answer<String> {
    let is_events = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
    let mut read = 0;
    let chunks = response.bytes_stream().take_while(move |chunk| {
        read += chunk.as_ref().map_or(0, |chunk| chunk.len());
        std::future::ready(read <= MAX_BYTES)
    });
    if !is_events {
        let body: Vec<u8> =
            chunks.map_ok(Vec::from).try_concat().await.map_err(StreamableHttpError::Client)?;
        return Ok(String::from_utf8_lossy(&body).into());
    }
    let is_answer = |data: &String| {
        matches!(
            serde_json::from_str::<ServerJsonRpcMessage>(data),
            Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
        )
    };
    let mut events = std::pin::pin!(SseStream::from_bytes_stream(chunks));
    while let Some(event) = events.try_next().await? {
        if let Some(data) = event.data.filter(is_answer) {
            return Ok(data);
        }
    }
    Err(StreamableHttpError::UnexpectedEndOfStream)
}
