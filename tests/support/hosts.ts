import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromRoot } from "./paths.ts";
import { freePort } from "./ports.ts";
import { eventually, type Process, startServer } from "./process.ts";

/** Every way to run Toolweir, as arguments of scripts/serve. */
const SERVE_ARGUMENTS = {
  envoy: ["envoy"],
  "envoy-unheld": ["envoy", "--no-hold-headers"],
  worker: ["worker"],
  native: ["native"],
};

export type HostName = keyof typeof SERVE_ARGUMENTS;

/** Each runtime, for suites to loop over. The scenarios alone also run with unheld headers. */
export const HOSTS: HostName[] = ["envoy", "worker", "native"];

export interface HostOptions {
  /** The path of a policy or config, or the document itself. */
  config: string | object;
  /** The URL of the MCP server, in place of the config's. */
  upstream?: string;
  /** Secrets, and settings such as ENVOY_CONCURRENCY. */
  env?: Record<string, string>;
  /** For a config that must know its own URL. Any free port, if left out. */
  port?: number;
  /** Which server to guard, where the config has several. */
  server?: string;
  /** Where to serve /stats/prometheus. */
  adminPort?: number;
  /** Where Envoy's ledger serves the admin API. */
  consolePort?: number;
  /** Where the ledger is kept, for a later host to take over. */
  state?: string;
}

export type AuditLine = Record<string, unknown>;

export interface Host extends Process {
  port: number;
  /** The MCP endpoint. */
  url: string;
  /** Where the admin API is, if `env` has TOOLWEIR_ADMIN_TOKEN. */
  adminUrl?: string;
  /** The audit lines so far. A line follows its response by a moment; `stop` collects the last. */
  audit: AuditLine[];
  /** The first audit line that matches, whether it has come already or is still to come. */
  waitForAudit(matches: (line: AuditLine, index: number) => boolean): Promise<AuditLine>;
}

/** Runs what is in dist/ on a real runtime, with fresh state. */
export async function startHost(name: HostName, options: HostOptions): Promise<Host> {
  const { config, upstream, env, server, adminPort, state } = options;
  const port = options.port ?? (await freePort());
  const audit: AuditLine[] = [];
  const args = [...SERVE_ARGUMENTS[name], "--port", String(port)];
  if (upstream !== undefined) args.push("--upstream", upstream);
  if (server !== undefined) args.push("--server", server);
  if (adminPort !== undefined) args.push("--admin-port", String(adminPort));
  if (options.consolePort) args.push("--console-port", String(options.consolePort));
  if (state !== undefined) args.push("--state", state);
  let adminUrl: string | undefined;
  function onLine(line: string) {
    if (line.startsWith("admin: ")) adminUrl = line.slice("admin: ".length);
    else audit.push(JSON.parse(line));
  }

  const serve = await withFile(config, (file) =>
    startServer(fromRoot("scripts/serve"), [...args, "--config", file], {
      port,
      env,
      onLine,
    }),
  );
  if (env?.TOOLWEIR_ADMIN_TOKEN) await eventually("the admin API's URL", () => adminUrl);
  return {
    ...serve,
    port,
    adminUrl,
    url: `http://127.0.0.1:${port}/mcp`,
    audit,
    waitForAudit: (matches) => eventually("an audit line", () => audit.find(matches), 10_000),
  };
}

export async function withFile<T>(config: string | object, use: (file: string) => Promise<T>) {
  if (typeof config === "string") return use(config);
  const folder = await mkdtemp(join(tmpdir(), "toolweir-config-"));
  try {
    const file = join(folder, "toolweir.json");
    await writeFile(file, JSON.stringify(config));
    return await use(file);
  } finally {
    await rm(folder, { recursive: true });
  }
}
