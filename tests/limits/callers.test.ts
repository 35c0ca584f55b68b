// What one caller's large and slow requests may do to another's, and to its own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, callBody, startRecorder } from "../envoy/support.ts";
import { TOKEN_PREFIX, tokenHash } from "../runner/format.ts";
import { startHost } from "../support/hosts.ts";
import { eventually, run } from "../support/process.ts";
import { filled, MIB, post } from "./support.ts";

const HELD = { action: "require_approval", approval: { wait: "120s" } };
const CONFIG = {
  version: "1",
  ledger_timeout_ms: 30_000,
  policies: { nothing: { default: "deny" }, open: { default: "allow", tools: { reset: HELD } } },
  grants: {
    hog: { policy: "nothing", token_sha256: tokenHash("hog") },
    ann: { policy: "open", token_sha256: tokenHash("ann") },
  },
};
const as = (name: string) => ({ authorization: `Bearer ${TOKEN_PREFIX}${name}` });
const HEAD = `${callBody("read").slice(0, -3)}"x":"`;

/** Python's own client reads only once it has sent the whole body. It prints ten statuses. */
const SEND_5_MB = `
import http.client, sys
for token in [sys.argv[2]] * 5 + ["wrong"] * 5:
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    headers = {"content-type": "application/json", "authorization": "Bearer " + token}
    connection.request("POST", "/mcp", b" " * 5_000_000, headers)
    print(connection.getresponse().status)`;

for (const name of ["envoy", "envoy-unheld", "worker"] as const) {
  test(name, async (t) => {
    const server = await startRecorder(t);
    // Each thread has its own buffers and held calls.
    const env = { ENVOY_CONCURRENCY: "1", TOOLWEIR_ADMIN_TOKEN: `${TOKEN_PREFIX}admin` };
    const host = await startHost(name, { config: CONFIG, upstream: server.url, env });
    t.after(host.stop);

    await t.test(
      "a caller who never ends its bodies leaves room for another's largest",
      async () => {
        const release = Promise.withResolvers<void>();
        async function* unfinished() {
          yield* filled(4 * MIB - 1, HEAD, "x", '"}}');
          await release.promise;
          yield "}";
        }
        const hogs = Array.from({ length: 24 }, () => post(host.url, unfinished(), as("hog")));
        const refused = () => host.audit.filter((line) => line.cause === "overloaded").length;
        await eventually("all but the hog's share to be refused", () => refused() >= 20);

        assert.equal(await call(host.url, "read", {}, as("ann")), "allow");
        assert.equal(
          (await post(host.url, filled(4 * MIB, HEAD, "x", '"}}}'), as("ann"))).status,
          200,
        );
        release.resolve();
        await Promise.all(hogs);
      },
    );

    await t.test("of one call that is sent 100 times, one is held", async () => {
      const sent = Array.from({ length: 100 }, () => call(host.url, "reset", {}, as("ann")));
      const answered = () => host.audit.filter((line) => line.decision === "approve");
      await eventually("the repeats to be answered", () => answered().length === 99);
      const approve = `${host.adminUrl}/admin/api/approvals/${answered()[0].approval}/approve`;
      assert.equal((await fetch(approve, { method: "POST", headers: as("admin") })).status, 200);
      assert.equal((await Promise.all(sent)).filter((result) => result === "allow").length, 1);
    });

    await t.test("a client that sends 5 MB before it reads gets its 413, or its 401", async () => {
      const args = ["-c", SEND_5_MB, String(host.port), `${TOKEN_PREFIX}ann`];
      const { stdout, stderr } = await run("python3", args);
      assert.equal(stdout, "413\n".repeat(5) + "401\n".repeat(5), stderr);
    });
  });
}
