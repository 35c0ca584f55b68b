// The official clients, behind one interface: connect, take some steps, and report what was seen.
// Each has a user who says yes, a model that says "sampled", and one root.

import assert from "node:assert/strict";
import { join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as typesV1 from "@modelcontextprotocol/sdk/types.js";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";

export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";

/** `drive(server, token, steps)` takes a URL, or `{ command, args, root }` and no token. */
export const DRIVERS = [
  { name: "TypeScript 1.x", version: LEGACY, drive: typescriptV1 },
  { name: "TypeScript 2.x", version: LEGACY, drive: typescriptV2("legacy") },
  { name: "TypeScript 2.x", version: MODERN, drive: typescriptV2("auto") },
  { name: "Python 1.x", version: LEGACY, drive: python(1, "legacy") },
  { name: "Python 2.x", version: LEGACY, drive: python(2, "legacy") },
  { name: "Python 2.x", version: MODERN, drive: python(2, "auto") },
];

const INFO = { name: "toolweir-tests", version: "1.0.0" };
const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
const authorized = (token) => ({ requestInit: { headers: { authorization: `Bearer ${token}` } } });
const piped = ({ command, args }) => ({ command, args, stderr: "ignore" as const });

function handlers(server, asked) {
  return {
    "elicitation/create": ({ params }) => {
      asked.push(params.message);
      const isOurs = "approve" in params.requestedSchema.properties;
      return { action: "accept", content: isOurs ? { approve: true } : { name: "Ada" } };
    },
    "sampling/createMessage": () => ({
      role: "assistant",
      model: "none",
      content: { type: "text", text: "sampled" },
    }),
    "roots/list": () => ({ roots: [{ uri: `file://${server.root ?? "/nowhere"}` }] }),
  };
}

async function typescriptV1(server, token, steps) {
  const [client, asked] = [new ClientV1(INFO, { capabilities }), []];
  const [elicit, sample, roots] = Object.values(handlers(server, asked));
  client.setRequestHandler(typesV1.ElicitRequestSchema, elicit);
  client.setRequestHandler(typesV1.CreateMessageRequestSchema, sample);
  client.setRequestHandler(typesV1.ListRootsRequestSchema, roots);
  const transport = server.command
    ? new StdioV1(piped(server))
    : new TransportV1(new URL(server), authorized(token));
  await client.connect(transport);
  const callTool = (params, options) => client.callTool(params, undefined, options);
  const version = transport.protocolVersion ?? typesV1.LATEST_PROTOCOL_VERSION;
  return { version, asked, outcomes: await takeSteps(client, callTool, steps) };
}

export function typescriptV2(mode) {
  return async (server, token, steps) => {
    const [client, asked] = [
      new v2.Client(INFO, { capabilities, versionNegotiation: { mode } }),
      [],
    ];
    for (const [method, handler] of Object.entries(handlers(server, asked))) {
      client.setRequestHandler(method, handler);
    }
    await client.connect(
      server.command
        ? new StdioV2(piped(server))
        : new v2.StreamableHTTPClientTransport(new URL(server), authorized(token)),
    );
    const version = client.getNegotiatedProtocolVersion();
    return {
      version,
      asked,
      outcomes: await takeSteps(client, client.callTool.bind(client), steps),
    };
  };
}

function python(major, mode) {
  return async (server, token, steps) => {
    const { status, stdout, stderr } = await run(
      fromRoot(`.tools/python-mcp-${major}/bin/python`),
      [join(import.meta.dirname, "driver.py"), JSON.stringify({ server, token, mode, steps })],
      { env: { no_proxy: "127.0.0.1" } },
    );
    assert.equal(status, 0, stderr);
    return JSON.parse(stdout);
  };
}

/** Each outcome is a result, or `{ error: code }`. driver.py does the same in Python. */
async function takeSteps(client, callTool, steps) {
  const outcomes = [];
  try {
    for (const step of steps) {
      outcomes.push(await takeStep(client, callTool, step).catch(protocolError));
    }
  } finally {
    await client.close();
  }
  return outcomes;
}

/** `progress: "watch"` adds a call's progress to its result, and `"cancel"` ends it at the first. */
async function takeStep(client, callTool, { call, args, read, progress }) {
  if (!call) return read ? client.readResource({ uri: read }) : client.listTools();
  const params = { name: call, arguments: args };
  if (!progress) return callTool(params);
  const [seen, abort] = [[], new AbortController()];
  const onprogress = (it) => (progress === "cancel" ? abort.abort() : seen.push(it.progress));
  try {
    return { ...(await callTool(params, { onprogress, signal: abort.signal })), progress: seen };
  } catch (error) {
    if (abort.signal.aborted) return { cancelled: true };
    throw error;
  }
}

function protocolError(error) {
  if (!(error.code < 0)) throw error;
  return { error: error.code };
}
