import assert from "node:assert/strict";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { folder, TOOLWEIR } from "../scan/support.ts";
import { run } from "../support/process.ts";

export const PROGRAM = realpathSync(TOOLWEIR);

/** The variables that keep a command's own files inside this home folder. */
export function atHome(home: string) {
  return {
    HOME: home,
    XDG_CONFIG_HOME: join(home, ".config"),
    TOOLWEIR_STATE: join(home, "state"),
    CLAUDE_CONFIG_DIR: "",
    CODEX_HOME: "",
  };
}

/** A new user's home folder, with one client's file in it. */
export function user(name: string, content: unknown, variables: Record<string, string> = {}) {
  const home = folder({ [name]: content });
  const file = join(home, name);
  const options = { cwd: home, env: { ...atHome(home), ...variables } };
  const text = () => readFileSync(file, "utf8");
  const protect = (...args: string[]) => run(PROGRAM, ["protect", name, ...args], options);
  async function succeed(...args: string[]) {
    const outcome = await protect("--yes", ...args);
    assert.equal(outcome.status, 0, outcome.stdout + outcome.stderr);
    return outcome;
  }
  return {
    home,
    file,
    options,
    text,
    protect,
    servers: () => JSON.parse(text()).mcpServers,
    guard: () => succeed("--dir=policies"),
    undo: () => succeed("--undo"),
    /** The options that a guarded entry of this name starts with. */
    ours: (server: string) => [
      ...["run", "--policy", join(home, `policies/${server}.yaml`)],
      ...["--state", join(home, "state")],
    ],
  };
}

/** Starts an entry as a desktop client does, and gives a function that calls a tool for its text. */
export async function connect(
  t: TestContext,
  entry: { command: string; args: string[]; env?: Record<string, string> },
) {
  const client = new Client({ name: "toolweir-tests", version: "1.0.0" });
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ ...entry, cwd: "/", stderr: "ignore" }));
  return async (name: string, args: Record<string, unknown> = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const [first] = content as { text: string }[];
    return `${isError ? "error: " : ""}${first?.text}`;
  };
}
