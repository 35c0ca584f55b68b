import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { connect, user } from "../protect/support.ts";
import { folder } from "../scan/support.ts";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";

const official = (name: string) =>
  fromRoot(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

/** Has an installed Toolweir guard two official servers of Claude Desktop, and then uses them. */
export async function checkProtects(t: TestContext, program: string, env: { PATH?: string } = {}) {
  const shared = folder({ "notes.txt": "buy milk", ".env": "PASSWORD=1" });
  const graph = join(folder(), "graph.jsonl");
  const mcpServers = {
    files: { command: "node", args: [official("filesystem"), shared] },
    memory: { command: "node", args: [official("memory")], env: { MEMORY_FILE_PATH: graph } },
  };
  const me = user("claude_desktop_config.json", JSON.stringify({ mcpServers }, null, 2), env);
  const { status, stdout, stderr } = await run(program, ["protect", me.file, "--yes"], me.options);
  assert.equal(status, 0, stdout + stderr);
  assert(!me.servers().files.command.startsWith(fromRoot()));

  const start = (entry: Parameters<typeof connect>[1]) =>
    connect(t, { ...entry, env: { ...entry.env, ...env, HOME: me.home } });
  const files = await start(me.servers().files);
  assert.equal(await files("read_text_file", { path: join(shared, "notes.txt") }), "buy milk");
  assert.match(await files("read_text_file", { path: join(shared, ".env") }), /off limits/);

  const memory = await start(me.servers().memory);
  const entities = [{ name: "Ada", entityType: "person", observations: [] }];
  assert.doesNotMatch(await memory("create_entities", { entities }), /^error/);
  assert.match(await memory("delete_entities", { entityNames: ["Ada"] }), /^error: .*denied/i);
  assert.match(readFileSync(graph, "utf8"), /"Ada"/);
}
