//! What a gateway knows of the live versions in its ledger, and which of them it must still fetch.

use std::sync::{Arc, Weak};

use super::{Event, TransmitId};
use crate::gateway::follower::{Fetched, Follower};
use crate::ledger::version::{Form, Head, Running, VersionContent, VersionQuery};
use crate::ledger::{Answer, Change, Outcome, Request, names};

#[derive(Default)]
pub(super) struct KnownVersions {
    /// One for each live config that is served, or that an open exchange still has.
    followers: Vec<Weak<Follower>>,
    /// `None` until a check-in has given it.
    head: Option<Head>,
    /// The last that was fetched, for a config that is reloaded to start from.
    last: Option<(TransmitId, Arc<Fetched>)>,
    /// Whether the ledger has failed to give a head or a version, since it last gave a head.
    has_failed: bool,
    /// For the next delivery to report.
    event: Option<Event>,
}

/// A request for a version that has been sent.
#[derive(Clone)]
pub(crate) struct Fetch {
    pub(super) id: TransmitId,
    head: Head,
    hash: Option<String>,
}

impl KnownVersions {
    pub(super) fn follow(&mut self, follower: &Arc<Follower>) {
        self.followers.retain(|other| other.strong_count() > 0);
        self.followers.push(Arc::downgrade(follower));
        self.has_failed = false;
        if let Some((_, fetched)) = self.last.clone() {
            self.distribute(&fetched);
        }
    }

    pub(super) fn are_followed(&self) -> bool {
        self.followers().next().is_some()
    }

    /// Whether a check-in is still to say which version is live, or to fail.
    pub(super) fn awaits_head(&self) -> bool {
        self.head.is_none() && !self.has_failed && self.are_followed()
    }

    /// Whether a follower has no config yet, and is about to get one.
    pub(super) fn is_starting(&self, follower: &Follower) -> bool {
        let is_pending = self.head.as_ref().is_none_or(|head| !follower.has_seen(head));
        is_pending && !self.has_failed && follower.config().is_none()
    }

    /// What the config that was loaded last runs.
    pub(super) fn report(&self) -> Option<Running> {
        Some(self.followers().last()?.report())
    }

    pub(super) fn take_event(&mut self) -> Option<Event> {
        self.event.take()
    }

    /// Takes what a check-in found. A ledger of an earlier release answers with no head.
    pub(super) fn learn(&mut self, id: TransmitId, head: Option<Head>) {
        let had_failed = std::mem::replace(&mut self.has_failed, head.is_none());
        let Some(head) = head else {
            self.event = self.event.or((!had_failed).then_some(Event::VersionsUnknown));
            return;
        };
        if head.newest().is_none() && self.lagging(&head).is_some() {
            let content = VersionContent::default();
            self.accept(id, Fetched { head: head.clone(), hash: None, content });
        }
        self.head = Some(head);
    }

    pub(super) fn note_failure(&mut self) {
        self.has_failed = true;
    }

    /// After a failure, nothing is due until the next check-in has been answered.
    pub(super) fn is_fetch_due(&self) -> bool {
        !self.has_failed && self.head.as_ref().is_some_and(|head| self.lagging(head).is_some())
    }

    pub(super) fn start_fetch(&self, id: TransmitId) -> Option<(Fetch, Request)> {
        let head = self.head.clone().filter(|_| !self.has_failed)?;
        let version = head.on(self.lagging(&head)?.base());
        let query = VersionQuery { number: version.map(|it| it.number), form: Form::Bundle };
        let hash = version.map(|it| it.hash.clone());
        Some((Fetch { id, head, hash }, Request::new(names::CONTROL, Change::ReadVersion(query))))
    }

    /// Gives whether the version came.
    pub(super) fn finish_fetch(
        &mut self,
        Fetch { id, head, hash }: Fetch,
        answer: Option<Answer>,
    ) -> bool {
        match answer {
            Some(Answer(Outcome::Version(content)))
                if content.document.is_some() == hash.is_some() =>
            {
                self.accept(id, Fetched { head, hash, content });
            }
            _ => self.note_failure(),
        }
        !self.has_failed
    }

    /// A slow fetch must not replace what a later one has found.
    fn accept(&mut self, id: TransmitId, fetched: Fetched) {
        if self.last.as_ref().is_none_or(|(later, last)| *later < id || last.head == fetched.head) {
            let fetched = Arc::new(fetched);
            self.distribute(&fetched);
            let newest = self.last.as_ref().map_or(id, |(other, _)| id.max(*other));
            self.last = Some((newest, fetched));
        }
    }

    /// Gives a version to each follower that it is for.
    fn distribute(&mut self, fetched: &Arc<Fetched>) {
        let is_for = |it: &Arc<Follower>| {
            fetched.head.on(it.base()).map(|id| &id.hash) == fetched.hash.as_ref()
        };
        let events = self.followers().filter(is_for).filter_map(|it| it.load(fetched));
        self.event = events.last().or(self.event);
    }

    fn lagging(&self, head: &Head) -> Option<Arc<Follower>> {
        self.followers().filter(|follower| !follower.has_seen(head)).last()
    }

    fn followers(&self) -> impl Iterator<Item = Arc<Follower>> {
        self.followers.iter().filter_map(Weak::upgrade)
    }
}
