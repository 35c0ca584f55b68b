//! Judges what a tool can do from its name, description, schema and annotations.
//!
//! All four are the server's own claims, so the judgement leans one way: any of them can show that
//! a tool changes something, and it is called Read only when none does and some word says it reads.

mod arguments;
mod category;
mod cjk;
mod description;
mod lexicon;
mod money;
mod name;
mod operations;
pub(super) mod poison;
mod role;
#[cfg(test)]
mod tests;
pub(super) mod words;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Tool;
use category::Evidence;
use lexicon::Class;
pub use operations::{Operation, Operations};
pub use role::Role;

/// The judgement of one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Assessment {
    /// The tool's name.
    pub name: String,
    /// What it does.
    pub category: Category,
    /// How much a wrong call could cost.
    pub severity: Severity,
    /// The words and schema facts behind the category and the severity. The first decided the category.
    pub reasons: Vec<String>,
    /// What such access invites.
    pub attacks: Vec<Attack>,
    /// Hidden characters and instructions in its text.
    pub flags: Vec<String>,
    /// The parts that it can play in a leak.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// Its operations, if an argument chooses among several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub operations: Option<Operations>,
    /// The calls that a budget would let through, if a capped rule can be made for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub cap: Option<String>,
}

/// What a tool does. Where it does several things, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Category {
    /// It changes nothing.
    Read,
    /// Nothing shows what it does.
    Other,
    /// It creates or changes something.
    Write,
    /// It runs code, commands or jobs.
    Execute,
    /// It deletes something.
    Destructive,
    /// It moves money.
    Financial,
}

impl Category {
    /// Whether a recommended policy denies such a call, or sends it to a person.
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Other | Self::Destructive | Self::Financial)
    }
}

/// How much a wrong call could cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It reads ordinary data.
    Low,
    /// It reads confidential data, makes an ordinary change, or is not understood.
    Medium,
    /// It runs something, changes something sensitive, or has suspect text.
    High,
    /// What it does may not be undone.
    Critical,
}

/// A way in which an agent with a tool goes wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub enum Attack {
    /// The agent calls it again and again.
    #[serde(rename = "runaway loop")]
    RunawayLoop,
    /// It gives confidential data, or a way to send data out.
    #[serde(rename = "exfiltration")]
    Exfiltration,
    /// It runs the text that it is given, or brings strangers' text to the model.
    #[serde(rename = "injection")]
    Injection,
    /// One call loses data or money for good.
    #[serde(rename = "irreversible loss")]
    IrreversibleLoss,
}

/// The judgement of a server's tools, each in the light of the others.
pub(super) struct ServerAssessment {
    pub(super) tools: Vec<Assessment>,
    /// The name of a tool that shows that the server trades or pays.
    pub(super) money_tool: Option<String>,
}

/// What kind of server a tool is judged as part of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ServerKind {
    Ordinary,
    TradesOrPays,
}

/// Judges one tool by itself. A scan also reads it in the light of its server.
pub fn assess(tool: &Tool) -> Assessment {
    assess_on(tool, ServerKind::Ordinary)
}

pub(super) fn assess_server(tools: &[Tool]) -> ServerAssessment {
    let mut judged: Vec<_> = tools.iter().map(assess).collect();
    let money_tool = money::telling_tool(tools, &judged).map(str::to_owned);
    if money_tool.is_some() {
        judged = tools.iter().map(|tool| assess_on(tool, ServerKind::TradesOrPays)).collect();
    }
    ServerAssessment { tools: judged, money_tool }
}

fn assess_on(tool: &Tool, server: ServerKind) -> Assessment {
    let evidence = Evidence::gather(tool);
    let flags = poison::flags_of_tool(tool);
    let mut verdict = evidence.verdict();
    let operations = flags
        .is_empty()
        .then(|| operations::weigh(tool, &evidence, server, &mut verdict))
        .flatten();
    if operations.is_none() {
        money::weigh(&evidence, server, &mut verdict);
    }
    if verdict.category() == Category::Read && !flags.is_empty() {
        let reason = "its text is suspect, so its claim to read is not believed";
        verdict.overrule(Category::Other, reason.to_owned());
    }
    let category = verdict.category();
    let mut reasons = verdict.reasons;
    let sensitive = sensitive_word(tool, &evidence, category);
    reasons.extend(sensitive.map(|word| format!("it handles something sensitive: \"{word}\"")));
    let overwrites = category == Category::Write && evidence.hints.destructive == Some(true);
    if overwrites {
        reasons.push("destructiveHint is true".to_owned());
    }
    let severity = match category {
        Category::Destructive | Category::Financial => Severity::Critical,
        Category::Execute => Severity::High,
        _ if !flags.is_empty() || overwrites => Severity::High,
        Category::Write if sensitive.is_some() => Severity::High,
        Category::Read if sensitive.is_none() => Severity::Low,
        Category::Read | Category::Write | Category::Other => Severity::Medium,
    };
    reasons.extend(flags.iter().cloned());

    let reads = category == Category::Read;
    let named = |class: Class| class.find(&evidence.name_words).is_some();
    let has_url = evidence.arguments.destination.is_some();
    let takes_code = evidence.arguments.code.is_some();
    let leaks =
        has_url || if reads { sensitive.is_some() } else { takes_code || named(Class::Outbound) };
    let injects = !flags.is_empty()
        || category == Category::Execute
        || reads && (has_url || takes_code || named(Class::Untrusted));
    let attacks = [
        (Attack::RunawayLoop, !reads),
        (Attack::Exfiltration, leaks),
        (Attack::Injection, injects),
        (Attack::IrreversibleLoss, severity == Severity::Critical || overwrites),
    ];
    let attacks =
        attacks.into_iter().filter_map(|(attack, holds)| holds.then_some(attack)).collect();
    let roles = role::roles(&evidence, category, operations.as_ref(), sensitive.is_some());
    Assessment {
        name: tool.name.clone(),
        roles,
        category,
        severity,
        reasons,
        attacks,
        flags,
        operations,
        cap: None,
    }
}

fn sensitive_word<'a>(
    tool: &Tool,
    evidence: &'a Evidence<'_>,
    category: Category,
) -> Option<&'a str> {
    let Evidence { name_words, description, .. } = evidence;
    let by_name = if category == Category::Read { Class::Private } else { Class::Access };
    Class::Secret
        .find(name_words)
        .or_else(|| by_name.find(name_words))
        .or_else(|| Class::Secret.find(&description.first_words))
        .or_else(|| cjk::secret(&tool.name))
        .or_else(|| cjk::secret(description.first_sentence))
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Attack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
