// The MCP server behind a real host: it records what arrives and plays each exchange's script.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import type { AddressInfo, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/process.ts";
import { toHeaderList, toNodeHeaders } from "./client.ts";
import {
  type Arrival,
  EXCHANGE_HEADER,
  type Exchange,
  PATIENCE_MS,
  type Responder,
} from "./exchange.ts";

export interface Upstream {
  port: number;
  url: string;
  /** Awaits this exchange's request. Resolves once its script, if it ever began, has been played. */
  expect(exchange: Exchange): () => Promise<void>;
  /** Fails if a request came that belongs to no exchange, such as a redirect that was followed. */
  stop(): Promise<void>;
}

export async function startUpstream({ http2 = false } = {}): Promise<Upstream> {
  const expected = new Map<string, { exchange: Exchange; played?: Promise<void> }>();
  const strays: string[] = [];

  function handle(request: IncomingMessage, response: ServerResponse) {
    const entry = expected.get(String(request.headers[EXCHANGE_HEADER]));
    if (!entry) {
      strays.push(`${request.method} ${request.url}`);
      response.writeHead(500).end();
      return;
    }
    const headers = toHeaderList(request.rawHeaders);
    const arrival: Arrival = {
      method: String(request.method),
      headers,
      chunks: [],
      complete: false,
    };
    entry.exchange.arrivals.push(arrival);
    request.on("data", (chunk) => arrival.chunks.push(chunk));
    // A host resets the stream of a request that it denies after releasing its headers.
    request.on("error", () => {});
    request.on("end", () => {
      if (request.aborted) return;
      arrival.complete = true;
      entry.played = entry.exchange.play(responder(response));
      entry.played.catch(() => response.destroy());
    });
  }

  // Without a keep-alive time-out, no request can race the closing of a pooled connection.
  const server = http2 ? createHttp2Server(handle) : createServer({ keepAliveTimeout: 0 }, handle);
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => sockets.add(socket.setNoDelay()));
  // Unreferenced, so that a host that fails to start leaves nothing to keep the tests alive.
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address() as AddressInfo;

  return {
    port,
    url: `http://127.0.0.1:${port}/mcp`,
    expect(exchange) {
      expected.set(exchange.key, { exchange });
      return async () => expected.get(exchange.key)?.played;
    },
    async stop() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), "close");
      if (strays.length > 0)
        throw new Error(`the server got requests that no step sent: ${strays}`);
    },
  };
}

function responder(response: ServerResponse): Responder {
  let isClosed = false;
  response.on("close", () => {
    isClosed = true;
  });
  return {
    async head(status, headers, end) {
      response.writeHead(status, toNodeHeaders(headers));
      if (end) response.end();
    },
    async data(chunk, end) {
      if (end) return void response.end(chunk);
      response.write(chunk);
      // Gives the host the chance to see this chunk without the next.
      await sleep(1);
    },
    async end(trailers) {
      if (trailers) response.addTrailers(trailers);
      response.end();
    },
    async cut() {
      response.destroy();
    },
    async closed() {
      await eventually("the gateway to end the stream", () => isClosed, PATIENCE_MS);
    },
  };
}
