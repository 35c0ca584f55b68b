// A gateway with a live config, and the commands that change it.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { call } from "../envoy/support.ts";
import { adminApi, scratchPath } from "../ledger/support.ts";
import { tokenHash } from "../runner/format.ts";
import { toolweir } from "../support/cli.ts";
import { type HostName, startHost } from "../support/hosts.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";

export const SECRET = "test-token-that-seals-credentials";

/** A config with a grant under the policy `desk` for each of `callers`. */
export function desk(tools: object, callers = ["ann", "bob"], more: object = {}) {
  const grant = (name) => [name, { policy: "desk", token_sha256: tokenHash(name), ...more }];
  return {
    version: "1",
    policies: { desk: { default: "allow", tools } },
    grants: Object.fromEntries(callers.map(grant)),
  };
}

export const bearer = (name: string) => ({ authorization: `Bearer test-token-${name}` });

/** The command line and the API of an admin of the ledger or gateway at `url`. */
export function adminOf(url: string) {
  const env = { TOOLWEIR_URL: url, TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
  const run = (...args: string[]) => toolweir(args, { env });

  async function api(route: string, body?: object, token?: string) {
    const response = await adminApi({ url }, route, body, token);
    return { status: response.status, ...(await response.json()) };
  }

  async function tryApply(config: string | object, ...flags: string[]) {
    const file = scratchPath("live.yaml");
    await writeFile(file, typeof config === "string" ? config : JSON.stringify(config));
    return run("apply", file, ...flags);
  }

  /** Runs a command that stores a version, and gives that version's hash. */
  async function hashOf(command: ReturnType<typeof run>) {
    const { status, stdout, stderr } = await command;
    assert.equal(status, 0, stderr);
    return /^Version (\w+) is live/m.exec(stdout)?.[1] ?? assert.fail(stdout);
  }

  return {
    run,
    api,
    tryApply,
    apply: (config: string | object, ...flags: string[]) =>
      hashOf(tryApply(config, "--yes", ...flags)),
    rollback: (...args: string[]) => hashOf(run("rollback", "--yes", ...args)),
    /** Stores an edit on top of the newest version. */
    async edit(edit: object, route = "live/apply") {
      return api(route, { replaces: (await api("live")).newest, edit });
    },
    /** Waits until this many gateways say that they run a version. */
    runs: (version: string, count: number) =>
      eventually(`${count} gateways on ${version}`, async () => {
        const { gateways = [] } = await api("live/versions");
        return gateways.some((it) => it.version === version && it.count >= count);
      }),
  };
}

export async function startLive(t, runtime: HostName, config: object, options = {}) {
  const env = {
    TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN,
    TOOLWEIR_SECRET: SECRET,
    ENVOY_CONCURRENCY: "1",
  };
  const host = await startHost(runtime, {
    config: { version: "1", live: true, ...config },
    ...options,
    env: { ...env, ...options.env },
  });
  t.after(host.stop);
  const send = (tool: string, as = "ann", path = "") => call(host.url + path, tool, {}, bearer(as));
  return {
    ...host,
    admin: adminOf(host.adminUrl),
    call: send,
    /** A gateway that has just served the admin API has the version. An Envoy gets it a moment later. */
    async expect(tool: string, as: string, outcome: string | number) {
      if (runtime !== "envoy") return assert.equal(await send(tool, as), outcome);
      await eventually(
        `${tool} to give ${outcome}`,
        async () => (await send(tool, as)) === outcome,
      );
    },
  };
}
