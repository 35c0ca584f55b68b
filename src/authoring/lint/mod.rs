//! Finds rules that load, and do not do what their author will think.

mod logic;
mod tools;

use super::draft::Draft;
use super::pins::Listing;
use crate::config::BUILT_IN_ADMIN;
use crate::config::Config;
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
        unknown_approvers(config, policy, &mut findings);
        if let Some(listing) = listing {
            tools::check(policy, listing, &mut findings);
        }
        diagnostics.extend(findings.reader.finish(Some(())).into_iter().flat_map(|((), all)| all));
    }
    diagnostics
}

/// A file with no admins may be served beside a ledger whose config has them.
fn unknown_approvers(config: &Config, policy: &Policy, findings: &mut Findings<'_>) {
    let admins = config.admin_settings().admins;
    let known = || admins.iter().map(|admin| admin.name.as_str()).chain([BUILT_IN_ADMIN]);
    for rules in policy.all_rules().filter(|_| !admins.is_empty()) {
        let approvers = rules.approval.iter().flat_map(|terms| terms.approvers.iter().flatten());
        for (index, name) in
            approvers.enumerate().filter(|(_, it)| !known().any(|ours| ours == *it))
        {
            let at = rules.rule.join("approval").join("approvers").join(index);
            findings.warn(
                &at,
                format!("there is no admin called {}", quote(name)),
                suggest(name, known()),
            );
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
