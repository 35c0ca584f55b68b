//! Compares what two policies make of the calls of each tool.

use super::names::{Class, Classes, OTHERS};
use super::{Moves, Pair, Row, Side, Way, Witness, limits, sequences};
use crate::authoring::solve::{Answer, Clause, Gate, Solver, negate};
use crate::policy::Decision;

/// One class of tools under both policies.
pub(super) struct Tool<'a, 'p> {
    pub(super) class: &'a Class,
    pub(super) gates: Pair<Gate<'p>>,
    pub(super) row: Row,
}

impl Tool<'_, '_> {
    /// What holds of the calls that neither policy denies outright.
    pub(super) fn passable(&self) -> Vec<Clause> {
        self.gates.as_ref().both().map(|gate| gate.milder_than(Decision::Deny)).concat()
    }
}

pub(super) fn compare<'p>(
    solver: &mut Solver<'p>,
    sides: Pair<Side<'p>>,
    classes: &Classes,
) -> Vec<Row> {
    let mut tools = Vec::new();
    for class in &classes.all {
        let gates = sides.map(|side| match side.is_idle {
            true => Gate::default(),
            false => Gate::new(solver, side.policy, &class.name),
        });
        let mut tool = Tool { class, gates, row: Row::new(&class.label) };
        for way in Way::BOTH {
            single_calls(solver, sides, &mut tool, way);
        }
        sequences::compare(solver, &mut tool);
        tools.push(tool);
    }
    limits::compare(solver, &mut tools);
    let rows = tools.into_iter().map(|tool| tool.row);
    Row::merge(rows.chain(unexplored(sides, classes)))
}

/// The row for whatever names are in no class.
pub(super) fn unexplored(sides: Pair<Side<'_>>, classes: &Classes) -> Option<Row> {
    let mut row = Row::new(OTHERS);
    if sides.old.policy.hash() != sides.new.policy.hash() {
        for way in Way::BOTH {
            row.note(way, Moves::Perhaps, "too many globs overlap to compare them all".into());
        }
    }
    Some(row).filter(|_| !classes.is_complete)
}

/// Looks for calls that fall at a hurdle of one policy, and get a milder decision from the other.
fn single_calls(solver: &mut Solver<'_>, sides: Pair<Side<'_>>, tool: &mut Tool<'_, '_>, way: Way) {
    let (strict, lax) = tool.gates.as_ref().strict_and_lax(way);
    let (mut unsettled, mut is_shown) = (Vec::new(), false);
    let passable = [Decision::Approve, Decision::Deny].map(|level| (level, lax.milder_than(level)));
    for hurdle in &strict.hurdles {
        let mut witness = None;
        let mut is_impossible = true;
        // A call that goes straight through makes the better example, so that is tried first.
        for (_, given) in passable.iter().filter(|(level, _)| *level <= hurdle.decision) {
            let answer = solver.find(&negate(&hurdle.clause), given);
            is_impossible = answer.is_impossible();
            if let Answer::Found(example) = answer {
                witness = Witness::of_call(sides, &tool.class.name, &example);
                witness = witness.filter(|witness| witness.way() == way);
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
            None => unsettled.push(hurdle.rule.as_str()),
        }
    }
    for rule in unsettled.into_iter().filter(|_| !is_shown) {
        let note = match way {
            Way::Looser => {
                format!("could not tell whether all that {rule} stopped is still stopped")
            }
            Way::Stricter => format!("could not tell whether {rule} stops anything new"),
        };
        tool.row.note(way, Moves::Perhaps, note);
    }
}
