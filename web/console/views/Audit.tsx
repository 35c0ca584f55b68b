// The audit log: a search, its chart and its entries.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { amount } from "../../shared/format.ts";
import type { Api, AuditPage } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { addressOf, type Filters, type Found, filtersIn, PERIODS, search } from "../search.ts";
import { clockTime } from "../time.ts";
import { AuditForm } from "./AuditForm.tsx";
import { AuditRow } from "./AuditRow.tsx";
import { More } from "./actions.tsx";
import { Chart } from "./Chart.tsx";
import { Code, Empty, Heading, Problem } from "./parts.tsx";

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

type Asked = ReturnType<typeof filtersIn>;

export function Audit({ api, argument }: PageProps) {
  const [repeats, setRepeats] = useState(0);
  const asked = useMemo(() => filtersIn(argument), [argument, repeats]);
  const [result, setResult] = useState<{ to?: Asked; found?: Found; error?: unknown }>({});

  useEffect(() => {
    let isCurrent = true;
    (asked.error ? Promise.reject(asked.error) : search(api, asked.filters)).then(
      (found) => isCurrent && setResult({ to: asked, found }),
      (error) => isCurrent && setResult({ to: asked, error }),
    );
    return () => {
      isCurrent = false;
    };
  }, [api, asked]);

  function go(filters: Filters) {
    const address = addressOf(filters);
    if (address === addressOf(asked.filters) && !asked.error) setRepeats(repeats + 1);
    else location.hash = address;
  }

  const { found, error } = result;
  const isBusy = result.to !== asked;
  return (
    <>
      <Heading title="Audit log">
        Every decision and every admin action, newest first. Times are in {ZONE}.
      </Heading>
      <AuditForm filters={asked.filters} isBusy={isBusy} onSearch={go} />
      <Problem error={error} />
      {found && (
        <div class="stack" aria-busy={isBusy}>
          {found.counts && (
            <Chart
              counts={found.counts}
              period={describePeriod(found)}
              onChoose={(start, end) => go(narrowed(found, start, end))}
            />
          )}
          <Records key={found} api={api} found={found} />
        </div>
      )}
    </>
  );
}

function Records({ api, found: { query, firstPage, head } }: { api: Api; found: Found }) {
  const [pages, setPages] = useState([firstPage]);
  const action = useAction();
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
    <>
      {records.length > 0 ? (
        <div ref={list} class="card records">
          {records.map((record) => (
            <AuditRow key={record.seq} record={record} />
          ))}
        </div>
      ) : (
        <Empty title="No records match">Names must match exactly. Try a longer period.</Empty>
      )}
      {next !== null && (
        <More action={action} onClick={() => action.run(showOlder)}>
          Show older
        </More>
      )}
      <p class="muted small">
        The log's head is entry {amount(head.seq)}, with the hash <Code>{head.hash}</Code>
      </p>
    </>
  );
}

function describePeriod({ filters: { since = "", until }, start, end }: Found): string {
  const name = until ? undefined : PERIODS.get(since);
  return name ?? `${clockTime(start)} to ${until ? clockTime(end) : "now"}`;
}

/** The same search within one bar. The first and the last bar may reach beyond the period. */
function narrowed(found: Found, start: number, end: number): Filters {
  const last = found.filters.until ? Math.min(end, found.end) : end;
  const [since, until] = [Math.max(start, found.start), last].map((time) =>
    new Date(time).toISOString().replace(".000", ""),
  );
  return { ...found.filters, since, until };
}
