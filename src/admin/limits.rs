//! Which of a config's limits count on a stored counter.
//!
//! A counter keeps the maximum that it was last tested against. That is wrong once the policy has
//! changed, and says nothing of the other limits that share the counter.

use std::ptr;

use crate::Number;
use crate::config::{Assignment, NamedPolicy};
use crate::ledger::{Gauge, names};
use crate::policy::{Limit, Mode, Policy, Rules, Scope};

/// The policies whose calls are charged to one account. Under `toolweir run`, two may have one name.
pub(super) struct Policies<'c>(Vec<&'c NamedPolicy>);

impl<'c> Policies<'c> {
    /// Gives `None` if the config does not know the account's grant or server.
    pub(super) fn of(account: &str, assignments: &'c [Assignment]) -> Option<Self> {
        let grant = names::parts(account, names::CALLERS).into_iter().next();
        let server = names::parts(account, names::SERVERS).pop();
        let reaching = assignments.iter().filter(|it| {
            grant.as_ref().is_none_or(|grant| names::is_part(grant, &it.grant))
                && server.as_ref().is_none_or(|server| names::is_part(server, &it.server))
        });
        let mut policies = Vec::from_iter(reaching.map(|it| &*it.policy));
        policies.sort_unstable_by_key(|policy| ptr::from_ref(*policy));
        policies.dedup_by_key(|policy| ptr::from_ref(*policy));
        (!policies.is_empty()).then_some(Self(policies))
    }

    /// The least maximum of the limits that count on a gauge's counter, if any does.
    pub(super) fn tightest(&self, gauge: &Gauge) -> Option<Number> {
        let owners = self.0.iter().filter(|owner| {
            gauge.scope != Scope::Policy.name()
                || gauge.whose.as_ref().is_some_and(|whose| names::is_part(whose, &owner.name))
        });
        let limits = Vec::from_iter(owners.flat_map(|owner| limits_on(gauge, &owner.policy)));
        let maxima = |scope: &str| {
            Vec::from_iter(limits.iter().filter(|it| it.scope.name() == scope).map(|it| it.max))
        };
        let mut found = maxima(&gauge.scope);
        // A call with no session counts its session limits on the grant's counter. Beside a limit
        // of the grant's own, only the stored maximum shows that such calls are made.
        if gauge.scope == Scope::Grant.name() {
            let is_alone = found.is_empty();
            let of_sessions = maxima(Scope::Session.name()).into_iter();
            found.extend(of_sessions.filter(|max| is_alone || *max == gauge.max));
        }
        found.into_iter().min()
    }
}

/// The limits, of any scope, that have the gauge's name, window, `per` and mode.
fn limits_on<'p>(gauge: &Gauge, policy: &'p Policy) -> Vec<&'p Limit> {
    let is_counter = |name: &String| names::is_part(&gauge.counter, name);
    let named = policy.all_rules().flat_map(|rules| &rules.limits);
    let named = named.filter(|limit| limit.counter.as_ref().is_some_and(is_counter));
    let rates = entries_of_tool(&gauge.counter, policy).into_iter().flat_map(|rules| &rules.limits);
    let limits = named.chain(rates.filter(|limit| limit.counter.is_none())).filter(|limit| {
        (limit.mode == Mode::Shadow || policy.mode == Mode::Shadow) == gauge.shadow
            && limit.per.as_ref().map(|per| &per.identity) == gauge.per.as_ref()
            && limit.window.to_string() == gauge.window
    });
    limits.map(|limit| &**limit).collect()
}

/// A `rate_limit` counts a tool that the policy does not name under its folded name, which a glob
/// need not match exactly.
fn entries_of_tool<'p>(tool: &str, policy: &'p Policy) -> Vec<&'p Rules> {
    if policy.names_tool(tool) {
        return policy.entries(tool);
    }
    let of_file = |file: &'p Policy| {
        let matches = file.tool_names.matches(tool).into_iter().filter(|found| !found.is_literal);
        let all_tools = file.all_tools.as_ref().filter(|_| file.except.first_exact(tool).is_none());
        matches.filter_map(|found| file.tools.get(found.owner)).chain(all_tools)
    };
    policy.files().flat_map(of_file).collect()
}
