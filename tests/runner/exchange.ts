// One HTTP exchange on its way through a host: what the client sends, what the server is scripted to
// answer, and a record of what each of them saw. Hosts fill in the record; check.ts judges it.

import { eventually } from "../support/process.ts";
import { type Answer, type ExchangeStep, type Part, type Step, TOKEN_PREFIX } from "./format.ts";
import { makeJwt } from "./jwt.ts";

/** Names in lower case. A value's characters are its bytes (Latin-1), so it need not be UTF-8. */
export type HeaderList = [name: string, value: string][];

export interface Request {
  method: string;
  path: string;
  headers: HeaderList;
  chunks: Buffer[];
  trailers?: Record<string, string>;
  http2: boolean;
}

/** As much of a request as reached the server. */
export interface Arrival {
  method: string;
  headers: HeaderList;
  chunks: Buffer[];
  complete: boolean;
}

/** As much of a response as reached the client. */
export interface Received {
  status?: number;
  headers: HeaderList;
  chunks: Buffer[];
  complete: boolean;
}

/** The server's end of an exchange. */
export interface Responder {
  head(status: number, headers: HeaderList, end: boolean): Promise<void>;
  data(chunk: Buffer, end: boolean): Promise<void>;
  end(trailers?: Record<string, string>): Promise<void>;
  cut(): Promise<void>;
  /** Resolves once the gateway has broken the connection. */
  closed(): Promise<void>;
}

/** Tells the mock server which exchange a request belongs to. */
export const EXCHANGE_HEADER = "x-test-exchange";

/** Only turns a hang into a failure that names its cause. No scenario passes or fails by speed. */
export const PATIENCE_MS = 15_000;

let exchanges = 0;

export class Exchange {
  readonly key = String(++exchanges);
  readonly step: ExchangeStep;
  readonly request: Request;
  /** The message that `call` or `rpc` stands for. A raw `body` has none. */
  readonly message?: { id?: number; method: string; params?: Record<string, unknown> };
  readonly answer: { status: number; headers: HeaderList; parts: Part[] };

  readonly arrivals: Arrival[] = [];
  readonly received: Received = { headers: [], chunks: [], complete: false };
  /** Aborted when the script has the client hang up. */
  readonly hangUp = new AbortController();

  readonly #run: (step: Step) => Promise<void>;

  constructor(step: ExchangeStep, id: number, http2: boolean, run: (step: Step) => Promise<void>) {
    this.step = step;
    this.message = messageOf(step, id);
    this.request = this.#request(http2);
    this.answer = answerOf(step.answer ?? defaultAnswer(this.message?.id));
    this.#run = run;
  }

  /** Whether the script breaks the exchange off, so that the client cannot get all of an answer. */
  get brokenOff(): boolean {
    return this.answer.parts.some((part) => "hang_up" in part);
  }

  /** Hosts call this when all of the request's body but its last byte has been sent. */
  async runLateSteps(): Promise<void> {
    for (const step of this.step.late ?? []) await this.#run(step);
  }

  /** Plays the server's script. Hosts call this once the whole request has arrived. */
  async play(server: Responder): Promise<void> {
    const { lost, split, trailers } = this.step.answer ?? {};
    if (lost) return server.cut();

    const { status, headers } = this.answer;
    const parts = this.answer.parts.flatMap<Part>((part) =>
      Buffer.isBuffer(part) ? splitEvery(part, split) : [part],
    );
    // With a known length the end comes with the last bytes; a stream's end comes on its own.
    const sized = header(headers, "content-length") !== undefined;
    await server.head(status, headers, sized && parts.length === 0);
    for (const [index, part] of parts.entries()) {
      if (Buffer.isBuffer(part)) {
        await server.data(part, sized && index === parts.length - 1);
      } else if ("await" in part) {
        const seen = () => Buffer.concat(this.received.chunks).includes(part.await);
        await eventually(
          `the client to see ${part.await} while the stream is open`,
          seen,
          PATIENCE_MS,
        );
      } else if ("hang_up" in part) {
        if (part.hang_up === "gateway") return server.closed();
        return part.hang_up === "server" ? server.cut() : this.hangUp.abort();
      } else {
        for (const step of "meanwhile" in part ? part.meanwhile : [part]) await this.#run(step);
      }
    }
    if (!sized) await server.end(trailers);
  }

  #request(http2: boolean): Request {
    const { step, message } = this;
    const body = message ? Buffer.from(JSON.stringify({ jsonrpc: "2.0", ...message })) : step.body;
    const modern = (step.era ?? (step.session ? "legacy" : "modern")) === "modern";
    const name = message?.params?.name ?? message?.params?.uri;
    const token = step.jwt ? makeJwt(step.jwt, step.signer) : step.as && TOKEN_PREFIX + step.as;
    const headers = toList({
      [EXCHANGE_HEADER]: this.key,
      accept: "application/json, text/event-stream",
      authorization: token ? `Bearer ${token}` : null,
      "content-type": body ? "application/json" : null,
      "content-length": body && !step.split && !step.trailers ? String(body.length) : null,
      "mcp-protocol-version": modern ? "2026-07-28" : "2025-11-25",
      "mcp-session-id": step.session,
      "mcp-method": modern ? message?.method : null,
      "mcp-name": modern && typeof name === "string" ? mirror(name) : null,
      ...step.headers,
    });
    const chunks = body ? splitEvery(body, step.split) : [];
    return { method: step.http, path: step.path, headers, chunks, trailers: step.trailers, http2 };
  }
}

/** A header's value; repeated ones are joined as HTTP joins them. */
export function header(headers: HeaderList, name: string): string | undefined {
  const values = headers.filter(([key]) => key === name).map(([, value]) => value);
  return values.length > 0 ? values.join(", ") : undefined;
}

function messageOf({ call, args, rpc, params }: ExchangeStep, id: number): Exchange["message"] {
  if (call !== undefined)
    return {
      id,
      method: "tools/call",
      params: { name: numbered(call, id), arguments: args ?? {}, ...params },
    };
  if (rpc === undefined) return undefined;
  return { id: rpc.startsWith("notifications/") ? undefined : id, method: rpc, params };
}

/** Gives each request of a tally its own tool, if the name has a `$n`. */
export function numbered(tool: string, id: number | undefined): string {
  return tool.replace("$n", String(id));
}

function defaultAnswer(id: number | undefined): Answer {
  if (id === undefined) return { status: 202 };
  return { json: [Buffer.from(`{"jsonrpc":"2.0","id":${id},"result":{"content":[]}}`)] };
}

function answerOf({
  status = 200,
  headers,
  json,
  sse,
  split,
  trailers,
}: Answer): Exchange["answer"] {
  const parts = json ?? sse ?? [];
  const sized = !sse && !split && !trailers && parts.every(Buffer.isBuffer);
  return {
    status,
    headers: toList({
      "content-type": (json && "application/json") ?? (sse && "text/event-stream"),
      "content-length": sized ? String(Buffer.concat(parts).length) : null,
      ...headers,
    }),
    parts,
  };
}

/** `Mcp-Name` as a client writes it: in Base64 unless it is plain, visible ASCII. */
function mirror(name: string): string {
  return /^[!-~]+$/.test(name) ? name : `=?base64?${Buffer.from(name).toString("base64")}?=`;
}

function toList(headers: Record<string, string | string[] | null | undefined>): HeaderList {
  return Object.entries(headers).flatMap(([name, values]) =>
    [values ?? []].flat().map((value): [string, string] => [name, value]),
  );
}

function splitEvery(bytes: Buffer, size = bytes.length): Buffer[] {
  const chunks = [];
  for (let start = 0; start < bytes.length; start += size)
    chunks.push(bytes.subarray(start, start + size));
  return chunks;
}
