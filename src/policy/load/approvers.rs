//! Warns of tools whose calls nobody could approve.

use std::collections::BTreeSet;

use crate::document::{Node, Reader};
use crate::policy::{ApprovalTerms, Policy, Rules};
use crate::text::quote;

/// Looking for globs that overlap takes the square of their number.
const MAX_COMPARED_GLOBS: usize = 64;

/// Tries each name in `tools`, and a name from the overlap of each two globs. A tool that this
/// misses is still denied, with the reason, when it is called.
pub(super) fn check(reader: &mut Reader<'_>, policy: &Policy, node: &Node) {
    if policy.all_rules().filter(|rules| names_approvers(rules)).count() < 2 {
        return;
    }
    let patterns = || policy.files().flat_map(|it| it.tool_names.patterns()).map(|it| &it.glob);
    let globs = patterns().filter(|glob| glob.literal().is_none()).take(MAX_COMPARED_GLOBS);
    let overlaps = Vec::from_iter(globs);
    let overlaps = overlaps.iter().flat_map(|a| overlaps.iter().filter_map(|b| a.overlap(b)));
    let literals = BTreeSet::from_iter(patterns().filter_map(|glob| glob.literal()));

    let mut reported = BTreeSet::new();
    for tool in literals.into_iter().map(String::from).chain(overlaps) {
        let Ok((_, mut entries)) = policy.permit(&tool) else { continue };
        let can_ask = entries.iter().any(|rules| rules.approval_rule().is_some());
        entries.retain(|rules| names_approvers(rules));
        let rules = Vec::from_iter(entries.iter().map(|rules| rules.rule.as_str())).join(" and ");
        if can_ask
            && ApprovalTerms::of(&entries).has_no_approver()
            && reported.insert(rules.clone())
        {
            let last = entries.last().map(|rules| rules.rule.as_str());
            let own = last.and_then(|rule| rule.strip_prefix(policy.root.as_str()));
            let place = own.and_then(|rule| node.pointer(rule)?.pointer("/approval/approvers"));
            let place = place.or(node.get("extends"));
            let message = format!(
                "nobody can approve {}, so it is denied: {rules} have no approver in common",
                quote(&tool)
            );
            reader
                .warning(&place.unwrap_or(node).span, message)
                .help("an approver must be in the list of every entry that matches the tool");
        }
    }
}

fn names_approvers(rules: &Rules) -> bool {
    rules
        .approval
        .as_ref()
        .is_some_and(|terms| terms.approvers.is_some() && !terms.has_no_approver())
}
