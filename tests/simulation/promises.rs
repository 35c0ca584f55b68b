//! Judges a history by what reached the server. It reads no counter of the ledger's.

use std::collections::BTreeSet;

use serde_json::json;

use crate::history::{Attempt, Consent, History, ToolResult, Write};
use crate::policy::{LIMITS, Limit, units};

/// How many further rounds one approval or one payment covers.
const MAX_ROUNDS: usize = 10;

/// How often the runs met each case, so that they cannot pass by admitting nothing.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    attempts: usize,
    forwarded: usize,
    faults: u64,
    counters_filled_exactly: usize,
    refundable_errors: usize,
    approvals_used: usize,
    rounds_without_payment: usize,
    rounds_without_approval: usize,
}

impl Tally {
    pub(crate) fn is_thorough(&self) -> bool {
        let cases = [
            self.counters_filled_exactly,
            self.refundable_errors,
            self.approvals_used,
            self.rounds_without_payment,
            self.rounds_without_approval,
        ];
        self.faults > 0 && self.forwarded < self.attempts && !cases.contains(&0)
    }
}

pub(crate) fn check(history: &History, tally: &mut Tally) -> Result<(), String> {
    tally.attempts += history.attempts.len();
    tally.forwarded += forwarded(history).count();
    tally.faults += history.faults;
    for (index, limit) in LIMITS.iter().enumerate() {
        check_limit(history, limit, index, tally)?;
    }
    check_approvals(history, tally)
}

/// No call reaches the server unless it fits, beside the earlier ones, under its policy's maximum.
fn check_limit(
    history: &History,
    limit: &Limit,
    index: usize,
    tally: &mut Tally,
) -> Result<(), String> {
    let Limit { counter, .. } = limit;
    let (mut paid, mut continued) = (Vec::new(), BTreeSet::new());
    for attempt in forwarded(history).filter(|it| limit.tools.contains(&it.call.tool)) {
        if let Some(write) = charge(attempt, limit) {
            paid.push((attempt, write));
        } else if limit.is_spend
            && is_further_round(history, attempt, |earlier| charge(earlier, limit).is_some())
            && continued.insert(attempt.follows)
        {
            tally.rounds_without_payment += 1;
        } else {
            return Err(format!("a call paid nothing to {counter}: {attempt:?}"));
        }
    }

    let cost = |attempt: &Attempt| if limit.is_spend { attempt.call.cents } else { 100 };
    let is_refunded = |it: &Attempt| limit.is_refunded && it.result == Some(ToolResult::Error);
    for (attempt, write) in &paid {
        let earlier = paid.iter().filter(|(other, then)| {
            (limit.scope != "grant" || other.call.caller == attempt.call.caller)
                && then.tick < write.tick
                && limit.window.holds(then.millis, write.millis)
                && !is_refunded(other)
        });
        let used = cost(attempt) + earlier.map(|(other, _)| cost(other)).sum::<u64>();
        let max = attempt.edition.maxima[index];
        if used > max {
            return Err(format!(
                "{counter} reached {} of {}: {attempt:?}",
                units(used),
                units(max)
            ));
        }
        tally.counters_filled_exactly += usize::from(used == max);
        tally.refundable_errors += usize::from(is_refunded(attempt));
    }
    Ok(())
}

/// An approval releases the call that was shown, for the caller who asked, once.
fn check_approvals(history: &History, tally: &mut Tally) -> Result<(), String> {
    if let Some(id) = history.reused_ids.first() {
        return Err(format!("two approvals had the id {id}, so one yes could be taken for both"));
    }
    let (mut used, mut continued) = (BTreeSet::new(), BTreeSet::new());
    for attempt in forwarded(history).filter(|it| it.edition.needs_person(&it.call)) {
        let breach = |what: &str| Err(format!("{what}: {attempt:?}"));
        let consent = attempt.approval.as_ref().and_then(|id| history.approved.get(id));
        let Some(consent) = consent.filter(|it| Some(it.tick) < attempt.forwarded) else {
            return breach("a call ran that nobody had approved");
        };
        let (shown, call) = (&consent.shown, attempt.call);
        let arguments = json!({ "amount": units(call.cents) }).to_string();
        if (&*shown.caller, &*shown.tool, &shown.arguments) != (call.caller, call.tool, &arguments)
        {
            return breach("a call ran on the approval of another");
        } else if consent.is_taken_back {
            return breach("a call ran on an approval that was taken back");
        }

        let is_first = |it: &Attempt| {
            let earlier = it.follows.map(|earlier| &history.attempts[earlier]);
            earlier.is_none_or(|earlier| earlier.approval != it.approval)
        };
        if !is_first(attempt) {
            if !is_further_round(history, attempt, is_first) || !continued.insert(attempt.follows) {
                return breach("an approval covered a round that it does not owe");
            }
            tally.rounds_without_approval += 1;
        } else if !used.insert(&shown.id) {
            return breach("an approval released a second call");
        } else if is_stale(history, attempt, consent) {
            return breach("a call ran on an approval that had expired or was void");
        }
    }
    tally.approvals_used += used.len();
    Ok(())
}

fn is_stale(history: &History, attempt: &Attempt, consent: &Consent) -> bool {
    let settled = attempt.writes.iter().rfind(|write| write.account.starts_with("server/"));
    let Some(settled) = settled else { return true };
    let is_voiding = |edit: &Attempt| {
        (edit.call.tool, edit.call.caller) == ("edit", attempt.call.caller)
            && consent.tick < edit.began
            && edit.forwarded < Some(settled.tick)
    };
    settled.millis >= consent.shown.expires_at.as_millis()
        || attempt.call.tool == "send" && forwarded(history).any(is_voiding)
}

/// Whether the server asked for this round of this call, few enough rounds after the first.
fn is_further_round(
    history: &History,
    attempt: &Attempt,
    is_first: impl Fn(&Attempt) -> bool,
) -> bool {
    let previous = |later: &&Attempt| {
        let earlier = &history.attempts[later.follows?];
        (earlier.call == later.call && earlier.result == Some(ToolResult::InputRequired))
            .then_some(earlier)
    };
    std::iter::successors(Some(attempt), previous).skip(1).take(MAX_ROUNDS).any(is_first)
}

/// The last write to a counter before a call is forwarded is the charge that stands.
fn charge<'a>(attempt: &'a Attempt, limit: &Limit) -> Option<&'a Write> {
    let name = format!("/{}/", limit.counter);
    attempt.writes.iter().rfind(|write| write.keys.iter().any(|key| key.contains(&name)))
}

fn forwarded(history: &History) -> impl Iterator<Item = &Attempt> {
    history.attempts.iter().filter(|attempt| attempt.forwarded.is_some())
}
