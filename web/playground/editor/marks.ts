// What the engine found, drawn on the policy's text: its problems, and the deciding rule.

import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";
import { effect } from "@preact/signals";
import type { Span } from "../../../wasm/playground/package/types.ts";
import { diagnostics, played, selectedOutcome, simulation } from "../state/results.ts";
import { policy, revealed } from "../state/store.ts";

const MAX_DIAGNOSTICS = 500;
const MAX_LINES = 200;

const setDeciding = StateEffect.define<DecorationSet>();

const deciding = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (lines, { effects, changes }) =>
    effects.findLast((it) => it.is(setDeciding))?.value ?? lines.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export const marks = [deciding, lintGutter()];

/** Keeps the marks up to date. Returns a function that stops doing so. */
export function drawMarks(view: EditorView): () => void {
  // The engine answers later than the keys, and offsets are good only for the text that it read.
  const isCurrent = (text?: string) =>
    text === policy.peek() && text.length === view.state.doc.length;
  const within = ({ from, to }: Span) => {
    const { length } = view.state.doc;
    return { from: Math.min(from, length), to: Math.min(to, length) };
  };
  let lastRule = "";
  let hadProblems = false;

  const stops = [
    effect(() => {
      const { text, found } = diagnostics.value;
      if (!isCurrent(text) || (!found.length && !hadProblems)) return;
      hadProblems = found.length > 0;
      const shown = found.slice(0, MAX_DIAGNOSTICS).map(({ severity, span, message, help }) => ({
        ...within(span),
        severity,
        message: help ? `${message} (${help})` : message,
      }));
      view.dispatch(setDiagnostics(view.state, shown));
    }),

    effect(() => {
      const rule = selectedOutcome.value?.rule ?? "";
      const decision = selectedOutcome.value?.decision;
      const span = played.value?.spans.get(rule);
      if (!isCurrent(simulation.value.input?.policy)) return;
      const lines = span ? linesOf(view, within(span), `deciding ${decision}`) : Decoration.none;
      const effects: StateEffect<unknown>[] = [setDeciding.of(lines)];
      view.dispatch({ effects });
      // The editor is never scrolled while the user types in it.
      if (span && rule !== lastRule && !view.hasFocus) bringIntoView(view, within(span));
      lastRule = rule;
    }),

    effect(() => {
      if (!revealed.value) return;
      const { from } = within(revealed.value);
      const effects = EditorView.scrollIntoView(from, { y: "center" });
      view.dispatch({ selection: { anchor: from }, effects });
      view.focus();
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}

function linesOf({ state: { doc } }: EditorView, { from, to }: Span, style: string) {
  const first = doc.lineAt(from).number;
  // A YAML block ends where the next thing starts, which may be lines later.
  const end = from + doc.sliceString(from, to).trimEnd().length;
  const length = Math.min(doc.lineAt(end).number - first + 1, MAX_LINES);
  const line = Decoration.line({ class: style });
  return Decoration.set(Array.from({ length }, (_, n) => line.range(doc.line(first + n).from)));
}

/** Scrolls the editor alone. On a phone, scrolling the page would take the form from under a finger. */
function bringIntoView(view: EditorView, { from, to }: Span) {
  // This waits for CodeMirror's measuring phase, so that a half-updated page is not laid out.
  view.requestMeasure({
    key: bringIntoView,
    read() {
      const { scrollTop, clientHeight } = view.scrollDOM;
      const top = view.lineBlockAt(from).top;
      const bottom = view.lineBlockAt(to).bottom;
      if (top >= scrollTop && bottom <= scrollTop + clientHeight) return undefined;
      return top - Math.max(8, (clientHeight - (bottom - top)) / 2);
    },
    write(top) {
      if (top !== undefined) view.scrollDOM.scrollTop = top;
    },
  });
}
