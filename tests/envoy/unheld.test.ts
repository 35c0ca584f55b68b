// Without `hold_headers` a server gets a request's headers at once, and real servers act on those of
// a GET or a DELETE without waiting for the request to end.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { connect } from "node:http2";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { PATIENCE_MS } from "../runner/exchange.ts";
import { startHost } from "../support/hosts.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { callBody } from "./support.ts";

const listOf = (...names: string[]) => {
  const result = { tools: names.map((name) => ({ name })) };
  return `data: ${JSON.stringify({ jsonrpc: "2.0", id: 1, result })}\n\n`;
};

test("a server that answers before a request has ended", async (t) => {
  const server = createServer({ keepAliveTimeout: 0 });
  const address = await listen(t, server);
  const host = await startHost("envoy-unheld", {
    config: { version: "1", default: "allow", hide: ["secret"] },
    upstream: `http://${address}/mcp`,
  });
  t.after(host.stop);

  /** Sends headers that do not end the request, and has the server start its answer to them. */
  async function open(method: string, headers: object = {}) {
    const session = connect(`http://127.0.0.1:${host.port}`).on("error", () => {});
    t.after(() => session.destroy());
    const lines = host.audit.length;
    const client = session.request(
      { ":method": method, ":path": "/mcp", "mcp-session-id": "s1", ...headers },
      { endStream: false },
    );
    client.on("error", () => {});
    const [request, response] = (await once(server, "request")) as [
      IncomingMessage,
      ServerResponse,
    ];
    const body: Buffer[] = [];
    request.on("data", (chunk) => body.push(chunk)).on("error", () => {});
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    await once(client, "response");
    async function audit() {
      const { decision, cause, upstream_status } = await host.waitForAudit((_, at) => at === lines);
      return { decision, cause, upstream_status };
    }
    return { client, request, response, body, audit };
  }
  const allowed = { decision: "allow", cause: null, upstream_status: 200 };

  for (const method of ["GET", "DELETE"]) {
    await t.test(`a ${method} that never ends is filtered, and logged as allowed`, async () => {
      const { client, response, audit } = await open(method);
      response.end(listOf("secret", "quote"));
      assert.equal(await text(client), listOf("quote"));
      assert.deepEqual(await audit(), allowed);
    });

    await t.test(`a ${method} that ends late ends for the server too`, async () => {
      const { client, request, response, audit } = await open(method);
      client.end();
      await eventually("the end of the request", () => request.complete, PATIENCE_MS);
      response.end(listOf("quote"));
      assert.equal(await text(client), listOf("quote"));
      assert.deepEqual(await audit(), allowed);
    });

    await t.test(`a ${method} whose body comes late is cut off without it`, async () => {
      const { client, request, body, audit } = await open(method);
      client.end(callBody("secret"));
      await eventually(
        "the server's connection to close",
        () => request.socket.destroyed,
        PATIENCE_MS,
      );
      assert.deepEqual(body, []);
      assert.deepEqual(await audit(), { ...allowed, decision: "refuse", cause: "unexpected_body" });
    });
  }

  await t.test("a POST whose body comes late is judged, and cut off if it is denied", async () => {
    const { client, request, body, audit } = await open("POST", {
      "content-type": "application/json",
    });
    client.end(callBody("secret"));
    await eventually(
      "the server's connection to close",
      () => request.socket.destroyed,
      PATIENCE_MS,
    );
    assert.deepEqual(body, []);
    assert.deepEqual(await audit(), { ...allowed, decision: "deny" });
  });
});
