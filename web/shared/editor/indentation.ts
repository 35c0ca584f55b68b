// What Enter and Tab do to indentation.

import { indentLess, indentMore } from "@codemirror/commands";
import { indentService } from "@codemirror/language";
import { EditorView, keymap } from "@codemirror/view";

const UNIT = 2;
const A_DAY_MS = 86_400_000;

/** Indents a new line of YAML by the line before it, since half-written YAML has no useful tree. */
export const yamlIndentation = indentService.of(({ state, simulatedBreak }, at) => {
  if (simulatedBreak === null) return undefined;
  const line = state.doc.lineAt(at);
  return columnAfter(line.text.slice(0, at - line.from));
});

/** Where the line after this one starts. Inside brackets, that is left to the language. */
export function columnAfter(line: string): number | undefined {
  const [lead = "", indent = ""] = /^( *)(?:- +)*/.exec(line) ?? [];
  const content = line
    .slice(lead.length)
    .replace(/(^|\s)#.*/, "")
    .trimEnd();
  if (/[{[]$/.test(content)) return undefined;
  if (/:(\s+[|>][+-]?)?$/.test(content)) return lead.length + UNIT;
  const isMember = /^[^{[].*?:\s/.test(content);
  return isMember ? lead.length : indent.length;
}

/** Tab indents. It moves the focus instead after Escape, and for whoever is only tabbing through. */
export const tabIndentation = [
  keymap.of([{ key: "Tab", run: indentMore, shift: indentLess }]),
  EditorView.domEventHandlers({
    focus(_, view) {
      // CodeMirror ends this mode at the first key that is not Tab.
      view.setTabFocusMode(A_DAY_MS);
    },
    click(_, view) {
      view.setTabFocusMode(false);
    },
  }),
];
