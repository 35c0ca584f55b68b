// Signing in and out.

import { Api, isSignedOut, type Me } from "./api.ts";

/** In session storage: it goes with the tab, and no other site's request can carry it. */
const TOKEN_KEY = "toolweir-token";

export interface Session {
  api: Api;
  me: Me;
}

export async function signIn(token: string): Promise<Session> {
  const unknown = new Error("that is not an admin's token");
  if (!/^[!-~]+$/.test(token)) throw unknown;
  const api = new Api(token);
  const me = await api.get<Me>("me").catch((error) => {
    throw isSignedOut(error) ? unknown : error;
  });
  sessionStorage.setItem(TOKEN_KEY, token);
  return { api, me };
}

/** Signs in with the token that this tab has kept, if there is one. */
export async function resumeSession(): Promise<{ session?: Session; error?: unknown }> {
  const saved = sessionStorage.getItem(TOKEN_KEY);
  try {
    return saved ? { session: await signIn(saved) } : {};
  } catch (error) {
    return { error };
  }
}

export function signOut(): void {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}
