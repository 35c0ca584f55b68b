//! Finds rules that load, and do not do what their author will think.

mod logic;
mod tools;
mod unworkable;

use super::draft::Draft;
use super::pins::Listing;
use crate::config::{BUILT_IN_ADMIN, Config, Role};
use crate::document::{Diagnostic, Pointer, Reader, Source, suggest};
use crate::policy::{Condition, Policy, Predicate, Rules};
use crate::text::quote;

/// Warnings about each policy of a config, by itself and against a server's tools.
///
/// `sources` are the config's own text, and then each that it included, in the order asked for.
pub fn lint(config: &Config, sources: &[Source], listing: Option<&Listing>) -> Vec<Diagnostic> {
    let mut drafts = sources.iter().filter_map(|source| Draft::parse(source.clone()).ok());
    let Some(own) = drafts.next() else { return Vec::new() };
    let mut diagnostics = Vec::new();
    for (name, policy) in config.policies() {
        let written = own.root.get("policies").and_then(|policies| policies.get(name));
        let included = written.and_then(|node| node.as_str()).and_then(|_| drafts.next());
        let (draft, base) = match &included {
            Some(included) => (included, Pointer::default()),
            None if config.is_bare() => (&own, Pointer::default()),
            None => (&own, Pointer::to("policies").join(name)),
        };
        let mut findings = Findings { draft, base, reader: Reader::new(&draft.source) };
        logic::check(policy, &mut findings);
        unworkable::check(policy, &mut findings);
        powerless_approvers(config, policy, &mut findings);
        if let Some(listing) = listing {
            tools::check(policy, listing, &mut findings);
        }
        diagnostics.extend(findings.reader.finish(Some(())).into_iter().flat_map(|((), all)| all));
    }
    diagnostics
}

/// Warns of each approver who is no admin of the config, or only a viewer. A file with no admins
/// is left alone: it may be served beside a ledger whose config has them.
fn powerless_approvers(config: &Config, policy: &Policy, findings: &mut Findings<'_>) {
    let admins = config.admin_settings().admins;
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

struct Findings<'d> {
    draft: &'d Draft,
    /// Where the policy stands in the draft.
    base: Pointer,
    reader: Reader<'d>,
}

impl Findings<'_> {
    /// Where a name stands in a list as it was written. The loader sorts such lists.
    fn item(&self, list: &Pointer, name: &str) -> Pointer {
        let written = self.draft.root.pointer(&format!("{}{}", self.base.as_str(), list.as_str()));
        let mut items = written.into_iter().flat_map(|list| list.items());
        list.join(items.position(|item| item.as_str().map(str::trim) == Some(name)).unwrap_or(0))
    }

    fn warn(&mut self, at: &Pointer, message: impl Into<String>, help: impl Into<String>) {
        let span = self.draft.locate(&format!("{}{}", self.base.as_str(), at.as_str()));
        self.reader.warning(&span.unwrap_or_default(), message).help(help);
    }
}

/// A predicate's conditions, each with its place.
fn conditions_of(predicate: &Predicate) -> impl Iterator<Item = (Pointer, &Condition)> {
    listed(predicate.rule.join("conditions"), &predicate.conditions)
}

fn listed(list: Pointer, conditions: &[Condition]) -> impl Iterator<Item = (Pointer, &Condition)> {
    conditions.iter().enumerate().map(move |(index, condition)| (list.join(index), condition))
}

/// The predicates that stop a call unless they are false.
fn objections(rules: &Rules) -> impl Iterator<Item = &Predicate> {
    rules.deny_if.iter().chain(&rules.approve_if)
}

#[cfg(test)]
mod tests;
