//! Puts samples together into a whole call. It only guesses: whatever it makes is checked.

use std::collections::BTreeMap;

use regex_syntax::hir::{Class, Hir, HirKind};

use super::atom::Atom;
use super::tree::Tree;
use crate::Timestamp;
use crate::mcp::json::Json;
use crate::note::{NoteId, NoteValue, Notes};
use crate::policy::{
    Against, Call, Capture, Comparison, Context, Expr, Path, PathStep, Reducer, Root, is_note_value,
};
use crate::text::json_string;

/// What to give one variable.
#[derive(Clone, Debug)]
pub(super) enum Sample {
    Json(String),
    Absent,
    /// Something in the path's way.
    Blocked,
    /// The elements under a `[*]`.
    Each(Vec<Sample>),
    /// Keys that an object must have.
    Keys(Vec<String>),
    Time(Timestamp),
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
    /// When the call is made, if it matters.
    pub(crate) time: Option<Timestamp>,
    /// All that the caller has in its memory.
    pub(crate) notes: Notes,
}

impl Example {
    /// The time of a call for which the solver has chosen none: when `toolweir test` starts.
    pub(crate) const USUAL_TIME: Timestamp = Timestamp::from_millis(1_893_456_000_000);

    pub(super) fn empty() -> Self {
        Self {
            arguments: "{}".into(),
            caller: None,
            claims: None,
            time: None,
            notes: Notes::default(),
        }
    }

    pub(crate) fn examine<T>(&self, look: impl FnOnce(Call<'_>) -> T) -> Option<T> {
        let arguments = Json::strict(&self.arguments).ok()?;
        let claims = self.claims.as_deref().map(Json::strict).transpose().ok()?;
        let context = Context {
            caller_id: self.caller.as_deref().unwrap_or("anonymous"),
            claims: claims.as_ref().map(Json::root),
            now: self.time.unwrap_or(Self::USUAL_TIME),
            notes: Some(&self.notes),
            ..Context::default()
        };
        Some(look(Call { arguments: Some(arguments.root()), context: &context }))
    }
}

/// The `attempt`th call that is made of one of the samples for each variable. An atom stands for
/// its variable. The first attempt takes the first of everything, and the others vary.
pub(super) fn build(variables: &[(Atom<'_>, Vec<&Sample>)], attempt: u64) -> Option<Example> {
    let mut builder =
        Builder { tree: Tree::Null, time: None, notes: BTreeMap::new(), seed: attempt };
    // Plain paths get their values first, and what is worked out from them is fitted around those.
    let mut variables = Vec::from_iter(variables);
    variables.sort_by_key(|(atom, _)| {
        (matches!(atom, Atom::HasKey(_) | Atom::OnlyKeys(_)), atom.path().is_none())
    });
    for (atom, samples) in variables {
        match (*atom, builder.pick(samples).copied()) {
            (
                Atom::Holds(Comparison { subject, against: Against::Expr { expr, .. }, .. }, _),
                _,
            ) => {
                builder.relate(subject, expr);
            }
            (
                Atom::Holds(Comparison { subject: expr, .. }, _) | Atom::Fits(expr, _),
                Some(sample),
            ) => {
                builder.assign(expr, sample);
            }
            // Each zone is a variable of its own, and a call has only one time.
            (Atom::During(_), Some(Sample::Time(time)))
                if builder.time.is_none() || builder.one_in(2) =>
            {
                builder.time = Some(*time);
            }
            (Atom::HasKey(per), Some(sample)) => {
                for part in &per.parts {
                    if builder.json(part).is_none() {
                        builder.assign(part, sample);
                    }
                }
            }
            (Atom::OnlyKeys(allowed), Some(Sample::Keys(keys))) => {
                builder.add_keys(&allowed.object, keys)
            }
            _ => {}
        }
    }
    builder.example()
}

struct Builder {
    /// An object with a member for each [`Root`].
    tree: Tree,
    time: Option<Timestamp>,
    notes: BTreeMap<NoteId, NoteValue>,
    seed: u64,
}

impl Builder {
    fn example(&self) -> Option<Example> {
        let part = |key: &str| self.tree.get(&[PathStep::Key(key.into())]).map(Tree::to_string);
        Some(Example {
            arguments: part("args")
                .map_or(Some("{}".into()), |a| a.starts_with('{').then_some(a))?,
            caller: part("id").and_then(|id| serde_json::from_str(&id).ok()),
            claims: part("claims"),
            time: self.time,
            notes: Notes { query: None, found: self.notes.clone() },
        })
    }

    fn pick<'c, T>(&mut self, choices: &'c [T]) -> Option<&'c T> {
        // A multiplicative generator: zero stays zero.
        self.seed = self.seed.wrapping_mul(0xd134_2543_de82_ef95);
        choices.get(((self.seed >> 40) as usize).checked_rem(choices.len())?)
    }

    /// True in about one attempt of so many, and never in the first.
    fn one_in(&mut self, chances: usize) -> bool {
        self.pick(&Vec::from_iter(1..=chances)) == Some(&chances)
    }

    /// The way to a path's value in the tree. A path that it indexes by gets a value if it has none.
    fn place(&mut self, path: &Path) -> Vec<PathStep> {
        let root = match &path.root {
            Root::Args => "args",
            Root::Claims => "claims",
            Root::CallerId => "id",
            // Notes are kept apart, and no rule that decides a call reads a result.
            Root::Memory(_) | Root::Result | Root::ResultText | Root::Item | Root::Name => "",
        };
        let mut steps = vec![PathStep::Key(root.into())];
        for step in &path.steps {
            steps.push(match step {
                PathStep::Lookup(inner) => {
                    let key =
                        |builder: &Self| builder.example()?.examine(|call| inner.key(call).ok())?;
                    if key(self).is_none() {
                        self.assign_path(inner, &Sample::Json(json_string("x")));
                    }
                    PathStep::Key(key(self).unwrap_or_default())
                }
                step => step.clone(),
            });
        }
        steps
    }

    /// The value that an expression has so far, as JSON.
    fn json(&self, expr: &Expr) -> Option<String> {
        self.example()?.examine(|call| expr.with_value(call, |actual| actual.to_json()))?
    }

    fn number(&self, expr: &Expr) -> Option<f64> {
        self.json(expr)?.trim_matches('"').parse().ok()
    }

    fn set(&mut self, expr: &Expr, json: impl ToString) {
        self.assign(expr, &Sample::Json(json.to_string()));
    }

    /// Gives the paths of an expression such values that it comes to the sample.
    fn assign(&mut self, expr: &Expr, sample: &Sample) {
        match (expr, sample) {
            (Expr::Path(path), _) => self.assign_path(path, sample),
            (Expr::Abs(part), Sample::Json(json)) if self.one_in(3) => {
                self.set(part, format!("-{json}"))
            }
            (Expr::Abs(part), _) => self.assign(part, sample),
            (Expr::First(parts), _) => {
                self.pick(parts).into_iter().for_each(|it| self.assign(it, sample))
            }
            (Expr::Capture(capture), _) => {
                self.assign(&capture.from, &text_around(capture, sample))
            }
            (Expr::Reduce(reducer, parts), Sample::Json(target)) => {
                self.solve(*reducer, parts, target)
            }
            (Expr::Reduce(..) | Expr::Number(_), _) => {}
        }
    }

    fn assign_path(&mut self, path: &Path, sample: &Sample) {
        let place = self.place(path);
        let Some(name) = path.note_name() else { return self.tree.put(&place, sample) };
        let value = match sample {
            Sample::Json(json) if is_note_value(json) => Some(json.clone()),
            Sample::Blocked => None,
            _ => return,
        };
        let id = self.example().and_then(|it| it.examine(|call| path.note_id(name, call).ok()));
        self.notes.extend(id.flatten().map(|id| (id, value)));
    }

    /// Solves for one part, if possible one that has no value yet.
    fn solve(&mut self, reducer: Reducer, parts: &[Expr], target: &str) {
        let mut variable = Vec::from_iter(parts.iter().filter(|part| !part.paths().is_empty()));
        variable.sort_by_key(|part| self.json(part).is_some());
        if variable.iter().all(|part| self.json(part).is_some()) && self.one_in(3) {
            return;
        }
        let Some(&free) = self.pick(&variable) else { return };
        let mut others = Vec::new();
        for part in parts.iter().filter(|part| !std::ptr::eq(*part, free)) {
            if self.number(part).is_none() {
                let keeps_target =
                    reducer == Reducer::Min || reducer == Reducer::Max && self.one_in(2);
                self.set(part, if keeps_target { target } else { "1" });
            }
            others.extend(self.number(part));
        }
        let wanted: f64 = target.parse().unwrap_or(1.0);
        let value = match reducer {
            Reducer::Product => wanted / others.iter().product::<f64>(),
            Reducer::Sum => wanted - others.iter().sum::<f64>(),
            Reducer::Max | Reducer::Min => wanted,
        };
        if value == wanted {
            self.set(free, target);
        } else if value.is_finite() {
            let cents = |round: fn(f64) -> f64| round(value * 100.0) / 100.0;
            let choices = [cents(f64::ceil), cents(f64::floor), value.ceil(), value];
            let choice = self.pick(&choices).copied();
            self.set(free, choice.unwrap_or(value));
        }
    }

    /// Makes one side of a `value_from` equal to the other, or near it.
    fn relate(&mut self, subject: &Expr, other: &Expr) {
        let is_settled = !subject.is_numeric() && self.json(subject).is_some();
        let (known, free) = if is_settled { (subject, other) } else { (other, subject) };
        if self.json(known).is_none() {
            let starts = ["2", r#""x""#, r#"["x"]"#, r#""/x""#, r#""https://x""#];
            let is_text = matches!(known, Expr::Path(Path { root: Root::CallerId, .. }));
            let start = if is_text { Some(&r#""x""#) } else { self.pick(&starts) };
            start.into_iter().for_each(|start| self.set(known, start));
        }
        let value = self.json(known).unwrap_or_default();
        let mut near = vec![value.clone(), r#""y""#.into(), format!("[{value}]"), "{}".into()];
        near.extend(value.strip_prefix('[').and_then(|v| v.strip_suffix(']')).map(String::from));
        near.extend(
            self.number(known).into_iter().flat_map(|n| [n + 1.0, n - 1.0]).map(|n| n.to_string()),
        );
        let Some(json) = self.pick(&near).cloned() else { return };
        if free.is_numeric() || self.json(free).is_none() || self.one_in(2) {
            self.set(free, json);
        }
    }

    fn add_keys(&mut self, object: &Path, keys: &[String]) {
        for key in keys {
            let place = [self.place(object), vec![PathStep::Key(key.clone())]].concat();
            if self.tree.get(&place).is_none() {
                let value = if self.one_in(2) { "null" } else { "1" };
                self.tree.put(&place, &Sample::Json(value.into()));
            }
        }
    }
}

/// A text from which the capture takes the sample.
fn text_around(capture: &Capture, sample: &Sample) -> Sample {
    match (sample, regex_syntax::parse(capture.regex.as_str())) {
        (Sample::Json(json), Ok(pattern)) => {
            let group: String = serde_json::from_str(json).unwrap_or_else(|_| json.clone());
            Sample::Json(json_string(&shortest_match(&pattern, &group)))
        }
        (Sample::Each(all), _) => {
            Sample::Each(all.iter().map(|it| text_around(capture, it)).collect())
        }
        _ => sample.clone(),
    }
}

/// A short text that the pattern matches, with `group` in place of its one group.
fn shortest_match(pattern: &Hir, group: &str) -> String {
    const MAX_REPEATS: usize = 100;
    let has_group = |part: &&Hir| part.properties().explicit_captures_len() > 0;
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let mut readable = ('!'..='~').chain([' ']);
            let has =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            readable
                .find(has)
                .or(class.iter().next().map(|range| range.start()))
                .into_iter()
                .collect()
        }
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().take(1).map(|it| char::from(it.start())).collect()
        }
        HirKind::Capture(_) => group.into(),
        HirKind::Repetition(repetition) => {
            let times = (repetition.min as usize).clamp(has_group(&pattern).into(), MAX_REPEATS);
            shortest_match(&repetition.sub, group).repeat(times)
        }
        HirKind::Concat(parts) => parts.iter().map(|part| shortest_match(part, group)).collect(),
        HirKind::Alternation(parts) => {
            let part = parts.iter().find(has_group).or(parts.first());
            part.map(|part| shortest_match(part, group)).unwrap_or_default()
        }
    }
}
