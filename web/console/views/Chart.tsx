// Decisions over time, as stacked bars. Pointing at a bar, or the arrow keys, reads it out, and
// a click or Enter chooses it.

import { useLayoutEffect, useState } from "preact/hooks";
import { amount } from "../../shared/format.ts";
import type { Counts, Decision } from "../api.ts";
import { clockTime } from "../time.ts";
import { DECISIONS } from "./parts.tsx";

type Bucket = Counts["buckets"][number];

interface Props {
  counts: Counts;
  period: string;
  /** Takes a bar's start and end, in milliseconds. */
  onChoose(start: number, end: number): void;
}

export function Chart({ counts, period, onChoose }: Props) {
  const { buckets, step_seconds } = counts;
  const [selected, select] = useState<number | undefined>(undefined);
  useLayoutEffect(() => select(undefined), [counts]);
  const bucket = selected === undefined ? undefined : buckets[selected];
  const sum = (decision: Decision) =>
    (bucket ? [bucket] : buckets).reduce((sum, bucket) => sum + bucket[decision], 0);
  const top = axisTop(Math.max(...buckets.map(total)));
  const labelled = [0, Math.floor(buckets.length / 2), buckets.length - 1].map((n) => buckets[n]);

  function choose({ time }: Bucket) {
    onChoose(Date.parse(time), Date.parse(time) + step_seconds * 1000);
  }

  function press(event: KeyboardEvent) {
    if (event.key === "Enter" && bucket) choose(bucket);
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    select((old) => Math.max(0, Math.min(buckets.length - 1, (old ?? buckets.length) + by)));
  }

  return (
    <section class="card chart">
      <header aria-live="polite">
        <div>
          <h2>Decisions</h2>
          <p class="muted small">{bucket ? timeSpan(bucket.time, step_seconds) : period}</p>
        </div>
        <dl class="legend">
          {DECISIONS.map(([decision, label]) => (
            <div key={decision} class={decision}>
              <dt>{label}</dt>
              <dd>{amount(sum(decision))}</dd>
            </div>
          ))}
        </dl>
      </header>
      <div class="scale">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{amount(value)}</span>
        ))}
      </div>
      {/* biome-ignore lint/a11y/useSemanticElements: it is a chart, not a set of fields. */}
      <div
        class="plot"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys read it out.
        tabIndex={0}
        role="group"
        aria-label="Chart. The left and right arrow keys read out each bar, and Enter shows its entries."
        onKeyDown={press}
        onPointerLeave={(event) => event.pointerType === "mouse" && select(undefined)}
        onBlur={() => select(undefined)}
      >
        {buckets.map((each, index) => (
          // biome-ignore lint/a11y: the chart as a whole takes the keys.
          <span
            key={each.time}
            class={index === selected ? "column pointed" : "column"}
            onPointerEnter={() => select(index)}
            onClick={(event) => event.detail <= 1 && choose(each)}
          >
            {DECISIONS.filter(([decision]) => each[decision] > 0).map(([decision]) => (
              <span
                key={decision}
                class={decision}
                style={{ height: `${(100 * each[decision]) / top}%` }}
              />
            ))}
          </span>
        ))}
      </div>
      <div class="times">
        {labelled.map((each, index) => each && <span key={index}>{clockTime(each.time)}</span>)}
      </div>
    </section>
  );
}

function total(bucket: Bucket): number {
  return DECISIONS.reduce((sum, [decision]) => sum + bucket[decision], 0);
}

/** A round number, no less than `most`, whose half is whole. */
function axisTop(most: number): number {
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most / 2)));
  return Math.max(4, Math.ceil(most / unit) * unit);
}

function timeSpan(start: string, seconds: number): string {
  const end = new Date(Date.parse(start) + seconds * 1000).toISOString();
  return `${clockTime(start)} to ${clockTime(end)}`;
}
