//! The decision: which rules a message meets, and in what order.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::access::Listed;
use super::condition::{self, Quantifier};
use super::ruling::sentence;
use super::{
    Action, AppliedLimit, ApprovalTerms, Call, Condition, ConditionTrace, Effect, HiddenToolReply,
    History, Increment, Limit, Mode, Policy, Predicate, RuleTrace, Rules, Ruling, Tracer, Truth,
    Verdict, Who,
};
use crate::document::Pointer;
use crate::mcp::{Message, MessageKind};
use crate::text::quote;

impl Policy {
    /// Judges a message as if the policy were enforced. Its own `mode` is for the caller to apply.
    pub(crate) fn judge<'a>(
        &self,
        message: &Message<'a>,
        caller: impl Into<Who<'a>>,
        tracer: &mut Tracer,
    ) -> Verdict {
        let ruling = match &message.kind {
            MessageKind::Protocol | MessageKind::TaskList => return Ruling::allow(None).into(),
            MessageKind::Tool { name, arguments } => match self.permit(name) {
                Ok((permit, entries)) => {
                    let call = Call { arguments: *arguments, caller: caller.into() };
                    let mut verdict = CallEvaluator::run(permit, &entries, call, tracer);
                    if !verdict.is_denied() {
                        verdict.marks = self.history_index.remembering(name, call);
                        verdict.voids = self.history_index.voiding(name);
                    }
                    return verdict;
                }
                Err(denial) => denial,
            },
            MessageKind::Resource(uri) => self.resource(uri),
            MessageKind::Prompt(name) => self.prompt(name),
            MessageKind::Listen(uris) => {
                let denial = uris.iter().map(|uri| self.resource(uri)).find(|r| !r.allows());
                denial.unwrap_or(Ruling::allow(None))
            }
            MessageKind::Other => {
                let method = message.method.as_deref().unwrap_or_default();
                self.listed(self.methods.of_name(method), "method", method)
            }
        };
        if let Some(rule) = &ruling.rule {
            let effect = if ruling.allows() { Effect::Pass } else { Effect::Deny };
            tracer.record(|| RuleTrace::new(rule, effect, Mode::Enforce));
        }
        ruling.into()
    }

    /// All that depends on a tool's name alone: the rule that permits it and the entries that
    /// apply to it, in order, or the denial.
    pub(crate) fn permit(&self, name: &str) -> Result<(Pointer, Vec<&Rules>), Ruling> {
        let matches = self.tool_names.matches(name);
        let is_key = matches.iter().any(|found| found.is_exact && found.is_literal);
        let hidden = self.hide.matches(name).into_iter().find(|found| found.is_exact || !is_key);
        if let Some(found) = hidden {
            return Err(self.deny_hidden(Pointer::to("hide").join(found.owner), name));
        }

        let mut entries = Vec::with_capacity(2);
        entries.extend(self.all_tools.iter().filter(|_| self.except.first_exact(name).is_none()));
        let (mut permit, mut variant_of) = (None, None);
        for patterns in matches.chunk_by(|a, b| a.owner == b.owner) {
            let Some(rules) = patterns.first().and_then(|found| self.tools.get(found.owner)) else {
                continue;
            };
            if !patterns.iter().any(|found| found.is_exact) {
                variant_of = variant_of.or(Some(rules).filter(|_| !is_key));
                continue;
            }
            entries.push(rules);
            let is_named = patterns.iter().any(|found| found.is_exact && found.is_literal);
            if is_named || matches!(rules.action, Some(Action::Allow | Action::RequireApproval)) {
                permit = permit.or(Some(&rules.rule));
            }
        }

        let denial = if permit.is_none() && !self.allows_by_default {
            Ruling::unnamed("tool", name)
        } else if let Some(rules) = variant_of {
            let reason = format!(
                "{} differs from a tool in the policy only in case or spacing",
                quote(name)
            );
            Ruling::deny(Some(rules.rule.clone()), &reason, "Use the exact name.")
        } else if let Some(rules) = entries.iter().find(|rules| rules.action == Some(Action::Deny))
        {
            let rule = rules.rule.join("action");
            match &rules.reason {
                Some(reason) => Ruling::forbid(Some(rule), reason),
                None => Ruling::not_allowed(rule, "tool", name),
            }
        } else if let Some(rule) =
            self.hide_denied.then(|| rule_denying_every_call(&entries)).flatten()
        {
            Ruling::not_allowed(rule.clone(), "tool", name)
        } else {
            return Ok((permit.cloned().unwrap_or_else(|| Pointer::to("default")), entries));
        };
        match denial.rule.clone().filter(|_| self.hide_denied) {
            Some(rule) => Err(self.deny_hidden(rule, name)),
            None => Err(denial),
        }
    }

    fn deny_hidden(&self, rule: Pointer, name: &str) -> Ruling {
        let hidden_reply = if self.allows_by_default {
            HiddenToolReply::Unknown
        } else {
            HiddenToolReply::Unnamed
        };
        let ruling = Ruling::forbid(Some(rule), &format!("the tool {} is hidden", quote(name)));
        Ruling { hidden_reply: Some(hidden_reply), ..ruling }
    }

    pub(super) fn resource(&self, uri: &str) -> Ruling {
        self.listed(self.resources.of_uri(uri), "resource", uri)
    }

    pub(super) fn prompt(&self, name: &str) -> Ruling {
        self.listed(self.prompts.of_name(name), "prompt", name)
    }

    fn listed(&self, listed: Listed, noun: &str, name: &str) -> Ruling {
        let section = || Pointer::to(&format!("{noun}s"));
        match listed {
            Listed::Allowed(index) => Ruling::allow(Some(section().join("allow").join(index))),
            Listed::Denied(index) => {
                Ruling::not_allowed(section().join("deny").join(index), noun, name)
            }
            Listed::Unlisted if self.allows_by_default => {
                Ruling::allow(Some(Pointer::to("default")))
            }
            Listed::Unlisted => Ruling::unnamed(noun, name),
            Listed::Ambiguous(flaw) => {
                let reason = format!("the URI {} has {flaw}", quote(name));
                Ruling::deny(Some(section()), &reason, "Send it in its plain form.")
            }
        }
    }
}

/// A rule that denies every call, whatever its arguments and whenever it comes.
fn rule_denying_every_call<'p>(entries: &[&'p Rules]) -> Option<&'p Pointer> {
    let predicates = entries.iter().flat_map(|rules| &rules.deny_if);
    let predicates = predicates.filter(|p| p.mode == Mode::Enforce && p.conditions.is_empty());
    let limits = entries.iter().flat_map(|rules| &rules.limits).filter(|limit| {
        let never_fits = match limit.increment {
            Increment::Fixed(amount) => amount > limit.max,
            Increment::From(_) => limit.max == 0.into(),
        };
        limit.mode == Mode::Enforce && limit.when.is_empty() && never_fits
    });
    predicates.map(|predicate| &predicate.rule).chain(limits.map(|limit| &limit.rule)).next()
}

/// Takes a permitted call through the stages that look at its arguments. A denial breaks off.
struct CallEvaluator<'a> {
    call: Call<'a>,
    verdict: Verdict,
    tracer: &'a mut Tracer,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Stage {
    Require,
    DenyIf,
    ApproveIf,
}

impl<'a> CallEvaluator<'a> {
    fn run(permit: Pointer, entries: &[&Rules], call: Call<'a>, tracer: &'a mut Tracer) -> Verdict {
        tracer.record(|| {
            RuleTrace::new(&permit, Effect::Pass, Mode::Enforce).note("permits the tool")
        });
        let terms = ApprovalTerms::of(entries);
        let verdict = Verdict { terms, ..Ruling::allow(Some(permit)).into() };
        let mut evaluator = Self { call, verdict, tracer };
        if evaluator.stages(entries).is_break() {
            evaluator.verdict.limits.clear();
            evaluator.verdict.checks.clear();
        }
        evaluator.verdict
    }

    fn stages(&mut self, entries: &[&Rules]) -> ControlFlow<()> {
        for rules in entries {
            self.allowed_args(rules)?;
        }
        for predicate in entries.iter().flat_map(|rules| &rules.require) {
            self.predicate(predicate, Stage::Require)?;
        }
        for predicate in entries.iter().flat_map(|rules| &rules.deny_if) {
            self.predicate(predicate, Stage::DenyIf)?;
        }
        for history in entries.iter().flat_map(|rules| &rules.history) {
            self.history(history);
        }
        for limit in entries.iter().flat_map(|rules| &rules.limits) {
            self.limit(limit)?;
        }
        for rules in entries {
            if rules.action == Some(Action::RequireApproval) {
                let rule = rules.rule.join("action");
                self.tracer.record(|| RuleTrace::new(&rule, Effect::Approve, Mode::Enforce));
                let reason = rules.reason.as_deref().unwrap_or("every call of this tool does");
                self.object(Ruling::approve(rule, reason), Mode::Enforce)?;
            }
            for predicate in &rules.approve_if {
                self.predicate(predicate, Stage::ApproveIf)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn allowed_args(&mut self, rules: &Rules) -> ControlFlow<()> {
        let Some(allowed) = &rules.allowed_args else { return ControlFlow::Continue(()) };
        let mut names = self.call.arguments.into_iter().flat_map(|arguments| arguments.members());
        let extra = names.find(|(name, _)| !allowed.iter().any(|allowed| allowed == name));
        let rule = || rules.rule.join("allowed_args");
        let Some((name, _)) = extra else {
            self.tracer.record(|| RuleTrace::new(&rule(), Effect::Pass, Mode::Enforce));
            return ControlFlow::Continue(());
        };
        let allowed = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
        let reason = format!("the argument {} is not allowed (allowed: {allowed})", quote(&name));
        self.tracer.record(|| RuleTrace::new(&rule(), Effect::Deny, Mode::Enforce).note(&reason));
        self.object(Ruling::reject(rule(), &reason), Mode::Enforce)
    }

    fn predicate(&mut self, predicate: &Predicate, stage: Stage) -> ControlFlow<()> {
        let Predicate { rule, conditions, on_deny, mode } = predicate;
        let (quantifier, passes_if) = match stage {
            Stage::Require => (Quantifier::Every, Truth::True),
            Stage::DenyIf | Stage::ApproveIf => (Quantifier::Some, Truth::False),
        };
        let call = self.call;
        let truth = condition::all(conditions, call, quantifier);
        let effect = match stage {
            _ if truth == passes_if => Effect::Pass,
            Stage::ApproveIf => Effect::Approve,
            Stage::Require | Stage::DenyIf => Effect::Deny,
        };
        let traces = || trace_all(conditions, call, quantifier);
        self.tracer
            .record(|| RuleTrace { conditions: traces(), ..RuleTrace::new(rule, effect, *mode) });
        if effect == Effect::Pass {
            return ControlFlow::Continue(());
        }
        let reason = explain(truth, on_deny.as_deref(), traces);
        let ruling = if effect == Effect::Approve { Ruling::approve } else { Ruling::reject };
        self.object(ruling(rule.clone(), &reason), *mode)
    }

    fn history(&mut self, history: &Arc<History>) {
        let call = self.call;
        self.tracer.record(|| RuleTrace {
            conditions: trace_all(&history.when, call, Quantifier::Some),
            ..RuleTrace::new(&history.rule, Effect::Skip, Mode::Enforce)
        });
        if condition::all(&history.when, call, Quantifier::Some) != Truth::False {
            self.verdict.checks.push(history.clone());
        }
    }

    fn limit(&mut self, limit: &Arc<Limit>) -> ControlFlow<()> {
        let call = self.call;
        let trace = |effect| RuleTrace {
            conditions: trace_all(&limit.when, call, Quantifier::Some),
            ..RuleTrace::new(&limit.rule, effect, limit.mode)
        };
        if condition::all(&limit.when, call, Quantifier::Some) == Truth::False {
            self.tracer.record(|| trace(Effect::Skip));
            return ControlFlow::Continue(());
        }
        let amount = match &limit.increment {
            Increment::Fixed(amount) => Ok(*amount),
            Increment::From(product) => product.amount(call).map_err(|obstacle| {
                format!(
                    "a limit charges {product}, which takes numbers above zero, but got {obstacle}"
                )
            }),
        };
        match amount {
            Ok(amount) => {
                self.tracer.record(|| trace(Effect::Skip).note("not counted"));
                self.verdict.limits.push(AppliedLimit { limit: limit.clone(), amount });
                ControlFlow::Continue(())
            }
            Err(reason) => {
                self.tracer.record(|| trace(Effect::Deny).note(&reason));
                self.object(Ruling::reject(limit.rule.clone(), &reason), limit.mode)
            }
        }
    }

    fn object(&mut self, ruling: Ruling, mode: Mode) -> ControlFlow<()> {
        self.verdict.object(ruling, mode);
        if self.verdict.is_denied() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn trace_all(
    conditions: &[Condition],
    call: Call<'_>,
    quantifier: Quantifier,
) -> Vec<ConditionTrace> {
    conditions.iter().map(|condition| condition.trace(call, quantifier)).collect()
}

/// Why a predicate stops a call: its `on_deny`, or else its conditions. If it is unknown, the
/// conditions are always given, since `on_deny` cannot tell the agent that a type was wrong.
fn explain(
    truth: Truth,
    on_deny: Option<&str>,
    traces: impl Fn() -> Vec<ConditionTrace>,
) -> String {
    let deciding_conditions = || {
        let traces = traces().into_iter().filter(|trace| trace.truth == truth);
        traces.map(|trace| trace.to_string()).collect::<Vec<_>>().join(", and ")
    };
    match (truth, on_deny) {
        (Truth::Unknown, Some(own)) => {
            format!("{} It cannot be told whether {}", sentence(own), deciding_conditions())
        }
        (Truth::Unknown, None) => format!("it cannot be told whether {}", deciding_conditions()),
        (_, Some(own)) => own.into(),
        (Truth::False, None) => format!("it is required that {}", deciding_conditions()),
        (Truth::True, None) => Some(deciding_conditions())
            .filter(|all| !all.is_empty())
            .unwrap_or("a rule covers every call".into()),
    }
}
