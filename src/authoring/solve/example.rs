//! Puts samples together into a whole call. It only guesses: whatever it makes is checked.

use std::collections::BTreeMap;
use std::fmt;

use super::atom::Atom;
use crate::mcp::json::Json;
use crate::policy::{
    Against, Call, Condition, Factor, Path, PathStep, Product, Root, Subject, Who,
};
use crate::text::json_string;

const MAX_INDEX: usize = 1000;

/// What to give one variable.
#[derive(Clone, Debug)]
pub(super) enum Sample {
    Json(String),
    Absent,
    /// Something in the path's way.
    Blocked,
    /// The elements under a `[*]`.
    Each(Vec<Sample>),
    /// Arguments that must be there.
    Names(Vec<String>),
}

/// A call of some tool.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    /// A JSON object.
    pub(crate) arguments: String,
    /// Who calls, if it matters.
    pub(crate) caller: Option<String>,
    /// The caller's claims as a JSON object, if they matter.
    pub(crate) claims: Option<String>,
}

impl Example {
    pub(super) fn empty() -> Self {
        Self { arguments: "{}".into(), caller: None, claims: None }
    }

    pub(crate) fn examine<T>(&self, look: impl FnOnce(Call<'_>) -> T) -> Option<T> {
        let arguments = Json::strict(&self.arguments).ok()?;
        let claims = self.claims.as_deref().map(Json::strict).transpose().ok()?;
        let id = self.caller.as_deref().unwrap_or("anonymous");
        let caller = Who { id, claims: claims.as_ref().map(Json::root) };
        Some(look(Call { arguments: Some(arguments.root()), caller }))
    }
}

/// The `attempt`th call that is made of one of the samples for each variable. An atom stands for
/// its variable. The first attempt takes the first of everything, and the others vary.
pub(super) fn build(variables: &[(Atom<'_>, Vec<&Sample>)], attempt: u64) -> Option<Example> {
    let mut builder = Builder { tree: Tree::Null, seed: attempt };
    let (plain, derived): (Vec<_>, Vec<_>) =
        variables.iter().partition(|(a, _)| a.path().is_some());
    let mut names = &Vec::new();
    for (atom, samples) in plain.into_iter().chain(derived) {
        match (*atom, builder.pick(samples).copied()) {
            (Atom::Holds(Condition { subject, against: Against::Path { path, .. }, .. }, _), _) => {
                builder.relate(subject, path);
            }
            (_, None) => {}
            (Atom::Holds(Condition { subject: Subject::Path(path), .. }, _), Some(sample)) => {
                builder.tree.put(&steps(path), sample);
            }
            (
                Atom::Holds(Condition { subject: Subject::Product(product), .. }, _)
                | Atom::Fits(product, _),
                Some(sample),
            ) => builder.multiply_to(product, sample),
            (Atom::OnlyArgs(_), Some(Sample::Names(wanted))) => names = wanted,
            (Atom::OnlyArgs(_), Some(_)) => {}
        }
    }
    for name in names {
        let steps = [PathStep::Key("args".into()), PathStep::Key(name.clone())];
        if builder.tree.get(&steps).is_none() {
            let value = builder.pick(&["1", "null"])?.to_string();
            builder.tree.put(&steps, &Sample::Json(value));
        }
    }
    let part = |key: &str| builder.tree.get(&[PathStep::Key(key.into())]).map(Tree::to_string);
    Some(Example {
        arguments: part("args").map_or(Some("{}".into()), |a| a.starts_with('{').then_some(a))?,
        caller: part("id").and_then(|id| serde_json::from_str(&id).ok()),
        claims: part("claims"),
    })
}

/// The way to a path's value in a [`Builder`].
fn steps(path: &Path) -> Vec<PathStep> {
    let (root, rest) = match &path.root {
        Root::Args(steps) => ("args", steps.as_slice()),
        Root::Claims(steps) => ("claims", steps.as_slice()),
        Root::CallerId => ("id", [].as_slice()),
    };
    [&[PathStep::Key(root.into())], rest].concat()
}

struct Builder {
    tree: Tree,
    seed: u64,
}

impl Builder {
    fn pick<'c, T>(&mut self, choices: &'c [T]) -> Option<&'c T> {
        // A multiplicative generator: zero stays zero.
        self.seed = self.seed.wrapping_mul(0xd134_2543_de82_ef95);
        choices.get(((self.seed >> 40) as usize).checked_rem(choices.len())?)
    }

    fn json(&self, path: &Path) -> Option<String> {
        self.tree.get(&steps(path)).map(Tree::to_string)
    }

    fn number(&self, path: &Path) -> Option<f64> {
        self.json(path)?.trim_matches('"').parse().ok()
    }

    fn set(&mut self, path: &Path, json: impl ToString) {
        self.tree.put(&steps(path), &Sample::Json(json.to_string()));
    }

    /// Solves for one factor, if possible one that has no value yet.
    fn multiply_to(&mut self, product: &Product, target: &Sample) {
        let Sample::Json(target) = target else { return };
        let (mut paths, mut rest) = (Vec::new(), 1.0);
        for factor in &product.0 {
            match factor {
                Factor::Path(path) => paths.push(path),
                Factor::Number(number) => rest *= number.to_f64(),
            }
        }
        paths.sort_by_key(|path| self.json(path).is_some());
        let is_complete = paths.iter().all(|path| self.json(path).is_some());
        if is_complete && self.pick(&[false, false, true]) == Some(&true) {
            return;
        }
        let Some(&free) = self.pick(&paths) else { return };
        for path in paths.into_iter().filter(|path| path.root != free.root) {
            match self.number(path) {
                Some(number) => rest *= number,
                None => self.set(path, 1),
            }
        }
        let factor = target.parse().unwrap_or(1.0) / rest;
        if rest == 1.0 {
            self.set(free, target);
        } else if factor.is_finite() {
            let cents = |round: fn(f64) -> f64| round(factor * 100.0) / 100.0;
            let choices = [cents(f64::ceil), cents(f64::floor), factor.ceil(), factor];
            let choice = self.pick(&choices).copied();
            self.set(free, choice.unwrap_or(factor));
        }
    }

    /// Makes one side of a `value_from` equal to the other, or near it.
    fn relate(&mut self, subject: &Subject, other: &Path) {
        let (known, free) = match subject {
            Subject::Path(path) if self.json(path).is_some() => (path, Some(other)),
            Subject::Path(path) => (other, Some(path)),
            Subject::Product(_) => (other, None),
        };
        if self.json(known).is_none() {
            let starts = ["2", r#""x""#, r#"["x"]"#, r#""/x""#, r#""https://x""#];
            let start =
                if known.root == Root::CallerId { Some(&r#""x""#) } else { self.pick(&starts) };
            start.into_iter().for_each(|start| self.set(known, start));
        }
        let value = self.json(known).unwrap_or_default();
        let mut near = vec![value.clone(), r#""y""#.into(), format!("[{value}]"), "{}".into()];
        near.extend(value.strip_prefix('[').and_then(|v| v.strip_suffix(']')).map(String::from));
        near.extend(
            self.number(known).into_iter().flat_map(|n| [n + 1.0, n - 1.0]).map(|n| n.to_string()),
        );
        let Some(json) = self.pick(&near).cloned() else { return };
        match (subject, free) {
            (Subject::Product(product), _) => self.multiply_to(product, &Sample::Json(json)),
            (_, Some(path))
                if self.json(path).is_none() || self.pick(&[false, true]) == Some(&true) =>
            {
                self.set(path, json);
            }
            _ => {}
        }
    }
}

/// JSON whose numbers keep every digit.
#[derive(Clone)]
enum Tree {
    Null,
    Json(String),
    List(Vec<Tree>),
    Object(BTreeMap<String, Tree>),
}

impl Tree {
    fn get(&self, steps: &[PathStep]) -> Option<&Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self) };
        match (self, step) {
            (Self::Object(members), PathStep::Key(key)) => members.get(key),
            (Self::List(items), PathStep::Index(index)) => items.get(*index),
            (Self::List(items), PathStep::Each) => items.first(),
            _ => None,
        }?
        .get(rest)
    }

    fn put(&mut self, steps: &[PathStep], sample: &Sample) {
        let Some((step, rest)) = steps.split_first() else {
            // An object or a list that a longer path has built here is kept.
            if let (Self::Null | Self::Json(_), Sample::Json(json)) = (&self, sample) {
                *self = Self::Json(json.clone());
            }
            return;
        };
        match (step, sample) {
            (_, Sample::Absent) if !steps.contains(&PathStep::Each) => {}
            (PathStep::Key(key), Sample::Blocked) if rest.is_empty() => {
                self.put(&[PathStep::Key(format!("{key} "))], &Sample::Json("1".into()));
            }
            (PathStep::Key(key), _) => {
                if !matches!(self, Self::Object(_)) {
                    *self = Self::Object(BTreeMap::new());
                }
                if let Self::Object(members) = self {
                    members.entry(key.clone()).or_insert(Self::Null).put(rest, sample);
                }
            }
            (_, Sample::Blocked) if rest.is_empty() => *self = Self::Json("1".into()),
            (PathStep::Index(index), _) => {
                let items = self.items(MAX_INDEX.min(index.saturating_add(1)));
                items.get_mut(*index).into_iter().for_each(|item| item.put(rest, sample));
            }
            (PathStep::Each, _) => {
                let samples = match sample {
                    Sample::Each(samples) => samples.as_slice(),
                    one => std::slice::from_ref(one),
                };
                // An element that is repeated changes no condition's truth.
                for (item, sample) in
                    self.items(samples.len()).iter_mut().zip(samples.iter().cycle())
                {
                    item.put(rest, sample);
                }
            }
        }
    }

    /// Makes this a list of at least that length.
    fn items(&mut self, length: usize) -> &mut [Self] {
        if !matches!(self, Self::List(_)) {
            *self = Self::List(Vec::new());
        }
        let Self::List(items) = self else { return &mut [] };
        items.resize(length.max(items.len()), items.last().cloned().unwrap_or(Self::Null));
        items
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Json(json) => f.write_str(json),
            Self::List(items) => {
                write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(","))
            }
            Self::Object(members) => {
                let members = members.iter().map(|(k, v)| format!("{}:{v}", json_string(k)));
                write!(f, "{{{}}}", Vec::from_iter(members).join(","))
            }
        }
    }
}
