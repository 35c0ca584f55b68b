//! The callers, grants and servers that recent decisions name.

use crate::admin::backend::columns;
use crate::admin::log::searchable;
use crate::admin::summary::{self, Extent, RECENT_ENTRIES, qualified};
use crate::admin::{Backend, Fault, Statement, Value};
use crate::ledger::{Frozen, names};

/// The console asks for callers every few seconds. Reading this many entries costs less than
/// writing their summary each time.
const UNSUMMARISED_ENTRIES: u64 = 100;

/// Accounts of recent callers, in no order. Among them are the first `most` that start with
/// `prefix` and come after `after`.
pub(in crate::admin) async fn recent_callers(
    backend: &impl Backend,
    prefix: &str,
    after: &str,
    most: usize,
) -> Result<Vec<String>, Fault> {
    backend.flush_inbox().await?;
    let extent = summary::update(backend, UNSUMMARISED_ENTRIES).await.ok();
    let mut accounts = Vec::new();
    if let Some(extent) = extent {
        let select = match after.replace('\0', "") {
            after if after.as_str() >= prefix => summarised(extent).bind(" AND name > ", &*after),
            _ => summarised(extent).bind(" AND name >= ", prefix),
        };
        let select = select.bind(" AND name < ", &*format!("{prefix}\x7f"));
        for row in backend.query(&select.bind(" ORDER BY name LIMIT ", most as u64)).await? {
            let [account] = columns(row)?;
            accounts.push(account.into_text()?);
        }
    }
    let select = unsummarised("SELECT DISTINCT grant_name, caller", extent);
    for row in backend.query(&select.then(" AND caller <> ''")).await? {
        let [grant, caller] = columns(row)?.map(Value::into_text);
        let (grant, caller) = (grant?, caller?);
        accounts.push(names::caller_account(&grant, (caller != grant).then_some(&caller)));
    }
    Ok(accounts)
}

/// Whether a recent decision names this grant or server. A freeze waits for this, so it leaves the
/// summary as it is.
pub(in crate::admin) async fn has_seen(
    backend: &impl Backend,
    frozen: &Frozen,
) -> Result<bool, Fault> {
    let (noun, column, name) = match frozen {
        Frozen::Grant(name) => ("grant", " AND grant_name = ", searchable(name)),
        Frozen::Server(name) => ("server", " AND server = ", searchable(name)),
    };
    backend.flush_inbox().await?;
    let extent = Extent::read(backend).await.ok();
    if let Some(extent) = extent {
        let select = summarised(extent).bind(" AND name = ", &*qualified(noun, &name));
        if !backend.query(&select).await?.is_empty() {
            return Ok(true);
        }
    }
    let select = unsummarised("SELECT seq", extent).bind(column, &*name).then(" LIMIT 1");
    Ok(!backend.query(&select).await?.is_empty())
}

fn summarised(extent: Extent) -> Statement {
    let select = "SELECT name FROM audit_names WHERE last_seq > ";
    Statement::default().bind(select, extent.head.saturating_sub(RECENT_ENTRIES))
}

/// Selects from the recent decisions that the summary lacks: all of them, if there is no summary.
fn unsummarised(select: &'static str, extent: Option<Extent>) -> Statement {
    let select = Statement::new(select).then(" FROM audit_log WHERE kind = 'decision'");
    match extent {
        Some(Extent { through, head, .. }) => {
            select.bind(" AND seq > ", through.max(head.saturating_sub(RECENT_ENTRIES)))
        }
        None => select.bind(" AND seq > (SELECT MAX(seq) FROM audit_log) - ", RECENT_ENTRIES),
    }
}
