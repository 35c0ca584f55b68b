// usage: node server.ts PORT
// The least MCP server that a gateway with its own client accepts: a handshake, a list, one answer,
// and event streams that stay open and quiet.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { FORBIDDEN_TOOL, SUCCESS, TOOL } from "./workloads.ts";

interface Message {
  id?: number | string;
  method: string;
  params?: { protocolVersion?: string };
}

const { result } = JSON.parse(SUCCESS);
const tools = [TOOL, FORBIDDEN_TOOL].map((name) => ({
  name,
  description: name,
  inputSchema: { type: "object" },
}));

function answer({ method, params }: Message): object {
  switch (method) {
    case "initialize": {
      const serverInfo = { name: "broker", version: "1" };
      const { protocolVersion } = params ?? {};
      return { result: { protocolVersion, capabilities: { tools: {} }, serverInfo } };
    }
    case "tools/list":
      return { result: { tools } };
    case "tools/call":
      return { result };
    case "ping":
      return { result: {} };
    default:
      return { error: { code: -32601, message: "Method not found" } };
  }
}

createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  if (request.method === "GET") {
    return response.writeHead(200, { "content-type": "text/event-stream" }).write(":\n\n");
  }
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = (await json(request)) as Message;
  if (message.id === undefined) return response.writeHead(202).end();
  if (message.method === "initialize") response.setHeader("mcp-session-id", "benchmark");
  response.setHeader("content-type", "application/json");
  return response.end(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...answer(message) }));
}).listen(Number(process.argv[2]), "127.0.0.1");
