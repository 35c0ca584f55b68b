//! The ids that stand only inside entries: which entries name each approval, and when each token
//! was last used. SQLite and PostgreSQL share no way to read JSON, so the entries are read here.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::admin::backend::{MAX_VALUES, columns};
use crate::admin::log::searchable;
use crate::admin::{Database, Fault, Row, Statement, Value};

/// Longer entries are read a few at a time, since a Worker has little memory.
const SHORT_ENTRY_CHARACTERS: u64 = 2_000;
const LONG_ENTRIES_AT_ONCE: usize = 25;

#[derive(Default, Deserialize)]
struct Named {
    token_id: Option<String>,
    approval: Option<String>,
    /// The approvals that a freeze voided.
    #[serde(default)]
    voided: Vec<String>,
}

#[derive(Default)]
struct Ids {
    /// Each with the `seq` of an entry that names it.
    approvals: BTreeSet<(u64, String)>,
    /// Each with the latest time of its entries.
    tokens: BTreeMap<String, u64>,
}

/// The statements that add the ids in the entries after `from`, up to and with `to`.
pub(super) async fn inserts(
    database: &impl Database,
    from: u64,
    to: u64,
) -> Result<Vec<Statement>, Fault> {
    let select = Statement::default()
        .bind("SELECT seq, at, CASE WHEN length(entry) <= ", SHORT_ENTRY_CHARACTERS)
        .bind(" THEN entry ELSE '' END FROM audit_log WHERE seq > ", from)
        .bind(" AND seq <= ", to);
    let mut ids = Ids::default();
    let left_out = ids.add(database.query(&select).await?)?;
    for seqs in left_out.chunks(LONG_ENTRIES_AT_ONCE) {
        let select = Statement::new("SELECT seq, at, entry FROM audit_log WHERE seq IN ");
        ids.add(database.query(&select.list(seqs.iter().copied().map(Value::from))).await?)?;
    }
    Ok(ids.into_statements())
}

impl Ids {
    /// Gives the `seq` of each row whose entry is left out.
    fn add(&mut self, rows: Vec<Row>) -> Result<Vec<u64>, Fault> {
        let mut left_out = Vec::new();
        for row in rows {
            let [seq, at, entry] = columns(row)?;
            let (seq, at, entry) = (seq.into_number()?, at.into_number()?, entry.into_text()?);
            left_out.extend(entry.is_empty().then_some(seq));
            // A damaged entry names nothing.
            let Named { token_id, approval, voided } =
                serde_json::from_str(&entry).unwrap_or_default();
            self.approvals.extend(approval.iter().chain(&voided).map(|id| (seq, searchable(id))));
            if let Some(token_id) = token_id {
                let latest = self.tokens.entry(searchable(&token_id)).or_default();
                *latest = at.max(*latest);
            }
        }
        Ok(left_out)
    }

    fn into_statements(self) -> Vec<Statement> {
        let insert = |start, rows: Vec<[Value; 2]>, end| {
            let statement = |rows: &[_]| Statement::new(start).rows(rows.to_vec()).then(end);
            Vec::from_iter(rows.chunks(MAX_VALUES / 2).map(statement))
        };
        let approvals = self.approvals.into_iter().map(|(seq, id)| [seq.into(), Value::Text(id)]);
        let tokens = self.tokens.into_iter().map(|(id, at)| [Value::Text(id), at.into()]);
        [
            insert(
                "INSERT INTO audit_approvals VALUES ",
                approvals.collect(),
                " ON CONFLICT DO NOTHING",
            ),
            insert(
                "INSERT INTO audit_tokens AS stored VALUES ",
                tokens.collect(),
                " ON CONFLICT (token_id) DO UPDATE SET last_used = excluded.last_used \
                 WHERE excluded.last_used > stored.last_used",
            ),
        ]
        .concat()
    }
}
