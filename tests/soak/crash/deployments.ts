// What the crash runs deploy, and the ways in which each deployment is made to fail.

import assert from "node:assert/strict";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ENVOY, exportConfig } from "../../envoy/support.ts";
import { ENVIRONMENT } from "../../runner/format.ts";
import { ADMIN_TOKEN, LEDGER_TOKEN, startLedger } from "../../support/ledger.ts";
import { freePort, isListening } from "../../support/ports.ts";
import { startPostgres } from "../../support/postgres.ts";
import { eventually, startProcess } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { prepareWorkerd } from "../../worker/support.ts";

const OUTAGE_MS = 1_000;
/** Envoy compiles the filter at every start, which takes minutes on a machine that is overloaded. */
const ENVOY_START_MS = 300_000;

/** One process, from its start to its end. */
export interface Instance {
  pid: number;
  url: string;
  exited: Promise<unknown>;
  wasKilled?: boolean;
  /** Sends SIGKILL, for a program whose own clean-up must know of it. */
  kill?(): Promise<unknown>;
}

export interface Deployment {
  gateways: Supervised[];
  /** Where the admin API is. */
  admin: Supervised;
  /** The programs whose memory must level off once the faults are over. */
  measured: Record<string, Supervised>;
  /** These are made in turn. Each ends once everything is running again. */
  faults: Record<string, () => Promise<unknown>>;
}

export type Deploy = (t: TestContext, config: object, upstream: string) => Promise<Deployment>;

/** A program that is killed and started again. */
export class Supervised {
  /** `undefined` while it is down. */
  running?: Instance;
  readonly #launch: () => Promise<Instance>;

  constructor(t: TestContext, launch: () => Promise<Instance>) {
    this.#launch = launch;
    t.after(() => this.kill());
  }

  async start(): Promise<this> {
    this.running = await this.#launch();
    return this;
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const instance = this.running;
    if (!instance) return;
    this.running = undefined;
    instance.wasKilled = true;
    if (instance.kill && signal === "SIGKILL") instance.kill();
    else process.kill(instance.pid, signal);
    await instance.exited;
  }

  async restart(signal?: NodeJS.Signals): Promise<void> {
    await this.kill(signal);
    await this.start();
  }
}

async function superviseLedger(t: TestContext, database: string) {
  const port = await freePort();
  return new Supervised(t, () => startLedger({ database, port })).start();
}

/** Two Envoys on these ledgers. One is killed again and again, and the other never. */
async function envoyFleet(t: TestContext, config: object, upstream: string, ledgers: Supervised[]) {
  const options = ledgers.map(({ running }) => `--ledger=${running?.url}`);
  async function superviseEnvoy(threads: number) {
    const { bootstrap, port } = await exportConfig(t, config, upstream, ...options);
    const args = ["-c", bootstrap, "--concurrency", `${threads}`, "--disable-hot-restart"];
    const env = { ...ENVIRONMENT, TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN };
    async function launch() {
      const envoy = startProcess(ENVOY, [...args, "--log-level", "warn"], { env });
      await eventually("Envoy to listen", () => isListening(port), ENVOY_START_MS).catch(() =>
        assert.fail(`Envoy did not start: ${envoy.stderr()}`),
      );
      return { ...envoy, url: `http://127.0.0.1:${port}/mcp` };
    }
    return new Supervised(t, launch).start();
  }
  // With one thread it has one lease, so another thread's gap cannot excuse a lost record.
  const victim = await superviseEnvoy(1);
  const survivor = await superviseEnvoy(2);
  const [first] = ledgers;
  const admin = ledgers.at(-1) ?? first;

  return {
    gateways: [victim, survivor],
    admin,
    measured: { Envoy: survivor, "the ledger": admin },
    faults: {
      "SIGKILL to an Envoy": () => victim.restart(),
      "SIGKILL to a ledger": () => first.restart(),
      "SIGTERM to an Envoy": () => victim.restart("SIGTERM"),
      async "SIGKILL to every ledger, then to an Envoy"() {
        await Promise.all(ledgers.map((ledger) => ledger.kill()));
        await sleep(OUTAGE_MS);
        await victim.kill();
        await Promise.all([victim, ...ledgers].map((program) => program.start()));
      },
    },
  } satisfies Deployment;
}

export const DEPLOYMENTS = {
  async sqlite(t, config, upstream) {
    const ledger = await superviseLedger(t, join(await scratchFolder(t), "ledger.db"));
    return envoyFleet(t, config, upstream, [ledger]);
  },

  async postgres(t, config, upstream) {
    const server = await startPostgres();
    t.after(server.stop);
    const url = await server.createDatabase();
    const ledgers = [await superviseLedger(t, url), await superviseLedger(t, url)];
    const fleet = await envoyFleet(t, config, upstream, ledgers);
    const crash = () => server.crash().then(server.start);
    return { ...fleet, faults: { ...fleet.faults, "a crash of PostgreSQL": crash } };
  },

  async worker(t, config, upstream) {
    const secrets = { ...ENVIRONMENT, TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
    const { start } = await prepareWorkerd(t, { config, upstream, secrets });
    const workerd = new Supervised(t, start);
    await workerd.start();
    const faults = { "SIGKILL to workerd": () => workerd.restart() };
    return { gateways: [workerd], admin: workerd, measured: { workerd }, faults };
  },
} satisfies Record<string, Deploy>;
