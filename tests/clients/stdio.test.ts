// The recipes in docs/serve.md, with that page's own configs.

import assert from "node:assert/strict";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { call } from "../envoy/support.ts";
import { workspace } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/process.ts";
import { typescriptV2 } from "./drivers.ts";

const page = await readFile(fromRoot("docs/serve.md"), "utf8");
const blocks = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, block]) => block);

test("the filesystem server, behind toolweir serve", async (t) => {
  const place = await workspace(t, { "shared/notes.txt": "buy milk", "shared/.env": "PASSWORD=1" });
  const folder = await realpath(place.path("shared"));
  const [guarded, bridge, bridged] = blocks.map((block) => block.replace("/srv/shared", folder));

  async function serve(name, config) {
    const port = await freePort();
    const args = ["serve", "--config", name, `--listen=127.0.0.1:${port}`, "--state=state"];
    const env = { PATH: `${fromRoot("node_modules/.bin")}:${process.env.PATH}` };
    if (config) await place.write(name, config);
    const options = { port, env, cwd: place.folder };
    return { ...(await startServer(fromRoot("dist/toolweir"), args, options)), port };
  }

  async function checkReadOnly(url) {
    for (const mode of ["legacy", "auto"]) {
      const { outcomes } = await typescriptV2(mode)(url, "unchecked", [
        {},
        { call: "read_text_file", args: { path: join(folder, "notes.txt") } },
        { call: "read_text_file", args: { path: join(folder, ".env") } },
        { call: "write_file", args: { path: join(folder, "new.txt"), content: "x" } },
      ]);
      const [list, read, peek, write] = outcomes;
      const names = list.tools.map((tool) => tool.name);
      assert.deepEqual(names.sort(), Object.keys(parse(guarded).tools).sort());
      assert.equal(read.content[0].text, "buy milk");
      assert.equal(peek._meta["toolweir/decision"], "deny");
      assert.ok(write.error || write.isError);
    }
    assert.deepEqual((await readdir(folder)).sort(), [".env", "notes.txt"]);
  }

  await t.test("alone, a legacy or a modern client can read and not write", async (t) => {
    const { port, stop } = await serve("files.yaml", guarded);
    t.after(stop);
    await checkReadOnly(`http://127.0.0.1:${port}/mcp/files`);
  });

  await t.test("as a bridge it serves only Envoy, which holds clients to the same", async (t) => {
    await place.write("bridge.yaml", bridge);
    const { stdout } = await place.toolweir("grant", "add", "envoy", "--config", "bridge.yaml");
    const { port, stop } = await serve("bridge.yaml");
    t.after(stop);
    const config = { ...parse(guarded), ...parse(bridged.replace("3001", port)) };
    const upstream = config.servers.files.url;
    assert.equal(await call(upstream, "list_directory", { path: folder }), 401);

    const host = await startHost("envoy", {
      config,
      upstream,
      env: { BRIDGE_TOKEN: stdout.trim() },
    });
    t.after(host.stop);
    await checkReadOnly(host.url);
  });
});
