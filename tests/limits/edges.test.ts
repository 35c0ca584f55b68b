// Each limit of size, just under, at and over its value. Envoy has buffer limits of its own, which
// in a mesh are not ours to set, so it runs with those above ours and below.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { type TestContext, test } from "node:test";
import { call, callBody, exportConfig, startEnvoy } from "../envoy/support.ts";
import { ledgerOn, newDatabase } from "../ledger/support.ts";
import { LEDGER_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";
import { startUpstream } from "./edges-server.ts";
import { filled, MIB, post, RUNTIMES } from "./support.ts";

const MAX_BODY = MIB;
const MAX_RESPONSE = 10 * MIB;
const CONFIG = {
  version: "1",
  default: "deny",
  max_body_bytes: MAX_BODY,
  max_response_bytes: MAX_RESPONSE,
  tools: {
    read: {},
    buy: { limits: [{ counter: "orders", window: "hour", max: 1, refund_on_error: true }] },
  },
};

/** Envoy with a ledger and with this buffer limit. In HTTP/2 it has the least window instead. */
function envoyWith(limit: number, { http2 = false } = {}) {
  return async (t: TestContext, config: object, upstream: string) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const files = await exportConfig(t, config, upstream, `--ledger=${ledger.url}`);
    let bootstrap = await readFile(files.bootstrap, "utf8");
    bootstrap = bootstrap.replace(/(per_connection_buffer_limit_bytes:) \d+/, `$1 ${limit}`);
    if (http2)
      bootstrap = bootstrap.replace(
        "{ http_protocol_options: {} }",
        "{ http2_protocol_options: {} }",
      );
    await writeFile(files.bootstrap, bootstrap);
    return startEnvoy(t, files, { TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN });
  };
}

const HOSTS = [
  { name: "envoy with a limit above ours", start: envoyWith(32 * MIB) },
  { name: "envoy with a limit of 32 KiB", start: envoyWith(32 << 10), ownLimit: 32 << 10 },
  {
    name: "envoy with a limit of 1 KiB and HTTP/2 to the server",
    start: envoyWith(1 << 10, { http2: true }),
    ownLimit: 1 << 10,
    http2: true,
  },
  { name: "worker", start: RUNTIMES.worker },
];

for (const { name, start, ownLimit, http2 } of HOSTS) {
  test(name, async (t) => {
    const host = await start(
      t,
      { ...CONFIG, ledger_timeout_ms: 30_000 },
      await startUpstream(t, http2),
    );
    /** The message that the client gets, without an event's framing. */
    async function ask(tool: string, answer: object) {
      const { body } = await post(host.url, [callBody(tool, answer)]);
      return { body: body.replace(/^data: /, "").trimEnd() };
    }

    await t.test("a request passes up to the lower limit, and is refused past it", async () => {
      const limit = ownLimit ?? MAX_BODY;
      const head = `${callBody("read").slice(0, -3)}"x":"`;
      for (const [size, status] of [
        [limit - 1, 200],
        [limit, 200],
        [2 * limit, 413],
        [MAX_BODY + 1, 413],
      ]) {
        for (const headers of [{}, { "content-length": size }]) {
          const answer = await post(host.url, filled(size, head, "x", '"}}}'), headers);
          assert.equal(answer.status, status, `${size} bytes, ${JSON.stringify(headers)}`);
        }
      }
      const refusals = () => host.audit.filter((line) => line.cause === "too_large").length;
      await eventually("four refusals on record", () => refusals() === 4);
    });

    for (const framing of ["sized", "chunked", "events", ...(http2 ? ["trailers"] : [])]) {
      await t.test(
        `${framing}: a result arrives whole up to the limit, and is withheld past it`,
        async () => {
          for (const size of [MAX_RESPONSE - 1, MAX_RESPONSE]) {
            const { body } = await ask("read", { framing, size });
            assert.equal(body.length, size);
            assert.ok(body.endsWith('"}}'));
          }
          const { body } = await ask("read", { framing, size: MAX_RESPONSE + 1 });
          assert.match(body.slice(0, 500), /larger than max_response_bytes/);
        },
      );

      await t.test(`${framing}: a large error waits for its refund, and arrives`, async () => {
        for (const _ of ["refunded", "so this one runs too"]) {
          const { body } = await ask("buy", { framing, size: 3 * MIB, isError: true });
          assert.equal(body.length, 3 * MIB);
        }
      });
    }

    await t.test(
      "a result that overflows Envoy's buffer inside the filter ends only its own stream",
      async () => {
        await ask("read", { framing: http2 ? "trailers" : "chunked", size: 4 << 10 });
        assert.equal(await call(host.url, "read"), "allow");
        assert.doesNotMatch(host.stderr(), /panicked/);
      },
    );
  });
}
