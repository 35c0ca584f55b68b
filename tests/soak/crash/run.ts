// Calls that count, wait for approval and are logged, while gateways and stores are killed under them.

import assert from "node:assert/strict";
import { Agent, createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { toolweir } from "../../support/cli.ts";
import { ADMIN_TOKEN } from "../../support/ledger.ts";
import { listen } from "../../support/ports.ts";
import { MemorySamples } from "../memory.ts";
import type { Deploy, Deployment, Supervised } from "./deployments.ts";
import { type Approval, Observations } from "./observations.ts";
import { type Call, callOf, configOf } from "./traffic.ts";

const CONNECTIONS = 32;
/** Each round of the first quarter has a fault in its middle. The rest shows if memory levels off. */
const ROUNDS = 48;
const SAMPLES_PER_ROUND = 4;
/** Past a round's quota a client pauses about this long, so that a slow restart uses up few calls. */
const PAUSE_PAST_QUOTA_MS = 3_000;
/** Time for the last records to be sent, and for the leases of killed gateways to run out. */
const MAX_LOG_DELAY_MS = 60_000;

const agent = new Agent({ keepAlive: true, timeout: 4_000 });

export async function runCrashes(t: TestContext, deploy: Deploy, calls: number) {
  const observed = new Observations(calls);
  const deployment = await deploy(t, configOf(calls), await startServer(t, observed));
  const memory = Object.entries(deployment.measured).map(([name, program]) => {
    return { name, program, samples: new MemorySamples() };
  });

  const faults = Object.entries(deployment.faults);
  const faultCounts: Record<string, number> = {};
  const load = startLoad(deployment, observed);
  t.after(load.stop);
  const roundSize = calls / ROUNDS;
  for (let round = 0; round < ROUNDS; round++) {
    load.quota = (round + 1) * roundSize;
    for (let sample = 0; sample < SAMPLES_PER_ROUND; sample++) {
      while (observed.sentCount < (round + sample / SAMPLES_PER_ROUND) * roundSize) await sleep(10);
      for (const { program, samples } of memory) samples.take(program.running?.pid ?? Number.NaN);
      if (round >= ROUNDS / 4 || sample !== SAMPLES_PER_ROUND / 2) continue;
      const [name, makeFault] = faults[round % faults.length];
      console.log(`${t.name}: ${observed.sentCount} sent, ${name}`);
      await makeFault();
      faultCounts[name] = (faultCounts[name] ?? 0) + 1;
    }
  }
  while (observed.sentCount < calls) await sleep(10);
  await load.stop();

  await readLog(deployment.admin, observed);
  const quarters = memory.map(({ name, samples }) => [name, samples.quarters().join(", ")]);
  console.log({ ...observed.summary(), faultCounts, medianMiB: Object.fromEntries(quarters) });
  observed.check();
  const env = { TOOLWEIR_URL: adminUrl(deployment.admin), TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
  const { status, stdout, stderr } = await toolweir(["audit", "verify"], { env });
  assert.equal(status, 0, stdout + stderr);
  for (const { name, samples } of memory) samples.assertFlat(name);
}

async function startServer(t: TestContext, observed: Observations): Promise<string> {
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await text(request).catch(() => "");
    if (body === "") return response.destroy();
    const { id } = JSON.parse(body);
    observed.arrived(id);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [], served: true } }));
  });
  return `http://${await listen(t, server)}/mcp`;
}

/** Starts the clients, and an approver who approves everything. */
function startLoad({ gateways, admin }: Deployment, observed: Observations) {
  let isRunning = true;
  async function repeat(step: () => Promise<unknown>) {
    while (isRunning) await step();
  }

  async function call() {
    if (observed.sentCount >= load.quota) await sleep(PAUSE_PAST_QUOTA_MS * Math.random() * 2);
    const running = gateways.flatMap((gateway) => gateway.running ?? []);
    const gateway = running[observed.sentCount % running.length];
    if (!gateway) return sleep(10);
    const id = observed.sending(gateway);
    observed.ended(id, await send(gateway.url, callOf(id)));
  }

  async function approve() {
    const pending = await adminApi(admin, "approvals?state=pending");
    const approvals: Approval[] = pending ? JSON.parse(pending).approvals : [];
    for (const approval of approvals) observed.approving(approval);
    await Promise.all(approvals.map(({ id }) => adminApi(admin, `approvals/${id}/approve`, "{}")));
    await sleep(50);
  }

  // Reading the log records the gaps so far. So each is an entry of its own, and as narrow as can be.
  const recordGaps = () => adminApi(admin, "audit/head").then(() => sleep(1_000));

  const load = {
    /** How many calls may have been sent before the clients slow down. */
    quota: Number.POSITIVE_INFINITY,
    async stop() {
      isRunning = false;
      await Promise.all(loops);
    },
  };
  const loops = [...Array(CONNECTIONS).fill(call), approve, recordGaps].map(repeat);
  return load;
}

/** Gives nothing if the connection broke, or if the reply is the runtime's own error. */
function send(url: string, { id, caller, tool, args }: Call) {
  const params = { name: tool, arguments: args };
  const headers = {
    "content-type": "application/json",
    authorization: `Bearer test-token-${caller}`,
  };
  return new Promise<"allow" | "not allow" | undefined>((resolve) => {
    request(url, { method: "POST", headers, agent }, async (response) => {
      const body = await text(response).catch(() => "");
      if (response.statusCode !== 200 || body === "") resolve(undefined);
      else resolve(body.includes('"served":true') ? "allow" : "not allow");
    })
      .on("error", () => resolve(undefined))
      .end(JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params }));
  });
}

/** Reads the whole log, and goes on for a while if it does not account for every call yet. */
async function readLog(admin: Supervised, observed: Observations) {
  let after = 0;
  let deadline: number | undefined;
  for (;;) {
    const page = await adminApi(admin, `audit/entries?after=${after}`);
    assert(page !== undefined, "the log cannot be read");
    for (const line of page.split("\n").filter(Boolean)) {
      const entry = JSON.parse(line);
      observed.logged(entry);
      after = entry.seq;
    }
    if (page !== "") continue;
    deadline ??= Date.now() + MAX_LOG_DELAY_MS;
    if (observed.unexplainedLosses().length === 0 || Date.now() > deadline) return;
    await sleep(1_000);
  }
}

function adminUrl({ running }: Supervised): string {
  return running ? new URL(running.url).origin : "";
}

/** The body of a successful answer. A request with a body is a POST. */
async function adminApi(admin: Supervised, route: string, body?: string) {
  if (!admin.running) return undefined;
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  try {
    const method = body ? "POST" : "GET";
    const response = await fetch(`${adminUrl(admin)}/admin/api/${route}`, {
      method,
      headers,
      body,
    });
    const answer = await response.text();
    return response.ok ? answer : undefined;
  } catch {
    return undefined;
  }
}
