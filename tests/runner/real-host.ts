// A host on its real runtime, between the raw client and the mock server, on the real clock.

import { setTimeout as sleep } from "node:timers/promises";
import { type HostName, startHost } from "../support/hosts.ts";
import { send } from "./client.ts";
import { configOf } from "./format.ts";
import type { Host, RunningHost } from "./run.ts";
import { startUpstream, type Upstream } from "./upstream.ts";

const TRAITS: Record<HostName, Pick<Host, "offers" | "holdsHeaders">> = {
  envoy: { offers: ["http2"], holdsHeaders: true },
  "envoy-unheld": { offers: ["http2"], holdsHeaders: false },
};

export function realHost(name: HostName): Host {
  return {
    name,
    ...TRAITS[name],
    async start(suite) {
      const upstream = await startUpstream();
      const config = configOf(suite, upstream.url);
      const server = config.server as string | undefined;
      const env = { ...suite.env, ENVOY_CONCURRENCY: "2" };
      return between(
        await startHost(name, { config, upstream: upstream.url, server, env }),
        upstream,
      );
    },
  };
}

export interface Gateway {
  port: number;
  audit: unknown[];
  stderr(): string;
  stop(): Promise<unknown>;
}

/** Joins a gateway that is already running to the mock server that it guards. */
export function between(gateway: Gateway, upstream: Upstream): RunningHost {
  return {
    async carry(trip) {
      const played = upstream.expect(trip);
      await send(gateway.port, trip);
      await played();
    },
    advance: (seconds) => sleep(seconds * 1000),
    auditLines: () => gateway.audit,
    log: () => gateway.stderr(),
    async stop() {
      await gateway.stop();
      await upstream.stop();
    },
  };
}
