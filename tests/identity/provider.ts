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
export async function startProvider(groups: Record<string, string[]>, more = {}) {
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
    ...more,
    features: {
      clientCredentials: { enabled: true },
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
  server.on("request", (request, response) => provider.callback()(request, response));
  return { issuer, provider, privateKey, close: () => server.close().closeAllConnections() };
}

/** A person with a browser, who logs in as `login` and has `token` for a gateway's form. */
export function person(login: string, token?: string) {
  const cookies = new Map<string, string>();
  /** Follows redirects and fills in forms, up to a page that has neither or a URL to stop before. */
  return async function browse(start: string | URL, stopsBefore = (_: URL) => false) {
    let [url, form]: [URL, URLSearchParams?] = [new URL(start)];
    for (let step = 0; step < 24; step++) {
      if (stopsBefore(url)) return { url };
      assert.equal(url.hostname, "127.0.0.1");
      const response = await fetch(url, {
        method: form ? "POST" : "GET",
        body: form,
        headers: { cookie: [...cookies.values()].join("; "), ...(form && { origin: url.origin }) },
        redirect: "manual",
      });
      for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";"))) {
        cookies.set(pair.split("=")[0], pair);
      }
      const [page, location] = [await response.text(), response.headers.get("location")];
      const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
      if (location) [url, form] = [new URL(location, url)];
      else if (prompt) form = new URLSearchParams({ prompt, login, password: "any" });
      else if (token && response.ok && page.includes('name="token"'))
        form = new URLSearchParams({ token });
      else return { url, status: response.status, page };
    }
    assert.fail("the person was sent round in circles");
  };
}

/** Logs a person in, and gives the query that the client is sent back with. */
export async function logIn(start: URL, login: string): Promise<URLSearchParams> {
  const { url, page } = await person(login)(start, (url) => url.href.startsWith(REDIRECT_URL));
  assert.equal(page, undefined);
  return url.searchParams;
}
