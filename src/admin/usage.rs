//! The route that shows how much of each limit is used.

use serde::Serialize;

use super::http::{Query, Reply};
use super::limits::Policies;
use super::request::{AdminRequest, unreadable};
use super::{Backend, Response};
use crate::Number;
use crate::config::Assignment;
use crate::ledger::{Change, Outcome, names};

/// Each account is a request of its own to a Durable Object.
const CALLERS_PER_PAGE: usize = 100;

/// An account may hold counters for thousands of sessions or keys. The most used are shown.
const MAX_NUMEROUS_GAUGES: usize = 50;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "UsagePage"))]
pub(super) struct Page {
    gauges: Vec<Shown>,
    /// How many gauges of sessions and keys are left out.
    omitted: usize,
    next: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Gauge"))]
struct Shown {
    counter: String,
    /// The value that a limit with `per` counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    key: Option<String>,
    scope: String,
    grant: Option<String>,
    caller: Option<String>,
    /// The server, the policy or the session's fingerprint, for those scopes.
    whose: Option<String>,
    window: String,
    shadow: bool,
    used: Number,
    /// The tightest limit in force, or else the one that the counter was last tested against.
    max: Number,
    /// Whether the config still has a limit on this counter. Null if it does not know the owner.
    in_force: Option<bool>,
    frees_at: String,
}

/// The first page has the counters that callers share. Callers' own are spread over the pages.
pub(super) async fn gauges(
    request: &AdminRequest<'_, impl Backend>,
    assignments: &[Assignment],
    query: &Query,
) -> Reply {
    let (only, after) = (query.get("grant"), query.get("after"));
    let mut accounts = Vec::new();
    if only.is_none() && after.is_none() {
        accounts.push(names::GLOBAL.into());
        accounts.extend(request.server_accounts().await?);
    }
    let prefix = only.map_or(names::CALLERS.into(), |grant| names::caller_account(grant, None));
    let callers =
        request.caller_accounts(&prefix, after.unwrap_or_default(), CALLERS_PER_PAGE).await?;
    let next = callers.get(CALLERS_PER_PAGE - 1).cloned();
    accounts.extend(callers.into_iter().filter(|account| {
        let rest = account.strip_prefix(&prefix).unwrap_or_default();
        only.is_none() || rest.is_empty() || rest.starts_with('/')
    }));

    let mut page = Page { gauges: Vec::new(), omitted: 0, next };
    for account in accounts {
        let Outcome::Usage(gauges) = request.apply(&account, Change::Usage).await? else {
            return Err(unreadable(&account).into());
        };
        let (mut numerous, others): (Vec<_>, Vec<_>) =
            gauges.into_iter().partition(|gauge| gauge.scope == "session" || gauge.key.is_some());
        numerous.sort_by_key(|gauge| std::cmp::Reverse(gauge.used));
        page.omitted += numerous.len().saturating_sub(MAX_NUMEROUS_GAUGES);
        numerous.truncate(MAX_NUMEROUS_GAUGES);

        let policies = Policies::of(&account, assignments);
        let caller = names::parts(&account, names::CALLERS);
        let server = names::parts(&account, names::SERVERS).pop();
        page.gauges.extend(others.into_iter().chain(numerous).map(|gauge| {
            let tightest = policies.as_ref().map(|policies| policies.tightest(&gauge));
            Shown {
                counter: gauge.counter,
                key: gauge.key,
                scope: gauge.scope,
                grant: caller.first().cloned(),
                caller: caller.last().cloned(),
                whose: gauge.whose.or_else(|| server.clone()),
                window: gauge.window,
                shadow: gauge.shadow,
                used: gauge.used,
                max: tightest.flatten().unwrap_or(gauge.max),
                in_force: tightest.map(|max| max.is_some()),
                frees_at: gauge.frees_at.to_string(),
            }
        }));
    }
    Ok(Response::json(&page))
}
