// Times, amounts and JSON, as people read them.

import { visible } from "../shared/visible.ts";
import { h } from "./dom.ts";

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;

/** "in 5 minutes" or "2 hours ago". `retime` keeps it true. */
export function fromNow(time: string): HTMLElement {
  const title = new Date(time).toLocaleString();
  return h("time", { class: "relative", datetime: time, title }, distance(time));
}

export function retime(): void {
  for (const time of document.querySelectorAll<HTMLTimeElement>("time.relative")) {
    time.textContent = distance(time.dateTime);
  }
}

function distance(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (unit && length) return relative.format(Math.round(seconds / length), unit);
  return seconds > 5 ? "in under a minute" : "just now";
}

/** The time of day, after the date unless that is today. */
export function moment(time: string, withSeconds = false): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString([], { timeStyle: withSeconds ? "medium" : "short" });
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })} ${clock}`;
}

/** A decimal with its thousands marked, and every digit kept. */
export function amount(decimal: string | number): string {
  return String(decimal).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

export function plural(count: number, noun: string): string {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
/** Deeper nesting is not indented further, or it would leave a phone no room. */
const MAX_INDENT = 10;

/** JSON text laid out whole, token by token, so that no number is rounded and no key is lost. */
export function json(text: string): HTMLElement {
  const block = h("pre", "json");
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  let line = block.appendChild(h("span", "line"));
  const newLine = () => {
    line = block.appendChild(h("span", "line"));
    line.style.setProperty("--depth", String(Math.min(depth, MAX_INDENT)));
  };
  for (const [index, token] of tokens.entries()) {
    if (token === "}" || token === "]") {
      depth--;
      newLine();
    }
    if (token.startsWith('"')) {
      const kind = tokens[index + 1] === ":" ? "key" : "string";
      // Quotes and line breaks stay escaped, so that no value can pass for another argument.
      line.append(h("span", kind, visible(JSON.stringify(JSON.parse(token)))));
    } else if (/^[-\w]/.test(token)) {
      line.append(h("span", "literal", token));
    } else {
      line.append(token === ":" ? ": " : token);
    }
    if (token === "{" || token === "[") depth++;
    if (token === "{" || token === "[" || token === ",") newLine();
  }
  return block;
}
