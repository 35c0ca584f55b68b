//! What a tool's arguments show that it can be made to do.

use serde_json::Value;

use super::lexicon::{Certainty, Class};
use super::words::{self, Verb};
use super::{Category, name};
use crate::authoring::schema::{self, Argument};

/// What a tool's input schema shows. Each field holds the name of an argument of that kind.
#[derive(Debug, Default)]
pub(super) struct ArgumentEvidence<'a> {
    /// An argument that chooses what the tool does.
    pub(super) selector: Option<Selector<'a>>,
    /// An argument that takes a command, a program or a database query.
    pub(super) code: Option<&'a str>,
    /// An argument that takes any action or HTTP method.
    pub(super) open_action: Option<&'a str>,
    /// A required argument that holds content to be stored.
    pub(super) payload: Option<&'a str>,
    /// An argument that names a file to write.
    pub(super) output_file: Option<&'a str>,
    /// An argument that names somewhere to send data.
    pub(super) destination: Option<&'a str>,
    pub(super) money: Option<&'a str>,
    /// A required argument that says how much to trade or pay.
    pub(super) size: Option<&'a str>,
    /// An argument, or a member of one, that names money at stake.
    pub(super) stake: Option<&'a str>,
    /// A switch between trying something and doing it, such as `dry_run`.
    pub(super) trial_switch: Option<&'a str>,
}

/// An argument such as `action`, with a list of choices.
#[derive(Debug)]
pub(super) struct Selector<'a> {
    pub(super) argument: &'a str,
    /// The riskiest choice.
    pub(super) verb: Verb,
    /// False if the argument may only be a filter, as `action` does in a search of an audit log.
    pub(super) dispatches: bool,
}

pub(super) fn read(schema: &Value) -> ArgumentEvidence<'_> {
    let mut found = ArgumentEvidence::default();
    for argument in schema::arguments(schema) {
        let words = words::of_identifier(argument.name);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let note =
            |fact: &mut Option<_>, holds: bool| *fact = fact.or(holds.then_some(argument.name));
        let selects = names_action(&words) || words == ["mode"];
        if selects && let Some(selector) = selector(&argument) {
            let selectors = found.selector.take().into_iter().chain([selector]);
            found.selector = selectors.max_by_key(|selector| selector.verb.category);
        }
        note(&mut found.money, words.iter().any(|word| Class::MoneyContext.has(word)));
        note(&mut found.size, argument.required && names_size(&words));
        let switches = matches!(
            words.as_slice(),
            ["dry", "run"] | ["dryrun" | "execute" | "confirm" | "submit"] | ["auto", "execute"]
        );
        note(&mut found.trial_switch, switches);
        let members = argument.members(schema).into_iter().map(|member| member.name);
        found.stake = found.stake.or(members.chain([argument.name]).find(|it| names_stake(it)));
        let stores =
            matches!(words.as_slice(), ["body" | "content" | "value" | "payload"] | ["new", ..]);
        note(&mut found.payload, stores && argument.required);
        if !argument.is_free_text() {
            continue;
        }
        note(&mut found.code, takes_code(&words, &argument));
        let is_action =
            matches!(words.as_slice(), ["action" | "operation" | "method"] | ["http", "method"]);
        note(&mut found.open_action, is_action);
        let is_output = matches!(
            words.as_slice(),
            [
                "output" | "save" | "download" | "dest" | "destination",
                ..,
                "path" | "file" | "dir" | "directory"
            ]
        );
        note(&mut found.output_file, is_output);
        let is_destination = matches!(
            words.as_slice(),
            [.., "url" | "urls" | "webhook" | "recipient" | "recipients"]
        );
        note(&mut found.destination, is_destination);
    }
    found
}

/// Whether an argument of this name says what the tool is to do.
pub(super) fn names_action(words: &[&str]) -> bool {
    matches!(
        words,
        [.., "action" | "operation" | "op" | "method" | "verb" | "command" | "subcommand"]
            | ["action" | "operation", "type"]
    )
}

fn names_size(words: &[&str]) -> bool {
    words.iter().any(|word| matches!(*word, "quantity" | "qty" | "amount" | "notional" | "shares"))
}

fn names_stake(name: &str) -> bool {
    let words = words::of_identifier(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    names_size(&words)
        || matches!(words.as_slice(), ["estimated" | "max", "cost" | "spend"])
        || words.iter().any(|word| Class::Stake.has(word) || Class::Money.has(word))
}

fn selector<'a>(argument: &Argument<'a>) -> Option<Selector<'a>> {
    let choices = argument.choices();
    let verb_of = |choice: &&Value| {
        let choice = choice.as_str()?;
        let verb = name::read(&words::of_identifier(choice)).verb?;
        (verb.reads() || verb.certainty >= Certainty::Often)
            .then(|| Verb { word: choice.to_owned(), ..verb })
    };
    let verbs: Vec<Verb> = choices.iter().filter_map(verb_of).collect();
    let all_known = verbs.len() == choices.len();
    let dispatches = argument.required
        || verbs.iter().any(|verb| verb.reads() && verb.certainty >= Certainty::Often);
    let verb = verbs.into_iter().rev().max_by_key(|verb| verb.category)?;
    // A choice that is not understood might write.
    (verb.category != Category::Read || all_known).then_some(Selector {
        argument: argument.name,
        verb,
        dispatches,
    })
}

fn takes_code(words: &[&str], argument: &Argument<'_>) -> bool {
    let mentions = |wanted: &[&str]| {
        let description = argument.note("description").and_then(Value::as_str).unwrap_or_default();
        words::of_sentence(description).iter().any(|word| wanted.contains(&word.as_str()))
    };
    match words {
        [.., "command" | "cmd" | "script" | "sql" | "javascript"]
        | ["sql" | "cypher" | "graphql", "query"] => true,
        ["query" | "statement"] => mentions(&["sql", "cypher", "graphql", "gremlin"]),
        ["code" | "expression" | "function"] => mentions(&["execute", "run", "evaluate"]),
        _ => false,
    }
}
