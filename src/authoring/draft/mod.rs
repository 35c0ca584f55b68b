//! A policy or a config as its author wrote it: where each rule stands, and edits that keep the rest.

mod grant;
mod inline;
mod part;
mod shelf;
mod splice;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::grant::{NewGrant, token_sha256};
pub use self::inline::Inlined;
pub use self::shelf::Shelf;
pub use self::tokens::{Holder, Holders};
use super::pins::Listing;
use super::recommend::can_name;
use crate::document::{Diagnostic, Diagnostics, Member, Node, Reader, Source, Value};
use crate::policy::{Action, Limit, Mode, Policy, Rules};
use crate::text::quote;

/// What [`Treatment::Limit`] gives a tool that has no `rate_limit` yet.
const FIRST_RATE: &str = "10/minute";

/// The text of a policy, and its tree.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) source: Source,
    pub(super) root: Node,
}

/// What a policy does with a tool, before it looks at the arguments.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Treatment {
    /// It may be called.
    Allow,
    /// It may be called, up to a `rate_limit`.
    Limit,
    /// Every call waits for a person.
    Approve,
    /// It may not be called.
    Deny,
    /// It is named in `hide`.
    Hide,
}

/// How a policy treats one tool, and by which rule.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Standing {
    /// What the policy does with the tool.
    pub treatment: Treatment,
    /// The rule that says so, as a JSON Pointer.
    pub rule: String,
    /// Its `rate_limit` in words, if that is its treatment.
    pub rate: Option<String>,
    /// How many other rules a call must pass, those of `all_tools` included.
    pub other_rules: usize,
    /// How many more only watch, since they are in shadow mode.
    pub shadow_rules: usize,
    /// Whether the whole policy is in shadow mode, so that none of this is enforced.
    pub shadow: bool,
}

/// Why an edit cannot be made. The text is as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The policy does not load.
    #[error("the policy has errors: mend them first")]
    Invalid(#[from] Diagnostics),
    /// The name would be read as a glob or a list, or cannot be seen.
    #[error("no policy can name just {}", quote(.0))]
    Name(String),
    /// This rule, which is not the tool's own, stands in the way.
    #[error("{0} decides this, and covers other tools too: change that rule in the text")]
    Shared(String),
    /// The config has a grant or an admin of this name.
    #[error("the name {} is taken already", quote(.0))]
    Taken(String),
    /// The edit would have changed more than was meant.
    #[error("this part of the text is shared by a YAML alias, or laid out oddly: edit it by hand")]
    Layout,
}

impl Draft {
    /// Reads JSON or YAML, which need not be a valid policy yet.
    pub fn parse(source: Source) -> Result<Self, Diagnostics> {
        Ok(Self { root: source.parse()?, source })
    }

    /// The text, without a byte order mark.
    pub fn text(&self) -> &str {
        self.source.text()
    }

    /// As [`Policy::load`].
    pub fn policy(&self) -> Result<(Policy, Vec<Diagnostic>), Diagnostics> {
        let mut reader = Reader::new(&self.source);
        let policy = Policy::read(&mut reader, &self.root);
        reader.finish(policy)
    }

    /// The tools that `tools` names, not by a glob, in the order of the text.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        let entries = self.root.get("tools").into_iter().flat_map(Node::members);
        entries.flat_map(|entry| entry.key.split(',')).map(str::trim).filter(|name| can_name(name))
    }

    /// The bytes of the text that a JSON Pointer names, with their key.
    pub fn locate(&self, pointer: &str) -> Option<Range<usize>> {
        locate(&self.root, pointer)
    }

    /// Gives one tool a treatment. Only `hide`, and the `action`, `reason` and `rate_limit` of the
    /// tool's own entry, can change: every other rule, comment and space stays as it was written.
    pub fn treat(&self, tool: &str, treatment: Treatment) -> Result<Self, EditError> {
        self.treat_with(tool, treatment, &mut Shelf::default())
    }

    /// As [`Self::treat`], but what the edit takes out goes on the tool's shelf, and what the shelf
    /// has for this treatment comes back.
    pub fn treat_with(
        &self,
        tool: &str,
        treatment: Treatment,
        shelf: &mut Shelf,
    ) -> Result<Self, EditError> {
        let (mut draft, mut kept) = (self.clone(), shelf.clone());
        if Standing::of(&self.policy()?.0, tool).treatment == treatment {
            return Ok(draft);
        }
        if !can_name(tool) {
            return Err(EditError::Name(tool.into()));
        }
        if treatment == Treatment::Hide {
            draft.hide(tool)?;
        } else {
            draft.reveal(tool)?;
            if Standing::of(&draft.policy()?.0, tool).treatment != treatment {
                draft.write_entry(tool, treatment, &mut kept)?;
            }
        }
        match Standing::of(&draft.policy()?.0, tool) {
            standing if standing.treatment == treatment => {
                *shelf = kept;
                Ok(draft)
            }
            standing => Err(EditError::Shared(standing.rule)),
        }
    }

    /// Gives one tool these rules, which are JSON, in place of its own entry, and stops hiding it by
    /// name. Every other rule stays as it was written.
    pub fn set_rules(&self, tool: &str, rules: &str) -> Result<Self, EditError> {
        if !can_name(tool) {
            return Err(EditError::Name(tool.into()));
        }
        let rules = Source::new("rules", rules).parse()?;
        let mut draft = self.clone();
        draft.reveal(tool)?;
        let entry = draft.add_entry(tool)?;
        for at in (0..draft.at(&entry)?.members().len()).rev() {
            draft.remove(&entry, at)?;
        }
        for Member { key, node, .. } in rules.members() {
            draft.insert(&entry, None, Some(key), node.value.clone())?;
        }
        draft.policy()?;
        Ok(draft)
    }

    /// Pins these tools as the listing has them. One that it lacks loses its pin.
    pub fn pin<'t>(
        &self,
        listing: &Listing,
        tools: impl IntoIterator<Item = &'t str>,
    ) -> Result<Self, EditError> {
        let mut draft = self.clone();
        draft.set_if_absent(&[], "pins", Value::Object(Vec::new()))?;
        let pin = |tool| {
            let mut hashes = Vec::from_iter(listing.hashes_of(tool).into_iter().map(Value::String));
            let value = match hashes.len() {
                0 | 1 => hashes.pop(),
                _ => Some(Value::List(
                    hashes.into_iter().map(|value| Node { span: 0..0, value }).collect(),
                )),
            };
            (tool, value)
        };
        draft.set_all(&["pins"], tools.into_iter().map(pin).collect())?;
        Ok(draft)
    }

    fn hide(&mut self, tool: &str) -> Result<(), EditError> {
        if self.root.get("hide").is_none() {
            let default = self.root.members().iter().position(|member| member.key == "default");
            self.insert(&[], default, Some("hide"), Value::List(Vec::new()))?;
        }
        self.insert(&["hide"], None, None, Value::String(tool.into()))
    }

    fn reveal(&mut self, tool: &str) -> Result<(), EditError> {
        let is_tool = |item: &Node| item.as_str().is_some_and(|name| name.trim() == tool);
        while let Some(at) = self.root.get("hide").and_then(|n| n.items().iter().position(is_tool))
        {
            self.remove(&["hide"], at)?;
            if self.root.get("hide").and_then(|n| self.text().get(n.span.clone())) == Some("[]") {
                self.unset(&[], "hide")?;
            }
        }
        Ok(())
    }

    /// Gives the tool an entry if it has none, and returns the path to it.
    fn add_entry<'t>(&mut self, tool: &'t str) -> Result<[&'t str; 2], EditError> {
        self.set_if_absent(&[], "tools", Value::Object(Vec::new()))?;
        self.set_if_absent(&["tools"], tool, Value::Object(Vec::new()))?;
        Ok(["tools", tool])
    }

    fn write_entry(
        &mut self,
        tool: &str,
        treatment: Treatment,
        shelf: &mut Shelf,
    ) -> Result<(), EditError> {
        let entry = self.add_entry(tool)?;
        shelf.take(self, &entry, "reason")?;
        match treatment {
            Treatment::Approve => self.set(&entry, "action", "require_approval")?,
            Treatment::Deny | Treatment::Hide => self.set(&entry, "action", "deny")?,
            Treatment::Limit => {
                shelf.put_back(self, &entry, "rate_limit")?;
                self.set_if_absent(&entry, "rate_limit", Value::String(FIRST_RATE.into()))?;
                self.unset(&entry, "action")?;
            }
            Treatment::Allow => {
                shelf.take(self, &entry, "rate_limit")?;
                self.unset(&entry, "action")?;
            }
        }
        shelf.put_back(self, &entry, "reason")
    }
}

impl Standing {
    /// How the policy treats this tool, as if the policy were enforced.
    pub fn of(policy: &Policy, tool: &str) -> Self {
        let shadow = policy.mode == Mode::Shadow;
        let (permit, entries) = match policy.permit(tool) {
            Ok(permitted) => permitted,
            Err(denial) => {
                let rule = denial.rule.unwrap_or_default().as_str().to_owned();
                let is_hidden = rule.starts_with("/hide/");
                let treatment = if is_hidden { Treatment::Hide } else { Treatment::Deny };
                return Self {
                    treatment,
                    rule,
                    rate: None,
                    other_rules: 0,
                    shadow_rules: 0,
                    shadow,
                };
            }
        };
        let asking = entries.iter().find(|rules| rules.action == Some(Action::RequireApproval));
        let (treatment, rule, rate) = match (asking, entries.iter().find_map(|it| own_rate(it))) {
            (Some(rules), _) => (Treatment::Approve, rules.rule.join("action"), None),
            (None, Some(Limit { rule, max, window, .. })) => {
                (Treatment::Limit, rule.clone(), Some(format!("{max} per {window}")))
            }
            (None, None) => (Treatment::Allow, permit, None),
        };
        let modes = || entries.iter().flat_map(|rules| rule_modes(rules));
        let shadow_rules = modes().filter(|mode| *mode == Mode::Shadow).count();
        let other_rules = (modes().count() - shadow_rules).saturating_sub(rate.is_some().into());
        Self { treatment, rule: rule.as_str().into(), rate, other_rules, shadow_rules, shadow }
    }
}

/// As [`Draft::locate`], for a pointer that starts at `node`.
pub(super) fn locate(mut node: &Node, pointer: &str) -> Option<Range<usize>> {
    let mut start = 0;
    for step in pointer.strip_prefix('/')?.split('/') {
        let step = step.replace("~1", "/").replace("~0", "~");
        if let Some(member) = node.members().iter().find(|member| member.key == step) {
            node = &member.node;
            start = member.key_span.start;
        } else {
            node = node.items().get(step.parse::<usize>().ok()?)?;
            start = node.span.start;
        }
    }
    Some(start..node.span.end.max(start))
}

/// The `rate_limit` of a tool's own rules. One from `all_tools` applies to every tool, and is
/// ignored.
fn own_rate(rules: &Rules) -> Option<&Limit> {
    let rate = rules.limits.iter().find(|it| it.counter.is_none() && it.mode == Mode::Enforce);
    rate.filter(|_| rules.rule.as_str() != "/all_tools").map(|limit| &**limit)
}

/// The mode of each rule of an entry.
fn rule_modes(rules: &Rules) -> impl Iterator<Item = Mode> {
    let predicates = rules.require.iter().chain(&rules.deny_if).chain(&rules.approve_if);
    (predicates.map(|predicate| predicate.mode))
        .chain(rules.limits.iter().map(|limit| limit.mode))
        .chain(rules.history.iter().map(|history| history.mode))
        .chain(rules.allowed_args.first().map(|_| rules.mode))
}
