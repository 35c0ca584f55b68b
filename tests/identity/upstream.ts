// An MCP server with no manners: it needs no handshake, and keeps every request that it gets whole.

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** A call's arguments may have it stay silent for `pause` ms, answer with a `status`, or `hang_up`. */
export async function startUpstream(tools: string[]) {
  const requests: { path?: string; tool?: string; headers: IncomingHttpHeaders }[] = [];
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return response.destroy();
    const { id, method, params } = JSON.parse(body || "{}");
    requests.push({ path: request.url, tool: params?.name, headers: request.headers });
    const { pause = 0, status = 200, hang_up } = params?.arguments ?? {};
    if (hang_up) return response.destroy();
    response.writeHead(status, { "content-type": "application/json" }).flushHeaders();
    await sleep(pause);
    const listed = tools.map((name) => ({ name, inputSchema: { type: "object" } }));
    const result = method === "tools/list" ? { tools: listed } : { content: [] };
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const close = () => server.close().closeAllConnections();
  return { port, url: `http://127.0.0.1:${port}/mcp`, requests, close };
}
