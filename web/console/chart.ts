// Decisions over time, as stacked bars. Pointing at a bar, or the arrow keys, reads it out.

import type { Counts, Decision } from "./api.ts";
import { fill, h } from "./dom.ts";
import { amount, moment } from "./format.ts";

export const DECISIONS: [Decision, string][] = [
  ["allow", "Allowed"],
  ["approve", "Asked"],
  ["deny", "Denied"],
  ["refuse", "Refused"],
];

type Bucket = Counts["buckets"][number];

export function chart({ buckets, step_seconds }: Counts, period: string): HTMLElement {
  const top = ceiling(Math.max(...buckets.map(total)));
  const bars = buckets.map((bucket, index) => {
    const parts = DECISIONS.filter(([decision]) => bucket[decision] > 0).map(([decision]) => {
      const part = h("span", decision);
      part.style.height = `${(100 * bucket[decision]) / top}%`;
      return part;
    });
    return h("span", { class: "bar", pointerenter: () => point(index) }, ...parts);
  });
  const caption = h("p", "muted small");
  const legend = h("dl", "legend");
  const plot = h(
    "div",
    {
      class: "plot",
      tabindex: "0",
      role: "group",
      "aria-label": "Chart. The left and right arrow keys read out each bar.",
      keydown: (event) => step(event as KeyboardEvent),
      pointerleave: (event) => (event as PointerEvent).pointerType === "mouse" && point(),
      blur: () => point(),
    },
    ...bars,
  );
  let pointed: number | undefined;

  function point(index?: number) {
    pointed = index;
    for (const [other, bar] of bars.entries()) bar.classList.toggle("pointed", other === index);
    const bucket = index === undefined ? undefined : buckets[index];
    fill(caption, bucket ? span(bucket.time, step_seconds) : period);
    const sum = (decision: Decision) =>
      (bucket ? [bucket] : buckets).reduce((sum, bucket) => sum + bucket[decision], 0);
    const entry = ([decision, label]: [Decision, string]) =>
      h("div", decision, h("dt", {}, label), h("dd", {}, amount(sum(decision))));
    fill(legend, ...DECISIONS.map(entry));
  }

  function step(event: KeyboardEvent) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    point(Math.max(0, Math.min(bars.length - 1, (pointed ?? bars.length) + by)));
  }

  point();
  const marks = [0, Math.floor(buckets.length / 2), buckets.length - 1].map((n) => buckets[n]);
  return h(
    "section",
    "card chart",
    h("header", { "aria-live": "polite" }, h("div", {}, h("h2", {}, "Decisions"), caption), legend),
    h("div", "scale", ...[top, top / 2, 0].map((value) => h("span", {}, amount(value)))),
    plot,
    h("div", "times", ...marks.map((bucket) => bucket && h("span", {}, moment(bucket.time)))),
  );
}

function total(bucket: Bucket): number {
  return DECISIONS.reduce((sum, [decision]) => sum + bucket[decision], 0);
}

/** A round number, no less than `most`, whose half is whole. */
function ceiling(most: number): number {
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most / 2)));
  return Math.max(4, Math.ceil(most / unit) * unit);
}

function span(start: string, seconds: number): string {
  const end = new Date(Date.parse(start) + seconds * 1000).toISOString();
  return `${moment(start)} to ${moment(end)}`;
}
