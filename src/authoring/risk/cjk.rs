//! Finds the verb of a Korean, Japanese or Chinese sentence, without splitting it into words.

use super::Category;
use super::lexicon::{CJK_REPORTS, CJK_SECRETS, CJK_VERBS, Certainty};
use super::words::Verb;

/// Endings that join a Korean or Japanese verb to the next: "deletes it, and returns...".
const JOINS_AFTER: &[&str] = &[
    "하고",
    "하여",
    "해서",
    "하거나",
    "하며",
    "한 후",
    "한 뒤",
    "하면",
    "して",
    "し、",
    "または",
    "・",
];
/// Words that join a Chinese verb to the one before.
const JOINS_BEFORE: &[&str] = &["并", "並", "或", "然后", "然後", "后", "和", "、"];
const NEGATIONS_AFTER: &[&str] = &["하지 않", "되지 않", "없이", "しません", "しない", "せず"];
const NEGATIONS_BEFORE: &[&str] = &["不", "不会", "不會", "已"];

/// The main verb, or a riskier one that is joined to it.
pub(super) fn verb(sentence: &str) -> Option<Verb> {
    if !sentence.chars().any(is_cjk) {
        return None;
    }
    let mut found = Vec::new();
    for &(category, list) in CJK_VERBS {
        for (at, word) in list.split_whitespace().flat_map(|word| sentence.match_indices(word)) {
            let (before, rest) = sentence.split_at_checked(at)?;
            let after = rest.strip_prefix(word)?;
            let beside = |befores: &[&str], afters: &[&str]| {
                befores.iter().any(|text| before.ends_with(text))
                    || afters.iter().any(|text| after.starts_with(text))
            };
            if !beside(NEGATIONS_BEFORE, NEGATIONS_AFTER) {
                let verb = Verb { word: word.to_owned(), category, certainty: Certainty::Often };
                found.push((at, beside(JOINS_BEFORE, JOINS_AFTER), verb));
            }
        }
    }
    found.extend(closing_report(sentence).map(|(at, verb)| (at, false, verb)));
    // Korean and Japanese put the main verb last, and Chinese first.
    let places = found.iter().map(|(at, ..)| *at);
    let main = if sentence.chars().any(is_kana_or_hangul) { places.max() } else { places.min() }?;
    let own = found.into_iter().filter(|(at, joined, _)| *at == main || *joined);
    own.map(|(.., verb)| verb).max_by_key(|verb| verb.category)
}

/// The noun that a phrase ends in, before any brackets, if that is a report: "order history".
fn closing_report(sentence: &str) -> Option<(usize, Verb)> {
    let phrase = sentence.trim_end();
    let bracketed = phrase.strip_suffix(')').and_then(|open| open.rsplit_once('('));
    let phrase = bracketed.map_or(phrase, |(before, _)| before.trim_end());
    let noun = CJK_REPORTS.split_whitespace().find(|noun| phrase.ends_with(noun))?;
    let verb =
        Verb { word: noun.to_owned(), category: Category::Read, certainty: Certainty::Often };
    Some((phrase.len() - noun.len(), verb))
}

/// A confidential thing that the text mentions.
pub(super) fn secret(text: &str) -> Option<&'static str> {
    text.chars()
        .any(is_cjk)
        .then(|| CJK_SECRETS.split_whitespace().find(|word| text.contains(word)))?
}

fn is_cjk(c: char) -> bool {
    is_kana_or_hangul(c) || matches!(c, '\u{4e00}'..='\u{9fff}')
}

fn is_kana_or_hangul(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7a3}')
}
