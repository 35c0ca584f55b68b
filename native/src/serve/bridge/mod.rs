//! Streamable HTTP for servers that speak only stdio.
//!
//! A legacy session has a child of its own. Requests of MCP 2026-07-28 have no session, so each
//! caller has one child for all of them.

mod process;
mod routes;

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use process::{Inbox, Process};
use routes::Delivery;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use toolweir::gateway::Command;
use tracing::error;

use crate::child::Program;
use crate::envelope::Envelope;
use crate::{NativeHost, lock, random};

const SESSION: &str = "mcp-session-id";
/// How long a stream may be quiet before it is sent a comment, which keeps proxies from closing it.
const QUIET_TIME: Duration = Duration::from_secs(15);

/// The limits on servers that have a command.
pub struct BridgeOptions {
    /// The config's folder.
    pub folder: PathBuf,
    /// How many children may run at once. One caller of several may have half of them.
    pub max_children: u32,
    /// How long a child with no open request or stream is kept.
    pub idle_timeout: Duration,
    /// The longest line that is read from a child.
    pub max_message_bytes: usize,
}

pub(super) struct Bridge {
    options: BridgeOptions,
    host: Arc<NativeHost>,
    processes: Mutex<HashMap<Owner, Arc<Process>>>,
    /// One permit for each child that may still be started.
    places: Arc<Semaphore>,
}

/// Whose a child is. Nobody else's message reaches it.
#[derive(Clone, Eq, Hash, PartialEq)]
struct Owner {
    command: Arc<Command>,
    caller: String,
    session: Option<String>,
}

pub(super) enum Failure {
    /// The server does not have the request, for this reason, which the client is told.
    NotSent(String),
    /// The server may have it. This is for the operator.
    NoAnswer(String),
}

impl Bridge {
    pub(super) fn new(options: BridgeOptions, host: Arc<NativeHost>) -> Self {
        let places = Semaphore::new(options.max_children as usize).into();
        Self { options, host, processes: Mutex::default(), places }
    }

    /// Answers a request that the core has allowed, as an HTTP server would.
    pub(super) async fn send(
        &self,
        command: &Arc<Command>,
        caller: &str,
        parts: &Parts,
        body: &[u8],
    ) -> Result<Response<Body>, Failure> {
        let session =
            parts.headers.get(SESSION).map(|id| String::from_utf8_lossy(id.as_bytes()).into());
        let mut owner = Owner { command: command.clone(), caller: caller.into(), session };
        let envelope = Envelope::read(body);
        let refuse = |status, text| Ok(refusal(status, envelope.as_ref(), text));

        let process = match (&owner.session, &envelope) {
            (Some(_), _) => match self.find(&owner) {
                Some(process) => process,
                None => {
                    return refuse(
                        StatusCode::NOT_FOUND,
                        "This session has ended: start a new one.",
                    );
                }
            },
            (None, Some(envelope)) if envelope.is("initialize") => {
                let id =
                    hex::encode(random::<16>().map_err(|it| Failure::NotSent(it.to_string()))?);
                owner.session = Some(id.clone());
                return self.initialize(owner, &id, envelope, body).await;
            }
            (None, Some(envelope)) if envelope.request_id().is_none() => return Ok(accepted()),
            (None, Some(envelope)) if envelope.params().meta.version.is_some() => {
                self.find_or_start(&owner)?
            }
            (None, Some(_)) => {
                return refuse(
                    StatusCode::BAD_REQUEST,
                    "Send initialize first, and then its Mcp-Session-Id.",
                );
            }
            (None, None) => {
                return refuse(StatusCode::METHOD_NOT_ALLOWED, "This needs an Mcp-Session-Id.");
            }
        };
        match (&envelope, &parts.method) {
            (Some(envelope), _) if envelope.request_id().is_some() => {
                let mut inbox = process.request(envelope, body)?;
                let first = inbox.next().await?;
                let status = if owner.session.is_some() {
                    StatusCode::OK
                } else {
                    modern_status(envelope, &first)
                };
                // A server that refuses this is a legacy one, and its client will start a session.
                if envelope.is("server/discover") && !status.is_success() {
                    process.end_if_unused();
                }
                Ok(respond(status, first, inbox))
            }
            (Some(envelope), _) => process.notify(envelope, body).map(|()| accepted()),
            (None, &Method::GET) => Ok(event_stream(None, process.listen())),
            (None, &Method::DELETE) => {
                process.end();
                Ok(StatusCode::OK.into_response())
            }
            (None, _) => {
                Err(Failure::NotSent("The message cannot be passed to this server.".into()))
            }
        }
    }

    /// Ends every child, and waits until they are gone.
    pub(super) async fn stop(&self) {
        lock(&self.processes).drain().for_each(|(_, process)| process.end());
        let _ = self.places.acquire_many(self.options.max_children).await;
    }

    async fn initialize(
        &self,
        owner: Owner,
        id: &str,
        envelope: &Envelope<'_>,
        body: &[u8],
    ) -> Result<Response<Body>, Failure> {
        let process = self.find_or_start(&owner)?;
        let mut inbox = process.request(envelope, body)?;
        let first = inbox.next().await?;
        let has_failed =
            first.is_last && Envelope::read(&first.message).is_none_or(|it| it.result.is_none());
        let mut response = respond(StatusCode::OK, first, inbox);
        if has_failed {
            process.end();
        } else if let Ok(id) = id.try_into() {
            response.headers_mut().insert(SESSION, id);
        }
        Ok(response)
    }

    fn find(&self, owner: &Owner) -> Option<Arc<Process>> {
        lock(&self.processes).get(owner).filter(|process| process.is_running()).cloned()
    }

    fn find_or_start(&self, owner: &Owner) -> Result<Arc<Process>, Failure> {
        let mut processes = lock(&self.processes);
        processes.retain(|_, process| process.is_running());
        if let Some(process) = processes.get(owner) {
            return Ok(process.clone());
        }
        let BridgeOptions { folder, max_children, .. } = &self.options;
        let own = processes.keys().filter(|other| other.caller == owner.caller).count();
        let has_share = owner.caller == ANONYMOUS || own < max_children.div_ceil(2) as usize;
        let place = self.places.clone().try_acquire_owned().ok().filter(|_| has_share);
        let place = place.ok_or_else(|| {
            let text = "Too many server processes are running (--max-children): end a session, or retry later.";
            Failure::NotSent(text.into())
        })?;

        let mut program = Program::of(&owner.command, folder);
        program.withheld = self.host.secret_names();
        program.withheld.retain(|name| !ORDINARY_VARIABLES.contains(&name.as_str()));
        let name = &owner.command.server;
        let process = Process::start(name, &program, owner.session.is_none(), &self.options, place);
        let process = process.map_err(|cause| {
            error!("the server {name}: {cause:#}");
            Failure::NotSent("The server cannot be started. The gateway's log says why.".into())
        })?;
        Ok(processes.entry(owner.clone()).or_insert(process).clone())
    }
}

/// The account of every caller under a bare policy.
const ANONYMOUS: &str = "caller/anonymous";

/// A config may name these in a `${NAME}` without their being withheld from its other servers.
const ORDINARY_VARIABLES: [&str; 8] =
    ["APPDATA", "HOME", "LANG", "LOCALAPPDATA", "PATH", "TMPDIR", "USER", "USERPROFILE"];

/// The status that MCP 2026-07-28 gives an answer over HTTP. A client takes a 400 to its probe, with
/// an error that this version does not define, for a legacy server's.
fn modern_status(request: &Envelope<'_>, first: &Delivery) -> StatusCode {
    let error = Envelope::read(&first.message).and_then(|answer| answer.error);
    match error.map(|error| error.code) {
        Some(_) if request.is("server/discover") => StatusCode::BAD_REQUEST,
        Some(Some(-32601)) => StatusCode::NOT_FOUND,
        Some(Some(-32022..=-32020)) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

/// An answer that comes alone is sent as JSON, and anything else starts a stream.
fn respond(status: StatusCode, first: Delivery, inbox: Inbox) -> Response<Body> {
    match first.is_last {
        true => (status, [(CONTENT_TYPE, "application/json")], first.message).into_response(),
        false => event_stream(Some(first), inbox),
    }
}

fn event_stream(first: Option<Delivery>, inbox: Inbox) -> Response<Body> {
    let event =
        |delivery: Delivery| [b"event: message\ndata: ", &*delivery.message, b"\n\n"].concat();
    let rest = stream::unfold(inbox, move |mut inbox| async move {
        let bytes = match timeout(QUIET_TIME, inbox.next()).await {
            Ok(delivery) => event(delivery.ok()?),
            Err(_) => b":\n".into(),
        };
        Some((bytes, inbox))
    });
    let events = stream::iter(first.map(event)).chain(rest).map(Ok::<_, Infallible>);
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    (headers, [("x-accel-buffering", "no")], Body::from_stream(events)).into_response()
}

fn accepted() -> Response<Body> {
    StatusCode::ACCEPTED.into_response()
}

fn refusal(status: StatusCode, request: Option<&Envelope<'_>>, text: &str) -> Response<Body> {
    let id = request.and_then(Envelope::request_id).map(|id| format!(r#""id":{id},"#));
    let error = json!({ "code": -32600, "message": text });
    let body = format!(r#"{{"jsonrpc":"2.0",{}"error":{error}}}"#, id.unwrap_or_default());
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}
