// The official client is given the gateway's URL and nothing else. It must find the provider,
// register, have a person log in, and call a tool.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { call } from "../envoy/support.ts";
import { HOSTS, startHost } from "../support/hosts.ts";
import { freePort } from "../support/ports.ts";
import { authorize } from "./client.ts";
import { startProvider } from "./provider.ts";

const BROKER_TOKEN = "known-only-to-the-gateway";
const QUOTE = { name: "get_quote", arguments: { symbol: "ACME" } };

const provider = await startProvider({ dana: ["analysts"], eli: ["catering"] });
after(provider.close);

for (const name of HOSTS) {
  test(`OAuth through ${name}`, async (t) => {
    const ran: string[] = [];
    const brokerage = await startBrokerage({ token: BROKER_TOKEN, onCall: (it) => ran.push(it) });
    t.after(brokerage.close);
    const port = await freePort();
    const url = `http://127.0.0.1:${port}/mcp`;
    const config = {
      version: "1",
      public_url: url,
      servers: { broker: { headers: { authorization: `Bearer \${BROKER_TOKEN}` } } },
      issuers: {
        [provider.issuer]: {
          jwks_url: `${provider.issuer}/jwks`,
          scopes: ["mcp"],
        },
      },
      policies: { quotes: { default: "deny", hide_denied: true, tools: { get_quote: {} } } },
      grants: {
        analysts: { policy: "quotes", jwt: { audience: url, claims: { groups: "analysts" } } },
      },
    };
    const host = await startHost(name, {
      config,
      port,
      upstream: brokerage.url,
      env: { BROKER_TOKEN },
    });
    t.after(host.stop);

    for (const mode of ["legacy", "auto"]) {
      await t.test(`a client in ${mode} mode logs in and calls a tool`, async (t) => {
        const before = { calls: ran.length, lines: host.audit.length };
        const client = await (await authorize(url, "dana", mode)).connect();
        t.after(() => client.close());
        assert.deepEqual(
          (await client.listTools()).tools.map((tool) => tool.name),
          ["get_quote"],
        );
        assert.equal((await client.callTool(QUOTE)).structuredContent.symbol, "ACME");
        assert.deepEqual(ran.slice(before.calls), ["get_quote"]);
        const line = await host.waitForAudit(({ tool }, index) => !!tool && index >= before.lines);
        assert.deepEqual([line.grant, line.caller, line.decision], ["analysts", "dana", "allow"]);
      });
    }

    await t.test("a token that stops working is refreshed, and the session goes on", async (t) => {
      const { saved, connect } = await authorize(url, "dana", "legacy");
      const client = await connect();
      t.after(() => client.close());
      const spoiled = saved.tokens.access_token.slice(0, -8);
      saved.tokens = { ...saved.tokens, access_token: spoiled };
      assert.equal((await client.callTool(QUOTE)).structuredContent.symbol, "ACME");
      assert.notEqual(saved.tokens.access_token, spoiled);
    });

    await t.test("a person outside the group gets a token, and nothing for it", async () => {
      const before = ran.length;
      const { saved } = await authorize(url, "eli");
      const headers = { authorization: `Bearer ${saved.tokens.access_token}` };
      assert.equal(await call(url, QUOTE.name, QUOTE.arguments, headers), 401);
      assert.equal(ran.length, before);
    });
  });
}
