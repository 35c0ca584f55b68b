// What each host exports, as Jaeger shows it beneath a client's own span.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { laptop, TOOLWEIR } from "../local/support.ts";
import { HOSTS, startHost } from "../support/hosts.ts";
import { eventually } from "../support/process.ts";
import { attributesOf, startCollector, startJaeger } from "./jaeger.ts";

const env = { OTLP_KEY: "test-token-collector" };
const QUOTE = { name: "get_quote", arguments: { symbol: "ACME" } };
const ORDER = { name: "place_order", arguments: { symbol: "a-private-value" } };

const jaeger = await startJaeger();
after(jaeger.stop);

/** Starts a trace as an instrumented client would, with a span of its own. */
async function startTrace(flags = "01") {
  const [traceId, spanId] = [16, 8].map(
    (bytes) => `f${randomBytes(bytes).toString("hex").slice(1)}`,
  );
  const time = `${Date.now()}000000`;
  const times = { startTimeUnixNano: time, endTimeUnixNano: time };
  await jaeger.send("agent", { traceId, spanId, name: "turn", kind: 3, attributes: [], ...times });
  const ours = async () =>
    (await jaeger.trace(traceId, 2)).find((span) => span.service === "toolweir");
  return { traceId, spanId, traceparent: `00-${traceId}-${spanId}-${flags}`, ours };
}

async function start(t, host: string, otlp: object) {
  const broker = await startBrokerage({});
  t.after(broker.close);
  const tools = { get_quote: {}, place_order: { action: "deny" } };
  const config = { version: "1", default: "deny", tools, otlp };
  const place = host === "run" && (await laptop(t, config));
  const gateway = !place && (await startHost(host, { config, upstream: broker.url, env }));
  if (gateway) t.after(gateway.stop);
  return {
    audit: () => gateway.audit ?? place.audit(),
    async connect(headers = {}) {
      const client = new Client({ name: "agent", version: "1" });
      t.after(() => client.close());
      const args = place && [
        "run",
        place.state,
        `--policy=${place.path("policy.json")}`,
        `--url=${broker.url}`,
      ];
      await client.connect(
        place
          ? new StdioClientTransport({ command: TOOLWEIR, args, env })
          : new StreamableHTTPClientTransport(new URL(gateway.url), { requestInit: { headers } }),
      );
      return client;
    },
  };
}

for (const host of [...HOSTS, "run"]) {
  test(`traces from ${host}`, async (t) => {
    const collector = await startCollector(t, jaeger);
    const gateway = await start(t, host, {
      endpoint: collector.url,
      headers: { "x-api-key": `\${OTLP_KEY}` },
    });
    const [byHeader, denied, unsampled] = [
      await startTrace(),
      await startTrace(),
      await startTrace("00"),
    ];
    const client = await gateway.connect();
    await client.callTool({ ...QUOTE, _meta: { traceparent: unsampled.traceparent } });

    await t.test("a denial is beneath the client's span, with its rule", async () => {
      await client.callTool({ ...ORDER, _meta: { traceparent: denied.traceparent } });
      const { name, parent, tags } = await denied.ours();
      assert.deepEqual([name, parent], ["tools/call place_order", denied.spanId]);
      assert.partialDeepStrictEqual(tags, {
        "span.kind": "server",
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": "2025-11-25",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "place_order",
        "jsonrpc.request.id": "2",
        "error.type": "tool_error",
        "toolweir.decision": "deny",
        "toolweir.rule": "/tools/place_order/action",
      });
      const record = await eventually("its record", async () =>
        (await gateway.audit()).find((it) => it.trace_id === denied.traceId),
      );
      assert.equal(record.request_id, tags["toolweir.request_id"]);
    });

    await t.test("the metric counts every call, sampled or not", async () => {
      const point = await eventually("the metric", () =>
        collector.metrics
          .flatMap(({ name, histogram }) =>
            name === "mcp.server.operation.duration" ? histogram.dataPoints : [],
          )
          .find((point) => attributesOf(point)["gen_ai.tool.name"] === "get_quote"),
      );
      assert.equal(point.count, "1");
      assert.equal(point.bucketCounts.length, point.explicitBounds.length + 1);
    });

    await t.test("no argument and no unsampled span is exported", () => {
      assert.doesNotMatch(
        collector.bodies.join(),
        new RegExp(`a-private-value|ACME|${unsampled.traceId}`),
      );
      assert.deepEqual([...collector.keys], [env.OTLP_KEY]);
    });

    if (host !== "run") {
      await t.test("the header is the parent, unless the message names another", async () => {
        const [other, own] = [
          await gateway.connect({ traceparent: byHeader.traceparent }),
          await startTrace(),
        ];
        await other.callTool({ ...QUOTE, _meta: { traceparent: own.traceparent } });
        assert.equal((await byHeader.ours()).parent, byHeader.spanId);
        const { parent, tags } = await own.ours();
        assert.deepEqual(
          [parent, tags["toolweir.decision"], tags["error.type"]],
          [own.spanId, "allow", undefined],
        );
      });
    } else {
      await t.test("the last spans are sent as the process ends", async () => {
        const [other, last] = [await gateway.connect(), await startTrace()];
        await other.callTool({ ...QUOTE, _meta: { traceparent: last.traceparent } });
        await other.close();
        assert.equal((await last.ours()).parent, last.spanId);
      });
    }

    await t.test("calls go on while the collector does not answer", async () => {
      collector.hangs = true;
      await client.callTool(QUOTE);
      await eventually("an export", () => collector.hung);
      const results = await Promise.all(Array.from({ length: 20 }, () => client.callTool(QUOTE)));
      assert(results.every((result) => !result.isError));
    });
  });
}
