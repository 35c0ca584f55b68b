//! A policy to start from, drawn from the judgement of each tool.

mod cap;
mod checks;
mod operations;
mod rules;
mod starter;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(super) use cap::Cap;
pub use cap::{Budget, BudgetError};
use rules::{Action, Condition, Predicate, RateLimit, Rules};
pub use starter::starter_tests;
pub(super) use starter::yaml_scalar;

use super::Tool;
use super::risk::{Assessment, Category};
use crate::text::{CURLY_QUOTES, is_invisible, printable_json};

const WRITES_A_MINUTE: u32 = 30;
const RUNS_A_MINUTE: u32 = 10;

/// Choices that shape a recommendation.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options {
    /// Send Destructive, Financial and Other calls to a person, where they would be denied.
    pub approvals: bool,
    /// Let the Financial tools that can be capped spend this much between them.
    pub budget: Option<Budget>,
}

/// A recommended policy. Displayed or serialized, it is a policy file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recommendation {
    version: String,
    default: String,
    tools: BTreeMap<String, Rules>,
}

impl Recommendation {
    /// Denies by default, and gives each tool the rules of its category.
    pub fn new<'a>(
        tools: impl IntoIterator<Item = (&'a Tool, &'a Assessment)>,
        options: Options,
    ) -> Self {
        let tools = nameable(tools)
            .into_iter()
            .map(|(tool, assessment)| (tool.name.clone(), rules_of(tool, assessment, options)));
        Self { version: "1".to_owned(), default: "deny".to_owned(), tools: tools.collect() }
    }

    /// Whether no call of a tool goes through, even with a person's consent.
    pub(super) fn denies(&self, tool: &str) -> bool {
        self.tools.get(tool).is_none_or(|rules| matches!(rules.action, Some(Action::Deny)))
    }

    /// Whether no call of a tool goes through by itself.
    pub(super) fn stops(&self, tool: &str) -> bool {
        self.tools.get(tool).is_none_or(|rules| rules.action.is_some())
    }
}

impl fmt::Display for Recommendation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?;
        writeln!(f, "{}", printable_json(&json))
    }
}

/// Whether a name, as a key of `tools`, means that tool and no other, and can be seen to.
///
/// The language has no escapes: `*` would make it a glob and `,` a list, whose items are trimmed.
pub(super) fn can_name(name: &str) -> bool {
    !name.is_empty()
        && name == name.trim()
        && !name.starts_with(CURLY_QUOTES)
        && !name.contains(|c| c == '*' || c == ',' || is_invisible(c))
}

/// The tools that a policy can name, by name; of several with one name, the riskiest.
fn nameable<'a>(
    tools: impl IntoIterator<Item = (&'a Tool, &'a Assessment)>,
) -> Vec<(&'a Tool, &'a Assessment)> {
    let mut tools: Vec<_> = tools.into_iter().filter(|(tool, _)| can_name(&tool.name)).collect();
    tools.sort_by_key(|&(tool, assessment)| {
        let allows_part = assessment.operations.is_some() || assessment.cap.is_some();
        (&tool.name, calls_a_minute(assessment.category), allows_part)
    });
    tools.dedup_by_key(|(tool, _)| &tool.name);
    tools
}

fn calls_a_minute(category: Category) -> u32 {
    match category {
        Category::Read => u32::MAX,
        Category::Write => WRITES_A_MINUTE,
        Category::Execute => RUNS_A_MINUTE,
        Category::Other | Category::Destructive | Category::Financial => 0,
    }
}

fn rules_of(tool: &Tool, assessment: &Assessment, options: Options) -> Rules {
    let Assessment { category, severity, flags, reasons, .. } = assessment;
    let mut description = format!("{category}, {severity} severity.");
    if let Some(reason) = reasons.first().filter(|_| category.is_stopped()) {
        description += &format!(" Why: {reason}.");
    }
    if !flags.is_empty() {
        description += &format!(" Consider hiding it: {}.", flags.join("; "));
    }
    let by_operation = assessment.operations.as_ref();
    let rules = by_operation
        .and_then(|all| operations::rules(tool, all, options))
        .or_else(|| Cap::offer(tool, assessment)?.rules(options));
    Rules { description, ..rules.unwrap_or_else(|| rules_of_category(tool, *category, options)) }
}

fn rules_of_category(tool: &Tool, category: Category, options: Options) -> Rules {
    let rate_limit = Some(RateLimit::a_minute(calls_a_minute(category)));
    let stopped = |danger: &str| {
        let (action, outcome) = if options.approvals {
            (Action::RequireApproval, "a person must approve each call")
        } else {
            (Action::Deny, "it is not allowed")
        };
        let reason = format!("{danger}, so {outcome}.");
        Rules { action: Some(action), reason: Some(reason), ..Rules::default() }
    };
    match category {
        Category::Read => Rules::default(),
        Category::Write => Rules { rate_limit, ..Rules::default() },
        Category::Execute => Rules {
            allowed_args: checks::allowed_args(&tool.input_schema),
            require: checks::predicates(&tool.input_schema),
            rate_limit,
            ..Rules::default()
        },
        Category::Other => stopped("Nothing shows that this tool is harmless"),
        Category::Destructive => stopped("This tool can destroy data"),
        Category::Financial => stopped("This tool can move money"),
    }
}
