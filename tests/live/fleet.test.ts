// Envoys that share one ledger while its config is changed, and while it fails.
// That a version holds within 5 seconds is tested on a fake clock, in src/gateway/tests/live.rs.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { call, exportConfig, startEnvoy } from "../envoy/support.ts";
import { apply, ledgerOn, newDatabase, postgres, scratchPath } from "../ledger/support.ts";
import { jsonLines } from "../support/cli.ts";
import { encodeRequest, LEDGER_TOKEN } from "../support/ledger.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { adminOf, bearer, desk, SECRET } from "./support.ts";

const COUNTED = { buy: { limits: [{ counter: "orders", window: "7d", max: 1_000_000 }] } };
const STRICTER = { ...COUNTED, sell: { action: "deny" } };
const DEPLOYED = { ...desk(COUNTED), live: true, ledger_timeout_ms: 30_000 };
const env = { TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN, TOOLWEIR_SECRET: SECRET };

/** A server that answers every call, and keeps a GET open as a stream that it can write to. */
async function startServer(t) {
  const streams = new Set();
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    if (request.method === "GET") {
      streams.add(response.writeHead(200, { "content-type": "text/event-stream" }));
      return response.write(":\n\n");
    }
    response.setHeader("content-type", "application/json");
    request.resume().on("end", () => response.end('{"jsonrpc":"2.0","id":1,"result":{}}'));
  });
  const event = 'data: {"jsonrpc":"2.0","method":"notifications/message"}\n\n';
  const announce = () => [...streams].map((stream) => stream.write(event));
  return { url: `http://${await listen(t, server)}/mcp`, announce };
}

async function openStream(t, { url }, as: string) {
  const abort = new AbortController();
  t.after(() => abort.abort());
  const { body } = await fetch(url, { headers: bearer(as), signal: abort.signal });
  const stream = { chunks: [], hasEnded: false };
  const sink = new WritableStream({ write: (chunk) => void stream.chunks.push(chunk) });
  body
    .pipeTo(sink)
    .catch(() => {})
    .then(() => (stream.hasEnded = true));
  return stream;
}

async function startFleet(t, kind) {
  const [server, database, config] = [
    await startServer(t),
    await newDatabase(kind),
    scratchPath("c.json"),
  ];
  await writeFile(config, JSON.stringify(DEPLOYED));
  const startLedger = (port?: number) => ledgerOn(t, database, { config, env, port });
  const ledger = await startLedger();
  async function startReplica(deployed = DEPLOYED, threads = 2) {
    const files = await exportConfig(t, deployed, server.url, `--ledger=${ledger.url}`);
    const envoy = await startEnvoy(t, { ...files, threads }, env);
    return { ...envoy, files, call: (tool, as = "ann") => call(envoy.url, tool, {}, bearer(as)) };
  }
  return { server, database, ledger, startLedger, startReplica, admin: adminOf(ledger.url) };
}

test("a version reaches two Envoys under load, with no failed call, broken stream or reset counter", async (t) => {
  const { server, admin, startReplica } = await startFleet(t, "PostgreSQL");
  const envoys = await Promise.all([startReplica(), startReplica()]);
  const outcomes = [];
  let isRunning = true;
  t.after(() => (isRunning = false));
  const agents = Array.from({ length: 8 }, async (_, index) => {
    while (isRunning) outcomes.push(await envoys[index % 2].call("buy"));
  });
  const streamsOf = (as) => Promise.all(envoys.map((envoy) => openStream(t, envoy, as)));
  const [anns, bobs] = [await streamsOf("ann"), await streamsOf("bob")];
  const onBoth = (tool, as) => Promise.all(envoys.map((envoy) => envoy.call(tool, as)));
  async function change(what, store) {
    const [version, stored] = [await store, performance.now()];
    // Each Envoy's main thread reports too.
    await admin.runs(version, 6);
    t.diagnostic(
      `${what}: every thread had reported it after ${Math.round(performance.now() - stored)} ms`,
    );
  }

  await change("apply", admin.apply(desk(STRICTER)));
  assert.deepEqual(await onBoth("sell", "bob"), ["/tools/sell/action", "/tools/sell/action"]);
  await change("revoke", admin.apply(desk(STRICTER, ["ann"])));
  assert.deepEqual(await onBoth("quote", "bob"), [401, 401]);
  await eventually("the revoked token's streams to end", () => bobs.every((it) => it.hasEnded));
  await change("rollback", admin.rollback("deployed"));
  assert.deepEqual([await onBoth("sell", "ann"), await onBoth("sell", "bob")].flat(), [
    "allow",
    "allow",
    401,
    401,
  ]);

  await envoys[0].files.write({ ...DEPLOYED, max_body_bytes: 9_000 });
  await eventually(
    "the reload",
    async () =>
      (await call(envoys[0].url, "quote", { a: "x".repeat(9_000) }, bearer("ann"))) === 413,
  );
  isRunning = false;
  await Promise.all(agents);
  server.announce();
  await eventually("the streams to carry an event", () =>
    anns.every((it) => Buffer.concat(it.chunks).includes("data:")),
  );
  assert.deepEqual([...new Set(outcomes)], ["allow"]);
  const [gauge] = (await admin.api("usage?grant=ann")).gauges;
  assert.equal(Number(gauge.used), outcomes.length);
  assert.equal(new Set(envoys[1].audit.map((line) => line.version)).size, 4);
});

test("an Envoy beside a ledger that fails, or that it does not agree with", async (t) => {
  const fleet = await startFleet(t, "PostgreSQL");
  const { admin, database, startReplica } = fleet;
  let { ledger } = fleet;
  const running = await startReplica(DEPLOYED, 1);
  const first = await admin.apply(desk(STRICTER, ["ann"]));
  await admin.runs(first, 2);

  await t.test("the gateways' token can store no version, and touch none", async () => {
    const post = (change) => ledger.post("/ledger/apply", encodeRequest("control", change));
    const version = { id: { number: 2, hash: "x", base: "" }, by: "", time: 0, summary: "" };
    const put = {
      replaces: first,
      version,
      text: "",
      bundle: "{}",
      revoked: [],
      changed_grants: [],
    };
    assert.equal((await post({ put_version: put })).status, 403);
    assert.equal((await post({ read_version: { number: 1, form: "text" } })).status, 403);
    for (const key of ["live/head", "live/revoked", "live/bundle/1/000"]) {
      assert.equal(await apply(ledger, "control", { delete_leases: [key] }), "unreadable");
      assert.equal(await apply(ledger, "control", { take: { key } }), "unreadable");
    }
    assert.equal((await admin.api("live")).newest, first);
  });

  await t.test(
    "a gateway that does not follow versions is told that each changed grant is frozen",
    async () => {
      // This is the check-in of the last release.
      const frozen = async () =>
        (await apply(ledger, "control", "freezes")).freezes.map((it) => it.grant);
      assert.deepEqual(await frozen(), ["ann", "bob"]);
      await admin.apply(desk(COUNTED, ["ann", "cy"]));
      assert.deepEqual(await frozen(), ["bob"]);
      assert.deepEqual((await admin.api("freezes")).freezes, []);
      await admin.runs(await admin.rollback(first), 2);
    },
  );

  await t.test("a new server is a deploy", async () => {
    const { stderr } = await admin.tryApply(
      { ...desk({}), servers: { bank: { url: "https://bank.example/mcp" } } },
      "--yes",
    );
    assert.match(stderr, /there a new server is a deploy/);
  });

  await t.test("a ledger that is killed during an apply stores all of it or none", async () => {
    const { newest } = await admin.api("live");
    // The trigger holds the transaction once it has written the version and its audit record.
    await database.sql(`
      CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
      CREATE TRIGGER hold AFTER INSERT ON audit_inbox FOR EACH ROW
        WHEN (NEW.record::json->>'kind' = 'admin') EXECUTE FUNCTION hold()`);
    const holder = database.sql("SELECT pg_advisory_lock(1), pg_sleep(120)").catch(() => {});
    const ask = (where) =>
      database.sql(
        `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND ${where}`,
      );
    const sleeper = await eventually("the lock", () => ask("wait_event = 'PgSleep'"));
    const applying = admin
      .edit({ replace: { text: JSON.stringify(desk({})) } })
      .catch(() => "cut off");
    await eventually("the apply to wait", () =>
      ask("pid IN (SELECT pid FROM pg_locks WHERE objid = 1 AND NOT granted)"),
    );
    await ledger.kill();
    assert.equal(await applying, "cut off");
    await database.sql(`SELECT pg_terminate_backend(${sleeper})`);
    await holder;
    await database.sql("DROP TRIGGER hold ON audit_inbox");

    ledger = await fleet.startLedger(ledger.port);
    const { versions } = await admin.api("live/versions");
    const logged = jsonLines((await admin.run("audit", "export")).stdout).filter(
      (it) => it.kind === "admin",
    );
    assert.deepEqual([versions[0].hash, logged.at(-1).version], [newest, newest]);
    assert.deepEqual(
      [await running.call("sell"), await running.call("quote", "bob")],
      ["/tools/sell/action", 401],
    );
  });

  await t.test(
    "while the store is down, a running Envoy keeps its version, and a new one denies",
    async () => {
      await (await postgres()).crash();
      const { status, stderr } = await admin.tryApply(desk({}), "--yes");
      assert.match(`${status} ${stderr}`, /^1 error: the ledger failed/);
      const starting = await startReplica(DEPLOYED, 1);
      assert.deepEqual(
        [await starting.call("quote", "bob"), await starting.call("quote")],
        [503, 503],
      );
      assert.deepEqual(
        [await running.call("sell"), await running.call("quote", "bob")],
        ["/tools/sell/action", 401],
      );

      await (await postgres()).start();
      await eventually(
        "the new one to serve",
        async () => (await starting.call("sell")) === "/tools/sell/action",
      );
      assert.equal(await starting.call("quote", "bob"), 401);
    },
  );

  await t.test(
    "an Envoy that cannot load a version keeps the last, and shows as behind",
    async () => {
      const issuers = { "https://login.example": { jwks_url: "https://login.example/jwks" } };
      await ledger.stop();
      const config = scratchPath("c.json");
      await writeFile(config, JSON.stringify({ ...DEPLOYED, issuers }));
      ledger = await ledgerOn(t, database, { config, env, port: ledger.port });
      const grants = {
        ...desk({}, ["ann"]).grants,
        staff: { policy: "desk", jwt: { audience: "mcp" } },
      };
      await admin.apply({ ...desk({}), grants });
      await eventually("the report", async () =>
        /on \w+, behind: .*issuer/.test((await admin.run("versions")).stdout),
      );
      assert.equal(await running.call("sell"), "/tools/sell/action");
    },
  );
});
