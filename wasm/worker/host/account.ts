// One account of the ledger. An operation reads, decides and writes with no await in between,
// and the runtime holds its answer back until the write is durable.

import { DurableObject } from "cloudflare:workers";
import { Operation } from "#worker-core";
import { auditLogOf } from "./audit-log.ts";
import { type Commit, type Env, gatewayOf, logError } from "./core.ts";
import { createFormat, readFormat } from "./format.ts";
import { postNotice } from "./webhook.ts";

const TABLES = `
  CREATE TABLE entries (name TEXT PRIMARY KEY, bytes BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE records (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
  CREATE TABLE notices (id INTEGER PRIMARY KEY, approval TEXT NOT NULL, failures INTEGER NOT NULL, due INTEGER NOT NULL)`;

/** Each alarm is a request and a write, so one takes in whatever comes due in these times. */
const RECORD_DELAY_MS = 500;
const SWEEP_DELAY_MS = 5_000;
const RETRY_MS = 5_000;
const RECORDS_AT_ONCE = 200;
const NOTICES_AT_ONCE = 5;

type EntryRow = { name: string; bytes: ArrayBuffer; expires: number };

export class Account extends DurableObject<Env> {
  readonly #sql = this.ctx.storage.sql;
  #alarm: number | null = null;

  constructor(state: DurableObjectState, env: Env) {
    super(state, env);
    state.blockConcurrencyWhile(async () => {
      this.#alarm = await state.storage.getAlarm();
    });
  }

  /** Takes an encoded request, and gives its encoded answer. */
  apply(request: string): string {
    const [now, written] = [Date.now(), readFormat(this.#sql)];
    const operation = new Operation(request);
    let commit: Commit;
    try {
      const live = written === undefined ? 0 : this.#load(operation, now);
      commit = JSON.parse(operation.apply(written ?? 0, live, now));
    } finally {
      operation.free();
    }
    if (commit.entries.length > 0 || commit.record) {
      this.ctx.storage.transactionSync(() => {
        if (written === undefined) createFormat(this.#sql, TABLES);
        this.#store(commit);
      });
      const expiries = commit.entries.map(([, , end]) => Math.max(end, now) + SWEEP_DELAY_MS);
      this.#wakeBy(
        commit.asked ? now : commit.record ? now + RECORD_DELAY_MS : Math.min(...expiries),
      );
    }
    return commit.answer;
  }

  /** Hands records to the log, posts notices, and deletes what has expired. */
  override async alarm(): Promise<void> {
    this.#alarm = null;
    if (readFormat(this.#sql) === undefined) return;
    const [isShipped] = await Promise.all([this.#shipRecords(), this.#postNotices()]);
    const now = Date.now();
    this.#sql.exec("DELETE FROM entries WHERE expires <= ?", now);
    const { due } = this.#sql
      .exec<{ due: number | null }>(
        `SELECT min(due) AS due FROM (
           SELECT min(expires) + ? AS due FROM entries
           UNION ALL SELECT min(due) FROM notices
           UNION ALL SELECT ? WHERE EXISTS (SELECT 1 FROM records))`,
        SWEEP_DELAY_MS,
        isShipped ? now : now + RETRY_MS,
      )
      .one();
    this.#alarm = null;
    // An object with no storage ceases to exist, and costs nothing.
    if (due === null) await this.ctx.storage.deleteAll();
    else this.#wakeBy(due);
  }

  /** Gives how many entries the account has, if the operation could add one. */
  #load(operation: Operation, now: number): number {
    const [keys, prefix] = [new Set(operation.keys()), operation.prefix()];
    const select = "SELECT * FROM entries WHERE name >= ? AND name < ? AND expires > ?";
    // Names are printable, and hold no space.
    const ranges = [...keys].map((key) => [key, `${key} `]);
    if (prefix !== undefined) ranges.push([prefix, `${prefix}\x7f`]);
    const rows = ranges.flatMap((range) =>
      this.#sql.exec<EntryRow>(select, ...range, now).toArray(),
    );
    for (const { name, bytes, expires } of rows)
      operation.load(name, new Uint8Array(bytes), expires);
    if (prefix === undefined && rows.length === keys.size) return rows.length;
    const count = "SELECT count(*) AS live FROM entries WHERE expires > ?";
    return this.#sql.exec<{ live: number }>(count, now).one().live;
  }

  #store({ time, entries, record, asked }: Commit): void {
    for (const [name, hex, expires] of entries) {
      if (expires <= time) this.#sql.exec("DELETE FROM entries WHERE name = ?", name);
      else this.#sql.exec("REPLACE INTO entries VALUES (?, unhex(?), ?)", name, hex, expires);
    }
    this.#sql.exec("UPDATE format SET written = ?", time);
    if (record) this.#sql.exec("INSERT INTO records (record) VALUES (?)", record);
    if (asked) this.#sql.exec("INSERT INTO notices VALUES (NULL, ?, 0, ?)", asked, time);
  }

  #wakeBy(time: number): void {
    if (this.#alarm !== null && this.#alarm <= time) return;
    this.#alarm = time;
    this.ctx.storage.setAlarm(time);
  }

  async #shipRecords(): Promise<boolean> {
    const select = `SELECT id, record FROM records ORDER BY id LIMIT ${RECORDS_AT_ONCE}`;
    const rows = this.#sql.exec<{ id: number; record: string }>(select).toArray();
    if (rows.length === 0) return true;
    try {
      await auditLogOf(this.env).append(rows.map(({ record }) => record));
    } catch (error) {
      logError("the audit log failed", error);
      return false;
    }
    this.#sql.exec("DELETE FROM records WHERE id <= ?", rows.at(-1)?.id);
    return true;
  }

  async #postNotices(): Promise<void> {
    const select = `SELECT id, approval, failures FROM notices WHERE due <= ? LIMIT ${NOTICES_AT_ONCE}`;
    const due = this.#sql.exec<{ id: number; approval: string; failures: number }>(
      select,
      Date.now(),
    );
    const posts = due.toArray().map(async ({ id, approval, failures }) => {
      const pause = await postNotice(gatewayOf(this.env), approval, failures);
      const postpone = "UPDATE notices SET failures = failures + 1, due = ? WHERE id = ?";
      if (pause === undefined) this.#sql.exec("DELETE FROM notices WHERE id = ?", id);
      else this.#sql.exec(postpone, Date.now() + pause, id);
    });
    await Promise.all(posts);
  }
}
