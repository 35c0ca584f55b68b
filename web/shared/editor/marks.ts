// What the engine found, drawn on the policy's text: its problems, and the deciding rule.

import { diagnosticCount, lintGutter, setDiagnostics } from "@codemirror/lint";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";
import type { Diagnostic, Span } from "../../../wasm/playground/package/types.ts";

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

export function markProblems(view: EditorView, found: Diagnostic[]): void {
  if (!found.length && !diagnosticCount(view.state)) return;
  const shown = found.slice(0, MAX_DIAGNOSTICS).map(({ severity, span, message, help }) => ({
    ...within(view, span),
    severity,
    message: help ? `${message} (${help})` : message,
  }));
  view.dispatch(setDiagnostics(view.state, shown));
}

/** `tone` is a class of the theme, such as `deny`. With no span, the mark is removed. */
export function markDeciding(view: EditorView, span: Span | undefined, tone: string): void {
  const lines = span ? linesOf(view, within(view, span), `deciding ${tone}`) : Decoration.none;
  view.dispatch({ effects: setDeciding.of(lines) });
}

/** Puts the cursor at a place, and the focus in the editor. */
export function reveal(view: EditorView, span: Span): void {
  const { from } = within(view, span);
  const effects = EditorView.scrollIntoView(from, { y: "center" });
  view.dispatch({ selection: { anchor: from }, effects });
  view.focus();
}

function within({ state: { doc } }: EditorView, { from, to }: Span): Span {
  return { from: Math.min(from, doc.length), to: Math.min(to, doc.length) };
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
export function bringIntoView(view: EditorView, span: Span): void {
  // This waits for CodeMirror's measuring phase, so that a half-updated page is not laid out.
  view.requestMeasure({
    key: bringIntoView,
    read() {
      const { from, to } = within(view, span);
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
