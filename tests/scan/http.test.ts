import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { newAuthority } from "../identity/certificates.ts";
import { freePort, listen } from "../support/ports.ts";
import { folder, list, named, refused, scan, toolweir } from "./support.ts";

const TOKEN = "a-token-of-our-own";
const WITH_TOKEN = ["--header", `Authorization: Bearer ${TOKEN}`];

async function serve(t: TestContext, listener: RequestListener, tls?: object) {
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  const address = await listen(t, server);
  return `${tls ? "https" : "http"}://${address}/mcp`;
}

/** A server from before MCP 2026-07-28, with one tool. */
const legacy: RequestListener = async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method } = await json(request);
  if (id === undefined) return response.writeHead(202).end();
  const serverInfo = { name: "legacy", version: "1" };
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
    "tools/list": list("get_time"),
  }[method];
  if (!result) return response.writeHead(400).end("No session");
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
};

test("the example brokerage gets its record, and none of its tools runs", async (t) => {
  const calls: string[] = [];
  const brokerage = await startBrokerage({ onCall: (tool) => calls.push(tool) });
  t.after(brokerage.close);
  const { server, tools, policy } = await scan([brokerage.url]);
  assert.deepEqual(
    Object.fromEntries(tools.map((it) => [it.name, `${it.category} ${it.severity}`])),
    {
      get_quote: "Read low",
      get_account_balance: "Read medium",
      read_backtest: "Read low",
      run_preset_backtest_tool: "Execute high",
      backtest_pine_grid: "Execute high",
      place_buy_order: "Financial critical",
      place_sell_order: "Financial critical",
      reset_backtest: "Destructive critical",
      admin_withdraw_funds: "Financial critical",
    },
  );
  assert.partialDeepStrictEqual(server, {
    name: "example-brokerage",
    identity: "unverified",
    tls_host: null,
    authentication: "none",
    protocol_version: "2026-07-28",
    capabilities: ["tools"],
    grade: "F",
  });
  assert.equal(policy.default, "deny");
  assert.deepEqual(calls, []);
});

test("a bearer token is asked for, used, and kept out of the record", async (t) => {
  const { url, close } = await startBrokerage({ token: TOKEN });
  t.after(close);
  await refused(["scan", url], /requires authentication; pass --header/);
  await refused(["scan", url, "-H", "Authorization: Bearer wrong"], /refused the credentials/);
  const header = `Authorization: Bearer \${TOKEN}`;
  const record = await scan([`${url}?key=${TOKEN}`, "-H", header], { env: { TOKEN } });
  assert.equal(record.server.authentication, "bearer");
  assert(!JSON.stringify(record).includes(TOKEN));
  await refused(["scan", url, `${url}2`, ...WITH_TOKEN], /exactly one URL/);
});

test("OAuth metadata is read from the server's own origin, and from no other", async (t) => {
  const elsewhere: string[] = [];
  const other = await serve(t, (request, response) => response.end(elsewhere.push(request.url)));
  const url = await serve(t, (request, response) => {
    if (request.url === "/.well-known/oauth-protected-resource/mcp") {
      return response.end(JSON.stringify({ authorization_servers: [other] }));
    }
    if (request.headers.authorization) return legacy(request, response);
    response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${other}"` }).end();
  });
  await refused(["scan", url], new RegExp(`by OAuth, with a token from ${other}`));
  const { server } = await scan([url, ...WITH_TOKEN]);
  assert.deepEqual([server.authentication, server.authorization_servers], ["oauth", [other]]);
  assert.deepEqual(elsewhere, []);
});

test("a host is verified by a trusted certificate, and refused with any other", async (t) => {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folder(), name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  const options = `${request} ${extensions}`.split(" ");
  execFileSync("openssl", [...options, "-keyout", key, "-out", cert], { stdio: "pipe" });
  const url = await serve(t, legacy, { key: readFileSync(key), cert: readFileSync(cert) });
  await refused(["scan", url], /certificate/);
  const record = await scan([url], { env: { SSL_CERT_FILE: cert } });
  assert.equal(record.server.tls_host, "127.0.0.1");
  assert.deepEqual(named(record, "Read"), ["get_time"]);
});

test("a redirect is not followed", async (t) => {
  const location = await serve(t, legacy);
  const url = await serve(t, (_, response) => response.writeHead(307, { location }).end());
  await refused(["scan", url], new RegExp(`307.*redirects are not followed; if ${location} is`));
});

test("scan and init answer Starlette's redirect to /mcp/ with the url to write", async (t) => {
  const url = await serve(t, (request, response) => {
    if (request.url?.startsWith("/mcp/")) return legacy(request, response);
    const location = `http://${request.headers.host}${request.url?.replace("/mcp", "/mcp/")}`;
    response.writeHead(307, { location }).end();
  });
  const advice = new RegExp(`if ${url}/ is the MCP endpoint, use that.*the server's "url"`);
  const cwd = folder();
  await refused(["scan", url], advice);
  await refused(["init", url], advice, { cwd });
  const withKey = await refused(["scan", `${url}?key=${TOKEN}`], /mcp\/\?\*\*\* is the MCP/);
  assert(!withKey.includes(TOKEN));

  assert.equal((await toolweir(["init", `${url}/`], { cwd })).status, 0);
  const config = JSON.parse(readFileSync(join(cwd, "toolweir.json"), "utf8"));
  assert.equal(config.servers.legacy.url, `${url}/`);
});

test("the url to write stays https when a server behind a TLS proxy redirects to http", async (t) => {
  const authority = newAuthority();
  const redirect: RequestListener = (_, response) =>
    response.writeHead(307, { location: "http://127.0.0.1:1/mcp/" }).end();
  const url = await serve(t, redirect, authority.server());
  const env = { SSL_CERT_FILE: join(folder({ "ca.pem": authority.cert }), "ca.pem") };
  await refused(["scan", url], new RegExp(`if ${url}/ is the MCP endpoint`), { env });
});

const answer =
  (status: number, type: string, body: string): RequestListener =>
  (_, response) =>
    response.writeHead(status, { "content-type": type }).end(body);

for (const [what, listener, cause] of [
  ["a web page", answer(200, "text/html", "<p>"), /content type text\/html/],
  ["broken JSON", answer(200, "application/json", "{"), /did not answer as an MCP server/],
  ["a wrong path", answer(404, "text/plain", "no"), /404.*check the path/],
  ["a failure", answer(500, "text/plain", "\x1b[2J"), /answered 500 Internal Server Error\n$/],
  ["a huge body", answer(200, "application/json", " ".repeat(17 << 20)), /more than 16 MiB/],
] as const) {
  test(`${what} is refused with its cause`, async (t) => {
    await refused(["scan", await serve(t, listener)], cause);
  });
}

test("a server that hangs, a closed port and another scheme are refused", async (t) => {
  await refused(["scan", "--timeout", "1", await serve(t, () => {})], /within 1 s/);
  await refused(["scan", `http://127.0.0.1:${await freePort()}/mcp`], /connection failed/);
  await refused(["scan", "ws://127.0.0.1/mcp"], /must start with https:\/\/ or http:\/\//);
});
