//! Compares the rules that depend on other calls: history, and the terms of an approval.

use super::calls::Tool;
use super::{Moves, Pair, Way};
use crate::authoring::solve::{Clause, Gate, Solver, negate};
use crate::clock::describe_period;
use crate::policy::{ApprovalTerms, Decision, Glob, History, HistoryKind, Quantifier};

pub(super) fn compare<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>) {
    for way in Way::BOTH {
        history(solver, tool, way);
        approval(solver, tool, way);
    }
    let Pair { old, new } = tool.gates.as_ref().map(|gate| Vec::from_iter(rules(gate)));
    let is_remembered =
        |now: &&History| old.iter().any(|was| (&was.event, was.within) == (&now.event, now.within));
    if !old.is_empty() && !new.iter().all(is_remembered) {
        tool.row.remark("a changed history rule starts with no memory of earlier calls".into());
    }
    let needs_earlier_call = old.iter().chain(&new).any(|rule| rule.kind == HistoryKind::OnlyAfter);
    if needs_earlier_call && !tool.row.witnesses.is_empty() {
        tool.row.remark("the calls shown come after what only_after asks for".into());
    }
}

fn history<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>, way: Way) {
    let (strict, lax) = tool.gates.as_ref().strict_and_lax(way);
    for rule in rules(strict) {
        // A rule that asks a person changes nothing for a call that waits for one anyway.
        let level = if rule.asks { Decision::Approve } else { Decision::Deny };
        let given = [strict.milder_than(level), lax.milder_than(level)].concat();
        let applies = negate(&solver.some_false(&rule.when));
        if !rules(lax).any(|rival| keeps(solver, rival, rule, &given)) {
            let verb = if way == Way::Looser { "no longer holds" } else { "now holds" };
            let moves = Moves::from(&solver.find(&applies, &given));
            tool.row.note(way, moves, format!("{verb}: {}", describe(rule)));
        }
    }
}

fn rules<'p>(gate: &Gate<'p>) -> impl Iterator<Item = &'p History> {
    gate.entries.iter().flat_map(|rules| &rules.history).map(|history| &**history)
}

/// Whether `rival` objects, and as strongly, whenever `rule` does.
fn keeps<'p>(
    solver: &mut Solver<'p>,
    rival: &'p History,
    rule: &'p History,
    given: &[Clause],
) -> bool {
    // Whichever of the two must remember at least the calls that the other does, and as long.
    let (more, less) = match rule.kind {
        HistoryKind::NotAfter => (rival, rule),
        HistoryKind::OnlyAfter => (rule, rival),
    };
    if rival.kind != rule.kind
        || rival.asks && !rule.asks
        || more.within < less.within
        || !includes(&more.tools, &less.tools)
    {
        return false;
    }
    let remembers_more = match rule.kind {
        HistoryKind::NotAfter => {
            let counted = negate(&solver.some_false(&less.earlier));
            let missed = solver.some_false(&more.earlier);
            solver.find(&[missed], &counted).is_impossible()
        }
        HistoryKind::OnlyAfter => {
            let counted = solver.all_true(&less.earlier, Quantifier::Every);
            let needed = solver.all_true(&more.earlier, Quantifier::Every);
            needed.iter().all(|clause| solver.find(&negate(clause), &counted).is_impossible())
        }
    };
    let mut escapes = negate(&solver.some_false(&rule.when));
    escapes.push(solver.some_false(&rival.when));
    remembers_more && solver.find(&escapes, given).is_impossible()
}

/// Only a star can match a star, so a glob that matches another's text matches all that it does.
fn includes(globs: &[String], others: &[String]) -> bool {
    others.iter().all(|other| globs.iter().any(|glob| Glob::new(glob).matches(other)))
}

fn describe(history: &History) -> String {
    let History { rule: _, kind, event: _, tools, within, earlier, when, asks, on_deny: _ } =
        history;
    let (tools, period) = (tools.join(" or "), describe_period((*within).into()));
    let mut parts = vec![format!("{} {tools} in the last {period}", kind.key())];
    parts.extend(earlier.iter().map(|condition| format!("where {}", condition.text)));
    parts.extend(when.iter().map(|condition| format!("when {}", condition.text)));
    parts.extend(asks.then(|| "or a person approves".into()));
    parts.join(", ")
}

fn approval<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>, way: Way) {
    let (strict, lax) = tool.gates.as_ref().strict_and_lax(way);
    let (tight, loose) = (ApprovalTerms::of(&strict.entries), ApprovalTerms::of(&lax.entries));
    if tight == loose {
        return;
    }
    let is_looser = way == Way::Looser;
    let word = |looser, stricter| if is_looser { looser } else { stricter };
    let ApprovalTerms { expires, wait: _, approvers, void_after } = &tight;
    let lasts = |expires: Option<u32>| expires.unwrap_or(ApprovalTerms::DEFAULT_EXPIRES);
    let mut notes = Vec::new();
    if lasts(loose.expires) > lasts(*expires) {
        notes.push(word("an approval lasts longer", "an approval expires sooner"));
    }
    let is_among = |names: &Vec<String>| {
        loose.approvers.as_ref().is_some_and(|all| all.iter().all(|name| names.contains(name)))
    };
    if !approvers.as_ref().is_none_or(is_among) {
        notes.push(word("others may now approve", "some may no longer approve"));
    }
    if !includes(&loose.void_after, void_after) {
        notes.push(word("some calls no longer void an approval", "more calls void an approval"));
    }

    // Approval terms matter only where both policies can ask.
    let passable = tool.passable();
    let mut can_ask = |gate: &Gate<'p>| {
        let hurdles = gate.hurdles.iter().filter(|hurdle| hurdle.decision == Decision::Approve);
        let mut goals: Vec<_> = hurdles.map(|hurdle| negate(&hurdle.clause)).collect();
        goals.extend(rules(gate).filter(|r| r.asks).map(|r| negate(&solver.some_false(&r.when))));
        goals.iter().map(|goal| Moves::from(&solver.find(goal, &passable))).max()
    };
    let moves = can_ask(strict).min(can_ask(lax)).unwrap_or_default();
    for note in notes {
        tool.row.note(way, moves, note.into());
    }
}
