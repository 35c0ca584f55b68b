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
export function clockTime(time: string, withSeconds = false): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString([], { timeStyle: withSeconds ? "medium" : "short" });
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })} ${clock}`;
}
