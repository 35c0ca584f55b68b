// usage: fake-server.ts LOG
// A stdio server that misbehaves as each tool's name says. It appends every line that it gets to LOG,
// and its process ids to LOG.pids.

import { spawn } from "node:child_process";
import { appendFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";

const [log] = process.argv.slice(2);
appendFileSync(`${log}.pids`, `${process.pid}\n`);

const send = (message) =>
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const say = (id, text) => send({ id, result: { content: [{ type: "text", text }] } });
const held = [];

const TOOLS = {
  pid: (id) => say(id, String(process.pid)),
  env: (id) => say(id, JSON.stringify({ ...process.env, cwd: process.cwd() })),
  hang: (id) => held.push(id),
  release(id) {
    for (const waiting of [...held.splice(0), id]) say(waiting, "released");
  },
  exit: (_, { code }) => process.exit(code),
  chatter(id) {
    console.log("Server started on stdio");
    console.error("a line of the server's log");
    say(id, "ok");
  },
  big: (id, { bytes }) => say(id, "x".repeat(bytes)),
  latin1: (id) =>
    writeSync(1, Buffer.from(`{"jsonrpc":"2.0","id":${id},"result":{"text":"café"}}\n`, "latin1")),
  twice(id) {
    say(id, "first");
    say(id, "second");
  },
  notify(id, { text }) {
    send({ method: "notifications/message", params: { level: "info", data: text } });
    say(id, "ok");
  },
  async flood(_, { ending }) {
    const chunk = `{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"${"x".repeat(1 << 16)}"}}${ending}`;
    for (let sent = 0; sent < 256 << 20; sent += chunk.length) {
      await new Promise((resolve) => process.stdout.write(chunk, resolve));
    }
    appendFileSync(log, '{"flooded":true}\n');
  },
  stop_reading(id) {
    say(id, "ok");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  },
  /** Like a server behind npx or uvx that ignores every request to end. */
  cling(id) {
    const child = spawn("sh", ["-c", "trap '' TERM; while :; do sleep 1; done"], {
      stdio: "ignore",
    });
    appendFileSync(`${log}.pids`, `${child.pid}\n`);
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
    say(id, "ok");
  },
};

for await (const line of createInterface(process.stdin)) {
  appendFileSync(log, `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (method === "tools/call") {
    (TOOLS[params.name] ?? (() => say(id, "ok")))(id, params.arguments);
  } else if (method === "initialize") {
    const serverInfo = { name: "fake", version: "1" };
    send({
      id,
      result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo },
    });
  } else if (method === "tools/list") {
    const tools = ["buy", "quote"].map((name) => ({ name, inputSchema: { type: "object" } }));
    send({ id, result: { tools } });
  } else if (method && id !== undefined) {
    send({ id, result: {} });
  }
}
