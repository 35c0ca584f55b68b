// The recipe in docs/stdio.md, with its own config and its own command for the bridge.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdir, readFile, realpath, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { call, scratchFolder } from "../envoy/support.ts";
import { startHost } from "../support/hosts.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/process.ts";
import { typescriptV2 } from "./drivers.ts";

const page = await readFile(fromRoot("docs/stdio.md"), "utf8");
const env = { MCP_PROXY_API_KEY: "known-only-to-the-gateway" };

test("the filesystem server, behind a bridge and the gateway", async (t) => {
  const folder = await realpath(await scratchFolder(t));
  const port = await freePort();
  const notes = join(folder, "notes.txt");
  const secret = join(folder, ".env");
  await writeFile(notes, "buy milk");
  await writeFile(secret, "PASSWORD=1");

  const [, command] = page.replaceAll("\\\n", "").match(/^npx (mcp-proxy .*)$/m);
  const local = { 3001: String(port), "/srv/shared": folder };
  const [bridge, ...args] = command.split(/ +/).map((word) => local[word] ?? word);
  const bin = fromRoot("node_modules/.bin");
  const PATH = `${bin}:${process.env.PATH}`;
  t.after((await startServer(join(bin, bridge), args, { port, env: { ...env, PATH } })).stop);
  const upstream = `http://127.0.0.1:${port}/mcp`;

  await t.test("the bridge listens on 127.0.0.1 alone", async () => {
    // Linux refuses this if the port is held on every address, of IPv4 or of both families.
    const neighbour = createServer().listen(port, "127.0.0.2");
    await once(neighbour, "listening");
    neighbour.close();
    const table = await readFile("/proc/net/tcp6", "utf8").catch(() => "");
    const listening = new RegExp(`:${port.toString(16).padStart(4, "0")} 0+:0000 0A`, "i");
    assert.doesNotMatch(table, listening);
  });

  await t.test("the bridge serves nobody who lacks the gateway's key", async () => {
    assert.equal(await call(upstream, "read_text_file", { path: notes }), 401);
  });

  const config = parse(page.match(/```yaml\n(.*?)```/s)[1]);
  for (const name of ["envoy", "worker"] as const) {
    await t.test(
      `through ${name}, a legacy or a modern client can read and not write`,
      async (t) => {
        const host = await startHost(name, { config, upstream, env });
        t.after(host.stop);
        for (const mode of ["legacy", "auto"]) {
          const { outcomes } = await typescriptV2(mode)(host.url, "unchecked", [
            {},
            { call: "read_text_file", args: { path: notes } },
            { call: "read_text_file", args: { path: secret } },
            { call: "write_file", args: { path: join(folder, "new.txt"), content: "x" } },
          ]);
          const [list, read, peek, write] = outcomes;
          assert.deepEqual(
            list.tools.map((tool) => tool.name).sort(),
            Object.keys(config.tools).sort(),
          );
          assert.equal(read.content[0].text, "buy milk");
          assert.equal(peek._meta["toolweir/decision"], "deny");
          assert.ok(write.error || write.isError);
        }
        assert.deepEqual((await readdir(folder)).sort(), [".env", "notes.txt"]);
      },
    );
  }
});
