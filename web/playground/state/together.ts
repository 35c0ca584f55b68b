// The servers that one agent uses together, and the paths by which it could be made to leak.

import { signal } from "@preact/signals";
import { watchJob } from "../engine/client.ts";
import { generalEngine } from "./results.ts";
import { recommendsApprovals, showError } from "./store.ts";

/** As for `toolweir scan --draft`. */
const MAX_SERVERS = 32;

export interface Server {
  label: string;
  /** A `tools/list` result, or a scan's record. */
  tools: string;
}

export const servers = signal<Server[]>([]);

/** The token of the drafted config's grant, which holds only its hash. */
export const token = `twr_${Array.from(crypto.getRandomValues(new Uint8Array(32)), hex).join("")}`;

function hex(byte: number): string {
  return byte.toString(16).padStart(2, "0");
}

export async function addServer(label: string, tools: string): Promise<void> {
  try {
    await generalEngine.run("scan", { tools, approvals: false });
    if (servers.value.some((it) => it.label === label && it.tools === tools)) return;
    if (servers.value.length >= MAX_SERVERS) throw new Error(`${MAX_SERVERS} is the most`);
    servers.value = [...servers.value, { label, tools }];
  } catch (error) {
    showError(`The server ${label} was not added: ${(error as Error).message}`);
  }
}

export function removeServer(server: Server): void {
  servers.value = servers.value.filter((it) => it !== server);
}

export const leaks = watchJob(generalEngine, "leaks", () =>
  servers.value.length > 1
    ? { servers: servers.value, approvals: recommendsApprovals.value, token }
    : undefined,
);
