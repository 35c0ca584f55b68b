// A PostgreSQL server of the test's own, on loopback, in a folder that goes when it stops.

import assert from "node:assert/strict";
import { existsSync, globSync, realpathSync } from "node:fs";
import { chown, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { freePort } from "./ports.ts";
import { eventually, type Process, run, startServer } from "./process.ts";

const MIN_VERSION = 14;

/** It is in every URL, though the server asks for none, so that a test can see it leak. */
export const PASSWORD = "test-token-postgres";

/** PostgreSQL and PgBouncer refuse to run as root. */
export const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

export interface Postgres {
  /** Makes an empty database, and gives its URL. */
  createDatabase(): Promise<string>;
  /** Runs SQL, and gives the rows as lines, with `|` between the columns. */
  sql(url: string, text: string): Promise<string>;
  /** The path of one of PostgreSQL's programs. */
  program(name: string): string;
  /** Ends every process with no checkpoint, so that the next start must recover from the log. */
  crash(): Promise<void>;
  /** Starts it again on the same port and data. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** With `tls`, it takes only encrypted connections. */
export async function startPostgres(tls?: { cert: string; key: string }): Promise<Postgres> {
  const programs = findPrograms();
  const program = (name: string) => join(programs, name);
  const folder = await mkdtemp(join(tmpdir(), "toolweir-postgres-"));
  if (user) await chown(folder, user.uid, user.gid);
  const options = { cwd: folder, user, env: { LC_ALL: "C" } };
  const init = ["--username=toolweir", "--auth=trust", "--encoding=UTF8", "--no-sync", "data"];
  const made = await run(program("initdb"), init, options);
  assert.equal(made.status, 0, `initdb failed: ${made.stderr}`);
  if (tls) {
    const files = {
      "server.crt": tls.cert,
      "server.key": tls.key,
      "pg_hba.conf": "hostssl all all 127.0.0.1/32 trust\n",
      "postgresql.auto.conf": "ssl = on\n",
    };
    for (const [name, text] of Object.entries(files)) {
      await writeFile(join(folder, "data", name), text, { mode: 0o600 });
      if (user) await chown(join(folder, "data", name), user.uid, user.gid);
    }
  }

  const port = await freePort();
  const urlOf = (name: string) => `postgres://toolweir:${PASSWORD}@127.0.0.1:${port}/${name}`;
  let server: Process | undefined;
  let databases = 0;

  async function start() {
    const args = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""];
    server = await startServer(program("postgres"), args, { ...options, port });
    await eventually("PostgreSQL to be ready", async () => {
      return (await run(program("pg_isready"), ["--dbname", urlOf("postgres")])).status === 0;
    });
  }

  async function end(signal: NodeJS.Signals) {
    if (server) process.kill(server.pid, signal);
    await server?.exited;
    server = undefined;
  }

  async function sql(url: string, text: string) {
    const args = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", text, url];
    const { status, stdout, stderr } = await run(program("psql"), args);
    assert.equal(status, 0, stderr);
    return stdout.trim();
  }

  await start();
  return {
    async createDatabase() {
      const name = `ledger_${++databases}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    sql,
    program,
    crash: () => end("SIGQUIT"),
    start,
    async stop() {
      await end("SIGQUIT");
      await rm(folder, { recursive: true });
    },
  };
}

/** Debian keeps the server's programs off PATH. scripts/setup looks in the same places. */
function findPrograms(): string {
  const debian = globSync("/usr/lib/postgresql/*/bin").filter(
    (folder) => Number(folder.split("/")[4]) >= MIN_VERSION,
  );
  const folders = [...debian, ...(process.env.PATH ?? "").split(delimiter)];
  const initdb = folders.map((folder) => join(folder, "initdb")).find(existsSync);
  assert(initdb, "PostgreSQL is not installed: run scripts/setup test");
  return dirname(realpathSync(initdb));
}
