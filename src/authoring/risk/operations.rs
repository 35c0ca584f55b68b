//! Tools that do many things, of which one argument chooses. Each operation is judged as a tool is.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::category::{Evidence, Verdict, is_sure};
use super::lexicon::Certainty;
use super::{Category, ServerKind, arguments, money, words};
use crate::authoring::Tool;
use crate::authoring::schema::{self, Argument};
use crate::text::quote;

/// Operations past this many are not judged, and so not allowed.
const MAX_OPERATIONS: usize = 500;
const HTTP_METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

/// The operations of one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Operations {
    /// The argument that chooses one.
    pub argument: String,
    /// In the server's order.
    pub each: Vec<Operation>,
}

/// The judgement of one operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Operation {
    /// The value that chooses it.
    pub name: String,
    /// What it does.
    pub category: Category,
    /// What decided the category.
    pub reason: String,
}

/// An operation's name, and what the server says of it.
type Listed<'a> = (&'a str, String);

/// Judges a tool's operations, and raises its verdict to the riskiest. `None` if it has none, or if
/// they do not account for all that the tool shows.
pub(super) fn weigh(
    tool: &Tool,
    evidence: &Evidence<'_>,
    server: ServerKind,
    verdict: &mut Verdict,
) -> Option<Operations> {
    let (argument, listed) = find(tool, evidence)?;
    let named = Tool { name: tool.name.clone(), ..Tool::default() };
    let by_name = verdict_on(&Evidence::gather(&named), server);
    let mut each: Vec<Operation> = Vec::new();
    for (name, label) in listed.into_iter().take(MAX_OPERATIONS) {
        let operation = judge(name, label, evidence, &by_name, server);
        match each.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) if risk(earlier) < risk(&operation) => *earlier = operation,
            Some(_) => {}
            None => each.push(operation),
        }
    }
    // Of equally risky ones, the shortest name makes the plainest reason.
    let riskiest = each
        .iter()
        .rev()
        .max_by_key(|it| (risk(it), Reverse(it.name.len())))
        .filter(|_| each.len() > 1)?;
    let whole = verdict.category();
    if whole >= Category::Destructive && !riskiest.category.is_stopped() {
        return None;
    }
    let reason = format!("its operation {}: {}", quote(&riskiest.name), riskiest.reason);
    if whole == Category::Other {
        *verdict = Verdict::default();
    }
    if risk(riskiest) > (verdict.category().is_stopped(), verdict.category()) {
        verdict.overrule(riskiest.category, reason);
    } else if verdict.reasons.is_empty() {
        verdict.add(riskiest.category, reason);
    }
    Some(Operations { argument: argument.to_owned(), each })
}

fn risk(operation: &Operation) -> (bool, Category) {
    (operation.category.is_stopped(), operation.category)
}

fn verdict_on(evidence: &Evidence<'_>, server: ServerKind) -> Verdict {
    let mut verdict = evidence.verdict();
    money::weigh(evidence, server, &mut verdict);
    verdict
}

/// Judges one operation. `by_name` is the verdict on its tool's name alone.
fn judge(
    name: &str,
    label: String,
    tool: &Evidence<'_>,
    by_name: &Verdict,
    server: ServerKind,
) -> Operation {
    let operation = Tool { name: name.to_owned(), description: label, ..Tool::default() };
    let mut evidence = Evidence::gather(&operation);
    let verb = evidence.name.verb.clone();
    let is_sure_verb = verb.as_ref().is_some_and(is_sure);
    // "check" and "balance" are also ways to pay.
    let plainly_reads = verb.as_ref().is_some_and(|verb| {
        let is_plain = matches!(verb.word.as_str(), "list" | "search" | "view" | "query")
            || words::is_record(&verb.word)
            || verb.certainty == Certainty::Always
            || is_sure_verb && evidence.name_words.len() > 1;
        verb.reads() && is_plain
    });
    // "trade" is a noun in `daily_trade_volume`, if the label says that it reads.
    evidence.name.might_read |= verb.is_some_and(|verb| {
        verb.certainty < Certainty::Always && evidence.name_words.first() != Some(&verb.word)
    });
    // The tool's name says what the operation acts on: `cancel`, of `orders`.
    let tool_verb = tool.name.verb.as_ref();
    let is_object = |word: &&String| tool_verb.is_none_or(|it| it.word != **word || !is_sure(it));
    evidence.name_words.splice(..0, tool.name_words.iter().filter(is_object).cloned());

    let own = verdict_on(&evidence, server);
    let follows_tool = match tool_verb {
        Some(verb) if verb.category > Category::Other => {
            let is_bound =
                !plainly_reads || verb.certainty == Certainty::Always && !tool.dispatches();
            let stays_unknown = own.category() == Category::Other && tool.dispatches();
            let raises = if stays_unknown {
                by_name.category() >= Category::Destructive
            } else {
                by_name.category() > own.category()
            };
            is_bound && raises
        }
        _ => {
            let acts = is_sure_verb || evidence.description.verb.as_ref().is_some_and(is_sure);
            tool.is_named_to_read() && !acts
        }
    };
    let (verdict, prefix) = if follows_tool { (by_name, "as the tool, ") } else { (&own, "") };
    let reason = verdict.reasons.first().map(|it| format!("{prefix}{it}")).unwrap_or_default();
    Operation { name: name.to_owned(), category: verdict.category(), reason }
}

/// The one argument that chooses an operation, and the operations.
fn find<'t>(tool: &'t Tool, evidence: &Evidence<'_>) -> Option<(&'t str, Vec<Listed<'t>>)> {
    let all = schema::arguments(&tool.input_schema);
    let mut selectors = all.iter().filter(|argument| may_select(argument, evidence));
    let (Some(selector), None) = (selectors.next(), selectors.next()) else { return None };
    // Code, or a second choice such as `mode`, can do what the operation does not say.
    let other_selector = evidence.arguments.selector.as_ref().map(|it| it.argument);
    if evidence.arguments.code.iter().chain(&other_selector).any(|name| *name != selector.name) {
        return None;
    }
    let own_text = selector.note("description").and_then(Value::as_str).unwrap_or_default();
    let mut listed = described(&[&tool.description, own_text], selector.name, &all);
    let choices = selector.choices();
    if !choices.is_empty() {
        let labelled = |choice: &&'t Value| {
            let name = choice.as_str()?;
            let label = listed.iter().find(|(other, _)| *other == name);
            Some((name, label.map(|(_, label)| label.clone()).unwrap_or_default()))
        };
        listed = choices.iter().take(MAX_OPERATIONS).map(labelled).collect::<Option<_>>()?;
    } else if evidence.arguments.code.is_some() {
        return None;
    }
    // An HTTP method does not say what the request is for.
    let is_method = |(name, _): &Listed<'_>| HTTP_METHODS.contains(&name.to_lowercase().as_str());
    let is_http = selector.name.to_lowercase().ends_with("method")
        && listed.iter().filter(|it| is_method(it)).count() > 2;
    (!is_http).then_some((selector.name, listed))
}

fn may_select(argument: &Argument<'_>, evidence: &Evidence<'_>) -> bool {
    let words = words::of_identifier(argument.name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let names_endpoint = matches!(
        words.as_slice(),
        ["api" | "endpoint" | "function" | "tool"]
            | ["api" | "request" | "function" | "tool" | "method", "type" | "kind" | "name"]
    );
    let is_plain = argument.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // Where the name says what is done, an optional `action` is a filter, and a `method` a manner.
    let is_named = evidence.name.verb.as_ref().is_some_and(is_sure) && !evidence.dispatches();
    let only_qualifies = is_named && !argument.required;
    (arguments::names_action(&words) || names_endpoint)
        && is_plain
        && !only_qualifies
        && matches!(argument.kind(), Some("string") | None)
}

/// The operations that some texts list, in the first of three layouts that has any.
fn described<'t>(texts: &[&'t str], selector: &str, all: &[Argument<'_>]) -> Vec<Listed<'t>> {
    let lines = || texts.iter().flat_map(|text| text.lines());
    let mut listed: Vec<_> =
        lines().flat_map(|line| assigned(line, selector)).take(MAX_OPERATIONS).collect();
    if listed.len() < 2 {
        let is_argument = |name: &str| all.iter().any(|argument| argument.name == name);
        let items = lines().filter_map(list_item).filter(|(name, _)| !is_argument(name));
        listed = items.take(MAX_OPERATIONS).collect();
    }
    if listed.len() < 2 {
        listed = lines().flat_map(run_on).take(MAX_OPERATIONS).collect();
    }
    listed
}

/// `- Daily prices (api_type: "daily")`. A line with a brace is an example, unless it is in a list.
fn assigned<'t>(line: &'t str, selector: &str) -> Vec<Listed<'t>> {
    static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"\(?["`]?([A-Za-z0-9_]+)["`]? ?[:=] ?["']([A-Za-z][A-Za-z0-9_.-]*)["']\)?"#)
            .ok()
    });
    let item = without_bullet(line);
    let text = item.unwrap_or(line);
    let found = ASSIGNMENT.iter().flat_map(|pattern| pattern.captures_iter(text));
    let found = found.filter(|it| it.get(1).is_some_and(|name| name.as_str() == selector));
    let found: Vec<_> = found.filter_map(|it| Some((it.get(0)?, it.get(2)?.as_str()))).collect();
    match (found.as_slice(), text.split_once('{')) {
        ([(_, name), ..], Some((label, _))) => {
            Vec::from_iter(item.map(|_| (*name, label.to_owned())))
        }
        ([(whole, name)], None) if item.is_some() => {
            let label = text.replacen(whole.as_str(), "", 1);
            vec![(*name, label.trim_matches([' ', ':', '-']).to_owned())]
        }
        _ => found.iter().map(|(_, name)| (*name, String::new())).collect(),
    }
}

/// `- cancel: Cancels an order`
fn list_item(line: &str) -> Option<Listed<'_>> {
    static ITEM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"^[`*"']*([A-Za-z][A-Za-z0-9_.-]*)[`*"']* *(?:$|[:(–—]|- )(.*)"#).ok()
    });
    let (_, [name, label]) = ITEM.as_ref()?.captures(without_bullet(line)?)?.extract();
    Some((name, label.trim_matches([' ', '*', ')']).to_owned()))
}

/// `Actions: list, create or delete`
fn run_on(line: &str) -> Vec<Listed<'_>> {
    let lower = line.to_ascii_lowercase();
    let openings = ["actions:", "operations:", "methods:", "one of", "action:", "perform:"];
    let start = openings.iter().find_map(|it| Some(lower.find(it)? + it.len()));
    let list = start.and_then(|at| line.get(at..)?.split(". ").next()).unwrap_or_default();
    let items = list.split([',', '|']).flat_map(|item| item.split(" or "));
    let names = items.map(|item| item.trim_matches(|c: char| !c.is_ascii_alphanumeric()));
    let is_name = |name: &&str| !name.is_empty() && !name.contains(char::is_whitespace);
    names.filter(is_name).map(|name| (name, String::new())).collect()
}

fn without_bullet(line: &str) -> Option<&str> {
    let (bullet, rest) = line.trim_start().split_once(' ')?;
    let is_number = bullet.trim_end_matches(['.', ')']).parse::<u16>().is_ok();
    (is_number || matches!(bullet, "-" | "*" | "•" | "+")).then(|| rest.trim())
}
