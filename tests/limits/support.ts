// Envoy and workerd with the default limits, and a client and a server that send more than those.

import assert from "node:assert/strict";
import { createServer, request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { exportConfig, startEnvoy } from "../envoy/support.ts";
import { memoryOf } from "../support/memory.ts";
import { listen } from "../support/ports.ts";
import { prepareWorkerd } from "../worker/support.ts";

export const MIB = 1 << 20;

/** Cloudflare gives an isolate 128 MB, for its wasm and its JavaScript together. */
const MAX_WASM_BYTES = 100 * MIB;

export type Body = Iterable<string | Buffer> | AsyncIterable<string | Buffer>;

export const RUNTIMES = {
  async envoy(t: TestContext, config: object, upstream: string) {
    return startEnvoy(t, await exportConfig(t, config, upstream));
  },
  async worker(t: TestContext, config: object, upstream: string) {
    const flag = `v8Flags = ["--wasm-max-mem-pages=${MAX_WASM_BYTES >> 16}"],`;
    const edit = (capnp: string) => capnp.replace("sockets = [", `${flag} sockets = [`);
    return (await prepareWorkerd(t, { config, upstream, edit })).start();
  },
};

/** Gives a check that the process has never taken so many MiB more than it has now. */
export function memoryCap(t: TestContext, pid: number, most: number): () => void {
  const before = memoryOf(pid).now;
  return () => {
    const growth = Math.round(memoryOf(pid).peak - before);
    t.diagnostic(`the peak was ${growth} MiB above the start`);
    assert.ok(growth < most, `memory grew by ${growth} MiB, and may by ${most}`);
  };
}

/** It answers each tool with the type and the body that `answers` has for it, or with no content. */
export async function startServer(t: TestContext, answers: Record<string, [string, () => Body]>) {
  const calls: string[] = [];
  const server = createServer({ keepAliveTimeout: 0 }, async (incoming, response) => {
    const tool = /"name":"(\w+)"/.exec(await text(incoming).catch(() => ""))?.[1] ?? "";
    calls.push(tool);
    const [type, body] = answers[tool] ?? ["application/json", () => ['{"id":1,"result":{}}']];
    const source = Readable.from(body());
    source.pipe(response.writeHead(200, { "content-type": type }));
    response.on("close", () => source.destroy());
  });
  const address = await listen(t, server);
  return { url: `http://${address}/mcp`, calls };
}

/** Sends until there is an answer. A host that hangs up on a body that it refused gives status 0. */
export function post(url: string, body: Body, headers: object = {}) {
  const source = Readable.from(body);
  const sent = request(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
  });
  source.pipe(sent);
  return new Promise<{ status: number; body: string }>((resolve) => {
    sent.on("error", () => resolve({ status: 0, body: "" }));
    sent.on("response", async (response) => {
      source.unpipe();
      resolve({ status: response.statusCode ?? 0, body: await text(response).catch(() => "") });
    });
  }).finally(() => {
    source.destroy();
    sent.destroy();
  });
}

/** Exactly `bytes` of ASCII: the start, as many units as fit, spaces and the end. */
export function* filled(
  bytes: number,
  start: string,
  unit: string,
  end: string,
): Generator<string> {
  const block = unit.repeat(Math.ceil(65_536 / unit.length));
  let left = bytes - start.length - end.length;
  yield start;
  for (; left >= block.length; left -= block.length) yield block;
  yield unit.repeat(Math.floor(left / unit.length)).padEnd(left);
  yield end;
}
