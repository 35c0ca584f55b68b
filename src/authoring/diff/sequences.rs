//! Compares the rules that depend on other calls: history, and the terms of an approval.

use super::calls::Tool;
use super::{Direction, Evidence, Pair};
use crate::authoring::solve::{Clause, Solver, ToolConstraints, negate};
use crate::clock::describe_period;
use crate::policy::{ApprovalTerms, Decision, Glob, History, HistoryKind, Quantifier};

pub(super) fn compare<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>) {
    for direction in Direction::BOTH {
        history(solver, tool, direction);
        approval(solver, tool, direction);
        approval_by_user(solver, tool, direction);
    }
    let Pair { old, new } =
        tool.policies.as_ref().map(|tool_rules| Vec::from_iter(rules(tool_rules)));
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

fn history<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>, direction: Direction) {
    let (strict, lax) = tool.policies.as_ref().strict_and_lax(direction);
    for rule in rules(strict) {
        // A rule that asks a person changes nothing for a call that waits for one anyway.
        let level = if rule.asks { Decision::Approve } else { Decision::Deny };
        let given = [strict.milder_than(level), lax.milder_than(level)].concat();
        let applies = negate(&solver.some_false(&rule.when));
        if !rules(lax).any(|counterpart| keeps(solver, counterpart, rule, &given)) {
            let verb = if direction == Direction::Looser { "no longer holds" } else { "now holds" };
            let evidence = Evidence::from(&solver.find(&applies, &given));
            tool.row.note(direction, evidence, format!("{verb}: {}", describe(rule)));
        }
    }
}

fn rules<'p>(tool_rules: &ToolConstraints<'p>) -> impl Iterator<Item = &'p History> {
    tool_rules.entries.iter().flat_map(|rules| &rules.history).map(|history| &**history)
}

/// Whether `counterpart` objects, and as strongly, whenever `rule` does.
fn keeps<'p>(
    solver: &mut Solver<'p>,
    counterpart: &'p History,
    rule: &'p History,
    given: &[Clause],
) -> bool {
    // Whichever of the two must remember at least the calls that the other does, and as long.
    let (more, less) = match rule.kind {
        HistoryKind::NotAfter => (counterpart, rule),
        HistoryKind::OnlyAfter => (rule, counterpart),
    };
    if counterpart.kind != rule.kind
        || counterpart.asks && !rule.asks
        || more.within < less.within
        || !includes(&more.tools, &less.tools)
    {
        return false;
    }
    let remembers_more = match rule.kind {
        HistoryKind::NotAfter => {
            let counted = negate(&solver.some_false(&less.earlier_call));
            let missed = solver.some_false(&more.earlier_call);
            solver.find(&[missed], &counted).is_impossible()
        }
        HistoryKind::OnlyAfter => {
            let counted = solver.all_true(&less.earlier_call, Quantifier::Every);
            let needed = solver.all_true(&more.earlier_call, Quantifier::Every);
            needed.iter().all(|clause| solver.find(&negate(clause), &counted).is_impossible())
        }
    };
    let mut escapes = negate(&solver.some_false(&rule.when));
    escapes.push(solver.some_false(&counterpart.when));
    remembers_more && solver.find(&escapes, given).is_impossible()
}

/// Whether `globs` match every name that `others` do. Only a star can match a star, so it is enough
/// that a glob matches the text of the other.
fn includes(globs: &[String], others: &[String]) -> bool {
    others.iter().all(|other| globs.iter().any(|glob| Glob::new(glob).matches(other)))
}

fn describe(history: &History) -> String {
    let History {
        rule: _,
        kind,
        event: _,
        tools,
        within,
        earlier_call,
        when,
        asks,
        on_deny: _,
        mode: _,
    } = history;
    let (tools, period) = (tools.join(" or "), describe_period((*within).into()));
    let mut parts = vec![format!("{} {tools} in the last {period}", kind.key())];
    parts.extend(earlier_call.iter().map(|condition| format!("where {}", condition.text)));
    parts.extend(when.iter().map(|condition| format!("when {}", condition.text)));
    parts.extend(asks.then(|| "or a person approves".into()));
    parts.join(", ")
}

fn approval<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>, direction: Direction) {
    let (strict, lax) = tool.policies.as_ref().strict_and_lax(direction);
    let (tight, loose) = (ApprovalTerms::of(&strict.entries), ApprovalTerms::of(&lax.entries));
    if tight == loose {
        return;
    }
    let is_looser = direction == Direction::Looser;
    let word = |looser, stricter| if is_looser { looser } else { stricter };
    let ApprovalTerms { expires, wait: _, approvers, void_after, by_user: _ } = &tight;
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
    let mut can_ask = |tool_rules: &ToolConstraints<'p>| {
        let constraints = tool_rules
            .constraints
            .iter()
            .filter(|constraint| constraint.decision == Decision::Approve);
        let mut goals: Vec<_> = constraints.map(|constraint| negate(&constraint.clause)).collect();
        goals.extend(
            rules(tool_rules).filter(|r| r.asks).map(|r| negate(&solver.some_false(&r.when))),
        );
        goals.iter().map(|goal| Evidence::from(&solver.find(goal, &passable))).max()
    };
    let evidence = can_ask(strict).min(can_ask(lax)).unwrap_or_default();
    for note in notes {
        tool.row.note(direction, evidence, note.into());
    }
}

/// Looks for a call that needs an approver under one policy, and only the user under the other.
fn approval_by_user<'p>(solver: &mut Solver<'p>, tool: &mut Tool<'_, 'p>, direction: Direction) {
    let (strict, lax) = tool.policies.as_ref().strict_and_lax(direction);
    if !ApprovalTerms::of(&lax.entries).by_user {
        return;
    }
    let may_ask_user = ApprovalTerms::of(&strict.entries).by_user;
    let asking = strict.constraints.iter().filter(|it| it.decision == Decision::Approve);
    let asking = asking.filter(|constraint| !may_ask_user || !constraint.asks_user);
    let mut goals = Vec::from_iter(asking.map(|constraint| negate(&constraint.clause)));
    let asking = rules(strict).filter(|rule| rule.asks && !may_ask_user);
    goals.extend(asking.map(|rule| negate(&solver.some_false(&rule.when))));

    let mut given = tool.passable();
    let needs_approver = lax.constraints.iter().filter(|constraint| !constraint.asks_user);
    given.extend(needs_approver.map(|constraint| constraint.clause.clone()));
    let evidence = goals.iter().map(|goal| Evidence::from(&solver.find(goal, &given))).max();
    let note = match direction {
        Direction::Looser => "the user may now approve, in place of an approver",
        Direction::Stricter => "an approver must now approve, in place of the user",
    };
    tool.row.note(direction, evidence.unwrap_or_default(), note.into());
}
