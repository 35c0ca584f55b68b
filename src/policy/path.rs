//! Paths into a call, and the values that they find.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;

use crate::Number;
use crate::mcp::json::{Kind, Lookalike, Node};
use crate::text::{clip, quote};

/// What a path can reach.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) arguments: Option<Node<'a>>,
    pub(crate) caller: Who<'a>,
}

/// The caller, as conditions see it.
#[derive(Clone, Copy)]
pub(crate) struct Who<'a> {
    pub(crate) id: &'a str,
    /// Those of a verified JWT.
    pub(crate) claims: Option<Node<'a>>,
}

impl<'a> From<&'a str> for Who<'a> {
    fn from(id: &'a str) -> Self {
        Self { id, claims: None }
    }
}

#[derive(Debug)]
pub(crate) struct Path {
    /// As the policy spells it.
    text: String,
    pub(crate) root: Root,
}

#[derive(Debug, Eq, PartialEq)]
pub(crate) enum Root {
    Args(Vec<PathStep>),
    CallerId,
    Claims(Vec<PathStep>),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum PathStep {
    Key(String),
    Index(usize),
    /// `[*]`
    Each,
}

/// What a path found.
#[derive(Clone)]
pub(crate) enum Actual<'a> {
    /// No such key or index, or `null`.
    Absent,
    /// The path cannot be followed, and what is in its way.
    Blocked(String),
    Bool(bool),
    Number(Number),
    /// The text of a number that 28 digits cannot hold.
    Inexact(&'a str),
    String(Cow<'a, str>),
    List(Node<'a>),
    Object,
}

impl Path {
    /// Reads a path, or says what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let below = |root| {
            text.strip_prefix(root)
                .filter(|steps| steps.is_empty() || steps.starts_with(['.', '[']))
        };
        let root = match (below("args"), below("caller.claims")) {
            (Some(steps), _) => Root::Args(parse_steps(steps)?),
            (_, Some(steps)) => Root::Claims(parse_steps(steps)?),
            _ if text == "caller.id" => Root::CallerId,
            _ if text.starts_with("caller.") => {
                return Err("of the caller, only id and claims are known");
            }
            _ => return Err("it must start with args or caller"),
        };
        Ok(Self { text: text.into(), root })
    }

    pub(crate) fn has_each(&self) -> bool {
        matches!(&self.root, Root::Args(steps) | Root::Claims(steps) if steps.contains(&PathStep::Each))
    }

    /// Visits the value, or with `[*]` each of them, until `visit` breaks.
    pub(crate) fn for_each<'a, B>(
        &self,
        call: Call<'a>,
        visit: &mut dyn FnMut(Actual<'a>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match &self.root {
            Root::Args(steps) => walk(call.arguments, steps, visit),
            Root::CallerId => visit(Actual::String(call.caller.id.into())),
            Root::Claims(steps) => walk(call.caller.claims, steps, visit),
        }
    }

    /// The value of a path without `[*]`.
    pub(crate) fn single<'a>(&self, call: Call<'a>) -> Actual<'a> {
        self.for_each(call, &mut ControlFlow::Break).break_value().unwrap_or(Actual::Absent)
    }
}

fn walk<'a, B>(
    node: Option<Node<'a>>,
    steps: &[PathStep],
    visit: &mut dyn FnMut(Actual<'a>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let Some(node) = node.filter(|node| node.kind() != Kind::Null) else {
        return visit(Actual::Absent);
    };
    let Some((step, rest)) = steps.split_first() else { return visit(node.into()) };
    let obstacle = match (step, node.kind()) {
        (PathStep::Key(key), Kind::Object) => match node.get(key) {
            Ok(value) => return walk(value, rest, visit),
            Err(Lookalike(other)) => format!("the key {other}, a variant of {}", quote(key)),
        },
        (PathStep::Index(index), Kind::List) => return walk(node.items().nth(*index), rest, visit),
        (PathStep::Each, Kind::List) => {
            return node.items().try_for_each(|item| walk(Some(item), rest, visit));
        }
        (PathStep::Key(_), _) => format!("{} in place of an object", Actual::from(node)),
        (_, _) => format!("{} in place of a list", Actual::from(node)),
    };
    visit(Actual::Blocked(obstacle))
}

fn parse_steps(mut rest: &str) -> Result<Vec<PathStep>, &'static str> {
    const BAD_BRACKETS: &str = "brackets must hold an index, a * or a key in double quotes";
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('.') {
            let key;
            (key, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            if key.is_empty() || key.trim() != key || key.contains([']', '*', '"']) {
                return Err("a dot must be followed by a plain key");
            }
            steps.push(PathStep::Key(key.into()));
            continue;
        }
        let inside = rest.strip_prefix('[').ok_or("a dot or a bracket must follow a bracket")?;
        let (step, after) = if inside.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(inside).into_iter();
            let key = strings.next().and_then(Result::ok).ok_or(BAD_BRACKETS)?;
            (PathStep::Key(key), inside.get(strings.byte_offset()..).unwrap_or_default())
        } else {
            match inside.split_at(inside.find(']').ok_or(BAD_BRACKETS)?) {
                ("*", after) => (PathStep::Each, after),
                (index, after) => {
                    (PathStep::Index(index.parse().map_err(|_| BAD_BRACKETS)?), after)
                }
            }
        };
        steps.push(step);
        rest = after.strip_prefix(']').ok_or(BAD_BRACKETS)?;
    }
    Ok(steps)
}

impl Actual<'_> {
    /// A number, or a string that counts as one.
    pub(crate) fn to_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::String(text) if Number::is_numeric(text) => Number::parse(text),
            _ => None,
        }
    }
}

impl<'a> From<Node<'a>> for Actual<'a> {
    fn from(node: Node<'a>) -> Self {
        match node.kind() {
            Kind::Null => Self::Absent,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::Number => {
                Number::parse(node.raw()).map_or(Self::Inexact(node.raw()), Self::Number)
            }
            Kind::String => Self::String(node.as_str().unwrap_or_default()),
            Kind::List => Self::List(node),
            Kind::Object => Self::Object,
        }
    }
}

/// Paths and numbers to multiply.
#[derive(Debug)]
pub(crate) struct Product(pub(crate) Vec<Factor>);

#[derive(Debug)]
pub(crate) enum Factor {
    Path(Path),
    Number(Number),
}

impl Product {
    /// The product of whatever numbers the paths find, or what stands in its way.
    pub(crate) fn value(&self, call: Call<'_>) -> Result<Number, String> {
        self.multiply(call, |_| true)
    }

    /// The product as something to charge: nothing may make a call free, or give budget back.
    pub(crate) fn amount(&self, call: Call<'_>) -> Result<Number, String> {
        self.multiply(call, |number| number > Number::ZERO)
    }

    #[cfg(feature = "authoring")]
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|it| if let Factor::Path(path) = it { Some(path) } else { None })
    }

    /// How many of the factors are sums over a `[*]`.
    pub(crate) fn sums(&self) -> usize {
        self.0.iter().filter(|factor| matches!(factor, Factor::Path(p) if p.has_each())).count()
    }

    fn multiply(&self, call: Call<'_>, accept: fn(Number) -> bool) -> Result<Number, String> {
        self.0.iter().try_fold(Number::ONE, |product, factor| {
            let factor = match factor {
                Factor::Number(number) => *number,
                Factor::Path(path) => sum(path, call, accept)?,
            };
            product.checked_mul(factor).ok_or_else(|| "a product of over 28 digits".into())
        })
    }
}

fn sum(path: &Path, call: Call<'_>, accept: fn(Number) -> bool) -> Result<Number, String> {
    let mut sum = Number::ZERO;
    let stopped = path.for_each(call, &mut |actual| {
        let Some(number) = actual.to_number().filter(|number| accept(*number)) else {
            return ControlFlow::Break(actual.to_string());
        };
        let Some(next) = sum.checked_add(number) else {
            return ControlFlow::Break("a sum of over 28 digits".into());
        };
        sum = next;
        ControlFlow::Continue(())
    });
    match stopped.break_value() {
        Some(obstacle) => Err(format!("{obstacle} at {path}")),
        None if !accept(sum) => Err(format!("an empty list at {path}")),
        None => Ok(sum),
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, factor)| {
            f.write_str(if i == 0 { "" } else { " × " })?;
            match factor {
                Factor::Path(path) => path.fmt(f),
                Factor::Number(number) => number.fmt(f),
            }
        })
    }
}

/// As it follows "got".
impl fmt::Display for Actual<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("nothing"),
            Self::Blocked(obstacle) => f.write_str(obstacle),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Inexact(text) => write!(f, "{}, which needs over 28 digits", clip(text, 40)),
            Self::String(text) => write!(f, "the string {}", quote(text)),
            Self::List(list) => write!(f, "a list of {}", list.items().count()),
            Self::Object => f.write_str("an object"),
        }
    }
}
