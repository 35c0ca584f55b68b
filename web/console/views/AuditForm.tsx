// The filters of the audit log, as a form.

import { useMemo, useState } from "preact/hooks";
import { Field, Select, TextField } from "../../shared/controls.tsx";
import { type Filters, instant, PERIODS, TEXTS } from "../search.ts";
import { fieldTime } from "../time.ts";
import { SendButton } from "./actions.tsx";
import { DECISIONS, submitWith } from "./parts.tsx";

const SHOWS: [string, string][] = [
  ["", "Everything"],
  ...DECISIONS,
  ["decision", "All calls"],
  ["admin", "Admin actions"],
  ["approval", "Unused approvals"],
  ["gap", "Gaps"],
  ["retention", "Retention"],
];

/** The `period` is empty if `from` and `to` hold, which are in the browser's zone. */
type Typed = Filters & { period: string; from: string; to: string };

interface Props {
  filters: Filters;
  isBusy: boolean;
  onSearch(filters: Filters): void;
}

export function AuditForm({ filters, isBusy, onSearch }: Props) {
  const searched = useMemo(() => asTyped(filters), [filters]);
  // What was typed over another search is dropped, as after Back.
  const [edit, setEdit] = useState({ over: searched, typed: searched });
  const typed = edit.over === searched ? edit.typed : searched;
  const type = (change: Partial<Typed>) =>
    setEdit({ over: searched, typed: { ...typed, ...change } });

  function submit(change: Partial<Typed> = {}) {
    const { period, from, to, ...others } = { ...typed, ...change };
    // A time that was not edited stays as it was given, since a local one can be ambiguous.
    const utc = (local: string) => local && new Date(local).toISOString().replace(".000", "");
    const since = from && from === searched.from ? filters.since : utc(from);
    const until = to && to === searched.to ? filters.until : utc(to);
    onSearch({
      ...others,
      ...(period ? { since: period, until: "" } : { since: since || "all", until }),
    });
  }

  const time = (key: "from" | "to", label: string) => (
    <Field label={label}>
      <input
        type="datetime-local"
        step="any"
        max="9999-12-31T00:00"
        value={typed[key]}
        onInput={(event) => type({ period: "", [key]: event.currentTarget.value })}
      />
    </Field>
  );
  return (
    // biome-ignore lint/a11y/useSemanticElements: Safari 16 has no <search>.
    <form class="filters" role="search" onSubmit={submitWith(submit)}>
      <Select<string>
        label="Period"
        options={[...PERIODS, ["", "Custom"]]}
        value={typed.period}
        onChange={(period) => (period ? submit({ period }) : type({ period }))}
      />
      {time("from", "From")}
      {time("to", "Until")}
      <Select
        label="Show"
        options={SHOWS}
        value={typed.show ?? ""}
        onChange={(show) => submit({ show })}
      />
      {TEXTS.map(([key, label]) => (
        <TextField
          key={key}
          label={label}
          placeholder="Any"
          value={typed[key] ?? ""}
          onInput={(value) => {
            // Whoever has an id wants its entries, however old.
            const isNewId = (key === "approval" || key === "request_id") && !typed[key];
            type({ [key]: value, ...(isNewId && { period: "all", from: "", to: "" }) });
          }}
        />
      ))}
      <SendButton isBusy={isBusy}>Search</SendButton>
    </form>
  );
}

function asTyped(filters: Filters): Typed {
  const { since = "", until } = filters;
  if (!until && PERIODS.has(since)) return { ...filters, period: since, from: "", to: "" };
  return { ...filters, period: "", from: fieldTime(instant(since)), to: fieldTime(instant(until)) };
}
