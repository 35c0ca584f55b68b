//! Is there a call of which all these things are true? Finds one, or proves that there is none.
//!
//! The two answers are reached apart. A proof shows that no choice of [`cells`] satisfies the
//! clauses. An example is a real call that the real conditions have been run on. Whatever falls
//! between the two is [`Answer::Unknown`].

mod atom;
pub(super) mod automata;
mod cells;
mod constraints;
mod example;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::rc::Rc;

use atom::Atom;
use cells::{Cell, Cells};
pub(super) use constraints::{ToolConstraints, counter_name};
pub(super) use example::Example;
use example::Sample;

use crate::policy::{Call, Condition, Quantifier, Truth};

const SEARCH_STEPS: usize = 50_000;
/// How many solutions are tried as calls, and how often each, before the answer is unknown.
const SOLUTIONS: usize = 8;
const ATTEMPTS: u64 = 48;

/// An atom has a certain truth, or does not.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Literal {
    atom: usize,
    truth: Truth,
    is: bool,
}

/// Holds if any of its literals does, so never if it is empty.
pub(super) type Clause = Vec<Literal>;

/// The clauses that hold just where this one does not.
pub(super) fn negate(clause: &[Literal]) -> Vec<Clause> {
    clause.iter().map(|literal| vec![Literal { is: !literal.is, ..*literal }]).collect()
}

#[derive(Debug)]
pub(super) enum Answer {
    Impossible,
    Found(Example),
    Unknown,
}

impl Answer {
    pub(super) fn is_impossible(&self) -> bool {
        matches!(self, Self::Impossible)
    }
}

#[derive(Default)]
pub(super) struct Solver<'p> {
    /// Each with its variable.
    atoms: Vec<(Atom<'p>, String)>,
    ids: HashMap<String, usize>,
    cells: HashMap<Vec<usize>, Option<Rc<Cells<Sample>>>>,
}

impl<'p> Solver<'p> {
    /// The clause that some condition is false: what gets a call past a `deny_if` or a `when`.
    pub(super) fn some_false(&mut self, conditions: &'p [Condition]) -> Clause {
        let atoms = conditions.iter().map(|condition| Atom::Holds(condition, Quantifier::Some));
        atoms.map(|atom| self.literal(atom, Truth::False)).collect()
    }

    /// The clauses that every condition is true.
    pub(super) fn all_true(&mut self, conditions: &'p [Condition], of: Quantifier) -> Vec<Clause> {
        conditions.iter().map(|one| vec![self.literal(Atom::Holds(one, of), Truth::True)]).collect()
    }

    /// Looks for a call that satisfies `goal` and `given`. A clause of `given` is taken up only
    /// once an example breaks it, so the rules that have no bearing on `goal` cost almost nothing.
    pub(super) fn find(&mut self, goal: &[Clause], given: &[Clause]) -> Answer {
        if given.iter().any(|clause| negate(clause).iter().all(|unit| goal.contains(unit))) {
            return Answer::Impossible;
        }
        let mut active = goal.to_vec();
        let mut waiting = given.to_vec();
        active.extend(self.absences(&[goal, given].concat(), goal));
        loop {
            match self.search(&active) {
                Answer::Found(example) => {
                    let broken = |call: Call<'_>| waiting.iter().position(|c| !self.holds(c, call));
                    match example.examine(broken) {
                        Some(Some(broken)) => active.push(waiting.remove(broken)),
                        Some(None) => return Answer::Found(example),
                        None => return Answer::Unknown,
                    }
                }
                Answer::Unknown if !waiting.is_empty() => active.append(&mut waiting),
                answer => return answer,
            }
        }
    }

    fn literal(&mut self, atom: Atom<'p>, truth: Truth) -> Literal {
        let atom = *self.ids.entry(atom.identity()).or_insert_with(|| {
            self.atoms.push((atom, atom.variable()));
            self.atoms.len() - 1
        });
        Literal { atom, truth, is: true }
    }

    fn atom(&self, id: usize) -> Option<Atom<'p>> {
        self.atoms.get(id).map(|(atom, _)| *atom)
    }

    fn holds(&self, clause: &[Literal], call: Call<'_>) -> bool {
        clause.iter().any(|literal| {
            self.atom(literal.atom).is_some_and(|atom| literal.accepts(atom.truth(call)))
        })
    }

    /// What follows for the atoms of `about` if an `allowed_args` keeps their argument out.
    fn absences(&self, clauses: &[Clause], about: &[Clause]) -> Vec<Clause> {
        let lists = clauses.iter().filter_map(|clause| match clause.as_slice() {
            [Literal { atom, truth: Truth::True, is: true }] => match self.atom(*atom)? {
                Atom::OnlyArgs(allowed) => Some(allowed),
                _ => None,
            },
            _ => None,
        });
        let lists: Vec<_> = lists.collect();
        let absence = |literal: &Literal| {
            let atom = self.atom(literal.atom).filter(|a| lists.iter().any(|l| a.is_outside(l)))?;
            let truth = Example::empty().examine(|call| atom.truth(call))?;
            Some(vec![Literal { atom: literal.atom, truth, is: true }])
        };
        about.iter().flatten().filter_map(absence).collect()
    }

    fn search(&mut self, clauses: &[Clause]) -> Answer {
        let variables = self.variables(clauses);
        let mut ordered: Vec<_> = clauses.iter().collect();
        ordered.sort_by_key(|clause| clause.len());
        let mut search = Search {
            solver: self,
            clauses: &ordered,
            variables: &variables,
            domains: vec![None; variables.len()],
            steps: SEARCH_STEPS,
            solutions: 0,
        };
        match search.satisfy(&ordered) {
            ControlFlow::Break(answer) => answer,
            ControlFlow::Continue(()) if search.solutions == 0 => Answer::Impossible,
            ControlFlow::Continue(()) => Answer::Unknown,
        }
    }

    /// Atoms whose cells cannot be found together are taken one by one, as if independent.
    fn variables(&mut self, clauses: &[Clause]) -> Vec<Variable> {
        let mut groups = BTreeMap::<String, Vec<usize>>::new();
        for literal in clauses.iter().flatten() {
            if let Some((_, variable)) = self.atoms.get(literal.atom) {
                groups.entry(variable.clone()).or_default().push(literal.atom);
            }
        }
        let mut variables = Vec::new();
        for mut atoms in groups.into_values() {
            atoms.sort_unstable();
            atoms.dedup();
            match self.cells(&atoms) {
                Some(cells) => variables.push(Variable { atoms, cells }),
                None => variables.extend(atoms.into_iter().map(|atom| Variable {
                    cells: self.cells(&[atom]).unwrap_or_else(|| atom::opaque().into()),
                    atoms: vec![atom],
                })),
            }
        }
        variables
    }

    fn cells(&mut self, ids: &[usize]) -> Option<Rc<Cells<Sample>>> {
        let atoms = ids.iter().map(|id| self.atom(*id)).collect::<Option<Vec<_>>>()?;
        self.cells.entry(ids.into()).or_insert_with(|| atom::cells(&atoms).map(Rc::new)).clone()
    }
}

impl Literal {
    fn accepts(self, truth: Truth) -> bool {
        (truth == self.truth) == self.is
    }
}

struct Variable {
    atoms: Vec<usize>,
    cells: Rc<Cells<Sample>>,
}

/// Backtracks over which literal satisfies each clause, narrowing each variable's cells.
struct Search<'s, 'p> {
    solver: &'s Solver<'p>,
    clauses: &'s [&'s Clause],
    variables: &'s [Variable],
    /// The cells that are left. `None` until something is asked of the variable.
    domains: Vec<Option<Vec<&'s Cell<Sample>>>>,
    steps: usize,
    solutions: usize,
}

impl<'s> Search<'s, '_> {
    fn satisfy(&mut self, clauses: &[&Clause]) -> ControlFlow<Answer> {
        let Some((clause, rest)) = clauses.split_first() else { return self.build_example() };
        for literal in *clause {
            let (Some(steps), Some((place, before, after))) =
                (self.steps.checked_sub(1), self.narrow(*literal))
            else {
                return ControlFlow::Break(Answer::Unknown);
            };
            self.steps = steps;
            if after.is_empty() {
                continue;
            }
            let was_implied = before == after.len();
            let saved = self.replace(place, Some(after));
            self.satisfy(rest)?;
            self.replace(place, saved);
            if was_implied {
                break;
            }
        }
        ControlFlow::Continue(())
    }

    /// The literal's variable, how many cells it has left, and those where the literal holds.
    fn narrow(&self, literal: Literal) -> Option<(usize, usize, Vec<&'s Cell<Sample>>)> {
        let (place, variable, column) = self.variables.iter().enumerate().find_map(|(i, v)| {
            Some((i, v, v.atoms.iter().position(|atom| *atom == literal.atom)?))
        })?;
        let domain = self.domains.get(place)?.clone();
        let mut cells = domain.unwrap_or_else(|| variable.cells.all().iter().collect());
        let before = cells.len();
        cells.retain(|cell| cell.truths.get(column).is_some_and(|truth| literal.accepts(*truth)));
        Some((place, before, cells))
    }

    fn replace(
        &mut self,
        place: usize,
        domain: Option<Vec<&'s Cell<Sample>>>,
    ) -> Option<Vec<&'s Cell<Sample>>> {
        std::mem::replace(self.domains.get_mut(place)?, domain)
    }

    /// Tries to turn a solution into a call.
    fn build_example(&mut self) -> ControlFlow<Answer> {
        let chosen = self.variables.iter().zip(&self.domains).filter_map(|(variable, domain)| {
            let samples = domain.as_ref()?.iter().flat_map(|cell| &cell.samples);
            Some((self.solver.atom(*variable.atoms.first()?)?, samples.collect()))
        });
        let chosen: Vec<_> = chosen.collect();
        let works = |call: Call<'_>| self.clauses.iter().all(|c| self.solver.holds(c, call));
        let mut examples = (0..ATTEMPTS).filter_map(|attempt| example::build(&chosen, attempt));
        let found = examples.find(|example| example.examine(works) == Some(true));
        self.solutions += 1;
        match found {
            Some(example) => ControlFlow::Break(Answer::Found(example)),
            None if self.solutions == SOLUTIONS => ControlFlow::Break(Answer::Unknown),
            None => ControlFlow::Continue(()),
        }
    }
}
