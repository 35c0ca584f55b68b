//! One string for every way in which some regular languages can accept and reject together.
//!
//! The languages' automata run side by side, a character at a time, over an alphabet with one
//! character for each kind that they can tell apart. Working in characters, not bytes, lets a
//! language see its input case-folded, and keeps Unicode word boundaries exact.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use regex_automata::nfa::thompson::{self, NFA, State as NfaState, WhichCaptures};
use regex_automata::util::primitives::StateID;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

use crate::text::fold_case;

const MAX_NFA_BYTES: usize = 10 << 20;

/// The strings in which a pattern is found.
pub(crate) struct Language {
    hir: Hir,
    view: View,
}

/// What is done to a string before the pattern sees it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum View {
    Exact,
    /// The pattern must not count characters: folding may make several of one.
    Folded,
    /// Folded, with each run of slashes as one.
    Uri,
    /// As `Uri`, up to the first `?` or `#`.
    UriPath,
}

impl Language {
    pub(crate) fn new(pattern: &str, view: View) -> Option<Self> {
        Some(Self { hir: regex_syntax::parse(pattern).ok()?, view })
    }

    pub(crate) fn ignoring_case(pattern: &str) -> Option<Self> {
        let hir = regex_syntax::ParserBuilder::new().case_insensitive(true).build().parse(pattern);
        Some(Self { hir: hir.ok()?, view: View::Exact })
    }
}

/// A shortest string for each combination of the languages that has one, preferring any other to
/// the empty string. `None` if finding them all takes more than `budget` steps.
pub(crate) fn representatives(languages: &[Language], mut budget: usize) -> Option<Vec<String>> {
    let alphabet = alphabet(languages);
    let mut machines = languages.iter().map(Machine::new).collect::<Option<Vec<_>>>()?;
    let verdicts = |machines: &[Machine], at: &[(usize, usize)]| -> Vec<usize> {
        let accepts = |(index, state): &&(usize, usize)| {
            machines.get(*index).is_some_and(|it| it.accepts(*state))
        };
        at.iter().filter(accepts).map(|(index, _)| *index).collect()
    };
    let combinations = u32::try_from(languages.len()).ok().and_then(|n| 2_usize.checked_pow(n));

    // Each machine that may still accept, by its index, with its state.
    let start = Vec::from_iter((0..machines.len()).map(|index| (index, 0)));
    let mut queue = VecDeque::from([(start.clone(), String::new())]);
    let (mut visited, mut seen, mut found) = (HashSet::new(), HashSet::new(), Vec::new());
    while let Some((at, text)) = queue.pop_front().filter(|_| Some(seen.len()) != combinations) {
        for &c in &alphabet {
            budget = budget.checked_sub(at.len() + 1)?;
            let mut next = Vec::new();
            for &(index, state) in &at {
                let machine = machines.get_mut(index)?;
                let state = machine.step(state, c, &mut budget)?;
                next.extend((!machine.has_rejected(state)).then_some((index, state)));
            }
            if visited.contains(&next) {
                continue;
            }
            budget = budget.checked_sub(text.len())?;
            let text = format!("{text}{c}");
            if seen.insert(verdicts(&machines, &next)) {
                found.push(text.clone());
            }
            visited.insert(next.clone());
            queue.push_back((next, text));
        }
    }
    found.extend(seen.insert(verdicts(&machines, &start)).then(String::new));
    Some(found)
}

/// A language's automaton, made deterministic as far as it is explored. It starts in state 0.
struct Machine {
    nfa: NFA,
    view: View,
    /// Each with whether a string may end there.
    states: Vec<(State, bool)>,
    ids: HashMap<State, usize>,
    steps: HashMap<(usize, char), usize>,
}

#[derive(Clone, Eq, Hash, PartialEq)]
enum State {
    /// No more input can change the answer.
    Settled(bool),
    Running {
        threads: Vec<StateID>,
        /// A character of the same kind as the last one, for assertions that look behind.
        previous: Option<char>,
    },
}

impl Machine {
    fn new(language: &Language) -> Option<Self> {
        let config = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let nfa = NFA::compiler().configure(config).build_from_hir(&language.hir).ok()?;
        let (states, ids, steps) = Default::default();
        let mut machine = Self { nfa, view: language.view, states, ids, steps };
        machine.intern(State::Running { threads: Vec::new(), previous: None });
        Some(machine)
    }

    fn accepts(&self, state: usize) -> bool {
        self.states.get(state).is_some_and(|(_, accepts)| *accepts)
    }

    fn has_rejected(&self, state: usize) -> bool {
        matches!(self.states.get(state), Some((State::Settled(false), _)))
    }

    fn step(&mut self, from: usize, c: char, budget: &mut usize) -> Option<usize> {
        if let Some(&to) = self.steps.get(&(from, c)) {
            return Some(to);
        }
        let (mut state, accepts) = self.states.get(from)?.clone();
        let State::Running { threads, previous } = &state else { return Some(from) };
        *budget = budget.checked_sub(8 * (threads.len() + 1))?;
        match (self.view, c) {
            (View::Exact, _) => state = self.read(&state, Some(c)),
            (View::Uri | View::UriPath, '/') if *previous == Some('/') => {}
            (View::UriPath, '?' | '#') => state = State::Settled(accepts),
            _ => {
                for folded in fold_case(c.encode_utf8(&mut [0; 4])).chars() {
                    state = self.read(&state, Some(folded));
                }
            }
        }
        let to = self.intern(state);
        self.steps.insert((from, c), to);
        Some(to)
    }

    fn intern(&mut self, state: State) -> usize {
        if let Some(&id) = self.ids.get(&state) {
            return id;
        }
        let accepts = self.read(&state, None) == State::Settled(true);
        self.ids.insert(state.clone(), self.states.len());
        self.states.push((state, accepts));
        self.states.len() - 1
    }

    /// Reads one character, or the end of the input.
    fn read(&self, state: &State, next: Option<char>) -> State {
        let State::Running { threads, previous } = state else { return state.clone() };
        let around: String = previous.iter().chain(&next).collect();
        let here = previous.map_or(0, char::len_utf8);
        // A match may start at any character.
        let mut threads = [threads.as_slice(), &[self.nfa.start_anchored()]].concat();
        for at in here..around.len().max(here + 1) {
            let Some(reached) = self.follow(threads, around.as_bytes(), at) else {
                return State::Settled(true);
            };
            threads = reached;
        }
        if threads.is_empty() && self.nfa.is_always_start_anchored() {
            return State::Settled(false);
        }
        threads.sort_unstable();
        threads.dedup();
        State::Running { threads, previous: next.map(|c| self.kind_of(c)) }
    }

    /// Where the threads stand after the byte at `at`, or `None` if one matches before it.
    fn follow(&self, mut threads: Vec<StateID>, bytes: &[u8], at: usize) -> Option<Vec<StateID>> {
        let (mut visited, mut reached) = (BTreeSet::new(), Vec::new());
        while let Some(id) = threads.pop() {
            match self.nfa.state(id) {
                NfaState::ByteRange { trans } => {
                    reached.extend(trans.matches(bytes, at).then_some(trans.next));
                }
                NfaState::Sparse(transitions) => reached.extend(transitions.matches(bytes, at)),
                NfaState::Dense(transitions) => reached.extend(transitions.matches(bytes, at)),
                _ if !visited.insert(id) => {}
                NfaState::Look { look, next } => {
                    threads
                        .extend(self.nfa.look_matcher().matches(*look, bytes, at).then_some(next));
                }
                NfaState::Union { alternates } => threads.extend(alternates),
                NfaState::BinaryUnion { alt1, alt2 } => threads.extend([alt1, alt2]),
                NfaState::Capture { next, .. } => threads.push(*next),
                NfaState::Fail => {}
                NfaState::Match { .. } => return None,
            }
        }
        Some(reached)
    }

    fn kind_of(&self, c: char) -> char {
        let looks = self.nfa.look_set_any();
        match c {
            '/' if matches!(self.view, View::Uri | View::UriPath) => c,
            '\n' | '\r' if looks.contains_anchor_line() => c,
            _ if !looks.contains_word() || !regex_syntax::is_word_character(c) => ' ',
            _ if c.is_ascii() => 'a',
            _ => 'é',
        }
    }
}

/// One character of each kind that the languages can tell apart, the most readable first.
fn alphabet(languages: &[Language]) -> Vec<char> {
    let (mut literals, mut classes) = (BTreeSet::new(), Vec::new());
    for Language { hir, view } in languages {
        collect(hir, &mut literals, &mut classes);
        let looks = hir.properties().look_set();
        let implied = [
            (looks.contains_word(), r"\w(?-u:\w)"),
            (looks.contains_anchor_line(), r"\r\n"),
            (matches!(view, View::Uri | View::UriPath), r"/\?#"),
        ];
        for (_, pattern) in implied.into_iter().filter(|(is_implied, _)| *is_implied) {
            regex_syntax::parse(pattern)
                .iter()
                .for_each(|h| collect(h, &mut literals, &mut classes));
        }
    }
    let mut folds = HashMap::new();
    if languages.iter().any(|language| language.view != View::Exact) {
        let matters = |folded: &str| folded.chars().any(|c| literals.contains(&c));
        folds.extend(FOLDS.iter().filter(|(_, folded)| matters(folded)).map(|(c, f)| (*c, f)));
    }

    // A kind can only begin where one of these ranges begins or ends.
    let singles = literals.iter().chain(folds.keys()).map(|&c| (c, c));
    let ranges = classes.iter().flat_map(ClassUnicode::iter).map(|r| (r.start(), r.end()));
    let edges =
        singles.chain(ranges).flat_map(|(start, end)| [Some(start), (end..=char::MAX).nth(1)]);
    let edges: BTreeSet<char> = edges.flatten().chain(['\0']).collect();
    let readable = ['x'].into_iter().chain('a'..='z').chain('1'..='9').chain(' '..='~');

    let mut kinds = HashSet::new();
    let is_new_kind = |c: &char| {
        let contains = |class: &ClassUnicode| {
            let ranges = class.ranges();
            ranges.get(ranges.partition_point(|r| r.end() < *c)).is_some_and(|r| r.start() <= *c)
        };
        let memberships: Vec<bool> = classes.iter().map(contains).collect();
        kinds.insert((literals.get(c), folds.get(c), memberships))
    };
    readable.chain(edges).filter(is_new_kind).collect()
}

fn collect(hir: &Hir, literals: &mut BTreeSet<char>, classes: &mut Vec<ClassUnicode>) {
    let class = match hir.kind() {
        HirKind::Literal(bytes) => {
            return literals.extend(String::from_utf8_lossy(&bytes.0).chars());
        }
        HirKind::Class(Class::Unicode(class)) => Some(class.clone()),
        HirKind::Class(Class::Bytes(class)) => class.to_unicode_class(),
        kind => return kind.subs().iter().for_each(|sub| collect(sub, literals, classes)),
    };
    if let Some(class) = class.filter(|class| !classes.contains(class)) {
        classes.push(class);
    }
}

/// Every character that folding changes. Unicode has no letter case past its second plane.
static FOLDS: LazyLock<Vec<(char, String)>> = LazyLock::new(|| {
    let changed = |c: char| {
        let mut buffer = [0; 4];
        let text = &*c.encode_utf8(&mut buffer);
        Some(fold_case(text)).filter(|folded| folded != text).map(|folded| (c, folded.into()))
    };
    ('\0'..='\u{1ffff}').filter_map(changed).collect()
});

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::Regex;

    use super::*;
    use crate::testing::seeded;

    fn exact(patterns: &[&str]) -> Vec<Language> {
        patterns.iter().map(|pattern| Language::new(pattern, View::Exact).unwrap()).collect()
    }

    #[test]
    fn folding_can_make_several_characters_of_one() {
        let mut languages = exact(&["^.$"]);
        languages.extend(Language::new("^s.*s$", View::Folded));
        assert!(representatives(&languages, 100_000).unwrap().contains(&"ß".into()));
    }

    #[test]
    fn an_automaton_that_explodes_is_given_up() {
        assert_eq!(representatives(&exact(&["a.{30}$", "a.{30}$"]), 100_000), None);
    }

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn every_string_has_a_representative(
            patterns in prop::collection::vec(
                r"(\(\?[im]\))?\^?((a|b|é|\.|\[\^a\]|\\s|\(a\|ba\))[*+?]?|\\b|\\B){1,3}\$?",
                1..4,
            ),
            texts in prop::collection::vec("[abAéÉ한 \n-]{0,5}", 60),
        ) {
            let regexes: Vec<_> = patterns.iter().map(|p| Regex::new(p).unwrap()).collect();
            let verdicts = |text: &String| Vec::from_iter(regexes.iter().map(|r| r.is_match(text)));
            let languages = exact(&Vec::from_iter(patterns.iter().map(String::as_str)));
            let found = representatives(&languages, 1_000_000).unwrap();
            let covered: HashSet<_> = found.iter().map(verdicts).collect();
            prop_assert_eq!(covered.len(), found.len());
            for text in &texts {
                prop_assert!(covered.contains(&verdicts(text)), "{:?}", text);
            }
        }
    }
}
