// A gateway with an admin API, on each host that has one.

import assert from "node:assert/strict";
import { call, startRecorder } from "../envoy/support.ts";
import { adminApi } from "../ledger/support.ts";
import { tokenHash } from "../runner/format.ts";
import { toolweir } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { freePort } from "../support/ports.ts";

export const RUNTIMES = ["envoy", "worker"] as const;

export const CONFIG = {
  version: "1",
  audit_values: ["buy"],
  policies: {
    desk: {
      default: "deny",
      tools: {
        quote: {},
        reset: {
          action: "require_approval",
          reason: "Results cannot be recovered.",
          approval: { expires: "30d" },
        },
        hurry: { action: "require_approval", approval: { expires: "1s" } },
        deploy: { action: "require_approval", approval: { void_after: ["edit"] } },
        edit: {},
        buy: {
          deny_if: [{ conditions: [{ path: "args.name", op: "exists" }], mode: "shadow" }],
          limits: [{ counter: "spend", window: "day", max: 100, increment_from: "args.amount" }],
        },
      },
    },
  },
  grants: {
    ann: { policy: "desk", token_sha256: [tokenHash("ann"), tokenHash("ann-new")] },
    bob: { policy: "desk", token_sha256: tokenHash("bob") },
  },
  admins: { vera: { role: "viewer", token_sha256: tokenHash("vera") } },
};

export type Gateway = Awaited<ReturnType<typeof startGateway>>;

export async function startGateway(
  t,
  runtime,
  { env = {}, state = undefined, config = CONFIG } = {},
) {
  const server = await startRecorder(t);
  const secrets = { TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN, ...env };
  const host = await startHost(runtime, {
    config,
    upstream: server.url,
    env: secrets,
    state,
    consolePort: runtime === "envoy" ? await freePort() : undefined,
  });
  t.after(host.stop);
  return {
    ...host,
    ran: server.calls,
    call: (name, args = {}, as = "ann") =>
      call(host.url, name, args, { authorization: `Bearer test-token-${as}` }),
    /** Calls the admin API: a POST if there is a body. */
    async api(route: string, body?: object) {
      const response = await adminApi({ url: host.adminUrl }, route, body);
      assert.equal(response.status, 200, await response.clone().text());
      return response.json();
    },
    toolweir: (...args) => toolweir(args, { env: { ...secrets, TOOLWEIR_URL: host.adminUrl } }),
  };
}
