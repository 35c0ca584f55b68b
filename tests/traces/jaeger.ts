// A real Jaeger on loopback, and a collector in front of it. conda-forge's Jaeger is 1.31, which
// takes no OTLP, so the collector passes each span on in Zipkin's format.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { freePort, listen } from "../support/ports.ts";
import { eventually, startServer } from "../support/process.ts";

const LISTENERS = [
  "admin.http.host-port",
  "collector.http-server.host-port",
  "http-server.host-port",
  "processor.jaeger-binary.server-host-port",
  "processor.jaeger-compact.server-host-port",
  "processor.zipkin-compact.server-host-port",
];

export const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue]));

export async function startJaeger() {
  const [query, zipkin] = [await freePort(), await freePort()];
  const ports = {
    ...Object.fromEntries(LISTENERS.map((name) => [name, 0])),
    "collector.grpc-server.host-port": await freePort(),
    "collector.zipkin.host-port": zipkin,
    "query.grpc-server.host-port": await freePort(),
    "query.http-server.host-port": query,
  };
  const args = Object.entries(ports).map(([name, port]) => `--${name}=127.0.0.1:${port}`);
  // It would send traces of itself to the default port.
  const env = { JAEGER_DISABLED: "true" };
  const { stop } = await startServer("jaeger-all-in-one", args, { port: query, env });
  return {
    stop,
    async send(service: string, span) {
      const micros = (nanos: string) => Number(BigInt(nanos) / 1000n);
      const converted = {
        traceId: span.traceId,
        id: span.spanId,
        parentId: span.parentSpanId,
        name: span.name,
        kind: { 2: "SERVER", 3: "CLIENT" }[span.kind],
        timestamp: micros(span.startTimeUnixNano),
        duration: Math.max(1, micros(span.endTimeUnixNano) - micros(span.startTimeUnixNano)),
        localEndpoint: { serviceName: service },
        tags: attributesOf(span),
      };
      const request = {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify([converted]),
      };
      assert.equal((await fetch(`http://127.0.0.1:${zipkin}/api/v2/spans`, request)).status, 202);
    },
    /** The spans of a trace, once Jaeger has `count` of them. */
    trace: (id: string, count: number) =>
      eventually("the trace", async () => {
        const { data } = await (await fetch(`http://127.0.0.1:${query}/api/traces/${id}`)).json();
        const spans = data?.[0].spans.map((span) => ({
          name: span.operationName,
          service: data[0].processes[span.processID].serviceName,
          parent: span.references[0]?.spanID,
          tags: Object.fromEntries(span.tags.map(({ key, value }) => [key, value])),
        }));
        return spans?.length >= count && spans;
      }),
  };
}

export async function startCollector(t, jaeger) {
  const collector = { url: "", bodies: [], metrics: [], keys: new Set(), hangs: false, hung: 0 };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (collector.hangs) return collector.hung++;
    collector.bodies.push(body);
    collector.keys.add(request.headers["x-api-key"]);
    if (request.url === "/otlp/v1/metrics") {
      collector.metrics.push(...JSON.parse(body).resourceMetrics[0].scopeMetrics[0].metrics);
    } else {
      assert.equal(request.url, "/otlp/v1/traces");
      const [{ resource, scopeSpans }] = JSON.parse(body).resourceSpans;
      for (const span of scopeSpans[0].spans)
        await jaeger.send(attributesOf(resource)["service.name"], span);
    }
    response.end("{}");
  });
  collector.url = `http://${await listen(t, server)}/otlp`;
  return collector;
}
