// Signing in and out.

import { Api, ApiError, isSignedOut, type Me } from "./api.ts";

/** In session storage: it goes with the tab, and no other site's request can carry it. */
const TOKEN_KEY = "toolweir-token";

export interface Session {
  api: Api;
  me: Me;
}

export async function signIn(token: string): Promise<Session> {
  const unknown = new ApiError(401, "that is not an admin's token");
  if (!/^[!-~]+$/.test(token)) throw unknown;
  const api = new Api(token);
  const me = await api.get<Me>("me").catch((error) => {
    throw isSignedOut(error) ? unknown : error;
  });
  sessionStorage.setItem(TOKEN_KEY, token);
  return { api, me };
}

/** Moves the token of a link to `#token=TOKEN` out of the address and the tab's history. */
export function takeTokenFromLink(): boolean {
  // No token has a space, so a plus sign is kept as it is.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return false;
  history.replaceState(null, "", location.pathname);
  sessionStorage.setItem(TOKEN_KEY, token);
  return true;
}

/** The token that this tab has kept, or an empty text. */
export function savedToken(): string {
  return sessionStorage.getItem(TOKEN_KEY) ?? "";
}

export function forgetToken(): void {
  sessionStorage.removeItem(TOKEN_KEY);
}

export function signOut(): void {
  forgetToken();
  location.reload();
}
