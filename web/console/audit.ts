// The audit log. Its filters are kept in the address, so that a view can be sent to someone.

import { visible } from "../shared/visible.ts";
import type { AuditRecord, Counts } from "./api.ts";
import { chart, DECISIONS } from "./chart.ts";
import {
  alarm,
  attempt,
  type Child,
  type Context,
  code,
  empty,
  facts,
  field,
  fill,
  form,
  h,
  heading,
  nameInput,
  type Page,
  select,
  sentence,
} from "./dom.ts";
import { amount, json, moment, plural } from "./format.ts";

/** `step` is the width of the chart's bars. The whole log has no chart. */
const PERIODS = [
  { since: "1h", step: "1m", label: "Last hour" },
  { since: "24h", step: "30m", label: "Last 24 hours" },
  { since: "7d", step: "3h", label: "Last 7 days" },
  { since: "30d", step: "12h", label: "Last 30 days" },
  { since: "all", step: "", label: "All time" },
] as const;

const KINDS: [string, string][] = [
  ["admin", "Admin actions"],
  ["gap", "Gaps"],
];
const NAMES = { tool: "Tool", grant: "Grant", caller: "Caller", server: "Server" };
const ACTIONS: Record<string, string> = {
  approve: "approved",
  deny: "denied",
  freeze: "froze",
  unfreeze: "unfroze",
  void: "voided approvals of",
};

export function auditPage({ api }: Context, search: string): Page {
  const given = new URLSearchParams(search);
  const periods = PERIODS.map(({ since, label }): [string, string] => [since, label]);
  const shows: [string, string][] = [["", "Everything"], ...DECISIONS, ...KINDS];
  const filters = form(
    { class: "filters", role: "search" },
    load,
    field("Period", select("since", periods, given.get("since") ?? "24h")),
    field("Show", select("show", shows, given.get("show") ?? "")),
    ...Object.entries(NAMES).map(([name, label]) =>
      field(label, nameInput({ name, value: given.get(name) ?? "", placeholder: "Any" })),
    ),
    h("button", {}, "Search"),
  );
  for (const menu of filters.querySelectorAll("select")) menu.addEventListener("change", load);
  const problem = alarm();
  const results = h("div", "stack");
  let newest = 0;

  async function load() {
    const turn = ++newest;
    const chosen = [...new FormData(filters)].map(([name, value]) => [name, String(value).trim()]);
    const filled: Record<string, string> = Object.fromEntries(chosen.filter(([, value]) => value));
    history.replaceState(null, "", `#/audit?${new URLSearchParams(filled)}`);

    const { since, show, ...query } = filled;
    const period = PERIODS.find((period) => period.since === since) ?? PERIODS[1];
    if (period.step) query.since = period.since;
    if (show) query[KINDS.some(([kind]) => kind === show) ? "kind" : "decision"] = show;
    const isCharted = period.step !== "" && !query.kind;
    try {
      const [list, counts, head] = await Promise.all([
        records(query),
        isCharted && api.get<Counts>("audit/counts", { ...query, step: period.step }),
        api.get<{ seq: number; hash: string }>("audit/head"),
      ]);
      if (turn !== newest) return;
      const note = `The log's head is entry ${amount(head.seq)}, with the hash `;
      fill(problem);
      fill(
        results,
        counts && chart(counts, period.label),
        list,
        h("p", "muted small", note, code(head.hash)),
      );
    } catch (error) {
      if (turn !== newest) return;
      fill(problem, sentence(error));
      fill(results);
    }
  }

  async function records(query: Record<string, string>): Promise<HTMLElement> {
    const list = h("div", "card records");
    const more = h("button", { click: () => attempt(problem, older) }, "Show older");
    let before = "";
    async function older() {
      type Found = { records: AuditRecord[]; next: number | null };
      const { records, next } = await api.get<Found>("audit", { ...query, before });
      const rows = records.map(row);
      list.append(...rows);
      if (before) rows[0]?.querySelector("summary")?.focus();
      before = String(next);
      more.hidden = next === null;
    }
    await older();
    if (!list.firstChild)
      return empty("No records match", "Names must match exactly. Try a longer period.");
    return h("div", "stack", list, more);
  }

  load();
  const lead = "Every decision and every admin action, newest first.";
  return { content: [heading("Audit log", lead), filters, problem, results] };
}

function row(record: AuditRecord): HTMLElement {
  const text = (name: string) => String(record[name] ?? "");
  const [tone, label, what] = gist(record, text);
  const who = [text("caller") || text("grant"), text("server")].filter(Boolean).join(" → ");
  const shadow = (record.shadow as { decision: string } | null | undefined)?.decision;
  const why = text("cause") || text("rule") || text("reason") || (shadow && `shadow: ${shadow}`);
  const summary = h(
    "summary",
    {},
    h("time", "muted", record.time && moment(record.time, true)),
    h("span", "verdict", h("span", `badge ${tone}`, label)),
    h("span", "what", ...what),
    h("span", "whom", visible(who)),
    h("span", "why muted", why && visible(why)),
  );
  const element = h("details", {}, summary);
  element.addEventListener("toggle", () => element.append(detail(record)), { once: true });
  return element;
}

/** A record's tone, its badge, and what it is about. */
function gist(record: AuditRecord, text: (name: string) => string): [string, string, Child[]] {
  switch (record.kind) {
    case "decision": {
      const [tone, label] = DECISIONS.find(([name]) => name === record.decision) ?? ["", "Unknown"];
      const name = text("tool") || text("method");
      return [tone, label, [name ? code(name) : "A request that was not read"]];
    }
    case "admin": {
      const object = code(text("tool") || text("grant") || text("server"));
      const verb = ACTIONS[text("action")] ?? text("action");
      return ["", "Admin", [h("strong", {}, visible(text("admin"))), ` ${verb} `, object]];
    }
    case "gap":
      return ["deny", "Gap", [`${plural(Number(record.lost), "record")} lost`]];
    case "retention":
      return ["", "Retention", ["Older entries were removed"]];
    default:
      return ["deny", "Unreadable", ["Run ", code("toolweir audit verify")]];
  }
}

function detail({ values, prev, hash, ...members }: AuditRecord): HTMLElement {
  const pairs = Object.entries(members).map(([name, value]): [string, Child] => [
    name,
    value !== null && code(typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  const link = typeof hash === "string" && h("p", "muted small", "Hash ", code(hash));
  return h("div", "detail", facts(pairs), typeof values === "string" && json(values), link);
}
