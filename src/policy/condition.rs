//! Conditions, which are true, false or unknown of a call.

use std::ops::ControlFlow;

use super::expr::Expr;
use super::operator::{Op, Operand, Test};
use super::path::{Actual, Call, Path};
use super::period::Period;
use super::{ConditionTrace, Truth};
use crate::mcp::json::Json;

#[derive(Debug)]
pub(crate) struct Condition {
    /// The condition in words, such as `args.quantity is at most 100`.
    pub(crate) text: String,
    pub(crate) kind: ConditionKind,
}

#[derive(Debug)]
pub(crate) enum ConditionKind {
    Compare(Comparison),
    During(Period),
    Any(Vec<Condition>),
    All(Vec<Condition>),
}

#[derive(Debug)]
pub(crate) struct Comparison {
    pub(crate) subject: Expr,
    pub(crate) against: Against,
    /// The JSON that stands in for an absent value.
    pub(crate) default: Option<String>,
}

/// The operator of a comparison, and its right-hand side.
#[derive(Debug)]
pub(crate) enum Against {
    /// `value`, or a list of the policy.
    Value(Test),
    /// `value_from`: something else in the call.
    Expr { expr: Expr, op: Op, ignore_case: bool },
}

/// How the truths of the elements under a `[*]` combine. A rule uses whichever lets less through:
/// `Every` where it needs the condition to be true, and `Some` where it needs it to be false.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Quantifier {
    Every,
    Some,
}

impl Condition {
    pub(crate) fn truth(&self, call: Call<'_>, quantifier: Quantifier) -> Truth {
        self.truth_by(call, &|comparison| comparison.truth(call, quantifier))
    }

    /// Its truth, given that of each comparison in it.
    fn truth_by(&self, call: Call<'_>, compare: &dyn Fn(&Comparison) -> Truth) -> Truth {
        match &self.kind {
            ConditionKind::Compare(comparison) => compare(comparison),
            ConditionKind::During(period) => period.contains(call.context.now).into(),
            ConditionKind::Any(members) => {
                Truth::any(members.iter().map(|member| member.truth_by(call, compare)))
            }
            ConditionKind::All(members) => {
                !Truth::any(members.iter().map(|member| !member.truth_by(call, compare)))
            }
        }
    }

    pub(crate) fn trace(&self, call: Call<'_>, quantifier: Quantifier) -> ConditionTrace {
        let truth = self.truth(call, quantifier);
        let (actual, expected) = match &self.kind {
            ConditionKind::Compare(comparison) => comparison.describe(call, quantifier),
            ConditionKind::During(period) => (period.zone.describe(call.context.now), ""),
            ConditionKind::Any(members) | ConditionKind::All(members) => {
                describe_group(members, truth, call, quantifier)
            }
        };
        let expected = (truth == Truth::Unknown).then_some(expected);
        ConditionTrace { condition: self.text.clone(), truth, actual, expected }
    }

    /// The members of an `any` or an `all`. Any other condition has none.
    pub(crate) fn members(&self) -> &[Self] {
        match &self.kind {
            ConditionKind::Any(members) | ConditionKind::All(members) => members,
            ConditionKind::Compare(_) | ConditionKind::During(_) => &[],
        }
    }

    /// The condition itself, or for `any` and `all` every other kind of condition inside.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self.members() {
            [] => vec![self],
            members => members.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub(crate) fn comparison(&self) -> Option<&Comparison> {
        if let ConditionKind::Compare(comparison) = &self.kind { Some(comparison) } else { None }
    }

    pub(crate) fn period(&self) -> Option<&Period> {
        if let ConditionKind::During(period) = &self.kind { Some(period) } else { None }
    }

    /// Every path that it reads.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        let comparisons = self.leaves().into_iter().filter_map(Self::comparison);
        comparisons.flat_map(Comparison::exprs).flat_map(Expr::paths).collect()
    }
}

/// The values that gave a group its truth, and what the first of those members expected.
fn describe_group(
    members: &[Condition],
    truth: Truth,
    call: Call<'_>,
    quantifier: Quantifier,
) -> (String, &'static str) {
    let mut values = Vec::new();
    let mut expected = None;
    for member in members {
        let trace = member.trace(call, quantifier);
        let place = member.comparison().map(|it| format!(" at {}", it.subject)).unwrap_or_default();
        let value = trace.actual + &place;
        if trace.truth == truth && !values.contains(&value) {
            values.push(value);
            expected = expected.or(trace.expected);
        }
    }
    (values.join(", and "), expected.unwrap_or_default())
}

/// Is told of each value that changes a comparison's truth, with the kind of value it should be.
type Observer<'o> = &'o mut dyn FnMut(&Actual<'_>, &'static str);

impl Comparison {
    pub(crate) fn truth(&self, call: Call<'_>, quantifier: Quantifier) -> Truth {
        self.examine(call, quantifier, &mut |_, _| {})
    }

    /// Its `path`, and its `value_from` if it has one.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let other = if let Against::Expr { expr, .. } = &self.against { Some(expr) } else { None };
        std::iter::once(&self.subject).chain(other)
    }

    fn examine(&self, call: Call<'_>, quantifier: Quantifier, observe: Observer<'_>) -> Truth {
        let (expr, op, ignore_case) = match &self.against {
            Against::Value(test) => return self.apply(test, call, quantifier, observe),
            Against::Expr { expr, op, ignore_case } => (expr, *op, *ignore_case),
        };
        let operand = expr.with_value(call, |actual| Operand::of(&actual, op));
        match operand.and_then(|operand| Test::new(op, operand, ignore_case).ok()) {
            Some(test) => self.apply(&test, call, quantifier, observe),
            None => {
                let expected = "two values that can be compared";
                self.subject.with_value(call, |actual| observe(&actual, expected));
                Truth::Unknown
            }
        }
    }

    fn apply(
        &self,
        test: &Test,
        call: Call<'_>,
        quantifier: Quantifier,
        observe: Observer<'_>,
    ) -> Truth {
        // The truth of an empty list, which also changes nothing when it is combined with another.
        let neutral = Truth::from(quantifier == Quantifier::Every);
        let mut combined = None;
        let _ = self.subject.for_each(call, &mut |actual| {
            let truth = match (&actual, &self.default) {
                (Actual::Absent, Some(default)) => judge_json(test, default),
                _ => test.judge(&actual),
            };
            if combined.is_none_or(|so_far| truth != neutral && truth != so_far) {
                combined = Some(truth);
                observe(&actual, test.expects());
            }
            if truth == !neutral { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        combined.unwrap_or(neutral)
    }

    /// The value that decided it, in words, and the kind of value that the operator takes.
    fn describe(&self, call: Call<'_>, quantifier: Quantifier) -> (String, &'static str) {
        let mut found = String::from("an empty list");
        let mut kind = "two values that can be compared";
        self.examine(call, quantifier, &mut |actual, expected| {
            found = match (actual, &self.default) {
                (Actual::Absent, Some(default)) => format!("nothing, taken as {default}"),
                _ => self.subject.conceal(actual.to_string()),
            };
            kind = match (expected, actual.to_number()) {
                ("a number", Some(_)) => {
                    "a number that compares the same after rounding to a double"
                }
                _ => expected,
            };
        });
        if let Against::Expr { expr, .. } = &self.against {
            let other = expr.conceal(expr.with_value(call, |actual| actual.to_string()));
            found = format!("{found}, and {other} at {expr}");
        }
        (found, kind)
    }
}

/// The truth of all the conditions together.
pub(crate) fn all(conditions: &[Condition], call: Call<'_>, quantifier: Quantifier) -> Truth {
    !Truth::any(conditions.iter().map(|condition| !condition.truth(call, quantifier)))
}

/// The truth of all the conditions together, where a comparison under `[*]` is true only if there
/// are elements and it is true of every one. Each comparison must be so by itself: under `any`, an
/// empty list must not vouch for a list whose elements disagree.
pub(super) fn all_unanimous(conditions: &[Condition], call: Call<'_>) -> Truth {
    let compare = |comparison: &Comparison| {
        !Truth::any([Quantifier::Every, Quantifier::Some].map(|it| !comparison.truth(call, it)))
    };
    !Truth::any(conditions.iter().map(|condition| !condition.truth_by(call, &compare)))
}

pub(crate) fn judge_json(test: &Test, json: &str) -> Truth {
    Json::strict(json).map_or(Truth::Unknown, |json| test.judge(&json.root().into()))
}
