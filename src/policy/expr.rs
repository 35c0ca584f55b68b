//! Expressions: a path, a product, or a form such as `max` or `capture`. Each finds a value in a
//! call, or with `[*]` one for each element of a list.

use std::fmt;
use std::ops::ControlFlow;

use regex::Regex;

use super::path::{Actual, Call, Path, Visitor};
use crate::Number;
use crate::text::quote;

#[derive(Debug)]
pub(crate) enum Expr {
    Path(Path),
    Number(Number),
    Abs(Box<Expr>),
    /// One number from all the values of its parts.
    Reduce(Reducer, Vec<Expr>),
    /// The first part that is not absent.
    First(Vec<Expr>),
    Capture(Box<Capture>),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Reducer {
    Product,
    Max,
    Min,
    Sum,
}

#[derive(Debug)]
pub(crate) struct Capture {
    /// It has exactly one group.
    pub(crate) regex: Regex,
    pub(crate) from: Expr,
    /// The characters to leave out of the group's text.
    pub(crate) drop: String,
}

/// What an expression is read for.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Purpose {
    Value,
    /// To charge a limit. A sum with a negative part is then unknown, or one part could hide another.
    Amount,
}

impl Expr {
    /// Visits the value, or with `[*]` each of them.
    pub(super) fn for_each(&self, call: Call<'_>, visit: Visitor<'_>) -> ControlFlow<()> {
        self.evaluate(call, Purpose::Value, visit)
    }

    /// Looks at the value of an expression that has no `[*]`.
    pub(crate) fn with_value<T: Default>(
        &self,
        call: Call<'_>,
        mut look: impl FnMut(Actual<'_>) -> T,
    ) -> T {
        let mut seen = T::default();
        let _ = self.for_each(call, &mut |actual| {
            seen = look(actual);
            ControlFlow::Break(())
        });
        seen
    }

    /// What to charge, or what stands in the way. Every value of every factor must be above zero,
    /// so that nothing makes a call free or gives budget back. A factor with `[*]` is summed.
    pub(crate) fn amount(&self, call: Call<'_>) -> Result<Number, String> {
        self.factors().iter().try_fold(Number::ONE, |product, factor| {
            let is_positive = |number| number > Number::ZERO;
            let factor = factor.reduce(Reducer::Sum, call, Purpose::Amount, is_positive)?;
            Reducer::Product.apply(product, factor)
        })
    }

    /// The parts of a product, or else the expression itself.
    pub(crate) fn factors(&self) -> &[Self] {
        match self {
            Self::Reduce(Reducer::Product, parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// Whether it finds a value for each element of a list.
    pub(crate) fn has_each(&self) -> bool {
        match self {
            Self::Path(path) => path.has_each(),
            Self::Abs(_) | Self::Capture(_) => self.parts().iter().any(Self::has_each),
            Self::Number(_) | Self::Reduce(..) | Self::First(_) => false,
        }
    }

    /// Whether each of its values is a number, or else unknown.
    pub(crate) fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Abs(_) | Self::Reduce(..))
    }

    pub(crate) fn reads_note(&self) -> bool {
        self.paths().iter().any(|path| path.note_name().is_some())
    }

    /// A description of its value, unless that may quote a note. Notes are made before redaction,
    /// so a denial that quoted one could tell the agent what was masked.
    pub(super) fn conceal(&self, description: String) -> String {
        let may_quote_note = description.contains('"') && self.reads_note();
        if may_quote_note { "text that is not shown".into() } else { description }
    }

    /// Every path that it reads.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Path(path) => path.with_lookups(),
            other => other.parts().iter().flat_map(Self::paths).collect(),
        }
    }

    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::Path(_) | Self::Number(_) => &[],
            Self::Abs(part) => std::slice::from_ref(part),
            Self::Capture(capture) => std::slice::from_ref(&capture.from),
            Self::Reduce(_, parts) | Self::First(parts) => parts,
        }
    }

    fn evaluate(&self, call: Call<'_>, purpose: Purpose, visit: Visitor<'_>) -> ControlFlow<()> {
        match self {
            Self::Path(path) => path.for_each(call, visit),
            Self::Number(number) => visit(Actual::Number(*number)),
            Self::Abs(part) => part.evaluate(call, purpose, &mut |actual| {
                visit(match actual.to_number() {
                    Some(number) => Actual::Number(number.abs()),
                    None => Actual::Blocked(part.obstacle(&actual)),
                })
            }),
            Self::Reduce(reducer, parts) => {
                let is_total = purpose == Purpose::Amount && *reducer == Reducer::Sum;
                let accepts = |number| !is_total || number >= Number::ZERO;
                let numbers = parts.iter().map(|it| it.reduce(*reducer, call, purpose, accepts));
                let result = numbers.reduce(|a, b| reducer.apply(a?, b?));
                visit(
                    result
                        .unwrap_or(Err("nothing".into()))
                        .map_or_else(Actual::Blocked, Actual::Number),
                )
            }
            Self::First(parts) => {
                let mut flow = None;
                for part in parts {
                    let _ = part.evaluate(call, purpose, &mut |actual| {
                        flow = (!matches!(actual, Actual::Absent)).then(|| visit(actual));
                        ControlFlow::Break(())
                    });
                    if let Some(flow) = flow {
                        return flow;
                    }
                }
                visit(Actual::Absent)
            }
            Self::Capture(capture) => capture.from.evaluate(call, purpose, &mut |actual| {
                visit(
                    capture
                        .find(&actual)
                        .map_or_else(Actual::Blocked, |it| Actual::String(it.into())),
                )
            }),
        }
    }

    /// Combines all of its values, each of which must be a number that `accepts` takes.
    fn reduce(
        &self,
        reducer: Reducer,
        call: Call<'_>,
        purpose: Purpose,
        accepts: impl Fn(Number) -> bool,
    ) -> Result<Number, String> {
        let mut total = Ok(None);
        let _ = self.evaluate(call, purpose, &mut |actual| {
            total = match (actual.to_number().filter(|number| accepts(*number)), &total) {
                (Some(number), Ok(Some(total))) => reducer.apply(*total, number).map(Some),
                (Some(number), _) => Ok(Some(number)),
                (None, _) => Err(self.obstacle(&actual)),
            };
            if total.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        total?.ok_or_else(|| format!("an empty list at {self}"))
    }

    /// Says where an unusable value was found. A form that is unknown has said so already.
    fn obstacle(&self, actual: &Actual<'_>) -> String {
        match actual {
            Actual::Blocked(obstacle) if !matches!(self, Self::Path(_)) => obstacle.clone(),
            _ => format!("{actual} at {self}"),
        }
    }
}

impl Reducer {
    fn apply(self, a: Number, b: Number) -> Result<Number, String> {
        match self {
            Self::Product => a.checked_mul(b).ok_or_else(|| "a product of over 28 digits".into()),
            Self::Sum => a.checked_add(b).ok_or_else(|| "a sum of over 28 digits".into()),
            Self::Max => Ok(a.max(b)),
            Self::Min => Ok(a.min(b)),
        }
    }
}

impl Capture {
    /// The group's text, if every match has the same. A server may echo what a caller sent, so the
    /// first of two that differ cannot be trusted.
    fn find(&self, actual: &Actual<'_>) -> Result<String, String> {
        let Actual::String(text) = actual else { return Err(self.from.obstacle(actual)) };
        let mut groups = self
            .regex
            .captures_iter(text)
            .map(|found| Some(found.get(1)?.as_str().replace(|c| self.drop.contains(c), "")));
        let first = groups.next().flatten().ok_or_else(|| format!("no match in {}", self.from))?;
        match groups.all(|other| other.as_ref() == Some(&first)) {
            true => Ok(first),
            false => Err(format!("two matches that differ in {}", self.from)),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            |between| Vec::from_iter(self.parts().iter().map(Self::to_string)).join(between);
        let name = match self {
            Self::Path(path) => return path.fmt(f),
            Self::Number(number) => return number.fmt(f),
            Self::Reduce(Reducer::Product, _) => return f.write_str(&parts(" × ")),
            Self::Capture(capture) => {
                let Capture { regex, from, drop } = &**capture;
                write!(f, "capture({}, {from}", quote(regex.as_str()))?;
                return match drop.as_str() {
                    "" => f.write_str(")"),
                    drop => write!(f, ", without {})", quote(drop)),
                };
            }
            Self::Abs(_) => "abs",
            Self::Reduce(Reducer::Max, _) => "max",
            Self::Reduce(Reducer::Min, _) => "min",
            Self::Reduce(Reducer::Sum, _) => "sum",
            Self::First(_) => "first",
        };
        write!(f, "{name}({})", parts(", "))
    }
}
