//! `toolweir run`: moves bytes between the client, a [`Connection`] and one server.

mod mirror;
mod remote;
mod streams;

use std::pin::pin;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
pub use remote::Endpoint;
use streams::{Reader, Writer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;
use toolweir::Timestamp;
use toolweir::gateway::Gateway;
use toolweir::gateway::stdio::{Action, Connection, Ticket};
use toolweir::ledger::Answer;
use tracing::warn;

use crate::child::{self, Child, Program};
use crate::{LedgerLink, READ_BYTES, now, random, sleep_until};

/// How long open calls may still be answered after the client has ended its input.
const LAST_ANSWERS_TIME: Duration = Duration::from_secs(10);
/// How long a process that has exited may keep its output open, through one that it started; and
/// how long the client has to take the last answers.
const LINGER_TIME: Duration = Duration::from_secs(1);

/// The rules in force.
#[derive(Clone)]
pub struct Rules {
    /// Its config is narrowed to one server and one caller.
    pub gateway: Arc<Gateway>,
    /// A sentence for every denial to end with.
    pub notice: Option<&'static str>,
}

/// A server that has been started, or is reached over HTTP.
pub struct Server {
    child: Option<Child>,
    /// `None` once it is closed.
    input: Option<Writer>,
    output: Reader,
    /// It is set once the ledger runs, before anything is sent.
    tokens: Arc<OnceLock<remote::Tokens>>,
}

/// Why the relay stops.
enum End {
    ClientDone,
    ServerDone,
    Signal,
}

struct Relay {
    connection: Connection,
    link: Arc<LedgerLink>,
    rules: watch::Receiver<Rules>,
    gateway: Arc<Gateway>,
    answers: FuturesUnordered<LocalBoxFuture<'static, (Ticket, Option<Answer>)>>,
    client_input: Reader,
    client_output: Writer,
}

impl Server {
    /// Starts a server on the current runtime.
    pub fn start(program: &Program) -> Result<Self> {
        let (child, input, output) = program.start()?;
        Ok(Self {
            child: Some(child),
            input: Some(Box::new(input)),
            output: Box::new(output),
            tokens: Arc::default(),
        })
    }

    /// Stands in for a server that speaks Streamable HTTP, and whose messages are at most so long.
    pub fn connect(endpoint: Endpoint, max_message_bytes: usize) -> Result<Self> {
        let tokens = Arc::<OnceLock<_>>::default();
        let (input, output) = remote::connect(endpoint, tokens.clone(), max_message_bytes)?;
        Ok(Self { child: None, input: Some(Box::new(input)), output: Box::new(output), tokens })
    }
}

/// Guards a server until it ends, the client does, or `stop` resolves. It gives the server's status
/// if that exited by itself.
pub async fn run(
    mut server: Server,
    link: Arc<LedgerLink>,
    mut rules: watch::Receiver<Rules>,
    answer_timeout: Option<Duration>,
    stop: impl Future<Output = ()>,
) -> Result<Option<ExitStatus>> {
    let Rules { gateway, notice } = rules.borrow_and_update().clone();
    server
        .tokens
        .get_or_init(|| remote::Tokens { gateway: gateway.clone(), ledger: link.ledger().clone() });
    let mut connection = Connection::new(gateway.clone(), random()?, answer_timeout);
    connection.set_notice(notice);
    let (client_input, client_output) = streams::open();
    let answers = FuturesUnordered::new();
    let mut relay =
        Relay { connection, link, rules, gateway, answers, client_input, client_output };

    let end = relay.carry(&mut server, stop).await;
    server.input = None;
    let status = match (server.child, &end) {
        (Some(child), End::Signal) => child.terminate().await.and(None),
        (Some(child), _) => child.stop().await,
        // It ends its session first.
        (None, _) => {
            timeout(LINGER_TIME, server.output.read_to_end(&mut Vec::new())).await.ok().and(None)
        }
    };
    let why = match end {
        End::ServerDone => child::describe_end(status),
        End::ClientDone | End::Signal => "was stopped with Toolweir".into(),
    };
    relay.connection.server_ended(&why, now());
    relay.wind_down().await;
    Ok(status)
}

impl Relay {
    async fn carry(&mut self, server: &mut Server, stop: impl Future<Output = ()>) -> End {
        let (mut from_client, mut from_server) = (vec![0; READ_BYTES], vec![0; READ_BYTES]);
        let mut stop = pin!(stop);
        let (mut give_up_at, mut has_exited) = (None::<Timestamp>, false);
        // One timer serves while its time stays the same, so that a call sets none.
        let (mut timer, mut timer_at) = (pin!(sleep_until(None)), None);
        loop {
            self.act();
            let connection = &mut self.connection;
            if connection.has_sent_all() {
                server.input = None;
                if connection.is_idle() {
                    return End::ClientDone;
                }
            }
            let wake_at = connection.poll_timeout().into_iter().chain(give_up_at).min();
            if std::mem::replace(&mut timer_at, wake_at) != wake_at {
                timer.set(sleep_until(wake_at));
            }
            let (to_client, to_server) = (connection.to_client(), connection.to_server());

            tokio::select! {
                biased;
                () = &mut stop => return End::Signal,
                written = self.client_output.write(to_client.bytes()), if !to_client.is_empty() => {
                    match written {
                        Ok(bytes @ 1..) => connection.client_took(bytes, now()),
                        _ => return End::ClientDone,
                    }
                }
                written = write(&mut server.input, to_server.bytes()), if !to_server.is_empty() => {
                    match written {
                        Ok(bytes @ 1..) => connection.server_took(bytes, now()),
                        // It has closed its input, and what it wrote before that is still read.
                        _ => {
                            server.input = None;
                            has_exited = true;
                            give_up_at = Some(now().after(LINGER_TIME));
                        }
                    }
                }
                Some((ticket, answer)) = self.answers.next() => {
                    connection.handle_answer(ticket, answer, now());
                }
                () = &mut timer => {
                    if give_up_at.is_some_and(|time| time <= now()) {
                        return if has_exited { End::ServerDone } else { End::ClientDone };
                    }
                    connection.handle_timeout(now());
                    timer_at = None;
                    timer.set(sleep_until(None));
                }
                Ok(()) = self.rules.changed() => self.apply_rules(),
                read = self.client_input.read(&mut from_client), if connection.wants_client_input() => {
                    match read.ok().and_then(|bytes| from_client.get(..bytes)) {
                        Some(chunk @ [_, ..]) => connection.read_client(chunk, now()),
                        _ => {
                            connection.client_ended(now());
                            give_up_at = give_up_at.or(Some(now().after(LAST_ANSWERS_TIME)));
                        }
                    }
                }
                read = server.output.read(&mut from_server), if !to_client.is_full() => {
                    match read.ok().and_then(|bytes| from_server.get(..bytes)) {
                        Some(chunk @ [_, ..]) => connection.read_server(chunk, now()),
                        _ => return End::ServerDone,
                    }
                }
                () = exit_of(&mut server.child), if !has_exited => {
                    has_exited = true;
                    give_up_at = Some(now().after(LINGER_TIME));
                }
            }
        }
    }

    /// Settles with the ledger, and gives the client what it is still owed.
    async fn wind_down(mut self) {
        loop {
            self.act();
            let to_client = self.connection.to_client().bytes();
            if !to_client.is_empty() {
                let written = timeout(LINGER_TIME, self.client_output.write(to_client)).await;
                // A client that takes nothing must not keep the ledger from its refunds.
                let taken = written.ok().and_then(Result::ok).filter(|bytes| *bytes > 0);
                self.connection.client_took(taken.unwrap_or(to_client.len()), now());
            } else if !self.connection.is_idle()
                && let Some((ticket, answer)) = self.answers.next().await
            {
                self.connection.handle_answer(ticket, answer, now());
            } else {
                break;
            }
        }
        let _ = timeout(LINGER_TIME, self.client_output.flush()).await;
    }

    fn act(&mut self) {
        let mut has_acted = false;
        while let Some(action) = self.connection.poll_action() {
            has_acted = true;
            match action {
                Action::Ledger(ticket, requests) => {
                    let answer = self.link.apply(requests, self.gateway.settings().ledger_timeout);
                    self.answers.push(answer.map(move |answer| (ticket, answer)).boxed_local());
                }
                Action::Finished(ending) => self.link.after_exchange(*ending),
                Action::Warn(text) => warn!("{text}"),
                Action::Stray(line) => child::pass_stray_line(line),
            }
        }
        if has_acted || !self.connection.to_server().is_empty() {
            self.link.reschedule();
        }
    }

    fn apply_rules(&mut self) {
        let Rules { gateway, notice } = self.rules.borrow_and_update().clone();
        self.connection.set_notice(notice);
        if !Arc::ptr_eq(&self.gateway, &gateway) {
            self.gateway = gateway.clone();
            self.connection.set_gateway(gateway);
        }
    }
}

/// Never resolves for an input that is closed.
async fn write(input: &mut Option<Writer>, bytes: &[u8]) -> std::io::Result<usize> {
    match input {
        Some(input) => input.write(bytes).await,
        None => std::future::pending().await,
    }
}

async fn exit_of(child: &mut Option<Child>) {
    match child {
        Some(child) => drop(child.exited().await),
        None => std::future::pending().await,
    }
}
