import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { folder, list, refused, scan, toolweir } from "./support.ts";

async function succeed(args: string[], cwd: string) {
  const { status, stdout, stderr } = await toolweir(args, { cwd });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

test("each ready policy loads without a warning, and passes its tests", async () => {
  const cwd = folder();
  const names = (await succeed(["policies"], cwd)).match(/^\w+/gm) ?? [];
  assert.equal(names.length, 7);
  for (const name of names) await succeed(["policies", name], cwd);
  await succeed(["check", "--deny-warnings", ...names.map((name) => `${name}.yaml`)], cwd);
  await succeed(["test"], cwd);
});

test("with real orders switched on, the KIS policy allows limit buys within its budget", async () => {
  const buy = { env_dv: "real", ord_dv: "buy", ord_dvsn: "00", ord_qty: "10", ord_unpr: "70000" };
  const step = (api_type: string, params: object, expect: string) => {
    return { call: "domestic_stock", args: { api_type, params }, expect };
  };
  const steps = [
    step("order_cash", { ...buy, ord_dvsn: "01", ord_unpr: "1" }, "deny"),
    step("order_cash", { ...buy, ord_dv: "sell", ord_unpr: "1" }, "deny"),
    step("order_cash", buy, "allow"),
    step("order_cash", buy, "deny"),
    step("order_rvsecncl", { env_dv: "real", rvse_cncl_dvsn_cd: "01" }, "deny"),
    step("order_rvsecncl", { env_dv: "real", rvse_cncl_dvsn_cd: "02" }, "allow"),
  ];
  const cwd = folder({
    "real.test.json": { policy: "kis.yaml", tests: [{ name: "real", steps }] },
  });
  await succeed(["policies", "kis"], cwd);
  const path = join(cwd, "kis.yaml");
  writeFileSync(path, readFileSync(path, "utf8").replace("[demo]", "[demo, real]"));
  await succeed(["test", "real.test.json"], cwd);
});

test("a scan of the real filesystem server names its ready policy", async () => {
  const server = fromRoot("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const record = await scan(["--", process.execPath, server, folder()]);
  assert.equal(record.server.ready_policy, "filesystem");
  const cwd = folder({
    "a.json": list("domestic_stock", "overseas_stock", "etfetn"),
    "b.json": list("domestic_stock"),
  });
  assert.match(await succeed(["scan", "a.json"], cwd), /`toolweir policies kis`/);
  assert.doesNotMatch(await succeed(["scan", "b.json"], cwd), /toolweir policies/);
});

test("nothing is overwritten, and an unknown name is refused", async () => {
  const cwd = folder({ "kis.test.yaml": "mine" });
  await refused(["policies", "kis"], /kis.test.yaml: File exists/, { cwd });
  assert.deepEqual(readdirSync(cwd), ["kis.test.yaml"]);
  await refused(["policies", "kiwom"], /there are filesystem, .*kiwoom/, { cwd });
});
