// How two configs differ: the verdict, and each change with a call that shows it.

import { useState } from "preact/hooks";
import { CHANGES } from "../../shared/changes.ts";
import { plural } from "../../shared/format.ts";
import { ShowMore, Text } from "../../shared/parts.tsx";
import type { Comparison, Decision, DiffRow } from "../api.ts";
import { DECISIONS } from "../views/parts.tsx";

const PAGE = 20;
/** What lets more through is read first. */
const ORDER = ["looser", "mixed", "unknown", "stricter", "same"];

export function Changes({ diff }: { diff: Comparison }) {
  const [tone, title, meaning] = CHANGES[diff.change];
  return (
    <>
      <p class={`notice ${tone}`}>
        <strong>{title}.</strong> {meaning}
        {diff.may_reset_counters && " What a limit has counted so far may be forgotten."}
      </p>
      <Rows rows={diff.rows} />
    </>
  );
}

export function Transition({ old, now }: { old: Decision; now: Decision }) {
  const badge = (decision: Decision) => (
    <span class={`badge ${decision}`}>{DECISIONS.find(([it]) => it === decision)?.[1]}</span>
  );
  return (
    <span class="row">
      {badge(old)}
      <span aria-hidden="true">→</span>
      <span class="offscreen">before, and now</span>
      {badge(now)}
    </span>
  );
}

function Rows({ rows }: { rows: DiffRow[] }) {
  const [most, setMost] = useState(PAGE);
  if (rows.length === 0) return null;
  const sorted = rows.toSorted((a, b) => ORDER.indexOf(a.change) - ORDER.indexOf(b.change));
  return (
    <>
      <ul class="changes">
        {sorted.slice(0, most).map((row) => (
          <Row key={row.name} {...row} />
        ))}
      </ul>
      {rows.length > most && (
        <ShowMore
          shown={most}
          of={plural(rows.length, "change")}
          onClick={() => setMost(most * 3)}
        />
      )}
    </>
  );
}

function Row({ name, change, examples, notes, rows }: DiffRow) {
  const [tone, title] = CHANGES[change];
  return (
    <li>
      <p class="row">
        <strong>
          <Text most={120}>{name}</Text>
        </strong>
        <span class={`badge ${tone}`}>{title}</span>
      </p>
      {notes.map((note) => (
        <p key={note} class="muted">
          <Text>{note}</Text>
        </p>
      ))}
      {examples.map(({ call, old: [old], new: [now] }) => (
        <p key={call} class="row example">
          <Transition old={old} now={now} />
          <code>
            <Text most={300}>{call}</Text>
          </code>
        </p>
      ))}
      <Rows rows={rows} />
    </li>
  );
}
