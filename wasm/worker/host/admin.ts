import { maxAdminBodyBytes, type Store } from "#worker-core";
import { auditLogOf } from "./audit-log.ts";
import { readBody } from "./body.ts";
import type { Site } from "./call.ts";
import { toResponse } from "./core.ts";

/** Carries a request to the core's admin API, and its operations to the Durable Objects. */
export async function administer({ env, gateway, ledger }: Site, request: Request) {
  const url = new URL(request.url);
  const head = {
    id: crypto.randomUUID().replaceAll("-", ""),
    method: request.method,
    path: url.pathname,
    query: url.search.slice(1),
    authorization: request.headers.get("authorization"),
  };
  const store: Store = {
    query: async (statement) => auditLogOf(env).query(statement),
    write: async (statements) => auditLogOf(env).write(statements),
    apply: (operation) => ledger.apply(JSON.parse(operation)),
    seal: async () => void (await ledger.sendRecords()),
  };
  const body = await readBody(request, (bytes) => bytes <= maxAdminBodyBytes());
  return toResponse(JSON.parse(await gateway.administer(store, JSON.stringify(head), body)));
}
