import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { jsonLines, workspace } from "../support/cli.ts";
import { fromRoot } from "../support/paths.ts";
import { eventually } from "../support/process.ts";

export const TOOLWEIR = fromRoot("dist/toolweir");
export const FAKE_SERVER = join(import.meta.dirname, "fake-server.ts");
export const ALLOW_ALL = { version: "1", default: "allow" };

export const policy = (tools) => ({ version: "1", default: "deny", tools });
export const official = (name) => [
  process.execPath,
  fromRoot(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
];

/** A folder with a policy in policy.json, a state, and the fake server's log. */
export async function laptop(t: TestContext, rules: string | object) {
  const clients: Client[] = [];
  // Registered first, so that the folder is removed only once nothing writes to it.
  t.after(() => Promise.all(clients.map((client) => client.stop())));
  const place = await workspace(t, { "policy.json": rules, "files/.keep": "" });
  const [state, log] = [`--state=${place.path("state")}`, place.path("server.log")];
  const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");
  const fake = [process.execPath, FAKE_SERVER, log];
  const own = ["--policy", place.path("policy.json")];
  const admin = (...args) => place.toolweir(...args, state);
  function launch(args: string[], env = {}, wrapper: string[] = []) {
    const client = new Client([...wrapper, TOOLWEIR, "run", state, ...args], {
      cwd: place.folder,
      env,
    });
    clients.push(client);
    return client;
  }
  return {
    ...place,
    state,
    fake,
    launch,
    admin,
    entry: (server) => ({ command: TOOLWEIR, args: ["run", state, ...own, "--", ...server] }),
    /** Starts the fake server behind the policy, and shakes hands. */
    start: (...options: string[]) => launch([...own, ...options, "--", ...fake]).initialize(),
    /** Every message that a fake server has been sent. */
    received: () => jsonLines(read(log)),
    /** The tools that a fake server has been asked to run. */
    ran: () => jsonLines(read(log)).flatMap((it) => it.params?.name ?? []),
    pids: () => read(`${log}.pids`).split("\n").filter(Boolean).map(Number),
    async audit() {
      const { status, stdout, stderr } = await admin("audit", "export");
      assert.equal(status, 0, stderr);
      return jsonLines(stdout);
    },
  };
}

/** A client that writes whatever it is told to. */
export class Client {
  /** All that has come on standard output. A line that is not JSON fails the test. */
  readonly messages = [];
  readonly child;
  readonly exited: Promise<number | null>;
  stderr = "";
  #lastId = 0;
  #waiting = new Map();

  constructor([program, ...args]: string[], { cwd, env }) {
    this.child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    createInterface(this.child.stdout).on("line", (line) => {
      const message = JSON.parse(line);
      this.messages.push(message);
      if (!message.method) this.#waiting.get(message.id)?.(message);
    });
    this.exited = new Promise((resolve) => this.child.on("close", resolve));
    this.exited.then(() => this.#waiting.forEach((resolve) => void resolve({ isGone: true })));
  }

  async initialize(capabilities = {}) {
    const clientInfo = { name: "raw", version: "1" };
    const params = { protocolVersion: "2025-11-25", capabilities, clientInfo };
    assert((await this.request("initialize", params)).result, this.stderr);
    this.send({ method: "notifications/initialized" });
    return this;
  }

  send(message: object) {
    this.write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  write(line: string | Buffer) {
    this.child.stdin.write(Buffer.concat([Buffer.from(line), Buffer.from("\n")]));
  }

  /** The next answer with this id, or `{ isGone: true }` if the process ends first. */
  answerTo(id) {
    if (this.child.stdout.closed) return Promise.resolve({ isGone: true });
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  request(method: string, params = {}, id: unknown = ++this.#lastId) {
    this.send({ id, method, params });
    return this.answerTo(id);
  }

  /** Calls a tool, and gives the text of its result or its error. */
  async call(name: string, args = {}, id?: unknown): Promise<string> {
    return textOf(await this.request("tools/call", { name, arguments: args }, id));
  }

  /** Takes the first message with this method, whether it has come already or is still to come. */
  async take(method: string) {
    const find = () => this.messages.find((it) => it.method === method);
    const message = await eventually(method, find);
    return this.messages.splice(this.messages.indexOf(message), 1)[0];
  }

  logged(pattern: RegExp) {
    return eventually(`${pattern} in the log`, () => pattern.test(this.stderr));
  }

  end() {
    this.child.stdin.end();
    return this.exited;
  }

  stop(signal = "SIGTERM") {
    this.child.stdout.resume();
    this.child.kill(signal);
    return this.exited;
  }
}

export function textOf({ result, error, isGone }): string {
  return isGone ? "gone" : (error?.message ?? result.content[0].text);
}

/** Waits until none of these processes runs. One that nobody has reaped does not. */
export function allEnded(pids: number[]) {
  assert(pids.length > 0);
  const runs = (pid) => {
    try {
      return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    } catch {
      return false;
    }
  };
  return eventually("every child to end", () => !pids.some(runs));
}
