// Runs a suite on a host. Nothing here knows which host it is.

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { eventually } from "../support/process.ts";
import { parseAuditLine } from "./audit.ts";
import { checkAudit, checkClient, checkUpstream, isAudited } from "./check.ts";
import {
  type AdminStep,
  type Exchange,
  type Need,
  type Outcome,
  type Scenario,
  type Step,
  type Suite,
  sealed,
  TOKEN_PREFIX,
} from "./format.ts";
import { assertMatches, show } from "./match.ts";
import { PATIENCE_MS, Trip } from "./trip.ts";

export interface Host {
  name: string;
  /** What it can do beyond what every host can. */
  offers: Need[];
  /** Whether a request's headers wait for its body to be judged. */
  holdsHeaders: boolean;
  start(suite: Suite): Promise<RunningHost>;
}

export interface RunningHost {
  /** Takes a trip from the client to the server and back, recording what each saw. */
  carry(trip: Trip): Promise<void>;
  /** Only on hosts that offer `approvals`. */
  administer(request: AdminRequest): Promise<{ status: number; body: string }>;
  advance(seconds: number): Promise<void>;
  /** Only on hosts that offer `clock`. */
  setClock?(time: Date): Promise<void>;
  /** Every audit line so far. */
  auditLines(): unknown[];
  /** Everything else that the host has written. */
  log(): string;
  /** Returns once the host is gone and all that it wrote has been read. */
  stop(): Promise<void>;
}

export interface AdminRequest {
  method: string;
  path: string;
  authorization: string;
  body: string;
}

export function scenariosFor(host: Host, suite: Suite): Scenario[] {
  return suite.scenarios.filter(({ needs }) => needs.every((need) => host.offers.includes(need)));
}

export async function runSuite(t: TestContext, host: Host, suite: Suite): Promise<void> {
  const running = await host.start(suite);
  const run = new Run(host, running, suite);
  try {
    for (const scenario of scenariosFor(host, suite))
      await t.test(scenario.name, () => run.scenario(scenario));
  } finally {
    await running.stop();
  }
  await t.test("nothing more was logged or forwarded, and no secret was written", () =>
    run.checkAftermath(),
  );
}

class Run {
  readonly #host: Host;
  readonly #running: RunningHost;
  readonly #suite: Suite;
  readonly #passed: [Trip, Outcome][] = [];
  #linesRead = 0;
  /** What `$approval` stands for. */
  #lastApproval = "";

  constructor(host: Host, running: RunningHost, suite: Suite) {
    this.#host = host;
    this.#running = running;
    this.#suite = suite;
  }

  async scenario({ steps, needs }: Scenario): Promise<void> {
    for (const step of steps) await this.#step(step, needs.includes("http2"));
  }

  /** What must never happen can be ruled out for good only once the host has stopped. */
  checkAftermath(): void {
    const lines = this.#running.auditLines();
    assert.deepEqual(lines.slice(this.#linesRead), [], "audit lines that no step accounts for");
    const ids = lines.map((line) => parseAuditLine(line).request_id);
    assert.equal(new Set(ids).size, ids.length, "two exchanges share a request_id");

    const written = JSON.stringify(lines) + this.#running.log();
    const secrets = [TOKEN_PREFIX, ...Object.values(this.#suite.env)];
    for (const text of [...secrets, ...this.#suite.unlogged])
      assert.ok(!written.includes(text), `${text} was logged`);
    assert.doesNotMatch(written, /panicked/);

    for (const [trip, outcome] of this.#passed) {
      checkUpstream(trip, outcome, this.#host.holdsHeaders);
      const reply = `${trip.received.headers}${Buffer.concat(trip.received.chunks)}`;
      for (const secret of secrets) assert.ok(!reply.includes(secret), `${secret} was in a reply`);
      if (!this.#suite.config.grants || outcome === "bypass") continue;
      for (const { headers } of trip.arrivals) {
        assert.ok(
          !`${headers}`.includes(TOKEN_PREFIX),
          `a grant's token reached the server: ${show(headers)}`,
        );
      }
    }
  }

  async #step(step: Step, http2: boolean): Promise<void> {
    if ("advance" in step) return this.#running.advance(step.advance);
    if ("at" in step) {
      assert.ok(this.#running.setClock, `${this.#host.name} offers no clock`);
      return this.#running.setClock(new Date(step.at));
    }
    if ("admin" in step) return this.#administer(step);
    const isSealed = step.session && step.as && this.#suite.config.grants;
    const sent = isSealed ? { ...step, session: sealed(step.session, step.as) } : step;
    const newTrip = (id: number) => new Trip(sent, id, http2, (inner) => this.#step(inner, http2));
    for (let round = 0; round < step.repeat; round++) {
      if (typeof step.expect === "string") await this.#alone(newTrip(1), step.expect);
      else await this.#together(newTrip, step.expect);
    }
  }

  async #administer({ admin, by, send, status, json }: AdminStep): Promise<void> {
    const [method, route] = admin.replace("$approval", this.#lastApproval).split(" ");
    const answer = await this.#running.administer({
      method,
      path: `/admin/api/${route}`,
      authorization: `Bearer ${TOKEN_PREFIX}${by}`,
      body: JSON.stringify(send) ?? "",
    });
    assert.equal(answer.status, status, `${admin}: ${answer.body}`);
    assertMatches(JSON.parse(answer.body), json, admin);
  }

  /** Runs a step's `held` once its call is waiting for a person. */
  async #whileHeld({ step }: Trip): Promise<void> {
    if (!step.held) return;
    const path = "/admin/api/approvals?state=pending";
    const request = { method: "GET", path, authorization: `Bearer ${TOKEN_PREFIX}admin`, body: "" };
    const waiting = await eventually(
      "the call to be held",
      async () => {
        const { approvals } = JSON.parse((await this.#running.administer(request)).body);
        return approvals.find(
          (it) => it.tool === step.call && it.arguments === JSON.stringify(step.args),
        );
      },
      PATIENCE_MS,
    );
    this.#lastApproval = waiting.id;
    for (const inner of step.held) await this.#step(inner, false);
  }

  async #alone(trip: Trip, outcome: Outcome): Promise<void> {
    let line: unknown;
    try {
      try {
        await Promise.all([this.#running.carry(trip), this.#whileHeld(trip)]);
      } finally {
        // Taken even after a failure, so that the next scenario does not fail on this one's line.
        if (isAudited(outcome)) [line] = await this.#takeLines(1);
      }
      this.#check(trip, outcome, line);
    } catch (error) {
      throw explained(error, trip, line);
    }
  }

  /** Sends as many requests at once as the tally adds up to, each with its own id and connection. */
  async #together(
    newTrip: (id: number) => Trip,
    tally: Exclude<Exchange["expect"], string>,
  ): Promise<void> {
    const total = Object.values(tally).reduce((sum, count) => sum + count);
    const trips = Array.from({ length: total }, (_, index) => newTrip(index + 1));
    await Promise.all(trips.map((trip) => this.#running.carry(trip)));
    const lines = new Map(
      (await this.#takeLines(total)).map((line) => [parseAuditLine(line).rpc_id, line]),
    );

    const seen: Record<string, number> = {};
    for (const trip of trips) {
      const line =
        lines.get(trip.message?.id ?? null) ??
        assert.fail(`no audit line for id ${trip.message?.id}`);
      const { decision } = parseAuditLine(line);
      seen[decision] = (seen[decision] ?? 0) + 1;
      try {
        this.#check(trip, decision, line);
      } catch (error) {
        throw explained(error, trip, line);
      }
    }
    assert.deepEqual(seen, tally);
  }

  #check(trip: Trip, outcome: Outcome, line: unknown): void {
    checkUpstream(trip, outcome, this.#host.holdsHeaders);
    checkClient(trip, outcome, this.#passed.at(-1)?.[0]);
    if (line) {
      const record = parseAuditLine(line);
      const isSame = record.approval === this.#lastApproval;
      checkAudit(trip, outcome, { ...record, approval: isSame ? "$approval" : record.approval });
      this.#lastApproval = record.approval ?? this.#lastApproval;
    }
    this.#passed.push([trip, outcome]);
  }

  async #takeLines(count: number): Promise<unknown[]> {
    const wanted = this.#linesRead + count;
    const written = () => this.#running.auditLines().length >= wanted;
    await eventually(`${count} audit line(s)`, written, PATIENCE_MS);
    const lines = this.#running.auditLines().slice(this.#linesRead);
    this.#linesRead += lines.length;
    assert.equal(lines.length, count, `too many audit lines:\n${show(lines)}`);
    return lines;
  }
}

function explained(error: unknown, { request, received, step }: Trip, line: unknown): Error {
  const report = [
    error instanceof Error ? error.message : String(error),
    `  expected: ${show(step.expect)}`,
    `  sent:     ${request.method} ${request.path} ${show(step.headers)} ${show(Buffer.concat(request.chunks))}`,
    `  received: ${received.status} ${show(Buffer.concat(received.chunks))}`,
    `  audit:    ${JSON.stringify(line)}`,
  ];
  return new Error(report.join("\n"));
}
