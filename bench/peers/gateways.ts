// Each gateway, with the nearest policy that it can state: a bearer token, one permitted tool, a rate
// limit that no run reaches, and a record of every call. Only Toolweir also checks the arguments.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SignJWT } from "jose";
import { fromRoot } from "../../tests/support/paths.ts";
import { freePort } from "../../tests/support/ports.ts";
import { startServer } from "../../tests/support/process.ts";
import { startFilter } from "../envoy.ts";
import { startServe } from "../local.ts";
import { type Setting, type Subject, startProxy } from "../measure.ts";
import { POLICY, TOKEN, TOOL, UNCOUNTED_POLICY, withGrant } from "../workloads.ts";

export interface Gateway extends Pick<Subject, "url" | "pid"> {
  name: string;
  token: string;
  /** The name under which it offers one of the server's tools. */
  nameOf(tool: string): string;
  stop(): Promise<unknown>;
}

export const GATEWAYS: ((setting: Setting) => Promise<Gateway>)[] = [
  async (setting) => ours("Envoy with the filter", await startFilter(setting, granted(setting))),
  async (setting) => ours("`serve`", await startServe(setting, granted(setting))),
  async (setting) =>
    ours("`serve`, no counter", await startServe(setting, granted(setting, UNCOUNTED_POLICY))),
  startMcpProxy,
  startContextForge,
];

function granted({ upstream }: Setting, policy: object = POLICY): object {
  return withGrant(upstream, policy);
}

function ours(name: string, proxy: Subject): Gateway {
  return { ...proxy, name, token: TOKEN, nameOf: (tool) => tool };
}

async function startMcpProxy({ upstream, scratch }: Setting): Promise<Gateway> {
  const [port, file] = [await freePort(), join(scratch, "proxy.toml")];
  writeFileSync(
    file,
    `proxy = { name = "bench", listen = { host = "127.0.0.1", port = ${port} } }
    auth = { type = "bearer", tokens = ["${TOKEN}"] }
    observability = { audit = true, json_logs = true }

    [[backends]]
    name = "broker"
    transport = "http"
    url = "${upstream}"
    expose_tools = ["${TOOL}"]
    rate_limit = { requests = 1_000_000_000, period_seconds = 60 }`,
  );
  const command = ["bash", "-c", 'exec mcp-proxy --config "$0" 2>&1', file];
  const proxy = await startProxy(command, port);
  const url = new URL("/", proxy.url).href;
  return { ...proxy, name: "`mcp-proxy`", url, token: TOKEN, nameOf: (tool) => `broker/${tool}` };
}

/** One process on SQLite, as `mcpgateway` starts it. A virtual server has the permitted tool. */
async function startContextForge({ upstream, scratch }: Setting): Promise<Gateway> {
  const [port, cwd, secret] = [await freePort(), join(scratch, "contextforge"), newSecret()];
  mkdirSync(cwd);
  const env = {
    JWT_SECRET_KEY: secret,
    AUTH_ENCRYPTION_SECRET: newSecret(),
    PLATFORM_ADMIN_PASSWORD: newSecret(),
    BASIC_AUTH_PASSWORD: newSecret(),
    DEFAULT_USER_PASSWORD: newSecret(),
    SSRF_ALLOW_LOCALHOST: "true",
    RATE_LIMITING_REDIS_ENABLED: "false",
    REDIS_URL: "",
    RATE_LIMIT_MEDIUM_RPM: "1000000000",
    RATE_LIMIT_LOW_RPM: "1000000000",
    // Without sessions of its own, it makes a handshake with the server for every call.
    USE_STATEFUL_SESSIONS: "true",
  };
  const program = fromRoot(".tools/contextforge/bin/mcpgateway");
  const args = ["--host", "127.0.0.1", "--port", `${port}`];
  const { pid, stop } = await startServer(program, args, { port, cwd, env });

  const token = await new SignJWT({ teams: null, is_admin: true, jti: randomUUID() })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject("admin@example.com")
    .setIssuer("mcpgateway")
    .setAudience("mcpgateway-api")
    .setExpirationTime("1d")
    .sign(Buffer.from(secret));
  async function api<T>(path: string, body?: object): Promise<T> {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) assert.fail(`ContextForge refused ${path}: ${await response.text()}`);
    return (await response.json()) as T;
  }
  const nameOf = (tool: string) => `broker-${tool.replaceAll("_", "-")}`;
  await api("/gateways", { name: "broker", url: upstream, transport: "STREAMABLEHTTP" });
  const tools = await api<{ id: string; name: string }[]>("/tools");
  const associated_tools = tools.filter(({ name }) => name === nameOf(TOOL)).map(({ id }) => id);
  const server = await api<{ id: string }>("/servers", {
    server: { name: "desk", associated_tools },
  });
  const url = `http://127.0.0.1:${port}/servers/${server.id}/mcp`;
  return { name: "ContextForge", url, pid, stop, token, nameOf };
}

function newSecret(): string {
  return `Aa-${randomUUID()}-${randomUUID()}`;
}
