import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** The resident memory of a process in MiB. Only Linux keeps the peak: elsewhere it is `now`. */
export function memoryOf(pid: number): { now: number; peak: number } {
  if (process.platform !== "linux") {
    const now = Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)]).toString()) / 1024;
    return { now, peak: now };
  }
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const field = (name: string) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
  return { now: field("VmRSS"), peak: field("VmHWM") };
}
