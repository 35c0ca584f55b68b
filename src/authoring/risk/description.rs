//! What a tool's description says that it does.
//!
//! Most words of a description are about something else: its arguments, other tools, what it does
//! not do. So only verbs in a few places count, where the tool is their subject.

use super::lexicon::{self, Certainty, Class};
use super::words::{self, Form, Verb};
use super::{Category, cjk};

/// How many sentences are read. Later ones are usually examples and notes on arguments.
const SENTENCES_READ: usize = 6;
/// A heading such as "Slack API:" is at most this many words.
const LONGEST_HEADING: usize = 4;

/// What a tool's description shows.
#[derive(Debug, Default)]
pub(super) struct DescriptionEvidence<'a> {
    /// The riskiest thing that the tool is said to do.
    pub(super) verb: Option<Verb>,
    pub(super) first_sentence: &'a str,
    pub(super) first_words: Vec<String>,
    pub(super) claims_read_only: bool,
    /// The words in which it warns of a loss that cannot be undone.
    pub(super) warning: Option<&'static str>,
}

pub(super) fn read(description: &str) -> DescriptionEvidence<'_> {
    let mut sentences = sentences(description).take(SENTENCES_READ);
    let Some(first_sentence) = sentences.next() else { return DescriptionEvidence::default() };
    let first_words = words::of_sentence(first_sentence);
    let mut verbs = Vec::from_iter(cjk::verb(first_sentence));
    verbs.extend(own_verbs(&first_words, true));
    let mut claims_read_only = claims_read_only(&first_words);
    for sentence in sentences {
        let words = words::of_sentence(sentence);
        claims_read_only |= self::claims_read_only(&words);
        // "Returns the new id" is said of every kind of tool.
        let acts = |verb: &Verb| !verb.reads() && verb.certainty == Certainty::Always;
        verbs.extend(own_verbs(&words, false).into_iter().filter(acts));
    }
    let lower = description.to_lowercase();
    let warnings =
        ["cannot be undone", "can't be undone", "is irreversible", "cannot be recovered"];
    DescriptionEvidence {
        verb: verbs.into_iter().rev().max_by_key(|verb| verb.category),
        first_sentence,
        first_words,
        claims_read_only,
        warning: warnings.into_iter().find(|warning| lower.contains(warning)),
    }
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '。', ';', '!'])
        .flat_map(|line| line.split(". "))
        .filter(|sentence| sentence.chars().any(char::is_alphabetic))
}

fn claims_read_only(words: &[String]) -> bool {
    let claim = words.iter().position(|word| word == "readonly");
    let doubts =
        |word: &String| matches!(word.as_str(), "not" | "unless" | "if" | "when" | "default");
    claim.is_some() && !words.iter().any(doubts)
}

/// The verbs of a sentence that have the tool as their subject: the leading one, and those joined to it.
fn own_verbs(words: &[String], is_first: bool) -> Vec<Verb> {
    let after_heading = || {
        let colon = words.iter().take(LONGEST_HEADING + 1).position(|word| word == ":")?;
        leading_verb(words.get(colon + 1..)?).filter(|_| is_first)
    };
    let sure = |(verb, ..): &(Verb, Form, &[String])| verb.certainty >= Certainty::Often;
    let found =
        leading_verb(words).filter(sure).or_else(after_heading).or_else(|| leading_verb(words));
    let Some((mut lead, form, rest)) = found else { return Vec::new() };
    // After the first sentence a bare verb is advice to the caller: "Set `limit` to page".
    let has_subject = matches!(words, [this, rest @ ..] if matches!(this.as_str(), "this" | "it")
        && rest.iter().take(2).any(|word| word == "will"));
    if !is_first && form != Form::ThirdPerson && !has_subject {
        return Vec::new();
    }
    let ends_object = |word: &String| Class::Preposition.has(word) || words::is_conjunction(word);
    let object = rest.split(ends_object).next().unwrap_or_default();
    if Class::LightVerb.has(&lead.word) {
        if let Some(lookup) = Class::Lookup.find(object) {
            let word = lookup.to_owned();
            lead = Verb { word, category: Category::Read, certainty: Certainty::Often };
        } else if object.last().is_some_and(|head| matches!(head.as_str(), "query" | "request"))
            && Class::QueryLanguage.find(words).is_none()
        {
            // Many read-only tools describe themselves as "Executes a query".
            lead.certainty = Certainty::Seldom;
        }
    }
    let lead = lead.given(object.last().map(String::as_str));
    let mut verbs = vec![lead];
    verbs.extend(joined_verbs(rest, form));
    verbs
}

/// The verb after any opening such as "Use this tool to", its form, and the words that follow it.
fn leading_verb(words: &[String]) -> Option<(Verb, Form, &[String])> {
    let mut rest = words;
    let mut after_article = false;
    while let Some((word, after)) = rest.split_first() {
        rest = after;
        let is_adverb = word.ends_with("ly") && Verb::plain(word).is_none();
        let opens = Class::Filler.has(word) && (word != "enables" || is_addressed(after));
        if opens || is_adverb || word == ":" {
            after_article = matches!(word.as_str(), "the" | "a" | "an");
            continue;
        }
        if after.first().is_some_and(|next| next == "here") {
            // "Start here:" is advice to the caller.
            rest = after.get(1..)?;
            continue;
        }
        let (verb, form) = Verb::inflected(word).or_else(|| unknown_verb(word, after))?;
        // "Trade history" trades nothing.
        let record = after.first().filter(|next| words::is_record(next));
        if let Some(record) = record.filter(|_| verb.certainty < Certainty::Always)
            && verb.category == Category::Financial
        {
            let word = record.clone();
            return Some((Verb { word, category: Category::Read, ..verb }, form, after));
        }
        // "A list of users" reads; "The build number" builds nothing.
        let is_noun = after_article
            || form == Form::ThirdPerson && after.first().is_some_and(|next| next == "of");
        return (verb.reads() || !is_noun).then_some((verb, form, after));
    }
    None
}

/// A leading word before an article is a verb, even if it is not one that is known here.
fn unknown_verb(word: &str, after: &[String]) -> Option<(Verb, Form)> {
    let has_object = matches!(after.first()?.as_str(), "the" | "a" | "an");
    let is_verb = has_object && word.chars().all(char::is_alphabetic) && !lexicon::knows(word);
    let verb =
        Verb { word: word.to_owned(), category: Category::Other, certainty: Certainty::Seldom };
    is_verb.then_some((verb, Form::Plain))
}

fn is_addressed(words: &[String]) -> bool {
    words.iter().take(3).any(|word| word == "to")
}

/// Verbs after "and", "or" or a comma that agree with the leading one, and "by running".
fn joined_verbs(words: &[String], form: Form) -> Vec<Verb> {
    let mut verbs = Vec::new();
    let mut subordinate = false;
    let mut bracketed = false;
    for (at, pair) in words.windows(2).enumerate() {
        let [before, word] = pair else { continue };
        let next = words.get(at + 2).map(String::as_str);
        bracketed = before == "(" || bracketed && before != ")";
        subordinate |=
            Class::Subordinator.has(before) || before == "to" && Verb::plain(word).is_some();
        let joins =
            words::is_conjunction(before) || matches!(before.as_str(), "," | "optionally" | "also");
        if bracketed || !(joins || before == "by") {
            continue;
        }
        let Some((verb, own_form)) = Verb::inflected(word) else { continue };
        let has_object =
            matches!(next, Some("it" | "them" | "the" | "a" | "an" | "all" | "its" | "their"));
        let counts = if before == "by" {
            own_form == Form::Gerund
                && verb.category >= Category::Execute
                && !subordinate
                && verb.certainty >= Certainty::Often
                && !word.starts_with("call")
        } else if subordinate {
            own_form == form && matches!(next, Some("it" | "them"))
        } else {
            // "status and updates" ends in a noun.
            let sure = verb.certainty == Certainty::Always
                && next.is_some_and(|next| form == Form::Plain || !Class::Preposition.has(next));
            own_form == form && (sure || has_object && verb.certainty >= Certainty::Often)
        };
        if counts && !verb.reads() {
            verbs.push(verb);
        }
    }
    verbs
}
