//! Compares what two policies make of the calls of each tool.

use super::names::{Class, Classes, OTHERS};
use super::{
    Direction, EntryBuilder, Evidence, Pair, Side, Witness, limits, memory, samples, sequences,
};
use crate::authoring::solve::{Answer, Clause, Solver, ToolConstraints, negate};
use crate::policy::Decision;

/// One class of tools under both policies.
pub(super) struct Tool<'a, 'p> {
    pub(super) class: &'a Class,
    pub(super) policies: Pair<ToolConstraints<'p>>,
    pub(super) row: EntryBuilder,
}

impl Tool<'_, '_> {
    /// What holds of the calls that neither policy denies outright.
    pub(super) fn passable(&self) -> Vec<Clause> {
        self.policies
            .as_ref()
            .both()
            .map(|tool_rules| tool_rules.milder_than(Decision::Deny))
            .concat()
    }
}

pub(super) fn compare<'p>(
    solver: &mut Solver<'p>,
    sides: Pair<Side<'p>>,
    classes: &Classes,
    wants_samples: bool,
) -> Vec<EntryBuilder> {
    let mut tools = Vec::new();
    for class in &classes.all {
        let policies = sides.map(|side| match side.lets_all_through {
            true => ToolConstraints::default(),
            false => ToolConstraints::new(solver, side.policy, &class.name),
        });
        let mut tool = Tool { class, policies, row: EntryBuilder::new(&class.label) };
        for direction in Direction::BOTH {
            single_calls(solver, sides, &mut tool, direction);
        }
        sequences::compare(solver, &mut tool);
        memory::compare(sides, &mut tool);
        tools.push(tool);
    }
    limits::compare(solver, &mut tools);
    for tool in tools.iter_mut().filter(|_| wants_samples) {
        tool.row.samples = Some(samples::of(solver, sides, tool));
    }
    let rows = tools.into_iter().map(|tool| tool.row);
    EntryBuilder::merge(rows.chain(unexplored(sides, classes)))
}

/// The row for whatever names are in no class.
pub(super) fn unexplored(sides: Pair<Side<'_>>, classes: &Classes) -> Option<EntryBuilder> {
    let mut row = EntryBuilder::new(OTHERS);
    if sides.old.policy.hash() != sides.new.policy.hash() {
        for direction in Direction::BOTH {
            row.note(
                direction,
                Evidence::Undecided,
                "too many globs overlap to compare them all".into(),
            );
        }
    }
    Some(row).filter(|_| !classes.is_complete)
}

/// Looks for calls that break a constraint of one policy, and get a milder decision from the other.
fn single_calls(
    solver: &mut Solver<'_>,
    sides: Pair<Side<'_>>,
    tool: &mut Tool<'_, '_>,
    direction: Direction,
) {
    let (strict, lax) = tool.policies.as_ref().strict_and_lax(direction);
    let (mut unsettled, mut is_shown) = (Vec::new(), false);
    let passable = [Decision::Approve, Decision::Deny].map(|level| (level, lax.milder_than(level)));
    for constraint in &strict.constraints {
        let mut witness = None;
        let mut is_impossible = true;
        // A call that goes straight through makes the better example, so that is tried first.
        for (_, given) in passable.iter().filter(|(level, _)| *level <= constraint.decision) {
            let answer = solver.find(&negate(&constraint.clause), given);
            is_impossible = answer.is_impossible();
            if let Answer::Found(example) = answer {
                witness = Witness::of_call(sides, &tool.class.name, &example);
                witness = witness.filter(|witness| witness.direction() == direction);
            }
            if witness.is_some() {
                break;
            }
        }
        match witness {
            Some(witness) => {
                is_shown = true;
                tool.row.show(witness);
            }
            None if is_impossible => {}
            None => unsettled.push(constraint.rule.as_str()),
        }
    }
    for rule in unsettled.into_iter().filter(|_| !is_shown) {
        let note = match direction {
            Direction::Looser => {
                format!("could not tell whether all that {rule} stopped is still stopped")
            }
            Direction::Stricter => format!("could not tell whether {rule} stops anything new"),
        };
        tool.row.note(direction, Evidence::Undecided, note);
    }
}
