//! Weighs a tool's name, description, arguments and annotations against each other.

use super::lexicon::{Certainty, Class};
use super::words::{self, Verb};
use super::{Category, arguments, description, name};
use crate::authoring::{Annotations, Tool};

/// Some SDKs send the protocol's defaults for a tool whose maker gave no hints.
const DEFAULT_HINTS: Annotations = Annotations {
    read_only: Some(false),
    destructive: Some(true),
    idempotent: Some(false),
    open_world: Some(true),
};

/// Everything that was read from one tool.
pub(super) struct Evidence<'a> {
    pub(super) name_words: Vec<String>,
    pub(super) name: name::NameEvidence,
    pub(super) description: description::DescriptionEvidence<'a>,
    pub(super) arguments: arguments::ArgumentEvidence<'a>,
    pub(super) hints: Annotations,
}

/// The riskiest category that anything has shown so far, and the reasons that were found.
#[derive(Default)]
pub(super) struct Verdict {
    category: Option<Category>,
    /// The first is the one that decided the category.
    pub(super) reasons: Vec<String>,
}

impl Verdict {
    pub(super) fn category(&self) -> Category {
        self.category.unwrap_or(Category::Other)
    }

    pub(super) fn add(&mut self, category: Category, reason: String) {
        if self.category < Some(category) {
            self.overrule(category, reason);
        } else {
            self.reasons.push(reason);
        }
    }

    /// Sets the category, whatever was shown before.
    pub(super) fn overrule(&mut self, category: Category, reason: String) {
        self.category = Some(category);
        self.reasons.insert(0, reason);
    }

    fn add_verb(&mut self, place: &str, verb: &Verb) {
        self.add(verb.category, format!("{place} \"{}\" ({})", verb.word, verb.category));
    }

    fn is_harmless(&self) -> bool {
        self.category <= Some(Category::Read)
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn gather(tool: &'a Tool) -> Self {
        let name_words = words::of_identifier(&tool.name);
        let text = if tool.description.trim().is_empty() { &tool.title } else { &tool.description };
        Self {
            name: name::read(&name_words),
            name_words,
            description: description::read(text),
            arguments: arguments::read(&tool.input_schema),
            hints: Some(tool.annotations)
                .filter(|hints| *hints != DEFAULT_HINTS)
                .unwrap_or_default(),
        }
    }

    /// What the tool shows by itself, without regard to its server.
    pub(super) fn verdict(&self) -> Verdict {
        let mut verdict = Verdict::default();
        self.weigh_words(&mut verdict);
        self.weigh_arguments(&mut verdict);
        self.weigh_hints(&mut verdict);
        self.weigh_consequences(&mut verdict);
        if verdict.category.is_none() {
            verdict.reasons.insert(0, "no word or argument shows what it does".to_owned());
        }
        verdict
    }

    fn weigh_words(&self, verdict: &mut Verdict) {
        let named = self.name.verb.as_ref();
        let described = self.description.verb.as_ref();
        let surely_reads =
            |verb: Option<&Verb>| verb.is_some_and(|verb| verb.reads() && is_sure(verb));
        let claims = self.claims_read_only();
        // A word that may be a noun, or is vague, gives way to a certain verb
        // in the name or the description.
        let name_yields = |verb: &&Verb| {
            let contradicted = surely_reads(described) || claims && !is_sure(verb);
            !verb.reads() && self.name.might_read && contradicted
        };
        let description_yields = |verb: &&Verb| {
            let contradicted = named.is_some_and(is_sure) || claims && named.is_some();
            !verb.reads() && !is_sure(verb) && contradicted
        };
        if let Some(verb) = named.filter(|verb| !name_yields(verb)) {
            verdict.add_verb("its name has", verb);
        }
        if let Some(verb) = described.filter(|verb| !description_yields(verb)) {
            // "Provides access to the database" is too vague to make a tool Read by itself.
            let too_vague =
                verb.reads() && !is_sure(verb) && !self.name.might_read && named.is_none();
            if verb.reads() && !verdict.is_harmless() || too_vague && !claims {
                return;
            }
            verdict.add_verb("its description says", verb);
        }
    }

    fn weigh_arguments(&self, verdict: &mut Verdict) {
        let named = self.name.verb.as_ref();
        let queries = named.is_some_and(|verb| verb.word == "query");
        let named_to_read = self.is_named_to_read() && !queries;
        if let Some(selector) = &self.arguments.selector
            && (selector.dispatches || !named_to_read)
            && (!selector.verb.reads() || verdict.is_harmless())
        {
            verdict.add_verb(
                &format!("its argument \"{}\" may be", selector.argument),
                &selector.verb,
            );
        }
        if let Some(argument) = self.arguments.output_file.filter(|_| verdict.is_harmless()) {
            verdict
                .add(Category::Write, format!("its argument \"{argument}\" names a file to write"));
        }
        if named_to_read || verdict.is_harmless() && self.claims_read_only() {
            return;
        }
        if let Some(argument) =
            self.arguments.code.filter(|_| verdict.category != Some(Category::Write))
        {
            verdict.add(Category::Execute, format!("its argument \"{argument}\" takes code"));
        } else if queries && let Some(language) = self.query_language() {
            verdict.add(Category::Execute, format!("a \"{language}\" query can also write"));
        } else if let Some(argument) = self.arguments.open_action
            && (verdict.is_harmless() || self.dispatches() && !verdict.category().is_stopped())
        {
            let reason = format!("its argument \"{argument}\" takes any action");
            verdict.overrule(Category::Other, reason);
        } else if let Some(argument) = self.arguments.payload.filter(|_| verdict.is_harmless()) {
            verdict.add(Category::Other, format!("it requires \"{argument}\", which it may store"));
        }
    }

    fn query_language(&self) -> Option<&str> {
        let described = self.description.first_words.iter().find(|word| *word == "sql");
        Class::QueryLanguage.find(&self.name_words).or(described.map(String::as_str))
    }

    fn weigh_hints(&self, verdict: &mut Verdict) {
        if self.hints.read_only == Some(true) {
            if verdict.category == Some(Category::Read)
                || verdict.is_harmless() && self.name.might_read
            {
                verdict.add(Category::Read, "readOnlyHint is true".to_owned());
            } else {
                verdict.reasons.push("readOnlyHint is true, but nothing bears it out".to_owned());
            }
        } else if verdict.category <= Some(Category::Other) {
            if self.hints.destructive == Some(true) {
                verdict.add(Category::Destructive, "destructiveHint is true".to_owned());
            } else if self.hints.read_only == Some(false)
                // That a tool changes something does not say what, unless its verb is known.
                && (verdict.category() == Category::Read || self.name.verb.is_some())
                && self.arguments.open_action.is_none()
            {
                verdict.add(Category::Write, "readOnlyHint is false".to_owned());
            }
        }
    }

    /// A change is Financial or Destructive by what it changes, whatever its verb.
    fn weigh_consequences(&self, verdict: &mut Verdict) {
        if verdict.category == Some(Category::Read)
            || verdict.category >= Some(Category::Destructive)
        {
            return;
        }
        if let Some(word) = self.money_word() {
            verdict.add(Category::Financial, format!("it acts on money: \"{word}\""));
        } else if let Some(warning) = self.description.warning {
            verdict.add(Category::Destructive, format!("its description warns \"{warning}\""));
        }
    }

    fn money_word(&self) -> Option<&str> {
        let words = &self.name_words;
        let arranges = Class::Arrangement.find(words).is_some();
        let is_money =
            |word: &&String| Class::Money.has(word) && !(arranges && word.starts_with("order"));
        let in_context = self.arguments.money.is_some()
            || words.iter().filter(|word| Class::MaybeMoney.has(word)).count() > 1
            || Class::MoneyContext.find(words).is_some()
            || Class::MoneyContext.find(&self.description.first_words).is_some();
        let sure = words.iter().find(is_money).map(String::as_str);
        sure.or_else(|| Class::MaybeMoney.find(words).filter(|_| in_context))
    }

    /// Whether the name's verb leaves it to an argument to say what is done.
    pub(super) fn dispatches(&self) -> bool {
        self.name.verb.as_ref().is_some_and(|verb| Class::Dispatching.has(&verb.word))
    }

    pub(super) fn is_named_to_read(&self) -> bool {
        self.name.verb.as_ref().is_some_and(|verb| verb.reads() && is_sure(verb))
    }

    pub(super) fn claims_read_only(&self) -> bool {
        self.hints.read_only.unwrap_or(self.description.claims_read_only)
    }
}

pub(super) fn is_sure(verb: &Verb) -> bool {
    verb.certainty >= Certainty::Often
}
