//! Adding one run of entries to the summary, in one transaction.

use std::collections::BTreeMap;

use super::{BLOCK_ENTRIES, DECISIONS, OTHER_ENTRIES, RECENT_ENTRIES, WIDTHS, ids, qualified};
use crate::admin::backend::{MAX_VALUES, columns};
use crate::admin::{Database, Fault, Row, Statement, Value};
use crate::ledger::names;
use crate::text::fingerprint;

/// Names that are no longer recent are deleted once in this many entries.
const NAME_SWEEP_ENTRIES: u64 = 5_000;
const MINUTE: u64 = 60_000;

/// An entry's kind, server, grant, caller, tool and decision.
type Group = [String; 6];

/// Entries of one group, in one block and one minute.
#[derive(Clone, Copy)]
struct Tally {
    /// It is negative for a decision that leaves its group.
    entries: i64,
    first_seq: u64,
    last_seq: u64,
}

/// What to add to each table.
#[derive(Default)]
struct Changes {
    groups: Tallies,
    blocks: Tallies,
    counts: Tallies,
    names: Tallies,
}

/// The first columns of some rows, each with the entries that it stands for.
#[derive(Default)]
struct Tallies(BTreeMap<Row, Tally>);

/// Summarises the entries after `from`, up to and with `to`. It fails unless the summary ends at `from`.
pub(super) async fn summarise(database: &impl Database, from: u64, to: u64) -> Result<(), Fault> {
    let mut changes = Changes::default();
    for row in database.query(&new_entries(from, to)).await? {
        changes.add_row(row)?;
    }
    let mut statements = vec![advance(from, to)];
    statements.extend(changes.into_statements());
    statements.extend(ids::inserts(database, from, to).await?);
    if from / NAME_SWEEP_ENTRIES != to / NAME_SWEEP_ENTRIES {
        let delete = "DELETE FROM audit_names WHERE last_seq <= ";
        statements.push(Statement::default().bind(delete, to.saturating_sub(RECENT_ENTRIES)));
    }
    database.write(&statements).await
}

/// Selects a tally for each group, minute and block. A decision counts as its outcome says, so an
/// outcome that overrules a decision of an earlier step moves that decision to another group.
fn new_entries(from: u64, to: u64) -> Statement {
    let select = Statement::default()
        .then("SELECT e.kind, e.server, e.grant_name, e.caller, e.tool, COALESCE(o.decision, e.decision), ")
        .bind("e.at / CAST(", MINUTE)
        .then(" AS BIGINT), COUNT(*), MIN(e.seq), MAX(e.seq), '' FROM audit_log e LEFT JOIN audit_log o")
        .then(" ON o.request_id = e.request_id AND o.kind = 'outcome' AND e.kind = 'decision'")
        .bind(" AND o.seq <= ", to)
        .bind(" WHERE e.seq > ", from)
        .bind(" AND e.seq <= ", to)
        .bind(" GROUP BY 1, 2, 3, 4, 5, 6, 7, e.seq / CAST(", BLOCK_ENTRIES)
        .then(" AS BIGINT)");
    select
        .then(" UNION ALL SELECT e.kind, e.server, e.grant_name, e.caller, e.tool, o.decision, ")
        .bind("e.at / CAST(", MINUTE)
        .then(" AS BIGINT), 0, e.seq, e.seq, e.decision FROM audit_log o CROSS JOIN audit_log e")
        .bind(" WHERE o.seq > ", from)
        .bind(" AND o.seq <= ", to)
        .then(
            " AND o.kind || '' = 'outcome' AND e.request_id = o.request_id AND e.kind = 'decision'",
        )
        .bind(" AND e.decision <> o.decision AND e.seq + 0 <= ", from)
}

/// If the summary no longer ends at `from`, this sets a null, which fails the transaction.
fn advance(from: u64, to: u64) -> Statement {
    Statement::default()
        .bind("INSERT INTO audit_summary VALUES (0, ", to)
        .bind(") ON CONFLICT (id) DO UPDATE SET through = CASE WHEN audit_summary.through = ", from)
        .then(" THEN excluded.through END")
}

impl Changes {
    /// A row with a count of 0 is one overruled decision, and ends with what it was.
    fn add_row(&mut self, row: Row) -> Result<(), Fault> {
        let [kind, server, grant, caller, tool, decision, minute, count, first, last, was] =
            columns(row)?;
        let [kind, server, grant, caller, tool, decision] =
            [kind, server, grant, caller, tool, decision].map(Value::into_text);
        let group = [kind?, server?, grant?, caller?, tool?, decision?];
        let time = minute.into_number()? * MINUTE;
        let mut tally = Tally {
            entries: count.into_number()?.cast_signed(),
            first_seq: first.into_number()?,
            last_seq: last.into_number()?,
        };
        if tally.entries == 0 {
            let [kind, server, grant, caller, tool, _] = group.clone();
            let earlier = [kind, server, grant, caller, tool, was.into_text()?];
            self.add(earlier, time, Tally { entries: -1, ..tally });
            tally.entries = 1;
        }
        self.add(group, time, tally);
        Ok(())
    }

    fn add(&mut self, group: Group, time: u64, tally: Tally) {
        // No column holds a line feed, so no two groups are joined alike.
        let id = fingerprint(group.join("\n").as_bytes());
        let [kind, server, grant, caller, _, decision] = &group;
        if kind == "decision" && DECISIONS.contains(&decision.as_str()) {
            self.count(&id, time, tally);
            self.count(decision, time, tally);
        } else {
            self.count(OTHER_ENTRIES, time, tally);
        }
        if kind == "decision" {
            let subject = Some(caller.as_str()).filter(|caller| caller != grant);
            let account = (!caller.is_empty()).then(|| names::caller_account(grant, subject));
            let names = [qualified("server", server), qualified("grant", grant)];
            for name in names.into_iter().chain(account) {
                self.names.add(vec![Value::Text(name)], tally);
            }
        }
        self.blocks.add(vec![id.as_str().into(), (tally.last_seq / BLOCK_ENTRIES).into()], tally);
        self.groups.add([id].into_iter().chain(group).map(Value::Text).collect(), tally);
    }

    fn count(&mut self, id: &str, time: u64, tally: Tally) {
        for width in WIDTHS {
            self.counts.add(vec![id.into(), width.into(), (time / width * width).into()], tally);
        }
    }

    fn into_statements(self) -> Vec<Statement> {
        let last_seq = |tally: Tally| vec![tally.last_seq.into()];
        let groups = self.groups.into_inserts(
            "INSERT INTO audit_groups AS stored VALUES ",
            last_seq,
            " ON CONFLICT (id) DO UPDATE SET last_seq = excluded.last_seq \
             WHERE excluded.last_seq > stored.last_seq",
        );
        let blocks = self.blocks.into_inserts(
            "INSERT INTO audit_blocks VALUES ",
            |_| Vec::new(),
            " ON CONFLICT DO NOTHING",
        );
        // SQLite and PostgreSQL have no function in common for the greater of two values.
        let counts = self.counts.into_inserts(
            "INSERT INTO audit_counts AS stored VALUES ",
            |tally| {
                vec![Value::Integer(tally.entries), tally.first_seq.into(), tally.last_seq.into()]
            },
            " ON CONFLICT (group_id, width, starts) DO UPDATE SET \
             entries = stored.entries + excluded.entries, \
             first_seq = CASE WHEN excluded.first_seq < stored.first_seq \
                THEN excluded.first_seq ELSE stored.first_seq END, \
             last_seq = CASE WHEN excluded.last_seq > stored.last_seq \
                THEN excluded.last_seq ELSE stored.last_seq END",
        );
        let names = self.names.into_inserts(
            "INSERT INTO audit_names AS stored VALUES ",
            last_seq,
            " ON CONFLICT (name) DO UPDATE SET last_seq = excluded.last_seq \
             WHERE excluded.last_seq > stored.last_seq",
        );
        [groups, blocks, counts, names].concat()
    }
}

impl Tallies {
    fn add(&mut self, columns: Row, tally: Tally) {
        let sum = self.0.entry(columns).or_insert(Tally { entries: 0, ..tally });
        sum.entries += tally.entries;
        sum.first_seq = sum.first_seq.min(tally.first_seq);
        sum.last_seq = sum.last_seq.max(tally.last_seq);
    }

    fn into_inserts(
        self,
        insert: &'static str,
        last_columns: fn(Tally) -> Row,
        on_conflict: &'static str,
    ) -> Vec<Statement> {
        let rows: Vec<Row> = self
            .0
            .into_iter()
            .map(|(first, tally)| [first, last_columns(tally)].concat())
            .collect();
        let rows_at_once = MAX_VALUES / rows.first().map_or(1, Vec::len);
        let statement = |rows: &[Row]| Statement::new(insert).rows(rows.to_vec()).then(on_conflict);
        rows.chunks(rows_at_once).map(statement).collect()
    }
}
