// Small things that several pages show.

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { jsonLines } from "../../shared/format.ts";
import { JsonTokens } from "../../shared/JsonTokens.tsx";
import { Visible } from "../../shared/Visible.tsx";
import type { Decision } from "../api.ts";
import { fromNow } from "../time.ts";

/** Deeper nesting is not indented further, or it would leave a phone no room. */
const MAX_INDENT = 10;

export const DECISIONS: [Decision, string][] = [
  ["allow", "Allowed"],
  ["approve", "Asked"],
  ["deny", "Denied"],
  ["refuse", "Refused"],
];

interface TitledProps {
  title: string;
  children: ComponentChildren;
}

export function Brand() {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" />
      Toolweir
    </span>
  );
}

export function Heading({ title, children }: TitledProps) {
  return (
    <div class="heading">
      <h1 tabIndex={-1}>{title}</h1>
      <p class="muted">{children}</p>
    </div>
  );
}

/** Stands where a list has nothing in it. */
export function Empty({ title, children }: TitledProps) {
  return (
    <div class="empty">
      <p>
        <strong>{title}</strong>
      </p>
      <p class="muted">{children}</p>
    </div>
  );
}

/** Names and values. A pair with no value is left out. */
export function Facts({ pairs }: { pairs: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {pairs
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Code({ children }: { children: string }) {
  return (
    <code>
      <Visible>{children}</Visible>
    </code>
  );
}

export function RelativeTime({ time }: { time: string }) {
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {fromNow(time)}
    </time>
  );
}

/** An error's message, with a full stop. */
export function Sentence({ of }: { of: unknown }) {
  const text = of instanceof Error ? of.message : String(of);
  return <Visible>{/[.?]$/.test(text) ? text : `${text}.`}</Visible>;
}

/** What went wrong. It is always in the page, for screen readers, and takes no room while empty. */
export function Problem({ error, advice }: { error: unknown; advice?: string }) {
  return (
    <p class="notice deny problem" role="alert">
      {!!error && <Sentence of={error} />}
      {!!error && advice && ` ${advice}`}
    </p>
  );
}

/** A call's arguments, whole: a person may be about to approve them. */
export function Json({ text }: { text: string }) {
  return useMemo(
    () => (
      <pre class="json">
        {jsonLines(text).map(({ depth, tokens }, index) => (
          <span key={index} class="line" style={{ "--depth": Math.min(depth, MAX_INDENT) }}>
            <JsonTokens tokens={tokens.map(readable)} />
          </span>
        ))}
      </pre>
    ),
    [text],
  );
}

/** Decodes `\u` escapes. Quotes and line breaks stay escaped, so no value can pass for a key. */
function readable(token: string): string {
  return token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
}

/** A form's `onSubmit`, which keeps the browser from sending the form itself. */
export function submitWith(action: () => unknown) {
  return (event: Event) => {
    event.preventDefault();
    action();
  };
}
