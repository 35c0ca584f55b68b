//! Rules that trust a note, or a result, further than they can.

use super::{Findings, all_exprs, comparisons, comparisons_of, objections};
use crate::config::Grant;
use crate::document::Pointer;
use crate::policy::{Against, Comparison, Expr, Op, Path, Policy, Rules, Truth, judge_json};
use crate::text::quote;

pub(super) fn check(policy: &Policy, findings: &mut Findings<'_>) {
    for rules in policy.all_rules() {
        missed_notes(rules, findings);
        for (at, expr) in all_exprs(rules) {
            forms(&at, expr, findings);
        }
    }
    let has_use = |rules: &Rules| {
        rules.limits.iter().any(|it| it.refund_on_error)
            || rules.remember.iter().any(|it| it.awaits_success)
    };
    let first = policy.all_rules().flat_map(|rules| &rules.failed_if).next();
    if let Some(predicate) = first.filter(|_| !policy.all_rules().any(has_use)) {
        let message =
            "this changes nothing: no limit has refund_on_error, and no note waits for a result";
        findings.warn(&predicate.rule, message, "add \"refund_on_error\": true to a limit");
    }
}

/// Memory is a caller's own, so a note that only another grant's policy writes is never there.
pub(super) fn check_grants(grants: &[&[Grant]], policy: &Policy, findings: &mut Findings<'_>) {
    for servers in grants.iter().filter(|_| policy.uses_memory) {
        let rules = servers.iter().flat_map(|grant| grant.policy.policy.all_rules());
        let written = Vec::from_iter(rules.flat_map(|it| &it.remember).map(|it| it.name.as_str()));
        for (at, expr) in policy.all_rules().flat_map(all_exprs) {
            let mut read = expr.paths().into_iter().filter_map(Path::note_name);
            if let Some((note, grant)) = read.find(|it| !written.contains(it)).zip(servers.first())
            {
                let (note, grant) = (quote(note), quote(&grant.name));
                let message = format!(
                    "no policy of the grant {grant} remembers {note}, so it is always absent"
                );
                findings.warn(&at, message, "give one grant both policies, with \"servers\"");
            }
        }
    }
}

/// A keyed note is missed if its result is lost, if its key is spelt in another way, or if the
/// memory is full. That must deny a call, and not let one through.
fn missed_notes(rules: &Rules, findings: &mut Findings<'_>) {
    let mut stopping = Vec::from_iter(objections(rules).flat_map(comparisons_of));
    stopping
        .extend(rules.limits.iter().flat_map(|it| comparisons(&it.rule.join("when"), &it.when)));
    stopping
        .extend(rules.history.iter().flat_map(|it| comparisons(&it.rule.join("when"), &it.when)));
    let stopping = stopping.into_iter().map(|found| (found, Truth::False));
    let required = rules.require.iter().flat_map(comparisons_of).map(|found| (found, Truth::True));
    for ((at, comparison), passes_if) in stopping.chain(required) {
        if truth_without_note(comparison) == Some(passes_if) {
            findings.warn(
                &at,
                "a note with a key can be missed, and the call would then get through",
                "require a note that permits, or use a note with no key, which is unknown if it is missed",
            );
        }
    }
}

/// What a comparison of a keyed note gives if that is absent.
fn truth_without_note(Comparison { subject, against, default }: &Comparison) -> Option<Truth> {
    match against {
        _ if !is_keyed_note(subject) => None,
        Against::Value(test) => Some(judge_json(test, default.as_deref().unwrap_or("null"))),
        Against::Expr { op, .. } => (!matches!(op, Op::Neq | Op::NotIn)).then_some(Truth::False),
    }
}

fn is_keyed_note(expr: &Expr) -> bool {
    matches!(expr, Expr::Path(path) if path.note_name().is_some() && !path.steps.is_empty())
}

fn forms(at: &Pointer, expr: &Expr, findings: &mut Findings<'_>) {
    let is_fallback = |part: &Expr| !is_keyed_note(part);
    match expr {
        Expr::First(parts) if parts.iter().skip_while(|it| !is_keyed_note(it)).any(is_fallback) => {
            findings.warn(
                at,
                "a note with a key can be missed, and what follows it would then count",
                "use {\"max\": [...]}, which needs the note",
            );
        }
        Expr::Capture(capture) if !has_anchor(capture.regex.as_str()) => findings.warn(
            at,
            "this pattern has no anchor, and a server may echo text that the caller chose",
            "start it with ^, or with (?m)^ for any line",
        ),
        _ => {}
    }
    expr.parts().iter().for_each(|part| forms(at, part, findings));
}

fn has_anchor(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_ok_and(|pattern| {
        let ends = pattern.properties();
        ends.look_set_prefix().union(ends.look_set_suffix()).contains_anchor()
    })
}
