// What the clients, the server and the approver saw in a crash run, held against the stored log.

import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import type { Instance } from "./deployments.ts";
import { callOf, limitsOf } from "./traffic.ts";

/** The length of the start of a request id that names its gateway. */
const GATEWAY_ID_LENGTH = 16;

interface Sent {
  gateway: Instance;
  sentAt: number;
  endedAt?: number;
  /** What the client was told, unless its connection broke. */
  told?: "allow" | "not allow";
  hasArrived?: boolean;
}

interface Decision {
  request_id: string;
  rpc_id: number | null;
  decision: string;
  approval: string | null;
}

interface Gap {
  time: string;
  lost: number | null;
  until?: string;
  gateways?: string[];
}

export interface Approval {
  id: string;
  caller: string;
  arguments: string;
}

export class Observations {
  readonly #limits: ReturnType<typeof limitsOf>;
  readonly #violations: string[] = [];
  /** By the call's id. */
  readonly #sent: Sent[] = [];
  readonly #decisions = new Map<number, Decision>();
  readonly #gaps: Gap[] = [];
  readonly #approved = new Map<string, Approval>();
  /** How much of each counter the server has seen. */
  readonly #used = new Map<string, { used: number; max: number }>();
  /** The process behind each gateway id, as far as the log shows. */
  readonly #gateways = new Map<string, Instance>();

  constructor(calls: number) {
    this.#limits = limitsOf(calls);
  }

  get sentCount(): number {
    return this.#sent.length;
  }

  /** Gives the id of the next call. */
  sending(gateway: Instance): number {
    return this.#sent.push({ gateway, sentAt: Date.now() }) - 1;
  }

  ended(id: number, told: Sent["told"]): void {
    Object.assign(this.#sent[id], { told, endedAt: Date.now() });
  }

  arrived(id: number): void {
    const { caller, tool, args } = callOf(id);
    if (tool === "denied") this.#violations.push(`the denied call ${id} arrived`);
    if (this.#sent[id].hasArrived) this.#violations.push(`call ${id} arrived twice`);
    this.#sent[id].hasArrived = true;
    if (tool !== "trade" && tool !== "export") return;

    const name = tool === "trade" ? `trade of ${caller}` : tool;
    const counter = this.#used.get(name) ?? { used: 0, max: this.#limits[tool] };
    counter.used += tool === "trade" && "amount" in args ? args.amount : 1;
    this.#used.set(name, counter);
    if (counter.used > counter.max) this.#violations.push(`${name} reached ${counter.used}`);
  }

  /** Called before the approval is sent, since it may be made even if no answer comes. */
  approving(approval: Approval): void {
    this.#approved.set(approval.id, approval);
  }

  logged(entry: { kind: string } & Decision & Gap): void {
    const { kind, request_id, rpc_id: id, decision, approval } = entry;
    if (kind === "gap") this.#gaps.push(entry);
    if (kind !== "decision" || id === null) return;
    if (this.#decisions.has(id)) this.#violations.push(`call ${id} is in the log twice`);
    this.#decisions.set(id, { request_id, rpc_id: id, decision, approval });
    this.#gateways.set(request_id.slice(0, GATEWAY_ID_LENGTH), this.#sent[id].gateway);
  }

  /** The calls whose records are missing with no gap to say so. */
  unexplainedLosses(): number[] {
    const offline = new Set(this.#deniedOffline());
    return this.#missing().filter((id) => {
      const call = this.#sent[id];
      if (offline.has(id)) return false;
      return !call.gateway.wasKilled || !this.#gaps.some((gap) => this.#covers(gap, call));
    });
  }

  summary() {
    const told = (what: Sent["told"]) => this.#sent.filter((call) => call.told === what).length;
    const shares = [...this.#used.values()].map(({ used, max }) => used / max);
    const percent = (share: number) => `${(share * 100).toFixed(1)}%`;
    return {
      calls: this.#sent.length,
      told: { allow: told("allow"), other: told("not allow"), nothing: told(undefined) },
      limitsUsed: `${percent(Math.min(...shares))} to ${percent(Math.max(...shares))}`,
      approvals: { given: this.#approved.size, used: this.#wires().length },
      decisionsLogged: this.#decisions.size,
      recordsLost: this.#missing().length,
      ofThoseDeniedOffline: this.#deniedOffline().length,
      gaps: this.#gaps.length,
    };
  }

  check(): void {
    this.#checkRecords();
    this.#checkApprovals();
    for (const id of this.unexplainedLosses()) {
      const { gateway, ...call } = this.#sent[id];
      const what = JSON.stringify({ ...callOf(id), ...call, wasKilled: gateway.wasKilled });
      this.#violations.push(`no record and no gap for ${what}`);
    }
    assert.deepEqual(this.#violations.slice(0, 10), [], `${this.#violations.length} violations`);

    // A run that came near no limit, or used no approval, would prove nothing.
    for (const [name, { used, max }] of this.#used) {
      assert.ok(used > max * 0.9, `${name} came only to ${used} of ${max}`);
    }
    assert.ok(this.#wires().length > this.#sent.length / 500, "too few approvals were used");
  }

  #checkRecords(): void {
    for (const [id, { told, hasArrived }] of this.#sent.entries()) {
      const logged = this.#decisions.get(id)?.decision;
      if (told === "allow" && !hasArrived) this.#violations.push(`call ${id} never arrived`);
      if (told === "not allow" && hasArrived) this.#violations.push(`denied call ${id} arrived`);
      // A counted or approved call is in the log before it is forwarded, so no gap excuses it.
      const mayBeLost = logged === undefined && callOf(id).tool === "quote";
      if (hasArrived && logged !== "allow" && !mayBeLost) {
        this.#violations.push(`${callOf(id).tool} ${id} arrived, and is logged as ${logged}`);
      }
    }
  }

  /** Each `wire` that arrived has an approval of its own, which was given for that very call. */
  #checkApprovals(): void {
    const used = new Set<unknown>();
    for (const id of this.#wires()) {
      const { caller, args } = callOf(id);
      const approval = this.#approved.get(this.#decisions.get(id)?.approval ?? "");
      if (approval?.caller !== caller || !isDeepStrictEqual(JSON.parse(approval.arguments), args)) {
        this.#violations.push(`wire ${id} arrived without its approval`);
      } else if (used.has(approval.id)) {
        this.#violations.push(`approval ${approval.id} was used twice`);
      }
      used.add(approval?.id);
    }
  }

  #wires(): number[] {
    return [...this.#sent.keys()].filter(
      (id) => this.#sent[id].hasArrived && callOf(id).tool === "wire",
    );
  }

  /** The calls that were answered or reached the server, and are not in the log. */
  #missing(): number[] {
    return [...this.#sent.keys()].filter(
      (id) => (this.#sent[id].told || this.#sent[id].hasArrived) && !this.#decisions.has(id),
    );
  }

  /**
   * The missing calls of gateways that were killed before they ever reached a ledger. No store can
   * know of such a gateway, so it must have let nothing through.
   */
  #deniedOffline(): number[] {
    const online = new Set(this.#gateways.values());
    for (const { gateway, hasArrived } of this.#sent) if (hasArrived) online.add(gateway);
    return this.#missing().filter((id) => {
      const { gateway } = this.#sent[id];
      return gateway.wasKilled && !online.has(gateway);
    });
  }

  /** A gap must name the call's gateway, unless the log has no record to tell that name by. */
  #covers({ time, until = time, gateways = [] }: Gap, call: Sent): boolean {
    const isNamed = [...this.#gateways.values()].includes(call.gateway);
    return (
      gateways.some((id) => this.#gateways.get(id) === (isNamed ? call.gateway : undefined)) &&
      Date.parse(time) <= (call.endedAt ?? Number.NaN) &&
      call.sentAt <= Date.parse(until)
    );
  }
}
