// A host on its real runtime, between the raw client and the mock server, on the real clock.

import { setTimeout as sleep } from "node:timers/promises";
import { type HostName, startHost } from "../support/hosts.ts";
import { send } from "./client.ts";
import { configOf, ENVIRONMENT, serverUrl, TOKEN_PREFIX } from "./format.ts";
import { startKeyServer } from "./jwt.ts";
import type { Host, RunningHost } from "./run.ts";
import { startUpstream, type Upstream } from "./upstream.ts";

export const REAL_HOSTS = [
  realHost("envoy", "envoy", { offers: ["http2"], holdsHeaders: true }),
  realHost("envoy-unheld", "envoy-unheld", { offers: ["http2"], holdsHeaders: false }),
  realHost("envoy-ledger", "envoy", { offers: ["approvals", "http2"], holdsHeaders: true }),
  realHost("worker", "worker", { offers: ["approvals"], holdsHeaders: true }),
  realHost("native", "native", { offers: ["approvals"], holdsHeaders: true }),
];

function realHost(name: string, runtime: HostName, traits: Pick<Host, "offers" | "holdsHeaders">) {
  const admin = traits.offers.includes("approvals") ? `${TOKEN_PREFIX}admin` : "";
  return {
    name,
    ...traits,
    offers: [...traits.offers, "real_clock"],
    async start(suite) {
      const [upstream, keys] = [await startUpstream(), await startKeyServer()];
      const url = serverUrl(suite, upstream.url);
      const config = configOf(suite, url, keys);
      const server = config.server as string | undefined;
      const env = {
        ...ENVIRONMENT,
        ...suite.env,
        TOOLWEIR_ADMIN_TOKEN: admin,
        ENVOY_CONCURRENCY: "2",
      };
      const host = await startHost(runtime, { config, upstream: url, server, env });
      return between(host, upstream);
    },
  } satisfies Host;
}

export interface Gateway {
  port: number;
  adminUrl?: string;
  audit: unknown[];
  stderr(): string;
  stop(): Promise<unknown>;
}

/** Joins a gateway that is already running to the mock server that it guards. */
export function between(gateway: Gateway, upstream: Upstream): RunningHost {
  return {
    async carry(exchange) {
      const played = upstream.expect(exchange);
      await send(gateway.port, exchange);
      await played();
    },
    async administer({ method, path, authorization, body }) {
      const init = { method, headers: { authorization }, body: body || undefined };
      const response = await fetch(`${gateway.adminUrl}${path}`, init);
      return { status: response.status, body: await response.text() };
    },
    now: Date.now,
    advance: (seconds) => sleep(seconds * 1000),
    auditLines: () => gateway.audit,
    log: () => gateway.stderr(),
    async stop() {
      await gateway.stop();
      await upstream.stop();
    },
  };
}
