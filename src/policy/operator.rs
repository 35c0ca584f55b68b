//! The operators: what each takes for a value, and what it says of one argument.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::mem::discriminant;
use std::sync::Arc;

use super::Truth;
use super::lazy_regex::LazyRegex;
use super::location::{Directories, FilePath, Hosts, url_host};
use super::path::Actual;
use super::text_set::TextSet;
use crate::Number;
use crate::text::{fold_case, quote};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Op {
    Eq,
    Neq,
    In,
    NotIn,
    Lt,
    Lte,
    Gt,
    Gte,
    Exists,
    Regex,
    MaxLength,
    Contains,
    StartsWith,
    EndsWith,
    PathWithin,
    HostIn,
    During,
}

impl Op {
    pub(crate) const ALL: [(&str, Self); 17] = [
        ("eq", Self::Eq),
        ("neq", Self::Neq),
        ("in", Self::In),
        ("not_in", Self::NotIn),
        ("lt", Self::Lt),
        ("lte", Self::Lte),
        ("gt", Self::Gt),
        ("gte", Self::Gte),
        ("exists", Self::Exists),
        ("regex", Self::Regex),
        ("max_length", Self::MaxLength),
        ("contains", Self::Contains),
        ("starts_with", Self::StartsWith),
        ("ends_with", Self::EndsWith),
        ("path_within", Self::PathWithin),
        ("host_in", Self::HostIn),
        ("during", Self::During),
    ];

    /// How it reads between a path and a value.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Eq => "is",
            Self::Neq => "is not",
            Self::In => "is one of",
            Self::NotIn => "is none of",
            Self::Lt => "is below",
            Self::Lte => "is at most",
            Self::Gt => "is above",
            Self::Gte => "is at least",
            Self::Exists => "is",
            Self::Regex => "matches",
            Self::MaxLength => "has a length of at most",
            Self::Contains => "contains",
            Self::StartsWith => "starts with",
            Self::EndsWith => "ends with",
            Self::PathWithin => "is a path within",
            Self::HostIn => "is a URL on",
            Self::During => "is during",
        }
    }

    pub(crate) fn is_ordering(self) -> bool {
        matches!(self, Self::Lt | Self::Lte | Self::Gt | Self::Gte)
    }

    /// What its `value` must be.
    pub(crate) fn takes(self) -> &'static str {
        match self {
            Self::Eq | Self::Neq | Self::Contains => "text, a number, true or false",
            Self::In | Self::NotIn => "a non-empty list of texts, of numbers or of booleans",
            Self::Lt | Self::Lte | Self::Gt | Self::Gte => "a number",
            Self::Exists => "true or false",
            Self::Regex => "a regular expression",
            Self::MaxLength => "a whole number",
            Self::StartsWith | Self::EndsWith => "text",
            Self::PathWithin => "a POSIX directory without \\ or a leading ~, or a list of them",
            Self::During => "a period, such as {\"zone\": \"UTC\", \"days\": [\"mon-fri\"]}",
            Self::HostIn => {
                "a list of ASCII hosts without scheme or port, such as \"*.example.com\""
            }
        }
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Scalar {
    String(String),
    Number(Number),
    Bool(bool),
}

/// A condition's `value`, or what its `value_from` found.
#[derive(Debug)]
pub(crate) enum Operand {
    One(Scalar),
    List(Vec<Scalar>),
}

/// An operator and a value that suits it.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) kind: TestKind,
    /// The strings in `kind` are case-folded, and the argument must be too.
    pub(crate) ignore_case: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum TestKind {
    /// `eq` and `in`. The scalars are of one type.
    OneOf(Vec<Scalar>),
    /// `neq` and `not_in`.
    NoneOf(Vec<Scalar>),
    /// `in`, or with `is_negated` `not_in`, against one of the policy's `lists`.
    Listed {
        entries: Arc<TextSet>,
        is_negated: bool,
    },
    Compare(Op, Number),
    Exists(bool),
    Regex(Arc<LazyRegex>),
    MaxLength(u64),
    Contains(Scalar),
    StartsWith(String),
    EndsWith(String),
    PathWithin(Arc<Directories>),
    HostIn(Arc<Hosts>),
}

pub(crate) enum Unsuitable {
    Type,
    Pattern(regex::Error),
}

impl Test {
    pub(crate) fn new(op: Op, operand: Operand, ignore_case: bool) -> Result<Self, Unsuitable> {
        use {Operand::*, Scalar as S, TestKind as K};
        let operand = if ignore_case && op != Op::Regex { operand.fold_case() } else { operand };
        let is_uniform = |items: &[Scalar]| {
            let mut types = items.iter().map(discriminant);
            types.next().is_some_and(|first| types.all(|other| other == first))
        };
        let kind = match (op, operand) {
            (Op::Eq, One(value)) => K::OneOf(vec![value]),
            (Op::Neq, One(value)) => K::NoneOf(vec![value]),
            (Op::In, List(values)) if is_uniform(&values) => K::OneOf(values),
            (Op::NotIn, List(values)) if is_uniform(&values) => K::NoneOf(values),
            (_, One(S::Number(bound))) if op.is_ordering() => K::Compare(op, bound),
            (Op::Exists, One(S::Bool(wanted))) => K::Exists(wanted),
            (Op::Regex, One(S::String(pattern))) => {
                K::Regex(LazyRegex::new(pattern, ignore_case).map_err(Unsuitable::Pattern)?.into())
            }
            (Op::MaxLength, One(S::Number(most))) => {
                K::MaxLength(most.to_whole().ok_or(Unsuitable::Type)?)
            }
            (Op::Contains, One(value)) => K::Contains(value),
            (Op::StartsWith, One(S::String(start))) => K::StartsWith(start),
            (Op::EndsWith, One(S::String(end))) => K::EndsWith(end),
            (Op::PathWithin, operand) => K::PathWithin(
                Directories::new(&operand.parse_each(FilePath::parse_directory)?).into(),
            ),
            (Op::HostIn, operand) => K::HostIn(
                Hosts(operand.parse_each(Hosts::parse_entry)?.into_iter().collect()).into(),
            ),
            _ => return Err(Unsuitable::Type),
        };
        Ok(Self { kind, ignore_case })
    }

    /// A test against the entries of one of the policy's `lists`.
    pub(crate) fn of_list(
        op: Op,
        entries: &[String],
        ignore_case: bool,
    ) -> Result<Self, Unsuitable> {
        if !matches!(op, Op::In | Op::NotIn) {
            let operand = Operand::List(entries.iter().cloned().map(Scalar::String).collect());
            return Self::new(op, operand, ignore_case);
        }
        let cased =
            |entry: &String| if ignore_case { fold_case(entry).into() } else { entry.clone() };
        let entries = Arc::new(entries.iter().map(cased).collect());
        Ok(Self { kind: TestKind::Listed { entries, is_negated: op == Op::NotIn }, ignore_case })
    }

    pub(crate) fn judge(&self, actual: &Actual<'_>) -> Truth {
        use TestKind as K;
        match (&self.kind, actual) {
            (_, Actual::Blocked(_))
            | (K::NoneOf(_) | K::Listed { is_negated: true, .. }, Actual::Absent) => Truth::Unknown,
            (K::Exists(wanted), _) => Truth::from(matches!(actual, Actual::Absent) != *wanted),
            (_, Actual::Absent) => Truth::False,
            (K::OneOf(values), _) => self.is_one_of(actual, values),
            (K::NoneOf(values), _) => !self.is_one_of(actual, values),
            (K::Compare(op, bound), _) => {
                actual.to_number().map_or(Truth::Unknown, |number| compare(number, *op, *bound))
            }
            (K::MaxLength(most), Actual::List(list)) => {
                (list.items().count() as u64 <= *most).into()
            }
            (K::MaxLength(most), Actual::String(text)) => {
                (text.chars().count() as u64 <= *most).into()
            }
            (K::Contains(value), Actual::List(list)) => {
                Truth::any(list.items().map(|item| match Actual::from(item) {
                    Actual::Absent => Truth::False,
                    item => self.is_one_of(&item, std::slice::from_ref(value)),
                }))
            }
            (K::Regex(regex), Actual::String(text)) => {
                regex.is_match(text).map_or(Truth::Unknown, Truth::from)
            }
            (K::HostIn(hosts), Actual::String(url)) => {
                url_host(url).map(|host| hosts.contain(&host)).into()
            }
            (_, Actual::String(text)) => self.judge_text(&self.cased(text)),
            _ => Truth::Unknown,
        }
    }

    fn judge_text(&self, text: &str) -> Truth {
        match &self.kind {
            TestKind::Contains(Scalar::String(part)) => text.contains(part).into(),
            TestKind::StartsWith(start) => text.starts_with(start).into(),
            TestKind::EndsWith(end) => text.ends_with(end).into(),
            TestKind::PathWithin(directories) => {
                FilePath::parse(text).and_then(|path| directories.contain(&path)).into()
            }
            // Entries are trimmed, and a server may trim an argument too.
            TestKind::Listed { entries, is_negated } if text.trim() == text => {
                (entries.contains(text) != *is_negated).into()
            }
            _ => Truth::Unknown,
        }
    }

    fn is_one_of(&self, actual: &Actual<'_>, values: &[Scalar]) -> Truth {
        let number = actual.to_number();
        let text = if let Actual::String(text) = actual { Some(self.cased(text)) } else { None };
        Truth::any(values.iter().map(|value| match (value, actual) {
            (Scalar::Bool(value), Actual::Bool(actual)) => Truth::from(value == actual),
            (Scalar::Bool(_), _) => Truth::Unknown,
            (Scalar::String(value), _) => text.as_ref().map(|text| text == value).into(),
            (Scalar::Number(value), _) => {
                number.map_or(Truth::Unknown, |n| compare(n, Op::Eq, *value))
            }
        }))
    }

    fn cased<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.ignore_case { fold_case(text) } else { text.into() }
    }

    /// The kind of argument that this test can judge.
    pub(crate) fn expects(&self) -> &'static str {
        const NUMBER: &str = "a number";
        match &self.kind {
            TestKind::OneOf(values) | TestKind::NoneOf(values) => match values.first() {
                Some(Scalar::Number(_)) => NUMBER,
                Some(Scalar::Bool(_)) => "true or false",
                _ => "a string",
            },
            TestKind::Listed { .. } => "a string with no space around it",
            TestKind::Compare(..) => NUMBER,
            TestKind::Exists(_) => "a value or nothing",
            TestKind::Regex(_) | TestKind::StartsWith(_) | TestKind::EndsWith(_) => "a string",
            TestKind::MaxLength(_) => "a string or a list",
            TestKind::Contains(Scalar::String(_)) => "a string or a list of strings",
            TestKind::Contains(Scalar::Number(_)) => "a list of numbers",
            TestKind::Contains(Scalar::Bool(_)) => "a list of booleans",
            TestKind::PathWithin(_) => {
                "a POSIX path that starts where the directory does and stays there, with no \\ or ~"
            }
            TestKind::HostIn(_) => "an http(s) URL with a plain host and no user, space or \\",
        }
    }
}

/// Unknown if a server that rounds both numbers to doubles would come to the other answer.
fn compare(number: Number, op: Op, bound: Number) -> Truth {
    let holds = |ordering: Ordering| match op {
        Op::Lt => ordering.is_lt(),
        Op::Lte => ordering.is_le(),
        Op::Gt => ordering.is_gt(),
        Op::Gte => ordering.is_ge(),
        _ => ordering.is_eq(),
    };
    let exactly = holds(number.cmp(&bound));
    let agrees = number.survives_f64() && bound.survives_f64()
        || number.to_f64().partial_cmp(&bound.to_f64()).map(holds) == Some(exactly);
    agrees.then_some(exactly).into()
}

impl Operand {
    /// What a `value_from` found, as a value for `op`.
    pub(crate) fn of(actual: &Actual<'_>, op: Op) -> Option<Self> {
        let scalar = |actual: &Actual<'_>| match actual {
            _ if op.is_ordering() || op == Op::MaxLength => actual.to_number().map(Scalar::Number),
            Actual::Bool(value) => Some(Scalar::Bool(*value)),
            Actual::Number(number) | Actual::Rounded(number) => Some(Scalar::Number(*number)),
            Actual::String(text) => Some(Scalar::String(text.to_string())),
            _ => None,
        };
        match actual {
            Actual::List(list) => {
                list.items().map(|item| scalar(&item.into())).collect::<Option<_>>().map(Self::List)
            }
            _ => scalar(actual).map(Self::One),
        }
    }

    fn fold_case(self) -> Self {
        let fold = |scalar| match scalar {
            Scalar::String(text) => Scalar::String(fold_case(&text).into()),
            other => other,
        };
        match self {
            Self::One(scalar) => Self::One(fold(scalar)),
            Self::List(scalars) => Self::List(scalars.into_iter().map(fold).collect()),
        }
    }

    fn scalars(&self) -> &[Scalar] {
        match self {
            Self::One(scalar) => std::slice::from_ref(scalar),
            Self::List(scalars) => scalars,
        }
    }

    /// One or more non-empty strings, each of which `parse` accepts.
    fn parse_each<T>(&self, parse: fn(&str) -> Option<T>) -> Result<Vec<T>, Unsuitable> {
        let parsed = self.scalars().iter().map(|scalar| match scalar {
            Scalar::String(text) if !text.is_empty() => parse(text),
            _ => None,
        });
        parsed.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or(Unsuitable::Type)
    }

    /// As it follows the operator's phrase.
    pub(crate) fn describe(&self, op: Op) -> String {
        const MOST: usize = 12;
        let shown = self.scalars().iter().take(MOST).map(|scalar| match scalar {
            Scalar::Bool(true) if op == Op::Exists => "present".into(),
            Scalar::Bool(false) if op == Op::Exists => "absent".into(),
            Scalar::Bool(value) => value.to_string(),
            Scalar::Number(number) => number.to_string(),
            Scalar::String(text) => quote(text),
        });
        let more = (self.scalars().len() > MOST).then(|| "…".into());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    }
}
