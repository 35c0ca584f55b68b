// Whether a call's cost and a host's memory grow with its grants, or with its open streams.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { startLedger } from "../tests/support/ledger.ts";
import { memoryOf } from "../tests/support/memory.ts";
import { compare } from "./compare.ts";
import { startBareEnvoy, startFilter } from "./envoy.ts";
import { startServe } from "./local.ts";
import { type Setting, type Subject, startMcpServer } from "./measure.ts";
import { printTable } from "./table.ts";
import { startToolweir } from "./worker.ts";
import { LEGACY_VERSION, SMALL, TOKEN, UNCOUNTED_POLICY, withGrant } from "./workloads.ts";

const MANY = 10_000;
/** The file descriptors that a host needs for all but its streams. */
const SPARE_FILES = 200;

interface Host {
  runtime: string;
  start(setting: Setting, config: object): Promise<Subject>;
  filesPerStream: number;
}

export async function benchFlat(setting: Setting): Promise<void> {
  const ledger = await startLedger({ database: join(setting.scratch, "flat.db") });
  const withLedger: Host["start"] = (own, config) =>
    startFilter({ ...own, ledger: ledger.url }, config);
  const hosts: Host[] = [
    { runtime: "Envoy with no filter", start: startBareEnvoy, filesPerStream: 2 },
    { runtime: "Envoy", start: startFilter, filesPerStream: 2 },
    { runtime: "Envoy with a ledger", start: withLedger, filesPerStream: 2 },
    { runtime: "serve", start: startServe, filesPerStream: 2 },
    { runtime: "The Worker", start: startToolweir, filesPerStream: 4 },
  ];
  for (const host of hosts) {
    const server = await startMcpServer();
    await benchHost(host, { ...setting, upstream: server.url });
    await server.stop();
  }
  await ledger.stop();
}

async function benchHost({ runtime, start, filesPerStream }: Host, setting: Setting) {
  async function startWith(grants: number, name: string): Promise<Subject> {
    const tokens = Array.from({ length: grants }, (_, n) => `${TOKEN}-${n + 1}`);
    const subject = await start(setting, withGrant(setting.upstream, UNCOUNTED_POLICY, tokens));
    const headers = { authorization: `Bearer ${TOKEN}-@account@` };
    return { ...subject, name, headers, callers: grants };
  }
  const count = Math.min(MANY, Math.floor((openFileLimit() - SPARE_FILES) / filesPerStream));
  const few = await startWith(10, "10 grants");
  const many = await startWith(MANY, `${MANY} grants`);
  const streaming = await startWith(10, `10 grants, ${count} open streams`);
  const streams = await openStreams(streaming, count);

  const memory = [["", "MiB"]];
  const subjects = [few, many, streaming].map((subject) => {
    const { name, pid, stop } = subject;
    return Object.assign(subject, {
      stop() {
        memory.push([name, memoryOf(pid).now.toFixed(0)]);
        assert(!streams.some((it) => it.closed), "a stream has ended");
        if (subject === streaming) for (const stream of streams) stream.destroy();
        return stop();
      },
    });
  });
  const ratios = [many, streaming].map((it): [Subject, Subject] => [it, few]);
  await compare({ runtime, subjects, workloads: [SMALL], ratios }, setting);
  console.log();
  printTable(memory);
  console.log();
}

/** Opens event streams, a hundred at a time, and gives them once each has its response's head. */
async function openStreams({ url }: Subject, count: number): Promise<Socket[]> {
  const { host, hostname, port, pathname } = new URL(url);
  const head = [
    `GET ${pathname} HTTP/1.1`,
    `host: ${host}`,
    `authorization: Bearer ${TOKEN}`,
    "accept: text/event-stream",
    `mcp-protocol-version: ${LEGACY_VERSION}`,
  ];
  async function open(): Promise<Socket> {
    const socket = connect(Number(port), hostname);
    socket.write(`${head.join("\r\n")}\r\n\r\n`);
    assert.match(String(await once(socket, "data")), /^HTTP\/1.1 200/);
    return socket.resume();
  }
  const streams: Socket[] = [];
  while (streams.length < count) {
    const length = Math.min(100, count - streams.length);
    streams.push(...(await Promise.all(Array.from({ length }, open))));
  }
  return streams;
}

function openFileLimit(): number {
  return Number(/open files +(\d+)/.exec(readFileSync("/proc/self/limits", "utf8"))?.[1]);
}
