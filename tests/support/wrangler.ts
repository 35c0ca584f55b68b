// A folder that `toolweir export worker` wrote, under wrangler. Nothing is sent to Cloudflare.

import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type AuditLine, type Host, type HostOptions, withFile } from "./hosts.ts";
import { fromRoot } from "./paths.ts";
import { freePort } from "./ports.ts";
import { eventually, run, startServer } from "./process.ts";

const WRANGLER = fromRoot("node_modules/wrangler/bin/wrangler.js");
const OFFLINE = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_WRITE_LOGS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

/** Exports into a new folder outside the checkout, which the caller removes. */
export async function exportWorker(config: string | object, ...options: string[]): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "toolweir-worker-"));
  const { status, stderr } = await withFile(config, (file) =>
    run(fromRoot("dist/toolweir"), ["export", "worker", file, "--out", folder, ...options]),
  );
  assert.equal(status, 0, stderr);
  return folder;
}

export function wrangler(folder: string, ...args: string[]) {
  return run(process.execPath, [WRANGLER, ...args], { cwd: folder, env: OFFLINE });
}

/** `env` goes into .dev.vars, where `wrangler dev` looks for secrets. */
export async function startWrangler({ config, upstream, env = {} }: HostOptions): Promise<Host> {
  const folder = await exportWorker(
    config,
    ...(upstream ? ["--upstream", upstream] : []),
    ...Object.keys(env).map((name) => `--secret=${name}`),
  );
  const secrets = Object.entries(env).map(([name, value]) => `${name}=${JSON.stringify(value)}\n`);
  await writeFile(join(folder, ".dev.vars"), secrets.join(""));

  const [port, inspector] = [await freePort(), await freePort()];
  const audit: AuditLine[] = [];
  const listen = ["--ip", "127.0.0.1", "--port", `${port}`, "--inspector-port", `${inspector}`];
  const server = await startServer(process.execPath, [WRANGLER, "dev", ...listen], {
    port,
    cwd: folder,
    env: OFFLINE,
    onLine(line) {
      const text = stripVTControlCharacters(line);
      if (text.startsWith('{"time"')) audit.push(JSON.parse(text));
    },
  });
  return {
    ...server,
    port,
    url: `http://127.0.0.1:${port}/mcp`,
    adminUrl: `http://127.0.0.1:${port}`,
    audit,
    waitForAudit: (matches) => eventually("an audit line", () => audit.find(matches), 10_000),
    stop: () => server.stop().finally(() => rm(folder, { recursive: true })),
  };
}
