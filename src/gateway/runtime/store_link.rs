//! The one schedule for a gateway's traffic with its ledger between calls.
//!
//! A *check-in* learns the freezes and which version is live, and renews or releases the gateway's
//! lease. A *fetch* gets that version. A *batch* carries audit records. At most one of each is sent
//! at a time from here, but an exchange that cannot wait for the schedule sends the first two itself.

use std::sync::Arc;
use std::time::Duration;

use super::audit_queue::AuditQueue;
use super::freezes::{Block, KnownFreezes};
use super::lease::{LeaseTerm, OwnLease};
use super::versions::{Fetch, KnownVersions};
use super::{Delivery, Event, Payload, Transmit, TransmitId};
use crate::Timestamp;
use crate::gateway::caller::CallerKey;
use crate::gateway::follower::Follower;
use crate::gateway::{Host, Record, Timers};
use crate::ledger::lease::LeaseUpdate;
use crate::ledger::{Answer, Change, Outcome, Request, names};

/// The time between check-ins. A serverless host pays for each, and so sends fewer.
const CHECK_IN_CONTINUOUS: Duration = Duration::from_secs(1);
const CHECK_IN_WHILE_BUSY: Duration = Duration::from_secs(2);
/// A serverless host's exchanges go by no check-in that is older than this.
const MAX_CHECK_IN_AGE: Duration = Duration::from_secs(4);

/// The time between renewals of the lease; and on a serverless host that has only old requests open.
const RENEWAL: Duration = Duration::from_secs(5);
const QUIET_RENEWAL: Duration = Duration::from_secs(30);

/// The least time between two batches.
const MIN_BATCH_INTERVAL: Duration = Duration::from_millis(20);
/// How long a record waits on a serverless host for others to join its batch.
const LINGER_WHILE_BUSY: Duration = Duration::from_millis(500);
const BATCH_RETRY: Duration = Duration::from_secs(1);

/// This long after the host's own time-out, a transmit with no delivery counts as failed.
const DELIVERY_GRACE: Duration = Duration::from_secs(5);
/// How long a gateway that is shut down goes on trying to hand over its records.
const DRAIN: Duration = Duration::from_secs(60);

/// How often a stream looks at the freezes. A serverless host pays for each look with CPU time.
const STREAM_CHECK: Duration = Duration::from_secs(1);
const STREAM_CHECK_WHILE_BUSY: Duration = Duration::from_secs(3);

pub(crate) struct StoreLink {
    timers: Timers,
    keeps_log: bool,
    freezes: KnownFreezes,
    versions: KnownVersions,
    queue: AuditQueue,
    lease: OwnLease,

    open_exchanges: usize,
    /// Whether an exchange has begun or ended since the last check-in was sent.
    has_traffic: bool,
    /// Until when the last records may be sent, once the gateway is shut down.
    drain_until: Option<Timestamp>,

    transmits: u64,
    last_check_in: Option<Timestamp>,
    last_result: Option<CheckInResult>,
    check_in: Option<InFlight<CheckIn>>,
    fetch: Option<InFlight<Fetch>>,
    next_batch: Timestamp,
    /// With the id that the queue knows it by.
    batch: Option<InFlight<u64>>,
    is_reported_down: bool,
}

/// A request that a call waits for, which is the gateway's business and not the call's.
pub(crate) enum Inquiry {
    CheckIn(CheckIn),
    Fetch(Box<Fetch>),
}

/// A check-in that has been sent.
#[derive(Clone, Copy)]
pub(crate) struct CheckIn {
    id: TransmitId,
    sent_at: Timestamp,
    lease: Option<LeaseTerm>,
    follows_versions: bool,
}

#[derive(Clone, Copy)]
struct CheckInResult {
    id: TransmitId,
    /// When it was sent, if it was answered; otherwise, when it failed.
    at: Timestamp,
    is_answered: bool,
}

struct InFlight<T> {
    id: TransmitId,
    give_up_at: Timestamp,
    sent: T,
}

impl StoreLink {
    pub(super) fn new(host: &dyn Host, seed: u64) -> Self {
        Self {
            timers: host.timers(),
            keeps_log: host.keeps_log(),
            freezes: KnownFreezes::default(),
            versions: KnownVersions::default(),
            queue: AuditQueue::default(),
            lease: OwnLease::new(seed),
            open_exchanges: 0,
            has_traffic: false,
            drain_until: None,
            transmits: 0,
            last_check_in: None,
            last_result: None,
            check_in: None,
            fetch: None,
            next_batch: Timestamp::default(),
            batch: None,
            is_reported_down: false,
        }
    }

    pub(crate) fn poll_transmit(
        &mut self,
        host_timeout: Duration,
        now: Timestamp,
    ) -> Option<Transmit> {
        let give_up_at = now.after(host_timeout + DELIVERY_GRACE);
        self.follow_clock(now, give_up_at);
        self.give_up_overdue(now);

        if self.batch_due().is_some_and(|due| due <= now)
            && let Some(batch) = self.queue.take()
        {
            let id = self.next_id();
            self.batch = Some(InFlight { id, give_up_at, sent: batch.id });
            self.next_batch = now.after(MIN_BATCH_INTERVAL);
            return Some(Transmit { id, payload: Payload::Batch(batch) });
        }
        if self.fetch_due().is_some()
            && let Some((sent, request)) = self.start_fetch()
        {
            let id = sent.id;
            self.fetch = Some(InFlight { id, give_up_at, sent });
            return Some(Transmit { id, payload: Payload::Request(request) });
        }
        self.check_in_due().filter(|due| *due <= now)?;
        let (sent, request) = self.start_check_in(self.wants_lease(), now);
        self.check_in = Some(InFlight { id: sent.id, give_up_at, sent });
        Some(Transmit { id: sent.id, payload: Payload::Request(request) })
    }

    pub(crate) fn handle_delivery(
        &mut self,
        id: TransmitId,
        delivery: Delivery,
        now: Timestamp,
    ) -> Option<Event> {
        if let Some(batch) = self.batch.take_if(|batch| batch.id == id) {
            let is_stored = matches!(delivery, Delivery::Stored);
            self.queue.acknowledge(batch.sent, is_stored);
            if !is_stored {
                self.next_batch = now.after(BATCH_RETRY);
            }
            return None;
        }
        let answer = if let Delivery::Answered(answer) = delivery { Some(answer) } else { None };
        if let Some(fetch) = self.fetch.take_if(|fetch| fetch.id == id) {
            self.finish_fetch(fetch.sent, answer);
            return self.versions.take_event();
        }
        let check_in = self.check_in.take_if(|check_in| check_in.id == id)?;
        let is_down = !self.finish_check_in(check_in.sent, answer, now);
        let has_changed = std::mem::replace(&mut self.is_reported_down, is_down) != is_down;
        let event =
            has_changed.then_some(if is_down { Event::LedgerDown } else { Event::LedgerUp });
        event.or_else(|| self.versions.take_event())
    }

    pub(crate) fn poll_timeout(&self) -> Option<Timestamp> {
        let batch = self.batch.as_ref().map(|it| it.give_up_at).or_else(|| self.batch_due());
        let check_in = self.check_in.as_ref().map(|it| it.give_up_at);
        let fetch = self.fetch.as_ref().map(|it| it.give_up_at).or_else(|| self.fetch_due());
        [batch, fetch, check_in.or_else(|| self.check_in_due())].into_iter().flatten().min()
    }

    pub(crate) fn follow(&mut self, follower: &Arc<Follower>) {
        self.versions.follow(follower);
        if self.versions.awaits_head() {
            self.last_check_in = None;
        }
    }

    pub(crate) fn shut_down(&mut self, now: Timestamp) {
        self.drain_until = Some(now.after(DRAIN));
    }

    pub(crate) fn is_starting(&self, follower: Option<&Follower>) -> bool {
        let awaits_freezes = self.last_result.is_none() && !self.freezes.is_known();
        self.has_schedule()
            && (awaits_freezes || follower.is_some_and(|it| self.versions.is_starting(it)))
    }

    /// How often an open stream looks at the known freezes, unless they can never change.
    pub(crate) fn stream_check_interval(&self) -> Option<Duration> {
        match self.timers {
            Timers::WhileBusy => self.keeps_log.then_some(STREAM_CHECK_WHILE_BUSY),
            _ => Some(STREAM_CHECK),
        }
    }

    pub(crate) fn keeps_log(&self) -> bool {
        self.keeps_log
    }

    pub(crate) fn queue(&mut self) -> &mut AuditQueue {
        &mut self.queue
    }

    pub(crate) fn learn_freezes(&mut self, answer: Answer) {
        if let Outcome::Freezes(freezes) | Outcome::CheckedIn(freezes, _) = answer.0 {
            self.freezes.replace(freezes);
        }
    }

    pub(crate) fn block(&self, grant: &str, server: &str) -> Option<Block> {
        self.freezes.block(grant, server)
    }

    /// [`Self::block`], for a head that goes to the server ahead of the decision. A host with
    /// manual timers may call `begin` before it has asked for the freezes at all.
    pub(crate) fn block_of_head(&self, grant: &str, server: &str) -> Option<Block> {
        let is_unasked = self.timers == Timers::Manual && self.last_result.is_none();
        self.block(grant, server).filter(|block| *block != Block::FreezesUnknown || !is_unasked)
    }

    pub(crate) fn exchange_began(&mut self) {
        self.open_exchanges += 1;
        self.has_traffic = true;
    }

    pub(crate) fn exchange_ended(&mut self) {
        self.open_exchanges = self.open_exchanges.saturating_sub(1);
        self.has_traffic = true;
    }

    /// Queues what the log lacks of a finished exchange, and gives how many records were dropped.
    pub(crate) fn enqueue(
        &mut self,
        record: &Record,
        caller: Option<CallerKey>,
        now: Timestamp,
    ) -> u64 {
        let kept = record
            .unstored_entries()
            .map(|json| self.queue.push(json, caller, record.request_id(), now));
        kept.filter(|is_kept| !is_kept).count() as u64
    }

    /// What a call must wait for before it is decided, if anything.
    pub(crate) fn inquiry_if_due(&mut self, now: Timestamp) -> Option<(Inquiry, Request)> {
        if self.needs_check_in(now) {
            return Some(self.inquire(now));
        }
        // A continuous schedule fetches a new version at once, and calls go on meanwhile.
        (self.timers == Timers::WhileBusy).then(|| self.fetch_inquiry())?
    }

    /// What a request's head must wait for, since the live version decides who its caller is.
    pub(crate) fn inquiry_for_head(
        &mut self,
        follower: &Follower,
        now: Timestamp,
    ) -> Option<(Inquiry, Request)> {
        match self.timers {
            Timers::WhileBusy => self.inquiry_if_due(now),
            _ if !self.versions.is_starting(follower) => None,
            _ => self.inquiry_if_due(now).or_else(|| self.fetch_inquiry()),
        }
    }

    /// A check-in, whether or not one is due.
    pub(crate) fn inquire(&mut self, now: Timestamp) -> (Inquiry, Request) {
        // The call that waits may not have begun yet.
        self.has_traffic = true;
        let (check_in, request) = self.start_check_in(true, now);
        (Inquiry::CheckIn(check_in), request)
    }

    /// Takes an inquiry's answer, and gives the fetch that must follow a check-in, if any.
    pub(crate) fn finish_inquiry(
        &mut self,
        inquiry: Inquiry,
        answer: Option<Answer>,
        now: Timestamp,
    ) -> Option<(Inquiry, Request)> {
        match inquiry {
            Inquiry::CheckIn(sent) => {
                self.finish_check_in(sent, answer, now).then(|| self.fetch_inquiry())?
            }
            Inquiry::Fetch(sent) => {
                self.finish_fetch(*sent, answer);
                None
            }
        }
    }

    fn fetch_inquiry(&mut self) -> Option<(Inquiry, Request)> {
        self.start_fetch().map(|(fetch, request)| (Inquiry::Fetch(fetch.into()), request))
    }

    /// The next check-in is due at once, so that the lease says which version runs now.
    fn finish_fetch(&mut self, fetch: Fetch, answer: Option<Answer>) {
        if self.versions.finish_fetch(fetch, answer) {
            self.last_check_in = None;
        }
    }

    fn start_fetch(&mut self) -> Option<(Fetch, Request)> {
        let id = self.versions.is_fetch_due().then(|| self.next_id())?;
        self.versions.start_fetch(id)
    }

    /// Whether an exchange must check in before it is decided: to learn the freezes, or to take
    /// the lease that covers its record. It does not while the ledger has only just failed.
    fn needs_check_in(&self, now: Timestamp) -> bool {
        let recent = self.last_result.filter(|last| last.is_recent(now));
        match self.last_result {
            Some(last) if !last.is_answered && recent.is_some() => false,
            // A continuous schedule is already finding out when the ledger is back.
            Some(last) if !last.is_answered && self.timers == Timers::Continuous => false,
            _ if !self.freezes.is_known() || self.versions.awaits_head() => true,
            _ if !self.has_schedule() => false,
            _ => !self.lease.is_held(now) || self.timers == Timers::WhileBusy && recent.is_none(),
        }
    }

    /// A request that takes the lease, if the gateway lacks one. Its answer is not needed.
    pub(crate) fn missing_lease(&mut self, now: Timestamp) -> Option<Request> {
        if !self.has_schedule() || self.lease.is_held(now) || !self.needs_check_in(now) {
            return None;
        }
        let (_, update) = self.renew_lease(RENEWAL, now)?;
        let mut request = Request::new(names::CONTROL, Change::Freezes);
        request.operation.lease = Some(update.into());
        Some(request)
    }

    fn renew_lease(
        &mut self,
        period: Duration,
        now: Timestamp,
    ) -> Option<(LeaseTerm, LeaseUpdate)> {
        self.lease.renew(period, self.queue.unsent_since(), self.versions.report(), now)
    }

    fn start_check_in(&mut self, wants_lease: bool, now: Timestamp) -> (CheckIn, Request) {
        let (term, update) = if !self.has_schedule() {
            (None, None)
        } else if wants_lease {
            let is_quiet = self.timers == Timers::WhileBusy && !self.has_traffic;
            let period = if is_quiet { QUIET_RENEWAL } else { RENEWAL };
            self.renew_lease(period, now).unzip()
        } else {
            (None, Some(self.lease.release()))
        };
        self.has_traffic = false;
        self.last_check_in = Some(now);
        let mut request = Request::new(names::CONTROL, Change::Freezes);
        request.operation.lease = update.map(Box::new);
        let follows_versions = self.versions.are_followed();
        request.operation.follows_versions = follows_versions;
        (CheckIn { id: self.next_id(), sent_at: now, lease: term, follows_versions }, request)
    }

    /// Takes a check-in's answer, or `None` if it failed. Gives whether it was answered.
    fn finish_check_in(
        &mut self,
        CheckIn { id, sent_at, lease, follows_versions }: CheckIn,
        answer: Option<Answer>,
        now: Timestamp,
    ) -> bool {
        // A slow check-in must not replace what a later one has found.
        let is_outdated = self.last_result.is_some_and(|last| last.is_answered && last.id > id);
        let (freezes, head) = match answer {
            Some(Answer(Outcome::Freezes(freezes))) => (freezes, None),
            Some(Answer(Outcome::CheckedIn(freezes, head))) => (freezes, Some(head)),
            _ if is_outdated => return false,
            _ => {
                self.note_failure(id, sent_at, now);
                return false;
            }
        };
        lease.into_iter().for_each(|term| self.lease.confirm(term));
        if !is_outdated {
            self.freezes.replace(freezes);
            if follows_versions {
                self.versions.learn(id, head);
            }
            self.last_result = Some(CheckInResult { id, at: sent_at, is_answered: true });
        }
        true
    }

    /// A gateway that has been asking all along keeps its freezes through an outage, since nobody
    /// can freeze while the ledger is down. One that has slept may have missed a freeze.
    fn note_failure(&mut self, id: TransmitId, sent_at: Timestamp, now: Timestamp) {
        let has_slept = self.timers == Timers::WhileBusy
            && self.keeps_log
            && self.last_result.is_some_and(|last| sent_at.since(last.at) > MAX_CHECK_IN_AGE);
        if has_slept {
            self.freezes.distrust();
        }
        self.versions.note_failure();
        self.last_result = Some(CheckInResult { id, at: now, is_answered: false });
    }

    fn has_schedule(&self) -> bool {
        self.keeps_log && self.timers != Timers::Manual
    }

    /// A continuous host keeps its lease while idle too: it could not take one during an outage,
    /// and it goes on serving then.
    fn wants_lease(&self) -> bool {
        self.open_exchanges > 0
            || self.queue.unsent_since().is_some()
            || self.timers == Timers::Continuous && self.drain_until.is_none()
    }

    fn check_in_due(&self) -> Option<Timestamp> {
        let wants_lease = self.wants_lease();
        if !self.has_schedule() || self.check_in.is_some() {
            return None;
        }
        if !wants_lease && !self.lease.is_requested() {
            return None;
        }
        let Some(last) = self.last_check_in else { return Some(Timestamp::default()) };
        Some(match self.timers {
            _ if !wants_lease && self.drain_until.is_some() => last,
            Timers::WhileBusy if wants_lease && !self.has_traffic => {
                self.lease.renew_at().max(last.after(CHECK_IN_WHILE_BUSY))
            }
            Timers::WhileBusy => last.after(CHECK_IN_WHILE_BUSY),
            _ => last.after(CHECK_IN_CONTINUOUS),
        })
    }

    fn fetch_due(&self) -> Option<Timestamp> {
        let is_due = self.fetch.is_none() && self.has_schedule() && self.versions.is_fetch_due();
        is_due.then(Timestamp::default)
    }

    fn batch_due(&self) -> Option<Timestamp> {
        let since = self.queue.waiting_since().filter(|_| self.has_schedule());
        let since = since.filter(|_| self.batch.is_none())?;
        Some(match self.timers {
            Timers::WhileBusy => since.after(LINGER_WHILE_BUSY).max(self.next_batch),
            _ => self.next_batch,
        })
    }

    fn give_up_overdue(&mut self, now: Timestamp) {
        let batch = self.batch.as_ref().map(|it| (it.id, it.give_up_at));
        let check_in = self.check_in.as_ref().map(|it| (it.id, it.give_up_at));
        let fetch = self.fetch.as_ref().map(|it| (it.id, it.give_up_at));
        for (id, _) in [batch, check_in, fetch].into_iter().flatten().filter(|(_, at)| *at <= now) {
            self.handle_delivery(id, Delivery::Failed, now);
        }
        // The lease is left to run out, so the log will show a gap for what is still queued.
        if self.drain_until.is_some_and(|deadline| deadline <= now) {
            self.timers = Timers::Manual;
        }
    }

    /// Brings the schedule back if the clock has gone back, so that it does not wait for the past.
    fn follow_clock(&mut self, now: Timestamp, give_up_at: Timestamp) {
        self.last_check_in = self.last_check_in.map(|last| last.min(now));
        self.next_batch = self.next_batch.min(now.after(BATCH_RETRY));
        let batch = self.batch.iter_mut().map(|it| &mut it.give_up_at);
        let fetch = self.fetch.iter_mut().map(|it| &mut it.give_up_at);
        for deadline in
            batch.chain(fetch).chain(self.check_in.iter_mut().map(|it| &mut it.give_up_at))
        {
            *deadline = give_up_at.min(*deadline);
        }
    }

    fn next_id(&mut self) -> TransmitId {
        self.transmits += 1;
        TransmitId(self.transmits)
    }
}

impl CheckInResult {
    fn is_recent(self, now: Timestamp) -> bool {
        now.since(self.at).max(self.at.since(now)) <= MAX_CHECK_IN_AGE
    }
}
