// Times as people read them.

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;

/** "in 5 minutes" or "2 hours ago". */
export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (unit && length) return relative.format(Math.round(seconds / length), unit);
  return seconds > 5 ? "in under a minute" : "just now";
}

/** The time of day, after the date unless that is today. */
export function clockTime(time: string | number, withSeconds = false): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString([], { timeStyle: withSeconds ? "medium" : "short" });
  if (date.toDateString() === new Date().toDateString()) return clock;
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString([], { year, month: "short", day: "numeric" })} ${clock}`;
}

/** A time as the value of a `datetime-local` field, which is in the browser's zone. */
export function fieldTime(time: number): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return shifted.toJSON()?.replace(/(:00)?\.\d+Z$/, "") ?? "";
}
