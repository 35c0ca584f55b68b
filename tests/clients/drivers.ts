// The official clients, behind one interface: connect, take some steps, and report what was seen.

import assert from "node:assert/strict";
import { join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";

const LEGACY = "2025-11-25";
const MODERN = "2026-07-28";

export const DRIVERS = [
  { name: "TypeScript 1.x", version: LEGACY, drive: typescriptV1 },
  { name: "TypeScript 2.x", version: LEGACY, drive: typescriptV2("legacy") },
  { name: "TypeScript 2.x", version: MODERN, drive: typescriptV2("auto") },
  { name: "Python 1.x", version: LEGACY, drive: python(1, "legacy") },
  { name: "Python 2.x", version: LEGACY, drive: python(2, "legacy") },
  { name: "Python 2.x", version: MODERN, drive: python(2, "auto") },
];

const INFO = { name: "toolweir-tests", version: "1.0.0" };
const authorized = (token) => ({ requestInit: { headers: { authorization: `Bearer ${token}` } } });

async function typescriptV1(url, token, steps) {
  const client = new ClientV1(INFO);
  const transport = new TransportV1(new URL(url), authorized(token));
  await client.connect(transport);
  return { version: transport.protocolVersion, outcomes: await takeSteps(client, steps) };
}

export function typescriptV2(mode) {
  return async (url, token, steps) => {
    const client = new v2.Client(INFO, { versionNegotiation: { mode } });
    await client.connect(new v2.StreamableHTTPClientTransport(new URL(url), authorized(token)));
    const version = client.getNegotiatedProtocolVersion();
    return { version, outcomes: await takeSteps(client, steps) };
  };
}

function python(major, mode) {
  return async (url, token, steps) => {
    const { status, stdout, stderr } = await run(
      fromRoot(`.tools/python-mcp-${major}/bin/python`),
      [join(import.meta.dirname, "driver.py"), url, token, mode, JSON.stringify(steps)],
      { env: { no_proxy: "127.0.0.1" } },
    );
    assert.equal(status, 0, stderr);
    return JSON.parse(stdout);
  };
}

/** Each outcome is a result, or `{ error: code }`. driver.py does the same in Python. */
async function takeSteps(client, steps) {
  const outcomes = [];
  try {
    for (const step of steps) {
      outcomes.push(await takeStep(client, step).catch(protocolError));
    }
  } finally {
    await client.close();
  }
  return outcomes;
}

function takeStep(client, { call, args, read }) {
  if (call) return client.callTool({ name: call, arguments: args });
  if (read) return client.readResource({ uri: read });
  return client.listTools();
}

function protocolError(error) {
  if (!(error.code < 0)) throw error;
  return { error: error.code };
}
