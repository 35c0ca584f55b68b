import assert from "node:assert/strict";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fakeServer, folder, startRemote, witness } from "../scan/support.ts";
import { fromRoot } from "../support/paths.ts";
import { listen } from "../support/ports.ts";
import { run } from "../support/process.ts";
import { atHome, connect, PROGRAM, user } from "./support.ts";

const SECRET = "hunter2-hunter2";

function filesUnder(path: string): string[] {
  const found = fs.readdirSync(path, { recursive: true, withFileTypes: true });
  return found.filter((it) => it.isFile()).map((it) => join(it.parentPath, it.name));
}

test("a guarded server works through its policy, and no secret is copied or shown", async (t) => {
  const remote = await startRemote(t);
  const local = witness("--token", SECRET);
  const me = user("client.json", {
    mcpServers: {
      local: { ...local.entry, env: { API_KEY: SECRET } },
      remote: { url: remote.url, headers: { Authorization: `Bearer ${SECRET}` } },
    },
  });
  const { stdout, stderr } = await me.guard();
  assert.match(stdout, /^guarded +local: by the recommended policy, .*1 Read, 1 Destructive/m);
  assert(!`${stdout}${stderr}`.includes(SECRET));
  const holders = filesUnder(me.home).filter((path) => fs.readFileSync(path).includes(SECRET));
  assert.deepEqual(holders, [me.file]);

  remote.headers = {};
  fs.rmSync(`${local.log}.json`);
  for (const entry of Object.values(me.servers())) {
    const call = await connect(t, entry);
    assert.equal(await call("get_time"), "get_time ran");
    assert.match(await call("delete_everything"), /^error: .*denied/i);
  }
  assert.equal(remote.headers.authorization, `Bearer ${SECRET}`);
  assert.equal(fs.readFileSync(local.log, "utf8").match(/tools\/call/g)?.length, 1);
});

test("without a yes it shows the change, and starts and writes nothing", async () => {
  const { entry, log } = witness();
  const me = user("client.json", { mcpServers: { notes: entry } });
  const before = me.text();
  const { status, stdout, stderr } = await me.protect();
  assert.match(stdout, /^notes\n- \S*node .*\n\+ \S*toolweir run --policy \S*notes\.yaml .* -- /m);
  assert.match(stderr, /pass --yes/);
  assert.deepEqual([status, me.text(), fs.existsSync(log)], [2, before, false]);
  assert.deepEqual(filesUnder(me.home), [me.file]);
});

test("what cannot be guarded is left alone, with its cause", async (t) => {
  const locked = createServer((_, response) => response.writeHead(401).end());
  const url = `http://${await listen(t, locked)}/mcp`;
  const [command, ...args] = fakeServer("crashing");
  const left = {
    missing: [{ command: "toolweir-has-no-such-server" }, /could not be started/],
    crashing: [{ command, args, env: { API_KEY: SECRET } }, /the key \*\*\* is wrong/],
    locked: [{ url }, /requires authentication/],
    oauth: [{ url, oauth: {} }, /the client signs in/],
    old: [{ type: "sse", url }, /HTTP\+SSE/],
    both: [{ command, url }, /both "command" and "url"/],
    sandboxed: [{ command, sandboxEnabled: true }, /sandbox/],
    debugged: [{ command, dev: { debug: { type: "node" } } }, /debugger/],
  } as const;
  const entries = Object.fromEntries(Object.entries(left).map(([name, [it]]) => [name, it]));
  const untouched = { ...entries, off: { command, disabled: true } };
  const me = user("client.json", { mcpServers: { ...untouched, good: witness().entry } });
  const { status, stdout } = await me.protect("--yes", "--dir=policies");
  for (const [name, [, cause]] of Object.entries(left)) {
    assert.match(stdout, new RegExp(`^unguarded +${name}: .*${cause.source}`, "m"));
  }
  assert.match(stdout, /^disabled +off/m);
  const { good, ...rest } = me.servers();
  assert.deepEqual([status, good.command, rest], [1, PROGRAM, untouched]);
  assert.deepEqual(fs.readdirSync(join(me.home, "policies")), ["good.yaml"]);
});

test("an edited policy is kept, and one that does not load is reported", async () => {
  const me = user("client.json", { mcpServers: { notes: witness().entry } });
  await me.guard();
  const policy = join(me.home, "policies/notes.yaml");
  const edited = 'version: "1"\ndefault: deny\ntools: { get_time: { rate_limit: 1/day } }\n';
  fs.writeFileSync(policy, edited);
  await me.undo();
  assert.match((await me.guard()).stdout, /by the policy that was there/);
  assert.equal(fs.readFileSync(policy, "utf8"), edited);

  fs.writeFileSync(policy, "default: maybe");
  const { status, stdout } = await me.protect("--yes", "--dir=policies");
  assert.match(stdout, /^broken +notes: its policy does not load/m);
  assert.equal(status, 1);
});

test("every server gets a policy of its own, inside the folder", async (t) => {
  const { url } = await startRemote(t);
  const names = ["notes", "Notes", "../notes", "a/b", "a b", "메모", "", "nul"];
  const mcpServers = Object.fromEntries(names.map((name) => [name, { url }]));
  const me = user("client.json", { mcpServers });
  await me.protect("--yes");
  const policies = filesUnder(join(me.home, ".toolweir"));
  assert.equal(new Set(policies.map((path) => path.toLowerCase())).size, names.length);
  assert.match([...new Set(policies.map(dirname))].join(), /^[^,]*\/policies\/client-\w+$/);
  assert(!policies.some((path) => path.endsWith("/nul.yaml")), "Windows keeps that name");
});

test("the filesystem server gets its ready policy, and a warning if it reaches the guard", async () => {
  const server = fromRoot("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const over = (path: string) => ({ command: process.execPath, args: [server, path] });
  const me = user("client.json", { mcpServers: { wide: over("."), narrow: over(folder()) } });
  const { stdout, stderr } = await me.guard();
  assert.match(stdout, /narrow: by the ready policy "filesystem"/);
  assert.match(stderr, /wide: .*write the policies, Toolweir's state and the client's file/);
  assert.doesNotMatch(stderr, /narrow:/);
});

test("the file is replaced whole, and keeps its link and its permissions", async (t) => {
  const me = user("dotfiles/real.json", { mcpServers: { a: { url: (await startRemote(t)).url } } });
  const before = me.text();
  fs.chmodSync(me.file, 0o640);
  fs.symlinkSync(me.file, join(me.home, "link.json"));
  const reader = fs.openSync(me.file, "r");
  t.after(() => fs.closeSync(reader));
  assert.equal((await run(PROGRAM, ["protect", "link.json", "--yes"], me.options)).status, 0);
  assert.equal(me.servers().a.command, PROGRAM);
  assert.equal(fs.readFileSync(reader, "utf8"), before, "the old file was never written to");
  assert(fs.lstatSync(join(me.home, "link.json")).isSymbolicLink());
  assert.equal(fs.statSync(me.file).mode & 0o777, 0o640);
  assert.deepEqual(fs.readdirSync(dirname(me.file)), ["real.json"]);
  await me.undo();
  assert.equal(me.text(), before);
});

test("what the client writes during the scan is kept", async (t) => {
  const { url } = await startRemote(t);
  const me = user("client.json", "");
  const later = { theme: "dark", mcpServers: { kept: { url }, moved: { url: `${url}/2` } } };
  const writing = createServer((_, response) => {
    fs.writeFileSync(me.file, JSON.stringify(later));
    response.writeHead(500).end();
  });
  const writer = { url: `http://${await listen(t, writing)}/mcp` };
  fs.writeFileSync(
    me.file,
    JSON.stringify({ mcpServers: { kept: { url }, moved: { url }, writer } }),
  );
  assert.match((await me.protect("--yes")).stdout, /moved: its entry was changed during the scan/);
  const { theme, mcpServers } = JSON.parse(me.text());
  assert.deepEqual([theme, mcpServers.kept.command], ["dark", PROGRAM]);
  assert.deepEqual(mcpServers.moved, later.mcpServers.moved);
});

test("a file that cannot be changed safely is not changed", async (t) => {
  const text = JSON.stringify({ mcpServers: { a: { url: (await startRemote(t)).url } } });
  const cases = [
    [Buffer.from(`\ufeff${text}`, "utf16le"), /save it as UTF-8/],
    [text.slice(0, -1), /not JSON/],
    ["{}", /has no MCP servers/],
    [" ".repeat((16 << 20) + 1), /larger than 16 MiB/],
    [text, /read-only/, (me) => fs.chmodSync(me.file, 0o444)],
    [text, /cannot (read|write)/, (me) => fs.writeFileSync(join(me.home, "state"), "")],
  ] as const;
  for (const [content, cause, prepare] of cases) {
    const me = user("client.json", content);
    prepare?.(me);
    const { status, stderr } = await me.protect("--yes");
    assert.match(stderr, cause);
    assert.equal(status, 2);
    assert(fs.readFileSync(me.file).equals(Buffer.from(content)));
  }
});

test("an entry that was guarded by hand is neither wrapped again nor undone", async () => {
  const mine = { command: "npx", args: ["toolweir@1", "run", "--policy", "p.yaml", "--", "x"] };
  const me = user("client.json", { mcpServers: { mine } });
  assert.match((await me.guard()).stdout, /^guarded +mine: already/m);
  const { status, stderr } = await me.protect("--undo", "--yes");
  assert.match(stderr, /mine stays as it is/);
  assert.deepEqual([status, me.servers()], [1, { mine }]);
});

test("from npx's cache it names a copy, and a Toolweir that is gone is replaced", async (t) => {
  const me = user("client.json", { mcpServers: { a: { url: (await startRemote(t)).url } } });
  const cached = join(me.home, ".npm/_npx/0123/node_modules/toolweir/toolweir");
  fs.cpSync(PROGRAM, cached);
  assert.equal((await run(cached, ["protect", me.file, "--yes"], me.options)).status, 0);
  fs.rmSync(cached);
  const { command, args } = me.servers().a;
  assert.equal(command, join(me.home, ".toolweir/bin/toolweir"));
  assert.match((await run(command, ["--version"])).stdout, /^toolweir/);

  fs.rmSync(command);
  await me.guard();
  assert.deepEqual(me.servers().a, { command: PROGRAM, args });
});

test("with no file it lists the clients' files", async () => {
  const guarded = { command: "toolweir", args: ["run", "--policy", "p.yaml", "--", "x"] };
  const home = folder({
    ".claude.json": { mcpServers: { a: guarded, b: { command: "b" } } },
    ".codex/config.toml": "[mcp_servers.a]\ncommand = 'a'",
    ".gemini/settings.json": { theme: "dark" },
    ".cursor/mcp.json": "{",
    "project/.vscode/mcp.json": { servers: { a: { command: "a" } } },
  });
  const options = { cwd: join(home, "project"), env: atHome(home) };
  const { status, stdout, stderr } = await run(PROGRAM, ["protect"], options);
  assert.deepEqual(stdout.replaceAll(home, "~").trim().split("\n"), [
    "CLIENT          GUARDED   FILE",
    "Claude Code     1 of 2    ~/.claude.json",
    "Codex           0 of 1    ~/.codex/config.toml",
    "VS Code         0 of 1    ~/project/.vscode/mcp.json",
  ]);
  assert.match(stderr, /\.cursor\/mcp\.json: not JSON/);
  assert.equal(status, 1);
});
