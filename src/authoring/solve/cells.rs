//! Endless sets of values, cut into the few cells within which some tests cannot tell them apart.

use std::collections::{HashMap, HashSet};

use crate::policy::{Quantifier, Truth};

const MAX_CELLS: usize = 4096;
const SAMPLES_PER_CELL: usize = 4;

/// Every combination of truths that some value gives is here, and proofs rest on that. One that no
/// value gives may be here too: it has no samples, and can only leave an answer unknown.
pub(super) struct Cells<S> {
    /// Those with the most natural samples first.
    cells: Vec<Cell<S>>,
    places: HashMap<Vec<Truth>, usize>,
}

pub(super) struct Cell<S> {
    /// One for each test.
    pub(super) truths: Vec<Truth>,
    pub(super) samples: Vec<S>,
}

impl<S: Clone> Cells<S> {
    pub(super) fn new() -> Self {
        Self { cells: Vec::new(), places: HashMap::new() }
    }

    pub(super) fn all(&self) -> &[Cell<S>] {
        &self.cells
    }

    /// `None` if there are too many to go on.
    pub(super) fn add(&mut self, truths: Vec<Truth>, sample: Option<S>) -> Option<()> {
        let place = *self.places.entry(truths).or_insert_with_key(|truths| {
            self.cells.push(Cell { truths: truths.clone(), samples: Vec::new() });
            self.cells.len() - 1
        });
        let samples = &mut self.cells.get_mut(place)?.samples;
        samples.extend(sample.filter(|_| samples.len() < SAMPLES_PER_CELL));
        (self.cells.len() <= MAX_CELLS).then_some(())
    }

    pub(super) fn map<T>(self, change: impl Fn(S) -> T) -> Cells<T> {
        let change = |cell: Cell<S>| Cell {
            truths: cell.truths,
            samples: cell.samples.into_iter().map(&change).collect(),
        };
        Cells { cells: self.cells.into_iter().map(change).collect(), places: self.places }
    }

    /// The cells of lists of these values, where each test combines its elements in its own way.
    pub(super) fn of_lists(&self, quantifiers: &[Quantifier]) -> Option<Cells<Vec<S>>> {
        let mut lists = Cells::new();
        for Cell { truths, samples } in &self.cells {
            lists.add(truths.clone(), None)?;
            samples
                .iter()
                .try_for_each(|one| lists.add(truths.clone(), Some(vec![one.clone()])))?;
        }
        let mut done = 0;
        while let Some(list) = lists.cells.get(done) {
            let (truths, start) = (list.truths.clone(), list.samples.first().cloned());
            for element in &self.cells {
                let pairs = truths.iter().zip(&element.truths).zip(quantifiers);
                let combined = pairs.map(|((&a, &b), quantifier)| match quantifier {
                    Quantifier::Some => Truth::any([a, b]),
                    Quantifier::Every => !Truth::any([!a, !b]),
                });
                let longer = start.as_deref().zip(element.samples.get(..1));
                lists.add(combined.collect(), longer.map(|(start, end)| [start, end].concat()))?;
            }
            done += 1;
        }
        let of_none = quantifiers.iter().map(|&q| Truth::from(q == Quantifier::Every));
        lists.add(of_none.collect(), Some(Vec::new()))?;
        Some(lists)
    }
}

/// Each row with each of `others`, which speak for the tests at the places where `is_theirs`.
pub(super) fn cross(
    rows: &[Vec<Truth>],
    others: &[Vec<Truth>],
    is_theirs: impl Fn(usize) -> bool,
) -> Option<Vec<Vec<Truth>>> {
    let mut crossed = Cells::<()>::new();
    // A list of 100,000 entries gives as many rows, and only a few that differ.
    let [rows, others] = [rows, others].map(|all| {
        let mut seen = HashSet::new();
        Vec::from_iter(all.iter().filter(|row| seen.insert(*row)))
    });
    for (row, other) in rows.iter().flat_map(|row| others.iter().map(move |other| (row, other))) {
        let pairs = row.iter().zip(*other).enumerate();
        let truths = pairs.map(|(i, (ours, theirs))| if is_theirs(i) { *theirs } else { *ours });
        crossed.add(truths.collect(), None)?;
    }
    Some(crossed.cells.into_iter().map(|cell| cell.truths).collect())
}
