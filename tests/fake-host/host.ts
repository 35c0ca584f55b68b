// Carries exchanges through main.rs, with no socket and no real clock.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Exchange, HeaderList, Responder } from "../runner/exchange.ts";
import { configOf, ENVIRONMENT, TOKEN_PREFIX } from "../runner/format.ts";
import { claimsText } from "../runner/jwt.ts";
import type { Host } from "../runner/run.ts";
import { exampleBinary } from "../support/paths.ts";

type Ask = (command: string, fields?: object) => Promise<Answer>;

interface Answer {
  reply?: { status: number; headers: HeaderList; body: string };
  edits?: [name: string, value: string | null][];
  bypass?: boolean;
  reads?: boolean;
  chunk?: string;
  audit?: string;
}

export const coreHost: Host = {
  name: "core",
  offers: ["approvals", "clock"],
  holdsHeaders: true,
  async start(suite) {
    const env = { ...ENVIRONMENT, ...suite.env, TOOLWEIR_ADMIN_TOKEN: `${TOKEN_PREFIX}admin` };
    const child = spawn(exampleBinary("fake-host"), { env });
    const closed = once(child, "close");
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
    });
    const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
    async function send(command: object): Promise<Answer> {
      child.stdin.write(`${JSON.stringify(command)}\n`);
      const { done, value } = await answers.next();
      if (done) throw new Error(`the fake host ended: ${log}`);
      return JSON.parse(value);
    }
    child.stdin.write(`${JSON.stringify(configOf(suite, "http://127.0.0.1:1/mcp"))}\n`);

    const lines: unknown[] = [];
    return {
      async carry(exchange) {
        const ask: Ask = (command, fields) => send({ [command]: { id: exchange.key, ...fields } });
        await carry(exchange, ask);
        const { audit } = await ask("finish");
        if (audit) lines.push(JSON.parse(audit));
      },
      administer: async (request) => (await send({ administer: request })).reply,
      advance: async (seconds) => void (await send({ advance: Math.round(seconds * 1000) })),
      setClock: async (time) => void (await send({ set_clock: time.getTime() })),
      auditLines: () => lines,
      log: () => log,
      async stop() {
        child.stdin.end();
        await closed;
      },
    };
  },
};

async function carry(exchange: Exchange, ask: Ask): Promise<void> {
  const { method, path, headers, chunks } = exchange.request;
  // Verifying a signature is a real host's job, so this one is told the answer.
  const { jwt, signer } = exchange.step;
  const claims = jwt && signer === "issuer" ? claimsText(jwt) : undefined;
  const opening = await ask("begin", { method, path, headers, claims });
  let { reply } = opening;
  if (!opening.bypass) {
    let bytes = 0;
    for (const chunk of chunks) {
      bytes += chunk.length;
      reply ??= (await ask("buffer", { bytes })).reply;
    }
    reply ??= (await ask("judge", { body: Buffer.concat(chunks).toString("base64") })).reply;
  }
  if (reply) return deliver(exchange, reply);
  exchange.arrivals.push({ method, headers: edited(headers, opening), chunks, complete: true });
  await exchange.play(responder(exchange, opening.bypass ? async () => ({}) : ask));
}

function responder(exchange: Exchange, ask: Ask): Responder {
  const { received } = exchange;
  let reads = false;
  async function data(bytes: Buffer, end: boolean) {
    const relayed =
      reads && (await ask("relay", { chunk: bytes.toString("base64"), is_last: end }));
    received.chunks.push(relayed ? Buffer.from(relayed.chunk ?? "", "base64") : bytes);
    received.complete = end;
  }
  return {
    async head(status, headers, end) {
      const plan = await ask("respond", { status, headers });
      Object.assign(received, { status, headers: edited(headers, plan) });
      reads = plan.reads ?? false;
      if (end) await data(Buffer.alloc(0), true);
    },
    data,
    end: () => data(Buffer.alloc(0), true),
    async cut() {
      const { reply } = received.status === undefined ? await ask("fail") : ({} as Answer);
      if (reply) deliver(exchange, reply);
    },
  };
}

function deliver({ received }: Exchange, { status, headers, body }: NonNullable<Answer["reply"]>) {
  Object.assign(received, { status, headers, chunks: [Buffer.from(body)], complete: true });
}

function edited(headers: HeaderList, { edits = [] }: Answer): HeaderList {
  return edits.reduce<HeaderList>((list, [name, value]) => {
    const others = list.filter(([other]) => other !== name);
    return value === null ? others : [...others, [name, value]];
  }, headers);
}
