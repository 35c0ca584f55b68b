// Bare workerd four ways: two proxies that judge nothing, and Toolweir with and without a counter.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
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

const RUST = `import module from "./core_bg.wasm";
import { fetch, initSync } from "./core.js";
initSync({ module });
export default { fetch };`;

export async function startWorkers(setting: Setting): Promise<Lineup> {
  const javascript = await startJavaScript(setting);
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
    subjects: [javascript, rust, ours, counted, traced],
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
  copyFileSync(fromRoot("scripts/workerd.capnp"), join(folder, "workerd.capnp"));
  const proxy = await serve(folder, port, "--directory-path", `state=${folder}`);
  return { name: "Toolweir", enforces: true, ...proxy };
}

export function startJavaScript(setting: Setting): Promise<Subject> {
  const folder = join(setting.scratch, "javascript");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "worker.js"), JAVASCRIPT);
  return startPeer("JavaScript pass-through", folder, "", setting);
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
      services = [(name = "peer", worker = .peer), (name = "internet", network = (allow = ["local"]))],
      sockets = [(name = "http", http = (), service = "peer")],
    );
    const peer :Workerd.Worker = (
      modules = [(name = "worker.js", esModule = embed "worker.js"), ${module}],
      compatibilityDate = "2026-09-01",
      bindings = [(name = "UPSTREAM", text = "${upstream}")],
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
