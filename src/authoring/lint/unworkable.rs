//! Rules that load and can never do their job, because of another rule or a missing one.

use std::collections::BTreeSet;

use super::Findings;
use crate::Number;
use crate::authoring::solve::{Solver, ToolConstraints};
use crate::policy::{
    ApprovalTerms, Decision, Glob, History, HistoryKind, Increment, Per, Policy, Quantifier, Rules,
};
use crate::text::quote;

pub(super) fn check(policy: &Policy, findings: &mut Findings<'_>) {
    for rules in policy.all_rules() {
        approval(policy, rules, findings);
        limits(rules, findings);
        repeats(policy, rules, findings);
        rules.history.iter().for_each(|rule| history(policy, rule, findings));
    }
    let patterns = policy.files().flat_map(|file| file.tool_names.patterns());
    let names = patterns.filter_map(|pattern| pattern.glob.literal());
    for tool in BTreeSet::from_iter(names) {
        conflicting_entries(policy, tool, findings);
    }
}

/// The globs of the tools that an entry applies to.
fn globs_of<'p>(policy: &'p Policy, rules: &'p Rules) -> impl Iterator<Item = &'p Glob> {
    policy.files().flat_map(move |file| {
        let is_own = |owner: usize| file.tools.get(owner).is_some_and(|it| it.rule == rules.rule);
        file.tool_names.patterns().filter(move |it| is_own(it.owner)).map(|it| &it.glob)
    })
}

fn approval(policy: &Policy, rules: &Rules, findings: &mut Findings<'_>) {
    let Some(terms) = &rules.approval else { return };
    let at = rules.rule.join("approval");
    // A rule in shadow mode counts: its author has not forgotten to ask.
    let asks = |entry: &Rules| entry.approval_rule().is_some() || !entry.approve_if.is_empty();
    let meets = |other: &Rules| {
        let [ours, theirs] = [rules, other].map(|it| Vec::from_iter(globs_of(policy, it)));
        let overlaps = |glob: &&Glob| theirs.iter().any(|it| glob.overlap(it).is_some());
        ours.is_empty() || theirs.is_empty() || ours.iter().any(overlaps)
    };
    if !asks(rules) && !policy.all_rules().any(|other| asks(other) && meets(other)) {
        let message = "these terms are never used: no rule asks a person about these tools";
        findings.warn(&at, message, "add \"action\": \"require_approval\", or an approve_if");
    } else if terms.wait > Some(terms.expires.unwrap_or(ApprovalTerms::DEFAULT_EXPIRES)) {
        let message = "the request expires before this wait is over";
        findings.warn(&at.join("wait"), message, "wait less, or let it expire later");
    }
}

fn limits(rules: &Rules, findings: &mut Findings<'_>) {
    for limit in &rules.limits {
        // A `max` of zero is a way to say "never".
        if matches!(limit.increment, Increment::Fixed(amount) if amount > limit.max)
            && limit.max > Number::ZERO
        {
            let message = "one call adds more than this limit's max, so every call is denied";
            findings.warn(&limit.rule, message, "raise max, or lower increment");
        }
        let allowed = rules.allowed_args.iter().find(|it| it.object.steps.is_empty());
        let mut excepted = limit.per.iter().flat_map(|per| &per.except);
        if excepted.any(|name| allowed.is_some_and(|it| !it.keys.contains(name))) {
            let message = "one of these is not in allowed_args, so no call has it";
            findings.warn(&limit.rule.join("per_except"), message, "name a whole argument");
        }
        let mut solver = Solver::default();
        let applies = solver.all_true(&limit.when, Quantifier::Some);
        if solver.find(&applies, &[]).is_impossible() {
            let message = "these conditions can never all be true";
            findings.warn(
                &limit.rule.join("when"),
                message,
                "for either one, put them under \"any\"",
            );
        }
    }
}

/// Under `per: args`, an argument that the server ignores would make each call a new one.
fn repeats(policy: &Policy, rules: &Rules, findings: &mut Findings<'_>) {
    let is_closed = |entry: &Rules| entry.allowed_args.iter().any(|it| it.object.steps.is_empty());
    let globs = Vec::from_iter(globs_of(policy, rules));
    let has_closed_entry = |glob: &&Glob| {
        let permit = glob.literal().map(|tool| policy.permit(tool));
        permit
            .is_some_and(|permit| permit.ok().is_none_or(|(_, all)| all.into_iter().any(is_closed)))
    };
    if is_closed(rules) || !globs.is_empty() && globs.iter().all(has_closed_entry) {
        return;
    }
    for limit in rules.limits.iter().filter(|it| it.per.as_ref().is_some_and(Per::is_whole_call)) {
        let message = "a caller can make the same call look new by adding any argument";
        findings.warn(&limit.rule.join("per"), message, "give the tool \"allowed_args\"");
    }
}

fn history(policy: &Policy, history: &History, findings: &mut Findings<'_>) {
    let is_denied = |tool: &String| !tool.contains('*') && policy.permit(tool).is_err();
    let is_denied_by_default = |tool: &String| is_denied(tool) && !policy.names_tool(tool);
    let needs_itself = |tool: &String| {
        let entries = policy.permit(tool).into_iter().flat_map(|(_, entries)| entries);
        let mut rules = entries.flat_map(|entry| &entry.history);
        !tool.contains('*') && history.when.is_empty() && rules.any(|it| it.rule == history.rule)
    };
    let at = history.rule.join("tools");
    match history.kind {
        HistoryKind::OnlyAfter if !history.asks => {
            if history.tools.iter().all(|tool| is_denied(tool) || needs_itself(tool)) {
                let message = "no call of these tools can come first, so this rule always denies";
                findings.warn(
                    &at,
                    message,
                    "name a tool that the policy permits without this rule",
                );
            }
        }
        HistoryKind::OnlyAfter | HistoryKind::NotAfter => {
            for tool in history.tools.iter().filter(|tool| is_denied_by_default(tool)) {
                let message = format!("the policy permits no tool {}", quote(tool));
                findings.warn(&findings.item(&at, tool), message, "check its spelling");
            }
        }
    }
}

/// Warns if each entry that matches a tool lets some call through, and together they let none.
fn conflicting_entries(policy: &Policy, tool: &str, findings: &mut Findings<'_>) {
    let mut solver = Solver::default();
    let tool_rules = ToolConstraints::new(&mut solver, policy, tool);
    let mut is_closed = |entries: &[&Rules]| {
        let is_theirs = |rule: &str| {
            entries.iter().any(|entry| rule.starts_with(&format!("{}/", entry.rule.as_str())))
        };
        let denials = tool_rules
            .constraints
            .iter()
            .filter(|constraint| constraint.decision == Decision::Deny);
        let theirs = denials.filter(|constraint| is_theirs(constraint.rule.as_str()));
        solver.find(&Vec::from_iter(theirs.map(|it| it.clause.clone())), &[]).is_impossible()
    };
    if let [_, .., last] = tool_rules.entries.as_slice()
        && is_closed(&tool_rules.entries)
        && !tool_rules.entries.iter().any(|entry| is_closed(&[entry]))
    {
        let rules = Vec::from_iter(tool_rules.entries.iter().map(|entry| entry.rule.as_str()));
        let message = format!("no call of {} can pass all of {}", quote(tool), rules.join(" and "));
        findings.warn(&last.rule, message, "a call must pass every entry that matches its tool");
    }
}
