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
mod tree;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::rc::Rc;

use atom::Atom;
use cells::{Cell, Cells};
pub(super) use constraints::{ToolConstraints, counter_name, counter_of};
pub(super) use example::Example;
use example::Sample;

use crate::Number;
use crate::policy::{Call, Condition, ConditionKind, Expr, Quantifier, Truth};

const SEARCH_STEPS: usize = 50_000;
/// How many solutions are tried as calls, and how often each, before the answer is unknown.
const SOLUTIONS: usize = 8;
const ATTEMPTS: u64 = 48;

/// A question has a certain truth, or does not.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Literal {
    question: usize,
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

/// What a [`Literal`] is about.
enum Question<'p> {
    /// With its variable.
    Atom(Atom<'p>, String),
    /// An `any` or an `all` of other questions. One member with the `deciding` truth gives the
    /// group that truth, and the opposite truth needs every member.
    Group { deciding: Truth, members: Vec<usize> },
}

#[derive(Default)]
pub(super) struct Solver<'p> {
    questions: Vec<Question<'p>>,
    ids: HashMap<String, usize>,
    cells: HashMap<Vec<usize>, Option<Rc<Cells<Sample>>>>,
}

impl<'p> Solver<'p> {
    /// The clause that some condition is false: what gets a call past a `deny_if` or a `when`.
    pub(super) fn some_false(&mut self, conditions: &'p [Condition]) -> Clause {
        let questions = conditions.iter().map(|one| self.condition(one, Quantifier::Some));
        questions.map(|question| Literal { question, truth: Truth::False, is: true }).collect()
    }

    /// The clauses that every condition is true.
    pub(super) fn all_true(&mut self, conditions: &'p [Condition], of: Quantifier) -> Vec<Clause> {
        let questions = conditions.iter().map(|one| self.condition(one, of));
        questions.map(|question| vec![Literal { question, truth: Truth::True, is: true }]).collect()
    }

    /// The clause that an amount can be charged, and is at most `max`.
    pub(super) fn fits(&mut self, amount: &'p Expr, max: Number) -> Clause {
        vec![self.literal(Atom::Fits(amount, max))]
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

    /// The literal that an atom is true.
    fn literal(&mut self, atom: Atom<'p>) -> Literal {
        Literal { question: self.add_atom(atom), truth: Truth::True, is: true }
    }

    fn condition(&mut self, condition: &'p Condition, quantifier: Quantifier) -> usize {
        let (deciding, members) = match &condition.kind {
            ConditionKind::Compare(it) => return self.add_atom(Atom::Holds(it, quantifier)),
            ConditionKind::During(period) => return self.add_atom(Atom::During(period)),
            ConditionKind::Any(members) => (Truth::True, members),
            ConditionKind::All(members) => (Truth::False, members),
        };
        let members = Vec::from_iter(members.iter().map(|it| self.condition(it, quantifier)));
        self.add(format!("{deciding:?} {members:?}"), || Question::Group { deciding, members })
    }

    fn add_atom(&mut self, atom: Atom<'p>) -> usize {
        self.add(atom.identity(), || Question::Atom(atom, atom.variable()))
    }

    fn add(&mut self, identity: String, question: impl FnOnce() -> Question<'p>) -> usize {
        *self.ids.entry(identity).or_insert_with(|| {
            self.questions.push(question());
            self.questions.len() - 1
        })
    }

    fn atom(&self, id: usize) -> Option<Atom<'p>> {
        if let Question::Atom(atom, _) = self.questions.get(id)? { Some(*atom) } else { None }
    }

    /// The question itself, or for a group every atom inside.
    fn atoms_of(&self, id: usize) -> Vec<usize> {
        match self.questions.get(id) {
            Some(Question::Group { members, .. }) => {
                members.iter().flat_map(|member| self.atoms_of(*member)).collect()
            }
            _ => vec![id],
        }
    }

    /// What a literal about a group says of its members. No such literal is about `Unknown`.
    fn expand(&self, literal: Literal) -> Option<Vec<Clause>> {
        let Question::Group { deciding, members } = self.questions.get(literal.question)? else {
            return None;
        };
        let members = members.iter().map(|&question| Literal { question, ..literal });
        Some(match (literal.truth == *deciding) == literal.is {
            true => vec![members.collect()],
            false => members.map(|member| vec![member]).collect(),
        })
    }

    fn holds(&self, clause: &[Literal], call: Call<'_>) -> bool {
        clause.iter().any(|literal| match self.expand(*literal) {
            Some(clauses) => clauses.iter().all(|clause| self.holds(clause, call)),
            None => self.atom(literal.question).is_some_and(|it| literal.accepts(it.truth(call))),
        })
    }

    /// What follows for the atoms of `about` if an `allowed_args` keeps their argument out.
    fn absences(&self, clauses: &[Clause], about: &[Clause]) -> Vec<Clause> {
        let lists = clauses.iter().filter_map(|clause| match clause.as_slice() {
            [Literal { question, truth: Truth::True, is: true }] => match self.atom(*question)? {
                Atom::OnlyKeys(allowed) if allowed.object.steps.is_empty() => Some(&allowed.keys),
                _ => None,
            },
            _ => None,
        });
        let lists: Vec<_> = lists.collect();
        let absence = |question: usize| {
            let atom = self.atom(question).filter(|a| lists.iter().any(|l| a.is_outside(l)))?;
            let truth = Example::empty().examine(|call| atom.truth(call))?;
            Some(vec![Literal { question, truth, is: true }])
        };
        let atoms = about.iter().flatten().flat_map(|literal| self.atoms_of(literal.question));
        atoms.filter_map(absence).collect()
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
        for id in clauses.iter().flatten().flat_map(|literal| self.atoms_of(literal.question)) {
            if let Some(Question::Atom(_, variable)) = self.questions.get(id) {
                groups.entry(variable.clone()).or_default().push(id);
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
            let Some(steps) = self.steps.checked_sub(1) else {
                return ControlFlow::Break(Answer::Unknown);
            };
            self.steps = steps;
            if let Some(clauses) = self.solver.expand(*literal) {
                self.satisfy(&Vec::from_iter(clauses.iter().chain(rest.iter().copied())))?;
                continue;
            }
            let Some((place, before, after)) = self.narrow(*literal) else {
                return ControlFlow::Break(Answer::Unknown);
            };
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
            Some((i, v, v.atoms.iter().position(|atom| *atom == literal.question)?))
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
