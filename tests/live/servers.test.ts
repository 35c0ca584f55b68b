// Servers that are registered live, and their sealed credentials.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a config writes its secrets this way.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { parse } from "yaml";
import { scratchPath } from "../ledger/support.ts";
import { listen } from "../support/ports.ts";
import { desk, SECRET, startLive } from "./support.ts";

const KEY = "Bearer the-key-of-the-live-server";

/** A server that answers every call, and keeps each request's headers. */
async function startSpy(t) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers);
    response.setHeader("content-type", "application/json");
    request.resume().on("end", () => response.end('{"jsonrpc":"2.0","id":1,"result":{}}'));
  });
  const origin = `http://${await listen(t, server)}`;
  return { origin, url: `${origin}/mcp`, seen };
}

async function filesIn(folder: string) {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries
    .filter((it) => it.isFile())
    .map((it) => readFile(join(it.parentPath, it.name)));
  return Buffer.concat(await Promise.all(files));
}

for (const runtime of ["worker", "native"]) {
  test(`a live server on ${runtime}`, async (t) => {
    const [deployed, live, other] = [await startSpy(t), await startSpy(t), await startSpy(t)];
    const handler = createMcpHandler(
      () => {
        const server = new McpServer({ name: "modern", version: "1" });
        server.registerTool("delete_all", { description: "Deletes everything." }, () => ({
          content: [],
        }));
        return server;
      },
      { legacy: "reject" },
    );
    const modern = `http://${await listen(t, createServer(toNodeHandler(handler)))}`;
    const config = {
      ...desk({}, ["ann"]),
      servers: { broker: { url: deployed.url, headers: { "x-api-key": "${BROKER_KEY}" } } },
      allow_private_origins: [live.origin, other.origin, modern],
    };
    const state = scratchPath(runtime);
    const start = (t, env = {}) =>
      startLive(t, runtime, config, { state, env: { BROKER_KEY: "deployed-key", ...env } });
    const gateway = await start(t);
    const { admin } = gateway;
    const version = (server) => ({
      ...desk({}),
      servers: { bank: server },
      grants: { ...desk({}, ["ann"]).grants, ...desk({}, ["bob"], { server: "bank" }).grants },
    });
    let pulled: string;

    await t.test("gets its own credential, and the deployed server keeps /mcp", async () => {
      await admin.apply(version({ url: live.url, headers: { Authorization: KEY } }));
      assert.deepEqual(
        [await gateway.call("a", "bob", "/bank"), await gateway.call("a", "ann")],
        ["allow", "allow"],
      );
      assert.equal(await gateway.call("a", "ann", "/bank"), 401);
      const sent = ({ seen }) => seen.map((it) => [it.authorization, it["x-api-key"]]);
      assert.deepEqual(
        [sent(live), sent(deployed)],
        [[[KEY, undefined]], [[undefined, "deployed-key"]]],
      );
    });

    await t.test("its credential is in no answer, log or file", async () => {
      pulled = (await admin.run("pull")).stdout;
      assert.match(parse(pulled).servers.bank.headers.Authorization, /^sealed:/);
      const answers = await Promise.all(
        ["live", "live/versions", "live/compare?old=deployed", "audit"].map((it) => admin.api(it)),
      );
      const all =
        pulled +
        JSON.stringify([answers, gateway.audit]) +
        gateway.stderr() +
        (await filesIn(state));
      assert(!all.includes("the-key-of"));
    });

    await t.test("a sealed value opens for no other origin or header", async () => {
      const { Authorization } = parse(pulled).servers.bank.headers;
      for (const server of [
        { url: other.url, headers: { Authorization } },
        { url: live.url, headers: { "x-echoed": Authorization } },
      ]) {
        assert.match(
          (await admin.tryApply(version(server), "--yes")).stderr,
          /give its value again/,
        );
      }
      assert.deepEqual(other.seen, []);
    });

    await t.test("the tools of a server that has only the 2026 protocol are listed", async () => {
      await admin.edit({ put_server: { name: "modern", url: `${modern}/mcp` } });
      const { tools } = await admin.api("live/tools", { server: "modern" });
      assert.deepEqual(
        tools.map((it) => [it.name, it.category]),
        [["delete_all", "Destructive"]],
      );
      assert.match(
        (await admin.api("live/tools", { server: "bank" })).error,
        /not a list of tools/,
      );
      assert.match(
        (await admin.edit({ remove_server: { name: "bank" } })).error,
        /no server called "bank"/,
      );
    });

    await t.test("the secret can be rotated without giving the credential again", async (t) => {
      await gateway.stop();
      const TOOLWEIR_SECRET = `${SECRET}-2`;
      const forgetful = await start(t, { TOOLWEIR_SECRET });
      assert.equal(await forgetful.call("a", "bob", "/bank"), 503);
      await forgetful.stop();

      const rotating = await start(t, { TOOLWEIR_SECRET, TOOLWEIR_SECRET_PREVIOUS: SECRET });
      assert.equal(await rotating.call("a", "bob", "/bank"), "allow");
      await rotating.admin.apply((await rotating.admin.run("pull")).stdout);
      await rotating.stop();

      assert.equal(await (await start(t, { TOOLWEIR_SECRET })).call("a", "bob", "/bank"), "allow");
      assert.equal(live.seen.at(-1).authorization, KEY);
    });
  });
}
