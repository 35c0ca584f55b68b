// Streamable HTTP on loopback for old and new MCP: sessions for 2025's clients, none for 2026's.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  hostHeaderValidationResponse,
  isLegacyRequest,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  type McpServerFactory,
  originValidationResponse,
  type ServerEventBus,
  WebStandardStreamableHTTPServerTransport as Transport,
  type WebStandardStreamableHTTPServerTransportOptions as TransportOptions,
} from "@modelcontextprotocol/server";

export interface HttpOptions {
  /** Any free port, if left out. */
  port?: number;
  /** The bearer token that every request must carry. */
  token?: string;
  /** Where modern subscriptions get their events. */
  bus?: ServerEventBus;
  /** Settings for each new legacy session. */
  session?: () => TransportOptions;
}

export interface Endpoint {
  url: string;
  close(): Promise<void>;
}

export async function serveHttp(
  factory: McpServerFactory,
  options: HttpOptions,
): Promise<Endpoint> {
  const modern = createMcpHandler(factory, { legacy: "reject", bus: options.bus });
  const legacy = sessionHandler(factory, options);

  async function fetch(request: Request): Promise<Response> {
    const refusal =
      hostHeaderValidationResponse(request, localhostAllowedHostnames()) ??
      originValidationResponse(request, localhostAllowedOrigins());
    if (refusal) return refusal;
    if (new URL(request.url).pathname !== "/mcp") return new Response(null, { status: 404 });
    if (options.token && request.headers.get("authorization") !== `Bearer ${options.token}`) {
      return new Response(null, { status: 401, headers: { "www-authenticate": "Bearer" } });
    }
    return (await isLegacyRequest(request)) ? legacy.fetch(request) : modern.fetch(request);
  }

  // Node's own five seconds would close idle connections just as a proxy reuses them.
  const server = createServer({ keepAliveTimeout: 0 }, toNodeHandler({ fetch }));
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`,
    async close() {
      await Promise.all([modern.close(), legacy.close()]);
      server.close().closeAllConnections();
    },
  };
}

function sessionHandler(factory: McpServerFactory, options: HttpOptions) {
  const sessions = new Map<string, Transport>();

  async function open(): Promise<Transport> {
    const transport: Transport = new Transport({
      ...options.session?.(),
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await (await factory({ era: "legacy" })).connect(transport);
    return transport;
  }

  return {
    async fetch(request: Request): Promise<Response> {
      const id = request.headers.get("mcp-session-id");
      const transport = id === null ? await open() : sessions.get(id);
      return transport?.handleRequest(request) ?? new Response("No such session", { status: 404 });
    },
    close: () => Promise.all([...sessions.values()].map((transport) => transport.close())),
  };
}
