// A bare policy before a server that wants OAuth itself: what docs/identity.md says of it.

import assert from "node:assert/strict";
import { createPublicKey, verify } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { after, type TestContext, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { HOSTS, startHost } from "../support/hosts.ts";
import { listen } from "../support/ports.ts";
import { authorize, newStore } from "./client.ts";
import { startProvider } from "./provider.ts";

const POLICY = { version: "1", default: "deny", tools: { read: {} } };

const provider = await startProvider({});
after(provider.close);
const { keys } = await (await fetch(`${provider.issuer}/jwks`)).json();
const providerKey = createPublicKey({ key: keys[0], format: "jwk" });

/** The audience of a bearer token that the provider signed. */
function audienceOf(authorization = ""): unknown {
  const [header, claims, signature = ""] = authorization.replace("Bearer ", "").split(".");
  const signed = Buffer.from(`${header}.${claims}`);
  if (!verify("sha256", signed, providerKey, Buffer.from(signature, "base64url"))) return undefined;
  return JSON.parse(Buffer.from(claims, "base64url").toString()).aud;
}

/** An MCP server that advertises `resource`, and takes only tokens that were issued for it. */
async function startProtectedServer(t: TestContext) {
  const address = await listen(
    t,
    createServer(async (request, response) => {
      const send = (body: object) =>
        response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
      if (request.url === "/metadata") {
        const authorization_servers = [provider.issuer];
        return send({
          resource: server.resource,
          authorization_servers,
          scopes_supported: ["mcp"],
        });
      }
      if (audienceOf(request.headers.authorization) !== server.resource) {
        const challenge = `Bearer resource_metadata="http://${address}/metadata"`;
        return response.writeHead(401, { "www-authenticate": challenge }).end();
      }
      if (request.method !== "POST") return response.writeHead(405).end();
      const { id, method, params } = await json(request);
      if (id === undefined) return response.writeHead(202).end();
      const serverInfo = { name: "tracker", version: "1" };
      const result =
        method === "initialize"
          ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo }
          : { content: [] };
      send({ jsonrpc: "2.0", id, result });
    }),
  );
  const server = { url: `http://${address}/mcp`, resource: `http://${address}/mcp` };
  return server;
}

async function connect(url: string, options: object) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
  return client;
}

async function assertPolicyApplies(client: Client) {
  const [read, erase] = await Promise.all(
    ["read", "erase"].map((name) => client.callTool({ name, arguments: {} })),
  ).finally(() => client.close());
  assert.deepEqual([read.isError, erase.isError], [undefined, true]);
}

for (const name of HOSTS) {
  test(`logging in to the server through ${name}`, async (t) => {
    const server = await startProtectedServer(t);
    const { url, stop } = await startHost(name, { config: POLICY, upstream: server.url });
    t.after(stop);

    await t.test("fails, as the server's metadata names another URL than was called", async () => {
      await assert.rejects(connect(url, { authProvider: newStore() }), {
        message: `Protected resource ${server.url} does not match expected ${url} (or origin)`,
      });
    });

    await t.test(
      "would fail with rewritten metadata too, as the token is for another",
      async () => {
        const validateResourceURL = () => new URL(url);
        const { saved } = await authorize(url, "dana", "legacy", { validateResourceURL });
        const headers = { authorization: `Bearer ${saved.tokens.access_token}` };
        await assert.rejects(connect(url, { requestInit: { headers } }), { status: 401 });
      },
    );

    await t.test("works if the client accepts the server's URL", async () => {
      const validateResourceURL = () => new URL(server.url);
      const login = await authorize(url, "dana", "legacy", { validateResourceURL });
      await assertPolicyApplies(await login.connect());
    });

    await t.test("is not needed with a token for the server in a header", async () => {
      const { saved } = await authorize(server.url, "dana", "legacy");
      const headers = { authorization: `Bearer ${saved.tokens.access_token}` };
      await assertPolicyApplies(await connect(url, { requestInit: { headers } }));
    });

    await t.test("works if the server names the gateway's URL as its resource", async () => {
      server.resource = url;
      await assertPolicyApplies(await (await authorize(url, "dana", "legacy")).connect());
    });
  });
}
