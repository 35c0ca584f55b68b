import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isListening } from "./ports.ts";

export interface ProcessOptions {
  /** Added to this process's environment. */
  env?: Record<string, string>;
  cwd?: string;
  /** The user and group to run as, which only root can choose. */
  user?: { uid: number; gid: number };
  /** Takes each line of standard output. Without it, the output is dropped. */
  onLine?: (line: string) => void;
}

export interface Process {
  pid: number;
  /** Its exit status (null after a signal), once it has ended and its output has been read. */
  exited: Promise<number | null>;
  /** What it has written to standard error so far. */
  stderr(): string;
  /** Sends SIGTERM, and waits for the end. */
  stop(): Promise<number | null>;
}

/** Starts a server, and waits until it listens on `port`. If it ends first, its errors are thrown. */
export async function startServer(
  command: string,
  args: string[],
  { port, ...options }: ProcessOptions & { port: number },
): Promise<Process> {
  const server = startProcess(command, args, options);
  let status: number | null | undefined;
  server.exited.then((code) => {
    status = code;
  });
  try {
    await eventually(`port ${port} to open`, () => {
      if (status !== undefined) throw new Error(`it exited with status ${status}`);
      return isListening(port);
    });
  } catch (error) {
    await server.stop();
    throw new Error(`${command} did not start: ${(error as Error).message}\n${server.stderr()}`);
  }
  return server;
}

/** Runs a program to its end. */
export async function run(command: string, args: string[], options: ProcessOptions = {}) {
  let stdout = "";
  const child = startProcess(command, args, {
    ...options,
    onLine: (line) => {
      stdout += `${line}\n`;
    },
  });
  return { status: await child.exited, stdout, stderr: child.stderr() };
}

/** Starts a program that is sent SIGTERM, at the latest, when this process ends. */
export function startProcess(command: string, args: string[], options: ProcessOptions = {}) {
  const { env, cwd, user, onLine } = options;
  const child = spawn(command, args, {
    cwd,
    ...user,
    env: { ...process.env, ...env },
    stdio: ["ignore", onLine ? "pipe" : "ignore", "pipe"],
  });
  running.add(child);

  let stderr = "";
  child.stderr?.setEncoding("utf8").on("data", (text) => {
    stderr += text;
  });
  child.on("error", (error) => {
    stderr += error.message;
  });
  if (onLine && child.stdout) createInterface(child.stdout).on("line", onLine);
  const exited = new Promise<number | null>((resolve) => child.on("close", resolve));
  exited.then(() => running.delete(child));

  return {
    pid: child.pid ?? Number.NaN,
    exited,
    stderr: () => stderr,
    stop() {
      child.kill();
      return exited;
    },
  } satisfies Process;
}

/** Polls until `probe` gives a truthy value, and returns it. The time limit only ends a hang. */
export async function eventually<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(20);
  }
}

const running = new Set<ChildProcess>();

process.on("exit", () => {
  for (const child of running) child.kill();
});
// Left to their default action, these signals would end this process without an "exit" event.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
