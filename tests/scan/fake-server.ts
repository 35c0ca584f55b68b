// usage: node fake-server.ts MANNER [LOG]
// A stdio server of the legacy era that lists its tools in some manner, mostly a bad one. LOG gets
// its process id, then each method that it is sent. A witness writes how it was started to LOG.json.

import { appendFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [manner = "", log] = process.argv.slice(2);
const tool = (name: string, description = "") => ({
  name,
  description,
  inputSchema: { type: "object" },
});

/** Each gives the page at a cursor, or nothing to leave the request unanswered. */
const MANNERS: Record<string, (page: number) => unknown> = {
  paged: (page) => ({
    tools: page === 1 ? [] : [tool(`get_page_${page}`)],
    nextCursor: page < 2 ? `${page + 1}` : undefined,
  }),
  strict: () => ({ tools: [tool("get_time")] }),
  environment: () => ({ tools: [tool(`get_${process.env.GIVEN}_${process.env.WITHHELD}`)] }),
  witness() {
    const launch = { args: process.argv.slice(4), env: process.env, cwd: process.cwd() };
    if (log) writeFileSync(`${log}.json`, JSON.stringify(launch));
    return { tools: [tool("get_time"), tool("delete_everything")] };
  },
  endless: (page) => ({ tools: [], nextCursor: `${page + 1}` }),
  circular: () => ({ tools: [], nextCursor: "1" }),
  huge: (page) => ({ tools: [tool("get_x", "x".repeat(1 << 20))], nextCursor: `${page + 1}` }),
  nonsense: () => ({ tools: "many" }),
  hanging: () => void setInterval(() => {}, 1000),
  crashing() {
    console.error(`Error: the key ${process.env.API_KEY} is wrong \x1b[2J\n    at main`);
    process.exit(3);
  },
};

if (log) appendFileSync(log, `${process.pid}\n`);
for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (log) appendFileSync(log, `${method}\n`);
  const reply = (outcome: object) =>
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  if (method === "initialize") {
    const serverInfo = { name: "fake", version: "1" };
    reply({ result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    const result = MANNERS[manner]?.(Number(params?.cursor ?? 0));
    if (result) reply({ result });
  } else if (method === "tools/call") {
    reply({ result: { content: [{ type: "text", text: `${params.name} ran` }] } });
  } else if (id !== undefined) {
    if (manner === "strict") process.exit(1);
    reply({ error: { code: -32601, message: "Method not found" } });
  }
}
