// biome-ignore-all lint/suspicious/noTemplateCurlyInString: clients write their variables this way.
// Each client's own configuration: where its servers stand, and how it writes a variable.

import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { test } from "node:test";
import { jsonLines } from "../support/cli.ts";
import { folder, list, refused, scan, startRemote, toolweir, witness } from "./support.ts";

const HOME = folder();
const env = { HOME, KEY: "a-key-of-our-own" };

/** Scans a client's file in a new project, from some other folder. */
async function scanFile(name: string, content: unknown, { files = {}, variables = {} } = {}) {
  const project = folder({ [name]: content, ...files });
  const args = ["scan", join(project, name), "--yes", "--json"];
  const { status, stdout } = await toolweir(args, { cwd: HOME, env: { ...env, ...variables } });
  assert.doesNotMatch(stdout, new RegExp(env.KEY));
  return { project, status, records: jsonLines(stdout) };
}

const WRITTEN = ["${KEY}", "$KEY", "${env:KEY}", "${UNSET:-fallback}"];
const FILLED = {
  "claude_desktop_config.json": WRITTEN,
  ".mcp.json": [env.KEY, "$KEY", env.KEY, "fallback"],
  ".cursor/mcp.json": ["${KEY}", "$KEY", env.KEY, "${UNSET:-fallback}"],
  ".vscode/mcp.json": ["${KEY}", "$KEY", env.KEY, "${UNSET:-fallback}"],
  ".gemini/settings.json": [env.KEY, env.KEY, "${env:KEY}", "fallback"],
  "unknown.json": [env.KEY, "$KEY", env.KEY, "fallback"],
};
for (const [name, filled] of Object.entries(FILLED)) {
  test(`in ${name}, only that client's variables are filled in`, async () => {
    const { entry, launch } = witness(...WRITTEN);
    const key = name.startsWith(".vscode") ? "servers" : "mcpServers";
    assert.equal((await scanFile(name, { [key]: { one: entry } })).status, 0);
    assert.deepEqual(launch().args, filled);
  });
}

test("VS Code's folders, inputs and envFile", async () => {
  const { entry, launch } = witness(
    ...["${workspaceFolder}${/}data", "${workspaceFolderBasename}", "${userHome}", "~/notes"],
    ...["${input:region}", "${input:api-key}", "${input:pin}"],
  );
  const server = { ...entry, envFile: "${workspaceFolder}/.env", env: { PORT: 80, GONE: null } };
  const { project, records } = await scanFile(
    ".vscode/mcp.json",
    `// Ours\n{"inputs": [{"id": "region", "default": "north"}], "servers": {"one": ${JSON.stringify(server)},},}`,
    { files: { ".env": "MODE='a b'\nPORT=1\n" }, variables: { TOOLWEIR_INPUT_API_KEY: "typed" } },
  );
  assert.deepEqual(launch().args, [
    ...[join(project, "data"), basename(project), HOME, join(HOME, "notes")],
    ...["north", "typed", "toolweir-placeholder"],
  ]);
  assert.partialDeepStrictEqual(launch(), { cwd: project, env: { MODE: "a b", PORT: "80" } });
  assert.match(
    records[0].server.notes.join(),
    /\$\{input:pin\}, and TOOLWEIR_INPUT_PIN is not set/,
  );
});

test("a plugin's servers need no key around them", async () => {
  const { entry, launch } = witness("${CLAUDE_PLUGIN_ROOT}/server.js", "${UNSET}");
  const { project, records } = await scanFile(".mcp.json", { $schema: "x", tools: entry });
  assert.deepEqual(launch().args, [`${project}/server.js`, "${UNSET}"]);
  assert.match(records[0].server.notes.join(), /\$\{UNSET\} is not set/);
  assert.equal(records.length, 1);
});

test("Claude Code's own file has servers for the user and for each project", async () => {
  const [mine, ours, project] = [witness(), witness(), folder()];
  const mcpServers = { notes: ours.entry, off: ours.entry };
  const { records } = await scanFile(".claude.json", {
    mcpServers: { notes: mine.entry },
    projects: { [project]: { mcpServers, disabledMcpServers: ["off"] }, "/other": {} },
  });
  const labels = records.map((record) => record.server.label);
  assert.deepEqual(labels, ["notes", `notes (${project})`]);
  assert.deepEqual([mine.launch().cwd, ours.launch().cwd], [HOME, project]);
});

test("Codex names its variables, and fills in none", async (t) => {
  const remote = await startRemote(t);
  const { entry, launch } = witness("${KEY}");
  const { status, records } = await scanFile(
    ".codex/config.toml",
    `model = "any"
    [mcp_servers."my notes"]
    command = '${entry.command}'
    args = ${JSON.stringify(entry.args)}
    env_vars = ["KEY"]
    [mcp_servers."my notes".env]
    MODE = "quiet"
    [mcp_servers.off]
    command = "never"
    enabled = false
    [mcp_servers.remote]
    url = "${remote.url}"
    bearer_token_env_var = "KEY"
    http_headers = { X-Region = "north" }
    env_http_headers = { X-Key = "KEY", X-Absent = "UNSET" }`,
  );
  assert.deepEqual([status, records.length], [0, 2]);
  assert.partialDeepStrictEqual(launch(), {
    args: ["${KEY}"],
    env: { KEY: env.KEY, MODE: "quiet" },
  });
  const sent = { authorization: `Bearer ${env.KEY}`, "x-region": "north", "x-key": env.KEY };
  assert.partialDeepStrictEqual(remote.headers, sent);
  assert.equal(remote.headers["x-absent"], undefined);
});

test("Gemini CLI's httpUrl comes before its url", async (t) => {
  const remote = await startRemote(t);
  const one = { httpUrl: remote.url, url: "not used", headers: { "X-Key": "$KEY" } };
  assert.equal((await scanFile(".gemini/settings.json", { mcpServers: { one } })).status, 0);
  assert.equal(remote.headers["x-key"], env.KEY);
});

test("nothing is made up for a command or a URL", async () => {
  const servers = { a: { command: "${input:program}" }, b: { url: "http://${input:host}/mcp" } };
  const { status, records } = await scanFile(".vscode/mcp.json", { servers });
  assert.equal(status, 1);
  assert.match(records[0].error, /TOOLWEIR_INPUT_PROGRAM is not set/);
  assert.match(records[1].error, /TOOLWEIR_INPUT_HOST is not set/);
});

test("a file that cannot be used says why, and quotes no secret", async () => {
  const causes = {
    "config.toml": ['[mcp_servers.a]\nkey = "hunter2', /not TOML: .* on line 2/],
    ".mcp.json": ['{"a": {"command": "hunter2"', /not JSON: .* on line 1/],
    ".cursor/mcp.json": ["", /it is empty/],
    ".gemini/settings.json": [{ theme: "dark" }, /no enabled servers/],
    ".claude-plugin/plugin.json": [
      { mcpServers: "./more.json" },
      /in another file, \.\/more\.json/,
    ],
  } as const;
  for (const [name, [content, cause]] of Object.entries(causes)) {
    const error = await refused(["scan", name], cause, { cwd: folder({ [name]: content }) });
    assert.doesNotMatch(error, /hunter2/);
  }
});

test("a saved list is one wherever it lies", async () => {
  for (const name of [".codex/tools.json", ".vscode/tools.json"]) {
    const { tools } = await scan([name], { cwd: folder({ [name]: list("command") }) });
    assert.equal(tools[0].name, "command");
  }
});
