#!/usr/bin/env node
// The npm package's `toolweir`. It starts the native command from this platform's package.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { PLATFORM_PACKAGE, PROGRAM } from "./platform.ts";

const HELP = "Install a package that was built on this platform, or use `cargo install`.";

function fail(cause: string): never {
  console.error(`error: ${cause}. ${HELP}`);
  process.exit(2);
}

function locate(): string {
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/${PROGRAM}`);
  } catch {
    return fail(`${PLATFORM_PACKAGE}, which has the command for this platform, is not installed`);
  }
}

const child = spawn(locate(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`this system cannot run ${PLATFORM_PACKAGE}: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exit(signal ? 128 + constants.signals[signal] : status);
});
// The command ends its own children on a signal, so the launcher passes it on and waits.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => child.kill(process.platform === "win32" ? "SIGTERM" : signal));
}
