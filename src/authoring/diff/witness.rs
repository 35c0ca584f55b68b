//! Evidence: a request, and what the real evaluator made of it under each policy.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Direction, Pair, Side};
use crate::authoring::solve::{Example, counter_of};
use crate::mcp::Message;
use crate::policy::{AppliedLimit, Condition, Context, Decision, Mode, Tracer};
use crate::text::json_string;

/// A request that two policies decide differently, when no limit has been used and no history rule
/// objects.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Witness {
    /// The JSON-RPC request.
    #[cfg_attr(test, ts(type = "string"))]
    pub message: Box<RawValue>,
    /// What the old policy decides.
    pub old: Decision,
    /// What the new policy decides.
    pub new: Decision,
    /// The rule that decides in the old policy. `None` if that policy is in shadow mode.
    pub old_rule: Option<String>,
    /// The rule that decides in the new policy.
    pub new_rule: Option<String>,
    /// The `caller.id` that must send it, if that matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// The caller's claims, if they matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub claims: Option<Box<RawValue>>,
    /// When it must be sent, if a rule of its tool reads the time. In RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub time: Option<String>,
    /// What the caller must have in its memory, if a rule of its tool reads a note. Each is such as
    /// `memory.quote["x"] is 200`, and every other note is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub notes: Option<Vec<String>>,
}

impl Witness {
    pub(super) fn of_call(sides: Pair<Side<'_>>, tool: &str, example: &Example) -> Option<Self> {
        let params =
            format!(r#"{{"name":{},"arguments":{}}}"#, json_string(tool), example.arguments);
        let witness = example
            .examine(|call| Self::check(sides, "tools/call", &params, tool, call.context))??;
        let claims = example.claims.clone().map(RawValue::from_string).transpose().ok()?;
        let entries =
            Vec::from_iter(sides.both().into_iter().flat_map(|it| it.policy.entries(tool)));
        let conditions = entries.iter().flat_map(|rules| rules.conditions());
        let reads_time = conditions.flat_map(Condition::leaves).any(|it| it.period().is_some());
        let time = reads_time.then(|| example.time.unwrap_or(Example::USUAL_TIME).to_string());
        let mut paths = entries.iter().flat_map(|rules| rules.deciding_paths());
        let notes = example.notes.found.iter();
        let notes =
            notes.map(|(id, value)| format!("{id} is {}", value.as_deref().unwrap_or("unknown")));
        let notes = paths.any(|path| path.note_name().is_some()).then(|| notes.collect());
        Some(Self { caller: example.caller.clone(), claims, time, notes, ..witness })
    }

    pub(super) fn of_request(sides: Pair<Side<'_>>, method: &str, params: &str) -> Option<Self> {
        Self::check(sides, method, params, "", &Context::default())
    }

    pub(super) fn direction(&self) -> Direction {
        if self.new < self.old { Direction::Looser } else { Direction::Stricter }
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.old, self.new, &self.old_rule, &self.new_rule)
            == (other.old, other.new, &other.old_rule, &other.new_rule)
    }

    fn check(
        sides: Pair<Side<'_>>,
        method: &str,
        params: &str,
        tool: &str,
        context: &Context<'_>,
    ) -> Option<Self> {
        let method = json_string(method);
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":{method},"params":{params}}}"#);
        let json = Message::index(body.as_bytes()).ok()?;
        let message = Message::read(&json).ok()?;
        let Pair { old: (old, old_rule), new: (new, new_rule) } = sides.map(|side| {
            let verdict = side.policy.judge(&message, context, &mut Tracer::default());
            let (decision, rule) = match overdrawn(&verdict.limits, tool) {
                _ if side.lets_all_through => (Decision::Allow, None),
                Some(applied) => (Decision::Deny, Some(&applied.limit.rule)),
                None => (verdict.ruling.decision, verdict.ruling.rule.as_ref()),
            };
            (decision, rule.map(|rule| rule.as_str().to_owned()))
        });
        let message = RawValue::from_string(body.clone()).ok().filter(|_| old != new)?;
        Some(Self {
            message,
            old,
            new,
            old_rule,
            new_rule,
            caller: None,
            claims: None,
            time: None,
            notes: None,
        })
    }
}

/// The first limit for which this one call is too much.
fn overdrawn<'d>(limits: &'d [AppliedLimit], tool: &'d str) -> Option<&'d AppliedLimit> {
    let enforced = || limits.iter().filter(|applied| applied.limit.mode == Mode::Enforce);
    let counter = |applied: &'d AppliedLimit| counter_of(&applied.limit, tool);
    enforced().find(|applied| {
        enforced()
            .any(|other| counter(other) == counter(applied) && other.amount > applied.limit.max)
    })
}
