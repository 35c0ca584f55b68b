//! MCP over stdio: one client, one server, and a stream of lines each way.
//!
//! A [`Connection`] takes each of the client's lines through an [`Exchange`], as an HTTP host does
//! with a request. The host feeds it bytes, the time and the ledger's answers, and writes out what
//! it has for each side.
//!
//! On one stream an answer is known only by its id. So an id belongs to one request until the
//! server has answered it, and an answer to no request never reaches the client.

mod envelope;
mod framing;
mod from_client;
mod from_server;
mod outbox;
mod selection;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use envelope::{Id, IdKey};
pub use framing::{Events, Line, Lines, outline, push_line};
pub use outbox::Outbox;
pub use selection::Selection;

use super::{Ending, Exchange, Gateway, Interrupt};
use crate::Timestamp;
use crate::ledger::{Answer, Request};
use crate::mcp::{Cause, Refusal, reply};
use crate::text::{hex, json_string};

const MAX_OPEN_CALLS: usize = 4_096;
/// How many ids stay taken after their calls were given up, in case the server answers late.
const MAX_ABANDONED_IDS: usize = 100_000;
/// How long a server has for the handshake, a list or a ping, unless a time-out is set.
const PROTOCOL_TIMEOUT: Duration = Duration::from_secs(120);
/// A server that takes nothing from a full outbox for this long has stopped reading.
const STALL_TIME: Duration = Duration::from_secs(10);

/// The life of one client's messages to one server.
pub struct Connection {
    gateway: Arc<Gateway>,
    /// The session of every legacy request.
    session: String,
    /// The id of each question to the client's user starts with this, which the server never sees.
    question_prefix: String,
    timeout: Option<Duration>,
    notice: Option<Arc<str>>,
    client: Client,
    server_lines: Lines,
    to_client: Outbox,
    to_server: Outbox,
    /// Since when `to_server` has been full, with no byte taken.
    server_blocked_since: Option<Timestamp>,
    calls: HashMap<Ticket, Call>,
    /// The open calls that are requests.
    ids: HashMap<IdKey, Ticket>,
    abandoned: AbandonedIds,
    tickets: u64,
    /// No deadline is earlier than this.
    next_deadline: Option<Timestamp>,
    actions: VecDeque<Action>,
}

/// What the host does for a connection, beside moving bytes.
pub enum Action {
    /// Send these to the ledger in order, each once, and give the last one's answer to
    /// [`Connection::handle_answer`].
    Ledger(Ticket, Vec<Request>),
    /// An exchange is over.
    Finished(Box<Ending>),
    /// Tell the operator.
    Warn(String),
    /// The server wrote this line, which is not JSON-RPC. It goes to standard error as it is.
    Stray(Vec<u8>),
}

/// Names one of the client's messages.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Ticket(u64);

#[derive(Default)]
struct Client {
    lines: Lines,
    /// What has come, and is not cut into lines yet.
    unread: Vec<u8>,
    /// The message that waits for the gateway's check-in. Later lines wait too, to keep their order.
    checking_in: Option<Ticket>,
    /// Whether it has said, in a legacy handshake, that it shows forms.
    shows_forms: bool,
    /// The protocol version that it asked for there.
    version: Option<String>,
    is_initialized: bool,
    open_questions: usize,
    has_ended: bool,
}

/// One of the client's messages, until it is answered or needs no answer.
struct Call {
    kind: CallKind,
    is_modern: bool,
    state: State,
    deadline: Option<Timestamp>,
}

enum CallKind {
    /// The handshake, a list or a ping.
    Protocol(Id),
    /// A tool call, or another request that may rightly take long.
    Work(Id),
    /// `subscriptions/listen`, and whether the server has agreed to tell of changed tools on it.
    Listen(Id, bool),
    /// The client's answer to a request of the server's.
    Response(Id),
    Notification,
    /// A line that is not a message, and will be refused.
    Malformed,
}

enum State {
    /// The exchange waits for the ledger, or until its deadline.
    Judging { exchange: Exchange, line: Vec<u8>, is_held: bool, is_cancelled: bool },
    /// A legacy client is asking its user about this approval.
    Asking { line: Vec<u8>, approval: String },
    /// The server has the request. A listener's exchange is told of its response at once.
    Sent { exchange: Exchange, reads_answer: Option<bool> },
    /// The ledger is being told of this answer, before the client is.
    Settling { exchange: Exchange, answer: Vec<u8> },
}

#[derive(Default)]
struct AbandonedIds {
    taken: HashSet<IdKey>,
    oldest_first: VecDeque<IdKey>,
}

impl Connection {
    /// `gateway` has a [narrowed](Selection::narrow) config, and `random` is secret. With a
    /// `timeout`, the server has that long for any request but `subscriptions/listen`.
    pub fn new(gateway: Arc<Gateway>, random: [u8; 32], timeout: Option<Duration>) -> Self {
        let (session, secret) = random.split_at(16);
        Self {
            gateway,
            session: hex(session),
            question_prefix: format!("toolweir-{}-", hex(secret)),
            timeout,
            notice: None,
            client: Client::default(),
            server_lines: Lines::default(),
            to_client: Outbox::default(),
            to_server: Outbox::default(),
            server_blocked_since: None,
            calls: HashMap::new(),
            ids: HashMap::new(),
            abandoned: AbandonedIds::default(),
            tickets: 0,
            next_deadline: None,
            actions: VecDeque::new(),
        }
    }

    /// Has later messages judged by this gateway, and tells the client that the tools have changed.
    pub fn set_gateway(&mut self, gateway: Arc<Gateway>) {
        const CHANGED: &str = r#""jsonrpc":"2.0","method":"notifications/tools/list_changed""#;
        self.gateway = gateway;
        if self.client.is_initialized {
            self.to_client.push(format!("{{{CHANGED}}}"));
        }
        for call in self.calls.values() {
            if let CallKind::Listen(id, true) = &call.kind {
                let (key, id) = (from_server::SUBSCRIPTION_ID, id.written.as_json());
                self.to_client
                    .push(format!(r#"{{{CHANGED},"params":{{"_meta":{{"{key}":{id}}}}}}}"#));
            }
        }
    }

    /// Sets a sentence that every denial is to end with.
    pub fn set_notice(&mut self, notice: Option<&str>) {
        self.notice = notice.map(Arc::from);
    }

    /// What the host is to do next, if anything.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// What is to be written to the client.
    pub fn to_client(&self) -> &Outbox {
        &self.to_client
    }

    /// What is to be written to the server.
    pub fn to_server(&self) -> &Outbox {
        &self.to_server
    }

    /// Says that the client has taken so many bytes.
    pub fn client_took(&mut self, bytes: usize, now: Timestamp) {
        self.to_client.consume(bytes);
        self.read_client_lines(now);
    }

    /// Says that the server has taken so many bytes.
    pub fn server_took(&mut self, bytes: usize, now: Timestamp) {
        self.to_server.consume(bytes);
        self.server_blocked_since = None;
        self.read_client_lines(now);
    }

    /// Whether the client has ended its input, and all of it that is allowed has been written.
    pub fn has_sent_all(&self) -> bool {
        let is_judging = |call: &Call| matches!(call.state, State::Judging { .. });
        self.client.has_ended
            && self.client.unread.is_empty()
            && self.to_server.is_empty()
            && !self.calls.values().any(is_judging)
    }

    /// Whether the client is owed no answer.
    pub fn is_idle(&self) -> bool {
        let is_open = |call: &Call| !matches!(call.kind, CallKind::Listen(..));
        self.client.unread.is_empty() && !self.calls.values().any(is_open)
    }

    /// Takes the answer to an [`Action::Ledger`], or `None` if it did not come in time.
    pub fn handle_answer(&mut self, ticket: Ticket, answer: Option<Answer>, now: Timestamp) {
        self.client.checking_in.take_if(|waiting| *waiting == ticket);
        match self.calls.get(&ticket).map(|call| &call.state) {
            Some(State::Judging { .. }) => self.resume(ticket, answer, now),
            Some(State::Settling { .. }) => self.deliver(ticket, now),
            _ => {}
        }
        self.read_client_lines(now);
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        self.next_deadline
    }

    /// Says what time it is.
    pub fn handle_timeout(&mut self, now: Timestamp) {
        let deadlines =
            self.calls.iter().filter_map(|(ticket, call)| Some((call.deadline?, *ticket)));
        let (due, later): (Vec<_>, Vec<_>) = deadlines.partition(|(deadline, _)| *deadline <= now);
        self.next_deadline = later.into_iter().map(|(deadline, _)| deadline).min();
        for (_, ticket) in due {
            self.on_deadline(ticket, now);
        }
        self.read_client_lines(now);
    }

    /// Fails every open call, since the server will answer no more. `why` ends the sentence
    /// "The server ...". The host goes on until the connection [is idle](Self::is_idle).
    pub fn server_ended(&mut self, why: &str, now: Timestamp) {
        self.read_server(b"\n", now);
        self.to_server.close(format!("The server {why}."));
        for ticket in self.open_tickets() {
            match self.calls.get(&ticket).map(|call| &call.state) {
                Some(State::Sent { .. }) => self.give_up(ticket, why, now),
                Some(State::Settling { .. }) | None => {}
                Some(_) => self.cancel(ticket, now),
            }
        }
        self.read_client_lines(now);
    }

    fn on_deadline(&mut self, ticket: Ticket, now: Timestamp) {
        let Some(call) = self.calls.get_mut(&ticket) else { return };
        call.deadline = None;
        match (&mut call.state, &call.kind) {
            (State::Judging { .. }, _) => self.resume(ticket, None, now),
            (State::Sent { exchange, .. }, CallKind::Listen(id, _)) => {
                let id = id.clone();
                if let Some(Interrupt::EndStream) = exchange.handle_timeout(now) {
                    let text =
                        "Toolweir has ended this stream: its caller is frozen, or has expired.";
                    self.to_client.push(reply::error(Some(&id.written), reply::DENIED, text, None));
                    self.to_server.push(cancellation(id.written.as_json()));
                    self.abandon(ticket, now);
                } else {
                    let next = exchange.poll_timeout();
                    self.set_deadline(ticket, next);
                }
            }
            (State::Sent { .. }, kind) => {
                let cancellation = kind.request_id().map(|id| cancellation(id.written.as_json()));
                cancellation.into_iter().for_each(|line| self.to_server.push(line));
                let seconds = self.timeout.unwrap_or(PROTOCOL_TIMEOUT).as_secs();
                self.give_up(ticket, &format!("did not answer within {seconds} s"), now);
            }
            _ => {}
        }
    }

    /// Fails a request that the server has. It may have run, so its charges stand.
    fn give_up(&mut self, ticket: Ticket, why: &str, now: Timestamp) {
        let Some(call) = self.calls.get_mut(&ticket) else { return };
        if let (State::Sent { exchange, .. }, Some(id)) = (&mut call.state, call.kind.request_id())
        {
            exchange.upstream_failed();
            self.to_client.push(no_answer(id.written.as_json(), &format!("The server {why}.")));
        }
        self.abandon(ticket, now);
    }

    /// Ends a call that the server has, and keeps its id from being used again.
    fn abandon(&mut self, ticket: Ticket, now: Timestamp) {
        if let Some(id) = self.calls.get(&ticket).and_then(|call| call.kind.request_id()) {
            self.abandoned.insert(id.key);
        }
        self.close(ticket, now);
    }

    fn close(&mut self, ticket: Ticket, now: Timestamp) {
        let Some(call) = self.take(ticket) else { return };
        match call.state {
            State::Judging { exchange, .. }
            | State::Sent { exchange, .. }
            | State::Settling { exchange, .. } => self.finish(exchange, now),
            State::Asking { .. } => {}
        }
    }

    fn finish(&mut self, exchange: Exchange, now: Timestamp) {
        self.actions.push_back(Action::Finished(exchange.finish(now).into()));
    }

    fn take(&mut self, ticket: Ticket) -> Option<Call> {
        let call = self.calls.remove(&ticket)?;
        call.kind.request_id().map(|id| self.ids.remove(&id.key));
        self.client.open_questions -= usize::from(matches!(call.state, State::Asking { .. }));
        Some(call)
    }

    fn put(&mut self, ticket: Ticket, call: Call) {
        self.ids.extend(call.kind.request_id().map(|id| (id.key, ticket)));
        self.client.open_questions += usize::from(matches!(call.state, State::Asking { .. }));
        self.wake_by(call.deadline);
        self.calls.insert(ticket, call);
    }

    fn set_deadline(&mut self, ticket: Ticket, deadline: Option<Timestamp>) {
        self.calls.entry(ticket).and_modify(|call| call.deadline = deadline);
        self.wake_by(deadline);
    }

    fn wake_by(&mut self, deadline: Option<Timestamp>) {
        self.next_deadline = self.next_deadline.into_iter().chain(deadline).min();
    }

    fn open_tickets(&self) -> Vec<Ticket> {
        let mut tickets = Vec::from_iter(self.calls.keys().copied());
        tickets.sort_unstable();
        tickets
    }

    fn warn(&mut self, text: String) {
        self.actions.push_back(Action::Warn(text));
    }
}

impl CallKind {
    /// The id that the server's answer will carry, if one is due.
    fn request_id(&self) -> Option<&Id> {
        match self {
            Self::Protocol(id) | Self::Work(id) | Self::Listen(id, _) => Some(id),
            Self::Response(_) | Self::Notification | Self::Malformed => None,
        }
    }
}

impl AbandonedIds {
    fn insert(&mut self, key: IdKey) {
        if self.oldest_first.len() == MAX_ABANDONED_IDS {
            self.oldest_first.pop_front().map(|oldest| self.taken.remove(&oldest));
        }
        self.oldest_first.push_back(key);
        self.taken.insert(key);
    }
}

/// The error for a request that was sent, and whose answer will not come. Nothing is refunded for
/// it. `id` is JSON, and `why` is a sentence.
pub fn no_answer(id: &str, why: &str) -> String {
    let (code, text) = (reply::NO_ANSWER, json_string(&format!("{why} The request may have run.")));
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{text}}}}}"#)
}

/// The notification that cancels the request with this id, which is JSON.
pub fn cancellation(id: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
    )
}

fn cancelled() -> Refusal {
    Refusal::new(Cause::Cancelled, "The request was cancelled.")
}
