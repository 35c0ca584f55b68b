//! Reads a tool in the light of a server that trades or pays.
//!
//! There "start" may start to trade, and no list of words has every way to say so. So the burden is
//! turned round: a tool that changes something must show that it leaves money alone.

use super::category::{Evidence, Verdict, is_sure};
use super::lexicon::Class;
use super::{Assessment, Category, ServerKind, words};
use crate::authoring::Tool;

/// The name of a tool that shows that a server trades or pays: one that is Financial by itself, or
/// the second that is about markets or payments.
pub(super) fn telling_tool<'t>(tools: &'t [Tool], judged: &[Assessment]) -> Option<&'t str> {
    let financial = tools.iter().zip(judged).find(|(_, it)| it.category == Category::Financial);
    let is_about_markets = |tool: &&Tool| {
        let opening = tool.description.trim_start().split(['.', '\n']).next().unwrap_or_default();
        Class::Market.find(&words::of_identifier(&tool.name)).is_some()
            || Class::Market.find(&words::of_sentence(opening)).is_some()
    };
    let tool = financial.map(|(tool, _)| tool);
    Some(&tool.or_else(|| tools.iter().filter(is_about_markets).nth(1))?.name)
}

pub(super) fn weigh(evidence: &Evidence<'_>, server: ServerKind, verdict: &mut Verdict) {
    let category = verdict.category();
    if server == ServerKind::Ordinary || category == Category::Financial {
        return;
    }
    let shown = match category {
        Category::Read => doubt_of_reading(evidence),
        _ => what_is_at_stake(evidence),
    };
    if let Some(fact) = shown {
        verdict.add(Category::Financial, format!("its server trades or pays, and {fact}"));
    } else if matches!(category, Category::Write | Category::Execute)
        && !leaves_money_alone(evidence, category)
    {
        let reason = "its server trades or pays, and nothing shows that it leaves money alone";
        verdict.overrule(Category::Other, reason.to_owned());
    }
}

/// Why a tool that seems to read may well trade.
fn doubt_of_reading(evidence: &Evidence<'_>) -> Option<String> {
    let Evidence { name_words, arguments, description, .. } = evidence;
    if evidence.claims_read_only() {
        return None;
    }
    if let Some(switch) = arguments.trial_switch {
        return Some(format!("its argument \"{switch}\" shows that it can act"));
    }
    if evidence.is_named_to_read() {
        return None;
    }
    // Elsewhere these verbs only give an answer.
    let is_exchange = |word: &&String| matches!(word.as_str(), "convert" | "return" | "give");
    if let Some(verb) = name_words.iter().find(is_exchange) {
        return Some(format!("its name has \"{verb}\""));
    }
    let is_report = name_words.last().is_some_and(|noun| Class::Report.has(noun))
        && description.verb.as_ref().is_some_and(|verb| verb.reads() && is_sure(verb));
    arguments.size.filter(|_| !is_report).map(|size| format!("it requires \"{size}\""))
}

/// What shows that a change bears on money, or on how the server trades or charges.
fn what_is_at_stake(evidence: &Evidence<'_>) -> Option<String> {
    let Evidence { name_words, name, arguments, description, .. } = evidence;
    let is_stake = |word: &&String| Class::Stake.has(word) || Class::Money.has(word);
    let simulates = Class::Simulation.find(name_words).is_some();
    let is_verb = |word: &String| name.verb.as_ref().is_some_and(|verb| verb.word == *word);
    let is_control = |word: &&String| !simulates && Class::Control.has(word) && !is_verb(word);
    if let Some(word) = name_words.iter().find(|word| is_stake(word) || is_control(word)) {
        return Some(format!("its name has \"{word}\""));
    }
    // A backtest speaks of orders and balances that are not real.
    let counts = |word: &&String| if simulates { *word == "live" } else { is_stake(word) };
    if let Some(word) = description.first_words.iter().find(counts) {
        return Some(format!("its description says \"{word}\""));
    }
    let is_real = |name: &&str| {
        !simulates || words::of_identifier(name).iter().any(|it| it == "live" || it == "cost")
    };
    arguments.stake.filter(is_real).map(|argument| format!("it takes \"{argument}\""))
}

fn leaves_money_alone(evidence: &Evidence<'_>, category: Category) -> bool {
    let Evidence { name_words, description, .. } = evidence;
    Class::Simulation.find(name_words).is_some()
        || Class::Simulation.find(&description.first_words).is_some()
        || category == Category::Write && Class::Sideline.find(name_words).is_some()
}
