//! Accounts as rows. A group of operations shares one transaction, and so one wait for the disk:
//! lock the accounts, read the clock, load what is named, run each operation in turn, write.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::SqlStr;
use toolweir::Timestamp;
use toolweir::admin::Fault;
use toolweir::ledger::{Answer, Approval, Commit, Entry, Operation, Request, Snapshot};

use super::database::{Dialect, Pool, Transaction, sql};
use super::{audit, schema};

/// PostgreSQL cannot index much more. No gateway's names come near it.
const MAX_NAME_BYTES: usize = 2_600;

/// An account's row outlives its entries until the end of that hour, so that its index seldom
/// changes.
const ACCOUNT_EXPIRY_STEP: i64 = 3_600_000;

const MAX_SWEPT_AT_ONCE: usize = 1_000;

/// What came of an operation whose commit is durable.
pub(super) struct Applied {
    pub(super) answer: Answer,
    pub(super) asked: Option<Approval>,
}

/// The statements on accounts, in one dialect.
pub(super) struct Accounts {
    lock: Option<SqlStr>,
    times: SqlStr,
    load: SqlStr,
    count: SqlStr,
    put_entries: SqlStr,
    put_accounts: SqlStr,
    put_records: SqlStr,
    sweeps: [SqlStr; 2],
}

/// An account that a group of operations works on.
#[derive(Default)]
struct Open<'r> {
    operations: Vec<&'r Operation>,
    written: Timestamp,
    loaded: BTreeMap<String, Entry>,
    live: usize,
    snapshot: Snapshot,
    changed: BTreeMap<String, Entry>,
}

type Group<'r> = BTreeMap<&'r str, Open<'r>>;

impl Accounts {
    pub(super) fn new(dialect: Dialect) -> Self {
        let (given, clock) = (dialect.given(), dialect.clock());
        let number = |index: u8| format!("CAST(given.value->>{index} AS BIGINT)");
        let (second, third, fourth) = (number(1), number(2), number(3));

        // Every process locks in the same order, so none deadlocks. A conflict locks its row
        // whether or not the condition holds.
        let lock = format!(
            "INSERT INTO ledger_accounts SELECT given.value->>0, 0, 0 FROM {given}
             ORDER BY (given.value->>0) COLLATE \"C\"
             ON CONFLICT (name) DO UPDATE SET written = 0 WHERE false"
        );
        let times = format!(
            "SELECT given.value->>0,
                 coalesce((SELECT written FROM ledger_accounts WHERE name = given.value->>0), 0),
                 {clock}, (SELECT max(version) FROM ledger_format)
             FROM {given}"
        );
        let wanted = format!(
            "WHERE account = given.value->>0 AND name >= given.value->>1
                 AND name < given.value->>2 AND expires > {fourth}"
        );
        // Both forms leave the planner no choice but to look up each range in the primary key.
        let entries = dialect.pick(
            format!("ledger_entries {wanted}"),
            format!("LATERAL (SELECT * FROM ledger_entries {wanted} OFFSET 0) AS found"),
        );
        let load =
            format!("SELECT account, name, bytes, expires FROM {given} CROSS JOIN {entries}");
        let count = format!(
            "SELECT given.value->>0, (SELECT count(*) FROM ledger_entries
                 WHERE account = given.value->>0 AND expires + 0 > {second})
             FROM {given}"
        );

        // SQLite needs the `WHERE true` to tell an upsert's `ON` from a join's.
        let bytes = dialect.pick("unhex(given.value->>2)", "decode(given.value->>2, 'hex')");
        let put_entries = format!(
            "INSERT INTO ledger_entries
             SELECT given.value->>0, given.value->>1, {bytes}, {fourth} FROM {given} WHERE true
             ON CONFLICT (account, name)
             DO UPDATE SET bytes = excluded.bytes, expires = excluded.expires"
        );
        let greatest = dialect.pick("max", "greatest");
        let put_accounts = format!(
            "INSERT INTO ledger_accounts
             SELECT given.value->>0, {second}, {third} FROM {given} WHERE true
             ON CONFLICT (name) DO UPDATE SET written = excluded.written,
                 expires = {greatest}(ledger_accounts.expires, excluded.expires)"
        );

        // A sweep waits for no lock, so it is part of no deadlock.
        let sweep = |table: &str| {
            let expired =
                format!("FROM {table} WHERE expires <= (SELECT {clock}) LIMIT {MAX_SWEPT_AT_ONCE}");
            let chosen = dialect.pick(
                format!("rowid IN (SELECT rowid {expired})"),
                format!("ctid = ANY (ARRAY(SELECT ctid {expired} FOR UPDATE SKIP LOCKED))"),
            );
            sql(format!("DELETE FROM {table} WHERE {chosen} RETURNING expires"))
        };

        Self {
            lock: dialect.pick(None, Some(sql(lock))),
            times: sql(times),
            load: sql(load),
            count: sql(count),
            put_entries: sql(put_entries),
            put_accounts: sql(put_accounts),
            put_records: audit::deposit_statement(dialect),
            sweeps: [sweep("ledger_entries"), sweep("ledger_accounts")],
        }
    }

    /// Runs operations in order. After an error they may or may not all have been made, so they
    /// must never be run again.
    pub(super) async fn apply(
        &self,
        pool: &Pool,
        requests: &[&Request],
    ) -> Result<Vec<Result<Applied, Fault>>, Fault> {
        let mut group = Group::new();
        for Request { account, operation, .. } in requests {
            group.entry(account).or_default().operations.push(operation);
        }

        let transaction = pool.begin().await?;
        if let Some(lock) = &self.lock {
            let changing = group.iter().filter(|(_, open)| !open.only_reads());
            let names: Vec<_> = changing.map(|(name, _)| [*name]).collect();
            transaction.fetch_for::<()>(lock, &names).await?;
        }
        let now = self.load(&transaction, &mut group).await?;

        let mut records = Vec::new();
        let mut results = Vec::with_capacity(requests.len());
        for Request { account, operation, .. } in requests {
            let open = group.entry(account).or_default();
            let (answer, commit) = operation.apply(&open.snapshot, now);
            // One operation that the database would refuse must not fail the rest of its group.
            results.push(require_storable(account, &commit).map(|()| {
                open.snapshot.update(&commit);
                open.written = commit.time;
                open.changed.extend(commit.entries.into_iter().map(|e| (e.key.clone(), e)));
                records.extend(commit.record);
                Applied { answer, asked: commit.asked }
            }));
        }

        if records.is_empty() && group.values().all(|open| open.changed.is_empty()) {
            transaction.release().await?;
        } else {
            self.store(&transaction, &group, &records).await?;
            transaction.commit().await?;
        }
        Ok(results)
    }

    /// Deletes some of what has expired, and says how many rows that was.
    pub(super) async fn sweep(&self, pool: &Pool) -> Result<usize, Fault> {
        let transaction = pool.begin().await?;
        schema::require_current(schema::version(&transaction).await?)?;
        let mut swept = 0;
        for sweep in &self.sweeps {
            swept += transaction.fetch::<()>(sqlx::query(sweep.clone())).await?.len();
        }
        transaction.commit().await?;
        Ok(swept)
    }

    /// Gives each account its snapshot, and says what time it is now that they are all locked.
    async fn load(
        &self,
        transaction: &Transaction,
        group: &mut Group<'_>,
    ) -> Result<Timestamp, Fault> {
        let names: Vec<_> = group.keys().map(|name| [*name]).collect();
        let times: Vec<(String, i64, i64, i64)> =
            transaction.fetch_for(&self.times, &names).await?;
        let mut now = 0;
        for (name, written, clock, version) in times {
            schema::require_current(version)?;
            now = now.max(clock);
            if let Some(open) = group.get_mut(&*name) {
                open.written = timestamp(written);
            }
        }

        let mut ranges = Vec::new();
        for (name, open) in group.iter() {
            ranges.extend(open.ranges().into_iter().map(|(from, to)| (*name, from, to, now)));
        }
        let rows: Vec<(String, String, Vec<u8>, i64)> =
            transaction.fetch_for(&self.load, &ranges).await?;
        for (name, key, value, expires) in rows {
            if let Some(open) = group.get_mut(&*name) {
                open.loaded.insert(key.clone(), Entry { key, value, expires: timestamp(expires) });
            }
        }

        let growing = group.iter().filter(|(_, open)| open.may_grow());
        let growing: Vec<_> = growing.map(|(name, _)| (*name, now)).collect();
        for (name, live) in transaction.fetch_for::<(String, i64)>(&self.count, &growing).await? {
            if let Some(open) = group.get_mut(&*name) {
                open.live = live.try_into().unwrap_or(usize::MAX);
            }
        }

        for open in group.values_mut() {
            let loaded = std::mem::take(&mut open.loaded);
            let unloaded = open.live.saturating_sub(loaded.len());
            open.snapshot = Snapshot::new(open.written, loaded.into_values(), unloaded);
        }
        Ok(timestamp(now))
    }

    /// A deleted entry is written as an empty one that has expired, and goes with the next sweep.
    async fn store(
        &self,
        transaction: &Transaction,
        group: &Group<'_>,
        records: &[String],
    ) -> Result<(), Fault> {
        let (mut entries, mut accounts) = (Vec::new(), Vec::new());
        for (name, open) in group.iter().filter(|(_, open)| !open.changed.is_empty()) {
            let mut last = millis(open.written);
            for Entry { key, value, expires } in open.changed.values() {
                let expires = if *expires > open.written { millis(*expires) } else { 0 };
                entries.push((name, key, hex::encode(value), expires));
                last = last.max(expires);
            }
            let expires = (last / ACCOUNT_EXPIRY_STEP + 1).saturating_mul(ACCOUNT_EXPIRY_STEP);
            accounts.push((name, millis(open.written), expires));
        }
        let records: Vec<_> = records.iter().map(|record| [record]).collect();
        transaction.fetch_for::<()>(&self.put_entries, &entries).await?;
        transaction.fetch_for::<()>(&self.put_accounts, &accounts).await?;
        transaction.fetch_for::<()>(&self.put_records, &records).await.map(drop)
    }
}

impl Open<'_> {
    fn only_reads(&self) -> bool {
        self.operations.iter().all(|operation| operation.only_reads())
    }

    /// The keys to load, each range without its end. Keys are printable, and hold no space.
    fn ranges(&self) -> BTreeSet<(String, String)> {
        let keys: BTreeSet<_> = self.operations.iter().flat_map(|op| op.keys()).collect();
        let keys = keys.into_iter().map(|key| (key.to_owned(), format!("{key} ")));
        let prefixes = self.operations.iter().filter_map(|operation| operation.prefix());
        keys.chain(prefixes.map(|prefix| (prefix.clone(), prefix + "\x7f"))).collect()
    }

    /// Counting an account's entries is the one step that costs more for a large account, and a
    /// charge of counters that exist has no need of it.
    fn may_grow(&self) -> bool {
        let is_live = |key| self.loaded.get(key).is_some_and(|entry| entry.expires > self.written);
        self.operations.iter().any(|operation| {
            (operation.prefix().is_some() && !operation.only_reads())
                || !operation.keys().into_iter().all(is_live)
        })
    }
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

fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.try_into().unwrap_or_default())
}

fn millis(time: Timestamp) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
