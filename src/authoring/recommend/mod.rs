//! A policy to start from, drawn from the judgement of each tool.

mod checks;
mod starter;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use starter::starter_tests;
pub(super) use starter::yaml_scalar;

use super::Tool;
use super::risk::{Assessment, Category};
use crate::text::{CURLY_QUOTES, is_invisible, printable_json};

const WRITES_A_MINUTE: u32 = 30;
/// The rate for tools that run something, and for those that are not understood.
const RUNS_A_MINUTE: u32 = 10;

/// Choices that shape a recommendation.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options {
    /// Send Destructive and Financial calls to a person, where they would be denied.
    pub approvals: bool,
}

/// A recommended policy. Displayed or serialized, it is a policy file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recommendation {
    version: String,
    default: String,
    tools: BTreeMap<String, Rules>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Rules {
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    require: Vec<Predicate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_limit: Option<RateLimit>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Deny,
    RequireApproval,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Predicate {
    conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Condition {
    path: String,
    op: String,
    value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct RateLimit {
    max: u32,
    window: String,
    scope: String,
}

impl Recommendation {
    /// Denies by default, and gives each tool the rules of its category.
    pub fn new<'a>(
        tools: impl IntoIterator<Item = (&'a Tool, &'a Assessment)>,
        options: Options,
    ) -> Self {
        let tools = nameable(tools)
            .into_iter()
            .map(|(tool, assessment)| (tool.name.clone(), Rules::new(tool, assessment, options)));
        Self { version: "1".to_owned(), default: "deny".to_owned(), tools: tools.collect() }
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
    tools.sort_by_key(|&(tool, assessment)| (&tool.name, calls_a_minute(assessment.category)));
    tools.dedup_by_key(|(tool, _)| &tool.name);
    tools
}

fn calls_a_minute(category: Category) -> u32 {
    match category {
        Category::Read => u32::MAX,
        Category::Write => WRITES_A_MINUTE,
        Category::Execute | Category::Other => RUNS_A_MINUTE,
        Category::Destructive | Category::Financial => 0,
    }
}

impl Rules {
    fn new(tool: &Tool, assessment: &Assessment, options: Options) -> Self {
        let Assessment { category, severity, flags, .. } = assessment;
        let mut description = format!("{category}, {severity} severity.");
        if !flags.is_empty() {
            description += &format!(" Consider hiding it: {}.", flags.join("; "));
        }
        let rules = Self { description, ..Self::default() };
        let rate_limit = Some(RateLimit {
            max: calls_a_minute(*category),
            window: "minute".to_owned(),
            scope: "grant".to_owned(),
        });
        let stopped = |rules: Self, danger: &str| {
            let (action, outcome) = if options.approvals {
                (Action::RequireApproval, "a person must approve each call")
            } else {
                (Action::Deny, "it is not allowed")
            };
            let reason = format!("This tool can {danger}, so {outcome}.");
            Self { action: Some(action), reason: Some(reason), ..rules }
        };
        match category {
            Category::Read => rules,
            Category::Write | Category::Other => Self { rate_limit, ..rules },
            Category::Execute => Self {
                allowed_args: checks::allowed_args(&tool.input_schema),
                require: checks::predicates(&tool.input_schema),
                rate_limit,
                ..rules
            },
            Category::Destructive => stopped(rules, "destroy data"),
            Category::Financial => stopped(rules, "move money"),
        }
    }
}
