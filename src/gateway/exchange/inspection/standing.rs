//! Whether the caller may still go on: its expiry, its token, and the freezes, which a check-in
//! with the ledger brings up to date.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Inspection, Judged, Phase, Step};
use crate::Timestamp;
use crate::gateway::exchange::AcceptedRequest;
use crate::gateway::runtime::{Block, Inquiry};
use crate::ledger::Request;
use crate::mcp::Refusal;

impl Inspection {
    pub(super) fn check_in_if_due(&mut self, judged: Judged, now: Timestamp) -> Step {
        let due = self.gateway.runtime.store().and_then(|mut store| store.inquiry_if_due(now));
        self.await_inquiry(due, judged, now)
    }

    pub(super) fn check_in(&mut self, judged: Judged, now: Timestamp) -> Step {
        let started = self.gateway.runtime.store().map(|mut store| store.inquire(now));
        self.await_inquiry(started, judged, now)
    }

    pub(super) fn await_inquiry(
        &mut self,
        inquiry: Option<(Inquiry, Request)>,
        judged: Judged,
        now: Timestamp,
    ) -> Step {
        let Some((inquiry, request)) = inquiry else { return self.proceed(judged, now) };
        self.phase = Phase::CheckingIn(inquiry, judged);
        Step::Ledger(request)
    }

    pub(super) fn proceed(&mut self, judged: Judged, now: Timestamp) -> Step {
        match self.check_standing(judged, now) {
            Continue(judged) => self.with_token(judged, now),
            Break(step) => step,
        }
    }

    /// What was true when the head arrived may be true no longer. So before every step, the last
    /// one included, the caller must still be unexpired, unrevoked and unfrozen.
    pub(super) fn check_standing(
        &mut self,
        judged: Judged,
        now: Timestamp,
    ) -> ControlFlow<Step, Judged> {
        let checked = match self.caller().has_expired(now) {
            true => Err(Refusal::expired()),
            false if self.held_body.is_some() => self.follow_version(now),
            false if self.has_lost_access(now) => Err(Refusal::revoked()),
            false => Ok(false),
        };
        match checked {
            Ok(false) => {}
            Ok(true) => return Break(self.undo_and_judge_again(judged.into_refunds(), now)),
            Err(refusal) => {
                self.phase = Phase::Replied(judged.into_refunds());
                let id = self.message.id.clone();
                return Break(Step::Reply(self.refuse(Refusal { id, ..refusal })));
            }
        }
        if let Some(block) = self.request.meta.head_block.or_else(|| self.block()) {
            // A denial needs an id to be matched with its request. Without one, the status says it.
            let status = if self.message.id.is_some() { 200 } else { block.status() };
            self.phase = Phase::Replied(judged.into_refunds());
            return Break(self.deny(block.ruling().into(), Some(block.cause()), status));
        }
        Continue(judged)
    }

    /// When an event stream must next be checked. No other response is ever cut short: an agent
    /// that gets no answer to an order places it again.
    pub(crate) fn stream_deadline(&self) -> Option<Timestamp> {
        let checked_at = self.response.stream_checked_at()?;
        let interval = self.gateway.runtime.store().and_then(|store| store.stream_check_interval());
        let may_change = self.obeys_freezes() || self.gateway.is_live();
        let next_check = interval.filter(|_| may_change).map(|it| checked_at.after(it));
        next_check.into_iter().chain(self.caller().expires).min()
    }

    pub(crate) fn must_end_stream(&mut self, now: Timestamp) -> bool {
        if self.response.stream_checked_at().is_none() {
            return false;
        }
        let cause = match self.block() {
            _ if self.caller().has_expired(now) => Some("expired"),
            _ if self.has_lost_access(now) => Some("revoked"),
            Some(Block::FreezesUnknown) | None => None,
            Some(block) => Some(block.cause()),
        };
        self.response.set_stream_checked_at(cause.is_none().then_some(now));
        cause.inspect(|cause| self.record.set_cause(cause)).is_some()
    }

    /// A freeze stops what a policy governs, and whatever would carry the server's credentials.
    fn obeys_freezes(&self) -> bool {
        self.message.is_governed || self.request.upstream.has_credentials()
    }

    fn block(&self) -> Option<Block> {
        let AcceptedRequest { caller, upstream, .. } = &self.request;
        let block = self.gateway.runtime.store()?.block(&caller.grant.name, &upstream.name)?;
        (self.obeys_freezes() && self.gateway.config.enforces(block)).then_some(block)
    }
}
