//! Compares limits, which no single call can show.
//!
//! A limit of one policy is *kept* by the other if every run of calls that the other admits also
//! stays within it. That is proved by finding one limit there that is at least as tight.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::calls::Tool;
use super::{Direction, Evidence, memory};
use crate::Number;
use crate::authoring::solve::{Solver, ToolConstraints, counter_name, negate};
use crate::clock::Window;
use crate::policy::{Expr, Increment, Limit, Mode, Scope};
use crate::text::quote;

/// A limit that was added, removed or changed.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct LimitChange {
    /// The limit as it was, in words. `None` if it is new.
    pub old: Option<String>,
    /// The limit as it is. `None` if it is gone.
    pub new: Option<String>,
    /// Whether its counter starts again from zero, so that what was used is forgotten.
    pub restarts: bool,
    /// Whether what its old counter holds no longer counts against it.
    #[serde(skip)]
    pub(super) leaves_counter: bool,
}

/// What makes two limits count in one place.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
struct Counter<'a> {
    name: &'a str,
    /// Set if it stands for one counter for each of many tools.
    is_per_tool: bool,
    /// The identity of its `per`.
    per: Option<&'a str>,
    kind: String,
}

fn counter<'a>(tool: &Tool<'a, '_>, limit: &'a Limit) -> Counter<'a> {
    Counter {
        name: counter_name(limit, &tool.class.name),
        is_per_tool: limit.counter.is_none() && !tool.class.is_single,
        per: limit.per.as_ref().map(|per| per.identity.as_str()),
        kind: format!("{:?} {:?} {:?}", limit.scope, limit.window, limit.mode),
    }
}

/// A limit of the strict side, on a tool whose calls can reach it.
struct LimitUse<'t, 'a, 'p> {
    index: usize,
    tool: &'t Tool<'a, 'p>,
    limit: &'p Limit,
    /// The limits of the lax side that apply whenever this one does.
    counterparts: Vec<&'p Limit>,
    /// How sure it is that some call reaches it.
    is_reached: Evidence,
}

pub(super) fn compare<'a, 'p: 'a>(solver: &mut Solver<'p>, tools: &mut [Tool<'a, 'p>]) {
    for direction in Direction::BOTH {
        let mut by_counter = BTreeMap::<_, Vec<_>>::new();
        for charge in
            tools.iter().enumerate().flat_map(|(i, tool)| charges(solver, i, tool, direction))
        {
            by_counter.entry(counter(charge.tool, charge.limit)).or_default().push(charge);
        }
        let lost = by_counter.values().flat_map(|charges| not_kept(charges));
        for (index, is_reached) in
            Vec::from_iter(lost.map(|charge| (charge.index, charge.is_reached)))
        {
            tools
                .get_mut(index)
                .into_iter()
                .for_each(|tool| tool.row.record(direction, is_reached));
        }
    }
    let before =
        tools.iter().flat_map(|t| all_limits(&t.policies.old).map(|limit| counter(t, limit)));
    let before: BTreeSet<_> = before.collect();
    for tool in tools {
        tool.row.limits = changes(tool, &before);
        let [old, new] = tool.policies.as_ref().both().map(|side| {
            BTreeSet::from_iter(side.limits().flat_map(|limit| refunded_for(side, limit)))
        });
        if old != new {
            tool.row.remark("failed_if now has other results refunded".into());
        }
    }
}

fn charges<'t, 'a, 'p>(
    solver: &mut Solver<'p>,
    index: usize,
    tool: &'t Tool<'a, 'p>,
    direction: Direction,
) -> Vec<LimitUse<'t, 'a, 'p>> {
    let (strict, lax) = tool.policies.as_ref().strict_and_lax(direction);
    let passable = tool.passable();
    let charge = |limit: &'p Limit| {
        let applies = negate(&solver.some_false(&limit.when));
        let is_reached = Evidence::from(&solver.find(&applies, &passable));
        let counterparts = lax.limits().filter(|counterpart| {
            let goal = [applies.clone(), vec![solver.some_false(&counterpart.when)]].concat();
            refunded_for(lax, counterpart).is_subset(&refunded_for(strict, limit))
                && (counterpart.when.is_empty() || solver.find(&goal, &passable).is_impossible())
        });
        LimitUse { index, tool, limit, counterparts: counterparts.collect(), is_reached }
    };
    strict.limits().map(charge).filter(|charge| charge.is_reached != Evidence::RuledOut).collect()
}

/// The `failed_if` predicates for which a limit gives a charge back.
fn refunded_for(tool_rules: &ToolConstraints<'_>, limit: &Limit) -> BTreeSet<String> {
    let entries = &tool_rules.entries;
    let owner = entries.iter().find(|rules| rules.limits.iter().any(|it| it.rule == limit.rule));
    let owner = owner.filter(|_| limit.refund_on_error);
    owner.map(|rules| memory::failures(rules, entries)).unwrap_or_default()
}

/// Which of the charges on one counter to blame, if its limits are not all kept.
fn not_kept<'c, 't, 'a, 'p>(charges: &'c [LimitUse<'t, 'a, 'p>]) -> Vec<&'c LimitUse<'t, 'a, 'p>> {
    let (plain, changed): (Vec<_>, Vec<_>) = charges.iter().partition(|c| c.is_kept_in_place());
    if changed.is_empty() {
        return changed;
    }
    let lost = |some: Vec<&'c LimitUse<'t, 'a, 'p>>| {
        Vec::from_iter(some.into_iter().filter(|charge| !charge.is_kept_among(charges)))
    };
    // A tool that leaves a joint budget frees some for the rest, but the change is that tool's.
    Some(lost(changed)).filter(|lost| !lost.is_empty()).unwrap_or_else(|| lost(plain))
}

impl<'a, 'p: 'a> LimitUse<'_, 'a, 'p> {
    /// Whether the same counter is charged as much, against no higher a `max`.
    fn is_kept_in_place(&self) -> bool {
        self.counterparts.iter().any(|counterpart| {
            counter(self.tool, counterpart) == counter(self.tool, self.limit)
                && counterpart.max <= self.limit.max
                && fills_as_fast(counterpart, Number::ONE, self.limit, Number::ONE)
        })
    }

    /// Whether some counterpart's counter is filled by all that fills this one, and is full no later.
    fn is_kept_among(&self, charges: &[Self]) -> bool {
        let ours = counter(self.tool, self.limit);
        self.counterparts.iter().any(|counterpart| {
            let theirs = counter(self.tool, counterpart);
            let windows = windows_to_cover(counterpart.window, self.limit.window);
            let keeps_pace = |charge: &Self| {
                let mut on_same_counter =
                    charge.counterparts.iter().filter(|t| counter(charge.tool, t) == theirs);
                on_same_counter.any(|other| {
                    let max =
                        if windows == 1 { counterpart.max } else { counterpart.max.max(other.max) };
                    let room = max.checked_mul(windows.into());
                    room.is_some_and(|room| {
                        fills_as_fast(other, room, charge.limit, self.limit.max)
                    })
                })
            };
            covers(counterpart.scope, self.limit.scope)
                && (ours.is_per_tool || !theirs.is_per_tool)
                && (theirs.per.is_none() || theirs.per == ours.per)
                && charges.iter().all(keeps_pace)
        })
    }
}

/// Whether each call takes as large a share of `room` under `a` as of `other_room` under `b`.
fn fills_as_fast(a: &Limit, room: Number, b: &Limit, other_room: Number) -> bool {
    let share = |limit: &Limit, scale: Number| {
        let mut variables = Vec::new();
        let mut constant = Some(scale);
        match &limit.increment {
            Increment::Fixed(amount) => constant = scale.checked_mul(*amount),
            Increment::From(expr) => expr.factors().iter().for_each(|factor| match factor {
                Expr::Number(number) => constant = constant.and_then(|c| c.checked_mul(*number)),
                variable => variables.push(format!("{variable:?}")),
            }),
        }
        variables.sort_unstable();
        constant.map(|constant| (variables, constant))
    };
    let shares = share(a, other_room).zip(share(b, room));
    (b.refund_on_error || !a.refund_on_error)
        && shares.is_some_and(|((paths, ours), (others, theirs))| paths == others && ours >= theirs)
}

/// How many windows of the first kind it can take to cover one of the second.
fn windows_to_cover(tile: Window, window: Window) -> u64 {
    const DAY: u32 = 86_400;
    // The shortest and the longest that a window can be, in seconds. A change of the clocks moves
    // the end of a window in a zone by up to two hours.
    let lengths = |window| match window {
        Window::Rolling(seconds) | Window::Calendar(seconds) => (seconds, seconds),
        Window::Month => (28 * DAY, 31 * DAY),
        Window::ZonedCalendar(DAY, _) => (DAY - 7_200, DAY + 7_200),
        Window::ZonedCalendar(seconds, _) => (seconds / 2, seconds),
        Window::ZonedMonth(_) => (28 * DAY - 7_200, 31 * DAY + 7_200),
    };
    let whole = u64::from(lengths(window).1.div_ceil(lengths(tile).0.max(1)));
    let is_aligned = match (tile, window) {
        _ if tile == window => return 1,
        (Window::Rolling(_), _) => true,
        (Window::Calendar(_) | Window::Month, Window::Calendar(_) | Window::Month) => true,
        (Window::ZonedMonth(ours), Window::ZonedCalendar(_, theirs)) => ours == theirs,
        (Window::ZonedCalendar(DAY, ours), Window::ZonedCalendar(_, theirs)) => ours == theirs,
        _ => false,
    };
    whole + u64::from(!is_aligned)
}

/// Whether all who share a counter of the second scope also share one of the first.
/// A grant may span servers and policies, so only `global` covers it.
fn covers(wide: Scope, narrow: Scope) -> bool {
    wide == narrow || matches!((wide, narrow), (Scope::Global, _) | (_, Scope::Session))
}

/// With those in shadow mode.
fn all_limits<'p>(tool_rules: &ToolConstraints<'p>) -> impl Iterator<Item = &'p Limit> {
    tool_rules.entries.iter().flat_map(|rules| &rules.limits).map(|limit| &**limit)
}

fn changes<'a, 'p: 'a>(tool: &Tool<'a, 'p>, before: &BTreeSet<Counter<'a>>) -> Vec<LimitChange> {
    let [mut old, mut new] = tool.policies.as_ref().both().map(|g| Vec::from_iter(all_limits(g)));
    // A tool that is denied outright says so with a witness, and its limits are beside the point.
    if tool.policies.new.entries.is_empty() && !tool.policies.new.constraints.is_empty() {
        return Vec::new();
    }
    let likenesses: [&dyn Fn(&'p Limit, &'p Limit) -> bool; 5] = [
        &|a, b| describe(a) == describe(b),
        &|a, b| counter(tool, a) == counter(tool, b),
        &|a, b| a.counter == b.counter,
        &|a, b| a.rule == b.rule,
        &|a, b| a.window == b.window && fills_as_fast(a, a.max, b, a.max),
    ];
    let mut pairs = Vec::new();
    for is_like in likenesses {
        old.retain(|&was| {
            let partner = new.iter().position(|now| is_like(was, now));
            pairs.extend(partner.map(|at| (Some(was), Some(new.remove(at)))));
            partner.is_none()
        });
    }
    pairs.extend(old.into_iter().map(|was| (Some(was), None)));
    pairs.extend(new.into_iter().map(|now| (None, Some(now))));
    let change = |(was, now): (Option<&'p Limit>, Option<&'p Limit>)| LimitChange {
        old: was.map(describe),
        new: now.map(describe),
        restarts: was.and(now).is_some_and(|now| !before.contains(&counter(tool, now))),
        leaves_counter: was
            .is_some_and(|was| now.is_none_or(|now| counter(tool, was) != counter(tool, now))),
    };
    pairs.into_iter().map(change).filter(|change| change.old != change.new).collect()
}

fn describe(limit: &Limit) -> String {
    let Limit {
        rule: _,
        counter,
        window,
        max,
        scope,
        per,
        when,
        increment,
        refund_on_error,
        on_deny: _,
        mode,
    } = limit;
    let mut parts = vec![match increment {
        Increment::Fixed(amount) if *amount == Number::ONE => format!("{max} per {window}"),
        Increment::Fixed(amount) => format!("{max} per {window} at {amount} a call"),
        Increment::From(expr) => format!("{max} of {expr} per {window}"),
    }];
    parts.extend(counter.as_deref().map(|name| format!("counter {}", quote(name))));
    parts.extend((*scope != Scope::Grant).then(|| format!("scope {}", scope.name())));
    parts.extend(per.iter().map(|per| format!("for each {per}")));
    parts.extend(when.iter().map(|condition| {
        match condition.comparison().and_then(|it| it.default.as_ref()) {
            Some(default) => format!("when {} (by default {default})", condition.text),
            None => format!("when {}", condition.text),
        }
    }));
    parts.extend(refund_on_error.then(|| "refunded on error".into()));
    parts.extend((*mode == Mode::Shadow).then(|| "in shadow mode".into()));
    parts.join(", ")
}
