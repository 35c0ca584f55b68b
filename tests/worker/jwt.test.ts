// The Worker's own check of signatures, against tokens that another library signs.

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { test } from "node:test";
import { SignJWT } from "jose";
import { call, startRecorder } from "../envoy/support.ts";
import { listen } from "../support/ports.ts";
import { NO_ADMIN, prepareWorkerd } from "./support.ts";

const CLAIMS = { iss: "https://login.test", aud: "gateway", sub: "dana", exp: 4_102_444_800 };
const PAIRS = {
  rsa: generateKeyPairSync("rsa", { modulusLength: 2048 }),
  short: generateKeyPairSync("rsa", { modulusLength: 1024 }),
  ES256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
  ES384: generateKeyPairSync("ec", { namedCurve: "P-384" }),
  ES512: generateKeyPairSync("ec", { namedCurve: "P-521" }),
  EdDSA: generateKeyPairSync("ed25519"),
};
const RSA = PAIRS.rsa.publicKey.export({ format: "jwk" });
const KEYS = [
  "not a key",
  { kty: "oct", kid: "secret", k: "c2VjcmV0" },
  ...Object.entries(PAIRS).map(([kid, pair]) => ({
    ...pair.publicKey.export({ format: "jwk" }),
    kid,
  })),
  { ...RSA, kid: "for-encryption", use: "enc" },
  { ...RSA, kid: "for-wrapping", key_ops: ["wrapKey"] },
  { ...RSA, kid: "for-ps256", alg: "PS256" },
  { ...PAIRS.rsa.privateKey.export({ format: "jwk" }), kid: "leaked" },
];

/** Signs with RS256, whatever the header says. */
function forge(header: object, pair = PAIRS.rsa, claims = JSON.stringify(CLAIMS)) {
  const parts = [JSON.stringify({ alg: "RS256", kid: "rsa", ...header }), claims];
  const signed = parts.map((part) => Buffer.from(part).toString("base64url")).join(".");
  return `${signed}.${sign("sha256", Buffer.from(signed), pair.privateKey).toString("base64url")}`;
}

test("the Worker verifies JWTs", async (t) => {
  let fetches = 0;
  const keyServer = createServer((_, response) => {
    fetches++;
    setTimeout(() => response.end(JSON.stringify({ keys: KEYS })), 100);
  });
  const config = {
    version: "1",
    issuers: { [CLAIMS.iss]: { jwks_url: `http://${await listen(t, keyServer)}/jwks` } },
    policies: { open: { default: "allow" } },
    grants: { staff: { policy: "open", jwt: { audience: CLAIMS.aud } } },
  };
  const options = { config, upstream: (await startRecorder(t)).url, secrets: NO_ADMIN };
  const { url } = await (await prepareWorkerd(t, options)).start();
  const callWith = (token) => call(url, "quote", {}, { authorization: `Bearer ${token}` });

  await t.test("requests that arrive together share one fetch of the keys", async () => {
    const answers = await Promise.all(Array.from({ length: 20 }, () => callWith(forge({}))));
    assert.deepEqual([new Set(answers), fetches], [new Set(["allow"]), 1]);
  });

  await t.test("each documented algorithm works, with a key id or without", async () => {
    const rsa = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
    for (const alg of [...rsa, "ES256", "ES384", "ES512", "EdDSA"]) {
      const kid = rsa.includes(alg) ? "rsa" : alg;
      for (const header of [{ alg, kid }, { alg }]) {
        const token = await new SignJWT(CLAIMS)
          .setProtectedHeader(header)
          .sign(PAIRS[kid].privateKey);
        assert.equal(await callWith(token), "allow", alg);
        const [head, , signature] = token.split(".");
        const other = Buffer.from(JSON.stringify({ ...CLAIMS, sub: "eve" })).toString("base64url");
        assert.equal(await callWith(`${head}.${other}.${signature}`), 401, alg);
      }
    }
  });

  await t.test("a key that is unfit, and a token that is malformed, are refused", async () => {
    const tokens = {
      "a short key": forge({ kid: "short" }, PAIRS.short),
      "a key for encryption": forge({ kid: "for-encryption" }),
      "a key for wrapping": forge({ kid: "for-wrapping" }),
      "a key for another algorithm": forge({ kid: "for-ps256" }),
      "a published private key": forge({ kid: "leaked" }),
      "a key of another type": forge({ kid: "ES256" }),
      "a shared secret": await new SignJWT(CLAIMS)
        .setProtectedHeader({ alg: "HS256", kid: "secret" })
        .sign(Buffer.from("secret")),
      "a critical extension": forge({ crit: ["b64"], b64: false }),
      "two issuers": forge({}, PAIRS.rsa, JSON.stringify(CLAIMS).replace("{", '{"iss":"x",')),
      "no signature": forge({}).replace(/[^.]*$/, ""),
      "four parts": `${forge({})}.e30`,
    };
    for (const [flaw, token] of Object.entries(tokens))
      assert.equal(await callWith(token), 401, flaw);
  });
});
