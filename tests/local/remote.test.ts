// `toolweir run --url`: a client on stdio, and a server on Streamable HTTP.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { DRIVERS } from "../clients/drivers.ts";
import { freePort } from "../support/ports.ts";
import { laptop, policy, TOOLWEIR } from "./support.ts";

const TOKEN = "known-only-to-the-gateway";
const RULES = { ...policy({ get_quote: {} }), hide_denied: true };
const QUOTE = { symbol: "ACME" };

async function start(t) {
  const ran = [];
  const brokerage = await startBrokerage({ token: TOKEN, onCall: (tool) => ran.push(tool) });
  const me = await laptop(t, RULES);
  t.after(brokerage.close);
  return { me, ran, url: brokerage.url };
}

for (const { name, version, drive } of DRIVERS.filter((it) => it.name.startsWith("TypeScript"))) {
  test(`${name} on ${version} reaches it, under the policy`, async (t) => {
    const { me, ran, url } = await start(t);
    const options = [`--url=${url}`, `--header=Authorization: Bearer ${TOKEN}`];
    const args = ["run", me.state, "--policy", me.path("policy.json"), ...options];
    const steps = [{}, { call: "get_quote", args: QUOTE }, { call: "reset_backtest", args: {} }];
    const report = await drive({ command: TOOLWEIR, args }, undefined, steps);
    assert.equal(report.version, version);
    assert.deepEqual(
      report.outcomes[0].tools.map((it) => it.name),
      ["get_quote"],
    );
    assert.equal(report.outcomes[1].structuredContent.price, 182.5);
    assert.deepEqual(ran, ["get_quote"]);
  });
}

test("a header comes from the environment, by either flag or by the config", async (t) => {
  const { me, url } = await start(t);
  const servers = { broker: { url, headers: { authorization: `\${WHOLE}` } } };
  await me.write("config.json", { version: "1", servers, policies: { broker: RULES } });
  for (const args of [
    ["--policy=policy.json", `--url=${url}`, "--header-env=Authorization=WHOLE"],
    ["--policy=policy.json", `--url=${url}`, `--header=Authorization: \${WHOLE}`],
    ["--config=config.json", "--name=broker"],
  ]) {
    const client = await me.launch(args, { WHOLE: `Bearer ${TOKEN}` }).initialize();
    assert.match(await client.call("get_quote", QUOTE), /182\.5/);
    const unset = me.launch(args);
    assert.equal(await unset.exited, 2);
    assert.match(unset.stderr, /WHOLE\}? is not set/);
  }
});

test("a refusal, or a server that is down, fails the call with the cause and no secret", async (t) => {
  const { me, url } = await start(t);
  for (const [address, said] of [
    [url, /401 Unauthorized: check the credentials/],
    [`http://127.0.0.1:${await freePort()}/mcp?key=${TOKEN}`, /Connection refused/],
  ]) {
    const client = me.launch(["--policy=policy.json", `--url=${address}`]);
    const text = await client.call("get_quote", QUOTE);
    assert.match(text, said);
    assert(!(text + client.stderr).includes(TOKEN));
  }
});
