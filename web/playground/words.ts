// Calls, steps and lengths of time, in a few words.

import { plural } from "../shared/format.ts";
import { readCall } from "./message.ts";
import type { Message, TimelineStep } from "./state/work.ts";

/** Such as "1 h 5 min". */
export function duration(seconds: number): string {
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [Math.ceil(seconds % 60), "s"],
  ] as const;
  return parts.flatMap(([count, unit]) => (count ? `${count} ${unit}` : [])).join(" ") || "0 s";
}

/** A time in UTC, to the minute, as a `datetime-local` field has it. */
export function minuteOf(time: number): string {
  return new Date(time).toISOString().slice(0, 16);
}

export function toolOf({ body }: Message): string {
  return readCall(body)?.tool ?? "a message";
}

/** Its caller, if it names one, and the values of its arguments. */
export function valuesOf({ body, caller }: Message): string {
  const values = (readCall(body)?.args ?? []).map(([, json]) => json.replace(/\s+/g, " "));
  return [caller, ...values].filter(Boolean).join(" · ");
}

/** Such as "after 10 calls of buy and 1 min". */
export function historyOf(steps: TimelineStep[]): string {
  const calls = new Map<string, number>();
  let [seconds, approvals, start] = [0, 0, ""];
  for (const step of steps) {
    if (step.kind === "at") start = `at ${minuteOf(step.time).replace("T", " ")} UTC, `;
    else if (step.kind === "wait") seconds += step.seconds;
    else if (step.kind === "person") approvals++;
    else calls.set(toolOf(step.message), (calls.get(toolOf(step.message)) ?? 0) + step.times);
  }
  const parts = [...calls].map(([tool, count]) => `${plural(count, "call")} of ${tool}`);
  if (approvals) parts.push(plural(approvals, "approval"));
  if (seconds) parts.push(duration(seconds));
  return start + (parts.length ? `after ${parts.join(" and ")}` : "with no earlier calls");
}
