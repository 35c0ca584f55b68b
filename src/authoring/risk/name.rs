//! What a tool's name says that it does.

use super::lexicon::{self, Certainty, Class};
use super::words::{self, Verb};
use super::{Category, cjk};

/// What a tool's name shows.
#[derive(Debug, Default)]
pub(super) struct NameEvidence {
    /// The word that decides, which is a noun in a name such as `server_status`.
    pub(super) verb: Option<Verb>,
    /// Whether the name could also be taken as one that reads, as `build_list` can.
    pub(super) might_read: bool,
}

/// Reads a name, given as its words. In `get_or_create` the riskier part decides.
pub(super) fn read(words: &[String]) -> NameEvidence {
    if let Some(verb) = cjk::verb(&words.join(" ")).filter(|verb| !verb.reads()) {
        return NameEvidence { verb: Some(verb), might_read: false };
    }
    let mut clauses = words.split(|word| words::is_conjunction(word));
    let first = clauses.next().map(read_clause).unwrap_or_default();
    // After a conjunction only a leading verb counts: `get_issue_and_comment` has none.
    let riskiest = clauses
        .filter_map(|clause| Verb::plain(clause.first()?))
        .filter(|verb| verb.certainty >= Certainty::Often)
        .max_by_key(|verb| verb.category);
    match (riskiest, &first.verb) {
        (Some(later), Some(verb)) if later.category <= verb.category => {
            NameEvidence { might_read: first.might_read && later.reads(), ..first }
        }
        (Some(later), _) => NameEvidence { verb: Some(later), might_read: false },
        (None, Some(_)) => first,
        (None, None) => NameEvidence { verb: cjk::verb(&words.join(" ")), ..first },
    }
}

fn read_clause(words: &[String]) -> NameEvidence {
    let head = head(words);
    let verb = |word: &String| Verb::plain(word).filter(|_| !Class::Prose.has(word));
    let verbs =
        words.iter().enumerate().filter_map(|(at, word)| Some((at, verb(word)?.given(head))));
    let verbs: Vec<(usize, Verb)> = verbs.collect();
    let noun_reads = head.is_some_and(|head| Class::Report.has(head));
    let Some((at, verb)) = main_verb(&verbs, words.len()) else {
        return read_nouns(words, &verbs);
    };
    if Class::LightVerb.has(&verb.word)
        && let Some(object) = head.filter(|head| Class::Lookup.has(head))
    {
        return reading_noun(object, Certainty::Often);
    }
    let later_reads = verbs.iter().any(|(later, other)| later > at && other.reads());
    let might_read = verb.certainty < Certainty::Always && (noun_reads || later_reads);
    NameEvidence { verb: Some(verb.clone()), might_read }
}

/// The most certain verb, or the first of several. This finds one behind a namespace
/// (`slack_post_message`) and after its object (`list_delete`) alike.
fn main_verb(verbs: &[(usize, Verb)], length: usize) -> Option<&(usize, Verb)> {
    let candidates = || verbs.iter().filter(|(_, verb)| verb.certainty >= Certainty::Often);
    let main = candidates().rev().max_by_key(|(_, verb)| verb.certainty)?;
    let (main_at, main_verb) = main;
    let overrides = |(at, verb): &&(usize, Verb)| {
        let sure = verb.certainty == Certainty::Always;
        if main_verb.reads() {
            // `find_replace`, and `close_read_items`, where "read" is no verb.
            let ends_pair = sure && *at == main_at + 1 && at + 1 == length;
            !verb.reads() && (ends_pair || at < main_at && main_verb.word == "read")
        } else {
            // `apply_delete`, `execute_buy`
            sure && verb.category > main_verb.category.max(Category::Execute)
        }
    };
    candidates().find(overrides).or(Some(main))
}

/// Reads a name that has no sure verb.
fn read_nouns(words: &[String], doubtful_verbs: &[(usize, Verb)]) -> NameEvidence {
    let (Some(first), Some(head)) = (words.first(), head(words)) else {
        return NameEvidence::default();
    };
    let leading = doubtful_verbs.first().filter(|(at, _)| *at == 0).map(|(_, verb)| verb);
    let reports = Class::Report.has(head);
    let is_noun = |word: &String| {
        Class::Thing.has(word) || Class::Report.has(word) || Class::Preposition.has(word)
    };
    // `order_status` is a thing and its status, but `log_metrics` and `tag_users` act.
    let qualifies =
        reports && Class::Thing.has(first) && !matches!(first.as_str(), "record" | "tag");
    let acting = doubtful_verbs.iter().find(|(at, verb)| {
        !verb.reads() && if *at == 0 { !qualifies } else { !is_noun(&verb.word) }
    });
    if let Some((_, verb)) = acting {
        return NameEvidence { verb: Some(verb.clone()), might_read: true };
    }
    if let Some(verb) = leading.filter(|verb| verb.reads()) {
        return NameEvidence { verb: Some(verb.clone()), might_read: true };
    }
    let plural = words::is_plural(head);
    if reports && !words.iter().any(|word| looks_like_verb(word))
        || plural && words.iter().all(is_noun)
    {
        return reading_noun(head, Certainty::Seldom);
    }
    let verb = doubtful_verbs.iter().map(|(_, verb)| verb).find(|verb| verb.reads());
    NameEvidence { verb: verb.cloned(), might_read: reports || plural }
}

fn reading_noun(noun: &str, certainty: Certainty) -> NameEvidence {
    let verb = Verb { word: noun.to_owned(), category: Category::Read, certainty };
    NameEvidence { verb: Some(verb), might_read: true }
}

/// The noun that a name is about: "users" in `active_users_by_team`.
fn head(words: &[String]) -> Option<&str> {
    let phrase =
        words.split(|word| Class::Preposition.has(word)).find(|phrase| !phrase.is_empty())?;
    phrase.iter().map(String::as_str).rfind(|word| !matches!(*word, "tool" | "v"))
}

fn looks_like_verb(word: &str) -> bool {
    !lexicon::knows(word)
        && ["ate", "ify", "ize", "ise"].iter().any(|ending| word.ends_with(ending))
}
