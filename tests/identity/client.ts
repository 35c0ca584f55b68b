// The official TypeScript client, as an application that logs in with OAuth uses it.

import assert from "node:assert/strict";
import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { logIn, REDIRECT_URL } from "./provider.ts";

/** What an application keeps for the client. `saved.login` is where it would open a browser. */
export function newStore() {
  const saved = {};
  const keep = (name: string) => (value: unknown) => {
    saved[name] = value;
  };
  return {
    saved,
    redirectUrl: REDIRECT_URL,
    clientMetadata: {
      redirect_uris: [REDIRECT_URL],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => saved.client,
    saveClientInformation: keep("client"),
    tokens: () => saved.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("login"),
  };
}

/** Logs `person` in. `hooks` are added to the application's `OAuthClientProvider`. */
export async function authorize(url: string, person: string, mode = "auto", hooks = {}) {
  const store = { ...newStore(), ...hooks };
  const newClient = () =>
    new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const newTransport = () =>
    new StreamableHTTPClientTransport(new URL(url), { authProvider: store });
  const first = newTransport();
  await assert.rejects(newClient().connect(first), UnauthorizedError);
  await first.finishAuth(await logIn(store.saved.login, person));
  async function connect() {
    const client = newClient();
    await client.connect(newTransport());
    return client;
  }
  return { saved: store.saved, connect };
}
