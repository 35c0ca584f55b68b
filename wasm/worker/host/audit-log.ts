// The one object that holds the hash chain. Records reach it in batches, off the path of any call.

import { DurableObject } from "cloudflare:workers";
import { append, logSchema } from "#worker-core";
import { type Env, gatewayOf } from "./core.ts";
import { createFormat, readFormat } from "./format.ts";

const PRUNE_EVERY_MS = 3_600_000;

type Statement = [sql: string, values: (string | number)[]];

export function auditLogOf(env: Env): DurableObjectStub<AuditLog> {
  return env.TOOLWEIR_LOG.getByName("log");
}

export class AuditLog extends DurableObject<Env> {
  readonly #sql = this.ctx.storage.sql;

  constructor(state: DurableObjectState, env: Env) {
    super(state, env);
    state.blockConcurrencyWhile(async () => {
      if (readFormat(this.#sql) === undefined) {
        state.storage.transactionSync(() => createFormat(this.#sql, logSchema()));
      }
      if ((await state.storage.getAlarm()) === null) await this.#pruneIn(PRUNE_EVERY_MS);
    });
  }

  /** The same records may be given again: each is kept once. */
  async append(records: string[]): Promise<void> {
    await append(this, records);
  }

  async query(statement: string): Promise<string> {
    const [sql, values]: Statement = JSON.parse(statement);
    return JSON.stringify([...this.#sql.exec(sql, ...values).raw()]);
  }

  async write(statements: string): Promise<void> {
    const all: Statement[] = JSON.parse(statements);
    this.ctx.storage.transactionSync(() => {
      for (const [sql, values] of all) this.#sql.exec(sql, ...values);
    });
  }

  override async alarm(): Promise<void> {
    const gateway = gatewayOf(this.env);
    const hasMore = !(gateway instanceof Error) && (await gateway.prune(this));
    await this.#pruneIn(hasMore ? 0 : PRUNE_EVERY_MS);
  }

  #pruneIn(ms: number): Promise<void> {
    return this.ctx.storage.setAlarm(Date.now() + ms);
  }
}
