// Runs a suite on a host. Nothing here knows which host it is.

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { eventually } from "../support/process.ts";
import { parseAuditLine } from "./audit.ts";
import { checkAudit, checkClient, checkUpstream, isAudited } from "./check.ts";
import { Exchange, PATIENCE_MS } from "./exchange.ts";
import {
  type AdminStep,
  type ExchangeStep,
  type Need,
  type Outcome,
  type Scenario,
  type Step,
  type Suite,
  sealed,
  TOKEN_PREFIX,
} from "./format.ts";
import { assertMatches, show } from "./match.ts";

export interface Host {
  name: string;
  /** What it can do beyond what every host can. */
  offers: Need[];
  /** Whether a request's headers wait for its body to be judged. */
  holdsHeaders: boolean;
  start(suite: Suite): Promise<RunningHost>;
}

export interface RunningHost {
  /** Takes an exchange from the client to the server and back, recording what each saw. */
  carry(exchange: Exchange): Promise<void>;
  /** Only on hosts that offer `approvals`. */
  administer(request: AdminRequest): Promise<{ status: number; body: string }>;
  /** The time on its clock, in milliseconds. */
  now(): number;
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
  readonly #passed: [Exchange, Outcome][] = [];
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

    for (const [exchange, outcome] of this.#passed) {
      checkUpstream(exchange, outcome, this.#host.holdsHeaders);
      const reply = `${exchange.received.headers}${Buffer.concat(exchange.received.chunks)}`;
      for (const secret of secrets) assert.ok(!reply.includes(secret), `${secret} was in a reply`);
      if (!this.#suite.config.grants || outcome === "bypass") continue;
      for (const { headers } of exchange.arrivals) {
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
    const sent = isSealed ? { ...step, session: sealed(step.session, step.as) } : { ...step };
    if (typeof step.params?.requestState === "string") {
      const requestState = step.params.requestState.replace("$approval", this.#lastApproval);
      sent.params = { ...step.params, requestState };
    }
    if (step.jwt_lasts)
      sent.jwt = { ...step.jwt, exp: this.#running.now() / 1000 + step.jwt_lasts };
    const newExchange = (id: number) =>
      new Exchange(sent, id, http2, (inner) => this.#step(inner, http2));
    for (let round = 0; round < step.repeat; round++) {
      if (typeof step.expect === "string") await this.#alone(newExchange(1), step.expect);
      else await this.#together(newExchange, step.expect);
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
  async #whileHeld({ step }: Exchange): Promise<void> {
    if (!step.held) return;
    const path = "/admin/api/approvals?state=pending";
    const request = { method: "GET", path, authorization: `Bearer ${TOKEN_PREFIX}admin`, body: "" };
    const waiting = await eventually(
      "the call to be held",
      async () => {
        const { approvals } = JSON.parse((await this.#running.administer(request)).body);
        return approvals.find(
          (it) => it.tool === step.call && it.arguments === JSON.stringify(step.args ?? {}),
        );
      },
      PATIENCE_MS,
    );
    this.#lastApproval = waiting.id;
    for (const inner of step.held) await this.#step(inner, false);
  }

  async #alone(exchange: Exchange, outcome: Outcome): Promise<void> {
    let line: unknown;
    try {
      try {
        await Promise.all([this.#running.carry(exchange), this.#whileHeld(exchange)]);
      } finally {
        // Taken even after a failure, so that the next scenario does not fail on this one's line.
        if (isAudited(outcome)) [line] = await this.#takeLines(1);
      }
      this.#check(exchange, outcome, line);
    } catch (error) {
      throw explained(error, exchange, line);
    }
  }

  /** Sends as many requests at once as the tally adds up to, each with its own id and connection. */
  async #together(
    newExchange: (id: number) => Exchange,
    tally: Exclude<ExchangeStep["expect"], string>,
  ): Promise<void> {
    const total = Object.values(tally).reduce((sum, count) => sum + count);
    const exchanges = Array.from({ length: total }, (_, index) => newExchange(index + 1));
    await Promise.all(exchanges.map((exchange) => this.#running.carry(exchange)));
    const lines = new Map(
      (await this.#takeLines(total)).map((line) => [parseAuditLine(line).rpc_id, line]),
    );

    const seen: Record<string, number> = {};
    for (const exchange of exchanges) {
      const line =
        lines.get(exchange.message?.id ?? null) ??
        assert.fail(`no audit line for id ${exchange.message?.id}`);
      const { decision } = parseAuditLine(line);
      seen[decision] = (seen[decision] ?? 0) + 1;
      try {
        this.#check(exchange, decision, line);
      } catch (error) {
        throw explained(error, exchange, line);
      }
    }
    assert.deepEqual(seen, tally);
  }

  #check(exchange: Exchange, outcome: Outcome, line: unknown): void {
    checkUpstream(exchange, outcome, this.#host.holdsHeaders);
    checkClient(exchange, outcome, this.#passed.at(-1)?.[0]);
    if (line) {
      const record = parseAuditLine(line);
      const isSame = record.approval === this.#lastApproval;
      checkAudit(exchange, outcome, {
        ...record,
        approval: isSame ? "$approval" : record.approval,
      });
      this.#lastApproval = record.approval ?? this.#lastApproval;
    }
    this.#passed.push([exchange, outcome]);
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

function explained(error: unknown, { request, received, step }: Exchange, line: unknown): Error {
  const report = [
    error instanceof Error ? error.message : String(error),
    `  expected: ${show(step.expect)}`,
    `  sent:     ${request.method} ${request.path} ${show(step.headers)} ${show(Buffer.concat(request.chunks))}`,
    `  received: ${received.status} ${show(Buffer.concat(received.chunks))}`,
    `  audit:    ${JSON.stringify(line)}`,
  ];
  return new Error(report.join("\n"));
}
