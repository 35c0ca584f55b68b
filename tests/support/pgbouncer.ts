// A PgBouncer of the test's own, on loopback, with its default settings but for the pool's.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { chown, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import type { TestContext } from "node:test";
import { freePort } from "./ports.ts";
import { user } from "./postgres.ts";
import { startServer } from "./process.ts";

export type PoolMode = "session" | "transaction";

/** Puts PgBouncer before a database until the test ends, and gives the URL that goes through it. */
export async function startPgBouncer(t: TestContext, database: string, mode: PoolMode) {
  const url = new URL(database);
  const port = await freePort();
  const folder = await mkdtemp(join(tmpdir(), "toolweir-pgbouncer-"));
  if (user) await chown(folder, user.uid, user.gid);
  const settings = [
    "[databases]",
    `* = host=${url.hostname} port=${url.port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = scram-sha-256",
    "auth_file = users.txt",
    `pool_mode = ${mode}`,
    // A client then gets another server connection as often as can be.
    "server_round_robin = 1",
    `default_pool_size = ${mode === "session" ? 24 : 4}`,
  ];
  await writeFile(join(folder, "pgbouncer.ini"), `${settings.join("\n")}\n`);
  await writeFile(join(folder, "users.txt"), `"${url.username}" "${url.password}"\n`);

  const server = await startServer(findProgram(), ["pgbouncer.ini"], { port, cwd: folder, user });
  t.after(async () => {
    // On SIGTERM, PgBouncer 1.23 and later wait for their clients to leave.
    process.kill(server.pid, "SIGQUIT");
    await server.exited;
    await rm(folder, { recursive: true });
  });
  url.port = String(port);
  return url.href;
}

/** scripts/setup looks in the same places. */
function findProgram(): string {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const program = folders.map((folder) => join(folder, "pgbouncer")).find(existsSync);
  assert(program, "PgBouncer is not installed: run scripts/setup test");
  return program;
}
