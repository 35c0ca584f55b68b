// biome-ignore-all lint/suspicious/noTemplateCurlyInString: clients write their variables this way.
// What `protect` writes into each client's file, byte for byte, and that `--undo` takes it out.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { startRemote, witness } from "../scan/support.ts";
import { PROGRAM, user } from "./support.ts";

const quoted = (words: string[], separator = ", ") =>
  words.map((word) => JSON.stringify(word)).join(separator);

/**
 * In each text, NODE and ARGS start a server and URL is one. In the second, OURS is the start of
 * Toolweir's arguments, which are parted by `separator`.
 */
const LAYOUTS: Record<string, { file: string; before: string; after: string; separator?: string }> =
  {
    "one line": {
      file: "claude_desktop_config.json",
      before: '{"z":1,"mcpServers":{"one":{"args":[ARGS],"command":NODE}},"a":1.50}',
      after:
        '{"z":1,"mcpServers":{"one":{"args":[OURS, "--", NODE, ARGS],"command":TOOLWEIR}},"a":1.50}',
    },
    "comments, a byte order mark, tabs and CRLF": {
      file: ".vscode/mcp.json",
      before:
        '\ufeff{\r\n\t// 메모\r\n\t"servers": {"one": {\r\n\t\t"command": NODE, /* why */\r\n\t\t"args": [\r\n\t\t\tARGS, // last\r\n\t\t\t"${workspaceFolder}",\r\n\t\t],\r\n\t}},\r\n}',
      after:
        '\ufeff{\r\n\t// 메모\r\n\t"servers": {"one": {\r\n\t\t"command": TOOLWEIR, /* why */\r\n\t\t"args": [\r\n\t\t\tOURS,\r\n\t\t\t"--",\r\n\t\t\tNODE,\r\n\t\t\tARGS, // last\r\n\t\t\t"${workspaceFolder}",\r\n\t\t],\r\n\t}},\r\n}',
      separator: ",\r\n\t\t\t",
    },
    "a plugin's URL": {
      file: ".mcp.json",
      before: `{
      "one": {
        "type": "http",
        "url": URL,
        "headers": { "Authorization": "Bearer \${KEY}" }
      }
    }`,
      after: `{
      "one": {
        "type": "stdio",
        "command": TOOLWEIR,
        "args": [OURS, "--url", URL, "--header-env", "Authorization=MCP_HEADER_AUTHORIZATION"],
        "env": { "MCP_HEADER_AUTHORIZATION": "Bearer \${KEY}" }
      }
    }`,
    },
    "Gemini CLI's httpUrl": {
      file: ".gemini/settings.json",
      before: '{"mcpServers": {"one": {"httpUrl": URL, "args": null, "trust": true}}}',
      after:
        '{"mcpServers": {"one": {"command": TOOLWEIR, "args": [OURS, "--url", URL], "trust": true}}}',
    },
    "a TOML table": {
      file: ".codex/config.toml",
      before: "# Mine\n[mcp_servers.one]\ncommand = NODE # why\nargs = [ARGS, 'C:\\x']\n",
      after: `# Mine\n[mcp_servers.one]\ncommand = TOOLWEIR # why\nargs = [OURS, "--", NODE, ARGS, 'C:\\x']\n`,
    },
    "an inline TOML table": {
      file: ".codex/config.toml",
      before: "[mcp_servers]\none = { url = URL }",
      after: '[mcp_servers]\none = { command = TOOLWEIR, args = [OURS, "--url", URL] }',
    },
    "dotted TOML keys": {
      file: ".codex/config.toml",
      before: "a = 1\nmcp_servers.one.url = URL\n",
      after:
        'a = 1\nmcp_servers.one.command = TOOLWEIR\nmcp_servers.one.args = [OURS, "--url", URL]\n',
    },
    "Codex's headers": {
      file: ".codex/config.toml",
      before: `[mcp_servers.one]
      url = URL
      bearer_token_env_var = "KEY"
      [mcp_servers.one.http_headers]
      X-Region = "north"`,
      after: `[mcp_servers.one]
      command = TOOLWEIR
      args = [OURS, "--url", URL, "--header-env", "X-Region=MCP_HEADER_X_REGION", "--header", "Authorization: Bearer \${KEY}"]
      env_vars = ["KEY"]
      [mcp_servers.one.env]
      MCP_HEADER_X_REGION = "north"`,
    },
  };

for (const [name, { file, before, after, separator }] of Object.entries(LAYOUTS)) {
  test(`${name}: only the entry changes, once, and is put back`, async (t) => {
    const { entry } = witness();
    const { url } = await startRemote(t);
    const fill = (text: string, ours: string[] = []) => {
      const words = { NODE: [entry.command], ARGS: entry.args, URL: [url], TOOLWEIR: [PROGRAM] };
      return text.replace(/\b(NODE|ARGS|URL|TOOLWEIR|OURS)\b/g, (word) =>
        word === "OURS" ? quoted(ours, separator) : quoted(words[word]),
      );
    };
    const me = user(file, fill(before), { KEY: "a-key-of-our-own" });
    await me.guard();
    assert.equal(me.text(), fill(after, me.ours("one")));
    assert.match((await me.guard()).stdout, /Nothing was changed/);
    assert.equal(me.text(), fill(after, me.ours("one")));
    await me.undo();
    assert.equal(me.text(), fill(before));
  });
}

test("--undo keeps later edits, even after the client has written the file in its own way", async (t) => {
  const { entry } = witness();
  const remote = { type: "http", url: (await startRemote(t)).url, headers: { "X-Key": "old" } };
  const me = user("client.json", { mcpServers: { local: entry, remote } });
  await me.guard();
  const { local, remote: guarded } = me.servers();
  local.args.push("--verbose");
  guarded.env.MCP_HEADER_X_KEY = "new";
  const added = { command: "added" };
  const mcpServers = { renamed: local, remote: guarded, added };
  writeFileSync(me.file, JSON.stringify({ theme: "dark", mcpServers }, null, 4));
  await me.undo();
  assert.deepEqual(JSON.parse(me.text()), {
    theme: "dark",
    mcpServers: {
      renamed: { ...entry, args: [...entry.args, "--verbose"] },
      remote: { ...remote, headers: { "X-Key": "new" } },
      added,
    },
  });
});
