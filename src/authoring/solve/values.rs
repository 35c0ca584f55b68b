//! The cells of one JSON value under some tests.
//!
//! This file picks values that between them cover every case, and leaves it to the real operators
//! to say what each gives. Where two kinds of test read one string in unrelated ways, such as a
//! pattern and a path, it takes every combination of their answers to be possible.

use std::collections::BTreeSet;

use regex_syntax::escape;

use super::automata::{Language, View, representatives};
use super::cells::{Cells, cross};
use crate::Number;
use crate::policy::{FilePath, Quantifier, Scalar, Test, TestKind as K, Truth, judge_json};
use crate::text::json_string;

const AUTOMATON_STEPS: usize = 4_000_000;
/// Up to here, a length is counted by an automaton, and so is related to patterns.
const MAX_COUNTED_LENGTH: u64 = 256;
/// A longer list is not related to the patterns that test the same argument.
const MAX_WORDS_IN_A_PATTERN: usize = 500;
const MAX_SAMPLE_LENGTH: u64 = 1 << 20;
const NEEDS_OVER_28_DIGITS: &str = "1e400";

/// Every value but `null`, as JSON.
pub(super) fn any_value(tests: &[&Test]) -> Option<Cells<String>> {
    let mut values = Values { tests, cells: Cells::new() };
    let bounds: Vec<_> = tests.iter().flat_map(|test| bounds(test)).collect();
    if !bounds.is_empty() {
        values.sample(numbers(&bounds).iter().map(Number::to_string))?;
    }
    if tests.iter().any(|test| matches!(scalars(test).first(), Some(Scalar::Bool(_)))) {
        values.sample(["true", "false"].map(String::from))?;
    }
    values.strings()?;
    values.lists()?;
    values.sample(["1", "true", "{}", NEEDS_OVER_28_DIGITS].map(String::from))?;
    Some(values.cells)
}

pub(super) fn any_string(tests: &[&Test]) -> Option<Cells<String>> {
    let mut values = Values { tests, cells: Cells::new() };
    values.strings()?;
    Some(values.cells)
}

pub(super) fn truths(tests: &[&Test], json: &str) -> Vec<Truth> {
    tests.iter().map(|test| judge_json(test, json)).collect()
}

/// The numbers that a test compares its argument with.
pub(super) fn bounds(test: &Test) -> Vec<Number> {
    let number = |scalar: &Scalar| if let Scalar::Number(n) = scalar { Some(*n) } else { None };
    match &test.kind {
        K::Compare(_, bound) => vec![*bound],
        _ => scalars(test).iter().filter_map(number).collect(),
    }
}

/// A number on each bound and in each gap between them, and those so close to a bound that a
/// double cannot tell the difference. The roundest come first.
pub(super) fn numbers(bounds: &[Number]) -> Vec<Number> {
    let mut sorted = bounds.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let step = |by: Number| bounds.iter().filter_map(move |bound| bound.checked_add(by));
    let mut numbers: Vec<_> = step(Number::ONE).chain(bounds.iter().copied()).collect();
    numbers.extend(step(Number::ONE.negated()));
    let middles = sorted.array_windows().map(|[a, b]| a.to_f64().midpoint(b.to_f64()));
    numbers.extend(middles.filter_map(|middle| Number::parse(&middle.to_string())));
    let largest = Number::parse(&"9".repeat(28));
    numbers.extend(largest.into_iter().flat_map(|largest| [largest, largest.negated()]));
    for bound in &sorted {
        for sign in ["", "-"] {
            let mut steps = (0..=28).rev().filter_map(|e| Number::parse(&format!("{sign}1e-{e}")));
            numbers.extend(steps.find_map(|step| bound.checked_add(step)));
        }
    }
    numbers
}

fn scalars(test: &Test) -> &[Scalar] {
    match &test.kind {
        K::OneOf(values) | K::NoneOf(values) => values,
        _ => &[],
    }
}

/// The texts that a test looks its argument up among.
fn words(test: &Test) -> Vec<&str> {
    if let K::Listed { entries, .. } = &test.kind {
        return entries.sorted();
    }
    let texts = scalars(test).iter();
    texts
        .filter_map(|it| if let Scalar::String(text) = it { Some(&**text) } else { None })
        .collect()
}

/// The way in which a test reads a string.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Reading {
    /// Its answer is the same for every string.
    None,
    Text,
    Length,
    Number,
    Path,
    FoldedPath,
    Url,
}

/// Lengths are read together, so that they are related to each other.
fn reading(test: &Test, among: &[&Test]) -> Reading {
    let is_long =
        |test: &&Test| matches!(test.kind, K::MaxLength(most) if most > MAX_COUNTED_LENGTH);
    match &test.kind {
        K::OneOf(values) | K::NoneOf(values) => match values.first() {
            Some(Scalar::String(_)) => Reading::Text,
            Some(Scalar::Number(_)) => Reading::Number,
            Some(Scalar::Bool(_)) | None => Reading::None,
        },
        K::Compare(..) => Reading::Number,
        K::MaxLength(_) if among.iter().any(is_long) => Reading::Length,
        K::Regex(_) | K::MaxLength(_) | K::StartsWith(_) | K::EndsWith(_) => Reading::Text,
        K::Contains(Scalar::String(_)) | K::Listed { .. } => Reading::Text,
        K::Contains(_) | K::Exists(_) => Reading::None,
        K::PathWithin(_) if test.ignore_case => Reading::FoldedPath,
        K::PathWithin(_) => Reading::Path,
        K::HostIn(_) => Reading::Url,
    }
}

struct Values<'t> {
    tests: &'t [&'t Test],
    cells: Cells<String>,
}

impl Values<'_> {
    fn sample(&mut self, each: impl IntoIterator<Item = String>) -> Option<()> {
        each.into_iter().try_for_each(|json| self.cells.add(truths(self.tests, &json), Some(json)))
    }

    fn reading(&self, wanted: Reading) -> Vec<&Test> {
        self.tests.iter().copied().filter(|test| reading(test, self.tests) == wanted).collect()
    }

    fn strings(&mut self) -> Option<()> {
        let tests = self.tests;
        let row = |text: &String| truths(tests, &json_string(text));
        let is_read =
            |as_| move |i: usize| tests.get(i).is_some_and(|test| reading(test, tests) == as_);
        let bounds: Vec<_> = tests.iter().flat_map(|test| bounds(test)).collect();
        let texts = texts(&self.reading(Reading::Text), !bounds.is_empty())?;
        let mut samples = texts.clone();

        let (numeric, plain): (Vec<_>, Vec<_>) = texts.iter().partition(|t| Number::is_numeric(t));
        let mut digits: Vec<_> = numbers(&bounds).iter().map(Number::to_string).collect();
        digits.push("9".repeat(29));
        let mut rows = cross(
            &Vec::from_iter(numeric.into_iter().map(row)),
            &Vec::from_iter(digits.iter().map(row)),
            is_read(Reading::Number),
        )?;
        rows.extend(plain.into_iter().map(row));
        samples.extend(digits.into_iter().filter(|_| !bounds.is_empty()));

        for as_ in [Reading::Path, Reading::FoldedPath, Reading::Url] {
            let places = places(&self.reading(as_));
            if places.is_empty() {
                continue;
            }
            rows = cross(&rows, &Vec::from_iter(places.iter().map(row)), is_read(as_))?;
            let mut blends = Vec::new();
            for text in texts.iter().take(32) {
                blends.extend(places.iter().take(32).map(|place| format!("{place}/{text}")));
                blends.extend(["/../../x", "\\"].map(|end| format!("{text}{end}")));
            }
            let shouted = places.iter().map(|place| place.to_uppercase()).collect();
            samples = [places, blends, samples, shouted].concat();
        }

        let lengths = lengths(&self.reading(Reading::Length));
        if !lengths.is_empty() {
            rows = cross(&rows, &length_rows(tests, &lengths), is_read(Reading::Length))?;
            let short: Vec<_> = samples.iter().take(16).cloned().collect();
            for &length in lengths.iter().filter(|length| **length <= MAX_SAMPLE_LENGTH) {
                samples.extend(short.iter().map(|text| {
                    let padding = std::iter::repeat(text.chars().last().unwrap_or('x'));
                    text.chars().chain(padding).take(length as usize).collect::<String>()
                }));
            }
        }
        self.sample(samples.iter().map(|text| json_string(text)))?;
        rows.into_iter().try_for_each(|row| self.cells.add(row, None))
    }

    /// Only `contains` and `max_length` look into a list, and `null` pads one without effect.
    fn lists(&mut self) -> Option<()> {
        let tests = self.tests;
        let searches = tests.iter().enumerate().filter_map(|(i, test)| {
            let K::Contains(value) = &test.kind else { return None };
            Some((i, Test { kind: K::OneOf(vec![value.clone()]), ignore_case: test.ignore_case }))
        });
        let (places, searches): (Vec<_>, Vec<_>) = searches.unzip();
        let elements = match searches.is_empty() {
            true => Cells::new(),
            false => any_value(&Vec::from_iter(&searches))?,
        };
        let lengths = lengths(tests);
        let is_length = |i: usize| tests.get(i).is_some_and(|t| matches!(t.kind, K::MaxLength(_)));
        for list in elements.of_lists(&vec![Quantifier::Some; searches.len()])?.all() {
            for items in list.samples.iter().take(1) {
                let longer = lengths.iter().copied().filter(|n| *n <= MAX_SAMPLE_LENGTH);
                self.sample([items.len() as u64].into_iter().chain(longer).map(|length| {
                    let padded = items.iter().map(String::as_str).chain(std::iter::repeat("null"));
                    format!("[{}]", Vec::from_iter(padded.take(length as usize)).join(","))
                }))?;
            }
            let mut row = truths(tests, "[]");
            for (&place, &truth) in places.iter().zip(&list.truths) {
                *row.get_mut(place)? = truth;
            }
            let rows = cross(&[row.clone()], &length_rows(tests, &lengths), is_length)?;
            rows.into_iter().chain([row]).try_for_each(|row| self.cells.add(row, None))?;
        }
        Some(())
    }
}

/// A string for each combination of the tests, and of looking like a number if that matters.
fn texts(tests: &[&Test], numbers_matter: bool) -> Option<Vec<String>> {
    let ignores_case = tests.first().is_some_and(|test| test.ignore_case);
    // A list is unknown for a text with space around it.
    let spaces_matter = tests.iter().any(|test| matches!(test.kind, K::Listed { .. }));
    let lists = Vec::from_iter(tests.iter().map(|test| words(test)));
    if lists.iter().all(|it| !it.is_empty())
        && tests.iter().all(|it| it.ignore_case == ignores_case)
    {
        let taken = BTreeSet::from_iter(lists.iter().flatten().copied());
        let others = ["x", "1", " "].map(|unit| unused(unit, |text| taken.contains(text)));
        let others = others.into_iter().take(if spaces_matter { 3 } else { 2 });
        return Some(lists.into_iter().flatten().map(String::from).chain(others).collect());
    }
    if spaces_matter && lists.iter().any(|list| list.len() > MAX_WORDS_IN_A_PATTERN) {
        return None;
    }
    let mut languages = tests.iter().map(|test| language(test)).collect::<Option<Vec<_>>>()?;
    if numbers_matter {
        languages.push(Language::new(r"^-?[0-9]+(\.[0-9]+)?$", View::Exact)?);
    }
    if spaces_matter {
        languages.push(Language::new(r"^\s|\s$", View::Exact)?);
    }
    representatives(&languages, AUTOMATON_STEPS)
}

fn language(test: &Test) -> Option<Language> {
    let pattern = match &test.kind {
        K::Regex(regex) if test.ignore_case => return Language::ignoring_case(regex.as_str()),
        K::Regex(regex) => regex.as_str().into(),
        K::MaxLength(most) => return Language::new(&format!("^(?s:.){{0,{most}}}$"), View::Exact),
        K::Contains(Scalar::String(part)) => escape(part),
        K::StartsWith(start) => format!("^{}", escape(start)),
        K::EndsWith(end) => format!("{}$", escape(end)),
        _ => format!("^(?:{})$", Vec::from_iter(words(test).into_iter().map(escape)).join("|")),
    };
    Language::new(&pattern, if test.ignore_case { View::Folded } else { View::Exact })
}

/// A path or a URL gives what the narrowest directory or host that holds it gives, if any does.
fn places(tests: &[&Test]) -> Vec<String> {
    let mut places = Vec::new();
    for test in tests {
        match &test.kind {
            K::PathWithin(directories) => {
                places.extend(directories.paths.sorted().into_iter().map(String::from))
            }
            K::HostIn(hosts) => {
                let hosts = hosts.0.sorted().into_iter().map(|host| host.trim_start_matches('.'));
                places.extend(hosts.map(|host| format!("https://{host}")));
            }
            _ => {}
        }
    }
    let other = unused("x", |label| places.iter().any(|place| place.contains(label)));
    let outsiders = match tests.first().map(|test| &test.kind) {
        Some(K::HostIn(_)) => {
            let below = places.iter().map(|url| url.replacen("//", &format!("//{other}."), 1));
            below.chain([format!("https://{other}.example"), "x".into()]).collect()
        }
        Some(_) => {
            let bases = places.iter().filter_map(|place| Some(FilePath::parse(place)?.base()));
            let beside = BTreeSet::from_iter(bases).into_iter().map(|base| base + &other);
            beside.chain(["~".into()]).collect()
        }
        None => Vec::new(),
    };
    [places, outsiders].concat()
}

/// The lengths on either side of each `max_length`.
fn lengths(tests: &[&Test]) -> Vec<u64> {
    let around = |test: &&Test| match test.kind {
        K::MaxLength(most) => vec![most, most.saturating_add(1)],
        _ => Vec::new(),
    };
    tests.iter().flat_map(around).collect()
}

/// What the `max_length` tests give at each length, which may be too long to make a sample of.
fn length_rows(tests: &[&Test], lengths: &[u64]) -> Vec<Vec<Truth>> {
    let fits = |test: &Test, length| matches!(test.kind, K::MaxLength(most) if length <= most);
    lengths.iter().map(|&n| tests.iter().map(|test| fits(test, n).into()).collect()).collect()
}

/// The shortest run of `unit` that is not taken.
pub(super) fn unused(unit: &str, is_taken: impl Fn(&str) -> bool) -> String {
    (1..).map(|count| unit.repeat(count)).find(|text| !is_taken(text)).unwrap_or_default()
}
