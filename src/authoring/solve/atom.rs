//! The single questions that rules ask of a call, and which of them must be answered together.

use jiff::civil::{Date, Time};

use super::cells::Cells;
use super::example::Sample;
use super::values;
use crate::Number;
use crate::policy::{
    Against, AllowedKeys, Call, Comparison, Expr, Path, PathStep, Per, Period, Quantifier, Root,
    Test, Truth, judge_json,
};
use crate::text::folds_alike;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Atom<'p> {
    Holds(&'p Comparison, Quantifier),
    /// The time of the call is in the period.
    During(&'p Period),
    /// The expression is an amount that can be charged, and at most this much.
    Fits(&'p Expr, Number),
    /// The call has a key for a limit's `per`.
    HasKey(&'p Per),
    /// An object of the call has no key but these.
    OnlyKeys(&'p AllowedKeys),
}

impl<'p> Atom<'p> {
    pub(super) fn truth(self, call: Call<'_>) -> Truth {
        match self {
            Self::Holds(comparison, quantifier) => comparison.truth(call, quantifier),
            Self::During(period) => period.contains(call.context.now).into(),
            Self::Fits(expr, max) => expr.amount(call).is_ok_and(|sum| sum <= max).into(),
            Self::HasKey(per) => per.keys(call).is_ok().into(),
            Self::OnlyKeys(allowed) => allowed.violation(call).is_none().into(),
        }
    }

    /// Equal only for atoms that ask the same. A derived `Debug` cannot forget a field.
    pub(super) fn identity(self) -> String {
        match self {
            Self::Holds(comparison, _) if !comparison.subject.has_each() => {
                format!("{comparison:?}")
            }
            other => format!("{other:?}"),
        }
    }

    /// What the atom looks at. Those that look at different things are taken to be independent,
    /// which can add cases that no call brings about, and loses none.
    pub(super) fn variable(self) -> String {
        match self {
            Self::Holds(Comparison { against: Against::Expr { .. }, .. }, _) => self.identity(),
            Self::Holds(Comparison { subject, .. }, _) => format!("value of {subject:?}"),
            Self::During(period) => format!("time in {}", period.zone),
            Self::Fits(expr, _) => format!("amount of {expr:?}"),
            Self::HasKey(_) => self.identity(),
            Self::OnlyKeys(allowed) => format!("keys of {:?}", allowed.object),
        }
    }

    /// Whether it looks only at an argument that a call with these top-level names cannot have.
    pub(super) fn is_outside(self, allowed: &[String]) -> bool {
        let is_allowed = |key| allowed.iter().any(|name| folds_alike(name, key));
        self.path().is_some_and(|path| {
            path.root == Root::Args
                && matches!(path.steps.first(), Some(PathStep::Key(key)) if !is_allowed(key))
        })
    }

    /// The path of a condition that compares one path with a value, unless it has a lookup.
    pub(super) fn path(self) -> Option<&'p Path> {
        let Self::Holds(Comparison { subject, against: Against::Value(_), .. }, _) = self else {
            return None;
        };
        if let Expr::Path(path) = subject {
            Some(path).filter(|_| subject.paths().len() == 1)
        } else {
            None
        }
    }
}

/// A test, the `default` beside it, and how it combines the elements of a list.
type Tested<'p> = (&'p Test, Option<&'p str>, Quantifier);

/// The cells of atoms that share a variable, or `None` if they are too many or too hard to find.
pub(super) fn cells(atoms: &[Atom<'_>]) -> Option<Cells<Sample>> {
    let mut tested = Vec::new();
    let mut periods = Vec::new();
    let mut maxes = Vec::new();
    let mut lists = Vec::new();
    for atom in atoms {
        match *atom {
            Atom::Holds(Comparison { against: Against::Value(test), default, .. }, quantifier) => {
                tested.push((test, default.as_deref(), quantifier));
            }
            Atom::Holds(..) => return None,
            Atom::During(period) => periods.push(period),
            Atom::Fits(_, max) => maxes.push(max),
            Atom::HasKey(_) => {}
            Atom::OnlyKeys(allowed) => lists.push(allowed.keys.as_slice()),
        }
    }
    match atoms.first()? {
        Atom::Holds(comparison, _) => of_subject(&comparison.subject, &tested),
        Atom::During(_) => of_time(&periods),
        Atom::Fits(..) => of_amount(&maxes),
        Atom::HasKey(_) => {
            let mut cells = Cells::new();
            cells.add(vec![Truth::True], Some(Sample::Json("1".into())))?;
            cells.add(vec![Truth::False], Some(Sample::Absent))?;
            Some(cells)
        }
        Atom::OnlyKeys(_) => of_keys(&lists),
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

/// A form is taken to have any value of its type, whatever its parts are.
fn of_subject(subject: &Expr, tested: &[Tested<'_>]) -> Option<Cells<Sample>> {
    let tests: Vec<_> = tested.iter().map(|(test, ..)| *test).collect();
    let unknown = vec![Truth::Unknown; tests.len()];
    let mut cells = Cells::new();
    match subject {
        Expr::Path(Path { root: Root::CallerId, .. }) => {
            return Some(values::any_string(&tests)?.map(Sample::Json));
        }
        Expr::Capture(_) => {
            cells = values::any_string(&tests)?.map(Sample::Json);
            cells.add(unknown, Some(Sample::Absent))?;
        }
        Expr::Number(_) | Expr::Abs(_) | Expr::Reduce(..) => {
            let bounds = Vec::from_iter(tests.iter().flat_map(|test| values::bounds(test)));
            for json in values::numbers(&bounds).iter().map(Number::to_string) {
                cells.add(values::truths(&tests, &json), Some(Sample::Json(json)))?;
            }
            cells.add(unknown, Some(Sample::Absent))?;
        }
        Expr::Path(_) | Expr::First(_) => {
            cells = values::any_value(&tests)?.map(Sample::Json);
            let absent =
                tested.iter().map(|(test, default, _)| judge_json(test, default.unwrap_or("null")));
            cells.add(absent.collect(), Some(Sample::Absent))?;
            cells.add(unknown, Some(Sample::Blocked))?;
        }
    }
    if !subject.has_each() {
        return Some(cells);
    }
    let quantifiers: Vec<_> = tested.iter().map(|(.., quantifier)| *quantifier).collect();
    Some(cells.of_lists(&quantifiers)?.map(Sample::Each))
}

/// The periods are of one zone, so only wall-clock times matter. Their answers can change only at
/// midnight, at a `from` and at a `to`, and are the same in every week that has no exception.
fn of_time(periods: &[&Period]) -> Option<Cells<Sample>> {
    let zone = periods.first()?.zone;
    let following = |date: Date| std::iter::successors(Some(date), |date| date.tomorrow().ok());
    let is_excepted = |date: Date| periods.iter().any(|period| period.except.contains(&date));
    let mut sundays = following(Date::constant(2030, 1, 6)).step_by(7);
    let sunday = sundays.find(|sunday| !following(*sunday).take(8).any(is_excepted))?;
    let excepted = periods.iter().flat_map(|period| &period.except);
    let dates =
        following(sunday).skip(1).take(7).chain(excepted.flat_map(|it| following(*it).take(2)));

    let edges = periods.iter().flat_map(|period| [period.from, period.to]);
    let times = Vec::from_iter(edges.chain([Time::midnight()]));
    let mut cells = Cells::new();
    for wall in dates.flat_map(|date| times.iter().map(move |time| date.to_datetime(*time))) {
        let truths = periods.iter().map(|period| period.contains_wall_time(wall).into());
        cells.add(truths.collect(), zone.moments(wall).last().map(Sample::Time))?;
    }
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

/// A value that is no object breaks every list, as a key that none of them has does.
fn of_keys(lists: &[&[String]]) -> Option<Cells<Sample>> {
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
    Some(cells.map(Sample::Keys))
}
