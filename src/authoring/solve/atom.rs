//! The single questions that rules ask of a call, and which of them must be answered together.

use super::cells::Cells;
use super::example::Sample;
use super::values;
use crate::Number;
use crate::policy::{
    Against, Call, Condition, Path, PathStep, Product, Quantifier, Root, Subject, Test, Truth,
    judge_json,
};
use crate::text::folds_alike;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Atom<'p> {
    Holds(&'p Condition, Quantifier),
    /// The product is an amount that can be charged, and at most this much.
    Fits(&'p Product, Number),
    /// The call has no argument but these.
    OnlyArgs(&'p [String]),
}

impl<'p> Atom<'p> {
    pub(super) fn truth(self, call: Call<'_>) -> Truth {
        match self {
            Self::Holds(condition, quantifier) => condition.truth(call, quantifier),
            Self::Fits(product, max) => product.amount(call).is_ok_and(|sum| sum <= max).into(),
            Self::OnlyArgs(allowed) => {
                let mut given = call.arguments.into_iter().flat_map(|given| given.members());
                given.all(|(name, _)| allowed.iter().any(|allowed| *allowed == name)).into()
            }
        }
    }

    /// Equal only for atoms that ask the same. A derived `Debug` cannot forget a field.
    pub(super) fn identity(self) -> String {
        match self {
            Self::Holds(Condition { text: _, subject, against, default }, quantifier) => {
                let has_each = matches!(subject, Subject::Path(path) if path.has_each());
                format!("{subject:?} {against:?} {default:?} {:?}", has_each.then_some(quantifier))
            }
            other => format!("{other:?}"),
        }
    }

    /// What the atom looks at. Those that look at different things are taken to be independent,
    /// which can add cases that no call brings about, and loses none.
    pub(super) fn variable(self) -> String {
        match self {
            Self::Holds(Condition { against: Against::Path { .. }, .. }, _) => self.identity(),
            Self::Holds(Condition { subject: Subject::Path(path), .. }, _) => {
                format!("{:?}", path.root)
            }
            Self::Holds(Condition { subject: Subject::Product(product), .. }, _) => {
                format!("value of {product:?}")
            }
            Self::Fits(product, _) => format!("amount of {product:?}"),
            Self::OnlyArgs(_) => "names".into(),
        }
    }

    /// Whether it looks only at an argument that a call with these names cannot have.
    pub(super) fn is_outside(self, allowed: &[String]) -> bool {
        match self.path().map(|path| &path.root) {
            Some(Root::Args(steps)) => {
                matches!(steps.first(), Some(PathStep::Key(key)) if !allowed.iter().any(|a| folds_alike(a, key)))
            }
            _ => false,
        }
    }

    /// The path of a condition that compares one path with a value.
    pub(super) fn path(self) -> Option<&'p Path> {
        match self {
            Self::Holds(
                Condition { subject: Subject::Path(path), against: Against::Value(_), .. },
                _,
            ) => Some(path),
            _ => None,
        }
    }
}

/// The cells of atoms that share a variable, or `None` if they are too many or too hard to find.
pub(super) fn cells(atoms: &[Atom<'_>]) -> Option<Cells<Sample>> {
    let (mut tested, mut maxes, mut lists) = (Vec::new(), Vec::new(), Vec::new());
    for atom in atoms {
        match *atom {
            Atom::Holds(Condition { against: Against::Value(test), default, .. }, quantifier) => {
                tested.push((test, default.as_deref(), quantifier));
            }
            Atom::Holds(..) => return None,
            Atom::Fits(_, max) => maxes.push(max),
            Atom::OnlyArgs(allowed) => lists.push(allowed),
        }
    }
    let first = atoms.first()?;
    match (first, first.path()) {
        (_, Some(path)) => of_path(path, &tested),
        (Atom::Holds(..), None) => of_product(&Vec::from_iter(tested.iter().map(|t| t.0))),
        (Atom::Fits(..), None) => of_amount(&maxes),
        (Atom::OnlyArgs(_), None) => of_names(&lists),
    }
}

/// The cells of one atom about which nothing is known.
pub(super) fn opaque() -> Cells<Sample> {
    let mut cells = Cells::new();
    for truth in [Truth::True, Truth::False, Truth::Unknown] {
        cells.add(vec![truth], None);
    }
    cells
}

fn of_path(path: &Path, tested: &[(&Test, Option<&str>, Quantifier)]) -> Option<Cells<Sample>> {
    let tests: Vec<_> = tested.iter().map(|(test, ..)| *test).collect();
    if path.root == Root::CallerId {
        return Some(values::any_string(&tests)?.map(Sample::Json));
    }
    let mut cells = values::any_value(&tests)?.map(Sample::Json);
    let absent =
        tested.iter().map(|(test, default, _)| judge_json(test, default.unwrap_or("null")));
    cells.add(absent.collect(), Some(Sample::Absent))?;
    cells.add(vec![Truth::Unknown; tests.len()], Some(Sample::Blocked))?;
    if !path.has_each() {
        return Some(cells);
    }
    let quantifiers: Vec<_> = tested.iter().map(|(.., quantifier)| *quantifier).collect();
    Some(cells.of_lists(&quantifiers)?.map(Sample::Each))
}

fn of_product(tests: &[&Test]) -> Option<Cells<Sample>> {
    let mut cells = Cells::new();
    for number in values::numbers(&Vec::from_iter(tests.iter().flat_map(|t| values::bounds(t)))) {
        let json = number.to_string();
        cells.add(values::truths(tests, &json), Some(Sample::Json(json)))?;
    }
    cells.add(vec![Truth::Unknown; tests.len()], Some(Sample::Absent))?;
    Some(cells)
}

fn of_amount(maxes: &[Number]) -> Option<Cells<Sample>> {
    let mut cells = Cells::new();
    for amount in [Number::ONE].into_iter().chain(values::numbers(maxes)) {
        if amount > Number::ZERO {
            let fits = maxes.iter().map(|max| Truth::from(amount <= *max));
            cells.add(fits.collect(), Some(Sample::Json(amount.to_string())))?;
        }
    }
    cells.add(vec![Truth::False; maxes.len()], Some(Sample::Absent))?;
    Some(cells)
}

fn of_names(lists: &[&[String]]) -> Option<Cells<Sample>> {
    let names = lists.concat();
    let extra = values::unused("extra", |name| names.iter().any(|taken| taken == name));
    let mut singles = Cells::new();
    for name in names.into_iter().chain([extra]) {
        singles.add(lists.iter().map(|list| list.contains(&name).into()).collect(), Some(name))?;
    }
    let mut cells = Cells::new();
    cells.add(vec![Truth::True; lists.len()], Some(Vec::new()))?;
    for cell in singles.of_lists(&vec![Quantifier::Every; lists.len()])?.all() {
        cells.add(cell.truths.clone(), cell.samples.first().cloned())?;
    }
    Some(cells.map(Sample::Names))
}
