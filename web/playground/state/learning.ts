// An audit log, and the policy that is learnt from it. The log stays in its file.

import { signal } from "@preact/signals";
import { watchJob } from "../engine/client.ts";
import { analysisEngine } from "./results.ts";
import { showError } from "./store.ts";

const MAX_LOG = 64 << 20;

export const log = signal<File | undefined>(undefined);
export const grant = signal("");
export const server = signal("");
export const headroom = signal("");

export function openLog([file]: File[]): void {
  if (file && file.size > MAX_LOG) {
    showError(`The log ${file.name} is larger than ${MAX_LOG >> 20} MiB. Use toolweir learn.`);
  } else log.value = file;
}

export const learning = watchJob(
  analysisEngine,
  "learn",
  () =>
    log.value && {
      log: log.value,
      grant: grant.value.trim() || undefined,
      server: server.value.trim() || undefined,
      headroom: headroom.value.trim() ? Number(headroom.value.replace(/%\s*$/, "")) : undefined,
    },
  { afterMs: 120 },
);
