import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { call, startRecorder } from "../envoy/support.ts";
import { startHost } from "../support/hosts.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";

const ISSUER = "https://login.test";
const AUDIENCE = "https://gateway.test/mcp";

async function newKey(kid: string, alg: string) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  const token = await new SignJWT({ iss: ISSUER, aud: AUDIENCE, sub: "dana" })
    .setProtectedHeader({ alg, kid })
    .setExpirationTime("1h")
    .sign(privateKey);
  return { jwk: { ...(await exportJWK(publicKey)), kid, alg }, token };
}

test("the Worker follows an issuer's keys", async (t) => {
  const [old, fresh, unknown] = await Promise.all([
    newKey("old", "ES256"),
    newKey("fresh", "RS256"),
    newKey("unknown", "ES256"),
  ]);
  const issuer = { keys: [old.jwk], isUp: false, fetches: 0 };
  const keyServer = createServer((_, response) => {
    issuer.fetches++;
    response.writeHead(issuer.isUp ? 200 : 503).end(JSON.stringify({ keys: issuer.keys }));
  });

  const jwks_url = `http://${await listen(t, keyServer)}/jwks`;
  const config = {
    version: "1",
    issuers: { [ISSUER]: { jwks_url } },
    policies: { open: { default: "allow" } },
    grants: { staff: { policy: "open", jwt: { audience: AUDIENCE } } },
  };
  const host = await startHost("worker", { config, upstream: (await startRecorder(t)).url });
  t.after(host.stop);
  const callWith = ({ token }) => call(host.url, "quote", {}, { authorization: `Bearer ${token}` });
  const isAllowed = (key) => async () => (await callWith(key)) === "allow";

  await t.test("without keys it refuses, says why, and does not besiege the issuer", async () => {
    for (let tries = 0; tries < 5; tries++) assert.equal(await callWith(old), 401);
    await eventually("a log line", () => host.stderr().includes(`the keys of ${ISSUER}`), 5_000);
    assert.ok(issuer.fetches <= 2, `${issuer.fetches} fetches`);
  });

  await t.test("once the issuer is back, it fetches the keys and keeps them", async () => {
    Object.assign(issuer, { isUp: true, fetches: 0 });
    await eventually("the keys to be fetched", isAllowed(old), 15_000);
    for (let tries = 0; tries < 5; tries++) assert.equal(await callWith(old), "allow");
    assert.equal(issuer.fetches, 1);
  });

  await t.test("a new key is taken up, and the one that it replaces is dropped", async () => {
    Object.assign(issuer, { keys: [fresh.jwk], fetches: 0 });
    await eventually("the new key to be taken", isAllowed(fresh), 15_000);
    assert.equal(await callWith(old), 401);
    assert.equal(issuer.fetches, 1);
  });

  await t.test("a key that it does not know costs no fetch each time", async () => {
    issuer.fetches = 0;
    for (let tries = 0; tries < 5; tries++) assert.equal(await callWith(unknown), 401);
    assert.ok(issuer.fetches <= 1, `${issuer.fetches} fetches`);
  });

  await t.test("keys that it has outlast an outage", async () => {
    issuer.isUp = false;
    assert.equal(await callWith(fresh), "allow");
  });
});
