// Requests over TLS, which `fetch` cannot give a client's certificate.

import { once } from "node:events";
import { type RequestOptions, request } from "node:https";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";

/** A POST if there is a body, on a connection of its own unless `options` has an agent. */
export async function send(url: string, options: RequestOptions, body?: string) {
  const sending = request(url, {
    agent: false,
    method: body === undefined ? "GET" : "POST",
    ...options,
    headers: { "content-type": "application/json", ...options.headers },
  });
  const [response] = await once(sending.end(body), "response");
  const isResumed = (response.socket as TLSSocket).isSessionReused();
  const { statusCode: status, headers } = response;
  return { status, headers, isResumed, body: await text(response) };
}

export const LIST_TOOLS = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });

export function toolNames({ body }: { body: string }): string[] {
  return JSON.parse(body).result.tools.map(({ name }) => name);
}
