// The admin API, as docs/approvals.md describes it.

export type Role = "viewer" | "approver" | "admin";
export type Decision = "allow" | "deny" | "approve" | "refuse";

export interface Me {
  name: string;
  role: Role;
  config: { servers: string[]; grants: string[] } | null;
}

export interface Approval {
  id: string;
  state: "pending" | "approved" | "refused";
  server: string;
  grant: string;
  caller: string;
  tool: string;
  /** JSON text. Parsing it would round its numbers. */
  arguments: string;
  rule: string;
  reason: string;
  approvers: string[] | null;
  asked_at: string;
  expires_at: string;
  decided_by: string | null;
  note: string | null;
}

export interface AuditRecord {
  seq: number;
  kind: string;
  time?: string;
  decision?: Decision;
  [member: string]: unknown;
}

export interface Counts {
  step_seconds: number;
  buckets: ({ time: string } & Record<Decision, number>)[];
}

export interface Gauge {
  counter: string;
  scope: string;
  grant: string | null;
  caller: string | null;
  whose: string | null;
  window: string;
  shadow: boolean;
  used: string;
  max: string;
  frees_at: string;
}

export interface Freeze {
  grant?: string;
  server?: string;
  by: string;
  reason: string | null;
  since: string;
}

export class ApiError extends Error {
  /** 0 if there was no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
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
