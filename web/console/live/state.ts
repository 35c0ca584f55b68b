// What the pages of a live config share: what is live, and the edits that they can propose.

import { useCallback, useEffect, useState } from "preact/hooks";
import type { Api, Overview } from "../api.ts";
import type { PageProps } from "../hooks.ts";

export type Edit =
  | { rollback: { version: string; restore_tokens: boolean } }
  | { put_server: { name: string; url: string; headers?: Record<string, string>; oauth?: object } }
  | { remove_server: { name: string } }
  | { put_policy: { name: string; text: string } }
  | { remove_policy: { name: string } }
  | { add_grant: { name: string; server: string; policy: string; token: string; expires?: string } }
  | { remove_grant: { name: string } }
  | { add_token: { grant: string; token: string } }
  | { revoke_token: { grant: string; token_id: string } };

export interface LiveProps extends PageProps {
  live: Overview;
  isAdmin: boolean;
  /** Shows what an edit would do. `onStored` runs if the admin then makes it live. */
  propose(edit: Edit, onStored?: () => void): void;
}

export interface Loaded<T> {
  /** The last that loaded, which stays while the next is on its way. */
  value: T | undefined;
  error: unknown;
  isBusy: boolean;
  reload(): Promise<void>;
}

/** Loads whenever `load` is a new function. An answer that a later one has overtaken is dropped. */
export function useLoaded<T>(load: () => Promise<T>): Loaded<T> {
  const [state, setState] = useState<{ from?: typeof load; value?: T; error?: unknown }>({});
  const [newest] = useState({ number: 0 });
  const reload = useCallback(async () => {
    const number = ++newest.number;
    const outcome = await load().then(
      (value) => ({ value, error: undefined }),
      (error: unknown) => ({ error }),
    );
    if (number === newest.number) setState((old) => ({ ...old, ...outcome, from: load }));
  }, [load, newest]);
  useEffect(() => void reload(), [reload]);
  return { value: state.value, error: state.error, isBusy: state.from !== load, reload };
}

export function useOverview(api: Api) {
  return useLoaded(useCallback(() => api.get<Overview>("live"), [api]));
}

/** A token as the command line makes them. Only its hash is ever stored. */
export function newToken(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return `twr_${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export function pageAddress(page: string, query: Record<string, string>): string {
  return `#/${page}?${new URLSearchParams(query)}`;
}
