// Envoy started by hand, for tests that edit its files. Scenarios go through scripts/serve instead.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { freePort, listen } from "../support/ports.ts";
import { run, startServer } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

export const ENVOY = process.env.ENVOY ?? "envoy";

/** Exports a config into a scratch folder. `write` exports another over it, as a reload does. */
export async function exportConfig(
  t: TestContext,
  config: object,
  upstream: string,
  ...more: string[]
) {
  const folder = await scratchFolder(t);
  const [port, adminPort] = [await freePort(), await freePort()];
  const source = join(folder, "config.json");
  const options = [
    `--out=${folder}`,
    `--upstream=${upstream}`,
    `--port=${port}`,
    `--admin-port=${adminPort}`,
    ...more,
  ];

  async function write(next: object) {
    await writeFile(source, JSON.stringify(next));
    const { status, stderr } = await run(fromRoot("dist/toolweir"), [
      "export",
      "envoy",
      source,
      ...options,
    ]);
    assert.equal(status, 0, stderr);
  }
  await write(config);
  return {
    port,
    adminPort,
    bootstrap: join(folder, "envoy.yaml"),
    filter: join(folder, "toolweir.yaml"),
    write,
  };
}

interface EnvoyFiles {
  bootstrap: string;
  port: number;
  adminPort: number;
  /** Each thread polls for freezes by itself, so one answer shows what all know only if this is 1. */
  threads?: number;
}

export async function startEnvoy(
  t: TestContext,
  { bootstrap, port, adminPort, threads = 2 }: EnvoyFiles,
  env: Record<string, string> = {},
  binary = ENVOY,
) {
  const audit: Record<string, unknown>[] = [];
  const options = `--concurrency ${threads} --disable-hot-restart --log-level warn --file-flush-interval-msec 20`;
  // Envoy opens /dev/stdout by name, which works on a pipe but not on the socket that Node gives it.
  const script = `exec "$0" --config-path "$1" ${options} > >(exec cat)`;
  const envoy = await startServer("bash", ["-c", script, binary, bootstrap], {
    port,
    env,
    cwd: fromRoot(),
    onLine: (line) => audit.push(JSON.parse(line)),
  });
  t.after(envoy.stop);
  return { ...envoy, port, adminPort, url: `http://127.0.0.1:${port}/mcp`, audit };
}

/** A server that answers every call with success, and keeps the names of the tools called. */
export async function startRecorder(t: TestContext) {
  const calls: string[] = [];
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await text(request).catch(() => "");
    if (body === "") return response.destroy();
    const { id, params } = JSON.parse(body);
    calls.push(params.name);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [] } }));
  });
  const address = await listen(t, server);
  return { url: `http://${address}/mcp`, calls };
}

export function callBody(name: string, args: object = {}): string {
  return JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name, arguments: args },
  });
}

/** Calls a tool. Gives "allow", the rule that denied it, or the HTTP status of anything else. */
export async function call(url: string, name: string, args: object = {}, headers: object = {}) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: callBody(name, args),
  });
  const body = await response.text();
  if (response.status !== 200) return response.status;
  return JSON.parse(body).result._meta?.["toolweir/rule"] ?? "allow";
}

/** The samples at /stats/prometheus whose names start with `prefix`. */
export async function metrics(adminPort: number, prefix: string) {
  const page = await (await fetch(`http://127.0.0.1:${adminPort}/stats/prometheus`)).text();
  return [...page.matchAll(/^(\w+)\{(.*)\} (\S+)$/gm)]
    .filter(([, name]) => name.startsWith(prefix))
    .map(([, name, labels, value]) => ({
      name,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, k, v]) => [k, v]),
      ),
      value: Number(value),
    }));
}
