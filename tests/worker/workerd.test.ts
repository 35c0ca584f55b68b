// What only the Worker has: Durable Objects, routing by path, bindings, and cancellation.

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { createServer, request } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { call, callBody, startRecorder } from "../envoy/support.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { prepareWorkerd, wrapped } from "./support.ts";

const LIMITED = {
  version: "1",
  default: "allow",
  tools: { buy: { rate_limit: "10/hour" }, brief: { rate_limit: "1/second" } },
};
const KEY = `\${KEY}`;
const objectsIn = (state) =>
  globSync(`${state}/accounts/*.sqlite`).filter((file) => !file.endsWith("metadata.sqlite"));

/** Gives `undefined` if the file cannot be read, as when workerd is in the middle of emptying it. */
function holdsEntries(file: string): boolean | undefined {
  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(file, { readOnly: true, timeout: 5_000 });
    return database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'entries'").all().length > 0;
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}

test("200 concurrent calls against a limit of 10 admit 10, and the count survives kill -9", async (t) => {
  const server = await startRecorder(t);
  const { start } = await prepareWorkerd(t, { config: LIMITED, upstream: server.url });
  const first = await start();
  await Promise.all(Array.from({ length: 200 }, () => call(first.url, "buy")));
  await first.kill();
  assert.equal(await call((await start()).url, "buy"), "/tools/buy/rate_limit");
  assert.equal(server.calls.length, 10);
});

test("a call with no counter makes no account, and an alarm sweeps what has expired", async (t) => {
  const { start, state } = await prepareWorkerd(t, {
    config: LIMITED,
    upstream: (await startRecorder(t)).url,
  });
  const workerd = await start();
  assert.equal(await call(workerd.url, "read"), "allow");
  // The one object is that of the freezes, which each isolate reads once.
  assert.equal(objectsIn(state).length, 1);

  assert.equal(await call(workerd.url, "brief"), "allow");
  assert(objectsIn(state).some(holdsEntries));
  await eventually("the sweep", () => objectsIn(state).every((it) => holdsEntries(it) === false));
});

test("a Durable Object that hangs or fails denies the calls that need it, and no others", async (t) => {
  const server = await startRecorder(t);
  const { start } = await prepareWorkerd(t, {
    config: { ...LIMITED, ledger_timeout_ms: 200 },
    upstream: server.url,
    secrets: { TOOLWEIR_ADMIN_TOKEN: "admin" },
    ...wrapped(`
      import { Account as Real } from "./worker.js";
      export { default, AuditLog } from "./worker.js";
      let charges = 0;
      export class Account extends Real {
        async apply(request) {
          const turn = request.includes("charge") ? ++charges : 0;
          if (turn === 1) await scheduler.wait(20000);
          if (turn === 2) throw new Error("overloaded");
          return super.apply(request);
        }
      }`),
  });
  const workerd = await start();
  for (const _ of ["hangs", "fails"]) {
    const headers = { "content-type": "application/json" };
    const answer = await fetch(workerd.url, { method: "POST", headers, body: callBody("buy") });
    assert.match(await answer.text(), /could not be reached in time, so the call has not run/);
    assert.equal(await call(workerd.url, "read"), "allow");
  }
  assert.equal(await call(workerd.url, "buy"), "allow");
  assert.deepEqual(server.calls, ["read", "read", "buy"]);
});

test("each server has its path and its credential, by URL or by service binding", async (t) => {
  const server = await startRecorder(t);
  const servers = {
    broker: { url: `${server.url}?key=${KEY}` },
    mail: { service: "MAIL", headers: { "x-api-key": KEY } },
  };
  const script =
    "export default { fetch: (it) => Response.json({ result: { _meta: { 'toolweir/rule': it.headers.get('x-api-key') } } }) }";
  const { start } = await prepareWorkerd(t, {
    config: { version: "1", default: "allow", servers },
    secrets: { KEY: "sesame" },
    edit: (capnp) =>
      capnp
        .replace("# more", '(name = "MAIL", service = "mail"),')
        .replace(
          "services = [",
          `services = [(name = "mail", worker = (compatibilityDate = "2026-09-01", modules = [(name = "mail.js", esModule = "${script}")])),`,
        ),
  });
  const { url } = await start();
  assert.equal(await call(`${url}/broker`, "quote"), "allow");
  assert.equal(await call(`${url}/mail`, "send"), "sesame");
  for (const path of ["", "/other", "/broker/x"])
    assert.equal(await call(url + path, "quote"), 404);
  assert.deepEqual(server.calls, ["quote"]);
});

test("a missing secret or a bad config denies every request, and the log says why", async (t) => {
  const server = await startRecorder(t);
  const config = {
    version: "1",
    default: "allow",
    servers: { broker: { url: server.url, headers: { "x-key": KEY } } },
  };
  const broken = { "src/config.json": '{"version": "1", "default": "alow"}' };
  for (const [files, cause] of [
    [{}, /the secret KEY is not set/],
    [broken, /config\.json:1:29.*did you mean "allow"/],
  ]) {
    const workerd = await (await prepareWorkerd(t, { config, files })).start();
    assert.deepEqual(
      [await call(workerd.url, "quote"), await call(workerd.url, "quote")],
      [503, 503],
    );
    await eventually("the log line", () => cause.test(workerd.stderr()));
  }
  assert.deepEqual(server.calls, []);
});

test("1,000 requests cancelled in mid-flight leave wasm memory flat, and each has its audit line", async (t) => {
  const leavers = new Map();
  let open = 0;
  // It never finishes an answer. For every other request it begins one.
  const server = createServer((incoming, response) => {
    open++;
    response.on("close", () => open--);
    const n = Number(incoming.headers["x-n"]);
    incoming.resume().on("end", () => {
      if (n % 2) leavers.get(n)();
      else
        response
          .writeHead(200, { "content-type": "text/event-stream" })
          .write(`: hi\n\ndata: ${"x".repeat(20_000)}`);
    });
  });
  const address = await listen(t, server);
  const { start } = await prepareWorkerd(t, {
    config: { version: "1", default: "allow", hide: ["secret"], audit_values: true },
    upstream: `http://${address}/mcp`,
    ...wrapped(`
      import "./spy.js";
      import worker from "./worker.js";
      export { Account, AuditLog } from "./worker.js";
      export default {
        fetch: (request, ...rest) => request.method === "PUT" ? Response.json(memory.buffer.byteLength) : worker.fetch(request, ...rest),
      };`),
    edit: (capnp) =>
      wrapped("")
        .edit(capnp)
        .replace(
          '(name = "worker.js"',
          `(name = "spy.js", esModule = "const { Instance } = WebAssembly; WebAssembly.Instance = function (...args) { const it = new Instance(...args); globalThis.memory = it.exports.memory; return it; };"), (name = "worker.js"`,
        ),
  });
  const workerd = await start();

  const body = callBody("read", { text: "x".repeat(20_000) });
  function cancel(n) {
    const headers = { "content-type": "application/json", "x-n": n };
    const sent = request(workerd.url, { method: "POST", headers, agent: false }).end(body);
    leavers.set(n, () => sent.socket.resetAndDestroy());
    sent.on("response", (response) => response.on("error", () => {}).once("data", leavers.get(n)));
    return new Promise((resolve) => sent.on("error", () => {}).on("close", resolve));
  }
  async function cancelUntil(total) {
    while (leavers.size < total) {
      const first = leavers.size;
      await Promise.all(Array.from({ length: 20 }, (_, index) => cancel(first + index)));
      await eventually(
        "the audit lines, and the server's requests to end",
        () => workerd.audit.length === leavers.size && open === 0,
      );
    }
    return (await fetch(workerd.url, { method: "PUT" })).json();
  }
  const [warm, later] = [await cancelUntil(100), await cancelUntil(1_100)];
  // Each request that stayed in memory would hold 20 KB.
  assert(later - warm < 1 << 20, `wasm memory grew from ${warm} to ${later} bytes`);
  assert.equal(new Set(workerd.audit.map((line) => line.request_id)).size, 1_100);
});

test("after wasm is stopped in mid-call, later calls are served and counted as before", async (t) => {
  const server = await startRecorder(t);
  // An exception through wasm's frames leaves them as the runtime's CPU limit does: not unwound.
  const { start } = await prepareWorkerd(t, {
    config: LIMITED,
    upstream: server.url,
    ...wrapped(`
      export { default, Account, AuditLog } from "./worker.js";
      const { log } = console;
      console.log = (line) => {
        if (line.includes('"tool":"crash"')) throw new Error("stopped");
        log(line);
      };`),
  });
  const workerd = await start();
  for (let calls = 0; calls < 9; calls++) assert.equal(await call(workerd.url, "buy"), "allow");
  const headers = { "content-type": "application/json" };
  fetch(workerd.url, { method: "POST", headers, body: callBody("crash") }).catch(() => {});
  await eventually("a restart", async () => {
    await call(workerd.url, "read");
    return workerd.stderr().includes("the Worker restarts");
  });
  await eventually("the tenth call", async () => (await call(workerd.url, "buy")) === "allow");
  assert.equal(await call(workerd.url, "buy"), "/tools/buy/rate_limit");
  assert.equal(server.calls.filter((name) => name === "buy").length, 10);
});

// During a deploy, isolates of the first release call these objects. Never edit what they send.
test("the objects take the calls that the first release makes", async (t) => {
  const { start } = await prepareWorkerd(t, {
    config: LIMITED,
    upstream: (await startRecorder(t)).url,
    ...wrapped(`
      export { Account, AuditLog } from "./worker.js";
      export default {
        async fetch(_, env) {
          const [control, log] = [env.TOOLWEIR_ACCOUNTS.getByName("control"), env.TOOLWEIR_LOG.getByName("log")];
          await log.append(['{"kind":"decision","time":"2027-01-01","request_id":"a","tool":"buy"}']);
          await log.write('[["UPDATE audit_log SET caller = $1 WHERE seq = $2",["ann",1]]]');
          return Response.json([
            await control.apply('{"version":1,"body":{"account":"control","operation":{"change":"freezes","record":null}}}'),
            await log.query('["SELECT seq, tool, caller FROM audit_log WHERE request_id = $1",["a"]]'),
          ]);
        },
      };`),
  });
  assert.deepEqual(await (await fetch((await start()).url)).json(), [
    '{"version":1,"body":{"freezes":[]}}',
    '[[1,"buy","ann"]]',
  ]);
});

test("a warm isolate takes up secrets that have been replaced", async (t) => {
  const { start } = await prepareWorkerd(t, {
    config: LIMITED,
    upstream: (await startRecorder(t)).url,
    ...wrapped(`
      import worker from "./worker.js";
      export { Account, AuditLog } from "./worker.js";
      export default {
        fetch: (request, env, context) =>
          worker.fetch(request, { ...env, TOOLWEIR_ADMIN_TOKEN: request.headers.get("x-secret") }, context),
      };`),
  });
  const { origin } = await start();
  async function status(secret: string, token: string) {
    const headers = { "x-secret": secret, authorization: `Bearer ${token}` };
    return (await fetch(`${origin}/admin/api/me`, { headers })).status;
  }
  assert.deepEqual(
    [await status("old", "old"), await status("new", "old"), await status("new", "new")],
    [200, 401, 200],
  );
});
