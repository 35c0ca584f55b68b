import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { Agent } from "node:https";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { callBody, startEnvoy } from "../envoy/support.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { run } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { newAuthority } from "./certificates.ts";
import { LIST_TOOLS, send, toolNames } from "./https.ts";
import { startUpstream } from "./upstream.ts";

const [READER, OTHER_READER] = ["one", "two"].map((it) => `spiffe://test/ns/research/sa/${it}`);
const TRADER = "spiffe://test/ns/trading/sa/bot";

const only = (tools: object) => ({ default: "deny", hide_denied: true, tools });
const CONFIG = {
  version: "1",
  policies: {
    research: only({ quote: {}, scan: { rate_limit: "1/hour" } }),
    trading: only({ quote: {}, buy: {} }),
  },
  grants: {
    readers: { policy: "research", spiffe_id: "spiffe://test/ns/research/sa/*" },
    trader: { policy: "trading", spiffe_id: TRADER },
  },
};

const authority = newAuthority();
const as = (id: string, issuer = authority) => ({ ca: authority.cert, ...issuer.workload(id) });

async function start(t: TestContext) {
  const upstream = await startUpstream(["quote", "scan", "buy", "withdraw"]);
  t.after(upstream.close);
  const folder = await scratchFolder(t);
  const port = await freePort();
  const { cert, key } = authority.server();
  const files = { config: JSON.stringify(CONFIG), cert, key, ca: authority.cert };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const options = `--out=. --port=${port} --upstream=${upstream.url} --tls-cert=cert --tls-key=key --client-ca=ca`;
  const args = ["export", "envoy", "config", ...options.split(" ")];
  const { status, stderr } = await run(fromRoot("dist/toolweir"), args, { cwd: folder });
  assert.equal(status, 0, stderr);

  const bootstrap = join(folder, "envoy.yaml");
  const env = { TOOLWEIR_SECRET: "a secret for this test alone" };
  const envoy = await startEnvoy(t, { bootstrap, port, adminPort: 0 }, env);
  return { envoy, upstream, url: `https://127.0.0.1:${port}/mcp` };
}

test("one Envoy tells workloads apart by their certificates", async (t) => {
  const { envoy, upstream, url } = await start(t);

  await t.test("each gets the tools of its own grant", async () => {
    assert.deepEqual(toolNames(await send(url, as(READER), LIST_TOOLS)), ["quote", "scan"]);
    assert.deepEqual(toolNames(await send(url, as(TRADER), LIST_TOOLS)), ["quote", "buy"]);
  });

  await t.test("two workloads of one grant count apart", async () => {
    const denials = [];
    for (const id of [READER, READER, OTHER_READER]) {
      const { body } = await send(url, as(id), callBody("scan"));
      denials.push(JSON.parse(body).result.isError ?? false);
    }
    assert.deepEqual(denials, [false, true, false]);
  });

  for (const maxVersion of ["TLSv1.2", "TLSv1.3"] as const) {
    await t.test(`a resumed ${maxVersion} session keeps its identity`, async () => {
      const agent = new Agent({ ...as(TRADER), maxVersion });
      await send(url, { agent }, LIST_TOOLS);
      const second = await send(url, { agent }, LIST_TOOLS);
      assert.deepEqual([second.isResumed, second.status], [true, 200]);
      assert.deepEqual(toolNames(second), ["quote", "buy"]);
    });
  }

  await t.test("nobody else gets anything", async () => {
    const before = upstream.requests.length;
    const headers = { "x-forwarded-client-cert": `URI=${TRADER}` };
    const strangers = [
      { ca: authority.cert },
      { ca: authority.cert, headers },
      as("spiffe://test/ns/trading/sa/bot2"),
      as("spiffe://elsewhere/ns/trading/sa/bot"),
    ];
    for (const stranger of strangers) {
      assert.equal((await send(url, stranger, LIST_TOOLS)).status, 401);
    }
    const expired = { ca: authority.cert, ...authority.workload(TRADER, Date.now() - 3_600_000) };
    for (const untrusted of [as(TRADER, newAuthority()), expired]) {
      await assert.rejects(send(url, untrusted, LIST_TOOLS), {
        code: /SSL|ECONNRESET|EPIPE|EPROTO/,
      });
    }
    assert.equal(upstream.requests.length, before);
  });

  await envoy.stop();
  const scans = envoy.audit.filter(({ tool }) => tool === "scan");
  assert.deepEqual(scans.map(({ grant, caller }) => `${grant} ${caller}`).sort(), [
    `readers ${READER}`,
    `readers ${READER}`,
    `readers ${OTHER_READER}`,
  ]);
});
