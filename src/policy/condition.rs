//! Conditions, which are true, false or unknown of a call.

use std::ops::ControlFlow;

use super::operator::{Op, Operand, Test};
use super::path::{Actual, Call, Path, Product};
use super::{ConditionTrace, Truth};
use crate::mcp::json::Json;

#[derive(Debug)]
pub(crate) struct Condition {
    /// The condition in words, such as `args.quantity is at most 100`.
    pub(crate) text: String,
    pub(crate) subject: Subject,
    pub(crate) against: Against,
    /// The JSON that stands in for an absent value.
    pub(crate) default: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Subject {
    Path(Path),
    Product(Product),
}

#[derive(Debug)]
pub(crate) enum Against {
    Value(Test),
    /// `value_from`
    Path {
        path: Path,
        op: Op,
        ignore_case: bool,
    },
}

/// How the elements under a `[*]` combine: each way round is the one that lets less through.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Quantifier {
    Every,
    Some,
}

/// The truth of a condition, and the value that settled it.
struct Finding<'a> {
    truth: Truth,
    /// `None` if a `[*]` met an empty list.
    actual: Option<Actual<'a>>,
    expected: &'static str,
}

impl Condition {
    pub(crate) fn truth(&self, call: Call<'_>, quantifier: Quantifier) -> Truth {
        self.examine(call, quantifier).truth
    }

    pub(crate) fn trace(&self, call: Call<'_>, quantifier: Quantifier) -> ConditionTrace {
        let Finding { truth, actual, mut expected } = self.examine(call, quantifier);
        if expected == "a number" && actual.as_ref().is_some_and(|a| a.to_number().is_some()) {
            expected = "a number that compares the same after rounding to a double";
        }
        let mut actual = match (actual, &self.default) {
            (Some(Actual::Absent), Some(default)) => format!("nothing, taken as {default}"),
            (Some(actual), _) => actual.to_string(),
            (None, _) => "an empty list".into(),
        };
        if let Against::Path { path, .. } = &self.against {
            actual = format!("{actual}, and {} at {path}", path.single(call));
        }
        let expected = (truth == Truth::Unknown).then_some(expected);
        ConditionTrace { condition: self.text.clone(), truth, actual, expected }
    }

    /// Every path that it reads.
    #[cfg(feature = "authoring")]
    pub(crate) fn paths(&self) -> Vec<&Path> {
        let mut paths = match &self.subject {
            Subject::Path(path) => vec![path],
            Subject::Product(product) => product.paths().collect(),
        };
        if let Against::Path { path, .. } = &self.against {
            paths.push(path);
        }
        paths
    }

    fn examine<'a>(&self, call: Call<'a>, quantifier: Quantifier) -> Finding<'a> {
        match &self.against {
            Against::Value(test) => self.apply(test, call, quantifier),
            Against::Path { path, op, ignore_case } => {
                let operand = Operand::of(&path.single(call), *op);
                match operand.and_then(|operand| Test::new(*op, operand, *ignore_case).ok()) {
                    Some(test) => self.apply(&test, call, quantifier),
                    None => Finding {
                        truth: Truth::Unknown,
                        actual: Some(self.subject.first(call)),
                        expected: "two values that can be compared",
                    },
                }
            }
        }
    }

    fn apply<'a>(&self, test: &Test, call: Call<'a>, quantifier: Quantifier) -> Finding<'a> {
        let neutral = Truth::from(quantifier == Quantifier::Every);
        let mut finding = Finding { truth: neutral, actual: None, expected: test.expects() };
        let mut visit = |actual: Actual<'a>| {
            let truth = match (&actual, &self.default) {
                (Actual::Absent, Some(default)) => judge_json(test, default),
                _ => test.judge(&actual),
            };
            if finding.actual.is_none() || truth != neutral && truth != finding.truth {
                (finding.truth, finding.actual) = (truth, Some(actual));
            }
            if truth == !neutral { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let _ = match &self.subject {
            Subject::Path(path) => path.for_each(call, &mut visit),
            Subject::Product(_) => visit(self.subject.first(call)),
        };
        finding
    }
}

/// The truth of all the conditions together.
pub(crate) fn all(conditions: &[Condition], call: Call<'_>, quantifier: Quantifier) -> Truth {
    !Truth::any(conditions.iter().map(|condition| !condition.truth(call, quantifier)))
}

pub(crate) fn judge_json(test: &Test, json: &str) -> Truth {
    Json::strict(json).map_or(Truth::Unknown, |json| test.judge(&json.root().into()))
}

impl Subject {
    fn first<'a>(&self, call: Call<'a>) -> Actual<'a> {
        match self {
            Self::Path(path) => path.single(call),
            Self::Product(product) => {
                product.value(call).map_or_else(Actual::Blocked, Actual::Number)
            }
        }
    }
}
