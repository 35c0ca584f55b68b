// The commented files in envoy/ run as they are committed, with only their ports replaced.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { typescriptV2 } from "../clients/drivers.ts";
import { toolweir } from "../support/cli.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { scratchFolder } from "../support/scratch.ts";
import { metrics, startEnvoy } from "./support.ts";

test("envoy/envoy.yaml guards the example brokerage", async (t) => {
  const ran: string[] = [];
  const brokerage = await startBrokerage({ onCall: (tool) => ran.push(tool) });
  t.after(brokerage.close);

  const [port, adminPort] = [await freePort(), await freePort()];
  const ports = { 8080: port, 9901: adminPort, 3001: new URL(brokerage.url).port };
  const committed = await readFile(fromRoot("envoy/envoy.yaml"), "utf8");
  const bootstrap = join(await scratchFolder(t), "envoy.yaml");
  const replace = (_: string, old: string) =>
    `port_value: ${ports[old] ?? assert.fail(`unknown port ${old}`)}`;
  await writeFile(bootstrap, committed.replace(/port_value: (\d+)/g, replace));
  const envoy = await startEnvoy(t, { bootstrap, port, adminPort });

  const steps = [
    {},
    { call: "get_quote", args: { symbol: "ACME" } },
    { call: "reset_backtest", args: {} },
  ];
  const [list, quote, reset] = (await typescriptV2("auto")(envoy.url, "unchecked", steps)).outcomes;

  const listed = list.tools.map((tool) => tool.name);
  assert.ok(
    listed.includes("get_quote") && !listed.some((name) => name.startsWith("admin_")),
    `${listed}`,
  );
  assert.ok(!quote.isError);
  assert.equal(reset._meta["toolweir/decision"], "deny");
  assert.deepEqual(ran, ["get_quote"]);

  const samples = await metrics(adminPort, "toolweir_decisions_total");
  assert.equal(
    samples.find(({ labels }) => labels.tool === "get_quote" && labels.decision === "allow")?.value,
    1,
  );
  await envoy.stop();
  assert.deepEqual(
    envoy.audit
      .filter((line) => line.tool)
      .map((line) => `${line.decision} ${line.tool}`)
      .sort(),
    ["allow get_quote", "deny reset_backtest"],
  );
});

test("the files in envoy/ are what export writes", async (t) => {
  const folder = await scratchFolder(t);
  const policy = fromRoot("examples/policies/trader.json");
  const paths = ["--out=envoy", "--relative", "--wasm=dist/toolweir-envoy.wasm"];
  const ports = ["--upstream=http://127.0.0.1:3001/mcp", "--admin-port=9901"];
  await toolweir(["export", "envoy", policy, ...paths, ...ports], { cwd: folder });
  for (const name of ["envoy/envoy.yaml", "envoy/toolweir.yaml"]) {
    assert.equal(
      await readFile(fromRoot(name), "utf8"),
      await readFile(join(folder, name), "utf8"),
    );
  }
});
