// An HTTP client that sends what it is told to: `fetch` would tidy the very requests under test.

import { ClientRequest, request as http1Request } from "node:http";
import { type ClientHttp2Stream, connect } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import type { Exchange, HeaderList } from "./exchange.ts";

/** Longer than any pause that a scenario may script on the real clock. */
const SILENCE_MS = 30_000;

/** Sends an exchange's request on a connection of its own, and records the response until it stops. */
export async function send(port: number, exchange: Exchange): Promise<void> {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const stream = exchange.request.http2
    ? openHttp2(port, exchange, resolve)
    : openHttp1(port, exchange, resolve);
  stream.setTimeout(SILENCE_MS, () => reject(new Error("the host went silent")));
  exchange.hangUp.signal.addEventListener("abort", () => {
    // workerd takes a plain close for a client that is still reading, until a write to it fails.
    if (stream instanceof ClientRequest) stream.socket?.resetAndDestroy();
    stream.destroy();
  });
  try {
    await Promise.all([write(stream, exchange), promise]);
  } finally {
    stream.destroy();
  }
}

export function toHeaderList(raw: string[]): HeaderList {
  return raw.flatMap(
    (name, index): HeaderList => (index % 2 ? [] : [[name.toLowerCase(), raw[index + 1]]]),
  );
}

export function toNodeHeaders(headers: HeaderList): Record<string, string | string[]> {
  const grouped: Record<string, string | string[]> = {};
  for (const [name, value] of headers)
    grouped[name] = name in grouped ? [grouped[name], value].flat() : value;
  return grouped;
}

// In both protocols an error shows as a response that is not `complete`, which the checker judges.

function openHttp1(port: number, { request, received }: Exchange, done: () => void): ClientRequest {
  const { method, path } = request;
  const headers = { connection: "keep-alive", ...toNodeHeaders(request.headers) };
  const stream = http1Request({ host: "127.0.0.1", port, method, path, headers, agent: false });
  stream.setNoDelay();
  stream.on("error", () => received.status === undefined && done());
  stream.on("response", (response) => {
    received.status = response.statusCode;
    received.headers = toHeaderList(response.rawHeaders);
    response.on("data", (chunk) => received.chunks.push(chunk));
    response.on("error", () => {});
    response.on("close", () => {
      received.complete = response.complete;
      done();
    });
  });
  return stream;
}

function openHttp2(
  port: number,
  { request, received }: Exchange,
  done: () => void,
): ClientHttp2Stream {
  const { method, path, trailers } = request;
  const session = connect(`http://127.0.0.1:${port}`).on("error", () => {});
  const stream = session.request(
    { ":method": method, ":path": path, ...toNodeHeaders(request.headers) },
    { waitForTrailers: trailers !== undefined, endStream: false },
  );
  stream.on("wantTrailers", () => stream.sendTrailers(trailers ?? {}));
  stream.on("response", (headers, _flags, raw) => {
    received.status = headers[":status"];
    received.headers = toHeaderList(raw);
  });
  stream.on("data", (chunk: Buffer) => received.chunks.push(chunk));
  stream.on("error", () => {});
  stream.on("end", () => {
    received.complete = received.status !== undefined && !stream.rstCode;
  });
  stream.on("close", () => {
    session.close();
    done();
  });
  return stream;
}

async function write(stream: ClientRequest | ClientHttp2Stream, exchange: Exchange): Promise<void> {
  const { chunks } = exchange.request;
  const { unended, late } = exchange.step;
  if (late) {
    const body = Buffer.concat(chunks);
    stream.write(body.subarray(0, -1));
    await exchange.runLateSteps();
    if (!stream.destroyed) stream.end(body.subarray(-1));
    return;
  }
  for (const chunk of unended ? chunks : chunks.slice(0, -1)) {
    // A host may answer, and close, before the whole body has been sent.
    if (stream.destroyed) return;
    stream.write(chunk);
    await sleep(1);
  }
  if (!unended && !stream.destroyed && !stream.writableEnded) stream.end(chunks.at(-1));
}
