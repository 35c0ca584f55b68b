// The MCP server behind the gateway. It checks all that arrives, and can be made to die.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Observations } from "./observations.ts";
import { type Call, HIDDEN, SECRET } from "./traffic.ts";

/** More than the sockets between the gateway and a slow reader take in at once. */
const LONG_STREAM = `: ${"x".repeat(4_000)}\n\n`.repeat(64);

export async function startServer(observed: Observations) {
  let toReset = 0;
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    read(request, (body) => {
      const call = observed.arrived(body, request.headers);
      if (call) answer(call, response);
      else response.destroy();
    });
  });
  server.on("connection", (socket) => toReset-- > 0 && socket.resetAndDestroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`,
    stop: () => server.close().closeAllConnections(),
    /** Drops every connection, and so many new ones. The port stays its own. */
    die(connections: number) {
      toReset = connections;
      server.closeAllConnections();
    },
  };
}

/** A body that is cut short counts too: none of it should have come. */
function read(request: IncomingMessage, use: (body: string) => void) {
  let body = "";
  request.setEncoding("utf8").on("data", (text) => {
    body += text;
  });
  request.on("error", () => {}).on("end", () => use(body));
  request.on("close", () => request.complete || body === "" || use(body));
}

function answer({ id, kind }: Call, response: ServerResponse) {
  const result =
    kind === "list"
      ? { tools: [{ name: "quote" }, { name: HIDDEN }, { name: "trade" }] }
      : { content: [{ type: "text", text: `done for ${SECRET}` }] };
  const message = JSON.stringify({ jsonrpc: "2.0", id, result });
  if (kind !== "stream" && kind !== "slow_reader" && kind !== "reset_in_response") {
    return response.writeHead(200, { "content-type": "application/json" }).end(message);
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(
    `${kind === "slow_reader" ? LONG_STREAM : ": hi\n\n"}data: ${message.slice(0, -9)}`,
  );
  if (kind !== "reset_in_response") response.end(`${message.slice(-9)}\n\n`);
}
