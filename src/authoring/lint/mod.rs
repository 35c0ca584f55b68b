//! Finds rules that load, and do not do what their author will think.

mod logic;
mod notes;
mod tools;
mod unread;
mod unworkable;

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{Draft, locate};
use super::pins::Listing;
use crate::config::{BUILT_IN_ADMIN, Config, Grant, Role};
use crate::document::{Diagnostic, Node, Pointer, Reader, Source, suggest};
use crate::policy::{Comparison, Condition, ConditionKind, Expr, Policy, Predicate, Rules};
use crate::text::quote;

/// Warnings about each policy of a config, by itself and against a server's tools.
///
/// `sources` are the config's own text, and then each file that it included.
pub fn lint(config: &Config, sources: &[Source], listing: Option<&Listing>) -> Vec<Diagnostic> {
    let drafts = Vec::from_iter(sources.iter().map(|source| Draft::parse(source.clone()).ok()));
    let Some(Some(own)) = drafts.first() else { return Vec::new() };
    let drafts =
        BTreeMap::from_iter(drafts.iter().flatten().rev().map(|it| (it.source.name(), it)));
    let written = own.root.get("policies").map_or(&[][..], Node::members);
    let written = BTreeMap::from_iter(written.iter().map(|member| (&*member.key, &member.node)));
    let mut holders = BTreeMap::<&str, Vec<&[Grant]>>::new();
    for servers in config.grants.chunk_by(|a, b| a.name == b.name) {
        for policy in BTreeSet::from_iter(servers.iter().map(|it| &*it.policy.name)) {
            holders.entry(policy).or_default().push(servers);
        }
    }

    let (mut diagnostics, mut seen) = (Vec::new(), BTreeSet::new());
    for (name, policy) in config.policies() {
        let included = |file: &Policy| {
            let draft = drafts.get(&**file.source.as_ref()?)?;
            Some(Text::new(draft, &draft.root, file.root.clone()))
        };
        let mut texts = Vec::from_iter(policy.files().filter_map(included));
        let node = written.get(name).copied().unwrap_or(&own.root);
        texts.push(Text::new(own, node, Pointer::default()));

        let mut findings = Findings(texts);
        logic::check(policy, &mut findings);
        notes::check(policy, &mut findings);
        notes::check_grants(holders.get(name).map_or(&[], Vec::as_slice), policy, &mut findings);
        unworkable::check(policy, &mut findings);
        powerless_approvers(config, policy, &mut findings);
        if let Some(listing) = listing {
            tools::check(policy, listing, &mut findings);
        }
        let found = findings.0.into_iter().flat_map(|text| text.reader.finish(Some(())));
        // Several policies may extend one file.
        let is_fresh = |it: &Diagnostic| seen.insert((it.span.end, it.to_string()));
        diagnostics.extend(found.flat_map(|((), all)| all).filter(is_fresh));
    }
    diagnostics
}

/// Warns of each approver who is no admin of the config, or only a viewer. A file with no admins
/// is left alone: it may be served beside a ledger whose config has them.
fn powerless_approvers(config: &Config, policy: &Policy, findings: &mut Findings<'_>) {
    let admins = &config.admin.admins;
    let known = || admins.iter().map(|admin| admin.name.as_str()).chain([BUILT_IN_ADMIN]);
    for rules in policy.all_rules().filter(|_| !admins.is_empty()) {
        let list = rules.rule.join("approval").join("approvers");
        for name in rules.approval.iter().flat_map(|terms| terms.approvers.iter().flatten()) {
            let at = findings.item(&list, name);
            if !known().any(|admin| admin == name) {
                let message = format!("there is no admin called {}", quote(name));
                findings.warn(&at, message, suggest(name, known()));
            } else if admins.iter().any(|admin| admin.name == *name && admin.role == Role::Viewer) {
                let message = format!("{} is a viewer, and cannot approve", quote(name));
                findings.warn(&at, message, "give them the role \"approver\"");
            }
        }
    }
}

/// The texts that one policy is written in. An extended file comes before the one that extends it.
struct Findings<'d>(Vec<Text<'d>>);

struct Text<'d> {
    /// The policy, in its draft.
    node: &'d Node,
    /// What the rules of this text are reported under.
    root: Pointer,
    reader: Reader<'d>,
}

impl<'d> Text<'d> {
    fn new(draft: &'d Draft, node: &'d Node, root: Pointer) -> Self {
        Self { node, root, reader: Reader::new(&draft.source) }
    }

    fn has(&self, rule: &Pointer) -> bool {
        self.place_of(rule).is_some_and(|place| self.node.pointer(place).is_some())
    }

    /// The pointer into `node` for a rule of the policy, if the rule is in this text.
    fn place_of<'r>(&self, rule: &'r Pointer) -> Option<&'r str> {
        rule.as_str().strip_prefix(self.root.as_str()).filter(|inside| inside.starts_with('/'))
    }
}

impl Findings<'_> {
    /// Where a name stands in a list as it was written. The loader sorts such lists.
    fn item(&self, list: &Pointer, name: &str) -> Pointer {
        let written = self.0.iter().find_map(|it| it.node.pointer(it.place_of(list)?));
        let mut items = written.into_iter().flat_map(|list| list.items());
        list.join(items.position(|item| item.as_str().map(str::trim) == Some(name)).unwrap_or(0))
    }

    fn warn(&mut self, at: &Pointer, message: impl Into<String>, help: impl Into<String>) {
        if let Some((place, text)) = self.0.iter_mut().find_map(|it| Some((it.place_of(at)?, it))) {
            let span = locate(text.node, place).unwrap_or_default();
            text.reader.warning(&span, message).help(help);
        }
    }
}

/// The comparisons among a predicate's conditions, each with its place.
fn comparisons_of(predicate: &Predicate) -> Vec<(Pointer, &Comparison)> {
    comparisons(&predicate.rule.join("conditions"), &predicate.conditions)
}

/// The comparisons in a list of conditions, those inside `any` and `all` included.
fn comparisons<'p>(list: &Pointer, conditions: &'p [Condition]) -> Vec<(Pointer, &'p Comparison)> {
    let each = conditions.iter().enumerate().flat_map(|(index, it)| match &it.kind {
        ConditionKind::Compare(comparison) => vec![(list.join(index), comparison)],
        ConditionKind::During(_) => Vec::new(),
        ConditionKind::Any(members) => comparisons(&list.join(index).join("any"), members),
        ConditionKind::All(members) => comparisons(&list.join(index).join("all"), members),
    });
    each.collect()
}

/// Every comparison of an entry, with its place.
fn all_comparisons(rules: &Rules) -> Vec<(Pointer, &Comparison)> {
    let mut all =
        Vec::from_iter(rules.predicates().chain(&rules.failed_if).flat_map(comparisons_of));
    all.extend(rules.limits.iter().flat_map(|it| comparisons(&it.rule.join("when"), &it.when)));
    all.extend(rules.history.iter().flat_map(|it| comparisons(&it.rule.join("when"), &it.when)));
    all.extend(rules.remember.iter().flat_map(|it| comparisons(&it.rule.join("when"), &it.when)));
    all
}

/// Every expression that an entry evaluates for its own tools' calls, with its place.
fn all_exprs(rules: &Rules) -> Vec<(Pointer, &Expr)> {
    let mut all = Vec::new();
    for (at, comparison) in all_comparisons(rules) {
        all.extend(comparison.exprs().map(|expr| (at.clone(), expr)));
    }
    for limit in &rules.limits {
        all.extend(limit.exprs().map(|(key, expr)| (limit.rule.join(key), expr)));
    }
    for note in &rules.remember {
        all.extend(note.exprs().map(|(key, expr)| (note.rule.join(key), expr)));
    }
    all.extend(rules.forget.iter().filter_map(|it| Some((it.rule.join("key"), it.key.as_ref()?))));
    all
}

/// The predicates that stop a call unless they are false.
fn objections(rules: &Rules) -> impl Iterator<Item = &Predicate> {
    rules.deny_if.iter().chain(&rules.approve_if)
}

#[cfg(test)]
mod tests;
