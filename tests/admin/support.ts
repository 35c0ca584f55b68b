// A gateway with an admin API, on each host that has one.

import { call, startRecorder } from "../envoy/support.ts";
import { tokenHash } from "../runner/format.ts";
import { toolweir } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";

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
        buy: {
          limits: [{ counter: "spend", window: "day", max: 100, increment_from: "args.amount" }],
        },
      },
    },
  },
  grants: {
    ann: { policy: "desk", token_sha256: tokenHash("ann") },
    bob: { policy: "desk", token_sha256: tokenHash("bob") },
  },
  admins: { vera: { role: "viewer", token_sha256: tokenHash("vera") } },
};

export async function startGateway(t, runtime, { env = {}, state = undefined } = {}) {
  const server = await startRecorder(t);
  const secrets = { TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN, ...env };
  const host = await startHost(runtime, {
    config: CONFIG,
    upstream: server.url,
    env: secrets,
    state,
  });
  t.after(host.stop);
  return {
    ...host,
    ran: server.calls,
    call: (name, args = {}, as = "ann") =>
      call(host.url, name, args, { authorization: `Bearer test-token-${as}` }),
    toolweir: (...args) => toolweir(args, { env: { ...secrets, TOOLWEIR_URL: host.adminUrl } }),
  };
}
