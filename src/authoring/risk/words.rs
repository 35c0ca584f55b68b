//! Splits names and sentences into words, and finds the verb that a word is a form of.

use super::Category;
use super::lexicon::{self, Certainty, Class};

/// A word that says what a tool does.
#[derive(Debug, Clone)]
pub(super) struct Verb {
    pub(super) word: String,
    pub(super) category: Category,
    pub(super) certainty: Certainty,
}

/// The grammatical form of a verb in a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// "delete"
    Plain,
    /// "deletes"
    ThirdPerson,
    /// "deleting"
    Gerund,
}

impl Verb {
    pub(super) fn reads(&self) -> bool {
        self.category == Category::Read
    }

    /// A verb that may read or write reads if its object is only a report or an identifier.
    pub(super) fn given(self, object: Option<&str>) -> Self {
        let is_looked_at = |noun| Class::Report.has(noun) || Class::Identifier.has(noun);
        let is_known = || Self::inflected(&self.word).is_some();
        let reads =
            self.category == Category::Other && object.is_some_and(is_looked_at) && is_known();
        Self { category: if reads { Category::Read } else { self.category }, ..self }
    }

    /// The verb that a lower-case word is, uninflected: in a name, "runs" is a noun.
    pub(super) fn plain(word: &str) -> Option<Self> {
        let (category, certainty) = lexicon::verb(word).or_else(|| derived(word))?;
        Some(Self { word: word.to_owned(), category, certainty })
    }

    /// The verb that a lower-case word of a sentence is a form of.
    pub(super) fn inflected(word: &str) -> Option<(Self, Form)> {
        const ENDINGS: [(&str, &str, Form); 6] = [
            ("", "", Form::Plain),
            ("s", "", Form::ThirdPerson),
            ("es", "", Form::ThirdPerson),
            ("ies", "y", Form::ThirdPerson),
            ("ing", "e", Form::Gerund),
            ("ing", "", Form::Gerund),
        ];
        let regular = ENDINGS.iter().find_map(|&(ending, restored, form)| {
            Some((Self::plain(&[word.strip_suffix(ending)?, restored].concat())?, form))
        });
        let (verb, form) = regular.or_else(|| {
            let mut stem = word.strip_suffix("ing")?.chars();
            let doubled = stem.next_back()?;
            let stem = Some(stem.as_str()).filter(|stem| stem.ends_with(doubled))?;
            Some((Self::plain(stem)?, Form::Gerund))
        })?;
        Some((Self { word: word.to_owned(), ..verb }, form))
    }
}

/// "unpin" and "reopen" change something, whatever else is known of them.
fn derived(word: &str) -> Option<(Category, Certainty)> {
    if let Some(stem) = word.strip_prefix("un") {
        let (category, _) = lexicon::verb(stem)?;
        return (category != Category::Read).then_some((Category::Write, Certainty::Always));
    }
    let (category, certainty) = lexicon::verb(word.strip_prefix("re")?)?;
    (category > Category::Other).then_some((category, certainty.max(Certainty::Often)))
}

/// The lower-case words of an identifier in any convention: `getHTTPStatus`, `repo.list-all`.
pub(in crate::authoring) fn of_identifier(identifier: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in identifier.split(|c: char| !c.is_alphabetic()).filter(|run| !run.is_empty()) {
        let letters: Vec<char> = run.chars().collect();
        let mut word = String::new();
        for (at, &letter) in letters.iter().enumerate() {
            if starts_word(&letters, at) {
                push_word(&mut words, std::mem::take(&mut word));
            }
            word.extend(letter.to_lowercase());
        }
        push_word(&mut words, word);
    }
    words
}

fn starts_word(letters: &[char], at: usize) -> bool {
    let Some((&[.., before], [letter, after @ ..])) = letters.split_at_checked(at) else {
        return false;
    };
    // The "s" of "URLs" is a plural, and starts no word "Ls".
    let ends_acronym = after.first().is_some_and(|next| next.is_lowercase()) && after != ['s'];
    before.is_ascii() != letter.is_ascii()
        || letter.is_uppercase() && (before.is_lowercase() || ends_acronym)
}

/// Adds a word, or the two that were run together in it: "deleteuser".
fn push_word(words: &mut Vec<String>, word: String) {
    const LONGEST_VERB: usize = 10;
    // Each of these pairs is one verb, whose first word alone would be taken to read.
    if let Some(last) = words.last_mut()
        && matches!((last.as_str(), word.as_str()), ("check", "in" | "out") | ("top", "up"))
    {
        return last.push_str(&word);
    }
    let is_compound = |(verb, object): &(&str, &str)| {
        lexicon::verb(verb).is_some_and(|(_, certainty)| certainty >= Certainty::Often)
            && object.len() > 2
            && (Class::Thing.has(object) || Class::Report.has(object))
    };
    let mut splits = (3..=LONGEST_VERB).filter_map(|at| word.split_at_checked(at));
    match if lexicon::knows(&word) { None } else { splits.find(is_compound) } {
        Some((verb, object)) => words.extend([verb.to_owned(), object.to_owned()]),
        None => words.push(word),
    }
}

/// The lower-case words of a sentence. Each of `, : ( )` is a word too, and an identifier such as
/// `delete_file` stays whole, since to mention another tool is not to do what it does.
pub(super) fn of_sentence(sentence: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let text =
        sentence.to_lowercase().replace("read-only", "readonly").replace("read only", "readonly");
    for c in text.replace(" - ", ":").chars().chain([' ']) {
        if c.is_alphanumeric() || c == '_' {
            word.push(c);
            continue;
        }
        if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        match c {
            ',' | '/' | '&' => words.push(",".to_owned()),
            ':' | ']' | '—' | '–' | '|' => words.push(":".to_owned()),
            '(' | ')' => words.push(c.to_string()),
            _ => {}
        }
    }
    words
}

pub(super) fn is_conjunction(word: &str) -> bool {
    matches!(word, "and" | "or" | "then")
}

/// Whether a noun means a record of something, and can mean nothing that one pays with or trades.
pub(super) fn is_record(word: &str) -> bool {
    matches!(word, "history" | "status" | "details" | "info" | "summary" | "statistics")
}

pub(super) fn is_plural(word: &str) -> bool {
    word.len() > 3
        && word.ends_with('s')
        && !["ss", "us", "is"].iter().any(|end| word.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_in_every_convention() {
        for (identifier, expected) in [
            ("getHTTPStatus", "get http status"),
            ("repo.list-all_v2", "repo list all v"),
            ("ListURLs", "list urls"),
            ("DELETE_USER", "delete user"),
            ("deleteuser", "delete user"),
            ("settings", "settings"),
            ("check_in_guest", "checkin guest"),
            ("잔고get", "잔고 get"),
        ] {
            assert_eq!(of_identifier(identifier).join(" "), expected);
        }
    }
}
