// Three readers of the same bodies: the core, `JSON.parse` and Python's `json`.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { exampleBinary } from "../support/paths.ts";

/** What a reader takes a body to ask. Only a `tools/call` has a name and arguments. */
export interface Meaning {
  method: unknown;
  name: unknown;
  arguments: unknown;
}

/** Reads Base64 lines as a server does its bodies. JSON has no infinity, but 10**400 is read as one. */
const PYTHON = `
import base64, json, math, sys

def finite(text):
    number = float(text)
    return number if math.isfinite(number) else (10**400 if number > 0 else -(10**400))

for line in sys.stdin:
    print(json.dumps(json.loads(base64.b64decode(line), parse_float=finite)))
`;

/**
 * What the core judged each body to be, by its audit record, or `undefined` if it did not forward
 * it.
 */
export function readByCore(policy: object, bodies: Buffer[]): (Meaning | undefined)[] {
  const headers = [["content-type", "application/json"]];
  const commands = bodies.flatMap((body) => [
    { begin: { id: "", method: "POST", path: "/mcp", headers } },
    { judge: { id: "", body: body.toString("base64") } },
    { finish: { id: "" } },
  ]);
  const servers = { default: { url: "http://127.0.0.1/mcp" } };
  const config = { ...policy, servers, audit_values: true };
  const lines = [config, ...commands].map((it) => JSON.stringify(it));
  const answers = converse(exampleBinary("fake-host"), [], lines).map((line) => JSON.parse(line));
  return bodies.map((_, index) => {
    const [, { reply }, { audit }] = answers.slice(index * 3, index * 3 + 3);
    const { method, tool, values = null } = parse(audit);
    return reply ? undefined : { method, name: tool, arguments: values };
  });
}

export function readByJavaScript(bodies: Buffer[]): Meaning[] {
  return bodies.map((body) => meaningOf(body.toString()));
}

export function readByPython(bodies: Buffer[]): Meaning[] {
  const lines = bodies.map((body) => body.toString("base64"));
  return converse("python3", ["-c", PYTHON], lines).map(meaningOf);
}

function meaningOf(text: string): Meaning {
  const { method = null, params } = parse(text);
  if (method !== "tools/call") return { method, name: null, arguments: null };
  return { method, name: params.name, arguments: params.arguments ?? {} };
}

/** Parses JSON with -0 read as 0, since no rule tells them apart. */
function parse(text: string) {
  return JSON.parse(text, (_, value) => (value === 0 ? 0 : value));
}

function converse(program: string, args: string[], lines: string[]): string[] {
  const input = lines.map((line) => `${line}\n`).join("");
  const ended = spawnSync(program, args, { input, encoding: "utf8", maxBuffer: 1 << 28 });
  assert.equal(ended.status, 0, ended.stderr || ended.error);
  return ended.stdout.split("\n").slice(0, -1);
}
