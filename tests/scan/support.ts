import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { after, type TestContext } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { listen } from "../support/ports.ts";
import { type ProcessOptions, run } from "../support/process.ts";

export const TOOLWEIR = fromRoot("dist/toolweir");

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "toolweir-scan-")));
after(() => rmSync(scratch, { recursive: true }));

/** A new folder with these files in it. What is not text or bytes is written as JSON. */
export function folder(files: Record<string, unknown> = {}): string {
  const path = mkdtempSync(join(scratch, "folder-"));
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), isRaw ? content : JSON.stringify(content));
  }
  return path;
}

export function toolweir(args: string[], options?: ProcessOptions) {
  return run(TOOLWEIR, args, options);
}

/** The record of a scan that must succeed. */
export async function scan(args: string[], options?: ProcessOptions) {
  const { status, stdout, stderr } = await toolweir(["scan", "--json", ...args], options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Asserts that a command is refused for this cause, and gives its error. */
export async function refused(args: string[], cause: RegExp, options?: ProcessOptions) {
  const { status, stdout, stderr } = await toolweir(args, options);
  assert.match(stderr, cause);
  assert.deepEqual({ status, stdout }, { status: 2, stdout: "" });
  return stderr;
}

/** The names of a record's tools of one category, sorted. */
export function named(record: { tools: { name: string; category: string }[] }, category: string) {
  const tools = record.tools.filter((tool) => tool.category === category);
  return tools.map((tool) => tool.name).sort();
}

export function list(...names: string[]) {
  return { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) };
}

/** The command of a stdio server that behaves in one of the ways in fake-server.ts. */
export function fakeServer(...args: string[]): [string, ...string[]] {
  return [process.execPath, join(import.meta.dirname, "fake-server.ts"), ...args];
}

/** The entry of a stdio server with these arguments, and how it was last started. */
export function witness(...own: string[]) {
  const log = join(folder(), "log");
  const [command, ...args] = fakeServer("witness", log, ...own);
  const launch = (): { args: string[]; env: Record<string, string>; cwd: string } =>
    JSON.parse(readFileSync(`${log}.json`, "utf8"));
  return { entry: { command, args }, launch, log };
}

/** A server over HTTP with the witness's tools, and the headers of the last request to it. */
export async function startRemote(t: TestContext) {
  const remote = { url: "", headers: {} as IncomingHttpHeaders };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    remote.headers = request.headers;
    const message = await json(request);
    const { id, method, params } = message as { id?: 1; method: string; params?: { name: string } };
    if (id === undefined) return response.writeHead(202).end();
    const serverInfo = { name: "remote", version: "1" };
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
      "tools/list": list("get_time", "delete_everything"),
      "tools/call": { content: [{ type: "text", text: `${params?.name} ran` }] },
    }[method];
    if (!result) return response.writeHead(400).end("No session");
    response.writeHead(200, { "content-type": "application/json" });
    return response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  remote.url = `http://${await listen(t, server)}/mcp`;
  return remote;
}
