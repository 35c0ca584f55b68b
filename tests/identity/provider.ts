// A real OpenID provider on loopback, and the person who logs in to it.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";

/** Nothing listens here: `logIn` stops at the redirect. */
export const REDIRECT_URL = "http://127.0.0.1/callback";

/** Clients register themselves, and get JWTs for whichever resource they name. */
export async function startProvider(groups: Record<string, string[]>) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const lifetimes = ["AccessToken", "Grant", "IdToken", "Interaction", "RefreshToken", "Session"];
  const provider = new Provider(issuer, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    scopes: ["openid", "offline_access", "mcp"],
    ttl: Object.fromEntries(lifetimes.map((name) => [name, 600])),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({
          audience,
          scope: "mcp",
          accessTokenFormat: "jwt",
        }),
      },
    },
  });
  server.on("request", provider.callback());
  return { issuer, close: () => server.close().closeAllConnections() };
}

/** Does what a person does in a browser, and gives the query that the client is sent back with. */
export async function logIn(start: URL, login: string): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  let [url, form]: [URL, URLSearchParams?] = [start];
  for (let step = 0; step < 12; step++) {
    if (url.href.startsWith(REDIRECT_URL)) return url.searchParams;
    assert.equal(url.origin, start.origin);
    const response = await fetch(url, {
      method: form ? "POST" : "GET",
      body: form,
      headers: { cookie: [...cookies.values()].join("; ") },
      redirect: "manual",
    });
    for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(pair.split("=")[0], pair);
    }
    const page = await response.text();
    const location = response.headers.get("location");
    if (location) {
      url = new URL(location, url);
      form = undefined;
    } else {
      const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1] ?? assert.fail(page);
      form = new URLSearchParams({ prompt, login, password: "any" });
    }
  }
  assert.fail("the provider never sent the person back");
}
