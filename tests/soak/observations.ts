// What the clients, the server and the audit log each saw, and whether that adds up.

import assert from "node:assert/strict";
import type { IncomingHttpHeaders } from "node:http";
import type { AuditLine } from "../support/hosts.ts";
import type { Response } from "./client.ts";
import { type Call, callOf, HIDDEN, maximaOf, mayGet, SECRET, type Size } from "./traffic.ts";

/** Resets and outages leave this share of the calls without an answer at most. */
const MAX_UNANSWERED = 0.1;

type Decision = "allow" | "deny" | "refuse";

export class Observations {
  readonly #size: Size;
  readonly #violations: string[] = [];
  /** By id. A call is told nothing if its connection broke, or its server did. */
  readonly #told: (Decision | undefined)[];
  readonly #recorded: unknown[];
  readonly #hasArrived: Uint8Array;
  /** The lines of requests whose ids were never read, by cause. */
  readonly #withoutId = new Map<unknown, number>();
  readonly #used = new Map<string, number>();
  readonly #sessions = new Set<unknown>();
  readonly #policies = new Set<unknown>();
  readonly #callers = new Set<unknown>();
  readonly #faults = new Map<string, number>();
  #lines = 0;

  constructor(size: Size) {
    this.#size = size;
    this.#told = Array(size.calls).fill(undefined);
    this.#recorded = Array(size.calls).fill(undefined);
    this.#hasArrived = new Uint8Array(size.calls);
  }

  get lines(): number {
    return this.#lines;
  }

  /** Gives the call, if it is one that the server may get. */
  arrived(body: string, headers: IncomingHttpHeaders): Call | undefined {
    const call = callOf(Number(/"id":(\d+)/.exec(body)?.[1]), this.#size);
    const { id, kind, caller, amount } = call;
    const session = headers["mcp-session-id"];
    if (body !== call.body || !mayGet(kind, "allow"))
      return this.#violation(`the server got ${body}`);
    if (this.#hasArrived[id]) this.#violation(`call ${id} arrived twice`);
    if (headers.authorization || session !== `session-${caller}`) {
      this.#violation(`call ${id} arrived with a token, or in another's session`);
    }
    this.#hasArrived[id] = 1;
    this.#sessions.add(session);

    if (kind === "trade" || kind === "scan" || kind === "export") {
      const counter = kind === "export" ? kind : `${kind} of caller ${caller}`;
      const used = add(this.#used, counter, kind === "trade" ? amount : 1);
      if (used > maximaOf(this.#size)[kind]) this.#violation(`${counter} reached ${used}`);
    }
    return call;
  }

  answered({ id, kind }: Call, response: Response): void {
    if (!response || response.status >= 500) {
      const isMeant = kind === "reset_in_request" || kind === "reset_in_response";
      add(this.#faults, response ? `status ${response.status}` : isMeant ? "reset" : "broken");
      return;
    }
    const { status, body } = response;
    const isServed = body.includes(kind === "list" ? '"name":"trade"' : "done for [redacted]");
    const decision = status !== 200 ? "refuse" : isServed ? "allow" : "deny";
    this.#told[id] = decision;
    if (!mayGet(kind, decision) || body.includes(SECRET) || (isServed && body.includes(HIDDEN))) {
      this.#violation(`call ${id} (${kind}) got ${status} ${body.slice(-300)}`);
    }
  }

  audited({ rpc_id: id, decision, cause, caller, policy }: AuditLine): void {
    this.#lines++;
    if (caller) this.#callers.add(caller);
    if (policy) this.#policies.add(policy);
    if (cause === "ledger_unavailable") add(this.#faults, cause);
    if (typeof id !== "number") add(this.#withoutId, cause);
    else if (this.#recorded[id]) this.#violation(`call ${id} has two audit lines`);
    else this.#recorded[id] = decision;
  }

  summary() {
    const count = (decision: Decision) => this.#told.filter((it) => it === decision).length;
    return {
      told: { allow: count("allow"), deny: count("deny"), refuse: count("refuse") },
      faults: Object.fromEntries(this.#faults),
      arrived: this.#hasArrived.reduce((sum, one) => sum + one, 0),
      exports: `${this.#used.get("export")} of ${maximaOf(this.#size).export}`,
      auditLines: this.#lines,
      callers: this.#callers.size,
      sessionsServed: this.#sessions.size,
      policies: this.#policies.size,
    };
  }

  /** Only a request whose client was told nothing, and that never arrived, may lack its line. */
  check(): void {
    let strangers = 0;
    let unknown = 0;
    for (const [id, told] of this.#told.entries()) {
      const recorded = this.#recorded[id];
      const hasArrived = this.#hasArrived[id];
      if (told && callOf(id, this.#size).kind === "stranger") strangers++;
      else if (!told && !recorded && !hasArrived) unknown++;
      else if ((told && recorded !== told) || (hasArrived && recorded !== "allow")) {
        this.#violation(`call ${id}: told ${told}, recorded ${recorded}, arrived ${hasArrived}`);
      } else if (told === "allow" && !hasArrived) this.#violation(`call ${id} never arrived`);
    }
    assert.deepEqual(this.#violations.slice(0, 10), []);

    const withoutId = [...this.#withoutId.values()].reduce((sum, count) => sum + count, 0);
    assert.ok((this.#withoutId.get("unauthenticated") ?? 0) >= strangers, "a 401 has no line");
    assert.ok(withoutId <= strangers + unknown, "there are more audit lines than requests");

    const { calls, callers } = this.#size;
    assert.ok(this.#told.filter((it) => !it).length < calls * MAX_UNANSWERED, "few were answered");
    assert.ok(this.#callers.size > callers * 0.95, "too few of the callers were seen");
    const exported = this.#used.get("export") ?? 0;
    assert.ok(exported > maximaOf(this.#size).export * 0.9, "the shared limit was never near");
  }

  #violation(what: string): undefined {
    this.#violations.push(what);
  }
}

function add<K>(counts: Map<K, number>, key: K, amount = 1): number {
  const count = (counts.get(key) ?? 0) + amount;
  counts.set(key, count);
  return count;
}
