//! The decision: which rules a message meets, and in what order.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::condition::{self, Quantifier};
use super::permit::Files;
use super::ruling::sentence;
use super::{
    Action, AppliedLimit, ApprovalTerms, Call, Condition, ConditionTrace, Context, Decision,
    Effect, History, Increment, Limit, Mode, Path, Per, Policy, Predicate, RuleTrace, Rules,
    Ruling, Tracer, Truth, Verdict,
};
use crate::Timestamp;
use crate::document::Pointer;
use crate::mcp::{Message, MessageKind};

/// How many openings and closings of its periods are tried for a time at which a rule passes.
const MAX_PERIOD_CHANGES: usize = 16;

impl Policy {
    /// Judges a message as if the policy were enforced. Its own `mode` is for the caller to apply.
    pub(crate) fn judge(
        &self,
        message: &Message<'_>,
        context: &Context<'_>,
        tracer: &mut Tracer,
    ) -> Verdict {
        let by_name = |files| match &message.kind {
            MessageKind::Protocol | MessageKind::TaskList | MessageKind::Tool { .. } => {
                Ruling::allow(None)
            }
            MessageKind::Resource(uri) => self.resource(files, uri),
            MessageKind::Prompt(name) => self.prompt(files, name),
            MessageKind::Listen(uris) => {
                let denial = uris.iter().map(|uri| self.resource(files, uri)).find(|r| !r.allows());
                denial.unwrap_or(Ruling::allow(None))
            }
            MessageKind::Other => self.method(files, message.method.as_deref().unwrap_or_default()),
        };
        if let MessageKind::Tool { name, arguments } = &message.kind {
            return self.judge_call(name, Call { arguments: *arguments, context }, tracer);
        }
        let ruling = by_name(Files::Enforced);
        trace_ruling(&ruling, Mode::Enforce, tracer);
        let shadow = self.has_watching_file().then(|| by_name(Files::All));
        let shadow = shadow.filter(|shadow| ruling.allows() && !shadow.allows());
        shadow.iter().for_each(|shadow| trace_ruling(shadow, Mode::Shadow, tracer));
        Verdict { shadow, ..ruling.into() }
    }

    /// [`Self::judge`], for a call of a tool.
    pub(crate) fn judge_call(&self, tool: &str, call: Call<'_>, tracer: &mut Tracer) -> Verdict {
        let (permit, mut entries) = match self.permit(tool) {
            Ok(permitted) => permitted,
            Err(denial) => {
                trace_ruling(&denial, Mode::Enforce, tracer);
                return denial.into();
            }
        };
        let mut shadow = None;
        match self.has_watching_file().then(|| self.permit_under(Files::All, tool)) {
            Some(Ok((_, all))) => entries = all,
            Some(Err(denial)) => {
                trace_ruling(&denial, Mode::Shadow, tracer);
                shadow = Some(denial);
            }
            None => {}
        }
        let mut verdict = CallEvaluator::run(self, permit, &entries, call, tracer);
        verdict.shadow = shadow.or(verdict.shadow);
        if self.uses_memory {
            self.add_memory_use(&mut verdict, tool, &entries, call, tracer);
        }
        if !verdict.is_denied() {
            verdict.marks = self.history_index.remembering(tool, call);
            verdict.voids = self.history_index.voiding(tool);
        }
        verdict
    }

    /// The entries that apply to a tool that is permitted, those of files that only watch included.
    pub(crate) fn entries(&self, tool: &str) -> Vec<&Rules> {
        let permit = self.permit_under(Files::All, tool).or_else(|_| self.permit(tool));
        permit.map(|(_, entries)| entries).unwrap_or_default()
    }

    fn add_memory_use(
        &self,
        verdict: &mut Verdict,
        tool: &str,
        entries: &[&Rules],
        call: Call<'_>,
        tracer: &mut Tracer,
    ) {
        let (memory, denial) = self.memory_use(tool, entries, call);
        if let Some(denial) = denial {
            verdict.object(denial, Mode::Enforce);
        }
        // A call that a policy in shadow mode denies still runs, so it still makes its notes.
        let may_run = !verdict.is_denied() || self.mode == Mode::Shadow;
        if may_run && tracer.is_on() {
            entries.iter().for_each(|rules| rules.trace_notes(call, tracer));
        }
        if !memory.reads.is_empty() || may_run && (!memory.changes.is_empty() || memory.can_fail) {
            verdict.memory = Some(memory.into());
        }
    }

    fn has_watching_file(&self) -> bool {
        self.files().any(|file| file.only_watches)
    }
}

fn trace_ruling(ruling: &Ruling, mode: Mode, tracer: &mut Tracer) {
    if let Some(rule) = &ruling.rule {
        let effect = if ruling.allows() { Effect::Pass } else { Effect::Deny };
        tracer.record(|| RuleTrace::new(rule, effect, mode));
    }
}

/// Takes a permitted call through the stages that look at its arguments. A denial breaks off.
struct CallEvaluator<'a> {
    policy: &'a Policy,
    call: Call<'a>,
    verdict: Verdict,
    tracer: &'a mut Tracer,
    /// Whether the entry whose approval rules are being evaluated has `by: user`.
    asks_user: bool,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Stage {
    Require,
    DenyIf,
    ApproveIf,
}

impl<'a> CallEvaluator<'a> {
    fn run(
        policy: &'a Policy,
        permit: Pointer,
        entries: &[&Rules],
        call: Call<'a>,
        tracer: &'a mut Tracer,
    ) -> Verdict {
        tracer.record(|| {
            RuleTrace::new(&permit, Effect::Pass, Mode::Enforce).note("permits the tool")
        });
        let terms = ApprovalTerms::of(entries);
        let verdict = Verdict { terms, ..Ruling::allow(Some(permit)).into() };
        let mut evaluator = Self { policy, call, verdict, tracer, asks_user: false };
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
            self.asks_user = rules.is_approved_by_user();
            if rules.action == Some(Action::RequireApproval) {
                let rule = rules.rule.join("action");
                self.tracer.record(|| RuleTrace::new(&rule, Effect::Approve, rules.mode));
                let usual = "the policy asks a person about every call of this tool";
                let reason = rules.reason.as_deref().unwrap_or(usual);
                self.object(Ruling::approve(rule, reason), rules.mode)?;
            }
            for predicate in &rules.approve_if {
                self.predicate(predicate, Stage::ApproveIf)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn allowed_args(&mut self, rules: &Rules) -> ControlFlow<()> {
        if rules.allowed_args.is_empty() {
            return ControlFlow::Continue(());
        }
        let rule = || rules.rule.join("allowed_args");
        let broken = rules.allowed_args.iter().find_map(|it| Some((it, it.violation(self.call)?)));
        let Some((allowed, reason)) = broken else {
            self.tracer.record(|| RuleTrace::new(&rule(), Effect::Pass, rules.mode));
            return ControlFlow::Continue(());
        };
        self.tracer.record(|| RuleTrace::new(&rule(), Effect::Deny, rules.mode).note(&reason));
        let ruling = Ruling::reject(rule(), &reason).or_without_values(&allowed.requirement());
        self.object(ruling, rules.mode)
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
        let found =
            if on_deny.is_none() || truth == Truth::Unknown { traces() } else { Vec::new() };
        let [reason, without_values] = [ConditionTrace::to_string, ConditionTrace::without_value]
            .map(|describe| explain(truth, on_deny.as_deref(), &found, describe));
        if effect == Effect::Approve {
            let ruling = Ruling::approve(rule.clone(), &reason).or_without_values(&without_values);
            return self.object(ruling, *mode);
        }
        let passes = |call: Call<'_>| condition::all(conditions, call, quantifier) == passes_if;
        let ruling = deny_until(predicate, stage, [&reason, &without_values], call, &passes);
        // Only a `require` can be met by making a note that is missing.
        let needed = conditions
            .iter()
            .filter(|it| stage == Stage::Require && it.truth(call, quantifier) != Truth::True);
        let ruling = ruling.unwrap_or_else(|| {
            self.reject(rule, &reason, needed.flat_map(Condition::paths))
                .or_without_values(&without_values)
        });
        self.object(ruling, *mode)
    }

    fn history(&mut self, history: &Arc<History>) {
        let call = self.call;
        self.tracer.record(|| RuleTrace {
            conditions: trace_all(&history.when, call, Quantifier::Some),
            ..RuleTrace::new(&history.rule, Effect::Skip, history.mode)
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
            Increment::From(expr) => expr.amount(call).map_err(|obstacle| {
                let need = format!("a limit charges {expr}, which takes numbers above zero");
                (need, expr.conceal(obstacle))
            }),
        };
        let keys = |per: &Per| {
            per.keys(call).map_err(|obstacle| {
                let obstacle = per.parts.iter().fold(obstacle, |text, part| part.conceal(text));
                (format!("a limit counts for each {per}, which takes text or a number"), obstacle)
            })
        };
        match amount.and_then(|amount| Ok((amount, limit.per.as_ref().map(keys).transpose()?))) {
            Ok((amount, keys)) => {
                self.tracer.record(|| trace(Effect::Skip).note("not counted"));
                let applied = |key| AppliedLimit { limit: limit.clone(), amount, key };
                match keys {
                    Some(keys) => {
                        self.verdict.limits.extend(keys.into_iter().map(Some).map(applied))
                    }
                    None => self.verdict.limits.push(applied(None)),
                }
                ControlFlow::Continue(())
            }
            Err((need, obstacle)) => {
                let reason = format!("{need}, but got {obstacle}");
                self.tracer.record(|| trace(Effect::Deny).note(&reason));
                let paths = limit.exprs().flat_map(|(_, expr)| expr.paths());
                let ruling = self.reject(&limit.rule, &reason, paths);
                self.object(ruling.or_without_values(&need), limit.mode)
            }
        }
    }

    /// The denial by a rule that needs these paths. If a note among them is missing, the agent is
    /// told how to get it.
    fn reject<'p>(
        &self,
        rule: &Pointer,
        reason: &str,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Ruling {
        let paths = Vec::from_iter(self.policy.uses_memory.then_some(paths).into_iter().flatten());
        match self.policy.advice_on_notes(&paths, self.call) {
            Some(advice) => Ruling::deny(Some(rule.clone()), reason, advice),
            None => Ruling::reject(rule.clone(), reason),
        }
    }

    fn object(&mut self, ruling: Ruling, mode: Mode) -> ControlFlow<()> {
        // An entry that asks for an approver wins over those that ask the user.
        if ruling.decision == Decision::Approve && mode == Mode::Enforce {
            self.verdict.terms.by_user &= self.asks_user;
        }
        self.verdict.object(ruling, mode);
        if self.verdict.is_denied() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// The denial by a predicate that has a `during`, with the time at which that changes. If the same
/// call would pass then, the agent is told to retry. `reasons` are with and without values.
fn deny_until(
    Predicate { rule, conditions, .. }: &Predicate,
    stage: Stage,
    reasons: [&str; 2],
    call: Call<'_>,
    passes: &dyn Fn(Call<'_>) -> bool,
) -> Option<Ruling> {
    let leaves = conditions.iter().flat_map(Condition::leaves);
    let periods = Vec::from_iter(leaves.filter_map(Condition::period));
    let next_change = |after: Timestamp| {
        let changes = periods.iter().filter_map(|it| Some((it.next_change(after)?, it.zone)));
        changes.min_by_key(|(time, _)| *time)
    };
    let now = call.context.now;
    let changes = std::iter::successors(next_change(now), |(time, _)| next_change(*time));
    let passing = changes.take(MAX_PERIOD_CHANGES).find(|(time, _)| {
        passes(Call { context: &Context { now: *time, ..*call.context }, ..call })
    });
    let opening = || {
        let mut closed = periods.iter().filter(|it| stage == Stage::Require && !it.contains(now));
        closed.find_map(|period| Some((period.next_change(now)?, period.zone)))
    };
    let (time, zone) = passing.or_else(opening)?;
    let verb = if stage == Stage::Require { "next opens" } else { "ends" };
    let change = format!("The period {verb} on {} ({time})", zone.describe(time));
    let [reason, without_values] = reasons.map(|reason| format!("{} {change}", sentence(reason)));
    let ruling = match passing {
        Some(_) => Ruling::postpone(rule.clone(), &reason, time.as_millis() - now.as_millis()),
        None => Ruling::reject(rule.clone(), &reason),
    };
    Some(ruling.or_without_values(&without_values))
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
    traces: &[ConditionTrace],
    describe: fn(&ConditionTrace) -> String,
) -> String {
    let deciding_conditions = || {
        let deciding = traces.iter().filter(|trace| trace.truth == truth);
        deciding.map(describe).collect::<Vec<_>>().join(", and ")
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
