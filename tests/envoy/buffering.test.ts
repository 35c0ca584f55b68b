import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { startHost } from "../support/hosts.ts";
import { eventually } from "../support/process.ts";
import { call, callBody, startRecorder } from "./support.ts";

const PADDING = { note: "x".repeat(3000) };

for (const name of ["envoy", "envoy-unheld"] as const) {
  test(`${name} answers 503 past max_buffered_bytes, until the memory is given back`, async (t) => {
    const server = await startRecorder(t);
    const limits = { max_body_bytes: 4096, max_response_bytes: 4096, max_buffered_bytes: 5000 };
    const host = await startHost(name, {
      config: { version: "1", default: "allow", ...limits },
      upstream: server.url,
      // The cap is for each VM, and each thread has its own.
      env: { ENVOY_CONCURRENCY: "1" },
    });
    t.after(host.stop);
    const answers = (expected: unknown, tool: string) => async () =>
      (await call(host.url, tool, PADDING)) === expected;

    /** Sends all but the last byte of a large call, and waits until Envoy holds it. */
    async function fillBuffer() {
      const upload = request(host.url, {
        method: "POST",
        headers: { "content-type": "application/json" },
      });
      upload.on("error", () => {}).write(callBody("slow", PADDING).slice(0, -1));
      await eventually("a 503", answers(503, "probe"), 15_000);
      return upload;
    }

    const finished = await fillBuffer();
    assert.equal(await call(host.url, "turned_away", PADDING), 503);
    assert.equal(await call(host.url, "small"), "allow");
    const [response] = await once(finished.end("}"), "response");
    assert.equal(response.resume().statusCode, 200);
    assert.equal(await call(host.url, "after", PADDING), "allow");

    (await fillBuffer()).destroy();
    await eventually("an abandoned body to be released", answers("allow", "probe"), 15_000);

    assert.deepEqual(
      server.calls.filter((tool) => tool !== "probe"),
      ["small", "slow", "after"],
    );
    const line = await host.waitForAudit(({ status }) => status === 503);
    assert.equal(line.decision, "refuse");
  });
}
