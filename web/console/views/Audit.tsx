// The audit log. Its filters are kept in the address, so that a view can be sent to someone.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Select, TextField } from "../../shared/controls.tsx";
import { amount } from "../../shared/format.ts";
import type { Api, AuditPage, Counts } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { AuditRow } from "./AuditRow.tsx";
import { Chart } from "./Chart.tsx";
import { Code, DECISIONS, Empty, Heading, Problem, submitWith } from "./parts.tsx";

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
const SHOWS: [string, string][] = [["", "Everything"], ...DECISIONS, ...KINDS];
const NAMES = [
  ["tool", "Tool"],
  ["grant", "Grant"],
  ["caller", "Caller"],
  ["server", "Server"],
] as const;

type Filters = ReturnType<typeof filtersIn>;
type Found = Awaited<ReturnType<typeof search>>;

export function Audit({ api, argument }: PageProps) {
  const [typed, setTyped] = useState(() => filtersIn(argument));
  const [searched, setSearched] = useState(typed);
  const [result, setResult] = useState<{ found?: Found; error?: unknown; serial?: number }>({});

  useEffect(() => {
    let isCurrent = true;
    history.replaceState(null, "", `#/audit?${new URLSearchParams(filled(searched))}`);
    search(api, searched).then(
      (found) => isCurrent && setResult(({ serial = 0 }) => ({ found, serial: serial + 1 })),
      (error) => isCurrent && setResult({ error }),
    );
    return () => {
      isCurrent = false;
    };
  }, [api, searched]);

  function choose(choice: Partial<Filters>) {
    setTyped({ ...typed, ...choice });
    setSearched({ ...typed, ...choice });
  }
  return (
    <>
      <Heading title="Audit log">Every decision and every admin action, newest first.</Heading>
      {/* biome-ignore lint/a11y/useSemanticElements: Safari 16 has no <search>. */}
      <form class="filters" role="search" onSubmit={submitWith(() => choose({}))}>
        <Select<string>
          label="Period"
          options={PERIODS.map(({ since, label }) => [since, label])}
          value={typed.since}
          onChange={(since) => choose({ since })}
        />
        <Select
          label="Show"
          options={SHOWS}
          value={typed.show}
          onChange={(show) => choose({ show })}
        />
        {NAMES.map(([name, label]) => (
          <TextField
            key={name}
            label={label}
            placeholder="Any"
            value={typed[name]}
            onInput={(value) => setTyped((old) => ({ ...old, [name]: value }))}
          />
        ))}
        <button type="submit">Search</button>
      </form>
      <Problem error={result.error} />
      {result.found && <Results key={result.serial} api={api} found={result.found} />}
    </>
  );
}

function Results({ api, found }: { api: Api; found: Found }) {
  const { query, period, counts, head } = found;
  const [pages, setPages] = useState([found.firstPage]);
  const { error, run } = useAction();
  const records = pages.flatMap((page) => page.records);
  const next = pages.at(-1)?.next ?? null;
  async function showOlder() {
    setPages([...pages, await api.get<AuditPage>("audit", { ...query, before: String(next) })]);
  }

  // The keyboard goes on from the first of the older rows.
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const shownBefore = pages.slice(0, -1).flatMap((page) => page.records).length;
    if (pages.length > 1) list.current?.querySelectorAll("summary")[shownBefore]?.focus();
  }, [pages]);

  return (
    <div class="stack">
      {counts && <Chart counts={counts} period={period.label} />}
      {records.length > 0 ? (
        <div ref={list} class="card records">
          {records.map((record) => (
            <AuditRow key={record.seq} record={record} />
          ))}
        </div>
      ) : (
        <Empty title="No records match">Names must match exactly. Try a longer period.</Empty>
      )}
      <Problem error={error} />
      {next !== null && <Button onClick={() => run(showOlder)}>Show older</Button>}
      <p class="muted small">
        The log's head is entry {amount(head.seq)}, with the hash <Code>{head.hash}</Code>
      </p>
    </div>
  );
}

/** The filters in an address's query. An unknown choice becomes the default. */
function filtersIn(address: string) {
  const given = new URLSearchParams(address);
  const text = (name: string) => given.get(name) ?? "";
  return {
    since: periodOf(text("since")).since as string,
    show: SHOWS.find(([value]) => value === text("show"))?.[0] ?? "",
    tool: text("tool"),
    grant: text("grant"),
    caller: text("caller"),
    server: text("server"),
  };
}

function periodOf(since: string | undefined) {
  return PERIODS.find((period) => period.since === since) ?? PERIODS[1];
}

/** The filters that are not blank, trimmed. */
function filled(filters: Filters): Record<string, string> {
  const trimmed = Object.entries(filters).map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(trimmed.filter(([, value]) => value));
}

async function search(api: Api, filters: Filters) {
  const { since, show, ...query } = filled(filters);
  const period = periodOf(since);
  if (period.step) query.since = period.since;
  if (show) query[KINDS.some(([kind]) => kind === show) ? "kind" : "decision"] = show;
  const isCharted = period.step !== "" && !query.kind;
  const [firstPage, counts, head] = await Promise.all([
    api.get<AuditPage>("audit", query),
    isCharted && api.get<Counts>("audit/counts", { ...query, step: period.step }),
    api.get<{ seq: number; hash: string }>("audit/head"),
  ]);
  return { query, period, firstPage, counts, head };
}
