// The admin API, as docs/approvals.md describes it.

import type { Decision } from "./generated.ts";

export type * from "./generated.ts";

/** The members of an entry depend on its kind, and on the release that wrote it. */
export interface AuditRecord {
  seq: number;
  kind: string;
  time?: string;
  decision?: Decision;
  counter?: { name: string; used: string; max: string; window: string };
  [member: string]: unknown;
}

export interface Counts {
  step_seconds: number;
  buckets: ({ time: string } & Record<Decision, number>)[];
}

export interface AuditPage {
  records: AuditRecord[];
  next: number | null;
}

export class ApiError extends Error {
  /** 0 if there was no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function isSignedOut(error: unknown): boolean {
  return error instanceof ApiError && error.status === 401;
}

export class Api {
  readonly #token: string;

  constructor(token: string) {
    this.#token = token;
  }

  get<T>(route: string, query: Record<string, string> = {}): Promise<T> {
    const search = String(new URLSearchParams(query));
    return this.#send(search ? `${route}?${search}` : route, {});
  }

  post<T>(route: string, body: object): Promise<T> {
    return this.#send(route, { method: "POST", body: JSON.stringify(body) });
  }

  async #send<T>(route: string, request: RequestInit): Promise<T> {
    const response = await fetch(`api/${route}`, {
      ...request,
      headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
      redirect: "error",
      signal: AbortSignal.timeout(30_000),
    }).catch(() => {
      throw new ApiError(0, "Toolweir did not answer");
    });
    const body = await response.json().catch(() => null);
    if (response.ok && body) return body;
    throw new ApiError(response.status, body?.error ?? `the server answered ${response.status}`);
  }
}
