import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fakeServer, folder, list, refused, scan, toolweir } from "./support.ts";

const lines = (text: string) => text.trim().split("\n");
const records = (text: string) => lines(text).map((line) => JSON.parse(line));
const index = (cwd: string) => JSON.parse(readFileSync(join(cwd, "out/index.json"), "utf8"));

test("one failure does not stop a folder, and each record can be looked up", async () => {
  const cwd = folder({
    "lists/git.json": list("get_commit"),
    "lists/github.json": list("get_issue", "delete_repository"),
    "lists/broken.json": "{",
    "lists/notes.txt": "not a list",
  });
  const scanned = await toolweir(["scan", "lists", "--out", "out"], { cwd });
  assert.equal(scanned.status, 1);
  assert.match(scanned.stderr, /broken.json: not JSON.*\n2 scanned, 1 failed\n$/);
  assert.match(scanned.stdout, /^D +2 +1 +0 +github /m);

  const lookup = (...args: string[]) => toolweir(["lookup", "--in", "out", ...args], { cwd });
  const found = JSON.parse((await lookup("--json", "GitHub")).stdout);
  assert.deepEqual(found, await scan(["lists/github.json"], { cwd }));
  assert.match((await lookup("git")).stdout, /^Server +git \(unverified\)/);
  assert.match((await lookup("gi")).stderr, /2 servers match/);
  assert.equal((await lookup("svn")).status, 1);
  await refused(["lookup", "git"], /no catalogue in \./, { cwd });
});

test("scans add to a catalogue, even at once, and a repeat replaces its own record", async () => {
  const names = ["a/mail.json", "b/mail.json", "c/mail.json", "d/mail.json"];
  const cwd = folder(Object.fromEntries(names.map((name) => [name, list("get_mail")])));
  await Promise.all([...names, ...names].map((name) => scan([name, "--out", "out"], { cwd })));
  const { servers } = index(cwd);
  assert.deepEqual(servers.map((server) => server.source).sort(), names);
  const files = readdirSync(join(cwd, "out/records")).map((name) => `records/${name}`);
  assert.deepEqual(servers.map((server) => server.record).sort(), files.sort());
});

test("an index.json that is not a catalogue's is left alone", async () => {
  const cwd = folder({ "a.json": list(), "out/index.json": { mine: true } });
  await refused(["scan", "a.json", "--out", "out"], /not the index of a catalogue/, { cwd });
  assert.deepEqual(index(cwd), { mine: true });
});

test("a client's commands are shown, and started only with --yes", async () => {
  const log = join(folder(), "log");
  const [command, ...args] = fakeServer("environment", log, "--token", "hunter2-hunter2");
  const mcpServers = {
    good: { command, args, env: { GIVEN: "given", NODE_OPTIONS: "--no-warnings" } },
    off: { command, disabled: true },
    alsoOff: { command, enabled: false },
    old: { type: "sse", url: "http://127.0.0.1/sse" },
  };
  const cwd = folder({ "client.json": `// Mine\n${JSON.stringify({ mcpServers })}` });
  const shown = await refused(["scan", "client.json"], /pass --yes/, { cwd });
  assert.match(
    shown,
    /good: GIVEN=\*\*\* NODE_OPTIONS=--no-warnings .* environment .* --token \*\*\*\n/,
  );
  assert(!existsSync(log));

  const env = { WITHHELD: "leaked" };
  const { status, stdout } = await toolweir(["scan", "client.json", "-y", "--json"], { cwd, env });
  const [good, old, ...rest] = records(stdout);
  assert.deepEqual([good.server.label, good.tools[0].name], ["good", "get_given_undefined"]);
  assert.match(old.error, /HTTP\+SSE/);
  assert.deepEqual([status, rest], [1, []]);
});

test("a folder starts nothing, whatever its files say", async () => {
  const log = join(folder(), "log");
  const [command, ...args] = fakeServer("paged", log);
  const lists = folder({ "client.json": { mcpServers: { a: { command, args } } } });
  const { status, stderr } = await toolweir(["scan", "--yes", lists]);
  assert.match(stderr, /not a list of tools/);
  assert.deepEqual([status, existsSync(log)], [1, false]);
});
