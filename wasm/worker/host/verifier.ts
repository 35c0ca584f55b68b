// Verifies the signatures of JWTs. Their audience, expiry and claims are for the core to judge.

import { compactVerify, createRemoteJWKSet, customFetch, decodeJwt, errors } from "jose";
import { logError, type Settings } from "./core.ts";

/** Public-key algorithms only: no token chooses how it is checked. */
const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
];

/** A key that is not known has the set fetched again, unless it is newer than the cooldown. */
const KEYS = { cacheMaxAge: 300_000, cooldownDuration: 5_000, timeoutDuration: 5_000 };

/** How long an issuer is left in peace after a failure. Anyone can send a token that names it. */
const PAUSE_MS = 1_000;

export class Verifier {
  readonly #keys: Map<string, ReturnType<typeof createRemoteJWKSet>>;

  constructor(issuers: Settings["issuers"]) {
    this.#keys = new Map(issuers.map(([name, url]) => [name, remoteKeys(url)]));
  }

  /** The token's claims, as its issuer wrote them, if that issuer's key has signed it. */
  async claimsOf(token: string | undefined): Promise<string | undefined> {
    const issuer = token?.includes(".") ? issuerOf(token) : undefined;
    const keys = issuer && this.#keys.get(issuer);
    if (!token || !keys) return undefined;
    try {
      const { payload } = await compactVerify(token, keys, { algorithms: ALGORITHMS });
      return new TextDecoder().decode(payload);
    } catch (error) {
      if (isOutage(error)) logError(`the keys of ${issuer} cannot be had`, error);
      return undefined;
    }
  }
}

/** jose's cooldown starts only with a fetch that succeeds. */
function remoteKeys(url: string) {
  let pausedUntil = 0;
  async function fetchKeys(url: string, options: RequestInit): Promise<Response> {
    if (Date.now() < pausedUntil) throw new errors.JWKSNoMatchingKey();
    try {
      const response = await fetch(url, options);
      if (response.status !== 200) throw new Error(`the issuer answers ${response.status}`);
      const keys = await response.json<{ keys?: unknown }>();
      if (!Array.isArray(keys?.keys)) throw new Error("the issuer's answer is not a set of keys");
      return Response.json(keys);
    } catch (error) {
      pausedUntil = Date.now() + PAUSE_MS;
      throw error;
    }
  }
  return createRemoteJWKSet(new URL(url), { ...KEYS, [customFetch]: fetchKeys });
}

function issuerOf(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

/** Anything else is the token's fault, and its 401 is on record. */
function isOutage(error: unknown): boolean {
  const outages = ["ERR_JOSE_GENERIC", "ERR_JWKS_INVALID", "ERR_JWKS_TIMEOUT"];
  return !(error instanceof errors.JOSEError) || outages.includes(error.code);
}
