//! What becomes of an open request when another live version comes into force.

use std::sync::Arc;

use super::{Inspection, Phase, Step};
use crate::Timestamp;
use crate::gateway::{Caller, Gateway, Upstream};
use crate::ledger::Request;
use crate::mcp::{Cause, Refusal};

pub(super) struct HeldBody {
    pub(super) bytes: Vec<u8>,
    pub(super) arrived: Timestamp,
}

impl Inspection {
    /// Moves a request that is not decided yet to the version in force. Gives whether its caller has
    /// another policy there.
    pub(super) fn follow_version(&mut self, now: Timestamp) -> Result<bool, Refusal> {
        let Some(gateway) = self.gateway.newer() else { return Ok(false) };
        self.record.set_version(gateway.config.version.as_ref());
        let (caller, upstream) = self.place_in(&gateway, now).ok_or_else(Refusal::revoked)?;
        let place =
            |it: &Upstream| (it.url.clone(), it.oauth.as_ref().map(|it| it.account.clone()));
        if place(&upstream) != place(&self.request.upstream) {
            let message = "The server has moved, so the call has not run: send it again.";
            return Err(Refusal::new(Cause::ServerUnavailable, message));
        }
        if caller.has_expired(now) {
            return Err(Refusal::expired());
        }
        let [old, new] =
            [self.caller(), &caller].map(|it| (&it.grant.policy.name, it.policy().hash()));
        let has_new_policy = old != new;
        self.record.set_caller(&caller);
        (self.gateway, self.request.caller, self.request.upstream) = (gateway, caller, upstream);
        Ok(has_new_policy)
    }

    /// Whether the version in force no longer lets this caller reach this server.
    pub(super) fn has_lost_access(&self, now: Timestamp) -> bool {
        self.gateway.newer().is_some_and(|gateway| {
            self.place_in(&gateway, now).is_none_or(|(caller, _)| caller.has_expired(now))
        })
    }

    /// Sends `requests` one at a time, and then starts the held call again from its body. Its
    /// approval is found again, unless the new policy asks on other terms.
    pub(super) fn undo_and_judge_again(
        &mut self,
        mut requests: Vec<Request>,
        now: Timestamp,
    ) -> Step {
        if let Some(request) = requests.pop() {
            self.phase = Phase::Undoing(requests);
            return Step::Ledger(request);
        }
        self.record.set_approval(None);
        let held = self.held_body.take().ok_or_else(Refusal::out_of_turn);
        match held.and_then(|held| self.read(&held.bytes, held.arrived, now)) {
            Ok(judged) => self.check_in_if_due(judged, now),
            Err(refusal) => Step::Reply(self.refuse(refusal)),
        }
    }

    fn place_in(&self, gateway: &Gateway, now: Timestamp) -> Option<(Arc<Caller>, Arc<Upstream>)> {
        let upstream = gateway.config.upstream(Some(self.request.upstream.name.as_bytes())).ok()?;
        let caller = gateway.config.directory.identify_again(self.caller(), upstream, now)?;
        Some((caller, upstream.clone()))
    }
}
