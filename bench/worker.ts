// Bare workerd with proxies that judge nothing, and with Toolweir, each with and without a counter.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { fromRoot } from "../tests/support/paths.ts";
import { freePort } from "../tests/support/ports.ts";
import {
  exportFor,
  type Lineup,
  runShown,
  type Setting,
  type Subject,
  startProxy,
} from "./measure.ts";
import { POLICY, SMALL, TEXT, UNCOUNTED_POLICY } from "./workloads.ts";

const JAVASCRIPT = `export default {
  async fetch(request, env) {
    const response = await fetch(env.UPSTREAM, request);
    console.log(response.status);
    return response;
  },
};`;

/** The least that a durable count takes: one call to an object, which writes one row. */
const COUNTING = `import { DurableObject } from "cloudflare:workers";
export class Counter extends DurableObject {
  table = this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS calls AS SELECT 0 AS count");
  add() {
    this.ctx.storage.sql.exec("UPDATE calls SET count = count + 1");
  }
}
export default {
  async fetch(request, env) {
    await env.COUNTERS.getByName("caller").add();
    const response = await fetch(env.UPSTREAM, request);
    console.log(response.status);
    return response;
  },
};`;

const RUST = `import module from "./core_bg.wasm";
import { fetch, initSync } from "./core.js";
initSync({ module });
export default { fetch };`;

export async function startWorkers(setting: Setting): Promise<Lineup> {
  const javascript = await startJavaScript(setting);
  const counting = await startJavaScript(setting, "JavaScript with a counter", COUNTING);
  const rust = await startRust(setting);
  const ours = await startToolweir(setting);
  const counted = { ...(await startToolweir(setting, POLICY)), name: "Toolweir with a counter" };
  const otlp = { endpoint: new URL(setting.upstream).origin };
  const traced = {
    ...(await startToolweir(setting, { ...UNCOUNTED_POLICY, otlp })),
    name: "Toolweir with traces",
    only: SMALL,
  };
  return {
    runtime: execFileSync("workerd", ["--version"], { encoding: "utf8" }).trim(),
    subjects: [javascript, { ...counting, only: SMALL }, rust, ours, counted, traced],
    workloads: [SMALL, TEXT],
    ratios: [
      [ours, javascript],
      [ours, rust],
      [counted, ours],
      [traced, ours],
    ],
  };
}

export async function startToolweir(
  setting: Setting,
  policy: object = UNCOUNTED_POLICY,
): Promise<Subject> {
  const port = await freePort();
  const folder = exportFor("worker", policy, port, setting);
  const secret = '(name = "TOOLWEIR_SECRET", fromEnvironment = "TOOLWEIR_SECRET"),';
  const capnp = readFileSync(fromRoot("scripts/workerd.capnp"), "utf8");
  writeFileSync(join(folder, "workerd.capnp"), capnp.replace("# secrets", secret));
  const proxy = await serve(folder, port, "--directory-path", `state=${folder}`);
  return { name: "Toolweir", enforces: true, ...proxy };
}

export function startJavaScript(
  setting: Setting,
  name = "JavaScript pass-through",
  source = JAVASCRIPT,
): Promise<Subject> {
  const folder = mkdtempSync(join(setting.scratch, "javascript-"));
  writeFileSync(join(folder, "worker.js"), source);
  return startPeer(name, folder, "", setting);
}

function startRust(setting: Setting): Promise<Subject> {
  const [folder, target] = [join(setting.scratch, "rust"), "wasm32-unknown-unknown"];
  const built = fromRoot("build/bench");
  runShown("cargo", [
    ...[
      "build",
      "--quiet",
      "--locked",
      "--profile=wasm",
      "--target",
      target,
      "--target-dir",
      built,
    ],
    ...["--package", "passthrough"],
  ]);
  runShown("wasm-bindgen", [
    ...["--target", "web", "--omit-default-module-path", "--out-name", "core", "--out-dir", folder],
    join(built, target, "wasm/passthrough.wasm"),
  ]);
  buildSync({
    stdin: { contents: RUST, resolveDir: folder },
    outfile: join(folder, "worker.js"),
    bundle: true,
    format: "esm",
    external: ["cloudflare:*", "*.wasm"],
  });
  const wasm = '(name = "core_bg.wasm", wasm = embed "core_bg.wasm")';
  return startPeer("Rust pass-through", folder, wasm, setting);
}

async function startPeer(name: string, folder: string, module: string, { upstream }: Setting) {
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "peer", worker = .peer),
        (name = "state", disk = (path = "${folder}", writable = true)),
        (name = "internet", network = (allow = ["local"])),
      ],
      sockets = [(name = "http", http = (), service = "peer")],
    );
    const peer :Workerd.Worker = (
      modules = [(name = "worker.js", esModule = embed "worker.js"), ${module}],
      compatibilityDate = "2026-09-01",
      bindings = [
        (name = "UPSTREAM", text = "${upstream}"),
        (name = "COUNTERS", durableObjectNamespace = "Counter"),
      ],
      durableObjectNamespaces = [(className = "Counter", uniqueKey = "counters", enableSql = true)],
      durableObjectStorage = (localDisk = "state"),
    );`;
  writeFileSync(join(folder, "workerd.capnp"), config);
  return { name, enforces: false, ...(await serve(folder, await freePort())) };
}

function serve(folder: string, port: number, ...options: string[]) {
  const socket = ["--socket-addr", `http=127.0.0.1:${port}`];
  return startProxy(
    ["workerd", "serve", join(folder, "workerd.capnp"), ...socket, ...options],
    port,
  );
}
