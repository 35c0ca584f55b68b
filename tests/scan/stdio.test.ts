import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { eventually, startProcess } from "../support/process.ts";
import { fakeServer, folder, named, refused, scan, TOOLWEIR } from "./support.ts";

const official = (name: string) => fromRoot(`node_modules/.bin/mcp-server-${name}`);

test("the official filesystem server's reads are told from its writes", async () => {
  const record = await scan(["--", official("filesystem"), folder()]);
  assert.equal(record.server.name, "secure-filesystem-server");
  assert.equal(record.server.transport, "stdio");
  for (const name of ["read_text_file", "list_directory", "directory_tree", "search_files"]) {
    assert(named(record, "Read").includes(name), name);
  }
  const changing = record.tools.filter((tool) => tool.category !== "Read").map((tool) => tool.name);
  assert.deepEqual(changing.sort(), ["create_directory", "edit_file", "move_file", "write_file"]);
});

test("the official memory server is scanned from a quoted command, and stores nothing", async () => {
  const env = { MEMORY_FILE_PATH: join(folder(), "memory.jsonl") };
  const record = await scan([`node '${official("memory")}'`], { env });
  assert.deepEqual(named(record, "Read"), ["open_nodes", "read_graph", "search_nodes"]);
  assert.deepEqual(named(record, "Destructive"), [
    "delete_entities",
    "delete_observations",
    "delete_relations",
  ]);
  assert(!existsSync(env.MEMORY_FILE_PATH));
});

test("every page is read, past an empty one, and no tool is called", async () => {
  const log = join(folder(), "log");
  const record = await scan(["--", ...fakeServer("paged", log)]);
  assert.deepEqual(named(record, "Read"), ["get_page_0", "get_page_2"]);
  assert.deepEqual(readFileSync(log, "utf8").trim().split("\n").slice(1), [
    ...["server/discover", "initialize", "notifications/initialized"],
    ...["tools/list", "tools/list", "tools/list"],
  ]);
});

test("a server that exits at a method it does not know is greeted again", async () => {
  assert.deepEqual(named(await scan(["--", ...fakeServer("strict")]), "Read"), ["get_time"]);
});

for (const [manner, cause] of Object.entries({
  endless: /did not end within 1000 pages/,
  circular: /repeated a cursor/,
  huge: /more than 16 MiB/,
  nonsense: /answered tools\/list badly/,
})) {
  test(`a list that is ${manner} is refused with its cause`, async () => {
    await refused(["scan", "--timeout", "120", "--", ...fakeServer(manner)], cause);
  });
}

test("a program that is no server, or is not there, is refused", async () => {
  await refused(["scan", "--", "echo", "hello"], /did not answer as an MCP server/);
  await refused(["scan", "--", join(folder(), "missing")], /could not be started/);
});

test("a crash is explained by the server's own words, without secrets or escapes", async () => {
  const env = { API_KEY: "hunter2-hunter2" };
  const cause = /exit status: 3.*the key \*\*\* is wrong \\u\{1b\}/;
  await refused(["scan", "--", ...fakeServer("crashing")], cause, { env });
});

test("a server that hangs is given up on", async () => {
  await refused(["scan", "--timeout", "1", "--", ...fakeServer("hanging")], /within 1 s/);
});

test("an interrupted scan ends the server that a launcher started", async () => {
  const log = join(folder(), "log");
  const launcher = ["sh", "-c", '"$@"; true', "sh", ...fakeServer("hanging", log)];
  const scanner = startProcess(TOOLWEIR, ["scan", "--timeout", "120", "--", ...launcher]);
  await eventually("the list", () => existsSync(log) && readFileSync(log).includes("tools/list"));
  assert.equal(await scanner.stop(), 2);
  const pid = readFileSync(log, "utf8").split("\n")[0];
  await eventually("the server to end", () => {
    try {
      // An orphan stays a zombie where nothing reaps it, as in a container.
      return /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    } catch {
      return true;
    }
  });
});
