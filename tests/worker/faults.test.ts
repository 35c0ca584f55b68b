// The Worker's promises when isolates are killed, sleep or lose their objects, and clients leave.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { call, callBody, startRecorder } from "../envoy/support.ts";
import { tokenHash } from "../runner/format.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { NO_ADMIN, prepareWorkerd, WITH_ADMIN, wrapped } from "./support.ts";

const AS_ANN = { authorization: "Bearer test-token-ann" };

function configOf(tools = {}, grant = {}) {
  return {
    version: "1",
    policies: { desk: { default: "allow", tools } },
    grants: { ann: { policy: "desk", token_sha256: tokenHash("ann"), ...grant } },
  };
}

/** A Worker that the test can steer, by a PUT of `{ isDown, skew }`, which gives the calls to accounts. */
const STEERED = wrapped(`
  import worker, { Account as Real } from "./worker.js";
  export { AuditLog } from "./worker.js";
  const [state, calls, now] = [{ isDown: false, skew: 0 }, [], Date.now];
  Date.now = () => now() + state.skew;
  export class Account extends Real {
    apply(request) {
      calls.push(JSON.parse(request).body.account);
      if (state.isDown) throw new Error("overloaded");
      return super.apply(request);
    }
  }
  export default {
    async fetch(request, ...rest) {
      if (request.method !== "PUT") return worker.fetch(request, ...rest);
      Object.assign(state, await request.json());
      return Response.json(calls.splice(0));
    },
  };`);

async function steer({ url }, state = {}): Promise<string[]> {
  return (await fetch(url, { method: "PUT", body: JSON.stringify(state) })).json();
}

/** Sends a call's head and some of its body, on a connection of its own. */
function sendRaw(port: number, body: string, sent = body) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  socket.write(
    `POST /mcp HTTP/1.1\r\nhost: test\r\nauthorization: ${AS_ANN.authorization}\r\n` +
      `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${sent}`,
  );
  return socket;
}

async function entriesOf(workerd) {
  const entries = [];
  for (;;) {
    const page = await workerd.admin(`audit/entries?after=${entries.length}`);
    if (page === "") return entries;
    entries.push(...page.trim().split("\n").map(JSON.parse));
  }
}

describe("the Worker", { concurrency: 4 }, () => {
  test("keeps a freeze when the last admin is removed", async (t) => {
    const server = await startRecorder(t);
    const { start } = await prepareWorkerd(t, { config: configOf(), upstream: server.url });
    const first = await start(WITH_ADMIN);
    await first.admin("freeze", { grant: "ann" });
    await first.kill();
    assert.equal(await call((await start(NO_ADMIN)).url, "quote", {}, AS_ANN), "/freeze");
    assert.deepEqual(server.calls, []);
  });

  test("denies while a new or a slept isolate cannot read the freezes", async (t) => {
    const server = await startRecorder(t);
    const options = { config: configOf(), upstream: server.url, secrets: WITH_ADMIN, ...STEERED };
    const workerd = await (await prepareWorkerd(t, options)).start();
    const quote = () => call(workerd.url, "quote", {}, AS_ANN);
    await steer(workerd, { isDown: true });
    assert.equal(await quote(), "/freeze");
    await steer(workerd, { isDown: false, skew: 60_000 });
    await eventually("the freezes to be read", async () => (await quote()) === "allow");

    await steer(workerd, { isDown: true, skew: 3_600_000 });
    assert.equal(await quote(), "/freeze");
    assert.deepEqual(server.calls, ["quote"]);
    await eventually("the audit line", () => workerd.audit.at(-1).cause === "freezes_unknown");
  });

  test("has a gap entry name each isolate that was killed under load, and none that went idle", async (t) => {
    const server = await startRecorder(t);
    const options = { config: configOf(), upstream: server.url, secrets: WITH_ADMIN, ...STEERED };
    const { start } = await prepareWorkerd(t, options);
    const killed = [];
    while (killed.length < 3) {
      const workerd = await start();
      const load = Array.from({ length: 8 }, async () => {
        while (await call(workerd.url, "quote", {}, AS_ANN).catch(() => false));
      });
      await eventually("some calls", () => workerd.audit.length > 50);
      await workerd.kill();
      await Promise.all(load);
      killed.push(workerd.audit[0].request_id.slice(0, 16));
    }

    const workerd = await start();
    await call(workerd.url, "last", {}, AS_ANN);
    await eventually("the isolate to go idle", async () => {
      await sleep(3_000);
      return (await steer(workerd)).length === 0;
    });
    await steer(workerd, { skew: 120_000 });
    const entries = await entriesOf(workerd);
    const gaps = entries.filter(({ kind }) => kind === "gap");
    assert.deepEqual(gaps.flatMap(({ gateways }) => gateways).sort(), killed.sort());
    assert.equal(entries.filter(({ tool }) => tool === "last").length, 1);
  });

  test("holds a call on its account's object, and does not poll", async (t) => {
    const server = await startRecorder(t);
    const config = configOf({ order: { action: "require_approval", approval: { wait: "25s" } } });
    const options = { config, upstream: server.url, secrets: WITH_ADMIN, ...STEERED };
    const workerd = await (await prepareWorkerd(t, options)).start();
    const held = call(workerd.url, "order", {}, AS_ANN);
    const { id } = await eventually("the approval", async () => {
      return (await workerd.admin("approvals")).approvals[0];
    });
    await steer(workerd);
    await sleep(3_000);
    const asked = (await steer(workerd)).filter((account) => account.startsWith("server/"));
    assert(asked.length <= 1, `the object was asked ${asked.length} times`);
    await workerd.admin(`approvals/${id}/approve`, {});
    assert.equal(await held, "allow");
  });

  test("makes no second order of a held call whose client half-closed", async (t) => {
    const server = await startRecorder(t);
    const config = configOf({ order: { action: "require_approval", approval: { wait: "25s" } } });
    const options = { config, upstream: server.url, secrets: WITH_ADMIN };
    const workerd = await (await prepareWorkerd(t, options)).start();
    const socket = sendRaw(workerd.port, callBody("order"));
    const { id } = await eventually("the approval", async () => {
      return (await workerd.admin("approvals")).approvals[0];
    });
    await once(socket.destroy(), "close");
    await workerd.admin(`approvals/${id}/approve`, {});
    await eventually("the held call to run", () => workerd.audit.length === 1);

    const headers = { ...AS_ANN, "content-type": "application/json" };
    const signal = AbortSignal.timeout(20_000);
    const retry = await fetch(workerd.url, {
      method: "POST",
      headers,
      body: callBody("order"),
      signal,
    });
    assert.match(await retry.text(), /this same call was approved/);
    assert.deepEqual((await workerd.admin("approvals")).approvals, []);
    assert.deepEqual(server.calls, ["order"]);
  });

  test("uses no approval for a held call whose connection is reset", async (t) => {
    const server = await startRecorder(t);
    const config = configOf({ order: { action: "require_approval", approval: { wait: "25s" } } });
    const options = { config, upstream: server.url, secrets: WITH_ADMIN };
    const workerd = await (await prepareWorkerd(t, options)).start();
    const socket = sendRaw(workerd.port, callBody("order"));
    const { id } = await eventually("the approval", async () => {
      return (await workerd.admin("approvals")).approvals[0];
    });
    socket.resetAndDestroy();
    await eventually("the audit line", () => workerd.audit.length === 1);
    await workerd.admin(`approvals/${id}/approve`, {});
    assert.equal(await call(workerd.url, "order", {}, AS_ANN), "allow");
    assert.deepEqual(server.calls, ["order"]);
  });

  test("answers 408 to a body that does not come, small or large", async (t) => {
    const config = { ...configOf(), body_timeout_ms: 1_000 };
    const options = { config, upstream: (await startRecorder(t)).url, secrets: NO_ADMIN };
    const workerd = await (await prepareWorkerd(t, options)).start();
    const answers = [100, 1 << 20].map(async (bytes) => {
      const socket = sendRaw(workerd.port, "x".repeat(bytes), "x".repeat(bytes - 1));
      t.after(() => socket.destroy());
      return String(await once(socket, "data")).split("\r\n")[0];
    });
    assert.deepEqual(await Promise.all(answers), Array(2).fill("HTTP/1.1 408 Request Timeout"));
  });

  test("ends a quiet stream on both sides when its grant expires", async (t) => {
    let open = 0;
    const server = createServer((_, response) => {
      open++;
      response.on("close", () => open--);
      response.writeHead(200, { "content-type": "text/event-stream" }).write(": hi\n\n");
    });
    const expires = Date.now() + 3_600_000;
    const workerd = await (
      await prepareWorkerd(t, {
        config: configOf({}, { expires: new Date(expires).toISOString() }),
        upstream: `http://${await listen(t, server)}/mcp`,
        secrets: NO_ADMIN,
        ...STEERED,
      })
    ).start();
    await call(workerd.url, "warm up");
    await steer(workerd, { skew: expires - 4_000 - Date.now() });
    const stream = await fetch(workerd.url, {
      headers: AS_ANN,
      signal: AbortSignal.timeout(30_000),
    });
    assert.equal(await stream.text(), ": hi\n\n");
    await eventually("the server's stream to close", () => open === 0);
  });
});
