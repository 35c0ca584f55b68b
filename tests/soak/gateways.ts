// Envoy and workerd, each with the way in which it takes a new config.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { exportConfig, startEnvoy } from "../envoy/support.ts";
import { ENVIRONMENT } from "../runner/format.ts";
import type { AuditLine } from "../support/hosts.ts";
import { prepareWorkerd } from "../worker/support.ts";

export interface Gateway {
  running: { url: string; pid: number; audit: AuditLine[] };
  /** Whether a reload ends the process, so that calls must pause and memory starts afresh. */
  restarts: boolean;
  reload(config: object): Promise<void>;
}

export type Start = (t: TestContext, config: object, upstream: string) => Promise<Gateway>;

export const envoy: Start = async (t, config, upstream) => {
  const files = await exportConfig(t, config, upstream);
  const running = await startEnvoy(t, files, ENVIRONMENT);
  return { running, restarts: false, reload: files.write };
};

/** A reload is `kill -9`, and a start on the same Durable Objects. */
export const worker: Start = async (t, config, upstream) => {
  const { start, state } = await prepareWorkerd(t, { config, upstream, secrets: ENVIRONMENT });
  const gateway = {
    running: await start(),
    restarts: true,
    async reload(next: object) {
      await gateway.running.kill();
      await writeFile(join(state, "../src/config.json"), JSON.stringify(next));
      gateway.running = await start();
    },
  };
  return gateway;
};
