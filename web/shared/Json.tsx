// JSON to read: coloured, with what wraps hanging under its key.

import { JsonTokens } from "./JsonTokens.tsx";
import { tokens } from "./json.ts";
import { Code } from "./parts.tsx";

/** Longer text is shown plain, because an element for each token would slow every keystroke. */
const MAX_COLOURED = 4000;

/** `text` is laid out already, by `indent`. */
export function Json({ label, text }: { label: string; text: string }) {
  if (text.length > MAX_COLOURED) return <Code label={label} text={text} />;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
    <section class="code" aria-label={label} tabIndex={0}>
      <pre>
        {text.split("\n").map((line, index) => (
          <Line key={index} line={line} />
        ))}
      </pre>
    </section>
  );
}

function Line({ line }: { line: string }) {
  return (
    <span class="line" style={{ "--depth": line.length - line.trimStart().length }}>
      <JsonTokens tokens={tokens(line)} />
    </span>
  );
}
