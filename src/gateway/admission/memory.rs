//! The part of an admission that involves the caller's notes, and the id of a session's request.

use super::KeptCall;
use crate::ledger::memory::{self, Remember, RememberResult, Ticket};
use crate::ledger::open_requests::OpenRequest;
use crate::ledger::{Change, names};
use crate::mcp::RequestId;
use crate::mcp::json::Json;
use crate::note::NoteQuery;
use crate::policy::{Verdict, loose_text};
use crate::text::fingerprint;

/// How often one call is judged again because its notes have changed, before it is denied.
const MAX_JUDGEMENTS: u8 = 32;

#[derive(Default)]
pub(super) struct MemoryFlow {
    /// The notes that have been asked for so far.
    query: NoteQuery,
    judgements: u8,
    /// Whether the ledger has been asked to make the call's changes, and has not sent them back.
    pub(super) is_sent: bool,
    /// For the notes that wait for the call's result.
    pub(super) tickets: Vec<Ticket>,
    /// The request's id, while it is in use in its session.
    pub(super) open_request: Option<OpenRequest>,
}

/// What takes a request's id in a session. Ids that a server might take for one count as one.
pub(crate) fn open_request(session: &str, id: &RequestId) -> OpenRequest {
    let loose = Json::lenient(id.as_json()).ok().and_then(|json| loose_text(&json.root().into()));
    let id = fingerprint(loose.unwrap_or_default().as_bytes());
    OpenRequest { key: names::open_requests(session), id }
}

impl MemoryFlow {
    /// Adds what the verdict reads to the query, and gives whether that was anything new.
    pub(super) fn widen(&mut self, verdict: &Verdict) -> bool {
        let reads = verdict.memory.as_ref().map(|memory| &memory.reads);
        let Some(reads) = reads.filter(|reads| !self.query.covers(reads)) else { return false };
        self.query.notes.extend(reads.notes.iter().cloned());
        self.query.all_of.extend(reads.all_of.iter().cloned());
        true
    }

    pub(super) fn query(&self) -> &NoteQuery {
        &self.query
    }

    /// Counts one more judgement, and gives whether the call may have it.
    pub(super) fn may_judge_again(&mut self) -> bool {
        self.judgements = self.judgements.saturating_add(1);
        self.judgements <= MAX_JUDGEMENTS
    }

    /// Whether the call has changes to make that have not been sent.
    pub(super) fn is_due(&self, verdict: &Verdict) -> bool {
        !self.is_sent && verdict.memory.as_ref().is_some_and(|memory| !memory.changes.is_empty())
    }

    /// The change that lets the call through. `replaces` are the tickets of its earlier round.
    pub(super) fn remember(
        &mut self,
        verdict: &Verdict,
        call: Option<&KeptCall>,
        replaces: Vec<Ticket>,
    ) -> Change {
        self.is_sent = true;
        let notes = call.and_then(|call| call.notes.as_ref());
        let judged_by = notes.and_then(|it| Some((it.query.clone()?, memory::digest(&it.found))));
        let changes = verdict.memory.as_ref().map(|it| it.changes.clone()).unwrap_or_default();
        Change::Remember(Remember { judged_by, changes, replaces }.into())
    }

    /// For a call that is not forwarded after all: it has no result, and its id is free again.
    pub(super) fn abandon(&mut self) -> impl Iterator<Item = Change> + use<> {
        let tickets = std::mem::take(&mut self.tickets);
        let no_result = (!tickets.is_empty())
            .then(|| Change::RememberResult(RememberResult { tickets, notes: Vec::new() }.into()));
        no_result.into_iter().chain(self.open_request.take().map(Change::CloseRequest))
    }
}
