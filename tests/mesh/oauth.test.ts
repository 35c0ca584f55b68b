// What the mesh exports add for a server that wants OAuth, and for traces.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { tokenHash } from "../runner/format.ts";
import { workspace } from "../support/cli.ts";

const PAGES = ["login", "callback", "client.json"].map((page) => `/toolweir/oauth/${page}`);
const CONFIG = {
  version: "1",
  public_url: "https://mcp.example/mcp",
  otlp: { endpoint: "http://collector.tracing.svc.cluster.local:4318" },
  servers: {
    broker: { url: "http://broker.desk:9000/mcp", oauth: { grant: "authorization_code" } },
  },
  policies: { desk: { default: "allow" } },
  grants: { ann: { policy: "desk", token_sha256: tokenHash("ann") } },
};

async function exported(t, mesh: string) {
  const place = await workspace(t, { "config.json": CONFIG });
  const options = ["--out=out", "--namespace=desk", "--service=broker", "--port=9000"];
  const images = ["--image=images.example/filter:1", "--ledger-image=images.example/toolweir:1"];
  const { status, stderr } = await place.toolweir(
    "export",
    mesh,
    "config.json",
    ...options,
    ...images,
  );
  assert.equal(status, 0, stderr);
  const read = (name: string) => readFile(place.path(`out/${name}.yaml`), "utf8");
  assert.match(await read("ledger"), /name: TOOLWEIR_SECRET/);
  const all = parseAllDocuments(await read(mesh)).map((it) => it.toJS());
  return { stderr, spec: (kind: string) => all.find((it) => it.kind === kind).spec };
}

test("Envoy Gateway routes the sign-in pages to the ledger, and has a cluster for the collector", async (t) => {
  const { spec } = await exported(t, "envoy-gateway");
  const filter = JSON.parse(spec("EnvoyExtensionPolicy").wasm[0].config.document);
  const toLedger = spec("HTTPRoute").rules.find(
    (it) => it.backendRefs[0].name === "toolweir-ledger",
  );
  assert.deepEqual([toLedger.matches.map((it) => it.path.value), filter.bypass], [PAGES, PAGES]);
  const { clusters } = parse(spec("EnvoyProxy").bootstrap.value).static_resources;
  assert.deepEqual(
    clusters.map((it) => it.name),
    [filter.ledger_cluster, filter.otlp.cluster],
  );
});

test("Istio names the collector's cluster, bypasses no page, and says what is left to route", async (t) => {
  const { spec, stderr } = await exported(t, "istio");
  const filter = JSON.parse(spec("WasmPlugin").pluginConfig.document);
  assert.equal(filter.otlp.cluster, "outbound|4318||collector.tracing.svc.cluster.local");
  assert.equal(filter.bypass, undefined);
  assert.match(stderr, /route that prefix to the ledger/);
});
