// A search of the audit log. It is kept in the address, so that it can be sent to someone, and so
// that Back returns to the one before.

import type { Api, AuditPage, Counts } from "./api.ts";

/** The values of `since` that have a name. */
export const PERIODS = new Map([
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
]);

/** The filters that take a name or an id, with their labels. */
export const TEXTS = [
  ["tool", "Tool"],
  ["grant", "Grant"],
  ["caller", "Caller"],
  ["server", "Server"],
  ["approval", "Approval id"],
  ["request_id", "Request id"],
] as const;

const KEYS = ["since", "until", "show", ...TEXTS.map(([key]) => key)] as const;
const DECISIONS = ["allow", "approve", "deny", "refuse"];

const SECONDS = { s: 1, m: 60, h: 3_600, d: 86_400 };
/** The widths of the chart's bars, in minutes. The first that needs few enough bars is taken. */
const STEPS = [1, 5, 30, 180, 720, 1_440, 7 * 1_440, 30 * 1_440];
const MAX_BARS = 72;

/** The API's filters, but that `show` stands for its `decision` or its `kind`. */
export type Filters = Partial<Record<(typeof KEYS)[number], string>>;

export type Found = Awaited<ReturnType<typeof search>>;

export function addressOf(filters: Filters): string {
  const pairs = KEYS.map((key) => [key, filters[key]?.trim() ?? ""]);
  return `#/audit?${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

/** The filters in an address's query, and an error if the query says more than they do. */
export function filtersIn(query: string): { filters: Filters; error?: Error } {
  const filters: Filters = {};
  let error: Error | undefined;
  for (const [name, value] of new URLSearchParams(query)) {
    const key = KEYS.find((key) => key === (["decision", "kind"].includes(name) ? "show" : name));
    if (!key) error ??= new Error(`this link has “${name}”, which is not a filter`);
    else if (filters[key]) error ??= new Error(`this link has two values for “${key}”`);
    else if (value) filters[key] = value;
  }
  filters.since ??= filters.until || filters.approval || filters.request_id ? "all" : "24h";
  for (const time of [filters.since === "all" ? undefined : filters.since, filters.until]) {
    if (time && Number.isNaN(instant(time))) {
      error ??= new Error(`“${time}” is not an RFC 3339 time, a date, or an age such as 15m or 7d`);
    }
  }
  return { filters, error };
}

/** The milliseconds of a time or an age, as the API takes them. NaN if it is neither. */
export function instant(text = ""): number {
  const [, count, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  if (unit) return Date.now() - Number(count) * SECONDS[unit as keyof typeof SECONDS] * 1000;
  return /^\d{4}-/.test(text) ? Date.parse(text) : Number.NaN;
}

export async function search(api: Api, filters: Filters) {
  const { show, ...others } = filters;
  const query: Record<string, string> = others;
  if (query.since === "all") delete query.since;
  if (show) query[DECISIONS.includes(show) ? "decision" : "kind"] = show;

  const [start, end] = [instant(query.since), instant(query.until ?? "0s")];
  if (start >= end) throw new Error("the period ends before it starts");
  const step = STEPS.find((minutes) => end - start <= MAX_BARS * minutes * 60_000);
  const [firstPage, counts, head] = await Promise.all([
    api.get<AuditPage>("audit", query),
    step && !query.kind ? api.get<Counts>("audit/counts", { ...query, step: `${step}m` }) : null,
    api.get<{ seq: number; hash: string }>("audit/head"),
  ]);
  return { filters, query, start, end, firstPage, counts, head };
}
