// What only `toolweir serve` has: servers with a command, reloads, and replicas on PostgreSQL.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";
import { DRIVERS, typescriptV2 } from "../clients/drivers.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { eventually, startServer } from "../support/process.ts";
import { ALLOW_ALL, allEnded, laptop, official, policy, TOOLWEIR, textOf } from "./support.ts";

const grant = (name) => ({ server: "broker", policy: "desk", token_sha256: hash("sha256", name) });
const config = ([command, ...args], desk = ALLOW_ALL, more = {}) => ({
  version: "1",
  servers: { broker: { command, args, ...more } },
  policies: { desk },
  grants: { ann: grant("ann"), bob: grant("bob") },
});

async function serve(t, me, options = [], env = {}) {
  const port = await freePort();
  const args = [
    "serve",
    "--config",
    me.path("policy.json"),
    `--listen=127.0.0.1:${port}`,
    me.state,
  ];
  const server = await startServer(TOOLWEIR, [...args, ...options], { port, env });
  t.after(server.stop);
  return { ...server, url: `http://127.0.0.1:${port}/mcp/broker` };
}

async function start(t, { desk, more, options, env } = {}) {
  const me = await laptop(t, "");
  await me.write("policy.json", config(me.fake, desk, more));
  return { me, ...(await serve(t, me, options, env)) };
}

test("it takes more connections than the shell's soft limit on files", async (t) => {
  const [me, port] = [await laptop(t, ""), await freePort()];
  await me.write("policy.json", config(me.fake));
  const args = ["--config", me.path("policy.json"), `--listen=127.0.0.1:${port}`, me.state];
  const limited = ["-c", 'ulimit -Sn 64; exec "$@"', "sh", TOOLWEIR, "serve", ...args];
  const { stop } = await startServer("sh", limited, { port });
  const sockets = Array.from({ length: 100 }, () => connect(port, "127.0.0.1"));
  t.after(() => {
    for (const socket of sockets) socket.destroy();
    return stop();
  });
  for (const socket of sockets) {
    socket.write("GET /mcp/broker HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n");
    const [head] = await once(socket, "data", { signal: AbortSignal.timeout(20_000) });
    assert.match(String(head), /^HTTP\/1.1 401/);
  }
});

/** A legacy session. `refusal` is set if it could not be opened. */
async function open(url, token) {
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const post = (message, more = {}) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, ...message });
    return fetch(url, { method: "POST", body, headers: { ...headers, ...more } });
  };
  const opened = await post({ method: "initialize", params: { protocolVersion: "2025-11-25" } });
  headers["mcp-session-id"] = opened.headers.get("mcp-session-id");
  const send = (name, args, more) =>
    post({ method: "tools/call", params: { name, arguments: args } }, more);
  return {
    refusal: (await opened.json()).error?.message,
    send,
    call: async (name, args = {}) => textOf(await (await send(name, args)).json()),
    close: () => fetch(url, { method: "DELETE", headers }),
  };
}

describe("a server with a command", () => {
  test("each session has a child of its own, which no other caller reaches", async (t) => {
    const { me, url } = await start(t);
    const sessions = [await open(url, "ann"), await open(url, "ann"), await open(url, "bob")];
    const pids = await Promise.all(sessions.map((it) => it.call("pid")));
    assert.equal(new Set(pids).size, 3);
    const [ann, , bob] = sessions;
    assert.equal((await ann.send("buy", {}, { authorization: "Bearer bob" })).status, 404);
    assert.match(await (await ann.send("notify", { text: "for ann" })).text(), /for ann/);
    assert.equal(await bob.call("quote"), "ok");

    await ann.close();
    await allEnded([Number(pids[0])]);
    assert.equal((await ann.send("buy")).status, 404);
    assert(!me.ran().includes("buy"));
  });

  test("it gets its env and cwd, and none of the gateway's other secrets", async (t) => {
    const more = { env: { KEY: `\${BROKER_KEY}` }, cwd: "files" };
    const env = { BROKER_KEY: "key", TOOLWEIR_ADMIN_TOKEN: "token" };
    const { me, url } = await start(t, { more, env });
    const seen = JSON.parse(await (await open(url, "ann")).call("env"));
    assert.deepEqual(
      [seen.KEY, seen.BROKER_KEY, seen.TOOLWEIR_ADMIN_TOKEN, seen.cwd],
      ["key", undefined, undefined, realpathSync(me.path("files"))],
    );
  });

  test("one caller gets half of --max-children, and an idle child gives its place back", async (t) => {
    const { me, url } = await start(t, { options: ["--max-children=2", "--idle-timeout=1"] });
    const busy = await open(url, "ann");
    const hung = busy.call("hang");
    assert.match((await open(url, "ann")).refusal, /--max-children/);
    assert.equal((await open(url, "bob")).refusal, undefined);
    await allEnded(me.pids().slice(1));
    await busy.call("release");
    assert.equal(await hung, "released");
    await eventually("a place", async () => !(await open(url, "bob")).refusal);
  });

  test("a child that dies fails its call and its session, and no other", async (t) => {
    const { url, stderr } = await start(t);
    const [ann, bob] = [await open(url, "ann"), await open(url, "bob")];
    assert.equal((await ann.send("exit", { code: 3 })).status, 502);
    assert.equal((await ann.send("quote")).status, 404);
    assert.equal(await bob.call("quote"), "ok");
    await eventually("the cause", () => /broker has ended \(exit status: 3\)/.test(stderr()));
  });

  for (const signal of ["SIGTERM", "SIGKILL"]) {
    test(`${signal} leaves no child`, async (t) => {
      const { me, url, pid } = await start(t);
      await (await open(url, "ann")).call("cling");
      process.kill(pid, signal);
      await allEnded([pid, ...me.pids()]);
    });
  }

  test("the everything server's requests reach an official client", async (t) => {
    const { url } = await serve(t, await laptop(t, config(official("everything"))));
    const { outcomes } = await typescriptV2("auto")(url, "ann", [
      {
        call: "trigger-long-running-operation",
        args: { duration: 0.3, steps: 3 },
        progress: "watch",
      },
      { call: "trigger-sampling-request", args: { prompt: "Hello" } },
      { call: "trigger-elicitation-request", args: {} },
      { call: "get-roots-list", args: {} },
    ]);
    assert.deepEqual(outcomes[0].progress.slice(0, 2), [1, 2]);
    assert.match(JSON.stringify(outcomes.slice(1)), /sampled.*Ada.*nowhere/);
  });

  test("modern clients of a FastMCP server share their caller's child, and keep their own messages", async (t) => {
    const python = fromRoot(".tools/python-mcp-2/bin/python");
    const server = [python, join(import.meta.dirname, "fastmcp_server.py")];
    const { url } = await serve(t, await laptop(t, config(server)), ["--max-children=1"]);
    const modern = DRIVERS.filter((it) => it.version > "2026");
    await Promise.all(
      modern.map(async ({ drive, version }, index) => {
        const to = 3 + index;
        const steps = [
          { call: "count", args: { to }, progress: "watch" },
          { call: "interview", args: {} },
        ];
        const { outcomes, ...report } = await drive(url, "ann", steps);
        assert.equal(report.version, version);
        assert.deepEqual(outcomes[0].progress, [1, 2, 3, 4].slice(0, to));
        assert.match(outcomes[1].content[0].text, /^Ada sampled/);
      }),
    );
  });
});

test("a changed config applies to open sessions, and one that does not load changes nothing", async (t) => {
  const { me, url, stderr } = await start(t);
  const ann = await open(url, "ann");
  await me.write("policy.json", config(me.fake, policy({ quote: {} })));
  await eventually("the reload", () => stderr().includes("reloaded"));
  await me.write("policy.json", "{");
  await eventually("the error", () => stderr().includes("previous version stays in force"));
  assert.equal(await ann.call("quote"), "ok");
  assert.match(await ann.call("buy"), /denied/i);
});

test("two gateways on one PostgreSQL share a cap", async (t) => {
  const postgres = await startPostgres();
  const me = await laptop(t, "");
  await me.write("policy.json", config(me.fake, policy({ buy: { rate_limit: "10/30d" } })));
  const options = [`--database=${await postgres.createDatabase()}`];
  const gateways = [await serve(t, me, options), await serve(t, me, options)];
  t.after(postgres.stop);
  const sessions = await Promise.all(gateways.map(({ url }) => open(url, "ann")));
  await Promise.all(Array.from({ length: 40 }, (_, index) => sessions[index % 2].call("buy")));
  assert.equal(me.ran().length, 10);
});
