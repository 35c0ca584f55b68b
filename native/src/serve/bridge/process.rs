//! One child of the bridge: its pipes, and the end of its life.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::time::{sleep, timeout};
use toolweir::gateway::stdio::{Line, Lines, cancellation, outline, push_line};
use tracing::warn;

use super::routes::{self, Delivery, Routes};
use super::{BridgeOptions, Failure};
use crate::child::{self, Child, Program};
use crate::envelope::Envelope;
use crate::{READ_BYTES, lock};

const MAX_OPEN_REQUESTS: usize = 4_096;
/// How many bytes may wait for a child, and how many of a child's for its clients. A longer message
/// takes all of that room.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// How long a process that has exited may keep its output open, through one that it started.
const LINGER_TIME: Duration = Duration::from_secs(1);

pub(super) struct Process {
    server: String,
    routes: Mutex<Routes>,
    last_used: Mutex<Instant>,
    input: mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>,
    input_room: Arc<Semaphore>,
    is_running: watch::Sender<bool>,
}

/// The messages for one HTTP stream. To drop it before its answer has come cancels the request.
pub(super) struct Inbox {
    process: Arc<Process>,
    number: Option<u64>,
    messages: mpsc::UnboundedReceiver<Delivery>,
}

impl Process {
    /// `place` is given back once the child is gone.
    pub(super) fn start(
        server: &str,
        program: &Program,
        is_shared: bool,
        &BridgeOptions { idle_timeout, max_message_bytes, .. }: &BridgeOptions,
        place: OwnedSemaphorePermit,
    ) -> Result<Arc<Self>> {
        let (child, stdin, stdout) = program.start()?;
        let (input, lines) = mpsc::unbounded_channel();
        let process = Arc::new(Self {
            server: server.into(),
            routes: Routes::new(is_shared).into(),
            last_used: Instant::now().into(),
            input,
            input_room: Semaphore::new(MAX_WAITING_BYTES).into(),
            is_running: watch::Sender::new(true),
        });
        let own = process.clone();
        tokio::spawn(async move {
            own.live(
                child,
                write_lines(stdin, lines),
                own.read_lines(stdout, max_message_bytes),
                idle_timeout,
            )
            .await;
            drop(place);
        });
        Ok(process)
    }

    pub(super) fn is_running(&self) -> bool {
        *self.is_running.borrow()
    }

    pub(super) fn end(&self) {
        self.is_running.send_replace(false);
    }

    pub(super) fn end_if_unused(&self) {
        if !lock(&self.routes).is_in_use() {
            self.end();
        }
    }

    pub(super) fn request(
        self: &Arc<Self>,
        request: &Envelope<'_>,
        body: &[u8],
    ) -> Result<Inbox, Failure> {
        let (stream, messages) = mpsc::unbounded_channel();
        let mut routes = lock(&self.routes);
        let has_room = routes.open_requests() < MAX_OPEN_REQUESTS && self.is_running();
        let opened = has_room.then(|| routes.open(request, body, stream)).flatten();
        let (number, body) = opened.ok_or_else(|| {
            Failure::NotSent("The server takes no more requests: retry later.".into())
        })?;
        self.write(&body).inspect_err(|_| _ = routes.close(number))?;
        Ok(Inbox { process: self.clone(), number: Some(number), messages })
    }

    /// Sends a notification, or the answer to a request of the server's.
    pub(super) fn notify(&self, message: &Envelope<'_>, body: &[u8]) -> Result<(), Failure> {
        if !message.is("notifications/cancelled") {
            return self.write(body);
        }
        let mut routes = lock(&self.routes);
        let Some((id, number)) =
            message.params().request_id.and_then(|id| Some((id, routes.number_of(id)?)))
        else {
            return Ok(());
        };
        routes.close(number);
        self.write(&crate::envelope::replace(body, [(id, number.to_string().as_str())]))
    }

    pub(super) fn listen(self: &Arc<Self>) -> Inbox {
        let (stream, messages) = mpsc::unbounded_channel();
        let mut routes = lock(&self.routes);
        if self.is_running() {
            routes.listen(stream);
        }
        Inbox { process: self.clone(), number: None, messages }
    }

    fn write(&self, message: &[u8]) -> Result<(), Failure> {
        *lock(&self.last_used) = Instant::now();
        let stalled = || Failure::NotSent("The server has stopped reading its input.".into());
        let room = self
            .input_room
            .clone()
            .try_acquire_many_owned(room_for(message))
            .map_err(|_| stalled())?;
        let mut line = Vec::new();
        push_line(&mut line, message);
        self.input.send((line, room)).map_err(|_| stalled())
    }

    async fn live(
        &self,
        mut child: Child,
        writing: impl Future<Output = ()>,
        reading: impl Future<Output = ()>,
        idle_timeout: Duration,
    ) {
        let (mut is_running, mut reading) = (self.is_running.subscribe(), Box::pin(reading));
        let has_left = tokio::select! {
            () = &mut reading => true,
            () = async { tokio::select! { () = writing => {}, _ = child.exited() => {} } } => {
                let _ = timeout(LINGER_TIME, &mut reading).await;
                true
            }
            () = self.idle_for(idle_timeout) => false,
            () = async { drop(is_running.wait_for(|is_running| !is_running).await) } => false,
        };
        self.end();
        lock(&self.routes).clear();
        let status = child.stop().await;
        if has_left {
            warn!("the server {} {}", self.server, child::describe_end(status));
        }
    }

    async fn idle_for(&self, limit: Duration) {
        loop {
            let is_in_use = lock(&self.routes).is_in_use();
            let idle = if is_in_use { Duration::ZERO } else { lock(&self.last_used).elapsed() };
            let Some(left) = limit.checked_sub(idle) else { return };
            sleep(left).await;
        }
    }

    async fn read_lines(&self, mut stdout: ChildStdout, limit: usize) {
        let (mut lines, mut buffer) = (Lines::default(), vec![0; READ_BYTES]);
        let output_room = Arc::new(Semaphore::new(MAX_WAITING_BYTES));
        while let Ok(length @ 1..) = stdout.read(&mut buffer).await {
            let mut chunk = buffer.get(..length).unwrap_or_default();
            while let Some(line) = lines.next(&mut chunk, limit) {
                let mut line = match line {
                    Line::Whole(line) if line.trim_ascii().is_empty() => continue,
                    Line::Whole(line) => line,
                    Line::TooLong(outline) => {
                        self.drop_message(
                            &outline,
                            &format!("is larger than max_response_bytes ({limit})"),
                        );
                        continue;
                    }
                };
                // An event's data ends at a CR too, which in JSON is only white space.
                line.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b' ');
                let room = output_room.clone().acquire_many_owned(room_for(&line)).await.ok();
                match Envelope::read(&line).filter(|_| str::from_utf8(&line).is_ok()) {
                    Some(message) => drop(lock(&self.routes).deliver(&message, &line, room)),
                    None if Envelope::read(outline(&line).as_bytes()).is_some() => {
                        self.drop_message(&outline(&line), "is not JSON in UTF-8");
                    }
                    None => child::pass_stray_line(line),
                }
            }
        }
    }

    /// Fails the request that an unreadable message answers. `flaw` follows "a message that".
    fn drop_message(&self, outline: &str, flaw: &str) {
        warn!("the server {} sent a message that {flaw}", self.server);
        let answer = Envelope::read(outline.as_bytes()).filter(|it| it.method.is_none());
        if let Some(number) = answer.and_then(|answer| routes::number(answer.id?)) {
            lock(&self.routes).close(number);
        }
    }
}

impl Inbox {
    /// Fails once the stream has ended.
    pub(super) async fn next(&mut self) -> Result<Delivery, Failure> {
        let lost =
            || Failure::NoAnswer(format!("a request to {} was cut short", self.process.server));
        self.messages.recv().await.ok_or_else(lost)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        *lock(&self.process.last_used) = Instant::now();
        let mut routes = lock(&self.process.routes);
        // In a legacy session, to hang up is not to cancel.
        if let Some(number) = self.number.filter(|number| routes.close(*number) && routes.is_shared)
        {
            let _ = self.process.write(cancellation(&number.to_string()).as_bytes());
        }
    }
}

async fn write_lines(
    mut stdin: ChildStdin,
    mut lines: mpsc::UnboundedReceiver<(Vec<u8>, OwnedSemaphorePermit)>,
) {
    while let Some((line, _room)) = lines.recv().await
        && stdin.write_all(&line).await.is_ok()
    {}
}

fn room_for(message: &[u8]) -> u32 {
    message.len().min(MAX_WAITING_BYTES) as u32
}
