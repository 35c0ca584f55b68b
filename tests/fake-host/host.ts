// Carries exchanges through main.rs, with no socket and no real clock.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Exchange, HeaderList, Responder } from "../runner/exchange.ts";
import { configOf, ENVIRONMENT, serverUrl, TOKEN_PREFIX } from "../runner/format.ts";
import { claimsText } from "../runner/jwt.ts";
import type { Host } from "../runner/run.ts";
import { exampleBinary } from "../support/paths.ts";

type Ask = (command: string, fields?: object) => Promise<Answer>;

interface Answer {
  reply?: { status: number; headers: HeaderList; body: string };
  body?: string;
  edits?: [name: string, value: string | null][];
  bypass?: boolean;
  reads?: boolean;
  ended?: boolean;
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
    const url = serverUrl(suite, "http://127.0.0.1:1/mcp");
    const config = { servers: { default: { url } }, ...configOf(suite, url) };
    child.stdin.write(`${JSON.stringify(config)}\n`);

    const lines: unknown[] = [];
    let now = Date.parse("2030-01-01");
    return {
      async carry(exchange) {
        const ask: Ask = (command, fields) => send({ [command]: { id: exchange.key, ...fields } });
        await carry(exchange, ask);
        const { audit } = await ask("finish");
        if (audit) lines.push(JSON.parse(audit));
      },
      administer: async (request) => (await send({ administer: request })).reply,
      now: () => now,
      async advance(seconds) {
        now += Math.round(seconds * 1000);
        await send({ set_clock: now });
      },
      async setClock(time) {
        now = time.getTime();
        await send({ set_clock: now });
      },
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
  let permit: Answer = {};
  if (!opening.bypass) {
    let bytes = 0;
    for (const chunk of chunks) {
      bytes += chunk.length;
      reply ??= (await ask("buffer", { bytes })).reply;
    }
    await exchange.runLateSteps();
    reply ??= (await ask("timeout")).reply;
    if (!reply) permit = await ask("judge", { body: Buffer.concat(chunks).toString("base64") });
    reply ??= permit.reply;
  }
  if (reply) return deliver(exchange, reply);
  exchange.arrivals.push({
    method,
    headers: edited(edited(headers, opening), permit),
    chunks: permit.body ? [Buffer.from(permit.body)] : chunks,
    complete: true,
  });
  await exchange.play(responder(exchange, opening.bypass ? async () => ({}) : ask));
}

function responder(exchange: Exchange, ask: Ask): Responder {
  const { received } = exchange;
  let reads = false;
  let isReplaced = false;
  async function data(bytes: Buffer, end: boolean) {
    if (isReplaced) return;
    const relayed =
      reads && (await ask("relay", { chunk: bytes.toString("base64"), is_last: end }));
    received.chunks.push(relayed ? Buffer.from(relayed.chunk ?? "", "base64") : bytes);
    received.complete = end;
  }
  return {
    async head(status, headers, end) {
      const plan = await ask("respond", { status, headers });
      isReplaced = plan.reply !== undefined;
      if (plan.reply) return deliver(exchange, plan.reply);
      Object.assign(received, { status, headers: edited(headers, plan) });
      reads = plan.reads ?? false;
      if (end) await data(Buffer.alloc(0), true);
    },
    data,
    end: () => data(Buffer.alloc(0), true),
    closed: async () => assert.ok((await ask("timeout")).ended, "the stream is still open"),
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
