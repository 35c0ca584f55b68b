//! What a policy asks of one call of one tool when no limit has been used, as clauses.

use super::atom::Atom;
use super::{Clause, Solver};
use crate::document::Pointer;
use crate::policy::{
    Action, ApprovalTerms, Decision, Increment, Limit, Mode, Policy, Quantifier, Rules,
};

/// The rules in force for one tool. Those in shadow mode decide nothing, and are left out.
#[derive(Default)]
pub(crate) struct ToolConstraints<'p> {
    /// The entries that apply; none if the tool is denied by its name.
    pub(crate) entries: Vec<&'p Rules>,
    pub(crate) constraints: Vec<Constraint>,
}

/// One thing that a rule asks of a call. A call that does not satisfy `clause` gets `decision`, or worse.
pub(crate) struct Constraint {
    pub(crate) rule: Pointer,
    pub(crate) decision: Decision,
    pub(crate) clause: Clause,
    /// Whether it asks for approval, in an entry that has `by: user`.
    pub(crate) asks_user: bool,
}

impl<'p> ToolConstraints<'p> {
    pub(crate) fn new(solver: &mut Solver<'p>, policy: &'p Policy, tool: &str) -> Self {
        let mut tool_rules = Self::default();
        match policy.permit(tool) {
            Ok((_, entries)) => tool_rules.entries = entries,
            Err(denial) => {
                tool_rules.add(&denial.rule.unwrap_or_default(), Decision::Deny, Vec::new())
            }
        }
        for rules in tool_rules.entries.clone() {
            let earlier = tool_rules.constraints.len();
            tool_rules.add_rules(solver, rules);
            for own in tool_rules.constraints.iter_mut().skip(earlier) {
                own.asks_user = own.decision == Decision::Approve && rules.is_approved_by_user();
            }
        }
        if ApprovalTerms::of(&tool_rules.entries).has_no_approver() {
            tool_rules
                .constraints
                .iter_mut()
                .for_each(|constraint| constraint.decision = Decision::Deny);
        }
        // Limits that share a counter charge it the largest of their amounts.
        let limits: Vec<_> = tool_rules.limits().collect();
        let counter = |limit| counter_of(limit, tool);
        for &limit in &limits {
            if let Some(per) = limit.per.as_ref().filter(|per| !per.is_whole_call()) {
                let mut clause = solver.some_false(&limit.when);
                clause.push(solver.literal(Atom::HasKey(per)));
                tool_rules.add(&limit.rule, Decision::Deny, clause);
            }
            for &charge in limits.iter().filter(|other| counter(other) == counter(limit)) {
                let mut clause = solver.some_false(&limit.when);
                if charge.rule != limit.rule {
                    clause.extend(solver.some_false(&charge.when));
                }
                match &charge.increment {
                    Increment::Fixed(amount) if *amount <= limit.max => continue,
                    Increment::Fixed(_) => {}
                    Increment::From(expr) => {
                        clause.push(solver.literal(Atom::Fits(expr, limit.max)))
                    }
                }
                tool_rules.add(&limit.rule, Decision::Deny, clause);
            }
        }
        tool_rules
    }

    pub(crate) fn limits(&self) -> impl Iterator<Item = &'p Limit> {
        let limits = self.entries.iter().flat_map(|rules| &rules.limits);
        limits.map(|limit| &**limit).filter(|limit| limit.mode == Mode::Enforce)
    }

    /// What holds of the calls that get something milder than `decision`.
    pub(crate) fn milder_than(&self, decision: Decision) -> Vec<Clause> {
        let constraints =
            self.constraints.iter().filter(|constraint| constraint.decision >= decision);
        constraints.map(|constraint| constraint.clause.clone()).collect()
    }

    fn add_rules(&mut self, solver: &mut Solver<'p>, rules: &'p Rules) {
        // Every field is named, so that a new kind of rule cannot be overlooked here.
        let Rules {
            rule,
            action,
            reason: _,
            mode: _,
            allowed_args,
            require,
            deny_if,
            approve_if,
            limits: _,
            history: _,
            approval: _,
            file: _,
            failed_if: _,
            remember: _,
            forget: _,
        } = rules;
        for allowed in allowed_args {
            let clause = vec![solver.literal(Atom::OnlyKeys(allowed))];
            self.add(&rule.join("allowed_args"), Decision::Deny, clause);
        }
        for predicate in require.iter().filter(|predicate| predicate.mode == Mode::Enforce) {
            for clause in solver.all_true(&predicate.conditions, Quantifier::Every) {
                self.add(&predicate.rule, Decision::Deny, clause);
            }
        }
        for (predicates, decision) in [(deny_if, Decision::Deny), (approve_if, Decision::Approve)] {
            for predicate in predicates.iter().filter(|predicate| predicate.mode == Mode::Enforce) {
                self.add(&predicate.rule, decision, solver.some_false(&predicate.conditions));
            }
        }
        if *action == Some(Action::RequireApproval) {
            self.add(&rule.join("action"), Decision::Approve, Vec::new());
        }
    }

    fn add(&mut self, rule: &Pointer, decision: Decision, clause: Clause) {
        self.constraints.push(Constraint {
            rule: rule.clone(),
            decision,
            clause,
            asks_user: false,
        });
    }
}

/// A `rate_limit` counts under the name of the tool.
pub(crate) fn counter_name<'a>(limit: &'a Limit, tool: &'a str) -> &'a str {
    limit.counter.as_deref().unwrap_or(tool)
}

/// Equal for the limits of one tool that share their counters.
pub(crate) fn counter_of<'a>(limit: &'a Limit, tool: &'a str) -> impl PartialEq + 'a {
    let per = limit.per.as_ref().map(|per| &per.identity);
    (counter_name(limit, tool), limit.scope, limit.window, per)
}
