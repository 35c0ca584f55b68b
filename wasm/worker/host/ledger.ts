// An isolate's dealings with the Durable Objects: operations, audit records out, and freezes in.

import type { Gateway } from "#worker-core";
import { auditLogOf } from "./audit-log.ts";
import { type Env, type LedgerRequest, logError, type Settings } from "./core.ts";

/** Freezes are asked for again at the first age, and no call is judged by any past the second. */
const FREEZES_STALE_MS = 2_000;
const FREEZES_EXPIRED_MS = 4_000;

const BATCH_DELAY_MS = 500;
/** The runtime ends what a finished request has left running after 30 s. */
const SENDING_MS = 20_000;
const BATCH_TIMEOUT_MS = 5_000;

export class Ledger {
  readonly #env: Env;
  readonly #gateway: Gateway;
  readonly #settings: Settings;
  #poll = { started: 0, done: Promise.resolve() };
  /** When the last poll that has ended began. It is infinite while the polls fail. */
  #knownAt = 0;
  #sendingUntil = 0;

  constructor(env: Env, gateway: Gateway, settings: Settings) {
    this.#env = env;
    this.#gateway = gateway;
    this.#settings = settings;
  }

  /** Sends an operation once. It may have been made even if this fails. */
  apply({ account, body }: LedgerRequest): Promise<string> {
    const answer = this.#env.TOOLWEIR_ACCOUNTS.getByName(account).apply(body);
    return within(this.#settings.ledgerTimeoutMs, answer);
  }

  /** The same, with no answer in place of an error. */
  async ask(request: LedgerRequest): Promise<string | undefined> {
    try {
      return await this.apply(request);
    } catch (error) {
      logError(`the Durable Object of ${request.account} failed`, error);
      return undefined;
    }
  }

  /** Gives something to wait for only after a quiet spell: a busy isolate polls behind its calls. */
  refreshFreezes(context: ExecutionContext): Promise<void> | undefined {
    const request = this.#settings.freezeRequest;
    if (!request) return undefined;
    const now = Date.now();
    if (now - this.#poll.started > FREEZES_STALE_MS) {
      const done = this.ask(request).then((answer) => {
        // A slow answer must not replace a later one.
        if (Number.isFinite(this.#knownAt) && now < this.#knownAt) return;
        if (answer) this.#gateway.learnFreezes(answer);
        this.#knownAt = answer ? now : Number.POSITIVE_INFINITY;
      });
      this.#poll = { started: now, done };
      context.waitUntil(done);
    }
    return now - this.#knownAt > FREEZES_EXPIRED_MS ? this.#poll.done : undefined;
  }

  /** One request at a time stays behind to send the records of all. */
  sendRecordsSoon(context: ExecutionContext): void {
    if (!this.#settings.freezeRequest || Date.now() < this.#sendingUntil) return;
    const until = Date.now() + SENDING_MS;
    this.#sendingUntil = until;
    const send = async () => {
      do await scheduler.wait(BATCH_DELAY_MS);
      while (!(await this.sendRecords(until)) && Date.now() < until);
      this.#sendingUntil = 0;
    };
    context.waitUntil(send());
  }

  /** Gives whether the queue is empty. What could not be sent stays in it. */
  async sendRecords(until = Date.now() + BATCH_TIMEOUT_MS): Promise<boolean> {
    while (Date.now() < until) {
      const batch = this.#gateway.nextBatch();
      if (!batch) return true;
      try {
        await within(BATCH_TIMEOUT_MS, auditLogOf(this.#env).append(batch.records()));
      } catch (error) {
        logError("the audit log failed", error);
        this.#gateway.settleBatch(batch, false);
        return false;
      }
      this.#gateway.settleBatch(batch, true);
    }
    return false;
  }
}

function within<T>(ms: number, work: PromiseLike<T>): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`it did not answer within ${ms} ms`)), ms);
    work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}
