// The identity provider of the scenarios: one key, and the tokens that it does or does not sign.

import { createHmac, generateKeyPairSync, type KeyObject, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const newKey = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const [own, stranger] = [newKey(), newKey()];
const PUBLIC_KEY = { ...own.publicKey.export({ format: "jwk" }), kid: "own", alg: "ES256" };

const ecdsa = (key: KeyObject) => (text: string) =>
  sign("sha256", Buffer.from(text), { key, dsaEncoding: "ieee-p1363" });

/** Only the first makes a token that a host may accept. */
const SIGNERS = {
  issuer: { alg: "ES256", kid: "own", sign: ecdsa(own.privateKey) },
  unknown_key: { alg: "ES256", kid: "other", sign: ecdsa(stranger.privateKey) },
  wrong_key: { alg: "ES256", kid: "own", sign: ecdsa(stranger.privateKey) },
  none: { alg: "none", kid: "own", sign: () => Buffer.alloc(0) },
  public_key_as_secret: {
    alg: "HS256",
    kid: "own",
    sign: (text: string) => createHmac("sha256", JSON.stringify(PUBLIC_KEY)).update(text).digest(),
  },
};

export type Signer = keyof typeof SIGNERS;
export const SIGNER_NAMES = Object.keys(SIGNERS) as Signer[];

/** A claim that is null is left out. */
export function claimsText(claims: object): string {
  return JSON.stringify(claims, (_, value) => value ?? undefined);
}

export function makeJwt(claims: object, signer: Signer = "issuer"): string {
  const { sign, ...header } = SIGNERS[signer];
  const parts = [JSON.stringify(header), claimsText(claims)];
  const signed = parts.map((part) => Buffer.from(part).toString("base64url")).join(".");
  return `${signed}.${sign(signed).toString("base64url")}`;
}

let keyServer: Promise<string> | undefined;

/** The URL of the issuer's keys. It lasts as long as this process. */
export function startKeyServer(): Promise<string> {
  keyServer ??= (async () => {
    const server = createServer((_, response) => {
      response.writeHead(200, { "content-type": "application/json", connection: "close" });
      response.end(JSON.stringify({ keys: [PUBLIC_KEY] }));
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/jwks`;
  })();
  return keyServer;
}
