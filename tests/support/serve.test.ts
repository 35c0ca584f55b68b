// Outside scripts rely on scripts/serve, so its manners are tested like any other interface.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { fromRoot } from "./paths.ts";
import { freePort, isListening } from "./ports.ts";
import { eventually, run, startServer } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

const SERVE = fromRoot("scripts/serve");
const DENY_ALL = '{ "version": "1", "default": "deny" }';

/** A command line for serving `config`, from and into folders with spaces in their names. */
async function invocation(t, config, port) {
  const cwd = await scratchFolder(t, "toolweir serve ");
  const temp = join(cwd, "temporary files");
  await mkdir(temp);
  await writeFile(join(cwd, "my policy.json"), config);
  const upstream = `http://127.0.0.1:${await freePort()}/mcp`;
  return {
    args: ["envoy", "--config", "my policy.json", "--upstream", upstream, "--port", `${port}`],
    options: { cwd, port, env: { TMPDIR: temp } },
    leftovers: () => readdir(temp),
  };
}

test("serve prints only audit lines, and leaves nothing behind after SIGTERM", async (t) => {
  const port = await freePort();
  const { args, options, leftovers } = await invocation(t, DENY_ALL, port);
  const lines = [];
  const serve = await startServer(SERVE, args, { ...options, onLine: (line) => lines.push(line) });
  t.after(serve.stop);

  await fetch(`http://127.0.0.1:${port}/mcp`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "sell" } }),
  });
  await eventually("the audit line", () => lines.length);

  assert.equal(await serve.stop(), 0);
  assert.deepEqual(
    lines.map((line) => JSON.parse(line).tool),
    ["sell"],
  );
  assert.equal(await isListening(port), false);
  assert.deepEqual(await leftovers(), []);
});

test("serve fails with the diagnostics when the config is bad", async (t) => {
  const misspelt = DENY_ALL.replace("default", "defualt");
  const { args, options, leftovers } = await invocation(t, misspelt, await freePort());
  const { status, stdout, stderr } = await run(SERVE, args, options);
  assert.equal(status, 2);
  assert.match(stderr, /my policy\.json/);
  assert.match(stderr, /defualt/);
  assert.equal(stdout, "");
  assert.deepEqual(await leftovers(), []);
});

test("serve refuses a port that is in use", async (t) => {
  const occupant = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  t.after(() => occupant.close());
  await once(occupant, "listening");
  const { args, options } = await invocation(t, DENY_ALL, occupant.address().port);
  const { status, stderr } = await run(SERVE, args, options);
  assert.equal(status, 2);
  assert.match(stderr, /already in use/);
});
