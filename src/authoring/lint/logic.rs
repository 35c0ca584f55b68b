//! What can be told from a policy alone.

use regex_syntax::hir::Look;

use super::{Findings, comparisons_of, objections};
use crate::authoring::solve::{Clause, Solver};
use crate::policy::{Action, Against, Comparison, Mode, Policy, Quantifier, Rules, TestKind};

pub(super) fn check(policy: &Policy, findings: &mut Findings<'_>) {
    for rules in policy.all_rules() {
        contradictions(rules, findings);
        for (at, condition) in rules.require.iter().flat_map(comparisons_of) {
            if is_unanchored(condition) {
                findings.warn(
                    &at.join("value"),
                    "this pattern allows any text that merely contains a match",
                    "put it between ^ and $; write .*$ if any ending will do",
                );
            }
        }
    }
    let entries =
        policy.files().flat_map(|file| file.tools.iter().enumerate().map(move |it| (file, it)));
    for (file, (index, rules)) in entries.filter(|(_, (_, rules))| has_checks(rules)) {
        let mut names = file.tool_names.patterns().filter(|pattern| pattern.owner == index);
        let stopped_by = |name: &str| policy.permit(name).err()?.rule;
        let stops =
            names.try_fold(None, |_, pattern| stopped_by(pattern.glob.literal()?).map(Some));
        let denies = (rules.action == Some(Action::Deny)).then(|| rules.rule.join("action"));
        if let Some(stop) = denies.or(stops.flatten()) {
            let message =
                format!("these rules can never fire: {} denies every call first", stop.as_str());
            findings.warn(&rules.rule, message, "remove them, or that rule");
        }
    }
}

fn has_checks(rules: &Rules) -> bool {
    rules.require.len() + objections(rules).count() + rules.limits.len() + rules.history.len() > 0
}

/// Warns of predicates that no call can satisfy or set off. Only what the solver proves is reported.
fn contradictions<'p>(rules: &'p Rules, findings: &mut Findings<'_>) {
    let mut solver = Solver::<'p>::default();
    let mut passed = Vec::<Clause>::new();
    for predicate in rules.require.iter().filter(|predicate| predicate.mode == Mode::Enforce) {
        let holds = solver.all_true(&predicate.conditions, Quantifier::Every);
        if solver.find(&holds, &passed).is_impossible() {
            let message = "no call can satisfy this, so every call is denied";
            return findings.warn(&predicate.rule, message, "a call must pass every require");
        }
        passed.extend(holds);
    }
    for predicate in objections(rules) {
        let fires = solver.all_true(&predicate.conditions, Quantifier::Some);
        if solver.find(&fires, &[]).is_impossible() {
            let help = "all must be true at once: for either one, put them under \"any\"";
            findings.warn(&predicate.rule, "these conditions can never all be true", help);
        } else if solver.find(&fires, &passed).is_impossible() {
            let message =
                "this can never fire: an earlier rule stops every call that it is true of";
            findings.warn(&predicate.rule, message, "remove it, or loosen that rule");
        }
        if predicate.mode == Mode::Enforce
            && rules.deny_if.iter().any(|it| it.rule == predicate.rule)
        {
            passed.push(solver.some_false(&predicate.conditions));
        }
    }
}

fn is_unanchored(condition: &Comparison) -> bool {
    let Against::Value(test) = &condition.against else { return false };
    let TestKind::Regex(regex) = &test.kind else { return false };
    regex_syntax::parse(regex.as_str()).is_ok_and(|pattern| {
        let ends = pattern.properties();
        !ends.look_set_prefix().contains(Look::Start) || !ends.look_set_suffix().contains(Look::End)
    })
}
