//! Calls from which a run can be made that shows a change to a limit or to a history rule.

use serde::Serialize;

use super::calls::Tool;
use super::{Pair, Side};
use crate::Number;
use crate::authoring::solve::{Answer, Clause, Example, Solver, ToolConstraints, negate};
use crate::policy::{Decision, History, HistoryKind, Increment, Limit, Quantifier};
use crate::text::json_string;

/// How long a chain of `only_after` rules is followed.
const MAX_CHAIN: usize = 4;
/// The shares of a budget that one call is to exceed, so that few calls use it up.
const SHARES: [&str; 5] = ["0.2", "0.05", "0.01", "0.001", "0"];

/// Calls that bear on one tool. They are guesses: only running them shows what they do.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Samples {
    /// What `only_after` asks for before a call of the tool, in order.
    pub needed: Vec<Sample>,
    /// What `not_after` forbids before one.
    pub forbidden: Vec<Sample>,
    /// Calls of the tool that its limits count, or that its history rules apply to.
    pub calls: Vec<Sample>,
}

/// A call that neither policy denies by its arguments.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Sample {
    /// The JSON-RPC request.
    pub message: String,
    /// The `caller.id` that must send it, if that matters.
    pub caller: Option<String>,
    /// The caller's claims, if they matter.
    pub claims: Option<String>,
    /// When it must be sent, if that matters. In RFC 3339.
    pub time: Option<String>,
}

pub(super) fn of<'p>(
    solver: &mut Solver<'p>,
    sides: Pair<Side<'p>>,
    tool: &Tool<'_, 'p>,
) -> Samples {
    let row = &tool.row;
    let mut samples = Samples::default();
    if row.witnesses.is_empty() && row.limits.is_empty() && row.notes.is_empty() {
        return samples;
    }
    let mut finder = Finder { solver, sides };
    let name = &tool.class.name;
    let policies = finder.policies(name);
    finder.add_needed(&policies, MAX_CHAIN, &mut samples.needed);
    for rule in history(&policies) {
        if rule.kind == HistoryKind::NotAfter {
            add(&mut samples.forbidden, finder.earlier_call(rule).map(|(sample, _)| sample));
        }
        let applies = negate(&finder.solver.some_false(&rule.when));
        add(&mut samples.calls, finder.call(name, &policies, &applies));
    }
    let limits = policies.iter().flat_map(ToolConstraints::limits);
    for limit in limits.filter(|_| !row.limits.is_empty()) {
        add(&mut samples.calls, finder.counted_call(name, &policies, limit));
    }
    samples
}

struct Finder<'s, 'p> {
    solver: &'s mut Solver<'p>,
    sides: Pair<Side<'p>>,
}

/// One tool's rules under the old policy and the new.
type Policies<'p> = [ToolConstraints<'p>; 2];

impl<'p> Finder<'_, 'p> {
    fn policies(&mut self, tool: &str) -> Policies<'p> {
        self.sides.both().map(|side| ToolConstraints::new(self.solver, side.policy, tool))
    }

    fn add_needed(&mut self, policies: &Policies<'p>, depth: usize, needed: &mut Vec<Sample>) {
        for rule in history(policies).filter(|it| it.kind == HistoryKind::OnlyAfter && depth > 0) {
            let found = self.earlier_call(rule).filter(|(sample, _)| !needed.contains(sample));
            if let Some((sample, its_policies)) = found {
                self.add_needed(&its_policies, depth - 1, needed);
                add(needed, Some(sample));
            }
        }
    }

    /// A call that a history rule remembers, with the rules of its tool.
    fn earlier_call(&mut self, rule: &'p History) -> Option<(Sample, Policies<'p>)> {
        let counts = self.solver.all_true(&rule.earlier_call, Quantifier::Every);
        rule.tools.iter().find_map(|pattern| {
            let name = pattern.replace('*', "x");
            let policies = self.policies(&name);
            Some((self.call(&name, &policies, &counts)?, policies))
        })
    }

    fn counted_call(
        &mut self,
        tool: &str,
        policies: &Policies<'p>,
        limit: &'p Limit,
    ) -> Option<Sample> {
        let applies = negate(&self.solver.some_false(&limit.when));
        let Increment::From(amount) = &limit.increment else {
            return self.call(tool, policies, &applies);
        };
        SHARES.into_iter().find_map(|share| {
            let least = limit.max.checked_mul(Number::parse(share)?)?;
            let exceeds = negate(&self.solver.fits(amount, least));
            self.call(tool, policies, &[applies.clone(), exceeds].concat())
        })
    }

    /// A call that meets `goal`. One that needs no approval is preferred.
    fn call(&mut self, tool: &str, policies: &Policies<'p>, goal: &[Clause]) -> Option<Sample> {
        [Decision::Approve, Decision::Deny].into_iter().find_map(|level| {
            let given = policies.each_ref().map(|rules| rules.milder_than(level)).concat();
            match self.solver.find(goal, &given) {
                Answer::Found(example) => Some(Sample::new(tool, example)),
                Answer::Impossible | Answer::Unknown => None,
            }
        })
    }
}

impl Sample {
    fn new(tool: &str, Example { arguments, caller, claims, time, .. }: Example) -> Self {
        let params = format!(r#"{{"name":{},"arguments":{arguments}}}"#, json_string(tool));
        let message =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        Self { message, caller, claims, time: time.map(|time| time.to_string()) }
    }
}

fn history<'p>(policies: &Policies<'p>) -> impl Iterator<Item = &'p History> {
    let entries = policies.iter().flat_map(|tool_rules| &tool_rules.entries);
    entries.flat_map(|rules| &rules.history).map(|history| &**history)
}

fn add(samples: &mut Vec<Sample>, sample: Option<Sample>) {
    let new = sample.filter(|sample| !samples.contains(sample));
    samples.extend(new);
}
