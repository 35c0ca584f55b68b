// One request: turns the runtime's promises and streams into the steps of an exchange.

import type { Exchange, Gateway } from "#worker-core";
import { NO_BYTES, readBody } from "./body.ts";
import {
  type Edits,
  type Env,
  type Forward,
  headerLines,
  type LedgerRequest,
  logError,
  type ResponsePlan,
  type Step,
  toResponse,
  type Verdict,
} from "./core.ts";
import type { Ledger } from "./ledger.ts";
import type { Verifier } from "./verifier.ts";

/** What the requests of one isolate share. */
export interface Site {
  env: Env;
  gateway: Gateway;
  ledger: Ledger;
  verifier: Verifier | undefined;
}

export class Call {
  readonly #site: Site;
  readonly #request: Request;
  readonly #context: ExecutionContext;
  /** It holds memory in wasm until `#finish`, which every path must reach. */
  readonly #exchange: Exchange;
  #state: "open" | "relaying" | "finished" = "open";

  static async serve(site: Site, request: Request, target: string, context: ExecutionContext) {
    const { gateway, verifier } = site;
    const headers = headerLines(request.headers);
    const claims = verifier && (await verifier.claimsOf(gateway.bearerToken(target, headers)));
    const exchange = gateway.begin(request.method, target, headers, claims, Date.now());
    const call = new Call(site, request, context, exchange);
    try {
      return await call.#answer();
    } catch (error) {
      if (!request.signal.aborted) logError("a request failed", error);
      return new Response("Toolweir could not handle this request.\n", { status: 500 });
    } finally {
      if (call.#state === "open") call.#finish();
    }
  }

  private constructor(site: Site, request: Request, context: ExecutionContext, exchange: Exchange) {
    this.#site = site;
    this.#request = request;
    this.#context = context;
    this.#exchange = exchange;
  }

  async #answer(): Promise<Response> {
    const opening = this.#exchange.opening();
    if (opening) {
      const verdict: Verdict = JSON.parse(opening);
      return verdict.kind === "reply"
        ? toResponse(verdict)
        : this.#send(verdict, this.#request.body);
    }

    let refusal: string | undefined;
    const body = await readBody(this.#request, (bytes) => {
      refusal ??= this.#exchange.buffer(bytes);
      return !refusal;
    });
    const verdict: Verdict = refusal ? JSON.parse(refusal) : await this.#judge(body);
    if (verdict.kind === "reply") return toResponse(verdict);

    let response: Response;
    try {
      response = await this.#send(verdict, body.length > 0 ? body : null);
    } catch {
      this.#request.signal.throwIfAborted();
      return toResponse(JSON.parse(this.#exchange.upstreamFailed()));
    }
    return this.#respond(response);
  }

  async #judge(body: Uint8Array): Promise<Verdict> {
    const { ledger } = this.#site;
    await ledger.refreshFreezes(this.#context);
    let step: Step = JSON.parse(this.#exchange.judge(body, Date.now()));
    while (step.kind === "ledger" || step.kind === "wait") {
      let answer: string | undefined;
      if (step.kind === "ledger") {
        answer = await ledger.ask(step);
      } else {
        await scheduler.wait(step.ms);
        // An approval is not used up for a client that has left.
        this.#request.signal.throwIfAborted();
        await ledger.refreshFreezes(this.#context);
      }
      step = JSON.parse(this.#exchange.resume(answer, Date.now()));
    }
    return step;
  }

  #send({ url, service, edits }: Forward, body: BodyInit | null): Promise<Response> {
    const { method, signal } = this.#request;
    let { headers } = this.#request;
    if (edits.length > 0) headers = edit(new Headers(headers), edits);
    // A redirect that was followed would carry the server's credentials to another origin.
    const init: RequestInit = { method, headers, body, signal, redirect: "manual" };
    return service ? (this.#site.env[service] as Fetcher).fetch(url, init) : fetch(url, init);
  }

  #respond(upstream: Response): Response {
    const headers = this.#exchange.readsResponseHeaders() ? headerLines(upstream.headers) : "";
    const plan = this.#exchange.respond(upstream.status, headers);
    if (!plan) return upstream;
    const [edits, readsBody]: ResponsePlan = JSON.parse(plan);
    const { body } = upstream;
    const response = new Response(readsBody && body ? this.#relay(body) : body, upstream);
    edit(response.headers, edits);
    return response;
  }

  #relay(body: ReadableStream<Uint8Array>): ReadableStream {
    const { readable, writable } = new IdentityTransformStream();
    const [reader, writer] = [body.getReader(), writable.getWriter()];
    this.#state = "relaying";
    // A write to a client that has left may never settle.
    this.#request.signal.addEventListener("abort", () => this.#finish());
    const pumped = this.#pump(reader, writer).catch((error) => {
      this.#finish();
      return Promise.allSettled([writer.abort(error), reader.cancel(error)]);
    });
    this.#context.waitUntil(pumped);
    return readable;
  }

  async #pump(
    reader: ReadableStreamDefaultReader<Uint8Array>,
    writer: WritableStreamDefaultWriter,
  ) {
    for (let isLast = false; !isLast; ) {
      const chunk = await reader.read();
      this.#request.signal.throwIfAborted();
      isLast = chunk.done;
      const bytes = this.#exchange.relay(chunk.value ?? NO_BYTES, isLast);
      const requests = this.#exchange.requests();
      if (isLast) this.#finish();
      if (requests) await this.#tell(JSON.parse(requests));
      if (bytes.length > 0) await writer.write(bytes);
    }
    await writer.close();
  }

  #finish(): void {
    if (this.#state === "finished") return;
    this.#state = "finished";
    const [line, ...requests] = this.#exchange.finish(Date.now()).split("\n");
    if (requests.length > 0)
      this.#context.waitUntil(this.#tell(requests.map((it) => JSON.parse(it))));
    if (!line) return;
    console.log(line);
    this.#site.ledger.sendRecordsSoon(this.#context);
  }

  #tell(requests: LedgerRequest[]): Promise<unknown> {
    return Promise.all(requests.map((request) => this.#site.ledger.ask(request)));
  }
}

function edit(headers: Headers, edits: Edits): Headers {
  for (const [name, value] of edits) {
    if (value === null) headers.delete(name);
    else headers.set(name, value);
  }
  return headers;
}
