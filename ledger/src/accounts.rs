//! Accounts as rows. A group of operations shares one transaction, and so one wait for the disk:
//! lock the accounts, read the clock, load what is named, run each operation in turn, write.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::SqlStr;
use toolweir::Timestamp;
use toolweir::admin::Fault;
use toolweir::ledger::{
    Answer, Commit, Entry, Operation, RECORDED_PREFIX, Request, Snapshot, record_of_expired,
};

use crate::connection::{Pool, Transaction, to_input};
use crate::database::{Dialect, sql, to_millis, to_timestamp};
use crate::{audit, schema, webhook};

/// The longest account name and key, together, that fit a PostgreSQL index. A gateway's are far
/// shorter.
const MAX_NAME_BYTES: usize = 2_600;

/// An account's expiry is that of its last entry, rounded up to the hour so that the index on it
/// seldom changes.
const ACCOUNT_EXPIRY_STEP: i64 = 3_600_000;

const MAX_SWEPT_AT_ONCE: usize = 1_000;

/// The result of a group whose transaction has committed.
pub(crate) struct Committed {
    /// One for each request, in order.
    pub(crate) answers: Vec<Result<Answer, Fault>>,
    /// Whether the transaction added to the webhook's outbox.
    pub(crate) has_notices: bool,
}

/// The statements on accounts, in one dialect.
pub(crate) struct Accounts {
    lock: Option<SqlStr>,
    times: SqlStr,
    load: SqlStr,
    count: SqlStr,
    /// Takes entries, accounts and records, in that order.
    put_all: SqlStr,
    put_records: SqlStr,
    /// `None` if this ledger has no webhook.
    put_notices: Option<SqlStr>,
    /// Each gives a row for what it deletes, with the bytes of an entry that may need a record.
    sweeps: [SqlStr; 2],
}

/// An account that a group of operations works on.
#[derive(Default)]
struct AccountState<'r> {
    operations: Vec<&'r Operation>,
    /// The account's own time: that of its last commit.
    written: Timestamp,
    loaded: BTreeMap<String, Entry>,
    /// How many entries have not expired. Counted only if an operation may add one.
    live: usize,
    snapshot: Snapshot,
    changed: BTreeMap<String, Entry>,
}

type Group<'r> = BTreeMap<&'r str, AccountState<'r>>;

impl Accounts {
    pub(crate) fn new(dialect: Dialect, has_webhook: bool) -> Self {
        let input = dialect.input();
        let clock = dialect.clock();

        // Every process locks in the same order, so none deadlocks. `ON CONFLICT` locks the existing
        // row even though `WHERE false` leaves it unchanged.
        let lock = format!(
            "INSERT INTO ledger_accounts SELECT input.value->>0, 0, 0 FROM {input}
             ORDER BY (input.value->>0) COLLATE \"C\"
             ON CONFLICT (name) DO UPDATE SET written = 0 WHERE false"
        );
        let times = format!(
            "SELECT input.value->>0,
                 coalesce((SELECT written FROM ledger_accounts WHERE name = input.value->>0), 0),
                 {clock}, (SELECT max(version) FROM ledger_format)
             FROM {input}"
        );
        // Entries that have expired are loaded too, for an operation to record before it replaces one.
        let wanted = "WHERE account = input.value->>0 AND name >= input.value->>1
                      AND name < input.value->>2 AND expires > 0";
        // Both forms leave the planner no choice but to look up each range in the primary key.
        let entries = dialect.pick(
            format!("ledger_entries {wanted}"),
            format!("LATERAL (SELECT * FROM ledger_entries {wanted} OFFSET 0) AS found"),
        );
        let load =
            format!("SELECT account, name, bytes, expires FROM {input} CROSS JOIN {entries}");
        let count = format!(
            "SELECT input.value->>0, (SELECT count(*) FROM ledger_entries
                 WHERE account = input.value->>0 AND expires + 0 > CAST(input.value->>1 AS BIGINT))
             FROM {input}"
        );

        // A sweep waits for no lock, so it is part of no deadlock.
        let sweep = |table: &str, bytes: &str| {
            let expired =
                format!("FROM {table} WHERE expires <= (SELECT {clock}) LIMIT {MAX_SWEPT_AT_ONCE}");
            let chosen = dialect.pick(
                format!("rowid IN (SELECT rowid {expired})"),
                format!("ctid = ANY (ARRAY(SELECT ctid {expired} FOR UPDATE SKIP LOCKED))"),
            );
            sql(format!("DELETE FROM {table} WHERE {chosen} RETURNING {bytes}"))
        };
        let recorded = format!("CASE WHEN name LIKE '{RECORDED_PREFIX}%' THEN bytes END");
        let nothing = dialect.pick("NULL", "CAST(NULL AS BYTEA)");

        Self {
            lock: dialect.pick(None, Some(sql(lock))),
            times: sql(times),
            load: sql(load),
            count: sql(count),
            put_all: sql(put_statement(dialect)),
            put_records: sql(audit::insert_statement(dialect, 1)),
            put_notices: has_webhook.then(|| webhook::insert_statement(dialect)),
            sweeps: [sweep("ledger_entries", &recorded), sweep("ledger_accounts", nothing)],
        }
    }

    /// Runs operations in order. After an error they may or may not all have been made, so they
    /// must never be run again.
    pub(crate) async fn apply(
        &self,
        pool: &Pool,
        requests: &[&Request],
    ) -> Result<Committed, Fault> {
        let mut group = Group::new();
        for Request { account, operation, .. } in requests {
            group.entry(account).or_default().operations.push(operation);
        }

        let transaction = pool.begin().await?;
        if let Some(lock) = &self.lock {
            let changing = group.iter().filter(|(_, state)| !state.only_reads());
            let names: Vec<_> = changing.map(|(name, _)| [*name]).collect();
            transaction.execute_batch(lock, &names).await?;
        }
        let now = self.load(&transaction, &mut group).await?;

        let mut records = Vec::new();
        let mut new_approvals = Vec::new();
        let mut answers = Vec::with_capacity(requests.len());
        for Request { account, operation, .. } in requests {
            let state = group.entry(account).or_default();
            let (answer, commit) = operation.apply(&state.snapshot, now);
            // One operation that the database would refuse must not fail the rest of its group.
            answers.push(require_storable(account, &commit).map(|()| {
                state.snapshot.update(&commit);
                state.written = commit.time;
                state.changed.extend(commit.entries.into_iter().map(|e| (e.key.clone(), e)));
                records.extend(commit.record.into_iter().chain(commit.ended));
                new_approvals.extend(commit.asked);
                answer
            }));
        }

        let has_notices = self.put_notices.is_some() && !new_approvals.is_empty();
        if records.is_empty() && group.values().all(|state| state.changed.is_empty()) {
            transaction.rollback().await?;
        } else {
            self.store(&transaction, &group, &records).await?;
            if let Some(put_notices) = &self.put_notices {
                transaction.execute_batch(put_notices, &webhook::rows(new_approvals)).await?;
            }
            transaction.commit().await?;
        }
        Ok(Committed { answers, has_notices })
    }

    /// Deletes some of what has expired, records the approvals among that, and says how many rows it was.
    pub(crate) async fn sweep(&self, pool: &Pool) -> Result<usize, Fault> {
        let transaction = pool.begin().await?;
        schema::check_version(&transaction).await?;
        let mut swept: Vec<(Option<Vec<u8>>,)> = Vec::new();
        for sweep in &self.sweeps {
            swept.extend(transaction.fetch(sweep.clone(), &[]).await?);
        }
        let records =
            swept.iter().filter_map(|(bytes,)| Some([record_of_expired(bytes.as_ref()?)?]));
        transaction.execute_batch(&self.put_records, &Vec::from_iter(records)).await?;
        transaction.commit().await?;
        Ok(swept.len())
    }

    /// Loads each account's snapshot, and returns the database's time, read after the locks were taken.
    async fn load(
        &self,
        transaction: &Transaction,
        group: &mut Group<'_>,
    ) -> Result<Timestamp, Fault> {
        let names: Vec<_> = group.keys().map(|name| [*name]).collect();
        let times: Vec<(String, i64, i64, i64)> =
            transaction.fetch_batch(&self.times, &names).await?;
        let mut now = 0;
        for (name, written, clock, version) in times {
            schema::require_current(version)?;
            now = now.max(clock);
            if let Some(state) = group.get_mut(&*name) {
                state.written = to_timestamp(written);
            }
        }

        let mut ranges = Vec::new();
        for (name, state) in group.iter() {
            ranges.extend(state.ranges().into_iter().map(|(from, to)| (*name, from, to)));
        }
        let rows: Vec<(String, String, Vec<u8>, i64)> =
            transaction.fetch_batch(&self.load, &ranges).await?;
        for (name, key, value, expires) in rows {
            if let Some(state) = group.get_mut(&*name) {
                state
                    .loaded
                    .insert(key.clone(), Entry { key, value, expires: to_timestamp(expires) });
            }
        }

        let growing = group.iter().filter(|(_, state)| state.may_grow(to_timestamp(now)));
        let growing: Vec<_> = growing.map(|(name, _)| (*name, now)).collect();
        for (name, live) in transaction.fetch_batch::<(String, i64)>(&self.count, &growing).await? {
            if let Some(state) = group.get_mut(&*name) {
                state.live = live.try_into().unwrap_or(usize::MAX);
            }
        }

        for state in group.values_mut() {
            let loaded = std::mem::take(&mut state.loaded);
            let live = loaded.values().filter(|entry| to_millis(entry.expires) > now);
            let unloaded = state.live.saturating_sub(live.count());
            state.snapshot = Snapshot::new(state.written, loaded.into_values(), unloaded);
        }
        Ok(to_timestamp(now))
    }

    /// Writes the group's changes. A deleted entry is written as an empty one that has expired,
    /// which the next sweep removes.
    async fn store(
        &self,
        transaction: &Transaction,
        group: &Group<'_>,
        records: &[String],
    ) -> Result<(), Fault> {
        let mut entries = Vec::new();
        let mut accounts = Vec::new();
        for (name, state) in group.iter().filter(|(_, state)| !state.changed.is_empty()) {
            let mut last = to_millis(state.written);
            for Entry { key, value, expires } in state.changed.values() {
                let expires = if *expires > state.written { to_millis(*expires) } else { 0 };
                entries.push((name, key, hex::encode(value), expires));
                last = last.max(expires);
            }
            let expires = (last / ACCOUNT_EXPIRY_STEP + 1).saturating_mul(ACCOUNT_EXPIRY_STEP);
            accounts.push((name, to_millis(state.written), expires));
        }
        let records: Vec<_> = records.iter().map(|record| [record]).collect();
        let inputs = [to_input(&entries)?, to_input(&accounts)?, to_input(&records)?];
        transaction.fetch::<()>(self.put_all.clone(), &inputs).await.map(drop)
    }
}

impl AccountState<'_> {
    fn only_reads(&self) -> bool {
        self.operations.iter().all(|operation| operation.only_reads())
    }

    /// The half-open ranges of keys to load. Keys are printable and hold no space, so `key` alone
    /// lies between `key` and `key` with a space added.
    fn ranges(&self) -> BTreeSet<(String, String)> {
        let keys: BTreeSet<_> = self.operations.iter().flat_map(|op| op.keys()).collect();
        let keys = keys.into_iter().map(|key| (key.to_owned(), format!("{key} ")));
        let prefixes = self.operations.iter().filter_map(|operation| operation.prefix());
        keys.chain(prefixes.map(|prefix| (prefix.clone(), prefix + "\x7f"))).collect()
    }

    /// Whether an operation could add an entry, so that the account's entries must be counted. That
    /// is the one step that costs more for a large account, and charging existing counters skips it.
    fn may_grow(&self, now: Timestamp) -> bool {
        let now = now.max(self.written);
        let is_live = |key| self.loaded.get(key).is_some_and(|entry| entry.expires > now);
        self.operations.iter().any(|operation| {
            (operation.prefix().is_some() && !operation.only_reads())
                || !operation.keys().into_iter().all(is_live)
        })
    }
}

/// All the writes of a group, sent in one round trip.
fn put_statement(dialect: Dialect) -> String {
    let [second, third, fourth] = [1, 2, 3].map(|at| format!("CAST(input.value->>{at} AS BIGINT)"));
    let bytes = dialect.pick("unhex(input.value->>2)", "decode(input.value->>2, 'hex')");
    // SQLite needs the `WHERE true` to tell an upsert's `ON` from a join's.
    let entries = format!(
        "INSERT INTO ledger_entries
         SELECT input.value->>0, input.value->>1, {bytes}, {fourth} FROM {} WHERE true
         ON CONFLICT (account, name) DO UPDATE SET",
        dialect.nth_input(1)
    );
    let accounts = format!(
        "INSERT INTO ledger_accounts SELECT input.value->>0, {second}, {third} FROM {} WHERE true
         ON CONFLICT (name) DO UPDATE SET",
        dialect.nth_input(2)
    );
    let records = audit::insert_statement(dialect, 3);
    dialect.pick(
        // SQLite rewrites a page of an index whenever its column is set, even to the same value.
        format!(
            "{entries} bytes = excluded.bytes;
             {entries} expires = excluded.expires WHERE expires <> excluded.expires;
             {accounts} written = excluded.written;
             {accounts} expires = excluded.expires WHERE expires < excluded.expires;
             {records}"
        ),
        format!(
            "WITH entries AS ({entries} bytes = excluded.bytes, expires = excluded.expires),
             accounts AS ({accounts} written = excluded.written,
                 expires = greatest(ledger_accounts.expires, excluded.expires))
             {records}"
        ),
    )
}

fn require_storable(account: &str, commit: &Commit) -> Result<(), Fault> {
    let is_name = |key: &str| {
        account.len() + key.len() <= MAX_NAME_BYTES && key.bytes().all(|b| b.is_ascii_graphic())
    };
    if !commit.entries.iter().all(|entry| is_name(&entry.key)) {
        return Err(Fault("the operation names an entry that no gateway would".into()));
    }
    if commit.record.as_ref().is_some_and(|record| record.contains('\0')) {
        return Err(Fault("the operation's audit record is not JSON".into()));
    }
    Ok(())
}
