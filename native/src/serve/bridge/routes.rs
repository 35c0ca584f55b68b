//! Which HTTP stream each of a child's messages goes to.
//!
//! Clients that share a child may use the same ids, and a session's client may use one twice. So
//! the child gets a number of ours for each request's id and progress token.

use std::collections::{BTreeMap, VecDeque};

use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::envelope::{self, Envelope};

/// How many messages a session keeps for a client that has no stream open.
const MAX_UNDELIVERED: usize = 64;

pub(super) type Sender = mpsc::UnboundedSender<Delivery>;

/// One message for a client.
pub(super) struct Delivery {
    pub(super) message: Vec<u8>,
    /// Whether it is the answer to the stream's request.
    pub(super) is_last: bool,
    /// Its part of the bytes that a child may have waiting for its clients.
    pub(super) _room: Option<OwnedSemaphorePermit>,
}

#[derive(Default)]
pub(super) struct Routes {
    /// Whether several clients may share the child, as there is no session.
    pub(super) is_shared: bool,
    requests: BTreeMap<u64, OpenRequest>,
    count: u64,
    /// A session's GET stream.
    listener: Option<Sender>,
    undelivered: VecDeque<Delivery>,
}

struct OpenRequest {
    /// The client's own, as JSON.
    id: Box<RawValue>,
    progress_token: Option<Box<RawValue>>,
    stream: Sender,
}

impl Routes {
    pub(super) fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    pub(super) fn open_requests(&self) -> usize {
        self.requests.len()
    }

    /// Whether some client is waiting for a message.
    pub(super) fn is_in_use(&self) -> bool {
        !self.requests.is_empty() || self.listener.as_ref().is_some_and(|it| !it.is_closed())
    }

    /// Gives the request's number, and its text for the child.
    pub(super) fn open(
        &mut self,
        request: &Envelope<'_>,
        body: &[u8],
        stream: Sender,
    ) -> Option<(u64, Vec<u8>)> {
        // A task's progress goes on after its request, so a session's own token stays as it is.
        let (id, token) = (request.id?, request.params().meta.progress_token);
        self.count += 1;
        let number = self.count.to_string();
        let renamed = [Some(id), token.filter(|_| self.is_shared)].into_iter().flatten();
        let body = envelope::replace(body, renamed.map(|value| (value, number.as_str())));
        self.undelivered.drain(..).for_each(|delivery| drop(stream.send(delivery)));
        let open =
            OpenRequest { id: id.to_owned(), progress_token: token.map(ToOwned::to_owned), stream };
        self.requests.insert(self.count, open);
        Some((self.count, body))
    }

    /// Forgets a request, and gives whether it was still open.
    pub(super) fn close(&mut self, number: u64) -> bool {
        self.requests.remove(&number).is_some()
    }

    /// The number of the open request that has this id of the client's.
    pub(super) fn number_of(&self, id: &RawValue) -> Option<u64> {
        let key = envelope::key(id);
        self.requests.iter().find(|(_, it)| envelope::key(&it.id) == key).map(|(number, _)| *number)
    }

    /// Takes the place of the session's earlier GET stream, whose client may have left unnoticed.
    pub(super) fn listen(&mut self, stream: Sender) {
        self.undelivered.drain(..).for_each(|delivery| drop(stream.send(delivery)));
        self.listener = Some(stream);
    }

    /// Ends every stream.
    pub(super) fn clear(&mut self) {
        *self = Self::new(self.is_shared);
    }

    /// Sends one of the child's messages to the stream that it belongs on, if there is one.
    pub(super) fn deliver(
        &mut self,
        message: &Envelope<'_>,
        line: &[u8],
        room: Option<OwnedSemaphorePermit>,
    ) -> Option<()> {
        let delivery = |message, is_last| Delivery { message, is_last, _room: room };
        let params = if self.is_shared || message.method.is_some() {
            message.params()
        } else {
            Default::default()
        };
        let subscription = params.meta.subscription_id.filter(|_| self.is_shared);
        if message.method.is_none() {
            let request = self.requests.remove(&number(message.id?)?)?;
            let ids = message.id.into_iter().chain(subscription).map(|id| (id, request.id.get()));
            return request.stream.send(delivery(envelope::replace(line, ids), true)).ok();
        }
        let token = params.progress_token.filter(|_| message.is("notifications/progress"));
        if self.is_shared {
            // What names no request cannot be told to be any one client's, and is dropped.
            let ours = subscription.or(token)?;
            let request = self.requests.get(&number(ours)?)?;
            let theirs = if subscription.is_some() {
                &request.id
            } else {
                request.progress_token.as_ref()?
            };
            return request
                .stream
                .send(delivery(envelope::replace(line, [(ours, theirs.get())]), false))
                .ok();
        }

        let token = token.map(envelope::key);
        let has_token = |it: &&OpenRequest| {
            token.is_some() && it.progress_token.as_deref().map(envelope::key) == token
        };
        let request = self.requests.values().find(has_token).or(self.requests.values().next_back());
        let stream =
            request.map(|it| &it.stream).or(self.listener.as_ref()).filter(|it| !it.is_closed());
        match stream {
            Some(stream) => stream.send(delivery(line.into(), false)).ok(),
            None => {
                // The room is given back, or a client that never listens would stop its server.
                let delivery = Delivery { _room: None, ..delivery(line.into(), false) };
                let is_kept =
                    self.undelivered.len() < MAX_UNDELIVERED && line.len() <= crate::READ_BYTES;
                is_kept.then(|| self.undelivered.push_back(delivery))
            }
        }
    }
}

pub(super) fn number(id: &RawValue) -> Option<u64> {
    envelope::key(id).parse().ok()
}
