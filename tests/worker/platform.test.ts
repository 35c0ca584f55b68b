// What is particular to workerd's HTTP and to Cloudflare's network.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { describe, test } from "node:test";
import { brotliCompressSync, createGzip, gzipSync } from "node:zlib";
import { callBody, startRecorder } from "../envoy/support.ts";
import { listen } from "../support/ports.ts";
import { eventually, run } from "../support/process.ts";
import { prepareWorkerd } from "./support.ts";

const OPEN = { version: "1", default: "allow" };
const HIDING = { ...OPEN, hide: ["secret"] };
const LIST = '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"buy"},{"name":"secret"}]}}';
const FILTERED = '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"buy"}]}}';

async function startBefore(t, config, handler) {
  const upstream = `http://${await listen(t, createServer(handler))}/mcp`;
  return (await prepareWorkerd(t, { config, upstream })).start();
}

function post(url: string, body: string, headers = {}) {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body,
  });
}

/** A server that, like the official ones, lets a session have one GET stream. */
async function startOneStreamServer(t, config) {
  const sessions = new Set();
  const workerd = await startBefore(t, config, (request, response) => {
    const session = request.headers["mcp-session-id"];
    if (sessions.has(session)) return response.writeHead(409).end();
    sessions.add(session);
    response.on("close", () => sessions.delete(session));
    response.writeHead(200, { "content-type": "text/event-stream" }).write(": hi\n\n");
  });
  async function open() {
    const request = get(workerd.url, { headers: { "mcp-session-id": "s1" }, agent: false });
    t.after(() => request.destroy());
    const [response] = await once(request, "response");
    if (response.statusCode === 200)
      await once(
        response.on("error", () => {}),
        "data",
      );
    return { status: response.statusCode, close: () => once(request.socket.destroy(), "close") };
  }
  return { sessions, open };
}

describe("on workerd", { concurrency: 4 }, () => {
  test("a quiet stream that its client has closed is closed at the server", async (t) => {
    const { sessions, open } = await startOneStreamServer(t, OPEN);
    await (await open()).close();
    await eventually("the server's stream to close", () => sessions.size === 0);
  });

  for (const [kind, config] of Object.entries({ unread: OPEN, filtered: HIDING })) {
    test(`a client can reopen its ${kind} stream at once, but not take over an open one`, async (t) => {
      const { open } = await startOneStreamServer(t, config);
      await (await open()).close();
      assert.equal((await open()).status, 200);
      assert.equal((await open()).status, 409);
    });
  }

  test("Python, which reads nothing until it has sent 5 MB, gets the 413", async (t) => {
    const options = { config: OPEN, upstream: (await startRecorder(t)).url };
    const { port } = await (await prepareWorkerd(t, options)).start();
    const script = `
import http.client
for body in [b" " * 5_000_000, [b" " * 1_000_000] * 12] * 3:
    connection = http.client.HTTPConnection("127.0.0.1", ${port})
    connection.request("POST", "/mcp", body, {"content-type": "application/json"})
    print(connection.getresponse().status)`;
    const { stdout, stderr } = await run("python3", ["-c", script]);
    assert.equal(stdout, "413\n".repeat(6), stderr);
  });

  // The statuses are those of Cloudflare's page on its 5xx errors.
  test("Cloudflare's own error pages count as an unreachable server", async (t) => {
    const workerd = await startBefore(t, OPEN, (request, response) => {
      response.writeHead(Number(request.headers["x-status"]), { server: "cloudflare" });
      response.end("error code: 1016 at origin.internal");
    });
    const statuses = [520, 521, 522, 523, 524, 525, 526, 530];
    for (const status of statuses) {
      const response = await post(workerd.url, callBody("quote"), { "x-status": status });
      assert.equal(response.status, 502);
      assert.match((await response.json()).error.message, /The server did not answer/);
    }
    for (const status of [503, 529]) {
      const response = await post(workerd.url, callBody("quote"), { "x-status": status });
      assert.deepEqual([response.status, /1016/.test(await response.text())], [status, true]);
    }
    await eventually("the audit lines", () => workerd.audit.length === statuses.length + 2);
    assert.deepEqual(
      workerd.audit.map(({ cause }) => cause),
      [...statuses.map(() => "upstream_unreachable"), null, null],
    );
  });

  test("a compressed list is filtered if the runtime decodes it, and withheld if not", async (t) => {
    const { url } = await startBefore(t, HIDING, (request, response) => {
      const coding = request.headers["x-coding"];
      response.writeHead(200, { "content-type": "application/json", "content-encoding": coding });
      response.end(coding === "br" ? brotliCompressSync(LIST) : gzipSync(LIST));
    });
    const list = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';
    for (const coding of ["gzip", "br"]) {
      const response = await post(url, list, { "x-coding": coding });
      assert.deepEqual(
        [response.headers.get("content-encoding"), await response.text()],
        [null, FILTERED],
      );
    }
    for (const coding of ["GZIP", "x-gzip", "gzip, identity", "deflate", "zstd"]) {
      const { error } = await (await post(url, list, { "x-coding": coding })).json();
      assert.match(error.message, /content encoding/, coding);
    }
  });

  test("a compressed stream is filtered event by event", async (t) => {
    const { url } = await startBefore(t, HIDING, (_, response) => {
      response.writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" });
      const gzip = createGzip();
      gzip.pipe(response);
      gzip.write(`data: ${LIST}\n\n`);
      gzip.flush();
    });
    const reader = (await fetch(url, { headers: { "mcp-session-id": "s1" } })).body.getReader();
    assert.equal(Buffer.from((await reader.read()).value).toString(), `data: ${FILTERED}\n\n`);
    await reader.cancel();
  });
});
